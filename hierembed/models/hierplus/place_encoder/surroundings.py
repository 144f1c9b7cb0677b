"""What lies around each place: how densely, how it is used through the week, and what the side information says."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hierembed.data.map_features import MapFeatures
from hierembed.io.errors import InputError
from hierembed.models.hierplus.place_encoder.description import Description
from hierembed.models.hierplus.place_encoder.regions import Clusters, Regions, Table

RADII_M = (125, 250, 500, 1_000, 2_000, 4_000)  # each twice the last
_AVERAGING_RADII_M = (250, 500)  # over which the narrower regions' density and lopsidedness are averaged
_RHYTHM_RADII_M = (250,)
_SIDE_RADII_M = (125, 250, 500)
_MAP_RADII_M = (60, 250)
# How much each kind of block counts, as its total variance. Each column of density has a variance of 1.
_AVERAGE_VARIANCE, _RHYTHM_VARIANCE, _SIDE_VARIANCE = 0.4, 5.0, 40.0
_CUBE = 0.5  # of a region's radius: places are gathered into cubes of this size before they are summed
_MANY_PLACES = 50_000  # past this the cubes are twice as wide, which is several times faster
_RHYTHM = "part_of_week"


class Block(NamedTuple):
    """Some columns that describe the surroundings, and the total variance to which they are scaled."""

    values: Table
    variance: float


def describe_surroundings(
    description: Description, map_features: MapFeatures | None, map_classes: Sequence[str]
) -> list[Block]:
    """Describe the regions around every place.

    Args:
        description: The visits.
        map_features: Points of interest or buildings, if there are any.
        map_classes: The classes of `map_features` to count.

    Returns:
        Blocks of columns, with a row for each place.

    Raises:
        InputError: If no map feature lies near any place.
    """
    xyz_km, weight = description.xyz_km, description.weight[:, None]
    counted = np.column_stack([np.ones_like(weight), weight])
    own = {name: description.excess(name) for name in (_RHYTHM, *description.side)}
    around = {name: np.zeros_like(each) for name, each in own.items()}
    densities, lopsidedness, averages = [], [], []
    cube = _CUBE if len(xyz_km) <= _MANY_PLACES else 2 * _CUBE
    sources = Clusters.of(xyz_km, cube * RADII_M[0] / 2)
    for radius_m in RADII_M:
        targets, sources = sources, Clusters.of(xyz_km, cube * radius_m)
        regions = Regions(targets, sources, radius_m)
        totals = regions.sums(counted)
        places = totals[:, :1]
        densities.append(np.log(totals))
        lopsidedness.append(regions.lopsidedness(xyz_km))  # high at a shore, beside a park and at the edge of town
        if radius_m in _AVERAGING_RADII_M:
            averages.append(regions.sums(np.hstack([densities[0], *lopsidedness])) / places)
        for name, each in own.items():
            if radius_m in (_RHYTHM_RADII_M if name == _RHYTHM else _SIDE_RADII_M):
                around[name] += regions.sums(each) / (places + 1)  # a region of few places stays near the usual
    blocks = [Block(column[:, None], 1.0) for column in np.hstack([*densities, *lopsidedness]).T]
    blocks += [Block(column[:, None], _AVERAGE_VARIANCE) for column in np.hstack(averages).T]
    blocks += [Block(each, _RHYTHM_VARIANCE if name == _RHYTHM else _SIDE_VARIANCE) for name, each in around.items()]
    if map_features is not None:
        blocks.append(Block(_count_nearby(xyz_km, map_features, map_classes), _SIDE_VARIANCE))
    return blocks


def _count_nearby(xyz_km: Table, features: MapFeatures, classes: Sequence[str]) -> Table:
    known = pd.Index(classes).get_indexer(features.classes)
    rows = np.flatnonzero(known >= 0)
    is_of_class = sparse.csr_array((np.ones(len(rows), np.float32), (rows, known[rows])), (len(known), len(classes)))
    counts = np.zeros((len(xyz_km), len(classes)), np.float32)
    for radius_m in _MAP_RADII_M:
        regions = Regions(Clusters.of(xyz_km, radius_m / 2), Clusters.of(features.xyz_km, radius_m), radius_m)
        counts += np.log1p(regions.sums(is_of_class))
    if not counts.any():
        raise InputError("none of the map features lies near a visited place; is the file of another city?")
    return counts
