"""The tables that can be read, and how a header is matched to them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from hierembed.io.column_names import ANTENNA, CELL_KEY, SERVICE_DATES, usual_names
from hierembed.io.column_names import plain_name as plain_name
from hierembed.io.errors import InputError, check_choice

_TIME_PARTS = ("date", "end_date", "year", "month", "hour", "minute", "second")
_HEADERS_REMEMBERED = 1_000


@dataclass(frozen=True)
class Schema:
    """One kind of table.

    A role is what a column is for, such as `user_id` or `lat`.

    Attributes:
        table: What the rows are, such as `visits`.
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
    _found_in: dict[tuple[str, ...], dict[str, list[int]]] = field(default_factory=dict, init=False, compare=False)

    @property
    def roles(self) -> tuple[str, ...]:
        """Every role that the table can have."""
        return tuple(dict.fromkeys(role for roles in (*self.forms, self.optional) for role in roles))

    @property
    def time_role(self) -> str:
        """The role of the time by which a person's rows are ordered."""
        return "started_at" if "started_at" in self.roles else "timestamp"

    def keeping(self, names: Sequence[str]) -> Self:
        """The schema with further columns, which the table must have."""
        return replace(self, forms=tuple((*form, *names) for form in self.forms), kept=tuple(names))

    def without(self, *roles: str) -> Self:
        """The schema for a table that gets these roles from elsewhere."""
        forms = tuple(tuple(role for role in form if role not in roles) for form in self.forms)
        return replace(self, forms=forms, optional=tuple(role for role in self.optional if role not in roles))

    def choosing(self, columns: Mapping[str, str]) -> Self:
        """The schema with the user's choice of columns.

        `timestamp` and `started_at` name the same role. A role such as `towers.cell_id` applies to one table only.
        """
        for_this_table = {role.removeprefix(f"{self.table}."): name for role, name in columns.items() if "." in role}
        chosen = {
            self.time_role if role in ("timestamp", "started_at") else role: name
            for role, name in {**columns, **for_this_table}.items()
        }
        roles = [*self.roles, *_TIME_PARTS, *["geometry"] * ("lon" in self.roles)]
        return replace(self, chosen={role: name for role, name in chosen.items() if role in roles})

    def likeness(self, header: Sequence[str]) -> int:
        """How many roles a line would fill if it were the header."""
        return len(self._found(header))

    def fits(self, header: Sequence[str]) -> bool:
        """Whether a header is usable. Where every role is optional, it must still have one."""
        found = self._found(header)
        return bool(found) and any(found.keys() >= set(form) for form in self.forms)

    def fits_by_cell(self, header: Sequence[str]) -> bool:
        """Whether these are records that a tower table will locate."""
        return self.table == "records" and "cell_id" in self._found(header)

    def match(self, header: Sequence[str], where: str) -> dict[str, int]:
        """Return the position in `header` of each role's column.

        Raises:
            InputError: A role has no column, or could be either of two. The message starts with `where`.
        """
        found = self._found(header)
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
        return {role: self._only(role, found[role], header, where) for role in (*form, *wanted) if role in found}

    def find(self, role: str, header: Sequence[str], where: str) -> int | None:
        """The position of one role's column, if there is one. Two candidates, or a named one missing, is an error."""
        positions = self._candidates(role, header)
        if not positions and self.chosen.get(role) and role not in self.roles:
            raise self._missing(role, header, where)
        return self._only(role, positions, header, where) if positions else None

    def _only(self, role: str, positions: Sequence[int], header: Sequence[str], where: str) -> int:
        if len(positions) > 1:
            rivals = " and ".join(repr(header[position]) for position in positions)
            raise InputError(f"{where}: {rivals} could each be {role}; {self._way_out(role)}")
        return positions[0]

    def _found(self, header: Sequence[str]) -> dict[str, list[int]]:
        """Each role's candidates. Remembered, since a source may have many thousands of files with one header."""
        if (key := tuple(header)) not in self._found_in:
            if len(self._found_in) > _HEADERS_REMEMBERED:
                self._found_in.clear()
            self._found_in[key] = {role: found for role in self.roles if (found := self._candidates(role, header))}
        return self._found_in[key]

    def _candidates(self, role: str, header: Sequence[str]) -> list[int]:
        """The columns that could fill a role: the user's choice, or else those with the best of its usual names."""
        choice = self.chosen.get(role, role if role in self.kept and role in header else None)
        if choice == "":
            return []
        if choice in header:
            return [position for position, name in enumerate(header) if name == choice]
        tiers = [frozenset(map(plain_name, self.names[role]))] if role in self.names else usual_names(role, self.table)
        if choice:  # records and towers share one set of options, yet each may spell the key its own way
            tiers = [frozenset([plain_name(choice)]), *tiers * (role in CELL_KEY or self.table == "towers")]
        taken = {name for other, name in self.chosen.items() if other != role and other != "date"}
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
        if role == "user_id" and role not in self.names:
            way_out += ", or give --user-from file (option `user_from`) if each file is one person"
        return InputError(f"{where}: no {wanted} among {shown}; {way_out}")

    def _way_out(self, role: str) -> str:
        if role in self.names:
            return f"the table needs exactly one column named {' or '.join(self.names[role])}"
        role = f"towers.{role}" if self.table == "towers" else role
        return f"name it with --column {role}=NAME (option `columns`)"


_POSITIONS = ("user_id", "timestamp", "lon", "lat")
VISITS = Schema("visits", (("user_id", "started_at", "lon", "lat"),), ("finished_at", "split"))
FIXES = Schema("fixes", (_POSITIONS,), ("accuracy_m", "valid"))
TIMES = Schema("times", (("user_id", "timestamp"),))
RECORDS_BY_POSITION = Schema("records", (_POSITIONS,), ("azimuth",))
RECORDS = Schema("records", (("user_id", "timestamp", "cell_id"), _POSITIONS), (*CELL_KEY[:-1], "azimuth"))
TOWERS = Schema("towers", (("cell_id", "lon", "lat"),), (*CELL_KEY[:-1], *ANTENNA, *SERVICE_DATES))


def schema_of(table: str, keep: Sequence[str], has_towers: bool) -> Schema:
    """Return a built-in schema.

    Args:
        table: `visits`, `fixes`, `times`, `records` or `towers`.
        keep: Further columns that a table of visits must have.
        has_towers: Whether a tower table is at hand, so that records may name a cell instead of a position.

    Raises:
        InputError: There is no such table.
    """
    known = (VISITS.keeping(keep), FIXES, TIMES, RECORDS if has_towers else RECORDS_BY_POSITION, TOWERS)
    by_name = {schema.table: schema for schema in known}
    check_choice("table", table, tuple(by_name))
    return by_name[table]
