"""Time the reading layer on simulated phone records, each step in a process of its own.

    python scripts/benchmarks/reading.py [--split 10000000 100000000]

First, 4.5 million gzipped records are read, joined to towers, sorted and freed of duplicates, beside the same job in
pandas. Then plain CSV files of the `--split` sizes are split by person on disk, and every shard is loaded again.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from timing import apart, measure, parser_of

RECORDS_EACH, TOWERS, SECONDS, CHUNK = 1_500, 2_000, 28 * 86_400, 500_000

PANDAS = """
import pandas as pd
records = pd.read_csv("records.csv.gz", dtype={"user_id": str}, parse_dates=["timestamp"]).drop_duplicates()
records["timestamp"] = records["timestamp"].dt.tz_localize("Asia/Shanghai")
records.merge(pd.read_csv("towers.csv"), on=["lac", "cell_id"]).sort_values(["user_id", "timestamp"])
"""
SET_UP = """
from hierembed.io import options, readers
reading, towers = options.ReadOptions(timezone="Asia/Shanghai"), readers.read_towers("towers.csv")[0]
"""
READ = SET_UP + 'readers.read_records("records.csv.gz", reading, towers)'
SPLIT = (
    SET_UP
    + """
from hierembed.io.shards import split_by_person
with split_by_person("records.csv", "records", reading, towers=towers) as shards:
    shards.complete_ledger()
"""
)


def write_records(path: Path, rows: int) -> None:
    """A feed in time order, as an operator gives it."""
    rng = np.random.default_rng(0)
    ids = pa.array([f"{person:08}" for person in range(rows // RECORDS_EACH)])
    with pa.output_stream(path) as stream:
        stream.write(b"user_id,timestamp,lac,cell_id\n")
        for start in range(0, rows, CHUNK):
            row = np.arange(start, min(rows, start + CHUNK))
            person, times = (
                rng.integers(len(ids), size=len(row)),
                np.datetime64("2024-03-04", "s") + row * SECONDS // rows,
            )
            tower = (person + rng.integers(8, size=len(row))) % TOWERS
            table = pa.table([ids.take(person), times, tower // 100, tower % 100], names=list("abcd"))
            pyarrow.csv.write_csv(table, stream, pyarrow.csv.WriteOptions(include_header=False, quoting_style="none"))


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--split", type=int, nargs="*", default=[10_000_000], metavar="ROWS")
    sizes = parser.parse_args().split
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        towers = (
            f"{tower // 100},{tower % 100},{120 + tower // 45 / 200},{30 + tower % 45 / 200}" for tower in range(TOWERS)
        )
        (folder / "towers.csv").write_text("\n".join(["lac,cell_id,lon,lat", *towers]))
        apart(write_records, folder / "records.csv.gz", 4_500_000)
        peer, ours = (measure(sys.executable, "-c", code, folder=folder) for code in (PANDAS, READ))
        print(f"{peer}  pandas, 4,500,000\n{ours}  read_records, 4,500,000: {peer.wall_s / ours.wall_s:.1f}x")
        for rows in sizes:
            apart(write_records, folder / "records.csv", rows)
            print(f"{measure(sys.executable, '-c', SPLIT, folder=folder)}  split on disk, {rows:,}")


if __name__ == "__main__":
    main()
