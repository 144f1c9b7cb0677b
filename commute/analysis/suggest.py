"""The routes that many people take from one neighbourhood to another.

No one's route is shown. People are grouped by the way they go, and a suggestion is the fastest path once the segments
that enough of a group drive are made cheap. It thus depends only on the roads and on counts fit to be published.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from commute.arrays import Flags, Floats, Ints, offsets_of, owners, spans, take_runs
from commute.options import MIN_PEOPLE, PublishOptions
from commute.recovery.tables import Recovery
from commute.results.folder import Folder, Results, load_results
from commute.results.privacy import published, published_total
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.places import mesh

CELLS_M = (250, 500, 1000)  # a neighbourhood is 3 by 3 cells, of the smallest size that shows a route
SAME_WAY = 0.6  # two people go the same way if they share this much of the longer one's route
CANDIDATES = 300  # people tried as the middle of a group
OFF_ROUTE_COST = 20.0  # of a segment that too few of the group drive, against one that they all do
COLUMNS = ["rank", "people", "length_m", "common_share", "source_ids", "geometry"]

LonLat = tuple[float, float]


def suggest_routes(
    results: Folder | Results | Recovery, home: LonLat, work: LonLat, count: int = 3, min_people: int | None = None
) -> gpd.GeoDataFrame:
    """Up to `count` common routes between two WGS84 points, most used first; empty if too few people go that way.

    Everyone counts whose route to work passes near `home` and later near `work`. `people` is the size of a route's
    group, and `common_share` the share of its length on segments that at least `min_people` of them drive.
    `min_people` is by default the run's. `attrs` holds `neighbourhood_m`, `min_people`, `simulated` and
    `people_hidden`: those in no route shown, or None if they are fewer than `min_people`.
    """
    results = results if isinstance(results, Recovery) else load_results(results)
    run = {"min_people": MIN_PEOPLE, "simulated": False} if isinstance(results, Recovery) else results.run
    min_people = PublishOptions(run["min_people"] if min_people is None else min_people).min_people
    junctions = results.roads.to_lonlat(results.roads.junction_xy)
    for size_m, start, end in _neighbourhoods(junctions, home, work):  # noqa: B007 - the last size is reported
        ways = _Ways.between(results, start, end)
        rows = [row for group in ways.groups(min_people) if (row := _common_route(results.roads, group, min_people))]
        if rows:
            break
    rows = sorted(rows, key=lambda row: (-row["people"], row["length_m"]))[:count]
    hidden = published_total(ways.people - sum(row["exact"] for row in rows), min_people)
    table = pd.DataFrame(rows, columns=COLUMNS).assign(rank=range(1, len(rows) + 1))
    suggested = gpd.GeoDataFrame(table, geometry="geometry", crs=4326)
    suggested.attrs = {
        "neighbourhood_m": 3 * size_m,
        "min_people": min_people,
        "people_hidden": hidden,
        "simulated": run["simulated"],
    }
    return suggested


def _neighbourhoods(junctions: Floats, home: LonLat, work: LonLat) -> Iterator[tuple[int, Flags, Flags]]:
    """The junctions near each end, for growing cells. Whole cells keep a query from singling out one address."""
    for name, (lon, lat) in (("home", home), ("work", work)):
        nearby = abs(lon) <= 180 and abs(lat) <= 90 and _near(junctions, (lon, lat), CELLS_M[-1]).any()
        if not nearby:
            raise InputError(f"{name} ({lon}, {lat}) is not near any road; give longitude first, then latitude")
    for size_m in CELLS_M:
        apart = np.ptp(mesh.cells_at([home[0], work[0]], [home[1], work[1]], size_m), axis=0).max()
        if apart > 3:
            yield size_m, _near(junctions, home, size_m), _near(junctions, work, size_m)
        elif size_m == CELLS_M[0]:
            raise InputError("home and work are in neighbouring cells; give places more than 1 km apart")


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
        stretches = (_stretches(*batch.edges("to_work"), at_start, at_end) for batch in recovery.batches())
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


def _stretches(edge: Ints, offsets: Ints, at_start: Flags, at_end: Flags) -> tuple[Ints, Ints]:
    """Of the routes that have one, the stretch from the first edge `at_start` to the last `at_end`, and its size."""
    route, first, last = owners(offsets), offsets[1:].copy(), offsets[:-1] - 1
    for bound, extreme, marked in ((first, np.minimum, at_start), (last, np.maximum, at_end)):
        touching = np.flatnonzero(marked[edge])
        extreme.at(bound, route[touching], touching)
    sizes = (last - first + 1)[first <= last]
    return edge[spans(first[first <= last], sizes)[0]], sizes


def _common_route(roads: Roads, group: _Ways, min_people: int) -> dict[str, Any] | None:
    """The cheapest path between the ends of the segments that at least half of the group, and `min_people`, drive."""
    person = owners(group.offsets)
    progress = (np.arange(len(person)) - group.offsets[person] + 0.5) / np.diff(group.offsets)[person]
    passes = pd.DataFrame({"person": person, "edge": group.edge, "progress": progress})
    by_edge = passes.drop_duplicates(["person", "edge"]).groupby("edge")["progress"].agg(["size", "mean"])
    people = np.zeros(len(roads.edges))
    people[by_edge.index] = published(by_edge["size"], min_people)
    main = by_edge[by_edge["size"] >= max(min_people, group.people / 2)]["mean"]
    if main.empty:
        return None
    cost = roads.edges.time_s * np.where(people > 0, people.max() / np.maximum(people, 1), OFF_ROUTE_COST)
    path = _cheapest_path(roads, cost, main.idxmin(), main.idxmax())
    length_m = roads.edges.length_m[path]
    source_ids = ";".join(roads.source_ids(roads.edges.segment[path])).split(";")
    return {
        "exact": group.people,
        "people": int(published(group.people, min_people)),
        "length_m": round(length_m.sum()),
        "common_share": round(np.average(people[path] > 0, weights=length_m), 2),
        "source_ids": ";".join(dict.fromkeys(source_ids)),
        "geometry": shapely.linestrings(roads.to_lonlat(roads.route_xy(path))),
    }


def _cheapest_path(roads: Roads, cost: Floats, first: int, last: int) -> Ints:
    """The edges from `first` to `last`, both included; `first` alone if no legal path joins them."""
    between = roads.edges.cheapest_path(cost, roads.edges.target[first], roads.edges.source[last])
    return np.array([first] if first == last or between is None else [first, *between, last])
