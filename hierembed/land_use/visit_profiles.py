"""The hand-made rival of an embedding: when a place and its surroundings are visited."""

from itertools import chain

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from hierembed.io.coordinates import positions_m
from hierembed.land_use.folds import search_tree
from hierembed.places import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.scheme import Places

HOURS_PER_DAY, WEEKDAYS = 24, 5
SLOT_H = 3
# Visits within a radius are added up by mesh cell, and by larger cells in the wider circle, so that the work grows no
# faster than the number of places.
CELL_M_BY_RADIUS_M = {300: 125, 1_000: 500}


def weekday_and_weekend(hours: sparse.csr_array, slot_h: int) -> NDArray[np.float32]:
    """Sum visits by time of day, for Monday to Friday and for the weekend.

    Args:
        hours: Visits by hour of the week from Monday 00:00, [places, 168].
        slot_h: How many hours to sum into each slot.

    Returns:
        [places, 48 / slot_h], with the slots of the weekdays first.
    """
    day, hour = np.divmod(np.arange(HOURS_PER_WEEK), HOURS_PER_DAY)
    slot = (hour + HOURS_PER_DAY * (day >= WEEKDAYS)) // slot_h
    return np.asarray(hours.astype(np.float32) @ np.eye(slot.max() + 1, dtype=np.float32)[slot])


def visit_profiles(atlas: Atlas) -> NDArray[np.float32]:
    """Describe each place by 51 numbers: 17 each for the place itself, for 300 m around it and for 1 km around it.

    The 17 are the square roots of the shares of visits in 16 slots of the week, and the logarithm of all visits.

    Args:
        atlas: The run's places and their visiting hours.

    Returns:
        [places, 51].
    """
    visits = weekday_and_weekend(atlas.hours, SLOT_H)
    damped = visits / np.sqrt(np.maximum(visits.sum(1, keepdims=True), 1))  # one busy venue must not drown its area
    scales, slots = 1 + len(CELL_M_BY_RADIUS_M), visits.shape[1]
    profiles = np.empty((len(visits), scales * (slots + 1)), np.float32)
    around = (_sum_around(atlas.vocabulary.places, damped, radius_m) for radius_m in CELL_M_BY_RADIUS_M)
    for scale, counts in enumerate(chain([visits], around)):
        total = counts.sum(1)
        np.sqrt(counts / np.maximum(total, 1)[:, None], out=profiles[:, scale * slots : (scale + 1) * slots])
        profiles[:, scales * slots + scale] = np.log1p(total)
    return profiles


def _sum_around(places: Places, values: NDArray[np.float32], radius_m: int) -> NDArray[np.float32]:
    """For each place, the sum of `values` over the mesh cells whose centres lie within the radius of its own cell's."""
    cell_m = CELL_M_BY_RADIUS_M[radius_m]
    cell, keys = pd.factorize(mesh.keys_of(mesh.cells_at(places.lon, places.lat, cell_m)))
    by_cell = sparse.csr_array((np.ones(len(cell), np.float32), (cell, np.arange(len(cell))))) @ values
    centres = positions_m(*mesh.centres(mesh.cells_of(keys), cell_m))
    pairs = search_tree(centres).query_pairs(radius_m, output_type="ndarray")
    near = sparse.coo_array((np.ones(len(pairs), np.float32), pairs.T), shape=(len(keys), len(keys)))
    return np.asarray((by_cell + near @ by_cell + near.T @ by_cell)[cell])
