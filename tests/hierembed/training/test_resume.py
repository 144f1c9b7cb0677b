import errno
import os
import signal
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

from hierembed.explore.runs import find_runs
from hierembed.io.outputs import locked_folder
from hierembed.training import main
from hierembed.training.task import NextPlaceTask

LONG = "trainer.max_epochs=4", "method.dropout=0.2"


def weights(run):
    return Path(run, "model.safetensors").read_bytes()


@pytest.fixture
def killed(monkeypatch):
    """Within this, a run gets SIGTERM in the middle of its third epoch."""

    def terminate(task, batch, index):
        if (task.current_epoch, index) == (2, 1):
            signal.raise_signal(signal.SIGTERM)

    @contextmanager
    def killing():
        with monkeypatch.context() as patch:
            patch.setattr(NextPlaceTask, "on_train_batch_start", terminate)
            yield

    return killing


@pytest.mark.parametrize(
    "settings",
    [
        "method=hier",
        "method=hierplus",
        "method=hier trainer.max_steps=1000",
        "method=hierplus trainer.max_steps=11 trainer.limit_train_batches=3",
        "method=hier trainer.val_check_interval=0.5",
        "method=hier trainer.check_val_every_n_epoch=3",
    ],
)
def test_a_killed_run_resumes_to_the_same_result(train, metrics, killed, settings):
    command = *LONG, *settings.split()
    train(*command, "hydra.run.dir=whole")
    with killed():
        assert "repeat the command with hydra.run.dir=run" in train(*command, "hydra.run.dir=run", status=143)
    assert not Path("run/metrics.json").exists()
    assert torch.load(next(Path("run").rglob("last.ckpt")), weights_only=True)["epoch"] == 1
    output = train(*command, "hydra.run.dir=run")
    assert "resuming" in output and "epoch 3/4" in output
    assert weights("run") == weights("whole")
    assert metrics("run") | {"train_targets_per_s": 0} == metrics("whole") | {"train_targets_per_s": 0}
    resumed, whole = (pd.read_csv(f"{name}/metrics.csv").dropna(subset="val_loss") for name in ("run", "whole"))
    np.testing.assert_array_equal(resumed[whole.columns].astype(float), whole.astype(float))
    assert not Path("run/checkpoints").exists()


def test_a_run_killed_after_stopping_early_trains_no_further(train, metrics, monkeypatch):
    command = "method=hier", "method.learning_rate=0.000001", "method.patience=1", "trainer.max_epochs=9"
    with monkeypatch.context() as patch:
        patch.setattr(main, "_check_not_diverged", lambda *_: signal.raise_signal(signal.SIGTERM))
        train(*command, "hydra.run.dir=run", status=143)
    train(*command, "hydra.run.dir=run")
    train(*command, "hydra.run.dir=whole")
    assert metrics("run")["epochs"] == 2
    assert weights("run") == weights("whole")


@pytest.mark.parametrize(("damaged", "goes_on_with"), [("last.ckpt", "epoch 2/4"), ("*.ckpt", "epoch 1/4")])
def test_truncated_checkpoints(train, killed, damaged, goes_on_with):
    train(*LONG, "hydra.run.dir=whole")
    with killed():
        train(*LONG, "hydra.run.dir=run", status=143)
    for path in Path("run").rglob(damaged):
        os.truncate(path, path.stat().st_size // 2)
    output = train(*LONG, "hydra.run.dir=run")
    assert "last.ckpt is damaged" in output and goes_on_with in output
    assert weights("run") == weights("whole")


@pytest.mark.parametrize("change", ["method.learning_rate=0.001", "city.simulate.seed=5", "seed=1"])
def test_other_settings_or_data_never_resume(train, killed, change):
    with killed():
        train(*LONG, "hydra.run.dir=run", status=143)
    output = train(*LONG, change, "hydra.run.dir=run")
    assert "starting afresh" in output and "epoch 1/4" in output
    assert list(Path("run").rglob("last.ckpt"))


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EACCES])
def test_a_refused_write_loses_nothing(train, monkeypatch, code):
    train("seed=1", "hydra.run.dir=run")
    earlier, write = weights("run"), Path.write_bytes

    def refuse_the_second_checkpoint(path, content):
        if any(Path("run").rglob("previous.ckpt")):
            raise OSError(code, os.strerror(code))
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", refuse_the_second_checkpoint)
        assert train("hydra.run.dir=run", status=1).endswith(f": {os.strerror(code)}\n")
    assert weights("run") == earlier
    assert "resuming" in train("hydra.run.dir=run")
    assert weights("run.earlier-1") == earlier


def test_two_jobs_in_one_folder(train):
    with locked_folder("run"):
        assert "in use by another run" in train("hydra.run.dir=run", status=1)
        assert list(Path("run").iterdir()) == [Path("run/.lock")]


def test_a_damaged_finished_run_is_trained_again(train):
    train("hydra.run.dir=run")
    whole = weights("run")
    os.truncate("run/model.safetensors", 100)
    assert "damaged" in train("hydra.run.dir=run")
    assert weights("run") == whole


def test_a_restarted_sweep_trains_only_what_is_new(train, small_city):
    small_city.visits.to_parquet("visits.parquet")
    sweep = "-m", "city.visits=visits.parquet", "city.timezone=Asia/Tokyo", "hydra.sweep.dir=sweep"
    train(*sweep, "seed=1..2")
    (prepared,) = Path("sweep/.prepared").glob("*.npz")
    os.truncate(prepared, 50)
    output = train("seed=0..2", "method=hierplus", "trainer.enable_progress_bar=false", *sweep)
    assert output.count("skipped") == 2 and "seed 0: test loss" in output

    small_city.visits.iloc[5:].to_parquet("visits.parquet")
    assert "skipped" not in train(*sweep, "seed=0..2")
    assert len(list(Path("sweep").glob("*.earlier-1"))) == 3
    runs, notes = find_runs(["sweep"])
    assert len(runs) == 3 and not notes


def test_a_failed_run_loses_no_other(train):
    output = train("-m", "seed=0,-1,2", "hydra.sweep.dir=sweep", status=1)
    assert output.splitlines()[-1].startswith("Error: 1 of 3 runs failed: seed must")
    assert len(list(Path("sweep").glob("*/metrics.json"))) == 2
    assert "±" in output
