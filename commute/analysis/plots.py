"""Pictures: the paper's two views of one person, and the published flows."""

import os
import textwrap
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import NDArray

from commute.analysis.person_view import PersonView, view_person
from commute.arrays import Floats
from commute.recovery.tables import Recovery
from commute.results import kinds
from commute.results.folder import Folder, Results, load_results
from commute.results.summary import describe
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.io.output_kinds import FileKind
from hierembed.io.outputs import atomic_file
from hierembed.maps import style
from hierembed.maps.layers import by_amount

SUFFIXES = (".png", ".svg", ".pdf", ".jpg")
TOWER, LEADER = "#f2b705", "#1a5c9e"
PANEL_IN, FLOWS_IN = 5.5, 7.0
AMBIGUOUS = "#c9b8e8"
CAPTION_LETTERS = 125
Bounds = tuple[float, float, float, float]


def plot_person(results: Folder | Results, user_id: str, path: str | os.PathLike[str] | None = None) -> Figure:
    """Draw one person's towers, groups and daily trajectories beside their segments and routes, to `path` if given.

    The picture shows where that person lives and works, so it is as personal as the records.
    """
    results, user_id = load_results(results), str(user_id)
    recovery, view = _look_up(results, user_id)
    route, status = recovery.roads.lonlat_lines(recovery.lines()), recovery.people["status"].iloc[0]
    bounds, height = _frame(view, recovery, route)
    with style.new_figure(2 * PANEL_IN + 0.9, PANEL_IN * height + 1.0) as figure:
        panels = figure.subplots(1, 2)
        draw_roads(list(panels), recovery.roads, bounds)
        _draw_trajectories(panels[0], view)
        _draw_segments(panels[1], view, recovery.roads)
        _draw_routes(panels[1], view, recovery, route)
        for axes in panels:
            _draw_ends(axes, recovery.people.iloc[0])
            style.finish_map(axes, bounds, results.run["credit"])
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, fontsize=8, columnspacing=1.2)
        title = f"Person {user_id}" + ("" if status == "ok" else f": no route ({status.replace('_', ' ')})")
        figure.suptitle(title + " (simulated data)" * results.run["simulated"], x=0.005, ha="left", weight="bold")
        save_figure(figure, path)
    return figure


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
    layers = [layer for layer in layers if len(layer[1])] or [("Between zones", _pair_lines(results), style.WARM)]
    lonlat = np.vstack([shapely.get_coordinates(lines.geometry) for _, lines, _ in layers])
    bounds, height = bounds_around(roads.to_metres(*lonlat.T) if len(lonlat) else roads.junction_xy, roads)
    unit = "trips" if run["population"] else "people"
    with style.new_figure(FLOWS_IN + 1.5, FLOWS_IN * height + 1.0) as figure:
        axes = figure.subplots()
        draw_roads([axes], roads, bounds)
        if len(unsure := results.flows.geometry.to_numpy()[results.flows["ambiguous"].to_numpy(bool)]):
            label = "This road or one beside it"
            axes.add_collection(LineCollection(paths_of(unsure), colors=AMBIGUOUS, lw=7, capstyle="round", label=label))
        for title, lines, ramp in layers if len(lonlat) else ():
            paint = by_amount(title, lines[unit].to_numpy(float), ramp)
            for code, swatch in enumerate(paint.swatches):
                drawn = LineCollection(paths_of(lines.geometry.to_numpy()[paint.codes == code]), capstyle="round")
                drawn.set(color=swatch.colour, linewidth=swatch.width_px * 0.6, label=f"{title} {swatch.label}")
                axes.add_collection(drawn)
        style.finish_map(axes, bounds, run["credit"])
        if len(lonlat):
            axes.legend(title=f"{unit.title()}, one way", loc="upper left", bbox_to_anchor=(1, 1), alignment="left")
        axes.set_title("Usual routes to work" + " (simulated data)" * run["simulated"], weight="bold")
        axes.set_xlabel(textwrap.fill(" ".join(describe(run)), CAPTION_LETTERS), loc="left", size=7.5, ma="left")
        save_figure(figure, path, kinds.FLOW_PLOT)
    return figure


