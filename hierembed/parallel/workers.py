"""Running tasks in this process, on local cores or on a Dask cluster.

A task takes one argument, the user's function. That function may carry a whole road network, so it is sent once to each
worker and not with every task.
"""

import importlib
import logging
import pickle
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from hierembed.io.errors import InputError

Result = TypeVar("Result")
Task = Callable[[Any], Result]

_CONNECT_TIMEOUT_S, _IDLE_TIMEOUT_S = 10, 60
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS"), "1")
_function: Any = None
"""In a local worker process, the function that it was started with."""


def local_cores() -> int:
    """Return how many cores this process may use, within the limits of its container or its Slurm job."""
    import joblib

    return int(joblib.cpu_count())


def run_locally(function: Any, tasks: Sequence[Task[Result]], jobs: int, threads: bool) -> Iterator[Result]:
    """Run tasks on this machine.

    Args:
        function: What each task is called with.
        tasks: The tasks. For processes, they and `function` must pickle.
        jobs: How many to run at once. A single job runs in the calling thread.
        threads: Whether to use threads instead of processes.

    Yields:
        Each task's result, in order.

    Raises:
        ChildProcessError: A worker process was killed.
    """
    jobs = min(jobs, len(tasks))
    if jobs <= 1:
        yield from (task(function) for task in tasks)
    elif threads:
        with ThreadPoolExecutor(jobs) as pool:
            yield from pool.map(lambda task: task(function), tasks)
    else:
        yield from _run_on_processes(function, tasks, jobs)


def _run_on_processes(function: Any, tasks: Sequence[Task[Result]], jobs: int) -> Iterator[Result]:
    """The workers are fresh interpreters, so a calling script needs no `__main__` guard."""
    from joblib.externals import loky

    pool = loky.ProcessPoolExecutor(
        jobs, timeout=_IDLE_TIMEOUT_S, initializer=_start_worker, initargs=(function,), env=_ONE_THREAD
    )
    try:
        yield from (future.result() for future in [pool.submit(_run_task, task) for task in tasks])
    except loky.process_executor.TerminatedWorkerError:
        raise ChildProcessError(
            "a worker was killed, perhaps for lack of memory; run again with fewer --jobs"
        ) from None
    finally:
        pool.shutdown(kill_workers=True)


def run_on_cluster(function: Any, tasks: Sequence[Task[Result]], client: Any, folder: Path) -> Iterator[Result]:
    """Run tasks on a Dask cluster, which gives a lost worker's tasks to another.

    Args:
        function: What each task is called with.
        tasks: The tasks. They and `function` must pickle.
        client: The connection, from `connect`.
        folder: A folder that the workers can see, through which `function` reaches them.

    Yields:
        The results, as they finish.

    Raises:
        InputError: The workers cannot see `folder`.
        OSError: The scheduler was lost, or one task killed several workers.
    """
    distributed = _dask()
    if tasks and not client.nthreads():
        logging.getLogger(__name__).info("Waiting for a worker to join the Dask scheduler")
    path = folder / "function.pickle"
    path.write_bytes(pickle.dumps(function))
    loaded = client.submit(_load_function, path, pure=False)
    futures = client.map(_call, tasks, function=loaded, pure=False)
    try:
        yield from (future.result() for future in distributed.as_completed(futures, loop=client.loop))
    except distributed.KilledWorker:
        raise ChildProcessError("one shard killed several Dask workers; give them more memory and run again") from None
    except (distributed.CancelledError, distributed.comm.CommClosedError):
        raise ConnectionError("lost the Dask scheduler; run again to resume from the finished shards") from None


@contextmanager
def connect(scheduler: str) -> Iterator[Any]:
    """Yield a Dask client for this address. Raises InputError if Dask is missing or no scheduler answers.

    The client's own log is muted meanwhile, since it reports a lost scheduler as pages of tracebacks.
    """
    distributed = _dask()
    try:
        client = distributed.Client(scheduler, timeout=_CONNECT_TIMEOUT_S, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"no Dask scheduler answers at {scheduler}; check the address (tcp://HOST:PORT)") from None
    log = logging.getLogger("distributed.client")
    was_disabled, log.disabled = log.disabled, True
    try:
        with client:
            yield client
    finally:
        log.disabled = was_disabled


def _dask() -> Any:
    try:
        return importlib.import_module("distributed")
    except ImportError:
        raise InputError("--scheduler needs Dask; install this package with its `cluster` extra") from None


def _start_worker(function: Any) -> None:
    global _function
    _function = function


def _run_task(task: Task[Result]) -> Result:
    return task(_function)


def _call(task: Task[Result], function: Any) -> Result:
    return task(function)


def _load_function(path: Path) -> Any:
    if not path.exists():
        raise InputError(f"the Dask workers cannot see {path.parent}; put --work-dir on a disk that they share")
    return pickle.loads(path.read_bytes())
