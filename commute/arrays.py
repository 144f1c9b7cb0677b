"""The array types, and rows of unequal length, held as one flat array and the offsets at which each row starts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def offsets_of(sizes: ArrayLike) -> Ints:
    """Return the offset at which each row starts, and then the total.

    Args:
        sizes: The length of each row.
    """
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners(offsets: Ints) -> Ints:
    """Return the row of each entry of the flat array.

    Args:
        offsets: Where each row starts, and then the total.
    """
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def spans(starts: Ints, sizes: Ints, forward: Flags | None = None) -> tuple[Ints, Ints]:
    """Lay some ranges of integers end to end.

    Args:
        starts: The first number of each range.
        sizes: The length of each.
        forward: A range is reversed where this is false.

    Returns:
        The numbers, and the offset of each range among them.
    """
    offsets = offsets_of(sizes)
    within = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
    if forward is not None:
        within = np.where(np.repeat(forward, sizes), within, np.repeat(sizes - 1, sizes) - within)
    return np.repeat(starts, sizes) + within, offsets


def take_runs(offsets: Ints, rows: Ints, forward: Flags | None = None) -> tuple[Ints, Ints]:
    """Find the entries of some rows in the flat array.

    Args:
        offsets: Where each row starts.
        rows: The rows wanted.
        forward: A row is reversed where this is false.

    Returns:
        The entries' positions, and the offset of each wanted row among them.
    """
    return spans(offsets[rows], offsets[rows + 1] - offsets[rows], forward)


def entries_with(rising: Ints, keys: ArrayLike) -> tuple[Ints, Ints]:
    """Find the entries of some rows, as `take_runs` does, where there are no offsets.

    Args:
        rising: The row of each entry, in rising order.
        keys: The rows wanted.

    Returns:
        The entries' positions, and the offset of each wanted row among them.
    """
    keys = np.asarray(keys, rising.dtype)  # of another type, all of `rising` would be converted
    starts = rising.searchsorted(keys)
    return spans(starts, rising.searchsorted(keys, "right") - starts)


def renumbered(numbers: Ints, size: int) -> tuple[Ints, Ints]:
    """Do what `np.unique` does with `return_inverse`, without sorting.

    Args:
        numbers: Integers from 0 up.
        size: A number above them all.

    Returns:
        The distinct numbers in rising order, and the position of each of `numbers` among those.
    """
    rank = np.zeros(size, np.int64)
    rank[numbers] = 1
    distinct = rank.nonzero()[0]
    rank[distinct] = np.arange(len(distinct))
    return distinct, rank[numbers]
