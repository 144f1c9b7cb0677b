"""Made-up roads beyond the edge of the map, so that people who live or work there can be followed onto it.

The towers out there are joined to their neighbours, and to the junctions where real roads cross the map's outline. A
route is inferred over both kinds of road, and only its stretch on the real ones is reported.
"""

from dataclasses import replace

import numpy as np
import shapely
from scipy.spatial import Delaunay, KDTree

from commute.arrays import Array, Flags
from commute.methods.route import ALTERNATIVE, Route
from commute.people.status import Status, Unroutable
from commute.roads.access import MODES, both_ways
from commute.roads.classes import OTHER_SPEED_KMH
from commute.roads.network import Roads

REACH_M = 100_000.0  # a place farther than this from the roads is not followed
GRID_M = 500.0  # one made-up junction is kept in each square of this size next to the map; farther out, fewer
NEAREST = 3  # made-up junctions that each gateway is joined to
ANY_CLASS = "beyond the map"


def extended(roads: Roads, tower_xy: Array) -> tuple[Roads, Flags]:
    """Add made-up roads between the towers beyond the map.

    Args:
        roads: The drivers' network.
        tower_xy: The position of each row of the tower table, in metres.

    Returns:
        The network with the made-up segments after its own, and which of all these are usable.
    """
    away_m = KDTree(roads.junction_xy).query(tower_xy, distance_upper_bound=REACH_M)[0]
    outside = np.isfinite(away_m) & ~shapely.contains_xy(roads.outline, *tower_xy.T)
    scale = np.floor(np.log2(1 + away_m[outside, None] / (20 * GRID_M)))
    squares = np.column_stack([tower_xy[outside] // (GRID_M * 2**scale), scale])
    xy = tower_xy[outside][np.unique(squares, axis=0, return_index=True)[1]]
    junction_xy = np.concatenate([roads.junction_xy, xy])
    ends = _joins(roads, junction_xy) if len(xy) else np.empty((0, 2), np.int32)
    count, parts = len(ends), roads.parts
    assert parts is not None

    def more(array: Array, value: object) -> Array:
        return np.concatenate([array, np.broadcast_to(np.asarray(value, array.dtype), (count, *array.shape[1:]))])

    longer = replace(
        roads,
        junction_xy=junction_xy,
        ends=more(roads.ends, ends),
        point_offsets=more(roads.point_offsets, len(roads.point_xy) + 2 + 2 * np.arange(count)),
        point_xy=np.concatenate([roads.point_xy, junction_xy[ends.ravel()]]),
        access=more(roads.access, both_ways(MODES["motor"])),
        speed_kmh=more(roads.speed_kmh, OTHER_SPEED_KMH),
        road_class=more(roads.road_class, len(roads.class_names)),
        class_names=(*roads.class_names, ANY_CLASS),
        source_offsets=more(roads.source_offsets, len(roads.source_index) + 1 + np.arange(count)),
        source_index=more(roads.source_index, len(roads.source_names) + np.arange(count)),
        oneway=more(roads.oneway, False),
        parts=parts._replace(
            offsets=more(parts.offsets, len(parts.edges) + 1 + np.arange(count)), edges=more(parts.edges, 0)
        ),
    )
    return longer, more(roads.routable, True)


def _joins(roads: Roads, junction_xy: Array) -> Array:
    """(segments, 2) the junctions that made-up segments join. None of them crosses the map."""
    first, gateways = len(roads.junction_xy), np.union1d(roads.entries, roads.exits)
    nodes = np.concatenate([gateways, np.arange(first, len(junction_xy))]).astype(np.int32)
    rank = np.arange(min(NEAREST, len(junction_xy) - first)) + 1
    nearest = first + KDTree(junction_xy[first:]).query(junction_xy[gateways], rank)[1]
    pairs = [np.column_stack([gateways.repeat(len(rank)), nearest.ravel()])]
    if len(nodes) > 3:
        triangles = nodes[Delaunay(junction_xy[nodes], qhull_options="QJ").simplices]
        pairs += [triangles[:, sides] for sides in ([0, 1], [1, 2], [0, 2])]
    ends = np.unique(np.sort(np.concatenate(pairs)), axis=0)
    inland = roads.outline.buffer(-GRID_M)
    shapely.prepare(inland)
    crossing = shapely.intersects(inland, shapely.linestrings(junction_xy[ends]))
    return np.asarray(ends[(ends[:, 1] >= first) & ~crossing], np.int32)


def on_map(route: Route, real_segments: int) -> Route:
    """Return a route's longest stretch on real roads.

    Args:
        route: A route on a network from `extended`.
        real_segments: The number of segments before the made-up ones.

    Raises:
        Unroutable: if it has none.
    """
    graph, passes = route.graph, route.passes
    real, alternative = graph.segment[passes.link] < real_segments, passes.leg == ALTERNATIVE
    stretch = np.cumsum(~real & ~alternative)
    length_m = np.bincount(stretch, graph.length_m[passes.link] * (real & ~alternative))
    if not length_m.any():
        raise Unroutable(Status.OFF_MAP)
    longest = (stretch == length_m.argmax()) & ~alternative
    passes = passes._replace(leg=np.where(longest, 0, ALTERNATIVE))
    return replace(
        route, passes=passes.take(np.concatenate([(real & longest).nonzero()[0], (real & ~longest).nonzero()[0]]))
    )
