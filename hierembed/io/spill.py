"""Rows on disk, split by person.

A hash of their id puts each person in one of a million buckets. The input is written once, as runs: Arrow files of a
few million rows, each ordered by bucket. A shard is a range of buckets, so it is one slice of every run, and its bounds
can be chosen after the rows have been counted. The partitioned writers of Arrow, DuckDB and Polars need the number of
shards beforehand, and are slower.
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

_BUCKET_BITS = 20
BUCKETS = 2**_BUCKET_BITS
_MIN_SHARDS = 16  # so that several cores or workers have something to do


def buckets_of(ids: pa.Array | pd.Index) -> NDArray[np.int32]:
    """Return the bucket of each user id: the leading bits of its hash."""
    return (id_hashes(ids) >> np.uint64(64 - _BUCKET_BITS)).astype(np.int32)


class SpillWriter:
    """Writes runs, and counts their rows.

    Attributes:
        runs: The number of runs written.
        fullest_bucket: The most rows in any one bucket, which is nearly always one person's.
    """

    def __init__(self) -> None:
        self.runs = self.fullest_bucket = 0
        self._bucket_rows = np.zeros(BUCKETS, np.int64)

    def write_run(self, folder: Path, rows: PersonRows) -> None:
        """Write `rows` to `folder`, with an index of their people. This empties their columns, to save memory."""
        buckets = buckets_of(rows.ids)
        by_bucket = stable_order(buckets)
        buckets, counts = buckets[by_bucket], np.bincount(rows.person, minlength=len(buckets))[by_bucket]
        order = stable_order(np.argsort(by_bucket).astype(np.int32)[rows.person])
        people = {"user_id": rows.ids.take(by_bucket), "bucket": buckets, "rows": counts}
        columns = {name: rows.columns.pop(name)[order] for name in list(rows.columns)}
        write_arrow(folder / f"people-{self.runs}.arrow", pa.table(people | {"first_row": np.cumsum(counts) - counts}))
        write_arrow(folder / f"rows-{self.runs}.arrow", pa.table(columns))
        np.add.at(self._bucket_rows, buckets, counts)
        self.fullest_bucket = self._bucket_rows[buckets].max(initial=self.fullest_bucket)
        self.runs += 1

    def shard_bounds(self, most_rows: int) -> list[int]:
        """Return the buckets, from 0 to BUCKETS, that cut the rows into shards of about `most_rows` or fewer."""
        total = np.cumsum(self._bucket_rows)
        size = max(1, min(most_rows, total[-1] // _MIN_SHARDS))
        cuts = np.searchsorted(total, np.arange(size, total[-1], size)) + 1
        return [0, *np.unique(cuts[total[cuts - 1] < total[-1]]).tolist(), BUCKETS]


def write_towers(folder: Path, towers: pd.DataFrame) -> None:
    """Store the towers' positions beside the runs, which hold only each record's row number in `towers`."""
    write_arrow(folder / "towers.arrow", pa.table({name: towers[name].to_numpy(float) for name in ("lon", "lat")}))


@dataclass(frozen=True)
class Spill:
    """Reads the runs in a folder. It is small enough to be sent to a worker with every task.

    Attributes:
        folder: Where the runs are.
        runs: How many there are.
        timezone: The zone that the times are to carry, if any.
        labels: For each kept column, the text that its codes stand for.
    """

    folder: Path
    runs: int
    timezone: str | None
    labels: Mapping[str, Sequence[str]]

    def ids(self) -> pa.Array:
        """Return everyone in the input. The runs are merged a few at a time, since most people are in most runs."""
        ids, pending = pa.array([], pa.string()), []
        for number in range(self.runs):
            pending += read_arrow(self.folder / f"people-{number}.arrow")["user_id"].chunks
            if sum(map(len, pending)) > 2 * len(ids) or number == self.runs - 1:
                ids, pending = pa.chunked_array([ids, *pending]).unique(), []
        return ids

    def load(self, first_bucket: int, end_bucket: int) -> tuple[pd.DataFrame, int]:
        """Return the people in a range of buckets, as a reader would, and the number of their duplicate rows."""
        people, rows = zip(*(self._slice(number, first_bucket, end_bucket) for number in range(self.runs)), strict=True)
        ids, person = encode([chunk for table in people for chunk in table["user_id"].chunks])
        columns = {name: _joined(rows, name) for name in rows[0].column_names}
        towers = read_arrow(self.folder / "towers.arrow").to_pandas() if "tower" in columns else None
        unsorted = PersonRows(ids, person.repeat(_joined(people, "rows")), columns)
        return unsorted.into_frame(self.timezone, towers, self.labels)

    def _slice(self, number: int, first_bucket: int, end_bucket: int) -> tuple[pa.Table, pa.Table]:
        people, rows = (read_arrow(self.folder / f"{part}-{number}.arrow") for part in ("people", "rows"))
        start, end = np.searchsorted(people["bucket"].to_numpy(), np.array([first_bucket, end_bucket], np.int32))
        people = people[start:end]
        first_row = people["first_row"][0].as_py() if len(people) else 0
        return people, rows.slice(first_row, people["rows"].to_numpy().sum())


def _joined(tables: Sequence[pa.Table], name: str) -> NDArray[Any]:
    return np.concatenate([table[name].to_numpy() for table in tables])


def write_arrow(path: Path, table: pa.Table) -> None:
    """Write an Arrow file, and wait until it is on the disk, so that a resumed run can trust it."""
    with blaming(path.parent), path.open("wb") as file:
        with pa.ipc.new_file(file, table.schema) as writer:
            writer.write_table(table)
        file.flush()
        os.fsync(file.fileno())


def read_arrow(path: Path) -> pa.Table:
    """Map an Arrow file into memory. Only the parts that are used are read."""
    with pa.memory_map(str(path)) as file:
        return pa.ipc.open_file(file).read_all()
