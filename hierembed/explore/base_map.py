"""The base of a report's map: roads, water, districts and their names, read from the user's own map files."""

from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.io.map_files import MAP_SUFFIXES, in_degrees, layers_of
from hierembed.maps import style
from hierembed.maps.layers import AnyLayer, Lines, Shapes, are_boxes, plain
from hierembed.maps.names import name_labels

_OSM_SUFFIXES = (".osm", ".pbf")
_SUFFIXES = (*MAP_SUFFIXES, ".parquet", *_OSM_SUFFIXES)
SIMPLIFY_M = 2
NEAR_M = 200  # a place is described by a named point or road this close to its centre
_NAME_COLUMNS = ("name", "name_en", "fullname", "street", "名称")
_CLASS_COLUMNS = ("highway", "railway", "waterway", "natural", "leisure", "landuse", "label", "land_use", "class")
_OSM_COLUMNS = ("osm_id", "osmid", "highway")
_OSM_LAYERS = {  # what to take from each of GDAL's layers of an OpenStreetMap extract
    "points": 'name IS NOT NULL AND (place IS NOT NULL OR other_tags LIKE \'%"railway"=>"station"%\')',
    "lines": "highway NOT IN ('footway', 'path', 'steps', 'service', 'cycleway', 'track', 'proposed') OR waterway = "
    "'river' OR other_tags LIKE '%\"natural\"=>\"coastline\"%'",
    "multipolygons": "natural IN ('water', 'wood') OR leisure = 'park' OR landuse IN ('forest', 'reservoir')",
}
_WATER = r"\b(?:water|rivers?|lakes?|sea|reservoir|coastline)\b"
_GREEN = r"\b(?:parks?|forest|wood|open space|green|golf)\b"
_MAIN_ROAD = "motorway|trunk|primary|secondary"

Bounds = tuple[float, float, float, float]


def read_base(file: str | Path, bounds: Bounds) -> gpd.GeoDataFrame:
    """Read the features of a map file that lie near the places.

    Args:
        file: A map file or an OpenStreetMap extract.
        bounds: West, south, east and north, in degrees. Features wholly outside are left out.

    Returns:
        `name`, `kind` (the class in lower case), `from_osm` (whether the file looks as if it came from OpenStreetMap)
        and a WGS84 `geometry` of one part.

    Raises:
        InputError: The file is missing, is not a map file, or has an unknown coordinate system.
    """
    return joined([_tidy(layer, bounds) for layer in _read_layers(Path(file).expanduser(), bounds)])


def joined(bases: Sequence[gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """Join any number of `bases` from `read_base` into one."""
    return pd.concat(bases, ignore_index=True) if bases else _tidy(gpd.GeoDataFrame(geometry=[]), (0, 0, 0, 0))


def base_layers(base: gpd.GeoDataFrame) -> list[AnyLayer]:
    """Turn a base into layers of the map.

    Args:
        base: Features from `read_base`.

    Returns:
        The ground and the lines in pale colours, to go under the data. Last come the names, to go over it.
    """
    shapes = shapely.simplify(base.geometry.to_numpy(), SIMPLIFY_M / style.METRES_PER_DEGREE, preserve_topology=False)
    is_line, is_area = (~shapely.is_empty(shapes) & (shapely.get_dimensions(shapes) == each) for each in (1, 2))
    water, green, main = (base.kind.str.contains(words).to_numpy(bool) for words in (_WATER, _GREEN, _MAIN_ROAD))
    edge = "" if are_boxes(shapes[is_area]) else "#ffffff"
    grounds = {style.LAND: ~water & ~green, style.PARK: green & ~water, style.WATER: water}
    lines = {(style.ROAD, 0.7): ~main & ~water, (style.MAIN_ROAD, 1.3): main & ~water, (style.WATER, 2.0): water}
    layers: list[AnyLayer] = []
    for colour, rows in grounds.items():
        if len(chosen := shapes[is_area & rows]):
            layers.append(Shapes(chosen, plain("", colour), edge, base=True, legend=False))
    for (colour, width_px), rows in lines.items():
        if len(chosen := shapes[is_line & rows]):
            layers.append(Lines(chosen, plain("", colour, width_px), base=True, legend=False))
    return [*layers, name_labels(base.geometry.to_numpy(), base.name, main)]


def names_near(base: gpd.GeoDataFrame, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> pd.Series:
    """Describe points by the names on the base.

    Args:
        base: Features from `read_base`.
        lon: The longitude of each point.
        lat: The matching latitudes.

    Returns:
        For each point, the nearest named point or road and the smallest named area around it. It is empty text where
        there is neither.
    """
    named = base[base.name != ""]
    if named.empty:
        return pd.Series("", range(len(lon)), str)
    named = named.iloc[np.argsort(shapely.area(named.geometry.to_numpy()), kind="stable")]
    is_area = shapely.get_dimensions(named.geometry.to_numpy()) == 2
    points, parts = shapely.points(lon, lat), []
    for features, reach_m in ((named[~is_area], NEAR_M), (named[is_area], 1)):
        tree = shapely.STRtree(features.geometry.to_numpy())
        point, feature = tree.query_nearest(points, max_distance=reach_m / style.METRES_PER_DEGREE)
        first = pd.Series(feature).groupby(point).min()
        parts.append(
            pd.Series(features.name.to_numpy()[first], first.index, str).reindex(range(len(points))).fillna("")
        )
    return (parts[0] + ", " + parts[1]).str.strip(", ")


def _read_layers(path: Path, bounds: Bounds) -> list[gpd.GeoDataFrame]:
    """Every layer in WGS84. Of an OpenStreetMap extract, only what a base map shows is read."""
    if path.is_file() and path.suffix.lower() not in _SUFFIXES:
        raise InputError(f"{path}: a base map's name must end in one of {', '.join(_SUFFIXES)}")
    layers = layers_of(path)
    if path.suffix.lower() in _OSM_SUFFIXES:
        return [each.read(bbox=bounds, where=_OSM_LAYERS[each.name]) for each in layers if each.name in _OSM_LAYERS]
    return [frame.set_geometry(in_degrees(frame.geometry, path)) for frame in (each.read() for each in layers)]


def _tidy(layer: gpd.GeoDataFrame, bounds: Bounds) -> gpd.GeoDataFrame:
    """A layer's features within the bounds, with the columns that `read_base` gives."""
    geometry = layer.geometry.to_numpy()
    near = np.flatnonzero(shapely.intersects(shapely.envelope(geometry), shapely.box(*bounds)))
    parts, row = shapely.get_parts(geometry[near], return_index=True)
    table = layer.iloc[near[row]].rename(columns=lambda column: str(column).lower()).reset_index(drop=True)
    text = {"name": _first_filled(table, _NAME_COLUMNS), "kind": _first_filled(table, _CLASS_COLUMNS)}
    text["kind"] = text["kind"].str.lower().str.replace("_", " ")
    return gpd.GeoDataFrame(text, geometry=parts, crs=4326).assign(from_osm=table.columns.isin(_OSM_COLUMNS).any())


def _first_filled(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    """Each row's text from the first of these columns that has any. Two columns may have one name in lower case."""
    text = pd.Series(pd.NA, table.index, "string")
    for column in columns:
        for at in np.flatnonzero(table.columns == column):
            text = text.fillna(table.iloc[:, at].astype("string"))
    return text.fillna("").str.strip()
