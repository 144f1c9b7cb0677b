"""Simulated commuters with known routes, and the records an operator would keep of them."""

from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats, Ints
from commute.people.records import DAY_S, HOUR_S
from commute.roads.network import Roads
from commute.roads.read import RoadSource, read_roads
from commute.simulation.radio import Radio, RadioOptions
from hierembed.io.errors import InputError

FIRST_DAY = np.datetime64("2024-03-04T00:00:00", "s")  # a Monday


@dataclass(frozen=True)
class SimulationOptions:
    """How simulated people live and how often their phones leave a record."""

    people: int = 200
    days: int = 28
    records_per_hour: float = 2.2  # the mean over people and hours; nights are quieter, and a third come in bursts
    commute_m: tuple[float, float] = (3000.0, 15_000.0)  # as the crow flies; less where the city is smaller
    taste: float = 0.35  # spread of the log of the cost that a person sees in a road
    congestion: float = 0.2  # the same, for the part that everybody shares
    detour_share: float = 0.1  # of people, whose usual route goes by some place out of the way
    second_route_share: float = 0.4  # of people, who go another way on 15% to 40% of days
    other_way_home_share: float = 0.3  # of people, who choose the way home afresh
    errand_share: float = 0.2  # of evenings
    night_shift_share: float = 0.0  # of people
    radio: RadioOptions = field(default_factory=RadioOptions)
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated inputs and their answer."""

    records: pd.DataFrame  # user_id, timestamp (local), lac, cell_id
    towers: pd.DataFrame  # lac, cell_id, lon, lat
    truth: gpd.GeoDataFrame  # user_id, second_share (of days), departure_h, duration_min, and the usual route to work


def simulate_commuters(roads: RoadSource, options: SimulationOptions | None = None) -> Simulation:
    """Put towers and commuters on these roads. Everybody works from Monday to Friday."""
    roads, options = read_roads(roads), options or SimulationOptions()
    rng = np.random.default_rng([options.seed, 0])
    radio, town = Radio.over(roads, options.radio, rng), _Town(roads, options, rng)
    number = np.arange(radio.tree.n)
    towers = pd.DataFrame({"lac": 100 + number % 7, "cell_id": 1 + number // 7})
    towers[["lon", "lat"]] = roads.to_lonlat(radio.tree.data).round(6)
    listed = rng.random(len(towers)) >= options.radio.unlisted_share
    times, served, truth = [], [], []
    for person in range(options.people):
        rng = np.random.default_rng([options.seed, 1, person])
        commuter = _Commuter(town, options, rng)
        times.append(_record_times(options, rng))
        served.append(radio.serving(commuter.positions(times[-1]), rng))
        truth.append(commuter.truth(f"sim{person:05d}"))
    answer = gpd.GeoDataFrame(truth, crs=4326)
    records = towers[["lac", "cell_id"]].iloc[np.concatenate(served)].reset_index(drop=True)
    records.insert(0, "timestamp", FIRST_DAY + np.concatenate(times).astype("timedelta64[s]"))
    records.insert(0, "user_id", answer["user_id"].repeat([len(each) for each in times]).to_numpy())
    return Simulation(records, towers[listed].reset_index(drop=True), answer)


def _record_times(options: SimulationOptions, rng: np.random.Generator) -> Ints:
    span_s = options.days * DAY_S
    expected = options.records_per_hour * rng.lognormal(-0.08, 0.4) * span_s / HOUR_S
    times = rng.uniform(0, span_s, rng.poisson(expected / 1.5 / 0.825))
    times = times[(times % DAY_S > 6 * HOUR_S) | (rng.random(len(times)) < 0.3)]
    echoes = np.repeat(times, rng.poisson(0.5, len(times)))
    times = np.concatenate([times, echoes + rng.exponential(60, len(echoes))])
    return np.unique(times[times < span_s].astype(np.int64))


class _Town:
    """Where people can live and work, and their fastest ways under their own view of the roads."""

    def __init__(self, roads: Roads, options: SimulationOptions, rng: np.random.Generator) -> None:
        self.roads, self.edges = roads, roads.edges
        self.junctions = np.unique(roads.ends[roads.part == 0])
        if len(self.junctions) < 2:
            raise InputError("these roads have no two junctions that can be driven between")
        self.xy = roads.junction_xy[self.junctions]
        self.road = roads.source_index[roads.source_offsets[:-1]]
        self.time_s = self.edges.time_s * self.noise(options.congestion, rng)
        self.homes, self.jobs = self._density(6, 0.3, rng), self._density(3, 0.5, rng)

    def _density(self, centres: int, share: float, rng: np.random.Generator) -> Floats:
        """Each junction's chance, when this share of people are around a few centres and the rest anywhere."""
        near = np.array([np.exp(-self.distance_m(centre) / 300) for centre in rng.choice(self.junctions, centres)])
        return np.asarray((1 - share) / len(self.xy) + share * (near / near.sum(axis=1, keepdims=True)).mean(axis=0))

    def noise(self, spread: float, rng: np.random.Generator) -> Floats:
        """A factor for each edge: partly of its road, of its segment and of its class."""
        log = 0.65 * rng.normal(size=self.road.max() + 1)[self.road] + 0.65 * rng.normal(size=len(self.roads))
        log += 0.4 * rng.normal(size=len(self.roads.class_names))[self.roads.road_class]
        return np.asarray(np.exp(spread * log)[self.edges.segment])

    def distance_m(self, junction: int) -> Floats:
        return np.asarray(np.hypot(*(self.xy - self.roads.junction_xy[junction]).T))

    def workplace(self, home: int, commute_m: tuple[float, float], rng: np.random.Generator) -> int:
        distance_m = self.distance_m(home)
        near_m = min(commute_m[0], distance_m.max() / 2)
        allowed = (distance_m >= near_m) & (distance_m <= max(commute_m[1], distance_m[distance_m >= near_m].min()))
        weight = self.jobs * allowed / (distance_m + 1000)
        return int(rng.choice(self.junctions, p=weight / weight.sum()))

    def on_the_way(self, start: int, end: int, rng: np.random.Generator) -> int:
        """A junction that lengthens the straight line by up to 40%."""
        via_m = self.distance_m(start) + self.distance_m(end)
        return int(rng.choice(self.junctions[via_m <= 1.4 * via_m.min()]))

    def path(self, cost: Floats, *stops: int) -> Ints:
        """The edges of the cheapest way through the stops, with any loop cut out."""
        legs: list[Any] = [self.edges.cheapest_path(cost, *leg) for leg in pairwise(stops)]  # none is None in one part
        junctions = [stops[-1]]  # from the end backwards, like `path`
        path: list[int] = []
        for edge in np.concatenate(legs)[::-1].tolist():
            if (source := self.edges.source[edge]) in junctions:
                del path[junctions.index(source) :], junctions[junctions.index(source) + 1 :]
            else:
                junctions.append(source)
                path.append(edge)
        return np.array(path[::-1], np.int64)


