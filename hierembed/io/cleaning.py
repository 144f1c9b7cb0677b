"""From raw batches to typed, usable rows, with every dropped row counted under one reason."""

import functools
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hierembed.io import dropping
from hierembed.io.batches import RawBatch
from hierembed.io.cell_keys import key_text
from hierembed.io.column_names import ANTENNA, CELL_KEY, SERVICE_DATES, plain_name
from hierembed.io.coordinates import to_wgs84
from hierembed.io.errors import InputError
from hierembed.io.ids import NOBODY, DecimalIds, check_not_rounded
from hierembed.io.options import PLACE_ID, ReadOptions
from hierembed.io.positions import count_swapped, marked_invalid, read_degrees
from hierembed.io.schemas import schema_of
from hierembed.io.sources import Input, Source
from hierembed.io.time_formats import NO_TIME
from hierembed.io.times import Clock, to_datetimes
from hierembed.io.towers import NO_TOWER, OUT_OF_SERVICE, TowerJoin, antenna_angles
from hierembed.io.values import TOTALS, Flags, distinct, flags, to_numbers, to_text

Columns = dict[str, NDArray[Any]]

SPLITS = ("train", "val", "test")
_SPLIT_SPELLINGS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}
_UNKNOWN_END = "end time blank, unreadable or before the start, left unknown"
_ROWS_TO_PROVE_A_SWAP = 10  # in one file of several, which might hold only a few strays


@dataclass(frozen=True)
class Rows:
    """A batch of usable rows.

    Attributes:
        text: The parts of a tower's key, or else `user_id`. That is a dictionary array, whose dictionary also holds
            the people whose rows were dropped.
        columns: The other values, as numbers. Times are microseconds, `split` is a position in SPLITS, a kept column
            is a position in `Cleaner.labels`, and `tower` is a row of the tower table, which stands for `lon, lat`.
    """

    text: dict[str, pa.Array]
    columns: Columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def only(self, keep: Flags) -> "Rows":
        """Return the rows for which `keep` is true."""
        if keep.all():
            return self
        text = {role: values.filter(keep) for role, values in self.text.items()}
        return Rows(text, {role: values[keep] for role, values in self.columns.items()})


