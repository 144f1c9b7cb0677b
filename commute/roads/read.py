"""Read a road network from any supported file or from a GeoDataFrame."""

import os
from dataclasses import replace
from typing import Any, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj

from commute.arrays import Flags, Floats
from commute.features import LINES, existing, name_of, read_layer
from commute.options import RoadOptions
from commute.roads import graphml, osm, tags
from commute.roads.build import build_roads
from commute.roads.crossings import split_at_crossings
from commute.roads.lines import Lines, lines_of
from commute.roads.network import Roads
from hierembed.io.coordinates import gcj02_to_wgs84
from hierembed.io.errors import InputError

RoadSource: TypeAlias = str | os.PathLike[str] | gpd.GeoDataFrame | gpd.GeoSeries | Roads
ROAD_LAYER = LINES._replace(names="road|edge|street|highway|^lines$", way_out="choose one with --roads-layer (layer=)")
CRS_OPTION = "--roads-crs (crs=), such as EPSG:32651"


def read_roads(source: RoadSource, options: RoadOptions | None = None, **changes: Any) -> Roads:
    """Read the roads that a car may use, split at junctions and merged between them.

    Args:
        source: OSM PBF or XML, a shapefile, GeoPackage, GeoJSON, GeoParquet or OSMnx GraphML file, or a
            GeoDataFrame of lines. A `Roads` is returned as it is.
        options: what the file cannot say about itself.
        changes: single options by name, as in `read_roads(path, datum="gcj02")`.

    Lines join only where they share a point, so a bridge makes no junction. `Roads.report` counts what was left out.

    Raises:
        InputError: if the file is missing or damaged, has no CRS, or holds no usable road.
    """
    if isinstance(source, Roads):
        return source
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    options = replace(options or RoadOptions(), **changes)
    try:
        return _network(_in_wgs84(_lines(source, options), options), options)
    except InputError as error:
        raise InputError(f"{name_of(source, 'roads')}: {error}") from error


def _lines(source: str | os.PathLike[str] | gpd.GeoDataFrame, options: RoadOptions) -> Lines:
    if isinstance(source, pd.DataFrame):
        return lines_of(source)
    path = existing(source)
    name = path.name.lower()
    if name.endswith(graphml.SUFFIXES):
        return graphml.read_graphml(path)
    for suffix in osm.FORMATS:
        if name.endswith(suffix):
            return osm.read_osm(path, suffix)
    return lines_of(read_layer(path, ROAD_LAYER, options.layer, tags.is_known))


def _in_wgs84(lines: Lines, options: RoadOptions) -> Lines:
    """The same lines in degrees. Impossible points lose their position, which breaks their line there."""
    if not np.isfinite(lines.xy).any():
        raise InputError("holds no lines; roads must be lines")
    if (crs := options.crs or lines.crs) is None:
        raise InputError(f"declares no coordinate system; name it with {CRS_OPTION}")
    try:
        transformer = pyproj.Transformer.from_crs(crs, 4326, always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"its coordinate system cannot be turned into WGS84; name one with {CRS_OPTION}") from error
    lonlat = np.column_stack(transformer.transform(*lines.xy.T))
    lonlat[~_possible(lonlat, given=np.isfinite(lines.xy[:, 0]).sum())] = np.nan
    if options.datum == "gcj02":
        lonlat = np.column_stack(gcj02_to_wgs84(*lonlat.T))
    return replace(lines, xy=lonlat, crs=4326)


def _possible(lonlat: Floats, given: int) -> Flags:
    size = np.abs(lonlat)
    possible = (size[:, 0] <= 180) & (size[:, 1] <= 90)
    if possible.sum() <= given / 2:
        if ((size[:, 0] <= 90) & (size[:, 1] <= 180)).sum() > given / 2:
            raise InputError("latitude and longitude are swapped; write longitude (x) first")
        raise InputError(f"its coordinates do not fit its coordinate system; name the right one with {CRS_OPTION}")
    at_zero = (size[:, 0] == 0) & (size[:, 1] == 0)
    if at_zero.any() and np.nanmedian(size.max(axis=1)) > 1:
        possible &= ~at_zero
    return np.asarray(possible)


def _network(lines: Lines, options: RoadOptions) -> Roads:
    features = tags.interpret(lines.tags)
    for_cars = features["for_cars"].to_numpy()
    wanted = for_cars[lines.feature][lines.line]
    left_out = lines.left_out
    left_out["features closed to cars"] = int((~for_cars).sum())
    left_out["points missing or impossible"] = int(np.isnan(lines.xy[wanted, 0]).sum())
    lines.xy[~wanted] = np.nan
    if options.split_crossings:
        lines = split_at_crossings(lines, features["level"].to_numpy()[lines.feature])
    report = {"features": len(features), "left_out": {reason: int(count) for reason, count in (+left_out).items()}}
    return build_roads(lines, features, report)