class _Commuter:
    """One person's habits, and a diary of timed points from which any moment's position is interpolated."""

    def __init__(self, town: _Town, options: SimulationOptions, rng: np.random.Generator) -> None:
        self.town, self.rng = town, rng
        self.home = int(rng.choice(town.junctions, p=town.homes))
        self.work = town.workplace(self.home, options.commute_m, rng)
        self.cost, other_cost = (town.time_s * town.noise(options.taste * more, rng) for more in (1, 1.5))
        via = [town.on_the_way(self.home, self.work, rng)] if rng.random() < options.detour_share else []
        self.usual = town.path(self.cost, self.home, *via, self.work)
        self.second_share = rng.uniform(0.15, 0.4) * (rng.random() < options.second_route_share)
        self.slowness = rng.uniform(1.2, 1.9)
        self.departure_h = rng.normal(8, 0.7) + 13 * (rng.random() < options.night_shift_share)
        self.times_s, self.points = [np.array([-1.0])], [town.roads.junction_xy[[self.home]]]
        second = town.path(other_cost, self.home, self.work) if self.second_share else self.usual
        if rng.random() < options.other_way_home_share:
            back = town.path(town.time_s * town.noise(options.taste, rng), self.work, self.home)
        else:
            back = town.path(self.cost, self.work, *via, self.home)
        self._live(options, self._track(second), self._track(back))

    def _live(self, options: SimulationOptions, second: Floats, back: Floats) -> None:
        town, rng, usual = self.town, self.rng, self._track(self.usual)
        shops = [town.on_the_way(self.home, self.work, rng) for _ in range(2)]
        errands = [
            [self._track(town.path(self.cost, *leg)) for leg in ((self.work, shop), (shop, self.home))]
            for shop in shops
            if shop not in (self.home, self.work) and options.errand_share
        ]
        spread_h, shift_h = rng.uniform(0.08, 0.35), rng.normal(9.5, 0.5)
        for day in range(options.days):
            if day % 7 >= 5 or rng.random() < 0.05:
                continue
            leave_s = day * DAY_S + rng.normal(self.departure_h, spread_h) * HOUR_S
            self._drive(second if rng.random() < self.second_share else usual, leave_s)
            leave_s = day * DAY_S + rng.normal(self.departure_h + shift_h, 0.6) * HOUR_S
            legs = errands[day % len(errands)] if errands and rng.random() < options.errand_share else [back]
            for leg in legs:
                leave_s = self._drive(leg, leave_s) + rng.uniform(0.2, 1.2) * HOUR_S

    def _track(self, path: Ints) -> Floats:
        """(points, 3): x, y and seconds since leaving."""
        xy = self.town.roads.route_xy(path)
        along_m = np.cumsum(np.hypot(*np.diff(xy, axis=0, prepend=xy[:1]).T))
        edge_m, edge_s = (np.cumsum([0, *each[path]]) for each in (self.town.edges.length_m, self.town.time_s))
        return np.column_stack([xy, np.interp(along_m, edge_m, edge_s) * self.slowness])

    def _drive(self, track: Floats, leave_s: float) -> float:
        self.times_s.append(max(leave_s, self.times_s[-1][-1] + 1) + track[:, 2] * self.rng.lognormal(0, 0.12))
        self.points.append(track[:, :2])
        return float(self.times_s[-1][-1])

    def positions(self, times_s: Ints) -> Floats:
        diary_s = np.concatenate(self.times_s)
        return np.column_stack([np.interp(times_s, diary_s, axis) for axis in np.concatenate(self.points).T])

    def truth(self, user_id: str) -> dict[str, object]:
        track = self._track(self.usual)
        return {
            "user_id": user_id,
            "second_share": self.second_share,
            "departure_h": self.departure_h % 24,
            "duration_min": track[-1, 2] / 60,
            "geometry": shapely.LineString(self.town.roads.to_lonlat(track[:, :2])),
        }
