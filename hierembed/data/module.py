"""The DataModule: whole batches, made on the fly and dealt out among processes."""

from collections.abc import Iterator

import torch
from pytorch_lightning import LightningDataModule
from pytorch_lightning.utilities import suggested_max_num_workers
from torch.utils.data import DataLoader, Dataset, Sampler

from hierembed.data.batches import Batch, Reader
from hierembed.data.windows import Windows

Ticket = tuple[int, int]  # epoch, batch
_MOST_WORKERS = 8


class Batches(Dataset[Batch]):
    """Windows and the function that reads them. With a `seed`, every epoch groups them anew."""

    def __init__(self, windows: Windows, reader: Reader, seed: int | None = None) -> None:
        self.windows, self._reader, self._seed = windows, reader, seed
        self._epoch = -1

    def __getitem__(self, ticket: Ticket) -> Batch:
        epoch, index = ticket
        if self._seed is not None and epoch != self._epoch:
            self.windows.shuffle((self._seed, epoch))
            self._epoch = epoch
        batch = self._reader(self.windows[index % len(self.windows)])
        return batch | {"counted": torch.tensor(index < len(self.windows))}


class _Dealer(Sampler[Ticket]):
    """Every process gets equally many batches. Those dealt twice to even things out are marked as not counted."""

    def __init__(self, batches: int, rank: int, world_size: int, epoch: int = 0) -> None:
        self._indices, self._epoch = range(rank, -(-batches // world_size) * world_size, world_size), epoch

    def set_epoch(self, epoch: int) -> None:
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._indices)

    def __iter__(self) -> Iterator[Ticket]:
        for index in self._indices:
            yield self._epoch, index


class VisitsDataModule(LightningDataModule):
    """On a GPU, worker processes make batches ahead of the device; on a CPU they would only compete with it."""

    def __init__(self, training: Batches, validation: Batches) -> None:
        super().__init__()
        self._training, self._validation = training, validation

    def train_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self._training)

    def val_dataloader(self) -> DataLoader[Batch]:
        return self._loader(self._validation)

    def _loader(self, batches: Batches) -> DataLoader[Batch]:
        trainer = self.trainer
        assert trainer is not None
        on_gpu = trainer.strategy.root_device.type == "cuda"
        workers = min(_MOST_WORKERS, suggested_max_num_workers(trainer.num_devices)) if on_gpu else 0
        epoch = trainer.fit_loop.epoch_progress.current.ready  # on resuming, workers start before `set_epoch`
        return DataLoader(
            batches,
            batch_size=None,
            sampler=_Dealer(len(batches.windows), trainer.global_rank, trainer.world_size, epoch),
            num_workers=workers,
            persistent_workers=workers > 0,
            pin_memory=on_gpu,
            generator=torch.Generator(),  # leaves the global one, and so dropout, alone
        )
