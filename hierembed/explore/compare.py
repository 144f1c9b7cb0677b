"""The paper's four tables, from any number of runs over methods, cities and seeds."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from hierembed.explore.runs import FinishedRun, find_runs
from hierembed.io import output_kinds
from hierembed.io.outputs import atomic_folder, write_table
from hierembed.land_use.saved import IN_RUN, SavedStudy, load_study
from hierembed.land_use.scores import SCORES as LAND_USE_SCORES

NEXT_PLACE_SCORES = ("loss", "acc_at_1", "acc_at_5", "acc_at_10", "mrr")
FURTHER_SCORES = {  # column: where metrics.json has it. Runs of release 0.1.0 have none of these
    "ndcg_at_10": ("ndcg_at_10",),
    "returns_acc_at_1": ("returns", "acc_at_1"),
    "new_places_acc_at_10": ("new_places", "acc_at_10"),
    "time_given_acc_at_1": ("time_given", "acc_at_1"),
    "calibration_error": ("calibration_error",),
    "acc_at_1_low": ("intervals", "acc_at_1", 0),
    "acc_at_1_high": ("intervals", "acc_at_1", 1),
}
_FURTHER_NOTE = (
    "returns: to a place that the person had visited; new places: to any other. "
    "low, high: a 95% interval over people.\n"
    "calibration_error: how far the first guess's probability is, on average, from how often it is right."
)
_T_TEST = "p: Welch's two-sided t-test of {} against the next method. σ: sample standard deviation over seeds."


@dataclass(frozen=True)
class Comparison:
    """The paper's four tables. Each score is a mean over `runs` seeds, and has a `_std` column beside it.

    Attributes:
        data: The size of each data set.
        next_place: The scores of each method and baseline at predicting the next place.
        labels: The places and areas in each class of land use. It is empty if no run has a land-use study.
        land_use: The scores of each method and baseline at classifying land use; empty likewise.
        notes: Sentences on any runs or studies that were left out.
    """

    data: pd.DataFrame
    next_place: pd.DataFrame
    labels: pd.DataFrame
    land_use: pd.DataFrame
    notes: Sequence[str]

    def text(self) -> str:
        """All tables, for a terminal."""
        parts = [
            "Table 1. Training data\n" + _printed(self.data),
            f"Table 2. Next-place prediction\n{_by_city(_main_scores(self.next_place))}\n{_T_TEST.format('the loss')}",
        ]
        further = self.next_place.dropna(subset=["runs", "ndcg_at_10"])
        if len(further):
            columns = ["city", "method", *FURTHER_SCORES]
            parts.append(f"Table 2b. More on the same predictions\n{_by_city(further[columns])}\n{_FURTHER_NOTE}")
        if len(self.land_use):
            counts = self.labels.assign(n=self.labels.areas.astype(str) + " (" + self.labels.places.astype(str) + ")")
            by_city = counts.pivot(index="label", columns="city", values="n").fillna("0").rename_axis(columns=None)
            parts.append("Table 3. Labelled areas (and the places in them)\n" + _printed(by_city.reset_index()))
            titles = {
                "blocked": "4a. Land use in held-out blocks",
                "random": "4b. Land use on the paper's random split",
            }
            for split, scores in self.land_use.groupby("split", sort=False):
                test = _T_TEST.format("macro-F1" if split == "blocked" else "accuracy")
                parts.append(f"Table {titles[split]}\n{_by_city(scores.drop(columns='split'))}\n{test}")
        if self.notes:
            parts.append("\n".join(self.notes))
        return "\n\n".join(parts)

    def save(self, folder: str | Path) -> None:
        """Write each table that has rows as a CSV file.

        Args:
            folder: Where to write. Earlier tables there are kept under another name.

        Raises:
            InputError: Writing there would displace something other than a comparison.
        """
        with atomic_folder(folder, output_kinds.COMPARISON) as staging:
            for number, name in enumerate(("data", "next_place", "labels", "land_use"), start=1):
                if len(table := getattr(self, name)):
                    write_table(table, staging / f"table{number}_{name}.csv")


def compare_runs(folders: str | Path | Iterable[str | Path]) -> Comparison:
    """Compare finished runs. Only runs that differ in nothing but their seed are averaged.

    Args:
        folders: Folders of runs, or folders with runs anywhere under them.

    Returns:
        The paper's four tables, with notes that name any runs that were left out.

    Raises:
        InputError: A folder is missing, none holds a finished run, or a run's files are damaged.
    """
    runs, notes = find_runs([folders] if isinstance(folders, str | Path) else folders)
    studies, study_notes = _studies(runs)
    labels = {run.city: study.classes.assign(city=run.city) for run, study in studies}
    return Comparison(
        data=_data_table(runs),
        next_place=_next_place_table(runs),
        labels=pd.concat(labels.values(), ignore_index=True) if labels else pd.DataFrame(),
        land_use=_land_use_table(studies) if studies else pd.DataFrame(),
        notes=[*notes, *study_notes],
    )


def summarise_runs(folders: Iterable[str | Path]) -> str:
    """Give the table that a sweep prints when it ends.

    Args:
        folders: As for `compare_runs`.

    Returns:
        The next-place scores as mean ± σ over seeds, beside the baselines, and a note of any runs left out.

    Raises:
        InputError: As for `compare_runs`.
    """
    runs, notes = find_runs(folders)
    return "\n".join([_by_city(_main_scores(_next_place_table(runs))), *notes])


def _main_scores(next_place: pd.DataFrame) -> pd.DataFrame:
    return next_place[[column for column in next_place if column.removesuffix("_std") not in FURTHER_SCORES]]


def _at(metrics: Any, path: Sequence[str | int]) -> Any:
    """A value nested in a run's metrics, or None."""
    for step in path:
        metrics = metrics and (metrics.get(step) if isinstance(metrics, dict) else metrics[step])
    return metrics


