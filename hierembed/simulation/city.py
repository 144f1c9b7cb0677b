"""A simulated city, standing in for the paper's private data. Nothing here describes a real place or person."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.land_classes import LAND_USE_M, LandUse
from hierembed.simulation.land import CELL_KM, SIDE, Land, simulate_land

FIRST_MONDAY = np.datetime64("2024-04-01T00:00:00", "us")
PLACES_ACROSS = 4  # 125 m places along one side of a 500 m land-use cell
WIDTH = SIDE * PLACES_ACROSS
CANDIDATES = 24  # places weighed against each other in one choice
TRAVEL_H = 0.25
MAX_PERSON_DAYS = 20_000_000

Places = NDArray[np.int64]  # row * WIDTH + column on the city's own 125 m grid


@dataclass(frozen=True)
class SimulatedCity:
    """What `simulate_city` returns.

    Attributes:
        visits: `user_id, started_at, finished_at, lon, lat`, with local times that carry no zone.
        land_use: `mesh_code, label`: the class of each 500 m cell of the city.
    """

    visits: pd.DataFrame
    land_use: pd.DataFrame


@dataclass(frozen=True)
class Activity:
    """Why people go out: where it can be done, when, for how long, how often and how far they will go for it.

    Attributes:
        uses: How much each class of land attracts it.
        start_h: The usual hour at which it starts.
        length_h: Its usual length, in hours.
        chance_on_work_day: The chance that a person does it on a day when they work.
        chance_on_free_day: The chance on any other day.
        reach_km: A place's chance of being chosen falls by a factor of e with each such distance from home.
        curiosity: A person's n-th outing tries a new place with the chance `curiosity / n ** 0.3`.
    """

    uses: dict[LandUse, float]
    start_h: float
    length_h: float
    chance_on_work_day: float
    chance_on_free_day: float
    reach_km: float
    curiosity: float


_HOMES = {LandUse.LOW_RISE: 1, LandUse.HIGH_RISE: 0.3, LandUse.FARMLAND: 0.5, LandUse.FOREST: 0.1}
_JOBS = {LandUse.HIGH_RISE: 5, LandUse.FACTORIES: 14, LandUse.PUBLIC: 4, LandUse.LOW_RISE: 0.2, LandUse.FARMLAND: 0.4}
_SHOPS = {LandUse.HIGH_RISE: 2.0, LandUse.LOW_RISE: 1, LandUse.ROADS: 3, LandUse.VACANT: 1}
_COUNTRY = {
    LandUse.GOLF: 12,
    LandUse.FOREST: 1,
    LandUse.FARMLAND: 0.5,
    LandUse.WASTE: 2,
    LandUse.SEASHORE: 4,
    LandUse.SEA: 0.1,
}
_OUTDOORS = {LandUse.PARKS: 3.0, LandUse.RIVERS: 2, LandUse.PUBLIC: 1, LandUse.SEASHORE: 3}

WORK = Activity(_JOBS, 8.7, 8.5, 1, 0, reach_km=6, curiosity=0)
ROUTINE = (  # in the order of the day
    Activity({LandUse.RAILROADS: 3, LandUse.ROADS: 1}, 7.7, 0.2, 0.25, 0, reach_km=2, curiosity=0.1),
    WORK,
    Activity(_COUNTRY, 9, 2.5, 0, 0.4, reach_km=9, curiosity=0.9),
    Activity(_OUTDOORS, 13, 1.3, 0, 0.5, reach_km=3, curiosity=0.7),
    Activity(_SHOPS, 16.5, 0.6, 0.5, 0.7, reach_km=1.5, curiosity=0.7),
    Activity({LandUse.HIGH_RISE: 1, LandUse.LOW_RISE: 0.1}, 19.5, 1.6, 0.25, 0.3, reach_km=5, curiosity=0.7),
)


def simulate_city(lon: float, lat: float, people: int = 400, days: int = 21, seed: int = 0) -> SimulatedCity:
    """Simulate a city 28 km wide, with its land use and about three visits a person a day.

    People sleep at home, most commute to one job, and all go out by `ROUTINE`. An outing either explores or
    returns to one of the person's earlier places, in proportion to how often they went there.

    Args:
        lon: The longitude of the city's centre. The city has nothing to do with what is really there.
        lat: Its latitude.
        people: How many people to simulate.
        days: For how many days, from Monday 1 April 2024.
        seed: The same seed gives the same city and visits.

    Returns:
        The visits and the land use.

    Raises:
        InputError: The centre is beyond 80° of latitude or 179° of longitude, or `people * days` is not between 1 and
            20 million.
    """
    if people < 1 or days < 1 or people * days > MAX_PERSON_DAYS:
        raise InputError(
            f"cannot simulate {people} people for {days} days: ask for 1 to {MAX_PERSON_DAYS:,} person-days"
        )
    rng = np.random.default_rng(seed)
    land = simulate_land(rng)
    corner = _south_west_cell(lon, lat)
    stays = _simulate_stays(land, people, days, rng)
    return SimulatedCity(_visits(stays, corner, rng), _land_use_table(land, corner))


def _simulate_stays(land: Land, people: int, days: int, rng: np.random.Generator) -> pd.DataFrame:
    """One row a stay, by person and time: person, place, start_h and end_h since the first midnight."""
    homes = rng.choice(WIDTH**2, people, p=_appeal(land, _HOMES, rng))
    has_job, is_weekday = rng.random((people, 1)) < 0.8, np.arange(days) % 7 < 5
    working = has_job & (rng.random((people, days)) < np.where(is_weekday, 0.93, 0.1))
    midnight_h = 24.0 * np.arange(days)
    habit_h = rng.normal(0, 0.7, (people, 1))
    free_from_h = np.broadcast_to(midnight_h + 5, working.shape)
    outings = []
    for activity in ROUTINE:
        goes = rng.random(working.shape) < np.where(working, activity.chance_on_work_day, activity.chance_on_free_day)
        wanted_h = midnight_h + activity.start_h + habit_h + rng.normal(0, 0.5, goes.shape)
        start_h = np.maximum(wanted_h, free_from_h + TRAVEL_H)
        end_h = start_h + activity.length_h * rng.lognormal(0, 0.1 if activity is WORK else 0.35, goes.shape)
        goes &= end_h < midnight_h + 27  # everyone is on the way home by three in the morning
        free_from_h = np.where(goes, end_h, free_from_h)
        person = np.nonzero(goes)[0]
        place = _destinations(activity, person, homes, _appeal(land, activity.uses, rng), rng)
        outings.append(pd.DataFrame({"person": person, "place": place, "start_h": start_h[goes], "end_h": end_h[goes]}))
    return _with_nights(pd.concat(outings), homes, free_from_h, last_h=24.0 * days + 7)


def _with_nights(outings: pd.DataFrame, homes: Places, free_from_h: NDArray[np.float64], last_h: float) -> pd.DataFrame:
    """Add a stay at home before the first outing and after each day's last; it lasts until the next outing."""
    home_h = np.column_stack([np.zeros(len(homes)), free_from_h + TRAVEL_H])
    person = np.repeat(np.arange(len(homes)), home_h.shape[1])
    nights = pd.DataFrame({"person": person, "place": homes[person], "start_h": home_h.ravel()})
    stays = pd.concat([outings, nights]).sort_values(["person", "start_h"], ignore_index=True)
    still_home = stays.end_h.isna() & stays.end_h.shift().isna() & (stays.person == stays.person.shift())
    stays = stays[~still_home]
    leaves_h = stays.groupby("person").start_h.shift(-1, fill_value=last_h) - TRAVEL_H
    return stays.assign(end_h=stays.end_h.fillna(leaves_h))


