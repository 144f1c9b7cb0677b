"""From raw batches to typed, usable rows, with every dropped row counted under one reason."""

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

from hierembed.io.batches import RawBatch
from hierembed.io.cell_keys import key_text
from hierembed.io.column_names import CELL_KEY, plain_name
from hierembed.io.coordinates import to_wgs84
from hierembed.io.errors import InputError
from hierembed.io.ids import NOBODY, DecimalIds, check_not_rounded
from hierembed.io.ledger import Ledger
from hierembed.io.options import PLACE_ID, ReadOptions
from hierembed.io.positions import NAME_THE_CRS, marked_invalid, read_degrees
from hierembed.io.schemas import Schema
from hierembed.io.sources import Input, Source
from hierembed.io.time_formats import NO_TIME, Flags
from hierembed.io.times import FIRST_YEAR, LAST_YEAR, Clock
from hierembed.io.towers import ANTENNA, NO_TOWER, OUT_OF_SERVICE, SERVICE_DATES, TowerJoin, antenna_angles
from hierembed.io.values import TOTALS, decoded, flags, to_numbers, to_text

Columns = dict[str, NDArray[Any]]

SPLITS = ("train", "val", "test")
_SPLIT_SPELLINGS = {"train": 0, "training": 0, "val": 1, "valid": 1, "validation": 1, "dev": 1, "test": 2, "testing": 2}

EMPTY, RAGGED, NO_USER, NO_CELL = "empty row", "wrong number of fields", "no user id", "no cell id"
BAD_TIME = f"time blank, unreadable or outside {FIRST_YEAR}-{LAST_YEAR}"
NO_COORDINATE, OUT_OF_RANGE, AT_ZERO = "coordinate blank or unreadable", "coordinate out of range", "at 0,0"
HEADER, UNKNOWN_END = "repeat of the header", "end time blank, unreadable or before the start, left unknown"
INACCURATE, UNKNOWN_CELL = "reported accuracy too poor", "cell not in the tower table"
CELL_OUT_OF_SERVICE = "cell not in service at that time"
INVALID_FIX, NEGATIVE_ACCURACY = "fix marked invalid", "fix marked invalid by a negative accuracy"
TO_PREDICT, NOT_ASKED, TOTAL = "cell to be predicted (999)", "cell known, so not to be predicted", "a total, not data"
_NOT_FAULTS = (EMPTY, TO_PREDICT, NOT_ASKED)
_ADVICE = {
    INVALID_FIX: "if that column means something else, switch it off with --column valid=",
    NEGATIVE_ACCURACY: "if it only means unknown, switch the column off with --column accuracy_m=",
    CELL_OUT_OF_SERVICE: "check the towers' dates, or ignore them with --column valid_from= --column valid_to=",
    RAGGED: "check the separator, and that values which hold one are in quotes",
    BAD_TIME: "write times as 2024-03-04 08:15:00 or as epoch numbers",
    OUT_OF_RANGE: f"give longitude and latitude in degrees, or {NAME_THE_CRS}",
    NO_COORDINATE: "give longitude and latitude in decimal degrees",
    INACCURATE: "raise --max-accuracy-m",
    UNKNOWN_CELL: "check that the tower table belongs to these records",
}


@dataclass(frozen=True)
class Rows:
    """Usable rows. Times are microseconds and `split` is a position in SPLITS; `tower` stands for `lon, lat`.

    A kept column holds positions in `Cleaner.labels`.

    Attributes:
        text: A tower's key, or `user_id` as a dictionary array that also holds the people whose rows were dropped.
    """

    text: dict[str, pa.Array]
    columns: Columns

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))


class _Sieve:
    """Which rows of one batch are still kept. The others are counted, and each reason's first gives an example."""

    def __init__(self, batch: RawBatch, ledger: Ledger, examples: dict[str, str]) -> None:
        self.keep = np.ones(len(batch), bool)
        self._batch, self._ledger, self._examples = batch, ledger, examples

    def drop(self, reason: str, bad: Flags, *roles: str) -> None:
        if (bad := bad & self.keep).any():
            self._ledger.drop(reason, int(bad.sum()))
            self._examples.setdefault(reason, " ".join(self._shown(role, int(bad.argmax())) for role in roles))
            self.keep[bad] = False

    def sift(self, text: dict[str, pa.Array], columns: Columns) -> Rows:
        if self.keep.all():
            return Rows(text, columns)
        return Rows(
            {role: values.filter(self.keep) for role, values in text.items()},
            {role: values[self.keep] for role, values in columns.items()},
        )

    def _shown(self, role: str, row: int) -> str:
        value = to_text(self._batch.columns[role][row : row + 1])[0].as_py() or ""
        return f"{self._batch.names[role]}={value[:40]!r}"


