"""The likeliest next places of each person, as a table."""

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray

from hierembed.data.arrays import Indices
from hierembed.data.clock import HOUR_S, local_seconds
from hierembed.data.questions import NO_VISIT, Questions
from hierembed.data.tokens import Tokens
from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError
from hierembed.models.trained import Model
from hierembed.places.scheme import UNKNOWN

_USUAL_MOVE_M = 1_000
_DEGREE_M = 111_195
_MOST_NEARBY = 200


@torch.inference_mode()
def predict_next(model: Model, histories: pd.DataFrame, k: int, times: pd.DataFrame | None = None) -> pd.DataFrame:
    """List the `k` likeliest places after each person's last visit.

    Args:
        model: The trained model.
        histories: A table as `load_visits` gives it.
        k: How many places to list.
        times: `user_id, timestamp` of each person's next visit, as `read_times` gives it. Those whom it does not name
            are answered without a time.

    Returns:
        `user_id, rank, place_id, lon, lat, probability`, sorted by person and rank.

    Raises:
        InputError: The model cannot use times, or the times do not fit the histories.
    """
    tokens = model.tokens_of(histories)
    sequences, steps = tokens.sequences, tokens.sequences.last_steps()
    user_ids, unknown = histories["user_id"].cat.categories[sequences.person[steps]], np.full(len(steps), np.nan)
    at_s = unknown if times is None else _next_times(model, times, user_ids, sequences.local_s[steps])
    questions = Questions(steps, np.full(len(steps), NO_VISIT), at_s, at_s - sequences.local_s[steps], unknown)
    parts = []
    for batch in model.batches(tokens, questions):
        places, chances = (each.numpy(force=True) for each in model.network.top(batch, k))
        row, column = np.nonzero(chances)
        parts.append((batch["numbers"].numpy(force=True)[row], places[row, column], chances[row, column]))
    people, places, chances = map(np.concatenate, zip(*parts, strict=True))
    table = pd.DataFrame({"person": people, **tokens.places_of(places).columns(), "probability": chances})
    table = _filled_with_nearby(model, tokens, steps, table, k).sort_values("person", kind="stable", ignore_index=True)
    table.insert(0, "rank", table.groupby("person").cumcount() + 1)
    table.insert(0, "user_id", user_ids[table.pop("person")])
    return table


def chance_of_unseen(model: Model, away_m: NDArray[np.float64]) -> NDArray[np.float64]:
    """Estimate the probability of going next to one particular place that training never saw.

    The share of visits that go to unseen places is estimated from those visited once in training (Good–Turing). It is
    spread over the ground with a density that falls with the cube of the distance.

    Args:
        model: The trained model.
        away_m: How far each such place lies from the current one.

    Returns:
        The probability of each.
    """
    share = ((model.visits == 1).sum() + 1) / (model.visits.sum() + 1)
    density = _USUAL_MOVE_M / (2 * np.pi * (away_m**2 + _USUAL_MOVE_M**2) ** 1.5)
    return np.asarray(share * np.minimum(density * model.vocabulary.scheme.size_m**2, 1))


def _next_times(model: Model, times: pd.DataFrame, user_ids: pd.Index, last_s: Indices) -> NDArray[np.float64]:
    if not model.method.reads_time:
        raise InputError("this run was not trained to use the time of a visit; train with method.time_given=0.5")
    if (repeated := times["user_id"].duplicated()).any():
        raise InputError(f"{times['user_id'][repeated].iloc[0]!r} has several next times; `forecast` takes many")
    at_s = pd.Series(local_seconds(times["timestamp"]), times["user_id"].astype(str)).reindex(user_ids).to_numpy(float)
    if np.isnan(at_s).all():
        raise InputError("the times name nobody who is in the histories")
    if (early := at_s < last_s - HOUR_S).any():  # an hour repeats when the clocks go back
        raise InputError(f"the next time of {user_ids[early][0]!r} lies before their last visit; check the time zones")
    return np.asarray(at_s)


def _filled_with_nearby(model: Model, tokens: Tokens, steps: Indices, table: pd.DataFrame, k: int) -> pd.DataFrame:
    """Somebody far from every known place has only their own to list. The cells around them fill the list."""
    scheme, listed = model.vocabulary.scheme, np.bincount(table["person"], minlength=len(steps))
    people = np.flatnonzero(tokens.is_abroad[tokens.place[steps]] & (listed < k))
    if scheme.columns or not len(people):
        return table
    here, reach = tokens.places_of(tokens.place[steps[people]]), int(np.sqrt(min(k, _MOST_NEARBY))) + 1
    east, north = np.indices((2 * reach + 1,) * 2).reshape(2, -1) - reach
    lat = np.clip(here.lat[:, None] + north * scheme.size_m / _DEGREE_M, -90, 90)
    lon = here.lon[:, None] + east * scheme.size_m / _DEGREE_M / np.cos(np.radians(here.lat[:, None]))
    rows, around = scheme.locate(pd.DataFrame({"lon": (lon.ravel() + 180) % 360 - 180, "lat": lat.ravel()}))
    owner = np.repeat(np.arange(len(people)), len(east))[rows != UNKNOWN]
    around, here = around[rows[rows != UNKNOWN]], here[owner]
    chances = chance_of_unseen(model, distance_m(here.lon, here.lat, around.lon, around.lat))
    least = table.groupby("person")["probability"].min().reindex(people[owner], fill_value=1).to_numpy()
    nearby = pd.DataFrame({"person": people[owner], **around.columns(), "probability": chances})[around.ids != here.ids]
    nearby = nearby.sort_values("probability", ascending=False, kind="stable")
    nearby["probability"] = np.minimum(nearby["probability"], least[nearby.index]).astype(np.float32)
    return pd.concat([table, nearby]).drop_duplicates(["person", "place_id"]).groupby("person").head(k)
