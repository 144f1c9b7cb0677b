"""Cell keys, and the different ways in which a table of records and a table of towers may spell the same one.

A key has up to five parts: `radio, mcc, mnc, lac, cell_id`. Here each is an array of text, with a row for each cell.
"""

import functools
import itertools
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.column_names import CELL_KEY
from hierembed.io.values import Flags, Integers, distinct, flags, map_text, tidied, to_numbers, to_text

Keys = dict[str, pa.Array]
Rewrite = Callable[[Keys], Keys]

_RADIO_NAMES = {
    "GSM": "2G GPRS EDGE GERAN",
    "UMTS": "3G WCDMA UTRAN HSPA HSPA+ HSDPA HSUPA TDSCDMA",
    "LTE": "4G 4G+ EUTRAN LTEA LTE+ 4GLTE",
    "NR": "5G 5GNR NR5G NGRAN",
}
_RADIOS = {other: radio for radio, others in _RADIO_NAMES.items() for other in (radio, *others.split())}
_SPREADSHEET_NUMBER = r"^(?:\d{1,3}(?:[, ]\d{3})+|\d(?:\.\d+)?E\+\d\d)$"
_HEXADECIMAL, _SEPARATOR = r"^(?:0X)?[0-9A-F]{1,15}$", r"[-_:/|.; ]+"
_SIXTEEN_BIT_FORMATS = ("d", "05d", "04X")  # the usual ways to write a lac or a cell id inside a longer key


def key_text(values: pa.Array, part: str) -> pa.Array:
    """One part of a key in its standard spelling: `01`, `1.0` and `0x1` become `1`, and `4g` becomes `LTE`."""
    text = pc.utf8_upper(tidied(pc.fill_null(to_text(values), "")))
    if part == "radio":
        known = pc.index_in(pc.replace_substring_regex(text, "[-_ .]", ""), pa.array(_RADIOS))
        return pc.coalesce(pa.array(_RADIOS.values()).take(known), text)
    if _has_thousands_points(text):
        text = pc.replace_substring(text, ".", "")
    if (respelled := flags(pc.match_substring_regex(text, _SPREADSHEET_NUMBER))).any():
        numbers = to_numbers(pc.replace_substring_regex(text.filter(respelled), "[, ]", ""))
        text = pc.replace_with_mask(text, respelled, to_text(pa.array(numbers)))
    text = _to_decimal(text, flags(pc.starts_with(text, "0X")))
    return pc.replace_substring_regex(text, r"^0*([0-9A-F]+?)(?:\.0*)?$", r"\1")


def _has_thousands_points(text: pa.Array) -> bool:
    """Whether every point in a column groups thousands, as in `10.001`. Floats such as `10.000` alone do not count."""
    pointed = text.filter(pc.match_substring(text, "."))
    are_grouped = flags(pc.match_substring_regex(pointed, r"^[1-9]\d{0,2}(?:\.\d{3})+$"))
    return bool(are_grouped.all() and not flags(pc.ends_with(pointed, ".000")).all())


