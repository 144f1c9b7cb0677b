"""Which way drivers tend to go at each junction, whatever their destination.

Without this, a prior that tolerates long detours would also tolerate any zigzag through a grid of side streets. The
turning shares come from many fastest paths under randomly distorted costs.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from commute.arrays import Array, owners
from commute.methods.graph import Graph
from commute.methods.search import nearest_first
from hierembed.parallel.compiled import compiled

WIDTH = 4  # turns kept from and to each link; a fixed number keeps the loops over them free of branches
DRIVERS_VIEWS, OTHER_VIEWS = 96, 32  # sets of distorted costs; the counts on roads depend most on the drivers'
SPREAD = 0.5  # of the log of the distortion
HEED = 0.75  # the power to which the shares are raised; at 1 the prior shuns junctions, and so favours expressways
DAMPING = 0.4  # the power to which the drivers from one origin are raised, so that no origin dominates a turn
REACH = 20_000  # links searched from each origin


class Fan(NamedTuple):
    """The turns from, or to, each link. Unused places have weight 0."""

    link: Array  # (links, WIDTH) uint32
    weight: Array  # (links, WIDTH) float32


def usual_turns(graph: Graph, traffic: Array) -> tuple[Fan, Fan]:
    """Weigh each turn by its share of the traffic on the link before it. A few drivers go by the angle alone.

    Args:
        graph: The roads.
        traffic: From `simulated_traffic`.

    Returns:
        The turns from each link, and those to it.
    """
    straight = np.exp(-1.5 * graph.bends())
    simulated = _shares(graph, traffic, straight, 10.0)
    return _fans(graph, _shares(graph, simulated, straight, 0.2) ** HEED)


def turns_by_angle(graph: Graph) -> tuple[Fan, Fan]:
    """Return a quick stand-in for `usual_turns` that does not depend on the roads' speeds.

    Args:
        graph: The roads.
    """
    straight = np.exp(-1.5 * graph.bends())
    return _fans(graph, _shares(graph, straight, straight, 0.0))


def simulated_traffic(graph: Graph) -> Array:
    """Return the relative number of drivers who take each turn, if each misjudges every road and segment.

    Everybody's prior shares the chance in this simulation, so adding people does not average it out of the counts on
    roads. To lessen it, each distortion is paired with its opposite, and the origins are spread evenly.

    Args:
        graph: The roads.
    """
    rng, traffic = np.random.default_rng(0), np.zeros(len(graph.turns.link))
    road = graph.roads.source_index[graph.roads.source_offsets[graph.segment]]
    offsets, tail, head = (each.astype(np.uint32) for each in (graph.offsets, graph.tail, graph.head))
    links = np.arange(len(road), dtype=np.uint32)
    origins = min(5 * (1 + len(links) // (3 * REACH)), 25)
    damped = np.arange(len(graph.node_xy) + 1) ** DAMPING
    views = DRIVERS_VIEWS if graph.roads.mode == "motor" else OTHER_VIEWS
    spread_out = np.linspace(0, len(graph.node_xy) - 1, views * origins).astype(np.int64)
    for pair in rng.permutation(spread_out).reshape(-1, 2, origins):
        noise = rng.normal(size=road.max() + 1)[road] + rng.normal(size=len(graph.roads))[graph.segment]
        factor = np.exp(noise * (SPREAD / np.sqrt(2)))
        for cost, starts in zip((graph.time_s * factor, graph.time_s / factor), pair, strict=True):
            for origin in starts:
                order, via = nearest_first(offsets, head, links, cost, origin, REACH)
                _add_tree(order, via, tail, head, offsets, graph.turns.offsets, damped, traffic)
    return traffic


@compiled
def _add_tree(
    order: Array,
    via: Array,
    tail: Array,
    head: Array,
    offsets: Array,
    turn_offsets: Array,
    damped: Array,
    traffic: Array,
) -> None:
    """Count one driver from the tree's root to each of its nodes; `n` drivers on one turn add `damped[n]`."""
    beyond = np.zeros(len(via), np.int64)
    for link in order[::-1]:
        if via[head[link]] == link:
            drivers, before = beyond[head[link]] + 1, via[tail[link]]
            beyond[tail[link]] += drivers
            if before >= 0:
                traffic[turn_offsets[before] + np.int64(link - offsets[tail[link]])] += damped[drivers]


def _shares(graph: Graph, traffic: Array, prior: Array, prior_traffic: float) -> Array:
    """(turns,) each turn's share of those from its link, when `prior_traffic` more drivers turn as `prior` says."""
    before = owners(graph.turns.offsets)
    traffic = traffic + prior_traffic * prior / (np.bincount(before, prior)[before] + 1e-300)
    return np.asarray(traffic / (np.bincount(before, traffic)[before] + 1e-300))


def _fans(graph: Graph, weight: Array) -> tuple[Fan, Fan]:
    """The turns listed by the link they leave, and by the link they enter. At a crowded junction the least used go."""
    turns = pd.DataFrame({"before": owners(graph.turns.offsets), "after": graph.turns.link, "weight": weight})
    turns = turns[weight > 0].sort_values("weight", ascending=False, kind="stable")
    ranks = np.array([turns.groupby(end).cumcount() for end in ("before", "after")])
    kept = (ranks < WIDTH).all(axis=0)
    ends, both = turns[["before", "after"]].to_numpy()[kept].T, []
    for own, other, rank in zip(ends, ends[::-1], ranks[:, kept], strict=True):
        both.append(Fan(np.zeros((len(graph.head), WIDTH), np.uint32), np.zeros((len(graph.head), WIDTH), np.float32)))
        both[-1].link[own, rank], both[-1].weight[own, rank] = other, turns["weight"].to_numpy()[kept]
    return both[0], both[1]
