"""Times that are spread over several columns, such as a date beside an hour, joined into one text."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.batches import RawBatch
from hierembed.io.coordinates import Floats
from hierembed.io.errors import InputError
from hierembed.io.time_formats import SPREADSHEET_DAY_OF_1970
from hierembed.io.values import decoded, distinct, flags, is_text, tidied, to_numbers, to_text

_LAST_HHMM, _LAST_HHMMSS = 2400, 240_000
_TOLERATED_SHARE = 0.05  # of numbers such as 0875, before a column is refused as not being times of day
_DAY_NUMBERS = (29_221, 73_051)  # a spreadsheet's 1980 to 2100
_HAS_CLOCK = r"\d[:時]\d"


class TimeJoiner:
    """Joins each time of day to its date.

    Args:
        reread: Gives the source's batches afresh. The number 15 could be an hour, 00:15 or 00:00:15, and only the
            largest number in the whole column tells which.
        date_order: The order of day, month and year that the user gave, if any.
    """

    def __init__(self, reread: Callable[[], Iterator[RawBatch]], date_order: str | None) -> None:
        self._reread, self._date_order = reread, date_order
        self._largest: dict[str, float] = {}

    def joined(self, batch: RawBatch, role: str) -> pa.Array:
        """A time column as it is or, if it holds only times of day, joined to the batch's dates."""
        values = decoded(batch.columns[role])
        date_role = "end_date" if role == "finished_at" and "end_date" in batch.columns else "date"
        if date_role not in batch.columns:
            return self.dates(batch, values) if "year" in batch.columns else values
        if (clock := self._time_of_day(batch, role, values)) is None:
            return values
        dates = self.dates(batch, decoded(batch.columns[date_role]))
        return pc.if_else(pc.match_substring_regex(dates, _HAS_CLOCK), dates, _join(dates, " ", clock))

    def _time_of_day(self, batch: RawBatch, role: str, values: pa.Array) -> pa.Array | None:
        """The values as text like 08:15, or None if they are whole times and need no date."""
        if pa.types.is_duration(values.type):
            return _clock_text(to_numbers(values.cast(pa.duration("us"), safe=False).cast(pa.int64())) / 1e6)
        if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
            return None
        text = to_text(values)
        if flags(pc.match_substring_regex(text.drop_null()[:100], r"^\d\d?[:時]\d\d?")).any():
            return text
        numbers = to_numbers(values)
        if not (numbers <= _LAST_HHMMSS).any():
            return None
        return _clock_text(self._seconds(batch, role, numbers))

    def _seconds(self, batch: RawBatch, role: str, numbers: Floats) -> Floats:
        """Seconds since midnight from hours, hhmm or hhmmss, or from a spreadsheet's fraction of a day."""
        if role not in self._largest:
            self._largest[role] = self._largest_number(role)
        largest = self._largest[role]
        if 0 < largest < 1:
            return np.rint(numbers * 86_400)
        if largest <= 24:
            hundredths = np.round(numbers[np.isfinite(numbers)] % 1 * 100, 6)
            if hundredths.any() and (hundredths < 60).all() and (hundredths % 1 == 0).all():
                cause = f"in {batch.names[role]!r}, 8.25 could be 08:25 or a quarter past eight"
                raise InputError(f"{cause}; write times of day like 08:15")
            parts = {"minute": 60, "second": 1} if role != "finished_at" else {}
            rest = sum(to_numbers(batch.columns[part]) * size for part, size in parts.items() if part in batch.columns)
            return np.asarray(numbers * 3600 + rest)
        hhmmss = numbers * 100 if largest <= _LAST_HHMM else numbers
        hours, minutes, seconds = hhmmss // 10_000, hhmmss // 100 % 100, hhmmss % 100
        impossible = ((minutes >= 60) | (seconds >= 60)) & (hhmmss <= _LAST_HHMMSS)
        if largest < 100 or impossible.sum() > 1 + _TOLERATED_SHARE * len(numbers):
            cause = f"{batch.names[role]!r} holds numbers up to {largest:g}, which are not hours, hhmm or hhmmss"
            raise InputError(f"{cause}; write times of day like 08:15")
        return np.where(impossible, np.nan, hours * 3600 + minutes * 60 + seconds)

    def _largest_number(self, role: str) -> float:
        """Leading zeros count, so that `000015` is as large as any hhmmss."""
        largest = 0.0
        for batch in self._reread():
            if role not in batch.columns or "date" not in batch.columns:
                continue
            values = decoded(batch.columns[role])
            if is_text(values) or pa.types.is_integer(values.type) or pa.types.is_floating(values.type):
                numbers = to_numbers(values)
                largest = max(largest, numbers[(numbers <= _LAST_HHMMSS) & (numbers != 9999)].max(initial=0))
            for pattern, size in ((r"^0\d{3}$", _LAST_HHMM), (r"^0\d{5}\b", _LAST_HHMMSS)) if is_text(values) else ():
                largest = max(largest, size if flags(pc.match_substring_regex(values, pattern)).any() else 0)
            if largest > _LAST_HHMM:
                break
        return float(largest)

    def dates(self, batch: RawBatch, values: pa.Array) -> pa.Array:
        """A column of dates as text with separators, and without the midnight that a spreadsheet adds to them.

        40324 is a spreadsheet's number for a day, unless the user gave an order of dates: then it is 04/03/24.
        """
        if pa.types.is_timestamp(values.type):
            return to_text(values.cast(pa.date32()))
        spellings, which = distinct(values)
        text = pc.replace_substring_regex(tidied(to_text(spellings)), r"[T ]00?:00[:.0]*$", "")
        text = _with_separators(text if self._date_order else _from_day_numbers(text)).take(which)
        if "year" in batch.columns and "month" in batch.columns and _usual_length(text) <= 2:
            return _join(to_text(batch.columns["year"]), "-", to_text(batch.columns["month"]), "-", text)
        return text


