"""The commands that show a run's places: `similar`, `export` and `report`."""

from pathlib import Path

import click

from hierembed.console import Callback, bundle_options
from hierembed.explore.options import ExportOptions
from hierembed.io import output_kinds

_PATH = click.Path(path_type=Path)
_EXPORT = (
    click.option(
        "--min-visitors",
        metavar="PEOPLE",
        default=ExportOptions.min_visitors,
        help="Merge places with fewer visitors into regions. 1 keeps every place, which makes the file personal data.",
    ),
    click.option(
        "--clusters", metavar="N", default=ExportOptions.clusters, help="How many groups of like places to find."
    ),
)


def _export_options(command: Callback) -> Callback:
    return bundle_options(command, _EXPORT, ExportOptions, "options")


def _note(simulated: bool) -> str:
    return " (simulated data)" if simulated else ""


@click.command()
@click.argument("run", type=_PATH)
@click.option("--lon", type=float, metavar="DEGREES", required=True, help="Longitude of the place, WGS84.")
@click.option("--lat", type=float, metavar="DEGREES", required=True, help="Latitude of the place, WGS84.")
@click.option("-k", metavar="N", default=10, help="How many places to list.")
@click.option("--min-distance-m", metavar="METRES", default=0.0, help="Leave out places nearer than this.")
@click.option("--min-visitors", metavar="PEOPLE", default=1, help="Leave out places with fewer visitors.")
@click.option(
    "--in",
    "other",
    type=_PATH,
    metavar="OTHER",
    show_default="RUN",
    help="Search this folder instead: another city or period, which `hierembed embed` made with the same model.",
)
@click.option(
    "--output", "-o", type=_PATH, metavar="FILE", show_default="only print", help="A .csv, .parquet, .geojson or .gpkg."
)
def similar(
    run: Path,
    lon: float,
    lat: float,
    k: int,
    min_distance_m: float,
    min_visitors: int,
    other: Path | None,
    output: Path | None,
) -> None:
    """List the places most like the one at a point.

    RUN is the folder of a trained run. Similarity is the cosine of the angle between two places' embeddings. It runs
    from -1 to 1, and is 1 for places that are used in just the same way.
    """
    from hierembed.explore.similar import similar_places
    from hierembed.io.outputs import check_file, write_table
    from hierembed.places.atlas import Atlas

    if output:
        check_file(output, output_kinds.SIMILAR)
    atlas, among = Atlas.load(run), Atlas.load(other) if other else None
    found = similar_places(atlas, lon, lat, k, min_distance_m, min_visitors=min_visitors, among=among)
    level, simulated = found.attrs["level"], atlas.simulated or bool(among and among.simulated)
    stand_in = f", which nobody visited; its {level} region stands in" if level.endswith("km") else ""
    click.echo(f"Places like {found.attrs['place_id'] or 'the point'}{_note(simulated)}{stand_in}")
    table = found.to_string(index=False, formatters={"similarity": "{:.3f}".format})
    click.echo(table if len(found) else "No other place is far enough away and has enough visitors.")
    if output:
        write_table(found.assign(simulated=True) if simulated else found, output, output_kinds.SIMILAR)
        click.echo(f"Wrote {output}")


@click.command()
@click.argument("run", type=_PATH)
@click.option("--output", "-o", type=_PATH, metavar="FILE", required=True, help="A .parquet, .gpkg, .geojson or .csv.")
@_export_options
def export(run: Path, output: Path, options: ExportOptions) -> None:
    """Write a run's places, with their shapes, clusters and embeddings, for a GIS.

    RUN is the folder of a trained run. Places with few visitors are merged into regions, so that the file can be passed
    on.
    """
    from hierembed.explore.export import export_places
    from hierembed.io.outputs import check_file
    from hierembed.places.atlas import Atlas

    check_file(output, output_kinds.EXPORT)
    atlas = Atlas.load(run)
    places = export_places(atlas, output, options)
    click.echo(f"{places.attrs['summary']}\nWrote {output}{_note(atlas.simulated)}")


@click.command()
@click.argument("run", type=_PATH)
@click.option("--output", "-o", type=_PATH, metavar="FILE", show_default="RUN/report.html", help="The page to write.")
@click.option(
    "--landuse",
    "land_use",
    type=_PATH,
    metavar="DIR",
    show_default="RUN/landuse, if there",
    help="A folder that `hierembed landuse` wrote for this run.",
)
@click.option(
    "--base",
    type=_PATH,
    metavar="FILE",
    multiple=True,
    help="A map file to draw under the places: roads, districts or an OpenStreetMap extract. May be given again.",
)
@click.option("--credit", metavar="TEXT", help="The source of the base, shown in a corner of the map.")
@_export_options
def report(
    run: Path,
    output: Path | None,
    land_use: Path | None,
    base: tuple[Path, ...],
    credit: str | None,
    options: ExportOptions,
) -> None:
    """Write a web page with a run's scores and a map of its places.

    RUN is the folder of a trained run. The page is one file and needs no network. Places with few visitors are merged
    into regions, so that it can be passed on.
    """
    from hierembed.explore.report import write_report

    written = write_report(run, output, options, land_use, base=base, credit=credit)
    click.echo(f"{written.summary}\nWrote {written.path}")


COMMANDS = [similar, export, report]
