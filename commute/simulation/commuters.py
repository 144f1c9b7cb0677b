"""Simulated commuters with known routes, and the records an operator would keep of them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats, Ints
from commute.methods.rail import Rail
from commute.people.records import DAY_S, HOUR_S
from commute.roads.network import Roads
from commute.roads.read import RoadSource, read_roads
from commute.simulation.radio import Radio, RadioOptions
from commute.simulation.town import Town
from hierembed.io.errors import InputError

FIRST_DAY = np.datetime64("2024-03-04T00:00:00", "s")  # a Monday
COMMUTE_M = {"cycle": (1500.0, 7000.0), "walk": (1100.0, 2500.0)}  # as the crow flies
SLOWNESS = {"cycle": (0.8, 1.3), "walk": (0.85, 1.2)}  # a person's time over that at the mode's usual speed
STATION_WALK_M = 450.0  # the spread of riders' homes and workplaces around their stations
RIDES_TRIED = 50


@dataclass(frozen=True)
class SimulationOptions:
    """How simulated people live, and how often their phones leave a record.

    Attributes:
        people: How many people there are.
        days: How many days are simulated, starting on a Monday.
        records_per_hour: The mean over people and hours. Nights are quieter, and a third of records come in bursts.
        commute_m: The least and greatest straight distance to work by car or rail; less where the city is smaller.
        taste: The spread of the log of the cost that a person sees in a road.
        congestion: The same, for the part that all drivers share.
        detour_share: The share of people whose usual route goes by some place out of the way.
        second_route_share: The share of people who go another way on 15% to 40% of days.
        other_way_home_share: The share of people who choose the way home afresh.
        errand_share: The share of evenings with a stop on the way home.
        night_shift_share: The share of people who leave for work at about 21:00.
        radio: The towers, and how they serve.
        seed: The seed of all random choices.
        odd_hours_share: The share of people who leave at any time from 04:30 to 15:00, for 5 to 13 hours.
        modes: The relative numbers of people by `motor`, `rail`, `cycle` and `walk`. Rail needs roads with `transit`.
        slowness: The least and greatest ratio of a driver's time to that on empty roads.

    Raises:
        InputError: if there would be no people, days, records or modes.
    """

    people: int = 200
    days: int = 28
    records_per_hour: float = 2.2
    commute_m: tuple[float, float] = (3000.0, 15_000.0)
    taste: float = 0.35
    congestion: float = 0.2
    detour_share: float = 0.1
    second_route_share: float = 0.4
    other_way_home_share: float = 0.3
    errand_share: float = 0.2
    night_shift_share: float = 0.0
    radio: RadioOptions = field(default_factory=RadioOptions)
    seed: int = 0
    odd_hours_share: float = 0.0
    modes: Mapping[str, float] = field(default_factory=lambda: {"motor": 1.0})
    slowness: tuple[float, float] = (1.2, 1.9)

    def __post_init__(self) -> None:
        for name in ("people", "days", "records_per_hour"):
            if not getattr(self, name) > 0:
                raise InputError(f"{name} is {getattr(self, name)}; give a number above 0")
        if not sum(self.modes.values()) > 0 or min(self.modes.values()) < 0:
            raise InputError(f"modes is {dict(self.modes)}; give shares from 0 up, such as {{'motor': 3, 'walk': 1}}")


@dataclass(frozen=True, eq=False)
class Simulation:
    """Simulated inputs and their answer.

    Attributes:
        records: `user_id`, `timestamp` (local), `lac` and `cell_id`.
        towers: `lac`, `cell_id`, `lon`, `lat` and, for sectors, `azimuth`.
        truth: Each `user_id`'s usual route to work, with its `mode`, `departure_h` and `duration_min`, and the
            `second_share` of days on which they go another way.
        truth_home: Each `user_id`'s usual route home.
    """

    records: pd.DataFrame
    towers: pd.DataFrame
    truth: gpd.GeoDataFrame
    truth_home: gpd.GeoDataFrame


def simulate_commuters(roads: RoadSource, options: SimulationOptions | None = None) -> Simulation:
    """Put towers and commuters on some roads. Everybody works from Monday to Friday.

    Args:
        roads: Anything that `read_roads` takes.
        options: The people, their habits and the radio.

    Returns:
        The records that an operator would keep, the tower table, and everybody's true routes.

    Raises:
        InputError: if a mode is unknown, or has no network to travel on.
    """
    roads, options = read_roads(roads), options or SimulationOptions()
    rng = np.random.default_rng([options.seed, 0])
    radio = Radio.over(roads, options.radio, rng)
    habits_of = {mode: _habits(roads, mode, options, rng) for mode in options.modes}
    number = np.arange(radio.azimuth.size)
    towers = pd.DataFrame({"lac": 100 + number % 7, "cell_id": 1 + number // 7})
    towers[["lon", "lat"]] = roads.to_lonlat(radio.tree.data).round(6).repeat(options.radio.sectors, axis=0)
    if options.radio.sectors > 1:
        towers["azimuth"] = radio.azimuth.ravel()
    listed = rng.random(len(towers)) >= options.radio.unlisted_share
    shares = np.array(list(options.modes.values()))
    times, served, truth, back = [], [], [], []
    for person, mode in enumerate(rng.choice(list(options.modes), options.people, p=shares / shares.sum()).tolist()):
        rng = np.random.default_rng([options.seed, 1, person])
        habits = habits_of[mode](rng)
        diary = _Diary(habits, options, rng)
        times.append(_record_times(options, rng))
        served.append(radio.serving(diary.positions(times[-1]), rng))
        line, line_home = (shapely.LineString(roads.to_lonlat(track[:, :2])) for track in (habits.usual, habits.back))
        truth.append(
            (f"sim{person:05d}", mode, habits.second_share, diary.departure_h % 24, habits.usual[-1, 2] / 60, line)
        )
        back.append(line_home)
    answer = gpd.GeoDataFrame(
        truth, columns=["user_id", "mode", "second_share", "departure_h", "duration_min", "geometry"], crs=4326
    )
    records = towers[["lac", "cell_id"]].iloc[np.concatenate(served)].reset_index(drop=True)
    records.insert(0, "timestamp", FIRST_DAY + np.concatenate(times).astype("timedelta64[s]"))
    records.insert(0, "user_id", answer["user_id"].repeat([len(each) for each in times]).to_numpy())
    return Simulation(
        records,
        towers[listed].reset_index(drop=True),
        answer,
        gpd.GeoDataFrame(answer[["user_id"]], geometry=back, crs=4326),
    )


def _habits(
    roads: Roads, mode: str, options: SimulationOptions, rng: np.random.Generator
) -> Callable[[np.random.Generator], "_Habits"]:
    """What draws the habits of one more person of this mode."""
    if mode != "rail":
        return partial(_by_road, Town(roads.for_mode(mode), options.congestion * (mode == "motor"), rng), options)
    if roads.transit is None:
        raise InputError("rail riders need a rail network; read the roads with transit=")
    return partial(_by_rail, Town(roads.for_mode("walk"), 0.0, rng), Rail(roads.transit, roads.projection), options)


def _record_times(options: SimulationOptions, rng: np.random.Generator) -> Ints:
    span_s = options.days * DAY_S
    expected = options.records_per_hour * rng.lognormal(-0.08, 0.4) * span_s / HOUR_S
    times = rng.uniform(0, span_s, rng.poisson(expected / 1.5 / 0.825))
    times = times[(times % DAY_S > 6 * HOUR_S) | (rng.random(len(times)) < 0.3)]
    echoes = np.repeat(times, rng.poisson(0.5, len(times)))
    times = np.concatenate([times, echoes + rng.exponential(60, len(echoes))])
    return np.unique(times[times < span_s].astype(np.int64))


@dataclass(frozen=True, eq=False)
class _Habits:
    """A person's tracks, each (points, 3): x, y and the seconds since leaving."""

    usual: Floats
    second: Floats
    second_share: float
    back: Floats
    errands: list[list[Floats]]  # ways home in two legs, with a stop between them


