"""A run's folder: what tells a finished run from another, where its checkpoints wait, and how it is published."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import yaml

from hierembed.config.parts import code_digest, targets_in
from hierembed.io import output_kinds
from hierembed.io.outputs import atomic_folder
from hierembed.models.run import Run
from hierembed.training.command.city import digest
from hierembed.training.dataset import Dataset
from hierembed.training.naming import COSMETIC
from hierembed.training.settings import Settings

STUDY = "landuse"
_MARK = ".fingerprint"
_WORKING_FOLDERS = ("checkpoints", "logs", "wandb")  # made beforehand, so that only the owner can look inside
_NOT_OF_THE_RESULT = {"city", "logger", "land_use", "force", "trust_code", "init_from", "trainer"}


class RunFolder:
    """The folder of a run with these settings on this dataset.

    Args:
        path: The folder.
        settings: The composed and checked config.
        dataset: The visits, already split.

    Attributes:
        fingerprint: Stands for all the settings, data and code that bear on the result.
        work: The folder of its checkpoints, which all attempts at it share.
    """

    def __init__(self, path: Path, settings: Settings, dataset: Dataset) -> None:
        self.path, self._settings = path, settings
        bearing = settings.model_dump(exclude=_NOT_OF_THE_RESULT)
        bearing["trainer"] = {name: value for name, value in settings.trainer.items() if name not in COSMETIC}
        files = [Path(name).expanduser() for name in settings.city.features]
        files += [Path(settings.init_from, "model.safetensors")] if settings.init_from else []
        contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files if file.is_file()]
        data = [settings.title(dataset.simulated), dataset.digest(), dataset.reading, settings.city.features, contents]
        self.fingerprint = digest([bearing, data, code_digest(targets_in(bearing))])
        self.work = path / "checkpoints" / self.fingerprint

    def is_finished(self) -> bool:
        """Whether the folder holds the result of this very run."""
        return (self.path / _MARK).exists() and (self.path / _MARK).read_text() == self.fingerprint

    def has_other_checkpoints(self) -> bool:
        """Whether a run with other settings, data or code was interrupted here."""
        return any(path.parent != self.work for path in self.work.parent.glob("*/*.ckpt"))

    @contextmanager
    def publishing(self) -> Iterator[Path]:
        """Lock the folder and yield a hidden one, whose contents replace the earlier run if the block succeeds."""
        city, settings = self._settings.city, self._settings
        inputs = [city.visits, city.labels, city.features, settings.places.get("file")]
        inputs += [Path(settings.init_from, "model.safetensors")] if settings.init_from else []
        with atomic_folder(self.path, output_kinds.RUN, inputs, derived=(STUDY, "report.html")) as staging:
            for name in _WORKING_FOLDERS:
                (self.path / name).mkdir(mode=0o700, exist_ok=True)
            try:
                yield staging
            finally:
                self._remove_empty_folders()
        shutil.rmtree(self.work, ignore_errors=True)
        self._remove_empty_folders()

    def write(self, run: Run, config: dict[str, Any], overrides: list[str], staging: Path) -> None:
        """Write a finished run.

        Args:
            run: The run.
            config: Its resolved config.
            overrides: Hydra's overrides as typed, by which `compare` names experiments.
            staging: The folder that `publishing` gave.
        """
        run.save(staging)
        (staging / _MARK).write_text(self.fingerprint)
        (staging / ".hydra").mkdir()
        for name, values in (("config", config), ("overrides", overrides)):
            (staging / ".hydra" / f"{name}.yaml").write_text(yaml.safe_dump(values, allow_unicode=True), "utf-8")

    def _remove_empty_folders(self) -> None:
        for name in _WORKING_FOLDERS:
            with suppress(OSError):
                (self.path / name).rmdir()
