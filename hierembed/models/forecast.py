"""Where people are at given times, days or weeks ahead."""

from typing import cast

import numpy as np
import pandas as pd
import torch

from hierembed.data.arrays import Floats, Indices, group_starts
from hierembed.data.clock import DAY_S, local_seconds
from hierembed.data.questions import NO_VISIT, Questions
from hierembed.data.sequences import Sequences
from hierembed.data.threads import in_parts
from hierembed.data.tokens import Tokens
from hierembed.io.errors import InputError
from hierembed.models.hierplus.head import ShortlistTreeHead
from hierembed.models.hierplus.shortlist import squared_km
from hierembed.models.trained import Model
from hierembed.parallel.compiled import compiled
from hierembed.places.scheme import UNKNOWN

_CLOSENESS_KM = 1.0  # a place is worth e^(-distance / this) of another
_SPARE_TIMES = 1.0  # added to a place's expected count in a day; chosen on validation days
_REGULAR_SHARE = 0.95  # of a person's gaps that equal the next: a timetable, not a phone's own rhythm
_MOST_AT_ONCE = 96  # times of one day that are shared out together


def check_forecasts(model: Model) -> float:
    """Check that a model was trained to forecast.

    Args:
        model: The trained model.

    Returns:
        How many days ahead it was trained to see.

    Raises:
        InputError: It was not trained to forecast.
    """
    if model.method.horizon_days is None or not isinstance(model.network.head, ShortlistTreeHead):
        raise InputError("this run predicts next visits; to forecast, train one with experiment=forecast")
    return model.method.horizon_days


def forecast(model: Model, histories: pd.DataFrame, times: pd.DataFrame, whole_days: bool = True) -> pd.DataFrame:
    """Name a place for each row of `times`, from that person's visits before it.

    Args:
        model: The trained model.
        histories: A table as `load_visits` gives it.
        times: `user_id, timestamp`, sorted by person and time. Somebody with no earlier visit gets the place that was
            visited most in training.
        whole_days: Choose a day's places together, so that each appears about as often as it is expected to. Otherwise
            each time gets its likeliest place.

    Returns:
        `times` with `place_id, lon, lat`, and the `probability` of being at that place at that time.
    """
    tokens = model.tokens_of(histories)
    person = histories["user_id"].cat.categories.get_indexer(times["user_id"].cat.categories)[
        times["user_id"].cat.codes
    ]
    at_s = local_seconds(times["timestamp"])
    step = tokens.sequences.last_before(person, at_s)
    asked = np.flatnonzero(step != NO_VISIT)
    asked = asked[np.argsort(step[asked], kind="stable")]
    places, chances = _most_visited(model, len(times))
    if len(asked):
        questions = _questions(tokens.sequences, step[asked], at_s[asked])
        places[asked], chances[asked] = choose_places(model, tokens, questions, whole_days)
    rows, distinct = pd.factorize(places)
    found = tokens.places_of(distinct)
    place_id = pd.Categorical(found.ids)[rows]
    return times.assign(place_id=place_id, lon=found.lon[rows], lat=found.lat[rows], probability=chances)


def _most_visited(model: Model, count: int) -> tuple[Indices, Floats]:
    """The place with the most training visits and its share of them, `count` times."""
    return np.full(count, model.visits.argmax()), np.full(count, model.visits.max() / model.visits.sum(), np.float32)


