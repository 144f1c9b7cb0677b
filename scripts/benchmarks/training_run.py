"""A whole one-epoch run of hierplus and its predictions, beside the paper's model in plain PyTorch.

    python scripts/benchmarks/training_run.py VISITS

VISITS is a large file; the docs' figures use 3.8 million visits to 312,112 places.
"""

import json
import tempfile
import time
from pathlib import Path
from unittest import mock

import torch
from timing import apart, measure, parser_of
from training_steps import rate_and_peak_gb

PEOPLE_ASKED = 10_000
SETTINGS = ("city=custom", "trainer.max_epochs=1", "trainer.accelerator=cpu")


def prediction_seconds(visits, run):
    """Top 10 from a data frame of histories; the same with no limit on the search, which then scores most places, from
    a tenth of the people; and the bare minimum for scoring all places: logits, softmax, top 10.
    """
    import hierembed
    from hierembed.io.readers import read_visits
    from hierembed.models.hierplus import head

    embedder, table = hierembed.PlaceEmbedder.load(run), read_visits(visits)[0]
    histories = table[table.user_id.isin(table.user_id.unique()[-PEOPLE_ASKED:])].astype({"user_id": str})
    some = histories[histories.user_id.isin(histories.user_id.unique()[::10])]
    listed, people = embedder.predict_next(some), histories.user_id.nunique()
    ours, _ = timed(embedder.predict_next, histories)
    with mock.patch.object(head, "_SEARCH_NODES", 10**9):
        unlimited, exact = timed(embedder.predict_next, some)
    found = len(listed.merge(exact, on=["user_id", "place_id"])) / len(exact)
    bare, _ = timed(score_all, torch.tensor(embedder.atlas.vectors), people)
    return (
        f"top 10 for {people:,} people: {ours:.2f} s, with {found:.0%} of the exact lists' places and "
        f"{listed.probability.sum() / exact.probability.sum():.4%} of their probability\n"
        f"  unlimited search {10 * unlimited:.1f} s ({10 * unlimited / ours:.1f}x); "
        f"bare scoring of all places {bare:.1f} s ({bare / ours:.1f}x)"
    )


def score_all(vectors, people):
    for states in (0.1 * torch.randn(people, vectors.shape[1])).split(64):
        (states @ vectors.T).softmax(1).topk(10)


def timed(function, *arguments):
    started = time.perf_counter()
    result = function(*arguments)
    return time.perf_counter() - started, result


def main():
    parser = parser_of(__doc__)
    parser.add_argument("visits", type=Path)
    visits = parser.parse_args().visits
    if not visits.exists():
        raise SystemExit(f"needs a file of visits; there is none at {visits}")
    plain, lstm = (apart(rate_and_peak_gb, kind)[0] for kind in ("plain", "lstm"))
    with tempfile.TemporaryDirectory() as folder:
        run = Path(folder) / "run"
        seconds, _, peak_gb, _ = measure(
            "hierembed", "train", *SETTINGS, f"city.visits={visits}", f"hydra.run.dir={run}"
        )
        metrics = json.loads((run / "metrics.json").read_text())
        predictions = prediction_seconds(visits, run)
    steps, whole = metrics["train_targets_per_s"], metrics["data"]["train_targets"] / seconds
    print(f"plain PyTorch  {plain:9,.0f} targets/s; its LSTM alone {lstm:,.0f}")
    print(f"training steps {steps:9,.0f} targets/s, {steps / plain:.0f}x plain, {steps / lstm:.0%} of that LSTM")
    print(f"whole run      {whole:9,.0f} targets/s, {whole / plain:.0f}x plain: {seconds:.0f} s in {peak_gb:.2f} GB")
    print(predictions)


if __name__ == "__main__":
    main()
