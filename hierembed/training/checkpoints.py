"""Checkpoints for resuming: written whole after every epoch, two at a time, and checked before use."""

import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click
import torch
from pytorch_lightning import LightningModule, Trainer
from pytorch_lightning.callbacks import Checkpoint
from pytorch_lightning.plugins.io import TorchCheckpointIO

from hierembed.io.outputs import atomic_file
from hierembed.training.processes import is_main

_LAST, _PREVIOUS = "last.ckpt", "previous.ckpt"


class WholeCheckpoints(TorchCheckpointIO):
    """Lightning's own writer goes through the system's temporary folder, and hides a refused write."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None) -> None:
        content = io.BytesIO()  # torch.save would report a full disk as a fault of its own
        torch.save(checkpoint, content)
        with atomic_file(path, keep_earlier=False) as partial:
            partial.write_bytes(content.getbuffer())

    def load_checkpoint(
        self, path: str | Path, map_location: Callable[..., Any] | None = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return dict(torch.load(path, "cpu", weights_only=True))


class SaveEveryEpoch(Checkpoint):
    """Write last.ckpt after each epoch, and keep the one before as previous.ckpt.

    Args:
        folder: Where to write them.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def on_train_epoch_end(self, trainer: Trainer, pl_module: LightningModule) -> None:
        if trainer.is_global_zero and (self.folder / _LAST).exists():
            (self.folder / _LAST).replace(self.folder / _PREVIOUS)
        trainer.save_checkpoint(self.folder / _LAST, weights_only=False)


def newest_checkpoint(folder: Path) -> Path | None:
    """Find the checkpoint to resume from. A damaged one is set aside, so that it never displaces a whole one.

    Args:
        folder: Where `SaveEveryEpoch` wrote.

    Returns:
        The newest checkpoint that is whole, or `None`.
    """
    for path in (folder / _LAST, folder / _PREVIOUS):
        if _is_whole(path):
            return path
        if is_main() and path.exists():
            click.echo(f"{path} is damaged, so the epoch that it held is trained again", err=True)
            path.replace(path.with_suffix(".damaged"))
    return None


def _is_whole(path: Path) -> bool:
    try:
        with zipfile.ZipFile(path) as archive:
            return archive.testzip() is None
    except (FileNotFoundError, zipfile.BadZipFile, EOFError):
        return False
