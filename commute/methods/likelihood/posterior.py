"""One person's possible routes: sample them given some evidence, and agree on one."""

from dataclasses import dataclass

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.consensus import Raster, best_route, link_worth, nearness
from commute.methods.likelihood.corridor import Corridor, Exposure
from commute.methods.likelihood.evidence import Evidence, tower_pulls
from commute.methods.likelihood.habits import WIDTH, Fan
from commute.methods.likelihood.proposals import lean, pivot_chances, plan_walk, sum_ways, weight_of_turns
from commute.methods.likelihood.sampler import Chain, Samples, sample_routes
from commute.methods.search import nearest_first
from hierembed.parallel.compiled import compiled

COST_PER_S = 1 / 24  # in nats, on a trip of a quarter of an hour; seconds count for less on longer ones
MOST_COST = 80.0  # of one link, so that its weight stays above 0
LEAN = 0.9  # how far the walks follow the towers
GAIN, DRIFT = (
    0.77,
    0.6,
)  # what a walk gains for a usual stay under a tower seen once, and pays for the whole trip's time
USUAL_LINKS, LEAST_STEPS, MOST_STEPS = 60, 0.8, 3.0  # the last two limit the factor on an effort's steps

Pair = tuple[Array, Array]


@dataclass(frozen=True)
class Effort:
    """How long the sampler runs. The steps are for a route of USUAL_LINKS; a longer one has more stretches to try."""

    samples: int
    steps: int  # between samples


@dataclass(frozen=True, eq=False)
class Estimate:
    """A route and the samples behind it. Links have the corridor's numbers."""

    links: Array
    near: Array  # for each of the corridor's links, the share of the samples that pass within about 50 m
    used: Array  # and the share that use it
    overlap: float  # the route's expected F1
    samples: Samples
    prior: Array | None  # the prior's `Walk.ahead` towards the end, where the ends were free
    orders: Pair  # in which walks were planned


FULL = Effort(samples=40, steps=32)  # for the route to work
BRIEF = Effort(samples=12, steps=30)  # for the others, whose ends are then known


class NoWay(Exception):
    """The corridor does not join the two ends."""


