"""Random walks that lean towards likely routes, from which the sampler draws its changes."""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.likelihood.corridor import Exposure
from commute.methods.likelihood.habits import WIDTH, Fan
from hierembed.parallel.compiled import compiled, inner

LEAST_COST = 0.1  # the share of a link's cost that is left however much its towers draw
POINTED = 0.5  # the share of changes tried where the towers point


class Walk(NamedTuple):
    """A walk in one direction. From link `e` it takes a turn with chance `weight * ahead[next] / total[e]`."""

    turns: Fan
    far_node: Array  # (links,) where the walk is after each link
    stop: Array  # (nodes,) the weight of ending there, which has chance `stop / total[e]`
    ahead: Array  # (links,) the summed weight of the ways to the end that begin with this link
    total: Array  # (links,)


@inner
def _total(turns: Fan, stop: float, ahead: Array, link: int) -> float:
    summed = 0.0
    for turn in range(WIDTH):
        summed += turns.weight[link, turn] * ahead[turns.link[link, turn]]
    return stop + summed


@compiled
def plan_walk(turns: Fan, far_node: Array, stop: Array, weight: Array, order: Array) -> Walk:
    """Sum the weights of the ways to the end, by visiting links in `order`: nearest the end first, then again."""
    ahead, total = np.zeros(len(weight)), np.empty(len(weight))
    for link in order:
        ahead[link] = weight[link] * _total(turns, stop[far_node[link]], ahead, link)
    for link in range(len(weight)):
        total[link] = _total(turns, stop[far_node[link]], ahead, link) + 1e-300
    return Walk(turns, far_node, stop, ahead, total)


@compiled
def lean(exposure: Exposure, gain: Array, cost: Array, time_s: Array, drift: float) -> tuple[Array, Array]:
    """Each link's cost, less `gain` for each second under a tower and plus `drift` for any second; and that gain."""
    leaning, gained = np.empty(len(cost)), np.zeros(len(cost))
    for entry, link in enumerate(exposure.link):
        gained[link] += gain[exposure.tower[entry]] * exposure.time_s[entry]
    for link in range(len(cost)):
        leaning[link] = max(cost[link] + drift * time_s[link] - gained[link], LEAST_COST * cost[link])
    return leaning, gained


@compiled
def pivot_chances(onward: Walk, backward: Walk, gained: Array) -> tuple[Array, Array]:
    """The chance of trying a change through each link, and its running sum.

    Some changes go where the walks go, and some where the towers point, however unlikely the walks find that.
    """
    chance, pointed, running = np.empty(len(gained)), np.empty(len(gained)), np.empty(len(gained))
    likely_sum, pointed_sum, total = 1e-300, 1e-300, 0.0
    for link in range(len(gained)):
        chance[link] = np.sqrt(onward.ahead[link] * backward.total[link])
        pointed[link] = np.sqrt(np.sqrt(chance[link])) * gained[link]
    for link in range(len(gained)):
        likely_sum, pointed_sum = likely_sum + chance[link], pointed_sum + pointed[link]
    for link in range(len(gained)):
        chance[link] = chance[link] * ((1 - POINTED) / likely_sum) + pointed[link] * (POINTED / pointed_sum)
        total += chance[link]
        running[link] = total
    return chance, running


@inner
def step(walk: Walk, link: int) -> int:
    """The walk's next link, or -1 if it ends."""
    left, passed = np.random.random() * walk.total[link], 0  # noqa: NPY002  (the sampler seeds it)
    for turn in range(WIDTH):
        left -= walk.turns.weight[link, turn] * walk.ahead[walk.turns.link[link, turn]]
        passed += left >= 0
    return np.int64(walk.turns.link[link, passed]) if passed < WIDTH else -1  # type: ignore[return-value]


@inner
def turn_weight(turns: Fan, link: int, after: int) -> float:
    weight = 0.0
    for turn in range(WIDTH):
        weight += turns.weight[link, turn] * (turns.link[link, turn] == after)
    return weight
