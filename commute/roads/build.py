"""From lines to a network: split wherever lines share a point, and merge wherever only two meet.

Both of the paper's steps fall out of one walk. Every line is cut into steps between neighbouring points, and steps are
chained through each point that is no junction. A road drawn twice, or once for each direction, becomes one segment.
"""

import logging
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from commute.arrays import Flags, Floats, Ints, offsets_of
from commute.roads.lines import UNITS_PER_DEGREE, Lines
from commute.roads.network import Roads
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError
from hierembed.parallel.compiled import compiled

logger = logging.getLogger(__name__)

ISLAND_M = 5_000  # a detached piece is dropped if it is shorter than this and than...
ISLAND_SHARE = 0.01  # ...this share of the largest piece
WHOLE_SHARE = 0.8  # a network whose largest piece holds less than this is "in pieces"


@dataclass(frozen=True)
class Steps:
    """Straight pieces between two points. A one-way step runs from its first point to its second."""

    points: Ints  # (steps, 2)
    oneway: Flags
    feature: Ints

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


def build_roads(lines: Lines, features: pd.DataFrame, report: dict[str, Any]) -> Roads:
    """`lines` is in WGS84, and `features` is what `tags.interpret` made of its tags."""
    point, lonlat = _distinct_points(lines)
    steps = _distinct_steps(_steps(lines, point, features), features)
    if not len(steps.points):
        raise InputError("holds no line that a car may use")
    projection = LocalProjection.around(*lonlat.T)
    xy = np.column_stack(projection.to_metres(*lonlat.T))
    del point, lonlat
    steps, pieces = _without_islands(steps, xy)
    return _merged(steps, xy, features, projection, report | pieces)


def _distinct_points(lines: Lines) -> tuple[Ints, Floats]:
    """Each point's number (-1 if it has no position) and each number's position.

    Numbers follow position, so the network is the same whatever the format, the CRS and the order of rows.
    """
    placed = np.flatnonzero(np.isfinite(lines.xy).all(axis=1))
    key = np.rint(lines.xy[placed, 0] * UNITS_PER_DEGREE).astype(np.int64) << 32
    key += np.rint((lines.xy[placed, 1] + 90) * UNITS_PER_DEGREE).astype(np.int64)
    order = np.argsort(key) if lines.node_id is None else np.lexsort((lines.node_id[placed], key))
    key, placed = key[order], placed[order]
    first = _changes(key) if lines.node_id is None else _changes(lines.node_id[placed])
    point = np.full(len(lines.xy), -1, np.int32)
    point[placed] = np.cumsum(first, dtype=np.int32) - 1
    key = key[first]
    return point, np.column_stack([key >> 32, (key & 0xFFFFFFFF) - 90 * UNITS_PER_DEGREE]) / UNITS_PER_DEGREE


def _changes(values: Ints) -> Flags:
    """Where a run of equal values starts."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def _steps(lines: Lines, point: Ints, features: pd.DataFrame) -> Steps:
    start = np.flatnonzero(~_changes(lines.line)[1:] & (point[:-1] != point[1:]) & (point[:-1] >= 0) & (point[1:] >= 0))
    feature = lines.feature.astype(np.int32)[lines.line[start]]
    direction = features["direction"].to_numpy()[feature]
    points = np.column_stack([point[start], point[start + 1]])
    flip = (direction < 0) | ((direction == 0) & (points[:, 0] > points[:, 1]))
    points[flip] = points[flip, ::-1]
    return Steps(points, direction != 0, feature)


def _distinct_steps(steps: Steps, features: pd.DataFrame) -> Steps:
    """One step per pair of points, with the fastest copy's attributes and every direction that any copy allows."""
    rank = np.argsort(features.sort_values(["speed_kmh", "highway", "id"], ascending=[False, True, True]).index)
    key = steps.points.min(axis=1).astype(np.int64) << 32 | steps.points.max(axis=1)
    order = np.lexsort((rank.astype(np.int32)[steps.feature], key))
    first = np.flatnonzero(_changes(key[order]))
    ways = np.where(steps.oneway, 1 + (steps.points[:, 0] > steps.points[:, 1]).astype(np.int8), 3)
    distinct = steps[order[first]]
    both = np.bitwise_or.reduceat(ways[order], first) == 3
    distinct.points[both] = np.sort(distinct.points[both], axis=1)
    distinct.oneway[both] = False
    return distinct


