"""`commute publish`, and the options of the aggregates, which `commute recover` takes too."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

import commute
from commute.cli import aggregate_text as text
from commute.cli.options import PATH, add_options, datum_option, output_option
from commute.options import MIN_PEOPLE, PublishOptions
from hierembed.console import Callback, bundle_options

if TYPE_CHECKING:
    import geopandas as gpd


def min_people_option(default: int | None = MIN_PEOPLE) -> Callback:
    return click.option(
        "--min-people",
        type=click.IntRange(1),
        metavar="N",
        default=default,
        show_default=True if default else "as in the run",
        help="Hide counts of fewer distinct people.",
    )


_ZONES = (
    click.option(
        "--zones", type=PATH, metavar="FILE", show_default="none", help="Polygons for the matrix, instead of cells."
    ),
    click.option("--zone-column", metavar="NAME", show_default="zone, id or name", help="The column that names zones."),
    datum_option("--zones-datum", "zones"),
)
_PUBLISH = (
    min_people_option(),
    click.option(
        "--zone-size-m",
        metavar="METRES",
        default=PublishOptions.zone_size_m,
        help="Side of the mesh cells, a multiple of 125.",
    ),
    click.option("--simulated", is_flag=True, show_default="off", help="Label the outputs as simulated data."),
    click.option("--credit", metavar="TEXT", default=PublishOptions.credit, help="Credit for the roads on maps."),
)


def zone_options(command: Callback) -> Callback:
    """`zones`, `zone_column` and `zones_datum`."""
    return add_options(_ZONES, command)


def publish_options(command: Callback) -> Callback:
    return bundle_options(command, _PUBLISH, PublishOptions, "publishing")


def zones_of(zones: Path | None, zone_column: str | None, zones_datum: str | None) -> "gpd.GeoDataFrame | None":
    return None if zones is None else commute.read_zones(zones, zone_column, zones_datum)


@click.command()
@click.argument("folder", type=PATH, metavar="DIR")
@output_option("Folder for the aggregates.")
@min_people_option(None)
@click.option("--zone-size-m", type=int, metavar="METRES", show_default="as in the run", help="Side of the mesh cells.")
@zone_options
def publish(folder: Path, output: Path, min_people: int | None, zone_size_m: int | None, **zone_options: Any) -> None:
    """Write DIR's aggregates alone to another folder, to pass on.

    The threshold and zones can differ from the run's; nobody is routed again.
    """
    given = {"min_people": min_people, "zone_size_m": zone_size_m}
    changes: dict[str, Any] = {name: value for name, value in given.items() if value is not None}
    click.echo(text.aggregates(commute.publish(folder, output, zones_of(**zone_options), **changes)))
    click.echo(text.files(output))


COMMANDS = [publish]