class Cleaner:
    """One pass over a source. Iterating gives batches of `Rows`; `ledger` and `timezone` are complete afterwards."""

    def __init__(
        self, source: Source, schema: Schema, options: ReadOptions, towers: pd.DataFrame | None = None
    ) -> None:
        self.input, self.schema, self.options, self.towers = Input.resolve(source), schema, options, towers
        self.ledger = Ledger(schema.table, self.input.name, files=len(self.input.tables), notes=[*self.input.notes])
        reread = lambda: self.input.batches(schema, options)  # noqa: E731
        self._clock = Clock(options, self.ledger, reread)
        self._join = None if towers is None else TowerJoin(towers, self.ledger, reread)
        self._examples: dict[str, str] = {}
        self._span_us: list[int] = []
        self._swapped: Counter[str] = Counter()
        self._file_rows: Counter[str] = Counter()
        self._decimal_ids = DecimalIds(self.ledger)
        self._kept: dict[str, dict[str, int]] = {name: {} for name in schema.kept}

    @property
    def labels(self) -> dict[str, list[str]]:
        """For each kept column, the text that its codes stand for."""
        return {name: list(codes) for name, codes in self._kept.items()}

    @property
    def timezone(self) -> str | None:
        return self._clock.timezone

    def __iter__(self) -> Iterator[Rows]:
        roles: set[str] = set()
        for batch in _read_ahead(self.input.batches(self.schema, self.options)):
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
        self.ledger.rows_in += len(batch) + batch.ragged_rows
        self.ledger.drop(RAGGED, batch.ragged_rows)
        self.ledger.columns = batch.names
        self.ledger.ignored_columns = list(dict.fromkeys([*self.ledger.ignored_columns, *batch.ignored]))
        self._file_rows[batch.where] += len(batch)
        for note in batch.notes:
            self.ledger.note(note)
        sieve = _Sieve(batch, self.ledger, self._examples)
        text = self._identify(batch, sieve)
        if "hidden" in batch.columns and "hidden" not in self._kept:
            hidden = flags(batch.columns["hidden"])
            sieve.drop(*((TO_PREDICT, hidden) if "lon" in self.schema.roles else (NOT_ASKED, ~hidden)))
        columns = self._times(batch, sieve) if "user_id" in text else {}
        if "user_id" in text and (untimed := columns[self.schema.time_role] == NO_TIME).any():
            text["user_id"] = _without_phantoms(text["user_id"], untimed, batch)
        if "lon" in self.schema.roles:
            columns |= self._locate(batch, sieve, columns)
        columns |= {role: self._clock.read_dates(batch, role) for role in SERVICE_DATES if role in batch.columns}
        if "tower" not in columns:
            columns |= {role: antenna_angles(batch.columns[role], role) for role in ANTENNA if role in batch.columns}
        if "split" in batch.columns:
            columns["split"] = _splits(batch.columns["split"], sieve.keep)
        columns |= {name: self._coded(batch, name) for name in self._kept}
        rows = sieve.sift(text, columns)
        self._widen_extent(rows.columns)
        if (
            self._join and "tower" in columns
        ):  # positions are looked up again at the end, which more than halves what is moved about
            del rows.columns["lon"], rows.columns["lat"]
        return rows

    def _identify(self, batch: RawBatch, sieve: _Sieve) -> dict[str, pa.Array]:
        """The rows' user ids, or towers' keys. The text is looked at once for each distinct id."""
        role, reason = ("user_id", NO_USER) if "user_id" in batch.columns else ("cell_id", NO_CELL)
        coded = decoded(batch.columns[role]).dictionary_encode(null_encoding="encode")
        ids, which = to_text(coded.dictionary), coded.indices.to_numpy()
        if ids.null_count:
            sieve.drop(EMPTY, np.all([flags(to_text(values).is_null()) for values in batch.columns.values()], axis=0))
            sieve.drop(reason, flags(ids.is_null())[which], role)
        if (nobody := flags(pc.is_in(ids, pa.array([batch.names[role], *NOBODY, *TOTALS])))).any():
            self._drop_non_data(batch, sieve, role, ids.take(which))
            ids = pc.if_else(nobody & (np.bincount(which, sieve.keep) == 0), None, ids)
        if role == "cell_id":
            return {part: key_text(batch.columns[part], part) for part in CELL_KEY if part in batch.columns}
        check_not_rounded(ids, coded.dictionary, "people")
        return {role: pa.DictionaryArray.from_arrays(which, self._decimal_ids.whole(ids, batch.where), safe=False)}

    def _drop_non_data(self, batch: RawBatch, sieve: _Sieve, role: str, ids: pa.Array) -> None:
        """Drop the rows whose id names nobody: a repeated header, a spreadsheet's total, or a placeholder."""
        other = next(other for other in ("lon", "cell_id", self.schema.time_role) if other in batch.columns)
        values = to_text(batch.columns[other])
        named_again = flags(pc.equal(values, batch.names[other])) | flags(values.is_null())
        sieve.drop(HEADER, flags(pc.equal(ids, batch.names[role])) & named_again)
        sieve.drop(TOTAL, flags(pc.is_in(ids, pa.array(TOTALS))))
        sieve.drop(NO_USER, flags(pc.is_in(ids, pa.array(NOBODY))), role)

    def _coded(self, batch: RawBatch, name: str) -> NDArray[np.int32]:
        """A kept column as positions in `labels`, or -1 where a value is missing."""
        coded, codes = decoded(batch.columns[name]).dictionary_encode(null_encoding="encode"), self._kept[name]
        texts = to_text(coded.dictionary)
        if name == PLACE_ID:
            check_not_rounded(texts, coded.dictionary, "places")
            texts = self._decimal_ids.whole(texts, f"{batch.where} {name}")
        known = [-1 if text is None else codes.setdefault(text, len(codes)) for text in texts.to_pylist()]
        return np.asarray(np.array(known, np.int32)[coded.indices.to_numpy()])

    def _times(self, batch: RawBatch, sieve: _Sieve) -> Columns:
        role = self.schema.time_role
        started = self._clock.read(batch, role)
        sieve.drop(BAD_TIME, started == NO_TIME, role)
        if "finished_at" not in batch.columns:
            return {role: started}
        finished = self._clock.read(batch, "finished_at")
        unknown = finished < started
        self.ledger.repair(UNKNOWN_END, int((unknown & sieve.keep).sum()))
        return {role: started, "finished_at": np.where(unknown, NO_TIME, finished)}

    def _locate(self, batch: RawBatch, sieve: _Sieve, times: Columns) -> Columns:
        if self._join and "lon" not in batch.columns:
            tower = self._join.rows(batch, sieve.keep, times["timestamp"], self.timezone)
            key = [part for part in self.ledger.join_key if part in batch.columns]
            sieve.drop(UNKNOWN_CELL, tower == NO_TOWER, *key)
            sieve.drop(CELL_OUT_OF_SERVICE, tower == OUT_OF_SERVICE, *key, "timestamp")
            tower = np.maximum(tower, 0)
            return {"lon": self._join.lon[tower], "lat": self._join.lat[tower], "tower": tower}
        lon, lat = read_degrees(batch, self.options, self.ledger)
        sieve.drop(NO_COORDINATE, ~(np.isfinite(lon) & np.isfinite(lat)), "lon", "lat")
        if (outside := (np.abs(lon) > 180) | (np.abs(lat) > 90)).any():
            self._swapped[batch.where] += int((outside & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)).sum())
            sieve.drop(OUT_OF_RANGE, outside, "lon", "lat")
        if (lat < -62).any() and "lat" not in self.options.columns:  # the Americas' east, swapped, is in range
            self._swapped[batch.where] += int(((lat > -88) & (lat < -62) & (np.abs(np.abs(lon) - 30) < 25)).sum())
        sieve.drop(AT_ZERO, (lon == 0) & (lat == 0), "lon", "lat")
        if "valid" in batch.columns:
            sieve.drop(INVALID_FIX, marked_invalid(batch.columns["valid"]), "valid")
        if "accuracy_m" in batch.columns:
            accuracy_m = to_numbers(batch.columns["accuracy_m"])
            sieve.drop(NEGATIVE_ACCURACY, accuracy_m < 0, "accuracy_m")
            sieve.drop(INACCURATE, accuracy_m > self.options.max_accuracy_m, "accuracy_m")
        if self.options.datum in ("gcj02", "bd09"):
            lon, lat = to_wgs84(np.where(sieve.keep, lon, 0), np.where(sieve.keep, lat, 0), self.options.datum)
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
        ledger = self.ledger
        if ledger.rows_in == ledger.dropped[EMPTY]:
            raise InputError(f"{ledger.source}: no rows (it is empty or only a header); check the export")
        for where, swapped in self._swapped.items():
            if swapped > self._file_rows[where] / 2 and (swapped >= 10 or len(self._file_rows) == 1):
                fix = "rename the columns, or say which is which with --column lat=NAME --column lon=NAME"
                raise InputError(f"{where}: latitude and longitude look swapped (beyond 90 or in Antarctica); {fix}")
        if ledger.rows_kept < ledger.rows_dropped - sum(ledger.dropped[reason] for reason in _NOT_FAULTS):
            raise self._mostly_dropped()
        if not ledger.rows_kept:
            lacking = "all its rows are" if ledger.dropped[TO_PREDICT] else "none of its rows is"
            raise InputError(f"{ledger.source}: {lacking} marked 999, as a cell to be predicted; check the file")
        if empty_files := ledger.files and ledger.files - len(self._file_rows):
            ledger.note(f"{empty_files:,} of the files had no rows")
        ledger.timezone = self.timezone
        if self._span_us:
            span = to_datetimes(np.array(self._span_us), self.timezone)
            ledger.first_time, ledger.last_time = span.strftime("%Y-%m-%d %H:%M:%S")

    def _mostly_dropped(self) -> InputError:
        ledger = self.ledger
        reason, rows = next(pair for pair in ledger.dropped.most_common() if pair[0] not in _NOT_FAULTS)
        example = f", such as {self._examples[reason]}" if self._examples.get(reason) else ""
        advice = _ADVICE.get(reason, "check the columns, or name them with --column")
        if reason == UNKNOWN_CELL and self._join and self._join.diagnosis:
            advice = self._join.diagnosis
        counts = f"{ledger.rows_dropped:,} of {ledger.rows_in:,}"
        return InputError(f"{ledger.source}: most rows are unusable ({counts}). {rows:,}: {reason}{example}; {advice}")


