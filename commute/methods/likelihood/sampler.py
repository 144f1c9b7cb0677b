"""Metropolis-Hastings over routes. Each step replaces one stretch of the route by a random walk.

A route's prior weight is the product of its links' and turns' weights and those of its two end nodes. A step either
regrows one end of the route, or picks a link anywhere, the pivot, and walks both ways from it until it meets the route.
"""

from typing import Any, NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.inlining import inlined
from commute.methods.likelihood.corridor import Exposure
from commute.methods.likelihood.evidence import Evidence, log_likelihood
from commute.methods.likelihood.habits import WIDTH
from commute.methods.likelihood.proposals import Walk, turn_weight
from hierembed.parallel.compiled import compiled

END_MOVES = 0.2  # the share of steps that regrow an end
CUT_FURTHER = 0.8  # the chance that such a step cuts off one more link
HOPELESS = 1e-7  # a change with lower odds before the records are weighed is refused at once
FORTH, BACK, START = np.int64(1), np.int64(-1), np.int64(0)  # Numba would compile a step anew for each plain literal
STOPPED, LOOPED = -1, -2  # how a walk ends if it does not meet the route
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's 64-bit generator


class Chain(NamedTuple):
    """What the sampler needs of a corridor: how to propose changes, and how to weigh them."""

    onward: Walk
    backward: Walk
    pivot: Array  # (links,) the chance of trying a change through each
    pivot_running: Array  # its running sum
    weight: Array  # (links,) in the prior
    time_s: Array  # (links,)
    exposure: Exposure
    nodes: int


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
    random: Array  # (1,) the generator's state


@inlined
def _random_bits(state: _State) -> Any:
    """64 random bits. A walk needs some at every link, where NumPy's generator would be much slower."""
    state.random[0] = state.random[0] * MULTIPLIER + INCREMENT
    return state.random[0]


@inlined
def _uniform(state: _State) -> Any:
    return np.int64(_random_bits(state) >> np.uint64(11)) * 2.0**-53


@inlined
def _draw(running: Array, state: _State) -> Any:
    """A random index, from the running sum of the chances."""
    wanted, low, count = _uniform(state) * running[-1], np.uint64(0), np.uint64(len(running))
    while count > 1:
        half = count >> np.uint64(1)
        low += half * np.uint64(running[low + half - np.uint64(1)] <= wanted)
        count -= half
    return np.uint32(low)


@inlined
def _grow(walk: Walk, state: _State, link: Any, slot: Any, way: Any, now: int, low: Any, high: int) -> tuple[int, int]:
    """Walk on from `link`, writing to `new` from `slot` in direction `way`, until a node placed in `low:high`.

    Returns:
        The next free slot, and that node's place or else STOPPED or LOOPED.
    """
    while True:
        wanted, turn = _random_bits(state) >> np.uint64(33), np.uint64(0)
        for each in range(WIDTH):
            turn += np.uint64(walk.table[link, each] <= wanted)
        if turn == WIDTH:
            return slot, STOPPED
        link = walk.table[link, np.uint64(WIDTH) + turn]
        state.new[np.uint64(slot)], node = link, walk.far_node[link]
        slot += way
        if low <= state.place[node] < high:
            return slot, state.place[node]
        if state.walked[node] == now:
            return slot, LOOPED
        state.walked[node] = now


@inlined
def _from_pivot(walk: Walk, state: _State, pivot: Any, way: Any, now: int, size: int) -> tuple[int, int]:
    """As `_grow`, from the pivot in the middle of `new` until any node of the route."""
    node, slot = walk.far_node[pivot], len(state.new) // 2 + way
    if state.place[node] >= 0:
        return slot, state.place[node]
    if state.walked[node] == now:
        return slot, LOOPED
    state.walked[node] = now
    return _grow(walk, state, pivot, slot, way, now, START, size + 1)


