"""From paths, folders, patterns and data frames to batches of raw columns, named by role."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import TypeAlias

import pandas as pd
import pyarrow as pa

from hierembed.io import formats, humob
from hierembed.io.batches import RawBatch
from hierembed.io.errors import InputError
from hierembed.io.files import COMPRESSION, GPX, File, describe_skipped, find_files, reporting, unpack
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.schemas import Schema

PathLike: TypeAlias = str | os.PathLike[str]
Source: TypeAlias = PathLike | Sequence[PathLike] | pd.DataFrame

MAX_FILES = 1_000_000
_FILES_SAMPLED = 16


@dataclass(frozen=True)
class Input:
    """A source, resolved to a data frame or to files.

    Attributes:
        name: What to call the source in messages.
        files: The files on disk.
        frame: The data frame, if the source is one.
        tables: The files, with each zip archive replaced by the tables in it.
        notes: What the ledger should say about files that were passed over.
    """

    name: str
    files: list[Path] = field(default_factory=list)
    frame: pd.DataFrame | None = None
    tables: list[File] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @classmethod
    def resolve(cls, source: Source) -> "Input":
        """Find a source's files, without reading them. Raises InputError if there are none, or too many."""
        if isinstance(source, pd.DataFrame):
            return cls("a data frame", frame=source)
        entries = source if isinstance(source, Sequence) and not isinstance(source, str) else [source]
        if not entries or not all(isinstance(entry, str | os.PathLike) for entry in entries):
            kind = type(source).__name__
            raise InputError(f"cannot read this {kind}; give a pandas DataFrame, a path or a list of paths")
        name = os.fspath(entries[0]) + (" and others" if len(entries) > 1 else "")
        paths = [Path(entry).expanduser() for entry in entries]
        skipped: list[Path] = []
        files = dict.fromkeys(file for path in paths for file in find_files(path, skipped))
        tables = [table for path in files for table in unpack(path, skipped)]
        if not tables:
            raise InputError(
                f"{name}: holds no CSV, TSV, Parquet, Excel, GPX or map files; unpack it and name the file"
            )
        if len(tables) > MAX_FILES:
            raise InputError(f"{name}: {len(tables):,} files, above the limit of {MAX_FILES:,}; merge them first")
        read = {table.path for table in tables}
        skipped = [path for path in dict.fromkeys(skipped) if path not in read]
        return cls(name, list(files), None, tables, (describe_skipped(skipped, str(paths[0])),) if skipped else ())

    def new_ledger(self, schema: Schema) -> Ledger:
        """Return the ledger with which a reading of this source starts."""
        return Ledger(schema.table, self.name, files=len(self.tables), notes=[*self.notes])

    def batches(self, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
        """Yield the columns that fill the schema's roles, for every row in order. A file with no rows gives no batch.

        Raises:
            InputError: A file cannot be read, or does not hold such a table.
        """
        if options.layout == "humob" and "user_id" in schema.roles:
            batches = self._batches(humob.schema_for(schema).choosing(options.columns), options)
            return (humob.on_the_map(batch, schema.time_role) for batch in batches)
        return self._batches(schema.choosing(options.columns), options)

    def _batches(self, schema: Schema, options: ReadOptions) -> Iterator[RawBatch]:
        if self.frame is not None:
            yield from formats.frame_batches(self.frame, self.name, {}, schema, options)
        tracks: dict[str, Path] = {}
        for file in self.tables:
            user_from = options.user_from or ("file" if file.is_a(*GPX) else None)
            with reporting(file.path):
                if user_from is None or "user_id" not in schema.roles:
                    yield from formats.file_batches(file, schema, options)
                    continue
                user = _user_of(file.path, user_from)
                if not options.user_from and (other := tracks.setdefault(user, file.path)) != file.path:
                    fix = "say what names the person with --user-from folder or --user-from file"
                    raise InputError(f"{other} and {file.path} have the same name; {fix}")
                for batch in formats.file_batches(file, schema.without("user_id"), options):
                    yield replace(
                        batch,
                        columns={"user_id": pa.repeat(user, len(batch))} | batch.columns,
                        names={"user_id": f"{user_from} name"} | batch.names,
                        notes=(*batch.notes, f"each {user_from} is taken to be one person (--user-from)"),
                    )

    def roles(self, schema: Schema, options: ReadOptions) -> set[str]:
        """The roles that any of the files has a column for."""
        parts = [replace(self, tables=[file]) for file in self.tables] or [self]
        return {role for part in parts for batch in islice(part.batches(schema, options), 1) for role in batch.columns}

    def estimated_rows(self) -> int:
        """The rows in a few of the files, each judged by its start, scaled up to the size of them all."""
        if self.frame is not None:
            return len(self.frame)
        sampled = self.tables[:: 1 + len(self.tables) // _FILES_SAMPLED]
        all_bytes, sampled_bytes = (sum(file.size for file in files) for files in (self.tables, sampled))
        return sum(map(formats.estimated_rows, sampled)) * all_bytes // max(sampled_bytes, 1)


def _user_of(path: Path, user_from: str) -> str:
    """The name of the file or of its folder, without endings such as `.csv.gz` and `.zip`."""
    if user_from == "folder":
        folder = Path(os.path.normpath(path.absolute())).parent
        return folder.stem if folder.suffix.lower() == ".zip" else folder.name
    return Path(path.stem).stem if path.suffix.lower() in COMPRESSION else path.stem
