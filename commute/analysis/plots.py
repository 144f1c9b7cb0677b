"""The picture of the published flows, and the parts that all pictures share."""

import os
import textwrap
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from numpy.typing import NDArray

from commute.arrays import Floats
from commute.results import kinds
from commute.results.folder import Folder, Results, load_results
from commute.results.summary import describe
from commute.roads.network import Roads
from hierembed.io.output_kinds import FileKind
from hierembed.io.outputs import write_picture
from hierembed.maps import style
from hierembed.maps.layers import by_amount

FLOWS_IN = 7.0
AMBIGUOUS = "#c9b8e8"
CAPTION_LETTERS = 125
LABELLED_ZONES = 25
Bounds = tuple[float, float, float, float]


def plot_flows(results: Folder | Results, path: str | os.PathLike[str] | None = None) -> Figure:
    """Draw the published flows to work by road and rail or, if there are none, the zone pairs.

    Args:
        results: A folder of results or of published aggregates.
        path: Where to save the picture, as .png, .svg, .pdf or .jpg.

    Raises:
        InputError: If the folder cannot be read, or the path holds another kind of file.
    """
    results = load_results(results)
    roads, run = results.roads, results.run
    layers = [("By road", results.flows, style.WARM), ("By rail", results.rail_flows, style.COOL[1:])]
    layers, zones = [layer for layer in layers if len(layer[1])], results.zones.iloc[:0]
    if not layers:
        zones, pairs = results.zones.dropna(subset="geometry"), _pair_lines(results)
        layers = [("Between zones", pairs, style.WARM)] if len(pairs) else []
    lonlat = np.vstack([shapely.get_coordinates(drawn.geometry) for drawn in (zones, *(layer[1] for layer in layers))])
    bounds, height = bounds_around(roads.to_metres(*lonlat.T) if len(lonlat) else roads.junction_xy, roads)
    unit = "trips" if run["population"] else "people"
    with style.new_figure(FLOWS_IN + 1.5, FLOWS_IN * height + 1.0) as figure:
        axes = figure.subplots()
        draw_roads([axes], roads, bounds)
        _draw_zones(axes, zones, results.matrix)
        if len(unsure := results.flows.geometry.to_numpy()[results.flows["ambiguous"].to_numpy(bool)]):
            label = "This road or one beside it"
            axes.add_collection(LineCollection(paths_of(unsure), colors=AMBIGUOUS, lw=7, capstyle="round", label=label))
        for title, lines, ramp in layers:
            paint = by_amount(title, lines[unit].to_numpy(float), ramp)
            for code, swatch in enumerate(paint.swatches):
                drawn = LineCollection(paths_of(lines.geometry.to_numpy()[paint.codes == code]), capstyle="round")
                drawn.set(color=swatch.colour, linewidth=swatch.width_px * 0.6, label=f"{title} {swatch.label}")
                axes.add_collection(drawn)
        style.finish_map(axes, bounds, run["credit"])
        if layers:
            axes.legend(title=f"{unit.title()}, one way", loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
        axes.set_title("Usual routes to work" + " (simulated data)" * run["simulated"], weight="bold")
        axes.set_xlabel(textwrap.fill(" ".join(describe(run)), CAPTION_LETTERS), loc="left", size=7.5, ma="left")
        save_figure(figure, path, kinds.FLOW_PLOT)
    return figure


def _draw_zones(axes: Axes, zones: gpd.GeoDataFrame, matrix: pd.DataFrame) -> None:
    """Outline the zones and, if there are few, write their counts in them."""
    outlines = paths_of(shapely.get_parts(shapely.boundary(zones.geometry.to_numpy())))
    axes.add_collection(LineCollection(outlines, colors=style.INK, linewidths=0.6))
    within = matrix[matrix["home_zone"] == matrix["work_zone"]].set_index("home_zone")["people"]
    for zone in zones.itertuples() if len(zones) <= LABELLED_ZONES else ():
        counts = {"homes": zone.homes, "workplaces": zone.workplaces, "commute within": within.get(zone.zone)}
        label = "\n".join(f"{count:,} {what}" for what, count in counts.items() if pd.notna(count))
        at, box = zone.geometry.point_on_surface().coords[0], {"fc": "white", "ec": "none", "alpha": 0.85}
        axes.annotate(label, at, (6, 6), textcoords="offset points", size=7.5, bbox=box, zorder=5)


def _pair_lines(results: Results) -> gpd.GeoDataFrame:
    """The matrix as straight lines between the middles of its zones."""
    middles = pd.Series(
        shapely.point_on_surface(results.zones.geometry.to_numpy()), results.zones["zone"], object
    ).dropna()
    matrix = results.matrix[results.matrix[["home_zone", "work_zone"]].isin(middles.index).all(axis=1)]
    matrix = matrix[matrix["home_zone"] != matrix["work_zone"]]
    ends = (middles[matrix[end]].to_numpy() for end in ("home_zone", "work_zone"))
    return gpd.GeoDataFrame(matrix, geometry=shapely.shortest_line(*ends), crs=4326)


def save_figure(figure: Figure, path: str | os.PathLike[str] | None, kind: FileKind = kinds.PERSON_PLOT) -> None:
    """Save a picture, if a file is given.

    Args:
        figure: The picture.
        path: The file, whose ending names the format, or None.
        kind: What the file is, which decides what it may replace.
    """
    if path is not None:
        write_picture(figure, path, kind)


def bounds_around(xy: Floats, roads: Roads) -> tuple[Bounds, float]:
    """Choose what a map of some points shows: a margin around them, and a shape between square and 5 by 3.

    Args:
        xy: The points, in the roads' metres.
        roads: The road network.

    Returns:
        The bounds in degrees, and the map's height over its width.
    """
    size = np.ptp(xy, axis=0) * 1.15 + 800
    size = np.maximum(size, size[::-1] * [1.0, 0.6])
    west, south, east, north = roads.to_lonlat((xy.min(axis=0) + xy.max(axis=0)) / 2 + [-size / 2, size / 2]).ravel()
    return (west, south, east, north), size[1] / size[0]


def draw_roads(panels: list[Axes], roads: Roads, bounds: Bounds) -> None:
    """Draw the roads as a background.

    Args:
        panels: The maps to draw on.
        roads: The road network.
        bounds: What they show, in degrees.
    """
    low, high = roads.to_metres(bounds[::2], bounds[1::2])
    starts, margin = roads.point_offsets[:-1], (high - low) * 0.1
    inside = np.maximum.reduceat(roads.point_xy, starts) >= low - margin
    inside &= np.minimum.reduceat(roads.point_xy, starts) <= high + margin
    paths = paths_of(roads.lonlat_lines(roads.segment_lines(np.flatnonzero(inside.all(axis=1)))))
    for axes in panels:
        axes.add_collection(LineCollection(paths, colors=style.ROAD, linewidths=0.5, zorder=0))


def paths_of(lines: NDArray[Any]) -> list[Floats]:
    """Return the coordinates of each line, as Matplotlib's `LineCollection` takes them.

    Args:
        lines: Shapely lines.
    """
    ends = np.cumsum(shapely.get_num_coordinates(lines))
    return np.split(shapely.get_coordinates(lines), ends)[:-1]
