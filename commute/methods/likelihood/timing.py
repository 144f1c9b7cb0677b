"""When a person travels, and so which records were made on the way.

A trip leaves at a time drawn around the person's usual one and lasts about the person's usual duration. Before it the
phone uses the towers of one place, after it those of the other, and during it those in between, in order.
"""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.people.places import HOME, WORK
from commute.people.records import DAY_S, HOUR_S
from hierembed.parallel.compiled import compiled, inner

SLOWNESS = np.array([0.65, 1.0, 1.5, 2.25, 3.4])  # the durations tried, as multiples of a brisk drive's
SLOWNESS_LOG_PRIOR = -0.5 * (np.log(SLOWNESS / 1.6) / 0.5) ** 2
DEPARTURES = 12  # the times tried for each trip
SETTLED_S = 45 * 60  # a record this long before or after a trip's bounds was made at rest
NEAREST_RECORDS = 8  # how many records either side of a trip's bounds may have been made on the way
ODD_TIME, ODD_TRIP = 0.1, 0.03  # shares of trips at an unusual time, and with a stop on the way


class Towers(NamedTuple):
    """What each of a person's towers says about where the phone is."""

    rest: Array  # (2, towers) its chance at home and at work
    progress: Array  # (towers,) 0 at home to 1 at work
    passed: float  # about how many towers a trip passes
    blur: float  # the error of `progress`


class Timing(NamedTuple):
    departure_h: float
    duration_s: float
    moving: Array  # (records,) the chance that each was made on one of these trips, if that went straight there
    trip: Array  # (records,) which


@compiled
def resting_counts(time_s: Array, seen: Array, side: Array, trips: Array) -> Array:
    """(2, towers) the records at home and at work that lie between two on that place's towers, well clear of trips."""
    counts, last, trip = np.zeros((2, len(side))), -1, 0
    for record in range(len(seen)):
        place = side[seen[record]]
        if place < 0:
            continue
        counts[place, seen[record]] += 1e-3
        while trip < len(trips) and time_s[trips[trip, 1]] + SETTLED_S < time_s[max(last, 0)]:
            trip += 1
        clear = trip == len(trips) or time_s[record] < time_s[trips[trip, 0]] - SETTLED_S
        if last >= 0 and clear and side[seen[last]] == place and record - last <= 3:
            for between in range(last + 1, record + 1):
                counts[place, seen[between]] += 1
        last = record
    return counts


@inner
def _on_the_way(towers: Towers, tower: int, origin: int, elapsed: float) -> float:
    progress = towers.progress[tower] if origin == HOME else 1 - towers.progress[tower]
    error = (elapsed - progress) / towers.blur
    return 0.39 / (towers.blur * towers.passed) / (1 + error * error / 7) ** 4  # type: ignore[no-any-return]


@inner
def _chance(
    time_s: Array, seen: Array, towers: Towers, window: Array, origin: int, leave_s: float, duration_s: float
) -> float:
    """How much likelier the records in the window are with this trip than at their own best explanation."""
    chance = 1.0
    for record in range(window[0], window[1]):
        tower, elapsed = seen[record], (time_s[record] - leave_s) / duration_s
        if 0 < elapsed < 1:
            fits = _on_the_way(towers, tower, origin, elapsed)
        else:
            fits = towers.rest[origin if elapsed <= 0 else WORK - origin, tower]
            if -0.3 < elapsed < 1.5:
                fits += 0.1 * _on_the_way(towers, tower, origin, elapsed)
        chance *= (fits + 1e-4) / max(towers.rest[HOME, tower], towers.rest[WORK, tower], 1 / towers.passed)
    return chance


@inner
def _departure_density(leave_s: float, usual_s: float, spread_s: float) -> tuple[float, float]:
    """The density of a departure time, and its distance from the usual one."""
    off_s = leave_s - usual_s
    off_s -= DAY_S * np.floor(off_s / DAY_S + 0.5)
    bell = 1 / (1 + (off_s / spread_s) ** 2 / 7)
    return (1 - ODD_TIME) * 0.385 / spread_s * (bell * bell) ** 2 + ODD_TIME / (8 * HOUR_S), off_s


@inner
def _window(time_s: Array, first: int, last: int, brisk_s: float) -> tuple[int, int]:
    """The records that may have been made on a trip with these bounds."""
    start, end = first, last + 1
    while start > max(first - NEAREST_RECORDS, 0) and time_s[start - 1] > time_s[first] - brisk_s:
        start -= 1
    while end < min(last + NEAREST_RECORDS, len(time_s)) and time_s[end] < time_s[last] + brisk_s:
        end += 1
    return start, end


@inner
def _share_moving(weight: Array, leave_s: Array, trip: int, time_s: int, brisk_s: float, surely: bool) -> float:
    """The posterior chance that a trip went straight there and was under way at this time, as it `surely` may be."""
    share = 0.0
    for slow in range(len(SLOWNESS)):
        for tried in range(DEPARTURES):
            elapsed_s = time_s - leave_s[slow, trip, tried]
            share += weight[slow, trip, tried] * (surely or 0 < elapsed_s < SLOWNESS[slow] * brisk_s)
    return share


