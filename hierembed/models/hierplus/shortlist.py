"""A step's shortlist of next places, and the evidence for each.

The shortlist holds the places in the person's recent history and those that other people most often went on to from
the current place. Everything here is a count, an age or a distance; the network learns what they are worth.
"""

import heapq
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Floats, Indices
from hierembed.data.clock import DAY_S, DAY_STARTS_S, HOUR_S, WEEKEND_FROM_HOUR
from hierembed.data.crowd import Crowd
from hierembed.models.method import MEMORY_VISITS
from hierembed.parallel.compiled import compiled, inner_loop

# Evidence for a candidate. First, sums over the person's visits to it, each visit weighted by:
(
    VISITS,  # 1
    LAST_50,  # how few visits ago it was, on three scales
    LAST_10,
    LAST_3,
    LAST_MONTH,  # how short a time ago it was, on three scales
    LAST_WEEK,
    LAST_HOURS,
    TODAY,  # whether it was since 04:00
    DAYS,  # whether it was the last of its day, lately
    AFTER_HERE,  # whether it followed the current place
    AFTER_HERE_LATELY,
    AFTER_HERE_LAST_TIMES,
    AFTER_HERE_THIS_HOUR,
    AFTER_SAME_WAY,  # whether it followed the previous place and then the current one
    AFTER_NEARBY,
    SOON_AFTER_HERE,  # whether it came two or three visits after the current place
    AFTER_PREVIOUS,
    BEFORE_HERE,
    AFTER_THIS_HOUR,  # whether it followed a visit at about this hour
    AFTER_THIS_HOUR_AND_DAY,
    IN_COMING_HOURS,  # whether its hour of the day is just ahead
    FIRST_AFTER_NOW,  # whether it was the first visit after this time of some day
    IN_COMING_DAY,  # whether its hour of the week is just ahead
    AFTER_BREAK,  # whether it followed a long gap
    AFTER_MINUTES,  # whether it followed a short gap
    # Then facts about the candidate itself:
    VISITS_SINCE,
    HOURS_SINCE,
    VISITS_SINCE_FIRST,
    HOURS_SINCE_FIRST,
    LAST_INTERVAL,  # hours between the last two visits
    IS_PREVIOUS,
    FROM_HERE,  # distances, in units of 200 m
    FROM_PREVIOUS,
    FROM_BASE,
    OTHER_VISITORS,
    OTHER_MOVERS,  # other people who came to it from the current place
) = range(36)
EVIDENCE = OTHER_MOVERS + 1

# The context of a step as a whole.
(
    ALL_VISITS,
    ALL_PLACES,
    RECENT_VISITS,
    VISITS_HERE,
    MOVES_FROM_HERE_LATELY,
    MOVES_AT_THIS_HOUR,
    QUICK_MOVES_FROM_HERE,  # the next visit came soon
    QUICK_MOVES_AT_THIS_HOUR,
    SKIPPED_DAYS,
    ONE_OFFS_LATELY,  # places visited once only
    ONE_OFFS_FROM_HERE,
    ONE_OFFS_AT_THIS_HOUR,
    LAST_DISTANCE,
    LAST_GAP,
    OTHERS_MOVES_FROM_HERE,
    OTHER_VISITORS_HERE,
) = range(16)
CONTEXT = OTHER_VISITORS_HERE + 1
ANCHORS = 3  # the current place, the previous one, and the base: the one most visited of late

_LATELY = (np.array([0.98, 0.9, 0.7]) ** np.arange(MEMORY_VISITS + 1)[:, None] + 1e-12).astype(np.float32)
_HOURS = np.arange(168)
_SAME_HOUR = np.exp(-0.5 * (np.minimum(_HOURS % 24, -_HOURS % 24) / 1.5) ** 2).astype(np.float32)
_COMING_HOURS = np.exp(-(_HOURS % 24) / 3).astype(np.float32)
_COMING_DAY = np.exp(-_HOURS / 16).astype(np.float32)
UNITS_PER_KM = 5


class Histories(NamedTuple):
    """Sequences as the compiled code reads them."""

    place: NDArray[np.int32]
    position: NDArray[np.int32]
    local_s: Indices
    hour_of_week: NDArray[np.int16]
    xyz_km: Floats  # [places, 3]


