"""Scoring guessed classes against true ones, over all places and over the least visited."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.land_use.probe import Classes

SCORES = ("macro_f1", "accuracy", "rural_macro_f1", "rural_accuracy")
RURAL_SHARE = 0.3
UNTESTED = -1


def least_visited(visits: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Mark the 30% of places that the paper calls rural.

    Args:
        visits: The number of visits to each place.
        seed: Fixes the lots that decide among places with equally many. They are drawn apart from the splits.

    Returns:
        True for exactly the 30% with the fewest visits.
    """
    order = np.lexsort([np.random.default_rng([seed, 1]).random(len(visits)), visits])
    return np.asarray(np.argsort(order) < RURAL_SHARE * len(visits))


def score_table(truth: Classes, guesses: dict[tuple[str, str], Classes], rural: NDArray[np.bool_]) -> pd.DataFrame:
    """Score each predictor on each split, over the places that it tested.

    Args:
        truth: The class of each labelled place.
        guesses: By split and predictor, the guess for each of those places, or `UNTESTED`.
        rural: Marks the least visited of them.

    Returns:
        A row for each entry of `guesses`: `split`, `predictor` and the `SCORES`.
    """

    def scored(guess: Classes, among: NDArray[np.bool_]) -> list[float]:
        matrix = confusion(truth[among], guess[among], int(truth.max()) + 1)
        return [macro_f1(matrix), accuracy(matrix)] if among.any() else [np.nan, np.nan]

    rows = [
        [*names, *scored(guess, guess != UNTESTED), *scored(guess, (guess != UNTESTED) & rural)]
        for names, guess in guesses.items()
    ]
    return pd.DataFrame(rows, columns=["split", "predictor", *SCORES])


def confusion(truth: Classes, guess: Classes, count: int) -> NDArray[np.intp]:
    """Count places by `truth` (rows) and by `guess` (columns), both of which number `count` classes from 0."""
    return np.bincount(truth * count + guess, minlength=count**2).reshape(count, count)


def accuracy(matrix: NDArray[np.intp]) -> float:
    """Give the share of right guesses in a confusion `matrix`."""
    return float(matrix.trace() / matrix.sum())


def macro_f1(matrix: NDArray[np.intp]) -> float:
    """Give the mean F1 of the classes that occur or are guessed in a confusion `matrix`, as scikit-learn does."""
    mentions = matrix.sum(0) + matrix.sum(1)
    return float(np.mean(2 * matrix.diagonal()[mentions > 0] / mentions[mentions > 0]))
