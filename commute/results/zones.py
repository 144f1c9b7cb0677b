"""The zones of the matrix: mesh cells, or the user's polygons."""

import logging

import geopandas as gpd
import numpy as np
import shapely

from commute.arrays import Array, Floats, Ints
from commute.features import AREAS, FeatureSource, id_texts, name_of, read_features
from hierembed.io.errors import InputError
from hierembed.places import mesh

logger = logging.getLogger(__name__)

ID_COLUMNS = ("zone", "zone_id", "taz", "id", "code", "name")
OUTSIDE = "(outside)"


def read_zones(source: FeatureSource, column: str | None = None, datum: str | None = None) -> gpd.GeoDataFrame:
    """Read polygons to use as zones. Polygons with one name become one zone, and invalid ones are repaired.

    Args:
        source: A map file or a GeoDataFrame.
        column: The column that names the zones; by default one called `zone`, `id`, `name` or the like.
        datum: The datum of the coordinates, if it is not the declared one, such as "gcj02".

    Returns:
        `zone`, as text, and a WGS84 area for each.

    Raises:
        InputError: If the file holds no named polygons, or the column cannot be found.
    """
    frame, name = read_features(source, "zones", AREAS, datum), name_of(source, "zones")
    names = id_texts(frame[_id_column(frame, column, name)])
    areas = shapely.make_valid(frame.geometry.to_numpy(), method="structure", keep_collapsed=False)
    usable = (shapely.area(areas) > 0) & names.notna().to_numpy()
    if not usable.any():
        raise InputError(f"{name}: holds no named polygons")
    repaired = int((usable & ~frame.geometry.is_valid).sum())
    if repaired or not usable.all():
        logger.warning(f"{name}: repaired {repaired:,} polygons and skipped {(~usable).sum():,} with no name or area")
    zones = gpd.GeoDataFrame({"zone": names}, geometry=areas, crs=4326)[usable]
    return zones.dissolve("zone", as_index=False)


def _id_column(frame: gpd.GeoDataFrame, chosen: str | None, name: str) -> str:
    columns = {str(column).strip().lower(): column for column in frame.columns if column != frame.active_geometry_name}
    wanted = [chosen.strip().lower()] if chosen else [*ID_COLUMNS, *(columns if len(columns) == 1 else ())]
    for candidate in wanted:
        if candidate in columns:
            return str(columns[candidate])
    listed = ", ".join(map(str, columns.values())) or "none"
    raise InputError(f"{name}: say which column names the zones with --zone-column; its columns are: {listed}")


def in_cells(lonlat: Floats, size_m: int) -> tuple[Ints, gpd.GeoDataFrame]:
    """Return each point's zone, and the mesh cells that hold any."""
    keys, zone = np.unique(mesh.keys_of(mesh.cells_at(lonlat[:, 0], lonlat[:, 1], size_m)), return_inverse=True)
    cells = mesh.cells_of(keys)
    boxes = shapely.box(*mesh.bounds(cells, size_m).T)
    return zone, gpd.GeoDataFrame({"zone": mesh.ids_of(cells, size_m)}, geometry=boxes, crs=4326)


def in_polygons(lonlat: Floats, zones: gpd.GeoDataFrame) -> tuple[Ints, gpd.GeoDataFrame]:
    """Return each point's zone, and the zones with one more for the points outside them all."""
    zone = containing(lonlat, zones.geometry.to_numpy())
    if len(lonlat) and (zone == len(zones)).all():
        logger.warning("No home or workplace lies in any of the zones; check that they cover the same city.")
    return zone, gpd.GeoDataFrame({"zone": [*zones["zone"], OUTSIDE]}, geometry=[*zones.geometry, None], crs=4326)


def containing(lonlat: Floats, areas: Array) -> Ints:
    """Return the first area that holds each point, or the number of areas if none does."""
    area, point = shapely.STRtree(shapely.points(lonlat)).query(areas, predicate="intersects")
    first = np.full(len(lonlat), len(areas))
    np.minimum.at(first, point, area)
    return first
