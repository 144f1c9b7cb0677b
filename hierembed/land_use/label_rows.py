"""Two steps that every kind of label goes through: dropping rows, and voting."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from hierembed.io.ledger import Ledger


def kept(table: pd.DataFrame, usable: ArrayLike, reason: str, ledger: Ledger) -> pd.DataFrame:
    """The `usable` rows. The ledger counts the others under `reason`."""
    rows = table[np.asarray(usable, bool)]
    ledger.drop(reason, len(table) - len(rows))
    return rows


def commonest(keys: ArrayLike, labels: pd.Series) -> pd.Series:
    """The commonest label of each key. Ties go to the label that sorts first, so the order of rows never matters."""
    key, distinct = pd.factorize(np.asarray(keys), sort=True)
    votes = pd.DataFrame({"key": key, "label": labels.array}).value_counts(sort=False).reset_index()
    winners = votes.sort_values(["count", "label", "key"], ascending=[False, True, True]).drop_duplicates("key")
    return pd.Series(winners.label.array, distinct[winners.key.to_numpy()])
