"""Steps that every kind of label goes through: dropping rows, settling on one spelling, and voting."""

import unicodedata

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hierembed.io.ledger import Ledger


def kept(table: pd.DataFrame, usable: ArrayLike, reason: str, ledger: Ledger) -> pd.DataFrame:
    """Drop the rows that cannot be used, and count them.

    Args:
        table: The rows.
        usable: True for each row to keep.
        reason: What is wrong with the others.
        ledger: Counts them under that reason.

    Returns:
        The rows that are kept.
    """
    rows = table[np.asarray(usable, bool)]
    ledger.drop(reason, len(table) - len(rows))
    return rows


def one_spelling(labels: pd.Series, ledger: Ledger) -> pd.Series:
    """Make one class of labels that differ only in case, character width, spacing or a final full stop.

    Args:
        labels: The labels as they were written.
        ledger: Counts those that are changed.

    Returns:
        Each label in the commonest spelling of its class.
    """
    spellings = labels.value_counts().sort_index().sort_values(ascending=False, kind="stable").index.to_series()
    plain = spellings.map(lambda text: " ".join(unicodedata.normalize("NFKC", text).casefold().rstrip(".。").split()))
    usual = labels.map(spellings.groupby(plain).transform("first")).astype(labels.dtype)
    ledger.repair("a label spelled another way", (usual != labels).sum())
    return usual


def commonest(keys: ArrayLike, labels: pd.Series) -> pd.Series:
    """Hold a vote among the labels that share a key.

    Args:
        keys: One for each label, such as the place in which it lies.
        labels: The votes.

    Returns:
        The commonest label, indexed by key. A tie goes to the one that sorts first, so the order of rows never matters.
    """
    key, distinct = pd.factorize(np.asarray(keys), sort=True)
    votes = pd.DataFrame({"key": key, "label": labels.array}).value_counts(sort=False).reset_index()
    winners = votes.sort_values(["count", "label", "key"], ascending=[False, True, True]).drop_duplicates("key")
    return pd.Series(winners.label.array, distinct[winners.key.to_numpy()])
