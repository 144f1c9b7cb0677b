"""Land-use scores of finished runs beside the baselines, as mean ± σ over several draws of the splits.

python scripts/benchmarks/land_use.py LABELS RUN... [--draws 5] [--label-column NAME]
"""

from pathlib import Path

import pandas as pd
from timing import parser_of

from hierembed.explore.runs import read_metrics
from hierembed.land_use.options import LandUseOptions
from hierembed.land_use.study import study_land_use
from hierembed.places.atlas import Atlas


def scores_of(run: Path, labels: Path, label_column: str | None, draws: int) -> pd.DataFrame:
    atlas, metrics = Atlas.load(run), read_metrics(run)
    options = [LandUseOptions(label_column=label_column, seed=seed) for seed in range(draws)]
    scores = pd.concat(study_land_use(atlas, labels, each).scores.assign(draw=each.seed) for each in options)
    scores["predictor"] = scores.predictor.str.replace("embedding", metrics["method"])
    return scores.assign(places=f"{len(atlas.vectors):,} places" + ", simulated" * atlas.simulated)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("labels", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--label-column")
    given = parser.parse_args()
    scores = pd.concat(scores_of(run, given.labels, given.label_column, given.draws) for run in given.runs)
    by_draw = scores.groupby(["places", "split", "predictor", "draw"]).mean()  # over a method's runs
    groups = by_draw.groupby(["places", "split", "predictor"])
    print((groups.mean().map("{:.3f}".format) + groups.std().map(" ± {:.3f}".format)).to_string())


if __name__ == "__main__":
    main()
