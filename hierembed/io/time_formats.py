"""The ways in which times are written, and their conversion to microseconds since 1970."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.coordinates import Floats
from hierembed.io.errors import InputError
from hierembed.io.values import NUMBER, Flags, Integers, flags, is_text, tidied, to_numbers, try_cast

NO_TIME = np.iinfo(np.int64).min
"""NumPy's NaT."""
SECOND_US, MINUTE_US, DAY_US = 10**6, 60 * 10**6, 86_400 * 10**6

_EPOCH_SECONDS = (315_532_800, 4_102_444_800)  # 1980 to 2100: no two units, nor compact dates, overlap
_EPOCH_UNITS = {"seconds": 1, "milliseconds": 10**3, "microseconds": 10**6, "nanoseconds": 10**9}
_SPREADSHEET_DAYS, SPREADSHEET_DAY_OF_1970 = (36_526, 54_789), 25_569  # 2000 to 2050
_NUMBERS_SAMPLED = 1_000
_MONTHS = pa.array(["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"])

_CLOCK = (
    r"(?P<hour>\d\d?)[:時](?P<minute>\d\d?)分?(?::?(?P<second>\d\d?)(?:[.,](?P<fraction>\d+))?秒?)? ?(?P<half>[AP]M)?"
)
_ZONE = r" ?(?P<utc>Z|UTC|GMT)?(?:(?P<sign>[+-])(?P<zone_hour>\d\d?):?(?P<zone_minute>\d\d)?)?"
_TIME = rf"(?:(?:T|,? +|_){_CLOCK}{_ZONE})?$"
_WEEKDAY, _MONTH = r"^(?:[A-Z]{3,9},? )?", r"(?P<name>[A-Z]{3})[A-Z]*\.?"
UNORDERED = rf"^(?P<first>\d\d?)[-/.](?P<middle>\d\d?)[-/.](?P<last>\d{{4}}|\d\d){_TIME}"
_COMPACT_UNORDERED = r"^(\d\d)(\d\d)((?:19|20)?\d\d)[T _](\d\d):?(\d\d)(:?\d\d)?$"  # 04032024 081500
_PATTERNS = (
    ("year-month-day", rf"^(?P<year>\d{{4}})[-/.年](?P<month>\d\d?)[-/.月](?P<day>\d\d?)日?{_TIME}"),
    ("unordered", UNORDERED),
    ("month names", rf"{_WEEKDAY}{_MONTH} +(?P<day>\d\d?) {_CLOCK}{_ZONE} ?(?P<year>\d{{4}})$"),
    ("month names", rf"{_WEEKDAY}(?P<day>\d\d?)[ -]{_MONTH}[ -](?P<year>\d{{4}}){_TIME}"),
    ("month names", rf"{_WEEKDAY}{_MONTH} (?P<day>\d\d?),? (?P<year>\d{{4}}){_TIME}"),
    (
        "YYYYMMDD hhmmss",
        r"^(?P<year>\d{4})[-/.]?(?P<month>\d\d)[-/.]?(?P<day>\d\d)[T _-]"
        rf"(?P<hour>\d\d):?(?P<minute>\d\d):?(?P<second>\d\d)?(?:\.(?P<fraction>\d+))?{_ZONE}$",
    ),
    ("YYYYMMDD hhmmss", rf"^(?P<year>\d{{4}})(?P<month>\d\d)(?P<day>\d\d)[T _-]{_CLOCK}{_ZONE}$"),
    (
        "YYYYMMDDhhmmss",
        r"^(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)(?P<hour>\d\d)(?P<minute>\d\d)(?P<second>\d\d)"
        rf"(?:\.(?P<fraction>\d+))?{_ZONE}$",
    ),
)
_ORDERS = {"dmy": ("day", "month", "year"), "mdy": ("month", "day", "year"), "ymd": ("year", "month", "day")}


@dataclass
class Times:
    """Parsed times.

    Attributes:
        micros: Microseconds since 1970, or NO_TIME.
        absolute: True for an instant (counted in UTC), false for a wall-clock time.
        readings: The formats met, for the ledger.
    """

    micros: Integers
    absolute: Flags
    readings: list[str] = field(default_factory=list)

    @classmethod
    def blank(cls, rows: int) -> Self:
        """Return this many times, all of them unread."""
        return cls(np.full(rows, NO_TIME), np.zeros(rows, bool))

    def fill(self, rows: Integers, other: "Times") -> None:
        """Put the times of `other` at these row numbers."""
        self.micros[rows], self.absolute[rows] = other.micros, other.absolute
        self.readings += other.readings


