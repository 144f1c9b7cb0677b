"""The choices of reading roads and recovering. Nothing heavy is imported, so that `--help` is quick."""

from dataclasses import dataclass
from datetime import date

from hierembed.io.errors import InputError
from hierembed.io.options import DATUMS

METHODS = ("likelihood", "paper", "shortest")
HOME_HOURS, WORK_HOURS = (19.0, 6.0), (13.0, 17.0)  # the paper's
MIN_PEOPLE = 16
CURVE_PEOPLE = 30
DEMO_PEOPLE = 1000


@dataclass(frozen=True)
class RoadOptions:
    """What a road file cannot say about itself."""

    crs: str | None = None  # such as "EPSG:32651"; replaces the declared one
    datum: str | None = None  # "gcj02" for coordinates from Chinese map services
    layer: str | None = None  # in a file or folder with several layers of lines
    split_crossings: bool = False  # join lines wherever they cross or touch, not only at shared points

    def __post_init__(self) -> None:
        if self.datum not in (None, *DATUMS):
            raise InputError(f"unknown datum {self.datum!r}; use one of {', '.join(DATUMS)}")


@dataclass(frozen=True)
class RecoverOptions:
    """How people's places and routes are found.

    Attributes:
        method: `likelihood`, which weighs all days' records in one model; `paper`, the method of Song et al.; or
            `shortest`, the shortest path from home to work.
        cluster_radius_m: Towers this near a busier one are treated as one group with it.
        home_hours: The local hours in which everybody is taken to be at home, such as `(19, 6)`.
        work_hours: The same for work, such as `(13, 17)`. If neither is given, `likelihood` finds each person's own
            hours; otherwise, and for the other methods, a missing one has the value shown here.
        min_daily_records: People with fewer records on any day get no route. The paper asks for 24.
        min_commute_m: A home and a workplace nearer than this count as one place.
        max_snap_m: A home or workplace farther than this from the roads is off the map.
        night_shifts: With fixed hours, try people whose home and work are unclear again with the hours exchanged.
        seed: The seed of the random choices.
        start: The first local day whose records are used, such as "2024-03-04".
        end: The last such day.

    Raises:
        InputError: if a value is impossible.
    """

    method: str = "likelihood"
    cluster_radius_m: float = 300.0
    home_hours: tuple[float, float] | None = None
    work_hours: tuple[float, float] | None = None
    min_daily_records: int = 0
    min_commute_m: float = 1000.0
    max_snap_m: float = 2000.0
    night_shifts: bool = False
    seed: int = 0
    start: str | None = None
    end: str | None = None

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose one of {', '.join(METHODS)}")
        for name in ("cluster_radius_m", "min_daily_records", "min_commute_m", "max_snap_m", "seed"):
            if not 0 <= getattr(self, name) < 2**31:
                raise InputError(f"{name} is {getattr(self, name)}; give a number from 0 up")
        for name, check in {"home_hours": _hours, "work_hours": _hours, "start": _day, "end": _day}.items():
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, check(name, value))
        if self.start and self.end and self.start > self.end:
            raise InputError(f"the period starts on {self.start}, after its end on {self.end}; exchange the two")

    @property
    def fixed_hours(self) -> bool:
        """Whether home and work are found from the same hours for everybody, as in the paper."""
        return self.method != "likelihood" or bool(self.home_hours or self.work_hours)


def _hours(name: str, value: tuple[float, float]) -> tuple[float, ...]:
    hours = tuple(float(hour) for hour in value)
    if len(hours) != 2 or not all(0 <= hour <= 24 for hour in hours) or hours[0] % 24 == hours[1] % 24:
        raise InputError(f"{name} is {hours}; give two different hours from 0 to 24, such as 19 and 6")
    return hours


def _day(name: str, value: object) -> str:
    try:
        return date.fromisoformat(str(value).removesuffix(" 00:00:00")).isoformat()
    except ValueError:
        raise InputError(f"the period's {name} is {str(value)!r}; give a day such as 2024-03-04") from None
