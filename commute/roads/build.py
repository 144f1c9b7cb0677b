"""From lines to a network: split wherever lines share a point, and merge wherever only two meet.

Both of the paper's steps fall out of one walk. Every line is cut into steps between neighbouring points, and steps are
chained through each point that is no junction. A road drawn twice, or once for each direction, becomes one segment.
"""

import logging
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from commute.arrays import Array, Flags, Floats, Ints, offsets_of
from commute.roads.access import BACKWARD, EVERYONE, MODES, MOTOR, both_ways, reversed_access
from commute.roads.chains import chain, changes
from commute.roads.extent import towns
from commute.roads.lines import UNITS_PER_DEGREE, Lines
from commute.roads.network import Roads
from commute.roads.turns import Turn, bans_of
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError

logger = logging.getLogger(__name__)

ISLAND_M = 5_000  # a detached piece near a larger one is dropped if it is shorter than this and than...
ISLAND_SHARE = 0.01  # ...this share of the largest piece
WHOLE_SHARE = 0.8  # a network whose largest piece holds less than this is "in pieces"


@dataclass(frozen=True)
class Steps:
    """Straight pieces between two points."""

    points: Ints  # (steps, 2)
    access: Array
    feature: Ints

    def __getitem__(self, rows: Any) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))

    def reverse(self, rows: Flags) -> None:
        self.points[rows] = self.points[rows, ::-1]
        self.access[rows] = reversed_access(self.access[rows])


def build_roads(lines: Lines, features: pd.DataFrame, report: dict[str, Any]) -> Roads:
    """Make a network of lines.

    Args:
        lines: The lines, in WGS84.
        features: What `tags.interpret` made of their tags.
        report: What is known about the file so far. The network's `report` starts from it.

    Returns:
        The whole network, without its islands.

    Raises:
        InputError: If no line is open to cars.
    """
    point, lonlat = _distinct_points(lines)
    steps = _distinct_steps(_steps(lines, point, features), features)
    driven = np.zeros(len(lonlat), bool)
    driven[steps.points[steps.access & both_ways(MOTOR) > 0]] = True
    if not driven.any():
        raise InputError("holds no line that a car may use")
    projection = LocalProjection.around(*lonlat[driven].T)
    xy = np.column_stack(projection.to_metres(*lonlat.T))
    barriers, turns = _rules_at_points(lines, point, len(xy))
    del point, lonlat
    steps, pieces = _without_islands(steps, xy)
    return _merged(steps, xy, features, barriers, turns, projection=projection, report=report | pieces)


def _distinct_points(lines: Lines) -> tuple[Ints, Floats]:
    """Each point's number (-1 if it has no position) and each number's position.

    Numbers follow position, so the network is the same whatever the format, the CRS and the order of rows.
    """
    placed = np.flatnonzero(np.isfinite(lines.xy).all(axis=1))
    key = np.rint(lines.xy[placed, 0] * UNITS_PER_DEGREE).astype(np.int64) << 32
    key += np.rint((lines.xy[placed, 1] + 90) * UNITS_PER_DEGREE).astype(np.int64)
    node_id = lines.node_id if lines.joined_by_id else None
    order = np.argsort(key) if node_id is None else np.lexsort((node_id[placed], key))
    key, placed = key[order], placed[order]
    first = changes(key if node_id is None else node_id[placed])
    point = np.full(len(lines.xy), -1, np.int32)
    point[placed] = np.cumsum(first, dtype=np.int32) - 1
    key = key[first]
    return point, np.column_stack([key >> 32, (key & 0xFFFFFFFF) - 90 * UNITS_PER_DEGREE]) / UNITS_PER_DEGREE


def _rules_at_points(lines: Lines, point: Ints, count: int) -> tuple[Array, list[Turn]]:
    """(points, 2) as `Lines.barriers`, and the turn restrictions with points in place of the file's nodes."""
    barriers = np.zeros((count, 2), np.uint8)
    wanted = [*lines.barriers, *(node for turn in lines.turns for node in turn.nodes)]
    if lines.node_id is None or not wanted:
        return barriers, []
    rows = np.isin(lines.node_id, wanted) & (point >= 0)
    point_of = dict(zip(lines.node_id[rows].tolist(), point[rows].tolist(), strict=True))
    for node in lines.barriers.keys() & point_of.keys():
        barriers[point_of[node]] = lines.barriers[node]
    whole = (turn for turn in lines.turns if all(node in point_of for node in turn.nodes))
    return barriers, [turn._replace(nodes=tuple(point_of[node] for node in turn.nodes)) for turn in whole]


def _steps(lines: Lines, point: Ints, features: pd.DataFrame) -> Steps:
    """Each runs from the lower-numbered of its points to the higher."""
    start = np.flatnonzero(~changes(lines.line)[1:] & (point[:-1] != point[1:]) & (point[:-1] >= 0) & (point[1:] >= 0))
    feature = lines.feature.astype(np.int32)[lines.line[start]]
    steps = Steps(np.column_stack([point[start], point[start + 1]]), features["access"].to_numpy()[feature], feature)
    steps.reverse(steps.points[:, 0] > steps.points[:, 1])
    return steps


