"""From phones to people: weights that scale the people in the records to trips on an average weekday."""

import logging
import math
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Flags, Floats, Ints
from commute.features import AREAS, FeatureSource, name_of
from commute.results.privacy import blurred, published
from commute.results.user_tables import as_amounts, read_user_table
from commute.results.zones import containing, read_zones
from hierembed.io.errors import InputError
from hierembed.places import mesh

logger = logging.getLogger(__name__)

COLUMNS = {
    "residents": ("residents", "population", "pop", "inhabitants", "total_population", "people", "人口", "人口総数"),
    "zone": ("zone", "zone_id", "taz", "home_zone", "mesh_code", "key_code", "id", "code", "name"),
}
# People with these statuses are known to make no commute on the map. They stay in the sample, with no trips.
NO_COMMUTE = ("no_work", "home_equals_work", "home_off_map", "work_off_map", "off_map")
CLASS_RATIO = 1.1  # weights within this ratio share a class, and its mean
OUTLIER_RATIO = 5.0  # a few people in a count may weigh at most this much more than the heaviest of the others
RATE_STEP = 0.05  # the share of weekdays on which a count's people commute is rounded to this


@dataclass(frozen=True)
class Weights:
    """How many residents each row of `people` stands for, and how often they commute."""

    person_class: Ints
    of_class: Floats  # residents per person, rising
    commute_rate: Floats
    about: dict[str, Any]  # for `run.json`

    def trips(self, shown: Ints, by_class: Floats, rate: Floats, min_people: int) -> Ints:
        """Scale published counts to trips on an average weekday.

        The mean weight of a count could tell how many of its people live in some zone. So a few very heavy people are
        capped, and those outside the commonest class are `blurred` like any other hidden part.

        Args:
            shown: (n,) The published counts.
            by_class: (n, classes) Their true counts by class of weight.
            rate: (n,) Their people's mean commute rate.
            min_people: The threshold.
        """
        heavier = by_class[:, ::-1].cumsum(axis=1)[:, ::-1]
        cap = OUTLIER_RATIO * self.of_class[np.maximum((heavier >= min_people / 2).sum(axis=1) - 1, 0)]
        weight = np.minimum(self.of_class, cap[:, None])
        commonest = np.arange(len(shown)), by_class.argmax(axis=1)
        main, main_weight = by_class[commonest], weight[commonest]
        others = by_class.sum(axis=1) - main
        others_weight = ((by_class * weight).sum(axis=1) - main * main_weight) / np.maximum(others, 1e-9)
        others = blurred(others, min_people)
        mean = (main * main_weight + others * others_weight) / (main + others)
        return _two_figures(shown * mean * np.round(rate / RATE_STEP) * RATE_STEP)


def read_population(source: FeatureSource, zones: FeatureSource | None = None) -> gpd.GeoDataFrame:
    """Read how many people live in each zone.

    Args:
        source: Polygons with a `residents` or `population` column, or a table of that column and `zone`.
        zones: The polygons that such a table names. Without them its zones must be mesh codes.

    Returns:
        `residents` and a WGS84 polygon for each zone.

    Raises:
        InputError: If a column is missing, a value is not a count, or the zones are unknown or repeated.
    """
    table, name = read_user_table(source, "population", COLUMNS, "residents", AREAS), name_of(source, "population")
    if "geometry" in table:
        areas = shapely.make_valid(table["geometry"].to_numpy())
        if not (shapely.area(areas) > 0).any():
            raise InputError(f"{name}: holds no polygons; give zones with their residents")
    elif "zone" in table:
        table = table.dropna(subset="zone")
        if (repeated := table["zone"].duplicated()).any():
            raise InputError(f"{name}: zone {table['zone'][repeated].iloc[0]!r} has several rows; give one for each")
        areas = _areas_named(table["zone"], zones, name)
    else:
        raise InputError(f"{name}: has neither polygons nor a `zone` column")
    population = gpd.GeoDataFrame({"residents": as_amounts(table["residents"], name)}, geometry=areas, crs=4326)
    return population.dropna().reset_index(drop=True)


