"""Scoring guessed classes against true ones, over all places and over the least visited."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.land_use.probe import Classes

SCORES = ("macro_f1", "accuracy", "rural_macro_f1", "rural_accuracy")
RURAL_SHARE = 0.3
UNTESTED = -1


def least_visited(visits: NDArray[np.int64], seed: int) -> NDArray[np.bool_]:
    """Exactly the lowest 30%. Many places tie at one visit, so lots decide, drawn apart from those of the splits."""
    order = np.lexsort([np.random.default_rng([seed, 1]).random(len(visits)), visits])
    return np.asarray(np.argsort(order) < RURAL_SHARE * len(visits))


def score_table(truth: Classes, guesses: dict[tuple[str, str], Classes], rural: NDArray[np.bool_]) -> pd.DataFrame:
    """A row for each (split, predictor) in `guesses`, over the places that it tested."""

    def scored(guess: Classes, among: NDArray[np.bool_]) -> list[float]:
        matrix = confusion(truth[among], guess[among], int(truth.max()) + 1)
        return [macro_f1(matrix), accuracy(matrix)] if among.any() else [np.nan, np.nan]

    rows = [
        [*names, *scored(guess, guess != UNTESTED), *scored(guess, (guess != UNTESTED) & rural)]
        for names, guess in guesses.items()
    ]
    return pd.DataFrame(rows, columns=["split", "predictor", *SCORES])


def confusion(truth: Classes, guess: Classes, count: int) -> NDArray[np.intp]:
    """Places by true class (rows) and guessed class (columns)."""
    return np.bincount(truth * count + guess, minlength=count**2).reshape(count, count)


def accuracy(matrix: NDArray[np.intp]) -> float:
    return float(matrix.trace() / matrix.sum())


def macro_f1(matrix: NDArray[np.intp]) -> float:
    """The mean F1 of the classes that occur or are guessed, as in scikit-learn."""
    mentions = matrix.sum(0) + matrix.sum(1)
    return float(np.mean(2 * matrix.diagonal()[mentions > 0] / mentions[mentions > 0]))
