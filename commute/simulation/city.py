"""A made-up city's roads, for the demo and for tests."""

import geopandas as gpd
import numpy as np
import shapely

from hierembed.io.coordinates import LocalProjection

BLOCK_M = 300.0
CENTRE = LocalProjection(lon=135.0, lat=31.0)  # open sea, so that nobody takes it for a real place


def simulate_city(size_km: float = 12.0, seed: int = 0) -> gpd.GeoDataFrame:
    """Make up a city's roads.

    The city is a warped grid of 300 m blocks with main roads, a ring road, some one-way and missing streets, and a
    river that only main roads cross.

    Args:
        size_km: The length of the city's side.
        seed: The seed of its warps and missing streets.

    Returns:
        WGS84 lines with `osm_id`, `name`, `highway` (the class) and `oneway`.
    """
    rng = np.random.default_rng(seed)
    count = max(round(size_km * 1000 / BLOCK_M), 4) + 1
    grid = _junctions(count, rng)
    rows: list[tuple[str, str, str, str, shapely.LineString]] = []
    for axis, lines in enumerate((grid, grid.transpose(1, 0, 2))):
        for number, line in enumerate(lines):
            highway = _road_class(number, count)
            name = "Ring Road" if highway == "trunk" else f"{('Avenue', 'Street')[axis]} {number + 1}"
            built = np.ones(count - 1, bool)
            if highway == "residential":
                built = rng.random(count - 1) > 0.12 + 0.25 * np.hypot(*line[1:].T) / (count * BLOCK_M / 2)
            if axis == 0 and highway in ("residential", "tertiary"):
                built[int(count * 0.6)] = False
            for run in np.split(np.arange(count), np.flatnonzero(~built) + 1):
                if len(run) > 1:
                    oneway = highway == "residential" and len(run) > 4 and rng.random() < 0.15
                    points = np.column_stack(CENTRE.to_degrees(*line[run].T))[:: rng.choice([1, -1])]
                    rows.append(
                        (str(len(rows) + 1), name, highway, "yes" if oneway else "no", shapely.LineString(points))
                    )
    return gpd.GeoDataFrame(rows, columns=["osm_id", "name", "highway", "oneway", "geometry"], crs=4326)


def _junctions(count: int, rng: np.random.Generator) -> np.ndarray:
    """(count, count, 2) positions in metres."""
    steps = (np.arange(count) - (count - 1) / 2) * BLOCK_M
    grid = np.stack(np.meshgrid(steps, steps, indexing="ij"), axis=-1)
    warp = sum(110 * np.sin(grid @ rng.normal(0, 1 / 1800, (2, 2)) + rng.uniform(0, 7, 2)) for _ in range(5))
    return np.asarray(grid + warp + rng.normal(0, 18, grid.shape))


def _road_class(number: int, count: int) -> str:
    from_centre = abs(number - count // 2)
    if from_centre == 4 * round(count / 14):
        return "trunk"
    for every, name in ((8, "primary"), (4, "secondary"), (2, "tertiary")):
        if from_centre % every == 0:
            return name
    return "residential"