def to_datetimes(micros: NDArray[np.int64], timezone: str | None) -> pd.DatetimeIndex:
    """Microseconds, as a `Clock` counts them, as pandas times."""
    times = pd.DatetimeIndex(micros.view("datetime64[us]"), copy=False)
    return times.tz_localize("UTC").tz_convert(timezone) if timezone else times


def _read_ahead(batches: Iterator[RawBatch]) -> Iterator[RawBatch]:
    """Parse the next batch on another core while this one is cleaned."""
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(next, batches, None)
        while (batch := pending.result()) is not None:
            pending = thread.submit(next, batches, None)
            yield batch


def _without_phantoms(users: pa.DictionaryArray, untimed: Flags, batch: RawBatch) -> pa.DictionaryArray:
    """A row with neither a time nor a position, such as one of units or sums, does not add a person to the count."""
    if "lon" in batch.columns:
        lon, lat = (np.abs(to_numbers(batch.columns[axis])) for axis in ("lon", "lat"))
        phantom = untimed & ~((lon <= 180) & (lat <= 90))
    else:
        phantom = untimed & flags(pc.is_in(to_text(batch.columns["timestamp"]), pa.array(TOTALS)))
    is_person = np.bincount(users.indices.to_numpy()[~phantom], minlength=len(users.dictionary)) > 0
    return pa.DictionaryArray.from_arrays(users.indices, pc.if_else(is_person, users.dictionary, None), safe=False)


def _splits(values: pa.Array, keep: Flags) -> NDArray[np.int8]:
    encoded = decoded(values).dictionary_encode(null_encoding="encode")
    names = pc.fill_null(to_text(encoded.dictionary), "").to_pylist()
    splits = np.array([_SPLIT_SPELLINGS.get(plain_name(name), -1) for name in names], np.int8)
    splits = splits[encoded.indices.to_numpy()]
    if (unknown := (splits < 0) & keep).any():
        name = names[encoded.indices[int(unknown.argmax())].as_py()]
        raise InputError(f"split {name[:40]!r} is not train, val or test; correct it")
    return np.asarray(splits)


def _check_same_columns(roles: set[str], rows: Rows) -> None:
    if different := roles ^ {*rows.text, *rows.columns}:
        names = "a cell key" if "tower" in different else ", ".join(sorted(different))
        raise InputError(f"only some of the files have {names}; give them all the same columns")
