"""The limit on the rows that are held in memory, and the checks that refuse a larger input early."""

from hierembed.io.errors import InputError
from hierembed.io.files import COMPRESSION
from hierembed.io.ledger import Ledger
from hierembed.io.sources import Input

MAX_ROWS = 200_000_000
"""The most rows that a reader holds in memory. Work done through `hierembed.io.shards` has no such limit."""
_ESTIMATE_MARGIN = 1.25  # an estimate must be this far over the limit to be believed
_WAY_OUT = "use fewer people or days"


def check_size(source: Input, other_way: str = "") -> None:
    """Raise InputError, before reading, if a source is clearly too large to hold. `other_way` ends the message."""
    if (rows := source.estimated_rows()) > _ESTIMATE_MARGIN * MAX_ROWS:
        cause = f"about {rows:,} rows, above the limit in memory of {MAX_ROWS:,}"
        raise InputError(f"{source.name}: {cause}; {_WAY_OUT}{other_way}")


def check_rows(ledger: Ledger) -> None:
    """Raise InputError if the rows read so far are too many to hold. This settles what `check_size` lets through."""
    if ledger.rows_in > MAX_ROWS:
        raise InputError(f"{ledger.source}: more than {MAX_ROWS:,} rows, the limit in memory; {_WAY_OUT}")


def check_not_repetition(source: Input) -> None:
    """Raise InputError for packed text that is over the limit yet takes under a byte a row, as no real data does.

    Work on disk has no limit on rows, but would spend minutes and many gigabytes on finding out that these repeat.
    """
    if not source.files or not all(path.suffix.lower() in (*COMPRESSION, ".zip") for path in source.files):
        return
    rows, size = source.estimated_rows(), sum(path.stat().st_size for path in source.files)
    if rows > max(_ESTIMATE_MARGIN * MAX_ROWS, size):
        cause = f"its {size:,} bytes unpack to about {rows:,} rows, so nearly all must be repeats"
        raise InputError(f"{source.name}: {cause}; check the export")
