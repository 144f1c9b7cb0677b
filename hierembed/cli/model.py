"""`hierembed predict`."""

from pathlib import Path

import click

from hierembed.console import reading_options
from hierembed.io.options import ReadOptions


@click.command()
@click.argument("run", type=click.Path(path_type=Path))
@click.argument("histories")
@click.option("-k", default=10, metavar="N", help="Places to list for each person.")
@click.option("--output", "-o", type=click.Path(path_type=Path), default="next.csv", help="A .csv or .parquet file.")
@click.option("--kind", type=click.Choice(["auto", "visits", "gps"]), default="auto", help="What HISTORIES holds.")
@reading_options
def predict(run: Path, histories: str, k: int, output: Path, kind: str, read_options: ReadOptions) -> None:
    """Predict where each person in HISTORIES goes next.

    Times are read in the zone that RUN was trained with, unless --timezone names another.
    """
    from hierembed.embedder import PlaceEmbedder
    from hierembed.io.output_kinds import PREDICTIONS
    from hierembed.io.outputs import check_table_path, claim_file, write_table

    check_table_path(output)
    with claim_file(output, PREDICTIONS, [histories]):
        embedder = PlaceEmbedder.load(run)
        predictions = embedder.predict_next(histories, k, read_options, kind=kind)
    write_table(predictions, output, PREDICTIONS)
    if embedder.ledger:
        click.echo(embedder.ledger.summary(), err=True)
    source = ", by a model trained on simulated visits" if embedder.atlas.simulated else ""
    click.echo(f"Next places of {predictions.user_id.nunique():,} people{source}: {output}")


COMMANDS = [predict]
