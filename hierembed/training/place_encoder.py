"""Train the place encoder. It takes seconds, and comes before the next-place network."""

import logging
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from torch import Tensor
from torch.utils.data import DataLoader

from hierembed.data.map_features import MapFeatures, split_features
from hierembed.data.sequences import Sequences
from hierembed.io.errors import InputError
from hierembed.models.hierplus.head import ShortlistTreeHead
from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder, Survey
from hierembed.models.hierplus.place_encoder.examples import ExampleSource
from hierembed.models.hierplus.place_encoder.network import Examples, PlaceNetwork
from hierembed.models.trained import Model
from hierembed.training.settings import Settings

_VISITS_A_STEP = 80  # small data gets only one step for so many visits
_FEWEST_STEPS = 12
_CHECKS = 6  # of the validation loss
_PATIENCE = 2  # checks without a gain
_DIVERGED = 10.0  # a rise in the validation loss
_WEIGHT_DECAY = 0.1
_WARM_UP = 0.1  # the share of the steps over which the learning rate rises


class PlaceEncoderTask(LightningModule):
    """Trains a `PlaceNetwork`, and ends on the weights with the least validation loss.

    Args:
        network: The place encoder's network.
        learning_rate: The highest rate of the schedule.
        steps: The length of the schedule.
    """

    def __init__(self, network: PlaceNetwork, learning_rate: float, steps: int) -> None:
        super().__init__()
        self.network, self.learning_rate, self.steps = network, learning_rate, steps
        self._least_loss, self._best = torch.inf, network.state_dict()

    def training_step(self, examples: Examples) -> Tensor:
        return self.network.loss(examples)

    def validation_step(self, examples: Examples) -> None:
        loss = self.network.loss(examples).item()
        self.log("val_loss", loss, batch_size=1)
        if loss < self._least_loss:
            self._least_loss, self._best = loss, deepcopy(self.network.state_dict())

    def on_train_end(self) -> None:
        self.network.load_state_dict(self._best)

    def configure_optimizers(self) -> Any:
        optimizer = torch.optim.AdamW(self.parameters(), self.learning_rate, weight_decay=_WEIGHT_DECAY)
        steps = max(self.steps, _FEWEST_STEPS)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(
            optimizer, self.learning_rate, steps, pct_start=_WARM_UP, cycle_momentum=False
        )
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, "interval": "step"}}


def fit_place_encoder(
    settings: Settings, training: Sequences, map_features: MapFeatures | None, model: Model, device: torch.device
) -> tuple[PlaceEncoder | None, dict[str, float] | None]:
    """Train the place encoder if the method has one, and hand the next-place network the vectors that it reads.

    Args:
        settings: Of the run.
        training: The training visits. The network gets vectors made of these alone, so no test visit reaches it.
        map_features: What the files of `city.features` hold.
        model: The next-place model, not yet trained.
        device: Where to train.

    Returns:
        The encoder and the record of `train_place_encoder`, or None for both.

    Raises:
        InputError: A named column is blank, `init_from` read other features, or training diverged.
    """
    method, head, encoder, record = settings.method, model.network.head, None, None
    if method.has_place_encoder:
        encoder, survey = _first_encoder(settings, training, map_features)
        steps = 0 if settings.trainer.get("max_epochs") == 0 else method.place_encoder.steps
        record = train_place_encoder(encoder, survey, steps, method.place_encoder.learning_rate, settings.seed, device)
    elif settings.city.features:
        logging.getLogger(__name__).warning("%s has no place encoder, so it does not read city.features", method.name)
    if encoder and method.trait_width and isinstance(head, ShortlistTreeHead):
        head.set_traits(encoder.embed(survey)[training.visited().find(model.vocabulary.places.ids)])
    return encoder, record


def _first_encoder(
    settings: Settings, training: Sequences, map_features: MapFeatures | None
) -> tuple[PlaceEncoder, Survey]:
    """The encoder of `init_from` if that run has one, or else a new one; and the training visits as it reads them."""
    method, columns = settings.method, split_features(settings.city.features)[0]
    if settings.init_from and (earlier := PlaceEncoder.load(Path(settings.init_from))):
        layout = earlier.layout
        stored = [column.name for column in layout.columns]
        if set(stored) != set(columns) or bool(layout.map_classes) != bool(map_features):
            named = ", ".join([*stored, *["a map file"] * bool(layout.map_classes)]) or "nothing"
            raise InputError(f"init_from: that run's city.features named {named}; name the same here")
        if layout.hidden != method.place_encoder.hidden:
            raise InputError(f"init_from: that run needs method.place_encoder.hidden={layout.hidden}")
        return earlier, earlier.survey(training, map_features)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(settings.seed)
        return PlaceEncoder.for_visits(training, method.width, method.place_encoder.hidden, columns, map_features)


def train_place_encoder(
    encoder: PlaceEncoder, survey: Survey, most_steps: int, learning_rate: float, seed: int, device: torch.device
) -> dict[str, float]:
    """Train `encoder` in place. It ends on the CPU, and PyTorch's random state is as it was.

    Args:
        encoder: A new encoder, or a stored one to fine-tune.
        survey: The training visits, as the encoder reads them.
        most_steps: The most gradient steps to take; 0 leaves the weights as they are.
        learning_rate: The highest rate of the schedule.
        seed: Of the batches and the dropout.
        device: Where to train.

    Returns:
        The `steps` taken, and the validation loss before them (`first_val_loss`) and after (`val_loss`).

    Raises:
        InputError: Training diverged.
    """
    source, network = ExampleSource(encoder, survey), encoder.network
    validation, taken = source.validation(), 0
    first_loss = network.eval().loss(validation).item()
    if steps := min(most_steps, max(survey.description.visits // _VISITS_A_STEP, _FEWEST_STEPS)):
        trainer = Trainer(
            accelerator=device.type,
            devices=1 if device.index is None else [device.index],
            plugins=[LightningEnvironment()],  # each process of a cluster job trains its own, equal copy
            max_epochs=1,
            max_steps=steps,
            val_check_interval=max(steps // _CHECKS, 1),
            callbacks=[EarlyStopping("val_loss", patience=_PATIENCE)],
            num_sanity_val_steps=0,
            logger=False,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
        )
        with torch.random.fork_rng([device] if device.type == "cuda" else []):
            torch.manual_seed(seed)
            task = PlaceEncoderTask(network.train(), learning_rate, steps)
            one_batch: Any = [validation]  # Lightning would take a bare list for several loaders
            trainer.fit(task, source.training(steps, seed), DataLoader(one_batch, None, generator=torch.Generator()))
        taken = trainer.global_step
    last_loss = network.cpu().eval().loss(validation).item()
    if not last_loss < first_loss + _DIVERGED:
        raise InputError("the place encoder's training diverged; lower method.place_encoder.learning_rate")
    if not encoder.own_axes.any():  # a fine-tuned encoder keeps its axes
        encoder.choose_own_axes(source.everyone())
    return {"steps": taken, "first_val_loss": first_loss, "val_loss": last_loss}
