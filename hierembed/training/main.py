"""The training main: build the data, the model and the Trainer from the settings, fit, and test."""

import logging
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_lightning import Callback
from pytorch_lightning.loggers import Logger

from hierembed.data.arrays import Indices
from hierembed.data.batches import ScoringBatches, TrainingBatches
from hierembed.data.map_features import read_map_features, split_features
from hierembed.data.module import VisitsDataModule
from hierembed.data.sequences import TEST, VAL
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Windows
from hierembed.evaluation.next_place import Answers, questions_about
from hierembed.io.errors import InputError
from hierembed.models.embeddings import encoded_atlas, table_atlas
from hierembed.models.run import Run
from hierembed.models.storage import load_model
from hierembed.models.trained import Model
from hierembed.places.vocabulary import Vocabulary
from hierembed.training.dataset import Dataset
from hierembed.training.fine_tuning import start_from
from hierembed.training.place_encoder import fit_place_encoder
from hierembed.training.settings import Settings
from hierembed.training.task import NextPlaceTask
from hierembed.training.trainer import device_of, make_trainer, on_one_device, quiet_lightning

_STEPS_AN_EPOCH = 200  # what the default batch size aims at, within these bounds, on every kind of device
_BATCH_BOUNDS = (256, 2_048)
_MOST_VALIDATED = 100_000  # about so many targets, of evenly chosen people, tell when to stop
_DIVERGED = 10.0  # a loss this far above that of guessing blindly


def train(
    settings: Settings,
    dataset: Dataset,
    loggers: Sequence[Logger] = (),
    callbacks: Sequence[Callback] = (),
    folder: Path | None = None,
    resume_from: Path | None = None,
) -> Run | None:
    """Train a model, then score the weights with the least validation loss.

    Args:
        settings: The composed and checked config.
        dataset: The visits, already split.
        loggers: Loggers besides those that the settings name.
        callbacks: Callbacks besides those that the settings name.
        folder: Where Lightning's own callbacks and loggers write by default.
        resume_from: A checkpoint of an interrupted run with these settings.

    Returns:
        The run; `None` in all but the first of several processes.

    Raises:
        InputError: The visits are too few, a setting does not work, or training diverged.
    """
    sequences, protocol = dataset.sequences, settings.protocol
    if not sequences.training.position.any():
        raise InputError("nothing to learn from: no person has training visits at two different places")
    vocabulary = Vocabulary.of(sequences.scheme, sequences.training.visited(), settings.method.regions_m)
    training, tokens = Tokens.of(sequences.training, vocabulary), Tokens.of(sequences, vocabulary)
    scored = protocol.scored_split(sequences)
    test_steps = protocol.asked_steps(sequences, scored)

    torch.manual_seed(settings.seed)
    trained_with = {"optimizer": settings.optimizer, "scheduler": settings.scheduler}
    model = Model.untrained(
        settings.of_model, training, reading=dataset.reading, protocol=protocol, trained_with=trained_with
    )
    model.network.check_encoder()
    if settings.init_from:
        start_from(load_model(settings.init_from, settings.trust_code), model)
    data = _data_module(model, training, tokens, test_steps, settings.seed)
    map_features = read_map_features(split_features(settings.city.features)[1])

    with quiet_lightning():
        trainer = make_trainer(settings, settings.title(dataset.simulated), loggers, callbacks, folder)
        device, device_name = device_of(trainer)
        if trainer.is_global_zero:
            logging.getLogger(__name__).info("Training on %s", device_name)
        encoder, encoder_record = fit_place_encoder(settings, sequences.training, map_features, model, device)
        task = NextPlaceTask(model.network, settings.optimizer, settings.scheduler, settings.seed)
        trainer.fit(task, data, ckpt_path=resume_from, weights_only=True)
        if not trainer.is_global_zero:
            return None
        tester = on_one_device(trainer)
        val_loss = _val_loss(task, tester, data)
        tester.test(task, data, verbose=False)
    model.network.to(device)
    questions = data.test.questions
    answers = (
        Answers.from_batches(model, tokens, questions, task.tested)
        if task.tested
        else Answers.of(model, tokens, questions)
    )
    scores, record = answers.all_scores(), task.record
    loss = scores.pop("loss")
    _check_not_diverged(max(val_loss or 0, loss or 0), answers, len(vocabulary))
    model.network.cpu()
    metrics = {
        **{"method": settings.method.name, "city": settings.city.name, "seed": settings.seed},
        **{"simulated": dataset.simulated, "evaluated_on": "test" if scored == TEST else "val"},
        **{"test_loss": loss if scored == TEST else None, "val_loss": val_loss, **scores},
        "train_targets_per_s": record["timed_targets"] / record["timed_s"] if record["timed_targets"] else None,
        **{"device": device_name, "world_size": trainer.world_size, "data": dataset.sizes()},
        **{"epochs": record["epochs"], "best_epoch": record["best_epoch"], "curves": record["curves"]},
        "place_encoder": encoder_record,
    }
    if encoder and settings.method.profile:
        atlas = encoded_atlas(encoder, sequences, map_features, dataset.simulated)
    else:
        atlas = table_atlas(model.network, sequences.training, dataset.simulated)
    return Run(model, atlas, metrics, dataset.ledger.to_dict(), encoder)


def _data_module(model: Model, training: Tokens, tokens: Tokens, test_steps: Indices, seed: int) -> VisitsDataModule:
    method, head, val_steps = model.method, model.network.head, tokens.sequences.steps_to(VAL)
    if not len(test_steps) or not (tokens.place[val_steps + 1] < tokens.known_places).any():
        raise InputError("too few visits: no validation visit follows another and is at a place seen in training")
    person = np.unique(tokens.sequences.person[val_steps], return_inverse=True)[1]
    val_steps = val_steps[person % -(-len(val_steps) // _MOST_VALIDATED) == 0]
    validation = questions_about(
        model, tokens, val_steps, np.random.default_rng(0).random(len(val_steps)) < method.time_given
    )
    batch_size = method.batch_size or int(np.clip(len(training.place) // _STEPS_AN_EPOCH, *_BATCH_BOUNDS))
    windows, reader = Windows.for_training(training.sequences, method.window, batch_size), head.reader(tokens)
    return VisitsDataModule(
        TrainingBatches(head.reader(training, training=True), windows, method.time_given, method.horizon_days, seed),
        ScoringBatches(reader, validation, method.window),
        ScoringBatches(reader, questions_about(model, tokens, test_steps), method.window),
    )


def _val_loss(task: NextPlaceTask, tester: Any, data: VisitsDataModule) -> float | None:
    """The least of training's; that of the first weights if no step was taken; `None` if validation is off."""
    if curves := task.record["curves"]:
        return min(math.inf if point["val_loss"] is None else point["val_loss"] for point in curves)
    return next((scores["val_loss"] for scores in tester.validate(task, data, verbose=False)), None)


def _check_not_diverged(loss: float, answers: Answers, places: int) -> None:
    if not loss < math.log(places) + _DIVERGED or np.isnan(answers.log_chances).any():
        raise InputError("training diverged, and no model was saved; lower method.learning_rate")
