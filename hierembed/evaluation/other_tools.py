"""Score another tool's predictions on a run's targets, the visits that the run itself had to guess."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hierembed.data.clock import local_seconds
from hierembed.evaluation.metrics import intervals, rank_scores
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_table, read_times
from hierembed.io.sources import Source
from hierembed.io.values import to_numbers
from hierembed.places.scheme import Scheme

_VISIT = ["user_id", "at_s"]  # the columns that say which visit a guess is for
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
        InputError: The file lacks a column, has a rank that is not 1 or more, or matches no target's time or place.
    """
    guesses, source = _read_guesses(predictions, scheme, timezone)
    local_s = local_seconds(targets["timestamp"]).astype(float)
    targets = targets[["user_id", "place_id"]].astype(str).assign(at_s=local_s)
    for column in ("user_id", "place_id"):  # ids that have been through a float, as a column with a gap does in pandas
        ids = guesses[column]
        guesses[column] = ids.where(ids.isin(targets[column].unique()), ids.str.removesuffix(".0"))
    answered = len(targets.merge(guesses[_VISIT].drop_duplicates()))
    if not answered:
        raise InputError(f"{source}: no user_id and timestamp match a target; `evaluate --per-visit` lists them")
    if not guesses["place_id"].isin(targets["place_id"].unique()).any():
        causes = "give the run's own place ids, or see that lon and lat are not swapped"
        raise InputError(f"{source}: no guess is a place that any target went to; {causes}")
    ranks = _ranks(targets, guesses)
    by_person = intervals(ranks, pd.factorize(targets["user_id"])[0])
    return {**rank_scores(ranks), "intervals": by_person, "targets": len(targets), "answered": answered}


def _read_guesses(predictions: Source, scheme: Scheme, timezone: str | None) -> tuple[pd.DataFrame, str]:
    """`user_id, at_s, rank, place_id` of each guess, and the source's name. A guess at no place is a miss."""
    guesses, ledger = read_table(predictions, _NAMES, optional=("place_id", "lon", "lat"))
    by_position = {"lon", "lat"} <= set(guesses) and not scheme.columns
    if not by_position and "place_id" not in guesses:
        wanted = "place_id" if scheme.columns else "place_id, or lon and lat"
        raise InputError(f"{ledger.source}: needs a column {wanted}")
    guesses = guesses.reindex(columns=list(_NAMES)).astype({"place_id": "str"})
    if by_position:
        located = guesses[guesses["lon"].abs().le(180) & guesses["lat"].abs().le(90)]
        rows, places = scheme.locate(located)
        guesses.loc[located.index, "place_id"] = pd.Series(places.ids).reindex(rows).to_numpy()
    ranks = pd.Series(to_numbers(pa.array(guesses["rank"].to_numpy(object), pa.string(), from_pandas=True)))
    if len(wrong := guesses["rank"][~ranks.between(1, np.inf, "left").to_numpy()].fillna("")):
        raise InputError(f"{ledger.source}: every rank must be a number from 1, and one is {wrong.iloc[0]!r}")
    at_s = _local_seconds(guesses["timestamp"], ReadOptions(timezone=timezone))
    return guesses.assign(rank=ranks.to_numpy(), at_s=at_s), ledger.source


def _ranks(targets: pd.DataFrame, guesses: pd.DataFrame) -> NDArray[np.float64]:
    """The rank that each target's place was given, or infinity. Tied guesses take the worst of their ranks.

    Two targets of one person at one time cannot be told apart, so they share their guesses, with room for two a rank.
    """
    guesses = guesses.sort_values("rank").drop_duplicates([*_VISIT, "place_id"])
    guesses = guesses.assign(position=guesses.groupby(_VISIT)["rank"].rank(method="max"))
    found = targets.merge(guesses[[*_VISIT, "place_id", "rank", "position"]], how="left")
    sharing = found.groupby(_VISIT)["user_id"].transform("size")
    return np.asarray(np.maximum(found["rank"], np.ceil(found["position"] / sharing)).fillna(np.inf))


def _local_seconds(texts: pd.Series, options: ReadOptions) -> pd.Series:
    """Read times as the visits' were, by giving each distinct text to the reader as a person of its own."""
    distinct = texts.dropna().unique()
    times, _ = read_times(pd.DataFrame({"user_id": np.arange(len(distinct)), "timestamp": distinct}), options)
    return texts.map(pd.Series(local_seconds(times["timestamp"]), distinct[times["user_id"].astype(int)], float))
