"""Finding finished runs in sweep folders, and telling repeats of one experiment from different experiments."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import yaml

from hierembed.io.errors import InputError

METRICS = "metrics.json"
_REQUIRED = ("method", "city", "seed", "simulated", "evaluated_on", "baselines", "data")
_NOT_SETTINGS = ("seed", "method", "city", "resume", "land_use", "city.labels", "city.label_column")


@dataclass(frozen=True)
class FinishedRun:
    """`city` and `method` are names for tables: runs that share both differ only in their seed."""

    folder: Path
    metrics: dict[str, Any]
    city: str
    method: str
    settings: frozenset[str] = field(default_factory=frozenset)


def read_metrics(run: Path) -> dict[str, Any]:
    path = run / METRICS
    if not path.is_file():
        raise InputError(f"{run}: not a finished run (no {METRICS}); name a folder that training wrote")
    try:
        metrics = json.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{path}: damaged ({error}); copy or train this run again") from None
    if missing := [key for key in _REQUIRED if not isinstance(metrics, dict) or key not in metrics]:
        raise InputError(f"{path}: not the metrics of a hierembed run (no {missing[0]!r})")
    return dict(metrics)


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
    city = (
        metrics["city"] + " (simulated)" * metrics["simulated"] + " (validation)" * (metrics["evaluated_on"] == "val")
    )
    path = folder / ".hydra" / "overrides.yaml"
    overrides = yaml.safe_load(path.read_text(encoding="utf-8")) if path.is_file() else None
    return FinishedRun(folder, metrics, city, metrics["method"], frozenset(filter(_is_setting, overrides or ())))


def _is_setting(override: str) -> bool:
    key = override.lstrip("+~").partition("=")[0]
    return key not in _NOT_SETTINGS and not key.startswith(("hydra", "launcher", "logger"))


def _name_cities(runs: list[FinishedRun]) -> list[FinishedRun]:
    """One name over different data, as `custom` often is, is split by its file or else by its size."""
    by_data: defaultdict[str, dict[tuple[int, ...], FinishedRun]] = defaultdict(dict)

    def size(run: FinishedRun) -> tuple[int, ...]:
        return tuple(run.metrics["data"][key] for key in ("people", "train_targets", "places"))

    def file(run: FinishedRun) -> str:
        named = [setting.partition("=")[2] for setting in run.settings if setting.startswith("city.visits=")]
        return Path(named[0].strip("'\"")).name if named else ""

    def name(run: FinishedRun) -> str:
        if len(by_data[run.city]) == 1:
            return run.city
        first = by_data[run.city][size(run)]
        is_telling = file(first) and Counter(map(file, by_data[run.city].values()))[file(first)] == 1
        sizes = "{:,} people, {:,} targets, {:,} places".format(*size(run))
        return f"{run.city} [{file(first) if is_telling else sizes}]"

    for run in runs:
        by_data[run.city].setdefault(size(run), run)
    return [replace(run, city=name(run)) for run in runs]


def _name_methods(runs: list[FinishedRun]) -> list[FinishedRun]:
    """Add to a method's name the overrides in which its runs on one city differ. Paths to the data do not count."""
    shared: dict[tuple[str, str], frozenset[str]] = {}
    for run in runs:
        shared[run.city, run.method] = shared.get((run.city, run.method), run.settings) & run.settings

    def name(run: FinishedRun) -> str:
        own = sorted(
            each for each in run.settings - shared[run.city, run.method] if not each.startswith("city.visits=")
        )
        return " ".join([run.method, *own])

    return [replace(run, method=name(run)) for run in runs]
