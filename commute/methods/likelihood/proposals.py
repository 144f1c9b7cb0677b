"""Random walks that lean towards likely routes, from which the sampler draws its changes.

A way's weight is the product of the weights of its links, of its turns, and of the node where it stops. A walk takes
each way with a chance about proportional to that weight.
"""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.inlining import inlined
from commute.methods.likelihood.corridor import Exposure
from commute.methods.likelihood.habits import WIDTH, Fan
from hierembed.parallel.compiled import compiled

LEAST_COST = 0.1  # the share of a link's cost that is left however much its towers draw
CERTAIN = 2**31  # a chance of 1 in a `Walk.table`
LEAST_TOTAL = 1e-290  # for a link that leads nowhere
POINTED = 0.5  # the share of changes tried where the towers point


class Walk(NamedTuple):
    """A walk in one direction. From link `e` it takes a turn with chance `turn weight * ahead[next] / total[e]`."""

    turns: Fan
    far_node: Array  # (links,) where the walk is after each link
    ahead: Array  # (links,) the summed weight of the ways to the end that begin with this link
    total: Array  # (links,) the same without the link's own weight
    table: Array  # (links, 2 * WIDTH) uint32: the running sum of the turns' chances out of CERTAIN, then their links


@inlined
def weight_of_turns(turns: Fan, ahead: Array, link: int) -> float:
    """Return the summed weight of the ways that go on from a link.

    Args:
        turns: The turns from each link.
        ahead: As in `Walk`.
        link: The link.
    """
    summed = 0.0
    for turn in range(WIDTH):
        summed += turns.weight[link, turn] * ahead[turns.link[link, turn]]
    return summed


@compiled
def sum_ways(turns: Fan, far_node: Array, stop: Array, weight: Array, order: Array) -> Array:
    """Estimate `Walk.ahead`.

    Args:
        turns: The turns from each link.
        far_node: The node that each link leads to.
        stop: The weight of stopping at each node.
        weight: The weight of each link.
        order: The order in which links are updated. It should start nearest the end and list each a few times.
    """
    ahead = np.zeros(len(weight))
    for link in order:
        ahead[link] = weight[link] * (stop[far_node[link]] + weight_of_turns(turns, ahead, link))
    return ahead


@compiled
def plan_walk(turns: Fan, far_node: Array, stop: Array, weight: Array, order: Array) -> Walk:
    """Return the walk that takes each way about as often as its weight says.

    Args:
        turns: The turns from each link.
        far_node: The node that each link leads to.
        stop: The weight of stopping at each node.
        weight: The weight of each link.
        order: As for `sum_ways`.
    """
    ahead = sum_ways(turns, far_node, stop, weight, order)
    total, table = np.empty(len(weight)), np.empty((len(weight), 2 * WIDTH), np.uint32)
    for link in range(len(weight)):
        total[link] = summed = max(stop[far_node[link]] + weight_of_turns(turns, ahead, link), LEAST_TOTAL)
        passed, scale = 0.0, CERTAIN / summed
        for turn in range(WIDTH):
            passed += turns.weight[link, turn] * ahead[turns.link[link, turn]]
            table[link, turn], table[link, WIDTH + turn] = np.int64(passed * scale), turns.link[link, turn]
    return Walk(turns, far_node, ahead, total, table)


@compiled
def lean(exposure: Exposure, gain: Array, cost: Array, time_s: Array, drift: float) -> tuple[Array, Array]:
    """Make the links under the towers that were seen cheaper, and the others dearer.

    Args:
        exposure: Which towers serve each link.
        gain: What a second under each tower takes off the cost.
        cost: The cost of each link.
        time_s: The time that each takes.
        drift: What any second adds to the cost.

    Returns:
        The new costs, and what each link gained.
    """
    leaning, gained = np.empty(len(cost)), np.zeros(len(cost))
    for entry, link in enumerate(exposure.link):
        gained[link] += gain[exposure.tower[entry]] * exposure.time_s[entry]
    for link in range(len(cost)):
        leaning[link] = max(cost[link] + drift * time_s[link] - gained[link], LEAST_COST * cost[link])
    return leaning, gained


@compiled
def pivot_chances(onward: Walk, backward: Walk, gained: Array) -> tuple[Array, Array]:
    """Return the chance of trying a change through each link, and its running sum.

    Some changes go where the walks go, and some where the towers point, however unlikely the walks find that.

    Args:
        onward: The walk towards the end.
        backward: The walk towards the start.
        gained: From `lean`.
    """
    chance, pointed, running = np.empty(len(gained)), np.empty(len(gained)), np.empty(len(gained))
    likely_sum, pointed_sum, total = 1e-300, 1e-300, 0.0
    for link in range(len(gained)):
        chance[link] = np.sqrt(onward.ahead[link] * backward.total[link])
        pointed[link] = np.sqrt(np.sqrt(chance[link])) * gained[link]
    for link in range(len(gained)):  # apart, so that the loop above runs on several links at once
        likely_sum, pointed_sum = likely_sum + chance[link], pointed_sum + pointed[link]
    for link in range(len(gained)):
        chance[link] = chance[link] * ((1 - POINTED) / likely_sum) + pointed[link] * (POINTED / pointed_sum)
        total += chance[link]
        running[link] = total
    return chance, running


@inlined
def turn_weight(turns: Fan, link: int, after: int) -> float:
    """Return the weight of a turn, or 0 if there is no such turn.

    Args:
        turns: The turns from each link.
        link: The link that it leaves.
        after: The link that it enters.
    """
    weight = 0.0
    for turn in range(WIDTH):
        weight += turns.weight[link, turn] * (turns.link[link, turn] == after)
    return weight
