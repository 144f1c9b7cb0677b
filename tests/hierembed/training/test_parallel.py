"""Each process here imports Lightning, so each test proves as much as it can."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
import yaml

from hierembed.data.module import BatchShare
from hierembed.data.sequences import VAL
from hierembed.data.tokens import Tokens
from hierembed.evaluation.next_place import Answers, questions_about
from hierembed.models.run import Run
from hierembed.training.command.city import read_city
from hierembed.training.settings import Settings
from hierembed.training.trainer import quiet_lightning
from tests.hierembed.training.probes import TINY, WITH_WITNESS

ROOT = Path(__file__).parents[3]
METHODS = ("hier", "hierplus")
# The learning rate grows until it does harm, so the best weights are not the last.
SPOILED = "trainer.max_epochs=6", "method.learning_rate_decay=3", "method.patience=null", "method.batch_size=200"


def check_two_processes(folder):
    run = Run.load(folder)
    first, second = (json.loads((folder / f"rank{rank}.json").read_text()) for rank in (0, 1))
    assert run.metrics["world_size"] == 2
    assert len({each["weights"] for each in first}) == 6
    for one, other in zip(first, second, strict=True):
        assert one["weights"] == other["weights"]
        assert one["targets"] + other["targets"] == run.metrics["data"]["train_targets"]
    # One process, scoring the saved weights, gets the least loss that the two got together.
    sequences = read_city(Settings.of(yaml.safe_load((folder / ".hydra/config.yaml").read_text()))).sequences
    tokens = Tokens.of(sequences, run.model.vocabulary)
    alone = Answers.of(run.model, tokens, questions_about(run.model, tokens, sequences.steps_to(VAL))).headline()[
        "loss"
    ]
    assert alone == pytest.approx(min(point["val_loss"] for point in run.metrics["curves"]), abs=1e-4)
    assert run.metrics["best_epoch"] < 5


def test_two_spawned_processes_inside_a_sweep(train, capfd):
    train("-m", "method=hier", "trainer.devices=2", WITH_WITNESS, *SPOILED, "logger.wandb=true", "hydra.sweep.dir=s")
    assert [line for line in "".join(capfd.readouterr()).splitlines() if not line.startswith("hier on")] == []
    (folder,) = Path("s").glob("*seed*")
    check_two_processes(folder)
    assert list(Path().iterdir()) == [Path("s")]
    (log,) = folder.glob("wandb/offline-run-*/*.wandb")
    assert b"train_loss" in log.read_bytes()


def test_both_heads_on_two_nodes(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    as_torchrun = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "WORLD_SIZE": "2", "LOCAL_RANK": "0"}
    as_torchrun |= {"TORCHELASTIC_RUN_ID": "test", "LOCAL_WORLD_SIZE": "1", "OMP_NUM_THREADS": "1"}
    settings = *TINY, *SPOILED, WITH_WITNESS, f"method={','.join(METHODS)}", "trainer.num_nodes=2"
    nodes = [
        subprocess.Popen(
            [sys.executable, ROOT / "train.py", "-m", *settings, f"hydra.sweep.dir={tmp_path}"],
            env=os.environ | as_torchrun | {"RANK": rank, "GROUP_RANK": rank},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        for rank in "01"
    ]
    try:
        first, second = (node.communicate(timeout=300)[0] for node in nodes)
    finally:
        for node in nodes:
            node.kill()
    assert [node.returncode for node in nodes] == [0, 0], first + second
    assert "Files are in" in first and second == ""
    folders = [path.parent for path in tmp_path.rglob("metrics.json")]
    assert len(folders) == len(METHODS)
    for folder in folders:
        check_two_processes(folder)


@pytest.mark.parametrize("launcher", ["launcher=joblib", "hydra/launcher=submitit_local"])
def test_launchers(train, metrics, launcher):
    seeds = "seed=0,-1" if "joblib" in launcher else "seed=0"
    output = train(launcher, seeds, "method=hier", "hydra.sweep.dir=a sweep", status=int("," in seeds))
    (folder,) = Path("a sweep").glob("*seed*")
    assert metrics(folder)["seed"] == 0 and "Files are in" in output


def test_tasks_and_devices_must_agree(train, monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "test", "WORLD_SIZE": "2", "RANK": "0"}.items():
        monkeypatch.setenv(name, value)
    assert "trainer.devices times trainer.num_nodes must be 2" in train(status=1)


def test_a_spawned_process_fails_in_one_line():
    text = 'Traceback (most recent call last):\n  File "x"\nOSError: [Errno 28] No space left on device\n'
    with (
        pytest.raises(ValueError, match=r"^process 1 failed: \[Errno 28\] No space left on device$"),
        quiet_lightning(),
    ):
        raise torch.multiprocessing.ProcessRaisedException(text, 1, 0)


@pytest.mark.parametrize(("batches", "processes"), [(1, 4), (5, 2), (6, 3)])
def test_every_batch_is_dealt_and_no_process_waits(batches, processes):
    hands = [[index for index, _ in BatchShare(batches, rank, processes)] for rank in range(processes)]
    assert len({len(hand) for hand in hands}) == 1
    assert sorted(index for hand in hands for index in hand if index < batches) == list(range(batches))
