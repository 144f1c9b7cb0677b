"""Route people one at a time, each from their own records and the parameters fitted beforehand."""

from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from commute.arrays import Array
from commute.methods.likelihood.coverage import Cells
from commute.methods.likelihood.learning import Commuter, learn
from commute.methods.likelihood.method import Likelihood
from commute.methods.likelihood.model import Model
from commute.methods.paper import Paper
from commute.methods.route import ALTERNATIVE, Commute, Route, on_edges
from commute.options import RecoverOptions
from commute.people.places import HOME, Places
from commute.people.records import HOUR_S, Person, each_person
from commute.people.rhythm import places_of
from commute.people.status import Status, Unroutable
from commute.people.trips import commute_rate, days_used
from commute.recovery.tables import BY_ROUTE, KINDS, Recovery
from commute.roads.network import Roads
from hierembed.io.ledger import Ledger

_PEOPLE = ["user_id", "status", "records", "days_used", "commute_rate", "mode_probability", "off_map"]
_TIMES = ["departure_h", "duration_min", "departure_sd_min", "duration_sd_min"]
_ROUTE_NUMBERS = ["start_m", "end_m", "length_m", "confidence", *_TIMES, "share"]
_PACKED = [f"{table}.{column}" for table, columns in BY_ROUTE.items() for column in columns]


