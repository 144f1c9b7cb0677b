"""Reading land-use labels, from map files, tables or frames, into one shape."""

import os
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError
from pyproj.exceptions import CRSError

from hierembed.io.column_names import plain_name
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_table
from hierembed.land_use.options import LandUseOptions

LabelSource: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame

MAP_SUFFIXES = (".shp", ".geojson", ".gpkg", ".fgb", ".zip", ".kml", ".json")
_LABELS = ("label", "L03b_u_002", "土地利用種", "land_use", "class", "category")
_MLIT_CODES = ("L03b_u_001", "メッシュ")
_LOCATORS = {
    "code": ("mesh_code", "mesh", "メッシュコード", *_MLIT_CODES),
    "lon": ("lon", "lng", "long", "longitude", "経度"),
    "lat": ("lat", "latitude", "緯度"),
}
# MLIT's shapefiles are in cp932 and do not say so, so GDAL hands their field names over as Latin-1.
_MLIT_AS_READ = {name.encode("cp932").decode("latin-1"): name for name in ("メッシュ", "土地利用種")}


def read_labels(source: LabelSource, options: LandUseOptions) -> tuple[pd.DataFrame, Ledger]:
    """A text `label` a row, with a WGS84 `geometry`, a mesh `code`, or `lon, lat`. A folder gives all its files."""
    sources = [source] if isinstance(source, pd.DataFrame) else _files(source)
    name = "a frame of labels" if isinstance(source, pd.DataFrame) else str(sources[0])
    ledger = Ledger("labels", name, files=len(sources))
    tables = [_read_one(one, options, ledger) for one in sources]
    if len({tuple(table.columns) for table in tables}) > 1:
        raise InputError(f"{name}: the label files are of different kinds; give only map files, mesh tables or points")
    return pd.concat(tables, ignore_index=True), ledger


def _files(source: str | Path | Sequence[str | Path]) -> list[Path]:
    if not isinstance(source, str | os.PathLike):
        if not source:
            raise InputError("no label files were given")
        return [file for one in source for file in _files(one)]
    path = Path(source)
    if not path.exists():  # also keeps addresses away from GDAL, which would fetch them
        raise InputError(f"{source}: no such file or folder")
    # MLIT's downloads hold the same cells in several formats, so only the first format found is read.
    by_format = (sorted(path.rglob(f"[!.]*{suffix}")) for suffix in MAP_SUFFIXES)
    return next(filter(None, by_format), [path])


def _read_one(source: Path | pd.DataFrame, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    if isinstance(source, gpd.GeoDataFrame):
        return _from_features(source, ledger.source, options, ledger)
    if isinstance(source, Path) and (source.suffix.lower() in MAP_SUFFIXES or _is_geoparquet(source)):
        return _from_features(_read_features(source, options), str(source), options, ledger)
    return _from_table(source, options, ledger)


def _from_table(source: Path | pd.DataFrame, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    """A table with both a mesh code and a point is read by its codes."""
    names = {"label": _label_names(options), **_LOCATORS}
    try:
        table, read = read_table(source, names, ReadOptions(encoding=options.encoding), optional=tuple(_LOCATORS))
    except InputError as error:
        raise InputError(f"{error}{', or --label-column' * (_LABELS[-1] in str(error))}") from None
    ledger.rows_in += read.rows_in
    ledger.dropped += read.dropped
    ledger.columns |= read.columns
    if "code" in table:
        return table[["label", "code"]]
    if "lon" not in table or "lat" not in table:
        raise InputError(f"{read.source}: nothing locates the labels; add a mesh_code column, or lon and lat")
    return table[["label", "lon", "lat"]]


def _from_features(features: pd.DataFrame, name: str, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    if features.empty:
        raise InputError(f"{name}: holds no features")
    ledger.rows_in += len(features)
    ledger.columns["label"] = label = _find_column(features.columns, _label_names(options))
    if not label:
        shown = ", ".join(map(repr, features.columns[:12]))
        raise InputError(
            f"{name}: no column {options.label_column or 'label'!r} among {shown}; name one with --label-column"
        )
    table = pd.DataFrame({"label": _text(features[label])})
    if code := _find_column(features.columns, _MLIT_CODES):
        return table.assign(code=_text(features[code]))
    if not isinstance(features, gpd.GeoDataFrame):
        raise InputError(f"{name}: has no geometry to locate the labels")
    return table.assign(geometry=_in_degrees(features.geometry, name, options).to_numpy())


def _label_names(options: LandUseOptions) -> Sequence[str]:
    return [options.label_column] if options.label_column else _LABELS


def _find_column(columns: Iterable[str], names: Sequence[str]) -> str:
    """The column with the earliest of these names, or the empty string."""
    by_name = {plain_name(_MLIT_AS_READ.get(column, str(column))): column for column in columns}
    return next((by_name[name] for name in map(plain_name, names) if name in by_name), "")


def _text(column: pd.Series) -> pd.Series:
    return read_table(pd.DataFrame({"text": column}), {"text": ["text"]})[0].text


def _is_geoparquet(path: Path) -> bool:
    try:
        return (
            path.suffix.lower() == ".parquet" and path.is_file() and b"geo" in (pq.read_metadata(path).metadata or {})
        )
    except ValueError:
        return False  # the table reader says what is wrong with it


def _read_features(path: Path, options: LandUseOptions) -> pd.DataFrame:
    """MLIT's files are read without their polygons, which say no more than the codes and take most of the time."""
    if path.suffix.lower() == ".parquet":
        return gpd.read_parquet(path)
    try:
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            how = {"layer": options.layer or _only_layer(path), "encoding": options.encoding}
            is_mlit = bool(_find_column(pyogrio.read_info(path, **how)["fields"], _MLIT_CODES))
            return pyogrio.read_dataframe(path, **how, read_geometry=not is_mlit, on_invalid="fix")
    except UnicodeDecodeError:
        raise InputError(f"{path}: cannot decode its text; name the encoding, as in --encoding cp932") from None
    except (DataSourceError, DataLayerError, LookupError) as error:
        raise InputError(f"{path}: cannot be read as a map file ({str(error).partition(';')[0]})") from None


def _only_layer(path: Path) -> str | None:
    if path.suffix.lower() in (".shp", ".geojson", ".json"):
        return None
    names = [str(name) for name, geometry in pyogrio.list_layers(path) if geometry]
    if len(names) > 1:
        raise InputError(f"{path}: has the layers {', '.join(names)}; choose one with --layer")
    return next(iter(names), None)


def _in_degrees(geometry: gpd.GeoSeries, name: str, options: LandUseOptions) -> gpd.GeoSeries:
    """With no declared system, coordinates that fit the globe are taken as degrees."""
    try:
        geometry = geometry.set_crs(options.crs, allow_override=True) if options.crs else geometry
    except CRSError:
        raise InputError(f"{options.crs!r} is no coordinate system; write it like EPSG:6668") from None
    in_degrees = geometry if geometry.crs is None else geometry.to_crs(4326)
    if (np.abs(in_degrees.bounds.to_numpy()) > 360).any(axis=1).mean() > 0.5:
        raise InputError(
            f"{name}: the coordinates are not degrees; name their system with --crs, as in --crs EPSG:2263"
        )
    return in_degrees