def _data_table(runs: Sequence[FinishedRun]) -> pd.DataFrame:
    rows: dict[str, dict[str, object]] = {}
    for run in runs:
        data = run.metrics["data"]
        counts = {name: data[name] for name in ("people", "train_sequences", "train_targets", "places")}
        regions = {f"{size}_regions": count for size, count in data["regions"].items()}
        rows.setdefault(run.city, {"city": run.city}).update(counts | regions)
    return pd.DataFrame(list(rows.values())).sort_values("city", ignore_index=True).convert_dtypes()


def _next_place_table(runs: Sequence[FinishedRun]) -> pd.DataFrame:
    models = [
        {
            **run.metrics,
            **{column: _at(run.metrics, path) for column, path in FURTHER_SCORES.items()},
            "city": run.city,
            "method": run.method,
            "loss": run.metrics[f"{run.metrics['evaluated_on']}_loss"],
        }
        for run in runs
    ]
    baselines = [
        {**scores, "city": run.city, "method": f"({name})"}
        for run in runs
        for name, scores in run.metrics["baselines"].items()
    ]
    ranked = _ranked(_mean_and_std(pd.DataFrame(models), [*NEXT_PLACE_SCORES, *FURTHER_SCORES]), "loss", ascending=True)
    rivals = _once_a_city(pd.DataFrame(baselines), [*NEXT_PLACE_SCORES, "ndcg_at_10"], best_by="acc_at_1")
    main = _main_scores(ranked)
    return pd.concat([main.join(ranked.drop(columns=main.columns)), rivals]).sort_values(
        "city", kind="stable", ignore_index=True
    )


def _studies(runs: Sequence[FinishedRun]) -> tuple[list[tuple[FinishedRun, SavedStudy]], list[str]]:
    """Each run's land-use study, if it has the labels and splits of its city's first."""
    found = [(run, study) for run in runs if (study := load_study(run.folder / IN_RUN)) and study.is_of(run.folder)]
    first = {run.city: study for run, study in reversed(found)}
    alike = [
        (run, study)
        for run, study in found
        if study.splits == first[run.city].splits and study.classes.equals(first[run.city].classes)
    ]
    notes = []
    if missing := len(runs) - len(found):
        notes.append(
            f"Tables 3 and 4 lack {missing} of {len(runs)} runs, which have no land-use study of their embeddings: "
            "train with experiment=paper, or run `hierembed landuse RUN LABELS`."
        )
    if unlike := len(found) - len(alike):
        notes.append(f"Land-use studies left out, with other labels or splits than their city's first: {unlike}.")
    return alike, notes