class Rules(NamedTuple):
    """How shortlists are drawn up."""

    most_own: int
    most_others: int
    first_slot: int  # 0 lists the current place too; 1 leaves it out, where repeats are merged
    keep_by: int  # the column of evidence that decides which own places stay when there are too many
    in_crowd: bool  # whether these histories, later visits included, are those that the crowd was counted from
    leave_person_out: bool  # false in version 1, which took one visitor from every place, visited by them or not


class Shortlists(NamedTuple):
    """The candidates of each step in turn. No number is negative."""

    counts: Indices  # [steps]
    place: Indices  # [candidates]
    evidence: Floats  # [candidates, EVIDENCE]
    context: Floats  # [steps, CONTEXT]
    anchors: Indices  # [steps, ANCHORS]: places


@compiled(nogil=True)
def shortlist(
    histories: Histories, crowd: Crowd, steps: Indices, rules: Rules, own_places: Indices, own_spans: Indices
) -> Shortlists:
    """Draw up the shortlist of each step.

    The person's own part is taken out of the crowd's counts. Left in, it would tell training where they go later.

    Args:
        histories: People's visits, as the compiled code reads them.
        crowd: Everybody's counts of visitors and moves in training.
        steps: The visits from which to predict.
        rules: How many places of each kind to list.
        own_places: `OwnPlaces.places` of these steps.
        own_spans: Their `OwnPlaces.spans`.

    Returns:
        The candidates of each step, with their evidence.
    """
    most_own, most_others, first_slot, keep_by, in_crowd, leave_person_out = rules
    room, at = 0, 0
    for step in steps:
        room += min(histories.position[step] + 1, most_own) + most_others
    counts, place = np.empty(len(steps), np.int64), np.empty(room, np.int64)
    evidence, context = np.empty((room, EVIDENCE), np.float32), np.zeros((len(steps), CONTEXT), np.float32)
    anchors = np.empty((len(steps), ANCHORS), np.int64)
    slot_of = np.zeros(len(histories.xyz_km), np.int16)  # 1 + the place's row in `rows`, or 0
    listed = np.empty(MEMORY_VISITS + most_others + 1, np.int64)
    rows, went = np.empty((len(listed), EVIDENCE), np.float32), np.zeros(len(histories.xyz_km), np.bool_)
    for n, step in enumerate(steps):
        own = _recall(histories, step, slot_of, listed, rows, context[n])
        anchors[n, 0], anchors[n, 1] = listed[0], listed[min(1, own - 1)]
        anchors[n, 2] = listed[rows[:own, LAST_50].argmax()]
        count = own
        if most_others and listed[0] < len(crowd.visitors):
            _mark_moves(histories, step, in_crowd, went, True)
            count = _ask_crowd(histories, crowd, went, most_others, own, slot_of, listed, rows, context[n])
            _mark_moves(histories, step, in_crowd, went, False)
        least = _kth_largest(rows[first_slot:own, keep_by], most_own) if own - first_slot > most_own > 0 else 0.0
        start = at
        for slot in range(first_slot, count):
            if slot >= own or (at - start < most_own and rows[slot, keep_by] >= least):
                is_visitor = slot < own or not leave_person_out or _holds(own_places, own_spans[n], listed[slot])
                _locate(histories, crowd, listed[slot], is_visitor, anchors[n], rows[slot])
                place[at] = listed[slot]
                for column in range(EVIDENCE):
                    evidence[at, column] = rows[slot, column]
                at += 1
        counts[n] = at - start
        for slot in range(count):
            slot_of[listed[slot]] = 0
    return Shortlists(counts, place[:at], evidence[:at], context, anchors)


@inner_loop()
def _kth_largest(values: Floats, k: int) -> float:
    """Through a heap, because Numba takes seconds to compile a sort."""
    largest = [-np.inf] * k
    for value in values:
        heapq.heappushpop(largest, np.float64(value))
    return largest[0]


