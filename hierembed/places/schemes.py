"""The schemes that ship with the package: the mesh, H3 cells, venue ids and the user's own polygons."""

import logging
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.coordinates import EARTH_RADIUS_M
from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.scheme import UNKNOWN, Located, Places, Scheme

_H3_RESOLUTIONS = range(16)
_VENUE_M = 30
_USUAL_ID_COLUMNS = ("place_id", "zone_id", "zone", "geoid", "id", "code", "name")


class Mesh(Scheme):
    """The 125 m cells of Japan's standard mesh, continued over the globe, as in the paper.

    Args:
        merge_repeats: Whether visits to one cell in a row count as one visit.
    """

    def __init__(self, merge_repeats: bool = True) -> None:
        self.merge_repeats = merge_repeats

    def locate(self, points: pd.DataFrame) -> Located:
        return Located.in_mesh(points["lon"], points["lat"], mesh.PLACE_M)

    def outlines(self, places: Places) -> NDArray[np.object_]:
        return self.region_outlines(places, mesh.PLACE_M)


class H3(Scheme):
    """The hexagons of the H3 grid. A region is a cell's ancestor at the resolution nearest to the size asked for.

    Args:
        resolution: From 0 to 15. Cells of resolution 10 have about the area of a 125 m square.
        merge_repeats: Whether visits to one cell in a row count as one visit.

    Raises:
        InputError: The resolution is not one of H3's.
    """

    def __init__(self, resolution: int = 10, merge_repeats: bool = True) -> None:
        import h3

        if resolution not in _H3_RESOLUTIONS:
            raise InputError(f"places.resolution must be from 0 to 15, not {resolution}")
        self.resolution, self.merge_repeats = resolution, merge_repeats
        self._widths_m = np.sqrt([h3.average_hexagon_area(each, "m^2") for each in range(resolution + 1)])
        self.size_m = float(self._widths_m[-1])

    def locate(self, points: pd.DataFrame) -> Located:
        import h3

        rows, distinct = pd.factorize(points["lon"].to_numpy() + 1j * points["lat"].to_numpy())
        found = self._located([h3.latlng_to_cell(at.imag, at.real, self.resolution) for at in distinct.tolist()])
        return Located(found.rows[rows], found.places)

    def parents(self, places: Places, size_m: int) -> Located:
        import h3

        resolution = int(np.abs(np.log(self._widths_m / size_m)).argmin())
        return self._located([h3.cell_to_parent(cell, resolution) for cell in places.ids])

    def outlines(self, places: Places) -> NDArray[np.object_]:
        import h3
        import shapely

        shapes = []
        for cell, centre in zip(places.ids, places.lon, strict=True):
            corners = h3.cell_to_boundary(cell)  # a cell on the 180th meridian stays in one piece
            shapes.append(shapely.Polygon([((lon - centre + 180) % 360 - 180 + centre, lat) for lat, lon in corners]))
        return np.array(shapes, object)

    def region_outlines(self, regions: Places, size_m: int) -> NDArray[np.object_]:
        return self.outlines(regions)

    @staticmethod
    def _located(cells: list[str]) -> Located:
        import h3

        rows, ids = pd.factorize(np.array(cells, object), sort=True)
        lat, lon = np.array([h3.cell_to_latlng(cell) for cell in ids]).reshape(-1, 2).T.copy()
        return Located(rows, Places(ids, lon, lat))


class Venues(Scheme):
    """The places that the visits' own `place_id` column names, each at the median position of its visits.

    Args:
        merge_repeats: Whether visits to one venue in a row count as one. In the next-venue benchmarks they do not.
    """

    size_m = _VENUE_M
    columns = ("place_id",)

    def __init__(self, merge_repeats: bool = False) -> None:
        self.merge_repeats = merge_repeats

    def locate(self, points: pd.DataFrame) -> Located:
        return Located.by_id(points["place_id"], points["lon"], points["lat"])


