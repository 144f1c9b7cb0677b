"""The quickest ride between two stations, with its waits and changes."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from commute.arrays import Array
from commute.transit.network import ENDS, Transit
from hierembed.io.coordinates import LocalProjection

WALK_M_PER_S = 1.0  # as the crow flies
CHANGE_M = 400.0  # people walk this far between stations to change lines
PLATFORM_S = 90.0  # from the street, or from another line, to the platform
REMEMBERED = 2048  # origins whose rides are kept


class Ride(NamedTuple):
    """A journey by train from one station to another, with any changes."""

    hops: Array  # rows of `Transit.hops`, in order
    wait_s: Array  # before each hop: 0 if the rider stays on the train
    total_s: float


class Rail:
    """A rail network in metres. The search runs over one node for each station and one for each hop.

    Args:
        transit: The stations and the hops between them.
        plane: The projection of the roads.
    """

    def __init__(self, transit: Transit, plane: LocalProjection) -> None:
        stations, hops = transit.stations, transit.hops
        self.station_xy = np.column_stack(plane.to_metres(stations["lon"].to_numpy(), stations["lat"].to_numpy()))
        self.stations = KDTree(self.station_xy)
        self.lines = shapely.transform(hops.geometry.to_numpy(), plane.to_metres, interleaved=False)
        self.length_m, self.time_s = shapely.length(self.lines), hops["time_s"].to_numpy().clip(1)
        self.hop_stations = hops[ENDS].to_numpy()
        steps = self._steps(transit).groupby(ENDS, as_index=False).min()
        size = len(stations) + len(hops)
        self._graph = csr_array((steps["time_s"].clip(1), (steps["from_station"], steps["to_station"])), (size, size))
        self._search = lru_cache(REMEMBERED)(self._from)

    def _steps(self, transit: Transit) -> pd.DataFrame:
        """Boarding, staying on, alighting, and walking to another station. A hop's node stands for its departure."""
        hops = pd.DataFrame(transit.hops[["line", *ENDS, "wait_s"]])
        hops = hops.assign(time_s=self.time_s, node=len(self.station_xy) + np.arange(len(hops)))
        on = hops.merge(hops, left_on=["line", "to_station"], right_on=["line", "from_station"], suffixes=("", "_next"))
        one, other = self.stations.query_pairs(CHANGE_M, output_type="ndarray").T
        walk_s = np.hypot(*(self.station_xy[one] - self.station_xy[other]).T) / WALK_M_PER_S
        columns = [
            (hops["from_station"], hops["node"], hops["wait_s"] + PLATFORM_S),
            (on["node"], on["node_next"], on["time_s"]),
            (hops["node"], hops["to_station"], hops["time_s"]),
            (one, other, walk_s),
            (other, one, walk_s),
        ]
        tables = [pd.DataFrame(dict(zip([*ENDS, "time_s"], each, strict=True))) for each in columns]
        return pd.concat([*tables, transit.transfers])

    def _from(self, station: int) -> tuple[Array, Array]:
        return dijkstra(self._graph, indices=station, return_predecessors=True)  # type: ignore[no-any-return]

    def ride(self, board: int, alight: int) -> Ride | None:
        """Find the quickest ride between two stations.

        Args:
            board: The row of the first station.
            alight: The row of the last.

        Returns:
            The ride, or None if there is none or the quickest way starts or ends with a walk to another station.
        """
        (time_s, before), stations = self._search(board), len(self.station_xy)
        nodes, node = [], alight
        while (node := before[node]) >= 0:
            if node >= stations:
                nodes.append(node)
        hops = np.array(nodes[::-1], np.int64) - stations
        if not nodes or self.hop_stations[hops[0], 0] != board or self.hop_stations[hops[-1], 1] != alight:
            return None
        leaves_s = time_s[stations + hops]
        wait_s = leaves_s - np.concatenate([[0], leaves_s + self.time_s[hops]])[:-1]
        return Ride(hops, wait_s.clip(0), float(time_s[alight]))