@inner_loop(fastmath=True, _nrt=False)
def squared_km(xyz_km: Floats, a: int, b: int) -> float:
    """Measure the straight distance between two places.

    Args:
        xyz_km: Where the places are, [places, 3].
        a: One place.
        b: The other.

    Returns:
        The square of the distance in kilometres.
    """
    x, y, z = xyz_km[a, 0] - xyz_km[b, 0], xyz_km[a, 1] - xyz_km[b, 1], xyz_km[a, 2] - xyz_km[b, 2]
    return float(x * x + y * y + z * z)


@inner_loop(fastmath=True, _nrt=False)
def _recall(
    histories: Histories, step: int, slot_of: NDArray[np.int16], listed: Indices, rows: Floats, context: Floats
) -> int:
    """Walk back through the person's visits. Lists their places, latest first, and returns how many there are."""
    place, local_s, hour, xyz_km = histories.place, histories.local_s, histories.hour_of_week, histories.xyz_km
    first = step - min(histories.position[step], MEMORY_VISITS - 1)
    here, previous, now_s = place[step], place[step - 1] if step > first else -1, local_s[step]
    count, last_times, hours_today = 0, 1.0, (now_s - DAY_STARTS_S) % DAY_S / HOUR_S
    for visit in range(step, first - 1, -1):
        age, hours = step - visit, max(now_s - local_s[visit], 0) / HOUR_S
        if slot_of[place[visit]] == 0:
            listed[count], slot_of[place[visit]] = place[visit], count + 1
            rows[count] = 0
            rows[count, VISITS_SINCE], rows[count, HOURS_SINCE], rows[count, IS_PREVIOUS] = age, hours, age == 1
            count += 1
        at, lately = slot_of[place[visit]] - 1, _LATELY[age, 0]
        ahead = (hour[visit] - hour[step] + 168) % 168
        if rows[at, VISITS] == 1:
            rows[at, LAST_INTERVAL] = max(hours - rows[at, HOURS_SINCE], 0)
        rows[at, DAYS] += lately * (rows[at, VISITS] == 0 or hours - rows[at, HOURS_SINCE_FIRST] > 16)
        rows[at, VISITS] += 1
        rows[at, VISITS_SINCE_FIRST], rows[at, HOURS_SINCE_FIRST] = age, hours
        for scale in range(3):
            rows[at, LAST_50 + scale] += _LATELY[age, scale]
        rows[at, LAST_MONTH] += 1 / (1 + (hours / 720) ** 2)
        rows[at, LAST_WEEK] += 1 / (1 + (hours / 120) ** 2)
        rows[at, LAST_HOURS] += 1 / (1 + (hours / 8) ** 4)
        rows[at, TODAY] += hours <= hours_today
        rows[at, IN_COMING_HOURS] += _COMING_HOURS[ahead]
        rows[at, IN_COMING_DAY] += _COMING_DAY[ahead]
        rows[at, BEFORE_HERE] += visit < step and place[visit + 1] == here
        if visit == first:
            break

        before, gap_s = place[visit - 1], local_s[visit] - local_s[visit - 1]
        same_hour, quick = _SAME_HOUR[(hour[visit - 1] - hour[step] + 168) % 168], lately * (gap_s < 3 * HOUR_S)
        rows[at, AFTER_THIS_HOUR] += same_hour
        if (hour[visit - 1] >= WEEKEND_FROM_HOUR) == (hour[step] >= WEEKEND_FROM_HOUR):
            rows[at, AFTER_THIS_HOUR_AND_DAY] += same_hour * lately
        rows[at, FIRST_AFTER_NOW] += lately * ((now_s + 600 - local_s[visit - 1]) % DAY_S < gap_s)
        rows[at, AFTER_BREAK] += lately * (gap_s > 6 * HOUR_S)
        rows[at, AFTER_MINUTES] += lately * (gap_s < HOUR_S)
        rows[at, AFTER_PREVIOUS] += before == previous
        rows[at, AFTER_NEARBY] += lately / (1 + squared_km(xyz_km, before, here))
        context[QUICK_MOVES_AT_THIS_HOUR] += quick * same_hour
        context[SKIPPED_DAYS] += lately * (gap_s > DAY_S)
        if before == here:
            rows[at, AFTER_HERE] += 1
            rows[at, AFTER_HERE_LATELY] += lately
            rows[at, AFTER_HERE_LAST_TIMES] += last_times
            rows[at, AFTER_HERE_THIS_HOUR] += same_hour
            rows[at, AFTER_SAME_WAY] += visit - 2 >= first and place[visit - 2] == previous
            context[QUICK_MOVES_FROM_HERE] += quick
            last_times = max(last_times * 0.7, 1e-9)
        elif (visit - 2 >= first and place[visit - 2] == here) or (visit - 3 >= first and place[visit - 3] == here):
            rows[at, SOON_AFTER_HERE] += lately
    context[ALL_VISITS], context[ALL_PLACES], context[VISITS_HERE] = step - first, count, rows[0, VISITS] - 1
    if previous >= 0:
        context[LAST_DISTANCE] = UNITS_PER_KM * np.sqrt(squared_km(xyz_km, previous, here))
        context[LAST_GAP] = max(now_s - local_s[step - 1], 0) / 600
    _summarise(rows[:count], context)
    return count


