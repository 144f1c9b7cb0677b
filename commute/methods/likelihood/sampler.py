"""Metropolis-Hastings over routes. Each step replaces one stretch of the route by a random walk.

A route's prior weight is the product of its links' and turns' weights and those of its two end nodes.
"""

# ruff: noqa: NPY002  (compiled code has its own generator, seeded for each run)

from typing import Any, NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.likelihood.corridor import Exposure
from commute.methods.likelihood.evidence import Evidence, log_likelihood
from commute.methods.likelihood.proposals import Walk, step, turn_weight
from hierembed.parallel.compiled import compiled, inner

END_MOVES = 0.2  # the share of steps that regrow an end
CUT_FURTHER = 0.8  # the chance that such a step cuts off one more link
FORTH, BACK, START = np.int64(1), np.int64(-1), np.int64(0)  # Numba would compile a step anew for each plain literal


class Chain(NamedTuple):
    onward: Walk
    backward: Walk
    pivot: Array  # (links,) the chance of trying a change through each
    pivot_running: Array
    weight: Array  # (links,) prior
    time_s: Array  # (links,)
    exposure: Exposure


class Samples(NamedTuple):
    """Routes end to end, and their mean time under each tower and in all."""

    links: Array
    offsets: Array
    served_s: Array
    total_s: float
    log_chance: float  # their mean log likelihood


class _State(NamedTuple):
    route: Array
    place: Array  # (nodes,) how many of the route's links come before each node, or -1
    walked: Array  # (nodes,) the last step whose walk came by
    new: Array  # the proposed links, grown both ways from the middle


@inner
def _grow(walk: Walk, state: _State, link: Any, slot: Any, way: Any, now: int, low: Any, high: int) -> tuple[int, int]:
    """Walk on from `link`, writing to `new` from `slot` in direction `way`, until a node placed in `low:high`.

    Returns:
        The next free slot, and that node's place: -1 if the walk ended by itself, -2 if it ran into itself.
    """
    while True:
        link = step(walk, link)
        if link < 0:
            return slot, -1
        state.new[slot], node = link, walk.far_node[link]
        slot += way
        if low <= state.place[node] < high:
            return slot, state.place[node]
        if state.walked[node] == now:
            return slot, -2
        state.walked[node] = now


@inner
def _through(chain: Chain, state: _State, walk: Walk, pivot: Any, way: Any, now: int, size: int) -> tuple[int, int]:
    node, slot = walk.far_node[pivot], len(state.new) // 2 + way
    if state.place[node] >= 0:
        return slot, state.place[node]
    if state.walked[node] == now:
        return slot, -2
    state.walked[node] = now
    return _grow(walk, state, pivot, slot, way, now, START, size + 1)


@inner
def _odds(chain: Chain, links: Array, first: int, last: int, before: int, after: int, move: int, free: int) -> float:
    """The prior weight of the stretch `links[first:last]` between two links (or -1), over the chance of proposing it.

    `move` is 0 for a change through a pivot, for which bits 1 and 2 of `free` say that the walks ended by themselves
    at the start and the end; it is 1 or -1 for regrowing the end or the start.
    """
    onward, backward = chain.onward, chain.backward
    start = backward.stop[backward.far_node[links[first] if last > first else after]] if before < 0 else 1.0
    end = onward.stop[onward.far_node[links[last - 1] if last > first else before]] if after < 0 else 1.0
    prior, forth, back, through, link = start * end, 1.0, 1.0, 0.0, before
    for slot in range(first, last + 1):
        following = links[slot] if slot < last else after
        if link >= 0 and following >= 0:
            turn = turn_weight(onward.turns, link, following)
            prior *= turn
            on = turn * onward.ahead[following] / onward.total[link]
            if move > 0:
                forth *= on
            elif move < 0 or first < slot < last:
                back *= turn * backward.ahead[link] / backward.total[following]
                through *= on
        elif following >= 0 and (move < 0 or free & 1):
            back *= start / backward.total[following]
        elif link >= 0 and (move > 0 or free & 2):
            forth *= end / onward.total[link]
        if slot < last:
            prior *= chain.weight[following] * (CUT_FURTHER if move else 1.0)
            through += chain.pivot[following] * back
        link = following
    proposed = forth * (through if move == 0 else back)
    return prior / (proposed + 1e-300)


@inner
def _add(chain: Chain, links: Array, first: Any, last: int, sign: float, served_s: Array) -> float:
    """Add the links' time under each tower to `served_s`, and give their whole time."""
    total_s, exposure = 0.0, chain.exposure
    for slot in range(first, last):
        total_s += chain.time_s[links[slot]]
        for entry in range(exposure.offsets[links[slot]], exposure.offsets[links[slot] + 1]):
            served_s[exposure.tower[entry]] += sign * exposure.time_s[entry]
    return sign * total_s


@inner
def _mark(chain: Chain, state: _State, size: int, on: bool) -> None:
    state.place[chain.backward.far_node[state.route[0]]] = 0 if on else -1
    for slot in range(size):
        state.place[chain.onward.far_node[state.route[slot]]] = slot + 1 if on else -1


