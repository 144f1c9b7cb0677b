"""Train the place encoder. It takes seconds, and comes before the next-place network."""

from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import torch
from lightning_fabric.plugins.environments.lightning import LightningEnvironment
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import EarlyStopping
from torch import Tensor

from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder, Survey
from hierembed.models.hierplus.place_encoder.examples import ExampleSource
from hierembed.models.hierplus.place_encoder.network import Examples, PlaceNetwork

_VISITS_A_STEP = 80  # small data gets only one step for so many visits
_FEWEST_STEPS = 12
_CHECKS = 6  # of the validation loss
_PATIENCE = 2  # checks without a gain
_WEIGHT_DECAY = 0.1
_WARM_UP = 0.1  # the share of the steps over which the learning rate rises


class PlaceEncoderTask(LightningModule):
    """Trains a `PlaceNetwork`, and ends on the weights with the least validation loss."""

    def __init__(self, network: PlaceNetwork, learning_rate: float, steps: int) -> None:
        super().__init__()
        self.network, self.learning_rate, self.steps = network, learning_rate, steps
        self._least_loss, self._best = torch.inf, deepcopy(network.state_dict())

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
            trainer.fit(task, source.training(steps, seed), _Once(validation))
        taken = trainer.global_step
    if not encoder.own_axes.any():  # a fine-tuned encoder keeps its axes
        encoder.choose_own_axes(source.everyone())
    return {"steps": taken, "first_val_loss": first_loss, "val_loss": network.cpu().eval().loss(validation).item()}


class _Once:
    """A loader of one batch. Lightning would take a list for several loaders."""

    def __init__(self, examples: Examples) -> None:
        self.examples = examples

    def __iter__(self) -> Iterator[Examples]:
        yield self.examples
