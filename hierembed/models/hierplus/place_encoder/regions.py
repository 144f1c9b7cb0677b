"""Sums over the regions around each place. They need only positions, so they work for places of any shape."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.spatial import KDTree

Table = NDArray[np.float32]  # [places, columns]

_REACH = 2.5  # of a radius: anything further would weigh under 5%
_BITS = 21  # of each coordinate in a cube's key


class Clusters(NamedTuple):
    """Points gathered into cubes, so that a wide region costs no more to sum over than a narrow one.

    Attributes:
        of_point: The cluster of each point.
        members: [clusters, points]: 1 where the point is in the cluster.
        tree: The clusters' centres, in kilometres.
    """

    of_point: NDArray[np.int64]
    members: sparse.csc_array
    tree: KDTree

    @classmethod
    def of(cls, xyz_km: Table, size_m: float) -> "Clusters":
        """Gather points into cubes.

        Args:
            xyz_km: The points, [points, 3].
            size_m: The width of a cube, 7 m or more.

        Returns:
            The clusters.
        """
        cubes = np.floor(xyz_km * (1_000 / size_m)).astype(np.int64)
        of_point = pd.factorize(cubes @ (1 << _BITS * np.arange(3)))[0]
        members = sparse.csc_array((np.ones(len(cubes), np.float32), of_point, np.arange(len(cubes) + 1)))
        centres = members @ xyz_km.astype(np.float64) / np.bincount(of_point)[:, None]
        return cls(of_point, members, KDTree(centres, balanced_tree=False, compact_nodes=False))


class Regions:
    """A region around each target. A source counts in it with a Gaussian weight of the distance.

    Args:
        targets: The points around which the regions lie.
        sources: The points that are summed.
        radius_m: The standard deviation of the weight.
    """

    def __init__(self, targets: Clusters, sources: Clusters, radius_m: float) -> None:
        radius_km = radius_m / 1_000
        near = targets.tree.sparse_distance_matrix(sources.tree, _REACH * radius_km, output_type="ndarray")
        weights = np.exp(-0.5 * (near["v"].astype(np.float32) / radius_km) ** 2)
        pairs = near["i"].astype(np.int32), near["j"].astype(np.int32)
        self._weights = sparse.coo_array((weights, pairs), shape=(targets.tree.n, sources.tree.n))
        self._targets, self._sources, self._radius_km = targets, sources, radius_km

    def sums(self, values: Table | sparse.csr_array) -> Table:
        """Sum values over each target's region.

        Args:
            values: The sources' values, [sources, columns].

        Returns:
            The weighted sums, [targets, columns].
        """
        sums = self._weights @ (self._sources.members @ values)
        return np.asarray(sums.toarray() if sparse.issparse(sums) else sums)[self._targets.of_point]

    def lopsidedness(self, xyz_km: Table) -> Table:
        """Measure how far each target lies from the centre of the sources around it.

        Args:
            xyz_km: Where the sources are, [sources, 3].

        Returns:
            The distances in radii, [targets, 1].
        """
        totals = self._weights @ (self._sources.members @ np.column_stack([xyz_km, np.ones(len(xyz_km))]))
        away_km = np.linalg.norm(totals[:, :3] / totals[:, 3:] - self._targets.tree.data, axis=1, keepdims=True)
        return np.asarray(away_km / self._radius_km, np.float32)[self._targets.of_point]
