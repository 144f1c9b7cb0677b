"""The default method: infer the habitual route from all days at once, from a model of which tower serves where."""

import math
from contextlib import suppress
from dataclasses import asdict, replace
from functools import cache
from typing import Any

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph, Route
from commute.methods.likelihood.anchors import Locator
from commute.methods.likelihood.consensus import rasterise
from commute.methods.likelihood.corridor import cut_corridor, expose
from commute.methods.likelihood.coverage import Neighbours, Radio, with_powers
from commute.methods.likelihood.evidence import Evidence, share_of_first, trip_chances
from commute.methods.likelihood.fitting import Trial, fit_powers, fit_radio, prior_score, same_way_home
from commute.methods.likelihood.habits import usual_turns
from commute.methods.likelihood.posterior import Effort, Estimate, NoWay, Posterior
from commute.methods.likelihood.sightings import Sightings, gather
from commute.people.places import HOME, WORK, Places
from commute.people.records import Person
from commute.people.status import Status, Unroutable

FULL = Effort(warm_steps=400, samples=40, steps=30)  # for the route to work
BRIEF = Effort(warm_steps=0, samples=12, steps=30)  # for the others, whose ends are then known
FIT_PEOPLE = 200
STRAYED_ODDS = 2.0  # against a trip's having followed the usual route, for it to suggest another
FEWEST_SECOND_TRIPS, CLEAR_ODDS, MOST_SHARED = 2, 8.0, 0.75  # what it takes to call the days split


class Likelihood:
    """Routes from one person at a time, under the parameters in `fit`, or starting values if that is empty."""

    def __init__(self, graph: Graph, tower_xy: Array, seed: int, fit: dict[str, Any], way_home: bool) -> None:
        self.graph, self.seed, self.way_home = graph, seed, way_home
        self.near, self.raster = Neighbours(graph, tower_xy), rasterise(graph)
        self.node_slot, self.link_slot = (np.full(len(each), -1, np.int32) for each in (graph.node_xy, graph.head))
        self.graphs, self.fans = {"posted": graph, "class": graph.at_class_speeds()}, cache(usual_turns)
        if np.allclose(graph.time_s, self.graphs["class"].time_s):
            del self.graphs["posted"]
        spacing_m = round(self.near.usual_spacing_m)
        radio = Radio(exponent=4.5, core_m=0.5 * spacing_m, reach_m=4.0 * spacing_m, concentration=3.0)
        self._use(fit or {"radio": asdict(radio), "powers": [], "speeds": "class", "same_way_home": 0.0, "people": 0})

    def _use(self, fit: dict[str, Any]) -> None:
        self.fit, self.radio, self.graph = fit, Radio(**fit["radio"]), self.graphs[fit["speeds"]]
        power = np.ones(self.near.towers.n)
        for tower, value in fit["powers"]:
            power[tower] = value
        self.served = with_powers(self.near.shares(self.radio), power)
        self.locator = Locator(self.graph, self.near, self.radio)
        self.opposite_weight = 0.15 + fit["same_way_home"] ** 12  # little, unless nearly all retrace the way

    def learn(self, commuters: list[tuple[Person, Places, Array]]) -> dict[str, Any]:
        """Choose the speeds, route some people from their mornings alone, and fit the rest to those routes."""
        chosen = commuters[:: math.ceil(len(commuters) / FIT_PEOPLE) or 1]
        sample = [(person, gather(person, places, trips, self.locator)) for person, places, trips in chosen]
        speeds = max(self.graphs, key=lambda name: len(self.graphs) == 1 or self._foresight(self.graphs[name], sample))
        self.graph, trials = self.graphs[speeds], []
        for person, seen in sample:
            with suppress(Unroutable):
                trials.append(Trial(person, seen, *self._to_work(person, seen, seen.evidence(seen.origin == HOME))))
        fit = self.fit | {"speeds": speeds, "people": len(trials)}
        if trials:
            radio = fit_radio(trials, self.locator, self.radio)
            power = fit_powers(trials, self.near.shares(radio)).round(2)
            fit["powers"] = [[int(tower), float(power[tower])] for tower in np.flatnonzero(power != 1)]
            fit |= {"radio": asdict(radio), "same_way_home": round(same_way_home(trials), 2)}
        self._use(fit)
        return fit

    def _foresight(self, graph: Graph, sample: list[tuple[Person, Sightings]]) -> float:
        total = 0.0
        for person, seen in sample:
            with suppress(NoWay):
                posterior, ends = self._posterior(graph, person, seen, 1)
                total += prior_score(posterior, seen, ends)
        return total

    def routes(self, person: Person, places: Places, trips: Array) -> tuple[Array, dict[str, Route]]:
        """The positions of home and work, and the routes by kind.

        Raises:
            Unroutable: if no road joins the two, or they are at one node.
        """
        seen = gather(person, places, trips, self.locator)
        out, back = seen.origin == HOME, seen.origin == WORK
        posterior, usual = self._to_work(person, seen, seen.evidence(out, back, self.opposite_weight))
        home, work = posterior.ends_of(usual)
        routes = {"to_work": _route(posterior, usual, seen, HOME)}
        if split := _second(posterior, usual, seen):
            other, share = split
            both = [
                replace(routes["to_work"], share=1 - share),
                replace(_route(posterior, other, seen, HOME), share=share),
            ]
            routes["to_work"], routes["second"] = both if share < 0.5 else both[::-1]
        if self.way_home and seen.timings[WORK]:
            with suppress(NoWay):
                evidence = seen.evidence(back, out, self.opposite_weight)
                routes["to_home"] = _route(posterior, posterior.estimate(evidence, (work, home), BRIEF), seen, WORK)
        return np.array([anchor.xy for anchor in seen.anchors]), routes

    def _to_work(self, person: Person, seen: Sightings, evidence: Evidence) -> tuple[Posterior, Estimate]:
        if seen.anchors[HOME].middle == seen.anchors[WORK].middle:
            raise Unroutable(Status.HOME_EQUALS_WORK)
        for widening in (1, 1.6, 4, 100):
            posterior, ends = self._posterior(self.graph, person, seen, widening)
            places = np.zeros((2, len(posterior.corridor.node)))
            for chance, anchor in zip(places, seen.anchors, strict=True):
                chance[posterior.corridor.node.searchsorted(anchor.nodes)] = anchor.chance
            places[WORK, ends[HOME]] = places[HOME, ends[WORK]] = 0
            with suppress(NoWay):
                return posterior, posterior.estimate(evidence, ends, FULL, places)
        raise Unroutable(Status.NO_PATH)

    def _width_m(self, person: Person, seen: Sightings, foci: Array) -> float:
        """The major axis of an ellipse around home and work that holds the likely routes and the towers on the way."""
        apart_m = float(np.hypot(*(foci[0] - foci[1])))
        towers = seen.towers[seen.tower[(seen.moving > 0.5) & (seen.origin[seen.trip] == HOME)]]
        points = np.concatenate([*(self.graph.node_xy[anchor.nodes] for anchor in seen.anchors), person.xy[towers]])
        via_m = np.hypot(*(points - foci[0]).T) + np.hypot(*(points - foci[1]).T)
        ends = len(points) - len(towers)
        towers_m = min(via_m[ends:].max(initial=0) + seen.spacing_m + 300, 2.5 * apart_m + 3000)
        return float(max(1.25 * apart_m + 1200, via_m[:ends].max() + 200, towers_m))

    def _posterior(
        self, graph: Graph, person: Person, seen: Sightings, widening: float
    ) -> tuple[Posterior, tuple[int, int]]:
        """The person's corridor, and in it the nodes in the middle of home and work."""
        middles = [anchor.middle for anchor in seen.anchors]
        foci = graph.node_xy[middles]
        nodes = self.locator.within(foci, widening * self._width_m(person, seen, foci))
        home, work = nodes.searchsorted(middles).tolist()
        corridor = cut_corridor(nodes, graph.offsets, graph.head, self.fans(graph), self.node_slot, self.link_slot)
        time_s = graph.time_s[corridor.link]
        exposure = expose(person.tower[seen.towers], self.served, graph.piece_links, self.link_slot, time_s)
        self.node_slot[nodes], self.link_slot[corridor.link] = -1, -1
        return Posterior(graph, self.raster, corridor, exposure, seen.brisk_s, self.seed), (home, work)


