"""`hierembed embed`."""

from pathlib import Path

import click

from hierembed.cli.model import by_model, kind_option, run_argument, trust_option
from hierembed.console import reading_options
from hierembed.io.options import ReadOptions


@click.command()
@run_argument
@click.argument("visits")
@click.option("--output", "-o", type=click.Path(path_type=Path), default="embedded", help="The folder to write.")
@click.option(
    "--features",
    metavar="FILE",
    multiple=True,
    help="Points or polygons around these visits, if RUN was trained with such a file. May be repeated.",
)
@click.option("--zones", metavar="FILE", show_default="RUN's places", help="Polygons to take as the places.")
@kind_option
@trust_option
@reading_options
def embed(
    run: Path,
    visits: str,
    output: Path,
    features: tuple[str, ...],
    zones: str | None,
    kind: str | None,
    trust_code: bool,
    read_options: ReadOptions,
) -> None:
    """Give the places of other VISITS vectors in RUN's space, with no training.

    VISITS may be of another city or period. The commands similar, export, land-use and report open the output as they
    open a run. VISITS is read with the time zones and datum that RUN was trained with, unless options name others.
    """
    from hierembed.embedder import PlaceEmbedder
    from hierembed.io.output_kinds import EMBEDDED
    from hierembed.io.outputs import atomic_folder, write_json

    with atomic_folder(output, EMBEDDED, [visits, zones, *features], derived=("landuse", "report.html")) as staging:
        embedder = PlaceEmbedder.load(run, trust_code=trust_code)
        atlas = embedder.embed_atlas(visits, read_options, kind=kind, features=features, zones=zones)
        atlas.save(staging)
        write_json({name: embedder.metrics[name] for name in ("method", "seed", "city")}, staging / EMBEDDED.marker)
        if embedder.ledger:
            write_json(embedder.ledger.to_dict(), staging / "ledger.json")
            click.echo(embedder.ledger.summary(), err=True)
    click.echo(f"Vectors of {len(atlas.vectors):,} places{by_model(embedder)}: {output}")


COMMANDS = [embed]
