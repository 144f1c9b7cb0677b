"""Waiting for jobs, against stand-ins for Slurm's commands."""

import math
import os
import pickle

import pytest
import submitit

from hierembed.training.command import slurm


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    """`says(command, states)` makes a command give job 7_0 each state in turn, and the last for ever after."""
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setattr(slurm, "ASK_EVERY_S", 0)
    monkeypatch.setattr(slurm, "GRACE_S", 0)
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setattr(submitit.SlurmJob, "_results_timeout_s", 0)
    monkeypatch.setattr(submitit.SlurmJob, "watcher", type(submitit.SlurmJob.watcher)())

    def says(command, states):
        line = {"squeue": "7_0 {}\n", "sacct": "JobID|State\n7_0|{}\n"}[command]
        for at, state in enumerate(states or ()):
            (tmp_path / f"{command}.{at}").write_text(line.format(state) if state else "")
        script = f'set -- {tmp_path}/{command}.*; cat "$1"; [ $# = 1 ] || rm "$1"' if states else "exit 1"
        (tmp_path / command).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / command).chmod(0o755)

    return says


@pytest.mark.parametrize(
    ("queue", "accounting"),
    [
        (["RUNNING", "SUSPENDED", "RUNNING", "PREEMPTED"], ["PREEMPTED"]),
        (["PENDING", "RUNNING", "REQUEUED", ""], None),
        (None, ["RUNNING", "SUSPENDED", "OUT_OF_MEMORY"]),
    ],
    ids=["preempted for good", "killed, with no accounting", "squeue does not answer"],
)
def test_a_lost_job_is_waited_out_and_reported(cluster, tmp_path, queue, accounting):
    cluster("squeue", queue)
    cluster("sacct", accounting)
    lost = []
    with slurm.outlasting_lost_jobs(lost.append):
        (result,) = submitit.SlurmJob(tmp_path, "7_0").results()
    assert result.return_value == math.inf and len(lost) == 1 and "job 7_0 ended with no result" in lost[0]
    assert len(list(tmp_path.glob("squeue.*" if queue else "sacct.*"))) == 1  # no earlier state ended the wait


def test_a_job_that_is_requeued_after_preemption_gives_its_result(cluster, tmp_path, monkeypatch):
    cluster("squeue", ["PREEMPTED", "PENDING", "RUNNING"])
    cluster("sacct", None)
    monkeypatch.setattr(slurm, "GRACE_S", 60)
    with slurm.outlasting_lost_jobs(pytest.fail):
        job = submitit.SlurmJob(tmp_path, "7_0")
        assert [job.done() for _ in range(3)] == [False] * 3
        job.paths.result_pickle.write_bytes(pickle.dumps(("success", 2.5)))
        assert job.results() == [2.5]