@inlined
def _end_odds(walk: Walk, weight: Array, stretch: Array) -> float:
    """The prior weight of a stretch at one end of the route, over the chance of growing it and of cutting it off.

    The weights of the turns and of the end node are in both, and so are left out.
    """
    odds = 1.0
    for link in stretch:
        odds *= CUT_FURTHER * weight[link] * (walk.total[link] / walk.ahead[link])
    return odds


@inlined
def _pivot_odds(chain: Chain, stretch: Array, before: Array, after: Array, free_start: bool, free_end: bool) -> float:
    """The prior weight of a stretch between two parts of the route, over the chance of proposing it from any pivot.

    An end is free if the walk stopped there by itself. The weights of the turns inside the stretch cancel.
    """
    onward, backward, link = chain.onward, chain.backward, stretch[0]
    prior, back, proposed = chain.weight[link], 1.0, chain.pivot[link]
    for following in stretch[1:]:
        prior *= chain.weight[following]
        back *= backward.ahead[link] / backward.total[following]
        proposed = proposed * (onward.ahead[following] / onward.total[link]) + chain.pivot[following] * back
        link = following
    if len(before):
        prior *= turn_weight(onward.turns, before[-1], stretch[0])
    if len(after):
        prior *= turn_weight(onward.turns, link, after[0])
    prior *= (backward.total[stretch[0]] if free_start else 1.0) * (onward.total[link] if free_end else 1.0)
    return prior / (proposed + 1e-300)  # type: ignore[no-any-return]


@inlined
def _propose_end(chain: Chain, state: _State, size: int, now: int) -> tuple[float, int, int, int, int]:
    """Cut off some links at one end and regrow it. The result is as for `_propose_pivot`."""
    middle, dropped = len(state.new) // 2, 0
    while _uniform(state) < CUT_FURTHER:
        dropped += 1
    if dropped >= size:
        return 0.0, 0, 0, 0, 0
    if _uniform(state) < 0.5:
        walk, cut, rejoin, first = chain.onward, size - dropped, size, middle
        last, met = _grow(walk, state, state.route[cut - 1], middle, FORTH, now, START, cut + 1)
    else:
        walk, cut, rejoin, last = chain.backward, 0, dropped, middle + 1
        first, met = _grow(walk, state, state.route[dropped], middle, BACK, now, dropped, size + 1)
        first += 1
    if met != STOPPED or (cut == rejoin and first == last):
        return 0.0, 0, 0, 0, 0
    new, old = state.new[first:last], state.route[cut:rejoin]
    return _end_odds(walk, chain.weight, new) / _end_odds(walk, chain.weight, old), cut, rejoin, first, last


