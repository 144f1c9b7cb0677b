"""Next-place accuracy on real check-ins, over seeds, beside the baselines.

    python scripts/benchmarks/next_place.py --data DIR --out FOLDER [--seeds 3] [VARIANT ...]

Reads DIR/visits/*.csv.gz. A variant is a method, or hierplus with one part changed.
Finished runs in FOLDER are not trained again.
"""

import time
from pathlib import Path

from timing import parser_of

import hierembed

METHODS = ("hierplus", "hier", "hier1km", "hier10km", "nonhier")
WITHOUT = {
    "no-returns": {"own_places": 0},
    "no-others": {"others_places": 0},
    "no-distance": {"distance": False},
    "no-tree": {"levels": []},
    "frozen": {"place_learning_rate": 0, "trait_width": 0},
    "untrained": {"experiment": "untrained"},
    "wide-lstm": {"hidden": 128},
    "gru": {"encoder": "gru"},
    "transformer": {"encoder": "transformer"},
}


def main():
    parser = parser_of(__doc__)
    parser.add_argument("variants", nargs="*", default=METHODS, help=", ".join([*METHODS, *WITHOUT]))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if not (files := sorted(args.data.glob("visits/*.csv.gz"))):
        raise SystemExit(f"needs check-ins in {args.data / 'visits'}")
    for file in files:
        city = file.name.removesuffix(".csv.gz")
        for variant in args.variants:
            for seed in range(args.seeds):
                if not (folder := args.out / f"{city}-{variant}-{seed}").joinpath("metrics.json").exists():
                    train(file, city, variant, seed).save(folder)
    print(hierembed.compare_runs(args.out).text())


def train(file, city, variant, seed):
    method, started = "hierplus" if variant in WITHOUT else variant, time.perf_counter()
    settings = {"name": variant, "trainer": {"enable_progress_bar": False}, **WITHOUT.get(variant, {})}
    embedder = hierembed.PlaceEmbedder(method, seed=seed, **settings).fit(file)
    embedder.metrics["city"] = city
    print(f"{city} {variant} seed {seed}: {time.perf_counter() - started:.0f} s", flush=True)
    return embedder


if __name__ == "__main__":
    main()
