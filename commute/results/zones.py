"""The home-to-work matrix, on mesh cells or the user's polygons."""

import logging

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats, Ints
from commute.features import AREAS, FeatureSource, as_text, name_of, read_features
from commute.options import MIN_PEOPLE, PublishOptions
from commute.recovery.tables import Recovery
from commute.results.folder import Results
from commute.results.privacy import hidden_summary, published
from hierembed.io.errors import InputError
from hierembed.places import mesh

logger = logging.getLogger(__name__)

ID_COLUMNS = ("zone", "zone_id", "taz", "id", "code", "name")
OUTSIDE = "(outside)"


def read_zones(source: FeatureSource, column: str | None = None, datum: str | None = None) -> gpd.GeoDataFrame:
    """`zone` (text) and a valid WGS84 area for each. Polygons with one name become one zone."""
    frame, name = read_features(source, "zones", AREAS, datum), name_of(source, "zones")
    names = as_text(frame[_id_column(frame, column, name)])
    areas = shapely.make_valid(frame.geometry.to_numpy(), method="structure", keep_collapsed=False)
    usable = (shapely.area(areas) > 0) & names.notna().to_numpy()
    if not usable.any():
        raise InputError(f"{name}: holds no named polygons")
    repaired = int((usable & ~frame.geometry.is_valid).sum())
    if repaired or not usable.all():
        logger.warning(f"{name}: repaired {repaired:,} polygons and skipped {(~usable).sum():,} with no name or area")
    zones = gpd.GeoDataFrame({"zone": names}, geometry=areas, crs=4326)[usable]
    return zones.dissolve("zone", as_index=False)


def count_zones(
    recovery: Recovery | Results,
    zones: FeatureSource | None = None,
    min_people: int = MIN_PEOPLE,
    zone_size_m: int = PublishOptions.zone_size_m,
) -> tuple[pd.DataFrame, gpd.GeoDataFrame]:
    """The matrix (`home_zone`, `work_zone`, `people`) and the zones (`zone`, `homes`, `workplaces`) of routed people.

    Zones are mesh cells unless polygons are given; places in none count as `(outside)`. Pairs and zones with nothing
    to show are left out. Each frame's `attrs["hidden"]` says how much was hidden.
    """
    PublishOptions(min_people, zone_size_m)  # checks them
    people = recovery.people[recovery.people["status"] == "ok"]
    lonlat = np.concatenate([people[[f"{end}_lon", f"{end}_lat"]].to_numpy(float) for end in ("home", "work")])
    zone, areas = _in_cells(lonlat, zone_size_m) if zones is None else _in_polygons(lonlat, read_zones(zones))
    home, work = zone.reshape(2, -1)
    return _matrix(home, work, areas["zone"], min_people), _totals(home, work, areas, min_people)


def _id_column(frame: gpd.GeoDataFrame, chosen: str | None, name: str) -> str:
    columns = {str(column).strip().lower(): column for column in frame.columns if column != frame.active_geometry_name}
    wanted = [chosen.strip().lower()] if chosen else [*ID_COLUMNS, *(columns if len(columns) == 1 else ())]
    for candidate in wanted:
        if candidate in columns:
            return str(columns[candidate])
    listed = ", ".join(map(str, columns.values())) or "none"
    raise InputError(f"{name}: say which column names the zones with --zone-column; its columns are: {listed}")


def _in_cells(lonlat: Floats, size_m: int) -> tuple[Ints, gpd.GeoDataFrame]:
    keys, zone = np.unique(mesh.keys_of(mesh.cells_at(lonlat[:, 0], lonlat[:, 1], size_m)), return_inverse=True)
    cells = mesh.cells_of(keys)
    boxes = shapely.box(*mesh.bounds(cells, size_m).T)
    return zone, gpd.GeoDataFrame({"zone": mesh.ids_of(cells, size_m)}, geometry=boxes, crs=4326)


def _in_polygons(lonlat: Floats, zones: gpd.GeoDataFrame) -> tuple[Ints, gpd.GeoDataFrame]:
    """A place in several zones goes to the first by name."""
    area, place = shapely.STRtree(shapely.points(lonlat)).query(zones.geometry.to_numpy(), predicate="intersects")
    zone = np.full(len(lonlat), len(zones))
    np.minimum.at(zone, place, area)
    if len(lonlat) and not len(place):
        logger.warning("No home or workplace lies in any of the zones; check that they cover the same city.")
    return zone, gpd.GeoDataFrame({"zone": [*zones["zone"], OUTSIDE]}, geometry=[*zones.geometry, None], crs=4326)


def _matrix(home: Ints, work: Ints, names: "pd.Series[str]", min_people: int) -> pd.DataFrame:
    pairs, people = np.unique(np.column_stack([home, work]), axis=0, return_counts=True)
    shown = people >= min_people
    matrix = pd.DataFrame(names.to_numpy(object)[pairs[shown]], columns=["home_zone", "work_zone"], dtype=str)
    matrix["people"] = published(people[shown], min_people)
    matrix = matrix.sort_values("people", ascending=False, kind="stable", ignore_index=True)
    matrix.attrs["hidden"] = hidden_summary(people, min_people)
    return matrix


def _totals(home: Ints, work: Ints, areas: gpd.GeoDataFrame, min_people: int) -> gpd.GeoDataFrame:
    counts = {"homes": np.bincount(home, minlength=len(areas)), "workplaces": np.bincount(work, minlength=len(areas))}
    shown = {name: pd.array(published(people, min_people), "Int64") for name, people in counts.items()}
    totals = areas.assign(**shown).replace(dict.fromkeys(counts, 0), pd.NA).dropna(subset=list(counts), how="all")
    totals = totals.reset_index(drop=True)
    totals.attrs["hidden"] = {name: hidden_summary(people, min_people) for name, people in counts.items()}
    return totals
