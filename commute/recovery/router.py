"""Route people one at a time, each from their own records and the parameters fitted beforehand."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from commute.arrays import Array
from commute.methods.graph import Graph, Route
from commute.methods.likelihood.method import Likelihood
from commute.methods.paper import Paper
from commute.options import RecoverOptions
from commute.people.places import HOME, Places
from commute.people.records import HOUR_S, Person, each_person
from commute.people.rhythm import places_of
from commute.people.status import Status, Unroutable
from commute.people.trips import commute_rate, days_used, find_trips, group_trips
from commute.recovery.tables import KINDS, Recovery
from commute.roads.network import Roads
from hierembed.io.ledger import Ledger

_ROUTE_NUMBERS = ["start_m", "end_m", "length_m", "confidence", "departure_h", "duration_min", "share"]
_EDGE_TYPES = {"edge": np.int32, "confidence": np.float32, "hour": np.float32}


class Router:
    """A method on one network. It keeps working space, so each thread needs its own.

    Args:
        towers: `lon`, `lat`, whose rows the records' `tower` refers to.
        fit: as `Recovery.fit`.
        way_home: false to save the time of routes home, which changes no other route.
    """

    def __init__(
        self, roads: Roads, towers: pd.DataFrame, options: RecoverOptions, fit: dict[str, Any], way_home: bool = True
    ) -> None:
        self.roads, self.towers, self.options, self.fit, self.way_home = roads, towers, options, fit, way_home
        self.graph, self.tower_xy = Graph(roads), roads.to_metres(towers["lon"], towers["lat"])

    @cached_property
    def _method(self) -> Likelihood | Paper:
        if self.options.method == "likelihood":
            return Likelihood(self.graph, self.tower_xy, self.options.seed, self.fit, self.way_home)
        return Paper(self.graph, self.tower_xy, fuse=self.options.method == "paper")

    def learn(self, records: pd.DataFrame) -> None:
        """Set `fit` from a sample of people. Only `likelihood` has anything to learn."""
        if isinstance(self._method, Likelihood):
            commuters = []
            for _, person in each_person(records, self.tower_xy):
                with suppress(Unroutable):
                    places = places_of(person, self.options)
                    commuters.append((person, places, self._trips(person, places)))
            self.fit = self._method.learn(commuters)

    def route(self, records: pd.DataFrame) -> Recovery:
        """Everybody in a frame of `user_id`, `time_s` (local seconds since 1970) and `tower`."""
        return self.unpack(self.packed(records), {})

    def packed(self, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """`people` and `routes`, both by `user_id` and with a route's edges in its row, so that shards' tables join."""
        people, routes = [], []
        for user_id, person in each_person(records, self.tower_xy):
            status, ends_xy, days, rate, found = self._person(person)
            people.append((user_id, status.name.lower(), len(person.time_s), days, rate, *ends_xy.flat))
            routes += [(user_id, kind, *self._on_edges(found[kind])) for kind in KINDS if kind in found]
        table = pd.DataFrame(
            people, columns=["user_id", "status", "records", "days_used", "commute_rate", "hx", "hy", "wx", "wy"]
        )
        for place, columns in (("home", ["hx", "hy"]), ("work", ["wx", "wy"])):
            lonlat = self.roads.to_lonlat(table[columns].to_numpy(float)).round(6)
            table = table.drop(columns=columns).assign(**{f"{place}_lon": lonlat[:, 0], f"{place}_lat": lonlat[:, 1]})
        columns = ["user_id", "kind", *_ROUTE_NUMBERS, *(f"each_{name}" for name in _EDGE_TYPES)]
        return {"people": table, "routes": pd.DataFrame(routes, columns=columns)}

    def _person(self, person: Person) -> tuple[Status, Array, int, float, dict[str, Route]]:
        ends_xy = np.full((2, 2), np.nan)
        try:
            places = places_of(person, self.options)
            ends_xy = person.xy[list(places.ends)]
            trips = self._trips(person, places)
            ends_xy, routes = self._method.routes(person, places, trips)
        except Unroutable as reason:
            return reason.status, ends_xy, 0, np.nan, {}
        return (
            Status.OK,
            ends_xy,
            days_used(person, trips),
            commute_rate(person.time_s, places.side[person.seen]),
            routes,
        )

    def _trips(self, person: Person, places: Places) -> Array:
        off_map = self.graph.nodes.query(person.xy[list(places.ends)])[0] > self.options.max_snap_m
        if off_map.any():
            raise Unroutable(Status.HOME_OFF_MAP if off_map[HOME] else Status.WORK_OFF_MAP)
        if self.options.method == "likelihood":
            trips = find_trips(person.time_s, places.side[person.seen])
        else:
            trips = group_trips(person, places)
        if not (trips[:, 2] == HOME).any():
            raise Unroutable(Status.NO_TRIPS)
        return trips

    def _on_edges(self, route: Route) -> tuple[Any, ...]:
        """`_ROUTE_NUMBERS`, and an array for each of `_EDGE_TYPES`."""
        length_m, time_s = self.graph.length_m[route.links], self.graph.time_s[route.links]
        first, start_m, end_m = self.graph.on_edges(route.links)
        elapsed = (np.cumsum(time_s) - time_s / 2) / time_s.sum()
        each = np.array([route.link_confidence, route.departure_h + elapsed * route.duration_s / HOUR_S])
        confidence, hour = np.add.reduceat(each * length_m, first, axis=1) / np.add.reduceat(length_m, first)
        numbers = start_m, end_m, length_m.sum(), route.confidence, route.departure_h, route.duration_s / 60
        edges = self.graph.edge[route.links[first]]
        return *numbers, route.share, edges, confidence.astype(np.float32), hour.astype(np.float32) % 24

    def unpack(self, tables: dict[str, pd.DataFrame], ledgers: dict[str, Ledger]) -> Recovery:
        """The flat tables of `packed`'s, which may have been joined from many shards."""
        people, packed = tables["people"], tables["routes"]
        routes = packed[_ROUTE_NUMBERS].astype(float)
        routes.insert(0, "kind", pd.Categorical(packed["kind"], KINDS))
        routes.insert(0, "person", pd.Index(people["user_id"]).get_indexer(packed["user_id"]))
        sizes = np.array([len(edges) for edges in packed["each_edge"]], np.int64)
        edges = pd.DataFrame({"route": np.repeat(np.arange(len(routes), dtype=np.int32), sizes)})
        for name, dtype in _EDGE_TYPES.items():
            edges[name] = np.concatenate([np.empty(0, dtype), *packed[f"each_{name}"]])
        routes = routes.assign(mode="motor", departure_sd_min=np.nan, duration_sd_min=np.nan)
        people = people.assign(mode_probability=np.nan, off_map="")
        to_work = routes[routes["kind"] == "to_work"].set_index("person")
        people = people.join(to_work[["confidence", "length_m", "departure_h", "duration_min", "mode"]])
        return Recovery(people, routes, edges, self.roads, self.towers, self.options, self.fit, ledgers)
