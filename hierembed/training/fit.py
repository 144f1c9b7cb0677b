"""From split visits to a trained model, its atlas and its scores."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback

from hierembed.data.crowd import Crowd
from hierembed.data.module import Batches, VisitsDataModule
from hierembed.data.sequences import TEST, VAL, Sequences
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Windows
from hierembed.evaluation.next_place import evaluate
from hierembed.io.errors import InputError
from hierembed.models.embeddings import make_atlas
from hierembed.models.method import Method
from hierembed.models.run import Run
from hierembed.models.trained import SCORING_BATCH, Model
from hierembed.places import mesh
from hierembed.places.vocabulary import UNKNOWN, Vocabulary
from hierembed.training.callbacks import AverageSlices, KeepBest, Stopwatch
from hierembed.training.naming import title_of
from hierembed.training.smoothing import SmoothWeights
from hierembed.training.task import NextPlaceTask
from hierembed.training.trainer import make_trainer, tamed_lightning

_STEPS_AN_EPOCH = 200  # what the default batch size aims at, within these bounds:
_BATCH_BOUNDS = {"cpu": (256, 2_048), "cuda": (256, 16_384)}


@dataclass(frozen=True)
class FitOptions:
    """Everything about a run but its visits. `trainer` holds Lightning Trainer arguments."""

    method: Method
    seed: int
    trainer: Mapping[str, Any] = field(default_factory=dict)
    resume_from: Path | None = None
    city: str = "custom"
    timezone: str | None = None
    simulated: bool = False
    ledger: dict[str, Any] | None = None


def fit(sequences: Sequences, options: FitOptions) -> Run | None:
    """Train, then score the weights with the least validation loss. Only the first of several processes gets a run."""
    training = sequences.training
    if not training.position.any():
        raise InputError("nothing to learn from: no person has training visits at two different places")
    method = options.method
    vocabulary = Vocabulary.of(training.scheme, training.visited(), method.regions_m)
    tokens, everything = Tokens.of(training, vocabulary), Tokens.of(sequences, vocabulary)
    torch.manual_seed(options.seed)
    model = Model.untrained(method, vocabulary, Crowd.of(tokens), np.bincount(tokens.place), options.timezone)
    task = NextPlaceTask(model.network, options.seed)
    with tamed_lightning():
        title = title_of(method.name, options.city, options.simulated, options.seed)
        trainer = make_trainer(options.trainer, _callbacks(method), title)
        device = trainer.strategy.root_device.type
        data = _data(model, tokens, everything, options, device)
        trainer.fit(task, data, ckpt_path=options.resume_from, weights_only=True)
    if not trainer.is_global_zero:
        return None
    model.network.to(device)
    metrics = _metrics(model, everything, task.record) | {"world_size": trainer.world_size}
    model.network.cpu()
    about = {"method": method.name, "city": options.city, "seed": options.seed, "simulated": options.simulated}
    return Run(model, make_atlas(model.network, training, options.simulated), about | metrics, options.ledger)


def _callbacks(method: Method) -> list[Callback]:
    if method.output == "flat":
        return [Stopwatch(), AverageSlices(method.average_every), KeepBest(method.patience)]
    return [Stopwatch(), KeepBest(method.patience), SmoothWeights()]


def _data(model: Model, training: Tokens, everything: Tokens, options: FitOptions, device: str) -> VisitsDataModule:
    network, method, sequences = model.network, options.method, everything.sequences
    steps = sequences.steps_to(VAL)
    if (everything.targets(steps) == UNKNOWN).all():
        raise InputError("too few visits: no validation visit follows another and is at a place seen in training")
    least, most = _BATCH_BOUNDS.get(device, _BATCH_BOUNDS["cpu"])
    batch_size = method.batch_size or min(max(len(training.place) // _STEPS_AN_EPOCH, least), most)
    return VisitsDataModule(
        Batches(
            Windows.for_training(training.sequences, method.window, batch_size),
            network.reader(training, True),
            options.seed,
        ),
        Batches(Windows.for_scoring(sequences, steps, method.window, SCORING_BATCH), network.reader(everything)),
    )


def _metrics(model: Model, everything: Tokens, record: dict[str, Any]) -> dict[str, Any]:
    sequences = everything.sequences
    tests, training = sequences.steps_to(TEST), sequences.training
    scores = evaluate(model, everything, tests if len(tests) else sequences.steps_to(VAL))
    loss, cells = scores.pop("loss"), model.network.vocabulary.cells
    return {
        "evaluated_on": "test" if len(tests) else "val",
        "test_loss": loss if len(tests) else None,
        "val_loss": min((point["val_loss"] for point in record["curves"]), default=None),
        **scores,
        "train_targets_per_s": record["timed_targets"] / record["timed_s"] if record["timed_targets"] else None,
        "epochs": record["epochs"],
        "best_epoch": record["best_epoch"],
        "data": {
            "people": len(sequences.starts) - 1,
            "train_sequences": len(training.starts) - 1,
            "train_targets": len(training) - (len(training.starts) - 1),
            "places": len(cells),
            "regions": {
                mesh.size_name(size_m): len(np.unique(mesh.keys_of(mesh.coarsen(cells, size_m))))
                for size_m in (10_000, 1_000)
            },
        },
        "curves": record["curves"],
    }
