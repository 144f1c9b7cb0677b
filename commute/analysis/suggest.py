"""The routes that many people drive from one place to another.

No one's route is shown. People are grouped by the way they go, and a suggestion is the fastest path between the two
places once the roads that enough of a group drive are made cheap. If no group is large enough, everybody's published
flows take its place. A suggestion thus depends only on the roads and on counts that are fit to be published.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from commute.arrays import Array, Flags, Floats, Ints, offsets_of, owners, spans, take_runs
from commute.options import MIN_PEOPLE
from commute.recovery.tables import Recovery
from commute.results.flows import count_flows, edges_of
from commute.results.folder import STATE, Folder, Results, load_results
from commute.results.options import MODES, PublishOptions
from commute.results.privacy import published, published_total
from commute.results.tally import Travellers
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.places import mesh

CELLS_M = (250, 500, 1000)  # a neighbourhood is 3 by 3 cells, of the smallest size that shows a route
SAME_WAY = 0.6  # two people go the same way if they share this much of the longer one's route
CANDIDATES = 300  # people tried as the middle of a group
OFF_ROUTE_COST = 5.0  # of a segment that too few of a group drive, against one that they all do
UNUSED_COST = 1.5  # of a segment with no published flow, against the busiest one
MAX_SNAP_M = 2000.0  # a point farther than this from the roads is off the map
COLUMNS = ["rank", "people", "length_m", "common_share", "basis", "road_names", "source_ids", "geometry"]

LonLat = tuple[float, float]


def suggest_routes(
    results: Folder | Results | Recovery, home: LonLat, work: LonLat, count: int = 3, min_people: int | None = None
) -> gpd.GeoDataFrame:
    """Give the common routes by motor from one point to another, most used first.

    Each route runs all the way between the junctions nearest to the two points. Its `basis` is `group` if `people`
    who pass near both points go that way. Otherwise there is one route with the basis `flows` and no `people`, which
    keeps to the roads that are busy with anybody's commute. `common_share` is the share of a route's length on roads
    that at least `min_people` of those people drive.

    Args:
        results: A results folder, or a `Recovery`. A published folder gives only routes based on flows.
        home: Longitude and latitude of the start, in WGS84.
        work: The same for the end.
        count: The most routes to give.
        min_people: The smallest group; by default the run's threshold.

    Returns:
        The routes. If there are none, `attrs["why_not"]` says why. `attrs` also holds `min_people`, `simulated`,
        `neighbourhood_m` (how near counts as near) and `people_hidden`: those who pass both points and are in no
        route shown, or None if they are fewer than `min_people`.

    Raises:
        InputError: If a point is far from the roads, or both are at the same junction.
    """
    results = results if isinstance(results, Recovery) else load_results(results)
    run = {"min_people": MIN_PEOPLE, "simulated": False} if isinstance(results, Recovery) else results.run
    min_people = PublishOptions(run["min_people"] if min_people is None else min_people).min_people
    personal, roads = isinstance(results, Recovery) or (results.folder / STATE).is_dir(), results.roads
    ends, passing, size_m = _junctions_at(roads.for_mode("motor"), home, work), 0, 0
    rows: list[dict[str, Any]] = []
    for size_m, start, end in _neighbourhoods(roads, home, work) if personal else ():  # noqa: B007 (it is reported)
        ways = _Ways.between(results, start, end)
        passing, rows = ways.people, _group_routes(roads, ends, ways, min_people)[:count]
        if rows:
            break
    hidden, why_not = published_total(passing - sum(row["exact"] for row in rows), min_people), ""
    if not rows:
        flows = (
            results.flows
            if isinstance(results, Results) and not personal
            else count_flows(results, min_people=min_people)
        )
        if (row := _busy_route(roads, ends, flows)) is None:
            why_not = "No road that is open to cars leads from the one place to the other."
        elif row["common_share"] == 0:
            why_not = f"No route is common to {min_people} or more people, and no road on the way has that many."
        else:
            rows = [row]
    table = pd.DataFrame(rows, columns=COLUMNS).assign(rank=range(1, len(rows) + 1)).astype({"people": "Int64"})
    suggested = gpd.GeoDataFrame(table, geometry="geometry", crs=4326)
    suggested.attrs = {
        "neighbourhood_m": 3 * size_m,
        "min_people": min_people,
        "people_hidden": hidden,
        "simulated": run["simulated"],
        "why_not": why_not,
    }
    return suggested


def _junctions_at(roads: Roads, home: LonLat, work: LonLat) -> tuple[int, int]:
    """The nearest junctions that can be driven from and to."""
    candidates, ends = np.unique(roads.ends[roads.part >= 0]), []
    for name, (lon, lat) in (("home", home), ("work", work)):
        xy = roads.to_metres([lon], [lat]) if abs(lon) <= 180 and abs(lat) <= 90 else np.inf
        away_m = np.linalg.norm(roads.junction_xy[candidates] - xy, axis=1)
        if not (away_m <= MAX_SNAP_M).any():
            raise InputError(f"{name} ({lon}, {lat}) is not near any road; give longitude first, then latitude")
        ends.append(int(candidates[away_m.argmin()]))
    if ends[0] == ends[1]:
        raise InputError("home and work are at the same junction; give places farther apart")
    return ends[0], ends[1]


def _neighbourhoods(roads: Roads, home: LonLat, work: LonLat) -> Iterator[tuple[int, Flags, Flags]]:
    """The junctions near each end, for growing cells. Whole cells keep a query from singling out one address."""
    junctions = roads.to_lonlat(roads.junction_xy)
    for size_m in CELLS_M:
        if np.ptp(mesh.cells_at([home[0], work[0]], [home[1], work[1]], size_m), axis=0).max() > 3:
            yield size_m, _near(junctions, home, size_m), _near(junctions, work, size_m)


def _near(lonlat: Floats, point: LonLat, size_m: int) -> Flags:
    cells = mesh.cells_at(lonlat[:, 0], lonlat[:, 1], size_m) - mesh.cells_at([point[0]], [point[1]], size_m)
    return np.asarray(np.abs(cells).max(axis=1) <= 1)


@dataclass(frozen=True)
class _Ways:
    """Some people's stretches of route, as rows of edges."""

    edge: Ints
    offsets: Ints
    length_m: Floats  # of every edge; 0 inside the neighbourhoods, where everybody goes their own way

    @property
    def people(self) -> int:
        return len(self.offsets) - 1

    @classmethod
    def between(cls, recovery: Recovery | Results, start: Flags, end: Flags) -> "_Ways":
        """Routes to work, from where they first touch a junction in `start` to where they last touch one in `end`."""
        edges = recovery.roads.edges
        at_start, at_end = (near[edges.source] | near[edges.target] for near in (start, end))
        stretches = (_stretches(*_driven(batch), at_start, at_end) for batch in recovery.batches())
        edge, sizes = map(np.concatenate, zip(*stretches, strict=True))
        outside = ~((start | end)[edges.source] & (start | end)[edges.target])
        return cls(edge, offsets_of(sizes), edges.length_m * outside)

    def groups(self, min_people: int) -> Iterator["_Ways"]:
        """Take the person with the most companions, and them, for as long as that makes a large enough group."""
        drives = csr_array((np.ones(len(self.edge)), self.edge, self.offsets), (self.people, len(self.length_m)))
        candidates = np.arange(0, self.people, self.people // CANDIDATES + 1)
        own_m = drives @ self.length_m
        shared_m = (drives[candidates].multiply(self.length_m) @ drives.T).toarray()
        together = shared_m >= SAME_WAY * np.maximum(own_m[candidates, None], own_m)
        while together.size and (members := together[together.sum(axis=1).argmax()].copy()).sum() >= min_people:
            rows, runs = take_runs(self.offsets, np.flatnonzero(members))
            yield _Ways(self.edge[rows], runs, self.length_m)
            together[:, members] = together[members[candidates]] = False


def _driven(batch: Recovery) -> tuple[Ints, Ints]:
    """As `edges`, for the routes to work by motor. Those whose mode is unknown were routed as drivers."""
    edge, offsets = batch.edges("to_work")
    mode = Travellers.of(batch.people).mode[batch.routes_of_kind("to_work")["person"].to_numpy()]
    rows, offsets = take_runs(offsets, np.flatnonzero(mode == MODES.index("motor")))
    return edge[rows], offsets


def _stretches(edge: Ints, offsets: Ints, at_start: Flags, at_end: Flags) -> tuple[Ints, Ints]:
    """Of the routes that have one, the stretch from the first edge `at_start` to the last `at_end`, and its size."""
    route, first, last = owners(offsets), offsets[1:].copy(), offsets[:-1] - 1
    for bound, extreme, marked in ((first, np.minimum, at_start), (last, np.maximum, at_end)):
        touching = np.flatnonzero(marked[edge])
        extreme.at(bound, route[touching], touching)
    sizes = (last - first + 1)[first <= last]
    return edge[spans(first[first <= last], sizes)[0]], sizes


def _group_routes(roads: Roads, ends: tuple[int, int], ways: _Ways, min_people: int) -> list[dict[str, Any]]:
    """A route for each group, largest first. Groups that are given the same route count as one."""
    routes: dict[bytes, dict[str, Any]] = {}
    for group in ways.groups(min_people):
        drives = np.unique(owners(group.offsets) * len(roads.edges) + group.edge) % len(roads.edges)
        people = published(np.bincount(drives, minlength=len(roads.edges)), min_people)
        cost = np.minimum(people.max() / np.maximum(people, 1e-9), OFF_ROUTE_COST)
        if people.any() and (row := _route(roads, ends, people, cost)) and row["common_share"] > 0:
            row = routes.setdefault(row["geometry"].wkb, row | {"basis": "group", "exact": 0})
            row["exact"] += group.people
            row["people"] = int(published(row["exact"], min_people))
    return sorted(routes.values(), key=lambda row: (-row["people"], row["length_m"]))


def _busy_route(roads: Roads, ends: tuple[int, int], flows: gpd.GeoDataFrame) -> dict[str, Any] | None:
    people = np.zeros(len(roads.edges))
    people[edges_of(flows, roads)] = flows["people"]
    row = _route(roads, ends, people, UNUSED_COST ** (1 - np.log1p(people) / np.log1p(max(people.max(), 1))))
    return row and row | {"basis": "flows"}


def _route(roads: Roads, ends: tuple[int, int], people: Array, cost_factor: Floats) -> dict[str, Any] | None:
    """The fastest path once each edge's time is multiplied by its factor; None if there is no path."""
    streets = roads.for_mode("motor")  # every path on it is legal; `ends` are its junctions
    offsets, whole = streets.whole_edges
    cost = np.add.reduceat((roads.edges.time_s * cost_factor)[whole], offsets[:-1])
    if (driven := streets.edges.cheapest_path(cost, *ends)) is None:
        return None
    path = whole[take_runs(offsets, driven)[0]]
    length_m, segments = roads.edges.length_m[path], roads.edges.segment[path]
    return {
        "length_m": round(length_m.sum()),
        "common_share": round(np.average(people[path] > 0, weights=length_m), 2),
        "road_names": ";".join(filter(None, dict.fromkeys(roads.names(segments)))),
        "source_ids": ";".join(dict.fromkeys(";".join(roads.source_ids(segments)).split(";"))),
        "geometry": shapely.linestrings(roads.to_lonlat(roads.route_xy(path))),
    }
