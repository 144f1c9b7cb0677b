"""`map.html`. It is given only published values, so it can show nothing else."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats
from commute.results.privacy import rule
from commute.roads.network import Roads
from hierembed.maps import style
from hierembed.maps.layers import Boxes, Lines, by_amount, plain
from hierembed.maps.page import MapPage, Section, render_page

MAJOR = ("motorway", "trunk", "primary", "secondary")
MAJOR_COLOUR = "#b4b9c0"
SIMPLIFY_M = 1.0
TOP_PAIRS = 10


def flow_page(
    roads: Roads, flows: dict[str, gpd.GeoDataFrame], matrix: pd.DataFrame, zones: gpd.GeoDataFrame, run: dict[str, Any]
) -> str:
    """Flows over the roads, with a view for each direction and hour."""
    pairs = matrix.head(TOP_PAIRS).set_axis(["Home", "Work", "People"], axis=1)
    sections = [Section("Largest zone pairs", table=pairs)] if len(pairs) else []
    layers = [*_zone_layers(zones, run), *road_layers(roads), _flow_layer(flows)]
    return page_of("Commute flows", layers, describe(run), sections, run)


def page_of(title: str, layers: list[Any], notes: list[str], sections: list[Section], run: dict[str, Any]) -> str:
    """A page with the run's label and credit."""
    warning = "Simulated data" if run["simulated"] else ""
    return render_page(MapPage(title, layers, notes, warning, run["credit"], sections))


def road_layers(roads: Roads) -> list[Lines]:
    """The whole network as a base, whoever uses it."""
    lines = roads.lonlat_lines(shapely.simplify(roads.segment_lines(), SIMPLIFY_M, preserve_topology=False))
    major = np.isin(roads.class_names, MAJOR)[roads.road_class]
    drawn = shapely.get_num_coordinates(lines) >= 2
    looks = [(~major, plain("Roads", style.ROAD, 0.7)), (major, plain("Main roads", MAJOR_COLOUR, 1.2))]
    return [Lines(lines[rows & drawn], look) for rows, look in looks if rows.any()]


def describe(run: dict[str, Any]) -> list[str]:
    """What the aggregates rest on and how much they hide, in sentences."""
    hidden, people = run["hidden"], run["people_routed"]
    overall, hourly, pairs = hidden["flows"]["overall"], hidden["flows"]["by_hour"], hidden["matrix"]
    who = f"about {people:,}" if people else f"fewer than {run['min_people']}"
    return [
        f"The usual routes of {who} people, recovered from cell-tower records by the {run['method']} method.",
        rule(run["min_people"]),
        f"That hides {overall['hidden']:,} of {overall['hidden'] + overall['shown']:,} directed segments used on the "
        f"way to work ({overall['hidden_share']:.0%} of the distance travelled, {hourly['hidden_share']:.0%} by hour) "
        f"and {pairs['hidden']:,} of {pairs['hidden'] + pairs['shown']:,} zone pairs "
        f"({pairs['hidden_share']:.0%} of people).",
    ]


def _flow_layer(flows: dict[str, gpd.GeoDataFrame]) -> Lines:
    """One feature per directed segment, whichever trips use it."""
    both = pd.concat(flows, names=["trip"]).reset_index(level=0)
    segments = both.drop_duplicates(["segment_id", "forward"]).set_index(["segment_id", "forward"])
    views: dict[str, Floats] = {}
    for trip, frame in flows.items():
        counts = frame.set_index(["segment_id", "forward"]).filter(like="people").reindex(segments.index)
        if frame.empty and views:  # the first view is there even if it shows nothing
            continue
        for column in counts:
            hour = column.removeprefix("people").removeprefix("_")
            hours = f" {hour}–{int(hour) + 1:02d}" if hour else ""
            views[trip.replace("_", " ").capitalize() + hours] = counts[column].to_numpy(float, na_value=np.nan)
    details = segments[["highway", "source_ids"]].set_axis(["Class", "Source ids"], axis=1)
    return Lines(segments.geometry.to_numpy(), by_amount("People", views), directed=True, details=details)


def _zone_layers(zones: gpd.GeoDataFrame, run: dict[str, Any]) -> list[Boxes | Lines]:
    """Mesh cells are filled and the user's polygons outlined. Both start switched off."""
    layers: list[Boxes | Lines] = []
    for column, title in (("homes", "Homes"), ("workplaces", "Workplaces")):
        shown = zones.dropna(subset=[column, "geometry"])
        if shown.empty:
            continue
        if not run["zone_size_m"]:
            shown = shown.set_geometry(shown.boundary).explode()
        paint = by_amount(title, shown[column].to_numpy(float), style.COOL)
        shared = {"name": f"{title} by zone", "visible": False, "details": shown[["zone"]].rename(columns=str.title)}
        if run["zone_size_m"]:
            layers.append(Boxes(shown.bounds.to_numpy(), paint, opacity=0.7, **shared))
        else:
            layers.append(Lines(shown.geometry.to_numpy(), paint, **shared))
    return layers
