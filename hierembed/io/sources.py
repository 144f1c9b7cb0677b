"""From paths, folders, globs and data frames to batches of raw columns, named by role."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet

from hierembed.io.delimited import estimated_lines, find_dialect, read_text
from hierembed.io.errors import InputError
from hierembed.io.layouts import GEOLIFE, UTC_OFFSET, Layout, geolife_user
from hierembed.io.options import ReadOptions
from hierembed.io.schemas import Schema

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame

MAX_FILES = 1_000_000
BATCH_ROWS = 250_000
_FILES_SAMPLED = 16
_TEXT = tuple(kind + packing for kind in (".csv", ".tsv", ".txt", ".plt") for packing in ("", ".bz2", ".zst"))
_PARQUET = (".parquet", ".pq", ".parq")
_FEATURES = (".geojson", ".gpkg", ".shp", ".fgb")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".zip", ".7z", ".xz", ".tar", ".tar.gz", ".json", ".jsonl", ".gpx", ".kml")


@dataclass(frozen=True)
class RawBatch:
    """Rows as the source has them.

    Attributes:
        columns: Role -> values, of any type.
        names: Role -> the source's name for that column.
        ragged_rows: Further rows, skipped for having the wrong number of fields.
        ignored: The names of the columns that no role uses.
    """

    where: str
    columns: dict[str, pa.Array]
    names: dict[str, str]
    ragged_rows: int = 0
    layout: Layout | None = None
    ignored: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


@dataclass(frozen=True)
class Input:
    """A source, resolved to a data frame or to files."""

    name: str
    files: list[Path] = field(default_factory=list)
    frame: pd.DataFrame | None = None

    @classmethod
    def resolve(cls, source: Source) -> "Input":
        if isinstance(source, pd.DataFrame):
            return cls("a data frame", frame=source)
        entries = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
        if not entries or not all(isinstance(entry, str | os.PathLike) for entry in entries):
            kind = type(source).__name__
            raise InputError(f"cannot read this {kind}; give a pandas DataFrame, a path or a list of paths")
        name = os.fspath(entries[0]) + (" and others" if len(entries) > 1 else "")
        files = list(dict.fromkeys(file for entry in entries for file in _expand(Path(entry).expanduser())))
        if len(files) > MAX_FILES:
            raise InputError(f"{name}: {len(files):,} files, above the limit of {MAX_FILES:,}; merge them first")
        return cls(name, files)

    def batches(self, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
        """Every row, in order. A file with no rows gives no batch."""
        schema = schema.choosing(options.columns)
        if self.frame is not None:
            yield from _frame_batches(self.frame, self.name, schema)
        for path in self.files:
            with _reporting(path):
                yield from _file_batches(path, schema, options)

    def roles(self, schema: Schema, options: ReadOptions) -> set[str]:
        """The roles that any of the files has a column for."""
        parts = [replace(self, files=[path]) for path in self.files] or [self]
        return {role for part in parts for batch in islice(part.batches(schema, options), 1) for role in batch.columns}

    def estimated_rows(self) -> int:
        """The rows in a few of the files, each judged by its start, scaled up to the size of them all."""
        if self.frame is not None:
            return len(self.frame)
        sampled = self.files[:: 1 + len(self.files) // _FILES_SAMPLED]
        all_bytes, sampled_bytes = (sum(path.stat().st_size for path in paths) for paths in (self.files, sampled))
        return sum(map(_estimated_rows, sampled)) * all_bytes // max(sampled_bytes, 1)


@contextmanager
def _reporting(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", None)) else str(error).splitlines()[0]
        advice = "" if code else "; it may be damaged or cut short"
        raise InputError(f"{path}: cannot be read ({cause}){advice}") from error


def _estimated_rows(path: Path) -> int:
    """0 for the formats that cannot be judged by their start."""
    name = path.name.lower()
    if name.endswith((*_FEATURES, *_OTHER_FORMATS)) or path.stat().st_size == 0:
        return 0
    with _reporting(path):
        return pyarrow.parquet.read_metadata(path).num_rows if name.endswith(_PARQUET) else estimated_lines(path)


def _expand(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if path.is_dir():
        return _tables_in(path)
    if path.exists():
        raise InputError(f"{path}: pipes and devices cannot be read; save the data as a file")
    matches = sorted(map(Path, glob.iglob(str(path), recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
    if not matches:
        raise InputError(f"{path}: no such file or folder; check the path")
    return [file for match in matches for file in (_tables_in(match, needed=False) if match.is_dir() else [match])]


def _tables_in(folder: Path, *, needed: bool = True) -> list[Path]:
    """The tables under a folder, without hidden files, markers such as `_SUCCESS`, or GeoLife's label files."""
    files = sorted(
        path
        for path in folder.rglob("*")
        if path.name.lower().endswith((*_TEXT, *_PARQUET, ".gz"))
        and not path.name.lower().startswith(("readme", "license", "licence"))
        and not any(part.startswith((".", "_")) for part in path.relative_to(folder).parts)
        and path.is_file()
    )
    if needed and not files:
        raise InputError(f"{folder}: holds no CSV, TSV, Parquet or gzip files; check the path")
    return [path for path in files if path.suffix.lower() == ".plt"] or files


