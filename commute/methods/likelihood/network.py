"""One mode's roads with everything the model needs of them, and the search for a person's route there."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.spatial.distance import cdist

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.anchors import Anchor, Locator
from commute.methods.likelihood.consensus import rasterise
from commute.methods.likelihood.corridor import cut_corridor, expose
from commute.methods.likelihood.coverage import Cells, Neighbours, Radio, with_powers
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.habits import Fan, simulated_traffic, usual_turns
from commute.methods.likelihood.modes import BRISK_M_PER_S
from commute.methods.likelihood.posterior import Effort, Estimate, NoWay, Posterior
from commute.methods.likelihood.sightings import Sightings
from commute.people.places import HOME, WORK
from commute.people.records import Person

WIDENINGS = (1, 1.6, 4, 100)  # of the corridor, tried in turn until it holds a way
SEARCH_PRICE = 0.7  # how much of a posterior's divergence from its prior is charged; few samples overstate it


@dataclass(frozen=True, eq=False)
class Found:
    """A route on a network, and the posterior that it came from."""

    network: "Network"
    posterior: Posterior
    estimate: Estimate

    @property
    def nominal_s(self) -> float:
        """The time that it is expected to take at the roads' speeds."""
        return self.estimate.samples.total_s * self.network.slowness

    @property
    def log_chance(self) -> float:
        """The log likelihood of the records over all routes, roughly."""
        return self.estimate.samples.log_chance - SEARCH_PRICE * self.posterior.divergence(self.estimate)


class Network:
    """One mode's graph under the radio.

    Times here are scaled to a driver's, so that one prior over routes serves every mode. Multiplying by `slowness`
    makes them the mode's own.

    Args:
        graph: The roads.
        cells: The antennas.
        seed: The seed of the sampler.
    """

    def __init__(self, graph: Graph, cells: Cells, seed: int) -> None:
        self.graph, self.seed, self.near, self.raster = graph, seed, Neighbours(graph, cells), rasterise(graph)
        self._node_slot, self._link_slot = (np.full(len(each), -1, np.int32) for each in (graph.node_xy, graph.head))
        speed = graph.length_m.sum() / graph.time_s.sum()
        self.slowness = 1.0 if graph.roads.mode == "motor" else BRISK_M_PER_S / speed
        self.time_s = self.cost_s = graph.time_s / self.slowness

    @cached_property
    def traffic(self) -> Array:
        """The relative number of simulated drivers on each turn."""
        return simulated_traffic(self.graph)

    @cached_property
    def fans(self) -> tuple[Fan, Fan]:
        """The prior's turns from each link, and those to it."""
        return usual_turns(self.graph, self.traffic)

    def use_radio(self, radio: Radio, power: Array) -> None:
        """Work out which cells serve each piece.

        Args:
            radio: How a cell's strength falls with distance and angle.
            power: The relative strength of each cell.
        """
        self.served = with_powers(self.near.shares(radio), power)
        self.locator = Locator(self.graph, self.near, radio)

    def use_popularity(self, popularity: Array) -> None:
        """Make popular roads cheaper in the prior.

        Args:
            popularity: For each segment and direction, the log of how much cheaper people find it than it is.
        """
        self.cost_s = self.time_s * np.exp(-popularity[self.graph.segment, self.graph.backward])

    def find(self, person: Person, seen: Sightings, evidence: Evidence, effort: Effort) -> Found:
        """Return the route between a person's two places, whose anchors must lie on this network.

        Args:
            person: One person's records.
            seen: What their records say before any route is tried.
            evidence: The records made on the way.
            effort: How long the sampler runs.

        Raises:
            NoWay: if there is none.
        """
        anchors = self._joined(seen.anchors)
        for widening in WIDENINGS if anchors[HOME].middle != anchors[WORK].middle else ():
            posterior, ends = self.posterior(person, seen, anchors, widening)
            places = np.zeros((2, len(posterior.corridor.node)))
            for chance, anchor in zip(places, anchors, strict=True):
                chance[posterior.corridor.node.searchsorted(anchor.nodes)] = anchor.chance
            places[WORK, ends[HOME]] = places[HOME, ends[WORK]] = 0
            with suppress(NoWay):
                return Found(self, posterior, posterior.estimate(evidence, ends, effort, places))
        raise NoWay

    def _joined(self, anchors: list[Anchor]) -> list[Anchor]:
        """Move the anchors' middles off islands and one-way stubs, into a part that both may lie in if there is one."""
        part = self.graph.node_part
        if part[anchors[HOME].middle] == part[anchors[WORK].middle] >= 0:
            return anchors
        chances = np.array([np.bincount(part[each.nodes] + 1, each.chance, part.max() + 2)[1:] for each in anchors])
        if not chances.any(axis=1).all():
            return anchors
        shared, moved = chances.prod(axis=0), []
        for anchor, own in zip(anchors, chances, strict=True):
            nodes = anchor.nodes[part[anchor.nodes] == (shared if shared.any() else own).argmax()]
            moved.append(
                replace(anchor, middle=int(nodes[np.hypot(*(self.graph.node_xy[nodes] - anchor.xy).T).argmin()]))
            )
        return moved

    def posterior(
        self, person: Person, seen: Sightings, anchors: list[Anchor], widening: float = 1
    ) -> tuple[Posterior, tuple[int, int]]:
        """Cut out the corridor in which a person's routes are sought.

        Args:
            person: One person's records.
            seen: What their records say before any route is tried.
            anchors: Home and work.
            widening: A factor on the corridor's size.

        Returns:
            The corridor with its prior, and its nodes in the middle of the two anchors.
        """
        graph, middles = self.graph, [anchor.middle for anchor in anchors]
        foci = graph.node_xy[middles]
        nodes = self.locator.within(foci, widening * self._width_m(person, seen, foci))
        home, work = nodes.searchsorted(middles).tolist()
        corridor = cut_corridor(nodes, graph.offsets, graph.head, self.fans, self._node_slot, self._link_slot)
        time_s, cost_s = self.time_s.take(corridor.link), self.cost_s.take(corridor.link)
        exposure = expose(person.tower[seen.towers], self.served, graph.piece_links, self._link_slot, time_s)
        self._node_slot.put(nodes, -1)
        self._link_slot.put(corridor.link, -1)
        return Posterior(graph, self.raster, corridor, exposure, time_s, cost_s, seen.brisk_s, self.seed), (home, work)

    def _width_m(self, person: Person, seen: Sightings, foci: Array) -> float:
        """The major axis of an ellipse around home and work that holds the likely routes and the towers on the way."""
        apart_m = math.dist(*foci)
        towers = seen.towers[seen.one_way[HOME].tower[seen.one_way[HOME].moving > 0.5]]
        points = [*(self.graph.node_xy.take(anchor.nodes, 0) for anchor in seen.anchors), person.xy.take(towers, 0)]
        via_m = cdist(foci, np.concatenate(points)).sum(axis=0)
        ends = len(via_m) - len(towers)
        towers_m = min(via_m[ends:].max(initial=0) + seen.spacing_m + 300, 2.5 * apart_m + 3000)
        return float(max(1.25 * apart_m + 1200, via_m[:ends].max() + 200, towers_m))
