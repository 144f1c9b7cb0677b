"""The hand-made rival of an embedding: when a place and its surroundings are visited."""

from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from hierembed.land_use.folds import tree_of
from hierembed.places import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas

SURROUNDINGS_M = ((125, 300), (500, 1_000))  # (cell, radius): the wide circle adds up coarser cells, to stay linear


def weekday_and_weekend(hours: sparse.csr_array, bin_h: int) -> NDArray[np.float32]:
    """Visits by hour of the week, [n, 168], summed by time of day: Monday to Friday, then the weekend."""
    hour = np.arange(HOURS_PER_WEEK)
    slot = (hour % 24 + 24 * (hour >= 5 * 24)) // bin_h
    return np.asarray(hours.astype(np.float32) @ np.eye(48 // bin_h, dtype=np.float32)[slot])


def visit_profiles(atlas: Atlas) -> NDArray[np.float32]:
    """[places, 51]: root shares of visits in 16 slots of the week, and log visits: in the cell, 300 m and 1 km."""
    visits = weekday_and_weekend(atlas.hours, bin_h=3)
    damped = visits / np.sqrt(np.maximum(visits.sum(1, keepdims=True), 1))  # one busy venue must not drown its area
    profiles = np.empty((len(visits), 3 * (slots := visits.shape[1]) + 3), np.float32)
    around = (_sum_around(atlas.vocabulary.cells, damped, *scale) for scale in SURROUNDINGS_M)
    for scale, counts in enumerate(chain([visits], around)):
        total = counts.sum(1)
        np.sqrt(counts / np.maximum(total, 1)[:, None], out=profiles[:, scale * slots : (scale + 1) * slots])
        profiles[:, 3 * slots + scale] = np.log1p(total)
    return profiles


def _sum_around(places: mesh.Cells, values: NDArray[np.float32], size_m: int, radius_m: float) -> NDArray[np.float32]:
    cell, keys = pd.factorize(mesh.keys_of(mesh.coarsen(places, size_m)))
    by_cell = sparse.csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell))))) @ values
    pairs = tree_of(mesh.positions_m(mesh.cells_of(keys), size_m)).query_pairs(radius_m, output_type="ndarray")
    near = sparse.coo_array((np.ones(len(pairs), np.float32), pairs.T), shape=(len(keys), len(keys)))
    return np.asarray((by_cell + near @ by_cell + near.T @ by_cell)[cell])
