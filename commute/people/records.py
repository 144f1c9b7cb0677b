"""Records in the form that recovery uses: a person's local times and tower numbers."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from commute.arrays import Array, renumbered

HOUR_S, DAY_S = 3600, 86_400


@dataclass(frozen=True, eq=False)
class Person:
    """One person's records in order of time, over the few towers that the person was seen at."""

    time_s: Array  # (records,) local wall-clock seconds since 1970
    seen: Array  # (records,) into `tower`
    tower: Array  # (towers,) rows of the tower table, rising
    xy: Array  # (towers, 2) metres


def each_person(records: pd.DataFrame, tower_xy: Array) -> Iterator[tuple[str, Person]]:
    """Yield everybody's id and records, in order of id.

    Args:
        records: `user_id`, `time_s` and `tower`. An unused category of `user_id` is a person with no records.
        tower_xy: The position of each row of the tower table, in metres.
    """
    users = records["user_id"].astype("category").cat
    code, time_s, tower = users.codes.to_numpy(), records["time_s"].to_numpy(np.int64), records["tower"].to_numpy()
    if (np.diff(code) < 0).any():
        order = np.argsort(code, kind="stable")
        code, time_s, tower = code[order], time_s[order], tower[order]
    offsets = np.searchsorted(code, np.arange(len(users.categories) + 1))
    names, count = users.categories.astype(str).to_numpy(object), len(tower_xy)
    for number in names.argsort():
        rows = slice(offsets[number], offsets[number + 1])
        times, towers = time_s[rows].copy(), tower[rows]
        if (times[1:] <= times[:-1]).any():
            times, towers = np.divmod(np.sort(times * count + towers, kind="stable"), count)
        distinct, seen = (
            renumbered(towers, count)
            if count < 50 * len(times)
            else np.unique(towers.astype(np.int64), return_inverse=True)
        )
        yield names[number], Person(times, seen, distinct, tower_xy[distinct])


def within(time_s: Array, hours: tuple[float, float]) -> Array:
    """Return whether each time falls in a daily window.

    Args:
        time_s: The time of each record.
        hours: The window's start and end. It may pass midnight.
    """
    start_s, end_s = (round(hour * HOUR_S) for hour in hours)
    return np.asarray((time_s - start_s) % DAY_S < (end_s - start_s) % DAY_S)
