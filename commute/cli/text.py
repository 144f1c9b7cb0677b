"""What the commands print."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

    from commute import Difference, Evaluation, Results, Roads

SIMULATED = "Simulated data."
TOP = 10


def roads(network: Roads, source: Path) -> str:
    report = network.report
    lines = [
        f"Read roads from {source}",
        f"  network  {len(network):,} segments, {network.length_m.sum() / 1e3:,.0f} km, from {report['features']:,} "
        f"features; {network.length_m[network.part == 0].sum() / network.length_m.sum():.0%} in the main part",
        *(f"  left out {count:,}: {reason}" for reason, count in report["left_out"].items()),
    ]
    if report["islands_dropped"]:
        lines.append(
            f"  left out {report['islands_dropped']:,}: small islands ({report['islands_dropped_km']:,.1f} km)"
        )
    return "\n".join(lines)


def outcome(results: Results) -> str:
    """What was read, and what became of everybody."""
    statuses = results.people["status"].value_counts()
    routed = statuses.get("ok", 0)
    return "\n".join(
        [
            *(ledger.summary() for ledger in results.ledgers.values()),
            f"Routed {routed:,} of {statuses.sum():,} people by the {results.run['method']} method",
            *(f"  no route {count:,}: {status}" for status, count in statuses.items() if count and status != "ok"),
        ]
    )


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


def scores(evaluation: Evaluation) -> str:
    summary = evaluation.summary
    label = " (simulated data)" * summary["simulated"]
    lines = [f"Routed {summary['routed']:,} of {summary['people']:,} people by the {summary['method']} method{label}"]

    def shortest(name: str, digits: int) -> str:
        return f"; shortest path {summary[f'shortest_{name}']:.{digits}f}" if f"shortest_{name}" in summary else ""

    if "path_score" in summary:
        towers = f"{summary['path_score']:.1f} own towers within 300 m"
        lines.append(f"  path score  {towers}{shortest('path_score', 1)} (it favours longer routes)")
    if "f1" in summary:
        lines += [
            f"  precision   {summary['precision']:.3f}",
            f"  recall      {summary['recall']:.3f}",
            f"  F1          {summary['f1']:.3f} ± {summary['f1_stderr']:.3f} over {summary['people_in_truth']:,} known "
            f"routes{shortest('f1', 3)}",
        ]
    if strangers := summary.get("truth_not_in_records"):
        lines.append(f"  {strangers:,} of the known routes have a user_id that is not in the records, and score 0")
    if len(curve := evaluation.curve):
        lines += [f"By days of data, for {curve['people'].iloc[0]:,} people:", _table(curve.drop(columns="people"))]
    return "\n".join(lines)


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
            lines += [f"Largest changes on {title}:", _table(top.drop(columns="change").assign(**counts))]
    return "\n".join(lines)


def suggestions(routes: pd.DataFrame) -> str:
    from commute.results.privacy import rule

    least, hidden = routes.attrs["min_people"], routes.attrs["people_hidden"]
    squares = f"between the {routes.attrs['neighbourhood_m'] / 1e3:g} km squares around home and work"
    lines = [SIMULATED] * routes.attrs["simulated"]
    if len(routes):
        lines += [f"Common routes {squares}:", _table(routes.drop(columns=["source_ids", "geometry"]))]
    else:
        lines.append(f"No route is common to {least} or more people {squares}.")
    others = f"About {hidden:,}" if hidden else f"Fewer than {least}"
    return "\n".join([*lines, rule(least), f"{others} people go ways that are not shown."])


def _table(frame: pd.DataFrame) -> str:
    printable = frame.replace(r"[\x00-\x1f\x7f-\x9f]", " ", regex=True)
    return "\n".join(
        f"  {line}" for line in printable.to_string(index=False, float_format="{:.2f}".format).splitlines()
    )
