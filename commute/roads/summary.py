"""A network in a few lines of text, so that a misread file is noticed before it is used."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from commute.roads.access import MODES

if TYPE_CHECKING:
    from commute.roads.network import Roads

WITHOUT_COLUMN = {
    "class": "no column, so every line is taken for a street",
    "direction": "no column, so roads are two-way, except motorways and roundabouts",
    "speed": "no column, so each class has its usual speed",
}


def describe(roads: Roads) -> str:
    """What `Roads.summary` returns."""
    report = roads.report
    km = {mode: roads.length_m[roads.open_to(mode).any(axis=1)].sum() / 1e3 for mode in MODES}
    main = roads.length_m[roads.part == 0].sum() / 1e3 / km[roads.mode or "motor"]
    size = f"{len(roads):,} segments, {roads.length_m.sum() / 1e3:,.0f} km, from {report['features']:,} features"
    rows = [
        ("network", f"{size}; {main:.0%} in the main part"),
        ("open to", ", ".join(f"{mode} {length:,.0f} km" for mode, length in km.items())),
    ]
    for role, column in report.get("columns", {}).items():
        rows.append((role, f"from {column}" if column else WITHOUT_COLUMN[role]))
    if roads.bans or roads.closed_to.any():
        rows.append(("rules", f"{np.count_nonzero(roads.closed_to):,} barriers, {len(roads.bans):,} banned turns"))
    rows.append(("rail", "none" if roads.transit is None else roads.transit.summary()))
    left_out = [f"{count:,}: {reason}" for reason, count in report["left_out"].items()]
    if report["islands_dropped"]:
        left_out.append(f"{report['islands_dropped']:,}: small islands ({report['islands_dropped_km']:,.1f} km)")
    return "\n".join([*(f"  {title:<9} {text}" for title, text in rows), *(f"  left out {text}" for text in left_out)])
