"""The function that Hydra's launchers call for each run. A DictConfig goes no further than this file."""

import gc
import os
import traceback
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import click
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException

from hierembed.console import one_line
from hierembed.io.errors import InputError
from hierembed.models.method import CONF
from hierembed.training.processes import exit_on_sigterm, is_main, is_spare


@dataclass(frozen=True)
class Outcome:
    """A failure is returned, not raised, so that it stops no other run of the sweep."""

    folder: Path
    overrides: list[str]
    failure: str | None = None


def run_job(config: DictConfig) -> Outcome:
    from hierembed.training.command.session import Session

    hydra = HydraConfig.get()
    folder, overrides = Path(hydra.runtime.output_dir), list(hydra.overrides.task)
    sweep = Path(hydra.sweep.dir) if hydra.mode == RunMode.MULTIRUN else None
    session = None
    try:
        with exit_on_sigterm():
            if not is_spare():
                session = Session(_plain(config, hydra.runtime.choices["method"]), overrides, folder, sweep)
                session.train()
    except (KeyboardInterrupt, SystemExit):
        if is_main():
            setting = f"hydra.sweep.dir={sweep}" if sweep else f"hydra.run.dir={hydra.run.dir}"
            click.echo(f"Stopped. To go on from the last checkpoint, repeat the command with {setting}", err=True)
        raise
    except Exception as error:
        if sweep and session:
            click.echo(f"{session.title}: failed: {describe(error)}", err=True)
        with suppress(OSError):
            folder.rmdir()  # if Hydra made it and nothing was written
        return Outcome(folder, overrides, describe(error))
    finally:
        if sweep:
            gc.collect()  # a Trainer is a cycle, and would hold its model through the next run
    return Outcome(folder, overrides)


def describe(error: Exception) -> str:
    """One line. With HYDRA_FULL_ERROR=1 the traceback is printed too."""
    if os.environ.get("HYDRA_FULL_ERROR") == "1":
        traceback.print_exception(error)
    if isinstance(error, HydraException | OmegaConfBaseException):
        text = (
            f"{error} {error.__cause__ or ''}" if type(error).__name__ == "ConfigCompositionException" else str(error)
        )
        return " ".join(text.split("Config search path")[0].split("full_key")[0].split(", set env var")[0].split())
    if isinstance(error, InputError | OSError | MemoryError):
        return one_line(error)
    return f"{type(error).__name__}: {' '.join(str(error).split())[:300]} (HYDRA_FULL_ERROR=1 shows where)"


def _plain(config: DictConfig, method_file: str) -> dict[str, Any]:
    """A user's method with no name, or with that of the method it was copied from, is named after its file."""
    values = cast(dict[str, Any], OmegaConf.to_container(config, resolve=True, throw_on_missing=True))
    if values["method"].get("name") in (None, *(file.stem for file in (CONF / "method").iterdir())):
        values["method"]["name"] = method_file
    return values
