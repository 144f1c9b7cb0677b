"""Finding the files that a path, a folder, a pattern or a zip archive stands for."""

import glob
import os
import re
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

import pyarrow as pa

from hierembed.io.errors import InputError
from hierembed.io.outputs import without_outputs

COMPRESSION = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
TEXT = (".gz", *(kind + packing for kind in (".csv", ".tsv", ".txt", ".plt") for packing in ("", ".bz2", ".zst")))
PARQUET = (".parquet", ".pq", ".parq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
MAP_LAYERS = (".geojson", ".gpkg", ".shp", ".fgb")
GPX = (".gpx", ".gpx.gz")
_TABLES = (*TEXT, *PARQUET, *WORKBOOKS, *GPX)
_NEVER_DATA = (".", "~$", "__macosx", "_success", "_metadata", "_common_metadata", "readme")
_LICENCE = re.compile(r"licen[cs]e[^.]*(?:\.(?:txt|md|rst|pdf|html))?")  # but license_plates.csv is data
_SHAPEFILE_PARTS = (".dbf", ".shx", ".prj", ".cpg")
_NAMES_SHOWN = 5


@dataclass(frozen=True)
class File:
    """A file on disk, or a member of a zip archive.

    Attributes:
        path: Where it is. A member's path runs through its archive as through a folder.
        size: Its length in bytes.
        archive: For a member, the open archive.
        member: For a member, its name there.
    """

    path: Path
    size: int
    archive: zipfile.ZipFile | None = None
    member: str = ""

    def is_a(self, *suffixes: str) -> bool:
        """Whether its name ends in one of these suffixes, in any case."""
        return self.path.name.lower().endswith(suffixes)

    def open(self) -> pa.NativeFile:
        """The bytes as they are stored, for reading from start to end."""
        return pa.PythonFile(self.archive.open(self.member), "r") if self.archive else pa.OSFile(str(self.path))

    def decompress(self, stored: pa.NativeFile) -> pa.NativeFile:
        """The contents of what `open` gave, if the name ends in `.gz`, `.bz2` or `.zst`; else the same bytes."""
        return pa.input_stream(stored, compression=COMPRESSION.get(self.path.suffix.lower()))

    def open_seekable(self) -> pa.NativeFile:
        """As `open`, for formats that are read out of order. A member is unpacked into memory."""
        return pa.BufferReader(self.archive.read(self.member)) if self.archive else self.open()

    @property
    def gdal_path(self) -> str:
        """The name by which GDAL opens it."""
        if self.archive is None:
            return str(self.path)
        return f"/vsizip/{Path(str(self.archive.filename)).absolute()}/{_member_path(self.member)}"


@contextmanager
def reporting(path: Path) -> Iterator[None]:
    """Turn a failure to read this file into one line that names it."""
    try:
        yield
    except (pa.ArrowException, OSError, EOFError, zipfile.BadZipFile, zlib.error, NotImplementedError) as error:
        cause = os.strerror(code) if (code := getattr(error, "errno", None)) else str(error).partition("\n")[0]
        advice = "" if code else "; it may be damaged or cut short"
        raise InputError(f"{path}: cannot be read ({cause}){advice}") from error


def find_files(path: Path, skipped: list[Path]) -> list[Path]:
    """Return the files that a path stands for.

    Args:
        path: A file, a folder whose tables are wanted, or a pattern.
        skipped: A list to which a folder's other files are added.

    Raises:
        InputError: There are none, or the path is a pipe or a device.
    """
    if path.is_file():
        return [path]
    if path.is_dir():
        if not (tables := _tables_in(path, path, skipped)):
            hint = "name the file to read" if skipped else "check the path"
            raise InputError(f"{path}: holds no CSV, TSV, Parquet, Excel, GPX, zip or gzip files; {hint}")
        return tables
    if path.exists():
        raise InputError(f"{path}: pipes and devices cannot be read; save the data as a file")
    matches = sorted(map(Path, glob.iglob(str(path), recursive=True)))  # noqa: PTH207 (the pattern may be absolute)
    files = [file for match in matches for file in (_tables_in(match, path, skipped) if match.is_dir() else [match])]
    if not (files := without_outputs(files, path)):
        raise InputError(f"{path}: no such file or folder; check the path")
    return files


def unpack(path: Path, skipped: list[Path]) -> list[File]:
    """The file itself or, for a zip archive, the tables in it. Its other members go into `skipped`."""
    if path.suffix.lower() != ".zip":
        with reporting(path):
            return [File(path, path.stat().st_size)]
    members = {file.path: file for file in members_of(path)}
    tables = _choose(list(members), path, _TABLES) or _choose(list(members), path, MAP_LAYERS)
    if tables:
        skipped += [member for member in members if member not in tables and member.suffix not in _SHAPEFILE_PARTS]
    else:
        skipped.append(path)
    return [members[table] for table in tables]


def members_of(path: Path) -> list[File]:
    """Return the files in a zip archive, at any depth, without hidden files and documentation.

    Raises:
        InputError: The archive is damaged or has a password.
    """
    with reporting(path):
        archive = zipfile.ZipFile(path)
    entries = [entry for entry in archive.infolist() if not entry.is_dir()]
    if any(entry.flag_bits & 1 for entry in entries):
        raise InputError(f"{path}: is protected by a password; unpack it first")
    named = {_member_path(entry.filename): entry for entry in entries}
    wanted = sorted(name for name in named if _may_be_data(PurePath(name)))
    return [File(path / name, named[name].file_size, archive, named[name].filename) for name in wanted]


def files_under(folder: Path) -> list[Path]:
    """The files under a folder, at any depth, without hidden files and documentation. Links are followed once."""
    found, seen = [], set()

    def fail(error: OSError) -> None:
        raise InputError(f"{error.filename}: cannot be read ({error.strerror})")

    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not name.lower().startswith((".", "__macosx")))
        found += [Path(parent, name) for name in names if _may_be_data(PurePath(name))]
    return sorted(found)


