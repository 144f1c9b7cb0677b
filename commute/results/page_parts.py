"""What the map of flows and the map of changes share: the base, and the words and lists for roads."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.roads.network import Roads
from hierembed.maps import style
from hierembed.maps.layers import AnyLayer, Lines, Paint, plain
from hierembed.maps.names import name_labels
from hierembed.maps.page import MapPage, render_page

MAIN_ROADS = ("motorway", "trunk", "primary", "secondary")
SIMPLIFY_M = 1.0
LISTED = 10
LINKED_M = 700  # a link in a list of roads marks this much of the road on each side of the listed point
COMPASS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")
UNSURE_ROAD = "Ambiguous: may be a parallel road"
MARGIN_TERM = {
    "±": "Chance alone (who is in the records, how they were routed, rounding) moves a figure further than this about "
    "one time in twenty. It does not cover errors that affect everyone alike."
}
UNSURE_MARK = "\N{NBSP}*"
UNSURE_TERM = {"*": "Ambiguous. The records cannot tell this road from a parallel one, so read the two together."}


def render(run: dict[str, Any], title: str, layers: list[AnyLayer], **parts: Any) -> str:
    """A page with the run's label and credit. `parts` are further fields of `MapPage`."""
    warning = "Simulated data" if run["simulated"] else ""
    return render_page(MapPage(title, layers, warning=warning, credit=run["credit"], **parts))


def base_layers(roads: Roads) -> tuple[list[AnyLayer], AnyLayer]:
    """The streets and railways, whoever uses them, to go under the flows; and their names, to go over them."""
    streets = np.flatnonzero(roads.open_to("motor").any(axis=1))
    lines = roads.lonlat_lines(shapely.simplify(roads.segment_lines(streets), SIMPLIFY_M, preserve_topology=False))
    is_main = np.isin(roads.class_names, MAIN_ROADS)[roads.road_class[streets]]
    drawn = shapely.get_num_coordinates(lines) >= 2
    looks = [(~is_main, plain("", style.ROAD, 0.7)), (is_main, plain("", style.MAIN_ROAD, 1.2))]
    under: list[AnyLayer] = [Lines(lines[drawn & rows], look, base=True, legend=False) for rows, look in looks]
    if roads.transit is not None:
        under.append(Lines(roads.transit.hops.geometry.to_numpy(), plain("Railway", style.RAILWAY, 1), base=True))
    return under, name_labels(lines, roads.names(streets), is_main)


def unsure_paint() -> Paint:
    """A band under the flows that the records cannot tell from those of a parallel road."""
    return plain(UNSURE_ROAD, "#d9c2f0", 17)


def road_names(flows: pd.DataFrame) -> "pd.Series[str]":
    """Each road's name or, if it has none, its class and its id in the road file."""
    ids = flows["source_ids"].astype("string").fillna("")
    unnamed = "Unnamed " + flows["highway"].astype("string").fillna("road").str.replace("_", " ") + " (" + ids + ")"
    return flows["name"].where(flows["name"].fillna("") != "", unnamed.str.removesuffix(" ()"))


def headings(flows: gpd.GeoDataFrame) -> "pd.Series[str]":
    """The point of the compass towards which each line runs."""
    start, end = (shapely.get_coordinates(shapely.get_point(flows.geometry.to_numpy(), at)) for at in (0, -1))
    east, north = (end - start).T
    turns = np.arctan2(east * np.cos(np.radians(start[:, 1])), north) / (2 * np.pi)
    return pd.Series(np.array(COMPASS)[np.rint(turns * len(COMPASS)).astype(int) % len(COMPASS)], flows.index, str)


def road_details(flows: gpd.GeoDataFrame) -> pd.DataFrame:
    """The lines of a road's tooltip that follow its count."""
    is_named = flows["name"].fillna("") != ""
    described = {"Class": flows["highway"].where(is_named), "Source ids": flows["source_ids"].where(is_named)}
    caution = {"Ambiguous": np.where(flows["ambiguous"], "these people may be on a parallel road", "")}
    return pd.DataFrame({"Road": road_names(flows), "Heading": headings(flows), **described, **caution})


def rail_details(rail: pd.DataFrame) -> pd.DataFrame:
    """The lines of a railway's tooltip that follow its count."""
    return rail[["line", "from_station", "to_station"]].set_axis(["Line", "From", "To"], axis=1)


def with_margin(counts: "pd.Series[Any]", uncertainty: "pd.Series[Any]") -> "pd.Series[str]":
    """Counts as text such as `120 ± 15`, or alone where the uncertainty is not known."""
    margin = " ± " + uncertainty.astype("Int64").astype("string")
    return counts.astype("string") + margin.fillna("")


def leading_roads(flows: gpd.GeoDataFrame, amount: "pd.Series[Any]", most: int = LISTED) -> gpd.GeoDataFrame:
    """The row with the largest `amount` of each of the `most` leading roads.

    `road` is its name, marked if it is unsure, and `stretch` the part of that road around it.
    """
    names, lines = road_names(flows), flows.geometry
    order = pd.DataFrame({"amount": amount, "length": shapely.length(lines.to_numpy())})
    rows = names[order.sort_values(["amount", "length"], ascending=False).index].drop_duplicates().index[:most]
    reach = LINKED_M / style.METRES_PER_DEGREE
    stretches = [
        shapely.multilinestrings(
            (own := lines[names == names[row]].to_numpy())[shapely.dwithin(own, lines[row], reach)]
        )
        for row in rows
    ]
    marks = np.where(flows["ambiguous"][rows], UNSURE_MARK, "")
    return flows.loc[rows].assign(road=names[rows] + marks, stretch=pd.Series(stretches, rows, object))
