"""Training steps never wait for the device. The meta device, which holds no values, shows that without a GPU."""

from contextlib import nullcontext

import pytest
import torch
from click.testing import CliRunner
from pytorch_lightning import Callback

from hierembed import PlaceEmbedder
from hierembed.cli import main
from hierembed.data import module
from hierembed.device_check import compare_with_cpu

METHODS = ["hier", "hierplus"]
gpu = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")]


@pytest.fixture(scope="module")
def trained(small_city):
    def run(method, **trainer):
        embedder = PlaceEmbedder(method, dropout=0.0, max_epochs=2, trainer=trainer, timezone="Asia/Tokyo")
        return embedder.fit(small_city.visits)._run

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
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)  # autocast knows no meta device
    monkeypatch.setattr(torch, "autocast", lambda *_, **__: nullcontext())
    network.loss({name: each.to("meta") for name, each in seen.batch.items()}).backward()
    assert any(weight.grad is not None and weight.grad.is_meta for weight in network.parameters())


def test_worker_processes_make_the_same_batches(trained, monkeypatch):
    alone = trained("hierplus", accelerator="cpu").metrics["curves"]
    monkeypatch.setattr(module, "workers_for", lambda *_: 1)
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


def test_a_slurm_task_uses_all_of_its_own_cores(monkeypatch):
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv("SLURM_STEP_NUM_TASKS", "8")
    assert module.workers_for(torch.device("cuda", 3), devices=4) == 3


def test_a_slurm_gpu_job_that_finds_no_gpu_fails(train, monkeypatch):
    monkeypatch.setenv("SLURM_JOB_GPUS", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert "Slurm gave this job a GPU" in train("trainer.accelerator=auto", status=1)


def test_the_device_is_printed_and_recorded(train, metrics):
    assert "Training on the CPU" in train("hydra.run.dir=run")
    assert metrics("run")["device"].startswith("the CPU")


def test_the_device_check_tells_agreement_from_a_broken_device():
    table = compare_with_cpu({"same": {"accelerator": "cpu"}, "broken": {"gradient_clip_val": 1e-30}}, people=30)
    assert table.groupby("device").agrees.all().to_dict() == {"CPU": True, "same": True, "broken": False}


def test_the_check_says_when_there_is_no_gpu():
    result = CliRunner().invoke(main, ["check-gpu", "--device", "99"])
    assert result.exit_code == 1 and "finds no GPU number 99" in result.output
