"""The compiled searches against exact answers."""

from collections import Counter

import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from commute.methods.graph import Graph
from commute.methods.likelihood.corridor import Exposure, cut_corridor
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.habits import simulated_traffic, usual_turns
from commute.methods.likelihood.proposals import pivot_chances, plan_walk
from commute.methods.likelihood.sampler import Chain, sample_routes
from commute.methods.search import cheapest_paths, nearest_first
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city


@pytest.mark.parametrize("seed", range(3))
def test_a_star_agrees_with_scipy(seed):
    graph = Graph.of_mode(read_roads(simulate_city(4, seed)), "motor")
    links = len(graph.head)
    matrix = csr_array((graph.length_m[graph.turns.link], graph.turns.link, graph.turns.offsets), (links, links))
    for source, *targets in np.random.default_rng(seed).permutation(links)[:40].astype(np.int32).reshape(10, 4):
        sources, rows = np.array([source]), np.array(targets)[:, None]
        found, offsets = cheapest_paths(graph.turns, graph.length_m, graph.head_xy, 1.0, sources, rows, graph.tree)
        lengths_m = np.add.reduceat(graph.length_m[found], offsets[:-1]) - graph.length_m[source]
        assert lengths_m == pytest.approx(dijkstra(matrix, indices=source)[targets])


@pytest.mark.parametrize("seed", range(3))
def test_the_search_on_rounded_costs_reaches_every_node_by_nearly_the_cheapest_way(seed):
    graph = Graph.of_mode(read_roads(simulate_city(4, seed)), "motor")
    cost = graph.time_s * np.random.default_rng(seed).lognormal(0, 0.6, len(graph.head))
    links, source = np.arange(len(cost), dtype=np.uint32), int(graph.node_part.argmax())
    order, via = nearest_first(
        graph.offsets.astype(np.uint32), graph.head.astype(np.uint32), links, cost, source, len(cost)
    )
    exact = dijkstra(csr_array((cost, graph.head, graph.offsets)), indices=source)
    assert sorted(order) == np.flatnonzero(np.isfinite(exact[graph.tail])).tolist()
    found = np.where(np.arange(len(via)) == source, 0, np.inf)
    for link in order:
        if via[graph.head[link]] == link:
            found[graph.head[link]] = found[graph.tail[link]] + cost[link]
    assert found == pytest.approx(exact, rel=0.03, abs=0.2 * cost.mean())


def every_route(corridor, weight, start, stop):
    """The weight of each route that passes no node twice."""
    routes = {}
    pending = [((link,), start[node] * weight[link]) for link, node in enumerate(corridor.tail) if start[node]]
    while pending:
        links, mass = pending.pop()
        if stop[corridor.head[links[-1]]]:
            routes[links] = mass * stop[corridor.head[links[-1]]]
        for after, turn in zip(
            corridor.onward.link[links[-1]].tolist(), corridor.onward.weight[links[-1]], strict=True
        ):
            if turn and corridor.head[after] not in corridor.tail[list(links)]:
                pending.append(((*links, after), mass * turn * weight[after]))
    return routes


def test_without_evidence_the_chain_draws_routes_from_the_prior_however_the_walks_lean():
    graph, rng = Graph.of_mode(read_roads(simulate_city(1.2)), "motor"), np.random.default_rng(0)
    nodes = np.arange(len(graph.node_xy), dtype=np.uint32)
    slots = (np.full(size, -1, np.int32) for size in (len(nodes), len(graph.head)))
    corridor = cut_corridor(nodes, graph.offsets, graph.head, usual_turns(graph, simulated_traffic(graph)), *slots)
    size = len(corridor.link)
    weight, (start, stop) = rng.uniform(0.4, 0.9, size).astype(np.float32), np.zeros((2, len(nodes)))
    start[:3], stop[-3:] = [1, 2, 3], [3, 1, 1]
    leaning, order = (
        weight * rng.uniform(0.6, 1.4, size).astype(np.float32),
        np.tile(np.arange(size, dtype=np.uint32), 20),
    )
    walks = (
        plan_walk(corridor.onward, corridor.head, stop, leaning, order),
        plan_walk(corridor.backward, corridor.tail, start, leaning, order),
    )
    no_numbers, nothing = np.empty(0, np.uint32), np.empty(0)
    exposure = Exposure(np.zeros(size + 1, np.uint32), no_numbers, no_numbers, np.empty(0, np.float32))
    chain = Chain(*walks, *pivot_chances(*walks, np.ones(size)), weight, np.ones(size), exposure, len(nodes))
    evidence = Evidence(np.zeros(1, np.uint32), 0, no_numbers, nothing, nothing, nothing, 1.0, 0.0)
    exact = every_route(corridor, weight, start, stop)
    samples = sample_routes(chain, evidence, np.array(max(exact, key=exact.get), np.uint32), 20_000, 30, 0)
    drawn = Counter(tuple(links.tolist()) for links in np.split(samples.links, samples.offsets[1:-1]))
    assert set(drawn) <= set(exact)
    total = sum(exact.values())
    assert sum(abs(drawn[links] / 20_000 - mass / total) for links, mass in exact.items()) / 2 < 0.06
