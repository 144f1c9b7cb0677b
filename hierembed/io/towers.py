"""The tower table, and the join of records to it by cell key."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hierembed.io.batches import RawBatch
from hierembed.io.cell_keys import (
    Keys,
    Spelling,
    as_one_text,
    choose_spelling,
    distinct_keys,
    share_found,
    shared_parts,
)
from hierembed.io.column_names import ANTENNA, CELL_KEY, SERVICE_DATES, plain_name
from hierembed.io.coordinates import Floats, distance_m
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.time_formats import DAY_US, NO_TIME
from hierembed.io.times import to_datetimes
from hierembed.io.values import Flags, Integers, flags, to_numbers

SAME_SITE_M = 500.0
"""Rows with one key that lie within this distance of the first are one tower."""
NO_TOWER, OUT_OF_SERVICE = -1, -2
"""What a record gets in place of a row number, if its cell is not listed, or is not listed for its time."""
_FAR_APART = -3
_LISTED_TWICE = "remove the wrong tower, or add lac, mnc or valid_from and valid_to to tell them apart"
_EXAMPLES, _MAX_UNMATCHED_TRACKED = 5, 100_000
_ROWS_SAMPLED, _ROWS_ENOUGH = 100_000, 10_000
_HANDSET_TYPE = r"^(?:[1-9]\d{6,7})?$"  # the first eight digits of a handset's IMEI, which may start with a zero


def antenna_angles(values: pa.Array, role: str) -> Floats:
    """An `azimuth` or a `beam_width` in degrees. Fillers such as -1, 999 or `omni` become NaN."""
    degrees = to_numbers(values)
    if role == "azimuth":
        return np.where((degrees >= -180) & (degrees <= 360) & (degrees != -1), np.nan_to_num(degrees) % 360, np.nan)
    return np.where((degrees > 0) & (degrees <= 360), degrees, np.nan)


def without_repeats(towers: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Sort the towers by key, and merge the rows that list one cell at one site for the same dates.

    A key that is listed at places far apart keeps all its rows. That becomes an error only if a record uses it.
    """
    cell = [role for role in (*CELL_KEY, *SERVICE_DATES) if role in towers]
    towers = towers.sort_values([*cell, "lon", "lat"], ignore_index=True)
    codes = towers.groupby(cell, sort=False, dropna=False).ngroup().to_numpy()
    first = np.searchsorted(codes, codes)
    lon, lat = towers["lon"].to_numpy(), towers["lat"].to_numpy()
    far = distance_m(lon, lat, lon[first], lat[first]) > SAME_SITE_M
    for role in towers.columns.intersection(ANTENNA):  # several sectors under one key serve every direction
        angles = towers[role].groupby(codes)
        towers[role] = angles.transform("min").where(angles.transform("min") == angles.transform("max"))
    if far.any():
        ledger.note(f"{len(np.unique(codes[far])):,} keys are listed at places far apart; no record may use them")
    kept = towers[(first == np.arange(len(towers))) | far]
    kept = (kept.drop_duplicates() if far.any() else kept).reset_index(drop=True)
    ledger.drop("repeat of a tower's key", len(towers) - len(kept))
    return kept


@dataclass(frozen=True)
class _Index:
    """The tower table as records with certain columns see it.

    Attributes:
        columns: The records' columns that take part in the key.
        spelling: The changes that make the two tables' keys comparable.
        parts: The parts of the key that are compared, once `spelling` has been applied.
        keys: The towers' distinct keys.
        rows: The table's row numbers, ordered by key.
        starts: Key k has the rows `rows[starts[k] : starts[k + 1]]`.
    """

    columns: list[str]
    spelling: Spelling
    parts: list[str]
    keys: pd.Index
    rows: NDArray[np.int32]
    starts: Integers

    @classmethod
    def make(cls, records: Keys, towers: Keys, spelling: Spelling) -> Self:
        towers = spelling.towers(towers)
        parts = shared_parts(spelling.records(records), towers)
        coded = as_one_text(towers, parts).dictionary_encode()
        codes = coded.indices.to_numpy()
        keys = pd.Index(coded.dictionary.to_numpy(zero_copy_only=False), dtype=object)
        rows = np.argsort(codes, kind="stable").astype(np.int32)
        return cls(list(records), spelling, parts, keys, rows, np.append(0, np.cumsum(np.bincount(codes))))


