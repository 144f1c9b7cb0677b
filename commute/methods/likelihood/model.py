"""The fitted model: every mode's network under one radio, and the comparison of the modes for one person."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import shapely

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.beyond import REACH_M, extended
from commute.methods.likelihood.confidence import NoRoad
from commute.methods.likelihood.coverage import Cells, Radio
from commute.methods.likelihood.evidence import OWN_WEIGHT, Evidence
from commute.methods.likelihood.modes import CYCLE, MODES, MOTOR, RAIL, WALK, Clues, ModePriors, mode_chances
from commute.methods.likelihood.network import Found, Network
from commute.methods.likelihood.posterior import Effort, NoWay
from commute.methods.likelihood.riding import Rides, Riding
from commute.methods.likelihood.sightings import Sightings, gather
from commute.methods.rail import Rail
from commute.people.places import HOME, WORK, Places
from commute.people.records import Person
from commute.people.status import Status, Unroutable
from commute.roads.network import Roads

BEYOND = "beyond"  # the name of the drivers' network with made-up roads beyond the map
WORTH_TRYING = np.array([0.05, 0.001, 0.15, 0.15])  # the least chance, by distance and duration, for a mode to be tried
TOWERS_WEIGHT = np.array([0.3, 0.6, 0.3, 0.3])  # of the towers' log likelihood; between road modes it is mostly noise
MAP_GAP = 3.0  # in nats: how unlikely it is that a map lacks the way that somebody drives
OUTSIDE_M = 600.0  # a place outside the roads' outline is off the map from this distance


@dataclass(frozen=True, eq=False)
class Choice:
    """One person's likeliest mode and its route to work, which is `Rides` for rail."""

    mode: int
    chance: Array  # of each mode
    clues: Clues
    durations: Array  # the prior of each of `modes.LOG_FINE` for this mode and route, up to a factor
    found: Found | Rides


