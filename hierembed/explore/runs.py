"""Finding finished runs in sweep folders, and telling repeats of one experiment from different experiments."""

import json
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from hierembed.io.errors import InputError
from hierembed.places.atlas import read_json

METRICS = "metrics.json"
_REQUIRED = ("method", "city", "seed", "simulated", "evaluated_on", "baselines", "data")
_NOT_SETTINGS = ("seed", "method", "city", "land_use", "city.labels", "city.label_column")


@dataclass(frozen=True)
class FinishedRun:
    """`city` and `method` are names for tables: runs that share both differ only in their seed."""

    folder: Path
    metrics: dict[str, Any]
    city: str
    method: str
    settings: frozenset[str]

    @property
    def data_size(self) -> tuple[int, ...]:
        return tuple(self.metrics["data"][key] for key in ("people", "train_targets", "places"))

    @property
    def data_file(self) -> str:
        named = [setting.partition("=")[2] for setting in self.settings if setting.startswith("city.visits=")]
        return Path(named[0].strip("'\"")).name if named else ""


def read_metrics(run: Path) -> dict[str, Any]:
    path = run / METRICS
    if not path.is_file():
        raise InputError(f"{run}: not a finished run (no {METRICS}); name a folder that training wrote")
    metrics = read_json(path)
    if missing := [key for key in _REQUIRED if key not in metrics]:
        raise InputError(f"{path}: not the metrics of a hierembed run (no {missing[0]!r})")
    return metrics


def find_runs(folders: Iterable[str | Path]) -> tuple[list[FinishedRun], list[str]]:
    """The finished runs in or under these folders, and notes on any that were left out."""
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
        "unfinished": len(started) - len(finished),
        "with the same settings and seed as a newer run": len(runs) - len(newest),
    }
    return newest, [f"Runs left out, {why}: {count}." for why, count in left_out.items() if count]


def _started_runs(root: Path) -> Iterator[Path]:
    if not root.is_dir():
        raise InputError(f"{root}: no such folder")
    for folder, children, files in os.walk(root):
        if METRICS in files or ".hydra" in children:
            yield Path(folder)
        children[:] = [child for child in children if not child.startswith(".") and ".earlier-" not in child]


def _read_run(folder: Path) -> FinishedRun:
    metrics = read_metrics(folder)
    marks = " (simulated)" * metrics["simulated"] + " (validation)" * (metrics["evaluated_on"] == "val")
    return FinishedRun(folder, metrics, metrics["city"] + marks, metrics["method"], _settings(folder))


def _settings(folder: Path) -> frozenset[str]:
    """The command's overrides, but the method's as the model stored them: a run saved from Python has no others."""
    command, model = folder / ".hydra" / "overrides.yaml", folder / "model.json"
    overrides = yaml.safe_load(command.read_bytes()) if command.is_file() else None
    settings = frozenset(filter(_is_setting, overrides or ()))
    if not model.is_file():
        return settings
    stored = read_json(model)["method"].items()
    of_method = {f"method.{name}={json.dumps(value, separators=(',', ':'))}" for name, value in stored}
    return frozenset(each for each in settings if not each.lstrip("+~").startswith("method.")) | of_method


def _is_setting(override: str) -> bool:
    key = override.lstrip("+~").partition("=")[0]
    return key not in _NOT_SETTINGS and not key.startswith(("hydra", "launcher", "logger"))


def _name_cities(runs: list[FinishedRun]) -> list[FinishedRun]:
    """One name over different data, as `custom` often is, is split by its file or else by its size."""
    files: defaultdict[str, dict[tuple[int, ...], str]] = defaultdict(dict)  # by city, then by size
    for run in runs:
        files[run.city].setdefault(run.data_size, run.data_file)

    def name(run: FinishedRun) -> str:
        rivals, file = list(files[run.city].values()), files[run.city][run.data_size]
        if len(rivals) == 1:
            return run.city
        sizes = "{:,} people, {:,} targets, {:,} places".format(*run.data_size)
        return f"{run.city} [{file if file and rivals.count(file) == 1 else sizes}]"

    return [replace(run, city=name(run)) for run in runs]


def _name_methods(runs: list[FinishedRun]) -> list[FinishedRun]:
    """Add to a method's name the settings in which its runs on one city differ. Paths to the data do not count."""
    shared: dict[tuple[str, str], frozenset[str]] = {}
    for run in runs:
        shared[run.city, run.method] = shared.get((run.city, run.method), run.settings) & run.settings

    def name(run: FinishedRun) -> str:
        own = sorted(
            each for each in run.settings - shared[run.city, run.method] if not each.startswith("city.visits=")
        )
        return " ".join([run.method, *own])

    return [replace(run, method=name(run)) for run in runs]
