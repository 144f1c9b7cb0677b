"""Ways to hold labelled places out: whole blocks with a buffer around them, or at random as in the paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from hierembed.io.coordinates import EARTH_RADIUS_M, unit_vectors
from hierembed.io.errors import InputError
from hierembed.land_use.options import LandUseOptions
from hierembed.places import mesh
from hierembed.places.scheme import Places

FOLDS = 5
VALIDATION_SHARE = 0.2
PAPER_PARTS = 10  # the paper tests on one part in ten, and validates on another


@dataclass(frozen=True)
class Fold:
    """Row numbers of labelled places."""

    train: NDArray[np.intp]
    val: NDArray[np.intp]
    test: NDArray[np.intp]

    @property
    def known(self) -> NDArray[np.intp]:
        return np.concatenate([self.train, self.val])


def positions_m(lon: ArrayLike, lat: ArrayLike) -> NDArray[np.float64]:
    """Points in space, [n, 3]. Straight distances between nearby ones are true anywhere on the globe."""
    return EARTH_RADIUS_M * unit_vectors(np.asarray(lon), np.asarray(lat))


def search_tree(positions: NDArray[np.float64]) -> KDTree:
    """A tree for finding neighbours. Splitting at midpoints builds it several times faster than at medians."""
    return KDTree(positions, balanced_tree=False, compact_nodes=False)


def random_fold(places: int, seed: int) -> Fold:
    """The paper's split: 80/10/10 by place. Neighbours, which often share a label, land on both sides."""
    part = places // PAPER_PARTS
    test, val, train = np.split(np.random.default_rng(seed).permutation(places), [part, 2 * part])
    return Fold(train, val, test)


def blocked_folds(places: Places, anchors: mesh.Cells, options: LandUseOptions) -> list[Fold]:
    """Up to five folds that test every place once, a whole block of the mesh at a time.

    A place belongs to the block that holds its cell in `anchors`. Validation takes whole blocks too, so that the
    epoch is chosen for new ground.
    """
    block, blocks = pd.factorize(mesh.keys_of(mesh.coarsen(anchors, options.block_m)), sort=True)
    rank = np.random.default_rng(options.seed).permutation(len(blocks))[block]
    by_block = np.argsort(rank, kind="stable")
    positions = positions_m(places.lon, places.lat)
    folds = []
    for fold in range(min(FOLDS, len(blocks))):
        held_out = rank[by_block] % FOLDS == fold
        test, rest = by_block[held_out], by_block[~held_out]
        gap_m, _ = search_tree(positions[test]).query(positions[rest], distance_upper_bound=options.buffer_m + 1)
        rest = rest[gap_m > options.buffer_m]
        if len(rest) < 2:
            raise InputError(
                f"the labelled places lie too close together to hold out {options.block_m} m blocks with a "
                f"{options.buffer_m:g} m buffer; label a wider area, or lower --block-m and --buffer-m"
            )
        val, train = np.split(rest, [max(1, int(VALIDATION_SHARE * len(rest)))])
        folds.append(Fold(train, val, test))
    return folds
