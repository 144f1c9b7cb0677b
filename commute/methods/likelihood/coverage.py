"""Which tower serves where: the chance of a tower falls with distance and is shared among the towers nearby."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, vstack
from scipy.spatial import KDTree

from commute.arrays import Array
from commute.methods.graph import Graph

STEP_M = 120.0
CHUNK = 20_000  # pieces worked on at once
NEGLIGIBLE = 2e-3


@dataclass(frozen=True)
class Radio:
    """A tower at distance d has strength (1 + (d / core_m)²) ^ (-exponent / 2)."""

    exponent: float
    core_m: float
    reach_m: float  # unlisted towers compete like one more tower this far away
    concentration: float  # how closely the shares of a resting phone's towers follow their chances

    def strength(self, distance_m2: Array) -> Array:
        return np.exp(np.log1p(distance_m2 * self.core_m**-2) * (-self.exponent / 2))

    def total(self, distance_m2: Array) -> Array:
        """The strength of all towers together, from (points, neighbours) squared distances."""
        return np.asarray(self.strength(distance_m2).sum(axis=-1) + self.strength(np.array(self.reach_m**2)))


class Served(NamedTuple):
    """Tower `c` serves `share[offsets[c]:offsets[c + 1]]` of the records made on those pieces."""

    offsets: Array
    piece: Array
    share: Array


def with_powers(shares: csr_array, power: Array) -> Served:
    """Share out each piece's records again, among towers of these relative strengths."""
    scale = shares.sum(axis=1) / (shares @ power + 1e-12)
    matrix = shares.tocsc()
    share = matrix.data * scale[matrix.indices] * np.repeat(power, np.diff(matrix.indptr))
    return Served(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), share.astype(np.float32))


class Neighbours:
    """The towers nearest to every node and to points along every piece. No radio parameter changes these."""

    def __init__(self, graph: Graph, tower_xy: Array) -> None:
        self.towers = KDTree(tower_xy)
        some = tower_xy[np.unique(self.towers.query(graph.node_xy[:: len(graph.node_xy) // 2000 + 1])[1])]
        crowd = np.quantile(self.towers.query_ball_point(some, 700, return_length=True), 0.75)
        self.count = min(int(np.clip(crowd, 14, 56)), len(tower_xy))
        rank = min(7, len(tower_xy))
        self.spacing_m = np.clip(self.towers.query(tower_xy, [rank])[0][:, 0] / 1.35, 100, 5000)
        self.usual_spacing_m = float(np.median(self.spacing_m[self.towers.query(some)[1]]))
        self.point_xy, self.point_offsets = graph.points(STEP_M)
        self.point_m2, self.point_tower = self._near(self.point_xy)
        self.node_m2 = self._near(graph.node_xy)[0]

    def _near(self, xy: Array) -> tuple[Array, Array]:
        squared, tower = np.empty((len(xy), self.count), np.float32), np.empty((len(xy), self.count), np.int32)
        for start in range(0, len(xy), CHUNK):
            rows = slice(start, start + CHUNK)
            distance_m, tower[rows] = self.towers.query(xy[rows], np.arange(self.count) + 1)
            squared[rows] = distance_m**2
        return squared, tower

    def shares(self, radio: Radio) -> csr_array:
        """(pieces, towers) the mean chance of each tower along each piece, if all are equally strong."""
        starts = range(0, len(self.point_offsets) - 1, CHUNK)
        return vstack([self._shares(radio, self.point_offsets[start : start + CHUNK + 1]) for start in starts], "csr")

    def _shares(self, radio: Radio, offsets: Array) -> csr_array:
        rows, sizes = slice(offsets[0], offsets[-1]), np.diff(offsets)
        chance = radio.strength(self.point_m2[rows]) / radio.total(self.point_m2[rows])[:, None]
        kept = chance > NEGLIGIBLE
        share = (chance / np.repeat(sizes, sizes)[:, None])[kept]
        row_offsets = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])[offsets - offsets[0]]
        matrix = csr_array((share, self.point_tower[rows][kept], row_offsets), (len(sizes), self.towers.n))
        matrix.sum_duplicates()
        return matrix
