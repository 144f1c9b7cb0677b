"""Which cell serves where.

A cell's strength falls with distance and, for a sector antenna, with the angle from its azimuth. Its chance of serving
a phone is its share of the strength of all cells nearby.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, vstack
from scipy.spatial import KDTree

from commute.arrays import Array
from commute.methods.graph import Graph
from hierembed.parallel.compiled import compiled

STEP_M = 120.0
CHUNK = 20_000  # pieces worked on at once
NEGLIGIBLE = 2e-3
USUAL_BEAM = 65.0  # degrees between the half-power directions, where the table gives no width
WIDEST_BEAM = 300.0  # a wider one is taken to serve all round
ALL_ROUND = 0.6  # how far off the beam every point counts for an antenna without one, whose gain is lower
UNDER_MAST_M = 50.0  # this near the mast, the direction hardly matters
AHEAD = 0.25  # the middle of a sector's area lies this many mast spacings along its azimuth


@dataclass(frozen=True)
class Radio:
    """At distance d, b beam widths off its azimuth, a cell has strength (1 + (d / core_m)²) ^ (-exponent / 2) /
    exp(directivity × b²)."""

    exponent: float
    core_m: float
    reach_m: float  # unlisted towers compete like one more tower this far away
    concentration: float  # how closely the shares of a resting phone's towers follow their chances
    directivity: float = 0.0
    behind: float = 1.8  # b² counts up to this: about 22 dB for a real antenna

    def strength(self, sight: Array) -> Array:
        """Return the (points, cells) strength of some cells at some points.

        Args:
            sight: From `Cells.sight`.
        """
        log = np.log(1 + sight[0] * self.core_m**-2)
        log *= -self.exponent / 2
        if len(sight) > 1:
            log -= self.directivity * np.minimum(sight[1], self.behind)
        return np.asarray(np.exp(log, out=log))

    def total(self, sight: Array) -> Array:
        """Return the strength of all cells together at some points, the unlisted ones included.

        Args:
            sight: From `Cells.nearest`.
        """
        unlisted = (1 + (self.reach_m / self.core_m) ** 2) ** (-self.exponent / 2)
        return np.asarray(np.einsum("...c->...", self.strength(sight)) + unlisted)


class Cells:
    """The antennas of a tower table: where they stand, which way they face, and how far apart they are.

    Args:
        xy: Their positions in metres.
        towers: The table, with `azimuth` and `beam_width` if there are sectors.
    """

    def __init__(self, xy: Array, towers: pd.DataFrame) -> None:
        self.xy, self.tree = xy, KDTree(xy)
        masts, mast = np.unique(xy @ [1, 1j], return_inverse=True)
        mast_xy = np.column_stack([masts.real, masts.imag])
        self.per_mast = min(len(xy) / len(masts), 3.0)
        seventh_m = KDTree(mast_xy).query(mast_xy, [min(7, len(masts))])[0][:, 0]
        self.spacing_m = np.clip(seventh_m / 1.35, 100, 5000)[mast]
        azimuth, width = towers.reindex(columns=["azimuth", "beam_width"]).to_numpy(float).T
        width = np.where(width > 0, width, USUAL_BEAM)
        sector = np.isfinite(azimuth) & (width < WIDEST_BEAM)
        facing = np.nan_to_num(np.column_stack([np.sin(np.radians(azimuth)), np.cos(np.radians(azimuth))]))
        self.has_sectors, facing = bool(sector.any()), facing * sector[:, None]
        self.middle_xy = xy + AHEAD * self.spacing_m.clip(max=1500)[:, None] * facing
        self._antennas = np.column_stack([xy, facing, sector / np.radians(width) ** 2])

    def sight(self, xy: Array, cells: Array) -> Array:
        """Find how some points lie to some cells, which is all that a `Radio` needs to know.

        Args:
            xy: The points.
            cells: A row of cells for each point, or one row for all.

        Returns:
            An array (1 or 2, points, cells) of the squared distances and, if there are sectors, the squared number of
            beam widths off the azimuth.
        """
        return _sight(np.ascontiguousarray(xy), cells.astype(np.int64), self._antennas, self.has_sectors)

    def nearest(self, xy: Array, count: int) -> tuple[Array, Array]:
        """Find the cells nearest to some points.

        Args:
            xy: The points.
            count: How many cells each gets.

        Returns:
            The (points, count) cells, and their `sight`.
        """
        cells = np.empty((len(xy), count), np.int32)
        sight = np.empty((1 + self.has_sectors, *cells.shape), np.float32)
        for start in range(0, len(xy), CHUNK):
            rows = slice(start, start + CHUNK)
            cells[rows] = self.tree.query(xy[rows], np.arange(count) + 1)[1]
            sight[:, rows] = self.sight(xy[rows], cells[rows])
        return cells, sight


@compiled
def _sight(xy: Array, cells: Array, antennas: Array, has_sectors: bool) -> Array:
    sight = np.empty((1 + has_sectors, len(xy), cells.shape[1]), np.float32)
    for point in range(len(xy)):
        for slot, cell in enumerate(cells[min(point, len(cells) - 1)]):
            east, north = xy[point, 0] - antennas[cell, 0], xy[point, 1] - antennas[cell, 1]
            sight[0, point, slot] = apart_m2 = east * east + north * north + 1e-6
            if has_sectors:
                cosine = (east * antennas[cell, 2] + north * antennas[cell, 3]) / np.sqrt(apart_m2)
                off = 2 * (1 - cosine) * antennas[cell, 4] if antennas[cell, 4] else ALL_ROUND
                sight[1, point, slot] = ALL_ROUND + (off - ALL_ROUND) * apart_m2 / (apart_m2 + UNDER_MAST_M**2)
    return sight


class Served(NamedTuple):
    """Tower `c` serves `share[offsets[c]:offsets[c + 1]]` of the records made on those pieces."""

    offsets: Array
    piece: Array
    share: Array


def with_powers(shares: csr_array, power: Array) -> Served:
    """Share out each piece's records among towers of unequal strength.

    Args:
        shares: From `Neighbours.shares`.
        power: The relative strength of each cell.

    Returns:
        The share of each piece's records that each tower serves.
    """
    scale = shares.sum(axis=1) / (shares @ power + 1e-12)
    matrix = shares.tocsc()
    share = matrix.data * scale[matrix.indices] * np.repeat(power, np.diff(matrix.indptr))
    return Served(matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32), share.astype(np.float32))


class Neighbours:
    """The cells nearest to every node and to points along every piece. No radio parameter changes these.

    Args:
        graph: The roads.
        cells: The antennas.
    """

    def __init__(self, graph: Graph, cells: Cells) -> None:
        self.cells = cells
        some = np.unique(cells.tree.query(graph.node_xy[:: len(graph.node_xy) // 2000 + 1])[1])
        crowd = np.quantile(cells.tree.query_ball_point(cells.xy[some], 700, return_length=True), 0.75)
        self.count = min(int(np.clip(crowd, 14 * cells.per_mast, 56)), len(cells.xy))
        self.usual_spacing_m = float(np.median(cells.spacing_m[some]))
        self.point_xy, self.point_offsets = graph.points(STEP_M)
        self.point_tower, self.point_sight = cells.nearest(self.point_xy, self.count)
        self.node_sight = cells.nearest(graph.node_xy, self.count)[1]

    def shares(self, radio: Radio) -> csr_array:
        """Return the (pieces, towers) mean chance of each tower along each piece, if all are equally strong.

        Args:
            radio: How a cell's strength falls with distance and angle.
        """
        starts = range(0, len(self.point_offsets) - 1, CHUNK)
        return vstack([self._shares(radio, self.point_offsets[start : start + CHUNK + 1]) for start in starts], "csr")

    def _shares(self, radio: Radio, offsets: Array) -> csr_array:
        rows = slice(offsets[0], offsets[-1])
        return mean_shares(radio, self.point_tower[rows], self.point_sight[:, rows], offsets - offsets[0], self.cells)


def mean_shares(radio: Radio, tower: Array, sight: Array, offsets: Array, cells: Cells) -> csr_array:
    """Return the (runs, towers) mean chance of each tower over each run of points.

    Args:
        radio: How a cell's strength falls with distance and angle.
        tower: The nearest cells of each point, from `Cells.nearest`.
        sight: Their sight.
        offsets: Where each run starts among the points.
        cells: The antennas.
    """
    chance, sizes = radio.strength(sight) / radio.total(sight)[:, None], np.diff(offsets)
    kept = chance > NEGLIGIBLE
    share = (chance / np.repeat(sizes, sizes)[:, None])[kept]
    row_offsets = np.concatenate([[0], np.cumsum(kept.sum(axis=1))])[offsets]
    matrix = csr_array((share, tower[kept], row_offsets), (len(sizes), len(cells.xy)))
    matrix.sum_duplicates()
    return matrix
