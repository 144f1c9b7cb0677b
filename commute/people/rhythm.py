"""Home and work from a person's own daily rhythm, whatever their working hours are.

The place with the most time is the person's base. The other place is the one that best fills some four hours of the
day while being absent from the opposite half of the day. Days off, and the hours spent at each, say which is home.
"""

import numpy as np

from commute.arrays import Array
from commute.options import HOME_HOURS, RecoverOptions
from commute.people.places import (
    CONTRAST,
    ELSEWHERE,
    FLIP_M,
    HOME,
    LEAST_SHARE,
    LEAST_TOWER_SHARE,
    WORK,
    Places,
    check_enough,
    find_places,
    group_towers,
    living_at_work,
)
from commute.people.records import DAY_S, HOUR_S, Person, within
from commute.people.status import Status, Unroutable
from hierembed.parallel.compiled import compiled, inner, inner_loop

WINDOW_H = 4  # the shortest working day that is looked for
PLACE_M = 900.0  # the towers of one place lie within about this distance of its main one
LONGEST_SILENCE_S = 6 * HOUR_S  # the most time that the gap between two records stands for
NIGHT_ODDS = 0.7  # a place of the night is more often a second bed than a job, so it must fill its hours better
FEW_RECORDS = 4  # added to a window's records, so that a window with hardly any cannot win
FLIP_S, MOST_FLIPS = 20 * 60, 0.1  # a tower is no place of its own if a tenth of its records lie this near the base's


def places_of(person: Person, options: RecoverOptions) -> Places:
    """Find home and work by the person's rhythm, or by fixed hours if the options or the method ask for them.

    Args:
        person: One person's records.
        options: The settings of the run.

    Raises:
        Unroutable: if the records show no two such places.
    """
    if options.fixed_hours:
        return find_places(person, options)
    check_enough(person, options)
    records, leader = group_towers(person, options.cluster_radius_m)
    side, ends = _two_places(person.time_s, person.seen, person.xy, leader, max(float(options.min_commute_m), 1.0))
    if ends[WORK] < 0:
        raise Unroutable(Status.HOME_EQUALS_WORK)
    at = side[person.seen]
    if (living_at_work(person.time_s, at) or _nights_at_work(person.time_s, at)) > 0:
        side, ends = np.where(side == ELSEWHERE, ELSEWHERE, WORK - side), ends[::-1]
    rivals = _rivals(person.time_s, person.seen, person.xy, side, ends.copy())
    sureness = 1 / (1 + 2 * rivals**4).prod()  # a third with an equal rival; hardly less than 1 with a weak one
    return Places(records, leader, side, (int(ends[HOME]), int(ends[WORK])), float(sureness))


def _nights_at_work(time_s: Array, side: Array) -> int:
    """Above 0 if more of the nights' records were made at the place marked WORK than at the one marked HOME."""
    nights = side[within(time_s, HOME_HOURS)]
    return int((nights == WORK).sum() - (nights == HOME).sum())


@inner
def _apart_m(xy: Array, one: int, other: int) -> float:
    return np.sqrt((xy[one, 0] - xy[other, 0]) ** 2 + (xy[one, 1] - xy[other, 1]) ** 2)  # type: ignore[no-any-return]


@inner_loop()
def _heaviest_place(xy: Array, weight: Array) -> tuple[int, float]:
    """The tower with the most weight on and around it, and that weight. The tower is -1 if all weights are 0."""
    best, most, least = -1, 0.0, 0.0
    for each in weight:
        least = max(least, 0.3 * each)
    for tower in range(len(weight)):
        if weight[tower] > least:
            around = 0.0
            for other in range(len(weight)):
                if weight[other]:
                    around += weight[other] / (1 + (_apart_m(xy, tower, other) / PLACE_M) ** 4)
            if around + 0.5 * weight[tower] > most + 0.5 * weight[best] * (best >= 0):
                best, most = tower, around
    return best, most


@inner_loop()
def _shares(by_hour: Array, hours: Array) -> tuple[Array, float]:
    """Each tower's share of the records in the marked hours of the day, and the number of those records."""
    shares, total = np.zeros(by_hour.shape[1]), 0.0
    for hour in range(24):
        if hours[hour]:
            for tower in range(len(shares)):
                shares[tower] += by_hour[hour, tower]
    for count in shares:
        total += count
    for tower in range(len(shares)):
        shares[tower] /= max(total, 1.0)
    return shares, total


@inner_loop()
def _away(by_hour: Array, hours: Array, other_hours: Array, distant: Array) -> tuple[Array, Array, float]:
    """The shares in `hours` of the towers that belong to them, all shares in the other hours, and the records."""
    (during, records), (otherwise, other_records) = _shares(by_hour, hours), _shares(by_hour, other_hours)
    for tower in range(len(during)):
        during[tower] *= distant[tower] or (other_records > 0 and during[tower] > CONTRAST * otherwise[tower])
    return during, otherwise, records


@inner_loop()
def _without_edges(hours: Array) -> Array:
    """The marked hours less those at either end, in which the trips are made; all of them if too few would be left."""
    inner_hours, count = np.empty(24, np.bool_), 0
    for hour in range(24):
        inner_hours[hour] = hours[hour - 1] and hours[hour] and hours[(hour + 1) % 24]
        count += inner_hours[hour]
    return inner_hours if count >= 2 * WINDOW_H else hours


