"""`hierembed stays` and `hierembed check`."""

import json
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from hierembed.console import accuracy_option, bundle_options, reading_options, sharding_options
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.stays.options import KINDS, MAX_GAP_MIN, RULES, StayOptions

_STAY_OPTIONS = (
    click.option(
        "--radius-m", metavar="METRES", default=StayOptions.radius_m, help="How far from a stay its fixes may lie."
    ),
    click.option(
        "--min-duration-min", metavar="MINUTES", default=StayOptions.min_duration_min, help="The shortest stay."
    ),
    click.option(
        "--max-gap-min",
        type=float,
        metavar="MINUTES",
        show_default="{centre:g}; {trackintel:g} under trackintel's rules".format(**MAX_GAP_MIN),
        help="A longer time without a fix ends a stay. Give inf for no limit.",
    ),
    click.option(
        "--rules",
        type=click.Choice(RULES),
        default=StayOptions.rules,
        help="centre measures from the middle of the stay and passes over GPS errors. trackintel follows that library.",
    ),
    click.option(
        "--include-last/--no-include-last",
        default=None,
        show_default="yes; no under trackintel's rules",
        help="Keep a stay that is still going on when a person's data ends.",
    ),
)


def _stay_options(command: Callable[..., Any]) -> Callable[..., Any]:
    return bundle_options(command, _STAY_OPTIONS, StayOptions, "stay_options")


@click.command()
@click.argument("gps", nargs=-1, required=True)
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path),
    default="stays.parquet",
    metavar="FILE",
    help="Where to write the stays: .parquet, .csv, .csv.gz, .tsv, .geojson or .gpkg.",
)
@_stay_options
@reading_options
@accuracy_option
@sharding_options
def stays(
    gps: tuple[str, ...],
    output: Path,
    stay_options: StayOptions,
    read_options: ReadOptions,
    shard_options: ShardOptions,
) -> None:
    """Turn raw GPS into stays with a start, an end and a centre.

    A stay is a period for which a person remained in one place. GPS is one or more files, folders or patterns.
    They hold GPX tracks, or a row for each fix (one measured position) with user_id, timestamp, lat and lon.
    """
    from hierembed.io import output_kinds, outputs
    from hierembed.io.shards import split_by_person
    from hierembed.io.table_formats import write_whole
    from hierembed.stays.detection import stays_of

    suffix = outputs.check_table_path(output)
    work_dir = shard_options.work_dir or outputs.work_folder(output)
    shard_options = replace(shard_options, work_dir=work_dir, progress=True)
    ledger_path = output_kinds.ledger_of(output)
    with (
        outputs.claim_file(output, output_kinds.STAYS, gps),
        outputs.claim_file(ledger_path, output_kinds.LEDGER, gps),
        split_by_person(gps, "fixes", read_options, shard_options) as shards,
    ):
        found = stays_of(shards, stay_options)
        click.echo(shards.ledger.summary())
        # Stays are known by their ledger, so it appears first. Else a run killed in between could not be repeated.
        with outputs.atomic_file(output, output_kinds.STAYS) as partial:
            write_whole(found, partial, suffix)
            outputs.write_json(shards.ledger.to_dict(), ledger_path, output_kinds.LEDGER)
    click.echo(f"Found {len(found):,} stays of {found['user_id'].nunique():,} people")
    if found.empty:
        click.echo("Nobody stayed long enough in one place; try a larger --radius-m or --max-gap-min")
    click.echo(f"Wrote {output} and {ledger_path}")


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option(
    "--kind",
    type=click.Choice(KINDS),
    default="auto",
    help="Whether the rows are visits or raw GPS fixes. auto tells from the columns and the spacing of the rows.",
)
@click.option("--json", "as_json", is_flag=True, show_default="off", help="Print the report as JSON.")
@reading_options
@accuracy_option
def check(files: tuple[str, ...], kind: str, as_json: bool, read_options: ReadOptions) -> None:
    """Report what would be read from visits or raw GPS, and write nothing.

    FILES is one or more files, folders or patterns. The report gives the rows kept and dropped, the columns used,
    the number of people, the dates and the area covered.
    """
    from hierembed.data.visits import check_input

    ledger = check_input(files, read_options, kind, ShardOptions(progress=True))
    click.echo(json.dumps(ledger.to_dict(), indent=2) if as_json else ledger.summary())


COMMANDS = [stays, check]
