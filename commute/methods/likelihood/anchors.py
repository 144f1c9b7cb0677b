"""Where on the roads a home or workplace is, from the shares of the towers that the phone uses while resting there."""

from dataclasses import dataclass
from math import lgamma

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.corridor import inside_ellipse
from commute.methods.likelihood.coverage import Neighbours, Radio
from commute.people.places import FLIP_M
from commute.people.records import Person
from hierembed.parallel.compiled import compiled

MOST_TOWERS = 10
LEAST_ODDS = 2e-3  # against the likeliest node
STRAY = 2e-4  # any tower's least chance
STATION_M = 600.0


@dataclass(frozen=True, eq=False)
class Anchor:
    nodes: Array  # where the place may be
    chance: Array
    xy: Array  # the mean of those
    middle: int  # the one nearest the mean
    towers: Array  # among the person's
    counts: Array


class Locator:
    def __init__(self, graph: Graph, near: Neighbours, radio: Radio) -> None:
        self.graph, self.near, self.radio = graph, near, radio
        self.node_total, self.node_x = radio.total(near.node_sight), graph.node_xy[:, 0].copy()
        link = graph.piece_links[:, 0]
        frontage_m = np.bincount(np.concatenate([graph.tail[link], graph.head[link]]), np.tile(graph.piece_m / 2, 2))
        self.node_log_prior = np.log(60 + frontage_m)

    def within(self, foci: Array, width_m: float) -> Array:
        """The nodes whose distances to the two foci add up to no more than `width_m`."""
        middle_x = (foci[0, 0] + foci[1, 0]) / 2
        first, last = self.node_x.searchsorted((middle_x - width_m / 2 - 1, middle_x + width_m / 2 + 1))
        return inside_ellipse(self.graph.node_xy, first, last, foci, width_m)

    def around(self, person: Person, towers: Array, counts: Array) -> Array:
        """The nodes within about one tower spacing of these towers' middle."""
        centre = np.sqrt(counts) @ person.xy[towers] / np.sqrt(counts).sum()
        radius_m = max(800.0, 1.1 * self.near.cells.spacing_m[person.tower[towers[0]]])
        while len(nodes := self.within(np.array([centre, centre]), 2 * radius_m)) < min(8, len(self.node_x)):
            radius_m *= 1.5
        return nodes

    def junction_near(self, xy: Array) -> Anchor | None:
        """The junction at a station, if one is within walking distance."""
        nodes = self.within(np.array([xy, xy]), 2 * STATION_M)
        nodes = nodes[self.graph.is_junction[nodes] & (self.graph.node_part[nodes] >= 0)]
        if not len(nodes):
            return None
        node = nodes[[np.hypot(*(self.graph.node_xy[nodes] - xy).T).argmin()]]
        return Anchor(node, np.ones(1), xy, int(node[0]), np.empty(0, np.int64), np.empty(0))

    def locate(self, person: Person, counts: Array) -> Anchor:
        """`counts` holds the resting records of each of the person's towers."""
        towers = np.argsort(-counts, kind="stable")[:MOST_TOWERS]
        xy, spacing_m = person.xy[towers], self.near.cells.spacing_m[person.tower[towers[0]]]
        kept = (np.hypot(*(xy - xy[0]).T) < max(FLIP_M, 2 * spacing_m)) & (counts[towers] >= min(1, counts[towers[0]]))
        towers = towers[kept]
        return self.place(person, towers, np.maximum(counts[towers], 1))

    def place(self, person: Person, towers: Array, counts: Array) -> Anchor:
        """The place where a resting phone uses these of the person's towers so often."""
        nodes = self.around(person, towers, counts)
        node_xy = self.graph.node_xy[nodes]
        sight = self.near.cells.sight(node_xy, person.tower[towers][None])
        chances = self.radio.strength(sight) / self.node_total[nodes, None]
        log = resting_log_chance(chances, counts, self.radio.concentration) + self.node_log_prior[nodes]
        chance = np.exp(log - log.max())
        likely = chance > LEAST_ODDS
        nodes, node_xy, chance = nodes[likely], node_xy[likely], chance[likely] / chance[likely].sum()
        mean = chance @ node_xy
        return Anchor(nodes, chance, mean, int(nodes[np.hypot(*(node_xy - mean).T).argmin()]), towers, counts)


@compiled
def resting_log_chance(chances: Array, counts: Array, concentration: float) -> Array:
    """The log chance of a resting phone's counts, at each place whose row of `chances` holds its towers' chances.

    Buildings favour some towers for good, so thousands of records say little more than a few dozen: the counts are
    Dirichlet-multinomial.
    """
    log, total = np.empty(len(chances)), 0.0
    for count in counts:
        total += count
    shared = lgamma(concentration) - lgamma(concentration + total)
    for place in range(len(chances)):
        log[place] = shared
        for tower in range(len(counts)):
            expected = concentration * (chances[place, tower] + STRAY)
            log[place] += lgamma(counts[tower] + expected) - lgamma(expected)
    return log
