"""Score another tool's predictions on the targets that a run was scored on."""

from typing import Any

import numpy as np
import pandas as pd

from hierembed.data.clock import local_seconds
from hierembed.evaluation.metrics import intervals, rank_scores
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_table, read_times
from hierembed.io.sources import Source
from hierembed.places.scheme import Scheme

_NAMES = {
    "user_id": ("user_id", "uid", "user"),
    "timestamp": ("timestamp", "started_at", "time", "datetime"),
    "rank": ("rank",),
    "place_id": ("place_id", "venue_id", "poi_id"),
    "lon": ("lon", "lng", "longitude"),
    "lat": ("lat", "latitude"),
}


def score_predictions(
    targets: pd.DataFrame, predictions: Source, scheme: Scheme, timezone: str | None
) -> dict[str, Any]:
    """Score a file of ranked guesses. A target that it does not answer is a miss, and tied guesses rank behind.

    Args:
        targets: `user_id, timestamp, place_id` of each target, as `Answers.per_visit` gives them.
        predictions: `user_id`, the target's `timestamp`, `rank` from 1, and either `lon, lat` or `place_id`.
        scheme: Turns a guess's position into a place.
        timezone: The local zone.

    Returns:
        The scores with their intervals, and the numbers of `targets` and of those `answered`.

    Raises:
        InputError: The file lacks a column, has a rank that is not 1 or more, or answers no target.
    """
    guesses, ledger = read_table(predictions, _NAMES, optional=("place_id", "lon", "lat"))
    if {"lon", "lat"} <= set(guesses) and not scheme.columns and guesses[["lon", "lat"]].notna().all(axis=None):
        rows, places = scheme.locate(guesses)
        guesses["place_id"] = pd.Series(places.ids).reindex(rows).to_numpy()
    if "place_id" not in guesses:
        raise InputError(f"{ledger.source}: needs a column place_id" + ", or lon and lat" * (not scheme.columns))
    guesses["rank"] = pd.to_numeric(guesses["rank"], errors="coerce")
    if not (guesses["rank"] >= 1).all():
        raise InputError(f"{ledger.source}: every rank must be a number from 1")
    guesses["at_s"] = _local_seconds(guesses["timestamp"], ReadOptions(timezone=timezone))
    keys = ["user_id", "at_s"]
    guesses = guesses.sort_values("rank").drop_duplicates([*keys, "place_id"])
    guesses["rank"] = np.maximum(guesses["rank"], guesses.groupby(keys)["rank"].rank(method="max"))
    targets = (
        targets[["user_id", "place_id"]].astype(str).assign(at_s=local_seconds(targets["timestamp"]).astype(float))
    )
    answered = len(targets.merge(guesses[keys].drop_duplicates()))
    if not answered:
        raise InputError(f"{ledger.source}: no user_id and timestamp match a target; `evaluate --per-visit` lists them")
    ranks = targets.merge(guesses[[*keys, "place_id", "rank"]], how="left")["rank"].fillna(np.inf).to_numpy()
    by_person = intervals(ranks, pd.factorize(targets["user_id"])[0])
    return {**rank_scores(ranks), "intervals": by_person, "targets": len(targets), "answered": answered}


def _local_seconds(texts: pd.Series, options: ReadOptions) -> pd.Series:
    """Read times as the visits' were, by giving each distinct text to the reader as a person of its own."""
    distinct = texts.dropna().unique()
    times, _ = read_times(pd.DataFrame({"user_id": np.arange(len(distinct)), "timestamp": distinct}), options)
    return texts.map(pd.Series(local_seconds(times["timestamp"]), distinct[times["user_id"].astype(int)], float))
