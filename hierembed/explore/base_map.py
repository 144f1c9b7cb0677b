"""The base of a report's map: roads, water, districts and their names, read from the user's own map files."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyogrio
import shapely
from numpy.typing import NDArray
from pyogrio.errors import DataLayerError, DataSourceError

from hierembed.io.errors import InputError
from hierembed.maps import style
from hierembed.maps.layers import AnyLayer, Lines, Shapes, are_boxes, plain
from hierembed.maps.names import name_labels

SUFFIXES = (".geojson", ".json", ".gpkg", ".shp", ".zip", ".fgb", ".kml", ".parquet", ".osm", ".pbf")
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
    """Read the features of a map file that lie within west, south, east and north.

    Returns:
        `name`, `kind` (the class in lower case), `from_osm` (whether the file looks as if it came from OpenStreetMap)
        and a WGS84 `geometry` of one part.

    Raises:
        InputError: The file is missing, is not a map file, or has an unknown coordinate system.
    """
    return joined([_tidy(layer, bounds) for layer in _read_layers(Path(file).expanduser(), bounds)])


def joined(bases: Sequence[gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """Any number of bases as one."""
    return pd.concat(bases, ignore_index=True) if bases else _tidy(gpd.GeoDataFrame(geometry=[]), (0, 0, 0, 0))


def base_layers(base: gpd.GeoDataFrame) -> list[AnyLayer]:
    """The ground and the lines in pale colours, to go under the data, and last the names, to go over it."""
    shapes = shapely.simplify(base.geometry.to_numpy(), SIMPLIFY_M / style.METRES_PER_DEGREE, preserve_topology=False)
    is_line, is_area = (~shapely.is_empty(shapes) & (shapely.get_dimensions(shapes) == each) for each in (1, 2))
    water, green, main = (base.kind.str.contains(words).to_numpy(bool) for words in (_WATER, _GREEN, _MAIN_ROAD))
    edge = "" if are_boxes(shapes[is_area]) else "#ffffff"
    grounds = {style.LAND: ~water & ~green, style.PARK: green & ~water, style.WATER: water}
    lines = {(style.ROAD, 0.7): ~main & ~water, (style.MAIN_ROAD, 1.3): main & ~water, (style.WATER, 2.0): water}
    return [
        *(
            Shapes(shapes[is_area & rows], plain("", colour), edge, base=True, legend=False)
            for colour, rows in grounds.items()
            if (is_area & rows).any()
        ),
        *(
            Lines(shapes[is_line & rows], plain("", *look), base=True, legend=False)
            for look, rows in lines.items()
            if (is_line & rows).any()
        ),
        name_labels(base.geometry.to_numpy(), base.name, main),
    ]


def names_near(base: gpd.GeoDataFrame, lon: NDArray[np.float64], lat: NDArray[np.float64]) -> pd.Series:
    """For each point, the nearest named point or road and the smallest named area around it; empty if there is none."""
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
    if not path.is_file():  # this also keeps addresses away from GDAL, which would fetch them
        raise InputError(f"{path}: no such file")
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise InputError(f"{path}: a base map's name must end in one of {', '.join(SUFFIXES)}")
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            if suffix == ".parquet":
                layers = [gpd.read_parquet(path)]
            elif suffix in (".osm", ".pbf"):
                layers = [gpd.read_file(path, bounds, layer=name, where=rule) for name, rule in _OSM_LAYERS.items()]
            else:
                names = [name for name, geometry in pyogrio.list_layers(path) if geometry]
                layers = [gpd.read_file(path, layer=name, on_invalid="fix") for name in names]
    except (DataSourceError, DataLayerError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as a map file ({str(error).partition(';')[0]})") from None
    if any(layer.crs is None and (np.abs(layer.total_bounds) > 180).any() for layer in layers):
        raise InputError(f"{path}: declares no coordinate system, and is not in degrees; save it with one")
    return layers


def _tidy(layer: gpd.GeoDataFrame, bounds: Bounds) -> gpd.GeoDataFrame:
    geometry = (layer.geometry if layer.crs is None else layer.geometry.to_crs(4326)).to_numpy()
    near = np.flatnonzero(shapely.intersects(shapely.envelope(geometry), shapely.box(*bounds)))
    parts, row = shapely.get_parts(geometry[near], return_index=True)
    table = layer.iloc[near[row]].rename(columns=lambda column: str(column).lower()).reset_index(drop=True)
    text = {"name": _first_filled(table, _NAME_COLUMNS), "kind": _first_filled(table, _CLASS_COLUMNS)}
    text["kind"] = text["kind"].str.lower().str.replace("_", " ")
    return gpd.GeoDataFrame(text, geometry=parts, crs=4326).assign(from_osm=table.columns.isin(_OSM_COLUMNS).any())


def _first_filled(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series:
    text = pd.Series(pd.NA, table.index, "string")
    for column in columns:
        for at in np.flatnonzero(table.columns == column):
            text = text.fillna(table.iloc[:, at].astype("string"))
    return text.fillna("").str.strip()
