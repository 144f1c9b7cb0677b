"""Give lines that cross or touch a point in common, for files drawn with no regard to junctions."""

from dataclasses import replace
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from commute.arrays import Floats, Ints
from commute.roads.lines import Lines

TOUCH_DEGREES = 1e-5  # about a metre: a line that ends this near another joins it


def split_at_crossings(lines: Lines, level: Ints) -> Lines:
    """Give lines a point in common wherever they cross or touch.

    Args:
        lines: The lines, in degrees.
        level: The level of each line. Lines on different levels pass over each other.

    Returns:
        The same lines with the new points.
    """
    xy, line = lines.xy, lines.line
    placed = np.isfinite(xy[:, 0])
    start = np.flatnonzero((line[:-1] == line[1:]) & placed[:-1] & placed[1:] & (xy[:-1] != xy[1:]).any(axis=1))
    steps = shapely.linestrings(np.stack([xy[start], xy[start + 1]], axis=1))
    tree = shapely.STRtree(steps)
    crossed, crossings = _crossings(tree, steps, level[line[start]])
    touched, touches = _touches(tree, xy, line, start)
    after, added = start[np.concatenate([crossed, touched])], np.concatenate([crossings, touches])
    order = np.lexsort((np.hypot(*(added - xy[after]).T), after))
    at = after[order] + 1
    xy, line = np.insert(xy, at, added[order], axis=0), np.insert(line, at, line[at])
    node_id = None if lines.node_id is None else np.insert(lines.node_id, at, 0)
    return replace(lines, xy=xy, line=line, node_id=node_id, joined_by_id=False)


def _crossings(tree: shapely.STRtree, steps: NDArray[Any], level: Ints) -> tuple[Ints, Floats]:
    """Each step that meets another on its level, and where."""
    one, other = tree.query(steps, predicate="intersects")
    pairs = (one < other) & (level[one] == level[other])
    one, other = one[pairs], other[pairs]
    points, pair = shapely.get_coordinates(shapely.intersection(steps[one], steps[other]), return_index=True)
    return np.concatenate([one[pair], other[pair]]), np.concatenate([points, points])


def _touches(tree: shapely.STRtree, xy: Floats, line: Ints, start: Ints) -> tuple[Ints, Floats]:
    """Each step that another line's loose end stops on or just short of, and that end."""
    _, position, uses = np.unique(xy[:, 0] + 1j * xy[:, 1], return_inverse=True, return_counts=True)
    ends = np.setxor1d(start, start + 1)
    ends = ends[uses[position[ends]] == 1]
    end, step = tree.query(shapely.points(xy[ends]), predicate="dwithin", distance=TOUCH_DEGREES)
    other = line[ends[end]] != line[start[step]]
    return step[other], xy[ends[end[other]]]
