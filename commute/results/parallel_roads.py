"""Which roads have another beside them that cell-tower records cannot tell from them, as a viaduct has a street."""

import numpy as np
import shapely

from commute.arrays import Flags, Floats, Ints
from commute.roads.network import Roads

BESIDE_M = 50.0  # far less than the distance from a phone to its tower
SAME_HEADING = np.cos(np.radians(20))
LOOKED_AT = (0.1, 0.3, 0.5, 0.7, 0.9)  # shares of a road's length
NO_THROUGH_ROADS = ("service", "track", "living_street")
_HEADING_M = 5.0  # a heading is measured between points this far behind and ahead


def has_parallel(roads: Roads, edges: Ints) -> Flags:
    """Find the roads that have another for cars running the same way within 50 m of most of their length.

    Args:
        roads: The whole network.
        edges: The edges to look at.

    Returns:
        A flag for each of them.
    """
    motor = roads.open_to("motor")
    through = np.flatnonzero(motor.any(axis=1) & ~np.isin(roads.class_names, NO_THROUGH_ROADS)[roads.road_class])
    segment, others = roads.edges.segment[edges], roads.segment_lines(through)
    own, along_m = segment.repeat(len(LOOKED_AT)), np.outer(roads.length_m[segment], LOOKED_AT).ravel()
    points = shapely.points(roads.positions_along(own, along_m))
    heading = (
        headings(roads, own, along_m) * np.where(roads.edges.forward[edges], 1, -1).repeat(len(LOOKED_AT))[:, None]
    )
    point, other = shapely.STRtree(others).query(points, predicate="dwithin", distance=BESIDE_M)
    at_m = shapely.line_locate_point(others[other], points[point])
    # A road's own continuation is near too, but its nearest point is its end.
    abreast = (at_m > 0) & (at_m < roads.length_m[through[other]] - 0.01)
    abreast &= through[other] != own[point]
    point, other, at_m = point[abreast], other[abreast], at_m[abreast]
    cosine = (heading[point] * headings(roads, through[other], at_m)).sum(axis=1)
    same_way = (np.column_stack([cosine, -cosine]) > SAME_HEADING) & motor[through[other]]
    beside = np.bincount(point, same_way.any(axis=1), len(points)).reshape(-1, len(LOOKED_AT)) > 0
    return np.asarray((beside.mean(axis=1) > 0.5) & roads.allowed("motor")[edges])


def headings(roads: Roads, segments: Ints, along_m: Floats) -> Floats:
    """Return the (n, 2) unit vector of each segment at this distance along it."""
    behind, ahead = (roads.positions_along(segments, along_m + step_m) for step_m in (-_HEADING_M, _HEADING_M))
    return np.asarray((ahead - behind) / np.maximum(np.linalg.norm(ahead - behind, axis=1, keepdims=True), 1e-9))
