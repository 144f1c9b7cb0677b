"""Share compiled work on many rows among PyTorch's number of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray


def in_parts(work: Callable[[slice], Sequence[NDArray[Any]]], rows: int, fewest: int = 128) -> list[NDArray[Any]]:
    """Work on consecutive ranges of rows at once, one range in each thread.

    Args:
        work: Takes a range and returns some arrays. It should release the GIL.
        rows: The number of rows.
        fewest: How many rows are worth a thread.

    Returns:
        Each of those arrays, joined over the ranges.
    """
    count = min(torch.get_num_threads(), rows // fewest)
    if count <= 1:
        return list(work(slice(0, rows)))
    first, *others = (slice(*ends) for ends in pairwise(np.linspace(0, rows, count + 1, dtype=int)))
    with ThreadPoolExecutor(len(others)) as pool:
        later = pool.map(work, others)
        return [np.concatenate(each) for each in zip(work(first), *later, strict=True)]
