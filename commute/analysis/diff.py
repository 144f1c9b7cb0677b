"""The change between two periods, from their published values alone.

The two runs may have different road files, as before and after a new road, so flows are paired by where they lie and
which way they run, not by their ids.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from commute.analysis.diff_page import change_page
from commute.arrays import Floats, Ints
from commute.results import kinds
from commute.results.folder import Folder, Results, load_results
from commute.results.privacy import ROUND_TO
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import atomic_folder, write_json, write_table

STEP_M = 25.0
SAME_ROAD_M = 3.0
SAME_HEADING = np.cos(np.radians(25))
FORMAT_VERSION = 1


@dataclass(frozen=True)
class Difference:
    """`before`, `after` and `change` for each stretch of road and each zone pair that either period shows.

    Where one period hides its count, that count and `change` are empty, and `change_at_least` is the smallest change
    that the published count allows. Elsewhere it equals `change`.
    """

    flows: gpd.GeoDataFrame
    matrix: pd.DataFrame
    before: Results
    after: Results

    def summary(self) -> str:
        """A few sentences."""
        people = [results.run["people_routed"] or "few" for results in (self.before, self.after)]
        change, km = self.flows["change_at_least"], self.flows["length_m"] / 1e3
        hidden = [results.run["hidden"]["flows"]["overall"]["hidden_share"] for results in (self.before, self.after)]
        methods = [results.run["method"] for results in (self.before, self.after)]
        caution = f"\nThe methods differ ({' and '.join(methods)}), which changes flows too." * (len(set(methods)) > 1)
        return (
            f"People routed: {people[0]} before, {people[1]} after; counts are not scaled for the difference.\n"
            f"Of {km.sum():,.1f} km of directed road shown in either period, {km[change > 0].sum():,.1f} km gained "
            f"people and {km[change < 0].sum():,.1f} km lost some.\n"
            f"{km[self.flows['change'].isna()].sum():,.1f} km are hidden in one period, so only the least change is "
            f"known. Hidden flows are {hidden[0]:.0%} of the distance travelled before and {hidden[1]:.0%} after.\n"
            f"A change of {ROUND_TO} can come from rounding alone.{caution}"
        )

    def save(self, folder: Folder) -> None:
        """Write `flow_changes.geojson`, `matrix_changes.csv`, `map.html` and `diff.json`."""
        runs = {"before": self.before.run, "after": self.after.run}
        simulated = any(run["simulated"] for run in runs.values())
        with atomic_folder(Path(folder), kinds.DIFFERENCE) as staging:
            write_geojson([self.flows.round(3)], staging / "flow_changes.geojson", simulated)
            write_table(self.matrix, staging / "matrix_changes.csv")
            (staging / "map.html").write_text(change_page(self, simulated), encoding="utf-8")
            write_json({"format_version": FORMAT_VERSION, "simulated": simulated, **runs}, staging / "diff.json")


def diff_results(before: Folder | Results, after: Folder | Results) -> Difference:
    """Compare the flows to work and the zone matrices of two results folders. Neither needs its `personal/`."""
    before, after = load_results(before), load_results(after)
    if before.run["zone_size_m"] != after.run["zone_size_m"]:
        raise InputError(f"{before.folder} and {after.folder} have different zones; `commute publish` one of them anew")
    matrices = before.matrix.rename(columns={"people": "before"}), after.matrix.rename(columns={"people": "after"})
    limits = before.run["min_people"], after.run["min_people"]
    flows = _with_change(_paired_flows(before.flows, after.flows), *limits)
    matrix = _with_change(matrices[0].merge(matrices[1], how="outer", on=["home_zone", "work_zone"]), *limits)
    return Difference(flows, matrix, before, after)


def _with_change(table: pd.DataFrame, min_before: int, min_after: int) -> pd.DataFrame:
    """Largest change first. A hidden count is at most `min_people - 1`, rounded up to stay on the safe side."""
    before, after = table["before"].astype("Int64"), table["after"].astype("Int64")
    most_before, most_after = (-(-(limit - 1) // ROUND_TO) * ROUND_TO for limit in (min_before, min_after))
    least = (after - before).fillna((after - most_before).clip(lower=0)).fillna((most_after - before).clip(upper=0))
    table = table.assign(before=before, after=after, change=after - before, change_at_least=least.astype(int))
    return table.sort_values("change_at_least", key=abs, ascending=False, kind="stable", ignore_index=True)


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


def _paired_flows(before: gpd.GeoDataFrame, after: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """All of `after`, cut where the flow beneath it changes, and what of `before` it does not cover."""
    both = np.concatenate([before.geometry.to_numpy(), after.geometry.to_numpy()])
    plane = LocalProjection.around(*shapely.get_coordinates(both).T) if len(both) else LocalProjection(0, 0)
    old, new = (_flat(flows, plane) for flows in (before, after))
    old_steps, new_steps = _Steps.of(old.geometry.to_numpy()), _Steps.of(new.geometry.to_numpy())
    current, beneath = _stretches(new, new_steps, _partners(new, old, new_steps, old_steps))
    past, above = _stretches(old, old_steps, _partners(old, new, old_steps, new_steps))
    current = current.assign(before=old["people"].reindex(beneath).array).rename(columns={"people": "after"})
    table = pd.concat([current, past[above < 0].rename(columns={"people": "before"})], ignore_index=True)
    lines = table.geometry.to_numpy()
    table = pd.DataFrame(table[["source_ids", "highway", "before", "after"]]).assign(length_m=shapely.length(lines))
    return gpd.GeoDataFrame(table, geometry=shapely.transform(lines, plane.to_degrees, interleaved=False), crs=4326)


def _flat(flows: gpd.GeoDataFrame, plane: LocalProjection) -> gpd.GeoDataFrame:
    lines = shapely.transform(flows.geometry.to_numpy(), plane.to_metres, interleaved=False)
    return gpd.GeoDataFrame(pd.DataFrame(flows[["source_ids", "highway", "people"]]), geometry=lines)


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
