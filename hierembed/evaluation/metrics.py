"""Scores from ranks, which start at 1 and are infinite for a target that was not found."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Ranks = NDArray[np.floating[Any]]

_Z_95 = 1.96
_CALIBRATION_BINS = 10


def gains(ranks: Ranks) -> dict[str, NDArray[np.float64]]:
    """Work out what each target adds to each score.

    Args:
        ranks: Each target's rank.

    Returns:
        An array for each of accuracy at 1, 5 and 10, reciprocal rank, and NDCG at 5 and 10.
    """
    ranks = ranks.astype(np.float64)
    hits = {k: (ranks <= k).astype(np.float64) for k in (1, 5, 10)}
    discounted = {f"ndcg_at_{k}": hits[k] / np.log2(1 + ranks) for k in (5, 10)}
    return {**{f"acc_at_{k}": each for k, each in hits.items()}, "mrr": 1 / ranks, **discounted}


def rank_scores(ranks: Ranks) -> dict[str, float]:
    """Score some targets.

    Args:
        ranks: Each target's rank.

    Returns:
        The mean of each of the `gains`.
    """
    return {name: float(each.mean()) for name, each in gains(ranks).items()}


def intervals(ranks: Ranks, person: NDArray[np.integer[Any]]) -> dict[str, list[float] | None]:
    """Tell where each score would lie, 95 times in 100, had other people been drawn.

    A person's targets are alike, so the standard error is that of a mean over clusters, one for each person.

    Args:
        ranks: Each target's rank.
        person: Each target's person.

    Returns:
        The two ends for each score, or `None` with only one person.
    """
    people, person = np.unique(person, return_inverse=True)
    found: dict[str, list[float] | None] = dict.fromkeys(gains(ranks[:0]))
    for name, values in gains(ranks).items() if len(people) > 1 else ():
        surplus = np.bincount(person, values - values.mean())
        error = np.sqrt((surplus**2).sum() * len(people) / (len(people) - 1)) / len(values)
        found[name] = np.clip(values.mean() + _Z_95 * error * np.array([-1, 1]), 0, 1).tolist()
    return found


def calibration_error(confidence: NDArray[np.floating[Any]], ranks: Ranks) -> float:
    """Measure how far the first guess's probability lies from its accuracy.

    Args:
        confidence: The probability of each target's first guess.
        ranks: Each target's rank.

    Returns:
        The expected calibration error, over ten bins.
    """
    confidence = np.nan_to_num(confidence)
    band = np.minimum(confidence * _CALIBRATION_BINS, _CALIBRATION_BINS - 1).astype(int)
    return float(np.abs(np.bincount(band, confidence - (ranks == 1))).sum() / len(ranks))
