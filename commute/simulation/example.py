"""The simulated inputs of the tutorial: records of a month in which a road closes, residents and traffic counts."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats
from commute.results import kinds
from commute.results.folder import Folder
from commute.results.zones import in_cells
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import atomic_folder, write_table

PEOPLE = 500
SIZE_KM = 7.0
CLOSED_FROM, CLOSED_KMH = "2024-03-18", 2.0
ZONE_M = 2000
RESIDENTS_PER_PHONE, ZONE_SPREAD = 20.0, 0.3  # the spread, like that of the counts, is of the logarithm
SITES, BUSY_STRETCHES, COUNT_SPREAD = 40, 200, 0.1


def write_example(folder: Folder) -> None:
    """Write the tutorial's simulated inputs to a folder.

    They are `records.parquet`, `towers.csv`, `roads.geojson`, `population.geojson` and `counts.csv`. The records cover
    four weeks from 4 March 2024. The busiest road, which is named High Street, closes on 18 March. The counts are of
    trips to work before that.

    Args:
        folder: Where to write.

    Raises:
        InputError: If the folder holds other files of those names.
    """
    with atomic_folder(Path(folder), kinds.EXAMPLE) as staging:
        city, options, rng = simulate_city(SIZE_KM), SimulationOptions(people=PEOPLE), np.random.default_rng(0)
        roads = read_roads(city)
        usual = simulate_commuters(roads, options)
        routes = usual.truth.geometry.to_numpy()
        home, zones = in_cells(shapely.get_coordinates(shapely.get_point(routes, 0)), ZONE_M)
        per_phone = RESIDENTS_PER_PHONE * rng.lognormal(0, ZONE_SPREAD, len(zones))
        stretches = _stretches(usual.truth, per_phone[home])
        busiest = shapely.distance(city.geometry.to_numpy(), shapely.Point(stretches.iloc[0][["lon", "lat"]])).argmin()
        closed = np.array(roads.source_ids(np.arange(len(roads)))) == city["osm_id"][busiest]
        diverted = simulate_commuters(replace(roads, speed_kmh=np.where(closed, CLOSED_KMH, roads.speed_kmh)), options)
        halves = usual.records.query("timestamp < @CLOSED_FROM"), diverted.records.query("timestamp >= @CLOSED_FROM")
        names = np.where(city.index == busiest, "High Street", "Street " + city["osm_id"])
        sites = stretches.head(BUSY_STRETCHES).sample(SITES, random_state=0)
        counts = (sites["count"] * rng.lognormal(0, COUNT_SPREAD, SITES)).round().astype(int)

        write_table(pd.concat(halves), staging / "records.parquet")
        write_table(usual.towers, staging / "towers.csv")
        write_geojson([city.assign(name=names)], staging / "roads.geojson", simulated=True)
        residents = (np.bincount(home) * per_phone).round().astype(int)
        write_geojson([zones.assign(residents=residents)], staging / "population.geojson", simulated=True)
        write_table(sites.assign(count=counts, simulated=True), staging / "counts.csv")


def _stretches(routes: gpd.GeoDataFrame, weight: Floats) -> pd.DataFrame:
    """The middle, direction and true `count` of each straight stretch of the routes, busiest first."""
    lonlat, route = shapely.get_coordinates(routes.geometry.to_numpy(), return_index=True)
    step = np.flatnonzero(route[1:] == route[:-1])
    (lon, lat), (east, north) = (lonlat[step] + lonlat[step + 1]).T / 2, (lonlat[step + 1] - lonlat[step]).T
    direction = np.degrees(np.arctan2(east * np.cos(np.radians(lat)), north)).round().astype(int) % 360
    steps = pd.DataFrame(
        {"lon": lon.round(5), "lat": lat.round(5), "direction": direction, "count": weight[route[step]]}
    )
    return steps.groupby(["lon", "lat", "direction"], as_index=False).sum().sort_values("count", ascending=False)
