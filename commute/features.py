"""Read map files: roads, zones and true routes in any format that GDAL or GeoParquet holds."""

import json
import os
import re
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pyogrio
import shapely

from commute.arrays import Array, Floats
from hierembed.io.coordinates import to_wgs84
from hierembed.io.errors import InputError
from hierembed.io.files import File, members_of
from hierembed.io.map_files import check_whole, explaining, gdal_path
from hierembed.io.values import to_text

FeatureSource: TypeAlias = str | os.PathLike[str] | gpd.GeoDataFrame

PARQUET = (".parquet", ".geoparquet")
_WHOLE_NUMBERS = {"types_mapper": {pa.int64(): pd.Int64Dtype()}.get}  # else a column with a gap becomes floats


class Wanted(NamedTuple):
    """How to tell the layer to read from a file's others."""

    what: str
    types: str  # a pattern for GDAL's geometry types
    names: str  # a pattern for the layer's name, where several have those types
    way_out: str = "save that one alone"


LINES = Wanted("lines", "Line|Curve", "truth|route")
AREAS = Wanted("polygons", "Polygon|Surface", "zone|taz")


def read_features(source: FeatureSource, what: str, wanted: Wanted, datum: str | None = None) -> gpd.GeoDataFrame:
    """Read one layer of a map file, or take a GeoDataFrame.

    Args:
        source: The file or the frame.
        what: What to call a frame in messages.
        wanted: How to choose the layer.
        datum: The datum that the coordinates are really on, if it is not the declared one.

    Returns:
        The features in WGS84.

    Raises:
        InputError: If the file cannot be read, or its coordinate system is missing or wrong.
    """
    try:
        frame = in_wgs84(source if isinstance(source, pd.DataFrame) else read_layer(existing(source), wanted))
    except InputError as error:
        raise InputError(f"{name_of(source, what)}: {error}") from error
    return from_datum(frame, datum)


def from_datum(frame: gpd.GeoDataFrame, datum: str | None) -> gpd.GeoDataFrame:
    """The features in WGS84, if their degrees are really on this datum."""
    moved = shapely.transform(frame.geometry.to_numpy(), lambda lon, lat: to_wgs84(lon, lat, datum), interleaved=False)
    return frame.set_geometry(moved, crs=4326) if datum else frame


def with_ends(lines: Array, ends: Floats) -> Array:
    """Move the first and last point of each line to the given (lines, 2, 2) positions."""
    xy, line = shapely.get_coordinates(lines, return_index=True)
    xy[np.diff(line, prepend=-1) > 0], xy[np.diff(line, append=len(lines)) > 0] = ends[:, 0], ends[:, 1]
    return np.asarray(shapely.linestrings(xy, indices=line))


def name_of(source: object, what: str) -> str:
    """Return what messages call a source: its path or, for a data frame, `what`."""
    return what if isinstance(source, pd.DataFrame) else str(source)


def existing(source: str | os.PathLike[str]) -> Path:
    """Return the path, or raise `InputError` if nothing is there. That keeps GDAL from fetching web addresses."""
    if not (path := Path(source).expanduser()).exists():
        raise InputError("no such file")
    return path


def files_in(path: Path) -> dict[str, File]:
    """The files in a folder or zip file, by lower-case name. A zip's may be in a folder. Any other file has none."""
    if path.is_dir():
        files = [File(each, each.stat().st_size) for each in path.iterdir() if each.is_file()]
    else:
        files = members_of(path) if zipfile.is_zipfile(path) else []
    return {file.path.name.lower(): file for file in sorted(files, key=lambda file: -len(file.path.parts))}


def read_layers(path: Path, preferred: str) -> list[gpd.GeoDataFrame]:
    """The layers of a map file that hold any geometry: all, unless the pattern `preferred` finds several names."""
    names: list[str | None] = [None]
    if not _is_parquet(path):
        with explaining():
            names = [name for name, kind in pyogrio.list_layers(gdal_path(path)) if kind]
        found = [name for name in names if re.search(preferred, name or "", re.I)]
        names = found if len(found) > 1 else names
    layers = [layer for name in names if len(layer := read_layer(path, LINES, name))]
    if not layers:
        raise InputError("holds no geometry")
    return layers


