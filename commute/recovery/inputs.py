"""Open the records, towers and roads of a run, in the same way for a check as for a recovery."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, Self

import pandas as pd

from commute.options import RecoverOptions
from commute.people.sites import check_near_roads
from commute.roads.network import Roads
from commute.roads.read import RoadSource, read_roads
from commute.transit.read import TransitSource
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.readers import read_towers
from hierembed.io.shards import Shards, split_by_person
from hierembed.io.sources import Source


@dataclass(frozen=True)
class Settings:
    """All options of a run: how routes are found, how files are read, and how the work is shared out."""

    options: RecoverOptions
    reading: ReadOptions
    sharding: ShardOptions
    transit: TransitSource | None = None

    @classmethod
    def of(
        cls,
        options: RecoverOptions | None = None,
        read_options: ReadOptions | None = None,
        shard_options: ShardOptions | None = None,
        transit: TransitSource | None = None,
        **changes: Any,
    ) -> Self:
        """Gather the options as `recover_routes` takes them.

        Args:
            options: How routes are found.
            read_options: How files are read.
            shard_options: How the work is shared out.
            transit: The railways.
            changes: Single fields. Each goes to the options that have a field of its name.
        """

        def changed(bundle: Any) -> Any:
            return replace(bundle, **{name: changes.pop(name) for name in vars(bundle) if name in changes})

        reading, sharding = changed(read_options or ReadOptions()), changed(shard_options or ShardOptions())
        return cls(replace(options or RecoverOptions(), **changes), reading, sharding, transit)


@dataclass(frozen=True, eq=False)
class Inputs:
    """The inputs of a run, read and checked."""

    shards: Shards  # the records, joined to their towers and split by person
    towers: pd.DataFrame | None
    roads: Roads
    ledgers: dict[str, Ledger]
    datum: str | None  # of the towers, if the user declared it


@contextmanager
def open_inputs(
    records: Source, towers: Source | None, roads: RoadSource | None, settings: Settings
) -> Iterator[Inputs]:
    """Read the inputs, and keep the records' shards for the length of a `with` block.

    The small files are read first, so that a fault in them is found before the long pass over the records. If an input
    cannot be used, `InputError` is raised.

    Args:
        records: As for `recover_routes`.
        towers: The tower table, or None if the records hold positions.
        roads: Anything that `read_roads` takes.
        settings: The options of the run.
    """
    if roads is None:
        raise InputError("no roads given; pass roads=")
    roads, table, ledgers = read_roads(roads, transit=settings.transit), None, {}
    if towers is not None:
        table, ledgers["towers"] = read_towers(towers, settings.reading)
        check_near_roads(table["lon"], table["lat"], roads)
    with split_by_person(records, "records", settings.reading, settings.sharding, towers=table) as shards:
        yield Inputs(shards, table, roads, {"records": shards.ledger, **ledgers}, settings.reading.datum)
