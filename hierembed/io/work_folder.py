"""The work folder, which holds a split on disk and its finished shards, so that an interrupted run can resume."""

import functools
import importlib.metadata
import json
import shutil
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from hierembed.io.cleaning import Cleaner
from hierembed.io.options import ShardOptions
from hierembed.io.outputs import locked_folder, write_json

FORMAT_VERSION = 2
_NAME, _MANIFEST = "hierembed-shards", "split.json"


class WorkFolder:
    """The place for one input's split. It is made and locked only when first needed, and `stack` releases it."""

    def __init__(self, cleaner: Cleaner, options: ShardOptions, stack: ExitStack) -> None:
        self._parent = None if options.work_dir is None else Path(options.work_dir).resolve()
        self._stack = stack
        self._path: Path | None = None
        files = [(str(path.resolve()), (stat := path.stat()).st_size, stat.st_mtime_ns) for path in cleaner.input.files]
        settings = (cleaner.schema.table, cleaner.options, options.rows_in_memory)
        self._identity = (FORMAT_VERSION, files, cleaner.input.frame, cleaner.towers, settings)

    @property
    def path(self) -> Path:
        """The folder, which now exists and is locked. Raises InputError if another run holds it."""
        if self._path is None:
            parent = self._parent or self._stack.enter_context(tempfile.TemporaryDirectory())
            self._path = self._stack.enter_context(locked_folder(parent)) / _NAME
        self._path.mkdir(mode=0o700, exist_ok=True)
        return self._path

    def holds_this_input(self) -> bool:
        """Whether an interrupted run left a finished split of the same input. Anything else it left is removed."""
        if self._parent is None or not (self._parent / _NAME).exists():
            return False
        if (self.path / _MANIFEST).exists() and self.manifest()["fingerprint"] == self._fingerprint:
            return True
        self.clear()
        return False

    def finish_split(self, **contents: Any) -> None:
        """Write the manifest, whose presence marks the split as whole."""
        about = {"format_version": FORMAT_VERSION, "fingerprint": self._fingerprint}
        write_json(about | contents, self.path / _MANIFEST)

    def manifest(self) -> dict[str, Any]:
        """Return what was given to `finish_split`."""
        return dict(json.loads((self.path / _MANIFEST).read_bytes()))

    def clear(self) -> None:
        """Remove the split and all results, starting with the manifest, so that a remnant never looks whole."""
        if self._path:
            (self._path / _MANIFEST).unlink(missing_ok=True)
            shutil.rmtree(self._path, ignore_errors=True)

    @functools.cached_property
    def _fingerprint(self) -> str | None:
        return fingerprint(self._identity) if self._parent else None


def fingerprint(value: Any) -> str:
    """A hash of any picklable value and of this package's version."""
    import joblib

    return str(joblib.hash((importlib.metadata.version("hierembed"), value)))