def _areas_named(names: "pd.Series[str]", zones: FeatureSource | None, name: str) -> Any:
    areas = None if zones is None else read_zones(zones).set_index("zone").geometry.reindex(names).to_numpy()
    if areas is None or shapely.is_missing(areas).all():
        areas = _mesh_cells(names)
    if (unknown := shapely.is_missing(areas)).all():
        raise InputError(f"{name}: its zones are neither mesh codes nor those of --zones; give --zones, or polygons")
    if unknown.any():
        logger.warning(f"{name}: left out {unknown.sum():,} unknown zones, such as {names[unknown].iloc[0]!r}")
    return areas


def _mesh_cells(codes: "pd.Series[str]") -> Array:
    """The polygon of each mesh code, or None where it is no such code."""
    cells = np.zeros((len(codes), 3), np.int64)  # row, column and size
    for at, code in enumerate(codes.tolist()):
        with suppress(InputError):
            cells[at] = mesh.parse_id(code)
    areas = np.full(len(codes), None, object)
    for size_m in set(cells[:, 2].tolist()) - {0}:
        rows = cells[:, 2] == size_m
        areas[rows] = shapely.box(*mesh.bounds(cells[rows, :2], size_m).T)
    return areas


def weigh(people: pd.DataFrame, population: gpd.GeoDataFrame, in_matrix: Flags, min_people: int) -> Weights:
    """Give each person the residents of their home zone over the number of people in the records who live there.

    Whoever knows the residents can turn a weight back into that number. So it is rounded, those in it whom the
    matrix does not show are `blurred`, and the zones with too few people share one weight.

    Args:
        people: As in `Recovery`.
        population: From `read_population`.
        in_matrix: For each person, whether their zone pair is shown.
        min_people: The threshold.

    Raises:
        InputError: If too few homes lie in the zones.
    """
    homes = people[["home_lon", "home_lat"]].to_numpy(float)
    sample = np.flatnonzero(people["status"].isin(["ok", *NO_COMMUTE]).to_numpy() & np.isfinite(homes).all(axis=1))
    areas, residents = population.geometry.to_numpy(), np.append(population["residents"].to_numpy(float), 0)
    zone = np.full(len(people), len(areas))  # the last zone is everywhere else
    zone[sample] = containing(homes[sample], areas)
    everybody, listed = (np.bincount(zone[rows], minlength=len(residents)) for rows in (sample, in_matrix))
    inside = np.arange(len(residents)) < len(areas)
    if everybody[inside].sum() < min_people:
        raise InputError(f"fewer than {min_people} homes lie in the population's zones; check that they cover the city")

    def phones(everybody: Any, listed: Any) -> Ints:
        others = everybody - listed
        return published(listed + np.where(listed >= min_people, blurred(others, min_people), others), min_people)

    alone = inside & (everybody >= min_people)
    # A zone without a phone is represented only if it lies among the homes, since the file may cover a whole country.
    among = shapely.intersects(shapely.multipoints(homes[sample]).convex_hull, shapely.point_on_surface(areas))
    pooled = ~alone & inside & ((everybody > 0) | np.append(among, False))
    covered = alone | pooled
    overall = residents[covered].sum() / phones(everybody[covered].sum(), listed[covered].sum())
    in_pool = phones(everybody[pooled].sum(), listed[pooled].sum())
    weight = np.where(pooled, residents[pooled].sum() / in_pool if in_pool else overall, overall)
    weight[alone] = residents[alone] / phones(everybody, listed)[alone]
    if everybody[-1]:
        logger.warning(f"{everybody[-1]:,} homes lie in none of the population's zones, and get the average weight.")

    levels, zone_class = np.unique(np.floor(np.log1p(weight) / math.log(CLASS_RATIO)), return_inverse=True)
    size = np.maximum(published(everybody, min_people), 1e-9)
    of_class = np.bincount(zone_class, weight * size, len(levels)) / np.bincount(zone_class, size)
    rate = people["commute_rate"].where(people["status"] == "ok") if "commute_rate" in people else pd.Series([np.nan])
    about = {"residents": int(_two_figures(residents[covered].sum())), "commute_rate_known": bool(rate.notna().any())}
    rates = rate.fillna(rate.mean()).to_numpy(float) if about["commute_rate_known"] else np.ones(len(people))
    return Weights(zone_class[zone], of_class, rates, about)


def _two_figures(values: Any) -> Ints:
    step = 10 ** np.maximum(np.floor(np.log10(np.maximum(values, 1))) - 1, 0)
    return np.asarray(np.round(values / step) * step).astype(np.int64)
