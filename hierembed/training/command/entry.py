"""The train command: hand the command line to `hydra.main`, and report on the runs."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import click
import hydra
from hydra.experimental.callback import Callback
from omegaconf import DictConfig, OmegaConf

from hierembed.config.compose import CONF, HYDRA_VERSION, own_hydra
from hierembed.config.overrides import for_hydra, key_of
from hierembed.io.errors import InputError
from hierembed.training.command.job import Job, Outcome
from hierembed.training.command.slurm import outlasting_lost_jobs
from hierembed.training.naming import folder_name
from hierembed.training.processes import is_main

# A launcher or a sweeper implies a sweep: without one, Hydra would ignore it and train on the login node.
_IMPLY_SWEEP = {"launcher", "hydra/launcher", "sweeper", "hydra/sweeper", "trial"}


@dataclass(frozen=True)
class Request:
    """The command line: Hydra's `overrides`, whether `-m` was given, and the folder of the user's own YAML files."""

    overrides: Sequence[str]
    sweep: bool = False
    config_dir: Path | None = None


class AnnounceSweep(Callback):
    """Says where a sweep is before it starts: that is where a killed one resumes, and where Slurm's jobs log."""

    folder: ClassVar[Path | None] = None  # of the sweep under way

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        AnnounceSweep.folder = Path(config.hydra.sweep.dir)
        AnnounceSweep.folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # its logs tell where the data lies
        logs = f"; its jobs log to {AnnounceSweep.folder / '.submitit'}" * ("submitit_folder" in config.hydra.launcher)
        if is_main():
            click.echo(f"Sweeping in {config.hydra.sweep.dir}{logs}", err=True)


def show_config(request: Request, part: str, resolve: bool) -> None:
    """Print the settings, and train nothing.

    Args:
        request: The command line.
        part: `job`, `hydra` or `all`.
        resolve: Whether to fill in interpolations.
    """
    shown = ["--cfg", "all", "--package", "hydra"] if part == "hydra" and resolve else ["--cfg", part]
    _call_hydra([*for_hydra(request.overrides), *shown, *["--resolve"] * resolve], request.config_dir)


def train(request: Request) -> None:
    """Run, sweep or search, and print the scores.

    Args:
        request: The command line.

    Raises:
        InputError: The settings do not compose, or a run failed; in a sweep, once all the others have ended.
    """
    keys = {key_of(override) for override in request.overrides}
    is_sweep = request.sweep or bool(keys & _IMPLY_SWEEP)
    outcomes = _call_hydra([*for_hydra(request.overrides, is_sweep), *["--multirun"] * is_sweep], request.config_dir)
    finished = [outcome for outcome in outcomes if outcome.failure is None]
    if finished and is_main():
        click.echo(f"\n{_summary(finished, is_search=bool(keys & {'trial', 'sweeper', 'hydra/sweeper'}))}")
        click.echo(f"\nFiles are in {Path(finished[0].folder).parent if AnnounceSweep.folder else finished[0].folder}")
    if failures := Counter(outcome.failure for outcome in outcomes if outcome.failure):
        count = f"{failures.total()} of {len(outcomes)} runs failed: " * (len(outcomes) > 1)
        raise InputError(count + "; ".join(list(failures)[:3]))


def _call_hydra(arguments: list[str], config_dir: Path | None) -> list[Outcome]:
    folders = [folder.resolve() for folder in (config_dir, Path.cwd()) if folder]
    job, AnnounceSweep.folder = Job(folders, show_tracebacks=os.environ.get("HYDRA_FULL_ERROR") == "1"), None
    OmegaConf.register_new_resolver("run_name", _run_name, replace=True)

    @hydra.main(str(CONF), "config", HYDRA_VERSION)
    def main(config: DictConfig) -> float:
        return job(config)

    def note_lost(cause: str) -> None:
        job.outcomes.append(Outcome("", [], failure=cause))

    with own_hydra(config_dir), _as_hydra_expects(["train", *arguments]), outlasting_lost_jobs(note_lost):
        try:
            main()
        except Exception as error:  # of the settings, or of a launcher
            raise InputError(job.describe(error)) from error
        finally:
            if AnnounceSweep.folder and is_main():
                job.collect(AnnounceSweep.folder)
    return job.outcomes


@contextmanager
def _as_hydra_expects(argv: list[str]) -> Iterator[None]:
    """`hydra.main` reads `sys.argv`, and raises errors, rather than print them, only under HYDRA_FULL_ERROR."""
    before = sys.argv, os.environ.get("HYDRA_FULL_ERROR", "0")
    sys.argv, os.environ["HYDRA_FULL_ERROR"] = argv, "1"
    try:
        yield
    finally:
        sys.argv, os.environ["HYDRA_FULL_ERROR"] = before


def _run_name(_root_: DictConfig) -> str:
    choices = _root_.hydra.runtime.choices
    return folder_name(choices.method, choices.city, _root_.seed, _root_.hydra.overrides.task)


def _summary(finished: list[Outcome], is_search: bool) -> str:
    if is_search:
        from hierembed.training.command.search import rank_trials

        return rank_trials(finished)
    from hierembed.explore.compare import summarise_runs

    return summarise_runs([Path(outcome.folder) for outcome in finished])
