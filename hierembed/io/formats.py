"""Batches of raw columns from each format that is read: text, Parquet, workbooks, map files and data frames."""

import functools
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hierembed.io.batches import RawBatch
from hierembed.io.column_plan import FIRST_ROWS, ColumnPlan
from hierembed.io.delimited import estimated_lines, find_dialect, read_text
from hierembed.io.errors import InputError
from hierembed.io.files import GPX, MAP_LAYERS, PARQUET, WORKBOOKS, File, reporting
from hierembed.io.layouts import GEOLIFE, geolife_user
from hierembed.io.map_files import check_whole
from hierembed.io.options import ReadOptions
from hierembed.io.schemas import Schema
from hierembed.io.workbooks import read_sheets

BATCH_ROWS = 250_000
_OTHER_FORMATS = (".7z", ".rar", ".xz", ".tar", ".tar.gz", ".tgz", ".json", ".jsonl", ".kml", ".kmz")


def estimated_rows(file: File) -> int:
    """Estimate a file's rows without reading it all. The formats that cannot be judged by their start give 0."""
    if file.is_a(*MAP_LAYERS, *WORKBOOKS, *_OTHER_FORMATS, *GPX) or file.size == 0:
        return 0
    with reporting(file.path):
        if not file.is_a(*PARQUET):
            return estimated_lines(file)
        with file.open_seekable() as stream:
            return int(pyarrow.parquet.read_metadata(stream).num_rows)


