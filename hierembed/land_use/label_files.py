"""Reading land-use labels, from map files, tables or frames, into one shape."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TypeAlias

import geopandas as gpd
import pandas as pd
from pyproj import CRS
from pyproj.exceptions import CRSError

from hierembed.io.column_names import plain_name
from hierembed.io.errors import InputError
from hierembed.io.files import PARQUET, describe_skipped, files_under
from hierembed.io.ledger import Ledger
from hierembed.io.map_files import MapLayer, as_text, in_degrees, in_first_format, is_map_file, layers_of
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_table
from hierembed.land_use.label_rows import kept, one_spelling
from hierembed.land_use.mesh_labels import labelled_cells
from hierembed.land_use.options import LandUseOptions

LabelSource: TypeAlias = str | Path | Sequence[str | Path] | pd.DataFrame

_SIDE_FILES = (".dbf", ".shx", ".prj", ".cpg", ".xml", ".qix", ".sbn", ".sbx")
_TOKYO_DATUM = "EPSG:4301"
_LABELS = ("label", "L03b_u_002", "L03b_002", "土地利用種", "land_use", "class", "category")
_MLIT_CODES = ("L03b_u_001", "L03b_001", "メッシュ")
_LOCATORS = {
    "code": ("mesh_code", "mesh", "メッシュコード", *_MLIT_CODES),
    "lon": ("lon", "lng", "long", "longitude", "経度"),
    "lat": ("lat", "latitude", "緯度"),
}
# MLIT's shapefiles are in cp932 and do not say so, so GDAL hands these two field names over garbled, as Latin-1.
_MLIT_AS_READ = {name.encode("cp932").decode("latin-1"): name for name in ("メッシュ", "土地利用種")}


def read_labels(source: LabelSource, options: LandUseOptions) -> tuple[pd.DataFrame, Ledger]:
    """Read land-use labels from map files, tables or a frame.

    Args:
        source: A file, a folder or zip archive of them, a list of those, or a frame.
        options: The label column, layer, encoding and coordinate system, where the files do not say.

    Returns:
        A table and the ledger of what was read. Each row has a text `label` and one of these: a WGS84 `geometry`;
        `lon, lat`; or a mesh cell, as `labelled_cells` gives it.

    Raises:
        InputError: A file cannot be read, has no labels, or has nothing that locates them.
    """
    table, ledger = _read_rows(source, options)
    table = kept(table, table.label.fillna("") != "", "no label", ledger)
    table = table.assign(label=one_spelling(table.label, ledger))
    return labelled_cells(table, ledger) if "code" in table else table, ledger


def _read_rows(source: LabelSource, options: LandUseOptions) -> tuple[pd.DataFrame, Ledger]:
    """The rows as they stand: `label`, with `geometry`, with `lon, lat`, or with a mesh `code` and its `crs`."""
    if isinstance(source, pd.DataFrame):
        ledger = Ledger("labels", "a frame of labels", files=1)
        if isinstance(source, gpd.GeoDataFrame):
            return _from_features(source, ledger.source, options, ledger), ledger
        return _from_table(source, options, ledger), ledger
    skipped: list[Path] = []
    files = _paths(source, skipped)
    ledger = Ledger("labels", str(files[0]), files=len(files))
    if skipped:
        ledger.note(describe_skipped(skipped, str(source)))
    tables = [_read_one(file, options, ledger) for file in files]
    if len({tuple(table.columns) for table in tables}) > 1:
        fix = "give only map files, mesh tables or points"
        raise InputError(f"{ledger.source}: the label files are of different kinds; {fix}")
    return pd.concat(tables, ignore_index=True), ledger


def _paths(source: str | Path | Sequence[str | Path], skipped: list[Path]) -> list[Path]:
    """The files named, with each folder replaced by its map files. A folder's other files go into `skipped`."""
    if not isinstance(source, str | os.PathLike):
        if not source:
            raise InputError("no label files were given")
        return [file for one in source for file in _paths(one, skipped)]
    path = Path(source)
    if not path.exists():
        raise InputError(f"{source}: no such file or folder")
    everything = files_under(path) if path.is_dir() else []
    if not (chosen := in_first_format(everything)):
        return [path]
    stems = {file.stem for file in chosen}
    skipped += [file for file in everything if file.stem not in stems and file.suffix.lower() not in _SIDE_FILES]
    return chosen


