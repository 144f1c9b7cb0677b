"""Time the reading layer on simulated phone records, each step in a process of its own.

    python scripts/benchmarks/reading.py [--read ROWS ...] [--split 10000000 100000000]

Gzipped files of the `--read` sizes are read, joined to towers, sorted and freed of duplicates, beside the same job in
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


def write_towers(path: Path) -> None:
    rows = (f"{n // 100},{n % 100},{120 + n // 45 / 200},{30 + n % 45 / 200}" for n in range(TOWERS))
    path.write_text("\n".join(["lac,cell_id,lon,lat", *rows]))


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
    parser.add_argument("--read", type=int, nargs="*", default=[45_000, 4_500_000, 15_000_000], metavar="ROWS")
    parser.add_argument("--split", type=int, nargs="*", default=[10_000_000], metavar="ROWS")
    args = parser.parse_args()
    in_memory = {"pandas, from gzip": PANDAS, "`read_records`, from gzip": READ}
    trials = [(rows, "records.csv.gz", in_memory) for rows in args.read]
    trials += [(rows, "records.csv", {"`split_by_person`, then load every shard": SPLIT}) for rows in args.split]
    print("| Job | Records | Seconds | CPU s | Peak memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_towers(folder / "towers.csv")
        for rows, file, jobs in trials:
            apart(write_records, folder / file, rows)
            for job, code in jobs.items():
                used = measure(sys.executable, "-c", code, folder=folder)
                print(
                    f"| {job} | {rows:,} | {used.wall_s:.1f} | {used.cpu_s:.1f} | {used.peak_gb:.2f} GB |", flush=True
                )


if __name__ == "__main__":
    main()
