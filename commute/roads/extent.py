"""Which pieces of a network are towns, and where the network ends."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from scipy import ndimage
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order
from scipy.spatial import KDTree

from commute.arrays import Array, Flags, Floats, Ints, owners, spans

if TYPE_CHECKING:
    from commute.roads.network import Roads

TOWN_M = 1_000  # of road; a shorter piece is never a town
CELL_M = 400  # two points are near each other if their cells of this size touch
TOWN_SHARE = 0.05  # of the main part's length; a part this long is a town wherever it lies
PIXEL_M = 200  # of the grid on which the outline is found...
MOST_PIXELS = 2000  # ...unless it would have more than this to a side
GAP_M = 3000  # a narrower gap between roads is inside the outline
BORDER_PIXELS = 3  # a junction this near the outline is at the edge of the map


def towns(label: Ints, xy: Floats, length_m: Array, certain_m: float) -> Flags:
    """Tell towns from scraps, since a home put on a scrap could reach no workplace.

    A piece is a town if it is long, or if most of it lies away from every larger town.

    Args:
        label: the piece that each of some points on the roads belongs to.
        xy: (points, 2) their positions in metres.
        length_m: the length of road in each piece.
        certain_m: a piece this long is a town wherever it lies.
    """
    kept = (length_m >= certain_m) & (length_m > 0)
    if not len(doubtful := np.flatnonzero(~kept & (length_m >= TOWN_M))):
        return kept
    stride = 1 << 32
    cell = np.floor(xy / CELL_M).astype(np.int64) @ [stride, 1]
    around = np.add.outer([-stride, 0, stride], [-1, 0, 1]).ravel()
    taken = set(np.add.outer(pd.unique(cell[kept[label]]), around).ravel().tolist())
    rows = np.flatnonzero(np.isin(label, doubtful))
    rows = rows[np.lexsort((label[rows], -length_m[label[rows]]))]
    for piece in np.split(rows, np.flatnonzero(np.diff(label[rows])) + 1):
        if np.mean([each in taken for each in cell[piece].tolist()]) < 0.5:
            kept[label[piece[0]]] = True
            taken.update(np.add.outer(np.unique(cell[piece]), around).ravel().tolist())
    return kept


def outline(roads: Roads) -> shapely.Geometry:
    """Find `Roads.outline`: draw the roads on a grid, close the gaps, fill the holes and trace the result."""
    if not len(roads):
        return shapely.Polygon()
    pixel_m = _pixel_m(roads)
    radius = GAP_M / 2 / pixel_m
    xy = _points_along(roads, pixel_m / 2)[1]
    corner = xy.min(axis=0) - (radius + 3) * pixel_m
    pixels = ((xy - corner) // pixel_m).astype(np.intp)
    empty = np.ones(pixels.max(axis=0) + int(radius) + 5, bool)
    empty[tuple(pixels.T)] = False
    grown = ndimage.binary_fill_holes(ndimage.distance_transform_edt(empty) <= radius + 1)
    change = np.diff((ndimage.distance_transform_edt(grown) > radius).astype(np.int8), axis=1, prepend=0)
    (x, low), (_, high) = np.nonzero(change > 0), np.nonzero(change < 0)
    area = shapely.union_all(shapely.box(x, low, x + 1, high)).simplify(0)
    return shapely.transform(area, lambda points: corner + points * pixel_m)


def routable(roads: Roads) -> Flags:
    """What `Roads.routable` holds. A network with no way there and back anywhere is routable as a whole."""
    part, edges = roads.part + 1, roads.edges
    length_m = np.bincount(part, roads.length_m * (part > 0), 2)
    usable = np.isfinite(edges.time_s)
    if not length_m.any():
        return usable[edges.of_segment[:, 0]]
    segment, xy = _points_along(roads, CELL_M)
    in_town = np.unique(roads.ends[towns(part[segment], xy, length_m, TOWN_SHARE * length_m[1])[part]])
    anywhere = np.union1d(in_town, np.flatnonzero(np.isfinite(_from_border_m(roads))))
    size, tail, head = len(roads.junction_xy), edges.source[usable], edges.target[usable]
    first, last = roads.ends.T
    outward = _reached(tail, head, in_town, size)[first] & _reached(head, tail, anywhere, size)[last]
    inward = _reached(tail, head, anywhere, size)[first] & _reached(head, tail, in_town, size)[last]
    return np.asarray((outward | inward) & usable[edges.of_segment[:, 0]])


def gateways(roads: Roads, inward: bool) -> Ints:
    """Find the junctions at which travellers cross the edge of the map.

    Args:
        roads: The network.
        inward: True for those who come onto the map, and false for those who leave it.

    Returns:
        The junctions near the outline that are dead ends, and in each cell there the outermost one on the fastest road.
    """
    edges, from_border_m = roads.edges, _from_border_m(roads)
    junction = edges.source if inward else edges.target
    rows = np.flatnonzero(roads.routable[edges.segment] & np.isfinite(edges.time_s + from_border_m[junction]))
    junction = junction[rows[np.lexsort((from_border_m[junction[rows]], -roads.speed_kmh[edges.segment[rows]]))]]
    best = np.unique(roads.junction_xy[junction] // CELL_M, axis=0, return_index=True)[1]
    dead_end = np.bincount(roads.ends[roads.routable].ravel(), minlength=len(roads.junction_xy)) == 1
    return np.union1d(junction[best], junction[dead_end[junction]])


def _pixel_m(roads: Roads) -> float:
    return max(PIXEL_M, float(np.ptp(roads.junction_xy, axis=0).max()) / MOST_PIXELS)


def _points_along(roads: Roads, step_m: float) -> tuple[Ints, Floats]:
    """The segment and the position of points at most `step_m` apart on every segment, its ends included."""
    counts = np.ceil(roads.length_m / step_m).astype(np.int64)
    rank, offsets = spans(np.zeros_like(counts), counts + 1)
    segment = owners(offsets)
    return segment, roads.positions_along(segment, rank * (roads.length_m / counts)[segment])


def _from_border_m(roads: Roads) -> Floats:
    """How far each junction is from the outline; infinite unless it is at the edge of the map."""
    if not len(roads):
        return np.empty(0)
    pixel_m = _pixel_m(roads)
    border = KDTree(shapely.get_coordinates(roads.outline.segmentize(pixel_m / 2)))
    return np.asarray(border.query(roads.junction_xy, distance_upper_bound=BORDER_PIXELS * pixel_m)[0])


def _reached(tail: Ints, head: Ints, starts: Ints, size: int) -> Flags:
    """The junctions that edges lead to from any of `starts`, those included."""
    ends = np.append(tail, np.full(len(starts), size)), np.append(head, starts)
    graph = csr_array((np.ones(len(ends[0]), bool), ends), (size + 1, size + 1))
    reached = np.zeros(size + 1, bool)
    reached[breadth_first_order(graph, size, return_predecessors=False)] = True
    return reached[:-1]
