"""Writing results so that nothing is lost, nothing half-written looks finished, and nothing personal is left open.

An output may replace only an earlier one of its own kind (see `output_kinds`), and never an input. What it replaces is
kept beside it as `NAME.earlier-N`. Only the owner can read an output unless its kind says that it is fit to pass on,
and a new output never allows more than the one it replaces did.
"""

import errno
import filecmp
import functools
import glob
import itertools
import json
import logging
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hierembed.io import output_kinds as kinds
from hierembed.io.errors import InputError
from hierembed.io.output_kinds import CONTENTS, PERSONAL, FileKind, FolderKind, listed_in

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

TABLE_SUFFIXES = (".parquet", ".csv", ".csv.gz", ".tsv", ".geojson", ".gpkg")
PICTURE_SUFFIXES = (".png", ".svg", ".pdf", ".jpg")

_WORK = ".work"
_OWNER, _EVERYONE = 0o700, 0o777
_DISK_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_claimed: ContextVar[tuple[Path, ...]] = ContextVar("claimed", default=())
_log = logging.getLogger(__name__)


def check_file(path: str | Path, kind: FileKind, inputs: Iterable[object] = ()) -> None:
    """Refuse an output file that would displace something. Call it before long work, so that it fails at once.

    Args:
        path: Where the output is to go.
        kind: What it is. A file that is already there must be of this kind.
        inputs: What the command reads. Anything but paths and lists of paths is ignored.

    Raises:
        InputError: If the path is an input, part of an output folder, a file of another kind, or not writable.
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder; give a file name for the output")
    if path.exists() and not path.is_file():
        return
    _check_writable(path)
    if not path.exists():
        return
    if any(source.exists() and source.samefile(path) for source in _paths(inputs)):
        raise InputError(f"{path} is an input of this command; choose another name for the output")
    if path.name in listed_in(path.parent):
        raise InputError(f"{path} is part of the results in its folder, which it would break; choose another name")
    if path.stat().st_size and not kind.includes(path):
        raise InputError(f"{path} is not {kind.what} from this command, and would be displaced; choose another name")


@contextmanager
def claim_file(path: str | Path, kind: FileKind, inputs: Iterable[object] = ()) -> Iterator[None]:
    """Do `check_file`, and keep the file from being read as part of an input folder or pattern within the block."""
    check_file(path, kind, inputs)
    token = _claimed.set((*_claimed.get(), Path(path)))
    try:
        yield
    finally:
        _claimed.reset(token)


def without_outputs(files: Sequence[Path], root: Path) -> list[Path]:
    """Leave this package's outputs out of the files that were found in an input folder or by a pattern.

    Args:
        files: What was found.
        root: The folder that was searched, or the pattern.

    Returns:
        The files less the output that is being made, earlier copies, the contents of output folders, and stays. If
        that would leave nothing, then outputs are what the user means to read, and only the first two are left out.
    """
    # Only the parts of a path below the folder, or from a pattern's first wildcard on, are judged.
    depth = len(list(itertools.takewhile(lambda part: glob.escape(part) == part, root.parts)))
    depth = len(root.parts) if root.is_dir() else depth
    claimed = {path.name: path.resolve() for path in _claimed.get()}
    listed = functools.cache(lambda *parts: listed_in(Path(*parts)))

    def is_current(file: Path) -> bool:
        being_made = file.name in claimed and file.resolve() == claimed[file.name]
        return not being_made and not any(map(kinds.is_earlier_copy, file.parts[depth:]))

    def is_output(file: Path) -> bool:
        in_results = any(file.parts[at] in listed(*file.parts[:at]) for at in range(depth, len(file.parts)))
        return in_results or kinds.ledger_of(file).exists()

    current = [file for file in files if is_current(file) and not file.name.endswith(".ledger.json")]
    kept = [file for file in current if not is_output(file)] or current
    if len(kept) < len(files):
        _log.info("%s: skipped %d files that are earlier results, not input", root, len(files) - len(kept))
    return kept


@contextmanager
def atomic_file(path: str | Path, kind: FileKind = kinds.WORKING_FILE, *, keep_earlier: bool = True) -> Iterator[Path]:
    """Yield a path to write to, with the same name in a hidden folder; it becomes `path` if the block succeeds.

    Args:
        path: Where the file is to go.
        kind: What it is. By default it is personal, and is of no kind that an existing file could be.
        keep_earlier: Whether a different file at `path` is kept as `path.earlier-N`. False is for working files such
            as checkpoints, which are overwritten unchecked.

    Raises:
        InputError: As `check_file` does.
    """
    path = Path(path)
    if keep_earlier:
        check_file(path, kind)
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        yield path
        return
    allowed = _OWNER if kind.personal else _EVERYONE
    staging = path.parent / f".partial-{uuid.uuid4().hex[:12]}"
    new = staging / path.name
    try:
        with blaming(path):
            staging.mkdir(mode=_OWNER, parents=True)
            yield new
            _flush(new)
            _restrict(new, allowed & _mode(path))
            if keep_earlier and path.exists() and not filecmp.cmp(path, new, shallow=False):
                path.rename(_earlier_name(path))
            new.replace(path)
            for earlier in _earlier_copies(path) if keep_earlier else ():
                _restrict(earlier, allowed)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def check_folder(path: str | Path, kind: FolderKind, inputs: Iterable[object] = ()) -> None:
    """Refuse an output folder in which something would be displaced. The arguments are as for `check_file`.

    Raises:
        InputError: If the folder holds results of another kind, or if an input or a file of the user's would move.
    """
    path, listed = Path(path), listed_in(Path(path))
    _check_not_a_file(path)
    _check_names(path, kind.names)
    if any((path / name).exists() for name in [*listed, "run.json"]) and not kind.includes(path):
        raise InputError(f"{path} holds results of another kind, which {kind.what} would displace; use another folder")
    moving = {path.resolve() / name for name in listed}
    for source in _paths(inputs):
        if moving & {source.resolve(), *source.resolve().parents}:
            raise InputError(f"{source} is an input, and writing to {path} would move it; use another folder")


@contextmanager
def atomic_folder(
    path: str | Path, kind: FolderKind, inputs: Iterable[object] = (), derived: Sequence[str] = ()
) -> Iterator[Path]:
    """Lock the folder `path` and yield a hidden one to fill; its contents move into `path` if the block succeeds.

    Enter it before the long work, so that a second job, a read-only folder or a clash fails at once. The results of an
    earlier run move to the sibling `path.earlier-N`. The user's other files stay where they are.

    Args:
        path: The output folder.
        kind: What it is to hold.
        inputs: What the command reads, none of which may be moved.
        derived: Names that were made later from the earlier results, and move with them.

    Raises:
        InputError: As `check_folder` does, or if another job holds the folder.
    """
    path = Path(path)
    check_folder(path, kind, inputs)
    with locked_folder(path, personal=kind.personal):
        staging = path / ".partial"
        shutil.rmtree(staging, ignore_errors=True)
        try:
            staging.mkdir(mode=_OWNER)
            yield staging
            _publish(staging, path, derived, kind.personal)
        except OSError as error:
            if error.errno not in _DISK_FULL:
                raise
            raise OSError(error.errno, os.strerror(error.errno), str(path)) from error
        finally:
            shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def locked_folder(path: str | Path, *, personal: bool = True) -> Iterator[Path]:
    """Create a folder, and keep other jobs out of it within the block.

    Args:
        path: The folder. If it is made here, or named by `work_folder`, it is removed again when left empty.
        personal: Whether a new folder is for its owner alone.

    Raises:
        InputError: The path is a file, or another job holds it.
    """
    import filelock

    path = Path(path)
    _check_not_a_file(path)
    is_ours = not path.exists() or path.match(f".*{_WORK}")
    path.mkdir(mode=_OWNER if personal else _EVERYONE, parents=True, exist_ok=True)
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
    """Return the one of `TABLE_SUFFIXES` that a path ends in. Call it before long work, so that it fails at once.

    Raises:
        InputError: The format is unknown, or the folder is not writable.
    """
    suffix = _format_of(Path(path), TABLE_SUFFIXES)
    _check_writable(Path(path))
    return suffix


def write_table(frame: "pd.DataFrame", path: str | Path, kind: FileKind | None = None) -> None:
    """Write a table atomically, which means that it appears under its name only when complete.

    Args:
        frame: The table. For a map format it needs `geometry`, or else `lon, lat`.
        path: The file, whose ending names the format: one of `TABLE_SUFFIXES`.
        kind: What it is. By default it is personal, and may only replace a table that has its columns.

    Raises:
        InputError: The format is unknown, or the file would displace something.
    """
    from hierembed.io.table_formats import write_whole

    suffix = check_table_path(path)
    with atomic_file(path, kind or kinds.table_kind("a table", *map(str, frame.columns))) as partial:
        write_whole(frame, partial, suffix)


def write_json(values: Any, path: str | Path, kind: FileKind | None = None) -> None:
    """Write JSON atomically.

    Args:
        values: A dictionary of plain values.
        path: The file.
        kind: What it is. By default it is personal, and may only replace JSON that has its keys.

    Raises:
        InputError: The file would displace something.
    """
    alike = FileKind("JSON", lambda earlier: set(values) <= set(json.loads(earlier.read_bytes())))
    with atomic_file(path, kind or alike) as partial:
        text = json.dumps(values, indent=2, ensure_ascii=False) + "\n"
        partial.write_text(text, encoding="utf-8", errors="backslashreplace")


def write_picture(figure: "Figure", path: str | os.PathLike[str], kind: FileKind = kinds.PICTURE) -> None:
    """Write a figure atomically, and sign it, so that a later run can tell it from a picture of the user's own.

    Args:
        figure: The Matplotlib figure.
        path: The file, whose ending names the format: one of `PICTURE_SUFFIXES`.
        kind: What it is. By default it is personal.

    Raises:
        InputError: The format is unknown, or the file would displace something.
    """
    path, signature = Path(path), kinds.PICTURE_SIGNATURE
    is_jpeg = _format_of(path, PICTURE_SUFFIXES) == ".jpg"
    signed: dict[str, Any] = {"pil_kwargs": {"comment": signature}} if is_jpeg else {"metadata": {"Creator": signature}}
    with atomic_file(path, kind) as partial:
        figure.savefig(partial, bbox_inches="tight", **signed)


def _format_of(path: Path, suffixes: Sequence[str]) -> str:
    for suffix in suffixes:
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path}: cannot tell the format; end the name with one of {', '.join(suffixes)}")


def _paths(inputs: Iterable[object]) -> Iterator[Path]:
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            yield Path(source).expanduser()
        elif isinstance(source, list | tuple):
            yield from _paths(source)


def _check_writable(path: Path) -> None:
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in {folder}; choose another place")


def _check_not_a_file(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; give a folder for the output")


def _check_names(folder: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - set(listed_in(folder))):
        if os.path.lexists(folder / name):
            raise InputError(f"{folder / name} was not written by this command and would be moved; use another folder")


def _publish(staging: Path, folder: Path, derived: Sequence[str], personal: bool) -> None:
    """Give the new results their permissions, move the earlier ones aside, and move the new ones in."""
    names, listed = sorted(entry.name for entry in staging.iterdir()), listed_in(folder)
    _check_names(folder, [name for name in names if not name.startswith(".")])
    (staging / CONTENTS).write_text(json.dumps(names), encoding="utf-8")
    ordinary = _mode(staging / CONTENTS)  # what the umask gives a new file
    for entry in staging.rglob("*"):
        relative = entry.relative_to(staging)
        if entry.is_file():
            _flush(entry)
            with suppress(OSError):
                entry.chmod(ordinary)
        allowed = _OWNER if personal or relative.parts[0] == PERSONAL else _EVERYONE
        before = _mode(folder / relative if (folder / relative).exists() else folder / CONTENTS)
        _restrict(entry, allowed & (before | _OWNER if entry.is_dir() else before))
    replaced = {*names, *listed, *(derived if listed else ()), CONTENTS}
    if outdated := [entry for entry in folder.iterdir() if entry.name in replaced]:
        earlier = _earlier_name(folder.resolve())
        earlier.mkdir(mode=_OWNER)
        for entry in outdated:
            shutil.move(entry, earlier / entry.name)
    for name in [*names, CONTENTS]:
        (staging / name).rename(folder / name)
    for earlier in _earlier_copies(folder.resolve()) if personal or PERSONAL in names else ():
        for entry in (earlier, *earlier.rglob("*")):
            _restrict(entry, _OWNER)


def _mode(path: Path) -> int:
    return path.stat().st_mode & _EVERYONE if path.exists() else _EVERYONE


def _restrict(path: Path, allowed: int) -> None:
    """Take away the permissions that are not allowed. Some file systems, such as FAT, have none to set."""
    with suppress(OSError):
        if not path.is_symlink():
            path.chmod(_mode(path) & allowed)


def _earlier_copies(path: Path) -> list[Path]:
    return [
        copy for copy in path.parent.glob(f"{glob.escape(path.name)}.earlier-*") if kinds.is_earlier_copy(copy.name)
    ]


def _earlier_name(path: Path) -> Path:
    """The first free name for an earlier copy, of which the user is told."""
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