def distinct_keys(columns: Mapping[str, pa.Array]) -> tuple[Integers, Keys]:
    """The position of each row's key among the distinct keys, and those keys. Text is tidied once for each value."""
    codes = np.zeros(len(columns["cell_id"]), np.int64)
    keys: Keys = {}
    for part in (part for part in CELL_KEY if part in columns):
        values, which = distinct(columns[part])
        size = len(values)
        codes, pairs = pd.factorize(codes * size + which)
        keys = {earlier: text.take(pairs // size) for earlier, text in keys.items()}
        keys[part] = key_text(values, part).take(pairs % size)
    return codes, keys


def shared_parts(records: Keys, towers: Keys) -> list[str]:
    """The parts of the key that both tables have."""
    return [part for part in CELL_KEY if part in records and part in towers]


def as_one_text(keys: Keys, parts: list[str]) -> pa.Array:
    """These parts of each key, with tabs between them."""
    return pc.binary_join_element_wise(*(keys[part] for part in parts), "\t")


def share_found(records: Keys, towers: Keys) -> float:
    """The share of the records' keys that the towers have, judged by the parts that both tables have."""
    parts = shared_parts(records, towers)
    wanted, known = as_one_text(records, parts), as_one_text(towers, parts)
    found = flags(pc.is_in(wanted, known.filter(pc.is_in(known, wanted))))  # a country's towers are slow to index
    return float(found.mean()) if len(found) else 1.0


@dataclass(frozen=True)
class Spelling:
    """The changes that make the two tables' keys comparable, and a sentence about each for the ledger."""

    of_records: tuple[Rewrite, ...] = ()
    of_towers: tuple[Rewrite, ...] = ()
    notes: tuple[str, ...] = ()

    def records(self, keys: Keys) -> Keys:
        """Return the records' keys with their changes made."""
        return functools.reduce(lambda so_far, rewrite: rewrite(so_far), self.of_records, keys)

    def towers(self, keys: Keys) -> Keys:
        """Return the towers' keys with their changes made."""
        return functools.reduce(lambda so_far, rewrite: rewrite(so_far), self.of_towers, keys)

    def then(self, table: str, rewrite: Rewrite, note: str) -> "Spelling":
        """This spelling with one more change, to the keys of the `records` or of the `towers`."""
        notes = (*self.notes, f"the {table}' {note}")
        if table == "records":
            return Spelling((*self.of_records, rewrite), self.of_towers, notes)
        return Spelling(self.of_records, (*self.of_towers, rewrite), notes)


def choose_spelling(records: Keys, towers: Keys) -> Spelling:
    """The spelling under which most of a sample of the records' keys are found. Keys stay as they are if none helps."""
    best, best_share = Spelling(), share_found(records, towers)
    if best_share == 1:
        return best
    for shape in _shapes(records, towers, run_together=best_share < 0.5):
        for spelling in (shape, *_hexadecimal(shape, shape.records(records), shape.towers(towers))):
            share = share_found(spelling.records(records), spelling.towers(towers))
            if share > max(best_share, 0.5):
                best, best_share = spelling, share
    return best


def _shapes(records: Keys, towers: Keys, *, run_together: bool) -> Iterator[Spelling]:
    """The ways in which one table, or each, might hold several parts of the key in its `cell_id` column."""
    yield Spelling()
    yield from (
        first.then("towers", *second)
        for first in (Spelling().then("records", *change) for change in _splits(records, CELL_KEY))
        for second in _splits(towers, CELL_KEY)
    )
    for table, keys, other in (("records", records, towers), ("towers", towers, records)):
        yield from (Spelling().then(table, *change) for change in _splits(keys, tuple(other)))
        if run_together and "lac" in keys:
            yield from (Spelling().then(table, *change) for change in _joins(keys))


def _splits(keys: Keys, wanted: tuple[str, ...]) -> Iterator[tuple[Rewrite, str]]:
    """Ways to take ids such as `440-10-100-1` apart, so that as many of the `wanted` parts as possible come out."""
    count = int(np.median(pc.count_substring_regex(keys["cell_id"], _SEPARATOR).to_numpy()))
    choices = [(*parts, "cell_id") for parts in itertools.combinations(CELL_KEY[:-1], count) if count]
    most = max((len({*parts} & {*wanted}) for parts in choices), default=0)
    for parts in reversed(choices):
        if len({*parts} & {*wanted}) == most:
            yield functools.partial(_split, parts), f"cell ids read as {'-'.join(parts)}"


def _split(parts: tuple[str, ...], keys: Keys) -> Keys:
    pattern = _SEPARATOR.join(rf"(?P<{part}>\w+?)" for part in parts)
    pieces = pc.extract_regex(keys["cell_id"], f"^{pattern}$")
    return keys | {part: key_text(pieces.field(part), part) for part in parts}


def _joins(keys: Keys) -> Iterator[tuple[Rewrite, str]]:
    """Ways to write the parts as one number with nothing between them, as the other table may have done."""
    for mnc_digits in (0, 2, 3) if "mcc" in keys and "mnc" in keys else (0,):
        parts = "mcc, mnc, lac and cell id" if mnc_digits else "lac and cell id"
        for style in _SIXTEEN_BIT_FORMATS:
            yield functools.partial(_join, mnc_digits, style), f"{parts} joined into one number"


def _join(mnc_digits: int, style: str, keys: Keys) -> Keys:
    pieces = [keys["mcc"], pc.utf8_lpad(keys["mnc"], mnc_digits, "0")] if mnc_digits else []
    for part in ("lac", "cell_id"):
        pieces.append(map_text(keys[part], lambda text: format(int(text), style) if text.isdecimal() else text))
    others = {part: text for part, text in keys.items() if part != "lac"}
    return others | {"cell_id": key_text(pc.binary_join_element_wise(*pieces, ""), "cell_id")}


def _hexadecimal(shape: Spelling, records: Keys, towers: Keys) -> Iterator[Spelling]:
    """A table may be in hexadecimal if its key has the letters A to F where the other table has only digits."""
    numbers = [part for part in shared_parts(records, towers) if part in ("lac", "cell_id")]
    for table, keys, other in (("records", records, towers), ("towers", towers, records)):
        lettered = [part for part in numbers if _has_hex_letters(keys[part]) and not _has_hex_letters(other[part])]
        for parts in dict.fromkeys([(*numbers,), (*lettered,)]) if lettered else ():
            rewrite = functools.partial(_from_hexadecimal, parts)
            yield shape.then(table, rewrite, f"{' and '.join(parts)} read as hexadecimal")


def _has_hex_letters(text: pa.Array) -> bool:
    return bool(flags(pc.match_substring_regex(text, r"^\d*[A-F][0-9A-F]*$")).any())


def _from_hexadecimal(parts: tuple[str, ...], keys: Keys) -> Keys:
    return keys | {part: _to_decimal(keys[part], np.ones(len(keys[part]), bool)) for part in parts}


def _to_decimal(text: pa.Array, chosen: Flags) -> pa.Array:
    """The text with those of the chosen values that are hexadecimal numbers written in decimal."""
    if not chosen.any():
        return text
    chosen = chosen & flags(pc.match_substring_regex(text, _HEXADECIMAL))
    numbers = pc.replace_substring_regex(text.filter(chosen), "^(?:0X)?(.+)$", r"0x\1").cast(pa.int64())
    return pc.replace_with_mask(text, chosen, numbers.cast(pa.string()))
