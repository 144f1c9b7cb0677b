"""The softmax over all places, exactly, without ever holding a batch's logits.

A few targets at a time meet the places in groups of small tiles, each of which one core finishes in its own cache.
Gradients are worked out in the same pass, so it takes only the three matrix products of plain cross-entropy.
Float32 on a CPU has a faster form in `compiled_softmax`; the tensor operations here serve GPUs and bf16.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from hierembed.models.paper.compiled_softmax import CompiledSoftmax

LOG2_E = math.log2(math.e)  # exp2 is twice as fast as exp
_SAFE_BITS = 100  # millions of such powers still sum in float32
_CPU_TILING, _GPU_TILING = (256, 256, 32), (2_048, 8_192, 16)  # targets and places in a tile; tiles in a group


def mean_cross_entropy(
    states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, compiled: CompiledSoftmax
) -> Tensor:
    """Compute `cross_entropy(linear(states, weight, bias), targets)`.

    Args:
        states: The targets' states, [targets, width].
        weight: The places' vectors, [places, width].
        bias: The places' biases, [places].
        targets: The place of each target, [targets].
        compiled: Does the work for float32 on a CPU. Give the same one at every step, so that it reuses its memory.

    Returns:
        The loss, through which `backward` can pass once.
    """
    return _MeanCrossEntropy.apply(states, weight, bias, targets, compiled)  # type: ignore[no-any-return, no-untyped-call]


def logits_at_once(states: Tensor) -> int:
    """Tell how many logits to work out at once.

    Args:
        states: Any tensor on the device in question.

    Returns:
        The number of logits.
    """
    return math.prod(_tiling(states))


def _tiling(states: Tensor) -> tuple[int, int, int]:
    return _CPU_TILING if states.is_cpu else _GPU_TILING


def _empty(*shape: int, like: Tensor) -> Tensor:
    """On a CPU from NumPy, which asks for huge pages: touching fresh small ones costs a tenth of a step."""
    if not like.is_cpu:
        return like.new_empty(shape)
    return torch.from_numpy(np.empty(math.prod(shape) * like.element_size(), np.uint8)).view(like.dtype).view(shape)


class _MeanCrossEntropy(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, compiled: CompiledSoftmax
    ) -> Tensor:
        device, vectors, arrays = states.device.type, weight[targets], None
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else states.dtype
        chosen = (states * vectors).sum(1) + bias[targets]
        if states.is_cpu and dtype == torch.float32:
            arrays = compiled.log_sums(*(each.numpy(force=True) for each in (states, weight, bias, chosen)))
        with torch.autocast(device, enabled=False):
            results = map(torch.from_numpy, arrays) if arrays else _log_sums(states, weight, bias, dtype)
        log_sums, for_states, for_weight, for_bias = results
        for_weight.index_add_(0, targets, states, alpha=-1)
        for_bias.index_add_(0, targets, torch.ones_like(chosen), alpha=-1)
        ctx.gradients = for_states - vectors, for_weight, for_bias
        return (log_sums - chosen).mean()

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor | None, ...]:
        gradients, ctx.gradients = ctx.gradients, None  # they are scaled in place, since the table's is large
        return *(each.mul_(upstream[0] / len(gradients[0])) for each in gradients), None, None


def _may_overflow(states: Tensor, weight: Tensor, bias: Tensor) -> bool:
    """Whether a logit could be too large to take its power as it is. Asking a GPU would mean waiting for it."""
    if not states.is_cpu:
        return True
    bound = (states.norm(dim=1).max() * weight.norm(dim=1) + bias.abs()).max()
    return not bound * LOG2_E < _SAFE_BITS


def _tiles(weight: Tensor, bias: Tensor, like: Tensor) -> tuple[Tensor, Tensor]:
    """Weights [tiles, places, width] and biases in bits [tiles, 1, places], filled up with places of no chance."""
    columns = min(_tiling(weight)[1], len(weight))
    filling = -len(weight) % columns
    filled = _empty(len(weight) + filling, weight.shape[1], like=like)
    filled[: len(weight)], filled[len(weight) :] = weight, 0
    bits = functional.pad(bias * LOG2_E, (0, filling), value=-math.inf).to(like.dtype)
    return filled.unflatten(0, (-1, columns)), bits.view(-1, 1, columns)


def _log_sums(states: Tensor, table: Tensor, table_bias: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Do as `CompiledSoftmax.log_sums` does, on any device, with the products in `dtype` and for logits of any size.

    Where a power might overflow, each group's peak is taken from its logits first, which costs two more passes.
    """
    weights, biases = _tiles(table, table_bias, states.new_empty(0, dtype=dtype))
    shift = _may_overflow(states, table, table_bias)
    (rows, _, group), (tiles, columns, width) = _tiling(states), weights.shape
    gradients = _empty(tiles, width + 1, columns, like=states).zero_()
    room = _empty(tiles * min(rows, len(states)) * columns, like=weights)
    all_log_sums, for_states = [], []
    for block in states.split(rows):
        powers = room[: tiles * len(block) * columns].view(tiles, len(block), columns).split(group)
        bits, logits = (block * LOG2_E).to(weights.dtype), torch.empty_like(powers[0])
        peaks, sums, pulls = [], [], []
        for weight, bias, power in zip(weights.split(group), biases.split(group), powers, strict=True):
            hot = torch.baddbmm(bias, bits.expand(len(weight), -1, -1), weight.mT, out=logits[: len(weight)])
            peaks.append(hot.amax(2).amax(0)[:, None] if shift else hot.new_zeros(len(block), 1))
            torch.exp2(hot.sub_(peaks[-1]) if shift else hot, out=power)
            sums.append(power.sum(2).sum(0)[:, None])
            pulls.append(power.bmm(weight).sum(0))
        log_peaks = torch.stack(peaks).float() / LOG2_E  # [groups, targets, 1]
        log_sums = (log_peaks + torch.stack(sums).float().log()).logsumexp(0)
        shares = (log_peaks - log_sums).exp()  # a group's powers times its share are probabilities
        all_log_sums.append(log_sums[:, 0])
        for_states.append((torch.stack(pulls) * shares).sum(0))
        across = functional.pad(block, (0, 1), value=1).T.contiguous()  # the row of ones is the bias's input
        for power, share, gradient in zip(powers, shares, gradients.split(group), strict=True):
            scaled = (across * share.T).to(power.dtype).expand(len(power), -1, -1)
            if power.dtype == gradient.dtype:
                gradient.baddbmm_(scaled, power)
            else:
                gradient += scaled.bmm(power)
    for_table = _empty(tiles, columns, width, like=states).copy_(gradients[:, :-1].mT).flatten(0, 1)[: len(table)]
    return torch.cat(all_log_sums), torch.cat(for_states), for_table, gradients[:, -1].flatten()[: len(table)]
