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
        """The joint histogram of two quantities, with a bin for each pair of their bins."""
        return Binned(self.codes * len(other.shares) + other.codes, np.kron(self.shares, other.shares))

    def at(self, rows: NDArray[np.integer]) -> "Binned":
        """The same quantity for other visits, which take their values from `rows`."""
        return Binned(self.codes[rows], self.shares)


def classes(codes: ArrayLike, count: int) -> Binned:
    """A bin for each of `count` classes. The code -1 is a missing value."""
    return Binned(np.add(codes, 1).astype(np.int16), np.eye(count + 1, count, k=-1, dtype=np.float32))


def along(positions: NDArray[np.floating], count: int) -> Binned:
    """Bins at 0, 1, ... `count` - 1. Positions past either end count in the last bin there, and NaN in none."""
    last = (count - 1) * _CODES_PER_BIN
    codes = np.fmax(np.rint(positions * _CODES_PER_BIN).clip(0, last) + 1, 0)
    shares = _triangles(np.arange(last + 1)[:, None] / _CODES_PER_BIN - np.arange(count))
    return Binned(codes.astype(np.int16), np.vstack([np.zeros(count, np.float32), shares]))


def geometric(values: ArrayLike, first: float, last: float, count: int) -> Binned:
    """`count` bins from `first` to `last`, each the same multiple of the one before."""
    ratios = np.maximum(np.asarray(values, np.float32) / first, 1)
    return along(np.log(ratios) * np.float32((count - 1) / np.log(last / first)), count)


def clock(hours: NDArray[np.floating], count: int) -> Binned:
    """`count` bins around the 24 hours of the day."""
    steps = count * _CODES_PER_BIN
    away = np.arange(steps)[:, None] / _CODES_PER_BIN - np.arange(count)
    return Binned(
        np.rint(hours * (steps / 24)).astype(np.int16) % steps, _triangles((away + count / 2) % count - count / 2)
    )


def _triangles(bins_away: NDArray[np.floating]) -> NDArray[np.float32]:
    return np.asarray(np.maximum(1 - np.abs(bins_away), 0), np.float32)