class Cleaner:
    """One pass over a source. Iterating gives batches of `Rows`, and raises InputError if the source cannot be used.

    Args:
        source: A file, folder, pattern, list of those, or data frame.
        table: `visits`, `fixes`, `times`, `records` or `towers`.
        options: The time zone, column names and the like.
        towers: The table from `read_towers`, for records by cell.

    Attributes:
        ledger: What has been read. After the pass it lacks only the duplicates and the number of people.
    """

    def __init__(
        self, source: Source, table: str, options: ReadOptions | None, towers: pd.DataFrame | None = None
    ) -> None:
        self.input, self.options, self.towers = Input.resolve(source), options or ReadOptions(), towers
        self.schema = schema_of(table, self.options.keep, has_towers=towers is not None)
        self.ledger = self.input.new_ledger(self.schema)
        self._batches = functools.partial(self.input.batches, self.schema, self.options)
        self._clock = Clock(self.options, self.ledger, self._batches)
        self._join = None if towers is None else TowerJoin(towers, self.ledger, self._batches)
        self._filter = dropping.RowFilter(self.ledger)
        self._span_us: list[int] = []
        self._swapped: Counter[str] = Counter()
        self._file_rows: Counter[str] = Counter()
        self._decimal_ids = DecimalIds(self.ledger)
        self._kept: dict[str, dict[str, int]] = {name: {} for name in self.schema.kept}

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each kept column, the text that its codes stand for."""
        return {name: list(codes) for name, codes in self._kept.items()}

    @property
    def timezone(self) -> str | None:
        """The zone that the times are in, if they have one. The source itself may give it."""
        return self._clock.timezone

    def __iter__(self) -> Iterator[Rows]:
        roles: set[str] = set()
        for batch in _read_ahead(self._batches()):
            try:
                rows = self._clean(batch)
                roles = roles or {*rows.text, *rows.columns}
                _check_same_columns(roles, rows)
            except (InputError, pa.ArrowException) as error:
                cause = error if isinstance(error, InputError) else f"a column has an unusable type ({error})"
                raise InputError(f"{batch.where}: {cause}") from None
            if len(batch):
                yield rows
        self._finish()

    def _clean(self, batch: RawBatch) -> Rows:
        batch.count_in(self.ledger)
        self._file_rows[batch.where] += len(batch)
        self._filter.start(batch)
        text = self._identify(batch)
        if "hidden" in batch.columns and "hidden" not in self._kept:  # HuMob's cells to be predicted
            hidden = flags(batch.columns["hidden"])
            if "lon" in self.schema.roles:
                self._filter.drop(dropping.TO_PREDICT, hidden)
            else:
                self._filter.drop(dropping.NOT_ASKED, ~hidden)
        columns = self._times(batch) if "user_id" in text else {}
        if "user_id" in text and (untimed := columns[self.schema.time_role] == NO_TIME).any():
            text["user_id"] = _without_non_people(text["user_id"], untimed, batch)
        if "lon" in self.schema.roles:
            columns |= self._locate(batch, columns)
        columns |= {role: self._clock.read_dates(batch, role) for role in SERVICE_DATES if role in batch.columns}
        if "tower" not in columns:
            columns |= {role: antenna_angles(batch.columns[role], role) for role in ANTENNA if role in batch.columns}
        if "split" in batch.columns:
            columns["split"] = _splits(batch.columns["split"], self._filter.keep)
        columns |= {name: self._coded(batch, name) for name in self._kept}
        rows = Rows(text, columns).only(self._filter.keep)
        self._widen_extent(rows.columns)
        if "tower" in columns and self._join:
            # Positions are looked up again at the end, which more than halves what is sorted and stored.
            del rows.columns["lon"], rows.columns["lat"]
        return rows

    def _identify(self, batch: RawBatch) -> dict[str, pa.Array]:
        """The rows' user ids, or towers' keys. The text is looked at once for each distinct id."""
        role, reason = ("user_id", dropping.NO_USER) if "user_id" in batch.columns else ("cell_id", dropping.NO_CELL)
        raw_ids, which = distinct(batch.columns[role])
        ids = to_text(raw_ids)
        if ids.null_count:
            self._filter.drop(
                dropping.EMPTY, np.all([flags(to_text(values).is_null()) for values in batch.columns.values()], axis=0)
            )
            self._filter.drop(reason, flags(ids.is_null())[which], role)
        if (nobody := flags(pc.is_in(ids, pa.array([batch.names[role], *NOBODY, *TOTALS])))).any():
            self._drop_non_data(batch, role, ids.take(which))
            ids = pc.if_else(nobody & (np.bincount(which, self._filter.keep) == 0), None, ids)
        if role == "cell_id":
            return {part: key_text(batch.columns[part], part) for part in CELL_KEY if part in batch.columns}
        check_not_rounded(ids, raw_ids, "people")
        return {role: pa.DictionaryArray.from_arrays(which, self._decimal_ids.whole(ids, batch.where), safe=False)}

    def _drop_non_data(self, batch: RawBatch, role: str, ids: pa.Array) -> None:
        """Drop the rows whose id names nobody: a repeated header, a spreadsheet's total, or a placeholder."""
        other = next(other for other in ("lon", "cell_id", self.schema.time_role) if other in batch.columns)
        values = to_text(batch.columns[other])
        named_again = flags(pc.equal(values, batch.names[other])) | flags(values.is_null())
        self._filter.drop(dropping.HEADER, flags(pc.equal(ids, batch.names[role])) & named_again)
        self._filter.drop(dropping.TOTAL, flags(pc.is_in(ids, pa.array(TOTALS))))
        self._filter.drop(dropping.NO_USER, flags(pc.is_in(ids, pa.array(NOBODY))), role)

    def _coded(self, batch: RawBatch, name: str) -> NDArray[np.int32]:
        """A kept column as positions in `labels`, or -1 where a value is missing."""
        values, which = distinct(batch.columns[name])
        texts, codes = to_text(values), self._kept[name]
        if name == PLACE_ID:
            check_not_rounded(texts, values, "places")
            texts = self._decimal_ids.whole(texts, f"{batch.where} {name}")
        known = [-1 if text is None else codes.setdefault(text, len(codes)) for text in texts.to_pylist()]
        return np.array(known, np.int32)[which]

    def _times(self, batch: RawBatch) -> Columns:
        role = self.schema.time_role
        started = self._clock.read(batch, role)
        self._filter.drop(dropping.BAD_TIME, started == NO_TIME, role)
        if "finished_at" not in batch.columns:
            return {role: started}
        finished = self._clock.read(batch, "finished_at")
        unknown = finished < started
        self.ledger.repair(_UNKNOWN_END, int((unknown & self._filter.keep).sum()))
        return {role: started, "finished_at": np.where(unknown, NO_TIME, finished)}

    def _locate(self, batch: RawBatch, times: Columns) -> Columns:
        """The rows' positions in WGS84, from their towers or their own coordinates."""
        if self._join and "lon" not in batch.columns:
            tower = self._join.rows(batch, self._filter.keep, times["timestamp"], self.timezone)
            key = [part for part in self.ledger.join_key if part in batch.columns]
            self._filter.drop(dropping.UNKNOWN_CELL, tower == NO_TOWER, *key)
            self._filter.drop(dropping.CELL_OUT_OF_SERVICE, tower == OUT_OF_SERVICE, *key, "timestamp")
            tower = np.maximum(tower, 0)
            return {"lon": self._join.lon[tower], "lat": self._join.lat[tower], "tower": tower}
        lon, lat = read_degrees(batch, self.options, self.ledger)
        self._filter.drop(dropping.NO_COORDINATE, ~(np.isfinite(lon) & np.isfinite(lat)), "lon", "lat")
        self._filter.drop(dropping.OUT_OF_RANGE, (np.abs(lon) > 180) | (np.abs(lat) > 90), "lon", "lat")
        self._swapped[batch.where] += count_swapped(lon, lat, trust_antarctica="lat" in self.options.columns)
        self._filter.drop(dropping.AT_ZERO, (lon == 0) & (lat == 0), "lon", "lat")
        if "valid" in batch.columns:
            self._filter.drop(dropping.INVALID_FIX, marked_invalid(batch.columns["valid"]), "valid")
        if "accuracy_m" in batch.columns:
            accuracy_m = to_numbers(batch.columns["accuracy_m"])
            self._filter.drop(dropping.NEGATIVE_ACCURACY, accuracy_m < 0, "accuracy_m")
            self._filter.drop(dropping.INACCURATE, accuracy_m > self.options.max_accuracy_m, "accuracy_m")
        if self.options.datum in ("gcj02", "bd09"):
            lon, lat = to_wgs84(
                np.where(self._filter.keep, lon, 0), np.where(self._filter.keep, lat, 0), self.options.datum
            )
            self.ledger.note(f"coordinates converted from {self.options.datum} to WGS84")
        return {"lon": lon, "lat": lat}

    def _widen_extent(self, columns: Columns) -> None:
        if len(columns.get("lon", ())):
            lon, lat = columns["lon"], columns["lat"]
            west, south, east, north = self.ledger.extent or (180, 90, -180, -90)
            bounds = (min(west, lon.min()), min(south, lat.min()), max(east, lon.max()), max(north, lat.max()))
            self.ledger.extent = [float(bound) for bound in bounds]
        if (micros := columns.get(self.schema.time_role)) is not None and len(micros):
            moments = [*self._span_us, int(micros.min()), int(micros.max())]
            self._span_us = [min(moments), max(moments)]

    def _finish(self) -> None:
        """Make the checks that need the whole source, and complete the ledger."""
        ledger = self.ledger
        if ledger.rows_in == ledger.dropped[dropping.EMPTY]:
            raise InputError(f"{ledger.source}: no rows (it is empty or only a header); check the export")
        for where, swapped in self._swapped.items():
            if swapped > self._file_rows[where] / 2 and (swapped >= _ROWS_TO_PROVE_A_SWAP or len(self._file_rows) == 1):
                fix = "rename the columns, or say which is which with --column lat=NAME --column lon=NAME"
                raise InputError(f"{where}: latitude and longitude look swapped (beyond 90 or in Antarctica); {fix}")
        self._filter.check_enough_kept(self._join.diagnosis if self._join else "")
        if empty_files := ledger.files and ledger.files - len(self._file_rows):
            ledger.note(f"{empty_files:,} of the files had no rows")
        ledger.timezone = self.timezone
        if self._span_us:
            span = to_datetimes(np.array(self._span_us), self.timezone)
            ledger.first_time, ledger.last_time = span.strftime("%Y-%m-%d %H:%M:%S")


