"""Options that several commands share, or that fill one dataclass."""

import functools
import re
from pathlib import Path
from typing import Any

import click

from commute.options import METHODS, RecoverOptions, RoadOptions
from hierembed.console import Callback, bundle_options
from hierembed.io.options import DATUMS

PATH = click.Path(path_type=Path)


class Pair(click.ParamType):  # type: ignore[type-arg]  # generic only in recent versions of click
    """Two numbers with a separator between them, such as `19-6` or `139.7,35.6`."""

    def __init__(self, separator: str, name: str) -> None:
        self.separator, self.name = separator, name

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> tuple[float, float]:
        try:
            first, second = (self._number(part) for part in str(value).split(self.separator))
        except ValueError:
            self.fail(f"{value!r} is not of the form {self.name.upper()}", param, ctx)
        return first, second

    @staticmethod
    def _number(text: str) -> float:
        clock = re.fullmatch(r"(\d+):([0-5]\d)", text.strip())
        return int(clock[1]) + int(clock[2]) / 60 if clock else float(text)


def _hours(name: str, default: tuple[float, float], place: str) -> Callback:
    text = f"Local hours in which people are usually at {place}."
    return click.option(name, type=Pair("-", "from-to"), default="{:g}-{:g}".format(*default), help=text)


def _metres(name: str, default: float, text: str) -> Callback:
    return click.option(name, type=float, metavar="METRES", default=default, help=text)


def datum_option(flag: str, of: str) -> Callback:
    return click.option(flag, type=click.Choice(DATUMS), show_default="wgs84", help=f"Datum of the {of}.")


def output_option(what: str, required: bool = True, metavar: str = "DIR") -> Callback:
    shown = False if required else "print only"
    return click.option("--output", "-o", type=PATH, metavar=metavar, required=required, show_default=shown, help=what)


_ROADS = (
    click.option("--roads-crs", metavar="CRS", show_default="as declared", help="Such as EPSG:32651."),
    datum_option("--roads-datum", "roads"),
    click.option("--roads-layer", metavar="NAME", show_default="the one with roads", help="Layer to read."),
    click.option(
        "--split-crossings",
        is_flag=True,
        show_default="off",
        help="Join roads wherever they cross or touch, not only at shared points.",
    ),
)
_RECOVER = (
    click.option(
        "--method",
        type=click.Choice(METHODS),
        default=RecoverOptions.method,
        help="All days' likelihood, the paper's transfer matrix, or the shortest path.",
    ),
    _hours("--home-hours", RecoverOptions.home_hours, "home"),
    _hours("--work-hours", RecoverOptions.work_hours, "work"),
    click.option(
        "--night-shifts",
        is_flag=True,
        show_default="off",
        help="Also route people who spend days off at their daytime place and many nights at another.",
    ),
    _metres("--cluster-radius-m", RecoverOptions.cluster_radius_m, "Towers this near a leader form one group."),
    _metres("--min-commute-m", RecoverOptions.min_commute_m, "A home and workplace nearer than this are one place."),
    _metres("--max-snap-m", RecoverOptions.max_snap_m, "A place farther than this from the roads is off the map."),
    click.option(
        "--min-daily-records",
        metavar="N",
        default=RecoverOptions.min_daily_records,
        help="Drop people with fewer records on any day; the paper uses 24.",
    ),
    click.option("--seed", metavar="N", default=RecoverOptions.seed, help="Seed of the random choices."),
)
_INPUTS = (
    click.argument("records", nargs=-1, required=True),
    click.option("--towers", metavar="FILE", show_default="records have lat, lon", help="Cell keys with lon, lat."),
    click.option(
        "--roads",
        type=PATH,
        metavar="FILE",
        required=True,
        help="OSM PBF or XML, shapefile, GeoPackage, GeoJSON, GeoParquet or GraphML.",
    ),
)


def add_options(options: tuple[Callback, ...], command: Callback) -> Callback:
    for option in reversed(options):
        command = option(command)
    return command


def input_options(command: Callback) -> Callback:
    """`records`, `towers` and `roads`."""
    return add_options(_INPUTS, command)


def road_options(command: Callback) -> Callback:
    """`road_options: RoadOptions`."""

    @functools.wraps(command)
    def bundled(roads_crs: str, roads_datum: str, roads_layer: str, split_crossings: bool, **values: Any) -> Any:
        return command(road_options=RoadOptions(roads_crs, roads_datum, roads_layer, split_crossings), **values)

    return add_options(_ROADS, bundled)


def recover_options(command: Callback) -> Callback:
    return bundle_options(command, _RECOVER, RecoverOptions, "options")
