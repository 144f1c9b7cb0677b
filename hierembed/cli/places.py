"""Commands that look at finished runs: landuse, compare, similar, export and report."""

from pathlib import Path

import click

from hierembed.console import Callback, bundle_options
from hierembed.explore.options import ExportOptions
from hierembed.io import output_kinds
from hierembed.land_use.options import LandUseOptions

_PATH = click.Path(path_type=Path)
_LAND_USE = (
    click.option(
        "--label-column",
        metavar="NAME",
        show_default="label, land_use, class or category",
        help="The column that holds the class.",
    ),
    click.option("--layer", metavar="NAME", show_default="the only one", help="The layer of a map file."),
    click.option("--crs", metavar="CRS", show_default="the file's own", help="A map file's system, such as EPSG:2263."),
    click.option("--encoding", metavar="NAME", show_default="utf-8", help="Text encoding, such as cp932."),
    click.option("--block-m", metavar="METRES", default=LandUseOptions.block_m, help="Side of a held-out block."),
    click.option(
        "--buffer-m",
        metavar="METRES",
        default=LandUseOptions.buffer_m,
        help="No place this close to a held-out one is trained on.",
    ),
    click.option("--seed", metavar="N", default=LandUseOptions.seed, help="Seed of the splits."),
)
_EXPORT = (
    click.option(
        "--min-visitors",
        metavar="PEOPLE",
        default=ExportOptions.min_visitors,
        help="Merge places with fewer visitors into regions. 1 keeps every place, which makes the file personal data.",
    ),
    click.option("--clusters", metavar="N", default=ExportOptions.clusters, help="Clusters to group the places into."),
)


def _land_use_options(command: Callback) -> Callback:
    return bundle_options(command, _LAND_USE, LandUseOptions, "options")


def _export_options(command: Callback) -> Callback:
    return bundle_options(command, _EXPORT, ExportOptions, "options")


@click.command()
@click.argument("run", type=_PATH)
@click.argument("labels", type=_PATH, nargs=-1, required=True)
@click.option("--output", "-o", type=_PATH, metavar="DIR", show_default="RUN/landuse", help="Folder for the results.")
@_land_use_options
def landuse(run: Path, labels: tuple[Path, ...], output: Path | None, options: LandUseOptions) -> None:
    """Classify land use from a run's embeddings, beside baselines.

    LABELS are files or folders of polygons, of points, of a table by mesh code, or of MLIT's L03-b-u mesh.
    """
    from hierembed.io.outputs import atomic_folder
    from hierembed.land_use.files import IN_RUN, write_study_files
    from hierembed.land_use.study import study_land_use
    from hierembed.places.atlas import Atlas

    atlas = Atlas.load(run)
    output = output or run / IN_RUN
    with atomic_folder(output, output_kinds.STUDY, labels) as staging:
        study = study_land_use(atlas, labels, options, progress=True)
        write_study_files(study, staging)
    click.echo(f"{study.ledger.summary()}\n\n{study.summary()}\n")
    click.echo(f"Wrote scores, predictions, confusion.png and maps.png to {output} (every place: personal data)")


@click.command()
@click.argument("sweeps", metavar="SWEEP...", type=_PATH, nargs=-1, required=True)
@click.option(
    "--output", "-o", type=_PATH, metavar="DIR", show_default="only print", help="Folder for the tables as CSV."
)
def compare(sweeps: tuple[Path, ...], output: Path | None) -> None:
    """Print the paper's four tables for the runs in these folders, with t-tests."""
    from hierembed.explore.compare import compare_runs
    from hierembed.io.outputs import check_folder

    if output:
        check_folder(output, output_kinds.COMPARISON)
    comparison = compare_runs(sweeps)
    click.echo(comparison.text())
    if output:
        comparison.save(output)
        click.echo(f"\nWrote the tables to {output}")


@click.command()
@click.argument("run", type=_PATH)
@click.option("--lon", type=float, metavar="DEGREES", required=True, help="Longitude of the place, WGS84.")
@click.option("--lat", type=float, metavar="DEGREES", required=True, help="Latitude of the place, WGS84.")
@click.option("-k", metavar="N", default=10, help="How many places to list.")
@click.option("--min-distance-m", metavar="METRES", default=0.0, help="Leave out places nearer than this.")
@click.option(
    "--output", "-o", type=_PATH, metavar="FILE", show_default="only print", help="A .csv, .parquet, .geojson or .gpkg."
)
def similar(run: Path, lon: float, lat: float, k: int, min_distance_m: float, output: Path | None) -> None:
    """List the places most like the one at a point."""
    from hierembed.explore.similar import similar_places
    from hierembed.io.outputs import check_file, write_table
    from hierembed.places.atlas import Atlas

    if output:
        check_file(output, output_kinds.SIMILAR)
    atlas = Atlas.load(run)
    found = similar_places(atlas, lon, lat, k, min_distance_m)
    level = found.attrs["level"]
    stand_in = "" if level == "125m" else f", which nobody visited; its {level} region stands in"
    click.echo(f"Places like {found.attrs['place_id']}{' (simulated data)' * atlas.simulated}{stand_in}")
    table = found.to_string(index=False, formatters={"similarity": "{:.3f}".format})
    click.echo(table if len(found) else "No other place is far enough away.")
    if output:
        write_table(found.assign(simulated=True) if atlas.simulated else found, output, output_kinds.SIMILAR)
        click.echo(f"Wrote {output}")


@click.command()
@click.argument("run", type=_PATH)
@click.option("--output", "-o", type=_PATH, metavar="FILE", required=True, help="A .parquet, .gpkg, .geojson or .csv.")
@_export_options
def export(run: Path, output: Path, options: ExportOptions) -> None:
    """Write places as cell polygons with clusters and embeddings, rare ones merged."""
    from hierembed.explore.export import export_places
    from hierembed.io.outputs import check_file
    from hierembed.places.atlas import Atlas

    check_file(output, output_kinds.EXPORT)
    atlas = Atlas.load(run)
    places = export_places(atlas, output, options)
    click.echo(f"{places.attrs['summary']}\nWrote {output}{' (simulated data)' * atlas.simulated}")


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
@_export_options
def report(run: Path, output: Path | None, land_use: Path | None, options: ExportOptions) -> None:
    """Write one offline page of a run's scores, curves and map, rare places merged."""
    from hierembed.explore.report import write_report

    written = write_report(run, output, options, land_use)
    click.echo(f"{written.summary}\nWrote {written.path}")


COMMANDS = [landuse, compare, similar, export, report]
