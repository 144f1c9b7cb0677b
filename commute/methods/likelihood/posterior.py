"""One person's possible routes: sample them given some evidence, and agree on one."""

from dataclasses import dataclass

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.consensus import Raster, best_route, nearness
from commute.methods.likelihood.corridor import Corridor, Exposure
from commute.methods.likelihood.evidence import Evidence, tower_pulls
from commute.methods.likelihood.habits import WIDTH
from commute.methods.likelihood.proposals import Walk, lean, pivot_chances, plan_walk
from commute.methods.likelihood.sampler import Chain, Samples, sample_routes
from commute.methods.search import nearest_first
from hierembed.parallel.compiled import compiled

COST_PER_S = 1 / 24  # in nats, on a trip of a quarter of an hour; seconds count for less on longer ones
LEAN = 0.9  # how far the walks follow the towers
WORTH_FROM = 0.7  # the least nearness, as a share of the typical one, at which a stretch is worth including

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class Effort:
    """Steps are for a route of 60 links; one with more has more stretches to try."""

    warm_steps: int  # after which, if there are any, the walks lean anew
    samples: int
    steps: int  # between samples


@dataclass(frozen=True, eq=False)
class Estimate:
    """In the corridor's numbers."""

    links: Array
    near: Array  # for each of the corridor's links, the share of the samples that pass within about 50 m
    used: Array  # and the share that use it
    overlap: float  # the route's expected F1
    samples: Samples
    prior: Walk | None  # towards the end, where the ends were free
    orders: Pair  # in which walks were planned


FULL = Effort(warm_steps=400, samples=40, steps=30)  # for the route to work
BRIEF = Effort(warm_steps=0, samples=12, steps=30)  # for the others, whose ends are then known


class NoWay(Exception):
    """The corridor does not join the two ends."""


