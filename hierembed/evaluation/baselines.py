"""Predictors that only count. Each ranks every known place but the current one, and breaks ties by popularity."""

import numpy as np
from numpy.typing import NDArray

from hierembed.data.candidates import MEMORY_VISITS
from hierembed.data.crowd import Crowd
from hierembed.data.tokens import Tokens
from hierembed.parallel.compiled import compiled

Indices = NDArray[np.int64]

# What a place gains from: each own visit; each own move to it from here; everybody's moves to it from here.
_WEIGHTS = {"popularity": (0.0, 0.0, 0.0), "counting": (1.0, 0.0, 0.0), "markov": (1e-6, 1.0, 1e-3)}
_FADE = 0.98  # an own visit counts this much less for every later one


def baseline_ranks(tokens: Tokens, steps: Indices, crowd: Crowd, visits: Indices) -> dict[str, NDArray[np.float64]]:
    """Each baseline's rank of each step's target, given the training `visits` of each place. Unseen: infinity."""
    standing = np.empty(len(visits), np.int64)
    standing[np.argsort(-visits, kind="stable")] = np.arange(len(visits))
    position = tokens.sequences.position
    return {name: _ranks(tokens.place, position, steps, crowd, standing, each) for name, each in _WEIGHTS.items()}


@compiled
def _ranks(
    place: NDArray[np.int32],
    position: NDArray[np.int32],
    steps: Indices,
    crowd: Crowd,
    standing: Indices,
    weights: tuple[float, float, float],
) -> NDArray[np.float64]:
    per_visit, per_move, per_mover = weights
    known = len(standing)
    ranks, score, scored = np.full(len(steps), np.inf), np.zeros(known), np.empty(known, np.int64)
    for n, step in enumerate(steps):
        here, target, count, worth = place[step], place[step + 1], 0, 1.0
        if target >= known:
            continue
        first = step - min(position[step], MEMORY_VISITS - 1) * (per_visit > 0)
        for visit in range(step - 1, first - 1, -1):
            worth *= _FADE
            if place[visit] < known and place[visit] != here:
                moved = visit > first and place[visit - 1] == here
                count = _add(score, scored, count, place[visit], worth * (per_visit + per_move * moved))
        if per_mover > 0 and here < known:
            for move in range(crowd.starts[here], crowd.starts[here + 1]):
                count = _add(score, scored, count, crowd.next_place[move], per_mover * crowd.movers[move])
        mine = score[target]
        ranks[n] = 1 if mine > 0 else 1 + standing[target] - (here < known and standing[here] < standing[target])
        for other in scored[:count]:
            more_popular = standing[other] < standing[target]
            ranks[n] += (score[other] > mine or (score[other] == mine and more_popular)) - (mine == 0 and more_popular)
            score[other] = 0
    return ranks


@compiled(inline="always")
def _add(score: NDArray[np.float64], scored: Indices, count: int, place: int, gain: float) -> int:
    if score[place] == 0:
        scored[count] = place
        count += 1
    score[place] += gain
    return count
