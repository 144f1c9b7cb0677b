"""A person's tower groups, home and workplace (sections 4.1.1 and 4.1.2 of the paper)."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from commute.arrays import Array
from commute.options import HOME_HOURS, WORK_HOURS, RecoverOptions
from commute.people.records import DAY_S, HOUR_S, Person, within
from commute.people.status import Status, Unroutable
from hierembed.parallel.compiled import compiled

HOME, WORK, ELSEWHERE = 0, 1, -1
FEWEST_RECORDS = 6
FLIP_M = 2500.0  # a phone at rest may use a tower this far from its usual one
CONTRAST = 3.0  # a place's towers have this many times the share of its hours that they have of the other place's
LEAST_SHARE = 0.2  # of the records in its hours, for a place to count
LEAST_TOWER_SHARE = 0.03  # of a place's records, for a tower to be one of its own


@dataclass(frozen=True, eq=False)
class Places:
    """Arrays over a person's towers."""

    records: Array
    leader: Array  # the tower that leads each tower's group
    side: Array  # HOME or WORK for a tower that the phone uses while resting there, else ELSEWHERE
    ends: tuple[int, int]  # the leaders of the home and work groups
    sureness: float = 1.0  # below 1 where a third place rivals home or work


@compiled
def leader_clusters(xy: Array, heaviest_first: Array, radius_m: float) -> Array:
    """Group points as the paper does: the heaviest point not yet in a group takes all free points around it.

    Args:
        xy: The points.
        heaviest_first: Their numbers, in falling order of weight.
        radius_m: How far a group reaches from its leader.

    Returns:
        Each point's leader.
    """
    leader = np.full(len(xy), -1)
    for first in heaviest_first:
        if leader[first] < 0:
            for other in range(len(xy)):
                apart_m2 = (xy[other, 0] - xy[first, 0]) ** 2 + (xy[other, 1] - xy[first, 1]) ** 2
                if leader[other] < 0 and apart_m2 <= radius_m**2:
                    leader[other] = first
    return leader


def group_towers(person: Person, radius_m: float) -> tuple[Array, Array]:
    """Group a person's towers around the most used ones.

    Args:
        person: One person's records.
        radius_m: How far a group reaches from its leader.

    Returns:
        Each tower's number of records, and its leader.
    """
    records = np.bincount(person.seen)
    return records, leader_clusters(person.xy, np.argsort(-records, kind="stable"), float(radius_m))


def find_places(person: Person, options: RecoverOptions) -> Places:
    """Find home and work from fixed hours, as the paper does.

    Home is the group with most records in the home hours. Work is that of the work hours, leaving home's towers aside.

    Args:
        person: One person's records.
        options: The settings of the run.

    Raises:
        Unroutable: if there are no two such places, or it is unclear which is which.
    """
    check_enough(person, options)
    night = _shares(person, options.home_hours or HOME_HOURS, Status.NO_HOME)
    day = _shares(person, options.work_hours or WORK_HOURS, Status.NO_WORK)
    try:
        return _places(person, night, day, options)
    except Unroutable as reason:
        if options.night_shifts and reason.status == Status.UNCLEAR_HOME_AND_WORK:
            with suppress(Unroutable):
                return _places(person, day, night, options)
        raise


def _places(person: Person, night: Array, day: Array, options: RecoverOptions) -> Places:
    """From each tower's share of the records in the hours at home, and in those at work."""
    records, leader = group_towers(person, options.cluster_radius_m)
    home = int(np.bincount(leader, night).argmax())
    work, at_work = _place(person, leader, day * (day > CONTRAST * night))
    if at_work.sum() < LEAST_SHARE or _from(person, home)[work] < max(options.min_commute_m, 1):
        raise Unroutable(_why_one_place(person, leader, night, day, options))
    at_home = night * (night > day) * (_from(person, home) < FLIP_M)
    side = np.full(len(records), ELSEWHERE)
    side[(at_home > LEAST_TOWER_SHARE * at_home.sum()) | (leader == home)] = HOME
    side[(at_work > LEAST_TOWER_SHARE * at_work.sum()) | (leader == work)] = WORK
    if living_at_work(person.time_s, side[person.seen]) > 0:
        raise Unroutable(Status.UNCLEAR_HOME_AND_WORK)
    return Places(records, leader, side, (home, work))


def check_enough(person: Person, options: RecoverOptions) -> None:
    """Raise `Unroutable` for a person with too few records in all, or on some day.

    Args:
        person: One person's records.
        options: The settings of the run.
    """
    daily = options.min_daily_records
    if not len(person.time_s) and (options.start or options.end):
        raise Unroutable(Status.NO_RECORDS_IN_PERIOD)
    if len(person.time_s) < FEWEST_RECORDS:
        raise Unroutable(Status.TOO_FEW_RECORDS if len(person.time_s) else Status.NO_USABLE_RECORDS)
    if daily and np.bincount(person.time_s // DAY_S - person.time_s[0] // DAY_S).min() < daily:
        raise Unroutable(Status.BELOW_DAILY_MINIMUM)


def _shares(person: Person, hours: tuple[float, float], if_none: Status) -> Array:
    """Each tower's share of the records in these hours."""
    counts = np.bincount(person.seen, within(person.time_s, hours))
    if not counts.any():
        raise Unroutable(if_none)
    return np.asarray(counts / counts.sum())


def _from(person: Person, tower: int) -> Array:
    return np.asarray(np.hypot(*(person.xy - person.xy[tower]).T))


def _place(person: Person, leader: Array, shares: Array) -> tuple[int, Array]:
    """The leader of the group with the largest share, and the shares of the towers around it."""
    first = int(np.bincount(leader, shares).argmax())
    return first, shares * (_from(person, first) < FLIP_M)


def _why_one_place(person: Person, leader: Array, night: Array, day: Array, options: RecoverOptions) -> Status:
    """With no place of its own for the day, a distant one for the night suggests night shifts."""
    other, shares = _place(person, leader, night * (night > CONTRAST * day))
    away = shares.sum() >= LEAST_SHARE and _from(person, other)[day.argmax()] >= max(options.min_commute_m, 1)
    return Status.UNCLEAR_HOME_AND_WORK if away else Status.HOME_EQUALS_WORK


@compiled
def living_at_work(time_s: Array, side: Array) -> int:
    """Tell whether home and work seem to be the wrong way round.

    People spend their days off at home. Where there are none, they spend most hours of the day there.

    Args:
        time_s: The time of each record.
        side: HOME, WORK or ELSEWHERE for each record.

    Returns:
        1 if the person seems to live at the place marked WORK, -1 if at the one marked HOME, and 0 if that is unclear.
    """
    days_off, hours = np.zeros(2), np.zeros(24)
    since_s, last_s, last = time_s[0], time_s[0], ELSEWHERE
    for record in range(len(time_s)):
        if side[record] == ELSEWHERE:
            continue
        hours[time_s[record] % DAY_S // HOUR_S] += 1 if side[record] == WORK else -1
        if side[record] != last or time_s[record] - last_s > 7 * HOUR_S:
            since_s = time_s[record]
        elif time_s[record] - since_s >= DAY_S:
            days_off[last] += 1
            since_s = time_s[record]
        last_s, last = time_s[record], side[record]
    if days_off[HOME] != days_off[WORK]:
        return 1 if days_off[WORK] > days_off[HOME] else -1
    lead = 0.0
    for balance in hours:
        lead += np.sign(balance)
    return int(np.sign(lead)) if abs(lead) > 4 and time_s[-1] - time_s[0] > 3 * DAY_S else 0
