"""What a recovery gives back: flat tables of people, their routes and the routes' edges."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import take_runs
from commute.options import RecoverOptions
from commute.roads.network import Roads

KINDS = ("to_work", "to_home", "second")


@dataclass(frozen=True, eq=False)
class Routed:
    """The three tables of some people.

    Attributes:
        people: one row per `user_id`, sorted, with `status`, `records`, `home_lon`, `home_lat`, `work_lon`,
            `work_lat`, `days_used`, and the route to work's `confidence`, `length_m`, `departure_h`, `duration_min`.
        routes: `person` (a row of `people`), `kind` (one of `KINDS`), `start_m` and `end_m` (as in
            `Roads.route_xy`), `length_m`, `confidence`, `departure_h` (local hours), `duration_min` and `share` (of
            the trips in that direction that follow it). Sorted by person, then kind.
        route_edges: `route` (a row of `routes`), `edge` (of `Roads.edges`), `confidence` and `hour` (local, when the
            edge is usually passed), in the order of travel.

    Only `likelihood` gives confidences, shares, routes home and second routes; the other methods leave NaN.
    """

    people: pd.DataFrame
    routes: pd.DataFrame
    route_edges: pd.DataFrame


@dataclass(frozen=True, eq=False, repr=False)
class Recovery(Routed):
    """Everybody's tables, with what they were made from.

    Attributes:
        towers: `lon`, `lat` of each distinct tower position; records refer to its rows.
        fit: the parameters learned from the records, as JSON values; `Router` takes them back.
        ledgers: for each input, what was read and what was dropped.
    """

    roads: Roads
    towers: pd.DataFrame
    options: RecoverOptions
    fit: dict[str, Any]
    ledgers: dict[str, Any]

    def __repr__(self) -> str:
        routed = (self.people["status"] == "ok").sum()
        return f"Recovery({routed:,} of {len(self.people):,} people routed by {self.options.method!r})"

    def to_frame(self, kind: str = "to_work") -> gpd.GeoDataFrame:
        """One WGS84 line for each route of this kind, with its `user_id`."""
        routes = self.routes[self.routes["kind"] == kind]
        starts = np.searchsorted(self.route_edges["route"], np.arange(len(self.routes) + 1))
        rows, offsets = take_runs(starts, routes.index.to_numpy())
        edges = self.route_edges["edge"].to_numpy()[rows]
        lines = self.roads.route_lines(edges, offsets, routes["start_m"].to_numpy(), routes["end_m"].to_numpy())
        frame = routes.drop(columns=["person", "kind", "start_m", "end_m"]).reset_index(drop=True)
        frame.insert(0, "user_id", self.people["user_id"].to_numpy()[routes["person"]])
        return gpd.GeoDataFrame(frame, geometry=self.roads.lonlat_lines(lines), crs=4326)
