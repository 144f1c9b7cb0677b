"""What one person's records say before any route is tried: where the ends are, and what was seen on the way."""

from dataclasses import dataclass

import numpy as np

from commute.arrays import Array, renumbered
from commute.methods.likelihood.anchors import Anchor, Locator
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.modes import (
    BRISK_M_PER_S,
    LOG_FINE,
    MODES,
    SLOWNESS,
    WINDING,
    Clues,
    ModePriors,
    finely,
)
from commute.methods.likelihood.timing import Timing, Towers, resting_counts, time_trips, usual_middle
from commute.people.places import HOME, WORK, Places
from commute.people.records import Person
from hierembed.parallel.compiled import compiled

ECHO_S = 90  # a record this soon after one on the same tower adds nothing
FEWEST_REPEATS, MOST_REPEATS = 4, 20  # a tower seen this many more times counts half as much each time
ANY_ROUTE_FIT = 0.18  # any tower's fit to an unknown route
OWN_WAY = 0.27  # the other trips home explain one by this much, so that a habit of their own draws no route to it
UNSEEN, UNSEEN_SPACINGS = 3.5, 1.5  # any tower this near a place counts as seen this often at rest there
FEW_RECORDS = 50  # with more than this at rest, a place's towers are known, and that count fades
REACH = 0.6  # a place's towers serve up to this many tower spacings away
SECTORS_PASSED = 0.6  # a trip passes this power of a mast's sectors
TIMING_WEIGHT = 0.8  # below 1, since trips differ in duration and nobody moves at an even pace
OTHER_WAY = 0.02 + np.exp(-0.5 * ((LOG_FINE[:, None] - LOG_FINE) / 0.35) ** 2)  # how alike both ways' durations are
MOST_TRIPS, MOST_RECORDS = 60, 160  # in each direction; more would cost time and add little


@dataclass(frozen=True, eq=False)
class Sightings:
    """The records made on the way, sorted by trip."""

    anchors: list[Anchor]  # home, work
    timings: list[Timing | None]  # to work, home
    durations: list[Array]  # to work, home: the likelihood of each of `modes.LOG_FINE`
    towers: Array  # those seen on the way, among the person's
    trust: Array
    tower: Array  # (records,) into `towers`
    moving: Array  # (records,) the chance that it was made on the way
    elsewhere: Array  # (records,) as in `Evidence`, like `trust` and `passed`
    trip: Array  # (records,) from 0 up
    origin: Array  # (trips,) HOME or WORK
    passed: float
    spacing_m: float
    apart_m: float
    brisk_s: float
    off_map: tuple[bool, bool] = (False, False)  # home, work

    @property
    def ends_xy(self) -> Array:
        return np.array([anchor.xy for anchor in self.anchors])

    def clues(self, origin: int = HOME) -> Clues:
        """Before any route is tried. A trip takes roughly as long as the one in the other direction."""
        timing = self.durations[origin] * (OTHER_WAY @ self.durations[WORK - origin])
        return Clues(self.apart_m, timing / timing.sum(), np.full(len(MODES), np.nan), np.zeros(len(MODES)))

    def both_ways(self, origin: int, opposite_weight: float) -> Evidence:
        """From the trips that leave this place and, with less weight, those that return to it."""
        return self.evidence(self.origin == origin, self.origin != origin, opposite_weight)

    def evidence(self, own: Array, opposite: Array | None = None, opposite_weight: float = 0.0) -> Evidence:
        """From the trips marked in these masks."""
        opposite = own & False if opposite is None else opposite
        of_records = _of_trips(self.trip, own, opposite, self.tower, self.moving, self.elsewhere)
        return Evidence(*of_records, self.trust, self.passed, opposite_weight)

    def mornings(self) -> Array:
        """Each tower's expected number of records made on the way to work."""
        return np.bincount(self.tower, self.moving * (self.origin[self.trip] == HOME), len(self.towers))


