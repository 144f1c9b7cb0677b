"""The ground of a simulated city: a dense centre, suburbs, a coast, a river and a rural fringe."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierembed.places.land_classes import LandUse

SIDE = 56  # 500 m cells along each side: 28 km, so that the city spans several 10 km regions
CELL_KM = 0.5
_COMPASS = np.linspace(0, 2 * np.pi, 64, endpoint=False)

Field = NDArray[np.float64]


@dataclass(frozen=True)
class Land:
    """The city's cells, as arrays of shape [SIDE, SIDE] that run from south to north and from west to east.

    Attributes:
        use: Each cell's `LandUse`.
        density: How built up it is: about 1 in the centre, and near 0 on the fringe.
    """

    use: NDArray[np.object_]
    density: Field

    def weights(self, by_use: dict[LandUse, float]) -> Field:
        """Each cell's weight under its class; 0 for a class not listed."""
        return np.select([self.use == use for use in by_use], list(by_use.values()), 0.0)


def simulate_land(rng: np.random.Generator) -> Land:
    """Lay out a city that holds all 15 classes. Later zones are painted over earlier ones."""
    y_km, x_km = (np.indices((SIDE, SIDE)) - (SIDE - 1) / 2) * CELL_KM
    density = _density(x_km, y_km, rng)
    use = np.empty((SIDE, SIDE), dtype=object)
    use[:] = LandUse.FOREST
    for zone, cells in (_districts(density, rng) | _corridors(x_km, y_km, density, rng)).items():
        use[cells] = zone
    return Land(use, density)


def _density(x_km: Field, y_km: Field, rng: np.random.Generator) -> Field:
    """One main centre and three smaller ones, 6 to 10 km out."""
    density = np.exp(-np.hypot(x_km, y_km) / 3.5)
    for bearing, out_km in zip(rng.choice(_COMPASS, 3, replace=False), rng.uniform(6, 10, 3), strict=True):
        density += 0.4 * np.exp(-np.hypot(x_km - out_km * np.cos(bearing), y_km - out_km * np.sin(bearing)) / 1.3)
    return np.asarray(density * np.exp(0.25 * _patches(1.0, rng)))


def _districts(density: Field, rng: np.random.Generator) -> dict[LandUse, NDArray[np.bool_]]:
    def scattered(share: float, size_km: float, low: float, high: float) -> NDArray[np.bool_]:
        """Patches over `share` of the ring between two density quantiles."""
        ring = (density >= np.quantile(density, low)) & (density <= np.quantile(density, high))
        field = _patches(size_km, rng)
        return ring & (field > np.quantile(field[ring], 1 - share))

    return {
        LandUse.FARMLAND: scattered(0.7, 1.5, 0.25, 0.75),
        LandUse.WASTE: scattered(0.02, 0.4, 0.1, 0.7),
        LandUse.GOLF: scattered(0.03, 0.5, 0.3, 0.7),
        LandUse.LOW_RISE: density > np.quantile(density, 0.72),
        LandUse.FACTORIES: scattered(0.1, 0.9, 0.65, 0.92),
        LandUse.HIGH_RISE: density > np.quantile(density, 0.975),
        LandUse.VACANT: scattered(0.03, 0.2, 0.65, 0.95),
        LandUse.PUBLIC: scattered(0.05, 0.3, 0.75, 1),
        LandUse.PARKS: scattered(0.05, 0.4, 0.72, 0.99),
    }


def _corridors(x_km: Field, y_km: Field, density: Field, rng: np.random.Generator) -> dict[LandUse, NDArray[np.bool_]]:
    """A road and a railway (each fills only some of the cells it crosses), a river and the coast it runs to."""
    bearing = rng.choice(_COMPASS)
    seaward_km = x_km * np.cos(bearing) + y_km * np.sin(bearing)
    along_km = y_km * np.cos(bearing) - x_km * np.sin(bearing)
    offshore_km = seaward_km - 8 - 1.5 * np.sin(along_km / 3 + rng.uniform(0, 6))
    filled = (rng.random(density.shape) < 0.45) & (density > np.median(density))
    return {
        LandUse.ROADS: filled & (np.abs(along_km + 3) < CELL_KM / 2),
        LandUse.RAILROADS: filled & (np.abs(seaward_km + 0.5) < CELL_KM / 2),
        LandUse.RIVERS: np.abs(along_km - 3 - np.sin(seaward_km / 2)) < 0.6 * CELL_KM,
        LandUse.SEASHORE: offshore_km > 0,
        LandUse.SEA: offshore_km > CELL_KM,
    }


def _patches(size_km: float, rng: np.random.Generator) -> Field:
    """Noise of unit variance, smoothed over about `size_km`."""
    frequency = np.fft.fftfreq(SIDE, CELL_KM)
    kernel = np.exp(-2 * (np.pi * size_km) ** 2 * np.add.outer(frequency**2, frequency**2))
    field = np.fft.ifft2(np.fft.fft2(rng.standard_normal((SIDE, SIDE))) * kernel).real
    return np.asarray(field / field.std())