def _read_ahead(batches: Iterator[RawBatch]) -> Iterator[RawBatch]:
    """Parse the next batch on another core while this one is cleaned."""
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = thread.submit(next, batches, None)
            yield batch


def _without_non_people(users: pa.DictionaryArray, untimed: Flags, batch: RawBatch) -> pa.DictionaryArray:
    """A row with neither a time nor a position, such as one of units or sums, does not add a person to the count."""
    if "lon" in batch.columns:
        lon, lat = (np.abs(to_numbers(batch.columns[axis])) for axis in ("lon", "lat"))
        not_data = untimed & ~((lon <= 180) & (lat <= 90))
    else:
        not_data = untimed & flags(pc.is_in(to_text(batch.columns["timestamp"]), pa.array(TOTALS)))
    is_person = np.bincount(users.indices.to_numpy()[~not_data], minlength=len(users.dictionary)) > 0
    return pa.DictionaryArray.from_arrays(users.indices, pc.if_else(is_person, users.dictionary, None), safe=False)


def _splits(values: pa.Array, keep: Flags) -> NDArray[np.int8]:
    """Each row's position in SPLITS."""
    spellings, which = distinct(values)
    names = pc.fill_null(to_text(spellings), "").to_pylist()
    splits = np.array([_SPLIT_SPELLINGS.get(plain_name(name), -1) for name in names], np.int8)[which]
    if (unknown := (splits < 0) & keep).any():
        raise InputError(f"split {names[which[unknown.argmax()]][:40]!r} is not train, val or test; correct it")
    return splits


def _check_same_columns(roles: set[str], rows: Rows) -> None:
    if different := roles ^ {*rows.text, *rows.columns}:
        names = "a cell key" if "tower" in different else ", ".join(sorted(different))
        raise InputError(f"only some of the files have {names}; give them all the same columns")