DateOrder = Callable[[pa.StructArray], str]
"""Given the parts of dates such as 03/04/2024, says in which order to read them."""


def parse_times(values: pa.Array, date_order: DateOrder) -> Times:
    """Read typed, numeric or text times. Whatever is not a time becomes NO_TIME.

    Arrow's own conversions are tried first, since they are many times faster than the patterns.

    Raises:
        InputError: A spreadsheet has rounded the times, or `date_order` cannot tell the order.
    """
    if pa.types.is_timestamp(values.type) or pa.types.is_date(values.type):
        return _from_timestamps(values, "typed times")
    if pa.types.is_integer(values.type):
        return _from_whole_numbers(pc.fill_null(values.cast(pa.int64(), safe=False), 0).to_numpy())
    if not is_text(values):
        return _from_fractions(to_numbers(values))
    for target in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (stamps := try_cast(values, target)) is not None:
            return _from_timestamps(stamps, "year-month-day")
    if try_cast(values, pa.float64()) is not None:
        return _numeric(values)
    if (stamps := try_cast(pc.replace_substring(values, "/", "-"), pa.timestamp("us"))) is not None:
        return _from_timestamps(stamps, "year-month-day")
    return _from_text(pc.ascii_upper(tidied(values)), date_order)


def part(parts: pa.StructArray, name: str) -> Integers:
    """One named group of a pattern, as numbers; 0 where it is absent."""
    if parts.type.get_field_index(name) < 0:
        return np.zeros(len(parts), np.int64)
    digits = parts.field(name)
    if name == "fraction":
        digits = pc.utf8_slice_codeunits(pc.ascii_rpad(digits, 6, "0"), 0, 6)
    return np.asarray(pc.ascii_lpad(digits, 1, "0").cast(pa.int64()).to_numpy())


def _from_timestamps(values: pa.Array, reading: str) -> Times:
    zone = getattr(values.type, "tz", None)
    micros = pc.fill_null(values.cast(pa.timestamp("us", zone), safe=False).cast(pa.int64()), NO_TIME).to_numpy()
    return Times(micros, np.full(len(micros), zone is not None), [reading])


def _from_whole_numbers(numbers: Integers) -> Times:
    """Counts since 1970 and dates written as digits. A number's size tells which it is, and in what unit."""
    times = Times.blank(len(numbers))
    if _are_dates_with_hours(numbers):
        is_ten_digits = (numbers >= 10**9) & (numbers < 10**10)
        return Times(_from_digits(np.where(is_ten_digits, numbers, 0) * 10**7), times.absolute, ["YYYYMMDDhh"])
    for unit, per_second in _EPOCH_UNITS.items():
        rows = (numbers >= _EPOCH_SECONDS[0] * per_second) & (numbers < _EPOCH_SECONDS[1] * per_second)
        if rows.any():
            micros = numbers // 1000 if unit == "nanoseconds" else numbers * (SECOND_US // per_second)
            np.copyto(times.micros, micros, where=rows)
            times.absolute |= rows
            times.readings.append(f"epoch {unit}")
    for digits, reading in ((8, "YYYYMMDD"), (12, "YYYYMMDDhhmm"), (14, "YYYYMMDDhhmmss"), (17, "YYYYMMDDhhmmssfff")):
        rows = (numbers >= 1971 * 10 ** (digits - 4)) & (numbers < 2100 * 10 ** (digits - 4))
        if rows.any():
            times.micros[rows] = _from_digits(numbers[rows] * 10 ** (17 - digits))
            times.readings.append(reading)
    return times


