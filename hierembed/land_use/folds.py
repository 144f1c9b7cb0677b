"""Ways to hold labelled places out: whole blocks with a buffer around them, or at random as in the paper."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from hierembed.io.coordinates import positions_m
from hierembed.io.errors import InputError
from hierembed.land_use.options import LandUseOptions
from hierembed.places import mesh
from hierembed.places.scheme import Places

FOLDS = 5
VALIDATION_SHARE = 0.2
PAPER_PARTS = 10  # the paper tests on one part in ten, and validates on another


@dataclass(frozen=True)
class Fold:
    """The labelled places, by row number, that one classifier is trained, validated and tested on."""

    train: NDArray[np.intp]
    val: NDArray[np.intp]
    test: NDArray[np.intp]

    @property
    def known(self) -> NDArray[np.intp]:
        """The places whose labels may be used: those for training and for validation."""
        return np.concatenate([self.train, self.val])


def search_tree(positions: NDArray[np.float64]) -> KDTree:
    """Index `positions` for finding neighbours. Splitting at midpoints is several times faster than at medians."""
    return KDTree(positions, balanced_tree=False, compact_nodes=False)


def random_fold(places: int, seed: int) -> Fold:
    """Split places as the paper does: 80/10/10 at random. Neighbours, which often share a label, land on both sides.

    Args:
        places: The number of labelled places.
        seed: Fixes the draw.

    Returns:
        The one fold.
    """
    part = places // PAPER_PARTS
    test, val, train = np.split(np.random.default_rng(seed).permutation(places), [part, 2 * part])
    return Fold(train, val, test)


def blocked_folds(places: Places, anchors: mesh.Cells, options: LandUseOptions) -> list[Fold]:
    """Split places into folds that test every place once, a whole block of the mesh at a time.

    Validation takes whole blocks too, so that the epoch is chosen for new ground.

    Args:
        places: The labelled places.
        anchors: A 125 m cell for each place. The place belongs to the block that holds this cell.
        options: The size of the blocks, the width of the buffer around the tested places, and the seed.

    Returns:
        Five folds, or one for each block if there are fewer.

    Raises:
        InputError: The buffer leaves too few places to train on.
    """
    block, blocks = pd.factorize(mesh.keys_of(mesh.coarsen(anchors, options.block_m)), sort=True)
    rank = np.random.default_rng(options.seed).permutation(len(blocks))[block]
    by_block = np.argsort(rank, kind="stable")
    positions = positions_m(places.lon, places.lat)
    folds = []
    for fold in range(min(FOLDS, len(blocks))):
        held_out = rank[by_block] % FOLDS == fold
        test, rest = by_block[held_out], by_block[~held_out]
        tested = search_tree(positions[test])
        gap_m, _ = tested.query(positions[rest], distance_upper_bound=options.buffer_m + 1, workers=-1)
        rest = rest[gap_m > options.buffer_m]
        if len(rest) < 2:
            raise InputError(
                f"the labelled places lie too close together to hold out {options.block_m} m blocks with a "
                f"{options.buffer_m:g} m buffer; label a wider area, or lower --block-m and --buffer-m"
            )
        val, train = np.split(rest, [max(1, int(VALIDATION_SHARE * len(rest)))])
        folds.append(Fold(train, val, test))
    return folds
