"""Load the visits that training and prediction read, from a table of visits or from raw GPS."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import pandas as pd

from hierembed.data.kind import is_raw_gps
from hierembed.io.errors import InputError, check_choice
from hierembed.io.ledger import Ledger
from hierembed.io.limits import check_size
from hierembed.io.options import PLACE_ID, ReadOptions, ShardOptions
from hierembed.io.schemas import FIXES
from hierembed.io.shards import MemoryShards, Shards, split_by_person
from hierembed.io.sources import Input, Source
from hierembed.stays.detection import stays_of
from hierembed.stays.options import KINDS, StayOptions

_PEOPLE_SAMPLED, _ROWS_SAMPLED = 300, 1_000_000
_VISITS_IN_MEMORY, _ROWS_IN_A_PART = 20_000_000, 2_000_000


def load_visits(
    source: Source, read_options: ReadOptions | None = None, kind: str = "auto", stay_options: StayOptions | None = None
) -> tuple[pd.DataFrame, Ledger]:
    """Read a table of visits, or read raw GPS and take its stays as the visits.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        read_options: The time zone, column names and the like, for input that needs them.
        kind: `visits` takes each row as a visit, and `gps` detects stays first. `auto` does the latter if the table
            has no column that only visits have, and its rows follow each other as GPS fixes do.
        stay_options: What counts as a stay in raw GPS.

    Returns:
        The visits, as `read_visits` gives them, and the ledger. Its `table` is `fixes` if the input was raw GPS.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    if kind != "gps":
        check_size(Input.resolve(source), ", or set kind=gps if it is raw GPS")
    with _split_visits(source, read_options, kind, stay_options, _VISITS_IN_MEMORY) as shards:
        return shards.whole(), shards.ledger


@contextmanager
def visits_in_parts(
    source: Source, read_options: ReadOptions | None = None, kind: str = "auto", stay_options: StayOptions | None = None
) -> Iterator[tuple[Iterator[pd.DataFrame], Ledger]]:
    """Do as `load_visits` does, without holding all the visits in memory.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        read_options: The time zone, column names and the like, for input that needs them.
        kind: `visits`, `gps`, or `auto` to tell them apart as `load_visits` does.
        stay_options: What counts as a stay in raw GPS.

    Yields:
        The visits in parts, and the ledger. A part has all the visits of some people, about two million rows at most,
        and those people as the categories of `user_id`. The parts are not in order of id. The ledger of a large input
        counts its duplicates only once the last part has been taken.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    with _split_visits(source, read_options, kind, stay_options, 2 * _ROWS_IN_A_PART) as shards:
        yield shards.parts(), shards.ledger


@contextmanager
def _split_visits(
    source: Source, read_options: ReadOptions | None, kind: str, stay_options: StayOptions | None, rows_in_memory: int
) -> Iterator[Shards]:
    """The shards of the source's rows if they are visits, and else of their stays."""
    check_choice("kind of input", kind, KINDS)
    reading, sharding = read_options or ReadOptions(), ShardOptions(rows_in_memory=rows_in_memory)
    if kind != "gps":
        with split_by_person(source, "visits", reading, sharding) as shards:
            if kind == "visits" or not _looks_like_gps(shards, reading):
                yield shards
                return
        del shards  # before the same rows are read again
    yield MemoryShards(*_stays_as_visits(source, reading, sharding, kind, stay_options), sharding)


def _stays_as_visits(
    source: Source, reading: ReadOptions, sharding: ShardOptions, kind: str, stay_options: StayOptions | None
) -> tuple[pd.DataFrame, Ledger]:
    if reading.keep:
        cause = f"read as raw GPS, whose stays cannot keep {', '.join(reading.keep)}"
        raise InputError(f"{Input.resolve(source).name}: {cause}; if its rows are visits, set kind=visits")
    with split_by_person(source, "fixes", reading, sharding) as shards:
        stays = stays_of(shards, stay_options or StayOptions())
    ledger = shards.ledger
    if stays.empty:
        raise InputError(f"{ledger.source}: read as raw GPS, it has no stays; if its rows are visits, set kind=visits")
    recognised = (
        " (recognised from the spacing of its rows; kind=visits takes each row as a visit)" if kind == "auto" else ""
    )
    ledger.note(f"raw GPS{recognised}: {len(stays):,} stays detected and used as visits")
    visits = stays.assign(user_id=pd.Categorical(stays["user_id"], shards.people))
    return visits, ledger


def check_input(
    source: Source,
    read_options: ReadOptions | None = None,
    kind: str = "auto",
    shard_options: ShardOptions | None = None,
) -> Ledger:
    """Report what `load_visits` would read, for input of any size.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        read_options: The time zone, column names and the like, for input that needs them.
        kind: `visits`, `gps`, or `auto` to tell them apart as `load_visits` does.
        shard_options: The cores and the work folder to use for a large input.

    Returns:
        The ledger: rows kept and dropped, people, dates and extent.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    check_choice("kind of input", kind, KINDS)
    reading = read_options or ReadOptions()
    if kind != "gps":
        with split_by_person(source, "visits", reading, shard_options) as shards:
            if kind == "visits" or not _looks_like_gps(shards, reading):
                return shards.complete_ledger()
            # With no accuracy or validity to drop fixes by, reading them again would give the same rows.
            if not Input.resolve(source).roles(FIXES, reading) & {*FIXES.optional}:
                ledger = shards.complete_ledger()
                columns = {role.replace("started_at", "timestamp"): name for role, name in ledger.columns.items()}
                return replace(ledger, table="fixes", columns=columns)
    with split_by_person(source, "fixes", reading, shard_options) as shards:
        return shards.complete_ledger()


def _looks_like_gps(shards: Shards, options: ReadOptions) -> bool:
    """Whether rows read as visits are really fixes. Columns that only visits have settle it; else the rows do."""
    columns = shards.ledger.columns
    time_names = [name for role, name in columns.items() if role in ("started_at", "date")]
    named_as_start = FIXES.choosing(options.columns).find("timestamp", time_names, shards.ledger.source) is None
    if named_as_start or "started_at" in options.columns or options.layout == "humob":
        return False
    if columns.keys() & {"finished_at", "split", PLACE_ID}:
        return False
    visits = shards.sample(1 + min(_PEOPLE_SAMPLED, _ROWS_SAMPLED * len(shards.people) // shards.ledger.rows_in))
    return is_raw_gps(visits, shards.ledger.source)
