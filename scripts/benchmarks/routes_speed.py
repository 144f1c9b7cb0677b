"""CPU time of a whole `commute recover --jobs 1` at three sizes, beside fastmm's matching alone.

    python scripts/benchmarks/routes_speed.py --data DIR --peer-python PYTHON_WITH_FASTMM

The 200 people of DIR/commute/hangzhou_simulated are copied under new ids. fastmm gets one trace a day, the trip to work
without repeats, 64 candidates within 1 km, in fastest-path mode; its reading and its path table are not counted. Its
time for each person does not depend on their number, so it matches the 200, once before and once after our runs.
"""

import json
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import apart, measure, parser_of

from commute import recover_to_folder
from commute.arrays import offsets_of, take_runs
from commute.people.places import HOME, find_places
from commute.people.records import each_person
from commute.people.trips import group_trips, trajectories
from commute.recovery.run import recover_routes


def prepare_fastmm(case, roads_path, folder):
    """Save the roads and traces for fastmm, and give the number of people. This also compiles what our runs need."""
    inputs = case / "records.csv.gz", case / "towers.csv", roads_path
    recover_routes(*inputs, method="paper", jobs=1)
    results = recover_to_folder(*inputs, folder / "warm", jobs=1)
    recovery = results.recovery
    roads = recovery.roads.for_mode("motor")
    edges, traces, sizes = roads.edges, [], []
    tower_xy = roads.to_metres(recovery.towers["lon"], recovery.towers["lat"])
    for _, person in each_person(pd.concat(results.records()).astype({"user_id": str}), tower_xy):
        trips = group_trips(person, find_places(person, recovery.options))
        records, trip = trajectories(trips[trips[:, 2] == HOME])
        moved = np.diff(person.seen[records], prepend=-1).astype(bool) | np.diff(trip, prepend=-1).astype(bool)
        traces.append(person.xy[person.seen[records[moved]]])
        sizes.append(np.bincount(trip[moved]))
    points, point_offsets = take_runs(roads.point_offsets, edges.segment, edges.forward)
    network = {"source": edges.source, "target": edges.target, "speed": edges.length_m / edges.time_s}
    network |= {"points": roads.point_xy[points], "point_offsets": point_offsets}
    np.savez(
        folder / "fastmm.npz", traces=np.concatenate(traces), trace_offsets=offsets_of(np.concatenate(sizes)), **network
    )
    return len(recovery.people)


def write_copies(case, copies, path):
    records = pd.read_csv(case / "records.csv.gz", dtype=str)
    pd.concat(records.assign(user_id=f"{copy}-" + records["user_id"]) for copy in range(copies)).to_csv(
        path, index=False
    )


def peer_ms(python, folder, people):
    printed = measure(python, Path(__file__).with_name("fastmm_matching.py"), folder).output
    return json.loads(next(line for line in printed.splitlines() if line.startswith("{")))["matching_s"] / people * 1e3


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path, default=sys.executable)
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 5, 15], help="of the 200 people, for each size")
    parser.add_argument("--methods", nargs="+", default=["likelihood", "paper"])
    parser.add_argument("--first-run", action="store_true", help="also time a run that has to compile everything")
    args = parser.parse_args()
    case, roads = args.data / "commute/hangzhou_simulated", args.data / "roads/hangzhou/roads.shp"
    with tempfile.TemporaryDirectory() as name:
        folder, runs = Path(name), []

        def recover(method):
            inputs = folder / "records.csv", "--towers", case / "towers.csv", "--roads", roads
            options = "--timezone", "Asia/Shanghai", "--method", method, "--jobs", 1, "-o", folder / "results"
            return measure("commute", "recover", *inputs, *options)

        people = apart(prepare_fastmm, case, roads, folder)
        before_ms = peer_ms(args.peer_python, folder, people)
        for copies in args.copies:
            apart(write_copies, case, copies, folder / "records.csv")
            runs += [(f"`{method}`", people * copies, recover(method)) for method in args.methods]
        after_ms = peer_ms(args.peer_python, folder, people)
        if args.first_run:
            apart(write_copies, case, 1, folder / "records.csv")
            os.environ["NUMBA_CACHE_DIR"] = str(folder / "empty")
            runs.append(("`likelihood`, first run after installing", people, recover("likelihood")))
    fastmm_ms = (before_ms + after_ms) / 2
    print(
        "| Work | People | CPU seconds | Peak GB | ms a person | Times as fast as fastmm |\n|---|---|---|---|---|---|"
    )
    print(f"| fastmm's matching alone | {people:,} | {fastmm_ms * people / 1e3:.1f} | | {fastmm_ms:.1f} | 1 |")
    for work, count, usage in sorted(runs, key=lambda run: run[:2]):
        each_ms = usage.cpu_s / count * 1e3
        numbers = f"{count:,} | {usage.cpu_s:.1f} | {usage.peak_gb:.2f} | {each_ms:.1f} | {fastmm_ms / each_ms:.1f}"
        print(f"| {work} | {numbers} |")
    print(f"\nfastmm took {before_ms:.1f} ms a person before these runs, and {after_ms:.1f} after them.")


if __name__ == "__main__":
    main()
