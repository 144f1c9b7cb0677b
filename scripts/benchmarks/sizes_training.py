"""Time the commands and functions that train or use a model, on simulated visits of three sizes.

    python scripts/benchmarks/sizes_training.py [--sizes small large tenfold] [--only PATTERN]

Training stops after the same 100 steps at every size, so what grows is the reading, preparing, scoring and saving.
"""

import pandas as pd
from timing import Call, time_sizes

SIZES = {"small": (2_000, 500), "large": (45_000, 14_000), "tenfold": (450_000, 140_000)}  # places, people
ASKED_SHARE = 0.1  # of the people, who are predicted, forecast and scored
TRAIN = "hierembed train city.visits=visits.parquet trainer.max_steps=100 logger.wandb=false force=true"
LOADED = """
import pandas as pd
from hierembed import PlaceEmbedder
histories, times = pd.read_parquet("histories.parquet"), pd.read_parquet("times.parquet")
one, model, forecaster = histories.tail(40), PlaceEmbedder.load("run"), PlaceEmbedder.load("forecaster")
model.predict_next(one, at=times), model.evaluate(one), model.embed(one), forecaster.forecast(one, every="1h", days=1)
"""
JOBS = (
    f"{TRAIN} method.time_given=0.5 hydra.run.dir=run",
    f"{TRAIN} experiment=forecast hydra.run.dir=forecaster",
    f"{TRAIN} places=h3 encoder=gru hydra.run.dir=hexagons",
    f"{TRAIN} places=venue encoder=transformer city.features=[category] hydra.run.dir=venues",
    f"{TRAIN} init_from=run hydra.run.dir=tuned",
    "hierembed predict run histories.parquet -o next.csv",
    "hierembed predict run histories.parquet --at times.parquet -o next.csv",
    "hierembed forecast forecaster histories.parquet --every 1h --days 7 -o forecast.csv",
    "hierembed evaluate run histories.parquet --per-visit scored.csv",
    "hierembed embed run visits.parquet -o embedded",
    Call("PlaceEmbedder(trainer={'max_steps': 100}).fit('visits.parquet')", "from hierembed import PlaceEmbedder"),
    Call("PlaceEmbedder.load('run')", "from hierembed import PlaceEmbedder"),
    Call("forecaster.forecast(histories, every='1h', days=7)", LOADED),
    *(
        Call(f"model.{call}", LOADED)
        for call in (
            "predict_next(histories)",
            "predict_next(histories, at=times)",
            "predict_next(one)",
            "evaluate(histories)",
            "embed('visits.parquet')",
            "transform(histories)",
            "save('copy')",
        )
    ),
)


def prepare(folder, size):
    from walks import VISITS_EACH, random_walks

    places, people = SIZES[size]
    visits = random_walks(places, people)
    place = visits.groupby(["lon", "lat"]).ngroup()
    visits.assign(place_id=place, category="kind " + (place % 40).astype(str)).to_parquet(folder / "visits.parquet")
    asked = int(ASKED_SHARE * people)
    histories = visits.tail(asked * VISITS_EACH).drop(columns="split").astype({"user_id": str})
    histories.to_parquet(folder / "histories.parquet")
    times = histories.groupby("user_id")["started_at"].max() + pd.Timedelta(hours=3)
    times.rename("timestamp").reset_index().to_parquet(folder / "times.parquet")
    return f"{len(visits):,} simulated visits to {places:,} places; histories of {asked:,} people"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
