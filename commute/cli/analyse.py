"""The commands that work on a results folder, and `example`, which gives inputs to try them on."""

import json
from pathlib import Path

import click

import commute
from commute.cli import aggregate_text, publish, text
from commute.cli import options as shared
from commute.options import CURVE_PEOPLE
from commute.results import kinds
from commute.results.options import TRIPS
from hierembed.io.outputs import check_file, check_folder, check_table_path, write_table

FOLDER = click.argument("folder", type=shared.PATH, metavar="DIR")
POINT = shared.Pair(",", "lon,lat")


@click.command()
@FOLDER
@click.option(
    "--truth",
    type=shared.PATH,
    metavar="FILE",
    show_default="none",
    help="A map file with the known route to work of each user_id.",
)
@shared.datum_option("--truth-datum", "known routes")
@click.option(
    "--curve-people",
    type=click.IntRange(0),
    metavar="N",
    default=CURVE_PEOPLE,
    help="How many people are routed again from fewer days, for the curve; 0 skips it.",
)
@click.option("--json", "as_json", is_flag=True, show_default="off", help="Print JSON instead of tables.")
@shared.output_option("Table of each person's scores (.csv or .parquet).", required=False, metavar="FILE")
def evaluate(
    folder: Path, truth: Path | None, truth_datum: str | None, curve_people: int, as_json: bool, output: Path | None
) -> None:
    """Score the recovered routes.

    The path score says how many of a person's towers lie near their route, and its curve shows whether more days of
    records would help. With --truth, the routes are also compared with known ones.
    """
    from commute.analysis.scoring import read_truth

    if output and check_table_path(output) in (".geojson", ".gpkg"):
        raise click.ClickException(f"{output}: scores have no geometry; write .csv or .parquet")
    if output:
        check_file(output, kinds.SCORES, [truth])
    evaluation = commute.evaluate(folder, truth and read_truth(truth, truth_datum), curve_people, progress=True)
    summary = evaluation.summary | {"curve": evaluation.curve.round(4).to_dict("records")}
    click.echo(json.dumps(summary, indent=2) if as_json else text.scores(evaluation))
    if output:
        write_table(evaluation.people, output, kinds.SCORES)
        click.echo(f"Wrote {output} (personal data)", err=as_json)


@click.command()
@FOLDER
@click.option("--user", metavar="ID", show_default="the flows", help="A user_id from personal/people.csv.")
@shared.output_option("The picture (.png, .svg, .pdf or .jpg).", metavar="FILE")
def plot(folder: Path, user: str | None, output: Path) -> None:
    """Draw the flows, or one person's records and routes."""
    check_file(output, kinds.FLOW_PLOT)
    if user is None:
        commute.plot_flows(folder, output)
    else:
        commute.plot_person(folder, user, output)
    click.echo(f"Wrote {output}" + " (personal data)" * (user is not None))


@click.command()
@click.argument("before", type=shared.PATH)
@click.argument("after", type=shared.PATH)
@shared.output_option("Folder for the changes and their map.", required=False)
def diff(before: Path, after: Path, output: Path | None) -> None:
    """Show how flows changed between two results folders.

    A change is marked clear only if it is larger than noise. Only published values are used, and the two runs may have
    different roads. To compare two periods of one file, recover each with --from and --to.
    """
    if output:
        check_folder(output, kinds.DIFFERENCE)
    difference = commute.diff_results(before, after)
    click.echo(aggregate_text.changes(difference))
    if output:
        difference.save(output)
        click.echo(f"Wrote {output}: map.html, flow_changes.geojson, matrix_changes.csv")


@click.command()
@FOLDER
@click.option("--home", type=POINT, required=True, help="Where the trip starts, in WGS84 degrees.")
@click.option("--work", type=POINT, required=True, help="Where it ends.")
@click.option("--count", "-k", type=click.IntRange(1), metavar="N", default=3, help="The most routes to give.")
@publish.min_people_option(None)
@shared.output_option("The routes (.geojson, .gpkg, .parquet or .csv).", required=False, metavar="FILE")
def suggest(
    folder: Path,
    home: tuple[float, float],
    work: tuple[float, float],
    count: int,
    min_people: int | None,
    output: Path | None,
) -> None:
    """Give the routes that many people drive between two places.

    No single person's route is shown. If too few people make the trip, the route keeps to roads that are busy.
    """
    if output:
        check_table_path(output)
        check_file(output, kinds.SUGGESTIONS)
    routes = commute.suggest_routes(folder, home, work, count, min_people)
    click.echo(aggregate_text.suggestions(routes))
    if output:
        write_table(routes.assign(simulated=routes.attrs["simulated"]), output, kinds.SUGGESTIONS)
        click.echo(f"Wrote {output}")


@click.command()
@FOLDER
@click.option(
    "--counts",
    type=shared.PATH,
    metavar="FILE",
    required=True,
    help="Traffic counts: `count`, with `road` (an id or name), `lon` and `lat`, or a geometry. A row may also have a "
    "`direction` and an `hour`.",
)
@click.option("--trip", type=click.Choice([*TRIPS, "both"]), default="both", help="The trips that the counts cover.")
@click.option("--json", "as_json", is_flag=True, show_default="off", help="Print JSON instead of text.")
@shared.output_option("Folder for each site's figures and the scatter plot.", required=False)
def validate(folder: Path, counts: Path, trip: str, as_json: bool, output: Path | None) -> None:
    """Compare the flows with traffic counts.

    The fit is given as R² and as GEH, the usual measure of how far a modelled flow is from a count; under 5 is good.
    """
    if output:
        check_folder(output, kinds.VALIDATION, [counts])
    validation = commute.validate(folder, counts, trip)
    click.echo(json.dumps(validation.summary, indent=2) if as_json else aggregate_text.fit_to_counts(validation))
    if output:
        validation.save(output)
    click.echo(f"Wrote {output}: scatter.png, sites.csv" if output else "Add -o DIR for the scatter plot.", err=as_json)


@click.command()
@shared.output_option("Folder for the files.")
def example(output: Path) -> None:
    """Write simulated inputs to try the other commands on.

    They are the records, towers, roads, residents and traffic counts that the tutorial uses.
    """
    commute.write_example(output)
    click.echo(f"Wrote simulated inputs to {output}: {', '.join(kinds.EXAMPLE.names)}")


COMMANDS = [example, evaluate, plot, diff, suggest, validate]
