"""Ids are text, and what a spreadsheet or a float has done to them is undone or refused."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.values import is_text, to_numbers

NOBODY = (
    "00000000-0000-0000-0000-000000000000",  # the advertising id of every phone whose owner has refused tracking
    *(
        spell(word)
        for word in ("unknown", "anonymous", "none", "missing")
        for spell in (str.lower, str.upper, str.title)
    ),
)
"""User ids that stand for many people whose own are not known."""
_DECIMAL_ID, _IDS_SAMPLED = r"^(-?[1-9]\d*|0)[.,]0+$", 1_000


def check_not_rounded(ids: pa.Array, raw: pa.Array, of: str) -> None:
    """Refuse long numeric ids that have lost digits, which would merge people or places. `raw` is their column."""
    if pa.types.is_floating(raw.type):
        rounded = ids.filter(np.abs(to_numbers(raw)) > 2.0 ** (53 if raw.type == pa.float64() else 24))
    elif is_text(raw) and b"E+" in bytes(ids.buffers()[2] or b""):
        rounded = ids.filter(pc.match_substring_regex(ids, r"^\d(?:[.,]\d{1,5})?E\+\d\d$"))
    else:
        return
    if len(rounded):
        raise InputError(f"ids such as {rounded[0]} have been rounded, which merges {of}; export them as text")


class DecimalIds:
    """A file that starts with only ids like `12.0` has been through a float. Other files call that person `12`."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._applies_to: dict[str, bool] = {}

    def whole(self, ids: pa.Array, file: str) -> pa.Array:
        """The ids without their decimals, if this is such a file."""
        if file not in self._applies_to:
            sample = ids[:: 1 + len(ids) // _IDS_SAMPLED]
            self._applies_to[file] = bool(pc.all(pc.match_substring_regex(sample, _DECIMAL_ID)).as_py())
        if not self._applies_to[file]:
            return ids
        self._ledger.note("ids such as 12.0 read as 12")
        return pc.replace_substring_regex(ids, _DECIMAL_ID, r"\1")
