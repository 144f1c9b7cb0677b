"""Forecasts: their GEO-BLEU on the HuMob samples, and their speed on simulated people.

    python scripts/benchmarks/forecast.py [--data DIR] [--people 100000]

With DIR, each DIR/humob/CITY/history.csv.gz trains a model, which is scored on that folder's answers.csv.gz.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from timing import measure, parser_of

import hierembed
from hierembed.io.outputs import write_table

DAYS, ASKED_DAYS, SEEN_SHARE, HAUNTS = 75, 15, 0.33, 60


def accuracy(city):
    history, answers = (pd.read_csv(city / f"{name}.csv.gz") for name in ("history", "answers"))
    both = pd.concat([history.assign(split="train"), answers.assign(split="test")])
    for name, epochs in (("trained", None), ("untrained", 0)):
        embedder = hierembed.PlaceEmbedder(
            experiment="forecast", max_epochs=epochs, trainer={"enable_progress_bar": False}
        )
        scores = embedder.fit(history).evaluate(both)["forecast"]
        print(f"{city.name}, {name}\n{pd.DataFrame(scores).T.round(3)}", flush=True)


def write_challenge(folder, people):
    """Simulated files like the challenge's: about 16 sightings a day, mostly at a few of 60 haunts."""
    rng, rows = np.random.default_rng(0), 0
    for first in range(0, people, 5_000):
        count = min(5_000, people - first)
        uid, slot = np.nonzero(rng.random((count, DAYS * 48), np.float32) < SEEN_SHARE)
        haunts = np.clip(rng.integers(1, 200, (count, 1, 2)) + rng.normal(0, 8, (count, HAUNTS, 2)), 1, 200).astype(int)
        haunt = np.where(rng.random(len(uid)) < 0.5, slot % 48 // 16 % 2, rng.zipf(1.4, len(uid)) % HAUNTS)
        x, y = np.where((slot // 48 < DAYS - ASKED_DAYS)[:, None], haunts[uid, haunt], 999).T
        table = pd.DataFrame({"uid": uid + first, "d": slot // 48, "t": slot % 48, "x": x, "y": y})
        write_table(table, folder / "all" / f"{first}.csv")
        if not first:
            table[uid < 1_000].to_csv(folder / "some.csv", index=False)
        rows += (x == 999).sum()
    return rows


def speed(people):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        rows, run = write_challenge(folder, people), folder / "run"
        settings = "experiment=forecast", "city.layout=humob", "trainer.max_steps=30", "trainer.limit_val_batches=1"
        measure("hierembed", "train", *settings, f"city.visits={folder / 'some.csv'}", f"hydra.run.dir={run}")
        seconds, cpu_s, peak_gb, _ = measure(
            "hierembed", "forecast", run, folder / "all", "--layout", "humob", "-o", folder / "out.csv"
        )
    print(f"{people:,} simulated people, {rows:,} times: {seconds:.0f} s ({cpu_s:.0f} s of CPU) in {peak_gb:.1f} GB")


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--people", type=int, default=100_000, help="for the speed; 0 skips it")
    args = parser.parse_args()
    cities = sorted(args.data.glob("humob/*/")) if args.data else []
    if not cities:
        print("No accuracy: it needs --data, with HuMob samples in its humob/")
    for city in cities:
        accuracy(city)
    if args.people:
        speed(args.people)


if __name__ == "__main__":
    main()
