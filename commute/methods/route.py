"""A route as the methods return it, and how it is carried over to the edges of the whole road network."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph, OnWhole
from hierembed.parallel.compiled import compiled

ALTERNATIVE = -1  # in place of a leg's number, for a link that is not on the route


class Passes(NamedTuple):
    """The links of a route in order of travel, and then those that the person may use instead."""

    link: Array
    leg: Array  # 0, or 1 after a rail ride, or ALTERNATIVE
    confidence: Array  # the chance that the true route passes within 50 m
    use: Array  # the chance that it takes this very link
    elapsed: Array  # the share of the trip's time that has passed there

    def take(self, rows: Array | slice) -> "Passes":
        """Return some of the links with their values.

        Args:
            rows: Which.
        """
        return Passes(*(column[rows] for column in self))


class Times(NamedTuple):
    """The usual departure and duration of a trip, and their standard errors."""

    departure_h: float
    duration_s: float
    departure_sd_s: float = np.nan
    duration_sd_s: float = np.nan


@dataclass(frozen=True, eq=False)
class Route:
    """One of a person's routes. `share` is that of their trips in this direction that follow it."""

    graph: Graph
    passes: Passes
    times: Times
    mode: str | None = None
    confidence: float = np.nan
    share: float = np.nan
    hops: Array = field(default_factory=lambda: np.empty(0, np.int64))  # of a rail ride
    hop_elapsed: Array = field(default_factory=lambda: np.empty(0))
    ride_m: float = 0.0

    @property
    def links(self) -> Array:
        """The links in order of travel, without the alternatives."""
        return np.asarray(self.passes.link[self.passes.leg != ALTERNATIVE])


@dataclass(frozen=True, eq=False)
class Commute:
    """What a method finds for one person."""

    ends_xy: Array  # home, work
    routes: dict[str, Route]  # by kind
    mode_probability: float = np.nan
    off_map: str = ""  # which ends the roads do not reach


def elapsed_shares(time_s: Array) -> Array:
    """Return the share of a route's time that has passed at the middle of each link.

    Args:
        time_s: The time that each link takes.
    """
    return np.asarray((time_s.cumsum() - time_s / 2) / time_s.sum())


@compiled
def on_edges(passes: Passes, whole: OnWhole) -> tuple[Passes, float, float]:
    """Carry a route over from its graph's links to the edges of the whole network.

    An edge has its links' mean confidence and time, and their greatest use. An alternative is listed once.

    Args:
        passes: The route and its alternatives.
        whole: Where each link lies on the whole network.

    Returns:
        The passes with edges in place of links, and how many metres along its first and its last edge the route starts
        and ends.
    """
    room = 0
    for link in passes.link:
        room += whole.last[link] - whole.first[link] + 1
    edge, leg, sums = np.empty(room, np.int64), np.empty(room, np.int64), np.zeros((4, room))
    size, start_m, end_m = 0, 0.0, 0.0
    for each, link in enumerate(passes.link):
        on_route = passes.leg[each] != ALTERNATIVE
        if on_route:
            start_m, end_m = start_m if size else whole.start_m[link], whole.end_m[link]
        for part in range(whole.first[link], whole.last[link] + 1):
            row = whole.row[whole.edges[part]]
            goes_on = size > 0 and row == size - 1 and part == whole.first[link] and whole.start_m[link] > 0
            if row < 0 or (on_route and not goes_on):
                row, size = size, size + 1
                edge[row], leg[row], whole.row[whole.edges[part]] = whole.edges[part], passes.leg[each], row
            sums[0, row] = max(passes.use[each], sums[0, row])
            if leg[row] == passes.leg[each]:
                sums[1, row] += 1
                sums[2, row] += passes.confidence[each]
                sums[3, row] += passes.elapsed[each]
    for row in range(size):
        whole.row[edge[row]] = -1
        sums[2, row] /= sums[1, row]
        sums[3, row] /= sums[1, row]
    return Passes(edge[:size], leg[:size], sums[2, :size], sums[0, :size], sums[3, :size]), start_m, end_m