def _chances(estimate: Estimate, evidence: Evidence) -> Array:
    return trip_chances(evidence, estimate.samples.served_s, estimate.samples.total_s)


def _second(posterior: Posterior, usual: Estimate, seen: Sightings) -> tuple[Estimate, float] | None:
    """Another route to work and its share of days, if several trips clearly took each and the two really differ."""
    out = seen.origin == HOME
    evidence, strayed = seen.evidence(out), out.copy()
    first, other = _chances(usual, evidence).T
    strayed[out] = other > STRAYED_ODDS * first
    if strayed.sum() < FEWEST_SECOND_TRIPS:
        return None
    second = posterior.estimate(seen.evidence(strayed), posterior.ends_of(usual), BRIEF)
    other = _chances(second, evidence)[:, 0]
    shared = np.average(usual.near[second.links], weights=posterior.length_m[second.links])
    clear = min((other > CLEAR_ODDS * first).sum(), (first > CLEAR_ODDS * other).sum())
    if clear < FEWEST_SECOND_TRIPS or shared > MOST_SHARED:
        return None
    return second, share_of_first(np.column_stack([other, first]))


def _route(posterior: Posterior, estimate: Estimate, seen: Sightings, origin: int) -> Route:
    timing, links = seen.timings[origin], estimate.links
    assert timing is not None
    share = share_of_first(_chances(estimate, seen.evidence(seen.origin == origin)))
    confidences = _calibrated(estimate.near[links]), float(_calibrated(np.array(estimate.overlap)))
    return Route(posterior.corridor.link[links], *confidences, timing.departure_h, timing.duration_s, share)


def _calibrated(chance: Array) -> Array:
    """The samples agree with each other more than with the truth; this curve corrects that on simulated commuters."""
    return np.asarray(0.92 * chance**1.4)
