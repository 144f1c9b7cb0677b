"""Find the hops of a line from its drawn tracks and its stations, where no timetable lists them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from commute.arrays import Array, Floats, Ints
from commute.transit.network import Transit, same_station
from hierembed.io.coordinates import LocalProjection

STEP_M = 25  # tracks get a point at least this often
REACH_M = 150  # a station is on a line that passes this near
WIDTH_M = 50  # and on every track that passes at most this much farther away than the nearest
GAP_M = 10  # a track that ends this near another joins it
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
    """
    tracks = tracks[shapely.length(tracks) > 0]
    if not len(tracks) or len(stops) < 2:
        return Transit.of()
    plane = LocalProjection.around(*shapely.get_coordinates(tracks).T)
    xy, steps = _graph(shapely.transform(tracks, plane.to_metres, interleaved=False))
    stations = stops.groupby(same_station(stops)).agg({"name": "max", "lon": "mean", "lat": "mean"})
    station_xy = np.column_stack(plane.to_metres(stations["lon"], stations["lat"]))
    service, hops = SERVICES[kind], []
    for start, end, path in _neighbours(xy, steps, station_xy):
        line = shapely.linestrings([station_xy[start], *xy[path], station_xy[end]]).simplify(1)
        time_s = round(line.length / service.speed_kmh * 3.6 + service.stop_s)
        line = shapely.transform(line, plane.to_degrees, interleaved=False)
        hops += [(name, start, end, time_s, service.wait_s, line)]
        hops += [(name, end, start, time_s, service.wait_s, line.reverse())]
    return Transit.of(stations, hops)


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
    return xy, np.unique(np.concatenate([steps, steps[:, ::-1]]), axis=0)


def _neighbours(xy: Floats, steps: Ints, station_xy: Floats) -> Iterator[tuple[int, int, Ints]]:
    """Each pair of stations with no other between them, and the points of the shortest way from one to the other."""
    nearest_m = KDTree(xy).query(station_xy, distance_upper_bound=REACH_M)[0]
    if not len(served := np.flatnonzero(np.isfinite(nearest_m))):
        return
    away_m, closest = KDTree(station_xy[served]).query(xy)
    inside = away_m <= nearest_m[served][closest] + WIDTH_M
    # The points in a station become two nodes, one to leave from and one to arrive at, so that no path runs through.
    leave, arrive = len(xy), len(xy) + len(served)
    a, b = steps[~inside[steps].all(axis=1) | (closest[steps[:, 0]] != closest[steps[:, 1]])].T
    table = pd.DataFrame({"m": np.hypot(*(xy[a] - xy[b]).T)})
    table["a"], table["b"] = np.where(inside[a], leave + closest[a], a), np.where(inside[b], arrive + closest[b], b)
    table = table.groupby(["a", "b"], as_index=False).min()
    graph = csr_array((table["m"], (table["a"], table["b"])), (arrive + len(served),) * 2)
    for start in range(len(served)):
        before = dijkstra(graph, indices=leave + start, return_predecessors=True)[1]
        for end in np.flatnonzero(before[arrive:] >= 0):
            path = [before[arrive + end]]
            while path[-1] != leave + start:
                path.append(before[path[-1]])
            if end > start and not _reverses(xy[path[:-1]]):
                yield served[start], served[end], np.array(path[-2::-1], np.int64)


def _reverses(xy: Floats) -> bool:
    """Whether a path doubles back, as from one branch of a line into the other."""
    heading = (xy[2:] - xy[:-2]) @ [1, 1j]
    return bool((np.cos(np.angle(heading[2:]) - np.angle(heading[:-2])) < REVERSAL).any())
