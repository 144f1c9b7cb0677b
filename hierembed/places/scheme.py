"""What a place is. Everything else in the package knows places only through `Scheme` and `Places`."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hierembed.io.coordinates import positions_m
from hierembed.places import mesh

UNKNOWN = -1
"""Stands for the row of a place that a table lacks."""


@dataclass(frozen=True)
class Places:
    """A table of places or of regions.

    Attributes:
        ids: Their names, as an array of Python strings.
        lon: Longitude of each centre, in WGS84 degrees.
        lat: Latitude of each centre.
    """

    ids: NDArray[np.object_]
    lon: NDArray[np.float64]
    lat: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.ids)

    def __getitem__(self, rows: Any) -> "Places":
        return Places(self.ids[rows], self.lon[rows], self.lat[rows])

    def __add__(self, other: "Places") -> "Places":
        if not len(other):
            return self
        return Places(*(np.concatenate([getattr(self, name), getattr(other, name)]) for name in ("ids", "lon", "lat")))

    def find(self, ids: ArrayLike) -> NDArray[np.int64]:
        """Look places up by their ids.

        Args:
            ids: The ids.

        Returns:
            The row of each, or `UNKNOWN`.
        """
        return np.asarray(self._index.get_indexer(pd.Index(ids, dtype=object)))

    def columns(self) -> dict[str, NDArray[Any]]:
        """The columns `place_id, lon, lat`, as the package's tables show them."""
        return {"place_id": self.ids, "lon": self.lon, "lat": self.lat}

    def xyz_km(self) -> NDArray[np.float32]:
        """The centres in space, [places, 3]: straight distances between nearby ones are true anywhere on the globe."""
        return (positions_m(self.lon, self.lat) / 1_000).astype(np.float32)

    @cached_property
    def _index(self) -> pd.Index:
        return pd.Index(self.ids, dtype=object)


class Located(NamedTuple):
    """Some points, sorted into places.

    Attributes:
        rows: For each point, the row of its place in `places`, or `UNKNOWN` if it lies in none.
        places: The distinct places that hold a point.
    """

    rows: NDArray[np.int64]
    places: Places

    @classmethod
    def by_id(cls, ids: ArrayLike, lon: ArrayLike, lat: ArrayLike) -> "Located":
        """Group points by the id of their place, and centre each place on the median of its points.

        Args:
            ids: The id of each point's place. A missing id means that the point lies in no place.
            lon: Longitude of each point, or of the centre of its place if you know that.
            lat: The matching latitudes.

        Returns:
            The points, sorted into places.
        """
        rows, distinct = pd.factorize(pd.Series(ids), sort=True)
        points = pd.DataFrame({"lon": np.asarray(lon, float), "lat": np.asarray(lat, float)})
        centres = points.groupby(rows).median().drop(index=UNKNOWN, errors="ignore")
        return cls(rows, Places(np.asarray(distinct.astype(str), object), *centres.to_numpy().T.copy()))

    @classmethod
    def in_mesh(cls, lon: ArrayLike, lat: ArrayLike, size_m: int) -> "Located":
        """Sort points into the mesh cells of one size.

        Args:
            lon: Longitudes in WGS84 degrees.
            lat: The matching latitudes.
            size_m: The nominal width of the cells, in metres.

        Returns:
            The points, sorted into cells.
        """
        rows, keys = pd.factorize(mesh.keys_of(mesh.cells_at(lon, lat, size_m)), sort=True)
        cells = mesh.cells_of(keys)
        return cls(rows, Places(mesh.ids_of(cells, size_m).astype(object), *mesh.centres(cells, size_m)))


class Scheme(ABC):
    """A way of dividing the world into places. A scheme of your own needs only `locate`.

    Attributes:
        merge_repeats: Whether visits to one place in a row count as one visit.
        size_m: The typical width of a place, in metres.
        columns: The columns of the visits that `locate` reads besides `lon` and `lat`.
    """

    merge_repeats: bool = True
    size_m: float = mesh.PLACE_M
    columns: tuple[str, ...] = ()

    @abstractmethod
    def locate(self, points: pd.DataFrame) -> Located:
        """Find the place of each point.

        Args:
            points: A table with `lon`, `lat` and this scheme's `columns`.

        Returns:
            The points, sorted into places. `Located.by_id` makes this from an id for each point.
        """

    def parents(self, places: Places, size_m: int) -> Located:
        """Find the region that holds each place. By default it is a cell of the mesh.

        Regions must nest: two places that share a region share every larger one.

        Args:
            places: Places of this scheme.
            size_m: About how wide the regions are, in metres.

        Returns:
            The places, sorted into regions.
        """
        return Located.in_mesh(places.lon, places.lat, size_m)

    def outlines(self, places: Places) -> NDArray[np.object_]:
        """Give the shapes of places. By default each is a point at its centre.

        Args:
            places: Places of this scheme.

        Returns:
            A Shapely geometry in WGS84 for each.
        """
        import shapely

        return np.asarray(shapely.points(places.lon, places.lat))

    def region_outlines(self, regions: Places, size_m: int) -> NDArray[np.object_]:
        """Give the shapes of regions.

        Args:
            regions: Regions that `parents` made.
            size_m: The size that it was given.

        Returns:
            A Shapely geometry in WGS84 for each.
        """
        import shapely

        return np.asarray(shapely.box(*mesh.bounds(mesh.cells_at(regions.lon, regions.lat, size_m), size_m).T))
