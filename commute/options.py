"""The choices of reading roads, recovering and publishing. Nothing heavy is imported, so that `--help` is quick."""

from dataclasses import dataclass

from hierembed.io.errors import InputError
from hierembed.io.options import DATUMS
from hierembed.maps.style import OSM_CREDIT

METHODS = ("likelihood", "paper", "shortest")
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
    """How people's places and routes are found. Hours are local; a window may pass midnight."""

    method: str = "likelihood"
    cluster_radius_m: float = 300.0  # towers this near a leader form one group
    home_hours: tuple[float, float] = (19.0, 6.0)
    work_hours: tuple[float, float] = (13.0, 17.0)
    min_daily_records: int = 0  # drop people with fewer on any day; the paper asks for 24
    min_commute_m: float = 1000.0  # home and work nearer than this are one place
    max_snap_m: float = 2000.0  # a home or workplace farther than this from any junction is off the map
    night_shifts: bool = False  # where home and work are unclear, try again with their hours exchanged
    seed: int = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose one of {', '.join(METHODS)}")
        for name in ("cluster_radius_m", "min_daily_records", "min_commute_m", "max_snap_m", "seed"):
            if not 0 <= getattr(self, name) < 2**31:
                raise InputError(f"{name} is {getattr(self, name)}; give a number from 0 up")
        for name in ("home_hours", "work_hours"):
            hours = tuple(float(hour) for hour in getattr(self, name))
            if len(hours) != 2 or not all(0 <= hour <= 24 for hour in hours) or hours[0] % 24 == hours[1] % 24:
                raise InputError(f"{name} is {hours}; give two different hours from 0 to 24, such as 19 and 6")
            object.__setattr__(self, name, hours)


@dataclass(frozen=True)
class PublishOptions:
    """How aggregates are made and labelled."""

    min_people: int = MIN_PEOPLE  # a count of fewer distinct people is hidden
    zone_size_m: int = 1000  # of the mesh cells that serve as zones when no polygons are given
    simulated: bool = False  # marks every output as coming from simulated records
    credit: str = OSM_CREDIT  # for the roads, on maps

    def __post_init__(self) -> None:
        if self.min_people < 1:
            raise InputError(f"min_people is {self.min_people}; give 1 or more")
        if not 0 < self.zone_size_m <= 80_000 or self.zone_size_m % 125:
            raise InputError(f"zone_size_m is {self.zone_size_m}; give a multiple of 125 up to 80000")
