"""Score a model and the baselines on the same targets."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hierembed.data.tokens import Tokens
from hierembed.evaluation.baselines import baseline_ranks
from hierembed.evaluation.metrics import MISS, NextPlaceLoss, RankScores
from hierembed.models.trained import Model
from hierembed.places.vocabulary import UNKNOWN

_VISIT_BANDS = {"0": 0, "1-2": 1, "3-9": 3, "10-29": 10, "30-99": 30, "100+": 100}


@torch.inference_mode()
def evaluate(model: Model, tokens: Tokens, steps: NDArray[np.int64]) -> dict[str, Any]:
    """Loss, accuracies and baselines for the targets of `steps`, overall and by how often a target was visited."""
    network = model.network
    targets, ranks, loss = tokens.targets(steps), np.empty(len(steps)), NextPlaceLoss(across_processes=False)
    for rows, batch in model.batches(tokens, steps):
        log_chances, found = network.score(batch)
        loss.update(log_chances.cpu(), batch["targets"].cpu() != UNKNOWN)
        ranks[rows] = found.numpy(force=True)
    unseen = targets == UNKNOWN
    ranks[unseen | (ranks > (network.rank_cutoff or MISS))] = MISS
    baselines = baseline_ranks(tokens, steps, model.crowd, model.visits)
    band = np.digitize(np.where(unseen, 0, model.visits[targets]), list(_VISIT_BANDS.values())) - 1
    return {
        "loss": None if unseen.all() else loss.compute().item(),
        **_scores(ranks),
        "rank_cutoff": network.rank_cutoff,
        "targets": len(steps),
        "unknown_target_share": float(unseen.mean()),
        "baselines": {name: _scores(each) for name, each in baselines.items()},
        "by_visits": [
            {
                "visits": name,
                "targets": int(chosen.sum()),
                **_scores(ranks[chosen]),
                "counting_acc_at_1": _scores(baselines["counting"][chosen])["acc_at_1"],
            }
            for at, name in enumerate(_VISIT_BANDS)
            if (chosen := band == at).any()
        ],
    }


def _scores(ranks: NDArray[np.float64]) -> dict[str, float]:
    return {name: value.item() for name, value in RankScores()(torch.from_numpy(ranks)).items()}
