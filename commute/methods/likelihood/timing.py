"""When a person travels, and so which records were made on the way.

A trip leaves at a time drawn around the person's usual one and lasts about the person's usual duration. Before it the
phone uses the towers of one place, after it those of the other, and during it those in between, in order.
"""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.inlining import inlined
from commute.people.places import HOME, WORK
from commute.people.records import DAY_S, HOUR_S
from hierembed.parallel.compiled import compiled, inner_loop

DEPARTURES = 12  # the times tried for each trip
SETTLED_S = 45 * 60  # a record this long before or after a trip's bounds was made at rest
NEAREST_RECORDS = 8  # how many records either side of a trip's bounds may have been made on the way
ODD_TIME, ODD_TRIP = 0.1, 0.03  # shares of trips at an unusual time, and with a stop on the way
ODD_TRIP_S = 900.0  # about how closely the records of a trip with a stop fix its departure
WIDEST_RANGE_S = 3 * HOUR_S  # of the departures tried for one trip
VOTE_S = 600
RARE = 0.003  # a tower with a lower chance at rest is not one of the place's


class Towers(NamedTuple):
    """What each of a person's towers says about where the phone is."""

    rest: Array  # (2, towers) its chance at home and at work
    progress: Array  # (towers,) 0 at home to 1 at work
    passed: float  # about how many towers a trip passes
    blur: float  # the error of `progress`
    reach: float  # the share of a trip over which the towers of the place at one end fade out


class Timing(NamedTuple):
    """When a person's trips in one direction are made."""

    middle_s: float  # the usual time of day at which half the way is done
    middle_sd_s: float  # its standard error
    log_chance: Array  # (durations,) the log likelihood of each duration tried
    moving: Array  # (records,) the chance that each was made on one of these trips, if that went straight there
    trip: Array  # (records,) which


@compiled
def resting_counts(time_s: Array, seen: Array, side: Array, trips: Array) -> Array:
    """Count the records made at rest: those between two on a place's towers, well clear of any trip.

    Args:
        time_s: The time of each record.
        seen: The tower of each record.
        side: HOME, WORK or ELSEWHERE for each tower.
        trips: The person's trips.

    Returns:
        The (2, towers) counts at home and at work.
    """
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


@inlined
def _on_the_way(towers: Towers, tower: int, origin: int, elapsed: float) -> float:
    progress = towers.progress[tower] if origin == HOME else 1 - towers.progress[tower]
    error = (elapsed - progress) / towers.blur
    return 0.39 / (towers.blur * towers.passed) / (1 + error * error / 7) ** 4  # type: ignore[no-any-return]


@inlined
def _chance(
    time_s: Array, seen: Array, towers: Towers, window: Array, origin: int, leave_s: float, duration_s: float
) -> float:
    """How much likelier the records in the window are with this trip than at their own best explanation."""
    chance = 1.0
    for record in range(window[0], window[1]):
        tower, elapsed = seen[record], (time_s[record] - leave_s) / duration_s
        if 0 < elapsed < 1:
            leaving, arriving = max(1 - elapsed / towers.reach, 0.0), max(1 - (1 - elapsed) / towers.reach, 0.0)
            fits = leaving * towers.rest[origin, tower] + arriving * towers.rest[WORK - origin, tower]
            fits += (1 - leaving - arriving) * _on_the_way(towers, tower, origin, elapsed)
        else:
            fits = towers.rest[origin if elapsed <= 0 else WORK - origin, tower]
            if -0.3 < elapsed < 1.5:
                fits += 0.1 * _on_the_way(towers, tower, origin, elapsed)
        chance *= (fits + 1e-4) / max(towers.rest[HOME, tower], towers.rest[WORK, tower], 1 / towers.passed)
    return chance


