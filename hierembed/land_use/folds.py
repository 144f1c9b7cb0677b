"""Ways to hold labelled places out: whole blocks with a buffer around them, or at random as in the paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from hierembed.io.errors import InputError
from hierembed.land_use.options import LandUseOptions
from hierembed.places import mesh

FOLDS = 5
VALIDATION_SHARE = 0.2


@dataclass(frozen=True)
class Fold:
    """Row numbers of labelled places."""

    train: NDArray[np.intp]
    val: NDArray[np.intp]
    test: NDArray[np.intp]

    @property
    def known(self) -> NDArray[np.intp]:
        return np.concatenate([self.train, self.val])


def tree_of(positions_m: NDArray[np.float64]) -> KDTree:
    """Splitting at midpoints builds the tree several times faster, and costs nothing on a mesh."""
    return KDTree(positions_m, balanced_tree=False, compact_nodes=False)


def random_fold(places: int, seed: int) -> Fold:
    """The paper's split: 80/10/10 by place. Neighbours, which often share a label, land on both sides."""
    test, val, train = np.split(np.random.default_rng(seed).permutation(places), [places // 10, places // 10 * 2])
    return Fold(train, val, test)


def blocked_folds(cells: mesh.Cells, anchors: mesh.Cells, options: LandUseOptions) -> list[Fold]:
    """Up to five folds that test every place once, each in the block of its anchor.

    Validation takes whole blocks too, so that the epoch is chosen for new ground.
    """
    block, blocks = pd.factorize(mesh.keys_of(mesh.coarsen(anchors, options.block_m)), sort=True)
    rank = np.random.default_rng(options.seed).permutation(len(blocks))[block]
    by_block = np.argsort(rank, kind="stable")
    positions = mesh.positions_m(cells)
    folds = []
    for fold in range(min(FOLDS, len(blocks))):
        held_out = rank[by_block] % FOLDS == fold
        test, rest = by_block[held_out], by_block[~held_out]
        gap_m, _ = tree_of(positions[test]).query(positions[rest], distance_upper_bound=options.buffer_m + 1)
        rest = rest[gap_m > options.buffer_m]
        if len(rest) < 2:
            raise InputError(
                f"the labelled places lie too close together to hold out {options.block_m} m blocks with a "
                f"{options.buffer_m:g} m buffer; label a wider area, or lower --block-m and --buffer-m"
            )
        val, train = np.split(rest, [max(1, int(VALIDATION_SHARE * len(rest)))])
        folds.append(Fold(train, val, test))
    return folds