def _read_one(path: Path, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    if not is_map_file(path):
        return _from_table(path, options, ledger)
    layer = _chosen_layer(path, options.layer)
    return _from_features(_read_features(layer, options.encoding), str(layer.file.path), options, ledger)


def _chosen_layer(path: Path, name: str | None) -> MapLayer:
    """The layer with this name. With no name, the file must have only one."""
    layers = layers_of(path)
    chosen = [layer for layer in layers if name in (None, layer.name)]
    if len(chosen) != 1:
        raise InputError(f"{path}: has the layers {', '.join(layer.name for layer in layers)}; choose one with --layer")
    return chosen[0]


def _read_features(layer: MapLayer, encoding: str | None) -> pd.DataFrame:
    """MLIT's files are read without their polygons, which say no more than the codes and take most of the time."""
    if layer.file.is_a(*PARQUET):
        return layer.read()
    about = layer.describe(encoding)
    features = layer.read(encoding=encoding, read_geometry=not _find_column(about["fields"], _MLIT_CODES))
    features.attrs["crs"] = about["crs"]
    return features


def _from_table(source: Path | pd.DataFrame, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    """A table with both a mesh code and a point is read by its codes."""
    names = {"label": _label_names(options), **_LOCATORS}
    reading = ReadOptions(encoding=options.encoding, crs=options.crs)
    try:
        table, read = read_table(source, names, reading, optional=tuple(_LOCATORS))
    except InputError as error:
        if _LABELS[-1] in str(error):  # the message lists the names that the column of labels may have
            raise InputError(f"{error}, or name one with --label-column") from None
        raise
    ledger.rows_in += read.rows_in
    ledger.dropped += read.dropped
    ledger.columns |= read.columns
    ledger.notes += read.notes
    if "code" in table:
        return table[["label", "code"]].assign(crs=_crs_of_codes(read.source, None, options))
    if "lon" not in table or "lat" not in table:
        raise InputError(f"{read.source}: nothing locates the labels; add a mesh_code column, or lon and lat")
    return table[["label", "lon", "lat"]]


def _from_features(features: pd.DataFrame, name: str, options: LandUseOptions, ledger: Ledger) -> pd.DataFrame:
    if features.empty:
        raise InputError(f"{name}: holds no features")
    ledger.rows_in += len(features)
    label = _find_column(features.columns, _label_names(options))
    ledger.columns["label"] = _MLIT_AS_READ.get(label, label)
    if not label:
        shown = ", ".join(map(repr, features.columns[:12]))
        raise InputError(
            f"{name}: no column {options.label_column or 'label'!r} among {shown}; name one with --label-column"
        )
    table = pd.DataFrame({"label": as_text(features[label])})
    if code := _find_column(features.columns, _MLIT_CODES):
        declared = features.attrs.get("crs") or getattr(features, "crs", None)
        return table.assign(code=as_text(features[code]), crs=_crs_of_codes(name, declared, options))
    if not isinstance(features, gpd.GeoDataFrame):
        raise InputError(f"{name}: has no geometry to locate the labels")
    shapes = features.geometry
    shapes = shapes.set_crs(_checked_crs(options.crs), allow_override=True) if options.crs else shapes
    return table.assign(geometry=in_degrees(shapes, name, "name it with --crs, as in --crs EPSG:2263").to_numpy())


def _crs_of_codes(name: str, declared: object, options: LandUseOptions) -> str:
    """The Tokyo datum if the option, the file or MLIT's `-tky` in its name says so, and otherwise nothing."""
    if not options.crs and re.search(r"l03.*[-_]tky(?![a-z])", "/".join(Path(name).parts[-2:]).lower()):
        return _TOKYO_DATUM  # a copy in another system still holds the Tokyo datum's codes
    if not (stated := options.crs or declared):
        return ""
    geodetic = _checked_crs(stated).geodetic_crs
    return _TOKYO_DATUM if geodetic and "tokyo" in geodetic.name.lower() else ""


def _checked_crs(crs: object) -> CRS:
    try:
        return CRS.from_user_input(crs)
    except CRSError:
        raise InputError(f"{crs!r} is no coordinate system; write it like EPSG:6668") from None


def _label_names(options: LandUseOptions) -> Sequence[str]:
    return [options.label_column] if options.label_column else _LABELS


def _find_column(columns: Iterable[str], names: Sequence[str]) -> str:
    """The column with the earliest of these names, or the empty string."""
    by_name = {plain_name(_MLIT_AS_READ.get(column, str(column))): column for column in columns}
    return next((by_name[name] for name in map(plain_name, names) if name in by_name), "")
