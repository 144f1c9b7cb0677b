"""Predictors that only count. Each ranks the known places and the person's own, and breaks ties by popularity."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Indices
from hierembed.data.clock import WEEKEND_FROM_HOUR
from hierembed.data.crowd import Crowd
from hierembed.data.questions import Questions
from hierembed.data.tokens import Tokens
from hierembed.models.method import MEMORY_VISITS
from hierembed.parallel.compiled import compiled


class Rule(NamedTuple):
    """What a place gains from each of the person's visits to it, and from other people."""

    per_visit: float = 0.0
    per_move: float = 0.0  # more, if the visit followed the current place
    per_mover: float = 0.0  # for each person who went there from the current place
    per_hour: float = 0.0  # more, if the visit was at the asked hour; a thousandth of it on another kind of day
    fade: float = 0.98  # a visit counts this much less for every later one


RULES = {
    "popularity": Rule(),
    "counting": Rule(per_visit=1.0),
    "habit": Rule(per_visit=1.0, per_move=4.0),
    "markov": Rule(per_visit=1e-6, per_move=1.0, per_mover=1e-3),
}
TIMED_RULES = {"usual_place": Rule(per_visit=1e-6, per_hour=1.0, fade=1.0)}


def baseline_ranks(
    tokens: Tokens, questions: Questions, crowd: Crowd, visits: Indices
) -> dict[str, NDArray[np.float64]]:
    """Rank each question's answer by every rule; by those that need its time, too, if all times are given.

    Args:
        tokens: The visits, in the terms of the model's vocabulary.
        questions: What is to be predicted, and from which visits.
        crowd: Everybody's counts of visitors and moves in training.
        visits: The number of training visits to each known place.

    Returns:
        The ranks by rule. A place that is neither known nor the person's own has an infinite rank.
    """
    sequences, standing = tokens.sequences, np.arange(len(visits) + len(tokens.unseen))
    standing[np.argsort(-visits, kind="stable")] = np.arange(len(visits))
    rules = RULES if np.isnan(questions.at_s).any() else RULES | TIMED_RULES
    history, merged = (tokens.place, sequences.position, sequences.hour_of_week), sequences.scheme.merge_repeats
    return {name: _ranks(*history, questions, merged, crowd, standing, rule) for name, rule in rules.items()}


@compiled
def _ranks(
    place: NDArray[np.int32],
    position: NDArray[np.int32],
    hour: NDArray[np.int16],
    questions: Questions,
    merged: bool,
    crowd: Crowd,
    standing: Indices,
    rule: Rule,
) -> NDArray[np.float64]:
    known, ranks = len(crowd.visitors), np.full(len(questions.step), np.inf)
    score, scored = np.zeros(len(standing)), np.empty(len(standing), np.int64)
    for n, step in enumerate(questions.step):
        here, target, asked_hour = place[step], place[questions.answer[n]], hour[questions.answer[n]]
        excluded, count, worth = here if merged else -1, 0, 1.0
        first = step - min(position[step], MEMORY_VISITS - 1)
        for visit in range(step, first - 1 if rule.per_visit else step, -1):
            gain = rule.per_visit + rule.per_move * (visit > first and place[visit - 1] == here)
            if rule.per_hour and hour[visit] % 24 == asked_hour % 24:
                gain += rule.per_hour * (
                    1 if (hour[visit] >= WEEKEND_FROM_HOUR) == (asked_hour >= WEEKEND_FROM_HOUR) else 1e-3
                )
            if place[visit] != excluded:
                count = _add(score, scored, count, place[visit], worth * gain)
            worth *= rule.fade
        if rule.per_mover > 0 and here < known:
            for move in range(crowd.starts[here], crowd.starts[here + 1]):
                count = _add(score, scored, count, crowd.next_place[move], rule.per_mover * crowd.movers[move])
        own = score[target]
        if own > 0:
            ranks[n] = 1
        elif target < known:  # behind all that have a score, and all that are more popular
            ranks[n] = 1 + standing[target] - (excluded >= 0 and standing[excluded] < standing[target])
        for other in scored[:count]:
            more_popular = standing[other] < standing[target]
            ranks[n] += (score[other] > own or (score[other] == own and more_popular)) - (own == 0 and more_popular)
            score[other] = 0
    return ranks


@compiled(inline="always")
def _add(score: NDArray[np.float64], scored: Indices, count: int, place: int, gain: float) -> int:
    if score[place] == 0:
        scored[count] = place
        count += 1
    score[place] += gain
    return count
