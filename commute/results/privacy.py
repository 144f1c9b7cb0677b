"""The one rule that every published count passes through."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from commute.arrays import Ints

ROUND_TO = 5


def published(people: ArrayLike, min_people: int) -> Ints:
    """Counts of distinct people as they may be shown: 0 under `min_people`, else the nearest positive multiple of 5."""
    counts = np.asarray(people, np.int64)
    rounded = np.maximum((counts + ROUND_TO // 2) // ROUND_TO * ROUND_TO, ROUND_TO)
    return np.where(counts >= max(min_people, 1), rounded, 0)


def published_total(people: int, min_people: int) -> int | None:
    """One count; None if it is hidden."""
    return int(published(people, min_people)) or None


def hidden_summary(people: Ints, min_people: int, weight: ArrayLike = 1.0) -> dict[str, Any]:
    """How many non-zero counts are shown and hidden, and the hidden ones' share of `people * weight`, to 1%."""
    shown, amount = people >= min_people, people * np.asarray(weight)
    return {
        "shown": int(shown.sum()),
        "hidden": int((~shown & (people > 0)).sum()),
        "hidden_share": round(float(amount[~shown].sum() / (amount.sum() or 1)), 2),
    }


def rule(min_people: int) -> str:
    """The rule in words."""
    return f"Counts under {min_people} people are hidden and the rest are rounded to multiples of {ROUND_TO}."