def _by_road(town: Town, options: SimulationOptions, rng: np.random.Generator) -> _Habits:
    mode = town.roads.mode or "motor"
    home = int(rng.choice(town.junctions, p=town.homes))
    work = town.workplace(home, COMMUTE_M.get(mode, options.commute_m), rng)
    cost, other_cost = (town.time_s * town.noise(options.taste * more, rng) for more in (1, 1.5))
    via = [town.on_the_way(home, work, rng)] if rng.random() < options.detour_share else []
    usual = town.path(cost, home, *via, work)
    second_share = rng.uniform(0.15, 0.4) * (rng.random() < options.second_route_share)
    track = partial(town.track, slowness=rng.uniform(*SLOWNESS.get(mode, options.slowness)))
    second = town.path(other_cost, home, work) if second_share else usual
    if rng.random() < options.other_way_home_share:
        back = town.path(town.time_s * town.noise(options.taste, rng), work, home)
    else:
        back = town.path(cost, work, *via, home)
    shops = [town.on_the_way(home, work, rng) for _ in range(2)]
    errands = [
        [track(town.path(cost, *leg)) for leg in ((work, shop), (shop, home))]
        for shop in shops
        if shop not in (home, work) and options.errand_share
    ]
    return _Habits(track(usual), track(second), second_share, track(back), errands)


