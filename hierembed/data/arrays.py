"""The array types that the models share, and a few operations on ragged and sparse arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def spread(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """For ranges with these `starts` and `counts`: the range that each element is in, and the element itself."""
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which]


def group_starts(*labels: NDArray[np.number]) -> Indices:
    """Where each run of rows that agree in all the `labels` starts, and where the last one ends."""
    changes = np.any([each[1:] != each[:-1] for each in labels], axis=0)
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(labels[0])]])


def tally(rows: NDArray[np.integer], columns: NDArray[np.integer], height: int, width: int = 0) -> sparse.csr_array:
    """How often each (row, column) pair occurs."""
    shape = (height, width or int(columns.max(initial=0)) + 1)
    return sparse.coo_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape).tocsr()