class TowerJoin:
    """Finds each record's row in the tower table, by the parts of the key that both tables have.

    Args:
        towers: The table from `read_towers`.
        ledger: Where the join rate, the unknown cells and the spelling of the key are noted.
        reread: Gives the records' batches afresh, so that their spelling is not judged by one small file.

    Attributes:
        diagnosis: Which part of the key differs, if most records of the sample found no tower.
    """

    def __init__(self, towers: pd.DataFrame, ledger: Ledger, reread: Callable[[], Iterator[RawBatch]]) -> None:
        self.lon, self.lat = towers["lon"].to_numpy(float), towers["lat"].to_numpy(float)
        self.diagnosis = ""
        self._towers, self._ledger, self._reread = towers, ledger, reread
        self._indexes: dict[tuple[str, ...], _Index] = {}
        self._unmatched: Counter[str] = Counter()

    def rows(self, batch: RawBatch, counted: Flags, micros: Integers, timezone: str | None) -> NDArray[np.int32]:
        """Each record's row in the tower table, or else NO_TOWER or OUT_OF_SERVICE.

        Args:
            batch: The records.
            counted: The records that are still usable. Only they enter the ledger's join rate.
            micros: The records' times, as a `Clock` gives them.
            timezone: That clock's zone.

        Raises:
            InputError: A record's key matches towers far apart, or the two tables were read by different ids.
        """
        index = self._index(batch)
        codes, keys = distinct_keys({part: batch.columns[part] for part in index.columns})
        texts = as_one_text(index.spelling.records(keys), index.parts).to_numpy(zero_copy_only=False)
        which = index.keys.get_indexer(pd.Index(texts, dtype=object))
        if self._towers.columns.isin(SERVICE_DATES).any():
            found = self._in_service(index, which[codes], micros, timezone)
        else:
            found = self._one_site(index, which, lambda _asked, rows: np.ones(len(rows), bool))[codes]
        if (ambiguous := (found == _FAR_APART) & counted).any():
            lacking = ", ".join(part for part in CELL_KEY if part in self._towers and part not in index.parts)
            fix = f"the records need the rest of the key ({lacking})" if lacking else _LISTED_TWICE
            raise InputError(f"{_label(index.parts, texts[codes[ambiguous.argmax()]])} matches towers far apart; {fix}")
        self._count(index.parts, texts, np.bincount(codes[counted & (found < 0)], minlength=len(texts)), counted)
        return np.where(found == _FAR_APART, NO_TOWER, found)

    def _one_site(self, index: _Index, which: Integers, serves: Callable[[Any, Any], Flags]) -> NDArray[np.int32]:
        """For each key number in `which`, its first row of the table that is in service.

        `serves(positions in which, rows)` says which are. Each pass of the loop tries every key's next row, and a key
        that has a second row in service far from the first gets `_FAR_APART`.
        """
        found = np.where(which < 0, NO_TOWER, OUT_OF_SERVICE).astype(np.int32)
        asked, offset = np.flatnonzero(which >= 0), 0
        while len(asked):
            rows = index.rows[index.starts[which[asked]] + offset]
            served = asked[usable := serves(asked, rows)]
            rows, first = rows[usable], np.where(found[served] >= 0, found[served], rows[usable])
            far = distance_m(self.lon[rows], self.lat[rows], self.lon[first], self.lat[first]) > SAME_SITE_M
            found[served] = np.where(far, _FAR_APART, first)
            offset += 1
            more = index.starts[which[asked]] + offset < index.starts[which[asked] + 1]
            asked = asked[more & (found[asked] != _FAR_APART)]
        return found

    def _in_service(self, index: _Index, which: Integers, micros: Integers, timezone: str | None) -> NDArray[np.int32]:
        """The tower that had the key at each record's time. A last date counts in full, unless another starts on it."""
        micros = to_datetimes(micros, timezone).tz_localize(None).asi8  # the towers' dates are on the wall clock
        dates = self._towers.reindex(columns=SERVICE_DATES).astype("datetime64[us]")
        start, end = (dates[role].to_numpy().view(np.int64) for role in SERVICE_DATES)

        def serves(asked: Integers, rows: Integers, *, whole_last_day: bool = False) -> Flags:
            last = end[rows] + whole_last_day * np.where(end[rows] % DAY_US, 1, DAY_US)
            return np.asarray((start[rows] <= micros[asked]) & ((end[rows] == NO_TIME) | (micros[asked] < last)))

        found = self._one_site(index, which, serves)
        late = found == OUT_OF_SERVICE
        again = self._one_site(index, np.where(late, which, -1), lambda *pair: serves(*pair, whole_last_day=True))
        return np.where(late, again, found)

    def _index(self, batch: RawBatch) -> _Index:
        columns = _key_columns(batch)
        if columns not in self._indexes:
            self._check_same_kind_of_id(batch.names["cell_id"])
            table = pa.Table.from_pandas(self._towers.filter(CELL_KEY), preserve_index=False)
            codes, distinct = distinct_keys({part: table[part].combine_chunks() for part in table.column_names})
            towers, records = {part: text.take(codes) for part, text in distinct.items()}, self._sample(batch)
            if _is_handset_type(records, towers, batch.names):
                self._ledger.note(f"{batch.names['lac']!r} holds handset types, so it is not part of the cell key")
                del records["lac"]
            spelling = choose_spelling(records, towers)
            for note in spelling.notes:
                self._ledger.note(note)
            self.diagnosis = _diagnose(records, towers, spelling) or self.diagnosis
            self._indexes[columns] = _Index.make(records, towers, spelling)
        return self._indexes[columns]

    def _sample(self, first: RawBatch) -> Keys:
        """The distinct keys at the start of the records."""
        columns, batches, rows = _key_columns(first), [], 0
        for batch in [first] if len(first) >= _ROWS_ENOUGH or self._ledger.files < 2 else self._reread():
            if _key_columns(batch) == columns:
                batches.append(distinct_keys({part: batch.columns[part][:_ROWS_SAMPLED] for part in columns})[1])
                if (rows := rows + len(batch)) >= _ROWS_ENOUGH:
                    break
        return distinct_keys({part: pa.concat_arrays([keys[part] for keys in batches]) for part in columns})[1]

    def _check_same_kind_of_id(self, name: str) -> None:
        """Records by `tower_id` must not be matched to the `cell_id` of a table that has both: numbers would agree."""
        for other in self._towers.attrs.get("ignored_columns", ()):
            if plain_name(other) == plain_name(name):
                fix = f"say which of its columns to use, as in --column towers.cell_id={other}"
                raise InputError(f"cells are named by {name!r}, but the tower table was read by another id; {fix}")

    def _count(self, parts: list[str], texts: NDArray[Any], unmatched: Integers, counted: Flags) -> None:
        self._ledger.join_key = parts
        self._ledger.records_matched += int(counted.sum() - unmatched.sum())
        self._ledger.records_unmatched += int(unmatched.sum())
        if unmatched.any() and len(self._unmatched) < _MAX_UNMATCHED_TRACKED:
            for key in np.flatnonzero(unmatched):
                self._unmatched[texts[key]] += int(unmatched[key])
            commonest = self._unmatched.most_common(_EXAMPLES)
            self._ledger.unmatched_cells = {_label(parts, text): count for text, count in commonest}


