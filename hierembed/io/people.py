"""Rows grouped by person: their order, exact duplicates, and the frame that readers return."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hierembed.io.cleaning import SPLITS, Cleaner, Columns, Rows
from hierembed.io.dropping import DUPLICATE
from hierembed.io.times import to_datetimes

_TIME_COLUMNS = ("timestamp", "started_at", "finished_at")


@dataclass
class PersonRows:
    """Rows in source order.

    Attributes:
        ids: The distinct user ids. Some of these people may have no rows.
        person: For each row, the position of its person in `ids`.
        columns: The rows' other values, as in `Rows`.
    """

    ids: pa.Array
    person: NDArray[np.int32]
    columns: Columns

    @classmethod
    def gather(cls, batches: list[Rows]) -> Self:
        """Join batches, emptying the list as it goes so that no column is held twice."""
        users = [rows.text["user_id"] for rows in batches]
        ids, codes = encode([each.dictionary for each in users])
        by_batch = np.split(codes, np.cumsum([len(each.dictionary) for each in users]))
        person = np.concatenate([of[each.indices.to_numpy()] for each, of in zip(users, by_batch, strict=False)])
        parts = [rows.columns for rows in batches]
        del users, batches[:]
        columns = {name: np.concatenate([part.pop(name) for part in parts]) for name in list(parts[0])}
        return cls(ids, person, columns)

    def into_frame(
        self, timezone: str | None, towers: pd.DataFrame | None, labels: Mapping[str, Sequence[str]]
    ) -> tuple[pd.DataFrame, int]:
        """Sort the rows by person and time, and drop exact duplicates. This empties `columns`, to save memory.

        Args:
            timezone: The zone that the times are to carry, if any.
            towers: The table whose `lon, lat` the column `tower` refers to, if there is one.
            labels: For each kept column, the text that its codes stand for.

        Returns:
            The frame that readers return, and the number of duplicates dropped.
        """
        by_id = pc.sort_indices(self.ids).to_numpy()
        person = np.argsort(by_id).astype(np.int32)[self.person]
        order = _canonical_order(person, self.columns)
        users = pd.Categorical.from_codes(person[order], self.ids.take(by_id).to_pandas(), validate=False)
        frame = {"user_id": users}
        for name in list(self.columns):
            values = self.columns.pop(name)[order]
            if name in labels:
                frame[name] = _categorical(values, labels[name])
            elif name == "split":
                frame[name] = pd.Categorical.from_codes(values, SPLITS)
            elif name == "tower" and towers is not None:
                frame |= {axis: towers[axis].to_numpy(float)[values] for axis in ("lon", "lat")} | {name: values}
            else:
                frame[name] = to_datetimes(values, timezone) if name in _TIME_COLUMNS else values
        return pd.DataFrame(frame, copy=False), len(person) - len(order)


def collect(batches: list[Rows], cleaner: Cleaner) -> pd.DataFrame:
    """Return all the batches that `cleaner` gave as one frame. This empties `batches` and completes the ledger."""
    frame, duplicates = PersonRows.gather(batches).into_frame(cleaner.timezone, cleaner.towers, cleaner.labels)
    cleaner.ledger.drop(DUPLICATE, duplicates)
    cleaner.ledger.people = len(frame["user_id"].cat.categories)
    return frame


def _categorical(codes: NDArray[np.int32], labels: Sequence[str]) -> pd.Categorical:
    """A kept column. Its categories are the values that occur, sorted, whatever the order of the source."""
    column = pd.Categorical.from_codes(codes, pd.Index(labels, dtype=str)).remove_unused_categories()
    return column.reorder_categories(column.categories.sort_values())


def encode(texts: Sequence[pa.Array]) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct values of some text arrays, and each value's position among them (0 for a null)."""
    encoded = pa.chunked_array(texts, pa.string()).dictionary_encode()
    if not len(encoded):
        return pa.array([], pa.string()), np.zeros(0, np.int32)
    positions = [pc.fill_null(chunk.indices, 0).to_numpy() for chunk in encoded.chunks]
    return encoded.chunks[-1].dictionary, np.concatenate(positions)


def stable_order(codes: NDArray[np.integer]) -> NDArray[np.int64]:
    """A stable argsort of codes below 2^31. Sorting each code packed with its row number is several times faster."""
    packed = codes.astype(np.int64)
    packed <<= 32
    packed |= np.arange(len(codes), dtype=np.uint32)
    if (codes[1:] < codes[:-1]).any():
        packed.sort()
    packed &= 0xFFFFFFFF
    return packed


def id_hashes(ids: pa.Array | pd.Index) -> NDArray[np.uint64]:
    """A hash of each id that is the same in every process and on every machine."""
    return np.asarray(pd.util.hash_array(np.asarray(ids, dtype=object), categorize=False))


def _canonical_order(person: NDArray[np.int32], columns: Columns) -> NDArray[np.int64]:
    """Row numbers by person and time. Visits at one time keep their source order; other rows are ordered by value."""
    are_visits = "started_at" in columns
    micros = columns["started_at" if are_visits else "timestamp"]
    order = stable_order(person)
    same_person, steps = np.diff(person[order]) == 0, np.diff(micros[order])
    if (same_person & (steps < 0)).any():
        by_time = np.argsort(micros)
        order = by_time[stable_order(person[by_time])]
        steps = np.diff(micros[order])
    tied_to_previous = np.append(False, same_person & (steps == 0))
    if not tied_to_previous.any():
        return order
    # Only rows that share a person and a time can be duplicates, so only they are compared in full.
    tied = np.flatnonzero(tied_to_previous | np.roll(tied_to_previous, -1))
    group, rows = np.cumsum(~tied_to_previous[tied]), order[tied]
    values = [column for name, column in columns.items() if name not in ("started_at", "timestamp")]
    values = [np.nan_to_num(column, nan=-1) if column is columns.get("azimuth") else column for column in values]
    rows = rows[np.lexsort([rows, *(column[rows] for column in values), group])]
    repeats = tied_to_previous[tied] & np.all([column[rows] == np.roll(column[rows], 1) for column in values], axis=0)
    if are_visits:
        in_source_order = np.lexsort([rows, group])
        rows, repeats = rows[in_source_order], repeats[in_source_order]
    order[tied] = rows
    return np.delete(order, tied[repeats])
