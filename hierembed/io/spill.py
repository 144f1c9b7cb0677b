"""Rows on disk, split by person.

The input is written once, as runs: Arrow files of a few million rows, each ordered by a hash of the person. A shard is
a range of hashes, so it is one slice of every run, and its bounds can be chosen after the rows have been counted.
"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hierembed.io.outputs import blaming
from hierembed.io.people import PersonRows, encode, id_hashes, stable_order

BUCKETS = 2**20
_BUCKET_SHIFT = np.uint64(44)


def buckets_of(ids: pa.Array | pd.Index) -> NDArray[np.int32]:
    return (id_hashes(ids) >> _BUCKET_SHIFT).astype(np.int32)


def write_run(folder: Path, number: int, rows: PersonRows) -> NDArray[np.int64]:
    """Write one run and return its number of rows in each bucket. Uses up `rows`."""
    buckets = buckets_of(rows.ids)
    by_bucket = stable_order(buckets)
    counts = np.bincount(rows.person, minlength=len(buckets))[by_bucket]
    order = stable_order(np.argsort(by_bucket).astype(np.int32)[rows.person])
    people = {"user_id": rows.ids.take(by_bucket), "bucket": buckets[by_bucket], "rows": counts}
    write_arrow(folder / f"people-{number}.arrow", pa.table(people | {"first_row": np.cumsum(counts) - counts}))
    write_arrow(
        folder / f"rows-{number}.arrow", pa.table({name: rows.columns.pop(name)[order] for name in [*rows.columns]})
    )
    return np.bincount(buckets[by_bucket], counts, BUCKETS).astype(np.int64)


def write_towers(folder: Path, towers: pd.DataFrame) -> None:
    write_arrow(folder / "towers.arrow", pa.table({name: towers[name].to_numpy(float) for name in ("lon", "lat")}))


def choose_bounds(bucket_rows: NDArray[np.int64], rows_per_shard: int) -> list[int]:
    """Bucket numbers, from 0 to BUCKETS, that cut the rows into shards of about this size."""
    total = np.cumsum(bucket_rows)
    cuts = np.searchsorted(total, np.arange(rows_per_shard, total[-1], rows_per_shard)) + 1
    return [0, *np.unique(cuts[total[cuts - 1] < total[-1]]).tolist(), BUCKETS]


@dataclass(frozen=True)
class Spill:
    """A finished split: the folder and its number of runs."""

    folder: Path
    runs: int
    timezone: str | None
    labels: Mapping[str, Sequence[str]]

    def ids(self) -> pa.Array:
        """Everyone in the input. Merged a few runs at a time, since most people are in most runs."""
        ids, pending = pa.array([], pa.string()), []
        for number in range(self.runs):
            pending += read_arrow(self.folder / f"people-{number}.arrow")["user_id"].chunks
            if sum(map(len, pending)) > 2 * len(ids) or number == self.runs - 1:
                ids, pending = pa.chunked_array([ids, *pending]).unique(), []
        return ids

    def load(self, first_bucket: int, end_bucket: int) -> tuple[pd.DataFrame, int]:
        """The people in a range of buckets, as a reader would return them, and their number of duplicate rows."""
        people, rows = zip(*(self._slice(number, first_bucket, end_bucket) for number in range(self.runs)), strict=True)
        ids, person = encode([chunk for table in people for chunk in table["user_id"].chunks])
        columns = {name: _joined(rows, name) for name in rows[0].column_names}
        towers = read_arrow(self.folder / "towers.arrow").to_pandas() if "tower" in columns else None
        return PersonRows(ids, person.repeat(_joined(people, "rows")), columns).into_frame(
            self.timezone, towers, self.labels
        )

    def _slice(self, number: int, first_bucket: int, end_bucket: int) -> tuple[pa.Table, pa.Table]:
        people = read_arrow(self.folder / f"people-{number}.arrow")
        start, end = np.searchsorted(people["bucket"].to_numpy(), np.array([first_bucket, end_bucket], np.int32))
        people = people.slice(start, end - start)
        first_row = people["first_row"][0].as_py() if len(people) else 0
        return people, read_arrow(self.folder / f"rows-{number}.arrow").slice(
            first_row, people["rows"].to_numpy().sum()
        )


def _joined(tables: Sequence[pa.Table], name: str) -> NDArray[Any]:
    return np.concatenate([table[name].to_numpy() for table in tables])


def write_arrow(path: Path, table: pa.Table) -> None:
    with blaming(path.parent), path.open("wb") as file:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)
        file.flush()
        os.fsync(file.fileno())


def read_arrow(path: Path) -> pa.Table:
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()
