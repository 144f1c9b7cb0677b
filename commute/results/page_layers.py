"""The layers of the map of flows, and the controls that choose among their views."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.results import page_parts as parts
from commute.roads.network import Roads
from hierembed.maps import style
from hierembed.maps.layers import HIDDEN, AnyLayer, Choice, Lines, Paint, Shapes, Swatch, by_amount, plain
from hierembed.maps.names import name_labels
from hierembed.maps.page import Control

ByTrip = dict[str, gpd.GeoDataFrame]

TRIPS = {"to_work": "To work", "to_home": "To home"}
MODES = {"motor": "Car or bus", "rail": "Rail", "cycle": "Cycle", "walk": "Walk"}
ALL_MODES, ALL_DAY, NO_ZONES = "All modes", "All day", "None"
FLOW_CONTROLS = ("Direction", "Mode", "Hour")
ZONE_COUNTS = {"Homes": "homes", "Workplaces": "workplaces"}
HOURS = 24


def _hour_name(hour: int) -> str:
    return f"{hour:02d}–{hour + 1:02d}"


def flow_controls(layers: list[Lines], has_one_mode: bool) -> list[Control]:
    """The slider has every hour from the first with a count to the last."""
    choices = [choice for layer in layers if not isinstance(layer.views, Paint) for choice in layer.views]
    trips, modes, hours = ({choice[at] for choice in choices} for at in range(len(FLOW_CONTROLS)))
    day = [hour for hour in range(HOURS) if _hour_name(hour) in hours]
    return [
        Control("Direction", [trip for trip in TRIPS.values() if trip in trips] or [TRIPS["to_work"]]),
        Control("Mode", [ALL_MODES, *(mode for mode in MODES.values() if mode in modes and not has_one_mode)]),
        Control("Hour", [ALL_DAY, *map(_hour_name, range(day[0], day[-1] + 1) if day else ())], slider=True),
    ]


def flow_layers(flows: ByTrip, rail: ByTrip) -> list[Lines]:
    """Roads and railways share one scale, whatever the direction, mode and hour."""
    counts = [frame.filter(regex="^people").to_numpy(float, na_value=0) for frame in [*flows.values(), *rail.values()]]
    scale = np.unique(np.concatenate([each.ravel() for each in counts]))
    segments, views = _views(flows, ["segment_id", "forward"], "People", style.WARM, scale)
    unsure = segments["ambiguous"].to_numpy(bool)
    bands = {
        choice: replace(
            parts.unsure_paint(), codes=np.where(np.asarray(paint.codes) == HIDDEN, HIDDEN, 0)[unsure].astype(np.uint16)
        )
        for choice, paint in views.items()
        if (np.asarray(paint.codes)[unsure] != HIDDEN).any()
    }
    lines = segments.geometry.to_numpy()
    layers = [
        Lines(lines[unsure], bands, controls=FLOW_CONTROLS, base=True),
        Lines(lines, views, True, controls=FLOW_CONTROLS, details=parts.road_details(segments), searched=["Road"]),
    ]
    if any(len(frame) for frame in rail.values()):
        hops, views = _views(rail, ["line", "from_station", "to_station"], "Rail riders", style.GREEN, scale)
        views |= {(trip, MODES["rail"], hour): paint for (trip, _, hour), paint in views.items()}
        layers.append(
            Lines(
                hops.geometry.to_numpy(),
                views,
                True,
                controls=FLOW_CONTROLS,
                details=parts.rail_details(hops),
                searched=["Line"],
            )
        )
    return layers


def _views(
    by_trip: ByTrip, keys: list[str], who: str, ramp: tuple[str, ...], scale: Any
) -> tuple[gpd.GeoDataFrame, dict[Choice, Paint]]:
    """One row for each line that any trip uses, and a view of those rows for each column of counts."""
    keyed = {
        trip: frame.set_index([*keys, frame.groupby(keys).cumcount()], drop=False) for trip, frame in by_trip.items()
    }
    lines = pd.concat(keyed.values())
    lines = lines[~lines.index.duplicated()]
    views: dict[Choice, Paint] = {}
    for trip, frame in keyed.items():
        counts = frame.reindex(lines.index)
        for column in frame.filter(regex="^people") if len(frame) else ():
            part = column.removeprefix("people").removeprefix("_")
            mode, hour = MODES.get(part, ALL_MODES), _hour_name(int(part)) if part.isdigit() else ALL_DAY
            title = f"{who} {TRIPS[trip].lower()}" + (f", {MODES.get(part, hour).lower()}" if part else "")
            paint = by_amount(title, counts[column].to_numpy(float, na_value=np.nan), ramp, scale)
            if not part:
                details = {title: parts.with_margin(counts["people"].astype("Int64"), counts["uncertainty"])}
                trips = {"Trips on a weekday": counts["trips"].round()} if "trips" in counts else {}
                paint = replace(paint, values=None, details=pd.DataFrame(details | trips))
            note = "These are rail riders on their way to or from a station." if part == "rail" else ""
            views[TRIPS[trip], mode, hour] = replace(paint, note=note)
    return lines.reset_index(drop=True), views


def zone_layers(zones: gpd.GeoDataFrame, min_people: int) -> list[AnyLayer]:
    """Homes and workplaces share a scale, and only one of them is shown at a time. The zones' names come last."""
    counts = {name: zones[column].to_numpy(float, na_value=np.nan) for name, column in ZONE_COUNTS.items()}
    views: dict[Choice, Paint] = {}
    for name, people in counts.items():
        paint = by_amount(name, people, style.COOL[:-1], np.concatenate(list(counts.values())))
        hidden = Swatch(f"hidden (under {min_people})" * bool(np.isnan(people).any()), style.MISSING)
        codes = np.minimum(np.asarray(paint.codes), len(paint.swatches)).astype(np.uint16)
        views[name,] = replace(paint, swatches=[*paint.swatches, hidden], codes=codes)
    shown = zones[list(ZONE_COUNTS.values())].astype("Int64").astype("string").fillna("hidden")
    details = pd.concat([zones["zone"], shown], axis=1).set_axis(["Zone", *ZONE_COUNTS], axis=1)
    shapes = zones.geometry.to_numpy()
    names = name_labels(shapes, zones["zone"])
    return [
        Shapes(shapes, views, "#ffffff", controls=["Zones"], opacity=0.65, details=details, searched=["Zone"]),
        replace(names, views=dict.fromkeys(views, plain("", style.INK)), controls=["Zones"], searched=[]),
    ]


