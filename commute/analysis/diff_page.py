"""The map of the changes between two periods."""

from dataclasses import replace
from typing import TYPE_CHECKING

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.results import page_parts as parts
from hierembed.maps import style
from hierembed.maps.layers import AnyLayer, Lines, by_amount, plain
from hierembed.maps.page import Section

if TYPE_CHECKING:
    from commute.analysis.diff import Difference

LISTED_A_SIGN = 5
SIDES = {"gained": (1, style.WARM[1:-1]), "lost": (-1, style.BLUE[1:-1])}
NOT_CLEAR = "#858d97"
LEAST_TERM = {"at least": "One period's count is hidden, so only the smallest possible change is known."}


def change_page(difference: "Difference") -> str:
    """Return the page as HTML. It opens on all the clear changes, and draws gains and losses to one scale."""
    roads, matrix, rail = difference.flows, difference.matrix, difference.rail
    before, after = difference.periods
    found, *basis = difference.summary().splitlines()
    clear = pd.concat([frame.loc[frame["clear"], ["change_at_least", "geometry"]] for frame in (roads, rail)])
    under, names = parts.base_layers(difference.after.roads)
    unsure = roads.geometry[roads["clear"] & roads["ambiguous"]].to_numpy()
    both = pd.concat([roads, rail], ignore_index=True)
    details = pd.concat([parts.road_details(roads), parts.rail_details(rail)], ignore_index=True)
    return parts.render(
        difference.after.run | {"simulated": difference.simulated},
        "What changed on the way to work",
        [
            *under,
            Lines(unsure, parts.unsure_paint(), base=True, legend=bool(len(unsure))),
            *_layers(both, details),
            names,
        ],
        notes=[f"Before: {before}. After: {after}.", found],
        sections=[
            _road_section(roads),
            *_rail_sections(rail),
            *_pair_sections(matrix),
            Section("How to read the changes", "\n".join(basis), terms=parts.MARGIN_TERM),
        ],
        when_empty="Neither period has a count large enough to be shown.",
        focus=shapely.total_bounds((clear if len(clear) else both).geometry.to_numpy()) if len(both) else None,
    )


def _layers(changes: gpd.GeoDataFrame, details: pd.DataFrame) -> list[AnyLayer]:
    change, is_clear = changes["change_at_least"].to_numpy(float), changes["clear"].to_numpy(bool)
    lines, counts = changes.geometry.to_numpy(), _counts(changes)[["Change", "Before", "After"]]
    paints = [(~is_clear, plain("No clear change", NOT_CLEAR))]
    for verb, (sign, ramp) in reversed(SIDES.items()):
        rows = is_clear & (sign * change > 0)
        paints.append((rows, by_amount(f"People {verb}", sign * change[rows], ramp, abs(change[is_clear]))))
    return [
        Lines(
            lines[rows],
            replace(paint, values=None, details=counts[rows]),
            True,
            details=details[rows],
            searched=["Road"],
        )
        for rows, paint in paints
        if rows.any()
    ]


def _counts(changes: pd.DataFrame) -> pd.DataFrame:
    """`Before`, `After` and `Change` as text. A change that is only a lower bound says so."""
    shown = changes[["before", "after"]].astype("Int64").astype("string").fillna("hidden").rename(columns=str.title)
    least = changes["change_at_least"].astype(int)
    size, is_exact = least.abs().astype("string"), changes["change"].notna()
    exact = parts.with_margin(np.where(least > 0, "+", np.where(least < 0, "−", "")) + size, changes["uncertainty"])
    bound = ("at least " + size + np.where(least > 0, " more", " fewer")).where(least != 0, "unknown")
    return shown.assign(Change=exact.where(is_exact, bound))


def _largest(changes: pd.DataFrame) -> pd.DataFrame:
    """The largest clear gains, then the largest clear losses."""
    clear = changes[changes["clear"]].sort_values("change_at_least", key=abs, ascending=False, kind="stable")
    return pd.concat([clear[sign * clear["change_at_least"] > 0].head(LISTED_A_SIGN) for sign, _ in SIDES.values()])


def _section(
    title: str, text: str, heading: str, names: "pd.Series[str]", rows: pd.DataFrame, places: list[object]
) -> Section:
    table = pd.concat([names.rename(heading), _counts(rows)], axis=1)
    is_unsure = "ambiguous" in rows and rows["ambiguous"].any()
    terms = (LEAST_TERM if rows["change"].isna().any() else {}) | (parts.UNSURE_TERM if is_unsure else {})
    return Section(title, text, table, terms=terms, places=places)


def _road_section(roads: gpd.GeoDataFrame) -> Section:
    title, clear = "Largest clear changes", roads[roads["clear"]]
    if clear.empty:
        return Section(title, "No road changed by more than chance alone would explain.")
    sides = (clear[sign * clear["change_at_least"] > 0] for sign, _ in SIDES.values())
    top = pd.concat(
        parts.leading_roads(side, side["change_at_least"].abs(), LISTED_A_SIGN) for side in sides if len(side)
    )
    text = "The roads that gained most, then those that lost most, beyond chance. Choose a road to see it."
    return _section(title, text, "Road", top["road"] + ", going " + parts.headings(top), top, list(top["stretch"]))


def _rail_sections(rail: gpd.GeoDataFrame) -> list[Section]:
    if (top := _largest(rail)).empty:
        return []
    names = top["line"] + ": " + top["from_station"] + " → " + top["to_station"]
    return [_section("On the railways", "", "Line", names, top, list(top.geometry))]


def _pair_sections(matrix: pd.DataFrame) -> list[Section]:
    if (top := _largest(matrix)).empty:
        return []
    return [_section("Between zones", "", "Home → work", top["home_zone"] + " → " + top["work_zone"], top, [])]
