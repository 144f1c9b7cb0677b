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
from commute.roads.columns import is_known
from commute.roads.crossings import split_at_crossings
from commute.roads.lines import Lines, lines_of
from commute.roads.links import read_links
from commute.roads.network import Roads
from commute.roads.overture import from_overture, is_overture
from commute.transit.network import Transit
from commute.transit.osm import is_osm
from commute.transit.read import TransitSource, read_transit
from hierembed.io.coordinates import to_wgs84
from hierembed.io.errors import InputError

RoadSource: TypeAlias = str | os.PathLike[str] | gpd.GeoDataFrame | gpd.GeoSeries | Roads
ROAD_LAYER = LINES._replace(
    names="road|edge|street|highway|segment|^lines$|^links?$", way_out="choose one with --roads-layer (layer=)"
)
CRS_OPTION = "--roads-crs (crs=), such as EPSG:32651"
RAIL_MARGIN_M = 30_000  # stations this far outside the roads are kept, for people who ride in from there


def read_roads(
    source: RoadSource, options: RoadOptions | None = None, *, transit: TransitSource | None = None, **changes: Any
) -> Roads:
    """Read streets and paths into a network that knows who may use each, and in which direction.

    Lines join only where they share a point, so a bridge makes no junction.

    Args:
        source: an OpenStreetMap file, OSMnx GraphML, Overture segments, a GMNS or AequilibraE network, any other map
            file of lines, or a GeoDataFrame of lines. A `Roads` is not read again.
        options: what the file cannot say about itself, such as a missing coordinate system.
        transit: railways, as anything that `read_transit` takes. They replace those of an OpenStreetMap file, which
            are otherwise used.
        **changes: single options by name, as in `read_roads(path, datum="gcj02")`.

    Returns:
        The network. Its `summary()` says which columns were used and what was left out.

    Raises:
        InputError: if a file is missing or damaged, the roads have no coordinate system or none is open to cars, or
            the railways lie somewhere else.
    """
    if isinstance(source, gpd.GeoSeries):
        source = gpd.GeoDataFrame(geometry=source)
    options = replace(options or RoadOptions(), **changes)
    given = None if transit is None else read_transit(transit)
    try:
        roads = source if isinstance(source, Roads) else _read(source, options)
    except InputError as error:
        raise InputError(f"{name_of(source, 'roads')}: {error}") from error
    if given is None or given.hops.empty:
        return roads
    if (near := _near(given, roads)) is None:
        raise InputError(f"the transit has no station within {RAIL_MARGIN_M / 1e3:.0f} km of the roads; check both")
    return replace(roads, transit=near)


def _read(source: str | os.PathLike[str] | gpd.GeoDataFrame, options: RoadOptions) -> Roads:
    if isinstance(source, pd.DataFrame) or not is_osm(path := existing(source)):
        lines = _in_wgs84(_lines(source, options), options)
        return _network(from_overture(lines) if is_overture(lines.tags) else lines, options)
    lines, railways = osm.read_osm(path)
    roads = _network(_in_wgs84(lines, options), options)
    return replace(roads, transit=_near(railways.transit().from_datum(options.datum), roads))


def _near(transit: Transit, roads: Roads) -> Transit | None:
    """The part of a rail network that is near the roads, since a feed may cover a whole country."""
    xy = roads.to_metres(transit.stations["lon"], transit.stations["lat"])
    low, high = roads.point_xy.min(axis=0) - RAIL_MARGIN_M, roads.point_xy.max(axis=0) + RAIL_MARGIN_M
    near = transit.around(((xy >= low) & (xy <= high)).all(axis=1))
    return None if near.hops.empty else near


def _lines(source: str | os.PathLike[str] | gpd.GeoDataFrame, options: RoadOptions) -> Lines:
    if isinstance(source, pd.DataFrame):
        return lines_of(source)
    path = existing(source)
    if path.name.lower().endswith(graphml.SUFFIXES):
        return graphml.read_graphml(path)
    links = None if options.layer else read_links(path, options.crs)
    return lines_of(read_layer(path, ROAD_LAYER, options.layer, is_known) if links is None else links)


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
    if options.datum:
        lonlat = np.column_stack(to_wgs84(lonlat[:, 0], lonlat[:, 1], options.datum))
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
    features, columns = tags.interpret(lines.tags)
    usable, is_road = features["access"].to_numpy() > 0, features["is_road"].to_numpy()
    wanted = usable[lines.feature][lines.line]
    drawn = np.bincount(lines.feature, minlength=len(features)) > 0
    left_out = lines.left_out
    left_out["lines that are not roads"] = int((drawn & ~is_road).sum())
    left_out["roads closed to cars, cyclists and walkers"] = int((drawn & is_road & ~usable).sum())
    left_out["points missing or impossible"] = int(np.isnan(lines.xy[wanted, 0]).sum())
    lines.xy[~wanted] = np.nan
    if options.split_crossings:
        lines = split_at_crossings(lines, features["level"].to_numpy()[lines.feature])
    counts = {reason: int(count) for reason, count in (+left_out).items()}
    report = {"features": len(features), "columns": columns, "datum": options.datum, "left_out": counts}
    return build_roads(lines, features, report | lines.report)
