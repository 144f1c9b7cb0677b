"""What is measured of each visit. Nothing here says where a place is or who a person is, so it holds in any city."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.clock import DAY_S, DAY_STARTS_S, HOUR_S, SATURDAY, hour_of_week
from hierembed.data.sequences import Sequences
from hierembed.models.hierplus.place_encoder.bins import Binned, classes, clock, geometric

OUTING_H = 3.0  # two visits closer in time than this belong to one outing
_LEAST_TRIP_H = 0.02  # keeps the speed between two visits of the same minute finite
_LEAST_HISTORY = 5  # added to a person's visits, so that one visit of two is no habit


class Visitors(NamedTuple):
    """Visits grouped by place, then by person. A *visitor* is one person at one place.

    Attributes:
        order: The visits, sorted by place, person and time.
        of_visit: The visitor of each visit, in the visits' own order.
        place: Each visitor's place, never decreasing.
        person: Each visitor's person.
        visits: Each visitor's number of visits.
    """

    order: NDArray[np.int64]
    of_visit: NDArray[np.int32]
    place: NDArray[np.int32]
    person: NDArray[np.int32]
    visits: NDArray[np.int32]

    @classmethod
    def of(cls, place: NDArray[np.int32], person: NDArray[np.int32]) -> "Visitors":
        """Group visits that are sorted by person, then time.

        Args:
            place: Each visit's place.
            person: Each visit's person.

        Returns:
            The groups.
        """
        order = np.sort(place.astype(np.int64) * len(place) + np.arange(len(place))) % len(place)  # a quick argsort
        is_new = (np.diff(place[order], prepend=-1) != 0) | (np.diff(person[order], prepend=-1) != 0)
        of_visit, starts = np.empty(len(order), np.int32), np.flatnonzero(is_new)
        of_visit[order] = is_new.cumsum() - 1
        visits = np.diff(starts, append=len(order)).astype(np.int32)
        return cls(order, of_visit, place[order[starts]], person[order[starts]], visits)


def hours_since_last(visits: Sequences) -> NDArray[np.float32]:
    """Measure the time from the start of the person's previous visit to the start of each.

    Args:
        visits: The visits.

    Returns:
        The hours, with NaN for a person's first visit.
    """
    return np.where(visits.position > 0, np.diff(visits.local_s, prepend=0) / HOUR_S, np.nan).astype(np.float32)


def measure(
    visits: Sequences, place: NDArray[np.int32], xyz_km: NDArray[np.float32], visitors: Visitors
) -> Iterator[tuple[str, Binned]]:
    """Measure every quantity of every visit.

    Stored encoders depend on these names and bins. To change a quantity, add it under a new name.

    Args:
        visits: The visits.
        place: Each visit's row of `xyz_km`.
        xyz_km: Where the places are, [places, 3].
        visitors: The same visits, grouped by place and person.

    Yields:
        Each quantity's name and binned values.
    """
    hour = (visits.local_s % DAY_S / HOUR_S).astype(np.float32)
    weekday = hour_of_week(visits.local_s - DAY_STARTS_S) // 24
    yield "hour", clock(hour, 16).by(classes(weekday >= SATURDAY, 2))
    yield "part_of_week", clock(hour, 4).by(classes(weekday >= SATURDAY, 2))
    yield "weekday", classes(weekday, 7)

    hours = visits.duration_s / HOUR_S
    if np.isfinite(hours).any():
        yield "duration", geometric(hours, 0.1, 16, 8)
        yield "hour_by_duration", clock(hour, 8).by(geometric(hours, 0.25, 9, 3))

    gap_h, at_km = hours_since_last(visits), xyz_km.take(place, axis=0)
    trip_km = _lengths(at_km - np.roll(at_km, 1, axis=0))
    gap = geometric(gap_h, 0.04, 300, 9)
    trip = geometric(gap_h, 0.05, 11, 4).by(geometric(trip_km, 0.15, 10, 4))
    speed = geometric(np.where(gap_h < OUTING_H, trip_km / (gap_h + _LEAST_TRIP_H), np.nan), 0.3, 25, 4)
    for name, before in (("gap", gap), ("trip", trip), ("speed", speed)):
        yield f"{name}_before", before
        yield f"{name}_after", Binned(np.roll(before.codes, -1), before.shares)
    yield "hour_by_gap_after", clock(hour, 8).by(geometric(np.roll(gap_h, -1), 0.15, 50, 4))

    crowd = np.bincount(visitors.place).astype(np.float32)[place]
    yield "crowd_before", geometric(np.where(gap_h < 2 * OUTING_H, np.roll(crowd, 1), np.nan), 1, 64, 3)
    yield "crowd_after", geometric(np.roll(np.where(gap_h < 2 * OUTING_H, crowd, np.nan), -1), 1, 64, 3)

    loyalty, histories = visitors.visits[visitors.of_visit], np.diff(visits.starts)
    yield "hour_by_loyalty", clock(hour, 8).by(geometric(loyalty, 1, 25, 3))
    yield "share_of_visits", geometric(loyalty / np.repeat(histories + _LEAST_HISTORY, histories), 0.004, 0.5, 5)
    # A person's base is the place that they visited most, and of several such the last.
    base = np.maximum.reduceat(loyalty.astype(np.int64) * len(place) + np.arange(len(place)), visits.starts[:-1])
    from_base_km = _lengths(at_km - np.repeat(at_km[base % len(place)], histories, axis=0))
    yield "from_base", geometric(from_base_km, 0.09, 27, 6)

    away_h = _hours_since_own_visit(visits, visitors)
    yield "time_away", geometric(away_h, 2.5, 600, 6)
    yield "punctuality", geometric(np.abs(away_h - 24 * np.rint(away_h / 24)), 0.2, 8, 4)


def _lengths(vectors: NDArray[np.float32]) -> NDArray[np.float32]:
    return np.asarray(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)))


def _hours_since_own_visit(visits: Sequences, visitors: Visitors) -> NDArray[np.float32]:
    """The time since the person was last at this place; NaN for their first visit to it."""
    hours = np.empty(len(visits), np.float32)
    hours[visitors.order] = np.diff(visits.local_s[visitors.order], prepend=0) / HOUR_S
    hours[visitors.order[visitors.visits.cumsum() - visitors.visits]] = np.nan
    return hours