class Router:
    """A method on one network. It keeps working space, so each thread needs its own.

    Args:
        roads: The whole network.
        towers: As `Recovery.towers`; the records' `tower` refers to its rows.
        options: The method and its settings.
        fit: As `Recovery.fit`, or empty before `learn`.
        way_home: False saves the time of the routes home, and changes no other route.
    """

    def __init__(
        self, roads: Roads, towers: pd.DataFrame, options: RecoverOptions, fit: dict[str, Any], way_home: bool = True
    ) -> None:
        self.roads, self.towers, self.options, self.fit, self.way_home = roads, towers, options, fit, way_home
        self.cells = Cells(roads.to_metres(towers["lon"], towers["lat"]), towers)
        self.tower_xy = self.cells.middle_xy if options.method == "likelihood" else self.cells.xy

    @cached_property
    def method(self) -> Likelihood | Paper:
        """The method that the options name."""
        options = self.options
        if options.method == "likelihood":
            return Likelihood(Model(self.roads, self.cells, options.seed, options.max_snap_m, self.fit), self.way_home)
        return Paper(self.roads, self.tower_xy, options.method == "paper", options.max_snap_m)

    def commuters(self, records: pd.DataFrame) -> list[Commuter]:
        """Return the people who have a home, a workplace and trips between them.

        Args:
            records: As for `route`.
        """
        found = []
        for _, person in each_person(records, self.tower_xy):
            with suppress(Unroutable):
                places = places_of(person, self.options)
                found.append((person, places, self._trips(person, places)))
        return found

    def learn(self, commuters: list[Commuter]) -> None:
        """Set `fit` from a sample of people. Only `likelihood` has anything to learn.

        Args:
            commuters: From `commuters`.
        """
        if isinstance(self.method, Likelihood):
            self.fit = learn(self.method.model, commuters)

    def route(self, records: pd.DataFrame) -> Recovery:
        """Return the routes of everybody in some records.

        Args:
            records: `user_id`, `time_s` (local seconds since 1970) and `tower`.
        """
        return self.unpack(self.packed(records), {})

    def packed(self, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
        """Route everybody, into tables that can be joined across shards.

        Args:
            records: As for `route`.

        Returns:
            `people` and `routes`, both with `user_id`. Each route's edges are arrays in its row.
        """
        people, ends_xy, routes = [], [], []
        for user_id, person in each_person(records, self.tower_xy):
            status, days, rate, found = self._person(person)
            people.append(
                (user_id, status.name.lower(), len(person.time_s), days, rate, found.mode_probability, found.off_map)
            )
            ends_xy.append(found.ends_xy)
            routes += [(user_id, kind, *_row(found.routes[kind])) for kind in KINDS if kind in found.routes]
        table, lonlat = pd.DataFrame(people, columns=_PEOPLE), self.roads.to_lonlat(np.reshape(ends_xy, (-1, 2)))
        table[["home_lon", "home_lat", "work_lon", "work_lat"]] = lonlat.reshape(-1, 4).round(6)
        columns = ["user_id", "kind", "mode", *_ROUTE_NUMBERS, *_PACKED]
        return {"people": table, "routes": pd.DataFrame(routes, columns=columns)}

    def _trips(self, person: Person, places: Places) -> Array:
        trips = self.method.trips(person, places)
        if not (trips[:, 2] == HOME).any():
            raise Unroutable(Status.NO_TRIPS)
        return trips

    def _person(self, person: Person) -> tuple[Status, int, float, Commute]:
        ends_xy = np.full((2, 2), np.nan)
        try:
            places = places_of(person, self.options)
            ends_xy = person.xy[list(places.ends)]
            trips = self._trips(person, places)
            found = self.method.commute(person, places, trips)
        except Unroutable as reason:
            if reason.status in (Status.HOME_EQUALS_WORK, Status.NO_WORK) and np.isnan(ends_xy).all():
                ends_xy[HOME] = person.xy[np.bincount(person.seen).argmax()]
            return reason.status, 0, np.nan, Commute(ends_xy, {})
        return Status.OK, days_used(person, trips), commute_rate(person.time_s, places.side[person.seen]), found

    def unpack(self, tables: dict[str, pd.DataFrame], ledgers: dict[str, Ledger]) -> Recovery:
        """Turn packed tables into a `Recovery`.

        Args:
            tables: From `packed`, perhaps joined from many shards.
            ledgers: What was read and dropped from each input.
        """
        people, packed = tables["people"], tables["routes"]
        routes = packed[_ROUTE_NUMBERS].astype(float).assign(mode=packed["mode"].astype("str"))
        routes.insert(0, "kind", pd.Categorical(packed["kind"], KINDS))
        routes.insert(0, "person", pd.Index(people["user_id"]).get_indexer(packed["user_id"]))
        flat = {}
        for table, types in BY_ROUTE.items():
            sizes = np.array([len(each) for each in packed[f"{table}.hour"]], np.int64)
            columns = {
                name: np.concatenate([np.empty(0, to), *packed[f"{table}.{name}"]]) for name, to in types.items()
            }
            flat[table] = pd.DataFrame({"route": np.repeat(np.arange(len(routes), dtype=np.int32), sizes), **columns})
        to_work = routes[routes["kind"] == "to_work"].set_index("person")
        people = people.join(to_work[["mode", "confidence", "length_m", *_TIMES]])
        people = people[[*people.columns.drop(_PEOPLE[4:]), *_PEOPLE[4:]]]
        return Recovery(
            people,
            routes,
            roads=self.roads,
            towers=self.towers,
            options=self.options,
            fit=self.fit,
            ledgers=ledgers,
            **flat,
        )


def _row(route: Route) -> tuple[Any, ...]:
    """The mode, `_ROUTE_NUMBERS`, and an array for each of `_PACKED`."""
    passes, start_m, end_m = on_edges(route.passes, route.graph.on_whole)
    departure_h, duration_s, departure_sd_s, duration_sd_s = route.times

    def hours(elapsed: Array) -> Array:
        return (departure_h + elapsed * (duration_s / HOUR_S)).astype(np.float32) % 24

    size, length_m = np.count_nonzero(passes.leg != ALTERNATIVE), route.graph.length_m[route.links].sum() + route.ride_m
    edge, use, hour = passes.link.astype(np.int32), passes.use.astype(np.float32), hours(passes.elapsed)
    return (
        *(route.mode, start_m, end_m, length_m, route.confidence),
        *(departure_h, duration_s / 60, departure_sd_s / 60, duration_sd_s / 60, route.share),
        *(
            edge[:size],
            passes.confidence[:size].astype(np.float32),
            hour[:size],
            use[:size],
            passes.leg[:size].astype(np.int8),
        ),
        *(route.hops.astype(np.int32), hours(route.hop_elapsed)),
        *(edge[size:], use[size:], hour[size:]),
    )