def file_batches(file: File, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
    """Yield the columns of a file that fill the schema's roles. The ending of its name gives its format.

    Raises:
        InputError: The format is not one that is read, or the file does not hold such a table.
    """
    if file.is_a(*_OTHER_FORMATS):
        raise InputError(f"{file.path}: this format is not read; save or unpack it as CSV or Parquet")
    if file.size == 0:
        return iter(())
    if file.is_a(*MAP_LAYERS, *GPX):
        return _batches_of_fitting(_read_layers(file, options), "layers", file, schema, options)
    if file.is_a(*WORKBOOKS):
        return _batches_of_fitting(read_sheets(file, schema), "sheets", file, schema, options)
    return (_parquet_batches if file.is_a(*PARQUET) else _text_batches)(file, schema, options)


def _partitions(path: Path) -> dict[str, str]:
    """The `name=value` folders above a file."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {name: unquote(value) for name, value in pairs}


def _text_batches(file: File, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
    dialect = find_dialect(file, schema, options)
    if dialect is None:
        return
    is_geolife = dialect.layout is GEOLIFE and "user_id" in schema.roles
    from_path = {"user_id": geolife_user(file.path)} if is_geolife else _partitions(file.path)
    plan = ColumnPlan.make(str(file.path), dialect.header, dialect.first_values, from_path, schema)
    if dialect.has_rows:
        for arrays, ragged_rows in read_text(file, dialect, plan.wanted):
            yield replace(plan.batch(arrays), ragged_rows=ragged_rows, layout=dialect.layout)


def _parquet_batches(file: File, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
    with file.open_seekable() as stream:
        parquet = pyarrow.parquet.ParquetFile(stream, buffer_size=2**20, pre_buffer=False)
        header, where, from_path = parquet.schema_arrow.names, str(file.path), _partitions(file.path)
        if b"geo" in (parquet.schema_arrow.metadata or {}) and not schema.fits(header):
            import geopandas

            yield from frame_batches(geopandas.read_parquet(stream), where, from_path, schema, options)
            return

        flat = [field.name for field in parquet.schema_arrow if not pa.types.is_nested(field.type)]
        start = list(islice(parquet.iter_batches(FIRST_ROWS, columns=flat, use_threads=False), 1))

        def first_values(position: int) -> list[str]:
            columns = [batch.column(header[position]) for batch in start if flat.count(header[position]) == 1]
            return [text for column in columns for text in _first_as_text(column)]

        plan = ColumnPlan.make(where, header, first_values, from_path, schema)
        for batch in parquet.iter_batches(BATCH_ROWS, columns=[header[position] for position in plan.wanted]):
            yield plan.batch({position: batch.column(header[position]) for position in plan.wanted})


def _batches_of_fitting(
    frames: Mapping[str, pd.DataFrame], called: str, file: File, schema: Schema, options: ReadOptions
) -> Iterator[RawBatch]:
    """Every sheet or layer of a file that holds the table. If none does, the likeliest one gives the error."""
    likeness = {name: schema.likeness(list(frame)) for name, frame in frames.items()}
    if "lon" in schema.roles:  # a layer's points stand for the two coordinates
        likeness |= {name: schema.likeness([*frame, "lon", "lat"]) for name, frame in frames.items() if _is_map(frame)}
    read = [name for name in frames if likeness[name] == max(likeness.values()) or schema.fits(list(frames[name]))]
    skipped = ", ".join(repr(name) for name in frames if name not in read)
    notes = (f"{called} without the needed columns were skipped: {skipped}",) if skipped else ()
    for name in read:
        for batch in frame_batches(frames[name], str(file.path), _partitions(file.path), schema, options):
            yield replace(batch, notes=notes)


def _read_layers(file: File, options: ReadOptions) -> dict[str, pd.DataFrame]:
    import pyogrio

    read = functools.partial(pyogrio.read_dataframe, datetime_as_string=True)
    try:
        if file.is_a(*GPX):
            with file.decompress(file.open()) as stream:
                return {"tracks": read(stream.read(), "track_points", columns=["time", "fix"])}
        if file.is_a(".shp") and not file.archive:
            check_whole(file.path)
        names = pyogrio.list_layers(file.gdal_path)[:, 0] if file.is_a(".gpkg") else [None]
        return {str(name): read(file.gdal_path, name, encoding=options.encoding) for name in names}
    except (RuntimeError, UnicodeError) as error:
        cause = re.sub(r"'?/vsimem/[^\s']*'?", "the file", str(error).partition(";")[0])
        raise InputError(f"{file.path}: cannot be read as a map layer ({cause})") from error


def frame_batches(
    frame: pd.DataFrame, where: str, from_path: Mapping[str, str], schema: Schema, options: ReadOptions
) -> Iterator[RawBatch]:
    """Do as `file_batches` does, for a data frame. `where` and `from_path` are as for `ColumnPlan.make`."""
    header, columns = _frame_columns(frame, where, schema, options)
    plan = ColumnPlan.make(
        where, header, lambda position: _as_text(columns[position].head(FIRST_ROWS)), from_path, schema
    )
    arrays = {position: _to_arrow(columns[position]) for position in plan.wanted}
    for start in range(0, len(frame), BATCH_ROWS):
        parts = {position: array.slice(start, BATCH_ROWS) for position, array in arrays.items()}
        yield plan.batch({position: part.combine_chunks() for position, part in parts.items()})


def _frame_columns(
    frame: pd.DataFrame, where: str, schema: Schema, options: ReadOptions
) -> tuple[list[str], list[pd.Series]]:
    """A frame's columns; if they are not enough, also its named index and the position of its points."""
    header, columns = [str(name) for name in frame.columns], [column for _, column in frame.items()]
    if not schema.fits(header):
        levels = [name for name in frame.index.names if name is not None and str(name) not in header]
        header += map(str, levels)
        columns += [frame.index.get_level_values(name).to_series() for name in levels]
    if not schema.fits(header) and "lon" in schema.roles and _is_map(frame):
        points = frame.geometry if frame.crs is None or options.crs else frame.geometry.to_crs(4326)
        if not points.dropna().geom_type.eq("Point").all():
            raise InputError(f"{where}: the geometry is not all points; give points, or lon and lat columns")
        at = header.index(frame.active_geometry_name)
        header[at : at + 1], columns[at : at + 1] = ["lon", "lat"], [points.x, points.y]
    return header, columns


def _is_map(frame: pd.DataFrame) -> bool:
    return getattr(frame, "active_geometry_name", None) is not None


def _first_as_text(column: pa.Array) -> list[str]:
    if pa.types.is_duration(column.type):
        return []
    try:
        return list(column.drop_null().cast(pa.string()).to_pylist())
    except pa.ArrowException:  # a type that has no text, in a column that may not be wanted
        return []


def _as_text(values: "pd.Series[Any]") -> list[str]:
    return [str(value).removeprefix("0 days ").removesuffix(".0") for value in values.dropna().tolist()]


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Python objects become text, so that mixed types, zones and huge numbers are each read for what they are."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == object:
        column = column.astype(object)
    if column.dtype == object:
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
