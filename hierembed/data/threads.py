"""Share compiled work on a batch's steps among PyTorch's number of threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

_FEWEST_STEPS = 128  # worth a thread


def in_parts(work: Callable[[slice], Sequence[NDArray[Any]]], steps: int) -> list[NDArray[Any]]:
    """Run `work` on consecutive slices of the steps at once, and join each of its results."""
    count = min(torch.get_num_threads(), steps // _FEWEST_STEPS)
    if count <= 1:
        return list(work(slice(0, steps)))
    first, *others = (slice(*ends) for ends in pairwise(np.linspace(0, steps, count + 1, dtype=int)))
    with ThreadPoolExecutor(len(others)) as pool:
        later = pool.map(work, others)
        return [np.concatenate(each) for each in zip(work(first), *later, strict=True)]
