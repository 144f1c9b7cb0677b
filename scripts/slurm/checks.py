"""Submit real jobs, interrupt them, and compare their models with those of undisturbed local runs. See `prove`."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TRAIN = [sys.executable, str(Path(__file__).parents[2] / "train.py")]
SMALL = ["method=hier", "city.simulate.people=40", "trainer.max_epochs=20", "method.patience=null"]
SLURM = ["launcher=slurm_cpu", "hydra.launcher.cpus_per_task=1"]
PATIENCE_S = 600


def start(sweep: Path, *overrides: str) -> subprocess.Popen[str]:
    command = [*TRAIN, "-m", *SMALL, *overrides, f"hydra.sweep.dir={sweep}"]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def finish(command: subprocess.Popen[str], where: str) -> None:
    output, _ = command.communicate(timeout=PATIENCE_S)
    if command.returncode:
        print(output)
    check(f"the command ends with status 0 {where}", command.returncode == 0)


def check(claim: str, holds: bool) -> None:
    print(f"{'ok    ' if holds else 'FAILED'} {claim}", flush=True)
    if not holds:
        sys.exit(1)


def models(sweep: Path) -> dict[str, bytes]:
    return {path.parent.name: path.read_bytes() for path in sweep.glob("*/model.safetensors")}


def interrupt(sweep: Path, seed: int, *how: str) -> None:
    """Once that seed has a checkpoint, apply a Slurm command to its job."""
    deadline_s = time.monotonic() + PATIENCE_S
    while not any(sweep.glob(f"*seed{seed}/checkpoints/*/previous.ckpt")):
        if time.monotonic() > deadline_s:
            check(f"seed {seed} writes checkpoints", False)
        time.sleep(0.02)
    queue = subprocess.check_output(["squeue", "--noheader", "--states=running", "--format=%i"], text=True).split()
    (job,) = (job for job in queue if "_" not in job or job.endswith(f"_{seed}"))
    subprocess.run([*how, job], check=True)


def prove(folder: Path, overrides: list[str], runs: int, processes: int, how: list[str]) -> None:
    local, cluster = folder / "local", folder / "on slurm, 福岡"
    finish(start(local, *overrides, "logger.wandb=false"), "locally")
    command = start(cluster, *overrides, *SLURM)
    interrupt(cluster, 0, *how)
    finish(command, "on Slurm")
    logs = "".join(log.read_text() for log in cluster.glob(".submitit/*/*log.err"))
    (first,) = cluster.glob("*seed0")
    attempts = [path.name for path in first.glob("wandb/offline-run-*/*.wandb")]
    check(f"`{' '.join(how)}` requeued seed 0, which resumed", logs.count("resuming from") == 1)
    check("both attempts logged to one W&B run", len(attempts) == 2 and len(set(attempts)) == 1)
    check(
        f"{processes} task(s) trained it", json.loads((first / "metrics.json").read_text())["world_size"] == processes
    )
    check(f"{runs} set(s) of outputs", len(list(cluster.rglob("metrics.json"))) == runs)
    check("one prepared copy of the data", len(list(cluster.glob(".prepared/*.npz"))) == 1)
    check("the models equal the local ones, byte for byte", models(cluster) == models(local))


def prove_a_lost_job(sweep: Path) -> None:
    command = start(sweep, "seed=0..1", *SLURM)
    interrupt(sweep, 0, "scancel", "--full", "--signal=KILL")
    output, _ = command.communicate(timeout=PATIENCE_S)
    check("the command reports the killed job", command.returncode == 1 and "1 of 2 runs failed: job" in output)
    check("the other run finishes and is scored", len(models(sweep)) == 1 and "acc_at_1" in output)


def main() -> None:
    os.environ.update(WANDB_MODE="offline", OMP_NUM_THREADS="1")
    with tempfile.TemporaryDirectory() as folder:
        print("A sweep of two seeds, of which one gets the signal that Slurm sends before a time limit", flush=True)
        prove(Path(folder, "sweep"), ["seed=0..1"], 2, 1, ["scancel", "--signal=USR2"])
        print("\nA DDP job of two tasks, preempted", flush=True)
        prove(Path(folder, "ddp"), ["trainer.devices=2"], 1, 2, ["scontrol", "requeue"])
        print("\nA sweep of two seeds, of which one is killed outright, on a cluster with no accounting", flush=True)
        prove_a_lost_job(Path(folder, "lost"))


if __name__ == "__main__":
    main()
