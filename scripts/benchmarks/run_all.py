"""Run the benchmarks in turn, printing the docs' figures, each beside its peer.

    python scripts/benchmarks/run_all.py [--data DIR] [OPTION ...] [NAME ...]

A benchmark whose data or peer is not given says so and is skipped. See docs/benchmarks.md.
"""

import subprocess
import sys
from pathlib import Path

from timing import parser_of

# Each is a script with its arguments; {name} stands for one of this script's options.
BENCHMARKS = (
    "training_steps --visits {large_visits}",
    "training_run {large_visits}",
    "next_place --data {data} --out {out}",
    "next_place --data {data} --out {out} --seeds 1 no-returns no-others no-distance no-tree",
    "next_place --data {data} --out {out} --seeds 1 frozen untrained gru transformer",
    "next_venue --data {data}",
    "forecast --data {data}",
    "land_use {data}/land_use/new_york.geojson {out}/new_york-hierplus-0 {out}/new_york-hier-0 "
    "{out}/new_york-nonhier-0",
    "land_use {data}/land_use/new_york.geojson {out}/new_york_sparse-hierplus-0 {out}/new_york_sparse-hier-0 "
    "{out}/new_york_sparse-nonhier-0",
    "embeddings --data {data} --out {out}",
    "embeddings_speed {large_visits}",
    "explore",
    "reading --split 10000000 100000000",
    "stays --data {data} --peer-python {trackintel}",
    "roads --data {data}",
    "routes --data {data}",
    "flow_changes --roads {data}/roads/hangzhou/roads.shp",
    "routes_speed --data {data} --peer-python {fastmm}",
    "sizes_training",
    "sizes_explore",
    "sizes_stays",
    "sizes_commute",
)


def main():
    parser = parser_of(__doc__)
    parser.add_argument("names", nargs="*", help="only these scripts")
    parser.add_argument("--data", help="folder of real data")
    parser.add_argument("--large-visits", help="a large file of visits")
    parser.add_argument("--trackintel", help="a Python that has trackintel and pyarrow")
    parser.add_argument("--fastmm", help="a Python that has fastmm")
    parser.add_argument("--out", default="outputs/benchmarks", help="where trained runs are kept")
    args = parser.parse_args()
    given, failed = {name: value for name, value in vars(args).items() if value}, []
    if unknown := set(args.names) - {line.split()[0] for line in BENCHMARKS}:
        parser.error(f"unknown benchmark {min(unknown)}")
    for name, *words in map(str.split, BENCHMARKS):
        if args.names and name not in args.names:
            continue
        print(f"\n== {name}", flush=True)
        try:
            arguments = [word.format_map(given) for word in words]
        except KeyError as missing:
            print(f"skipped: needs --{missing.args[0].replace('_', '-')}")
            continue
        if subprocess.call([sys.executable, Path(__file__).with_name(f"{name}.py"), *arguments]):
            failed.append(name)
    if failed:
        raise SystemExit(f"failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
