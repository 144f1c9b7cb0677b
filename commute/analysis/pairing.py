"""Pair two periods' flows by where they lie and which way they run, since their road files may differ."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from commute.arrays import Floats, Ints
from hierembed.io.coordinates import LocalProjection

STEP_M = 25.0
SAME_ROAD_M = 3.0
SAME_HEADING = np.cos(np.radians(25))
_DESCRIBED = ("source_ids", "name", "highway", "ambiguous")


@dataclass(frozen=True)
class _Steps:
    """Flows cut into short straight pieces, in metres."""

    ends: Floats  # (steps, 2, 2)
    flow: Ints

    @classmethod
    def of(cls, lines: NDArray[Any]) -> "_Steps":
        xy, flow = shapely.get_coordinates(shapely.segmentize(lines, STEP_M), return_index=True)
        start = np.flatnonzero((flow[1:] == flow[:-1]) & (xy[1:] != xy[:-1]).any(axis=1))
        return cls(np.stack([xy[start], xy[start + 1]], axis=1), flow[start])

    @property
    def heading(self) -> Floats:
        along = self.ends[:, 1] - self.ends[:, 0]
        return np.asarray(along / np.linalg.norm(along, axis=1, keepdims=True))

    def flow_under(self, other: "_Steps") -> Ints:
        """For each step, the nearest flow of `other` that runs the same way through its middle, or -1."""
        middles, lines = shapely.points(self.ends.mean(axis=1)), shapely.linestrings(other.ends)
        mine, theirs = shapely.STRtree(lines).query(middles, predicate="dwithin", distance=SAME_ROAD_M)
        alike = (self.heading[mine] * other.heading[theirs]).sum(axis=1) > SAME_HEADING
        mine, theirs = mine[alike], theirs[alike]
        order = np.lexsort((shapely.distance(middles[mine], lines[theirs]), mine))
        matched, nearest = np.unique(mine[order], return_index=True)
        flow = np.full(len(self.flow), -1)
        flow[matched] = other.flow[theirs[order[nearest]]]
        return flow


def paired_flows(before: gpd.GeoDataFrame, after: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Set two periods' road flows side by side.

    Args:
        before: The first period's published flows.
        after: The second period's.

    Returns:
        A line for each stretch on which both counts, `before` and `after`, stay the same. One is missing where its
        period shows no flow.
    """
    both = np.concatenate([before.geometry.to_numpy(), after.geometry.to_numpy()])
    plane = LocalProjection.around(*shapely.get_coordinates(both).T) if len(both) else LocalProjection(0, 0)
    old, new = (_flat(flows, plane) for flows in (before, after))
    old_steps, new_steps = _Steps.of(old.geometry.to_numpy()), _Steps.of(new.geometry.to_numpy())
    current, beneath = _stretches(new, new_steps, _partners(new, old, new_steps, old_steps))
    past, above = _stretches(old, old_steps, _partners(old, new, old_steps, new_steps))
    current = current.assign(before=old["people"].reindex(beneath).array).rename(columns={"people": "after"})
    current["ambiguous"] |= old["ambiguous"].reindex(beneath, fill_value=False).to_numpy(bool)
    table = pd.concat([current, past[above < 0].rename(columns={"people": "before"})], ignore_index=True)
    lines = table.geometry.to_numpy()
    table = pd.DataFrame(table[[*_DESCRIBED, "before", "after"]]).assign(length_m=shapely.length(lines))
    return gpd.GeoDataFrame(table, geometry=shapely.transform(lines, plane.to_degrees, interleaved=False), crs=4326)


def _flat(flows: gpd.GeoDataFrame, plane: LocalProjection) -> gpd.GeoDataFrame:
    lines = shapely.transform(flows.geometry.to_numpy(), plane.to_metres, interleaved=False)
    return gpd.GeoDataFrame(pd.DataFrame(flows[[*_DESCRIBED, "people"]]), geometry=lines)


def _partners(flows: gpd.GeoDataFrame, others: gpd.GeoDataFrame, steps: _Steps, other_steps: _Steps) -> Ints:
    """For each step, the other period's flow along it, or -1. Flows drawn identically pair with each other only."""
    shapes, other_shapes = (pd.Index(shapely.to_wkb(frame.geometry.to_numpy())) for frame in (flows, others))
    first = np.flatnonzero(~other_shapes.duplicated())
    twin = np.append(first, -1)[other_shapes[first].get_indexer(shapes)][steps.flow]
    free = ~other_shapes.isin(shapes)[other_steps.flow]
    unpaired = _Steps(steps.ends[twin < 0], steps.flow[twin < 0])
    twin[twin < 0] = unpaired.flow_under(_Steps(other_steps.ends[free], other_steps.flow[free]))
    return np.asarray(twin)


def _stretches(flows: gpd.GeoDataFrame, steps: _Steps, partner: Ints) -> tuple[gpd.GeoDataFrame, Ints]:
    """One row per run of steps with the same flow and partner, and that partner."""
    opens = (np.diff(steps.flow, prepend=-2) != 0) | (np.diff(partner, prepend=-2) != 0)
    first, stretch = np.flatnonzero(opens), np.cumsum(opens) - 1
    xy = np.insert(steps.ends[:, 1], first, steps.ends[first, 0], axis=0)
    lines = shapely.linestrings(xy, indices=np.insert(stretch, first, stretch[first]))
    return flows.iloc[steps.flow[first]].set_geometry(shapely.simplify(lines, 0.01)), partner[first]
