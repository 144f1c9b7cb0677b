"""The map of the changes between two periods."""

from typing import TYPE_CHECKING

from commute.results.page import page_of, road_layers
from hierembed.maps import style
from hierembed.maps.layers import Lines, by_amount, plain

if TYPE_CHECKING:
    from commute.analysis.diff import Difference


def change_page(difference: "Difference", simulated: bool) -> str:
    """Return the page as HTML."""
    lines, change = difference.flows.geometry.to_numpy(), difference.flows["change_at_least"].to_numpy(float)
    details = difference.flows[["before", "after"]].astype("string").fillna("hidden").rename(columns=str.title)
    sides = [("People lost", -change, style.COOL[1:-1]), ("People gained", change, style.WARM[:-1])]
    layers = road_layers(difference.after.roads)
    layers.append(Lines(lines[change == 0], plain("No clear change", style.INK, 1.0), directed=True))
    for title, amount, ramp in sides:
        rows = amount > 0
        if rows.any():
            layers.append(Lines(lines[rows], by_amount(title, amount[rows], ramp), True, details=details[rows]))
    run = difference.after.run | {"simulated": simulated}
    return page_of("Change in flows to work", layers, difference.summary().splitlines(), [], run)