def _distinct_steps(steps: Steps, features: pd.DataFrame) -> Steps:
    """One step per pair of points, with the attributes of the fastest copy for cars and the access of all copies."""
    ranked = features.assign(for_cars=features["access"] & both_ways(MOTOR) > 0)
    ranked = ranked.sort_values(["for_cars", "speed_kmh", "highway", "id"], ascending=[False, False, True, True])
    key = steps.points[:, 0].astype(np.int64) << 32 | steps.points[:, 1]
    order = np.lexsort((np.argsort(ranked.index).astype(np.int32)[steps.feature], key))
    first = np.flatnonzero(changes(key[order]))
    return replace(steps[order[first]], access=np.bitwise_or.reduceat(steps.access[order], first))


def _without_islands(steps: Steps, xy: Floats) -> tuple[Steps, dict[str, Any]]:
    """Close to each mode the scraps that lead it nowhere. The report is about the network for cars."""
    step_m = np.hypot(*(xy[steps.points[:, 0]] - xy[steps.points[:, 1]]).T)
    before = None
    report: dict[str, Any] = {}
    for mode in MODES.values():
        used = steps.access & both_ways(mode) > 0
        if before is None or not np.array_equal(used, before):
            (a, b), before = steps.points[used].T, used
            graph = coo_array((np.ones(len(a), bool), (a, b)), (len(xy), len(xy)))
            count, label = connected_components(graph, directed=False)
            length_m = np.bincount(label[a], step_m[used], count)
            kept = towns(label, xy, length_m, min(ISLAND_M, ISLAND_SHARE * length_m.max()))
        steps.access[~kept[label[steps.points[:, 0]]]] &= np.uint8(both_ways(EVERYONE & ~mode))
        report = report or _report_pieces(length_m, kept)
    return steps[steps.access > 0], report


def _report_pieces(length_m: Array, kept: Flags) -> dict[str, Any]:
    if not kept.any():
        raise InputError("holds no line that a car may use")
    share = float(length_m.max() / length_m.sum())
    if share < WHOLE_SHARE:
        logger.warning(
            f"The roads are in {np.count_nonzero(length_m):,} unconnected pieces, the largest {share:.0%} of their "
            "length. If lines cross without sharing points, use --split-crossings (split_crossings=True)."
        )
    return {
        "pieces": int(kept.sum()),
        "largest_piece_share": round(share, 4),
        "islands_dropped": int(np.count_nonzero(length_m[~kept])),
        "islands_dropped_km": round(float(length_m[~kept].sum()) / 1e3, 3),
    }


def _point_forward(steps: Steps) -> Flags:
    """Turn each step the way that the first mode with a one-way rule there goes. Returns the steps with such a mode."""
    differing = (steps.access ^ steps.access >> BACKWARD) & EVERYONE
    first_mode = differing & -differing  # the lowest bit
    steps.reverse((differing > 0) & (steps.access & first_mode == 0))
    return np.asarray(differing > 0)


def _merged(steps: Steps, xy: Floats, features: pd.DataFrame, barriers: Array, turns: list[Turn], **rest: Any) -> Roads:
    """Chain steps of one class, speed and access into segments. Barriers and restricted turns stay junctions."""
    directed = _point_forward(steps)
    kind = features.groupby(["highway", "speed_kmh", "local_to"], observed=True).ngroup().to_numpy(np.int32)
    fixed = np.array(
        [*np.flatnonzero(barriers.any(axis=1)), *(turn.nodes[at] for turn in turns for at in (1, -2))], np.int64
    )
    entered, chains = chain(steps.points, kind[steps.feature] << 2 * BACKWARD | steps.access, directed, fixed)
    first, point = chains[:-1], steps.points.ravel()
    points = np.insert(point[entered ^ 1], first, point[entered[first]])
    offsets = chains + np.arange(len(chains))
    junctions, ends = np.unique(points[np.column_stack([offsets[:-1], offsets[1:] - 1])], return_inverse=True)
    feature = steps.feature[entered // 2]
    source = features.groupby(["id", "name"]).ngroup().to_numpy(np.int32)
    sources, source = features.iloc[np.unique(source, return_index=True)[1]], source[feature]
    new_source = changes(source)
    new_source[first] = True
    classes = features["highway"].iloc[feature[first]].cat.remove_unused_categories().cat
    access = steps.access[entered[first] // 2]
    gated = barriers[junctions, 1] * (np.bincount(ends.ravel()) == 2)  # at a fork, it is unclear which way is gated
    roads = Roads(
        junction_xy=xy[junctions],
        ends=ends.reshape(-1, 2).astype(np.int32),
        point_offsets=offsets,
        point_xy=xy[points],
        oneway=access & both_ways(MOTOR) == MOTOR,
        access=access,
        speed_kmh=features["speed_kmh"].to_numpy()[feature[first]],
        road_class=classes.codes.to_numpy(np.int32),
        class_names=tuple(classes.categories),
        source_offsets=offsets_of(np.add.reduceat(new_source, first, dtype=np.int64)),
        source_index=source[new_source],
        source_names=sources["id"].to_numpy(object),
        road_names=sources["name"].to_numpy(object),
        closed_to=barriers[junctions, 0],
        local_to=features["local_to"].to_numpy()[feature[first]] | gated[ends].reshape(-1, 2).max(axis=1),
        **rest,
    )
    return replace(roads, bans=bans_of(turns, points, offsets, roads.edges.of_segment)) if turns else roads
