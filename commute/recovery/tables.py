"""What a recovery gives back: flat tables of people, their routes and the routes' edges."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Array, Ints, entries_with, owners
from commute.options import RecoverOptions
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger

KINDS = ("to_work", "to_home", "second")
BATCH_PEOPLE = 5000  # whose routes are joined, counted or drawn at a time


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """The routes of some people, with what they were made from.

    Attributes:
        people: one row per `user_id`, sorted, with `status`, `records`, `home_lon`, `home_lat`, `work_lon`,
            `work_lat`, `days_used`, and the route to work's `confidence`, `length_m`, `departure_h`, `duration_min`.
        routes: `person` (a row of `people`), `kind` (one of `KINDS`), `start_m` and `end_m` (as in
            `Roads.route_lines`), `length_m`, `confidence`, `departure_h` (local hours), `duration_min` and `share` (of
            the trips in that direction that follow it). Sorted by person, then kind.
        route_edges: `route` (a row of `routes`), `edge` (of `Roads.edges`), `confidence` and `hour` (local, when the
            edge is usually passed), in the order of travel.
        towers: `lon`, `lat` of each distinct tower position; records refer to its rows.
        fit: the parameters learned from the records, as JSON values; `Router` takes them back.
        ledgers: for each input, what was read and what was dropped.

    Only `likelihood` gives confidences, shares, routes home and second routes; the other methods leave NaN.
    """

    people: pd.DataFrame
    routes: pd.DataFrame
    route_edges: pd.DataFrame
    roads: Roads
    towers: pd.DataFrame
    options: RecoverOptions
    fit: dict[str, Any]
    ledgers: dict[str, Ledger]

    def __repr__(self) -> str:
        routed = (self.people["status"] == "ok").sum()
        return f"Recovery({routed:,} of {len(self.people):,} people routed by {self.options.method!r})"

    def to_frame(self, kind: str = "to_work") -> gpd.GeoDataFrame:
        """One WGS84 line for each route of this kind, with its `user_id`."""
        routes = self.routes_of_kind(kind)
        frame = routes.drop(columns=["person", "kind", "start_m", "end_m"]).reset_index(drop=True)
        frame.insert(0, "user_id", self.people["user_id"].array[routes["person"].to_numpy()])
        lines = [self.roads.lonlat_lines(batch.lines(kind)) for batch in self.batches()]
        return gpd.GeoDataFrame(frame, geometry=np.concatenate(lines), crs=4326)

    def routes_of_kind(self, kind: str) -> pd.DataFrame:
        if kind not in KINDS:
            raise InputError(f"unknown kind of route {kind!r}; use one of {', '.join(KINDS)}")
        return self.routes[self.routes["kind"] == kind]

    def edges(self, kind: str) -> tuple[Ints, Ints]:
        """The edges of the routes of this kind end to end, and each route's offset among them."""
        rows, offsets = entries_with(self.route_edges["route"].to_numpy(), self.routes_of_kind(kind).index)
        return self.route_edges["edge"].to_numpy()[rows], offsets

    def lines(self, kind: str = "to_work") -> Array:
        """The routes of this kind as shapely lines, in the roads' metres."""
        routes = self.routes_of_kind(kind)
        return self.roads.route_lines(*self.edges(kind), routes["start_m"].to_numpy(), routes["end_m"].to_numpy())

    def of_people(self, rows: Ints) -> Self:
        """These rows of `people` alone, numbered afresh."""
        routes, by_person = entries_with(self.routes["person"].to_numpy(), rows)
        edges, by_route = entries_with(self.route_edges["route"].to_numpy(), routes)
        return replace(
            self,
            people=self.people.iloc[rows].reset_index(drop=True),
            routes=_renumbered(self.routes.iloc[routes], "person", owners(by_person)),
            route_edges=_renumbered(self.route_edges.iloc[edges], "route", owners(by_route)),
        )

    def batches(self) -> Iterator[Self]:
        return map(self.of_people, batch_rows(len(self.people)))


def batch_rows(people: int) -> list[Ints]:
    """The rows of each batch. There is always one, if empty."""
    return np.split(np.arange(people), range(BATCH_PEOPLE, people, BATCH_PEOPLE))


def join(batches: Iterable[Recovery]) -> Recovery:
    """The inverse of `Recovery.batches`."""
    people, routes, edges, first_person, first_route = [], [], [], 0, 0
    for batch in batches:
        people.append(batch.people)
        routes.append(batch.routes.assign(person=batch.routes["person"] + first_person))
        edges.append(batch.route_edges.assign(route=batch.route_edges["route"] + first_route))
        first_person, first_route = first_person + len(batch.people), first_route + len(batch.routes)
    tables = {"people": people, "routes": routes, "route_edges": edges}
    return replace(batch, **{name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()})


def _renumbered(table: pd.DataFrame, column: str, numbers: Ints) -> pd.DataFrame:
    return table.assign(**{column: numbers.astype(table[column].dtype)}).reset_index(drop=True)
