"""The function that Hydra's launchers call for each run."""

import gc
import json
import math
import os
import traceback
import uuid
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

import click
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from hierembed.config.compose import hydra_error, plain
from hierembed.config.parts import allow_imports_from
from hierembed.console import one_line
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_file
from hierembed.training.processes import exit_on_sigterm, is_main, is_spare


@dataclass(frozen=True)
class Outcome:
    """How a run ended. A failure is reported, not raised, so that it stops no other run of the sweep."""

    folder: str
    overrides: list[str]
    val_loss: float | None = None
    failure: str | None = None


@dataclass
class Job:
    """Trains one run, and returns its validation loss for sweepers such as Optuna; infinity if it failed.

    Hydra hands that number to the sweeper alone. So a job also reports its outcome: in `outcomes`, or in a sweep, whose
    jobs may run on other machines, in a file of the sweep's folder.

    Attributes:
        module_folders: Where the user's own parts may lie.
        show_tracebacks: Whether a failure prints its traceback too.
    """

    module_folders: list[Path]
    show_tracebacks: bool
    outcomes: list[Outcome] = field(default_factory=list)
    _launch: str = field(default_factory=lambda: uuid.uuid4().hex[:12])

    def __call__(self, config: DictConfig) -> float:
        from hierembed.training.command.one_run import complete_run

        hydra, val_loss, failure = HydraConfig.get(), None, None
        folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
        sweep = Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else None
        allow_imports_from(*self.module_folders)
        if hydra.launcher.get("gpus_per_node") and "SLURM_JOB_ID" in os.environ:
            os.environ.setdefault("SLURM_GPUS_PER_NODE", str(hydra.launcher.gpus_per_node))
        try:
            with exit_on_sigterm():
                if not is_spare():
                    _close_if_empty(folder)
                    val_loss = complete_run(plain(config, hydra.runtime.choices["method"]), overrides, folder, sweep)
        except (KeyboardInterrupt, SystemExit):
            if is_main():
                setting = f"hydra.sweep.dir={sweep}" if sweep else f"hydra.run.dir={hydra.run.dir}"
                click.echo(f"Stopped. To go on from the last checkpoint, repeat the command with {setting}", err=True)
            raise
        except Exception as error:
            failure = self.describe(error)
            if sweep:
                click.echo(f"{folder.name}: failed: {failure}", err=True)
            with suppress(OSError):
                folder.rmdir()  # if Hydra made it and nothing was written
        outcome = Outcome(str(folder), overrides, val_loss, failure)
        if sweep and is_main() and not is_spare():
            with atomic_file(sweep / f".outcome-{self._launch}-{hydra.job.num:06}", keep_earlier=False) as partial:
                partial.write_text(json.dumps(asdict(outcome)))
        elif not sweep or failure:
            self.outcomes.append(outcome)
        if sweep:
            gc.collect()  # a Trainer is a cycle, and would hold its model through the next run
        return math.inf if val_loss is None else val_loss

    def collect(self, sweep: Path) -> None:
        """Move the outcomes that a sweep's jobs wrote into `outcomes`.

        Args:
            sweep: The sweep's folder.
        """
        for path in sorted(sweep.glob(f".outcome-{self._launch}-*")):
            self.outcomes.append(Outcome(**json.loads(path.read_bytes())))
            path.unlink()

    def describe(self, error: Exception) -> str:
        """Put an error into words, and print its traceback if that was asked for.

        Args:
            error: What went wrong.

        Returns:
            One line.
        """
        if self.show_tracebacks:
            traceback.print_exception(error)
        if isinstance(error.__cause__, InputError) and isinstance(error, HydraException):
            error = error.__cause__
        if isinstance(error, HydraException | OmegaConfBaseException):
            return hydra_error(error)
        if isinstance(error, InputError | OSError | MemoryError):
            return one_line(error)
        return f"{type(error).__name__}: {' '.join(str(error).split())[:300]} (HYDRA_FULL_ERROR=1 shows where)"


def _close_if_empty(folder: Path) -> None:
    """Hydra makes a run's folder with ordinary permissions, and it will hold personal data."""
    with suppress(OSError):
        if not any(folder.iterdir()):
            folder.chmod(folder.stat().st_mode & 0o700)
