import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hierembed.io import delimited, limits
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.outputs import work_folder
from hierembed.io.readers import read_records, read_towers
from hierembed.io.shards import split_by_person
from hierembed.parallel import workers

READING = ReadOptions(timezone="Asia/Tokyo")
TOWERS = read_towers(pd.DataFrame({"cell_id": range(5), "lon": 139 + np.arange(5) / 100, "lat": 35}))[0]
ON_DISK = ShardOptions(jobs=1, rows_in_memory=400)

SHARD_FUNCTIONS = '''
import os, time

def tables(records):
    counts = records.groupby("user_id", observed=False).size().rename("records").reset_index()
    return {"rows": records, "counts": counts}

def indirect(records):
    return tables(records)

def first(records, rows):
    return {"rows": records.groupby("user_id", observed=True).head(rows)}

def stall_once(records, marker):
    """The first call says which process it is in, and waits there to be killed."""
    try:
        marker.symlink_to(str(os.getpid()))
    except FileExistsError:
        return tables(records)
    time.sleep(120)

def die(records):
    os._exit(1)
'''


@pytest.fixture
def functions(tmp_path, monkeypatch):
    """The shard functions, in a module that workers can import."""
    (tmp_path / "shard_functions.py").write_text(SHARD_FUNCTIONS)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    return __import__("shard_functions")


@pytest.fixture
def feed(tmp_path, monkeypatch):
    """2,000 records of 60 people in no order, with duplicates, unknown cells and one person with nothing usable."""
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 4096)
    rng = np.random.default_rng(0)
    times = pd.Timestamp("2024-03-04") + pd.to_timedelta(rng.integers(50, size=2_000), "h")
    records = pd.DataFrame(
        {"user_id": rng.integers(60, size=2_000), "timestamp": times, "cell_id": rng.integers(6, size=2_000)}
    )
    records.loc[len(records)] = [99, times[0], 5]
    records.to_csv(tmp_path / "records.csv", index=False)
    return tmp_path / "records.csv"


def run(feed, function, options):
    with split_by_person(feed, "records", READING, options, towers=TOWERS) as shards:
        return shards.map(function) | {"sample": shards.sample(7), "whole": shards.whole()}, shards.ledger


def assert_same(result, expected):
    assert result[1] == expected[1]
    assert result[0].keys() == expected[0].keys()
    for name, frame in expected[0].items():
        pd.testing.assert_frame_equal(result[0][name], frame)


def test_a_small_input_touches_no_disk_and_equals_the_reader(feed, functions, tmp_path):
    records, ledger = read_records(feed, READING, TOWERS)
    with split_by_person(feed, "records", READING, ShardOptions(work_dir=tmp_path / "work"), towers=TOWERS) as shards:
        tables = shards.map(functions.tables)
        assert not (tmp_path / "work").exists()
        assert shards.sample(7)["user_id"].nunique() == 7
    pd.testing.assert_frame_equal(tables["rows"], records.astype({"user_id": str}))
    assert tables["counts"].set_index("user_id")["records"]["99"] == 0
    assert shards.ledger == ledger
    assert ledger.dropped["exact duplicate"] > 0


@pytest.mark.parametrize(
    "options",
    [ON_DISK, replace(ON_DISK, rows_in_memory=60), replace(ON_DISK, jobs=2), ShardOptions(jobs=2)],
    ids=["disk", "tiny shards", "disk, two processes", "memory, two processes"],
)
def test_the_result_does_not_depend_on_the_split(feed, functions, options):
    assert_same(run(feed, functions.tables, options), run(feed, functions.tables, ShardOptions()))


def test_finished_shards_survive_an_interruption(feed, functions, tmp_path, monkeypatch):
    options, calls, tables = replace(ON_DISK, work_dir=work_folder(tmp_path / "out")), [], functions.tables
    expected = run(feed, tables, options)

    def counted(records):
        calls.append(tuple(records["user_id"].cat.categories))
        if len(calls) == 6:
            raise KeyboardInterrupt
        return tables(records)

    monkeypatch.setattr(functions, "tables", counted)
    with pytest.raises(KeyboardInterrupt):
        run(feed, functions.indirect, options)
    assert_same(run(feed, functions.indirect, options), expected)
    assert len(calls) == len(set(calls)) + 1 > 10
    assert not options.work_dir.exists()


