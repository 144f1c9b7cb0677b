"""Training steps never wait for the device. The meta device, which holds no values, shows that without a GPU."""

from contextlib import nullcontext

import pytest
import torch
from pytorch_lightning import Callback
from torch.utils.data import DataLoader

from hierembed.data import module
from hierembed.data.sequences import split_visits
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_visits
from hierembed.models.method import Method
from hierembed.training.fit import FitOptions, fit

METHODS = ["hier", "hierplus"]
gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.fixture(scope="module")
def trained(small_city):
    sequences = split_visits(read_visits(small_city.visits, ReadOptions(timezone="Asia/Tokyo"))[0])

    def run(method, **trainer):
        job = FitOptions(Method.named(method, dropout=0.0), 0, {"max_epochs": 2, "devices": 1, **trainer})
        return fit(sequences, job)

    return run


class KeepBatch(Callback):
    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.batch, self.device = batch, pl_module.device


class ForbidWaiting(Callback):
    """From the start of the second step to the end of the epoch's steps, transfers included."""

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        if trainer.global_step > 2:
            torch.cuda.set_sync_debug_mode("error")

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        if trainer.is_last_batch:
            self.on_exception()

    def on_exception(self, *_):
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize("method", METHODS)
def test_loss_and_gradients_read_no_value_back(trained, method, monkeypatch):
    seen = KeepBatch()
    network = trained(method, accelerator="cpu", max_steps=1, callbacks=[seen]).model.network.to("meta").train()
    if method == "hierplus":
        network.softmax.sparse = False
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)  # autocast knows no meta device
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    network.loss({name: each.to("meta") for name, each in seen.batch.items()}).backward()
    assert any(weight.grad is not None and weight.grad.is_meta for weight in network.parameters())


def test_worker_processes_make_the_same_batches(trained, monkeypatch):
    alone = trained("hierplus", accelerator="cpu").metrics["curves"]
    as_for_a_gpu = {"num_workers": 1, "persistent_workers": True}
    monkeypatch.setattr(
        module, "DataLoader", lambda batches, **settings: DataLoader(batches, **settings | as_for_a_gpu)
    )
    assert trained("hierplus", accelerator="cpu").metrics["curves"] == alone


@pytest.mark.parametrize("method", [pytest.param(method, marks=gpu) for method in METHODS])
@pytest.mark.parametrize(("precision", "tolerance"), [("32-true", 0.02), ("bf16-mixed", 0.1)])
def test_a_gpu_is_used_and_agrees_with_the_cpu(trained, method, precision, tolerance):
    seen = KeepBatch()
    on_gpu = trained(method, precision=precision, callbacks=[seen]).metrics
    on_cpu = trained(method, accelerator="cpu").metrics
    assert seen.device.type == "cuda"
    for name in ("val_loss", "test_loss", "acc_at_5"):
        assert on_gpu[name] == pytest.approx(on_cpu[name], abs=tolerance)


@pytest.mark.parametrize("method", [pytest.param(method, marks=gpu) for method in METHODS])
def test_gpu_steps_never_wait(trained, method):
    assert trained(method, max_epochs=4, callbacks=[ForbidWaiting()]).metrics["epochs"] > 2
