"""Train the same models on the CPU and on other devices, and compare their scores and speed."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from hierembed.embedder import PlaceEmbedder
from hierembed.simulation.city import simulate_city

_TOLERANCE = {"test_loss": 0.1, "acc_at_5": 0.03}
_EPOCHS = 3


def compare_with_cpu(trainers: Mapping[str, Mapping[str, Any]], people: int) -> pd.DataFrame:
    """Train `hier` and `hierplus` on a simulated city, on the CPU and with each of some other Trainers.

    Args:
        trainers: Arguments for Lightning's Trainer, by a name for the table.
        people: The size of the simulated city.

    Returns:
        One row a run, with its scores, its speed, that speed over the CPU's, and whether it `agrees` with the CPU.
    """
    visits, rows = simulate_city(130.4, 33.59, people=people).visits, []
    for method in ("hier", "hierplus"):
        cpu: dict[str, Any] = {}
        for name, trainer in {"CPU": {"accelerator": "cpu"}, **trainers}.items():
            embedder = PlaceEmbedder(method, timezone="Asia/Tokyo", max_epochs=_EPOCHS, dropout=0.0, trainer=trainer)
            metrics = embedder.fit(visits, simulated=True).metrics
            cpu, rate = cpu or metrics, metrics["train_targets_per_s"]
            speed = {"targets_per_s": round(rate), "against_cpu": rate / cpu["train_targets_per_s"]}
            agrees = all(abs(metrics[score] - cpu[score]) <= most for score, most in _TOLERANCE.items())
            scores = {score: metrics[score] for score in _TOLERANCE}
            rows.append({"method": method, "device": name, **scores, **speed, "agrees": agrees})
    return pd.DataFrame(rows)
