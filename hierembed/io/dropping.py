"""Why rows are dropped, and the filter that counts each dropped row under one reason."""

import numpy as np

from hierembed.io.batches import RAGGED, RawBatch
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.positions import NAME_THE_CRS
from hierembed.io.times import FIRST_YEAR, LAST_YEAR
from hierembed.io.values import Flags, to_text

EMPTY = "empty row"
HEADER = "repeat of the header"
TOTAL = "a total, not data"
DUPLICATE = "exact duplicate"
NO_USER, NO_CELL = "no user id", "no cell id"
BAD_TIME = f"time blank, unreadable or outside {FIRST_YEAR}-{LAST_YEAR}"
NO_COORDINATE, OUT_OF_RANGE, AT_ZERO = "coordinate blank or unreadable", "coordinate out of range", "at 0,0"
INVALID_FIX, NEGATIVE_ACCURACY = "fix marked invalid", "fix marked invalid by a negative accuracy"
INACCURATE = "reported accuracy too poor"
UNKNOWN_CELL, CELL_OUT_OF_SERVICE = "cell not in the tower table", "cell not in service at that time"
TO_PREDICT, NOT_ASKED = "cell to be predicted (999)", "cell known, so not to be predicted"  # in HuMob's files

_NOT_FAULTS = (EMPTY, TO_PREDICT, NOT_ASKED)
_ADVICE = {
    INVALID_FIX: "if that column means something else, switch it off with --column valid=",
    NEGATIVE_ACCURACY: "if it only means unknown, switch the column off with --column accuracy_m=",
    CELL_OUT_OF_SERVICE: "check the towers' dates, or ignore them with --column valid_from= --column valid_to=",
    RAGGED: "check the separator, and that values which hold one are in quotes",
    BAD_TIME: "write times as 2024-03-04 08:15:00 or as epoch numbers",
    OUT_OF_RANGE: f"give longitude and latitude in degrees, or {NAME_THE_CRS}",
    NO_COORDINATE: "give longitude and latitude in decimal degrees",
    INACCURATE: "raise --max-accuracy-m",
    UNKNOWN_CELL: "check that the tower table belongs to these records",
}


class RowFilter:
    """Tracks which rows of a batch are still usable, and counts the others in a ledger.

    Attributes:
        keep: For each row of the current batch, whether it has passed every test so far.
    """

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._examples: dict[str, str] = {}

    def start(self, batch: RawBatch) -> None:
        """Go on to the next batch, with all its rows kept."""
        self._batch, self.keep = batch, np.ones(len(batch), bool)

    def drop(self, reason: str, bad: Flags, *roles: str) -> None:
        """Drop the `bad` rows that are still kept. The first one's values under `roles` become the reason's example."""
        if (bad := bad & self.keep).any():
            self._ledger.drop(reason, int(bad.sum()))
            self._examples.setdefault(reason, " ".join(self._shown(role, int(bad.argmax())) for role in roles))
            self.keep[bad] = False

    def check_enough_kept(self, why_cells_are_unknown: str) -> None:
        """Raise InputError, with the commonest reason and its remedy, if most rows of the whole source were faulty."""
        ledger = self._ledger
        faults = {reason: rows for reason, rows in ledger.dropped.most_common() if reason not in _NOT_FAULTS}
        if ledger.rows_kept < sum(faults.values()):
            reason, rows = next(iter(faults.items()))
            example = f", such as {self._examples[reason]}" if self._examples.get(reason) else ""
            advice = _ADVICE.get(reason, "check the columns, or name them with --column")
            advice = why_cells_are_unknown if reason == UNKNOWN_CELL and why_cells_are_unknown else advice
            counts = f"{ledger.rows_dropped:,} of {ledger.rows_in:,}"
            raise InputError(
                f"{ledger.source}: most rows are unusable ({counts}). {rows:,}: {reason}{example}; {advice}"
            )
        if not ledger.rows_kept:
            lacking = "all its rows are" if ledger.dropped[TO_PREDICT] else "none of its rows is"
            raise InputError(f"{ledger.source}: {lacking} marked 999, as a cell to be predicted; check the file")

    def _shown(self, role: str, row: int) -> str:
        value = to_text(self._batch.columns[role][row : row + 1])[0].as_py() or ""
        return f"{self._batch.names[role]}={value[:40]!r}"
