"""A data frame in each format that results can take. GeoPandas is imported only for the map formats."""

import csv
import gzip
import io
import itertools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from hierembed.io.values import FORMULA, UNQUOTED_NULL_MARKERS, time_text

_SEPARATORS = {".csv": ",", ".csv.gz": ",", ".tsv": "\t"}


def write_parts(frames: Iterable[pd.DataFrame], path: Path, suffix: str) -> None:
    """Write frames with the same columns as one table. Text and Parquet hold only one frame in memory at a time.

    Args:
        frames: At least one frame. Categorical columns may have different categories in each.
        path: The file to write. Get it from `atomic_file`, so that it appears only when complete.
        suffix: The format, as `check_table_path` gives it.
    """
    if suffix in _SEPARATORS:
        with gzip.GzipFile(path, "wb", compresslevel=3, mtime=0) if suffix.endswith(".gz") else path.open("wb") as file:
            for number, frame in enumerate(frames):
                _append_text(frame, file, _SEPARATORS[suffix], with_header=number == 0)
    elif suffix == ".parquet":
        _write_parquet_parts(iter(frames), path)
    else:
        write_whole(pd.concat(frames, ignore_index=True), path, suffix)


def write_whole(frame: pd.DataFrame, path: Path, suffix: str) -> None:
    """Write one frame, with the arguments of `write_parts`. In Parquet it keeps its categories and its geometry."""
    if suffix == ".parquet":
        frame.to_parquet(path, index=False, use_dictionary=_repeating(frame))
    elif suffix == ".gpkg":
        _write_geopackage(frame, path)
    elif suffix == ".geojson":
        from hierembed.io.geojson import write_geojson

        write_geojson([_with_geometry(frame)], path)
    else:
        write_parts([frame], path, suffix)


def _write_parquet_parts(frames: Iterator[pd.DataFrame], path: Path) -> None:
    """The first frame with rows sets the types, since those of an empty one are arbitrary."""
    first = next(frames)
    while first.empty and (following := next(frames, None)) is not None:
        first = following
    types = pa.Schema.from_pandas(first, preserve_index=False)
    schema = pa.schema(
        (field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type) for field in types
    )
    with pyarrow.parquet.ParquetWriter(path, schema, use_dictionary=_repeating(first)) as writer:
        for frame in filter(len, itertools.chain([first], frames)):
            writer.write_table(pa.Table.from_pandas(frame, preserve_index=False).cast(schema))


def _repeating(frame: pd.DataFrame) -> list[str]:
    """The columns worth storing as dictionaries. Trying floats, vectors and shapes would take most of the time."""
    return [str(name) for name, column in frame.items() if column.dtype.kind != "f" and column.dtype != object]


def _append_text(frame: pd.DataFrame, file: BinaryIO | gzip.GzipFile, separator: str, *, with_header: bool) -> None:
    """Text is in quotes only if some of it needs them, and gets an apostrophe if a spreadsheet would run it."""
    columns = [_cells(column) for _, column in frame.items()]
    texts = (column for column in columns if pa.types.is_large_string(column.type))
    markers = "|".join(re.escape(marker) for marker in UNQUOTED_NULL_MARKERS if marker)
    quoted = any(
        pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]|^(?:{markers})$')).as_py() for text in texts
    )
    style = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    names = [re.sub(f"^(?={FORMULA})", "'", str(name)) for name in frame.columns]
    if with_header:
        csv.writer(header := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(names)
        file.write(header.getvalue().encode())
    pyarrow.csv.write_csv(pa.table(columns, names=names), file, style)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    if column.dtype.kind == "M":
        return time_text(column, " ")
    text = pa.array(column.astype("string"), pa.large_string())
    return pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")


def _write_geopackage(frame: pd.DataFrame, path: Path) -> None:
    from pyogrio.errors import DataLayerError, DataSourceError

    in_utc = {name: times.dt.tz_convert("UTC") for name, times in frame.select_dtypes("datetimetz").items()}
    if frame.empty:  # Arrow could not tell the type of an empty column of objects
        frame = frame.astype({name: "string" for name, column in frame.items() if column.dtype == object})
    try:  # its standard allows no other zone
        _with_geometry(frame).assign(**in_utc).to_file(path, driver="GPKG", index=False, use_arrow=True)
    except (DataLayerError, DataSourceError) as error:
        raise OSError(f"{path.name}: could not be written; is the disk full? ({error})") from error


def _with_geometry(frame: pd.DataFrame) -> pd.DataFrame:
    import geopandas as gpd

    if isinstance(frame, gpd.GeoDataFrame):
        return frame
    return gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(frame["lon"], frame["lat"]), crs=4326)
