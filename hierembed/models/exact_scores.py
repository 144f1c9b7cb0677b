"""Probabilities, ranks and the likeliest places under the softmax over all places, a run of places at a time.

All take states [n, width], weight [places, width] and bias [places], and give no gradients.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from hierembed.models.exact_softmax import LOG2_E, logits_at_once

Look = Callable[[int, Tensor, Tensor], None]  # at the first place of a run, its logits in bits and each row's highest


@torch.no_grad()
def log_sums(states: Tensor, weight: Tensor, bias: Tensor, look: Look | None = None) -> Tensor:
    """Each state's log-sum-exp over all places, [n]."""
    width = min(max(1, logits_at_once(states) // len(states)), len(weight))
    room, bits = states.new_empty(len(states) * width), states * LOG2_E
    total = states.new_full((len(states),), -torch.inf)
    for first in range(0, len(weight), width):
        run = weight[first : first + width]
        logits = room[: len(states) * len(run)].view(len(states), -1)
        torch.addmm(bias[first : first + width] * LOG2_E, bits, run.T, out=logits)
        peaks = logits.amax(1)
        if look:
            look(first, logits, peaks)
        total = total.logaddexp2(peaks + logits.sub_(peaks[:, None]).exp2_().sum(1).log2())
    return total / LOG2_E


def log_chances_and_ranks(
    states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, chosen: Tensor
) -> tuple[Tensor, Tensor]:
    """For `targets` [n], whose logits are `chosen`. Ranks start at 1."""
    ranks, bar = torch.ones_like(targets), chosen[:, None] * LOG2_E

    def count(first: int, logits: Tensor, peaks: Tensor) -> None:
        rows = torch.nonzero(peaks > bar[:, 0])[:, 0]
        ahead, column = logits.index_select(0, rows).gt_(bar[rows]), targets[rows] - first
        own = torch.nonzero((column >= 0) & (column < ahead.shape[1]))[:, 0]
        ahead[own, column[own]] = 0  # rounding must not put a target ahead of itself
        ranks[rows] += ahead.sum(1).long()

    return chosen - log_sums(states, weight, bias, count), ranks


def likeliest(states: Tensor, weight: Tensor, bias: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The `k` likeliest places and their probabilities, both [n, k]."""
    best = states.new_full((len(states), k), -torch.inf)
    places = torch.zeros_like(best, dtype=torch.int64)

    def merge(first: int, logits: Tensor, peaks: Tensor) -> None:
        rows = torch.nonzero(peaks > best[:, -1])[:, 0]
        values, columns = logits.index_select(0, rows).topk(min(k, logits.shape[1]))
        best[rows], kept = torch.cat([best[rows], values], 1).topk(k)
        places[rows] = torch.cat([places[rows], first + columns], 1).gather(1, kept)

    log_sum = log_sums(states, weight, bias, merge)
    return places, (best / LOG2_E - log_sum[:, None]).exp()
