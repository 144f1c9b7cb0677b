"""The files of the HuMob challenge: `uid,d,t,x,y`, for a person, a day, a 30-minute slot and a cell of a 500 m grid.

The challenge hides its cities and dates. Here the grid lies in the open South Pacific, at the latitude where the mesh's
500 m cells are square, and day 0 is a made-up Sunday. Distances, weekdays and hours therefore keep their meaning.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from hierembed.io.batches import RawBatch
from hierembed.io.errors import InputError
from hierembed.io.schemas import Schema
from hierembed.io.values import to_numbers

DAY_ZERO = pd.Timestamp("2023-01-01")
SLOT = pd.Timedelta(minutes=30)
SLOTS_A_DAY, GRID_CELLS, HIDDEN = 48, 200, 999
"""A row whose cell is `HIDDEN` is one that the challenge asks to have predicted."""
_CELLS_PER_DEGREE = {"lon": 160, "lat": 240}
_CELL_ZERO = {"lon": -124 * 160 - 1, "lat": -73 * 160 - 1}  # cell 1 starts an 80 km square of the mesh
_AXES = {"lon": "x", "lat": "y"}
_MAX_DAY = 10_000
_NOTE = (
    "HuMob grid: the positions (in the open South Pacific) and the dates (day 0 is 2023-01-01, a Sunday) are made up"
)


def schema_for(wanted: Schema) -> Schema:
    """The challenge's columns, for a caller who asked for the table `wanted`. Times to predict need no cell."""
    needed = ("user_id", "d", "t", *(("x", "y") if "lon" in wanted.roles else ()))
    optional = ("x", "y", "split") if "split" in wanted.roles else ("x", "y")
    return Schema("humob", (needed,), optional).keeping(wanted.kept)


def on_the_map(batch: RawBatch, time_role: str) -> RawBatch:
    """The batch with times and degrees in place of `d, t, x, y`. `hidden` marks the cells to be predicted."""
    columns, names = dict(batch.columns), dict(batch.names)
    day, slot = to_numbers(columns.pop("d")), to_numbers(columns.pop("t"))
    usable = _whole_up_to(day, _MAX_DAY) & _whole_up_to(slot, SLOTS_A_DAY - 1)
    slots = np.where(usable, day * SLOTS_A_DAY + slot, 0).astype(np.int64)
    times = np.datetime64(DAY_ZERO, "us") + slots * np.timedelta64(SLOT, "us")
    columns[time_role], names[time_role] = pa.array(times, mask=~usable), f"{names.pop('d')} and {names.pop('t')}"
    for axis, role in _AXES.items():
        if role in columns:
            cell = to_numbers(columns.pop(role))
            degrees = (_CELL_ZERO[axis] + cell + 0.5) / _CELLS_PER_DEGREE[axis]
            columns[axis], names[axis] = pa.array(degrees, mask=~_whole_up_to(cell, GRID_CELLS)), names.pop(role)
            columns["hidden"] = pa.array(cell == HIDDEN)
    return replace(batch, columns=columns, names=names, notes=(*batch.notes, _NOTE))


def to_submission(forecast: pd.DataFrame) -> pd.DataFrame:
    """Turn a forecast for data that was read with `layout="humob"` into the challenge's format.

    Args:
        forecast: One row for each person and time, with `user_id, timestamp, lon, lat`.

    Returns:
        `uid, d, t, x, y`, sorted by person and time. A position just off the grid takes the nearest cell.

    Raises:
        InputError: Some position is missing or far from the grid, so the data was read in another way.
    """
    day, slot = np.divmod((forecast["timestamp"].dt.tz_localize(None) - DAY_ZERO) // SLOT, SLOTS_A_DAY)
    table = pd.DataFrame({"uid": forecast["user_id"].astype(str), "d": day, "t": slot})
    for axis, role in _AXES.items():
        cell = np.floor(forecast[axis] * _CELLS_PER_DEGREE[axis]) - _CELL_ZERO[axis]
        if not cell.between(-GRID_CELLS, 2 * GRID_CELLS).all():
            raise InputError("these positions are not on the HuMob grid; read the data with layout=humob")
        table[role] = cell.clip(1, GRID_CELLS).astype(np.int64)
    table = table.assign(digits=table["uid"].str.len())  # so that 9 comes before 10
    return table.sort_values(["digits", "uid", "d", "t"], ignore_index=True).drop(columns="digits")


def _whole_up_to(numbers: np.ndarray, most: int) -> np.ndarray:
    return np.asarray((numbers >= 0) & (numbers <= most) & (numbers == np.floor(numbers)))
