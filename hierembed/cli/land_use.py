"""The `landuse` command."""

from pathlib import Path

import click

from hierembed.console import Callback, bundle_options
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
    click.option(
        "--layer", metavar="NAME", show_default="the only one", help="Which layer to read, if there are several."
    ),
    click.option(
        "--crs", metavar="CRS", show_default="the file's own", help="The labels' coordinate system, such as EPSG:2263."
    ),
    click.option("--encoding", metavar="NAME", show_default="utf-8", help="Text encoding, such as cp932."),
    click.option(
        "--block-m", metavar="METRES", default=LandUseOptions.block_m, help="Side of the blocks that are tested whole."
    ),
    click.option(
        "--buffer-m",
        metavar="METRES",
        default=LandUseOptions.buffer_m,
        help="The classifier learns from no place this close to a tested one.",
    ),
    click.option("--seed", metavar="N", default=LandUseOptions.seed, help="Fixes which places are tested together."),
)


def _land_use_options(command: Callback) -> Callback:
    return bundle_options(command, _LAND_USE, LandUseOptions, "options")


@click.command()
@click.argument("run", type=_PATH)
@click.argument("labels", type=_PATH, nargs=-1, required=True)
@click.option("--output", "-o", type=_PATH, metavar="DIR", show_default="RUN/landuse", help="Folder for the results.")
@_land_use_options
def landuse(run: Path, labels: tuple[Path, ...], output: Path | None, options: LandUseOptions) -> None:
    """Test how well a run's embeddings reveal land use, and label every place.

    RUN is the folder of a trained run. LABELS are files or folders that give the true land use: polygons, points, a
    table by mesh code, or the land-use mesh of MLIT, Japan's land ministry.

    A simple classifier learns the labels from the embeddings. It is scored, beside three simpler rules, on blocks of
    the city that were held out from its training.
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


COMMANDS = [landuse]
