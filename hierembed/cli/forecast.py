"""`hierembed forecast`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from hierembed.cli.model import by_model, kind_option, run_argument, trust_option
from hierembed.console import reading_options
from hierembed.io.options import ReadOptions


@click.command()
@run_argument
@click.argument("histories")
@click.option("--times", metavar="TIMES", help="A table of the user_id and timestamp to forecast.")
@click.option("--every", metavar="STEP", help="In place of --times, a regular step such as 30min or 1h.")
@click.option(
    "--days", type=float, show_default="the run's horizon", help="With --every, how far to go past the histories."
)
@click.option(
    "--each-time-alone", is_flag=True, help="Give each time its likeliest place, whatever the rest of its day."
)
@click.option(
    "--output", "-o", type=click.Path(path_type=Path), default="forecast.csv", help="A .csv or .parquet file."
)
@kind_option
@trust_option
@reading_options
def forecast(
    run: Path,
    histories: str,
    times: str | None,
    every: str | None,
    days: float | None,
    each_time_alone: bool,
    output: Path,
    kind: str | None,
    trust_code: bool,
    read_options: ReadOptions,
) -> None:
    """Forecast where each person in HISTORIES is at later times, with a RUN of experiment=forecast.

    It writes user_id, timestamp, place_id, lon, lat and probability. With --layout humob, the times are the rows marked
    999 unless others are given, and it writes the challenge's uid, d, t, x, y.
    """
    from hierembed.embedder import PlaceEmbedder
    from hierembed.io.humob import to_submission
    from hierembed.io.output_kinds import table_kind
    from hierembed.io.outputs import atomic_file, check_table_path, claim_file
    from hierembed.io.table_formats import write_parts

    is_humob, suffix, rows = read_options.layout == "humob", check_table_path(output), 0
    columns = ("uid", "d", "t", "x", "y") if is_humob else ("user_id", "timestamp", "place_id", "probability")
    forecasts = table_kind("a forecast", *columns)

    def as_written(parts: Iterator[Any]) -> Iterator[Any]:
        nonlocal rows
        for part in parts:
            rows += len(part)
            yield to_submission(part) if is_humob else part

    with claim_file(output, forecasts, [histories, times]), atomic_file(output, forecasts) as partial:
        embedder = PlaceEmbedder.load(run, trust_code=trust_code)
        asked = {"every": every, "days": days, "whole_days": not each_time_alone, "kind": kind}
        write_parts(as_written(embedder.forecast_in_parts(histories, times, read_options, **asked)), partial, suffix)  # type: ignore[arg-type]
    if embedder.ledger:
        click.echo(embedder.ledger.summary(), err=True)
    click.echo(f"Forecast of {rows:,} times{by_model(embedder)}: {output}")


COMMANDS = [forecast]