def _without_islands(steps: Steps, xy: Floats) -> tuple[Steps, dict[str, Any]]:
    """Drop scraps that join nothing, since a home snapped to one could reach no workplace."""
    a, b = steps.points.T
    count, label = connected_components(coo_array((np.ones(len(a), bool), (a, b)), (len(xy), len(xy))), directed=False)
    length_m = np.bincount(label[a], np.hypot(xy[a, 0] - xy[b, 0], xy[a, 1] - xy[b, 1]), count)
    kept = length_m >= min(ISLAND_M, ISLAND_SHARE * length_m.max())
    share = float(length_m.max() / length_m.sum())
    if share < WHOLE_SHARE:
        logger.warning(
            f"The roads are in {np.count_nonzero(length_m):,} unconnected pieces, the largest {share:.0%} of their "
            "length. If lines cross without sharing points, use --split-crossings (split_crossings=True)."
        )
    return steps[kept[label[a]]], {
        "pieces": int(kept.sum()),
        "largest_piece_share": round(share, 4),
        "islands_dropped": int(np.count_nonzero(length_m[~kept])),
        "islands_dropped_km": round(float(length_m[~kept].sum()) / 1e3, 3),
    }


def _partners(steps: Steps, kind: Ints) -> Ints:
    """For each end of a step (`2 * step + end`), the end that carries straight on from it, or -1 at a junction."""
    point = steps.points.ravel()
    ends = np.flatnonzero((np.bincount(point) == 2)[point]).astype(np.int32)
    one, other = ends[np.argsort(point[ends], kind="stable")].reshape(-1, 2).T
    oneway = steps.oneway[one // 2]
    alike = (kind[one // 2] == kind[other // 2]) & (oneway == steps.oneway[other // 2])
    alike &= ~oneway | (one % 2 != other % 2)
    partner = np.full(len(point), -1, np.int32)
    partner[one[alike]], partner[other[alike]] = other[alike], one[alike]
    return partner


@compiled
def _chains(partner: Ints, oneway: Flags) -> tuple[Ints, Flags]:
    """The end by which each step is entered, chain after chain, and which of them open a chain."""
    entered, opens = np.empty(len(oneway), np.int32), np.zeros(len(oneway), np.bool_)
    seen = np.zeros(len(oneway), np.bool_)
    count = 0
    for rings in (False, True):  # what the walks from junctions leave over are closed rings
        for start in range(len(partner)):
            if seen[start // 2] or (start % 2 == 1 and oneway[start // 2]) or (partner[start] >= 0 and not rings):
                continue
            opens[count] = True
            end = start
            while end >= 0 and not seen[end // 2]:
                seen[end // 2] = True
                entered[count] = end
                count += 1
                end = partner[end ^ 1]
    return entered, opens


def _merged(
    steps: Steps, xy: Floats, features: pd.DataFrame, projection: LocalProjection, report: dict[str, Any]
) -> Roads:
    """Chain steps of one class, speed and one-way rule into segments."""
    kind = features.groupby(["highway", "speed_kmh"], observed=True).ngroup().to_numpy(np.int32)
    entered, opens = _chains(_partners(steps, kind[steps.feature]), steps.oneway)
    first, point = np.flatnonzero(opens), steps.points.ravel()
    points = np.insert(point[entered ^ 1], first, point[entered[first]])
    offsets = np.append(first + np.arange(len(first)), len(points))
    junctions, ends = np.unique(points[np.column_stack([offsets[:-1], offsets[1:] - 1])], return_inverse=True)
    feature = steps.feature[entered // 2]
    source, names = pd.factorize(features["id"], sort=True)
    source = source.astype(np.int32)[feature]
    new_source = opens | _changes(source)
    classes = features["highway"].iloc[feature[first]].cat.remove_unused_categories().cat
    return Roads(
        projection=projection,
        junction_xy=xy[junctions],
        ends=ends.reshape(-1, 2).astype(np.int32),
        point_offsets=offsets,
        point_xy=xy[points],
        oneway=steps.oneway[entered[first] // 2],
        speed_kmh=features["speed_kmh"].to_numpy()[feature[first]],
        road_class=classes.codes.to_numpy(np.int32),
        class_names=tuple(classes.categories),
        source_offsets=offsets_of(np.add.reduceat(new_source, first, dtype=np.int64)),
        source_index=source[new_source],
        source_names=names.to_numpy(object),
        report=report,
    )
