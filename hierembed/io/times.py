"""Putting all of a source's times on one clock: the zone, and the order of day and month."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.batches import RawBatch
from hierembed.io.column_names import zone_in_name
from hierembed.io.errors import InputError
from hierembed.io.layouts import UTC_OFFSET
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.split_times import TimeJoiner
from hierembed.io.time_formats import DAY_US, MINUTE_US, NO_TIME, UNORDERED, Times, parse_times, part
from hierembed.io.values import Integers, decoded, is_text, tidied, to_numbers

FIRST_YEAR, LAST_YEAR = 1971, 2099
_FIRST_US, _END_US = np.array([str(FIRST_YEAR), str(LAST_YEAR + 1)], "datetime64[us]").view(np.int64)
_TIME_ROLES = ("timestamp", "started_at", "finished_at", "valid_from", "valid_to")


class Clock:
    """Reads the time columns of one source, as microseconds: in UTC if `timezone` is set, else on the wall clock.

    Args:
        options: The zones and the order of dates that the user gave.
        ledger: Where the formats met and the times repaired are noted.
        reread: Gives the source's batches afresh, for looking ahead when early dates leave their order open.
    """

    def __init__(self, options: ReadOptions, ledger: Ledger, reread: Callable[[], Iterator[RawBatch]]) -> None:
        self.timezone = options.timezone
        self._options, self._ledger, self._reread = options, ledger, reread
        self._order = options.date_order
        self._joiner = TimeJoiner(reread, options.date_order)
        self._has_read = False

    def read(self, batch: RawBatch, role: str) -> Integers:
        """Return the times under one role; NO_TIME where a value is blank, unreadable or outside the years accepted.

        Raises:
            InputError: The zone or the order of day and month is needed and not given.
        """
        values = self._joiner.joined(batch, role)
        self._adopt_zone(values)
        times = parse_times(values, self._date_order)
        usable = (times.micros >= _FIRST_US) & (times.micros < _END_US)
        if not usable.any():
            return np.full(len(values), NO_TIME)
        if not self._has_read and not (times.micros[usable] % DAY_US).any():
            self._ledger.note("the first rows have dates but no time of day, and are taken as midnight")
        self._has_read = True
        written_in = self._written_in(batch, role)
        if written_in == "UTC" and UTC_OFFSET in batch.columns:
            times.absolute[:] = True
        if usable.all():
            return self._on_clock(times, batch, values, written_in)
        usable_times = Times(times.micros[usable], times.absolute[usable], times.readings)
        micros = np.full(len(values), NO_TIME)
        rows = replace(batch, columns={name: column.filter(usable) for name, column in batch.columns.items()})
        micros[usable] = self._on_clock(usable_times, rows, values.filter(usable), written_in)
        return micros

    def read_dates(self, batch: RawBatch, role: str) -> Integers:
        """A column of dates as they are written, whatever the zone; NO_TIME for blanks and for 9999-12-31."""
        micros = parse_times(self._joiner.dates(batch, decoded(batch.columns[role])), self._date_order).micros
        return np.where((micros >= _FIRST_US) & (micros < _END_US), micros, NO_TIME)

    def _written_in(self, batch: RawBatch, role: str) -> str | None:
        """The zone of times that carry none, if an option, the layout or the column's name gives it."""
        named = zone_in_name(f"{batch.names[role]}, {batch.names.get('date', '')}")
        named = "UTC" if "utc_marker" in batch.columns and "local" not in batch.names[role].lower() else named
        if named != "UTC" and not self.timezone:  # `Time (UTC+9)` is a local time already
            named = None
        return self._options.source_timezone or (batch.layout.source_timezone if batch.layout else named)

    def _on_clock(self, times: Times, batch: RawBatch, values: pa.Array, written_in: str | None) -> Integers:
        if not times.absolute.any():
            return self._from_wall_clock(times, written_in)
        micros = self._from_instants(times, batch, values[int(times.absolute.argmax())])
        if times.absolute.all():
            return micros
        return np.where(times.absolute, micros, self._from_wall_clock(times, written_in))

    def _adopt_zone(self, values: pa.Array) -> None:
        """Typed times in a named local zone, such as this package's stays, bring their zone with them."""
        zone = getattr(values.type, "tz", None) or ""
        if self.timezone is None and not self._has_read and "/" in zone and not zone.startswith("Etc/"):
            self.timezone = zone

    def _from_instants(self, times: Times, batch: RawBatch, example: pa.Scalar) -> Integers:
        if self.timezone:
            self._report(times, f"with a zone or in UTC, converted to {self.timezone}")
            return times.micros
        if UTC_OFFSET not in batch.columns:
            raise _needs_zone(f"times such as {example} are UTC or carry an offset")
        self._report(times, "in UTC, made local by each row's offset")
        return times.micros + np.nan_to_num(to_numbers(batch.columns[UTC_OFFSET])).astype(np.int64) * MINUTE_US

    def _from_wall_clock(self, times: Times, written_in: str | None) -> Integers:
        if written_in and not self.timezone:
            raise _needs_zone(f"the times are in {written_in}")
        how = f"in {written_in}, converted to {self.timezone}" if written_in else "as local wall-clock time"
        self._report(times, how)
        zone = written_in or self.timezone
        return self._to_utc(times, zone) if zone else times.micros

    def _to_utc(self, times: Times, zone: str) -> Integers:
        """A time that a clock change repeats or skips takes the offset from before the change."""
        if zone == "UTC":
            return times.micros
        micros = _localised(times.micros, zone)
        changing = (micros == NO_TIME) & ~times.absolute
        micros[changing] = _localised(times.micros[changing] - DAY_US, zone) + DAY_US
        self._ledger.repair("time in a clock change, given the earlier offset", int(changing.sum()))
        return micros

    def _report(self, times: Times, how: str) -> None:
        known = self._ledger.time_readings
        known += [text for reading in dict.fromkeys(times.readings) if (text := f"{reading} {how}") not in known]

    def _date_order(self, parts: pa.StructArray) -> str:
        """The user's order, or else the one that some date in the source proves."""
        if self._order is None:
            if pc.any(pc.equal(pc.binary_length(parts.field("last")), 2)).as_py():
                raise _needs_order(parts, "has a two-digit year")
            if (part(parts, "first") == part(parts, "middle")).all():
                return "dmy"  # either order gives the same dates
            self._order = next(iter(_proven_orders(parts)), None) or self._look_ahead()
        if self._order is None:
            raise _needs_order(parts, "may have the day or the month first")
        if self._order != "ymd" and (others := _proven_orders(parts) - {self._order}):
            raise InputError(f"some dates can only be {others.pop()}, not {self._order}; check them and --date-order")
        return self._order

    def _look_ahead(self) -> str | None:
        """The order that the first telling date in the whole source proves, if there is one."""
        for batch in self._reread():
            for values in (self._joiner.joined(batch, role) for role in _TIME_ROLES if role in batch.columns):
                if is_text(values):
                    parts = pc.extract_regex(pc.ascii_upper(tidied(values)), UNORDERED).drop_null()
                    if orders := _proven_orders(parts):
                        return min(orders)
        return None