def _appeal(land: Land, uses: dict[LandUse, float], rng: np.random.Generator) -> NDArray[np.float64]:
    """A probability for every place: higher in town, and heavy-tailed, so that a few venues draw crowds."""
    by_cell = land.weights(uses) * (land.density + 0.04)
    appeal = np.kron(by_cell, np.ones((PLACES_ACROSS, PLACES_ACROSS))).ravel() * rng.lognormal(0, 2.3, WIDTH**2)
    return np.asarray(appeal / appeal.sum())


def _destinations(
    activity: Activity, person: NDArray[np.intp], homes: Places, appeal: NDArray[np.float64], rng: np.random.Generator
) -> Places:
    """Exploration and preferential return, for outings listed by person and then by time."""
    outing = np.arange(len(person))
    earlier = outing - np.searchsorted(person, person)
    explores = (earlier == 0) | (rng.random(len(person)) < activity.curiosity / (earlier + 1) ** 0.3)
    places = np.zeros(len(person), np.int64)
    places[explores] = _explore(homes[person[explores]], appeal, activity.reach_km, rng)
    # Repeating a uniformly drawn earlier outing returns to a place in proportion to its visits.
    repeats = np.where(explores, outing, outing - 1 - (rng.random(len(person)) * earlier).astype(np.int64))
    while not explores[repeats].all():
        repeats = repeats[repeats]
    return np.asarray(places[repeats])


def _explore(homes: Places, appeal: NDArray[np.float64], reach_km: float, rng: np.random.Generator) -> Places:
    """Draw a few places by appeal, then one of them with a chance that falls with distance from home."""
    candidates = rng.choice(len(appeal), (len(homes), CANDIDATES), p=appeal)
    (row, column), (home_row, home_column) = np.divmod(candidates, WIDTH), np.divmod(homes[:, None], WIDTH)
    distance_km = np.hypot(row - home_row, column - home_column) * CELL_KM / PLACES_ACROSS
    chosen = np.argmax(rng.gumbel(size=candidates.shape) - distance_km / reach_km, axis=1)
    return np.asarray(candidates[np.arange(len(homes)), chosen])


def _south_west_cell(lon: float, lat: float) -> mesh.Cells:
    """The 500 m cell in the city's corner, [1, 2]."""
    if not (abs(lat) <= 80 and abs(lon) <= 179):
        raise InputError(f"cannot simulate a city at longitude {lon}, latitude {lat}: stay within ±179° and ±80°")
    return mesh.cells_at([lon], [lat], LAND_USE_M) - SIDE // 2


def _visits(stays: pd.DataFrame, corner: mesh.Cells, rng: np.random.Generator) -> pd.DataFrame:
    cells = corner * PLACES_ACROSS + np.column_stack(np.divmod(stays.place.to_numpy(), WIDTH))
    lon, lat = mesh.centres(cells + rng.uniform(-0.45, 0.45, cells.shape))
    people = stays.person.max() + 1
    names = [f"sim{person:0{len(str(people))}}" for person in range(people)]
    start, end = (FIRST_MONDAY + (stays[hours].to_numpy() * 3600).astype("m8[s]") for hours in ("start_h", "end_h"))
    user_id = pd.Categorical.from_codes(stays.person, names)
    return pd.DataFrame({"user_id": user_id, "started_at": start, "finished_at": end, "lon": lon, "lat": lat})


def _land_use_table(land: Land, corner: mesh.Cells) -> pd.DataFrame:
    cells = corner + np.indices((SIDE, SIDE)).reshape(2, -1).T
    return pd.DataFrame({"mesh_code": mesh.ids_of(cells, LAND_USE_M), "label": [str(use) for use in land.use.flat]})
