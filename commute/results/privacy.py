"""The privacy rule, which every published count passes through.

A count of too few people is hidden and the others are rounded (`published`). That is not enough where a total stands
beside its parts, because the total less the shown parts is the hidden ones. So parts are published by `split`, and
parts of parts by `cross`, which leave a remainder that is either nothing or itself large enough to publish. All else
that is published about a count, such as its uncertainty, is worked out from the published value.

In this file 0 stands for a hidden count.
"""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from commute.arrays import Array, Flags, Floats, Ints

ROUND_TO = 5
STANDARD_ERRORS = 2.0  # in an uncertainty, so that chance exceeds it about one time in twenty
_ROUNDING_VARIANCE = ROUND_TO**2 / 12


def published(people: ArrayLike, min_people: int) -> Ints:
    """Hide the small counts and round the others.

    Args:
        people: True counts. They may be sums of probabilities, to which each person adds at most 1, so that a shown
            count still has `min_people` people behind it.
        min_people: Counts of fewer people are hidden.

    Returns:
        0 for a hidden count, and otherwise the nearest positive multiple of five.
    """
    counts = np.floor(np.asarray(people, float) + 0.5).astype(np.int64)
    rounded = np.maximum((counts + ROUND_TO // 2) // ROUND_TO * ROUND_TO, ROUND_TO)
    return np.where(counts >= max(min_people, 1), rounded, 0)


def published_total(people: float, min_people: int) -> int | None:
    """Return one count as it may be shown, or None if it is hidden."""
    return int(published(people, min_people)) or None


def least_shown(min_people: int) -> int:
    """Return the smallest value that a published count can have."""
    return int(published(min_people, min_people))


def blurred(people: ArrayLike, min_people: int) -> Floats:
    """Move each count that is too small to show to 0 or to `min_people`, whichever is nearer."""
    counts = np.asarray(people, float)
    return np.where(counts < min_people / 2, 0, np.maximum(counts, min_people))


def uncertainty(shown: ArrayLike) -> Ints:
    """Return how far chance and rounding can move each published count, taking it for a Poisson count."""
    return np.asarray(np.ceil(STANDARD_ERRORS * np.sqrt(np.asarray(shown, float) + _ROUNDING_VARIANCE)), np.int64)


def split(totals: ArrayLike, parts: ArrayLike, min_people: int, rest: ArrayLike = 0.0) -> Ints:
    """Publish the parts of published totals, so that no small count can be had by subtraction.

    The hidden parts together are `blurred`, and the shown ones give or take the difference in steps of five. If they
    cannot give enough and stay large enough to show, the smallest is hidden too.

    Args:
        totals: (n,) The totals as published.
        parts: (n, parts) The true counts.
        min_people: The threshold. Below five nothing is adjusted, since rounding already hides that much.
        rest: (n,) People in each total who are in no part, such as those whose hour is unknown.

    Returns:
        (n, parts) values, which fall short of their total by nothing or by at least `least_shown`.
    """
    totals, parts = np.asarray(totals), np.asarray(parts, float)
    shown = published(parts, min_people) * (totals > 0)[:, None]
    least, rest = least_shown(min_people), rest + np.where(shown > 0, 0, parts).sum(axis=1)
    rows = np.flatnonzero(shown.any(axis=1) & (min_people >= ROUND_TO))
    while len(rows):
        left, hidden = totals[rows] - shown[rows].sum(axis=1), blurred(rest[rows], min_people)
        wanted = np.select([hidden == 0, hidden == min_people], [0, least], np.maximum(left, least))
        up, down = rows[left > wanted], rows[left < wanted]
        shown[up, _least_of(shown[up] - parts[up], shown[up] > 0)] += ROUND_TO
        can_give = (shown[down] > least).any(axis=1)
        giving, stuck = down[can_give], down[~can_give]
        shown[giving, _least_of(parts[giving] - shown[giving], shown[giving] > least)] -= ROUND_TO
        smallest = _least_of(parts[stuck], shown[stuck] > 0)
        shown[stuck] = published(parts[stuck], min_people) * (shown[stuck] > 0)
        shown[stuck, smallest] = 0
        rest[stuck] += parts[stuck, smallest]
        rows = rows[(left != wanted) & shown[rows].any(axis=1)]
    return np.asarray(shown)


def _least_of(values: Array, allowed: Flags) -> Ints:
    return np.asarray(np.where(allowed, values, np.inf).argmin(axis=1))


def cross(totals: Ints, rows: Ints, columns: Ints, cells: Floats, min_people: int) -> Ints:
    """Publish the cells of two-way tables, such as hour by mode, whose margins are already published.

    Each row is `split`. Rows are then hidden, smallest first, until no group of columns has a small remainder.

    Args:
        totals: (n,) Each table's published total.
        rows: (n, rows) Its published row totals.
        columns: (n, columns) Its published column totals. There should be few.
        cells: (n, rows, columns) The true counts.
        min_people: The threshold.

    Returns:
        (n, rows, columns) values.
    """
    usable, width = cells * (columns > 0)[:, None], columns.shape[1]
    rest = (cells - usable).sum(axis=2).ravel()
    shown = split(rows.ravel(), usable.reshape(-1, width), min_people, rest).reshape(cells.shape)
    if min_people < ROUND_TO:
        return shown
    whole = columns == totals[:, None]  # one column has everybody, so its cells are the row totals
    shown = np.where(whole.any(axis=1)[:, None, None], rows[..., None] * whole[:, None], shown)
    tables = np.flatnonzero(shown.any(axis=(1, 2)) & ~whole.any(axis=1))
    while len(tables):
        telling = np.zeros(rows[tables].shape, bool)
        for left, taken in _remainders(totals[tables], rows[tables], columns[tables], shown[tables]):
            telling |= ((left != 0) & (left < least_shown(min_people)))[:, None] & (taken > 0)
        tables, telling = tables[telling.any(axis=1)], telling[telling.any(axis=1)]
        shown[tables, _least_of(rows[tables], telling)] = 0
    return shown


def _remainders(totals: Ints, rows: Ints, columns: Ints, cells: Ints) -> Iterator[tuple[Ints, Ints]]:
    """For each group of shown columns, and for all the others: its total less the rows known, and those rows."""
    known = (cells > 0) | ((cells.sum(axis=2) == rows) & (rows > 0))[..., None]
    for group in map(np.array, list(product([False, True], repeat=columns.shape[1]))[1:]):
        usable = known[..., group].all(axis=2) & (columns[:, group] > 0).all(axis=1, keepdims=True)
        inside, total = cells[..., group].sum(axis=2), columns[:, group].sum(axis=1)
        for margin, taken in ((total, inside * usable), (totals - total, (rows - inside) * usable)):
            yield margin - taken.sum(axis=1), taken


def how_much_hidden(shown: Array, total: float) -> dict[str, Any]:
    """Say how many values are shown and what share of `total` they leave out, from published values alone."""
    share = 1 - float(shown.sum()) / total if total else 1.0
    return {"shown": int((shown > 0).sum()), "hidden_share": round(max(share, 0.0), 2)}


def rule(min_people: int) -> str:
    """Return the rule in words."""
    return f"Counts under {min_people} people are hidden and the rest are rounded to multiples of {ROUND_TO}."
