"""The DataModule: whole batches, made on the fly and shared out among processes."""

import multiprocessing
import os
import sys
from collections.abc import Iterator

import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader, Dataset, Sampler

from hierembed.data.batches import Batch, ScoringBatches, TrainingBatches

_MOST_WORKERS = 8


class VisitsDataModule(LightningDataModule):
    """Hands batches to Lightning.

    On a GPU, worker processes make batches ahead of the device. On a CPU they would only compete with it.

    Args:
        training: The batches to train on.
        validation: Those that decide when to stop.
        test: Those for the final scores.
    """

    def __init__(self, training: TrainingBatches, validation: ScoringBatches, test: ScoringBatches) -> None:
        super().__init__()
        self.training, self.validation, self.test = training, validation, test

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.training)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.validation)

    def test_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self.test)

    def _loader(self, batches: TrainingBatches | ScoringBatches) -> DataLoader[Batch]:
        trainer = self.trainer
        assert trainer is not None
        device = trainer.strategy.root_device
        workers = workers_for(device, trainer.num_devices)
        epoch = trainer.fit_loop.epoch_progress.current.ready  # on resuming, workers start before `set_epoch`
        # Inside a joblib worker the default context is joblib's own, which a DataLoader cannot use.
        context = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
        return DataLoader(
            _BatchDataset(batches),
            batch_size=None,
            sampler=BatchShare(len(batches), trainer.global_rank, trainer.world_size, epoch),
            num_workers=workers,
            multiprocessing_context=context if workers else None,
            persistent_workers=workers > 0,
            pin_memory=device.type == "cuda",
            generator=torch.Generator(),  # leaves the global one, and so dropout, alone
        )


def workers_for(device: torch.device, devices: int) -> int:
    """Decide how many processes should make batches for one device.

    Args:
        device: The device.
        devices: How many devices share this machine.

    Returns:
        The number of worker processes.
    """
    if device.type == "cpu":
        return 0
    own_cores = int(os.environ.get("SLURM_CPUS_PER_TASK", 0))  # Slurm has already divided the cores among its tasks
    has_own_task = own_cores and int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) >= devices
    return min(_MOST_WORKERS, max(own_cores - 1, 1) if has_own_task else suggested_max_num_workers(devices))


class BatchShare(Sampler[tuple[int, int]]):
    """One process's share of the batches, as pairs of batch and epoch. Every process gets equally many.

    Args:
        batches: The number of batches in an epoch.
        rank: This process's number.
        world_size: The number of processes.
        epoch: The epoch to begin with.
    """

    def __init__(self, batches: int, rank: int, world_size: int, epoch: int = 0) -> None:
        self._indices, self._epoch = range(rank, -(-batches // world_size) * world_size, world_size), epoch

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        for index in self._indices:
            yield index, self._epoch


class _BatchDataset(Dataset[Batch]):
    """A batch that is given out twice, to even out the processes' shares, is marked as not `counted`."""

    def __init__(self, batches: TrainingBatches | ScoringBatches) -> None:
        self._batches = batches

    def __getitem__(self, key: tuple[int, int]) -> Batch:
        (index, epoch), count = key, len(self._batches)
        return self._batches.get(index % count, epoch) | {"counted": torch.tensor(index < count)}