def _from_day_numbers(text: pa.Array) -> pa.Array:
    """A spreadsheet's numbers for days as dates, unless the column has other numbers of up to six digits."""
    numbers = to_numbers(text)
    are_days = (numbers >= _DAY_NUMBERS[0]) & (numbers < _DAY_NUMBERS[1])
    if not are_days.any() or ((numbers > 0) & ~are_days & (numbers < 1e6)).any():
        return text
    days = np.where(are_days, numbers - SPREADSHEET_DAY_OF_1970, 0).astype("datetime64[D]")
    return pc.if_else(are_days, pa.array(days).cast(pa.string()), text)


def _with_separators(text: pa.Array) -> pa.Array:
    """20240304 as 2024-03-04, 04032024 as 04/03/2024, and 040324 as 04/03/24."""
    text = pc.replace_substring_regex(text, r"^((?:19|20)\d\d)(0[1-9]|1[0-2])(\d\d)$", r"\1-\2-\3")
    if _usual_length(text) > 6:
        text = pc.replace_substring_regex(text, r"^(\d\d?)(\d\d)(\d{4})$", r"\1/\2/\3")
    return pc.replace_substring_regex(text, r"^(\d\d?)(\d\d)(\d\d)$", r"\1/\2/\3")


def _usual_length(text: pa.Array) -> int:
    return int(pc.approximate_median(pc.binary_length(text)).as_py() or 0)


def _clock_text(seconds: Floats) -> pa.Array:
    usable = (seconds >= 0) & (seconds < 86_400)
    micros = np.rint(np.where(usable, seconds, 0) * 1e6).astype(np.int64)
    text = pa.array(micros, pa.time64("us"), mask=~usable).cast(pa.string())
    return pc.if_else(seconds == 86_400, "24:00:00", text)


def _join(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")
