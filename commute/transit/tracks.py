"""Find the hops of a line from its drawn tracks and its stations, where no timetable lists them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra
from scipy.spatial import KDTree

from commute.arrays import Array, Floats, Ints
from commute.transit.network import ENDS, Transit, same_station
from hierembed.io.coordinates import LocalProjection

STEP_M = 25  # tracks get a point at least this often
REACH_M = 150  # a station is on a line that passes this near
WIDTH_M = 50  # and on every track that passes at most this much farther away than the nearest
GAP_M = 10  # a track that ends this near another joins it
SIMPLIFY_M = 1  # how far a hop's line may stray from its track
REVERSAL = -0.7  # the cosine of the sharpest bend that a train takes without changing ends


class Service(NamedTuple):
    """What is assumed of a kind of railway that has no timetable."""

    speed_kmh: float  # between stations
    stop_s: float  # lost at each, with braking and starting
    wait_s: float


SERVICES = {
    "subway": Service(55, 40, 150),
    "light_rail": Service(45, 35, 240),
    "monorail": Service(45, 35, 240),
    "tram": Service(25, 25, 240),
    "funicular": Service(15, 30, 300),
    "train": Service(70, 60, 450),
}


def line_network(name: str, kind: str, tracks: Array, stops: pd.DataFrame) -> Transit:
    """Join each station to those that a train reaches next, in both directions.

    Args:
        name: of the line.
        kind: one of `SERVICES`.
        tracks: WGS84 lines, in any order and direction. They may branch, loop or run side by side.
        stops: `name`, `lon` and `lat`. Those that are not on the tracks are ignored.

    Returns:
        The line's stations and hops, with the times that are assumed for its kind.
    """
    tracks = tracks[shapely.length(tracks) > 0]
    if not len(tracks) or len(stops) < 2:
        return Transit.of()
    plane = LocalProjection.around(*shapely.get_coordinates(tracks).T)
    xy, steps = _graph(shapely.transform(tracks, plane.to_metres, interleaved=False))
    stations = stops.groupby(same_station(stops)).agg({"name": "max", "lon": "mean", "lat": "mean"})
    station_xy = np.column_stack(plane.to_metres(stations["lon"], stations["lat"]))
    if not (paths := _neighbours(xy, steps, station_xy)):
        return Transit.of()
    courses = [np.vstack([station_xy[start], xy[path], station_xy[end]]) for (start, end), path in paths.items()]
    lines = shapely.linestrings(np.vstack(courses), indices=np.repeat(range(len(paths)), list(map(len, courses))))
    lines, service = shapely.simplify(lines, SIMPLIFY_M), SERVICES[kind]
    hops = pd.DataFrame(list(paths), columns=ENDS).assign(
        line=name,
        time_s=np.round(shapely.length(lines) / service.speed_kmh * 3.6 + service.stop_s),
        wait_s=service.wait_s,
        geometry=shapely.transform(lines, plane.to_degrees, interleaved=False),
    )
    back = hops.rename(columns=dict(zip(ENDS, ENDS[::-1], strict=True)))
    return Transit.of(stations, pd.concat([hops, back.assign(geometry=shapely.reverse(hops["geometry"].to_numpy()))]))


def _graph(tracks: Array) -> tuple[Floats, Ints]:
    """The distinct points of the tracks, and (steps, 2) the pairs of them that track joins, each way round."""
    points, line = shapely.get_coordinates(shapely.segmentize(tracks, STEP_M), return_index=True)
    xy, point = np.unique(points.round(2), axis=0, return_inverse=True)
    steps = np.column_stack([point[:-1], point[1:]])[(line[:-1] == line[1:]) & (point[:-1] != point[1:])]
    loose = np.flatnonzero(np.bincount(steps.ravel(), minlength=len(xy)) == 1)
    near = KDTree(xy).query_ball_point(xy[loose], np.hypot(GAP_M, STEP_M / 2))
    joins = np.array(
        [(end, other) for end, others in zip(loose, near, strict=True) for other in others if other != end]
    )
    steps = np.concatenate([steps, joins.reshape(-1, 2).astype(steps.dtype)])
    return xy, np.concatenate([steps, steps[:, ::-1]])


def _neighbours(xy: Floats, steps: Ints, station_xy: Floats) -> dict[tuple[int, int], list[int]]:
    """For each pair of stations with no other between them, the points of the shortest way from one to the other."""
    nearest_m = KDTree(xy).query(station_xy, distance_upper_bound=REACH_M)[0]
    if not len(served := np.flatnonzero(np.isfinite(nearest_m))):
        return {}
    away_m, closest = KDTree(station_xy[served]).query(xy)
    station = np.where(away_m <= nearest_m[served][closest] + WIDTH_M, served[closest], -1)
    shortest: dict[tuple[int, int], list[int]] = {}
    for _, start, end, path in sorted(_ways_between(xy, steps, station)):
        shortest.setdefault((start, end), path)
    return {pair: path for pair, path in shortest.items() if not _reverses(xy[path])}


def _ways_between(xy: Floats, steps: Ints, station: Ints) -> Iterator[tuple[float, int, int, list[int]]]:
    """The length, the two stations and the points of the shortest ways through each *section* of open track.

    `station` is the one that each point lies in, or -1. The stations cut the tracks into sections. A station has a
    *gate* to each section beside it, which is one node to leave from and another to arrive at, so no way runs through.
    """
    inside, points = station >= 0, len(xy)
    open_track = steps[~inside[steps].any(axis=1)].T
    section = connected_components(csr_array((np.ones(open_track.shape[1]), open_track), (points, points)))[1]
    ends = steps[~inside[steps[:, 0]] | (station[steps[:, 0]] != station[steps[:, 1]])]
    length_m, at_gate = np.hypot(*(xy[ends[:, 0]] - xy[ends[:, 1]]).T), inside[ends]
    own_section = section[np.where(at_gate[:, 0], ends[:, 1], ends[:, 0])]
    row, side = np.nonzero(at_gate)
    gates, gate = np.unique(np.column_stack([own_section[row], station[ends[at_gate]]]), axis=0, return_inverse=True)
    leave, arrive, size = points, points + len(gates), points + 2 * len(gates)
    ends[at_gate] = np.where(side, arrive, leave) + gate
    links = pd.Series(length_m).groupby(list(ends.T)).min().reset_index().to_numpy().T
    graph = csr_array((links[2], links[:2].astype(int)), (size, size))
    turn = np.arange(len(gates)) - gates[:, 0].searchsorted(gates[:, 0])
    for each in np.unique(turn):  # one search serves a gate of every section, since the sections do not touch
        starts = leave + np.flatnonzero(turn == each)
        away_m, before, origin = dijkstra(graph, indices=starts, return_predecessors=True, min_only=True)
        for node in arrive + np.flatnonzero(before[arrive:] >= 0):
            if (start := gates[origin[node] - leave, 1]) < (end := gates[node - arrive, 1]):
                path = [before[node]]
                while path[-1] < leave:
                    path.append(before[path[-1]])
                yield away_m[node], start, end, path[-2::-1]


def _reverses(xy: Floats) -> bool:
    """Whether a path doubles back, as from one branch of a line into the other."""
    heading = (xy[2:] - xy[:-2]) @ [1, 1j]
    return bool((np.cos(np.angle(heading[2:]) - np.angle(heading[:-2])) < REVERSAL).any())