def _file_batches(path: Path, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
    name = path.name.lower()
    if name.endswith(_OTHER_FORMATS):
        raise InputError(f"{path}: this format is not read; save or unpack it as CSV or Parquet")
    if path.stat().st_size == 0:
        return iter(())
    if name.endswith(_FEATURES):
        return _frame_batches(_read_features(path, options), str(path), schema)
    return _parquet_batches(path, schema) if name.endswith(_PARQUET) else _text_batches(path, schema, options)


@dataclass(frozen=True)
class _Plan:
    """Where each role's values come from: a column of the file, or a constant that its path gives."""

    where: str
    positions: dict[str, int]
    constants: dict[str, str]
    names: dict[str, str]
    ignored: tuple[str, ...]

    @classmethod
    def make(cls, where: str, header: Sequence[str], from_path: Mapping[str, str], schema: Schema) -> "_Plan":
        names = list(header)
        if not schema.fits(header):
            names += [name for name in from_path if name not in header]
        matched = schema.match(names, where)
        if UTC_OFFSET in header:
            matched[UTC_OFFSET] = header.index(UTC_OFFSET)
        positions = {role: position for role, position in matched.items() if position < len(header)}
        constants = {role: from_path[names[position]] for role, position in matched.items() if role not in positions}
        ignored = tuple(name for position, name in enumerate(header) if name and position not in positions.values())
        return cls(where, positions, constants, {role: names[position] for role, position in matched.items()}, ignored)

    @property
    def wanted(self) -> list[int]:
        return sorted(set(self.positions.values()))

    def batch(self, arrays: Mapping[int, pa.Array]) -> RawBatch:
        rows = len(next(iter(arrays.values())))
        columns = {role: arrays[position] for role, position in self.positions.items()}
        columns |= {role: pa.repeat(value, rows) for role, value in self.constants.items()}
        return RawBatch(self.where, columns, self.names, ignored=self.ignored)


def _partitions(path: Path) -> dict[str, str]:
    """The `name=value` folders above a file."""
    pairs = (part.split("=", 1) for part in path.parent.parts if "=" in part)
    return {name: unquote(value) for name, value in pairs}


def _text_batches(path: Path, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
    dialect = find_dialect(path, schema, options)
    if dialect is None:
        return
    from_path = {"user_id": geolife_user(path)} if dialect.layout is GEOLIFE else _partitions(path)
    plan = _Plan.make(str(path), dialect.header, from_path, schema)
    if dialect.has_rows:
        for arrays, ragged_rows in read_text(path, dialect, plan.wanted):
            yield replace(plan.batch(arrays), ragged_rows=ragged_rows, layout=dialect.layout)


def _parquet_batches(path: Path, schema: Schema) -> Iterator[RawBatch]:
    with pyarrow.parquet.ParquetFile(path, buffer_size=2**20, pre_buffer=False) as file:
        header = file.schema_arrow.names
        if b"geo" in (file.schema_arrow.metadata or {}) and not schema.fits(header):
            import geopandas

            yield from _frame_batches(geopandas.read_parquet(path), str(path), schema)
            return
        plan = _Plan.make(str(path), header, _partitions(path), schema)
        for batch in file.iter_batches(BATCH_ROWS, columns=[header[position] for position in plan.wanted]):
            yield plan.batch({position: batch.column(header[position]) for position in plan.wanted})


def _read_features(path: Path, options: ReadOptions) -> pd.DataFrame:
    import pyogrio

    try:
        return pyogrio.read_dataframe(path, encoding=options.encoding, datetime_as_string=True)
    except (RuntimeError, UnicodeError) as error:
        raise InputError(f"{path}: cannot be read as a map layer ({error})") from error


def _frame_batches(frame: pd.DataFrame, where: str, schema: Schema) -> Iterator[RawBatch]:
    header, columns = _frame_columns(frame, where, schema)
    plan = _Plan.make(where, header, {}, schema)
    arrays = {position: _to_arrow(columns[position]) for position in plan.wanted}
    for start in range(0, len(frame), BATCH_ROWS):
        parts = {position: array.slice(start, BATCH_ROWS) for position, array in arrays.items()}
        yield plan.batch({position: part.combine_chunks() for position, part in parts.items()})


def _frame_columns(frame: pd.DataFrame, where: str, schema: Schema) -> tuple[list[str], list[pd.Series]]:
    """A frame's columns; if they are not enough, also its named index and the position of its points."""
    header, columns = [str(name) for name in frame.columns], [column for _, column in frame.items()]
    if not schema.fits(header):
        levels = [name for name in frame.index.names if name is not None and str(name) not in header]
        header += map(str, levels)
        columns += [frame.index.get_level_values(name).to_series() for name in levels]
    if not schema.fits(header) and "lon" in schema.roles and getattr(frame, "active_geometry_name", None):
        points = frame.geometry if frame.crs is None else frame.geometry.to_crs(4326)
        if not points.dropna().geom_type.eq("Point").all():
            raise InputError(f"{where}: the geometry is not all points; give points, or lon and lat columns")
        header, columns = [*header, "lon", "lat"], [*columns, points.x, points.y]
    return header, columns


def _to_arrow(column: pd.Series) -> pa.ChunkedArray:
    """Python objects become text, so that mixed types, zones and huge numbers are each read for what they are."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype == object:
        column = column.astype(object)
    if column.dtype == object:
        column = column.astype("string")
    array = pa.array(column, from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])