def _key_columns(batch: RawBatch) -> tuple[str, ...]:
    return tuple(part for part in CELL_KEY if part in batch.columns)


def _is_handset_type(records: Keys, towers: Keys, names: Mapping[str, str]) -> bool:
    """`tac` may mean a tracking area code, which is LTE's lac, or a type allocation code, which names a phone model."""
    if "lac" not in records or "lac" not in towers or plain_name(names["lac"]) != "tac":
        return False
    codes = records["lac"].filter(pc.not_equal(records["lac"], ""))
    is_long = flags(pc.match_substring_regex(codes, _HANDSET_TYPE))
    return bool(2 * is_long.sum() > len(codes) and not flags(pc.is_in(codes.filter(is_long), towers["lac"])).any())


def _diagnose(records: Keys, towers: Keys, spelling: Spelling) -> str:
    """Say which parts of the key keep most records from finding their tower; nothing if most do find it."""
    if share_found(spelling.records(records), spelling.towers(towers)) > 0.5:
        return ""
    # A wrong radio or operator makes every spelling fail, and the cell ids would then get the blame.
    spelling = choose_spelling({part: records[part] for part in ("lac", "cell_id") if part in records}, towers)
    records, towers = spelling.records(records), spelling.towers(towers)
    parts = shared_parts(records, towers)
    without = {part: share_found({p: records[p] for p in parts if p != part}, towers) for part in parts[:-1]}
    strange = [part for part in parts if share_found({part: records[part]}, towers) <= 0.5]
    differing = strange or [part for part, share in without.items() if share > 0.5]
    if not differing:
        return f"each part of the key is in the tower table, but not in these combinations of {', '.join(parts)}"
    part = "cell_id" if "cell_id" in differing else differing[0]
    examples = f"the records have {_examples(records[part])}, the towers {_examples(towers[part])}"
    if part == "cell_id":
        return f"cell_id differs ({examples}); check the tables, or choose columns with --column towers.cell_id=NAME"
    leave_out = " ".join(f"--column {part}=" for part in differing)
    return f"cell_id matches but {part} differs ({examples}); correct it, or join without it with {leave_out}"


def _examples(text: pa.Array) -> str:
    return " and ".join(repr(value[:30]) for value in text.unique()[:2].to_pylist())


def _label(parts: Sequence[str], text: str) -> str:
    return " ".join(f"{part}={value[:40]}" for part, value in zip(parts, text.split("\t"), strict=False))