class Zones(Scheme):
    """The polygons of a map file. Where they overlap the smallest wins, and polygons that share an id are one place.

    Args:
        file: GeoJSON, GeoPackage, GeoParquet or a shapefile, zipped or not.
        id_column: The column that names the zones. By default it is the first of `place_id`, `zone_id`, `zone`,
            `geoid`, `id`, `code` and `name`, or else the zones are numbered from 1.
        merge_repeats: Whether visits to one zone in a row count as one visit.

    Raises:
        InputError: The file cannot be read, has no polygons or several layers of them, or has no such column.
    """

    def __init__(self, file: str | None = None, id_column: str | None = None, merge_repeats: bool = True) -> None:
        import shapely

        if file is None:
            raise InputError("places=zones needs polygons; add places.file=FILE")
        self.merge_repeats = merge_repeats
        ids, self.shapes = _read_zones(Path(file).expanduser(), id_column)
        self.zones = Places(ids, *shapely.get_coordinates(shapely.point_on_surface(self.shapes)).T.copy())
        area_m2 = shapely.area(self.shapes) * np.radians(EARTH_RADIUS_M) ** 2 * np.cos(np.radians(self.zones.lat))
        self.size_m = float(np.sqrt(np.median(area_m2)))

    def locate(self, points: pd.DataFrame) -> Located:
        import shapely

        rows, distinct = pd.factorize(points["lon"].to_numpy() + 1j * points["lat"].to_numpy())
        point, holder = self._tree.query(shapely.points(distinct.real, distinct.imag), predicate="intersects")
        zone = np.full(len(distinct), len(self.zones))
        np.minimum.at(zone, point, holder)  # the zones are in order of size
        used, zone = np.unique(zone, return_inverse=True)
        inside = used < len(self.zones)
        return Located(np.where(inside[zone], zone, UNKNOWN)[rows], self.zones[used[inside]])

    def outlines(self, places: Places) -> NDArray[np.object_]:
        return self.shapes[self.zones.find(places.ids)]

    @cached_property
    def _tree(self) -> Any:
        import shapely

        return shapely.STRtree(self.shapes)


def _read_zones(path: Path, id_column: str | None) -> tuple[NDArray[np.object_], NDArray[np.object_]]:
    """The zones' ids and valid shapes in WGS84, smallest first."""
    import geopandas as gpd
    import pyarrow as pa
    import shapely

    from hierembed.io.map_files import in_degrees, layers_of
    from hierembed.io.values import to_text

    tables = {layer.name: layer.read() for layer in layers_of(path)}
    tables = {name: each for name, each in tables.items() if (shapely.get_dimensions(each.geometry) == 2).any()}
    if len(tables) != 1:
        cause = f"has polygons in the layers {', '.join(tables)}; save one alone" if tables else "holds no polygons"
        raise InputError(f"{path}: {cause}")
    (table,) = tables.values()
    names = {str(name).lower(): name for name in table.columns}
    if id_column is not None and id_column.lower() not in names:
        raise InputError(f"{path}: has no column {id_column!r}; places.id_column can be {', '.join(names.values())}")
    column = next((names[name] for name in [(id_column or "").lower(), *_USUAL_ID_COLUMNS] if name in names), None)
    ids = to_text(pa.array(np.arange(1, len(table) + 1) if column is None else table[column])).to_pandas()
    shapes = in_degrees(table.geometry, path).make_valid(method="structure", keep_collapsed=False)
    zones = gpd.GeoDataFrame({"id": ids.to_numpy(object)}, geometry=shapes.to_numpy())
    zones = zones[shapely.area(zones.geometry.to_numpy()) > 0]
    if zones.empty:
        raise InputError(f"{path}: holds no polygons")
    if left_out := len(table) - len(zones):
        logging.getLogger(__name__).warning("%s: %d features are not polygons, and were left out", path, left_out)
    if blank := zones["id"].isna().sum():
        raise InputError(f"{path}: {blank:,} polygons have no {column}; name another column with places.id_column")
    zones = zones.dissolve("id", as_index=False) if zones["id"].duplicated().any() else zones.sort_values("id")
    order = np.argsort(shapely.area(zones.geometry.to_numpy()), kind="stable")
    return zones["id"].to_numpy(object)[order], zones.geometry.to_numpy()[order]
