"""The next-venue benchmark, beside its baselines and the same model untrained.

    python scripts/benchmarks/next_venue.py --data DIR [--seeds 3] [--features category]

Reads DIR/venues/*.csv.gz, which hold a split column, or Foursquare's raw DIR/venues/*.txt.
"""

import time
from pathlib import Path

from timing import parser_of

import hierembed
from hierembed.evaluation.text import scores_as_text


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--features", nargs="*", default=[])
    args = parser.parse_args()
    if not (files := sorted([*args.data.glob("venues/*.csv.gz"), *args.data.glob("venues/*.txt")])):
        raise SystemExit(f"needs check-ins in {args.data / 'venues'}")
    runs = {"untrained": {"max_epochs": 0}} | {f"seed {seed}": {"seed": seed} for seed in range(args.seeds)}
    for file in files:
        for name, changes in runs.items():
            started, quiet = time.perf_counter(), {"enable_progress_bar": False}
            embedder = hierembed.PlaceEmbedder(
                experiment="next_venue", features=args.features, trainer=quiet, **changes
            )
            metrics = embedder.fit(file).metrics
            print(f"\n{file.name}, {name}: {time.perf_counter() - started:.0f} s")
            print(scores_as_text(metrics | {"loss": metrics["test_loss"]}, "hierplus"))
            print(f"With the time given, usual_place: {metrics['time_given']['baselines']['usual_place']}", flush=True)


if __name__ == "__main__":
    main()
