"""The rule on rare places: what leaves a run describes at least `min_visitors` people wherever it points."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.vq import kmeans2, vq

from hierembed.explore.options import ExportOptions
from hierembed.explore.similar import directions
from hierembed.places import mesh
from hierembed.places.atlas import Atlas

SIZES_M = (125, 250, 500, 1_000, 10_000, 80_000)
MOST_TO_CLUSTER = 20_000  # centres are fitted on a sample of this size
_BOUNDS = ["west", "south", "east", "north"]


@dataclass(frozen=True)
class Areas:
    """Places that stand alone and regions that stand for their rare places, largest first."""

    table: pd.DataFrame  # place_id, size_m, lon, lat, places, visits, visitors, cluster
    bounds: NDArray[np.float64]  # [areas, 4]
    members: sparse.csr_array  # [areas, places]
    vectors: NDArray[np.float32]  # [areas, width]: the mean over the members
    average: NDArray[np.float32]  # [width]: the mean over all places
    min_visitors: int

    def directions(self) -> NDArray[np.float32]:
        return directions(self.vectors, self.average)

    def summary(self) -> str:
        """How many places were kept, merged and left out."""
        if self.min_visitors == 1:
            return f"All {len(self.table):,} places are shown, even those of one visitor: this is personal data."
        regions = self.table[self.table.size_m > mesh.PLACE_M]
        left_out = self.members.shape[1] - self.members.nnz
        return (
            f"{len(self.table) - len(regions):,} places have {self.min_visitors} or more visitors. "
            f"{regions.places.sum():,} with fewer were merged into {len(regions):,} regions"
            + (f", and {left_out:,} that no region could hide were left out." if left_out else ".")
        )


def merge_rare_places(atlas: Atlas, options: ExportOptions) -> Areas:
    """Merge each rare place into the smallest region whose still unmerged places have enough visitors together.

    Places that stand alone do not count towards their region: taking their figures from its totals would give the rare
    ones away.
    """
    waiting = np.arange(len(atlas.vectors))
    tables, memberships = [], []
    for size_m in SIZES_M:
        table, members = _regions(atlas, waiting, size_m, options.min_visitors)
        waiting = waiting[~np.isin(waiting, members.indices, kind="table")]
        tables.append(table)
        memberships.append(members)
    table = pd.concat(reversed(tables), ignore_index=True)
    members = sparse.vstack(memberships[::-1], format="csr")
    vectors, average = members @ atlas.vectors, atlas.average
    vectors /= table.places.to_numpy(np.float32)[:, None]
    table.insert(table.columns.get_loc("visitors"), "visits", members.astype(np.int64) @ atlas.hours.sum(axis=1))
    table["cluster"] = _clusters(vectors, average, options.clusters)
    return Areas(
        table.drop(columns=_BOUNDS), table[_BOUNDS].to_numpy(), members, vectors, average, options.min_visitors
    )


def _regions(
    atlas: Atlas, places: NDArray[np.intp], size_m: int, min_visitors: int
) -> tuple[pd.DataFrame, sparse.csr_array]:
    """The cells of one size in which `places` have enough visitors, and which places each holds."""
    region, keys = pd.factorize(mesh.keys_of(mesh.coarsen(atlas.vocabulary.cells[places], size_m)), sort=True)
    members = sparse.csr_array((np.ones(len(places), np.float32), (region, places)), (len(keys), len(atlas.vectors)))
    visitors = np.diff((members @ atlas.visitors).indptr)
    enough = visitors >= min_visitors
    cells, members = mesh.cells_of(keys[enough]), members[enough]
    lon, lat = mesh.centres(cells, size_m)
    table = {
        "place_id": mesh.ids_of(cells, size_m),
        "size_m": size_m,
        "lon": lon,
        "lat": lat,
        "places": np.diff(members.indptr).astype(np.int64),
        "visitors": visitors[enough].astype(np.int64),
        **dict(zip(_BOUNDS, mesh.bounds(cells, size_m).T, strict=True)),
    }
    return pd.DataFrame(table), members


def _clusters(vectors: NDArray[np.float32], average: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """k-means clusters of the directions, numbered from 1 by falling size."""
    if not len(vectors):
        return np.zeros(0, np.int64)
    rng = np.random.default_rng(0)
    sample = directions(vectors[rng.permutation(len(vectors))[:MOST_TO_CLUSTER]], average)
    distinct = len(np.unique(sample[: 10 * count].round(3), axis=0))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres, _ = kmeans2(sample, min(count, distinct), iter=30, minit="++", seed=rng)
    parts = np.array_split(vectors, 1 + len(vectors) // MOST_TO_CLUSTER)
    cluster = np.concatenate([vq(directions(part, average), centres)[0] for part in parts])
    return np.asarray(np.argsort(np.argsort(-np.bincount(cluster), kind="stable"))[cluster] + 1)
