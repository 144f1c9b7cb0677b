"""From an operator's records to everybody's routes: fit once on a sample, then route each person alone."""

import hashlib
import os
import threading
import uuid
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from commute.options import RecoverOptions
from commute.people.sites import Sites, check_near_roads
from commute.recovery.router import Router, unpack
from commute.recovery.tables import Recovery
from commute.roads.read import RoadSource, read_roads
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.readers import read_towers
from hierembed.io.shards import split_by_person
from hierembed.io.sources import Source

SAMPLE_PEOPLE = 1000  # of a feed's people, many do not commute


def recover_routes(
    records: Source,
    towers: Source | None = None,
    roads: RoadSource | None = None,
    options: RecoverOptions | None = None,
    *,
    timezone: str | None = None,
    reading: ReadOptions | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    work_dir: str | Path | None = None,
    rows_in_memory: int = ShardOptions.rows_in_memory,
    progress: bool = False,
    records_dir: str | os.PathLike[str] | None = None,
    **changes: Any,
) -> Recovery:
    """Find each person's home, workplace and usual routes between them.

    Args:
        records: a file, folder, glob or frame of `user_id`, `timestamp`, and a cell key or `lat`, `lon`.
        towers: the same key with `lon`, `lat`; not needed if the records hold positions.
        roads: anything that `read_roads` takes.
        options: the method, radii and hours.
        timezone: where the people live, such as "Asia/Tokyo"; needed if times carry an offset or are epochs.
        reading: what the records and towers cannot say about themselves.
        jobs, scheduler, work_dir, rows_in_memory, progress: as in `ShardOptions`. None of them changes the result.
        records_dir: a folder in which to keep the cleaned records, in the form that `Router` takes.
        changes: single options by name, as in `method="paper"`.

    Raises:
        InputError: if an input cannot be used. A person who cannot be routed only gets a status.
    """
    if roads is None:
        raise InputError("no roads given; pass roads=")
    options, reading = replace(options or RecoverOptions(), **changes), reading or ReadOptions()
    reading = replace(reading, timezone=timezone or reading.timezone)
    sharding = ShardOptions(jobs, scheduler, work_dir, rows_in_memory, progress)
    roads, table, ledgers = read_roads(roads), None, {}
    if towers is not None:
        table, ledgers["towers"] = read_towers(towers, reading)
        check_near_roads(table["lon"], table["lat"], roads)
    with split_by_person(records, "records", reading, sharding, towers=table) as shards:
        sample = shards.sample(SAMPLE_PEOPLE)
        sites = Sites.find(shards, sample, table)
        router = Router(roads, sites.to_frame(), options, {})
        check_near_roads(router.towers["lon"], router.towers["lat"], roads)
        router.learn(sites.compact(sample))
        routed = unpack(shards.map(_ShardRouter(sites, router)))
        if records_dir is not None:
            Path(records_dir).mkdir(parents=True, exist_ok=True)
            shards.map(partial(_keep_records, sites, Path(records_dir).resolve(), uuid.uuid4()), threads=True)
    ledgers = {"records": shards.ledger, **ledgers}
    return Recovery(
        routed.people, routed.routes, routed.route_edges, roads, router.towers, options, router.fit, ledgers
    )


class _ShardRouter:
    """A router that travels as its inputs and is built again where it arrives."""

    def __init__(self, sites: Sites, router: Router) -> None:
        self.sites, self.router, self.lock = sites, router, threading.Lock()

    def __getstate__(self) -> tuple[Any, ...]:
        return self.sites, self.router.roads, self.router.towers, self.router.options, self.router.fit

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.sites, self.router, self.lock = state[0], Router(*state[1:]), threading.Lock()

    def __call__(self, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
        with self.lock:  # a Dask worker's threads share this object
            return self.router.packed(self.sites.compact(records))


def _keep_records(sites: Sites, folder: Path, _run: uuid.UUID, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`_run` makes every call a new one, so that a resumed run writes the files too."""
    if len(records):
        name = hashlib.sha256(str(records["user_id"].iloc[0]).encode()).hexdigest()[:16]
        sites.compact(records).to_parquet(folder / f"part-{name}.parquet", index=False)
    return {}
