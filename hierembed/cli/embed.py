"""`hierembed embed`."""

from pathlib import Path

import click

from hierembed.cli.model import by_model, kind_option, run_argument, trust_option
from hierembed.console import reading_options
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions


@click.command()
@run_argument
@click.argument("visits")
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    default="embedded",
    help="A folder, or a .parquet file for the vectors alone.",
)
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

    VISITS may be of another city or period. The commands similar, export, landuse and report open the output folder as
    they open a run. Times and positions are read as in RUN's training, unless options say otherwise.
    """
    from hierembed.embedder import PlaceEmbedder
    from hierembed.io.output_kinds import EMBEDDED, table_kind
    from hierembed.io.outputs import atomic_folder, claim_file, write_json, write_table

    inputs, vectors = [visits, zones, *features], table_kind("place vectors", "place_id", "visitors", "embedding")
    is_table = output.suffix.lower() == ".parquet"
    if output.name == "embeddings.parquet" and (output.parent / "run.json").exists():
        raise InputError(f"{output} is part of a run; name another file")
    derived = ("landuse", "report.html")
    with (
        claim_file(output, vectors, inputs) if is_table else atomic_folder(output, EMBEDDED, inputs, derived) as folder
    ):
        embedder = PlaceEmbedder.load(run, trust_code=trust_code)
        atlas, ledger = (
            embedder.embed_atlas(visits, read_options, kind=kind, features=features, zones=zones),
            embedder.ledger,
        )
        if folder and ledger:
            atlas.save(folder)
            write_json({name: embedder.metrics[name] for name in ("method", "seed", "city")}, folder / EMBEDDED.marker)
            write_json(ledger.to_dict(), folder / "ledger.json")
    if is_table:
        write_table(atlas.frame(), output, vectors)
    if ledger:
        click.echo(ledger.summary(), err=True)
    click.echo(f"Vectors of {len(atlas.vectors):,} places{by_model(embedder)}: {output}")


COMMANDS = [embed]
