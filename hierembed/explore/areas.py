"""Merging rare places into regions, so that every row of an export or a report describes several people.

An area is either a place with enough visitors of its own, or a region that stands for rare places.
"""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse
from scipy.cluster.vq import kmeans2, vq

from hierembed.explore.options import ExportOptions
from hierembed.explore.similar import directions
from hierembed.places.atlas import Atlas
from hierembed.places.scheme import Located

REGIONS_M = (125, 250, 500, 1_000, 10_000, 80_000)  # rare places are merged into those wider than a place
MOST_TO_CLUSTER = 20_000  # centres are fitted on a sample of this size
CLUSTERING_STEPS = 30


@dataclass(frozen=True)
class Areas:
    """The regions that stand for rare places, largest first, and then the places that stand alone.

    Attributes:
        table: `place_id, size_m, lon, lat, places, visits, visitors, cluster`. A region has two places or more.
        outlines: Each area's Shapely geometry in WGS84.
        members: 1 where an area stands for a place, [areas, places].
        vectors: The mean embedding of each area's places, [areas, width].
        average: The mean embedding of all places, [width].
        min_visitors: The fewest distinct visitors that an area has.
    """

    table: pd.DataFrame
    outlines: NDArray[np.object_]
    members: sparse.csr_array
    vectors: NDArray[np.float32]
    average: NDArray[np.float32]
    min_visitors: int

    def directions(self) -> NDArray[np.float32]:
        """The unit vectors between which similarity is measured."""
        return directions(self.vectors, self.average)

    def summary(self) -> str:
        """How many places were kept, merged and left out."""
        if self.min_visitors == 1:
            return f"All {len(self.table):,} places are shown, even those of one visitor: this is personal data."
        regions = self.table[self.table.places > 1]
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

    Args:
        atlas: The run's places and embeddings.
        options: The fewest visitors that an area may have, and the number of clusters to find.

    Returns:
        The areas. A place that no region can hide is in none of them.
    """
    scheme, places = atlas.vocabulary.scheme, atlas.vocabulary.places
    unmerged = np.arange(len(places))
    tables, outlines, memberships = [], [], []
    # The first pass, with no size, finds the places that may stand alone.
    for size_m in [None, *(size_m for size_m in REGIONS_M if size_m > scheme.size_m)]:
        groups = Located(unmerged, places) if size_m is None else scheme.parents(places[unmerged], size_m)
        ones = np.ones(len(unmerged), np.float32)
        members = sparse.csr_array((ones, (groups.rows, unmerged)), (len(groups.places), len(places)))
        visitors = np.diff((members @ atlas.visitors).indptr).astype(np.int64)
        enough = visitors >= options.min_visitors
        kept, members = groups.places[enough], members[enough]
        counts = {"places": np.diff(members.indptr).astype(np.int64), "visitors": visitors[enough]}
        tables.append(pd.DataFrame({**kept.columns(), "size_m": size_m or round(scheme.size_m), **counts}))
        outlines.append(scheme.outlines(kept) if size_m is None else scheme.region_outlines(kept, size_m))
        memberships.append(members)
        unmerged = unmerged[~np.isin(unmerged, members.indices, kind="table")]
    table = pd.concat(reversed(tables), ignore_index=True).astype({"place_id": str})
    members = sparse.vstack(memberships[::-1], format="csr")
    vectors = members @ atlas.vectors
    vectors /= table.places.to_numpy(np.float32)[:, None]
    table["visits"] = members.astype(np.int64) @ atlas.hours.sum(axis=1)
    table["cluster"] = _clusters(vectors, atlas.average, options.clusters)
    table = table[["place_id", "size_m", "lon", "lat", "places", "visits", "visitors", "cluster"]]
    return Areas(table, np.concatenate(outlines[::-1]), members, vectors, atlas.average, options.min_visitors)


def _clusters(vectors: NDArray[np.float32], average: NDArray[np.float32], count: int) -> NDArray[np.int64]:
    """k-means clusters of the directions, numbered from 1 by falling size."""
    if not len(vectors):
        return np.zeros(0, np.int64)
    rng = np.random.default_rng(0)
    sample = directions(vectors[rng.permutation(len(vectors))[:MOST_TO_CLUSTER]], average)
    distinct = len(np.unique(sample[: 10 * count].round(3), axis=0))  # k-means fails with more clusters than this
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "One of the clusters is empty")
        centres, _ = kmeans2(sample, min(count, distinct), iter=CLUSTERING_STEPS, minit="++", seed=rng)
    parts = np.array_split(vectors, 1 + len(vectors) // MOST_TO_CLUSTER)
    cluster = np.concatenate([vq(directions(part, average), centres)[0] for part in parts])
    return np.asarray(np.argsort(np.argsort(-np.bincount(cluster), kind="stable"))[cluster] + 1)