@inlined
def _propose_pivot(chain: Chain, state: _State, size: int, now: int) -> tuple[float, int, int, int, int]:
    """Propose to lead the route through a random link.

    Returns:
        The odds of accepting the change before the records are weighed, 0 if there is none; and `cut`, `rejoin`,
        `first` and `last` as `_splice` takes them.
    """
    pivot = state.new[len(state.new) // 2] = _draw(chain.pivot_running, state)
    place = state.place[chain.backward.far_node[pivot]]
    if 0 <= place < size and state.route[place] == pivot:
        return 0.0, 0, 0, 0, 0
    last, left = _from_pivot(chain.onward, state, pivot, FORTH, now, size)
    if left == LOOPED:
        return 0.0, 0, 0, 0, 0
    first, joined = _from_pivot(chain.backward, state, pivot, BACK, now, size)
    free_start, free_end = joined == STOPPED, left == STOPPED
    cut, rejoin = 0 if free_start else joined, size if free_end else left
    if not 0 <= cut < rejoin:
        return 0.0, 0, 0, 0, 0
    before, after = state.route[:cut], state.route[rejoin:size]
    odds = _pivot_odds(chain, state.new[first + 1 : last], before, after, free_start, free_end)
    odds /= _pivot_odds(chain, state.route[cut:rejoin], before, after, free_start, free_end)
    return odds, cut, rejoin, first + 1, last


@inlined
def _add(chain: Chain, links: Array, sign: float, served_s: Array) -> float:
    """Add the links' time under each tower to `served_s`, and give their whole time."""
    total_s, exposure = 0.0, chain.exposure
    for link in links:
        total_s += chain.time_s[link]
        entry, last = np.uint64(exposure.offsets[link]), exposure.offsets[link + np.uint32(1)]
        while entry < last:  # the compiler would unroll a `for`, which costs more than these few entries do
            served_s[exposure.tower[entry]] += sign * exposure.time_s[entry]
            entry += np.uint64(1)
    return sign * total_s


@inlined
def _copy(source: Array, target: Array) -> None:
    for slot in range(len(source)):
        target[slot] = source[slot]


@inlined
def _splice(chain: Chain, state: _State, size: Any, cut: Any, rejoin: Any, first: Any, last: int) -> int:
    """Put `new[first:last]` in place of `route[cut:rejoin]`, and give the new size."""
    head, tail = chain.onward.far_node, chain.backward.far_node
    for link in state.route[cut:rejoin]:
        state.place[head[link]] = state.place[tail[link]] = -1
    _copy(state.route[rejoin:size], state.new[last:])
    changed = state.new[first : last + size - rejoin]
    _copy(changed, state.route[cut:])
    new_size: int = cut + len(changed)
    for slot, link in enumerate(changed):
        state.place[tail[link]] = cut + slot
    state.place[head[state.route[new_size - 1]]] = new_size
    return new_size


@compiled
def sample_routes(chain: Chain, evidence: Evidence, start: Array, count: int, steps: int, seed: int) -> Samples:
    """Draw routes from the posterior.

    Args:
        chain: The corridor's prior, and the walks that propose changes.
        evidence: The records made on the way.
        start: The links of the route to start from.
        count: How many routes to keep.
        steps: How many changes are tried before each.
        seed: The seed of the sampler.
    """
    nodes, towers = chain.nodes, len(evidence.trust)
    route, new = np.empty(nodes, np.uint32), np.empty(3 * nodes + 4, np.uint32)
    state = _State(route, np.full(nodes, -1), np.full(nodes, -1), new, np.empty(1, np.uint64))
    state.random[0] = np.uint64(seed + 1) * INCREMENT
    served_s, tried_s, fits, mean_s = np.zeros(towers), np.empty(towers), np.empty(towers), np.zeros(towers)
    links, offsets = np.empty(count * nodes, np.uint32), np.zeros(count + 1, np.int64)
    _copy(start, new)
    size = _splice(chain, state, START, START, START, START, len(start))
    total_s, mean_total_s, mean_log = _add(chain, start, 1.0, served_s), 0.0, 0.0
    current = log_likelihood(evidence, served_s, total_s, fits)
    for sample in range(count):
        for now in range(sample * steps, (sample + 1) * steps):
            if _uniform(state) < END_MOVES:
                odds, cut, rejoin, first, last = _propose_end(chain, state, size, now)
            else:
                odds, cut, rejoin, first, last = _propose_pivot(chain, state, size, now)
            if odds < HOPELESS:
                continue
            _copy(served_s, tried_s)
            change_s = _add(chain, new[first:last], 1.0, tried_s) + _add(chain, route[cut:rejoin], -1.0, tried_s)
            tried = log_likelihood(evidence, tried_s, total_s + change_s, fits)
            if _uniform(state) < odds * np.exp(tried - current):
                size = _splice(chain, state, size, cut, rejoin, first, last)
                current, total_s = tried, total_s + change_s
                _copy(tried_s, served_s)
        _copy(route[:size], links[offsets[sample] :])
        offsets[sample + 1] = offsets[sample] + size
        mean_total_s, mean_log = mean_total_s + total_s / count, mean_log + current / count
        for tower in range(towers):
            mean_s[tower] += served_s[tower] / count
    return Samples(links[: offsets[-1]], offsets, mean_s, mean_total_s, mean_log)
