"""The `compare` command."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from hierembed.cli.model import by_model, kind_option, trust_option
from hierembed.console import reading_options
from hierembed.io import output_kinds
from hierembed.io.options import ReadOptions

if TYPE_CHECKING:
    from hierembed.embedder import PlaceEmbedder

_PATH = click.Path(path_type=Path)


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


COMMANDS = [compare]
