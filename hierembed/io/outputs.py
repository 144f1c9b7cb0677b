"""Writing results so that nothing earlier is lost and nothing half-written looks finished.

What a new result would replace is kept beside it as `NAME.earlier-N`, and logged at INFO level.
"""

import errno
import filecmp
import itertools
import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierembed.io.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TABLE_SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".geojson", ".gpkg")

_CONTENTS, _WORK = ".contents.json", ".work"
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_log = logging.getLogger(__name__)


@contextmanager
def atomic_file(path: str | Path, *, keep_earlier: bool = True) -> Iterator[Path]:
    """Yield a path to write to, with the same name in a hidden folder; it becomes `path` if the block succeeds.

    A different file already at `path` is kept as `path.earlier-N`, unless `keep_earlier` is false.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name for the output")
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        yield path
        return
    staging = path.parent / f".partial-{uuid.uuid4().hex[:12]}"
    try:
        with blaming(path):
            staging.mkdir(mode=0o700, parents=True)
            yield staging / path.name
            _flush(staging / path.name)
            if keep_earlier and path.exists() and not filecmp.cmp(path, staging / path.name, shallow=False):
                path.rename(_earlier_name(path))
            (staging / path.name).replace(path)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def atomic_folder(path: str | Path, derived: Sequence[str] = ()) -> Iterator[Path]:
    """Lock the folder `path` and yield a hidden one to fill; its contents move into `path` if the block succeeds.

    Enter it before the long work, so that a second job or a read-only folder fails at once. The results of an earlier
    run move to the sibling `path.earlier-N`; so do the `derived` names, made later from those results.
    The user's other files stay where they are.
    """
    path = Path(path)
    with locked_folder(path):
        staging = path / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            staging.mkdir(mode=0o700)
            yield staging
            _publish(staging, path, derived)
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def locked_folder(path: str | Path) -> Iterator[Path]:
    """Create a folder and hold it against other jobs. One made here, or by `work_folder`, goes if left empty."""
    import filelock

    path = Path(path)
    if path.exists() and not path.is_dir():
        raise InputError(f"{path} is a file; give a folder for the output")
    is_ours = not path.exists() or path.match(f".*{_WORK}")
    path.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(path / ".lock")
    try:
        with blaming(path):
            lock.acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{path} is in use by another run; wait for it or choose another folder") from None
    try:
        yield path
    finally:
        with suppress(OSError):
            (path / ".lock").unlink()
        lock.release()
        if is_ours:
            with suppress(OSError):
                path.rmdir()


def work_folder(output: str | Path) -> Path:
    """The hidden sibling of an output, where its shards wait while it is being made."""
    output = Path(output).resolve()
    return output.parent / f".{output.name}{_WORK}"


def check_table_path(path: str | Path) -> str:
    """The table format that a path asks for. Call it before long work, so that a bad path fails at once."""
    path = Path(path)
    suffix = next((suffix for suffix in TABLE_SUFFIXES if path.name.lower().endswith(suffix)), None)
    if suffix is None:
        raise InputError(f"{path}: cannot tell the format; end the name with one of {', '.join(TABLE_SUFFIXES)}")
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in {folder}; choose another place")
    return suffix


def write_table(frame: "pd.DataFrame", path: str | Path) -> None:
    """Write a table atomically in the format its suffix names. Map formats take `geometry`, or else `lon, lat`."""
    from hierembed.io.table_formats import WRITERS

    suffix = check_table_path(path)
    with atomic_file(path) as partial:
        WRITERS[suffix](frame, partial)


def write_json(values: Any, path: str | Path) -> None:
    """Write JSON atomically."""
    with atomic_file(path) as partial:
        text = json.dumps(values, indent=2, ensure_ascii=False) + "\n"
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def _publish(staging: Path, folder: Path, derived: Sequence[str]) -> None:
    names = sorted(entry.name for entry in staging.iterdir())
    (staging / _CONTENTS).write_text(json.dumps(names), encoding="utf-8")
    for entry in staging.rglob("*"):
        if entry.is_file():
            _flush(entry)
    listed = json.loads((folder / _CONTENTS).read_text(encoding="utf-8")) if (folder / _CONTENTS).exists() else []
    if outdated := [entry for entry in folder.iterdir() if entry.name in {*names, *listed, *derived, _CONTENTS}]:
        earlier = _earlier_name(folder.resolve())
        earlier.mkdir()
        for entry in outdated:
            shutil.move(entry, earlier / entry.name)
    for name in [*names, _CONTENTS]:
        (staging / name).rename(folder / name)


def _earlier_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.earlier-{number}") for number in itertools.count(1))
    earlier = next(name for name in names if not name.exists())
    _log.info("Kept the earlier %s as %s", path.name, earlier)
    return earlier


def _flush(path: Path) -> None:
    with path.open("r+b") as file:
        os.fsync(file.fileno())


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the user's path in a system error, instead of a hidden one or none."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