@inlined
def _departure_density(leave_s: float, usual_s: float, spread_s: float) -> tuple[float, float]:
    """The density of a departure time, and its distance from the usual one."""
    off_s = leave_s - usual_s
    off_s -= DAY_S * np.floor(off_s / DAY_S + 0.5)
    bell = 1 / (1 + (off_s / spread_s) ** 2 / 7)
    return (1 - ODD_TIME) * 0.385 / spread_s * (bell * bell) ** 2 + ODD_TIME / (8 * HOUR_S), off_s


@inlined
def _window(time_s: Array, first: int, last: int, margin_s: float) -> tuple[int, int]:
    """The records that may have been made on a trip with these bounds."""
    start, end = first, last + 1
    while start > max(first - NEAREST_RECORDS, 0) and time_s[start - 1] > time_s[first] - margin_s:
        start -= 1
    while end < min(last + NEAREST_RECORDS, len(time_s)) and time_s[end] < time_s[last] + margin_s:
        end += 1
    return start, end


@inlined
def _share_moving(weight: Array, leave_s: Array, trip: int, time_s: int, durations_s: Array, surely: bool) -> float:
    """The posterior chance that a trip went straight there and was under way at this time, as it `surely` may be."""
    share = 0.0
    for slow in range(len(durations_s)):
        for tried in range(DEPARTURES):
            elapsed_s = time_s - leave_s[slow, trip, tried]
            share += weight[slow, trip, tried] * (surely or 0 < elapsed_s < durations_s[slow])
    return share


@compiled
def time_trips(
    time_s: Array, seen: Array, towers: Towers, trips: Array, durations_s: Array, log_prior: Array
) -> Timing:
    """Fit the usual time of trips that all leave the same place, and weigh the durations that they may have.

    Args:
        time_s: The time of each record.
        seen: The tower of each record.
        towers: What each tower says about where the phone is.
        trips: The trips, as `find_trips` gives them.
        durations_s: The durations to try, in rising order.
        log_prior: The log prior of each.

    Returns:
        The usual time, the likelihood of each duration, and the records made on the way.
    """
    usual_s = _usual_middle(time_s, trips)
    origin, count, margin_s = trips[0, 2], len(trips), 0.25 * durations_s[-1]
    windows, leave_s = np.empty((count, 2), np.int64), np.empty((len(durations_s), count, DEPARTURES))
    chance, odd = np.empty_like(leave_s), np.empty(count)
    for trip in range(count):
        first, last = trips[trip, 0], trips[trip, 1]
        windows[trip, 0], windows[trip, 1] = _window(time_s, first, last, margin_s)
        odd[trip] = max(ODD_TRIP * 0.4 ** (last - first - 1), 1e-250) * ODD_TRIP_S / (8 * HOUR_S)
        for slow, duration_s in enumerate(durations_s):
            early_s = max(time_s[first] - 0.6 * duration_s, time_s[last - 1] - 1.4 * duration_s)
            late_s = min(time_s[last] - 0.4 * duration_s, time_s[first + 1] + 0.2 * duration_s)
            early_s, late_s = _near_usual(early_s, late_s, usual_s - duration_s / 2)
            step_s = max(late_s - early_s, 0.0) / DEPARTURES
            for tried in range(DEPARTURES):
                leave = leave_s[slow, trip, tried] = early_s + (tried + 0.5) * step_s
                fits = _chance(time_s, seen, towers, windows[trip], origin, leave, duration_s) if step_s else 0.0
                chance[slow, trip, tried] = step_s * fits
    weight, usual_s, usual_sd_s, log_chance = _fit_habit(leave_s, chance, odd, durations_s, log_prior, usual_s)
    moving, of_trip = np.zeros(len(seen)), np.zeros(len(seen), np.int64)
    for trip in range(count):
        for record in range(windows[trip, 0], windows[trip, 1]):
            resting = max(towers.rest[HOME, seen[record]], towers.rest[WORK, seen[record]]) > RARE
            surely = trips[trip, 0] < record < trips[trip, 1] and not resting
            share = _share_moving(weight, leave_s, trip, time_s[record], durations_s, surely)
            if share > moving[record]:
                moving[record], of_trip[record] = share, trip
    return Timing(usual_s % DAY_S, usual_sd_s, log_chance, moving, of_trip)


