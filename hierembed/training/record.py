"""What training notes down about itself. It travels with the weights, into checkpoints and back from DDP."""

from typing import Any, TypedDict, cast

from pytorch_lightning import LightningModule, Trainer


class Record(TypedDict):
    """A loss that is not finite is noted as `None`."""

    curves: list[dict[str, Any]]  # one point for each validation
    epochs: int
    best_epoch: int | None
    timed_targets: int
    timed_s: float


def is_logged_step(trainer: Trainer) -> bool:
    """Tell whether Lightning will pass on to the loggers what the current training step logs.

    Args:
        trainer: A Lightning Trainer.

    Returns:
        True for one step in `log_every_n_steps`.
    """
    every: int = trainer.log_every_n_steps  # type: ignore[attr-defined]
    return every > 0 and (trainer.global_step + 1) % every == 0


def record_of(module: LightningModule) -> Record:
    """Fetch the record that training keeps.

    Args:
        module: A `NextPlaceTask`.

    Returns:
        Its record, which the caller may change.
    """
    return cast(Record, module.get_extra_state())
