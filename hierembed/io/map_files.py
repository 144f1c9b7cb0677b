"""Opening map files: GeoJSON, GeoPackage, shapefiles, GeoParquet and the like, also inside a zip archive.

GeoPandas and GDAL are imported only when a file is opened, since most commands never need them.
"""

import os
import warnings
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from hierembed.io.errors import InputError
from hierembed.io.files import PARQUET, File, members_of
from hierembed.io.values import to_text

if TYPE_CHECKING:
    import geopandas as gpd

MAP_SUFFIXES = (".shp", ".geojson", ".gpkg", ".fgb", ".zip", ".kml", ".json")
"""What GDAL reads. Where a download holds the same map in several formats, the earliest of these is used."""
_ONE_LAYER = (".shp", ".geojson", ".json")  # listing the layers of GeoJSON would parse the whole file
_SHAPEFILE_LENGTH = slice(24, 28)  # the bytes of a shapefile's header that give its length, in units of two bytes


@dataclass(frozen=True)
class MapLayer:
    """One layer of a map file, not yet read.

    Attributes:
        file: The file, which may lie in a zip archive.
        name: The layer's name. A format that holds one layer takes the file's.
    """

    file: File
    name: str

    def read(self, **options: Any) -> "gpd.GeoDataFrame":
        """Read the features, in the file's own coordinate system.

        Args:
            options: Passed to `pyogrio.read_dataframe`. GeoParquet ignores them.

        Raises:
            InputError: The file is damaged, or its text is in another encoding.
        """
        import geopandas as gpd
        import pyogrio

        with _reading(self.file.path):
            if self.file.is_a(*PARQUET):
                return gpd.read_parquet(self.file.path)
            return pyogrio.read_dataframe(_source(self.file), self._in_gdal, on_invalid="fix", **options)

    def describe(self, encoding: str | None = None) -> dict[str, Any]:
        """Give what `pyogrio.read_info` does, such as `fields` and `crs`, with text read in this `encoding`."""
        import pyogrio

        with _reading(self.file.path):
            return dict(pyogrio.read_info(_source(self.file), self._in_gdal, encoding=encoding))

    @property
    def _in_gdal(self) -> str | None:
        return None if self.file.is_a(*_ONE_LAYER) else self.name


def is_map_file(path: Path) -> bool:
    """Tell a map file from a plain table: by its suffix, a zip archive's members, or Parquet's metadata."""
    suffix = path.suffix.lower()
    if not path.is_file():
        return False
    if suffix in PARQUET:
        try:
            return b"geo" in (pq.read_metadata(path).metadata or {})
        except ValueError:
            return False  # the table reader says what is wrong with it
    return bool(_maps_in_archive(path)) if suffix == ".zip" else suffix in MAP_SUFFIXES


def in_first_format(paths: Sequence[Path]) -> list[Path]:
    """Keep the map files of one format, since downloads often hold the same map in several."""
    by_format = ([path for path in paths if path.suffix.lower() == suffix] for suffix in MAP_SUFFIXES)
    return next(filter(None, by_format), [])


def layers_of(path: Path) -> list[MapLayer]:
    """List the layers with geometry in a map file, or in the map files of a zip archive.

    Raises:
        InputError: The file is missing or damaged, or has no such layer.
    """
    import pyogrio

    if not path.is_file():  # this also keeps web addresses away from GDAL, which would fetch them
        raise InputError(f"{path}: no such file")
    layers = []
    for file in _maps_in_archive(path) if path.suffix.lower() == ".zip" else [File(path, path.stat().st_size)]:
        with _reading(file.path):
            if file.is_a(".shp") and not file.archive:
                check_whole(path)
            if file.is_a(*_ONE_LAYER, *PARQUET):
                layers.append(MapLayer(file, file.path.stem))
            else:
                layers += [MapLayer(file, name) for name, geometry in pyogrio.list_layers(_source(file)) if geometry]
    if not layers:
        raise InputError(f"{path}: holds no map; use GeoJSON, GeoPackage, GeoParquet or a shapefile")
    return layers


def in_degrees(geometry: "gpd.GeoSeries", source: object, way_out: str = "save it with one") -> "gpd.GeoSeries":
    """Convert geometry to WGS84. If it declares no coordinate system, it is taken to be in WGS84 already.

    Args:
        geometry: The shapes, in any coordinate system.
        source: Where they came from, for the message of the error.
        way_out: What that message advises.

    Raises:
        InputError: Most of the shapes lie far off the globe, so their coordinate system is missing or wrong.
    """
    converted = geometry.set_crs(4326) if geometry.crs is None else geometry.to_crs(4326)
    if (np.abs(converted.bounds.to_numpy()) > 360).any(axis=1).sum() > len(converted) / 2:
        raise InputError(f"{source}: is not in degrees, and declares no coordinate system that fits; {way_out}")
    return converted


def as_text(column: pd.Series) -> pd.Series:
    """Give a column of a map file as a table's would be read: trimmed text, missing where it is blank or says NULL."""
    values = pa.table({"values": column if column.dtype.kind in "iuf" else column.astype("string")})
    return pd.Series(to_text(values.column(0).combine_chunks()), column.index, "str")


@contextmanager
def explaining() -> Iterator[None]:
    """Turn the errors of GDAL and Arrow into one line, and hide their warnings. The caller adds the file's name."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except (RuntimeError, ValueError) as error:  # pyogrio's errors are RuntimeErrors
        cause = str(error).partition("\n")[0].split("; It might help")[0].rstrip(".")
        raise InputError(f"cannot be read ({cause}); use GeoJSON, GeoPackage, GeoParquet or a shapefile") from error


def gdal_path(path: Path) -> str:
    """Give the name under which GDAL opens a file, which may be gzipped, or a zipped shapefile in a folder or not."""
    path, suffix = path.absolute(), path.suffix.lower()
    if suffix == ".zip" and zipfile.is_zipfile(path):
        names = [file.member for file in members_of(path) if file.is_a(".shp")]
        return f"/vsizip/{path}/{os.path.commonpath(names) if names else ''}"
    if suffix == ".gz":
        return f"/vsigzip/{path}"
    return f"/vsisubfile/0,{path}" if "!" in str(path) else str(path)  # pyogrio takes ! for an archive's separator


def check_whole(shapes: Path) -> None:
    """Refuse a shapefile that is cut short or lacks a part, which GDAL would read without complaint.

    Raises:
        InputError: It is not whole. The caller adds the file's name.
    """
    for suffix in (".shx", ".dbf"):
        if not any(shapes.with_suffix(spelling).exists() for spelling in (suffix, suffix.upper())):
            raise InputError(f"{shapes.with_suffix(suffix).name} is missing; copy all the files of the shapefile")
    with shapes.open("rb") as file:
        if shapes.stat().st_size < 2 * int.from_bytes(file.read(_SHAPEFILE_LENGTH.stop)[_SHAPEFILE_LENGTH], "big"):
            raise InputError(f"{shapes.name} is cut short; copy it again")


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        with explaining():
            yield
    except InputError as error:
        if isinstance(error.__cause__, UnicodeDecodeError):
            way_out = "save it as UTF-8, or give --encoding if the command has that option, as in --encoding cp932"
            raise InputError(f"{path}: cannot decode its text; {way_out}") from error
        raise InputError(f"{path}: {error}") from error


def _source(file: File) -> str:
    return file.gdal_path if file.archive else gdal_path(file.path)


def _maps_in_archive(path: Path) -> list[File]:
    members = {file.path: file for file in members_of(path) if not file.is_a(".zip")}
    return [members[chosen] for chosen in in_first_format(list(members))]
