"""The commands that make a results folder, or check the inputs for one."""

from pathlib import Path
from typing import Any

import click

import commute
from commute.cli import aggregate_text, publish, text
from commute.cli import options as shared
from commute.options import DEMO_PEOPLE, RecoverOptions, RoadOptions
from commute.results import kinds
from commute.results.options import PublishOptions
from hierembed.console import reading_options, sharding_options
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.outputs import check_folder


@click.command()
@shared.output_option("Folder for the results.")
@click.option("--people", type=click.IntRange(1), metavar="N", default=DEMO_PEOPLE, help="People to simulate.")
@click.option("--days", type=click.IntRange(1, 366), metavar="N", default=28, help="Days to simulate.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), metavar="N", default=0, help="Seed of the simulation.")
@click.option("--jobs", "-j", type=int, metavar="N", show_default="all cores", help="Local cores to use.")
def demo(output: Path, people: int, days: int, seed: int, jobs: int | None) -> None:
    """Simulate a city, recover its commutes and score them."""
    click.echo(f"Simulating {people:,} people for {days} days, then recovering their routes ...", err=True)
    evaluation = commute.run_demo(output, people, days, seed, jobs, progress=True)
    click.echo(text.scores(evaluation))
    click.echo(aggregate_text.aggregates(commute.load_results(output)))
    click.echo(aggregate_text.files(output, personal="routes.geojson, people.csv, person.png, input/"))


@click.command()
@shared.input_options
@reading_options
@shared.road_options
@sharding_options
def check(
    records: tuple[str, ...],
    towers: str | None,
    roads: Path,
    transit: tuple[Path, ...],
    read_options: ReadOptions,
    road_options: RoadOptions,
    shard_options: ShardOptions,
) -> None:
    """Read the inputs and say what is in them, without routing.

    RECORDS are files, folders or patterns. Each row needs a user_id, a timestamp, and either the key of a cell in
    --towers or its own lat and lon.
    """
    network = commute.read_roads(roads, road_options, transit=list(transit) or None)
    click.echo(text.roads(network, roads))
    settings = {"read_options": read_options, "shard_options": shard_options, "progress": True}
    click.echo(commute.check_inputs(_one_or_many(records), towers, network, **settings).summary())


@click.command()
@shared.input_options
@shared.output_option("Folder for the results. Earlier results move to DIR.earlier-N.")
@shared.recover_options
@reading_options
@shared.road_options
@publish.publish_options
@publish.zone_options
@sharding_options
def recover(
    records: tuple[str, ...],
    towers: str | None,
    roads: Path,
    transit: tuple[Path, ...],
    output: Path,
    options: RecoverOptions,
    read_options: ReadOptions,
    road_options: RoadOptions,
    publishing: PublishOptions,
    shard_options: ShardOptions,
    **zone_options: Any,
) -> None:
    """Find everybody's home, workplace, mode of travel and usual routes.

    The output folder gets a map, the number of people on each road and between zones, and, under personal/, each
    person's routes.

    RECORDS are files, folders or patterns. Each row needs a user_id, a timestamp, and either the key of a cell in
    --towers or its own lat and lon.
    """
    check_folder(output, kinds.RESULTS, [records, towers, roads, *transit, zone_options["zones"]])
    zones = publish.zones_of(**zone_options)
    network = commute.read_roads(roads, road_options, transit=list(transit) or None)
    click.echo(text.roads(network, roads))
    results = commute.recover_to_folder(
        _one_or_many(records),
        towers,
        network,
        output,
        publishing=publishing,
        zones=zones,
        options=options,
        read_options=read_options,
        shard_options=shard_options,
        progress=True,
    )
    click.echo(text.outcome(results))
    click.echo(aggregate_text.aggregates(results))
    click.echo(aggregate_text.files(output, personal="routes.geojson, people.csv and more"))


def _one_or_many(records: tuple[str, ...]) -> str | list[str]:
    return records[0] if len(records) == 1 else list(records)


COMMANDS = [demo, check, recover]
