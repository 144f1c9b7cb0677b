"""Lines as a file gives them, before they are a network."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from commute.arrays import Floats, Ints

LINE_TYPES = (shapely.GeometryType.LINESTRING, shapely.GeometryType.LINEARRING)


@dataclass(frozen=True)
class Lines:
    """Points in drawing order. Neighbours with the same `line` are joined, unless one has no position (NaN)."""

    xy: Floats  # (points, 2) in `crs`
    line: Ints  # (points,)
    feature: Ints  # (lines,) row of `tags`; a multi-part feature has several lines
    tags: pd.DataFrame  # indexed by whatever identifies a feature when no column does
    crs: Any
    node_id: Ints | None = None  # (points,) where the file says which points are one; otherwise positions do
    left_out: Counter[str] = field(default_factory=Counter)


def lines_of(geometry: NDArray[Any], tags: pd.DataFrame, crs: Any) -> Lines:
    """The lines among shapely geometries, with multi-part ones taken apart."""
    feature = np.arange(len(geometry))
    while (nested := shapely.get_type_id(geometry) >= shapely.GeometryType.MULTIPOINT).any():
        parts, whole = shapely.get_parts(geometry[nested], return_index=True)
        geometry = np.concatenate([geometry[~nested], parts])
        feature = np.concatenate([feature[~nested], feature[nested][whole]])
    usable = np.isin(shapely.get_type_id(geometry), LINE_TYPES) & ~shapely.is_empty(geometry)
    xy, line = shapely.get_coordinates(geometry[usable], return_index=True)
    left_out = Counter({"features that are not lines": len(tags) - np.count_nonzero(np.bincount(feature[usable]))})
    return Lines(xy, line.astype(np.int32), feature[usable], tags, crs, left_out=left_out)
