"""A person's trips between home and work, and the transfers between tower groups (section 4.1.3 of the paper)."""

import numpy as np

from commute.arrays import Array, owners, spans
from commute.people.places import ELSEWHERE, HOME, WORK, Places
from commute.people.records import DAY_S, HOUR_S, Person
from hierembed.parallel.compiled import compiled

LONGEST_GAP_S = 18 * HOUR_S  # from the last record at one place to the first at the other
SHORTEST_STAY_S = HOUR_S // 2  # a briefer visit to the other place's towers is a flip
EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


@compiled
def find_trips(time_s: Array, side: Array) -> Array:
    """Find the trips between home and work.

    Args:
        time_s: The time of each record.
        side: HOME, WORK or ELSEWHERE for each record.

    Returns:
        A row for each trip: the last record at one place, the first at the other, and the place left.
    """
    trips, count, last = np.empty((len(time_s), 3), np.int64), 0, -1
    for record in range(len(time_s)):
        if side[record] == ELSEWHERE:
            continue
        if last >= 0 and side[record] != side[last] and time_s[record] - time_s[last] <= LONGEST_GAP_S:
            returns = count > 0 and trips[count - 1, 2] == side[record]
            if returns and time_s[record] - time_s[trips[count - 1, 0]] < SHORTEST_STAY_S:
                count -= 1
            else:
                trips[count, 0], trips[count, 1], trips[count, 2] = last, record, side[last]
                count += 1
        last = record
    return trips[:count]


def group_trips(person: Person, places: Places) -> Array:
    """Return the paper's trips, which run between the home and work groups themselves, as `find_trips` does.

    Args:
        person: One person's records.
        places: Their home and workplace.
    """
    home, work = places.ends
    side = np.where(places.leader == home, HOME, np.where(places.leader == work, WORK, ELSEWHERE))
    return find_trips(person.time_s, side[person.seen])


def trajectories(trips: Array) -> tuple[Array, Array]:
    """List the records of some trips, with those at both ends.

    Args:
        trips: As `find_trips` gives them.

    Returns:
        The records, and the trip of each.
    """
    records, offsets = spans(trips[:, 0], trips[:, 1] - trips[:, 0] + 1)
    return records, owners(offsets)


def transfer_matrix(person: Person, places: Places, trips: Array) -> tuple[Array, Array, Array]:
    """Count a person's moves from one tower group to another.

    Args:
        person: One person's records.
        places: Their home and workplace.
        trips: Their trips, as `find_trips` gives them.

    Returns:
        For each move that occurs: the two groups' leaders, how often it was made, and at what mean hour.
    """
    records, trip = trajectories(trips)
    group, hour = places.leader[person.seen[records]], clock_hours(person.time_s[records])
    moves = np.flatnonzero((np.diff(trip) == 0) & (np.diff(group) != 0))
    size = len(places.leader)
    cells, cell, counts = np.unique(group[moves] * size + group[moves + 1], return_inverse=True, return_counts=True)
    hours = np.bincount(cell, (hour[moves] + hour[moves + 1]) / 2) / counts
    return np.column_stack(np.divmod(cells, size)), counts, hours


def clock_hours(time_s: Array) -> Array:
    """Return hours of the day that can be averaged: each is shifted by 24 if that brings it nearer the others.

    Args:
        time_s: Local seconds since 1970.
    """
    angle = time_s % DAY_S * (2 * np.pi / DAY_S)
    mean = np.arctan2(np.sin(angle).sum(), np.cos(angle).sum())
    return np.asarray((mean + (angle - mean + np.pi) % (2 * np.pi) - np.pi) * (12 / np.pi))


def days_used(person: Person, trips: Array) -> int:
    """Return the number of days with a trip to work.

    Args:
        person: One person's records.
        trips: Their trips, as `find_trips` gives them.
    """
    return len(set((person.time_s[trips[trips[:, 2] == HOME, 1]] // DAY_S).tolist()))


@compiled
def commute_rate(time_s: Array, side: Array) -> float:
    """Return the share of weekdays spent at work, among those with a record in the usual working hours.

    It is NaN if there is no such weekday. A night shift belongs to the day on which it starts.

    Args:
        time_s: The time of each record.
        side: HOME, WORK or ELSEWHERE for each record.
    """
    by_hour, east, north = np.zeros((2, 24)), 0.0, 0.0
    for record in range(len(time_s)):
        by_hour[int(side[record] == WORK), time_s[record] % DAY_S // HOUR_S] += 1
    fullest = 0.0
    for hour in range(24):
        east, north = (
            east + by_hour[1, hour] * np.sin(hour * np.pi / 12),
            north + by_hour[1, hour] * np.cos(hour * np.pi / 12),
        )
        by_hour[0, hour] = by_hour[1, hour] / (by_hour[0, hour] + by_hour[1, hour] + 1)
        fullest = max(fullest, by_hour[0, hour])
    day_starts_s = int((np.arctan2(east, north) * 12 / np.pi - 4) % 24 - 8) * HOUR_S
    known, worked, last_known, last_worked = 0, 0, np.iinfo(np.int64).min, np.iinfo(np.int64).min
    for record in range(len(time_s)):
        day = (time_s[record] - day_starts_s) // DAY_S
        if (day + EPOCH_WEEKDAY) % 7 < 5 and by_hour[0, time_s[record] % DAY_S // HOUR_S] > 0.6 * fullest:
            known, last_known = known + (day != last_known), day
            if side[record] == WORK:
                worked, last_worked = worked + (day != last_worked), day
    return worked / known if known else np.nan