@inner_loop(fastmath=True, _nrt=False)
def _summarise(rows: Floats, context: Floats) -> None:
    for at in range(len(rows)):
        context[RECENT_VISITS] += rows[at, LAST_HOURS]
        context[MOVES_FROM_HERE_LATELY] += rows[at, AFTER_HERE_LATELY]
        context[MOVES_AT_THIS_HOUR] += rows[at, AFTER_THIS_HOUR]
        if rows[at, VISITS] == 1:
            context[ONE_OFFS_LATELY] += rows[at, LAST_10]
            context[ONE_OFFS_FROM_HERE] += rows[at, AFTER_HERE]
            context[ONE_OFFS_AT_THIS_HOUR] += rows[at, AFTER_THIS_HOUR]


@inner_loop(fastmath=True, _nrt=False)
def _mark_moves(histories: Histories, step: int, in_crowd: bool, went: NDArray[np.bool_], mark: bool) -> None:
    """Mark the places where this person is among the crowd's movers from here."""
    end = min(step + MEMORY_VISITS, len(histories.place) - 1) if in_crowd else step
    for visit in range(step - min(histories.position[step], MEMORY_VISITS), end):
        if histories.position[visit + 1] == 0:
            break
        if histories.place[visit] == histories.place[step]:
            went[histories.place[visit + 1]] = mark


@inner_loop()
def _ask_crowd(
    histories: Histories,
    crowd: Crowd,
    went: NDArray[np.bool_],
    most: int,
    own: int,
    slot_of: NDArray[np.int16],
    listed: Indices,
    rows: Floats,
    context: Floats,
) -> int:
    """Note others' moves from here, and list the `most` common that are new to this person, the nearer first."""
    here, count = listed[0], own
    merit = np.zeros(most)
    for move in range(crowd.starts[here], crowd.starts[here + 1]):
        there = crowd.next_place[move]
        others = crowd.movers[move] - went[there]
        context[OTHERS_MOVES_FROM_HERE] += others
        if slot_of[there]:
            rows[slot_of[there] - 1, OTHER_MOVERS] = others
        elif others > 0:
            value = others + 1 / (2 + squared_km(histories.xyz_km, there, here))
            weakest = np.argmin(merit).item()
            if value > merit[weakest]:
                merit[weakest], listed[own + weakest] = value, there
                count = max(count, own + weakest + 1)
    for slot in range(own, count):
        rows[slot] = 0
        rows[slot, OTHER_MOVERS] = np.floor(merit[slot - own])
    context[OTHER_VISITORS_HERE] = crowd.visitors[here] - 1
    return count


@inner_loop(fastmath=True, _nrt=False)
def _locate(histories: Histories, crowd: Crowd, place: int, is_visitor: bool, anchors: Indices, row: Floats) -> None:
    for anchor in range(ANCHORS):
        row[FROM_HERE + anchor] = UNITS_PER_KM * np.sqrt(squared_km(histories.xyz_km, place, anchors[anchor]))
    if place < len(crowd.visitors):
        row[OTHER_VISITORS] = crowd.visitors[place] - is_visitor


@inner_loop(_nrt=False)
def _holds(own_places: Indices, span: Indices, place: int) -> bool:
    found = False
    for at in range(span[0], span[-1]):
        found |= own_places[at] == place
    return found
