"""What the benchmarks share: measuring a process, and timing commands and Python calls at three sizes."""

import argparse
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

SIZES = ("small", "large", "tenfold")
TIMED_CALL = """
import sys, time
{setup}
started = time.perf_counter(), time.process_time()
{statement}
print(time.perf_counter() - started[0], time.process_time() - started[1])
"""


class Usage(NamedTuple):
    wall_s: float
    cpu_s: float
    peak_gb: float  # of the largest process
    output: str

    def __str__(self):
        return f"{self.wall_s:8.2f} s {self.cpu_s:8.2f} s CPU {self.peak_gb:6.2f} GB"


class Call(NamedTuple):
    """A Python statement, timed in a new process after `setup`. Its peak memory includes the set-up's."""

    statement: str
    setup: str


def parser_of(doc):
    return argparse.ArgumentParser(description=doc, formatter_class=argparse.RawDescriptionHelpFormatter)


def measure(*command, folder=None):
    """Run a command to its end, with this environment's programs first on the path."""
    settings = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}", "WANDB_MODE": "offline"}
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        started = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=os.environ | settings, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        wall_s = time.perf_counter() - started
        output.seek(0), errors.seek(0)
        if status:
            raise SystemExit(f"{errors.read()[-2_000:]}\nfailed: {shlex.join(process.args)}")
        return Usage(wall_s, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1_024 / 1e9, output.read())


def apart(function, *arguments):
    """Call in another process, since a command's peak memory starts from that of the process that launches it."""
    with ProcessPoolExecutor(1) as pool:
        return pool.submit(function, *arguments).result()


def time_job(job, folder):
    if isinstance(job, str):
        return measure(*shlex.split(job), folder=folder)
    usage = measure(sys.executable, "-c", TIMED_CALL.format(**job._asdict()), folder=folder)
    wall_s, cpu_s = map(float, usage.output.split()[-2:])
    return usage._replace(wall_s=wall_s, cpu_s=cpu_s)


def time_sizes(doc, prepare, jobs):
    """Time `jobs`, each a command line or a `Call`, in order.

    They run in a folder that `prepare(folder, size)` fills with inputs, returning a line about them.
    """
    parser = parser_of(doc)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--only", default="", help="a regular expression for the jobs to run")
    parser.add_argument("--keep", type=Path, help="a folder to keep inputs and outputs in, and to reuse them from")
    args = parser.parse_args()
    for size in args.sizes:
        with tempfile.TemporaryDirectory() as scratch:
            folder = (args.keep or Path(scratch)).resolve() / size
            if not (about := folder / "about.txt").exists():
                folder.mkdir(parents=True, exist_ok=True)
                about.write_text(apart(prepare, folder, size))
            print(f"\n{size}: {about.read_text()}", flush=True)
            for job in jobs:
                if re.search(args.only, name := getattr(job, "statement", job)):
                    print(f"{time_job(job, folder)}  {name}", flush=True)