@compiled
def time_trips(time_s: Array, seen: Array, towers: Towers, trips: Array, brisk_s: float, usual_s: float) -> Timing:
    """Fit the usual departure, starting from `usual_s`, and the duration of trips that all leave the same place."""
    origin, count = trips[0, 2], len(trips)
    windows, leave_s = np.empty((count, 2), np.int64), np.empty((len(SLOWNESS), count, DEPARTURES))
    chance, odd = np.empty_like(leave_s), np.empty(count)
    for trip in range(count):
        first, last = trips[trip, 0], trips[trip, 1]
        windows[trip, 0], windows[trip, 1] = _window(time_s, first, last, brisk_s)
        odd[trip] = max(ODD_TRIP * 0.4 ** (last - first - 1), 1e-250) * brisk_s / (8 * HOUR_S)
        for slow in range(len(SLOWNESS)):
            duration_s = SLOWNESS[slow] * brisk_s
            early_s = max(time_s[first] - 0.6 * duration_s, time_s[last - 1] - 1.4 * duration_s)
            late_s = min(time_s[last] - 0.4 * duration_s, time_s[first + 1] + 0.2 * duration_s)
            step_s = max(late_s - early_s, 0.0) / DEPARTURES
            for tried in range(DEPARTURES):
                leave = leave_s[slow, trip, tried] = early_s + (tried + 0.5) * step_s
                fits = _chance(time_s, seen, towers, windows[trip], origin, leave, duration_s) if step_s else 0.0
                chance[slow, trip, tried] = step_s * fits
    weight, usual_s, slowness = _fit_habit(leave_s, chance, odd, usual_s)
    moving, of_trip = np.zeros(len(seen)), np.zeros(len(seen), np.int64)
    for trip in range(count):
        for record in range(windows[trip, 0], windows[trip, 1]):
            resting = max(towers.rest[HOME, seen[record]], towers.rest[WORK, seen[record]]) > 0
            surely = trips[trip, 0] < record < trips[trip, 1] and not resting
            share = _share_moving(weight, leave_s, trip, time_s[record], brisk_s, surely)
            if share > moving[record]:
                moving[record], of_trip[record] = share, trip
    return Timing(usual_s % DAY_S / HOUR_S, slowness * brisk_s, moving, of_trip)


@inner
def _expect(
    leave_s: Array, chance: Array, odd: Array, usual_s: float, spread_s: float, weight: Array, sums: Array
) -> float:
    """For one slowness: the log chance of the trips, and in `weight` each (trip, departure)'s posterior.

    `sums` gets the number of trips at about the usual time, and the first two moments of their departures around it.
    """
    log = sums[0] = sums[1] = sums[2] = 0.0
    for trip in range(len(odd)):
        total, near, mean, square = odd[trip], 0.0, 0.0, 0.0
        for tried in range(DEPARTURES):
            density, off_s = _departure_density(leave_s[trip, tried], usual_s, spread_s)
            weight[trip, tried] = density * chance[trip, tried]
            total += weight[trip, tried]
            usual = (density - ODD_TIME / (8 * HOUR_S)) * chance[trip, tried]
            near, mean, square = near + usual, mean + usual * off_s, square + usual * off_s**2
        for tried in range(DEPARTURES):
            weight[trip, tried] /= total
        log += np.log(total)
        sums[0], sums[1], sums[2] = sums[0] + near / total, sums[1] + mean / total, sums[2] + square / total
    return log


@compiled
def _fit_habit(leave_s: Array, chance: Array, odd: Array, usual_s: float) -> tuple[Array, float, float]:
    """Expectation-maximisation of the usual departure and its spread.

    Returns:
        The posterior over (slowness, trip, departure), the usual departure, and the mean slowness.
    """
    weight, spread_s, slowness = np.empty_like(chance), 1500.0, 0.0
    share, sums = np.empty(len(SLOWNESS)), np.empty((len(SLOWNESS), 3))
    for _ in range(3):
        log_total = -np.inf
        for slow in range(len(SLOWNESS)):
            log = _expect(leave_s[slow], chance[slow], odd, usual_s, spread_s, weight[slow], sums[slow])
            share[slow] = log + SLOWNESS_LOG_PRIOR[slow]
            log_total = np.logaddexp(log_total, share[slow])
        trips, first, second, slowness = 1.0, 0.0, 900.0**2, 0.0
        for slow in range(len(SLOWNESS)):
            share[slow] = np.exp(share[slow] - log_total)
            trips, first = trips + share[slow] * sums[slow, 0], first + share[slow] * sums[slow, 1]
            second, slowness = second + share[slow] * sums[slow, 2], slowness + share[slow] * SLOWNESS[slow]
        usual_s += first / trips
        spread_s = 0.85 * np.sqrt(max(second / trips - (first / trips) ** 2, 300.0**2))
    for slow, trip, tried in np.ndindex(weight.shape):
        weight[slow, trip, tried] *= share[slow]
    return weight, usual_s, slowness