def _are_dates_with_hours(numbers: Integers) -> bool:
    """2024030408 is also an epoch second in 2034, but only one such second in a hundred looks like a date and hour."""
    sample = numbers[:: 1 + len(numbers) // _NUMBERS_SAMPLED]
    in_this_century = sample[(sample >= 2000 * 10**6) & (sample < 2100 * 10**6)]
    return bool((_from_digits(in_this_century * 10**7) != NO_TIME).sum() > 0.9 * np.count_nonzero(sample))


def _from_digits(numbers: Integers) -> Integers:
    """Microseconds from numbers of the form YYYYMMDDhhmmssfff."""
    month, day, hour, minute, second = (numbers // 10**place % 100 for place in (11, 9, 7, 5, 3))
    return _assemble(numbers // 10**13, month, day, (hour, minute, second), numbers % 1000 * 1000)


def _from_fractions(numbers: Floats) -> Times:
    """As whole numbers are read, but keeping a fraction of a second; or a spreadsheet's days since 1900."""
    numbers = np.where(np.abs(numbers) < 2.0**63, numbers, 0)
    whole = numbers.astype(np.int64)
    times = _from_whole_numbers(whole)
    for per_second in (1, 1000):
        rows = times.absolute & (whole >= _EPOCH_SECONDS[0] * per_second) & (whole < _EPOCH_SECONDS[1] * per_second)
        times.micros[rows] += np.rint((numbers - whole)[rows] * (SECOND_US // per_second)).astype(np.int64)
    days = (numbers >= _SPREADSHEET_DAYS[0]) & (numbers < _SPREADSHEET_DAYS[1])
    if days.sum() > 0.9 * np.count_nonzero(numbers) and (numbers != whole).any():
        times.micros[days] = np.rint((numbers[days] - SPREADSHEET_DAY_OF_1970) * 86_400).astype(np.int64) * SECOND_US
        times.readings.append("spreadsheet day numbers")
    return times


def _from_text(text: pa.Array, date_order: DateOrder) -> Times:
    """Each pattern in turn takes the rows that it matches, so one column may mix formats."""
    times, rows = Times.blank(len(text)), np.arange(len(text))
    if flags(pc.match_substring_regex(text[:_NUMBERS_SAMPLED], _COMPACT_UNORDERED)).any():
        text = pc.replace_substring_regex(text, _COMPACT_UNORDERED, r"\1/\2/\3 \4:\5\6")
    for reading, pattern in (*_PATTERNS, ("", r"^\d{1,18}$"), ("", NUMBER)):
        matches = flags(pc.match_substring_regex(text, pattern))
        if matches.any():
            found = text.filter(matches)
            parsed = _from_parts(pc.extract_regex(found, pattern), reading, date_order) if reading else _numeric(found)
            times.fill(rows[matches], parsed)
            text, rows = text.filter(~matches), rows[~matches]
    return times


def _numeric(text: pa.Array) -> Times:
    if (whole := try_cast(text, pa.int64())) is not None:
        return _from_whole_numbers(pc.fill_null(whole, 0).to_numpy())
    if len(rounded := text.filter(pc.match_substring_regex(text, r"^\d\.\d{0,5}[Ee]\+?(?:09|1\d)$"))) > len(text) / 2:
        raise InputError(f"times such as {rounded[0]} were rounded by a spreadsheet; export them with all digits")
    return _from_fractions(to_numbers(text))


def _from_parts(parts: pa.StructArray, reading: str, date_order: DateOrder) -> Times:
    date = {name: part(parts, name) for name in ("year", "month", "day")}
    if reading == "unordered":
        order = _ORDERS[date_order(parts)]
        date = {name: part(parts, group) for name, group in zip(order, ("first", "middle", "last"), strict=True)}
        date["year"] = date["year"] + np.select([date["year"] < 70, date["year"] < 100], [2000, 1900], 0)
        reading = "/".join(order)
    elif reading == "month names":
        date["month"] = pc.fill_null(pc.index_in(parts.field("name"), _MONTHS), -1).to_numpy() + 1
    clock = (_hours(parts), part(parts, "minute"), part(parts, "second"))
    micros = _assemble(date["year"], date["month"], date["day"], clock, part(parts, "fraction"))
    east, west = (flags(pc.equal(parts.field("sign"), sign)) for sign in "+-")
    offset_us = (part(parts, "zone_hour") * 60 + part(parts, "zone_minute")) * np.where(west, -MINUTE_US, MINUTE_US)
    absolute = east | west | flags(pc.not_equal(parts.field("utc"), ""))
    return Times(np.where(micros == NO_TIME, NO_TIME, micros - offset_us), absolute, [reading])


def _hours(parts: pa.StructArray) -> Integers:
    hour = part(parts, "hour")
    if parts.type.get_field_index("half") < 0:
        return hour
    morning, afternoon = (flags(pc.equal(parts.field("half"), half)) for half in ("AM", "PM"))
    return np.asarray(hour - 12 * (morning & (hour == 12)) + 12 * (afternoon & (hour < 12)))


def _assemble(
    year: Integers, month: Integers, day: Integers, clock: tuple[Integers, Integers, Integers], micro: Integers
) -> Integers:
    """Calendar fields as microseconds, or NO_TIME where there is no such date or time."""
    hour, minute, second = clock
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first_day, next_first_day = ((months + ahead).astype("datetime64[D]").view(np.int64) for ahead in (0, 1))
    seconds = hour * 3600 + minute * 60 + second
    valid = (month >= 1) & (month <= 12) & (day >= 1) & (day <= next_first_day - first_day)
    valid &= (minute < 60) & (second <= 60) & (seconds <= 86_400)
    return np.where(valid, (first_day + day - 1) * DAY_US + seconds * SECOND_US + micro, NO_TIME)
