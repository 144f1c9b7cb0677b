"""Options of reading and of sharded work. Standard library only, so that `--help` stays quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from hierembed.io.errors import InputError, check_choice

ROLES = (
    *("user_id", "timestamp", "started_at", "finished_at", "date", "end_date", "hour", "minute", "second"),
    *("year", "month", "lon", "lat", "geometry", "accuracy_m", "valid", "split"),
    *("radio", "mcc", "mnc", "lac", "cell_id", "azimuth", "beam_width", "valid_from", "valid_to"),
)
PLACE_ID = "place_id"

DATE_ORDERS = ("dmy", "mdy", "ymd")
LAYOUTS = ("geolife", "foursquare", "gowalla", "brightkite", "opencellid", "humob")
USER_SOURCES = ("file", "folder")
DATUMS = ("wgs84", "gcj02", "bd09")


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Each option is needed only where the file itself does not say.

    Attributes:
        timezone: IANA name of the local zone. Times with no zone are wall-clock times there; others are converted.
        columns: The file's own name for each role (what a column is for), as in `{"user_id": "phone"}`. It is needed
            for names that are not recognised. An empty name switches a role off.
        encoding: Text encoding; UTF-8 when not given.
        date_order: `dmy`, `mdy` or `ymd`, for dates such as 03/04/2024.
        layout: A public data set's layout, if it is not recognised unaided.
        datum: `gcj02` or `bd09` (Baidu) for coordinates from Chinese web maps; `wgs84` when not given.
        source_timezone: The zone that times with no zone were written in, if not `timezone` (often `UTC`).
        max_accuracy_m: GPS fixes that report a larger error than this are dropped.
        keep: Further columns of a table of visits to return, such as `place_id` or `category`. Each comes back under
            the name given here, as a categorical of text. `columns` can map these names to the file's own.
        crs: The coordinate system of projected coordinates, such as `EPSG:3857`. `x` runs east and `y` north.
        user_from: `file` or `folder`, where each file or folder holds one person and its name is their id.

    Raises:
        InputError: A zone, encoding, role or other choice is unknown.
    """

    timezone: str | None = None
    columns: Mapping[str, str] = field(default_factory=dict)
    encoding: str | None = None
    date_order: str | None = None
    layout: str | None = None
    datum: str | None = None
    source_timezone: str | None = None
    max_accuracy_m: float = 200.0
    keep: Sequence[str] = ()
    crs: str | None = None
    user_from: str | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "keep", (self.keep,) if isinstance(self.keep, str) else (*dict.fromkeys(self.keep),))
        if built_in := [name for name in self.keep if name in ROLES]:
            raise InputError(f"{built_in[0]!r} already has a meaning, so it cannot be a feature or a kept column")
        for zone in (self.timezone, self.source_timezone):
            _check_zone(zone)
        for role in (role.removeprefix("towers.").removeprefix("records.") for role in self.columns):
            check_choice("column role", role, (*ROLES, *dict.fromkeys([PLACE_ID, *self.keep])))
        check_choice("date order", self.date_order, DATE_ORDERS)
        check_choice("layout", self.layout, LAYOUTS)
        check_choice("datum", self.datum, DATUMS)
        check_choice("user_from", self.user_from, USER_SOURCES)
        _check_encoding(self.encoding)
        if self.layout == "humob" and (self.timezone or self.source_timezone or self.datum not in (None, "wgs84")):
            raise InputError("layout humob has made-up dates and positions; leave out the time zone and the datum")
        if not self.max_accuracy_m > 0:
            raise InputError(f"max_accuracy_m must be above 0, not {self.max_accuracy_m}")


@dataclass(frozen=True)
class ShardOptions:
    """Where and how work on shards runs. A shard holds all the rows of some people. No option changes the result.

    Attributes:
        jobs: Local cores to use; by default all of them, where the input is large enough to gain.
        scheduler: Address of a Dask scheduler. Its workers must see `work_dir` under the same path.
        work_dir: Where shards are kept. Finished ones survive an interruption there; a temporary folder if not given.
        rows_in_memory: Larger inputs are split on disk, into shards of about half this many rows at most.
        progress: Show progress on standard error, once a step has taken two seconds.

    Raises:
        InputError: `jobs` or `rows_in_memory` is below 1.
    """

    jobs: int | None = None
    scheduler: str | None = None
    work_dir: str | Path | None = None
    rows_in_memory: int = 5_000_000
    progress: bool = False

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"jobs must be 1 or more, not {self.jobs}")
        if self.rows_in_memory < 1:
            raise InputError(f"rows_in_memory must be 1 or more, not {self.rows_in_memory}")


def _check_zone(zone: str | None) -> None:
    try:
        if zone is not None:
            ZoneInfo(zone)
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise InputError(f"unknown timezone {zone!r}; use an IANA name such as Asia/Tokyo or UTC") from None


def _check_encoding(encoding: str | None) -> None:
    try:
        "a".encode(encoding or "utf-8")
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}; use a name such as cp932, cp1252 or utf-16") from None
