"""`map.html`. It is given only published values, so it can show nothing else."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.results import page_layers as layers
from commute.results import page_parts as parts
from commute.results.page_layers import MODES, NO_ZONES, ZONE_COUNTS, ByTrip
from commute.results.summary import describe
from commute.roads.network import Roads
from hierembed.maps.page import Control, Section

HOW_TO_READ = "Point at or tap a road to see its count. Each flow is drawn to the right of its direction of travel."


def flow_page(
    roads: Roads,
    flows: ByTrip,
    matrix: pd.DataFrame,
    zones: gpd.GeoDataFrame,
    run: dict[str, Any],
    rail: ByTrip | None,
    stations: gpd.GeoDataFrame | None,
) -> str:
    """Flows over the roads and railways, by direction, mode and hour, beside lists of the largest.

    Where no road or railway has enough people to be shown, the page opens on the zones and their pairs instead.
    """
    rail, zones, link = rail or {}, zones[zones.geometry.notna()], run["link"]
    has_flows = any(len(frame) for frame in [*flows.values(), *rail.values()])
    flow_layers, (zone_shapes, zone_names) = (
        layers.flow_layers(flows, rail),
        layers.zone_layers(zones, run["min_people"]),
    )
    base, road_names = parts.base_layers(roads)
    counted = [name for name, column in ZONE_COUNTS.items() if zones[column].notna().any()]
    subject = f"Who uses {link['name'] or 'road ' + link['road']}" if link else "Commute flows"
    opening, *basis = describe(run)
    return parts.render(
        run,
        subject + (f": {MODES[run['mode']].lower()}" if run["mode"] else ""),
        [
            zone_shapes,
            *base,
            *layers.linked_layers(roads, link),
            *layers.pair_layers(matrix, zones, visible=not has_flows),
            *flow_layers,
            *layers.station_layers(stations),
            road_names,
            zone_names,
        ],
        notes=[opening, HOW_TO_READ],
        sections=[
            *_road_sections(flows["to_work"]),
            *_rail_sections(rail),
            Section("What is counted, and what is hidden", "\n".join(basis), terms=parts.MARGIN_TERM),
            *_pair_sections(matrix, zones),
        ],
        controls=[
            *layers.flow_controls(flow_layers, has_one_mode=bool(run["mode"])),
            Control("Zones", [*counted, NO_ZONES] if link or not has_flows else [NO_ZONES, *counted]),
        ],
        when_empty=f"No published count reaches {run['min_people']} people here."
        + " Roads are counted by mode and by hour, but not by both at once." * has_flows,
        focus=_focus([*flows.values(), *rail.values()] if has_flows else [zones]),
    )


def _focus(frames: list[gpd.GeoDataFrame]) -> list[float] | None:
    shapes = np.concatenate([frame.geometry.to_numpy() for frame in frames])
    return list(shapely.total_bounds(shapes)) if len(shapes) else None


def _road_sections(flows: gpd.GeoDataFrame) -> list[Section]:
    if flows.empty:
        return []
    top = parts.leading_roads(flows, flows["people"])
    table = {
        "Road": top["road"],
        "Heading": parts.headings(top),
        "People": parts.with_margin(top["people"], top["uncertainty"]),
    }
    terms = parts.UNSURE_TERM if top["ambiguous"].any() else {}
    text = "On the way to work, at each road's busiest point. Choose a road to see it."
    return [Section("Busiest roads", text, pd.DataFrame(table), terms=terms, places=list(top["stretch"]))]


def _rail_sections(rail: ByTrip) -> list[Section]:
    if not len(hops := rail.get("to_work", pd.DataFrame())):
        return []
    top = hops.sort_values("people", ascending=False, kind="stable").drop_duplicates("line").head(parts.LISTED)
    between = top["from_station"] + " → " + top["to_station"]
    table = {"Line": top["line"], "Between": between, "People": parts.with_margin(top["people"], top["uncertainty"])}
    text = "On the way to work, between the two stations where each line is fullest."
    return [Section("Busiest rail lines", text, pd.DataFrame(table), text_columns=2, places=list(top.geometry))]


def _pair_sections(matrix: pd.DataFrame, zones: gpd.GeoDataFrame) -> list[Section]:
    if matrix.empty:
        return []
    top = matrix.head(parts.LISTED)
    places = [
        shapely.geometrycollections(shapely.get_parts(zones.geometry[zones["zone"].isin(pair)].to_numpy()))
        for pair in zip(top["home_zone"], top["work_zone"], strict=True)
    ]
    pairs = top["home_zone"] + " → " + top["work_zone"]
    table = pd.DataFrame(
        {"Home zone → work zone": pairs, "People": parts.with_margin(top["people"], top["uncertainty"])}
    )
    return [Section("Largest zone pairs", table=table, places=places)]
