"""The paper's method (section 4.3) and its baseline, the shortest path."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from commute.arrays import Array, owners
from commute.methods.graph import Graph, Route
from commute.methods.search import Turns, cheapest_paths
from commute.people.places import HOME, Places
from commute.people.records import HOUR_S, Person
from commute.people.status import Status, Unroutable
from commute.people.trips import clock_hours, transfer_matrix

SNAP_STEP_M = 40.0


class Paper:
    """Routes from one person at a time. With `fuse` false the records between home and work are ignored."""

    def __init__(self, graph: Graph, tower_xy: Array, fuse: bool) -> None:
        self.graph, self.tower_xy, self.fuse = graph, tower_xy, fuse

    @cached_property
    def _tower_piece(self) -> Array:
        xy, offsets = self.graph.points(SNAP_STEP_M)
        return np.asarray(owners(offsets)[KDTree(xy).query(self.tower_xy)[1]])

    def routes(self, person: Person, places: Places, trips: Array) -> tuple[Array, dict[str, Route]]:
        """The positions of home and work, and the route to work.

        Raises:
            Unroutable: if no road joins them.
        """
        trips = trips[trips[:, 2] == HOME]
        turns = self._discounted(self.fused(person, places, trips)[0]) if self.fuse else self.graph.turns
        if not len(links := self.between(person, places, turns)):
            raise Unroutable(Status.NO_PATH)
        route = Route(links, np.full(len(links), np.nan), np.nan, *self._schedule(person, trips, links))
        return person.xy[list(places.ends)], {"to_work": route}

    def between(self, person: Person, places: Places, turns: Turns) -> Array:
        """The cheapest links from the piece nearest home's leader to that nearest work's."""
        graph, least_per_m = self.graph, float(turns is self.graph.turns)
        ends = graph.piece_links[self._tower_piece[person.tower[list(places.ends)]]]
        return cheapest_paths(turns, graph.length_m, graph.head_xy, least_per_m, ends[0], ends[1:], graph.tree)[0]

    def fused(self, person: Person, places: Places, trips: Array) -> tuple[Array, Array]:
        """Algorithm 3: for each of the graph's turns, its frequency and that times its mean hour.

        A transfer between groups is shared among the pairs of their towers' nearest pieces by the product of the
        towers' weights, and each pair is joined by its shortest path.
        """
        graph, (cells, counts, hours) = self.graph, transfer_matrix(person, places, trips)
        groups = self._groups(person, places, set(cells.ravel().tolist()))
        paths, sizes, shares, path_hours = [np.empty(0, np.int32)], [], [], []
        for (left, entered), count, hour in zip(cells.tolist(), counts.tolist(), hours.tolist(), strict=True):
            targets, arriving = groups[entered]
            for sources, leaving in zip(*groups[left], strict=True):
                links, offsets = cheapest_paths(
                    graph.turns, graph.length_m, graph.head_xy, 1.0, sources, targets, graph.tree
                )
                paths.append(links)
                sizes += [end - start for start, end in pairwise(offsets.tolist())]
                shares += [count * leaving * share for share in arriving]
                path_hours += [hour] * len(arriving)
        links, path = np.concatenate(paths), np.repeat(np.arange(len(sizes)), sizes)
        inside = np.flatnonzero(path[1:] == path[:-1])
        turn, size = graph.turn_between(links[inside], links[inside + 1]), len(graph.turns.link)
        share, hour = np.array([shares, path_hours])[:, path[inside]]
        return np.bincount(turn, share, size), np.bincount(turn, share * hour, size)

    def _groups(self, person: Person, places: Places, leaders: set[int]) -> dict[int, tuple[Array, list[float]]]:
        """For these groups, the (pieces, 2) links nearest their towers, and each piece's share of the records."""
        weight = places.records / np.bincount(places.leader, places.records)[places.leader]
        groups: dict[int, dict[int, float]] = {leader: defaultdict(float) for leader in leaders}
        pieces = self._tower_piece[person.tower]
        for leader, piece, share in zip(places.leader.tolist(), pieces.tolist(), weight.tolist(), strict=True):
            if leader in groups:
                groups[leader][piece] += share
        return {leader: (self.graph.piece_links[list(each)], list(each.values())) for leader, each in groups.items()}

    def _discounted(self, frequency: Array) -> Turns:
        """Algorithm 4's cost, reconstructed: a piece's length times 1 - frequency / highest frequency."""
        return self.graph.turns._replace(value=1 - frequency / (frequency.max() or 1))

    def _schedule(self, person: Person, trips: Array, links: Array) -> tuple[float, float]:
        """A departure that centres the drive, at the roads' speeds, between the records that bound the trips."""
        duration_s = float(self.graph.time_s[links].sum())
        middle_h = np.median(clock_hours(person.time_s[trips[:, :2]].sum(axis=1) // 2))
        return float(middle_h - duration_s / 2 / HOUR_S) % 24, duration_s
