"""The tables that can be read, the names their columns usually have, and how a header is matched to them."""

import functools
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hierembed.io.errors import InputError

CELL_KEY = ("radio", "mcc", "mnc", "lac", "cell_id")

_TIME = "timestamp datetime time tracked_at ts utc_timestamp local_time event_time recorded_at utc_time unix_time epoch"
_TIME += " time_utc timestamp_utc timestamp_ms checkin_time 日時 時刻 时间"
_START = "started_at start_time start_datetime start_timestamp start arrival arrival_time arrived_at 開始日時"
_USUAL_NAMES = {
    "user_id": "user_id uid user person_id person subscriber_id subscriber ユーザーID ユーザID 用户ID",
    "timestamp": _TIME,
    "started_at": f"{_START} {_TIME}",
    "finished_at": "finished_at end_time end_datetime end_timestamp ended_at end departure departure_time left_at"
    " leaving_datetime 終了日時",
    "date": "date 日付 日期",
    "lon": "lon lng long longitude 経度 经度",
    "lat": "lat latitude 緯度 纬度",
    "accuracy_m": "accuracy_m horizontal_accuracy accuracy",
    "split": "split",
    "radio": "radio",
    "mcc": "mcc",
    "mnc": "mnc net",
    "lac": "lac tac area lac_id",
    "cell_id": "cell_id ci cid cell eci",
    "place_id": "place_id venue_id poi_id location_id",
    "category": "category venue_category poi_category place_category category_name",
}
_FALLBACK_NAMES = {
    "user_id": "device_id imsi msisdn maid ad_id advertiser_id caid",
    "timestamp": "date",
    "started_at": "date",
    "lon": "x",
    "lat": "y",
    "place_id": "place venue poi loc_id spot_id business_id",
    "cell_id": "tower_id tower antenna_id site_id",
}
"""Names that count only where the role has no usual one."""


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column name without case, width, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Schema:
    """One kind of table.

    Attributes:
        forms: Sets of roles, any one of which makes the table usable; the first that is present is used.
        optional: Roles that are read where present.
        names: Role -> usual names, where they are not the built-in ones.
        chosen: Role -> the column that the user named for it.
        kept: The roles that are carried along as text.
    """

    table: str
    forms: tuple[tuple[str, ...], ...]
    optional: tuple[str, ...] = ()
    names: Mapping[str, Sequence[str]] = field(default_factory=dict)
    chosen: Mapping[str, str] = field(default_factory=dict)
    kept: tuple[str, ...] = ()

    @property
    def roles(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(role for roles in (*self.forms, self.optional) for role in roles))

    @property
    def time_role(self) -> str:
        return "started_at" if "started_at" in self.roles else "timestamp"

    def keeping(self, names: Sequence[str]) -> Self:
        """The schema with further columns, which the table must have."""
        return replace(self, forms=tuple((*form, *names) for form in self.forms), kept=tuple(names))

    def choosing(self, columns: Mapping[str, str]) -> Self:
        """The schema with the user's choice of columns. `timestamp` and `started_at` name the same role."""
        chosen = {self.time_role if role in ("timestamp", "started_at") else role: n for role, n in columns.items()}
        return replace(self, chosen={role: name for role, name in chosen.items() if role in self.roles})

    def likeness(self, header: Sequence[str]) -> int:
        """How many roles a line would fill if it were the header."""
        return sum(bool(self._candidates(role, header)) for role in self.roles)

    def fits(self, header: Sequence[str]) -> bool:
        """Whether a header is usable. Where every role is optional, it must still have one."""
        complete = any(all(self._candidates(role, header) for role in form) for form in self.forms)
        return complete and self.likeness(header) > 0

    def match(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Role -> position in the header. A missing role, or two candidates for one, is an error."""
        found = {role: positions for role in self.roles if (positions := self._candidates(role, header))}
        form = next((form for form in self.forms if found.keys() >= set(form)), None)
        if form is None:
            nearest = min(self.forms, key=lambda form: len(set(form) - found.keys()))
            raise self._missing(next(role for role in nearest if role not in found), header, where)
        if not found:
            raise self._missing(self.optional[0], header, where)
        for role, name in self.chosen.items():
            if name and role in self.optional and role not in found and role not in CELL_KEY:
                raise self._missing(role, header, where)
        wanted = [role for role in self.optional if role not in CELL_KEY or "cell_id" in form]
        used = {role: found[role] for role in (*form, *wanted) if role in found}
        for role, positions in used.items():
            if len(positions) > 1:
                rivals = " and ".join(repr(header[position]) for position in positions)
                raise InputError(f"{where}: {rivals} could each be {role}; {self._way_out(role)}")
        return {role: positions[0] for role, positions in used.items()}

    def _candidates(self, role: str, header: Sequence[str]) -> list[int]:
        choice = self.chosen.get(role, role if role in self.kept and role in header else None)
        if choice == "":
            return []
        if choice in header:
            return [position for position, name in enumerate(header) if name == choice]
        usual = self.names.get(role) or _USUAL_NAMES.get(role, "").split() or [role]
        tiers = [usual, _FALLBACK_NAMES.get(role, "").split()]
        if choice:  # records and towers share one set of options, yet each may spell the key its own way
            tiers = [[choice], *tiers] if role in CELL_KEY or self.table == "towers" else [[choice]]
        taken = {name for other, name in self.chosen.items() if other != role}
        plain = [None if name in taken else plain_name(name) for name in header]
        for tier in tiers:
            names = set(map(plain_name, tier))
            if positions := [position for position, name in enumerate(plain) if name in names]:
                return positions
        return []

    def _missing(self, role: str, header: Sequence[str], where: str) -> InputError:
        shown = ", ".join(repr(name[:30]) for name in header[:12]) + (", ..." if len(header) > 12 else "")
        wanted = f"column {self.chosen[role]!r}" if self.chosen.get(role) else f"{role} column"
        way_out = self._way_out(role)
        if self.table == "records" and role in ("lon", "lat") and "cell_id" not in self.roles:
            way_out += ", or give a tower table (--towers) for records by cell"
        return InputError(f"{where}: no {wanted} among {shown}; {way_out}")

    def _way_out(self, role: str) -> str:
        if role in self.names:
            return f"the table needs exactly one column named {' or '.join(self.names[role])}"
        return f"name it with --column {role}=NAME (option `columns`)"


_POSITIONS = ("user_id", "timestamp", "lon", "lat")
VISITS = Schema("visits", (("user_id", "started_at", "lon", "lat"),), ("finished_at", "split", "date"))
FIXES = Schema("fixes", (_POSITIONS,), ("accuracy_m", "date"))
TIMES = Schema("times", (("user_id", "timestamp"),), ("date",))
RECORDS_BY_POSITION = Schema("records", (_POSITIONS,), ("date",))
RECORDS = Schema("records", (("user_id", "timestamp", "cell_id"), _POSITIONS), (*CELL_KEY[:-1], "date"))
TOWERS = Schema("towers", (("cell_id", "lon", "lat"),), CELL_KEY[:-1])
