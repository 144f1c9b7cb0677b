"""The array types that the models share, and a few operations on ragged and sparse arrays."""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]


def spread(starts: Indices, counts: Indices) -> tuple[Indices, Indices]:
    """List the elements of many ranges at once.

    Args:
        starts: Where each range starts.
        counts: The length of each.

    Returns:
        For every element, the range that it is in, and the element itself.
    """
    which = np.repeat(np.arange(len(counts)), counts)
    return which, np.arange(len(which)) + (starts - np.cumsum(counts) + counts)[which]


def group_starts(*labels: NDArray[np.number]) -> Indices:
    """Find the runs of rows that agree in all their labels.

    Args:
        labels: Arrays with one label for each row.

    Returns:
        Where each run starts, and where the last one ends.
    """
    changes = np.any([each[1:] != each[:-1] for each in labels], axis=0)
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(labels[0])]])


def tally(rows: NDArray[np.integer], columns: NDArray[np.integer], height: int, width: int = 0) -> sparse.csr_array:
    """Count how often each pair of row and column occurs.

    Args:
        rows: The row of each pair.
        columns: The column of each.
        height: The number of rows.
        width: The number of columns. By default it is as many as are used.

    Returns:
        The counts, [height, width].
    """
    shape = (height, width or int(columns.max(initial=0)) + 1)
    return sparse.coo_array((np.ones(len(rows), np.int32), (rows, columns)), shape=shape).tocsr()
