"""What the commands print about aggregates."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from commute.cli.text import table_text

if TYPE_CHECKING:
    import pandas as pd

    from commute import Difference, Results

SIMULATED = "Simulated data."
TOP = 10


def aggregates(results: Results) -> str:
    from commute.results.page import describe

    lines = [SIMULATED] * results.run["simulated"] + describe(results.run)[1:]
    hidden = results.run["hidden"]
    if hidden["flows"]["overall"]["hidden"] and not hidden["flows"]["overall"]["shown"]:
        lines.append("No flow can be shown: that takes more people, or `commute publish` with a lower --min-people.")
    elif hidden["matrix"]["hidden"] and not hidden["matrix"]["shown"]:
        lines.append("No zone pair can be shown: try `commute publish` with a larger --zone-size-m.")
    return "\n".join(lines)


def files(folder: Path, personal: str = "") -> str:
    lines = [f"Wrote {folder}", "  to pass on  map.html, flows.geojson, flows_home.geojson, matrix.csv, zones.geojson"]
    return "\n".join(lines + [f"  personal/   {personal}"] * bool(personal))


def changes(difference: Difference) -> str:
    simulated = difference.before.run["simulated"] or difference.after.run["simulated"]
    lines = [*[SIMULATED] * simulated, difference.summary()]
    flows = difference.flows.drop(columns="geometry").drop_duplicates("source_ids")
    flows = flows.assign(
        source_ids=flows["source_ids"].str.slice(0, 24), length_m=flows["length_m"].round().astype(int)
    )
    for title, table in (("roads", flows), ("zone pairs", difference.matrix)):
        if len(top := table[table["change_at_least"] != 0].head(TOP)):
            counts = {name: top[name].astype("string").fillna("hidden") for name in ("before", "after")}
            lines += [f"Largest changes on {title}:", table_text(top.drop(columns="change").assign(**counts))]
    return "\n".join(lines)


def suggestions(routes: pd.DataFrame) -> str:
    from commute.results.privacy import rule

    least, hidden = routes.attrs["min_people"], routes.attrs["people_hidden"]
    squares = f"between the {routes.attrs['neighbourhood_m'] / 1e3:g} km squares around home and work"
    lines = [SIMULATED] * routes.attrs["simulated"]
    if len(routes):
        lines += [f"Common routes {squares}:", table_text(routes.drop(columns=["source_ids", "geometry"]))]
    else:
        lines.append(f"No route is common to {least} or more people {squares}.")
    others = f"About {hidden:,}" if hidden else f"Fewer than {least}"
    return "\n".join([*lines, rule(least), f"{others} people go ways that are not shown."])
