"""The picture of one person: the evidence of the method that was used, beside its route."""

import os
from typing import Any

import numpy as np
import pandas as pd
import shapely
from matplotlib import patheffects
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator

from commute.analysis.person_view import PaperView, view_evidence, view_paper
from commute.analysis.plots import bounds_around, draw_roads, paths_of, save_figure
from commute.arrays import Array
from commute.recovery.tables import Recovery
from commute.results.folder import Folder, Results, load_results
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.maps import style

TOWER, LEADER, EVENING, RESTING, ALTERNATIVE = "#f2b705", "#1a5c9e", "#7fb8e6", "#bdbdbd", "#b9a3e3"
PANEL_IN = 5.5


def plot_person(results: Folder | Results, user_id: str, path: str | os.PathLike[str] | None = None) -> Figure:
    """Draw one person's evidence beside their route. The picture is as personal as the records.

    For the default method these are the cells seen at rest and on the way, and the confidence of each stretch of the
    route with the roads that the person may take instead. For the other methods they are the paper's two views: the
    tower groups with each day's trajectory, and the road segments by frequency.

    Args:
        results: A folder written by `commute recover`.
        user_id: The person.
        path: Where to save the picture, as .png, .svg, .pdf or .jpg.

    Returns:
        The Matplotlib figure.

    Raises:
        InputError: if the folder does not hold this person's records.
    """
    results, user_id = load_results(results), str(user_id)
    recovery, records = _look_up(results, user_id)
    person, route = recovery.people.iloc[0], recovery.roads.lonlat_lines(recovery.lines())
    view = (
        view_evidence(recovery, records) if recovery.options.method == "likelihood" else view_paper(recovery, records)
    )
    bounds, height = bounds_around(_shown_xy(view, recovery), recovery.roads)
    with style.new_figure(2 * PANEL_IN + 0.9, PANEL_IN * height + 1.0) as figure:
        panels = figure.subplots(1, 2)
        draw_roads(list(panels), recovery.roads, bounds)
        if isinstance(view, PaperView):
            _draw_trajectories(panels[0], view)
            _draw_segments(panels[1], view, recovery.roads)
            _draw_routes(panels[1], view, recovery, route)
        else:
            _draw_evidence(panels[0], view, route)
            _draw_confidence(panels[1], recovery)
        for axes in panels:
            _draw_ends(axes, person)
            style.finish_map(axes, bounds, results.run["credit"])
            if axes.get_legend_handles_labels()[0]:
                axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, fontsize=8, columnspacing=1.2)
        title = f"Person {user_id}{_outcome(person)}" + " (simulated data)" * results.run["simulated"]
        figure.suptitle(title, x=0.005, ha="left", weight="bold")
        save_figure(figure, path)
    return figure


def _look_up(results: Results, user_id: str) -> tuple[Recovery, pd.DataFrame]:
    """The recovery of this person alone, and their records."""
    rows = np.flatnonzero(results.people["user_id"] == user_id)
    if not len(rows):
        raise InputError(f"no user {user_id!r} in {results.folder}; the ids are in personal/people.csv")
    records = next(results.records([user_id]), None)
    if records is None:
        raise InputError(f"user {user_id!r} has no usable records, so there is nothing to draw")
    return results.of_people(rows), records


def _outcome(person: "pd.Series[Any]") -> str:
    if person["status"] != "ok":
        return f": no route ({person['status'].replace('_', ' ')})"
    if pd.isna(person.get("mode_probability")):
        return ""
    return (
        f": {person['mode']} (probability {person['mode_probability']:.2f}), leaves at {_clock(person['departure_h'])} "
        f"and takes {person['duration_min']:.0f} ± {person['duration_sd_min']:.0f} min"
    )


def _clock(hour: float, _position: object = None) -> str:
    return "{:02d}:{:02d}".format(*divmod(round(hour * 60) % 1440, 60))


def _shown_xy(view: PaperView | pd.DataFrame, recovery: Recovery) -> Array:
    """The points that the picture must hold: those of the commute, or all towers if there is none."""
    if isinstance(view, PaperView):
        towers = recovery.towers.iloc[view.trips["tower"]] if len(view.trips) else view.towers
    else:
        towers = view[view["to_work"] > 0.5] if (view["to_work"] > 0.5).any() else view
    roads = recovery.roads
    xy = roads.to_metres(towers["lon"], towers["lat"])
    if recovery.routes.empty:
        return xy
    usual = np.quantile(xy, [0.02, 0.98], axis=0)  # a day trip must not shrink the commute to a dot
    ends = roads.to_metres(
        *recovery.people[["home_lon", "home_lat", "work_lon", "work_lat"]].to_numpy().reshape(2, 2).T
    )
    shortest = roads.junction_xy[roads.edges.source[view.shortest]] if isinstance(view, PaperView) else usual
    return np.vstack([usual, ends, shortest, shapely.get_coordinates(recovery.lines())])


