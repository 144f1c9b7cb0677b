"""The privacy rule at junctions, where the people who arrive less those who go on are the people on hidden roads.

If 60 people reach a slip road and 50 pass it, about ten took it. So published counts are *levelled*: they are moved in
steps of five until the shown arrivals and departures either agree, or differ by a number large enough to publish.

That is not needed where hidden roads lead both in and out, since the difference is then that of two unknown counts.
Levelling those junctions too would double the distance between the published counts and the true ones.
"""

from dataclasses import dataclass
from heapq import heappop, heappush

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from commute.arrays import Flags, Floats, Ints, entries_with, owners
from commute.results.privacy import ROUND_TO, least_shown, published

ADDED_WEIGHT_M = 100.0  # a link's error weighs its length and this, so that short links do not take all of it

Changes = tuple[tuple[int, int], ...]  # links and their new counts


@dataclass(frozen=True)
class Links:
    """Directed links between junctions: the edges of a road network, or the hops of rail lines between stations.

    Attributes:
        source: The junction that each link leaves.
        target: The junction that it enters.
        length_m: Its length. The counts of long links are kept nearest to the truth.
        open_to_all: Whether a reader must allow that anybody counted may take the link, as they need not for a path.
    """

    source: Ints
    target: Ints
    length_m: Floats
    open_to_all: Flags

    def levelled(self, rows: Ints, people: Floats, min_people: int) -> Floats:
        """Move the counts that will be shown, so that no junction gives away a small one.

        Args:
            rows: Some links. The others are hidden.
            people: Their true counts.
            min_people: The threshold.

        Returns:
            Counts to publish in place of the true ones. The same links reach the threshold as before.
        """
        counts, least = published(people, min_people), least_shown(min_people)
        if least <= ROUND_TO or np.count_nonzero(counts) < 2:
            return people
        shown, rows = counts > 0, rows[counts > 0]
        leaves, enters = _meeting_points(self.source[rows], self.target[rows])
        points, covered = max(leaves.max(), enters.max()) + 1, self._covered(rows)
        exempt = (np.bincount(leaves, minlength=points) == 0) | (np.bincount(enters, minlength=points) == 0)
        exempt[leaves[covered[self.source[rows]]]] = True
        weight = self.length_m[rows] + ADDED_WEIGHT_M
        levelled = people.copy()
        moved = _Leveller(counts[shown], people[shown], weight, leaves, enters, exempt, least).level()
        levelled[shown] = np.maximum(moved, min_people)  # a count of 15 is shown only if it stands for 16
        return levelled

    def _covered(self, shown: Ints) -> Flags:
        """For each junction, whether hidden side roads lead both into it and out of it."""
        size = max(self.source.max(), self.target.max()) + 1
        near = np.zeros(size, bool)
        near[self.source[shown]] = True
        side = np.flatnonzero(self.open_to_all & (near[self.source] | near[self.target]))
        source, target = (ends.astype(np.int64) for ends in (self.source[side], self.target[side]))
        start, end = (ends.astype(np.int64) for ends in (self.source[shown], self.target[shown]))
        turns_back = np.isin(target * size + source, start * size + end)
        hidden = ~np.isin(side, shown) & ~turns_back
        return (np.bincount(source[hidden], minlength=size) > 0) & (np.bincount(target[hidden], minlength=size) > 0)


def _meeting_points(source: Ints, target: Ints) -> tuple[Ints, Ints]:
    """Number the points at which each link starts and ends, so that links share one if people pass between them.

    Hardly anybody turns back, so the two directions of a street can be subtracted separately, and share no point.
    """
    count, by_source = len(source), np.argsort(source, kind="stable")
    rows, offsets = entries_with(source[by_source], target)
    before, after = owners(offsets), by_source[rows]
    onward = target[after] != source[before]
    graph = coo_array((np.ones(onward.sum()), (after[onward], count + before[onward])), (2 * count, 2 * count))
    point = connected_components(graph, directed=False)[1]
    return point[:count], point[count:]


class _Leveller:
    """Changes counts along chains of links, which moves a *surplus* of arrivals from one point to another."""

    def __init__(
        self, counts: Ints, people: Floats, weight: Floats, leaves: Ints, enters: Ints, exempt: Flags, least: int
    ) -> None:
        surplus = np.bincount(enters, counts, len(exempt)) - np.bincount(leaves, counts, len(exempt))
        self.surplus: list[int] = surplus.astype(int).tolist()
        self.counts: list[int] = counts.tolist()
        self.people, self.weight, self.exempt, self.least = people.tolist(), weight.tolist(), exempt.tolist(), least
        self.links_at: list[list[tuple[int, int, int]]] = [[] for _ in exempt]  # link, far end, and 1 if it leaves
        for link, (start, end) in enumerate(zip(leaves.tolist(), enters.tolist(), strict=True)):
            self.links_at[start].append((link, end, 1))
            self.links_at[end].append((link, start, -1))

    def level(self) -> list[int]:
        """Remove every small surplus, the smallest and then the cheapest first, and return the new counts.

        The work ends, since each move leaves one point fewer with a small surplus, or one fewer with any.
        """
        small = (point for point, amount in enumerate(self.surplus) if self._tells(point, amount))
        waiting = sorted((abs(self.surplus[point]), -np.inf, point) for point in small)  # with the error last found
        while waiting:
            size, _, start = heappop(waiting)
            if size != abs(self.surplus[start]):
                continue
            error, end, amount, changes = self._cheapest_move(start)
            if waiting and (size, error, start) > waiting[0]:
                heappush(waiting, (size, error, start))
                continue
            for link, count in changes:
                self.counts[link] = count
            self.surplus[start] -= amount
            self.surplus[end] += amount
            if self._tells(end, self.surplus[end]):
                heappush(waiting, (abs(self.surplus[end]), -np.inf, end))
        return self.counts

    def _tells(self, point: int, surplus: int) -> bool:
        """Whether this surplus would give a small count away."""
        return 0 < abs(surplus) < self.least and not self.exempt[point]

    def _cheapest_move(self, start: int) -> tuple[float, int, int, Changes]:
        """Find where to pass a surplus on to, or to make it up to `least` from, for the least squared error.

        This is Dijkstra's search. It always ends, since counts may always rise. It returns the added error, the other
        point, the surplus that moves there, and the changes on the way.
        """
        whole = self.surplus[start]
        amounts = whole, whole - self.least * (1 if whole > 0 else -1)
        queue: list[tuple[float, int, int, Changes]] = sorted((0.0, start, amount, ()) for amount in amounts)
        seen = set()
        while True:
            error, point, amount, changes = heappop(queue)
            if (point, amount) in seen:
                continue
            seen.add((point, amount))
            merges = amount == whole and self.surplus[point] != 0
            if point != start and (merges or not self._tells(point, self.surplus[point] + amount)):
                return error, point, amount, changes
            for link, far_end, sign in self.links_at[point]:
                old, people = self.counts[link], self.people[link]
                if (new := old + sign * amount) >= self.least and (far_end, amount) not in seen:
                    added = self.weight[link] * ((new - people) ** 2 - (old - people) ** 2)
                    heappush(queue, (error + added, far_end, amount, (*changes, (link, new))))