@torch.inference_mode()
def choose_places(model: Model, tokens: Tokens, questions: Questions, whole_days: bool) -> tuple[Indices, Floats]:
    """Choose a place for each question from its shortlist.

    Args:
        model: The trained model.
        tokens: The visits, in the terms of the model's vocabulary.
        questions: What is to be predicted, and from which visits.
        whole_days: Whether to choose a day's places together, as in `forecast`.

    Returns:
        The places, numbered as in `tokens.place`, and their probabilities.
    """
    head = cast(ShortlistTreeHead, model.network.head)
    places, chances = _most_visited(model, len(questions.step))
    xyz_km = (model.vocabulary.places + tokens.unseen).xyz_km()
    paths = torch.from_numpy(head.softmax.tree.paths)
    for batch in model.batches(tokens, questions):
        choice = head.choose(model.network(batch), batch)
        numbers, starts, listed = (batch[name].numpy(force=True) for name in ("numbers", "starts", "candidates"))
        day = questions.at_s[numbers] // DAY_S if whole_days else numbers
        days = group_starts(questions.step[numbers], day)
        shares = choice.listed.exp().numpy(force=True)
        (chosen,) = in_parts(
            lambda part: [_share_out(days[part.start : part.stop + 1], starts, listed, shares, xyz_km, whole_days)],  # noqa: B023
            len(days) - 1,
        )
        targets = torch.from_numpy(np.where(chosen == UNKNOWN, places[numbers], chosen))
        known = targets < len(paths)
        answered = {"targets": targets, "known": known, "target_paths": paths[targets * known].long() * known[:, None]}
        batch |= {name: each.to(choice.listed.device) for name, each in answered.items()}
        places[numbers], chances[numbers] = targets.numpy(), head.log_chances(choice, batch).exp().numpy(force=True)
    return places, chances


def _questions(sequences: Sequences, step: Indices, at_s: Indices) -> Questions:
    """Phones report more often on the move, so the gaps between asked times tell something, unless they are regular."""
    is_first = np.diff(sequences.person[step], prepend=-1) != 0
    before_s = np.where(is_first, np.nan, np.diff(at_s, prepend=0))
    after_s = np.append(before_s[1:], np.nan)
    person = np.cumsum(is_first) - 1
    same_gaps, times = np.bincount(person, before_s == after_s), np.bincount(person)
    before_s = np.fmin(before_s, at_s - sequences.local_s[step])
    is_regular = ((same_gaps >= _REGULAR_SHARE * (times - 2)) & (times > 2))[person]
    before_s[is_regular] = after_s[is_regular] = np.nan
    return Questions(step, np.full(len(step), NO_VISIT), at_s.astype(np.float64), before_s, after_s)


@compiled(nogil=True, fastmath=True)
def _share_out(
    days: Indices, starts: Indices, listed: Indices, shares: Floats, xyz_km: Floats, together: bool
) -> Indices:
    """Choose a place for each question of some days. Day `i` has questions `days[i]:days[i + 1]`, with one shortlist.

    A place is worth its own probability and some of its neighbours'. The best pair of time and place is settled
    first, then the next best, and a place loses worth as it comes to fill more of the day than it is expected to.
    """
    chosen, closeness, places = np.full(days[-1] - days[0], UNKNOWN), np.zeros((0, 0), np.float32), listed[:0]
    for day in range(len(days) - 1):
        for first in range(days[day], days[day + 1], _MOST_AT_ONCE):
            times, count = min(_MOST_AT_ONCE, days[day + 1] - first), starts[first + 1] - starts[first]
            if count == 0:
                continue
            if not np.array_equal(places, listed[starts[first] : starts[first + 1]]):
                places = listed[starts[first] : starts[first + 1]]
                closeness = _closeness(xyz_km[places]) if together else np.eye(count, dtype=np.float32)
            worth = np.zeros((times, count), np.float32)
            for time in range(times):
                for other in range(count):
                    share = shares[starts[first + time] + other]
                    for place in range(count):
                        worth[time, place] += share * closeness[other, place]
            expected, used = worth.sum(0) + np.float32(_SPARE_TIMES), np.zeros(count, np.float32)
            best_times = np.array([worth[:, place].argmax() for place in range(count)])
            for _ in range(times):
                best, most = 0, -1.0
                for place in range(count):
                    left = worth[best_times[place], place] / (1 + (used[place] / expected[place]) ** 2)
                    best, most = (place, left) if left > most else (best, most)
                settled = best_times[best]
                chosen[first - days[0] + settled], worth[settled] = places[best], -1
                for place in range(count):
                    used[place] += closeness[best, place]
                    if best_times[place] == settled:
                        best_times[place] = worth[:, place].argmax()
    return chosen


@compiled(fastmath=True)
def _closeness(xyz_km: Floats) -> Floats:
    closeness = np.empty((len(xyz_km), len(xyz_km)), np.float32)
    for one in range(len(xyz_km)):
        for other in range(len(xyz_km)):
            closeness[one, other] = np.exp(-np.sqrt(squared_km(xyz_km, one, other)) / _CLOSENESS_KM)
    return closeness
