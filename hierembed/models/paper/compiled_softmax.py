"""The exact softmax's sums and gradients in float32 on a CPU.

Each thread takes its share of the places, a tile at a time, and finishes the tile while it is in the core's cache. The
matrix products go through OpenBLAS, which uses AVX-512 on AMD processors, where PyTorch's MKL does not.
"""

import math
from functools import cache

import numpy as np
import scipy.linalg  # noqa: F401 - loads the OpenBLAS that Numba calls, so that its threads can be limited
from threadpoolctl import ThreadpoolController

from hierembed.data.arrays import Floats
from hierembed.data.threads import in_parts
from hierembed.models.vector_math import LARGEST_POWER, exp32
from hierembed.parallel.compiled import compiled

_TILE = (768, 512)  # the most targets and places
_MOST_POWERS = 2**28  # kept at once, which is a gigabyte; with very many places, a tile has fewer targets
_LANES = 8  # OpenBLAS is quickest on a multiple of this many targets
_thread_pools = cache(ThreadpoolController)


class CompiledSoftmax:
    """Keeps its working memory from step to step, since fresh pages would cost a twentieth of each."""

    def __init__(self) -> None:
        self._room = np.empty(0, np.float32)

    def log_sums(self, states: Floats, weight: Floats, bias: Floats, chosen: Floats) -> tuple[Floats, ...] | None:
        """Work out each target's log-sum-exp over all places, and the gradients of their sum.

        Args:
            states: The targets' states, [targets, width].
            weight: The places' vectors, [places, width].
            bias: The places' biases, [places].
            chosen: The logit of each target's own place. Powers are taken relative to it, so that no pass has to
                find the largest logit.

        Returns:
            The log-sum-exps, and the gradients for `states`, `weight` and `bias`. `None` if a target is so unlikely
            that the powers would overflow, or if its logits are not finite.
        """
        (most_rows, tile), places = _TILE, len(weight)
        most_rows = min(most_rows, max(_MOST_POWERS // places // _LANES, 1) * _LANES)
        blocks = math.ceil(len(states) / most_rows)  # of equal size, since even a small one reads the whole table
        rows = math.ceil(len(states) / blocks / _LANES) * _LANES
        if len(self._room) < places * most_rows:
            self._room = np.empty(places * most_rows, np.float32)
        log_sums, for_states = np.empty_like(chosen), np.empty_like(states)
        for_weight, for_bias = np.zeros(weight.shape, np.float32), np.zeros(places, np.float32)

        def add_block(block: slice) -> bool:
            state, shift = states[block], chosen[block]
            powers = self._room[: places * len(state)].reshape(places, -1)
            parts = in_parts(lambda at: _powers(state, shift, weight[at], bias[at], powers[at], tile), places, tile)
            sums, pulls = (each.sum(0) for each in parts)
            if not (sums.min() > 0.5 and sums.max() < LARGEST_POWER / 2):  # a target's own power is 1
                return False
            log_sums[block], for_states[block] = shift + np.log(sums), pulls / sums[:, None]
            in_parts(lambda at: _learn(state, 1 / sums, powers[at], for_weight[at], for_bias[at], tile), places, tile)
            return True

        with _thread_pools().limit(limits=1, user_api="blas"):
            is_safe = all(add_block(slice(first, first + rows)) for first in range(0, len(states), rows))
        return (log_sums, for_states, for_weight, for_bias) if is_safe else None


@compiled(fastmath=True, nogil=True)
def _powers(
    states: Floats, shift: Floats, weight: Floats, bias: Floats, powers: Floats, tile: int
) -> tuple[Floats, Floats]:
    """Fill `powers` [places, targets] with exp(logit - shift).

    Returns each target's sum of powers, [1, targets], and its sum of the places' vectors times their powers,
    [1, targets, width].
    """
    across, pull, tile_sums = states.T.copy(), np.empty_like(states), np.empty_like(shift)
    sums, pulls, room = np.zeros_like(shift), np.zeros_like(states), np.empty((tile, len(states)), np.float32)
    for first in range(0, len(weight), tile):
        vectors = weight[first : first + tile]
        products = np.dot(vectors, across, room[: len(vectors)])
        tile_sums[:] = 0  # summing in two stages keeps float32 precise
        for place in range(first, first + len(vectors)):
            product, offset, row = products[place - first], bias[place], powers[place]
            for target in range(len(row)):
                power = exp32(product[target] + offset - shift[target])
                row[target] = power
                tile_sums[target] += power
        np.dot(powers[first : first + tile].T, vectors, pull)
        _add(tile_sums, sums)
        _add(pull.ravel(), pulls.ravel())
    return np.expand_dims(sums, 0), np.expand_dims(pulls, 0)


@compiled(fastmath=True, nogil=True)
def _learn(
    states: Floats, shares: Floats, powers: Floats, for_weight: Floats, for_bias: Floats, tile: int
) -> tuple[()]:
    """Add these targets' part to the places' gradients. A power times its target's share is a probability."""
    scaled, room = np.empty_like(states), np.empty((tile, states.shape[1]), np.float32)
    for target, column in np.ndindex(states.shape):
        scaled[target, column] = states[target, column] * shares[target]
    for first in range(0, len(powers), tile):
        rows = powers[first : first + tile]
        for place in range(len(rows)):
            for_bias[first + place] += np.dot(rows[place], shares)
        _add(np.dot(rows, scaled, room[: len(rows)]).ravel(), for_weight[first : first + tile].ravel())
    return ()


@compiled(fastmath=True)
def _add(values: Floats, total: Floats) -> None:
    for at in range(len(values)):
        total[at] += values[at]
