"""Converting raw columns to text and numbers on purpose, never by guessing a column's type."""

import functools
import unicodedata
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from hierembed.io.coordinates import Floats

Integers = NDArray[np.int64]
Flags = NDArray[np.bool_]

FORMULA = r"'*(?:[=@\t\r]|[+-][0-9.]*[^0-9.])"
"""The start of text that a spreadsheet would run, which CSV files guard with an apostrophe. A signed number is safe."""
NUMBER = r"^[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?$"
NULL_MARKERS = (
    *("", "NULL", "null", "Null", "(null)", "\\N", "N/A", "n/a", "<NA>", "NaN", "nan", "NAN", "NaT", "undefined"),
    *("(blank)", "#N/A", "#N/D", "#N/B", "#NV", "#NULL!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#DIV/0!"),
)
"""What databases, spreadsheets and programming languages write where a value is missing."""
UNQUOTED_NULL_MARKERS = ("", "NA", "None", "-", "?")
"""What R, Python and people write. These could be an id, so they count only in text files, outside quotes."""
_TOTAL_WORDS = "total,totals,grand total,subtotal,summe,gesamt,合計,総計,小計,合计,总计"
TOTALS = tuple(
    spell(word) + end
    for word in _TOTAL_WORDS.split(",")
    for spell in (str.lower, str.upper, str.title, str.capitalize)
    for end in ("", ":")
)
"""What a spreadsheet puts in the first cell of a row of sums."""
_PROBE_ROWS = 16


def is_text(values: pa.Array) -> bool:
    """Whether the values are of either of Arrow's string types."""
    return bool(pa.types.is_string(values.type) or pa.types.is_large_string(values.type))


def _is_ascii(text: pa.Array) -> bool:
    return bool(pc.all(pc.string_is_ascii(text), min_count=0).as_py())


def decoded(values: pa.Array) -> pa.Array:
    """Plain values, where the source held a dictionary, bytes or nothing but blanks."""
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if values.type in (pa.binary(), pa.large_binary(), pa.string_view(), pa.null()):
        return values.cast(pa.string())
    return values


def distinct(values: pa.Array) -> tuple[pa.Array, NDArray[np.int32]]:
    """The distinct values, null included, and each row's position among them, so that each is looked at only once."""
    coded = decoded(values).dictionary_encode(null_encoding="encode")
    return coded.dictionary, coded.indices.to_numpy()


def try_cast(values: pa.Array, target: pa.DataType) -> pa.Array | None:
    """The values as `target` if all of them convert. A failing cast is slow, so a few values are tried first."""
    try:
        values[:_PROBE_ROWS].cast(target)
        return values.cast(target)
    except pa.ArrowInvalid:
        return None


def map_text(text: pa.Array, function: Callable[[str], str]) -> pa.Array:
    """Apply a Python function to each distinct text. Nulls stay null."""
    coded = text.dictionary_encode()
    return pa.array(map(function, coded.dictionary.to_pylist()), pa.string()).take(coded.indices)


def flags(values: pa.Array) -> Flags:
    """Booleans as NumPy's, with blanks false."""
    return np.asarray(pc.fill_null(values, False).to_numpy(zero_copy_only=False))


def to_text(values: pa.Array) -> pa.Array:
    """Trimmed text, null where blank or a null marker. Whole numbers have no decimal point, and `007` stays `007`."""
    values = decoded(values)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_nan(values), None, values)
        whole = try_cast(values, pa.int64())
        values = values if whole is None else whole
    if not is_text(values):
        return values.cast(pa.string())
    text = values.cast(pa.string())
    text = pc.utf8_trim_whitespace(pc.ascii_trim(text, "\0"))  # fixed-width exports pad with NULs
    if not _is_ascii(text):  # macOS stores é as two characters, and Arrow before 26 cannot join them
        text = map_text(text, functools.partial(unicodedata.normalize, "NFC"))
    if pc.any(pc.starts_with(text, "'")).as_py():
        text = pc.replace_substring_regex(text, f"^'({FORMULA})", r"\1")
    blank = pc.is_in(text, pa.array(NULL_MARKERS))
    return pc.if_else(blank, None, text) if pc.any(blank).as_py() else text


def time_text(times: pd.Series, separator: str) -> pa.Array:
    """ISO times, with `separator` after the date. They have a fraction or an offset only where the column does."""
    stamps = pa.array(times.dt.as_unit("us" if times.dt.microsecond.any() else "s"))
    return pc.strftime(stamps, f"%Y-%m-%d{separator}%H:%M:%S" + ("%Ez" if times.dt.tz else ""))


def tidied(text: pa.Array) -> pa.Array:
    """Numbers and dates as typed by hand, with plain digits and signs and without padding or quotes."""
    if not _is_ascii(text):
        text = pc.replace_substring(pc.utf8_normalize(text, "NFKC"), "−", "-")
    return pc.ascii_trim(text, " \t\r\n\"'")


def _without_thousands(text: pa.Array) -> pa.Array:
    """Numbers with a decimal point and no grouping. A lone separator, as in `1,234`, is taken as the decimal one."""
    for group, point in ((",", r"\."), (r"\.", ","), ("[ ']", "[.,]")):
        grouped = rf"^[+-]?\d{{1,3}}{group}\d{{3}}(?:(?:{group}\d{{3}})*{point}\d+|(?:{group}\d{{3}})+)$"
        if (found := flags(pc.match_substring_regex(text, grouped))).any():
            text = pc.replace_with_mask(text, found, pc.replace_substring_regex(text.filter(found), group, ""))
    return pc.replace_substring(text, ",", ".")


def to_numbers(values: pa.Array) -> Floats:
    """Floats, NaN where a value is not a number. Takes decimal commas, `15,551,333.5` and `74.01° W`."""
    values = decoded(values)
    numbers = try_cast(values, pa.float64()) if is_text(values) else values.cast(pa.float64(), safe=False)
    if numbers is None:
        text = pc.replace_substring(tidied(values), ",", ".")
        numbers = try_cast(text, pa.float64())
    if numbers is None:
        text = _without_thousands(tidied(values))
        text = pc.replace_substring_regex(text, r"(?i)^([NESW]) ?([\d.]+) ?°?$", r"\2\1")
        text = pc.replace_substring_regex(text, r"(?i)^([\d.]+) ?°? ?[SW]$", r"-\1")
        text = pc.utf8_rtrim(text, "° NEnem")
        numbers = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None).cast(pa.float64())
    return np.asarray(numbers.to_numpy(zero_copy_only=False))
