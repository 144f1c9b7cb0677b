"""Public data sets whose files have no header."""

import re
from dataclasses import dataclass
from pathlib import Path

from hierembed.io.errors import InputError


@dataclass(frozen=True)
class Layout:
    """A file format with fixed columns, named here as a header would name them.

    Attributes:
        name: What `--layout` calls it.
        signature: A regular expression that matches the start of such a file.
        header: The names of its columns.
        separator: The character between fields.
        skip_lines: The number of lines above the first row.
        encoding: The encoding in which it is published.
        source_timezone: The zone of times that carry none.
    """

    name: str
    signature: bytes
    header: tuple[str, ...]
    separator: str = "\t"
    skip_lines: int = 0
    encoding: str = "utf-8"
    source_timezone: str | None = None


UTC_OFFSET = "utc_offset_minutes"
GEOLIFE = Layout(
    "geolife",
    rb"Geolife trajectory",
    ("lat", "lon", "zero", "feet", "day_number", "date", "time"),
    separator=",",
    skip_lines=6,
    source_timezone="UTC",
)
FOURSQUARE = Layout(
    "foursquare",
    rb"(?:[^\t\n]*\t){6}-?\d+\t\w{3} \w{3} \d\d \d\d:\d\d:\d\d [+-]\d{4} \d{4}",
    ("user_id", "place_id", "category_id", "category", "lat", "lon", UTC_OFFSET, "timestamp"),
    encoding="latin-1",
)
GOWALLA = Layout(
    "gowalla",
    rb"\d+\t\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ\t-?[\d.]+\t-?[\d.]+\t\w+\r?(?:\n|$)",
    ("user_id", "timestamp", "lat", "lon", "place_id"),
)
OPENCELLID = Layout(
    "opencellid",
    rb"(?:GSM|UMTS|LTE|NR|CDMA)(?:,-?[\d.]*){13}\r?(?:\n|$)",
    (
        *("radio", "mcc", "net", "area", "cell", "unit", "lon", "lat", "range"),
        *("samples", "changeable", "created", "updated", "averageSignal"),
    ),
    separator=",",
)
HUMOB = Layout("humob", b"", ("uid", "d", "t", "x", "y"), separator=",")
_LAYOUTS = {layout.name: layout for layout in (GEOLIFE, FOURSQUARE, GOWALLA, OPENCELLID)} | {"brightkite": GOWALLA}


def find_layout(start: bytes, asked: str | None, table: str) -> Layout | None:
    """Return a file's layout, or None if it must have a header.

    Args:
        start: The file's first bytes.
        asked: The layout that the user named, if any. Records and towers share it, so it applies only where it fits.
        table: What the file should hold, such as `towers`.
    """
    start = start.removeprefix(b"\xef\xbb\xbf")
    if recognised := next((layout for layout in _LAYOUTS.values() if re.match(layout.signature, start)), None):
        return recognised
    if asked == "humob":  # its files usually have a header
        return HUMOB if start[:1].isdigit() and table == "humob" else None
    if asked is None or (asked == "opencellid") != (table == "towers") or start[:5].lower() == b"radio":
        return None
    return _LAYOUTS[asked]


def geolife_user(path: Path) -> str:
    """Return the person in `USER/Trajectory/FILE.plt`. Raises InputError if the file has been moved from there."""
    folder = path.resolve().parent
    if folder.name.lower() != "trajectory":
        raise InputError(f"{path}: cannot tell whose GeoLife file this is; keep it in USER/Trajectory/")
    return folder.parent.name
