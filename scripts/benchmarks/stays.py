"""Time `hierembed stays` against trackintel, whole process, from one CSV to written stays, and compare their stays.

    python scripts/benchmarks/stays.py --data DIR [--peer-python PYTHON] [--fixes 4000000]

The input is DIR/gps/geolife_sample.csv.gz, repeated under new user ids. PYTHON must have trackintel and pyarrow.
Both tools get all the cores that this process may use; start it with `taskset -c 0` to compare them on one.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure, parser_of

from hierembed.io.coordinates import distance_m
from hierembed.parallel.workers import local_cores

PEER = """
import sys, trackintel
fixes = trackintel.read_positionfixes_csv(
    sys.argv[1], columns={"timestamp": "tracked_at", "lat": "latitude", "lon": "longitude"},
    tz="UTC", crs=4326, index_col=None, dtype={"user_id": str},
)
_, stays = fixes.generate_staypoints(n_jobs=int(sys.argv[3]))
stays = stays.assign(lon=stays.geometry.x, lat=stays.geometry.y)
stays[["user_id", "started_at", "finished_at", "lon", "lat"]].to_parquet(sys.argv[2])
"""


def write_fixes(sample_path: Path, fixes: int, path: Path) -> None:
    sample = pd.read_csv(sample_path, dtype=str).rename(columns={"lng": "lon", "datetime": "timestamp"})
    copies = -(-fixes // len(sample))
    for copy in range(copies):
        table = sample.assign(user_id=f"{copy}-" + sample["uid"])[["user_id", "timestamp", "lat", "lon"]]
        table.head(fixes - copy * len(sample)).to_csv(path, mode="a", header=not copy, index=False)


def agreement(ours: pd.DataFrame, theirs: pd.DataFrame) -> str:
    both = ours.merge(theirs, on=["user_id", "started_at", "finished_at"])
    apart_m = np.max(distance_m(both["lon_x"], both["lat_x"], both["lon_y"], both["lat_y"]))
    counts = f"{len(both):,} stays with equal times, of {len(ours):,} here and {len(theirs):,} there"
    return f"{counts}; centres within {apart_m:.4f} m"


def print_row(name, used, peer):
    ratios = f"{peer.wall_s / used.wall_s:.0f}x | {peer.cpu_s / used.cpu_s:.0f}x"
    print(f"| {name} | {used.wall_s:.1f} | {used.cpu_s:.1f} | {used.peak_gb:.1f} GB | {ratios} |", flush=True)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="folder that holds gps/geolife_sample.csv.gz")
    parser.add_argument("--peer-python", default=sys.executable, help="a Python that has trackintel")
    parser.add_argument("--peer-jobs", type=int, default=local_cores(), help="trackintel's n_jobs")
    parser.add_argument("--fixes", type=int, default=4_000_000)
    args = parser.parse_args()
    if not (sample := args.data / "gps/geolife_sample.csv.gz").exists():
        raise SystemExit(f"needs the GeoLife sample at {sample}")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_fixes(sample, args.fixes, folder / "gps.csv")
        print(f"{args.fixes:,} fixes, {local_cores()} cores")
        peer = measure(args.peer_python, "-c", PEER, folder / "gps.csv", folder / "peer.parquet", args.peer_jobs)
        print("| | Seconds | CPU s | Peak memory | Against trackintel | In CPU time |\n|---|---|---|---|---|---|")
        print_row("trackintel", peer, peer)
        for rules in ("centre", "trackintel"):
            os.environ["NUMBA_CACHE_DIR"] = str(folder / f"compiled-{rules}")
            for state in (", first run after installing", ""):
                arguments = "gps.csv", "--timezone", "UTC", "--rules", rules, "-o", f"{rules}.parquet"
                ours = measure("hierembed", "stays", *arguments, folder=folder)
                print_row(f"`hierembed stays --rules {rules}`{state}", ours, peer)
        stays = (pd.read_parquet(folder / f"{name}.parquet") for name in ("trackintel", "peer"))
        print("Under the same rules:", agreement(*stays))


if __name__ == "__main__":
    main()