@inlined
def _near_usual(early_s: float, late_s: float, usual_s: float) -> tuple[float, float]:
    """The part of a long range of departures that is nearest the usual time of day."""
    if late_s - early_s <= WIDEST_RANGE_S:
        return early_s, late_s
    usual_s += DAY_S * np.floor(((early_s + late_s) / 2 - usual_s) / DAY_S + 0.5)
    early_s = min(max(usual_s - WIDEST_RANGE_S / 2, early_s), late_s - WIDEST_RANGE_S)
    return early_s, early_s + WIDEST_RANGE_S


@inner_loop()
def _usual_middle(time_s: Array, trips: Array) -> float:
    """The time of day, in seconds, that lies within the bounds of most trips. Short trips count for more."""
    votes, best = np.zeros(DAY_S // VOTE_S), 0
    for trip in range(len(trips)):
        first, last = time_s[trips[trip, 0]] // VOTE_S - 2, time_s[trips[trip, 1]] // VOTE_S + 2
        for slot in range(first, last + 1):
            inside = min(slot - first + 1, last - slot + 1)
            votes[slot % len(votes)] += min(inside, 4) + 2 * inside / (last - first)
    for slot in range(len(votes)):
        best = slot if votes[slot] > votes[best] else best
    return (best + 0.5) * VOTE_S


@inlined
def _expect(
    leave_s: Array, chance: Array, odd: Array, usual_s: float, spread_s: float, weight: Array, sums: Array
) -> float:
    """For one duration: the log chance of the trips, and in `weight` each (trip, departure)'s posterior.

    `sums` gets the number of trips at about the usual time, the first two moments of their departures around it, and
    the sum of the squares of each one's mean departure.
    """
    log = sums[0] = sums[1] = sums[2] = sums[3] = 0.0
    for trip in range(len(odd)):
        total, near, mean, square = odd[trip], 1e-300, 0.0, 0.0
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
        sums[3] += mean / near * mean / total
    return log


@inner_loop()
def _fit_habit(
    leave_s: Array, chance: Array, odd: Array, durations_s: Array, log_prior: Array, usual_s: float
) -> tuple[Array, float, float, Array]:
    """Expectation-maximisation of the usual middle of the trip and its spread.

    Returns:
        The posterior over (duration, trip, departure), the usual middle and its standard error, and the log likelihood
        of each duration.
    """
    weight, spread_s, error_s, size = np.empty_like(chance), 1500.0, 0.0, len(durations_s)
    log_chance, share, sums = np.empty(size), np.empty(size), np.empty((size, 4))
    for _ in range(3):
        log_total = -np.inf
        for slow in range(size):
            leaves_s = usual_s - durations_s[slow] / 2
            log_chance[slow] = _expect(leave_s[slow], chance[slow], odd, leaves_s, spread_s, weight[slow], sums[slow])
            log_total = np.logaddexp(log_total, log_chance[slow] + log_prior[slow])
        trips, first, second, between = 1.0, 0.0, 900.0**2, 0.0
        for slow in range(size):
            share[slow] = np.exp(log_chance[slow] + log_prior[slow] - log_total)
            trips, first = trips + share[slow] * sums[slow, 0], first + share[slow] * sums[slow, 1]
            second, between = second + share[slow] * sums[slow, 2], between + share[slow] * sums[slow, 3]
        variance = max(second / trips - (first / trips) ** 2, 300.0**2)
        telling = max(trips - (second - between) / variance, 0.5)  # a trip between distant records tells little
        usual_s += first / max(telling, trips / 2)
        spread_s, error_s = 0.85 * np.sqrt(variance), np.sqrt(variance / telling)
    for slow in range(size):
        for trip in range(len(odd)):
            for tried in range(DEPARTURES):
                weight[slow, trip, tried] *= share[slow]
    return weight, usual_s, error_s, log_chance