def read_layer(
    path: Path, wanted: Wanted, layer: str | None = None, keep: Callable[[str], bool] = bool
) -> gpd.GeoDataFrame:
    """Read one layer of a map file, in its own coordinate system.

    Args:
        path: The file, or the folder of a shapefile or of GeoParquet parts.
        wanted: How to choose the layer, if `layer` does not name it.
        layer: The layer's name.
        keep: Says whether to read a column, given its name.

    Returns:
        The features, indexed by their number in the file. A geometry that cannot be read is None.

    Raises:
        InputError: If the file is damaged, or the layer is missing or cannot be chosen.
    """
    for shapes in path.iterdir() if path.is_dir() else [path]:
        if shapes.suffix.lower() == ".shp":
            check_whole(shapes)
    with explaining():
        if _is_parquet(path):
            return _read_parquet(path, keep)
        return _read_with_gdal(path, wanted, layer, keep)


def id_texts(ids: "pd.Series[Any]") -> "pd.Series[str]":
    """A column of ids as the text that records' ids are read as. Gaps stay."""
    if ids.dtype.kind == "f" and (ids.abs() > 2**53).any():
        raise InputError(f"{ids.name!r} holds ids as floats, which lose digits above 2^53; give them as text")
    values = pa.Table.from_pandas(ids.to_frame() if ids.dtype.kind in "iuf" else ids.astype(str).to_frame())[0]
    return pd.Series(to_text(values.combine_chunks()), ids.index, str, ids.name)


def in_wgs84(frame: pd.DataFrame) -> gpd.GeoDataFrame:
    """Return the features in WGS84, or raise `InputError` if their coordinate system is missing or wrong."""
    if getattr(frame, "active_geometry_name", None) is None or frame.geometry.isna().all():
        raise InputError("holds no geometry")
    if frame.crs is None:
        raise InputError("declares no coordinate system; save it with one")
    frame = frame.to_crs(4326).reset_index(drop=True)
    if not (abs(frame.total_bounds) <= [180, 90, 180, 90]).all():
        raise InputError("coordinates do not fit its coordinate system, or latitude and longitude are swapped")
    return frame


def _is_parquet(path: Path) -> bool:
    """A file, or a folder of nothing but the parts of one table."""
    files = [file for file in path.iterdir() if not file.name.startswith((".", "_"))] if path.is_dir() else [path]
    return bool(files) and all(file.suffix.lower() in PARQUET for file in files)


def _read_parquet(path: Path, keep: Callable[[str], bool]) -> gpd.GeoDataFrame:
    """Lists and structs stay in Arrow, where they take a tenth of the room of Python's objects."""

    def pandas_type(kind: pa.DataType) -> Any:
        return pd.ArrowDtype(kind) if pa.types.is_nested(kind) else _WHOLE_NUMBERS["types_mapper"](kind)

    schema = pyarrow.parquet.ParquetDataset(path).schema
    geometry = json.loads((schema.metadata or {}).get(b"geo", "{}")).get("primary_column")
    columns = [name for name in schema.names if keep(name) or name == geometry]
    return gpd.read_parquet(path, columns, to_pandas_kwargs={"types_mapper": pandas_type})


def _read_with_gdal(path: Path, wanted: Wanted, layer: str | None, keep: Callable[[str], bool]) -> gpd.GeoDataFrame:
    source = gdal_path(path)
    if layer or path.suffix.lower() != ".geojson":  # it has one layer, and listing that would parse the whole file
        layer = _choose_layer(pyogrio.list_layers(source).tolist(), wanted, layer)
    how = {"layer": layer, "ADJUST_TYPE": True}  # else a shapefile's integers of 19 digits are read as floats
    info = pyogrio.read_info(source, **how)
    types = {name: dtype for name, dtype in zip(info["fields"], info["dtypes"], strict=True) if keep(name)}
    frame = pyogrio.read_dataframe(source, **how, columns=list(types), fid_as_index=True, on_invalid="fix")
    if rounded := [name for name, dtype in types.items() if dtype == "int64" and frame[name].dtype.kind == "f"]:
        exact = pyogrio.read_arrow(source, **how, columns=rounded, read_geometry=False)[1].to_pandas(**_WHOLE_NUMBERS)
        frame[rounded] = exact[rounded].set_axis(frame.index)
    return frame


def _choose_layer(layers: list[list[str]], wanted: Wanted, chosen: str | None) -> str:
    """The layer asked for, the only one of the right type, or the only one of those whose name fits."""
    names = [name for name, _ in layers]
    if chosen is not None:
        if chosen not in names:
            raise InputError(f"has no layer {chosen!r}; it has {', '.join(names)}")
        return chosen
    typed = [name for name, kind in layers if re.search(f"{wanted.types}|Unknown|Collection", kind or "")]
    for candidates in (typed, [name for name in typed if re.search(wanted.names, name, re.I)]):
        if len(candidates) == 1:
            return candidates[0]
    if not typed:
        raise InputError(f"holds no {wanted.what}")
    raise InputError(f"has several layers of {wanted.what} ({', '.join(typed)}); {wanted.way_out}")
