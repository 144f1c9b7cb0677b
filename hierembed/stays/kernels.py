"""The loops of stay detection, compiled by Numba.

The two rules, `around_centre` and `from_first_fix`, take the same arguments and return the number of stays:

- `bounds`: fixes are sorted by person and time, and person p has the rows from `bounds[p]` up to `bounds[p + 1]`.
- `micros`: the fixes' times, in microseconds.
- `points`: their positions as unit vectors, shape (fixes, 3), so that distances are right anywhere on the globe.
- `limits`: what counts as a stay.
- `stays`, shape (fixes, 2), is filled from the top with the rows whose times start and end each stay.
- `members`, all false at first, is set for the fixes that make up the stays' centres.

All arithmetic is done here, one value at a time. NumPy's sums and its vector routines round differently according to
an array's length and layout, which would make the last bit of a centre depend on who else is in the input.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.parallel.compiled import compiled

Integers = NDArray[np.int64]
Points = NDArray[np.float64]
Flags = NDArray[np.bool_]

BRIEF_ABSENCE_US = 3 * 60 * 10**6
"""Fixes outside a stay may be passed over if they span less than this, or are a single fix."""
BACK_WITHIN_US = 3 * 3600 * 10**6
"""They are passed over only if the person is back within this time of last being seen there."""
SCATTER_RADII = 2.0
"""Two stays at one place are one if the fixes between them keep within this many radii."""


class Limits(NamedTuple):
    """The options of stay detection, in the units that the loops use.

    Attributes:
        radius_squared: The square of the radius, as a straight line through the unit sphere.
        min_duration_us: The shortest stay.
        max_gap_us: The longest time without a fix inside a stay.
        keeps_last: Whether to keep a stay that is still going on when a person's data ends.
    """

    radius_squared: float
    min_duration_us: float
    max_gap_us: float
    keeps_last: bool


@compiled(nogil=True)
def fill_points(lon: Points, lat: Points, points: Points) -> None:
    """Fill `points` with the unit vector of each fix."""
    for row in range(len(points)):
        east, north = math.radians(lon[row]), math.radians(lat[row])
        across = math.cos(north)
        points[row, 0], points[row, 1] = across * math.cos(east), across * math.sin(east)
        points[row, 2] = math.sin(north)


@compiled(nogil=True)
def fill_centres(stays: Integers, points: Points, members: Flags, centres: Points) -> None:
    """Fill `centres`, shape (stays, 2), with the longitude and latitude of each stay's mean."""
    for stay in range(len(stays)):
        end = stays[stay, 1] + 1 if stay + 1 == len(stays) else min(stays[stay, 1] + 1, stays[stay + 1, 0])
        x = y = z = 0.0
        for row in range(stays[stay, 0], end):
            if members[row]:
                x, y, z = x + points[row, 0], y + points[row, 1], z + points[row, 2]
        centres[stay, 0] = math.degrees(math.atan2(y, x))
        centres[stay, 1] = math.degrees(math.atan2(z, math.sqrt(x * x + y * y)))


@compiled(nogil=True)
def around_centre(
    bounds: Integers, micros: Integers, points: Points, limits: Limits, stays: Integers, members: Flags
) -> int:
    """Grow each stay around the mean of its fixes so far."""
    count = 0
    centre, previous = np.zeros(3), np.zeros(3)
    for person in range(len(bounds) - 1):
        first, end = bounds[person], bounds[person + 1]
        after_stay, has_stayed = first, False
        while first < end:
            last = _grow(first, end, micros, points, limits, centre, members)
            if micros[last] - micros[first] >= limits.min_duration_us and last > first:
                # Now that the centre is known, the fixes just before the first may turn out to belong too.
                while first > after_stay and _leads_in(first - 1, micros, points, limits, centre):
                    first -= 1
                    members[first] = True
                if not (has_stayed and _only_scatter(after_stay, first, micros, points, limits, previous, centre)):
                    stays[count, 0] = first
                    count += 1
                    centre, previous = previous, centre
                stays[count - 1, 1] = last
                after_stay, has_stayed = last + 1, True
            else:
                members[first : last + 1] = False
            first = last + 1
        if has_stayed and after_stay == end and not limits.keeps_last:
            count -= 1
            members[stays[count, 0] : end] = False
    return count


@compiled(nogil=True)
def from_first_fix(
    bounds: Integers, micros: Integers, points: Points, limits: Limits, stays: Integers, members: Flags
) -> int:
    """The sliding window of Li et al. (2008), with trackintel's treatment of gaps and of the last stay."""
    count = 0
    for person in range(len(bounds) - 1):
        first, end = bounds[person], bounds[person + 1]
        for row in range(first + 1, end + 1):
            at_end = row == end
            if not at_end and micros[row] - micros[row - 1] > limits.max_gap_us:
                first = row
            elif (
                limits.keeps_last if at_end else _distance_squared(points[row], points[first]) >= limits.radius_squared
            ):
                closing = min(row, end - 1)
                if micros[closing] - micros[first] >= limits.min_duration_us:
                    stays[count, 0], stays[count, 1] = first, closing
                    members[first:row] = True
                    count += 1
                first = row
    return count


@compiled(inline="always")
def _distance_squared(a: Points, b: Points) -> float:
    return float((a[0] - b[0]) ** 2 + (a[1] - b[1]) ** 2 + (a[2] - b[2]) ** 2)


@compiled(inline="always")
def _grow(
    first: int, end: int, micros: Integers, points: Points, limits: Limits, centre: Points, members: Flags
) -> int:
    """Take in fixes from `first` on while they are near their mean. Leaves that in `centre`; returns the last row."""
    last, size = first, 0
    brief_us = min(BRIEF_ABSENCE_US, limits.min_duration_us)
    for row in range(first, end):
        away_us = micros[row] - micros[last]
        if away_us > limits.max_gap_us or (row > last + 1 and away_us > BACK_WITHIN_US):
            break
        if size == 0 or _distance_squared(points[row], centre) < limits.radius_squared:
            last, size, members[row] = row, size + 1, True
            weight = 1 / size
            for axis in range(3):
                centre[axis] = centre[axis] * (1 - weight) + points[row, axis] * weight
        elif row > last + 1 and micros[row] - micros[last + 1] >= brief_us:
            break
    return last


@compiled(inline="always")
def _leads_in(row: int, micros: Integers, points: Points, limits: Limits, centre: Points) -> bool:
    """Whether the fix just before a stay is near its centre and soon enough before it."""
    return bool(
        micros[row + 1] - micros[row] <= limits.max_gap_us
        and _distance_squared(points[row], centre) < limits.radius_squared
    )


@compiled(inline="always")
def _only_scatter(
    start: int, stop: int, micros: Integers, points: Points, limits: Limits, before: Points, after: Points
) -> bool:
    """Whether two stays share a place, and the rows between them show neither a trip nor a long silence."""
    joined = _distance_squared(before, after) < limits.radius_squared
    for row in range(start, stop + 1):
        if not joined:
            break
        near = row == stop or _distance_squared(points[row], before) < limits.radius_squared * SCATTER_RADII**2
        joined = near and micros[row] - micros[row - 1] <= limits.max_gap_us
    return joined
