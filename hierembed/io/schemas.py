"""The tables that can be read, and how a header is matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hierembed.io.column_names import CELL_KEY, usual_names
from hierembed.io.column_names import plain_name as plain_name
from hierembed.io.errors import InputError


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
        for_this_table = {role.removeprefix(f"{self.table}."): name for role, name in columns.items() if "." in role}
        chosen = {
            self.time_role if role in ("timestamp", "started_at") else role: name
            for role, name in {**columns, **for_this_table}.items()
        }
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
            if name and role in self.optional and role not in found and role not in (*CELL_KEY, "azimuth"):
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
        tiers = [frozenset(map(plain_name, self.names[role]))] if role in self.names else usual_names(role, self.table)
        if choice:  # records and towers share one set of options, yet each may spell the key its own way
            tiers = [frozenset([plain_name(choice)]), *tiers * (role in CELL_KEY or self.table == "towers")]
        taken = {name for other, name in self.chosen.items() if other != role}
        plain = [None if name in taken else plain_name(name) for name in header]
        for names in tiers:
            if positions := [position for position, name in enumerate(plain) if name in names]:
                # Beside records by `caller_antenna`, the towers' `antenna_id` is meant and not their `tower_id`.
                stems = {position: plain_name(header[position]).removesuffix("id") for position in positions}
                return [position for position in positions if stems[position] in plain_name(choice or "")] or positions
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
        role = f"towers.{role}" if self.table == "towers" else role
        return f"name it with --column {role}=NAME (option `columns`)"


_POSITIONS = ("user_id", "timestamp", "lon", "lat")
VISITS = Schema("visits", (("user_id", "started_at", "lon", "lat"),), ("finished_at", "split", "date"))
FIXES = Schema("fixes", (_POSITIONS,), ("accuracy_m", "date"))
TIMES = Schema("times", (("user_id", "timestamp"),), ("date",))
RECORDS_BY_POSITION = Schema("records", (_POSITIONS,), ("date", "azimuth"))
RECORDS = Schema("records", (("user_id", "timestamp", "cell_id"), _POSITIONS), (*CELL_KEY[:-1], "date", "azimuth"))
TOWERS = Schema(
    "towers", (("cell_id", "lon", "lat"),), (*CELL_KEY[:-1], "azimuth", "beam_width", "valid_from", "valid_to")
)