class Posterior:
    """The prior over the routes in a corridor, for a trip that takes about `trip_s`."""

    def __init__(
        self,
        graph: Graph,
        raster: Raster,
        corridor: Corridor,
        exposure: Exposure,
        time_s: Array,
        cost_s: Array,
        trip_s: float,
        seed: int,
    ) -> None:
        self.raster, self.corridor, self.exposure, self.trip_s, self.seed = raster, corridor, exposure, trip_s, seed
        self.piece = graph.piece[corridor.link]
        self.length_m, self.time_s = graph.length_m[corridor.link], time_s
        self.cost = cost_s * (COST_PER_S * (900 / trip_s) ** 0.6)
        self.weight = np.exp(-self.cost)

    def ends_of(self, estimate: Estimate) -> tuple[int, int]:
        return int(self.corridor.tail[estimate.links[0]]), int(self.corridor.head[estimate.links[-1]])

    def estimate(
        self, evidence: Evidence, ends: tuple[int, int], effort: Effort, places: Array | None = None
    ) -> Estimate:
        """The route between two nodes or, given (2, nodes) `places`, between wherever the ends may be.

        Raises:
            NoWay: if the first node does not lead to the second.
        """
        stay_s = self.trip_s / evidence.passed
        pulls = LEAN * tower_pulls(evidence, np.empty(0), 0.0)
        leaning, gained = self._lean(pulls / (1.3 * stay_s), drift=0.6 * pulls.sum() / self.trip_s)
        route, orders = self._explore(leaning, ends)
        weights, prior = self._end_weights(ends, places, orders)
        chain, stretch = self._chain(leaning, gained, weights, orders), min(max(len(route) / 60, 0.8), 3.0)
        if effort.warm_steps:
            warm = sample_routes(chain, evidence, route, 10, round(effort.warm_steps * stretch / 10), self.seed + 1)
            gain = LEAN * tower_pulls(evidence, warm.served_s, warm.total_s) / (warm.served_s + 0.6 * stay_s)
            leaning, gained = self._lean(gain, drift=(gain * warm.served_s).sum() / warm.total_s)
            chain, route = self._chain(leaning, gained, weights, orders), warm.links[warm.offsets[-2] :]
        steps = round(effort.steps * stretch)
        return self._agree(sample_routes(chain, evidence, route, effort.samples, steps, self.seed), prior, orders)

    def divergence(self, estimate: Estimate) -> float:
        """How far the samples' turns are from the prior's, in nats: the price of having searched for a route that fits.

        The samples' mean log likelihood less this is about the log likelihood over all routes.
        """
        assert estimate.prior is not None
        return _divergence(estimate.prior, estimate.samples.links, estimate.samples.offsets)

    def prior_use(self, ends: tuple[int, int], orders: Pair) -> Array:
        """Each link's chance of lying on the way between two nodes before any evidence, up to a factor."""
        start, stop = self._end_weights(ends, None, orders)[0]
        return np.asarray(
            self._onward(stop, self.weight, orders).ahead * self._backward(start, self.weight, orders).total
        )

    def prior_exposure(self, ends: tuple[int, int], towers: int) -> Array:
        """The share of the way between two nodes that is spent under each tower, before any evidence."""
        exposure, used = self.exposure, self.prior_use(ends, self._explore(self.cost, ends)[1])
        served_s = np.bincount(exposure.tower, used[exposure.link] * exposure.time_s, towers)
        return np.asarray(served_s / ((used * self.time_s).sum() + 1e-300))

    def _explore(self, cost: Array, ends: tuple[int, int]) -> tuple[Array, Pair]:
        """The cheapest route, and the orders in which to plan walks to the start and to the end."""
        corridor, links = self.corridor, np.arange(len(cost), dtype=np.uint32)
        outward, via = nearest_first(corridor.leaving, corridor.head, links, cost, ends[0], len(cost))
        if via[ends[1]] < 0:
            raise NoWay
        inward, _ = nearest_first(corridor.entering, corridor.tail, corridor.by_head, cost, ends[1], len(cost))
        orders = np.concatenate([outward, inward[::-1], outward]), np.concatenate([inward, outward[::-1], inward])
        return _follow_back(via, corridor.tail, ends[1]), orders

    def _end_weights(self, ends: tuple[int, int], places: Array | None, orders: Pair) -> tuple[Pair, Walk | None]:
        """A place's chance at each node, over the summed weight of the routes to it: else nearer nodes would gain.

        The prior's walk to the end is a by-product.
        """
        corridor, (start, stop) = self.corridor, np.zeros((2, len(self.corridor.node)))
        start[ends[0]] = stop[ends[1]] = 1
        if places is None:
            return (start, stop), None
        stop = _per_route(places[1], self._backward(start, self.weight, orders), corridor.head, ends[1])
        prior = self._onward(stop, self.weight, orders)
        return (_per_route(places[0], prior, corridor.tail, ends[0]), stop), prior

    def _lean(self, gain: Array, drift: float) -> Pair:
        return lean(self.exposure, gain, self.cost, self.time_s, drift)

    def _chain(self, leaning: Array, gained: Array, end_weights: Pair, orders: Pair) -> Chain:
        (start, stop), weight = end_weights, np.exp(-leaning)
        walks = self._onward(stop, weight, orders), self._backward(start, weight, orders)
        return Chain(*walks, *pivot_chances(*walks, gained), self.weight, self.time_s, self.exposure)

    def _onward(self, stop: Array, weight: Array, orders: Pair) -> Walk:
        return plan_walk(self.corridor.onward, self.corridor.head, stop, weight, orders[1])

    def _backward(self, start: Array, weight: Array, orders: Pair) -> Walk:
        return plan_walk(self.corridor.backward, self.corridor.tail, start, weight, orders[0])

    def _agree(self, samples: Samples, prior: Walk | None, orders: Pair) -> Estimate:
        """A stretch raises the expected F1 if its chance of being near the true route is over about half that F1."""
        corridor = self.corridor
        near, used = nearness(samples.links, samples.offsets, self.piece, self.raster)
        used_m = used * self.length_m
        typical = (near * used_m).sum() / used_m.sum()
        worth = self.length_m * (near + 0.05 * (used - 1) - WORTH_FROM * typical)
        links = best_route(samples.links, samples.offsets, corridor.tail, corridor.head, worth, len(corridor.node))
        length_m = self.length_m[links]
        overlap = 2 * (near[links] * length_m).sum() / (length_m.sum() + used_m.sum())
        return Estimate(links, near, used, min(float(overlap), 1.0), samples, prior, orders)


def _per_route(chance: Array, walk: Walk, node: Array, middle: int) -> Array:
    routes: Array = np.bincount(node, walk.ahead, len(chance))
    routes /= routes[middle] or 1
    return np.asarray(chance * (routes > 1e-30) / (routes + 1e-30))


@compiled
def _divergence(prior: Walk, links: Array, offsets: Array) -> float:
    taken, leaving, total = np.zeros((len(prior.ahead), WIDTH)), np.zeros(len(prior.ahead)), 0.0
    for counted in (False, True):
        for sample in range(len(offsets) - 1):
            for slot in range(offsets[sample], offsets[sample + 1] - 1):
                link, after = links[slot], links[slot + 1]
                for turn in range(WIDTH):
                    if prior.turns.link[link, turn] != after or not prior.turns.weight[link, turn]:
                        continue
                    if counted:
                        chance = prior.turns.weight[link, turn] * prior.ahead[after] / prior.total[link]
                        total += np.log(taken[link, turn] / leaving[link] / (chance + 1e-30))
                    else:
                        taken[link, turn] += 1
                        leaving[link] += 1
    return total / (len(offsets) - 1)


@compiled
def _follow_back(via: Array, tail: Array, node: int) -> Array:
    links, first = np.empty(len(via), np.uint32), len(via)
    while via[node] >= 0:
        first -= 1
        links[first], node = via[node], tail[via[node]]
    return links[first:]