@inner_loop()
def _base(time_s: Array, seen: Array, xy: Array) -> tuple[int, Array]:
    """The tower of the place with the most time, and which towers are too distant for a phone resting there."""
    spent_s, flips, distant = np.zeros(len(xy)), np.zeros(len(xy)), np.zeros(len(xy), np.bool_)
    for record in range(1, len(seen)):
        gap_s = min(time_s[record] - time_s[record - 1], LONGEST_SILENCE_S) + 1
        spent_s[seen[record]] += gap_s
        spent_s[seen[record - 1]] += gap_s
    base = _heaviest_place(xy, spent_s)[0]
    for tower in range(len(xy)):
        distant[tower] = _apart_m(xy, base, tower) > FLIP_M
    for record in range(1, len(seen)):
        flips[seen[record]] -= MOST_FLIPS
        if distant[seen[record]] != distant[seen[record - 1]] and time_s[record] - time_s[record - 1] < FLIP_S:
            flips[seen[record]] += 1
    for tower in range(len(xy)):
        distant[tower] &= flips[tower] < 0
    return base, distant


@compiled
def _two_places(time_s: Array, seen: Array, xy: Array, leader: Array, least_m: float) -> tuple[Array, Array]:
    """Each tower's side, with the base as HOME, and the leaders of both places; WORK's is -1 if there is none."""
    by_hour, side, ends = np.zeros((24, len(xy))), np.full(len(xy), ELSEWHERE), np.full(2, -1)
    for record in range(len(seen)):
        by_hour[time_s[record] % DAY_S // HOUR_S, seen[record]] += 1
    base, distant = _base(time_s, seen, xy)
    hours, other_hours, filled = np.empty(24, np.bool_), np.empty(24, np.bool_), np.zeros(24)
    best, other, own = 0.0, -1, np.zeros(len(xy))
    for start in range(24):
        for hour in range(24):
            hours[hour], other_hours[hour] = (hour - start) % 24 < WINDOW_H, 8 <= (hour - start) % 24 < 20
        during, _, records = _away(by_hour, hours, other_hours, distant)
        tower, share = _heaviest_place(xy, during)
        score = share * records / (records + FEW_RECORDS) * (1.0 if 6 <= start <= 17 else NIGHT_ODDS)
        if score > best and _apart_m(xy, base, tower) >= least_m:
            best, other, own = score, tower, during
    if other < 0:
        return side, ends
    fullest, emptiest = 0.0, 1.0
    for hour in range(24):
        records = 1.0
        for tower in range(len(xy)):
            records += by_hour[hour, tower]
            filled[hour] += by_hour[hour, tower] * (own[tower] > 0 and _apart_m(xy, other, tower) < FLIP_M)
        filled[hour] /= records
        fullest, emptiest = max(fullest, filled[hour]), min(emptiest, filled[hour])
    for hour in range(24):
        hours[hour], other_hours[hour] = filled[hour] > 0.6 * fullest, filled[hour] <= 0.2 * fullest + 0.8 * emptiest
    at_other, at_base, _ = _away(by_hour, hours, _without_edges(other_hours), distant)
    other_share, base_share = 0.0, 0.0
    for tower in range(len(xy)):
        at_other[tower] *= _apart_m(xy, other, tower) < FLIP_M
        at_base[tower] *= _apart_m(xy, base, tower) < FLIP_M and not at_other[tower]
        other_share, base_share = other_share + at_other[tower], base_share + at_base[tower]
    if other_share < LEAST_SHARE or leader[base] == leader[other]:
        return side, ends
    for tower in range(len(xy)):
        if at_other[tower] > LEAST_TOWER_SHARE * other_share or tower == other:
            side[tower] = WORK
        elif at_base[tower] > LEAST_TOWER_SHARE * base_share or leader[tower] == leader[base]:
            side[tower] = HOME
        elif leader[tower] == leader[other]:
            side[tower] = WORK
    ends[HOME], ends[WORK] = leader[base], leader[other]
    return side, ends


@compiled
def _rivals(time_s: Array, seen: Array, xy: Array, side: Array, ends: Array) -> Array:
    """For home and work: the records of the strongest third place in the same hours of the day, over its own."""
    by_side, weight, own, rivals = np.zeros((2, 24)), np.zeros((2, len(xy))), np.zeros(2), np.zeros(2)
    for record in range(len(seen)):
        if side[seen[record]] != ELSEWHERE:
            by_side[side[seen[record]], time_s[record] % DAY_S // HOUR_S] += 1
    for record in range(len(seen)):
        hour = time_s[record] % DAY_S // HOUR_S
        place = WORK if by_side[WORK, hour] > by_side[HOME, hour] else HOME
        weight[place, seen[record]] += 1
        own[place] += side[seen[record]] == place
    for place in range(2):
        for tower in range(len(xy)):
            weight[place, tower] *= side[tower] == ELSEWHERE and _apart_m(xy, ends[place], tower) > 1.5 * PLACE_M
        rivals[place] = _heaviest_place(xy, weight[place])[1] / (own[place] + 1)
    return rivals
