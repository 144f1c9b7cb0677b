"""The choices of publishing. Nothing heavy is imported, so that `--help` is quick."""

from dataclasses import dataclass

from commute.options import MIN_PEOPLE
from hierembed.io.errors import InputError
from hierembed.maps.style import OSM_CREDIT

MODES = ("motor", "rail", "cycle", "walk")
ZONE_SIZES_M = tuple(1000 * km for km in (1, 2, 3, 4, 5, 6, 8, 10, 15, 20, 40, 80))  # tried in turn by default
TRIPS = ("to_work", "to_home")


@dataclass(frozen=True)
class PublishOptions:
    """How aggregates are made and labelled.

    Attributes:
        min_people: A count of fewer people is hidden.
        zone_size_m: The side of the mesh cells that serve as zones when no polygons are given. By default it is the
            smallest, from 1 km up, at which the matrix shows more than half of the people.
        simulated: Marks every output as coming from simulated records.
        credit: The credit for the roads on maps.
        mode: `motor`, `rail`, `cycle` or `walk` to count only the people who commute that way.

    Raises:
        InputError: If a value is impossible.
    """

    min_people: int = MIN_PEOPLE
    zone_size_m: int | None = None
    simulated: bool = False
    credit: str = OSM_CREDIT
    mode: str | None = None

    def __post_init__(self) -> None:
        if self.min_people < 1:
            raise InputError(f"min_people is {self.min_people}; give 1 or more")
        if self.zone_size_m is not None and (not 0 < self.zone_size_m <= ZONE_SIZES_M[-1] or self.zone_size_m % 125):
            raise InputError(f"zone_size_m is {self.zone_size_m}; give a multiple of 125 up to {ZONE_SIZES_M[-1]}")
        if self.mode not in (None, *MODES):
            raise InputError(f"unknown mode {self.mode!r}; use one of {', '.join(MODES)}")
