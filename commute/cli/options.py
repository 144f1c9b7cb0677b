"""Options that several commands share, or that fill one dataclass."""

import functools
import re
from pathlib import Path
from typing import Any

import click

from commute.options import HOME_HOURS, METHODS, WORK_HOURS, RecoverOptions, RoadOptions
from hierembed.console import Callback, bundle_options
from hierembed.io.options import DATUMS

PATH = click.Path(path_type=Path)


class Pair(click.ParamType):  # type: ignore[type-arg]  # generic only in recent versions of click
    """The type of an option that takes two numbers, such as `19-6` or `139.7,35.6`.

    Args:
        separator: What stands between them.
        name: How the help shows the option's value.
    """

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


def _hours(name: str, usual: tuple[float, float], place: str) -> Callback:
    text = f"Local hours in which everybody is taken to be at {place}."
    shown = "each person's own; {:g}-{:g} for the paper's method".format(*usual)
    return click.option(name, type=Pair("-", "from-to"), show_default=shown, help=text)


def _metres(name: str, default: float, text: str) -> Callback:
    return click.option(name, type=float, metavar="METRES", default=default, help=text)


def datum_option(flag: str, of: str) -> Callback:
    """Return an option that names the datum of an input.

    Args:
        flag: Its name, such as `--roads-datum`.
        of: The input, as the help calls it.
    """
    return click.option(
        flag,
        type=click.Choice(DATUMS),
        show_default="wgs84",
        help=f"Datum of the {of}, if from a Chinese web map: bd09 for Baidu's, gcj02 for others.",
    )


def output_option(what: str, required: bool = True, metavar: str = "DIR") -> Callback:
    """Return the `--output` option.

    Args:
        what: Its help.
        required: If false, the command only prints when the option is left out.
        metavar: How the help shows its value.
    """
    shown = False if required else "print only"
    return click.option("--output", "-o", type=PATH, metavar=metavar, required=required, show_default=shown, help=what)


_ROADS = (
    click.option(
        "--roads-crs",
        metavar="CRS",
        show_default="as declared",
        help="Coordinate system of the roads, such as EPSG:32651.",
    ),
    datum_option("--roads-datum", "roads"),
    click.option(
        "--roads-layer", metavar="NAME", show_default="the one with roads", help="Layer of the road file to read."
    ),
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
        help="likelihood weighs the records of all days in one model and is the most accurate; paper follows Song et "
        "al. (2017); shortest takes the shortest path.",
    ),
    click.option("--from", "start", metavar="DATE", show_default="the first", help="First day to use, as 2024-03-04."),
    click.option("--to", "end", metavar="DATE", show_default="the last", help="Last day to use."),
    _hours("--home-hours", HOME_HOURS, "home"),
    _hours("--work-hours", WORK_HOURS, "work"),
    click.option(
        "--night-shifts",
        is_flag=True,
        show_default="off",
        help="Also route people who work at night. Only needed with --home-hours, --work-hours or another --method.",
    ),
    _metres(
        "--cluster-radius-m", RecoverOptions.cluster_radius_m, "Towers this near a busier one are grouped with it."
    ),
    _metres("--min-commute-m", RecoverOptions.min_commute_m, "A home and workplace nearer than this are one place."),
    _metres("--max-snap-m", RecoverOptions.max_snap_m, "A place farther than this from the roads is off the map."),
    click.option(
        "--min-daily-records",
        metavar="N",
        default=RecoverOptions.min_daily_records,
        help="Leave out people who have fewer records on any day. The paper uses 24.",
    ),
    click.option("--seed", metavar="N", default=RecoverOptions.seed, help="Seed of the random choices."),
)
_INPUTS = (
    click.argument("records", nargs=-1, required=True),
    click.option(
        "--towers",
        metavar="FILE",
        show_default="records have lat, lon",
        help="Table of cells, with the key that the records use, lon and lat. Add azimuth, in degrees from north, for "
        "antennas that serve one direction.",
    ),
    click.option(
        "--roads",
        type=PATH,
        metavar="FILE",
        required=True,
        help="The road network, as OSM PBF or XML, shapefile, GeoPackage, GeoJSON, GeoParquet, GraphML or GMNS.",
    ),
    click.option(
        "--transit",
        type=PATH,
        metavar="FILE",
        multiple=True,
        show_default="an OSM file's own railways",
        help="Rail lines and stations, as a GTFS feed or a map file. May be given several times.",
    ),
)


def add_options(options: tuple[Callback, ...], command: Callback) -> Callback:
    """Return a command with more options.

    Args:
        options: Click decorators, in the order in which the help lists them.
        command: The function of a command.
    """
    for option in reversed(options):
        command = option(command)
    return command


def input_options(command: Callback) -> Callback:
    """Return a command that takes `records`, `towers`, `roads` and `transit`.

    Args:
        command: The function of a command.
    """
    return add_options(_INPUTS, command)


def road_options(command: Callback) -> Callback:
    """Return a command whose options for reading roads arrive as one argument, `road_options`.

    Args:
        command: The function of a command.
    """

    @functools.wraps(command)
    def bundled(roads_crs: str, roads_datum: str, roads_layer: str, split_crossings: bool, **values: Any) -> Any:
        return command(road_options=RoadOptions(roads_crs, roads_datum, roads_layer, split_crossings), **values)

    return add_options(_ROADS, bundled)


def recover_options(command: Callback) -> Callback:
    """Return a command whose options for finding routes arrive as one argument, `options`.

    Args:
        command: The function of a command.
    """
    return bundle_options(command, _RECOVER, RecoverOptions, "options")
