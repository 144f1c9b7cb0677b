"""The train command: compose the config, hand the runs to Hydra's launcher, and report.

`hydra.main` reads `sys.argv`, prints tracebacks and drops what a sweep's runs return, so this drives Hydra itself.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click
from hydra import version
from hydra._internal.callbacks import Callbacks
from hydra._internal.core_plugins.basic_sweeper import BasicSweeper
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.global_hydra import GlobalHydra
from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.experimental.callback import Callback
from hydra.types import HydraContext, RunMode
from omegaconf import DictConfig, OmegaConf

from hierembed.io.errors import InputError
from hierembed.models.method import CONF
from hierembed.training.command.arguments import for_hydra
from hierembed.training.command.job import Outcome, describe, run_job
from hierembed.training.naming import folder_name, key_of
from hierembed.training.processes import is_main

_CONFIG = "config"


@dataclass(frozen=True)
class Request:
    """The command line. `trials` are further overrides for a search: each list makes a sweep of its own."""

    overrides: Sequence[str]
    sweep: bool = False
    config_dir: Path | None = None
    trials: Sequence[Sequence[str]] = ()


class AnnounceSweep(Callback):
    """Says where a sweep is before it starts: that is where a killed one resumes, and where Slurm's jobs log."""

    def on_multirun_start(self, config: DictConfig, **kwargs: Any) -> None:
        logs = f"; its jobs log to {Path(config.hydra.sweep.dir, '.submitit')}"
        if is_main():
            click.echo(
                f"Sweeping in {config.hydra.sweep.dir}{logs * ('submitit_folder' in config.hydra.launcher)}", err=True
            )


def show_config(request: Request, part: str, resolve: bool) -> None:
    with _hydra(request.config_dir) as hydra:
        part, package = ("all", "hydra") if part == "hydra" and resolve else (part, None)  # it refers to the rest
        hydra.show_cfg(_CONFIG, for_hydra(request.overrides), part, package, resolve)


def train(request: Request) -> None:
    """Run, sweep or search, and print the scores. If any run failed, raise once all the others have ended."""
    with _hydra(request.config_dir) as hydra:
        returns, is_sweep = _launch(hydra, request)
    outcomes: list[Outcome] = [each.return_value for each in returns]
    finished = [outcome for outcome in outcomes if outcome.failure is None]
    if finished and is_main():
        click.echo(f"\n{_summary(finished, request)}")
        click.echo(f"\nFiles are in {finished[0].folder.parent if is_sweep else finished[0].folder}")
    if failures := Counter(outcome.failure for outcome in outcomes if outcome.failure):
        count = f"{failures.total()} of {len(outcomes)} runs failed: " * (len(outcomes) > 1)
        raise InputError(count + "; ".join(list(failures)[:3]))


@contextmanager
def _hydra(config_dir: Path | None) -> Iterator[Hydra]:
    version.setbase("1.3")
    OmegaConf.register_new_resolver("run_name", _run_name, replace=True)
    search_path = create_config_search_path(str(CONF))
    if config_dir:
        search_path.prepend("command-line", f"file://{config_dir.resolve()}")
    try:
        yield Hydra.create_main_hydra2("train", search_path)
    except Exception as error:  # of the settings, or of a launcher whose job died
        raise InputError(describe(error)) from error
    finally:
        GlobalHydra.instance().clear()


def _run_name(_root_: DictConfig) -> str:
    hydra = _root_.hydra
    city, method = hydra.runtime.choices.city, hydra.runtime.choices.method
    return folder_name(method, city, _root_.seed, hydra.overrides.task)


def _launch(hydra: Hydra, request: Request) -> tuple[list[JobReturn], bool]:
    """A launcher implies a sweep: without one, Hydra would ignore it and train on the login node."""
    keys = {key_of(override) for override in request.overrides}
    is_sweep = request.sweep or bool(request.trials) or bool(keys & {"launcher", "hydra/launcher"})
    overrides = for_hydra(request.overrides, is_sweep)
    if request.trials:
        return _launch_trials(hydra, overrides, request.trials), True
    if is_sweep or hydra.get_mode(_CONFIG, overrides) == RunMode.MULTIRUN:
        batches = hydra.multirun(_CONFIG, run_job, [*overrides, "hydra.mode=MULTIRUN"], with_log_configuration=False)
        return [each for batch in batches for each in batch], True
    return [hydra.run(_CONFIG, run_job, overrides, with_log_configuration=False)], False


def _launch_trials(hydra: Hydra, overrides: list[str], trials: Sequence[Sequence[str]]) -> list[JobReturn]:
    config = hydra.compose_config(_CONFIG, [*overrides, "hydra.mode=MULTIRUN"], RunMode.MULTIRUN)
    parsed = OverridesParser.create(hydra.config_loader).parse_overrides(list(config.hydra.overrides.task))
    (repeats,) = BasicSweeper.split_arguments(parsed, None)
    context = HydraContext(hydra.config_loader, Callbacks(config))
    context.callbacks.on_multirun_start(config)
    launcher = Plugins.instance().instantiate_launcher(hydra_context=context, task_function=run_job, config=config)
    return list(launcher.launch([[*for_hydra(trial), *repeat] for trial in trials for repeat in repeats], 0))


def _summary(finished: list[Outcome], request: Request) -> str:
    if request.trials:
        from hierembed.training.command.search import rank_trials

        return rank_trials(finished)
    from hierembed.explore.compare import summarise_runs

    return summarise_runs([outcome.folder for outcome in finished])
