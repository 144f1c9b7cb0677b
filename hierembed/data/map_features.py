"""Points of interest, buildings and other things on a map, as side information about places."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.coordinates import EARTH_RADIUS_M, positions_m
from hierembed.io.errors import InputError
from hierembed.io.files import PARQUET, TEXT, WORKBOOKS
from hierembed.io.map_files import MAP_SUFFIXES, MapLayer, as_text, in_degrees, is_map_file, layers_of
from hierembed.io.readers import read_table

CLASS_COLUMNS = ("category", "fclass", "amenity", "building", "class", "type", "label")
_FILE_SUFFIXES = (*MAP_SUFFIXES, *TEXT, *PARQUET, *WORKBOOKS)
_TABLE_COLUMNS = {
    "lon": ("lon", "lng", "long", "longitude"),
    "lat": ("lat", "latitude"),
    **{name: (name,) for name in CLASS_COLUMNS},
}
_AREAS_M2 = (0, 60, 150, 400, 1_000, 4_000, 20_000, np.inf)  # the bounds of the classes of area, from shed to park


@dataclass(frozen=True)
class MapFeatures:
    """Things on a map. One that belongs to several classes is listed once for each.

    Attributes:
        xyz_km: [things, 3]: the centre of each, in space.
        classes: The class of each.
    """

    xyz_km: NDArray[np.float32]
    classes: pd.Series


def split_features(names: Sequence[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Sort the entries of `city.features` into columns of the visits and files, which are told by their suffixes.

    Args:
        names: The entries.

    Returns:
        The names of the columns, and the paths of the files, each without repeats.
    """
    files = tuple(dict.fromkeys(name for name in names if name.lower().endswith(_FILE_SUFFIXES)))
    return tuple(dict.fromkeys(name for name in names if name not in files)), files


def read_map_features(files: Sequence[str | Path]) -> MapFeatures | None:
    """Read map files, or tables with a longitude and a latitude.

    Each thing belongs to up to three classes: "point" or "polygon"; for a polygon, a class of its area; and the value
    in the first of `CLASS_COLUMNS` that its table or layer has.

    Args:
        files: The paths to read. Every layer of a map file is read.

    Returns:
        The things in all the files, or None if there are no files.

    Raises:
        InputError: A file is missing or unreadable, locates nothing, or has coordinates that are not degrees.
    """
    if not files:
        return None
    things = pd.concat([_read(Path(file).expanduser()) for file in files], ignore_index=True)
    sizes = pd.cut(things["area_m2"], _AREAS_M2, labels=[f"polygon over {least} m2" for least in _AREAS_M2[:-1]])
    shapes = pd.Series(np.where(things["area_m2"] > 0, "polygon", "point"))
    classes = pd.concat([each.astype(object) for each in (shapes, sizes, things["class"])]).dropna()
    xyz_km = positions_m(things["lon"], things["lat"]) / 1_000
    return MapFeatures(xyz_km.astype(np.float32)[classes.index], classes)


def _read(path: Path) -> pd.DataFrame:
    """The columns `lon, lat, area_m2, class` of one file."""
    if not path.is_file():
        raise InputError(f"city.features: there is no file {path}")
    if is_map_file(path):
        tables = [_read_layer(layer) for layer in layers_of(path)]
    else:
        tables = [read_table(path, _TABLE_COLUMNS, optional=CLASS_COLUMNS)[0].assign(area_m2=0.0)]
    for table in tables:
        table["class"] = next((table[name] for name in CLASS_COLUMNS if name in table), None)
    things = pd.concat(tables)
    if things[["lon", "lat"]].dropna().empty:
        raise InputError(f"{path}: holds nothing with a position")
    is_on_globe = things["lon"].abs().le(180) & things["lat"].abs().le(90)
    if is_on_globe.sum() < things["lon"].count() / 2:
        raise InputError(f"{path}: the coordinates are swapped or not degrees; save it with its coordinate system")
    if left_out := (~is_on_globe).sum():
        logging.getLogger(__name__).warning("%s: %d rows have no usable position, and were left out", path, left_out)
    return things.loc[is_on_globe, ["lon", "lat", "area_m2", "class"]]


def _read_layer(layer: MapLayer) -> pd.DataFrame:
    """The centre and area of each feature, with those of `CLASS_COLUMNS` that the layer has."""
    import shapely

    table = layer.read()
    shapes = in_degrees(table.geometry, layer.file.path).to_numpy()
    with np.errstate(invalid="ignore"):  # a shape that is missing, or has NaN for a coordinate, gets NaN for its centre
        lon, lat = shapely.bounds(shapely.centroid(shapes))[:, :2].T
        area_m2 = shapely.area(shapes) * np.radians(EARTH_RADIUS_M) ** 2 * np.cos(np.radians(lat))
    named = {name.lower(): as_text(table[name]).to_numpy() for name in table if name.lower() in CLASS_COLUMNS}
    return pd.DataFrame({"lon": lon, "lat": lat, "area_m2": area_m2, **named})
