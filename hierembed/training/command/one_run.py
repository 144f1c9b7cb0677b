"""One run of the train command: skip it, resume it or start it.

Lightning takes seconds to import, so it is loaded only once the settings and the data have passed their checks.
"""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hierembed.io.errors import InputError
from hierembed.models.run import Run
from hierembed.training.command.city import labels_of_city, read_city, read_city_once
from hierembed.training.command.run_folder import STUDY, RunFolder
from hierembed.training.dataset import Dataset
from hierembed.training.processes import is_main
from hierembed.training.settings import Settings

if TYPE_CHECKING:
    from hierembed.training.command.study import Study

Say = Callable[[str], None]


def complete_run(config: dict[str, Any], overrides: list[str], path: Path, sweep: Path | None) -> float | None:
    """Bring a run to its end, with its land-use study.

    Args:
        config: conf/config.yaml, resolved.
        overrides: As typed.
        path: The run's folder.
        sweep: The folder that this run shares with others, if any.

    Returns:
        The least validation loss, if this process has one.
    """
    settings = Settings.of(config)
    dataset = read_city_once(settings, sweep / ".prepared") if sweep else read_city(settings)
    folder, started_s = RunFolder(path, settings, dataset), time.monotonic()

    def say(text: str) -> None:
        if is_main():
            click.echo(f"{settings.title(dataset.simulated)}: {text}", err=True)

    study = _planned_study(settings, dataset, path, say)
    if not settings.force and (run := _finished_run(folder, say)):
        say("finished earlier with the same settings, data and code, so skipped")
        if is_main() and study and not study.is_done():
            study.run(run.atlas, say)
    elif not is_main():
        run = _train(settings, dataset, folder, [], say)
    else:
        from hierembed.training.command.tracking import Tracking

        with Tracking(settings, dataset.simulated, path, folder.work) as tracking:
            with folder.publishing() as staging:  # before the study and the uploads, so that neither can lose it
                run = _train(settings, dataset, folder, tracking.start(), say)
                assert run is not None
                run.metrics["commit"] = tracking.commit
                folder.write(run, config, overrides, staging)
                tracking.write_csv(staging / "metrics.csv")
            say(f"{_scores(run.metrics)}, {time.monotonic() - started_s:.0f} s")
            tracking.log_scores(run.metrics)
            if study:
                tracking.log_study(study.run(run.atlas, say), study.folder)
    return run.metrics["val_loss"] if run else None


def _planned_study(settings: Settings, dataset: Dataset, path: Path, say: Say) -> "Study | None":
    city = settings.city
    if not (city.labels is not None if settings.land_use is None else settings.land_use):
        return None
    if (labels := labels_of_city(city)) is None:
        say("no land-use study, because city.labels names no file")
        return None
    from hierembed.training.command.study import Study

    return Study.checked(labels, city.label_column, dataset.sequences, path / STUDY)


def _finished_run(folder: RunFolder, say: Say) -> Run | None:
    if not folder.is_finished():
        return None
    try:
        return Run.load(folder.path, trust_code=True)  # the fingerprint says that it names the parts asked for
    except (InputError, FileNotFoundError):
        say("its files are damaged, so it is trained again")
        return None


def _train(settings: Settings, dataset: Dataset, folder: RunFolder, loggers: list[Any], say: Say) -> Run | None:
    from hierembed.training.checkpoints import SaveEveryEpoch, newest_checkpoint
    from hierembed.training.main import train

    if checkpoint := newest_checkpoint(folder.work):
        say(f"resuming from {checkpoint}")
    elif folder.has_other_checkpoints():
        say(f"starting afresh; what is in {folder.work.parent} has other settings, data or code, and is kept")
    saving = [SaveEveryEpoch(folder.work)] if settings.trainer.get("enable_checkpointing", True) is True else []
    return train(settings, dataset, loggers, saving, folder.path, checkpoint)


def _scores(metrics: dict[str, Any]) -> str:
    part = metrics["evaluated_on"]
    values = {"loss": metrics[f"{part}_loss"], "acc@1": metrics["acc_at_1"], "acc@5": metrics["acc_at_5"]}
    scores = ", ".join(f"{name} {value:.3f}" for name, value in values.items() if value is not None)
    return f"{part} {scores}, {metrics['epochs']} epoch{'s' * (metrics['epochs'] != 1)}"
