"""Lines as a file gives them, before they are a network."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats, Ints
from commute.roads.columns import is_known
from commute.roads.turns import Turn
from hierembed.io.errors import InputError

UNITS_PER_DEGREE = 10_000_000  # OpenStreetMap's grid, about 1 cm, which also absorbs the noise of reprojection
LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.LINEARRING)


@dataclass(frozen=True)
class Lines:
    """Points in drawing order. Neighbours with the same `line` are joined, unless one has no position (NaN)."""

    xy: Floats  # (points, 2) in `crs`
    line: Ints  # (points,)
    feature: Ints  # (lines,) row of `tags`; a multi-part feature has several lines
    tags: pd.DataFrame  # indexed by whatever identifies a feature when no column does
    crs: Any
    node_id: Ints | None = None  # (points,) the numbers by which `barriers` and `turns` refer to points
    joined_by_id: bool = False  # whether `node_id` says which points are one; otherwise positions do
    barriers: dict[int, tuple[int, int]] = field(default_factory=dict)  # as `Roads.closed_to` and `local_to`, by node
    turns: list[Turn] = field(default_factory=list)
    left_out: Counter[str] = field(default_factory=Counter)
    report: dict[str, Any] = field(default_factory=dict)  # about the file, where `tags` is not the file's own table


def lines_of(frame: gpd.GeoDataFrame) -> Lines:
    """The lines in a frame, with multi-part ones taken apart, and the columns that say something about the road."""
    if getattr(frame, "active_geometry_name", None) is None:
        raise InputError("has no geometry; roads must be lines")
    tags = pd.DataFrame(frame[[name for name in frame.columns if is_known(name)]])
    geometry, feature = frame.geometry.to_numpy(), np.arange(len(frame))
    while (nested := shapely.get_type_id(geometry) >= shapely.GeometryType.MULTIPOINT).any():
        parts, whole = shapely.get_parts(geometry[nested], return_index=True)
        geometry = np.concatenate([geometry[~nested], parts])
        feature = np.concatenate([feature[~nested], feature[nested][whole]])
    usable = np.isin(shapely.get_type_id(geometry), LINE_TYPES) & ~shapely.is_empty(geometry)
    xy, line = shapely.get_coordinates(geometry[usable], return_index=True)
    left_out = Counter({"features that are not lines": len(tags) - np.count_nonzero(np.bincount(feature[usable]))})
    return Lines(xy, line.astype(np.int32), feature[usable], tags, frame.crs, left_out=left_out)
