"""The default method: infer the usual mode and route from all days at once, from a model of which cell serves where."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from commute.arrays import Array
from commute.methods.likelihood.anchors import Anchor
from commute.methods.likelihood.beyond import on_map
from commute.methods.likelihood.confidence import (
    NO_ROAD_F1,
    link_confidence,
    mode_confidence,
    rail_confidence,
    route_confidence,
    strain,
)
from commute.methods.likelihood.detours import with_stop
from commute.methods.likelihood.evidence import Evidence, share_of_first, trip_chances
from commute.methods.likelihood.model import Choice, Model
from commute.methods.likelihood.modes import BRISK_M_PER_S, LOG_FINE, MODES, RAIL, WALK, WINDING
from commute.methods.likelihood.network import Found, Network
from commute.methods.likelihood.posterior import BRIEF, FULL, Estimate, NoWay
from commute.methods.likelihood.riding import Rides
from commute.methods.likelihood.sightings import Sightings
from commute.methods.route import ALTERNATIVE, Commute, Passes, Route, Times
from commute.people.places import HOME, WORK, Places
from commute.people.records import HOUR_S, Person
from commute.people.status import Unroutable
from commute.people.trips import find_trips
from hierembed.parallel.compiled import compiled

STRAYED_ODDS = 2.0  # against a trip's having followed the usual route, for it to suggest another
FEWEST_SECOND_TRIPS, CLEAR_ODDS, MOST_SHARED = 2, 8.0, 0.75  # what it takes to call the days split
DURATION_ERROR = 0.15  # of the log of a duration, however many records there are
RIDE_ERROR = 0.2  # of a rail trip's duration, which is the timetable's: records miss much of the walks
OFF_MAP = {(False, False): "", (True, False): "home", (False, True): "work", (True, True): "both"}
NO_PASSES = Passes(*np.empty((2, 0), np.int64), *np.empty((3, 0)))


class Likelihood:
    """The default method, which routes one person at a time.

    Args:
        model: The fitted model.
        way_home: Whether to find the route home too.
    """

    def __init__(self, model: Model, way_home: bool) -> None:
        self.model, self.way_home = model, way_home

    def trips(self, person: Person, places: Places) -> Array:
        """Return a person's trips between the towers of home and those of work, as `find_trips` does.

        Args:
            person: One person's records.
            places: Their home and workplace.
        """
        return find_trips(person.time_s, places.side[person.seen])

    def commute(self, person: Person, places: Places, trips: Array) -> Commute:
        """Return a person's places, mode and routes.

        Args:
            person: One person's records.
            places: Their home and workplace.
            trips: Their trips, as `find_trips` gives them.

        Raises:
            Unroutable: if no way joins home and work, or none of it is on the map.
        """
        model, seen = self.model, self.model.sightings(person, places, trips)
        choice = model.choose(person, seen, seen.both_ways(HOME, model.opposite_weight), FULL)
        chance = choice.chance[choice.mode]
        if isinstance(choice.found, Rides):
            routes, sure = self._by_rail(person, seen, choice.found), choice.chance[RAIL]
        else:
            routes = self._by_road(person, seen, trips, choice, choice.found)
            lost = float(model.no_road.chance(strain(choice.found, seen.one_way[HOME])))
            sure, chance = 1 - (1 - NO_ROAD_F1) * max(choice.chance[RAIL], lost), chance * (1 - lost)
        sure *= places.sureness
        routes = {kind: replace(route, confidence=float(route.confidence * sure)) for kind, route in routes.items()}
        return Commute(seen.ends_xy, routes, mode_confidence(float(chance), seen), OFF_MAP[seen.off_map])

    def _by_road(self, person: Person, seen: Sightings, trips: Array, choice: Choice, usual: Found) -> dict[str, Route]:
        def route(estimate: Estimate, origin: int, kind: str) -> Route:
            found, evidence = Found(usual.network, usual.posterior, estimate), seen.one_way[origin]
            passes, missed = _passes(found), 0.0
            if kind != "second":
                own = trips[trips[:, 2] == origin]
                passes, missed = with_stop(found.network.graph, passes, person, own, seen.spacing_m)
            share = share_of_first(_chances(estimate, evidence))
            confidence = route_confidence(found, evidence, seen, brief=kind != "to_work") * (1 - missed)
            times = self._times(seen, choice, origin)
            return Route(found.network.graph, passes, times, MODES[choice.mode], confidence, share)

        routes = {"to_work": route(usual.estimate, HOME, "to_work")}
        if split := _second(usual, seen):
            other, share = split
            both = [replace(routes["to_work"], share=1 - share), replace(route(other, HOME, "second"), share=share)]
            routes["to_work"], routes["second"] = both if share < 0.5 else both[::-1]
        if self.way_home and seen.timings[WORK]:
            with suppress(NoWay):
                evidence = seen.both_ways(WORK, self.model.opposite_weight)
                home, work = usual.posterior.ends_of(usual.estimate)
                routes["to_home"] = route(usual.posterior.estimate(evidence, (work, home), BRIEF), WORK, "to_home")
        return self._clipped(routes) if any(seen.off_map) else routes

    def _clipped(self, routes: dict[str, Route]) -> dict[str, Route]:
        clipped = {"to_work": on_map(routes.pop("to_work"), len(self.model.streets))}
        for kind, route in routes.items():
            with suppress(Unroutable):
                clipped[kind] = on_map(route, len(self.model.streets))
        return clipped

    def _times(self, seen: Sightings, choice: Choice, origin: int) -> Times:
        chance = choice.durations * seen.timing(origin)
        chance /= chance.sum()
        mean = chance @ LOG_FINE
        duration_s = seen.brisk_s * math.exp(mean)
        error_s = duration_s * math.sqrt(chance @ (LOG_FINE - mean) ** 2 + DURATION_ERROR**2)
        return _around_middle(seen, origin, duration_s, error_s)

    def _by_rail(self, person: Person, seen: Sightings, rides: Rides) -> dict[str, Route]:
        routes = {"to_work": self._ride(person, seen, rides, HOME)}
        if self.way_home and seen.timings[WORK]:
            evidence = seen.both_ways(WORK, 1.0)
            if back := self.model.riding.weigh(seen.ends_xy[::-1], person.tower[seen.towers], evidence):
                routes["to_home"] = self._ride(person, seen, back, WORK)
        return routes

    def _ride(self, person: Person, seen: Sightings, rides: Rides, origin: int) -> Route:
        """The likeliest ride, with the walks at both ends inferred from the records that they explain."""
        riding, best = self.model.riding, int(rides.chance.argmax())
        way, served_s, walk_s, total_s = rides.ways[best], rides.served_s[best], rides.walk_s[best], rides.total_s[best]
        stations = riding.rail.hop_stations[way.hops[[0, -1]], [0, 1]]
        walks = []
        for leg, starts_s in enumerate((0.0, total_s - walk_s[1])):
            share = served_s[2 * leg] / (served_s.sum(axis=0) + 1e-9)
            walk = self._walk(person, seen, origin, leg, riding.rail.station_xy[stations[leg]], share)
            elapsed = (starts_s + walk.elapsed * walk_s[leg]) / total_s
            walks.append(walk._replace(leg=np.where(walk.leg == ALTERNATIVE, ALTERNATIVE, leg), elapsed=elapsed))
        passes = Passes(*map(np.concatenate, zip(*walks, strict=True)))
        passes = passes.take(np.argsort(passes.leg == ALTERNATIVE, kind="stable"))
        graph, ride_m = self._walking().graph, float(riding.rail.length_m[way.hops].sum())
        chances = trip_chances(seen.one_way[origin], served_s.sum(axis=0), total_s)
        hop_s = riding.rail.time_s[way.hops]
        return Route(
            graph,
            passes,
            _around_middle(seen, origin, total_s, RIDE_ERROR * total_s),
            MODES[RAIL],
            rail_confidence(riding.overlaps(rides, best), ride_m, passes, graph),
            share_of_first(chances),
            way.hops,
            (walk_s[0] + np.cumsum(way.wait_s + hop_s) - hop_s / 2) / total_s,
            ride_m,
        )

    def _walking(self) -> Network:
        return self.model.network("walk" if self.model.priors.share[WALK] else "motor")

    def _walk(self, person: Person, seen: Sightings, origin: int, leg: int, station_xy: Array, share: Array) -> Passes:
        """The walk before (`leg` 0) or after a ride; none where the roads do not join the station to the place."""
        network, place = self._walking(), seen.anchors[origin if leg == 0 else WORK - origin]
        station = network.locator.junction_near(station_xy)
        if seen.off_map[origin if leg == 0 else WORK - origin] or station is None:
            return NO_PASSES
        anchors: list[Anchor] = [network.locator.place(person, place.towers, place.counts), station]
        apart_m = max(float(np.hypot(*(place.xy - station_xy))), 300.0)
        walk = replace(
            seen,
            anchors=anchors[::-1] if leg else anchors,
            moving=seen.moving * share[seen.tower],
            passed=2 + seen.passed * apart_m / seen.apart_m,
            brisk_s=WINDING * apart_m / BRISK_M_PER_S,
        )
        try:
            return _passes(network.find(person, walk, walk.both_ways(origin, 0.5), BRIEF))
        except NoWay:
            return NO_PASSES


def _around_middle(seen: Sightings, origin: int, duration_s: float, error_s: float) -> Times:
    """The records fix the middle of a trip best; its departure follows from the duration."""
    timing = seen.timings[origin]
    assert timing is not None
    departure_h = (timing.middle_s - duration_s / 2) / HOUR_S % 24
    return Times(departure_h, duration_s, math.hypot(timing.middle_sd_s, error_s / 2), error_s)


def _chances(estimate: Estimate, evidence: Evidence) -> Array:
    return trip_chances(evidence, estimate.samples.served_s, estimate.samples.total_s)


def _second(usual: Found, seen: Sightings) -> tuple[Estimate, float] | None:
    """Another route to work and its share of days, if several trips clearly took each and the two really differ."""
    posterior, out = usual.posterior, seen.origin == HOME
    evidence, strayed = seen.one_way[HOME], out.copy()
    first, other = _chances(usual.estimate, evidence).T
    strayed[out] = other > STRAYED_ODDS * first
    if strayed.sum() < FEWEST_SECOND_TRIPS:
        return None
    second = posterior.estimate(seen.evidence(strayed), posterior.ends_of(usual.estimate), BRIEF)
    other = _chances(second, evidence)[:, 0]
    shared = np.average(usual.estimate.near[second.links], weights=posterior.length_m[second.links])
    clear = min((other > CLEAR_ODDS * first).sum(), (first > CLEAR_ODDS * other).sum())
    if clear < FEWEST_SECOND_TRIPS or shared > MOST_SHARED:
        return None
    return second, share_of_first(np.column_stack([other, first]))


def _passes(found: Found) -> Passes:
    posterior, estimate, samples = found.posterior, found.estimate, found.estimate.samples
    links, elapsed = _with_alternatives(estimate.links, samples.links, samples.offsets, posterior.time_s)
    leg = np.where(np.arange(len(links)) < len(estimate.links), 0, ALTERNATIVE)
    confidence = link_confidence(estimate.near[links])
    return Passes(posterior.corridor.link[links].astype(np.int64), leg, confidence, estimate.used[links], elapsed)


@compiled
def _with_alternatives(route: Array, samples: Array, offsets: Array, time_s: Array) -> tuple[Array, Array]:
    """The route's links and then the samples' others, with the share of the time that has passed at each."""
    links, elapsed = np.empty(len(route) + len(samples), np.int64), np.empty(len(route) + len(samples))
    listed, size = np.zeros(len(time_s), np.bool_), 0
    for sample in range(-1, len(offsets) - 1):
        first, last = (0, len(route)) if sample < 0 else (offsets[sample], offsets[sample + 1])
        passed_s, begun = 0.0, size
        for slot in range(first, last):
            link = np.int64(route[slot]) if sample < 0 else np.int64(samples[slot])
            if not listed[link]:
                listed[link], links[size], elapsed[size], size = True, link, passed_s + time_s[link] / 2, size + 1
            passed_s += time_s[link]
        for slot in range(begun, size):
            elapsed[slot] /= passed_s
    return links[:size], elapsed[:size]
