"""Soft histograms. A value between two bins counts partly in each, so that close values are described alike."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

_CODES_PER_BIN = 4  # values are first rounded to a quarter of a bin


class Binned(NamedTuple):
    """One quantity of many visits, such as the hour or the gap to the next visit.

    Attributes:
        codes: For each visit, its row of `shares`.
        shares: [codes, bins]: how a code is spread over the bins. A missing value's row is all zeros.
    """

    codes: NDArray[np.int16]
    shares: NDArray[np.float32]

    def by(self, other: "Binned") -> "Binned":
        """Join two quantities, with a bin for each pair of their bins.

        Args:
            other: The second quantity, of the same visits.

        Returns:
            The joint quantity.
        """
        return Binned(self.codes * len(other.shares) + other.codes, np.kron(self.shares, other.shares))

    def at(self, rows: NDArray[np.integer]) -> "Binned":
        """Pick or reorder the visits.

        Args:
            rows: For each new visit, the one whose value it takes.

        Returns:
            The same quantity for the new visits.
        """
        return Binned(self.codes[rows], self.shares)


def classes(codes: ArrayLike, count: int) -> Binned:
    """Give each class a bin.

    Args:
        codes: Each value's class, from 0. The code -1 is a missing value.
        count: The number of classes.

    Returns:
        The binned values.
    """
    return Binned(np.add(codes, 1).astype(np.int16), np.eye(count + 1, count, k=-1, dtype=np.float32))


def along(positions: NDArray[np.floating], count: int) -> Binned:
    """Put bins at 0, 1 and so on.

    Args:
        positions: The values. One past either end counts in the last bin there, and NaN in none.
        count: The number of bins.

    Returns:
        The binned values.
    """
    last = (count - 1) * _CODES_PER_BIN
    codes = np.fmax(np.rint(positions * _CODES_PER_BIN).clip(0, last) + 1, 0)
    shares = _triangles(np.arange(last + 1)[:, None] / _CODES_PER_BIN - np.arange(count))
    return Binned(codes.astype(np.int16), np.vstack([np.zeros(count, np.float32), shares]))


def geometric(values: ArrayLike, first: float, last: float, count: int) -> Binned:
    """Space the bins so that each is the same multiple of the one before.

    Args:
        values: The values, with NaN for a missing one.
        first: The centre of the first bin.
        last: The centre of the last.
        count: The number of bins.

    Returns:
        The binned values.
    """
    ratios = np.maximum(np.asarray(values, np.float32) / first, 1)
    return along(np.log(ratios) * np.float32((count - 1) / np.log(last / first)), count)


def clock(hours: NDArray[np.floating], count: int) -> Binned:
    """Put bins around the 24 hours of the day, so that the last lies beside the first.

    Args:
        hours: Times of day, from 0 to 24.
        count: The number of bins.

    Returns:
        The binned values.
    """
    steps = count * _CODES_PER_BIN
    away = np.arange(steps)[:, None] / _CODES_PER_BIN - np.arange(count)
    return Binned(
        np.rint(hours * (steps / 24)).astype(np.int16) % steps, _triangles((away + count / 2) % count - count / 2)
    )


def _triangles(bins_away: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(np.maximum(1 - np.abs(bins_away), 0), np.float32)