def _pair_lines(results: Results) -> gpd.GeoDataFrame:
    """The matrix as straight lines between the middles of its zones."""
    middles = pd.Series(
        shapely.point_on_surface(results.zones.geometry.to_numpy()), results.zones["zone"], object
    ).dropna()
    matrix = results.matrix[results.matrix[["home_zone", "work_zone"]].isin(middles.index).all(axis=1)]
    ends = (middles[matrix[end]].to_numpy() for end in ("home_zone", "work_zone"))
    return gpd.GeoDataFrame(matrix, geometry=shapely.shortest_line(*ends), crs=4326)


def save_figure(figure: Figure, path: str | os.PathLike[str] | None, kind: FileKind = kinds.PERSON_PLOT) -> None:
    """Save a figure in the format that its name asks for, unless there is no path."""
    if path is None:
        return
    if Path(path).suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: cannot tell the format; end the name with one of {', '.join(SUFFIXES)}")
    with atomic_file(Path(path), kind) as partial:
        figure.savefig(partial, bbox_inches="tight")


def _look_up(results: Results, user_id: str) -> tuple[Recovery, PersonView]:
    """The recovery of this person alone, and what the paper draws of them."""
    rows = np.flatnonzero(results.people["user_id"] == user_id)
    if not len(rows):
        raise InputError(f"no user {user_id!r} in {results.folder}; the ids are in personal/people.csv")
    records = next(results.records([user_id]), None)
    if records is None:
        raise InputError(f"user {user_id!r} has no usable records, so there is nothing to draw")
    recovery = results.of_people(rows)
    return recovery, view_person(recovery, records)


def _frame(view: PersonView, recovery: Recovery, route: NDArray[Any]) -> tuple[Bounds, float]:
    """Bounds around the commute, or around all towers if there is none."""
    roads = recovery.roads
    towers = recovery.towers.iloc[view.trips["tower"]] if len(view.trips) else view.towers
    xy = roads.to_metres(towers["lon"], towers["lat"])
    if len(route):
        shortest = roads.junction_xy[roads.edges.source[view.shortest]]
        usual = np.quantile(xy, [0.02, 0.98], axis=0)  # a day trip must not shrink the commute to a dot
        xy = np.vstack([usual, shortest, roads.to_metres(*shapely.get_coordinates(route).T)])
    return bounds_around(xy, roads)


def bounds_around(xy: Floats, roads: Roads) -> tuple[Bounds, float]:
    """Bounds with a margin, between square and 5 by 3, and their height over their width."""
    size = np.ptp(xy, axis=0) * 1.15 + 800
    size = np.maximum(size, size[::-1] * [1.0, 0.6])
    west, south, east, north = roads.to_lonlat((xy.min(axis=0) + xy.max(axis=0)) / 2 + [-size / 2, size / 2]).ravel()
    return (west, south, east, north), size[1] / size[0]


def draw_roads(panels: list[Axes], roads: Roads, bounds: Bounds) -> None:
    low, high = roads.to_metres(bounds[::2], bounds[1::2])
    starts, margin = roads.point_offsets[:-1], (high - low) * 0.1
    inside = np.maximum.reduceat(roads.point_xy, starts) >= low - margin
    inside &= np.minimum.reduceat(roads.point_xy, starts) <= high + margin
    paths = paths_of(roads.lonlat_lines(roads.segment_lines(np.flatnonzero(inside.all(axis=1)))))
    for axes in panels:
        axes.add_collection(LineCollection(paths, colors=style.ROAD, linewidths=0.5, zorder=0))


