"""A daily stop off the route, such as at a school, which the sampler cannot reach as it passes no junction twice."""

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.route import ALTERNATIVE, Passes, elapsed_shares
from commute.methods.search import cheapest_paths
from commute.people.records import Person
from hierembed.parallel.compiled import compiled

FAR_SPACINGS, LEAST_FAR_M = 1.3, 600.0  # a tower this far from a route cannot have served it
ONE_PLACE_M = 1500.0
FEWEST_TRIPS, USUAL_SHARE = 4, 0.6  # of the trips with any record on the way, for a stop to be part of the route
SPUR_CHANCE = 0.7  # that the true route takes the quickest way to the stop and back


@compiled
def _far_tower(seen: Array, xy: Array, trips: Array, route_xy: Array, far_m: float) -> tuple[int, float]:
    """The farthest tower of a place off the route that many trips pass (or -1), and the share of trips that do."""
    away_m2, last_trip, trips_on = np.zeros(len(xy)), np.full(len(xy), -1), np.zeros(len(xy), np.int64)
    telling = 0
    for trip in range(len(trips)):
        telling += trips[trip, 1] > trips[trip, 0] + 1
        for tower in seen[trips[trip, 0] + 1 : trips[trip, 1]]:
            if last_trip[tower] < 0:
                away_m2[tower] = np.inf
                for point in range(len(route_xy)):
                    east, north = xy[tower, 0] - route_xy[point, 0], xy[tower, 1] - route_xy[point, 1]
                    away_m2[tower] = min(away_m2[tower], east * east + north * north)
            trips_on[tower], last_trip[tower] = trips_on[tower] + (last_trip[tower] != trip), trip
    best, most = -1, 0
    for tower in range(len(xy)):
        if trips_on[tower] < 2 or away_m2[tower] < far_m**2:
            continue
        passing = 0
        for trip in range(len(trips)):
            for other in seen[trips[trip, 0] + 1 : trips[trip, 1]]:
                apart_m = np.hypot(xy[tower, 0] - xy[other, 0], xy[tower, 1] - xy[other, 1])
                if away_m2[other] >= far_m**2 and apart_m < ONE_PLACE_M:
                    passing += 1
                    break
        if passing >= FEWEST_TRIPS and (best < 0 or passing * away_m2[tower] ** 0.25 > most * away_m2[best] ** 0.25):
            best, most = tower, passing
    return best, most / max(telling, 1)


def with_stop(graph: Graph, passes: Passes, person: Person, trips: Array, spacing_m: float) -> tuple[Passes, float]:
    """Add to a route the way to a stop that most trips make, and back.

    Args:
        graph: The roads.
        passes: The route.
        person: One person's records.
        trips: The person's trips in its direction.
        spacing_m: The usual distance between their towers.

    Returns:
        The passes, and the share of the trips that go by a place which these still miss.
    """
    links, far_m = passes.link[passes.leg != ALTERNATIVE], max(FAR_SPACINGS * spacing_m, LEAST_FAR_M)
    tower, share = _far_tower(person.seen, person.xy, trips, graph.head_xy[links], far_m)
    if share < USUAL_SHARE:
        return passes, share
    junctions = np.flatnonzero(graph.is_junction & (graph.node_part == graph.node_part[graph.head[links]].max()))
    away_m = np.hypot(*(graph.node_xy[junctions] - person.xy[tower]).T)
    branches = graph.tail[links][graph.is_junction[graph.tail[links]]]
    if (
        not len(junctions)
        or away_m.min() > far_m
        or not len(out := _quickest(graph, branches, junctions[away_m.argmin()]))
    ):
        return passes, share
    if not len(back := _quickest(graph, graph.head[out[-1:]], graph.tail[out[0]])):
        return passes, share
    spur, at = np.concatenate([out, back]), int((graph.tail[links] == graph.tail[out[0]]).argmax())
    added = Passes(spur, 0, SPUR_CHANCE, 1.0, 0.0)  # type: ignore[arg-type]
    passes = Passes(
        *(np.insert(old, at, np.broadcast_to(new, len(spur))) for old, new in zip(passes, added, strict=True))
    )
    size = len(links) + len(spur)
    passes.elapsed[:size] = elapsed_shares(graph.time_s[passes.link[:size]])
    return passes, 0.0


def _quickest(graph: Graph, starts: Array, end: int) -> Array:
    sources = np.flatnonzero(np.isin(graph.tail, starts)).astype(np.int32)
    targets = np.flatnonzero(graph.head == end).astype(np.int32)[None]
    if end in starts or not targets.size:
        return np.empty(0, np.int32)
    return cheapest_paths(graph.turns, graph.time_s, graph.head_xy, 0.0, sources, targets, graph.tree)[0]
