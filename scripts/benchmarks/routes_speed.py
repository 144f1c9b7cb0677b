"""CPU time a person of a whole `commute recover --jobs 1`, beside fastmm's matching alone.

    python scripts/benchmarks/routes_speed.py --data DIR --peer-python PYTHON_WITH_FASTMM

The 200 people of DIR/commute/hangzhou_simulated are copied under new ids. fastmm gets one trace a day, the trip to work
without repeats, 64 candidates within 1 km, in fastest-path mode; its reading and its path table are not counted.
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure, parser_of

from commute import recover_to_folder
from commute.arrays import offsets_of, take_runs
from commute.people.places import HOME, find_places
from commute.people.records import each_person
from commute.people.trips import group_trips, trajectories
from commute.recovery.run import recover_routes


def prepare_fastmm(case, roads_path, folder):
    """Also fills Numba's cache, so that compiling is not timed."""
    inputs = case / "records.csv.gz", case / "towers.csv", roads_path
    recover_routes(*inputs, method="paper", jobs=1)
    results = recover_to_folder(*inputs, folder / "warm", jobs=1)
    recovery = results.recovery
    roads, edges, traces, sizes = recovery.roads.for_mode("motor"), recovery.roads.for_mode("motor").edges, [], []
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


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--peer-python", type=Path, default=sys.executable)
    parser.add_argument("--copies", type=int, default=15)
    parser.add_argument("--methods", nargs="+", default=["likelihood", "paper"])
    args = parser.parse_args()
    case, roads = args.data / "commute/hangzhou_simulated", args.data / "roads/hangzhou/roads.shp"
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        people = prepare_fastmm(case, roads, folder)
        printed = measure(args.peer_python, Path(__file__).with_name("fastmm_matching.py"), folder).output
        peer = json.loads(next(line for line in printed.splitlines() if line.startswith("{")))
        peer_ms = peer["matching_s"] / people * 1e3
        print(f"fastmm      {peer_ms:5.1f} ms a person for matching alone; its table took {peer['table_s']:.0f} s")
        write_copies(case, args.copies, folder / "records.csv")
        inputs = folder / "records.csv", "--towers", case / "towers.csv", "--roads", roads
        for method in args.methods:
            options = "--timezone", "Asia/Shanghai", "--method", method, "--jobs", 1, "-o", folder / method
            each_ms = measure("commute", "recover", *inputs, *options).cpu_s / (people * args.copies) * 1e3
            print(f"{method:11} {each_ms:5.1f} ms a person for the whole command: {each_ms / peer_ms:.2f} of fastmm's")


if __name__ == "__main__":
    main()
