"""Waiting for Slurm jobs so that a preempted, suspended or killed one neither hangs nor ends the sweep.

submitit asks only `sacct`. It waits for ever where accounting is off or a job stays `PREEMPTED`, gives up on one that
is `SUSPENDED`, and raises at the first job that dies. Hydra takes launchers only from its own namespace, so these two
behaviours are replaced on submitit's job class while a sweep runs.
"""

import getpass
import importlib.util
import math
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from hydra.core.utils import JobReturn, JobStatus

ASK_EVERY_S = 10.0
GRACE_S = 25.0  # between being stopped and being requeued, a job looks as if it had ended
_ENDED = (
    "COMPLETED",
    "CANCELLED",
    "FAILED",
    "TIMEOUT",
    "NODE_FAIL",
    "PREEMPTED",
    "BOOT_FAIL",
    "DEADLINE",
    "OUT_OF_MEMORY",
)
_GONE = "COMPLETED"  # Slurm forgets a job some minutes after its end


class QueueWatcher:
    """Watches jobs through `squeue`, with the methods that submitit calls on its own watcher.

    Args:
        accounting: submitit's own watcher, which is asked only while `squeue` does not answer.
    """

    def __init__(self, accounting: Any) -> None:
        self._accounting, self._asked_s = accounting, -math.inf
        self._states: dict[str, str] | None = None
        self._ended_since_s: dict[str, float] = {}

    def register_job(self, job_id: str) -> None:
        self._accounting.register_job(job_id)
        self._asked_s = -math.inf

    def get_state(self, job_id: str, mode: str = "standard") -> str:
        if time.monotonic() - self._asked_s >= ASK_EVERY_S:
            self._states, self._asked_s = _queue(), time.monotonic()
            if self._states is None:
                self._accounting.clear()  # or it would never ask again about a job that it saw suspended
                self._accounting.update()
        return (
            str(self._accounting.get_state(job_id, "cache"))
            if self._states is None
            else self._states.get(job_id, _GONE)
        )

    def is_done(self, job_id: str, mode: str = "standard") -> bool:
        if not self.get_state(job_id).startswith(_ENDED):
            self._ended_since_s.pop(job_id, None)
            return False
        return time.monotonic() - self._ended_since_s.setdefault(job_id, time.monotonic()) >= GRACE_S


@contextmanager
def outlasting_lost_jobs(report: Callable[[str], None]) -> Iterator[None]:
    """Within this block, a job that ends with no result counts as an infinite loss.

    Args:
        report: Is told of each such job, in one line.
    """
    if not importlib.util.find_spec("submitit"):
        yield
        return
    from submitit import Job, SlurmJob
    from submitit.core.utils import FailedJobError, UncompletedJobError

    watcher, results = SlurmJob.watcher, Job.results

    def results_or_failure(job: Any) -> list[Any]:
        try:
            return results(job)
        except (FailedJobError, UncompletedJobError):
            if job.task_id == 0:
                report(
                    f"job {job.job_id} ended with no result; see {job.paths.stderr}, and repeat the command to resume"
                )
            lost = JobReturn(status=JobStatus.COMPLETED)
            lost.return_value = math.inf
            return [lost]

    SlurmJob.watcher, Job.results = QueueWatcher(watcher), results_or_failure  # type: ignore[assignment, method-assign]
    try:
        yield
    finally:
        SlurmJob.watcher, Job.results = watcher, results  # type: ignore[method-assign]


def _queue() -> dict[str, str] | None:
    """The state of each of this user's jobs, or `None` if Slurm does not say."""
    command = [
        "squeue",
        "--noheader",
        "--all",
        "--array",
        "--states=all",
        f"--user={getpass.getuser()}",
        "--format=%i %T",
    ]
    try:
        lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=60).stdout.splitlines()
    except (OSError, subprocess.SubprocessError):
        return None
    return {words[0]: words[-1] for line in lines if (words := line.split())}
