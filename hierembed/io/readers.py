"""Read a whole table into memory. Each reader returns the table and a ledger, the account of what it read and dropped.

A source is a file, a folder, a pattern such as `gps/*.csv`, a list of those, or a data frame. Tables of people come
sorted by person and time, without exact duplicates. Their `user_id` is a categorical of text, whose sorted categories
hold everyone in the input, even those whose rows were all dropped. Times are `datetime64[us]`. They carry the time zone
if one is given, and are otherwise local times without a zone.
"""

from collections.abc import Mapping, Sequence

import pandas as pd
import pyarrow as pa

from hierembed.io import schemas
from hierembed.io.cleaning import Cleaner, Rows
from hierembed.io.column_names import SERVICE_DATES
from hierembed.io.dropping import EMPTY, TOTAL
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.limits import check_rows, check_size
from hierembed.io.options import ReadOptions
from hierembed.io.people import collect
from hierembed.io.positions import read_degrees
from hierembed.io.sources import Input, Source
from hierembed.io.towers import without_repeats
from hierembed.io.values import TOTALS, to_numbers, to_text

_AXES = ("lon", "lat")


def read_visits(source: Source, options: ReadOptions | None = None) -> tuple[pd.DataFrame, Ledger]:
    """Read a table in which each row is one visit to a place.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        options: The time zone, column names and the like, for input that needs them.

    Returns:
        `user_id, started_at, lon, lat`, and the ledger. The table also has `finished_at` (NaT where unknown) and
        `split` if the input does, and the columns that `options.keep` names.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    return _read_people(Cleaner(source, "visits", options))


def read_fixes(source: Source, options: ReadOptions | None = None) -> tuple[pd.DataFrame, Ledger]:
    """Read raw GPS, in which each row is a fix: one measured position.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        options: The time zone, column names and the like, for input that needs them.

    Returns:
        `user_id, timestamp, lon, lat`, and the ledger. Fixes marked invalid or inaccurate are dropped.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    return _read_people(Cleaner(source, "fixes", options))


def read_times(source: Source, options: ReadOptions | None = None) -> tuple[pd.DataFrame, Ledger]:
    """Read a table of the times at which people's places are to be predicted.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        options: The time zone, column names and the like, for input that needs them.

    Returns:
        `user_id, timestamp`, and the ledger. Under the `humob` layout, these are the rows whose cell is 999.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    return _read_people(Cleaner(source, "times", options))


def read_records(
    source: Source, options: ReadOptions | None = None, towers: pd.DataFrame | None = None
) -> tuple[pd.DataFrame, Ledger]:
    """Read mobile phone records, each of which has a position or names the cell that served it.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        options: The time zone, column names and the like, for input that needs them.
        towers: The table from `read_towers`, for records by cell.

    Returns:
        `user_id, timestamp, lon, lat`, and the ledger. Records by cell take their tower's position and gain `tower`,
        its row number in `towers`; those on unknown cells are dropped. Records by position keep any `azimuth`.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    return _read_people(Cleaner(source, "records", options, towers))


def read_towers(source: Source, options: ReadOptions | None = None) -> tuple[pd.DataFrame, Ledger]:
    """Read a tower table, which gives the position of each cell.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        options: The time zone, column names and the like, for input that needs them.

    Returns:
        A row for each cell, sorted by key, and the ledger. The columns are those of `radio, mcc, mnc, lac, cell_id`
        that the input has, as text; `lon, lat`; and, if it has them, `valid_from` and `valid_to` (NaT for no limit)
        and `azimuth` and `beam_width` (degrees; NaN if unknown). A cell that has moved has a row for each site.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    cleaner = Cleaner(source, "towers", options)
    tables = [pa.table(rows.text | rows.columns) for rows in _within_limit(cleaner)]
    towers = pa.concat_tables(tables).to_pandas()
    towers = towers.assign(**{role: towers[role].to_numpy().view("M8[us]") for role in SERVICE_DATES if role in towers})
    towers = without_repeats(towers, cleaner.ledger)
    if "cell_id" not in schemas.TOWERS.choosing(cleaner.options.columns).chosen:
        towers.attrs["ignored_columns"] = cleaner.ledger.ignored_columns
    return towers, cleaner.ledger


def read_table(
    source: Source,
    names: Mapping[str, Sequence[str]],
    options: ReadOptions | None = None,
    *,
    optional: Sequence[str] = (),
) -> tuple[pd.DataFrame, Ledger]:
    """Read any other table, such as one of labels or counts.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        names: For each column wanted, the names that it may have in the source.
        options: The encoding, column names and the like, for input that needs them.
        optional: The columns that the source may lack, in which case the result lacks them too.

    Returns:
        The rows in source order, and the ledger. `lon` and `lat` are numbers and the rest is trimmed text, missing
        where it is blank. A file's empty rows and a closing total are dropped; a data frame keeps every row.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    resolved, options = Input.resolve(source), options or ReadOptions()
    check_size(resolved)
    schema = schemas.Schema("rows", (tuple(role for role in names if role not in optional),), tuple(optional), names)
    ledger, tables = resolved.new_ledger(schema), []
    for batch in resolved.batches(schema, options):
        batch.count_in(ledger)
        check_rows(ledger)
        columns = {role: to_text(batch.columns[role]) for role in names if role in batch.columns and role not in _AXES}
        if batch.columns.keys() >= {*_AXES}:
            columns |= zip(_AXES, read_degrees(batch, options, ledger), strict=True)
        else:
            columns |= {axis: to_numbers(batch.columns[axis]) for axis in _AXES if axis in batch.columns}
        tables.append(pa.table({role: columns[role] for role in names if role in columns}))
    if ledger.rows_kept <= ledger.rows_dropped:
        raise InputError(f"{resolved.name}: no rows, or most have the wrong number of fields; check the export")
    frame = pa.concat_tables(tables, promote_options="default").to_pandas()
    if resolved.files:
        frame = frame.dropna(how="all", ignore_index=True)
        ledger.drop(EMPTY, ledger.rows_kept - len(frame))
        if len(frame) and frame.iloc[-1].isin(TOTALS).any():
            frame = frame.iloc[:-1]
            ledger.drop(TOTAL, 1)
    return frame, ledger


def _read_people(cleaner: Cleaner) -> tuple[pd.DataFrame, Ledger]:
    return collect(_within_limit(cleaner), cleaner), cleaner.ledger


def _within_limit(cleaner: Cleaner) -> list[Rows]:
    check_size(cleaner.input)
    batches = []
    for rows in cleaner:
        check_rows(cleaner.ledger)
        batches.append(rows)
    return batches
