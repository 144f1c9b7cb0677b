"""The account of what a run read: every row in is either kept or dropped for a named reason."""

from collections import Counter
from dataclasses import dataclass, field, fields
from typing import Any, Self

FORMAT_VERSION = 1
_NAMES_SHOWN = 12


@dataclass
class Ledger:
    """What was read. It names files and holds an extent, so it is as personal as the data.

    Attributes:
        table: What the rows were read as, such as `visits`, `fixes`, `records` or `towers`.
        source: The path or pattern that was given.
        files: The number of files read. Each table in a zip archive counts as one.
        rows_in: The rows in the input, without headers and blank lines.
        dropped: Rows dropped, by reason. `rows_in == rows_kept + rows_dropped` always holds.
        repaired: Rows kept after a repair, by kind.
        people: Everyone in the input, including those whose rows were all dropped.
        first_time: The earliest time kept, on the local clock.
        last_time: The latest time kept.
        timezone: The zone of the times that were returned, if they have one.
        extent: West, south, east and north of the rows kept, in degrees.
        columns: The source's name for the column that filled each role, such as `user_id`.
        ignored_columns: The source's other columns, which were not read.
        time_readings: The ways in which times were read.
        join_key: The columns on which records were joined to towers; empty if they were not.
        records_matched: The records that found their tower.
        records_unmatched: The records that did not.
        unmatched_cells: The commonest keys that the tower table lacks, with their record counts.
        notes: Anything else that the user should know, such as files that were skipped.
    """

    table: str
    source: str
    files: int = 0
    rows_in: int = 0
    dropped: Counter[str] = field(default_factory=Counter)
    repaired: Counter[str] = field(default_factory=Counter)
    people: int | None = None
    first_time: str | None = None
    last_time: str | None = None
    timezone: str | None = None
    extent: list[float] | None = None
    columns: dict[str, str] = field(default_factory=dict)
    time_readings: list[str] = field(default_factory=list)
    join_key: list[str] = field(default_factory=list)
    records_matched: int = 0
    records_unmatched: int = 0
    unmatched_cells: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ignored_columns: list[str] = field(default_factory=list)

    @property
    def rows_dropped(self) -> int:
        """The rows dropped, for all reasons together."""
        return sum(self.dropped.values())

    @property
    def rows_kept(self) -> int:
        """The rows that were not dropped."""
        return self.rows_in - self.rows_dropped

    @property
    def join_rate(self) -> float | None:
        """Share of records whose cell is in the tower table; None if there was no join."""
        records = self.records_matched + self.records_unmatched
        return self.records_matched / records if records else None

    def drop(self, reason: str, rows: int) -> None:
        """Count rows as dropped.

        Args:
            reason: Why, in a few words for the user.
            rows: How many. They must already be among `rows_in`.
        """
        if rows:
            self.dropped[reason] += int(rows)

    def repair(self, kind: str, rows: int) -> None:
        """Count rows as kept after this kind of repair."""
        if rows:
            self.repaired[kind] += int(rows)

    def note(self, text: str) -> None:
        """Add a note, unless it is there already."""
        if text not in self.notes:
            self.notes.append(text)

    def to_dict(self) -> dict[str, Any]:
        """Plain values, ready for JSON."""
        stored = {name: dict(value) if isinstance(value, dict) else value for name, value in vars(self).items()}
        totals = {"rows_kept": self.rows_kept, "rows_dropped": self.rows_dropped, "join_rate": self.join_rate}
        return {"format_version": FORMAT_VERSION, **stored, **totals}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        """Return the ledger whose `to_dict`, in this or an earlier release, gave these values."""
        stored = {item.name: values[item.name] for item in fields(cls) if item.name in values}
        stored.update(dropped=Counter(values["dropped"]), repaired=Counter(values["repaired"]))
        return cls(**stored)

    def summary(self) -> str:
        """A few lines for the terminal."""
        files = f" ({self.files:,} files)" if self.files > 1 else ""
        lines = [f"  {label:<9}{text}" for label, text in self._lines()]
        return "\n".join([f"Read {self.table} from {self.source}{files}", *lines])

    def _lines(self) -> list[tuple[str, str]]:
        lines = [("rows", f"{self.rows_in:,} in, {self.rows_kept:,} kept, {self.rows_dropped:,} dropped")]
        lines += [("dropped", f"{rows:,}: {reason}") for reason, rows in self.dropped.most_common()]
        lines += [("repaired", f"{rows:,}: {kind}") for kind, rows in self.repaired.most_common()]
        if renamed := [f"{role} = {name!r}" for role, name in self.columns.items() if role != name]:
            lines.append(("columns", ", ".join(renamed)))
        if ignored := [repr(name[:30]) for name in self.ignored_columns]:
            more = f" and {len(ignored) - _NAMES_SHOWN:,} more" if len(ignored) > _NAMES_SHOWN else ""
            lines.append(("ignored", ", ".join(ignored[:_NAMES_SHOWN]) + more))
        if self.people is not None:
            lines.append(("people", f"{self.people:,}"))
        if self.first_time:
            lines.append(("dates", f"{self.first_time} to {self.last_time} ({self.timezone or 'local time'})"))
            lines.append(("times", "; ".join(self.time_readings)))
        if self.extent:
            lines.append(("extent", "lon {0:.4f} to {2:.4f}, lat {1:.4f} to {3:.4f}".format(*self.extent)))
        if self.join_rate is not None:
            lines.append(("towers", f"{self.join_rate:.2%} of records joined on {', '.join(self.join_key)}"))
        if self.unmatched_cells:
            lines.append(("missing", "; ".join(f"{key} ({rows:,})" for key, rows in self.unmatched_cells.items())))
        return lines + [("note", text) for text in self.notes]
