"""How each place and its surroundings are used: when, for how long, how loyally, from where, and how densely.

Nothing here says where a place is, so what a classifier learns from a profile holds in other parts of town.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.spatial import KDTree

from hierembed.data.crowd import tally
from hierembed.data.sequences import Sequences
from hierembed.data.threads import in_parts
from hierembed.places import mesh
from hierembed.places.vocabulary import Vocabulary

Table = NDArray[np.floating]  # [places, columns]

_SCALES_M = (125, 250, 500, 1_000, 2_000)
_TIMED_SCALES_M = (125, 250)
_REACH = 2.5  # of a scale: further neighbours weigh under 5%
_PRIOR_WEIGHT = 3.0  # a place's shares start from the city's, as if from this many visitors
_WEIGHT_OF_SHARES = 0.55  # against the densities, which rest on far more visits
_PLACES_AT_ONCE, _VISITS_AT_ONCE = 50_000, 250_000
# Parts of the week: small hours, early morning, working hours, weekday evening, weekend day, weekend evening.
_WEEKDAY = np.repeat([0, 1, 2, 3, 0], [5, 4, 8, 6, 1])
_WEEKEND = np.repeat([0, 1, 4, 5, 0], [5, 4, 8, 6, 1])
_PART_OF_WEEK = np.concatenate([*[_WEEKDAY] * 5, *[_WEEKEND] * 2])
# A visit's classes, by their edges.
_LOYALTY, _FROM_BASE_KM, _MOVE_KM, _HOURS = (2, 3, 8), (0.3, 1.5, 5, 12), (0.4, 1.5, 5), (0.5, 2, 6)
_CLASSES = (_PART_OF_WEEK.max() + 1, *(len(edges) + 1 for edges in (_LOYALTY, _FROM_BASE_KM, _MOVE_KM, _HOURS)))


def profile_places(visits: Sequences, vocabulary: Vocabulary) -> Table:
    """One row for each place of `vocabulary`, which holds every place visited. Columns are centred."""
    xyz_km = vocabulary.places.xyz_km()
    hours, *tallies = (np.zeros((len(vocabulary), classes), np.float32) for classes in _CLASSES)
    row_of = vocabulary.find(visits.places)
    for part in visits.in_parts(_VISITS_AT_ONCE):
        _add_visits(part, row_of[part.place], xyz_km, [hours, *tallies])
    mass = hours.sum(1)
    for counts in (hours, *tallies):
        counts /= np.sqrt(mass)[:, None]  # a station does not drown the streets around it
    densities, centred_km = [np.log(mass)], xyz_km - xyz_km.mean(0, np.float64)
    columns = np.column_stack([np.ones(len(mass)), centred_km, mass, hours])
    for scale_m in _SCALES_M:
        pooled = _pool(vocabulary.cells, columns, scale_m)
        off_centre = np.linalg.norm(pooled[:, 1:4] / pooled[:, :1] - centred_km, axis=1)  # shores, parks, town edges
        densities += [np.log(pooled[:, 0]), np.log(pooled[:, 4]), off_centre * 1_000 / scale_m]
        if scale_m in _TIMED_SCALES_M:
            tallies.append(pooled[:, 5:].astype(np.float32))
    shares = [_WEIGHT_OF_SHARES * _standardised(_shares(counts)) for counts in tallies if counts.any()]
    return np.column_stack([*map(_standardised, densities), *shares])


def _add_visits(visits: Sequences, place: NDArray[np.int64], xyz_km: Table, tallies: list[Table]) -> None:
    """Count each visit at its place in each of the `tallies`, which follow `_CLASSES`."""
    pair = pd.factorize(place * (visits.person[-1] + np.int64(1)) + visits.person)[0]
    loyalty = np.bincount(pair)[pair]
    weight = (loyalty**-0.7).astype(np.float32)  # a regular counts for more than one passer-by, but not for a hundred
    at_km, base = xyz_km.take(place, axis=0), pd.Series(loyalty).groupby(visits.person).transform("idxmax")
    move, moved = np.digitize(np.linalg.norm(at_km - np.roll(at_km, 1, 0), axis=1), _MOVE_KM), visits.position > 0

    def count(counts: Table, classes: NDArray[np.integer], counted: NDArray[np.bool_] | bool = True) -> None:
        np.add.at(counts.ravel(), place * counts.shape[1] + classes, weight * counted)

    hours, loyalties, reaches, moves, durations = tallies
    count(hours, _PART_OF_WEEK[visits.hour_of_week])
    count(loyalties, np.digitize(loyalty, _LOYALTY))
    count(reaches, np.digitize(np.linalg.norm(at_km - at_km.take(base, axis=0), axis=1), _FROM_BASE_KM))
    count(moves, move, moved)
    count(moves, np.roll(move, -1), np.roll(moved, -1))  # the move away
    count(durations, np.digitize(visits.duration_s / 3_600, _HOURS), np.isfinite(visits.duration_s))


def _pool(cells: mesh.Cells, columns: Table, scale_m: int) -> Table:
    """Gaussian sums around each place of `columns`, which begin with 1 and the position.

    Neighbours are first gathered into cells of the scale's size, so the work is the same at every scale.
    """
    group = pd.factorize(mesh.keys_of(mesh.coarsen(cells, scale_m)))[0]
    sums = tally(group, np.arange(len(group)), group.max() + 1) @ columns
    groups, pooled = KDTree(sums[:, 1:4] / sums[:, :1], balanced_tree=False), np.empty_like(columns)

    def around(points_km: Table) -> list[Table]:
        places = KDTree(points_km, balanced_tree=False)
        near = places.sparse_distance_matrix(groups, _REACH * scale_m / 1_000, output_type="coo_matrix")
        near.data = np.exp(-0.5 * (near.data * 1_000 / scale_m) ** 2)
        return [near @ sums]

    for first in range(0, len(cells), _PLACES_AT_ONCE):
        block = columns[first : first + _PLACES_AT_ONCE, 1:4]
        (pooled[first : first + len(block)],) = in_parts(lambda part: around(block[part]), len(block))  # noqa: B023
    return pooled


def _shares(counts: Table) -> Table:
    """Square roots of each row's shares: rare classes then vary about as much as common ones."""
    usual = counts.sum(0, np.float64) / counts.sum(dtype=np.float64)
    return np.sqrt((counts + _PRIOR_WEIGHT * usual) / (counts.sum(1, keepdims=True) + _PRIOR_WEIGHT))  # type: ignore[no-any-return]


def _standardised(columns: Table) -> Table:
    spread = np.maximum(columns.std(0, np.float64), 1e-3)
    return np.asarray((columns - columns.mean(0, np.float64)) / spread, np.float32)
