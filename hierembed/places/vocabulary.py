"""The places a model knows, ordered so that every region's places are contiguous."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.places import mesh

UNKNOWN = -1


def hierarchy_order(places: mesh.Cells, regions_m: Sequence[int]) -> NDArray[np.intp]:
    """Indices that sort places by their regions, largest first. The regions must nest."""
    sizes_m = (*regions_m, mesh.PLACE_M)
    return np.lexsort([mesh.keys_of(mesh.coarsen(places, size_m)) for size_m in reversed(sizes_m)])


@dataclass(frozen=True)
class Level:
    """The cells of one size that hold a known place, in the places' order."""

    size_m: int
    cells: mesh.Cells
    of_place: NDArray[np.int64]  # [places]: index into `cells`, never decreasing

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Cell `i` holds places `starts[i]:starts[i + 1]`."""
        return np.searchsorted(self.of_place, np.arange(len(self.cells) + 1))

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(mesh.keys_of(self.cells))

    def find(self, places: mesh.Cells) -> NDArray[np.int64]:
        """Index of the cell that holds each 125 m cell, or `UNKNOWN`."""
        return np.asarray(self._index.get_indexer(mesh.keys_of(mesh.coarsen(places, self.size_m))))


@dataclass(frozen=True)
class Vocabulary:
    """Distinct 125 m `cells` in hierarchy order, under nested regions of `regions_m`, largest first."""

    cells: mesh.Cells
    regions_m: tuple[int, ...]

    @classmethod
    def of(cls, visited: mesh.Cells, regions_m: Sequence[int] = mesh.REGIONS_M) -> "Vocabulary":
        cells = mesh.cells_of(pd.unique(mesh.keys_of(visited)))
        return cls(cells[hierarchy_order(cells, regions_m)], tuple(regions_m))

    def __len__(self) -> int:
        return len(self.cells)

    @cached_property
    def levels(self) -> tuple[Level, ...]:
        """The region levels, then the places themselves."""
        return tuple(self._level(size_m) for size_m in (*self.regions_m, mesh.PLACE_M))

    def find(self, places: mesh.Cells) -> NDArray[np.int64]:
        """Each 125 m cell's index, or `UNKNOWN`."""
        return self.levels[-1].find(places)

    def _level(self, size_m: int) -> Level:
        cells = mesh.coarsen(self.cells, size_m)
        is_first = np.diff(mesh.keys_of(cells), prepend=-1) != 0
        return Level(size_m, cells[is_first], np.cumsum(is_first) - 1)
