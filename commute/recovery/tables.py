"""What a recovery gives back: flat tables of people, their routes and the routes' edges."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Ints, entries_with, offsets_of, owners
from commute.options import RecoverOptions
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger

KINDS = ("to_work", "to_home", "second")
BATCH_PEOPLE = 5000  # whose routes are joined, counted or drawn at a time
BY_ROUTE: dict[str, dict[str, Any]] = {  # the tables whose first column is `route`, and their other columns
    "route_edges": {"edge": np.int32, "confidence": np.float32, "hour": np.float32, "use": np.float32, "leg": np.int8},
    "rides": {"hop": np.int32, "hour": np.float32},
    "alternatives": {"edge": np.int32, "use": np.float32, "hour": np.float32},
}


def _empty(table: str) -> pd.DataFrame:
    return pd.DataFrame({name: np.empty(0, dtype) for name, dtype in {"route": np.int32, **BY_ROUTE[table]}.items()})


@dataclass(frozen=True, eq=False, repr=False)
class Recovery:
    """The routes of some people, with what they were made from.

    Attributes:
        people: One row per `user_id`, sorted. It holds the `status`, the number of `records`, `home_lon`, `home_lat`,
            `work_lon`, `work_lat`, `days_used`, `commute_rate` (the share of weekdays spent at work),
            the `mode` of travel with its `mode_probability`, and `off_map`
            (`home`, `work` or `both` where the route is only the part that the roads cover). The route to work's
            `confidence`, `length_m`, times and their errors are repeated from `routes`.
        routes: One row per route, sorted by person, then kind. `person` is a row of `people`, and `kind` is one of
            `KINDS`. `start_m` and `end_m` are as in `Roads.route_lines`. `departure_h` (local hours) and
            `duration_min` are the usual ones, with standard errors `departure_sd_min` and `duration_sd_min`. `share`
            is the share of the trips in that direction that follow the route. There are also `mode`, `length_m` and
            `confidence`.
        route_edges: The roads of each route in the order of travel: `route` (a row of `routes`), `edge` (of
            `Roads.edges`), `hour` (when it is usually passed), `confidence` (the chance that the true route passes
            within 50 m), `use` (the chance that it takes this very edge) and `leg` (1 after a rail ride, else 0).
        roads: The network that the edges refer to.
        towers: `lon`, `lat` and, for sector antennas, `azimuth` and `beam_width`. Stored records refer to its rows.
        options: The options of the run.
        fit: The parameters learned from the records, as JSON values. `fit["notes"]` says in words what was decided.
        ledgers: For each input, what was read and what was dropped.
        rides: One row for each stretch between two stations that a route rides: `route`, `hop` (a row of
            `roads.transit.hops`) and `hour`.
        alternatives: The edges that are not on a route but that its person may take instead: `route`, `edge`, `use`
            and `hour`. Summing `use` over this table and `route_edges` gives the expected people on each edge.

    Only `likelihood` gives modes, probabilities, errors, routes home and second routes; other methods leave them empty.
    """

    people: pd.DataFrame
    routes: pd.DataFrame
    route_edges: pd.DataFrame
    roads: Roads
    towers: pd.DataFrame
    options: RecoverOptions
    fit: dict[str, Any]
    ledgers: dict[str, Ledger]
    rides: pd.DataFrame = field(default_factory=partial(_empty, "rides"))
    alternatives: pd.DataFrame = field(default_factory=partial(_empty, "alternatives"))

    def __repr__(self) -> str:
        routed = (self.people["status"] == "ok").sum()
        return f"Recovery({routed:,} of {len(self.people):,} people routed by {self.options.method!r})"

    def to_frame(self, kind: str = "to_work") -> gpd.GeoDataFrame:
        """Give the routes as a map layer.

        Args:
            kind: `to_work`, `to_home`, or `second` for another usual way to work.

        Returns:
            One WGS84 line for each route of this kind, with its `user_id` and the columns of `routes`.

        Raises:
            InputError: if the kind is unknown.
        """
        routes = self.routes_of_kind(kind)
        frame = routes.drop(columns=["person", "kind", "start_m", "end_m"]).reset_index(drop=True)
        frame.insert(0, "user_id", self.people["user_id"].array[routes["person"].to_numpy()])
        lines = [self.roads.lonlat_lines(batch.lines(kind)) for batch in self.batches()]
        return gpd.GeoDataFrame(frame, geometry=np.concatenate(lines), crs=4326)

    def routes_of_kind(self, kind: str) -> pd.DataFrame:
        """Return the rows of `routes` of one kind.

        Args:
            kind: `to_work`, `to_home` or `second`. Any other raises `InputError`.
        """
        if kind not in KINDS:
            raise InputError(f"unknown kind of route {kind!r}; use one of {', '.join(KINDS)}")
        return self.routes[self.routes["kind"] == kind]

    def edges(self, kind: str) -> tuple[Ints, Ints]:
        """List the roads of the routes of one kind.

        Args:
            kind: As for `to_frame`.

        Returns:
            The routes' edges end to end, and each route's offset among them.
        """
        rows, offsets = entries_with(self.route_edges["route"].to_numpy(), self.routes_of_kind(kind).index)
        return self.route_edges["edge"].to_numpy()[rows], offsets

    def lines(self, kind: str = "to_work") -> Array:
        """Return the routes as shapely lines, in the roads' metres. A rail rider's runs through the stations.

        Args:
            kind: As for `to_frame`.
        """
        routes = self.routes_of_kind(kind)
        (edges, offsets), (start_m, end_m) = self.edges(kind), routes[["start_m", "end_m"]].to_numpy().T
        if self.rides.empty or self.roads.transit is None:
            return self.roads.route_lines(edges, offsets, start_m, end_m)
        rows = entries_with(self.route_edges["route"].to_numpy(), routes.index)[0]
        sizes = np.bincount(2 * owners(offsets) + self.route_edges["leg"].to_numpy()[rows], minlength=2 * len(routes))
        before, after = sizes.reshape(-1, 2).T > 0
        starts_m = np.column_stack([start_m, np.where(before, 0, start_m)]).ravel()
        ends_m = np.column_stack([np.where(after, np.inf, end_m), end_m]).ravel()
        legs = self.roads.route_lines(edges, offsets_of(sizes), starts_m, ends_m).reshape(-1, 2)
        rows, ridden = entries_with(self.rides["route"].to_numpy(), routes.index)
        hops = self.roads.transit.hops.geometry.to_numpy()[self.rides["hop"].to_numpy()[rows]]
        parts = [legs[:, 0], shapely.transform(hops, self.roads.projection.to_metres, interleaved=False), legs[:, 1]]
        route = np.concatenate([np.arange(len(routes)), owners(ridden), np.arange(len(routes))])
        order = np.argsort(route, kind="stable")
        xy, part = shapely.get_coordinates(np.concatenate(parts)[order], return_index=True)
        return np.asarray(shapely.linestrings(xy, indices=route[order][part])) if len(xy) else legs[:, 0]

    def of_people(self, rows: Ints) -> Self:
        """Return the recovery of some people alone, with people and routes numbered from 0.

        Args:
            rows: Their rows in `people`.
        """
        routes, by_person = entries_with(self.routes["person"].to_numpy(), rows)
        tables = {}
        for name in BY_ROUTE:
            entries, by_route = entries_with(getattr(self, name)["route"].to_numpy(), routes)
            tables[name] = _renumbered(getattr(self, name).iloc[entries], "route", owners(by_route))
        return replace(
            self,
            people=self.people.iloc[rows].reset_index(drop=True),
            routes=_renumbered(self.routes.iloc[routes], "person", owners(by_person)),
            **tables,
        )

    def batches(self) -> Iterator[Self]:
        """The same people a few thousand at a time, each batch numbered afresh."""
        return map(self.of_people, batch_rows(len(self.people)))


def batch_rows(people: int) -> list[Ints]:
    """Return the rows of each batch. There is always one, though it may be empty.

    Args:
        people: The number of people.
    """
    return np.split(np.arange(people), range(BATCH_PEOPLE, people, BATCH_PEOPLE))


def join(batches: Iterable[Recovery]) -> Recovery:
    """Return one recovery of everybody in some batches.

    Args:
        batches: As `Recovery.batches` gives them.
    """
    tables: dict[str, list[pd.DataFrame]] = {name: [] for name in ("people", "routes", *BY_ROUTE)}
    first_person, first_route = 0, 0
    for batch in batches:
        tables["people"].append(batch.people)
        tables["routes"].append(batch.routes.assign(person=batch.routes["person"] + first_person))
        for name in BY_ROUTE:
            tables[name].append(getattr(batch, name).assign(route=getattr(batch, name)["route"] + first_route))
        first_person, first_route = first_person + len(batch.people), first_route + len(batch.routes)
    return replace(batch, **{name: pd.concat(parts, ignore_index=True) for name, parts in tables.items()})


def _renumbered(table: pd.DataFrame, column: str, numbers: Ints) -> pd.DataFrame:
    return table.assign(**{column: numbers.astype(table[column].dtype)}).reset_index(drop=True)
