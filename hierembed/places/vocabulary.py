"""The places that a model knows, ordered so that every region's places are contiguous."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierembed.places import mesh
from hierembed.places.scheme import UNKNOWN, Located, Places, Scheme


@dataclass(frozen=True)
class Level:
    """The regions of one size that hold a known place, in the places' order. The last level is the places themselves.

    Attributes:
        size_m: The regions' nominal width.
        regions: Their ids and centres.
        of_place: The row in `regions` of each place. It never decreases.
    """

    size_m: float
    regions: Places
    of_place: NDArray[np.int64]

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Region `i` holds places `starts[i]:starts[i + 1]`."""
        return np.searchsorted(self.of_place, np.arange(len(self.regions) + 1))


@dataclass(frozen=True)
class Vocabulary:
    """Distinct `places` of a `scheme`, already in the order of their regions of `regions_m`, largest first."""

    scheme: Scheme
    places: Places
    regions_m: tuple[int, ...] = mesh.REGIONS_M

    @classmethod
    def of(cls, scheme: Scheme, places: Places, regions_m: Sequence[int] = mesh.REGIONS_M) -> "Vocabulary":
        """Put places in the order of their regions. Within a smallest region they keep the order that they have.

        Args:
            scheme: What a place is.
            places: Distinct places.
            regions_m: The sizes of the regions, from large to small.

        Returns:
            The vocabulary.
        """
        regions = [scheme.parents(places, size_m).rows for size_m in reversed(regions_m)]
        return cls(scheme, places[np.lexsort([np.arange(len(places)), *regions])], tuple(regions_m))

    def __len__(self) -> int:
        return len(self.places)

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """The levels of regions, then the places themselves."""
        return (*map(self._level, self.regions_m), Level(self.scheme.size_m, self.places, np.arange(len(self))))

    def find(self, places: Places) -> NDArray[np.int64]:
        """Look places up.

        Args:
            places: Places of the same scheme.

        Returns:
            The row of each, or `UNKNOWN`.
        """
        return self.places.find(places.ids)

    def find_on_levels(self, places: Places) -> NDArray[np.int64]:
        """Look places up, and their regions too.

        Args:
            places: Places of the same scheme.

        Returns:
            The row of each on every level, or `UNKNOWN` where the level lacks it: [places, levels].
        """
        rows = []
        for size_m, level in zip(self.regions_m, self.levels, strict=False):
            parents = self.scheme.parents(places, size_m)
            rows.append(level.regions.find(parents.places.ids)[parents.rows])
        return np.column_stack([*rows, self.find(places)])

    def distances_km(self, places: Places) -> NDArray[np.float64]:
        """Measure how far places lie from the nearest known one, to within about 10 km.

        Args:
            places: Any places.

        Returns:
            The distances in kilometres.
        """
        return np.asarray(self._coarse_tree.query(places.xyz_km())[0]) if len(places) else np.zeros(0)

    @cached_property
    def _coarse_tree(self) -> Any:
        from scipy.spatial import KDTree

        return KDTree(Located.in_mesh(self.places.lon, self.places.lat, 10_000).places.xyz_km())

    def _level(self, size_m: int) -> Level:
        rows, regions = self.scheme.parents(self.places, size_m)
        is_first = np.diff(rows, prepend=UNKNOWN) != 0
        if is_first.sum() != len(regions):
            raise ValueError(f"the regions of {type(self.scheme).__name__}.parents do not nest at {size_m} m")
        return Level(size_m, regions[rows[is_first]], np.cumsum(is_first) - 1)
