"""A rail network drawn as lines, with its stations as points."""

import re

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.features import id_texts
from commute.transit.network import Transit, combined
from commute.transit.osm import TRACK_KINDS, station_kind, track_kind, tracks_network
from commute.transit.tracks import line_network
from hierembed.io.errors import InputError

LINE_COLUMNS = ("line", "line_name", "route", "route_name", "route_short_name", "lines", "line_id", "route_id")
NAME_COLUMNS = ("station", "station_name", "stop_name", "name")
KIND_COLUMNS = ("railway", "mode", "route_type", "type", "kind")
NOT_RAIL = ("bus", "trolleybus", "coach", "ferry", "bus_stop")
KINDS = {**TRACK_KINDS, "train": "train", "metro": "subway"}


def drawn_network(layers: list[gpd.GeoDataFrame]) -> Transit:
    """Make a rail network of drawn lines and stations.

    Args:
        layers: Their features, in WGS84. A station that is drawn as an area counts as its centre.

    Returns:
        The network.

    Raises:
        InputError: If there are no lines, no stations, or no line that passes two stations.
    """
    frame = pd.concat([_lower_case(layer) for layer in layers], ignore_index=True).explode(ignore_index=True)
    frame = frame[shapely.get_num_coordinates(frame.geometry.to_numpy()) > 0]
    frame = frame[~_first(frame, KIND_COLUMNS).str.lower().isin(NOT_RAIL)]
    is_line = shapely.get_dimensions(frame.geometry.to_numpy()) == 1
    tracks, points = frame[is_line], frame[~is_line]
    if tracks.empty or points.empty:
        raise InputError(f"holds no {'lines' if tracks.empty else 'stations'}; give lines, and stations as points")
    lon, lat = shapely.get_coordinates(shapely.centroid(points.geometry.to_numpy())).T
    stops = pd.DataFrame({"name": _first(points, NAME_COLUMNS), "lon": lon, "lat": lat})
    tagged = all("railway" in each and each["railway"].notna().any() for each in (tracks, points))
    transit = combined(_by_tags(tracks, points, stops) if tagged else _by_name(tracks, points, stops))
    if transit.hops.empty:
        raise InputError("no line passes two of its stations; check that both are in the coordinate system declared")
    return transit


def _by_name(tracks: gpd.GeoDataFrame, points: gpd.GeoDataFrame, stops: pd.DataFrame) -> list[Transit]:
    """Lines of one name are one line. It does not call at a station that lists other lines and not this one."""
    names = _first(tracks, (*LINE_COLUMNS, "name", "ref")).replace("", "rail")
    kinds = _first(tracks, KIND_COLUMNS).str.lower().map(KINDS).fillna("subway")
    listed = [
        {*text.split(";"), *re.split(r"\s*[;,/|]\s*", text)} & set(names) for text in _first(points, LINE_COLUMNS)
    ]
    networks = []
    for name, line in tracks.groupby(names):
        own = stops[np.array([not lines or name in lines for lines in listed])]
        networks.append(line_network(name, kinds[line.index[0]], line.geometry.to_numpy(), own))
    return networks


def _by_tags(tracks: gpd.GeoDataFrame, points: gpd.GeoDataFrame, stops: pd.DataFrame) -> list[Transit]:
    """An export from OpenStreetMap is read as the file itself would be."""
    kinds = [station_kind(tags) for tags in points.to_dict("records")]
    stops = stops.assign(name=_first(points, ("name",)), kind=kinds)
    kinds = [track_kind(tags) for tags in tracks.to_dict("records")]
    return [tracks_network(tracks.assign(name=_first(tracks, ("name",)), kind=kinds), stops)]


def _lower_case(layer: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    columns = {str(name).strip().lower(): layer[name] for name in layer if name != layer.active_geometry_name}
    if "fclass" in columns:  # Geofabrik's `subway`, `railway_station` and so on
        columns.setdefault("railway", columns["fclass"].astype(str).str.removeprefix("railway_"))
    return gpd.GeoDataFrame(columns, index=layer.index, geometry=layer.geometry.to_numpy(), crs=4326)


def _first(frame: pd.DataFrame, columns: tuple[str, ...]) -> "pd.Series[str]":
    """For each row, the text in the first of these columns that has any."""
    texts = pd.Series(np.nan, frame.index, dtype=str)
    for column in columns:
        if column in frame:
            texts = texts.fillna(id_texts(frame[column]))
    return texts.fillna("")