@inner
def _splice(chain: Chain, state: _State, size: int, cut: int, rejoin: int, first: int, last: int) -> int:
    """Put `new[first:last]` in place of `route[cut:rejoin]`, and give the new size."""
    _mark(chain, state, size, False)
    shift = last - first - (rejoin - cut)
    for count in range(size - rejoin):
        slot = size - 1 - count if shift > 0 else rejoin + count
        state.route[slot + shift] = state.route[slot]
    for slot in range(first, last):
        state.route[cut + slot - first] = state.new[slot]
    _mark(chain, state, size + shift, True)
    return size + shift


@inner
def _draw(running: Array) -> int:
    wanted, low, count = np.random.random() * running[-1], 0, len(running)
    while count > 1:
        half = count >> 1
        low += half * (running[low + half - 1] <= wanted)
        count -= half
    return low


@inner
def _propose(chain: Chain, state: _State, size: int, now: int) -> tuple[int, int, int, int, int, int]:
    """`cut, rejoin, first, last` as for `_splice`, and `move, free` as for `_odds`. `cut` is -1 for no change."""
    middle, nothing, choice = len(state.new) // 2, (-1, 0, 0, 0, 0, 0), np.random.random()
    if choice < END_MOVES:
        dropped = 0
        while np.random.random() < CUT_FURTHER:
            dropped += 1
        if dropped >= size:
            return nothing
        if choice < END_MOVES / 2:
            cut = size - dropped
            last, met = _grow(chain.onward, state, state.route[cut - 1], middle, FORTH, now, START, cut + 1)
            return (cut, size, middle, last, 1, 0) if met == -1 else nothing
        first, met = _grow(chain.backward, state, state.route[dropped], middle, BACK, now, dropped, size + 1)
        return (0, dropped, first + 1, middle + 1, -1, 0) if met == -1 else nothing
    pivot = state.new[middle] = np.uint32(_draw(chain.pivot_running))
    place = state.place[chain.backward.far_node[pivot]]
    if 0 <= place < size and state.route[place] == pivot:
        return nothing
    last, rejoin = _through(chain, state, chain.onward, pivot, FORTH, now, size)
    if rejoin == -2:
        return nothing
    first, cut = _through(chain, state, chain.backward, pivot, BACK, now, size)
    free = (cut == -1) + 2 * (rejoin == -1)
    rejoin = size if rejoin == -1 else rejoin
    return (max(cut, 0), rejoin, first + 1, last, 0, free) if cut != -2 and max(cut, 0) < rejoin else nothing


@compiled
def sample_routes(chain: Chain, evidence: Evidence, start: Array, count: int, steps: int, seed: int) -> Samples:
    """Run from the route `start`, keeping `count` routes `steps` apart."""
    np.random.seed(seed)
    nodes, towers = len(chain.onward.stop), len(evidence.trust)
    route, new = np.empty(nodes, np.uint32), np.empty(2 * nodes + 4, np.uint32)
    state = _State(route, np.full(nodes, -1), np.full(nodes, -1), new)
    served_s, tried_s, fits, mean_s = np.zeros(towers), np.empty(towers), np.empty(towers), np.zeros(towers)
    links, offsets = np.empty(count * nodes, np.uint32), np.zeros(count + 1, np.int64)
    size, mean_total_s, mean_log = len(start), 0.0, 0.0
    for slot in range(size):
        state.route[slot] = start[slot]
    _mark(chain, state, size, True)
    total_s = _add(chain, start, START, size, 1.0, served_s)
    current = log_likelihood(evidence, served_s, total_s, fits)
    for sample in range(count):
        for now in range(sample * steps, (sample + 1) * steps):
            cut, rejoin, first, last, move, free = _propose(chain, state, size, now)
            if cut < 0:
                continue
            before, after = state.route[cut - 1] if cut else -1, state.route[rejoin] if rejoin < size else -1
            odds = _odds(chain, state.new, first, last, before, after, move, free)
            odds /= _odds(chain, state.route, cut, rejoin, before, after, move, free)
            if odds < 1e-7:
                continue
            for tower in range(towers):
                tried_s[tower] = served_s[tower]
            change_s = _add(chain, state.new, first, last, 1.0, tried_s)
            change_s += _add(chain, state.route, cut, rejoin, -1.0, tried_s)
            tried = log_likelihood(evidence, tried_s, total_s + change_s, fits)
            if np.random.random() < odds * np.exp(tried - current):
                size = _splice(chain, state, size, cut, rejoin, first, last)
                current, total_s = tried, total_s + change_s
                for tower in range(towers):
                    served_s[tower] = tried_s[tower]
        offsets[sample + 1], mean_total_s = offsets[sample] + size, mean_total_s + total_s / count
        mean_log += current / count
        for slot in range(size):
            links[offsets[sample] + slot] = state.route[slot]
        for tower in range(towers):
            mean_s[tower] += served_s[tower] / count
    return Samples(links[: offsets[-1]], offsets, mean_s, mean_total_s, mean_log)
