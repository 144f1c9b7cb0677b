"""The softmax over all places, exactly, without ever holding a batch's logits.

A few targets at a time meet the places in groups of small tiles, each of which one core finishes in its own cache.
Gradients are worked out in the same pass, so it takes only the three matrix products of plain cross-entropy.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

LOG2_E = math.log2(math.e)  # exp2 is twice as fast as exp
_SAFE_BITS = 100  # millions of such powers still sum in float32
_CPU_TILING, _GPU_TILING = (256, 256, 32), (2_048, 8_192, 16)  # targets and places in a tile; tiles in a group


def mean_cross_entropy(states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    """`cross_entropy(linear(states, weight, bias), targets)` for states [n, width] and weight [places, width]."""
    chosen = (states * functional.embedding(targets, weight, sparse=weight.is_cpu)).sum(1) + bias[targets]
    log_sum: Tensor = _MeanLogSumExp.apply(states, weight, bias)  # type: ignore[no-untyped-call]
    return log_sum - chosen.mean()


def logits_at_once(states: Tensor) -> int:
    """How many logits suit the device of `states`."""
    return math.prod(_tiling(states))


def _tiling(states: Tensor) -> tuple[int, int, int]:
    return _CPU_TILING if states.is_cpu else _GPU_TILING


def _empty(*shape: int, like: Tensor) -> Tensor:
    """On a CPU from NumPy, which asks for huge pages: touching fresh small ones costs a tenth of a step."""
    if not like.is_cpu:
        return like.new_empty(shape)
    return torch.from_numpy(np.empty(math.prod(shape) * like.element_size(), np.uint8)).view(like.dtype).view(shape)


class _MeanLogSumExp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        device = states.device.type
        dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else states.dtype
        with torch.autocast(device, enabled=False):
            tiles = _tiles(weight, bias, states.new_empty(0, dtype=dtype))
            total, *gradients = _sum_with_gradients(states, *tiles, shift=_may_overflow(states, weight, bias))
        ctx.save_for_backward(*gradients)
        ctx.places = len(weight)
        return total / len(states)

    @staticmethod
    def backward(ctx: Any, *upstream: Tensor) -> tuple[Tensor, ...]:
        for_states, for_weights, for_biases = ctx.saved_tensors
        scale = upstream[0] / len(for_states)
        for_weight = torch.mul(for_weights.mT, scale, out=_empty(*for_weights.mT.shape, like=for_weights))
        return for_states * scale, for_weight.flatten(0, 1)[: ctx.places], for_biases.flatten()[: ctx.places] * scale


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


def _sum_with_gradients(states: Tensor, weights: Tensor, biases: Tensor, shift: bool) -> tuple[Tensor, ...]:
    """The sum over targets of log-sum-exp, and its gradients for the states, the transposed tiles and their biases.

    With `shift`, each group's peak is taken from its logits first, which costs two more passes over them.
    """
    (rows, _, group), (tiles, columns, width) = _tiling(states), weights.shape
    gradients = _empty(tiles, width + 1, columns, like=states).zero_()
    room = _empty(tiles * min(rows, len(states)) * columns, like=weights)
    total, for_states = states.new_zeros(()), []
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
        total += log_sums.sum()
        for_states.append((torch.stack(pulls) * shares).sum(0))
        across = functional.pad(block, (0, 1), value=1).T.contiguous()  # the row of ones is the bias's input
        for power, share, gradient in zip(powers, shares, gradients.split(group), strict=True):
            scaled = (across * share.T).to(power.dtype).expand(len(power), -1, -1)
            if power.dtype == gradient.dtype:
                gradient.baddbmm_(scaled, power)
            else:
                gradient += scaled.bmm(power)
    return total, torch.cat(for_states), gradients[:, :-1], gradients[:, -1]