def _by_rail(town: Town, rail: Rail, options: SimulationOptions, rng: np.random.Generator) -> _Habits:
    """Someone who walks to a station near home, rides, and walks on; and comes back the same way."""
    on_map = np.flatnonzero([np.hypot(*(town.xy - xy).T).min() < STATION_WALK_M for xy in rail.station_xy])
    pairs = on_map[rng.integers(len(on_map), size=(RIDES_TRIED, 2))] if len(on_map) else np.empty((0, 2), int)
    apart_m = np.hypot(*np.diff(rail.station_xy[pairs], axis=1)[:, 0].T)
    pairs = pairs[np.argsort(np.abs(apart_m - apart_m.clip(*options.commute_m)), kind="stable")]
    ride = next(filter(None, (rail.ride(*pair) for pair in pairs)), None)
    if ride is None:
        raise InputError("the rail network has no two stations on the roads that a train joins")
    cost, slowness = town.time_s * town.noise(options.taste, rng), rng.uniform(*SLOWNESS["walk"])
    walks = []
    for xy in rail.station_xy[rail.hop_stations[ride.hops[[0, -1]], [0, 1]]]:
        place, station = town.near(xy, STATION_WALK_M, rng), town.near(xy, 0, rng)
        walks.append(
            town.track(town.path(cost, place, station), slowness) if place != station else np.array([[*xy, 0]])
        )
    legs = [walks[0]]
    for hop, wait_s in zip(ride.hops, ride.wait_s, strict=True):
        xy = shapely.get_coordinates(rail.lines[hop])
        along_m = np.cumsum(np.hypot(*np.diff(xy, axis=0, prepend=xy[:1]).T))
        legs.append(np.column_stack([xy, legs[-1][-1, 2] + wait_s + along_m / along_m[-1] * rail.time_s[hop]]))
    usual = np.concatenate([*legs, _reversed(walks[1]) + np.array([0, 0, legs[-1][-1, 2] + 1])])
    return _Habits(usual, usual, 0.0, _reversed(usual), [])


def _reversed(track: Floats) -> Floats:
    return np.column_stack([track[::-1, :2], track[-1, 2] - track[::-1, 2]])


class _Diary:
    """One person's days, as timed points from which any moment's position is interpolated."""

    def __init__(self, habits: _Habits, options: SimulationOptions, rng: np.random.Generator) -> None:
        self.rng, self.times_s, self.points = rng, [np.array([-1.0])], [habits.usual[:1, :2]]
        self.departure_h = rng.normal(8, 0.7) + 13 * (rng.random() < options.night_shift_share)
        spread_h, away_h = rng.uniform(0.08, 0.35), rng.normal(9.5, 0.5)
        if rng.random() < options.odd_hours_share:
            self.departure_h, away_h = rng.uniform(4.5, 15), rng.uniform(5, 13)
        for day in range(options.days):
            if day % 7 >= 5 or rng.random() < 0.05:
                continue
            leave_s = day * DAY_S + rng.normal(self.departure_h, spread_h) * HOUR_S
            self._travel(habits.second if rng.random() < habits.second_share else habits.usual, leave_s)
            leave_s = day * DAY_S + rng.normal(self.departure_h + away_h, 0.6) * HOUR_S
            shopping = habits.errands and rng.random() < options.errand_share
            for leg in habits.errands[day % len(habits.errands)] if shopping else [habits.back]:
                leave_s = self._travel(leg, leave_s) + rng.uniform(0.2, 1.2) * HOUR_S

    def _travel(self, track: Floats, leave_s: float) -> float:
        self.times_s.append(max(leave_s, self.times_s[-1][-1] + 1) + track[:, 2] * self.rng.lognormal(0, 0.12))
        self.points.append(track[:, :2])
        return float(self.times_s[-1][-1])

    def positions(self, times_s: Ints) -> Floats:
        diary_s = np.concatenate(self.times_s)
        return np.column_stack([np.interp(times_s, diary_s, axis) for axis in np.concatenate(self.points).T])
