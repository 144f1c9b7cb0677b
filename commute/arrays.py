"""The array types, and rows of unequal length, held as one flat array and the offsets at which each row starts."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Flags = NDArray[np.bool_]


def offsets_of(sizes: ArrayLike) -> Ints:
    """(rows + 1,) offsets of rows with these sizes."""
    return np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)])


def owners(offsets: Ints) -> Ints:
    """The row of each flat entry."""
    return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))


def spans(starts: Ints, sizes: Ints, forward: Flags | None = None) -> tuple[Ints, Ints]:
    """The ranges `start:start + size` end to end, each reversed where `forward` is false, and their offsets."""
    offsets = offsets_of(sizes)
    within = np.arange(offsets[-1]) - np.repeat(offsets[:-1], sizes)
    if forward is not None:
        within = np.where(np.repeat(forward, sizes), within, np.repeat(sizes - 1, sizes) - within)
    return np.repeat(starts, sizes) + within, offsets


def take_runs(offsets: Ints, rows: Ints, forward: Flags | None = None) -> tuple[Ints, Ints]:
    """The flat positions of the chosen rows' entries, and the offsets of those rows within the result."""
    return spans(offsets[rows], offsets[rows + 1] - offsets[rows], forward)


def entries_with(rising: Ints, keys: ArrayLike) -> tuple[Ints, Ints]:
    """As `take_runs`, where each entry's row is given instead of the offsets."""
    keys = np.asarray(keys, rising.dtype)  # of another type, all of `rising` would be converted
    starts = rising.searchsorted(keys)
    return spans(starts, rising.searchsorted(keys, "right") - starts)


def renumbered(numbers: Ints, size: int) -> tuple[Ints, Ints]:
    """As `np.unique` with `return_inverse`, but without sorting, for numbers from 0 up to `size`."""
    rank = np.zeros(size, np.int64)
    rank[numbers] = 1
    distinct = rank.nonzero()[0]
    rank[distinct] = np.arange(len(distinct))
    return distinct, rank[numbers]
