"""A batch of rows as the source has them, before they are typed and cleaned."""

from dataclasses import dataclass

import pyarrow as pa

from hierembed.io.layouts import Layout
from hierembed.io.ledger import Ledger

RAGGED = "wrong number of fields"


@dataclass(frozen=True)
class RawBatch:
    """Rows as the source has them.

    Attributes:
        where: The file that they come from, for messages.
        columns: Each role's values, of any type.
        names: The source's name for each role's column.
        ragged_rows: Further rows, skipped for having the wrong number of fields.
        layout: The public data set whose format the file has, if any.
        ignored: The names of the columns that no role uses.
        notes: What the ledger should say about how the rows were read.
    """

    where: str
    columns: dict[str, pa.Array]
    names: dict[str, str]
    ragged_rows: int = 0
    layout: Layout | None = None
    ignored: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def count_in(self, ledger: Ledger) -> None:
        """Enter this batch's rows, columns and notes in the ledger."""
        ledger.rows_in += len(self) + self.ragged_rows
        ledger.drop(RAGGED, self.ragged_rows)
        ledger.columns = self.names
        ledger.ignored_columns = list(dict.fromkeys([*ledger.ignored_columns, *self.ignored]))
        for note in self.notes:
            ledger.note(note)