def _draw_evidence(axes: Axes, cells: pd.DataFrame, route: Array) -> None:
    axes.set_title("Cells, by their number of records")
    for path in paths_of(route):
        axes.plot(*path.T, color=style.INK, lw=1, zorder=1, label="Route")
    kinds = {
        "resting": (RESTING, "At rest"),
        "to_home": (EVENING, "On the way home"),
        "to_work": (TOWER, "On the way to work"),
    }
    for column, (colour, label) in kinds.items():
        seen = cells[cells[column] > 0]
        size = (
            150 * np.sqrt(seen[column] / seen[column].max())
            if column == "resting"
            else 22 * seen[column].clip(upper=12)
        )
        axes.scatter(seen["lon"], seen["lat"], size, colour, edgecolors=style.INK, linewidths=0.3, alpha=0.85, zorder=3)
        axes.plot([], [], "o", color=colour, mec=style.INK, mew=0.3, label=label)


def _draw_confidence(axes: Axes, recovery: Recovery) -> None:
    usual, roads = recovery.routes_of_kind("to_work"), recovery.roads
    if usual.empty:
        return
    axes.set_title(f"Route to work, with confidence {usual['confidence'].iloc[0]:.2f}")
    edges, others, rides = (
        table[table["route"] == usual.index[0]]
        for table in (recovery.route_edges, recovery.alternatives, recovery.rides)
    )
    if len(others):
        lines = roads.lonlat_lines(roads.segment_lines(roads.edges.segment[others["edge"]]))
        axes.add_collection(LineCollection(paths_of(lines), colors=ALTERNATIVE, lw=0.6 + 7 * others["use"], zorder=1))
        axes.plot([], [], color=ALTERNATIVE, lw=2.5, label="Possible instead (wider if likelier)")
    if len(edges):
        start_m, end_m = np.zeros(len(edges)), np.full(len(edges), np.inf)
        start_m[0], end_m[-1] = usual[["start_m", "end_m"]].iloc[0]
        lines = roads.lonlat_lines(
            roads.route_lines(edges["edge"].to_numpy(), np.arange(len(edges) + 1), start_m, end_m)
        )
        drawn = LineCollection(paths_of(lines), array=edges["confidence"], cmap="viridis_r", clim=(0, 1), zorder=4)
        axes.add_collection(drawn).set(linewidth=4, capstyle="round")
        label = "Chance that the true route is within 50 m"
        axes.figure.colorbar(drawn, cax=axes.inset_axes((1.02, 0.2, 0.025, 0.6)), label=label)
    if len(rides) and roads.transit is not None:
        hops = roads.transit.hops.iloc[rides["hop"]]
        label = f"Rail: {', '.join(hops['line'].unique())}"
        axes.add_collection(LineCollection(paths_of(hops.geometry.to_numpy()), colors=LEADER, lw=3, label=label))
        stations = roads.transit.stations.iloc[np.unique(hops[["from_station", "to_station"]])]
        axes.plot(stations["lon"], stations["lat"], "o", color="white", mec=LEADER, ms=5, zorder=5)
    for path in paths_of(roads.lonlat_lines(recovery.lines("second"))):
        axes.plot(*path.T, "--", color=style.INK, lw=1.2, zorder=3, label="Second route")


def _draw_towers(axes: Axes, towers: pd.DataFrame, largest: float, label: str = "") -> None:
    size = 8 + largest * np.sqrt(towers["records"] / towers["records"].max())
    axes.scatter(towers["lon"], towers["lat"], size, TOWER, edgecolors=style.INK, linewidths=0.3, zorder=4)
    axes.plot([], [], "o", color=TOWER, mec=style.INK, mew=0.3, label=label)


def _draw_trajectories(axes: Axes, view: PaperView) -> None:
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


def _draw_segments(axes: Axes, view: PaperView, roads: Roads) -> None:
    _draw_towers(axes, view.towers, 30)
    segments = view.segments.sort_values("frequency")
    if segments.empty:
        return
    axes.set_title("Segments by frequency (width) and time of day (colour)")
    paths = paths_of(roads.lonlat_lines(roads.segment_lines(segments["segment"].to_numpy())))
    widths = 1 + 8 * segments["frequency"] / segments["frequency"].max()
    drawn = LineCollection(
        paths, array=segments["hour"], cmap="plasma_r", linewidths=widths, capstyle="round", zorder=1
    )
    early, late = segments["hour"].quantile([0.03, 0.97])
    drawn.set_clim(early - 0.02, late + 0.02)
    axes.add_collection(drawn)
    clock = FuncFormatter(_clock)
    axes.figure.colorbar(drawn, cax=axes.inset_axes((1.02, 0.2, 0.025, 0.6)), format=clock, ticks=MaxNLocator(5))


def _draw_routes(axes: Axes, view: PaperView, recovery: Recovery, route: Array) -> None:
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
