"""What the commands print about aggregates."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from commute.cli.text import table_text
from hierembed.io.output_kinds import listed_in

if TYPE_CHECKING:
    import pandas as pd

    from commute import Aggregates, Difference, Results, Validation

TOP = 10  # rows of each table that are printed


def _labelled(lines: list[str], simulated: bool) -> str:
    return "\n".join(["Simulated data.", *lines] if simulated else lines)


def aggregates(results: Results) -> str:
    """What the aggregates of a folder show and hide."""
    from commute.results.summary import describe

    return _labelled(describe(results.run), results.run["simulated"])


def files(folder: Path, personal: str = "") -> str:
    """What was written."""
    names = sorted(name for name in listed_in(folder) if name.endswith((".html", ".geojson", ".csv", ".omx")))
    lines = [f"Wrote {folder}", f"  to pass on  {', '.join(names)}"]
    return "\n".join(lines + [f"  personal/   {personal}"] * bool(personal))


def link_users(found: Aggregates) -> str:
    """Where the users of a road live and work."""
    from commute.results.summary import describe

    lines = describe(found.run)
    for column in ("homes", "workplaces"):
        if len(zones := found.zones[["zone", column]].dropna().nlargest(TOP, column)):
            lines += [f"Zones with the most {column}:", table_text(zones)]
    return _labelled(lines, found.run["simulated"])


def changes(difference: Difference) -> str:
    """The summary of a difference, and its largest clear changes."""
    lines, flows = [difference.summary()], difference.flows[difference.flows["clear"]]
    flows = flows.assign(
        road=flows["name"].where(flows["name"] != "", flows["source_ids"]).astype(str).str.slice(0, 30)
    )
    flows = flows.drop_duplicates("road").assign(ambiguous=flows["ambiguous"].map({True: "yes", False: ""}))
    tables = (
        ("roads", flows, ["road", "highway", "ambiguous"]),
        ("rail hops", difference.rail, ["line", "from_station", "to_station"]),
        ("zone pairs", difference.matrix, ["home_zone", "work_zone"]),
    )
    for title, table, names in tables:
        if len(top := table[table["clear"]].head(TOP)):
            counts = {name: top[name].astype("string").fillna("hidden") for name in ("before", "after")}
            shown = top[[*names, *counts, "change_at_least", "uncertainty"]].assign(**counts)
            lines += [f"Largest clear changes on {title}:", table_text(shown)]
    return _labelled(lines, difference.simulated)


def suggestions(routes: pd.DataFrame) -> str:
    """Suggested routes, or why there are none."""
    from commute.results.privacy import rule

    least, hidden = routes.attrs["min_people"], routes.attrs["people_hidden"]
    simulated = routes.attrs["simulated"]
    if routes.empty:
        return _labelled([routes.attrs["why_not"]], simulated)
    table = routes[["rank", "people", "length_m", "common_share"]].assign(roads=routes["road_names"].str.slice(0, 60))
    table = table if routes["road_names"].any() else table.drop(columns="roads")
    if routes["basis"].iloc[0] == "flows":
        heading = (
            f"No group of {least} people is known to make this trip. This route keeps to roads that commuters use:"
        )
        return _labelled([heading, table_text(table.drop(columns="people"))], simulated)
    squares = f"who pass the {routes.attrs['neighbourhood_m'] / 1e3:g} km squares around both places"
    others = f"About {hidden:,}" if hidden else f"Fewer than {least}"
    lines = [f"Common routes of people {squares}:", table_text(table), rule(least)]
    return _labelled([*lines, f"{others} people go ways that are not shown."], simulated)


def fit_to_counts(validation: Validation) -> str:
    """How well the flows fit the traffic counts."""
    summary, sites = validation.summary, validation.summary["sites"]
    why = {"hidden": "too few people to show", "no road": "no road found", "no count": "no count"}

    def geh(suffix: str) -> str:
        return f"under 5 at {summary[f'geh_under_5{suffix}']:.0%} of sites, median {summary[f'median_geh{suffix}']:.1f}"

    unit = "trips on an average weekday" if summary["unit"] == "trips" else "people in the records"
    lines = [
        f"Compared {unit} ({summary['mode'] or 'all modes'}) with {sites['compared']:,} of "
        f"{sum(sites.values()):,} counts",
        *(f"  left out {sites[status]:,}: {reason}" for status, reason in why.items() if status in sites),
        "  R²           " + ("needs three sites that differ" if summary["r2"] is None else f"{summary['r2']:.2f}"),
        f"  GEH          {geh('')}",
        f"  GEH, scaled  {geh('_scaled')}, after multiplying by {summary['scale']:.3g} to match the counts' total",
    ]
    if summary["unit"] == "people":
        lines.append("People in the records are only a sample; `commute publish --population` scales them to trips.")
    return _labelled(lines, summary["simulated"])