def gather(person: Person, places: Places, trips: Array, locator: Locator, priors: ModePriors) -> Sightings:
    anchors = [
        locator.locate(person, counts) for counts in resting_counts(person.time_s, person.seen, places.side, trips)
    ]
    cells = locator.near.cells
    apart_m = max(float(np.hypot(*(anchors[HOME].xy - anchors[WORK].xy))), 500.0)
    spacing_m = max(float(np.sort(cells.spacing_m[person.tower])[len(person.tower) // 2]), 300.0)
    towers, brisk_s = (
        _tower_roles(person, anchors, apart_m, spacing_m, cells.per_mast),
        WINDING * apart_m / BRISK_M_PER_S,
    )
    tried, log_prior = priors.durations(apart_m)
    timings = [
        time_trips(
            person.time_s,
            person.seen,
            towers,
            own,
            SLOWNESS[tried] * brisk_s,
            log_prior,
            usual_middle(person.time_s, own),
        )
        if len(own := trips[trips[:, 2] == origin][-MOST_TRIPS:])
        else None
        for origin in (HOME, WORK)
    ]
    durations = [finely(TIMING_WEIGHT * timing.log_chance if timing else 0 * log_prior, tried) for timing in timings]
    fresh = np.ones(len(person.seen), bool)
    fresh[1:] = (person.time_s[1:] - person.time_s[:-1] > ECHO_S) | (person.seen[1:] != person.seen[:-1])
    records, moving, trip = np.concatenate(
        [_on_the_way(timing, fresh, origin) for origin, timing in enumerate(timings) if timing], axis=1
    )
    seen, tower = renumbered(person.seen[records.astype(np.int64)], len(person.tower))
    numbers, trip = renumbered(trip.astype(np.int64), 2 * MOST_TRIPS)
    repeats = min(FEWEST_REPEATS + MOST_REPEATS * locator.radio.concentration, MOST_REPEATS)  # few where shadows rule
    trust = 1 / (1 + np.maximum(np.bincount(tower, moving) - 1, 0) / repeats)
    origin = numbers // MOST_TRIPS
    back = origin[trip] == WORK
    elsewhere = np.full(len(tower), ANY_ROUTE_FIT)
    elsewhere[back] += (
        OWN_WAY * towers.passed * _on_other_trips(person.xy[seen[tower[back]]], trip[back], moving[back], spacing_m)
    )
    return Sightings(
        anchors,
        timings,
        durations,
        seen,
        trust,
        tower.astype(np.uint32),
        moving,
        elsewhere,
        trip,
        origin,
        towers.passed,
        spacing_m,
        apart_m,
        brisk_s,
    )


@compiled
def _of_trips(
    trip: Array, own: Array, opposite: Array, tower: Array, moving: Array, elsewhere: Array
) -> tuple[Array, int, Array, Array, Array]:
    """The first five fields of an `Evidence`."""
    offsets, towers, chances = np.zeros(len(own) + 1, np.uint32), np.empty_like(tower), np.empty((2, len(trip)))
    size, trips, own_trips = 0, 0, 0
    for chosen in (own, opposite):
        own_trips = trips
        for record in range(len(trip)):
            if chosen[trip[record]]:
                towers[size], chances[0, size], chances[1, size] = tower[record], moving[record], elsewhere[record]
                size, trips = size + 1, trips + (record == 0 or trip[record] != trip[record - 1])
                offsets[trips] = size
    return offsets[: trips + 1], own_trips, towers[:size], chances[0, :size], chances[1, :size]


@compiled
def _on_other_trips(xy: Array, trip: Array, moving: Array, spacing_m: float) -> Array:
    """For each record, the share of the other trips' records that lie near it."""
    share = np.empty(len(trip))
    for record in range(len(trip)):
        near, total = 0.0, 3.0
        for other in range(len(trip)):
            if trip[other] != trip[record]:
                apart_m2 = (xy[other, 0] - xy[record, 0]) ** 2 + (xy[other, 1] - xy[record, 1]) ** 2
                near, total = near + moving[other] * np.exp(-apart_m2 / spacing_m**2), total + moving[other]
        share[record] = near / total
    return share


def _tower_roles(person: Person, anchors: list[Anchor], apart_m: float, spacing_m: float, per_mast: float) -> Towers:
    rest = np.zeros((2, len(person.tower)))
    home_m, work_m = (np.hypot(*(person.xy - anchor.xy).T) + 1 for anchor in anchors)
    for shares, anchor, away_m in zip(rest, anchors, (home_m, work_m), strict=True):
        records = anchor.counts.sum()
        shares += (
            UNSEEN / (records + 3) * min(1, FEW_RECORDS / records) / (1 + (away_m / (UNSEEN_SPACINGS * spacing_m)) ** 4)
        )
        shares[anchor.towers] += anchor.counts / records
    passed = (2 + 1.3 * WINDING * apart_m / spacing_m) * per_mast**SECTORS_PASSED
    blur = float(np.hypot(0.17, 0.5 * spacing_m / apart_m))
    return Towers(rest, home_m / (home_m + work_m), passed, blur, min(REACH * spacing_m / apart_m, 0.8))


def _on_the_way(timing: Timing, fresh: Array, origin: int) -> Array:
    """(3, records): each record's number, its chance of being on the way, and a number for its trip."""
    records = ((timing.moving > 0.05) & fresh).nonzero()[0]
    records = records[:: len(records) // MOST_RECORDS + 1]
    records = records[timing.trip[records].argsort(kind="stable")]
    return np.array([records, timing.moving[records], timing.trip[records] + origin * MOST_TRIPS])