def paths_of(lines: NDArray[Any]) -> list[Floats]:
    ends = np.cumsum(shapely.get_num_coordinates(lines))
    return np.split(shapely.get_coordinates(lines), ends)[:-1]


def _draw_towers(axes: Axes, towers: pd.DataFrame, largest: float, label: str = "") -> None:
    size = 8 + largest * np.sqrt(towers["records"] / towers["records"].max())
    axes.scatter(towers["lon"], towers["lat"], size, TOWER, edgecolors=style.INK, linewidths=0.3, zorder=4)
    axes.plot([], [], "o", color=TOWER, mec=style.INK, mew=0.3, label=label)


def _draw_trajectories(axes: Axes, view: PersonView) -> None:
    towers = view.towers
    leaders = towers[towers["leader"]].set_index("group")[["lon", "lat"]]
    spokes = np.stack([towers[["lon", "lat"]].to_numpy(), leaders.loc[towers["group"]].to_numpy()], axis=1)
    axes.add_collection(LineCollection(list(spokes), colors=TOWER, linewidths=1, zorder=3))
    _draw_towers(axes, towers, 140, "Tower, by records")
    axes.plot(*leaders.to_numpy().T, "o", mfc="none", mec=LEADER, mew=0.9, ms=11, zorder=5, label="Group leader")
    for number, (_, trip) in enumerate(view.trips.groupby("day")):
        label = "One day's trajectory" * (number == 0)
        axes.plot(*leaders.loc[trip["group"]].to_numpy().T, lw=1.2, alpha=0.75, zorder=2, label=label)
    axes.set_title(f"Towers, groups and {view.trips['day'].nunique()} daily trajectories to work")


def _draw_segments(axes: Axes, view: PersonView, roads: Roads) -> None:
    axes.set_title("Segments by frequency (width) and time of day (colour)")
    _draw_towers(axes, view.towers, 30)
    segments = view.segments.sort_values("frequency")
    if segments.empty:
        return
    paths = paths_of(roads.lonlat_lines(roads.segment_lines(segments["segment"].to_numpy())))
    widths = 1 + 8 * segments["frequency"] / segments["frequency"].max()
    drawn = LineCollection(
        paths, array=segments["hour"], cmap="plasma_r", linewidths=widths, capstyle="round", zorder=1
    )
    early, late = segments["hour"].quantile([0.03, 0.97])
    drawn.set_clim(early - 0.02, late + 0.02)
    axes.add_collection(drawn)
    clock = FuncFormatter(lambda hour, _: "{:02d}:{:02d}".format(*divmod(round(hour * 60) % 1440, 60)))
    axes.figure.colorbar(drawn, cax=axes.inset_axes((1.02, 0.2, 0.025, 0.6)), format=clock, ticks=MaxNLocator(5))


def _draw_routes(axes: Axes, view: PersonView, recovery: Recovery, route: NDArray[Any]) -> None:
    if len(view.shortest):
        outline = [patheffects.withStroke(linewidth=3.2, foreground=style.INK)]
        lonlat = recovery.roads.to_lonlat(recovery.roads.route_xy(view.shortest))
        axes.plot(*lonlat.T, color="white", lw=2, path_effects=outline, zorder=5, label="Shortest path")
    for path in paths_of(route):
        axes.plot(*path.T, color="black", lw=2, zorder=6, label=f"Recovered ({recovery.options.method})")


def _draw_ends(axes: Axes, person: "pd.Series[Any]") -> None:
    halo = [patheffects.withStroke(linewidth=3, foreground="white")]
    for end, marker in (("home", "^"), ("work", "s")):
        if pd.notna(person[f"{end}_lon"]):
            at = person[f"{end}_lon"], person[f"{end}_lat"]
            axes.plot(*at, marker, color=style.ACCENT, mec="white", ms=9, zorder=7)
            axes.annotate(
                end.title(), at, (8, 6), textcoords="offset points", path_effects=halo, weight="bold", zorder=8
            )
