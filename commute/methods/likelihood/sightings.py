"""What one person's records say before any route is tried: where the ends are, and what was seen on the way."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from commute.arrays import Array, renumbered
from commute.methods.likelihood.anchors import Anchor, Locator
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.modes import (
    BRISK_M_PER_S,
    LOG_FINE,
    MODES,
    NO_ROUTES,
    SLOWNESS,
    WINDING,
    Clues,
    ModePriors,
    finely,
)
from commute.methods.likelihood.timing import Timing, Towers, resting_counts, time_trips
from commute.people.places import HOME, WORK, Places
from commute.people.records import Person
from hierembed.parallel.compiled import compiled

ECHO_S = 90  # a record this soon after one on the same tower adds nothing
LEAST_MOVING = 0.05  # a record with a lower chance of being made on the way is left out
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
    trust: Array  # (towers,) as in `Evidence`
    tower: Array  # (records,) into `towers`
    moving: Array  # (records,) the chance that it was made on the way
    elsewhere: Array  # (records,) as in `Evidence`
    trip: Array  # (records,) from 0 up
    origin: Array  # (trips,) HOME or WORK
    passed: float  # about how many towers a trip passes
    spacing_m: float  # the usual distance between this person's towers
    apart_m: float  # from home to work, in a straight line
    brisk_s: float  # how long a drive that far takes on empty roads; durations are measured against it
    off_map: tuple[bool, bool]  # whether home, and work, lie beyond the roads

    @property
    def ends_xy(self) -> Array:
        """The (2, 2) mean positions of home and work."""
        return np.array([anchor.xy for anchor in self.anchors])

    def timing(self, origin: int) -> Array:
        """Return the likelihood of each duration of the trips one way. Those back take roughly as long.

        Args:
            origin: HOME for the trips to work, or WORK for those home.
        """
        timing = self.durations[origin] * (OTHER_WAY @ self.durations[WORK - origin])
        return np.asarray(timing / timing.sum())

    def clues(self) -> Clues:
        """Return what the records say about the mode before any route is tried."""
        return Clues(self.apart_m, self.timing(HOME), NO_ROUTES, np.zeros(len(MODES)))

    def both_ways(self, origin: int, opposite_weight: float) -> Evidence:
        """Return the evidence of the trips one way together with those back.

        Args:
            origin: HOME for the trips to work, or WORK for those home.
            opposite_weight: How much the trips back count.
        """
        return self.evidence(self.origin == origin, self.origin != origin, opposite_weight)

    def evidence(self, own: Array, opposite: Array | None = None, opposite_weight: float = 0.0) -> Evidence:
        """Return the evidence of some of the trips.

        Args:
            own: Which trips go in the route's direction.
            opposite: Which go the other way.
            opposite_weight: How much those count.
        """
        opposite = own & False if opposite is None else opposite
        of_records = _of_trips(self.trip, own, opposite, self.tower, self.moving, self.elsewhere)
        return Evidence(*of_records, self.trust, self.passed, opposite_weight)

    @cached_property
    def one_way(self) -> list[Evidence]:
        """The evidence of the trips to work alone, and that of the trips home."""
        return [self.evidence(self.origin == origin) for origin in (HOME, WORK)]

    def records_to_work(self) -> Array:
        """Each tower's expected number of records made on the way to work."""
        return np.bincount(self.tower, self.moving * (self.origin[self.trip] == HOME), len(self.towers))


def gather(
    person: Person,
    places: Places,
    trips: Array,
    locator: Locator,
    priors: ModePriors,
    off_map: tuple[bool, bool] = (False, False),
) -> Sightings:
    """Return what a person's records say before any route is tried.

    Args:
        person: One person's records.
        places: Their home and workplace.
        trips: Their trips, as `find_trips` gives them.
        locator: What places homes and workplaces on the roads.
        priors: How fast each mode goes.
        off_map: Whether home, and work, lie beyond the roads.
    """
    anchors = [
        locator.locate(person, counts) for counts in resting_counts(person.time_s, person.seen, places.side, trips)
    ]
    cells = locator.near.cells
    apart_m = max(math.dist(anchors[HOME].xy, anchors[WORK].xy), 500.0)
    spacing_m = max(float(np.sort(cells.spacing_m[person.tower])[len(person.tower) // 2]), 300.0)
    towers = _tower_roles(person, anchors, apart_m, spacing_m, cells.per_mast)
    brisk_s = WINDING * apart_m / BRISK_M_PER_S
    tried, log_prior = priors.durations(apart_m)
    timings: list[Timing | None] = [None, None]
    for origin in (HOME, WORK):
        if len(own := trips[trips[:, 2] == origin][-MOST_TRIPS:]):
            timings[origin] = time_trips(person.time_s, person.seen, towers, own, SLOWNESS[tried] * brisk_s, log_prior)
    durations = [finely(TIMING_WEIGHT * timing.log_chance if timing else 0 * log_prior, tried) for timing in timings]
    on_the_way = [
        _on_the_way(person.time_s, person.seen, timing, origin) for origin, timing in enumerate(timings) if timing
    ]
    records, moving, trip = map(np.concatenate, zip(*on_the_way, strict=True))
    seen, tower = renumbered(person.seen[records], len(person.tower))
    numbers, trip = renumbered(trip, 2 * MOST_TRIPS)
    repeats = min(FEWEST_REPEATS + MOST_REPEATS * locator.radio.concentration, MOST_REPEATS)  # few where shadows rule
    trust = 1 / (1 + np.maximum(np.bincount(tower, moving) - 1, 0) / repeats)
    origins = numbers // MOST_TRIPS
    back = origins[trip] == WORK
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
        origins,
        towers.passed,
        spacing_m,
        apart_m,
        brisk_s,
        off_map,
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
    """What each tower says about where the phone is: at home, at work, or so far along the way."""
    rest = np.zeros((2, len(person.tower)))
    home_m, work_m = (np.hypot(*(person.xy - anchor.xy).T) + 1 for anchor in anchors)
    for shares, anchor, away_m in zip(rest, anchors, (home_m, work_m), strict=True):
        records = float(anchor.counts.sum())
        shares += (
            UNSEEN / (records + 3) * min(1, FEW_RECORDS / records) / (1 + (away_m / (UNSEEN_SPACINGS * spacing_m)) ** 4)
        )
        shares[anchor.towers] += anchor.counts / records
    passed = (2 + 1.3 * WINDING * apart_m / spacing_m) * per_mast**SECTORS_PASSED
    blur = math.hypot(0.17, 0.5 * spacing_m / apart_m)
    return Towers(rest, home_m / (home_m + work_m), passed, blur, min(REACH * spacing_m / apart_m, 0.8))


def _on_the_way(time_s: Array, seen: Array, timing: Timing, origin: int) -> tuple[Array, Array, Array]:
    """The records that may have been made on the way, the chance of that, and a number for the trip of each."""
    records = (timing.moving > LEAST_MOVING).nonzero()[0]
    echo = (time_s[records] - time_s[records - 1] <= ECHO_S) & (seen[records] == seen[records - 1]) & (records > 0)
    records = records[~echo]
    records = records[:: len(records) // MOST_RECORDS + 1]
    records = records[timing.trip[records].argsort(kind="stable")]
    return records, timing.moving[records], timing.trip[records] + origin * MOST_TRIPS