def _pair_lines(matrix: pd.DataFrame, zones: gpd.GeoDataFrame) -> tuple[pd.DataFrame, Any]:
    """The pairs of two different zones that are both on the map, and a straight line for each."""
    centres = pd.Series(shapely.point_on_surface(zones.geometry.to_numpy()), zones["zone"].to_numpy())
    ends = matrix[["home_zone", "work_zone"]]
    pairs = matrix[ends.isin(list(centres.index)).all(axis=1) & (matrix["home_zone"] != matrix["work_zone"])]
    return pairs, shapely.shortest_line(centres[pairs["home_zone"]].to_numpy(), centres[pairs["work_zone"]].to_numpy())


def pair_layers(matrix: pd.DataFrame, zones: gpd.GeoDataFrame, visible: bool) -> list[AnyLayer]:
    """The matrix as straight lines between zones."""
    pairs, lines = _pair_lines(matrix, zones)
    if pairs.empty:
        return []
    paint = by_amount("People from home zone to work zone", pairs["people"].to_numpy(float), style.PURPLE)
    details = pairs[["home_zone", "work_zone"]].set_axis(["Home", "Work"], axis=1)
    return [Lines(lines, paint, True, name="Zone pairs as straight lines", visible=visible, details=details)]


def station_layers(stations: gpd.GeoDataFrame | None) -> list[AnyLayer]:
    """The stations as dots, with their counts in the tooltip."""
    if stations is None or stations.empty:
        return []
    counts = stations[["boardings", "alightings"]].astype("Int64").astype("string").fillna("hidden")
    details = pd.concat([stations["station"], counts], axis=1)
    details = details.set_axis(["Station", "Boarding on the way to work", "Leaving on the way to work"], axis=1)
    points, paint = stations.geometry.to_numpy(), plain("", "#ffffff")
    return [Shapes(points, paint, style.INK, name="Stations", legend=False, details=details, searched=["Station"])]


def linked_layers(roads: Roads, link: dict[str, Any] | None) -> list[AnyLayer]:
    """A band along the road that `commute link` was asked about."""
    if not link:
        return []
    lines = roads.lonlat_lines(roads.segment_lines(np.array(link["segments"], np.int64)))
    return [Lines(lines, plain("The chosen road", "#fff06b", 24), base=True)]
