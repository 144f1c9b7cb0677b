"""`hierembed predict` and `hierembed evaluate`."""

import json
from pathlib import Path
from typing import Any

import click

from hierembed.console import reading_options
from hierembed.io.options import ReadOptions

_FILE = click.Path(path_type=Path)
run_argument = click.argument("run", type=_FILE)
kind_option = click.option(
    "--kind",
    type=click.Choice(["auto", "visits", "gps"]),
    show_default="as in training",
    help="Whether the rows are visits or raw GPS.",
)
trust_option = click.option(
    "--trust-code", is_flag=True, help="Import the run's own encoder, head or places, which runs their code."
)


@click.command()
@run_argument
@click.argument("histories")
@click.option("-k", default=10, metavar="N", help="Places to list for each person.")
@click.option(
    "--at", metavar="TIMES", show_default="unknown", help="A table of each next visit's user_id and timestamp."
)
@click.option("--output", "-o", type=_FILE, default="next.csv", help="A .csv or .parquet file.")
@kind_option
@trust_option
@reading_options
def predict(
    run: Path,
    histories: str,
    k: int,
    at: str | None,
    output: Path,
    kind: str | None,
    trust_code: bool,
    read_options: ReadOptions,
) -> None:
    """Predict where each person in HISTORIES goes next.

    HISTORIES is read with the time zones, datum and kind of rows that RUN was trained with, unless options name others.
    """
    from hierembed.embedder import PlaceEmbedder
    from hierembed.io.output_kinds import PREDICTIONS
    from hierembed.io.outputs import check_table_path, claim_file, write_table

    check_table_path(output)
    with claim_file(output, PREDICTIONS, [histories, at]):
        embedder = PlaceEmbedder.load(run, trust_code=trust_code)
        predictions = embedder.predict_next(histories, k, read_options, kind=kind, at=at)
    write_table(predictions, output, PREDICTIONS)
    if embedder.ledger:
        click.echo(embedder.ledger.summary(), err=True)
    click.echo(f"Next places of {predictions.user_id.nunique():,} people{by_model(embedder)}: {output}")


@click.command()
@run_argument
@click.argument("visits")
@click.option("--per-visit", type=_FILE, metavar="FILE", help="Write each target's rank and log probability here.")
@click.option("--as-trained", is_flag=True, help="Filter and split VISITS as training did, and score its test targets.")
@click.option("--json", "as_json", is_flag=True, help="Print every score as JSON.")
@kind_option
@trust_option
@reading_options
def evaluate(
    run: Path,
    visits: str,
    per_visit: Path | None,
    as_trained: bool,
    as_json: bool,
    kind: str | None,
    trust_code: bool,
    read_options: ReadOptions,
) -> None:
    """Score RUN on any VISITS, beside the baselines.

    The rows marked `test` in a `split` column are scored if there are any, and otherwise every visit after another.
    A run that forecasts is scored on the last days, as many as it was trained to see ahead.
    """
    from contextlib import nullcontext

    from hierembed.embedder import PlaceEmbedder
    from hierembed.evaluation.text import scores_as_text
    from hierembed.io.output_kinds import table_kind
    from hierembed.io.outputs import check_table_path, claim_file, write_table

    scored = table_kind("scored visits", "user_id", "rank", "log_probability")
    if per_visit:
        check_table_path(per_visit)
    with claim_file(per_visit, scored, [visits]) if per_visit else nullcontext():
        embedder = PlaceEmbedder.load(run, trust_code=trust_code)
        answers, table = embedder.answers(visits, read_options, kind=kind, as_trained=as_trained)
    scores = answers.all_scores()
    if per_visit:
        write_table(answers.per_visit(table), per_visit, scored)
    if embedder.ledger:
        click.echo(embedder.ledger.summary(), err=True)
    if as_json:
        click.echo(json.dumps(scores | {"trained_on_simulated": embedder.atlas.simulated}, indent=2))
    else:
        click.echo(f"Scores{by_model(embedder)}\n{scores_as_text(scores, embedder.method.name)}")


def by_model(embedder: Any) -> str:
    """What a message adds about a model that was trained on made-up data."""
    return ", by a model trained on simulated visits" if embedder.atlas.simulated else ""


COMMANDS = [predict, evaluate]
