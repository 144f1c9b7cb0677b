"""Finding finished runs in sweep folders, and telling repeats of one experiment from different experiments."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from hierembed.io.errors import InputError
from hierembed.places.atlas import read_json

METRICS = "metrics.json"
MOST_FOLDERS_NAMED = 3
_REQUIRED = ("method", "city", "seed", "simulated", "evaluated_on", "baselines", "data")
_DATA_FILE = "city.visits"
_MODEL_PARTS = ("method", "encoder", "head", "optimizer", "scheduler", "places", "protocol")
"""The sections of model.json that hold settings."""
_NOT_SETTINGS = (
    "seed",
    "method",
    "city",
    "land_use",
    "city.labels",
    "city.label_column",
    "force",
    "trial",
    "trust_code",
)
"""Overrides that do not make a run another experiment, or that the tables show in another way."""
_NOT_SETTINGS_GROUPS = ("hydra", "launcher", "logger", "sweeper")
_BASELINE_DIGITS = 5
_COPIES = {  # settings of a part that the config fills in from the method's
    "encoder.hidden": "method.hidden",
    "optimizer.lr": "method.learning_rate",
    "scheduler.gamma": "method.learning_rate_decay",
}


@dataclass(frozen=True)
class FinishedRun:
    """A run, with names for tables. Runs that share their `city` and `method` differ only in their seed.

    Attributes:
        folder: Where it is.
        metrics: Its metrics.json.
        city: The name of its data.
        method: The name of its method, with any settings that tell it from other runs.
        settings: The values of its settings, as text, by dotted name.
        data_file: The name of the file that it was trained on, where that is known.
    """

    folder: Path
    metrics: dict[str, Any]
    city: str
    method: str
    settings: dict[str, str]
    data_file: str

    @property
    def data_key(self) -> str:
        """Equal for runs on the same rows with the same split.

        Release 0.1.0 stored no digest of the rows. The file's name stands in for it, with the scores of the baselines,
        which depend on the training and test rows and on nothing else.
        """
        traces = [self.metrics["data"], self.metrics.get("targets")]
        if "digest" not in self.metrics["data"]:
            baselines = self.metrics["baselines"].values()
            traces += [
                self.data_file,
                [round(score or 0, _BASELINE_DIGITS) for each in baselines for score in each.values()],
            ]
        return json.dumps(traces, sort_keys=True)


def read_metrics(run: Path) -> dict[str, Any]:
    """Read a finished run's metrics.json.

    Args:
        run: The run's folder.

    Returns:
        Its scores, and what it was trained on.

    Raises:
        InputError: The folder holds no finished run, or the file is damaged.
    """
    path = run / METRICS
    if not path.is_file():
        raise InputError(f"{run}: not a finished run (no {METRICS}); name a folder that training wrote")
    metrics = read_json(path)
    if missing := [key for key in _REQUIRED if key not in metrics]:
        raise InputError(f"{path}: not the metrics of a hierembed run (no {missing[0]!r})")
    return metrics


def find_runs(folders: Iterable[str | Path]) -> tuple[list[FinishedRun], list[str]]:
    """Find finished runs, and name their data and methods so that only repeats of one experiment share both names.

    Args:
        folders: Folders of runs, or folders with runs anywhere under them.

    Returns:
        The runs, of which the newest stands for each seed of an experiment, and sentences on any that were left out.

    Raises:
        InputError: A folder is missing, none holds a finished run, or a run's files are damaged.
    """
    roots = [Path(folder) for folder in folders]
    started = sorted({run.resolve() for root in roots for run in _started_runs(root)})
    finished = sorted(
        (run for run in started if (run / METRICS).is_file()), key=lambda run: (run / METRICS).stat().st_mtime
    )
    if not finished:
        raise InputError(f"{', '.join(map(str, roots))}: no finished run (a folder with {METRICS}) here")
    runs = _name_methods(_name_cities([_read_run(folder) for folder in finished]))
    newest = list({(run.city, run.method, run.metrics["seed"]): run for run in runs}.values())
    left_out = {
        "unfinished": set(started) - set(finished),
        "with the same data, settings and seed as a newer run": set(finished) - {run.folder for run in newest},
    }
    return newest, [f"Runs left out, {why}: {_listed(folders)}." for why, folders in left_out.items() if folders]


def _listed(folders: set[Path]) -> str:
    named = ", ".join(map(str, sorted(folders)[:MOST_FOLDERS_NAMED]))
    return f"{len(folders)} ({named}{', ...' if len(folders) > MOST_FOLDERS_NAMED else ''})"


def _started_runs(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    for folder, children, files in os.walk(root):
        if METRICS in files or ".hydra" in children:
            yield Path(folder)
        children[:] = [child for child in children if not child.startswith(".") and ".earlier-" not in child]


def _read_run(folder: Path) -> FinishedRun:
    metrics, settings = read_metrics(folder), _settings(folder)
    marks = " (simulated)" if metrics["simulated"] else ""
    marks += " (validation)" if metrics["evaluated_on"] == "val" else ""
    data_file = Path(settings.pop(_DATA_FILE, "").strip("'\"")).name
    return FinishedRun(folder, metrics, metrics["city"] + marks, metrics["method"], settings, data_file)


def _settings(folder: Path) -> dict[str, str]:
    """The model's parts as it stored them, and the command's other overrides. A run saved from Python has none."""
    command, model = folder / ".hydra" / "overrides.yaml", folder / "model.json"
    overrides = yaml.safe_load(command.read_bytes()) if command.is_file() else None
    stored = read_json(model) if model.is_file() else {}
    parts = {part: stored[part] for part in _MODEL_PARTS if part in stored}
    settings = {}
    for key, _, value in (override.lstrip("+").partition("=") for override in overrides or ()):
        name = key.lstrip("~")
        if not (name in _NOT_SETTINGS or name.startswith(_NOT_SETTINGS_GROUPS) or name.partition(".")[0] in parts):
            settings[key] = value
    for part, values in parts.items():
        own = dict(values or {})
        settings[part] = re.sub(r"^(hierembed|torch)\..*\.", "", str(own.pop("_target_", "none")))
        settings |= {f"{part}.{name}": json.dumps(value, separators=(",", ":")) for name, value in own.items()}
    return {key: value for key, value in settings.items() if value != settings.get(_COPIES.get(key, ""))}


def _name_cities(runs: list[FinishedRun]) -> list[FinishedRun]:
    """Where one name covers different data, as `custom` often does, add the first thing that tells them apart."""
    data_sets: defaultdict[str, dict[str, FinishedRun]] = defaultdict(dict)  # by city, then by data
    for run in runs:
        data_sets[run.city].setdefault(run.data_key, run)
    describers: list[Callable[[FinishedRun], str]] = [
        lambda run: run.data_file,
        lambda run: f"{run.metrics['data']['people']:,} people, {run.metrics['data']['places']:,} places",
        lambda run: (
            f"{run.metrics['data']['train_targets']:,} training and {run.metrics.get('targets', 0):,} scored visits"
        ),
        lambda run: f"the data of {run.folder}",
    ]
    names = {}
    for city, firsts in data_sets.items():
        notes = ([describe(run) for run in firsts.values()] for describe in describers)
        telling = next(each for each in notes if all(each) and len(set(each)) == len(each))
        for key, note in zip(firsts, telling, strict=True):
            names[city, key] = f"{city} [{note}]" if len(firsts) > 1 else city
    return [replace(run, city=names[run.city, run.data_key]) for run in runs]


def _name_methods(runs: list[FinishedRun]) -> list[FinishedRun]:
    """Add to a method's name the settings in which its runs on one city differ.

    The settings of a part, such as an encoder, are compared only among the runs that have the same kind of that part.
    """
    variants: defaultdict[tuple[str, str], list[dict[str, str]]] = defaultdict(list)
    for run in runs:
        if run.settings not in variants[run.city, run.method]:
            variants[run.city, run.method].append(run.settings)

    def differs(run: FinishedRun, key: str) -> bool:
        part = key.partition(".")[0]
        return any(
            other.get(key) != run.settings[key] and (key == part or other.get(part) == run.settings.get(part))
            for other in variants[run.city, run.method]
        )

    def name(run: FinishedRun) -> str:
        own = [f"{key}={value}".rstrip("=") for key, value in sorted(run.settings.items()) if differs(run, key)]
        return " ".join([run.method, *own])

    return [replace(run, method=name(run)) for run in runs]
