"""Groups, home and work, and trips, on diaries small enough to follow."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commute.options import RecoverOptions
from commute.people.places import HOME, WORK, find_places, leader_clusters
from commute.people.records import DAY_S, HOUR_S, Person, within
from commute.people.rhythm import places_of
from commute.people.status import Status, Unroutable
from commute.people.trips import clock_hours, find_trips, group_trips, transfer_matrix

XY = np.array([[0.0, 0], [200, 0], [2500, 0], [5000, 0], [5600, 0], [5000, 600], [4400, 0], [600, 0], [1500, 0]])
TIMES_S = np.arange(0, 14 * DAY_S, HOUR_S // 2)
HOUR, WEEKDAY = TIMES_S % DAY_S / HOUR_S, TIMES_S // DAY_S % 7 < 5
COMMUTER = np.select([WEEKDAY & (HOUR == 8), WEEKDAY & (HOUR > 8) & (HOUR < 18)], [2, 3], np.arange(len(HOUR)) % 3 // 2)


def person(towers, kept=slice(None)):
    tower, seen = np.unique(towers[kept], return_inverse=True)
    return Person(TIMES_S[kept], seen, tower, XY[tower])


def status(someone, **changes):
    with pytest.raises(Unroutable) as raised:
        find_places(someone, RecoverOptions(**changes))
    return raised.value.status


@given(st.lists(st.tuples(st.floats(0, 1500), st.floats(0, 1500)), min_size=1, max_size=25))
def test_members_are_near_their_heavier_leader_and_leaders_are_apart(points):
    xy = np.array(points)
    leader = leader_clusters(xy, np.arange(len(xy)), 300.0)
    assert (np.hypot(*(xy - xy[leader]).T) <= 300.001).all()
    assert (leader <= np.arange(len(xy))).all()
    leaders = xy[np.unique(leader)]
    assert (np.linalg.norm(leaders[:, None] - leaders, axis=-1) < 299.999).sum() == len(leaders)


def test_a_commuter_has_places_trips_and_transfers():
    someone = person(COMMUTER)
    places = find_places(someone, RecoverOptions())
    assert places.ends == (0, 3)
    assert places.leader.tolist() == [0, 0, 2, 3]
    trips = group_trips(someone, places)
    assert trips[:, 2].tolist() == [HOME, WORK] * 10
    cells, counts, hours = transfer_matrix(someone, places, trips[::2])
    assert (cells.tolist(), counts.tolist()) == ([[0, 2], [2, 3]], [10, 10])
    assert hours == pytest.approx([7.75, 8.25])


def test_work_split_over_four_towers_is_not_outvoted_by_weekends_at_home():
    someone = person(np.where(COMMUTER == 3, 3 + np.arange(len(HOUR)) % 4, COMMUTER))
    assert find_places(someone, RecoverOptions()).ends[WORK] in (3, 4, 5, 6)


@pytest.mark.parametrize("other", [7, 8])
@pytest.mark.parametrize("seed", range(3))
def test_a_resting_phone_that_flips_between_towers_makes_no_trip(other, seed):
    assert status(person(np.random.default_rng(seed).choice([0, other], len(HOUR)))) == Status.HOME_EQUALS_WORK


def test_a_neighbouring_tower_by_day_is_no_workplace():
    assert status(person(np.where((HOUR > 8) & (HOUR < 18), 7, 0))) == Status.HOME_EQUALS_WORK


def test_what_is_missing_is_named():
    assert status(person(COMMUTER, HOUR < 12)) == Status.NO_WORK
    assert status(person(COMMUTER, (HOUR > 7) & (HOUR < 18))) == Status.NO_HOME
    assert status(person(COMMUTER, TIMES_S // DAY_S != 3), min_daily_records=24) == Status.BELOW_DAILY_MINIMUM


def test_a_brief_flip_to_the_other_place_is_no_trip():
    time_s, side = np.array([0, 600, 660, 7200, 9000]), np.array([HOME, WORK, HOME, HOME, WORK])
    assert find_trips(time_s, side).tolist() == [[3, 4, HOME]]


def test_hours_wrap_round_midnight():
    time_s = np.array([23, 25, 30]) * HOUR_S
    assert within(time_s, (19, 6)).tolist() == [True, True, False]
    assert clock_hours(time_s[:2]).mean() == pytest.approx(0, abs=1e-9)


@given(st.integers(0, 23), st.integers(5, 12), st.integers(0, 10**6))
@settings(max_examples=40, derandomize=True)
def test_the_rhythm_finds_home_and_work_at_any_hours(start_h, length_h, seed):
    since_s, rng = TIMES_S - start_h * HOUR_S, np.random.default_rng(seed)
    working = (since_s // DAY_S % 7 < 5) & (since_s % DAY_S < length_h * HOUR_S)
    towers = np.where(working, rng.choice([3, 4], len(HOUR)), rng.choice([0, 1, 7], len(HOUR)))
    someone = person(towers, rng.random(len(HOUR)) < 0.6)
    places = places_of(someone, RecoverOptions())
    assert dict(zip(someone.tower, places.side, strict=True)) == {0: HOME, 1: HOME, 7: HOME, 3: WORK, 4: WORK}
    assert places.sureness > 0.99


@pytest.mark.parametrize("other", [2, 3, 8])
def test_the_rhythm_sees_no_workplace_in_flips_however_distant(other):
    times_s = np.arange(0, 14 * DAY_S, 600)
    flipping = Person(
        times_s, np.random.default_rng(0).integers(2, size=len(times_s)), np.array([0, other]), XY[[0, other]]
    )
    with pytest.raises(Unroutable):
        places_of(flipping, RecoverOptions())


def test_rotating_shifts_have_a_workplace():
    start_h = np.array([6, 14, 22])[TIMES_S // (5 * DAY_S)]
    someone = person(np.where(WEEKDAY & ((HOUR - start_h) % 24 < 8), 3, 0))
    assert someone.tower[list(places_of(someone, RecoverOptions()).ends)].tolist() == [0, 3]
