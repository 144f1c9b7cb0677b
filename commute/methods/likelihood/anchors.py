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
    """A home, workplace or station, as a probability over road nodes, with the resting records that place it."""

    nodes: Array  # where the place may be
    chance: Array
    xy: Array  # the mean of those
    middle: int  # the one nearest the mean
    towers: Array  # among the person's
    counts: Array


class Locator:
    """Places homes and workplaces on one graph.

    Args:
        graph: The roads.
        near: The cells around its nodes.
        radio: How a cell's strength falls with distance and angle.
    """

    def __init__(self, graph: Graph, near: Neighbours, radio: Radio) -> None:
        self.graph, self.near, self.radio = graph, near, radio
        self.node_total, self.node_x = radio.total(near.node_sight), graph.node_xy[:, 0].copy()
        link = graph.piece_links[:, 0]
        frontage_m = np.bincount(np.concatenate([graph.tail[link], graph.head[link]]), np.tile(graph.piece_m / 2, 2))
        self.node_log_prior = np.log(60 + frontage_m)

    def within(self, foci: Array, width_m: float) -> Array:
        """Return the nodes inside an ellipse.

        Args:
            foci: The (2, 2) positions of its foci.
            width_m: Its major axis.
        """
        middle_x = (foci[0, 0] + foci[1, 0]) / 2
        first, last = self.node_x.searchsorted((middle_x - width_m / 2 - 1, middle_x + width_m / 2 + 1))
        return inside_ellipse(self.graph.node_xy, first, last, foci, width_m)

    def around(self, person: Person, towers: Array, counts: Array) -> Array:
        """Return the nodes within about one tower spacing of some towers' middle.

        Args:
            person: One person's records.
            towers: Some of the person's towers, the most used first.
            counts: The records on each.
        """
        centre = _centre(person.xy, towers, counts)
        radius_m = max(800.0, 1.1 * self.near.cells.spacing_m[person.tower[towers[0]]])
        while len(nodes := self.within(centre, 2 * radius_m)) < min(8, len(self.node_x)):
            radius_m *= 1.5
        return nodes

    def junction_near(self, xy: Array) -> Anchor | None:
        """Return the junction nearest a station, or None if there is none within a short walk.

        Args:
            xy: The station's position.
        """
        nodes = self.within(np.array([xy, xy]), 2 * STATION_M)
        nodes = nodes[self.graph.is_junction[nodes] & (self.graph.node_part[nodes] >= 0)]
        if not len(nodes):
            return None
        node = nodes[[np.hypot(*(self.graph.node_xy[nodes] - xy).T).argmin()]]
        return Anchor(node, np.ones(1), xy, int(node[0]), np.empty(0, np.int64), np.empty(0))

    def locate(self, person: Person, counts: Array) -> Anchor:
        """Find where a person rests, from the towers around the most used one.

        Args:
            person: One person's records.
            counts: The records made at rest there on each of their towers.
        """
        return self.place(person, *_main_towers(counts, person.xy, person.tower, self.near.cells.spacing_m))

    def place(self, person: Person, towers: Array, counts: Array) -> Anchor:
        """Find where a resting phone would use some towers so often.

        Args:
            person: One person's records.
            towers: Some of the person's towers, the most used first.
            counts: The records on each.
        """
        nodes = self.around(person, towers, counts)
        node_xy = self.graph.node_xy.take(nodes, 0)
        sight = self.near.cells.sight(node_xy, person.tower[towers][None])
        chances = self.radio.strength(sight) / self.node_total[nodes, None]
        log = _resting_log_chance(chances, counts, self.radio.concentration) + self.node_log_prior[nodes]
        return Anchor(*_likely(nodes, node_xy, log), towers, counts)


@compiled
def _main_towers(counts: Array, xy: Array, cell: Array, spacing_m: Array) -> tuple[Array, Array]:
    """The most used towers around the most used one, in falling order, and their counts."""
    left, towers, kept, size = counts.copy(), np.empty(MOST_TOWERS, np.int64), np.empty(MOST_TOWERS), 0
    first = left.argmax()
    for _ in range(min(MOST_TOWERS, len(counts))):
        tower = left.argmax()
        apart_m, left[tower] = np.hypot(xy[tower, 0] - xy[first, 0], xy[tower, 1] - xy[first, 1]), -1
        if apart_m < max(FLIP_M, 2 * spacing_m[cell[first]]) and counts[tower] >= min(1, counts[first]):
            towers[size], kept[size], size = tower, max(counts[tower], 1), size + 1
    return towers[:size], kept[:size]


@compiled
def _centre(xy: Array, towers: Array, counts: Array) -> Array:
    """(2, 2) the towers' middle, twice: the foci of a circle."""
    centre, total = np.zeros((2, 2)), 0.0
    for count in counts:
        total += np.sqrt(count)
    for slot, tower in enumerate(towers):
        for axis in range(2):
            centre[1, axis] = centre[0, axis] = centre[0, axis] + np.sqrt(counts[slot]) / total * xy[tower, axis]
    return centre


@compiled
def _likely(nodes: Array, xy: Array, log: Array) -> tuple[Array, Array, Array, int]:
    """The first four fields of an `Anchor`, from each node's log chance."""
    kept, chance, mean = np.empty(len(log), np.int64), np.empty(len(log)), np.zeros(2)
    highest, total, size = log[log.argmax()], 0.0, 0
    for slot in range(len(log)):
        kept[size], chance[size] = slot, np.exp(log[slot] - highest)
        if chance[size] > LEAST_ODDS:
            total += chance[size]
            size += 1
    for row in range(size):
        chance[row] /= total
        for axis in range(2):
            mean[axis] += chance[row] * xy[kept[row], axis]
    middle, nearest_m2 = 0, np.inf
    for row in range(size):
        apart_m2 = (xy[kept[row], 0] - mean[0]) ** 2 + (xy[kept[row], 1] - mean[1]) ** 2
        kept[row] = nodes[kept[row]]
        if apart_m2 < nearest_m2:
            middle, nearest_m2 = row, apart_m2
    return kept[:size], chance[:size], mean, kept[middle]


@compiled
def _resting_log_chance(chances: Array, counts: Array, concentration: float) -> Array:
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