def to_datetimes(micros: Integers, timezone: str | None) -> pd.DatetimeIndex:
    """Return microseconds, as a `Clock` with this zone counts them, as pandas times."""
    times = pd.DatetimeIndex(micros.view("datetime64[us]"), copy=False)
    return times.tz_localize("UTC").tz_convert(timezone) if timezone else times


def _localised(wall_clock_us: Integers, zone: str) -> Integers:
    """Wall-clock times in UTC; NO_TIME for those that a clock change repeats or skips."""
    return np.array(to_datetimes(wall_clock_us, None).tz_localize(zone, ambiguous="NaT", nonexistent="NaT").asi8)


def _proven_orders(parts: pa.StructArray) -> set[str]:
    """A number above 12 must be the day."""
    first, middle = part(parts, "first"), part(parts, "middle")
    pairs = {"dmy": (first, middle), "mdy": (middle, first)}
    return {order for order, (day, month) in pairs.items() if ((day > 12) & (day <= 31) & (month <= 12)).any()}


def _needs_zone(cause: str) -> InputError:
    return InputError(f"{cause}, so local hours are unknown; give the zone with --timezone (option `timezone`)")


def _needs_order(parts: pa.StructArray, cause: str) -> InputError:
    example = "/".join(parts.field(name)[0].as_py() for name in ("first", "middle", "last"))
    return InputError(f"the date {example} {cause}; give --date-order dmy or mdy (option `date_order`)")
