"""Distances, China's datums and a local metric projection, valid anywhere on the globe. Angles are in degrees."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

EARTH_RADIUS_M = 6_371_000.0
_KRASOVSKY_RADIUS_M, _KRASOVSKY_ECCENTRICITY_SQUARED = 6_378_245.0, 0.006693421622965943
_UNDO_STEPS = 3  # each makes the error of an inverse some fifty times smaller


def distance_m(lon1: ArrayLike, lat1: ArrayLike, lon2: ArrayLike, lat2: ArrayLike) -> Floats:
    """Return the great-circle distances in metres between two sets of points, whose shapes must broadcast.

    Args:
        lon1: The longitudes of the first set.
        lat1: Its latitudes.
        lon2: The longitudes of the second set.
        lat2: Its latitudes.
    """
    east1, north1, east2, north2 = (np.radians(np.asarray(angle, float)) for angle in (lon1, lat1, lon2, lat2))
    haversine = np.sin((north2 - north1) / 2) ** 2 + np.cos(north1) * np.cos(north2) * np.sin((east2 - east1) / 2) ** 2
    return np.asarray(2 * EARTH_RADIUS_M * np.arcsin(np.sqrt(np.minimum(haversine, 1))))


def unit_vectors(lon: ArrayLike, lat: ArrayLike) -> Floats:
    """Points on the unit sphere, shape (..., 3)."""
    east, north = np.broadcast_arrays(np.radians(np.asarray(lon, float)), np.radians(np.asarray(lat, float)))
    across = np.cos(north)
    return np.stack([across * np.cos(east), across * np.sin(east), np.sin(north)], axis=-1)


def positions_m(lon: ArrayLike, lat: ArrayLike) -> Floats:
    """Points in space, shape (..., 3). Straight distances between nearby ones are true anywhere on the globe."""
    return EARTH_RADIUS_M * unit_vectors(lon, lat)


def lon_lat(vectors: Floats) -> tuple[Floats, Floats]:
    """Return the longitudes and latitudes that vectors of any length, shape (..., 3), point at."""
    x, y, z = np.moveaxis(vectors, -1, 0)
    return np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


def median_centre(lon: ArrayLike, lat: ArrayLike) -> tuple[float, float]:
    """The middle of most points. Neither strays nor the 180th meridian move it."""
    east, north = lon_lat(np.nanmedian(unit_vectors(lon, lat).reshape(-1, 3), axis=0))
    return float(east), float(north)


@dataclass(frozen=True)
class LocalProjection:
    """Metres east and north of a centre (azimuthal equidistant, on the sphere).

    Within 500 km of the centre, lengths agree with `distance_m` to 0.1%. Any point on the globe maps to finite
    coordinates at its true distance from the centre, so a stray stays far away and harms nothing.
    """

    lon: float
    lat: float

    @classmethod
    def around(cls, lon: ArrayLike, lat: ArrayLike) -> Self:
        """The projection centred on the median of these points."""
        return cls(*median_centre(lon, lat))

    def to_metres(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
        """Return the metres east and north of the centre at which these points lie."""
        east, north, up = np.moveaxis(unit_vectors(lon, lat) @ self._axes().T, -1, 0)
        range_m, bearing = EARTH_RADIUS_M * np.arctan2(np.hypot(east, north), up), np.arctan2(east, north)
        return range_m * np.sin(bearing), range_m * np.cos(bearing)

    def to_degrees(self, x_m: ArrayLike, y_m: ArrayLike) -> tuple[Floats, Floats]:
        """Return the longitudes and latitudes of points that lie this many metres east and north of the centre."""
        x, y = np.asarray(x_m, float) / EARTH_RADIUS_M, np.asarray(y_m, float) / EARTH_RADIUS_M
        angle = np.hypot(x, y)
        shrink = np.sinc(angle / np.pi)
        return lon_lat(np.stack([x * shrink, y * shrink, np.cos(angle)], axis=-1) @ self._axes())

    def _axes(self) -> Floats:
        """East, north and up at the centre."""
        return unit_vectors([self.lon + 90, self.lon, self.lon], [0, self.lat + 90, self.lat])


def to_wgs84(lon: ArrayLike, lat: ArrayLike, datum: str | None) -> tuple[Floats, Floats]:
    """Undo `from_wgs84`, to about a millimetre. The arguments and the result are as there."""
    lon, lat = np.asarray(lon, float), np.asarray(lat, float)
    true_lon, true_lat = lon, lat
    for _ in range(_UNDO_STEPS if datum in ("gcj02", "bd09") else 0):
        moved_lon, moved_lat = from_wgs84(true_lon, true_lat, datum)
        true_lon, true_lat = lon - (moved_lon - true_lon), lat - (moved_lat - true_lat)
    return true_lon, true_lat


def from_wgs84(lon: ArrayLike, lat: ArrayLike, datum: str | None) -> tuple[Floats, Floats]:
    """Apply the deliberate offset of Chinese web maps. Points outside China's bounding box are unchanged.

    Args:
        lon: Longitudes.
        lat: Latitudes.
        datum: `bd09` for Baidu's maps, or `gcj02` for most others. Anything else changes nothing.

    Returns:
        The new longitudes and latitudes.
    """
    lon, lat = np.asarray(lon, float), np.asarray(lat, float)
    if datum not in ("gcj02", "bd09"):
        return lon, lat
    east, north = _gcj02_offset(lon, lat)
    moved_lon, moved_lat = _gcj02_to_bd09(lon + east, lat + north) if datum == "bd09" else (lon + east, lat + north)
    in_china = (lon > 72.004) & (lon < 137.8347) & (lat > 0.8293) & (lat < 55.8271)
    return np.where(in_china, moved_lon, lon), np.where(in_china, moved_lat, lat)


def _gcj02_to_bd09(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """Baidu's published further offset: a ripple in polar coordinates, and a fixed shift."""
    rate = np.pi * 3000 / 180
    radius = np.hypot(lon, lat) + 0.00002 * np.sin(lat * rate)
    angle = np.arctan2(lat, lon) + 0.000003 * np.cos(lon * rate)
    return radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006


def _gcj02_offset(lon: Floats, lat: Floats) -> tuple[Floats, Floats]:
    """The published GCJ-02 series, in degrees east and north."""
    x, y = lon - 105, lat - 35

    def waves(angle: Floats, *terms: tuple[float, float]) -> Floats:
        return np.asarray(sum(size * np.sin(np.pi * angle * rate) for size, rate in terms) * 2 / 3)

    ripple = waves(x, (20, 6), (20, 2))
    east_m = 300 + x + 2 * y + 0.1 * x * x + 0.1 * x * y + 0.1 * np.sqrt(np.abs(x)) + ripple
    east_m += waves(x, (20, 1), (40, 1 / 3), (150, 1 / 12), (300, 1 / 30))
    north_m = -100 + 2 * x + 3 * y + 0.2 * y * y + 0.1 * x * y + 0.2 * np.sqrt(np.abs(x)) + ripple
    north_m += waves(y, (20, 1), (40, 1 / 3), (160, 1 / 12), (320, 1 / 30))
    squash = 1 - _KRASOVSKY_ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_m = _KRASOVSKY_RADIUS_M / np.sqrt(squash) * np.cos(np.radians(lat))
    meridian_m = _KRASOVSKY_RADIUS_M * (1 - _KRASOVSKY_ECCENTRICITY_SQUARED) / squash**1.5
    return np.degrees(east_m / parallel_m), np.degrees(north_m / meridian_m)
