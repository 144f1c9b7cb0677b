"""Commands that look at finished runs: landuse, compare, similar, export and report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hierembed.cli.model import by_model, kind_option, trust_option
from hierembed.console import Callback, bundle_options, reading_options
from hierembed.explore.options import ExportOptions
from hierembed.io import output_kinds
from hierembed.io.options import ReadOptions
from hierembed.land_use.options import LandUseOptions

if TYPE_CHECKING:
    from hierembed.embedder import PlaceEmbedder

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
    """Test how well a run's embeddings reveal land use, and label every place.

    RUN is the folder of a trained run. LABELS are files or folders that give the true land use: polygons, points, a
    table by mesh code, or the land-use mesh of Japan's MLIT.
    """
    from hierembed.io.outputs import atomic_folder
    from hierembed.land_use.files import write_study_files
    from hierembed.land_use.saved import IN_RUN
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
@click.option(
    "--predictions",
    type=_PATH,
    metavar="FILE",
    multiple=True,
    help="Another tool's guesses: user_id, timestamp, rank, and lon, lat or place_id. May be given again.",
)
@click.option("--visits", metavar="VISITS", help="With --predictions: the visits that the run was trained on.")
@kind_option
@trust_option
@reading_options
def compare(
    sweeps: tuple[Path, ...],
    output: Path | None,
    predictions: tuple[Path, ...],
    visits: str | None,
    kind: str | None,
    trust_code: bool,
    read_options: ReadOptions,
) -> None:
    """Compare the scores of runs, averaged over their seeds, or of one run and other tools.

    Each SWEEP is a run's folder, or a folder with runs anywhere under it. Runs on different data are kept apart.

    With --predictions and --visits, name one run. The other tools are then scored on that run's test visits. The
    options after --visits say how to read VISITS, where that differs from training.
    """
    if predictions or visits:
        if not (predictions and visits) or len(sweeps) > 1 or output:
            raise click.UsageError("to score another tool, give one run, --visits and --predictions, and no --output")
        from hierembed.embedder import PlaceEmbedder

        embedder = PlaceEmbedder.load(sweeps[0], trust_code=trust_code)
        click.echo(_beside_other_tools(embedder, visits, predictions, kind, read_options))
        return
    from hierembed.explore.compare import compare_runs
    from hierembed.io.outputs import check_folder

    if output:
        check_folder(output, output_kinds.COMPARISON)
    comparison = compare_runs(sweeps)
    click.echo(comparison.text())
    if output:
        comparison.save(output)
        click.echo(f"\nWrote the tables to {output}")


def _beside_other_tools(
    embedder: "PlaceEmbedder", visits: str, files: Sequence[Path], kind: str | None, options: ReadOptions
) -> str:
    from hierembed.evaluation.text import scores_as_text

    scores = embedder.evaluate(visits, options, kind=kind, as_trained=True, beside={str(file): file for file in files})
    tools = {str(file): scores["baselines"][str(file)] for file in files}
    lines = [f"Scores{by_model(embedder)}", scores_as_text(scores, embedder.method.name)]
    for name, tool in tools.items():
        lines.append(f"{name} answers {tool['answered']:,} of {tool['targets']:,} targets; any others are misses.")
    return "\n".join(lines)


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
    help="Search another city or period, which was embedded with the same model.",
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

    RUN is the folder of a trained run. Similarity is the cosine of two embeddings, from -1 to 1.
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
    click.echo(f"Places like {found.attrs['place_id'] or 'the point'}{' (simulated data)' * simulated}{stand_in}")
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

    Places with few visitors are merged into regions, so that the file can be passed on.
    """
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

    The page is one file and needs no network. Places with few visitors are merged into regions, so that it can be
    passed on.
    """
    from hierembed.explore.report import write_report

    written = write_report(run, output, options, land_use, base=base, credit=credit)
    click.echo(f"{written.summary}\nWrote {written.path}")


COMMANDS = [landuse, compare, similar, export, report]
