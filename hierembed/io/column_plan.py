"""Which of a table's columns fills which role, judged by their names and first values."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.batches import RawBatch
from hierembed.io.column_names import plain_name
from hierembed.io.errors import InputError
from hierembed.io.layouts import UTC_OFFSET
from hierembed.io.schemas import Schema
from hierembed.io.values import NULL_MARKERS, tidied, to_text

FIRST_ROWS = 100
FirstValues = Callable[[int], Sequence[str]]
"""Gives the values in the first rows of the column at a position, as text."""

_POINT = re.compile(r"(?:SRID=\d+;)?POINT\s?[ZM]*\s?(?:\(|EMPTY)|0[01][0-9A-F]{40,72}$", re.IGNORECASE)
_CLOCK = re.compile(r"\d\d?[:時]\d\d?")
_TIME_OF_DAY = re.compile(rf"{_CLOCK.pattern}|\d{{1,6}}(?:[.,]\d+)?$")
_HOUR_IN_NAME = re.compile("^h$|^hh$|hour(?!s)|hora|heure|stunde|uhrzeit|slot|時")
_DATE = r"(?:\d{1,4}[-/.年]\d\d?[-/.月]\d{1,4}日?|\d{1,8}|[\w, -]*[A-Za-z]{3}[\w, -]*\d)"
_DATE_ALONE, _MIDNIGHT = re.compile(f"{_DATE}$"), re.compile(rf"{_DATE}(?:[T ]00?:00[:.0]*)?$")
_HEMISPHERES = {
    "north_south": ("lat", re.compile("(?:N|S|NORTH|SOUTH)$", re.IGNORECASE), "ns latdir latns latituderef"),
    "east_west": ("lon", re.compile("(?:E|W|EAST|WEST)$", re.IGNORECASE), "ew londir lonew longituderef"),
}
_NMEA_STATUS, _UTC = re.compile("[AV]$"), re.compile("(?:Etc/)?(?:UTC|GMT|Z)$", re.IGNORECASE)


@dataclass(frozen=True)
class ColumnPlan:
    """Where each role's values come from.

    Attributes:
        where: The file, for messages.
        positions: The column of each role that the table itself fills.
        constants: The value of each role that the file's path fills, as in `user_id=7/`.
        names: The source's name for each role.
        ignored: The names of the columns that no role uses.
    """

    where: str
    positions: dict[str, int]
    constants: dict[str, str]
    names: dict[str, str]
    ignored: tuple[str, ...]

    @classmethod
    def make(
        cls, where: str, header: Sequence[str], first_values: FirstValues, from_path: Mapping[str, str], schema: Schema
    ) -> Self:
        """Match a table to a schema.

        Args:
            where: The file, for messages.
            header: The names of its columns.
            first_values: Gives the start of a column, for the roles that names alone do not settle.
            from_path: Names and values from the file's path. They serve as further columns if the header is not enough.
            schema: The table that is wanted.

        Raises:
            InputError: A role has no column, or could be either of two.
        """
        if schema.table != "humob" and {*map(plain_name, header)} >= {"d", "t", "x", "y"}:
            cause = "d, t, x, y are the HuMob challenge's days, time slots and grid cells, not dates and degrees"
            raise InputError(f"{where}: {cause}; give --layout humob (option `layout`)")
        names = [*header] if schema.fits(header) else [*header, *(name for name in from_path if name not in header)]
        table = _Matcher(
            where, names, schema, lambda at: first_values(at) if at < len(header) else [from_path[names[at]]]
        )
        matched = table.match()
        positions = {role: position for role, position in matched.items() if position < len(header)}
        constants = {role: from_path[names[position]] for role, position in matched.items() if role not in positions}
        ignored = tuple(name for position, name in enumerate(header) if name and position not in positions.values())
        return cls(where, positions, constants, {role: names[position] for role, position in matched.items()}, ignored)

    @property
    def wanted(self) -> list[int]:
        """The positions of the columns to read."""
        return sorted(set(self.positions.values()))

    def batch(self, arrays: Mapping[int, pa.Array]) -> RawBatch:
        """A batch from the values of the `wanted` columns."""
        rows, names = len(next(iter(arrays.values()))), dict(self.names)
        columns = {role: arrays[position] for role, position in self.positions.items()}
        columns |= {role: pa.repeat(value, rows) for role, value in self.constants.items()}
        if "geometry" in columns:
            columns["lon"], columns["lat"] = _coordinates_of(columns.pop("geometry"))
            names["lon"] = names["lat"] = names.pop("geometry")
        return RawBatch(self.where, columns, names, ignored=self.ignored)


@dataclass(frozen=True)
class _Matcher:
    """The start of a table, from which the columns that names alone do not settle are recognised."""

    where: str
    header: Sequence[str]
    schema: Schema
    first_values: FirstValues

    def match(self) -> dict[str, int]:
        """The position of each role's column."""
        point = self._point_column()
        schema = self.schema if point is None else self.schema.without("lon", "lat")
        matched = schema.match(self.header, self.where) | ({} if point is None else {"geometry": point})
        if self.schema.time_role in matched:
            matched |= self._date_and_clock(matched)
        if "lon" in matched and "lat" in matched:
            matched |= self._hemispheres(matched)
        unused = {plain_name(name): at for at, name in enumerate(self.header) if at not in matched.values()}
        may_be_flagged = "valid" in schema.roles and "valid" not in schema.chosen
        if may_be_flagged and "status" in unused and self._mostly(unused["status"], _NMEA_STATUS):
            matched.setdefault("valid", unused["status"])
        if (zone := unused.get("timezone", unused.get("tz"))) is not None and self._mostly(zone, _UTC):
            matched["utc_marker"] = zone
        if UTC_OFFSET in self.header:
            matched[UTC_OFFSET] = self.header.index(UTC_OFFSET)
        elif "timezoneoffset" in unused and {*map(plain_name, self.header)} >= {"venueid", "utctimestamp"}:
            matched[UTC_OFFSET] = unused["timezoneoffset"]  # the Foursquare files' usual copy with a header
        return matched

    def _values(self, position: int) -> Iterator[str]:
        return (text for value in self.first_values(position) if (text := value.strip()) not in NULL_MARKERS)

    def _mostly(self, position: int, pattern: re.Pattern[str]) -> bool:
        """Whether a column's first values fit a pattern, but for a stray one in ten."""
        if not any(map(pattern.match, islice(self._values(position), 3))):
            return False
        values = list(self._values(position))
        return sum(bool(pattern.match(value)) for value in values) >= 0.9 * len(values) - (len(values) > 2)

    def _find(self, role: str) -> int | None:
        return self.schema.find(role, self.header, self.where)

    def _point_column(self) -> int | None:
        """The column of WKT or WKB points, in a table that needs positions and has no longitude."""
        if "geometry" in self.schema.chosen:
            return self._find("geometry")
        if "lon" not in self.schema.roles or self._find("lon") is not None or self.schema.fits_by_cell(self.header):
            return None
        points = [at for at in range(len(self.header)) if self._mostly(at, _POINT)]
        if len(points) > 1:
            rivals = " and ".join(repr(self.header[at]) for at in points)
            raise InputError(f"{self.where}: {rivals} each hold points; choose one with --column geometry=NAME")
        return next(iter(points), None)

    def _date_and_clock(self, matched: Mapping[str, int]) -> dict[str, int]:
        """Where a time is spread over several columns: the time of day under the time's role, and the other parts."""
        role = self.schema.time_role
        time, found = matched[role], {}
        name = plain_name(self.header[time])
        is_date = "time" not in name and any(word in name for word in ("date", "day", "日"))
        if self._mostly(time, _MIDNIGHT if is_date else _DATE_ALONE) and (
            is_date or not self._mostly(time, _TIME_OF_DAY)
        ):
            hour = self._find("hour")
            if hour is None:
                self._check_no_clock_ignored(matched)
            found = {"date": time, role: hour} if hour is not None else {}
        elif not any(self._values(time)) or self._mostly(time, _TIME_OF_DAY):
            found = self._find_all("date")
        if role in found or "date" in found:
            found |= self._find_all("minute", "second")
        if "finished_at" in matched and self._mostly(matched["finished_at"], _TIME_OF_DAY):
            found = self._find_all("date", "end_date") | found
        if plain_name(self.header[found.get("date", time)]) == "day":
            found |= self._find_all("year", "month")
        return found

    def _find_all(self, *roles: str) -> dict[str, int]:
        return {role: position for role in roles if (position := self._find(role)) is not None}

    def _check_no_clock_ignored(self, matched: Mapping[str, int]) -> None:
        """Dates alone are taken as midnight, which must not happen while another column holds the times of day."""
        for position, name in enumerate(self.header):
            pattern = _TIME_OF_DAY if _HOUR_IN_NAME.search(plain_name(name)) else _CLOCK
            if (
                "hour" not in self.schema.chosen
                and position not in matched.values()
                and self._mostly(position, pattern)
            ):
                fix = f"if so give --column hour={name}, and if not --column hour="
                raise InputError(f"{self.where}: the times are dates alone, and {name!r} may hold their hours; {fix}")

    def _hemispheres(self, matched: Mapping[str, int]) -> dict[str, int]:
        """Columns of N or S and of E or W, which GPS loggers write beside coordinates that have no sign."""
        named, lettered = {}, {}
        unused = [at for at in range(len(self.header)) if at not in matched.values()]
        for role, (axis, letters, names) in _HEMISPHERES.items():
            # The column that follows the coordinate most closely comes last, and so wins.
            for at in sorted(unused, key=lambda at: (at - matched[axis]) % len(self.header), reverse=True):
                name = plain_name(self.header[at])
                if name in names.split() or ((axis in name or "hemi" in name) and self._mostly(at, letters)):
                    named[role] = at
                elif self._mostly(at, letters):
                    lettered[role] = at
        found = lettered | named
        return found if len(found) == len(_HEMISPHERES) else named


def _coordinates_of(points: pa.Array) -> tuple[pa.Array, pa.Array]:
    """The x and y of points written as WKT, or as PostGIS's hexadecimal WKB; NaN for anything else."""
    import shapely

    text = pc.replace_substring_regex(tidied(to_text(points)), r"(?i)^SRID=\d+;", "")
    is_wkt = np.asarray(pc.fill_null(pc.ends_with(text, ")"), False))
    values = text.to_numpy(zero_copy_only=False)
    shapes = np.where(
        is_wkt,
        shapely.from_wkt(np.where(is_wkt, values, None), on_invalid="ignore"),
        shapely.from_wkb(np.where(is_wkt, None, values), on_invalid="ignore"),
    )
    shapes[shapely.is_empty(shapes)] = None
    return pa.array(shapely.get_x(shapes)), pa.array(shapely.get_y(shapes))
