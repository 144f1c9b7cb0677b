"""The tables that a function returns for each shard: how they are made, kept on disk and joined."""

import itertools
import json
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.outputs import write_json
from hierembed.io.people import encode, stable_order
from hierembed.io.spill import Spill, read_arrow, write_arrow

ShardFunction = Callable[[pd.DataFrame], Mapping[str, pd.DataFrame]]
"""Takes the rows of some people, and returns named tables."""
ShardResult = dict[str, pa.Table]

_SUMMARY = "shard.json"


def compute(frame: pd.DataFrame, function: ShardFunction) -> ShardResult:
    """Return `function(frame)` as Arrow tables, with any `user_id` as plain text."""
    result = {}
    for name, rows in function(frame).items():
        table = pa.Table.from_pandas(rows, preserve_index=False).replace_schema_metadata()
        if (position := table.schema.get_field_index("user_id")) >= 0:
            table = table.set_column(position, "user_id", table["user_id"].cast(pa.large_string()))
        result[name] = table
    return result


def compute_and_store(spill: Spill, buckets: tuple[int, int], folder: Path, function: ShardFunction) -> None:
    """Store the result for one range of buckets as `folder`, which appears only when it is complete."""
    if folder.exists():  # Dask runs a lost worker's finished tasks again
        return
    frame, duplicates = spill.load(*buckets)
    result = compute(frame, function)
    partial = Path(tempfile.mkdtemp(prefix=".partial-", dir=folder.parent))
    for number, table in enumerate(result.values()):
        write_arrow(partial / f"{number}.arrow", table)
    write_json({"tables": list(result), "duplicates": duplicates}, partial / _SUMMARY)
    try:
        partial.rename(folder)
    except OSError:
        if not folder.exists():  # else a worker that was thought lost finished it first
            raise


def load(folder: Path) -> tuple[ShardResult, int]:
    """Return the result that is stored as `folder`, and the number of duplicate rows that its shard had."""
    summary = json.loads((folder / _SUMMARY).read_bytes())
    result = {name: read_arrow(folder / f"{number}.arrow") for number, name in enumerate(summary["tables"])}
    return result, summary["duplicates"]


def join(results: Sequence[ShardResult]) -> dict[str, pd.DataFrame]:
    """Return, for each name, the rows of all the results as one frame, sorted by any `user_id`."""
    return {name: _joined([result[name] for result in results]) for name in results[0]}


def cut_before(result: ShardResult, ids: pd.Index) -> Iterator[ShardResult]:
    """Cut each table of a result, which is sorted by `user_id`, before each of `ids`. Yields `len(ids) + 1` parts."""
    cuts = {name: np.searchsorted(table["user_id"].to_numpy(), ids.to_numpy(object)) for name, table in result.items()}
    spans = {name: itertools.pairwise([0, *cuts[name], len(table)]) for name, table in result.items()}
    for _ in range(len(ids) + 1):
        yield {name: table[slice(*next(spans[name]))] for name, table in result.items()}


def _joined(tables: Sequence[pa.Table]) -> pd.DataFrame:
    """Empty tables are left out, since their columns' types are arbitrary."""
    joined = pa.concat_tables([table for table in tables if len(table)] or tables[:1], promote_options="permissive")
    if "user_id" in joined.column_names:
        ids, person = encode(joined["user_id"].cast(pa.string()).chunks)
        joined = joined.take(stable_order(pc.rank(ids, tiebreaker="first").to_numpy()[person]))
    return joined.to_pandas()
