"""The paper's method (section 4.3) and its baseline, the shortest path."""

from collections import defaultdict
from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy.spatial import KDTree

from commute.arrays import Array, owners
from commute.methods.graph import Graph
from commute.methods.route import Commute, Passes, Route, Times, elapsed_shares
from commute.methods.search import Turns, cheapest_paths
from commute.people.places import HOME, Places
from commute.people.records import HOUR_S, Person
from commute.people.status import Status, Unroutable
from commute.people.trips import clock_hours, group_trips, transfer_matrix
from commute.roads.network import Roads

SNAP_STEP_M = 40.0


class Paper:
    """The paper's method, or its baseline, which routes one person at a time.

    Args:
        roads: The road network.
        tower_xy: The position of each row of the tower table, in metres.
        fuse: Whether the records between home and work are used. If not, the route is the shortest path.
        max_snap_m: A place farther than this from the roads is off the map.
    """

    def __init__(self, roads: Roads, tower_xy: Array, fuse: bool, max_snap_m: float) -> None:
        streets = roads.for_mode("motor")
        self.graph = Graph(roads, streets, streets.routable & (streets.part >= 0))
        self.tower_xy, self.fuse, self.max_snap_m = tower_xy, fuse, max_snap_m

    def trips(self, person: Person, places: Places) -> Array:
        """Return a person's trips between the tower groups of home and work, as `find_trips` does.

        Args:
            person: One person's records.
            places: Their home and workplace.

        Raises:
            Unroutable: if either is off the map.
        """
        off_map = self.graph.nodes.query(person.xy[list(places.ends)])[0] > self.max_snap_m
        if off_map.any():
            raise Unroutable(Status.HOME_OFF_MAP if off_map[HOME] else Status.WORK_OFF_MAP)
        return group_trips(person, places)

    @cached_property
    def _tower_piece(self) -> Array:
        xy, offsets = self.graph.points(SNAP_STEP_M)
        return np.asarray(owners(offsets)[KDTree(xy).query(self.tower_xy)[1]])

    def commute(self, person: Person, places: Places, trips: Array) -> Commute:
        """Return a person's home, workplace and route to work.

        Args:
            person: One person's records.
            places: Their home and workplace.
            trips: Their trips, as `find_trips` gives them.

        Raises:
            Unroutable: if no road joins them.
        """
        trips = trips[trips[:, 2] == HOME]
        turns = self._discounted(self.fused(person, places, trips)[0]) if self.fuse else self.graph.turns
        if not len(links := self.between(person, places, turns)):
            raise Unroutable(Status.NO_PATH)
        size, elapsed = len(links), elapsed_shares(self.graph.time_s[links])
        passes = Passes(links.astype(np.int64), np.zeros(size, np.int64), np.full(size, np.nan), np.ones(size), elapsed)
        route = Route(self.graph, passes, Times(*self._schedule(person, trips, links)))
        return Commute(person.xy[list(places.ends)], {"to_work": route})

    def between(self, person: Person, places: Places, turns: Turns) -> Array:
        """Return the links of the cheapest path from the piece nearest home's leader to that nearest work's.

        Args:
            person: One person's records.
            places: Their home and workplace.
            turns: The graph's turns, each with a factor on the length of the link it enters.
        """
        graph, least_per_m = self.graph, float(turns is self.graph.turns)
        ends = graph.piece_links[self._tower_piece[person.tower[list(places.ends)]]]
        return cheapest_paths(turns, graph.length_m, graph.head_xy, least_per_m, ends[0], ends[1:], graph.tree)[0]

    def fused(self, person: Person, places: Places, trips: Array) -> tuple[Array, Array]:
        """Count how often a person takes each turn (the paper's algorithm 3).

        A transfer between groups is shared among the pairs of their towers' nearest pieces by the product of the
        towers' weights, and each pair is joined by its shortest path.

        Args:
            person: One person's records.
            places: Their home and workplace.
            trips: Their trips to work.

        Returns:
            Each turn's frequency, and that times the mean hour at which it is taken.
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
