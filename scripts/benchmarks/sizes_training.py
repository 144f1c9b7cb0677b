"""Time `train`, `predict` and `PlaceEmbedder` on simulated visits of three sizes.

    python scripts/benchmarks/sizes_training.py [--sizes small large tenfold] [--only PATTERN]

Training stops after the same 200 steps at every size, so what grows is the reading, preparing, scoring and saving.
"""

from timing import Call, time_sizes

SIZES = {"small": (3_000, 1_000), "large": (312_112, 94_204), "tenfold": (3_121_120, 942_040)}  # places, people
IMPORTED = "from hierembed import PlaceEmbedder as Embedder"
LOADED = """
import pandas as pd, hierembed
Embedder, histories = hierembed.PlaceEmbedder, pd.read_parquet("histories.parquet")
one, embedder = histories.tail(40), Embedder.load("run")
embedder.predict_next(one), embedder.evaluate(one), embedder.transform(one), embedder.similar(133, 34)
"""
JOBS = (
    "hierembed train city.visits=visits.parquet trainer.max_epochs=1 trainer.limit_train_batches=200 hydra.run.dir=run",
    "hierembed predict run histories.parquet -o next.csv",
    Call(
        "Embedder(trainer={'max_steps': 200}).fit('visits.parquet')", "from hierembed import PlaceEmbedder as Embedder"
    ),
    Call("Embedder.load('run')", IMPORTED),
    *(
        Call(f"embedder.{call}", LOADED)
        for call in (
            "predict_next(histories)",
            "predict_next(one)",
            "evaluate(histories)",
            "transform(histories)",
            "transform(one)",
            "similar(133, 34)",
            "embeddings",
            "save('copy')",
        )
    ),
)


def prepare(folder, size):
    from walks import random_walks

    places, people = SIZES[size]
    visits = random_walks(places, people)
    histories = visits[visits.split == "test"].astype({"user_id": str})
    visits.to_parquet(folder / "visits.parquet")
    histories.to_parquet(folder / "histories.parquet")
    return f"{len(visits):,} simulated visits to {places:,} places; histories of {histories.user_id.nunique():,} people"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
