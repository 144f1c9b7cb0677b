"""`commute publish` and `commute link`, and the options of the aggregates, which `commute recover` takes too."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import commute
from commute.cli import aggregate_text as text
from commute.cli.options import PATH, add_options, datum_option, output_option
from commute.options import MIN_PEOPLE
from commute.results import kinds
from commute.results.options import MODES, PublishOptions
from hierembed.console import Callback, bundle_options
from hierembed.io.outputs import check_folder

if TYPE_CHECKING:
    import geopandas as gpd


def min_people_option(default: int | None = MIN_PEOPLE) -> Callback:
    """Declare `--min-people`. With no `default`, the run's threshold is kept."""
    return click.option(
        "--min-people",
        type=click.IntRange(1),
        metavar="N",
        default=default,
        show_default=True if default else "as in the run",
        help="Hide every count of fewer people than this.",
    )


_ZONES = (
    click.option(
        "--zones",
        type=PATH,
        metavar="FILE",
        show_default="none",
        help="Polygons to use as zones, instead of square cells.",
    ),
    click.option("--zone-column", metavar="NAME", show_default="zone, id or name", help="The column that names zones."),
    datum_option("--zones-datum", "zones"),
)
_PUBLISH = (
    min_people_option(),
    click.option(
        "--zone-size-m",
        metavar="METRES",
        type=int,
        show_default="the smallest that shows most people",
        help="Side of the square cells that serve as zones, a multiple of 125.",
    ),
    click.option("--simulated", is_flag=True, show_default="off", help="Label the outputs as simulated data."),
    click.option("--credit", metavar="TEXT", default=PublishOptions.credit, help="Credit for the roads on maps."),
)


def zone_options(command: Callback) -> Callback:
    """Give a command the options `zones`, `zone_column` and `zones_datum`."""
    return add_options(_ZONES, command)


def publish_options(command: Callback) -> Callback:
    """Give a command the options of `PublishOptions`, as one argument named `publishing`."""
    return bundle_options(command, _PUBLISH, PublishOptions, "publishing")


def zones_of(zones: Path | None, zone_column: str | None, zones_datum: str | None) -> "gpd.GeoDataFrame | None":
    """Read the zones that the values of `zone_options` name, if any."""
    return None if zones is None else commute.read_zones(zones, zone_column, zones_datum)


_AS_IN_THE_RUN = (
    min_people_option(None),
    click.option(
        "--zone-size-m", type=int, metavar="METRES", show_default="as in the run", help="Side of the square cells."
    ),
    *_ZONES,
)


def _run_options(command: Callback) -> Callback:
    return add_options(_AS_IN_THE_RUN, command)


def _given(zones: Path | None, zone_column: str | None, zones_datum: str | None, **values: Any) -> dict[str, Any]:
    given = values | {"zones": zones_of(zones, zone_column, zones_datum)}
    return {name: value for name, value in given.items() if value is not None}


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@output_option("Folder for the counts.")
@click.option(
    "--mode",
    type=click.Choice(MODES),
    show_default="all",
    help="Count only those who commute this way; motor is car or bus.",
)
@click.option(
    "--population",
    type=PATH,
    metavar="FILE",
    show_default="none",
    help="Residents by zone, to scale people to trips on an average weekday: polygons with a `residents` column, or a "
    "table of `zone` and `residents`.",
)
@_run_options
def publish(folder: Path, output: Path, **values: Any) -> None:
    """Write a folder of counts that is fit to pass on.

    It has the flows, the matrix of home and work zones, and the map of the results in DIR, and nothing about any one
    person. The threshold and zones can differ from the run's. Nobody is routed again.
    """
    check_folder(output, kinds.PUBLISHED, [values["zones"]])
    click.echo(text.aggregates(commute.publish(folder, output, **_given(**values))))
    click.echo(text.files(output))


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--road", metavar="SOURCE_ID", required=True, help="The road's id in `source_ids`, or its name.")
@output_option("Folder for its users' flows, zones and map.")
@_run_options
def link(folder: Path, road: str, output: Path, **values: Any) -> None:
    """Count the people who take one road to work.

    The new folder has their flows, homes and workplaces, and is fit to pass on.
    """
    check_folder(output, kinds.LINK, [values["zones"]])
    click.echo(text.link_users(commute.select_link(folder, road, output, **_given(**values))))
    click.echo(text.files(output))


COMMANDS = [publish, link]