class Model:
    """The parameters that everybody shares. A mode's network is built when somebody first needs it.

    Args:
        roads: The network of all modes.
        cells: The antennas.
        seed: The seed of the sampler.
        max_snap_m: A place farther than this from the roads is off the map.
        fit: What `to_fit` gave. Whatever it lacks has its usual value.
    """

    def __init__(self, roads: Roads, cells: Cells, seed: int, max_snap_m: float, fit: dict[str, Any]) -> None:
        self.roads, self.cells, self.seed, self.max_snap_m = roads, cells, seed, max_snap_m
        self.streets = roads.for_mode("motor")
        self.speeds = fit.get("speeds", "class")
        self.networks = {"motor": self._build("motor")}
        self._away_m = self.motor.graph.nodes.query(cells.middle_xy)[0]
        spacing_m = round(self.motor.near.usual_spacing_m)
        self.usual_radio = Radio(4.5, 0.5 * spacing_m, 4.0 * spacing_m, 3.0, 2.0 * cells.has_sectors)
        available = [roads.transit is not None if mode == "rail" else roads.open_to(mode).any() for mode in MODES]
        self.priors = ModePriors.from_dict(fit["modes"]) if "modes" in fit else ModePriors.usual(np.array(available))
        self.no_road = NoRoad(**fit.get("no_road", {}))
        self.same_way_home, power = fit.get("same_way_home", 0.0), np.ones(len(cells.xy))
        for tower, value in fit.get("powers", []):
            power[tower] = value
        self.use_radio(Radio(**fit["radio"]) if "radio" in fit else self.usual_radio, power)
        self.use_popularity(np.reshape(fit.get("popularity") or np.zeros(2 * len(self.streets)), (-1, 2)))

    def to_fit(self) -> dict[str, Any]:
        """The parameters as JSON values, from which an equal model is made."""
        return {
            "radio": asdict(self.radio),
            "speeds": self.speeds,
            "same_way_home": self.same_way_home,
            "no_road": self.no_road._asdict(),
            "modes": self.priors.to_dict(),
            "powers": [[int(tower), float(self.power[tower])] for tower in np.flatnonzero(self.power != 1)],
            "popularity": self.popularity.ravel().tolist() if self.popularity.any() else [],
        }

    @property
    def motor(self) -> Network:
        """The drivers' network."""
        return self.networks["motor"]

    @property
    def opposite_weight(self) -> float:
        """Of the trips in the other direction, as evidence: little, unless nearly everybody retraces the way."""
        return float(0.15 + self.same_way_home**12)

    def use_radio(self, radio: Radio, power: Array) -> None:
        """Set the radio of every network.

        Args:
            radio: How a cell's strength falls with distance and angle.
            power: The relative strength of each cell.
        """
        self.radio, self.power = radio, power
        vars(self).pop("riding", None)
        for network in self.networks.values():
            network.use_radio(radio, power)

    def use_popularity(self, popularity: Array) -> None:
        """Set the popularity of the drivers' roads.

        Args:
            popularity: As for `Network.use_popularity`.
        """
        self.popularity = popularity
        for name in {"motor", BEYOND} & set(self.networks):
            beyond = len(self.networks[name].graph.roads) - len(popularity)
            self.networks[name].use_popularity(np.pad(popularity, ((0, beyond), (0, 0))))

    def network(self, name: str) -> Network:
        """Return one of the networks.

        Args:
            name: `motor`, `cycle`, `walk` or BEYOND.
        """
        if name not in self.networks:
            self.networks[name] = self._build(name)
            self.networks[name].use_radio(self.radio, self.power)
            self.use_popularity(self.popularity)
        return self.networks[name]

    def _build(self, name: str) -> Network:
        graph = (
            Graph(self.roads, *extended(self.streets, self.cells.xy))
            if name == BEYOND
            else Graph.of_mode(self.roads, name)
        )
        by_class = graph.roads.mode == "motor" and self.speeds == "class"
        return Network(graph.at_class_speeds() if by_class else graph, self.cells, self.seed)

    @cached_property
    def riding(self) -> Riding:
        """The railways under the present radio."""
        assert self.roads.transit is not None
        rail = Rail(self.roads.transit, self.roads.projection)
        return Riding(rail, self.cells, self.motor.near.count, self.radio, self.power)

    def _off_map(self, towers: Array) -> tuple[bool, bool]:
        """Whether the main cell of home, and that of work, lies beyond the roads.

        Raises:
            Unroutable: if the way between them cannot be followed onto the map.
        """
        away_m = self._away_m[towers]
        if away_m.max() <= min(OUTSIDE_M, self.max_snap_m):
            return False, False
        ends_xy = self.cells.middle_xy[towers]
        outline = self.streets.outline
        outside = ~shapely.contains_xy(outline, *ends_xy.T) & (away_m > min(OUTSIDE_M, self.max_snap_m))
        straight = shapely.linestrings(ends_xy)
        if outside.all() and outline.distance(straight) > 0.2 * straight.length:
            raise Unroutable(Status.OFF_MAP)
        if (lost := away_m > np.where(outside, REACH_M, self.max_snap_m)).any():
            raise Unroutable(Status.HOME_OFF_MAP if lost[HOME] else Status.WORK_OFF_MAP)
        return bool(outside[HOME]), bool(outside[WORK])

    def sightings(self, person: Person, places: Places, trips: Array) -> Sightings:
        """Return what a person's records say before any route is tried, or raise `Unroutable` if they are off the map.

        Args:
            person: One person's records.
            places: Their home and workplace.
            trips: Their trips, as `find_trips` gives them.
        """
        off_map = self._off_map(person.tower[list(places.ends)])
        locator = self.network(BEYOND if any(off_map) else "motor").locator
        return gather(person, places, trips, locator, self.priors, off_map)

    def choose(self, person: Person, seen: Sightings, evidence: Evidence, effort: Effort) -> Choice:
        """Route the person by each mode that their distance and duration allow, and compare the likelihoods.

        Args:
            person: One person's records.
            seen: What their records say before any route is tried.
            evidence: The records made on the way.
            effort: How long the sampler runs.

        Returns:
            The likeliest mode, with its route to work.

        Raises:
            Unroutable: if no way joins home and work.
        """
        clues, found = seen.clues(), dict[int, Found | Rides]()
        chance = mode_chances(self.priors.joint(clues.apart_m, clues.nominal), clues)
        on_roads = max(MOTOR, CYCLE, WALK, key=chance.__getitem__)
        tried = sorted({on_roads, *(chance > WORTH_TRYING).nonzero()[0].tolist()})
        for mode in tried:
            with suppress(NoWay):
                found[mode] = self._find(mode, person, seen, evidence, effort)
        if not found:
            one_node = seen.anchors[HOME].middle == seen.anchors[WORK].middle
            raise Unroutable(Status.HOME_EQUALS_WORK if one_node else Status.NO_PATH)
        clues = self._with_routes(clues, seen, tried, found)
        prior = self.priors.joint(clues.apart_m, clues.nominal)
        chance = mode_chances(prior, clues)
        if (best := max(tried, key=chance.__getitem__)) not in found:
            raise Unroutable(Status.NO_PATH)
        return Choice(best, chance, clues, prior[best], found[best])

    def _find(self, mode: int, person: Person, seen: Sightings, evidence: Evidence, effort: Effort) -> Found | Rides:
        if mode == RAIL:
            rides = self.riding.weigh(seen.ends_xy, person.tower[seen.towers], evidence)
            if rides is None:
                raise NoWay
            return rides
        if mode == MOTOR:
            return self.network(BEYOND if any(seen.off_map) else "motor").find(person, seen, evidence, effort)
        network = self.network(MODES[mode])
        if network.graph.nodes.query(seen.ends_xy)[0].max() > self.max_snap_m:
            raise NoWay
        anchors = [network.locator.place(person, anchor.towers, anchor.counts) for anchor in seen.anchors]
        return network.find(person, replace(seen, anchors=anchors), evidence, effort)

    @staticmethod
    def _with_routes(clues: Clues, seen: Sightings, tried: list[int], found: dict[int, Found | Rides]) -> Clues:
        """A road mode that was not tried is taken to explain the towers as well as the best one that was."""
        nominal, towers = clues.nominal.copy(), np.full(len(MODES), -np.inf)
        for mode, each in found.items():
            nominal_s = each.chance @ each.total_s if isinstance(each, Rides) else each.nominal_s
            log = each.log_chance if len(found) > 1 else 0.0
            nominal[mode], towers[mode] = np.log(nominal_s / seen.brisk_s), log / OWN_WEIGHT
        on_roads = max((towers[mode] for mode in found if mode != RAIL), default=towers[RAIL] - MAP_GAP)
        for mode in set(range(len(MODES))) - {RAIL, *found}:
            towers[mode] = on_roads if mode not in tried else on_roads - MAP_GAP if mode == MOTOR else -np.inf
        return clues._replace(nominal=nominal, towers=TOWERS_WEIGHT * (towers - on_roads))