class Posterior:
    """The routes in one person's corridor, and their prior.

    Args:
        graph: The roads.
        raster: The graph's raster.
        corridor: The part of the graph to use.
        exposure: Which of the person's towers serve its links.
        time_s: The time that each link takes.
        cost_s: The same as people see it, which is less on popular roads.
        trip_s: About how long the trip takes.
        seed: The seed of the sampler.
    """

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
        self.piece = graph.piece.take(corridor.link)
        self.length_m, self.time_s = graph.length_m.take(corridor.link), time_s
        self.cost = cost_s * (COST_PER_S * (900 / trip_s) ** 0.6)
        self.weight = _weights(self.cost)

    def ends_of(self, estimate: Estimate) -> tuple[int, int]:
        """Return the first and the last node of a route.

        Args:
            estimate: A result of `estimate`.
        """
        return int(self.corridor.tail[estimate.links[0]]), int(self.corridor.head[estimate.links[-1]])

    def estimate(
        self, evidence: Evidence, ends: tuple[int, int], effort: Effort, places: Array | None = None
    ) -> Estimate:
        """Sample routes, and piece together the one that agrees best with them.

        Args:
            evidence: The records made on the way.
            ends: The nodes to start and end at.
            effort: How long the sampler runs.
            places: The (2, nodes) chance of each end's being at each node, if the ends are free to move.

        Raises:
            NoWay: if the first node does not lead to the second.
        """
        pulls = LEAN * tower_pulls(evidence)
        gain, drift = pulls * (GAIN * evidence.passed / self.trip_s), DRIFT * pulls.sum() / self.trip_s
        leaning, gained = lean(self.exposure, gain, self.cost, self.time_s, drift)
        route, orders = self._explore(leaning, ends)
        weights, prior = self._end_weights(ends, places, orders)
        chain = self._chain(leaning, gained, weights, orders)
        steps = round(effort.steps * min(max(len(route) / USUAL_LINKS, LEAST_STEPS), MOST_STEPS))
        return self._agree(sample_routes(chain, evidence, route, effort.samples, steps, self.seed), prior, orders)

    def divergence(self, estimate: Estimate) -> float:
        """Return how far the samples' turns are from the prior's, in nats: the price of searching for a good fit.

        The samples' mean log likelihood less this is about the log likelihood over all routes.

        Args:
            estimate: A result of `estimate` with free ends.
        """
        assert estimate.prior is not None
        return _divergence(
            self.corridor.onward, self.weight, estimate.prior, estimate.samples.links, estimate.samples.offsets
        )

    def prior_use(self, ends: tuple[int, int], orders: Pair) -> Array:
        """Return each link's chance of lying on the way before any evidence, up to a factor.

        Args:
            ends: The first and the last node.
            orders: As in `Estimate`.
        """
        start, stop = self._end_weights(ends, None, orders)[0]
        return np.asarray(self._ways_to(stop, orders) * self._ways_from(start, orders) / self.weight)

    def prior_exposure(self, ends: tuple[int, int], towers: int) -> Array:
        """Return the share of the way that is spent under each tower, before any evidence.

        Args:
            ends: The first and the last node.
            towers: How many towers the person was seen at on the way.
        """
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

    def _end_weights(self, ends: tuple[int, int], places: Array | None, orders: Pair) -> tuple[Pair, Array | None]:
        """A place's chance at each node, over the summed weight of the routes to it: else nearer nodes would gain.

        The prior's walk to the end is a by-product.
        """
        corridor, (start, stop) = self.corridor, np.zeros((2, len(self.corridor.node)))
        start[ends[0]] = stop[ends[1]] = 1
        if places is None:
            return (start, stop), None
        stop = _per_route(places[1], self._ways_from(start, orders), corridor.head, ends[1])
        prior = self._ways_to(stop, orders)
        return (_per_route(places[0], prior, corridor.tail, ends[0]), stop), prior

    def _chain(self, leaning: Array, gained: Array, end_weights: Pair, orders: Pair) -> Chain:
        corridor, (start, stop), weight = self.corridor, end_weights, _weights(leaning)
        onward = plan_walk(corridor.onward, corridor.head, stop, weight, orders[1])
        backward = plan_walk(corridor.backward, corridor.tail, start, weight, orders[0])
        pivots = pivot_chances(onward, backward, gained)
        return Chain(onward, backward, *pivots, self.weight, self.time_s, self.exposure, len(corridor.node))

    def _ways_to(self, stop: Array, orders: Pair) -> Array:
        return sum_ways(self.corridor.onward, self.corridor.head, stop, self.weight, orders[1])

    def _ways_from(self, start: Array, orders: Pair) -> Array:
        return sum_ways(self.corridor.backward, self.corridor.tail, start, self.weight, orders[0])

    def _agree(self, samples: Samples, prior: Array | None, orders: Pair) -> Estimate:
        corridor = self.corridor
        near, used = nearness(samples.links, samples.offsets, self.piece, self.raster)
        worth, mean_m = link_worth(near, used, self.length_m)
        links = best_route(samples.links, samples.offsets, corridor.tail, corridor.head, worth, len(corridor.node))
        length_m = self.length_m[links]
        overlap = 2 * (near[links] @ length_m) / (length_m.sum() + mean_m)
        return Estimate(links, near, used, min(float(overlap), 1.0), samples, prior, orders)


def _weights(cost: Array) -> Array:
    """In single precision, in which NumPy is several times quicker at this."""
    return np.asarray(np.exp(-np.minimum(cost, MOST_COST, dtype=np.float32)))


@compiled
def _per_route(chance: Array, ways: Array, node: Array, middle: int) -> Array:
    """Each node's chance over the summed weight of the ways through it, which is taken as 1 at the middle node."""
    summed = np.zeros(len(chance))
    for link in range(len(ways)):
        summed[node[link]] += ways[link]
    scale = summed[middle] or 1.0
    for each in range(len(chance)):
        summed[each] = chance[each] * scale / summed[each] if summed[each] > 1e-30 * scale else 0.0
    return summed


@compiled
def _divergence(turns: Fan, weight: Array, ahead: Array, links: Array, offsets: Array) -> float:
    taken, total = np.zeros((len(ahead), WIDTH), np.uint32), 0.0
    for sample in range(len(offsets) - 1):
        for slot in range(offsets[sample], offsets[sample + 1] - 1):
            link, after = links[slot], links[slot + 1]
            for turn in range(WIDTH):
                taken[link, turn] += (turns.link[link, turn] == after) & (turns.weight[link, turn] > 0)
    for link in links:
        leaving = 0
        for turn in range(WIDTH):
            leaving += taken[link, turn]
        if not leaving:
            continue
        ways = max(weight_of_turns(turns, ahead, link), ahead[link] / weight[link], 1e-300)
        for turn in range(WIDTH):
            if taken[link, turn]:
                chance = turns.weight[link, turn] * ahead[turns.link[link, turn]] / ways
                total += taken[link, turn] * np.log(taken[link, turn] / leaving / (chance + 1e-30))
                taken[link, turn] = 0
    return total / (len(offsets) - 1)


@compiled
def _follow_back(via: Array, tail: Array, node: int) -> Array:
    links, first = np.empty(len(via), np.uint32), len(via)
    while via[node] >= 0:
        first -= 1
        links[first], node = via[node], tail[via[node]]
    return links[first:]
