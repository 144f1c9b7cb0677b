"""Probabilities, ranks and the likeliest places under the softmax over all places, a block of places at a time."""

from collections.abc import Callable

import torch
from torch import Tensor

from hierembed.models.paper.exact_softmax import LOG2_E, logits_at_once

BlockReader = Callable[[int, Tensor, Tensor], None]
"""Is given a block's first place, its logits to base 2, [n, places of the block], and the highest of each row."""
_TIE = 1e-6  # logits this close, relative to their size, may differ only by rounding


def score(
    states: Tensor, weight: Tensor, bias: Tensor, excluded: Tensor, targets: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Score each target against all places. Ties rank behind.

    Args:
        states: The encoder's state for each target, [targets, width].
        weight: The places' vectors, [places, width].
        bias: The places' biases, [places].
        excluded: For each target, a place that is not ranked, or -1.
        targets: The place of each target.

    Returns:
        Each target's log probability and rank, and the probability of the likeliest place.
    """
    chosen = (states * weight[targets]).sum(1) + bias[targets]
    to_reach = (chosen - _TIE * chosen.abs())[:, None] * LOG2_E
    ranks, highest = torch.ones_like(targets), torch.full_like(chosen, -torch.inf)

    def count(first: int, logits: Tensor, peaks: Tensor) -> None:
        torch.maximum(highest, peaks, out=highest)
        rows = torch.nonzero(peaks >= to_reach[:, 0])[:, 0]
        ahead = logits.index_select(0, rows).ge_(to_reach[rows])
        ahead[_cells_of(targets[rows] - first, ahead)] = 0
        ranks[rows] += ahead.sum(1).long()

    log_sum = _log_sums(states, weight, bias, excluded, count)
    return chosen - log_sum, ranks, (highest / LOG2_E - log_sum).exp()


def likeliest(states: Tensor, weight: Tensor, bias: Tensor, excluded: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """List the likeliest places for each target.

    Args:
        states: The encoder's state for each target, [targets, width].
        weight: The places' vectors, [places, width].
        bias: The places' biases, [places].
        excluded: For each target, a place that is not listed, or -1.
        k: How many places to list.

    Returns:
        The places and their probabilities, both [targets, k].
    """
    best = states.new_full((len(states), k), -torch.inf)
    places = torch.zeros_like(best, dtype=torch.int64)

    def merge(first: int, logits: Tensor, peaks: Tensor) -> None:
        rows = torch.nonzero(peaks > best[:, -1])[:, 0]
        values, columns = logits.index_select(0, rows).topk(min(k, logits.shape[1]))
        best[rows], kept = torch.cat([best[rows], values], 1).topk(k)
        places[rows] = torch.cat([places[rows], first + columns], 1).gather(1, kept)

    log_sum = _log_sums(states, weight, bias, excluded, merge)
    return places, (best / LOG2_E - log_sum[:, None]).exp()


@torch.no_grad()
def _log_sums(states: Tensor, weight: Tensor, bias: Tensor, excluded: Tensor, read: BlockReader) -> Tensor:
    """Each state's log-sum-exp over all places, the excluded one too, [n]. Each block is shown to `read` without it."""
    width = min(max(1, logits_at_once(states) // len(states)), len(weight))
    room, scaled = states.new_empty(len(states) * width), states * LOG2_E
    total = states.new_full((len(states),), -torch.inf)
    for first in range(0, len(weight), width):
        block = weight[first : first + width]
        logits = room[: len(states) * len(block)].view(len(states), -1)
        torch.addmm(bias[first : first + width] * LOG2_E, scaled, block.T, out=logits)
        rows, columns = _cells_of(excluded - first, logits)
        total[rows] = total[rows].logaddexp2(logits[rows, columns])
        logits[rows, columns] = -torch.inf
        peaks = logits.amax(1)
        read(first, logits, peaks)
        peaks = peaks.nan_to_num(neginf=0)
        total = total.logaddexp2(peaks + logits.sub_(peaks[:, None]).exp2_().sum(1).log2())
    return total / LOG2_E


def _cells_of(columns: Tensor, table: Tensor) -> tuple[Tensor, Tensor]:
    """Given a column for each row, the rows and columns of those that lie inside `table`."""
    rows = torch.nonzero((columns >= 0) & (columns < table.shape[1]))[:, 0]
    return rows, columns[rows]