def describe_skipped(skipped: Sequence[Path], root: str) -> str:
    """A note for the ledger on the files that were passed over."""
    names = [str(path).removeprefix(root).lstrip("/") or path.name for path in skipped[:_NAMES_SHOWN]]
    more = f" and {len(skipped) - _NAMES_SHOWN:,} more" if len(skipped) > _NAMES_SHOWN else ""
    return f"skipped {', '.join(names)}{more}; to read such a file, give its own path or a pattern"


def _tables_in(folder: Path, root: Path, skipped: list[Path]) -> list[Path]:
    files = without_outputs(files_under(folder), root)
    tables = _choose([path for path in files if path.is_file()], folder, (*_TABLES, ".zip"))
    skipped += [path for path in files if path not in tables]
    return list(tables)


def _choose(paths: Sequence[Path], folder: Path, suffixes: tuple[str, ...]) -> dict[Path, None]:
    """The paths with these suffixes, in order. Names that start with `_` mark unfinished work, by Spark's custom."""
    depth = len(folder.parts)
    paths = [path for path in paths if not any(part.startswith("_") for part in path.parts[depth:])]
    tables = [path for path in paths if path.name.lower().endswith(suffixes)]
    return dict.fromkeys([path for path in tables if path.suffix.lower() == ".plt"] or tables)  # not GeoLife's labels


def _may_be_data(relative: PurePath) -> bool:
    in_hidden_folder = any(part.lower().startswith((".", "__macosx")) for part in relative.parts[:-1])
    name = relative.name.lower()
    return not (in_hidden_folder or name.startswith(_NEVER_DATA) or _LICENCE.fullmatch(name))


def _member_path(name: str) -> str:
    return name.replace("\\", "/").lstrip("/")