def _land_use_table(studies: Sequence[tuple[FinishedRun, SavedStudy]]) -> pd.DataFrame:
    scores = pd.concat(
        [study.scores.assign(city=run.city, method=run.method) for run, study in studies], ignore_index=True
    )
    tables = []
    for split, score in (("blocked", "macro_f1"), ("random", "accuracy")):
        rows = scores[scores.split == split]
        probed = _mean_and_std(rows[rows.predictor == "embedding"], LAND_USE_SCORES)
        rivals = rows.assign(method="(" + rows.predictor + ")")[rows.predictor != "embedding"]
        tables.append(_ranked(probed, score, ascending=False).assign(split=split))
        tables.append(_once_a_city(rivals, LAND_USE_SCORES, best_by=score).assign(split=split))
    return pd.concat(tables).sort_values(["split", "city"], kind="stable", ignore_index=True)


def _mean_and_std(rows: pd.DataFrame, scores: Sequence[str]) -> pd.DataFrame:
    groups = rows.reindex(columns=scores).astype(float).groupby([rows.city.to_numpy(), rows.method.to_numpy()])
    columns = {"runs": groups.size().astype("Int64")}
    for score in scores:  # a run without a score, such as one that diverged, must not vanish from the mean
        is_whole = groups[score].count() == groups.size()
        columns |= {score: groups[score].mean().where(is_whole), f"{score}_std": groups[score].std().where(is_whole)}
    return pd.DataFrame(columns).rename_axis(["city", "method"]).reset_index()


def _once_a_city(baselines: pd.DataFrame, scores: Sequence[str], best_by: str) -> pd.DataFrame:
    """Baselines do not change with the method or the seed."""
    rows = baselines.drop_duplicates(["city", "method"]).sort_values(best_by, ascending=False)
    return rows[["city", "method", *(score for score in scores if score in rows)]]


def _ranked(table: pd.DataFrame, score: str, *, ascending: bool) -> pd.DataFrame:
    """Best first within each city, with `p` from Welch's t-test against the next row, as the paper tests neighbours."""
    table = table.sort_values(["city", score], ascending=[True, ascending], ignore_index=True)
    runs = table.runs.astype(float)
    # scipy.stats has this test, but importing it would double the time that `compare` takes.
    own = pd.DataFrame({"mean": table[score], "error": table[f"{score}_std"] ** 2 / runs, "freedom": runs - 1})
    following = own.groupby(table.city).shift(-1)
    error = own.error + following.error
    freedom = error**2 / (own.error**2 / own.freedom + following.error**2 / following.freedom)
    return table.assign(p=2 * stdtr(freedom, -np.abs(own["mean"] - following["mean"]) / error**0.5))


def _by_city(table: pd.DataFrame) -> str:
    """Each city's rows under its name, without the columns that are empty throughout."""
    head, *lines = _printed(table.drop(columns="city").dropna(axis="columns", how="all")).split("\n")
    rows = pd.Series(lines, table.city).groupby(level=0, sort=False)
    return "\n".join("\n  ".join([city, head, *own]) for city, own in rows)


def _printed(table: pd.DataFrame) -> str:
    """The table in left-aligned columns, with each `_std` column joined to its score by ±."""
    columns = [[name, *_cells(table, name)] for name in table if not name.endswith("_std")]
    widths = [max(map(len, column)) for column in columns]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in zip(*columns, strict=True))
    return "\n".join(lines)


def _cells(table: pd.DataFrame, name: str) -> list[str]:
    def cell(value: object, std: float) -> str:
        if pd.isna(value):
            return ""
        if not isinstance(value, float):
            return " ".join(value.split()) if isinstance(value, str) else f"{value:,}"
        digits = ".2g" if name == "p" else ".4f" if name == "loss" else ".3f"
        return f"{value:{digits}}" + ("" if math.isnan(std) else f" ± {std:{digits}}")

    return list(map(cell, table[name], table.get(f"{name}_std", [math.nan] * len(table))))
