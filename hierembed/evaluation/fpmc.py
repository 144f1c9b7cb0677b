"""FPMC, the factorised personalised Markov chain of Rendle et al. (2010): the field's usual learned baseline.

A place's score is person · place + current place · place, in two separate spaces, trained by pairwise ranking.
"""

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Floats, Indices
from hierembed.data.questions import Questions
from hierembed.data.sequences import TRAIN
from hierembed.data.tokens import Tokens
from hierembed.parallel.compiled import compiled

_WIDTH, _EPOCHS, _RATE, _DECAY, _FIRST_SPREAD = 64, 60, 0.05, 0.01, 0.05  # usual values, not tuned
_MOST_STEPS, _MOST_SCORES = 500_000, 1_000_000_000  # beyond these it would take longer than training the model
_QUESTIONS_AT_ONCE = 1_024


def fpmc_ranks(tokens: Tokens, questions: Questions) -> NDArray[np.float64] | None:
    """Train FPMC on the training visits, and rank each question's answer. Ties rank behind.

    Args:
        tokens: The visits, in the terms of the model's vocabulary.
        questions: What is to be predicted, and from which visits.

    Returns:
        The ranks, infinite for unseen places. `None` if the visits are too many, or if answers are among its training.
    """
    sequences, known = tokens.sequences, tokens.known_places
    place = np.minimum(tokens.place, known)  # unseen places share a row that stays zero
    steps = sequences.steps_to(TRAIN)
    steps = steps[(place[steps] < known) & (place[steps + 1] < known) & (sequences.split[steps] == TRAIN)]
    too_large = len(steps) > _MOST_STEPS or len(questions.step) * known > _MOST_SCORES
    if too_large or not len(steps) or (sequences.split[questions.answer] == TRAIN).any():
        return None
    rng, sizes = np.random.default_rng(0), (sequences.person[-1] + 1, known + 1, known, known)
    people, origins, *targets = (_FIRST_SPREAD * rng.standard_normal((size, _WIDTH), np.float32) for size in sizes)
    origins[known], destinations = 0, np.hstack(targets)
    for _ in range(_EPOCHS):
        order, rivals = rng.permutation(steps), rng.integers(known, size=len(steps))
        _train_epoch(people, origins, destinations, sequences.person[order], place[order], place[order + 1], rivals)
    ranks = np.empty(len(questions.step))
    for first in range(0, len(ranks), _QUESTIONS_AT_ONCE):
        step, answer = questions.take(slice(first, first + _QUESTIONS_AT_ONCE))[:2]
        scores = np.hstack([people[sequences.person[step]], origins[place[step]]]) @ destinations.T
        if sequences.scheme.merge_repeats:
            scores[np.arange(known) == place[step, None]] = -np.inf
        reached = scores >= np.take_along_axis(scores, np.minimum(place[answer, None], known - 1), 1)
        ranks[first : first + len(step)] = np.where(place[answer] < known, reached.sum(1), np.inf)
    return ranks


@compiled(fastmath=True)
def _train_epoch(
    people: Floats,
    origins: Floats,
    destinations: Floats,
    person: NDArray[np.int32],
    here: NDArray[np.int32],
    there: NDArray[np.int32],
    rivals: Indices,
) -> None:
    """One step of stochastic gradient ascent for each move, against one random rival place."""
    rate, kept = np.float32(_RATE), np.float32(1 - _RATE * _DECAY)
    context = np.empty(2 * _WIDTH, np.float32)
    for move in range(len(person)):
        who, origin = people[person[move]], origins[here[move]]
        chosen, rival, margin = destinations[there[move]], destinations[rivals[move]], np.float32(0)
        for at in range(_WIDTH):
            context[at], context[_WIDTH + at] = who[at], origin[at]
        for at in range(2 * _WIDTH):
            margin += context[at] * (chosen[at] - rival[at])
        pull = np.float32(rate / (1 + np.exp(np.minimum(margin, 30))))
        for at in range(_WIDTH):
            who[at] = kept * who[at] + pull * (chosen[at] - rival[at])
            origin[at] = kept * origin[at] + pull * (chosen[_WIDTH + at] - rival[_WIDTH + at])
        for at in range(2 * _WIDTH):
            chosen[at] = kept * chosen[at] + pull * context[at]
        for at in range(2 * _WIDTH):
            rival[at] = kept * rival[at] - pull * context[at]
