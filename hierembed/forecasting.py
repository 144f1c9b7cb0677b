"""Forecasts for inputs of any size: people are read, answered and handed on a part at a time."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from hierembed.data.arrays import spread
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.models.forecast import forecast
from hierembed.models.trained import Model

MOST_ROWS = 2_000_000_000
_ROWS_AT_ONCE = 1_000_000
_log = logging.getLogger(__name__)


def regular_times(ledger: Ledger, every: str, days: float) -> pd.DatetimeIndex:
    """List the times of a forecast at a regular step, from the end of the histories on.

    Args:
        ledger: The account of the histories.
        every: The step, such as `30min` or `1h`.
        days: How far to go.

    Returns:
        The times, in the histories' zone.

    Raises:
        InputError: The step has no unit or is under a minute, or the forecast would be empty or too large.
    """
    try:
        step = pd.Timedelta(every)
    except ValueError:
        step = pd.Timedelta(0)
    if not step >= pd.Timedelta(minutes=1):
        raise InputError(f"every={every} is not a step of a minute or more; write it like 30min, 1h or 1D")
    count = days * (pd.Timedelta(days=1) / step)
    if not 1 <= count <= min(MOST_ROWS / (ledger.people or 1), _ROWS_AT_ONCE):
        raise InputError(f"{days:g} days at every {every} give no times, or over {MOST_ROWS:,} rows in all")
    first = pd.Timestamp(ledger.last_time).tz_localize(None).floor(step) + step
    times = pd.date_range(first, periods=int(count), freq=step, unit="us")
    return times.tz_localize(ledger.timezone, ambiguous=np.ones(len(times), bool), nonexistent="NaT").dropna()


def forecast_in_parts(
    model: Model, histories: Iterator[pd.DataFrame], times: pd.DataFrame | pd.DatetimeIndex, whole_days: bool
) -> Iterator[pd.DataFrame]:
    """Forecast some people at a time.

    Args:
        model: The trained model.
        histories: Parts of the visits, each with all those of some people.
        times: A table as `read_times` gives it, or the times that are asked of everybody.
        whole_days: Whether to choose a day's places together.

    Yields:
        The forecast for each part, and last for the people who have no history.

    Raises:
        InputError: The table of times names nobody who is in the histories.
    """
    if isinstance(times, pd.DatetimeIndex):
        for part in histories:
            yield from _for_everybody(model, part, times, whole_days)
        return
    people = times["user_id"].cat.categories
    starts, waiting = (
        np.searchsorted(times["user_id"].cat.codes, np.arange(len(people) + 1)),
        np.ones(len(people), bool),
    )
    for part in histories:
        named = people.get_indexer(part["user_id"].cat.categories)
        named = named[named >= 0]
        waiting[named] = False
        if len(rows := spread(starts[named], starts[named + 1] - starts[named])[1]):
            yield forecast(model, part, times.take(rows), whole_days)
    if waiting.all():
        raise InputError("the times name nobody who is in the histories")
    if len(strangers := times[waiting[times["user_id"].cat.codes]]):
        _log.info("%d people have no history, and are given the most visited place", waiting.sum())
        yield forecast(model, part.head(1), strangers, whole_days)


def _for_everybody(
    model: Model, part: pd.DataFrame, times: pd.DatetimeIndex, whole_days: bool
) -> Iterator[pd.DataFrame]:
    codes, people = part["user_id"].cat.codes.to_numpy(), part["user_id"].cat.categories
    present = np.unique(codes)
    for some in np.array_split(present, min(len(present), -(-len(present) * len(times) // _ROWS_AT_ONCE))):
        user_id = pd.Categorical.from_codes(some.repeat(len(times)), people)
        asked = pd.DataFrame({"user_id": user_id, "timestamp": times.take(np.tile(np.arange(len(times)), len(some)))})
        yield forecast(
            model, part.iloc[slice(*np.searchsorted(codes, [some[0], int(some[-1]) + 1]))], asked, whole_days
        )
