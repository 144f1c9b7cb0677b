"""From an operator's records to everybody's routes: fit once on a sample, then route each person alone."""

import hashlib
import logging
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from commute.methods.likelihood.method import Likelihood
from commute.options import RecoverOptions
from commute.people.records import DAY_S, HOUR_S
from commute.people.sites import Sites, check_near_roads
from commute.recovery.datums import SAME, best_datums, in_wgs84
from commute.recovery.diagnosis import clock_warning, why_nobody
from commute.recovery.inputs import Inputs, Settings, open_inputs
from commute.recovery.router import Router
from commute.recovery.tables import BATCH_PEOPLE, Recovery, join
from commute.roads.read import RoadSource
from hierembed.io.errors import InputError
from hierembed.io.sources import Source

SAMPLE_PEOPLE = 1000  # of a feed's people, many do not commute
MANY_ON_NO_ROAD = 0.15
RECORDS_PARQUET = {
    "row_group_size": 100_000,  # with ids stored as plain text, one person is found without reading the others
    "store_schema": False,
    "use_dictionary": ["user_id", "tower"],
    "column_encoding": {"time_s": "DELTA_BINARY_PACKED"},
}


def recover_routes(
    records: Source,
    towers: Source | None = None,
    roads: RoadSource | None = None,
    options: RecoverOptions | None = None,
    **changes: Any,
) -> Recovery:
    """Find each person's home, workplace, mode of travel and usual routes.

    Everybody's routes are returned in memory. For millions of people, use `recover_to_folder`.

    Args:
        records: A file, folder, glob or frame with `user_id`, `timestamp`, and either a cell key or `lat` and `lon`.
        towers: A table of the same cell key with `lon`, `lat` and, for sector antennas, `azimuth`. It is not needed
            if the records hold positions.
        roads: Anything that `read_roads` takes.
        options: The method, the period, and the rules for home and work.
        changes: Single fields of `RecoverOptions`, `ReadOptions` or `ShardOptions`, such as `method="paper"`,
            `encoding="cp932"` or `jobs=4`, or whole `read_options` and `shard_options`. Give `timezone`, such as
            "Asia/Tokyo", if the times carry an offset or count seconds since 1970. `transit` takes a GTFS feed or
            anything else that `read_transit` does.

    Returns:
        Tables of the people, their routes and the roads on them. A person who cannot be routed gets a status.

    Raises:
        InputError: if an input cannot be used.
    """
    settings = Settings.of(options, **changes)
    with open_inputs(records, towers, roads, settings) as inputs:
        return join(recover_in_batches(inputs, settings.options))


def recover_in_batches(inputs: Inputs, options: RecoverOptions, records_dir: Path | None = None) -> Iterator[Recovery]:
    """Route everybody, and give them some at a time in order of id.

    Args:
        inputs: The opened records, towers and roads.
        options: The method, radii, hours and period.
        records_dir: Where the cleaned records go, in a run that writes a results folder.

    Raises:
        InputError: if a run that writes a folder routes nobody. Without a folder that is only logged, since the
            statuses that come back show the cause.
    """
    sample = inputs.shards.sample(SAMPLE_PEOPLE)
    sites = Sites.find(inputs.shards, sample, inputs.towers, options)
    sample = sites.compact(sample)
    by_hour = np.bincount(sample["time_s"] % DAY_S // HOUR_S, minlength=24)
    router = _fitted(inputs, sites, sample)
    router.fit["notes"] += [*sites.notes(), *filter(None, [clock_warning(by_hour)])]
    del sample
    if records_dir is not None:
        records_dir.mkdir(parents=True, exist_ok=True)
        inputs.shards.map(partial(_keep_records, sites, records_dir.resolve(), uuid.uuid4()), threads=True)
    statuses: Counter[str] = Counter()
    for tables in inputs.shards.map_in_batches(_ShardRouter(sites, router), BATCH_PEOPLE):
        statuses.update(tables["people"]["status"].value_counts().to_dict())
        yield router.unpack(tables, inputs.ledgers)
    if not statuses["ok"]:
        if records_dir is not None:
            raise InputError(why_nobody(statuses, by_hour, options))
        logging.getLogger(__name__).warning(why_nobody(statuses, by_hour, options))


def _fitted(inputs: Inputs, sites: Sites, sample: pd.DataFrame) -> Router:
    """A router whose datums and parameters suit this sample of the records."""
    router, notes = Router(inputs.roads, sites.to_frame(), sites.options, {}), []
    check_near_roads(router.towers["lon"], router.towers["lat"], inputs.roads)
    if isinstance(router.method, Likelihood):
        commuters = router.commuters(sample)
        datums = best_datums(router.method.model, router.towers, commuters, inputs.datum is not None)
        if datums != SAME:
            roads, towers, note = in_wgs84(inputs.roads, router.towers, datums)
            router, notes = Router(roads, towers, sites.options, {}), [note]
            commuters = router.commuters(sample)
        router.learn(commuters)
        if (share := router.fit["no_road"]["share"]) >= MANY_ON_NO_ROAD:
            notes.append(
                f"About {share:.0%} of the people routed by road fit no road well, and have a low confidence. "
                "If they go by rail, give its lines with --transit."
            )
    router.fit["notes"] = notes
    return router


class _ShardRouter:
    """Routes one shard at a time. It is sent to other processes as its inputs, and built again from them there."""

    def __init__(self, sites: Sites, router: Router) -> None:
        self.sites, self.router, self.lock = sites, router, threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        router = self.router
        return _rebuilt, (self.sites, router.roads, router.towers, router.options, router.fit)

    def __call__(self, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
        with self.lock:  # a Dask worker's threads share this object
            return self.router.packed(self.sites.compact(records))


def _rebuilt(sites: Sites, *inputs: Any) -> _ShardRouter:
    return _ShardRouter(sites, Router(*inputs))


def _keep_records(sites: Sites, folder: Path, _run: uuid.UUID, records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """`_run` makes every call a new one, so that a resumed run writes the files too."""
    if not folder.is_dir():
        raise InputError("the Dask workers cannot see the output folder; put it on a disk that they share")
    if len(records):
        name = hashlib.sha256(str(records["user_id"].iloc[0]).encode()).hexdigest()[:16]
        sites.compact(records).to_parquet(folder / f"part-{name}.parquet", index=False, **RECORDS_PARQUET)
    return {}
