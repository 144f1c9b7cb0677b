"""Rail as an explanation of the records: a walk to a station, the quickest ride, and a walk from another."""

from dataclasses import dataclass
from itertools import product

import numpy as np
import shapely
from scipy.special import logsumexp, softmax

from commute.arrays import Array, owners, spans
from commute.methods.likelihood.coverage import STEP_M, Cells, Radio, mean_shares
from commute.methods.likelihood.evidence import Evidence, log_likelihoods
from commute.methods.rail import WALK_M_PER_S, Rail, Ride

STATIONS, LONGEST_WALK_M = 4, 3000.0  # the stations tried at each end
USUAL_WALK_M = 1000.0  # few people ride whose nearest station is much farther than this
CHOICE_S = 240.0  # a way that takes this much longer is chosen e times less often
WALK_POINTS = 6


@dataclass(frozen=True, eq=False)
class Rides:
    """The ways that one person could go by rail, and the chance of each."""

    ways: list[Ride]
    chance: Array
    walk_s: Array  # (ways, 2) to and from the stations
    served_s: Array  # (ways, 3, towers) the time under each tower on the first walk, the ride and the last walk
    log_chance: float  # of the records, over all ways

    @property
    def total_s(self) -> Array:
        """The time of each way, with its walks."""
        return np.asarray(self.walk_s.sum(axis=1) + [way.total_s for way in self.ways])


class Riding:
    """A rail network, and which cells serve its tracks and stations.

    Args:
        rail: The rail network.
        cells: The antennas.
        neighbours: How many cells compete for each point.
        radio: How a cell's strength falls with distance and angle.
        power: The relative strength of each cell.
    """

    def __init__(self, rail: Rail, cells: Cells, neighbours: int, radio: Radio, power: Array) -> None:
        self.rail, self.cells, self.neighbours, self.radio, self.power = rail, cells, neighbours, radio, power
        counts = np.ceil(rail.length_m / STEP_M).astype(np.int64).clip(1, 200)
        rank, offsets = spans(np.zeros_like(counts), counts)
        hop = owners(offsets)
        points = shapely.line_interpolate_point(rail.lines[hop], (rank + 0.5) / counts[hop], normalized=True)
        xy = np.concatenate([shapely.get_coordinates(points), rail.station_xy])
        offsets = np.concatenate([offsets, offsets[-1] + 1 + np.arange(len(rail.station_xy))])
        self._shares = mean_shares(radio, *cells.nearest(xy, neighbours), offsets, cells).tocsc()

    def weigh(self, ends_xy: Array, towers: Array, evidence: Evidence) -> Rides | None:
        """Find the rides between two places, and weigh them by the records.

        Args:
            ends_xy: The (2, 2) positions of the places.
            towers: The row in the tower table of each of the evidence's towers.
            evidence: The records made on the way.

        Returns:
            The rides, or None if no two stations serve the places.
        """
        rail = self.rail
        away_m, stations = rail.stations.query(ends_xy, np.arange(STATIONS) + 1, distance_upper_bound=LONGEST_WALK_M)
        apart_m, pairs, ways = np.hypot(*(ends_xy[0] - ends_xy[1])), [], []
        for first, last in product(*(np.flatnonzero(np.isfinite(row)) for row in away_m)):
            if away_m[0, first] + away_m[1, last] < apart_m and (
                way := rail.ride(stations[0, first], stations[1, last])
            ):
                pairs.append((first, last))
                ways.append(way)
        if not ways:
            return None
        walk_s, ends = away_m[[0, 1], pairs] / WALK_M_PER_S, np.array([0, 1])
        served_s = np.empty((len(ways), 3, len(towers)))
        served_s[:, ::2] = self._on_walks(ends_xy, stations, towers)[ends, pairs] * walk_s[..., None]
        shares = self._shares[:, towers].toarray()
        for row, way in enumerate(ways):
            platforms = len(rail.time_s) + rail.hop_stations[way.hops, 0]
            served_s[row, 1] = rail.time_s[way.hops] @ shares[way.hops] + way.wait_s @ shares[platforms]
        served_s *= self.power[towers]
        total_s = walk_s.sum(axis=1) + [way.total_s for way in ways]
        log = -total_s / CHOICE_S
        log += log_likelihoods(evidence, served_s.sum(axis=1), total_s) - logsumexp(log)
        reach = -np.log1p((walk_s.min(axis=0) * WALK_M_PER_S / USUAL_WALK_M) ** 4).sum()
        return Rides(ways, softmax(log), walk_s, served_s, float(logsumexp(log) + reach))

    def _on_walks(self, ends_xy: Array, stations: Array, towers: Array) -> Array:
        """(2, stations, towers) each tower's mean chance on the straight line from each end to each station."""
        station_xy = self.rail.station_xy[stations.clip(max=len(self.rail.station_xy) - 1)]
        along = ((np.arange(WALK_POINTS) + 0.5) / WALK_POINTS)[:, None]
        xy = (ends_xy[:, None, None] * (1 - along) + station_xy[:, :, None] * along).reshape(-1, 2)
        total = self.radio.total(self.cells.nearest(xy, self.neighbours)[1])
        chance = self.radio.strength(self.cells.sight(xy, towers[None])) / total[:, None]
        return np.asarray(chance.reshape(*stations.shape, WALK_POINTS, len(towers)).mean(axis=2))

    def overlaps(self, rides: Rides, best: int) -> float:
        """Return the expected F1 of one ride against the true one.

        Args:
            rides: From `weigh`.
            best: The number of the ride among them.
        """
        length_m, own = self.rail.length_m, rides.ways[best].hops
        shared = [length_m[np.intersect1d(own, way.hops)].sum() for way in rides.ways]
        both = [length_m[own].sum() + length_m[way.hops].sum() + 1e-9 for way in rides.ways]
        return float(rides.chance @ (2 * np.array(shared) / both))