@pytest.mark.parametrize("change", ["input", "function"])
def test_stale_shards_are_not_reused(feed, functions, tmp_path, change):
    options = replace(ON_DISK, work_dir=tmp_path / "work")
    with (
        contextlib.suppress(KeyboardInterrupt),
        split_by_person(feed, "records", READING, options, towers=TOWERS) as shards,
    ):
        shards.map(functools.partial(functions.first, rows=1))
        raise KeyboardInterrupt
    if change == "input":
        feed.write_text(feed.read_text().replace("2024-", "2023-"))
    function = functools.partial(functions.first, rows=1 if change == "input" else 2)
    assert_same(run(feed, function, options), run(feed, function, ShardOptions()))


def test_bad_input_leaves_no_personal_data_behind(feed, functions, tmp_path):
    with feed.open("a") as file:
        file.write("1,2024-03-04T08:00:00,77\n" * 3_000)
    with pytest.raises(InputError, match="most rows"):
        run(feed, functions.tables, replace(ON_DISK, work_dir=tmp_path / "work"))
    assert not (tmp_path / "work").exists()


@pytest.mark.parametrize("options", [ShardOptions(), ON_DISK])
def test_batches_of_people_add_up_to_the_joined_tables(feed, functions, options):
    with split_by_person(feed, "records", READING, options, towers=TOWERS) as shards:
        joined, batches = shards.map(functions.tables), list(shards.map_in_batches(functions.tables, people=25))
    assert [len(batch["counts"]) for batch in batches] == [25, 25, 11]
    for name, table in joined.items():
        pd.testing.assert_frame_equal(pd.concat([batch[name] for batch in batches], ignore_index=True), table)


def test_a_task_that_runs_again_keeps_its_finished_shard(feed, functions, monkeypatch):
    def twice(function, tasks, jobs, threads):
        return [task(each) for task in tasks for each in (function, pytest.fail)]

    expected = run(feed, functions.tables, ON_DISK)
    monkeypatch.setattr(workers, "run_locally", twice)
    assert_same(run(feed, functions.tables, ON_DISK), expected)


def test_one_person_past_the_limit_is_refused(feed, functions, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 10)
    with pytest.raises(InputError, match="one person has over 10 rows"):
        run(feed, functions.tables, ON_DISK)


def test_an_unknown_table_is_one_line(feed):
    with pytest.raises(InputError, match="unknown table 'gps'; use one of visits, fixes"), split_by_person(feed, "gps"):
        pass


def test_a_dead_local_worker_is_one_line(feed, functions):
    with pytest.raises(OSError, match="worker was killed"):
        run(feed, functions.die, ShardOptions(jobs=2))


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture
def cluster(tmp_path, functions):
    """A real scheduler and two worker processes on loopback."""
    pytest.importorskip("distributed")
    contact, processes = tmp_path / "scheduler.json", []

    def start(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", contact, *arguments]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))

    try:
        start("scheduler", "--port", "0")
        for _ in range(2):
            start("worker", "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path)
        wait_for(lambda: contact.exists() and contact.read_text().endswith("}"))
        yield json.loads(contact.read_text())["address"], {process.pid: process for process in processes[1:]}
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_dask_gives_the_local_result_with_a_worker_killed_mid_shard(feed, functions, cluster, tmp_path):
    address, workers = cluster
    marker, options = tmp_path / "stalled", ShardOptions(scheduler=address, work_dir=tmp_path / "work")

    def kill_the_stalled_worker():
        wait_for(marker.is_symlink)
        victim = workers[int(marker.readlink().name)]
        victim.kill()
        return victim.wait()

    with ThreadPoolExecutor(1) as thread:
        killed = thread.submit(kill_the_stalled_worker)
        result = run(feed, functools.partial(functions.stall_once, marker=marker), options)
    assert killed.result() == -signal.SIGKILL
    assert_same(result, run(feed, functions.tables, ShardOptions()))
