"""Giving places their land-use labels, from polygons, points, mesh codes or MLIT's 100 m mesh."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from hierembed.io.coordinates import positions_m
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.positions import transformer_from
from hierembed.land_use.folds import search_tree
from hierembed.land_use.label_rows import commonest, kept
from hierembed.places import mesh
from hierembed.places.scheme import UNKNOWN, Places, Scheme

NEAREST_POINT_M = 125  # how far from a venue a labelled point may be
_POLYGONS = (shapely.GeometryType.POLYGON, shapely.GeometryType.MULTIPOLYGON)


def label_places(scheme: Scheme, places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """Give places their labels.

    Args:
        scheme: The kind of places.
        places: The places to label.
        table: The labels, from `read_labels`.
        ledger: Counts the labels that are dropped or repaired.

    Returns:
        A row for each place that gets a label, indexed by its position in `places`. The columns are `label`; `area`,
        which is equal for places that got it from the same polygon or mesh cell; and `row, column`, the 125 m cell at
        the centre of that area.

    Raises:
        InputError: No label is usable, or latitude and longitude are swapped.
    """
    if "cell" in table:
        by_datum = [_from_mesh_cells(places, rows, crs) for crs, rows in table.groupby("crs")]
        found = pd.concat(by_datum or [table])
        found = found[~found.index.duplicated()]  # smaller cells come first
    elif "geometry" in table:
        found = _from_geometry(scheme, places, table, ledger)
    else:
        found = _from_points(scheme, places, table.lon, table.lat, table.label, ledger)
    if not ledger.rows_kept:
        reasons = ", ".join(f"{rows:,} with {reason}" for reason, rows in ledger.dropped.items())
        raise InputError(f"{ledger.source}: no usable labels ({reasons or 'no rows'})")
    return found.sort_index()


def outlines_of(table: pd.DataFrame) -> gpd.GeoDataFrame | None:
    """Give the shapes of the labels, for a report to draw as its base.

    All are given, and not only those that hold a place, which would show where rare places are.

    Args:
        table: The labels, from `read_labels`.

    Returns:
        The `label` and `geometry` of each polygon or mesh cell, or None if the labels are points.
    """
    if "cell" in table:
        table = pd.concat(
            rows.assign(geometry=_boxes(rows.cell.to_numpy(), size_m, crs))
            for (crs, size_m), rows in table.groupby(["crs", "size_m"])
        )
    if "geometry" not in table:
        return None
    polygons = table[shapely.get_dimensions(table.geometry.to_numpy()) == 2]
    return gpd.GeoDataFrame(polygons[["label", "geometry"]], crs=4326) if len(polygons) else None


def _boxes(keys: NDArray[np.int64], size_m: int, crs: str) -> NDArray[np.object_]:
    west, south, east, north = mesh.bounds(mesh.cells_of(keys), size_m).T
    if crs:
        convert = transformer_from(crs).transform
        (west, south), (east, north) = convert(west, south), convert(east, north)
    return np.asarray(shapely.box(west, south, east, north))


def _from_geometry(scheme: Scheme, places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    kinds = shapely.get_type_id(table.geometry.to_numpy())
    is_area = np.isin(kinds, [*_POLYGONS, shapely.GeometryType.GEOMETRYCOLLECTION])
    if is_area.any():
        return _from_polygons(places, kept(table, is_area, "no polygon", ledger), ledger)
    is_point = np.isin(kinds, [shapely.GeometryType.POINT, shapely.GeometryType.MULTIPOINT])
    table = kept(table, is_point & ~shapely.is_empty(table.geometry.to_numpy()), "no point or polygon", ledger)
    lon_lat, row = shapely.get_coordinates(table.geometry.to_numpy(), return_index=True)
    return _from_points(scheme, places, lon_lat[:, 0], lon_lat[:, 1], table.label.iloc[row], ledger)


def _from_polygons(places: Places, table: pd.DataFrame, ledger: Ledger) -> pd.DataFrame:
    """A place takes the label of the polygon over its centre; of the smallest, where several overlap."""
    table = kept(table, ~np.isinf(shapely.bounds(table.geometry.to_numpy())).any(1), "no valid coordinates", ledger)
    shapes = table.geometry.to_numpy().copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    has_area = shapely.area(shapes) > 0
    ledger.repair("invalid polygon", (invalid & has_area).sum())
    labels = kept(table, has_area, "an empty polygon", ledger).label.to_numpy()
    parts, row = shapely.get_parts(shapes[has_area], return_index=True)
    part, place = shapely.STRtree(shapely.points(places.lon, places.lat)).query(parts, predicate="intersects")
    anchors = mesh.cells_at(*shapely.get_coordinates(shapely.centroid(parts)).T)
    hits = _found(place, labels[row[part]], part, anchors[part]).assign(size=shapely.area(parts)[part])
    hits = hits.sort_values(["size", "label", "row", "column"])
    return hits[~hits.index.duplicated()].drop(columns="size")


def _from_points(
    scheme: Scheme, places: Places, lon: ArrayLike, lat: ArrayLike, labels: pd.Series, ledger: Ledger
) -> pd.DataFrame:
    """A place takes the commonest label among the points inside it. A venue has no inside, and takes the nearest."""
    points = pd.DataFrame({"lon": np.asarray(lon), "lat": np.asarray(lat), "label": labels.to_numpy()})
    if (points.lat.abs().between(90, 180, "right") & (points.lon.abs() <= 90)).mean() > 0.5:
        raise InputError(f"{ledger.source}: latitude and longitude are swapped; exchange the two columns")
    points = kept(points, (points.lon.abs() <= 180) & (points.lat.abs() <= 90), "no valid coordinates", ledger)
    if scheme.columns:  # a position alone does not say which place it is
        spots = commonest(points.lon.to_numpy() + 1j * points.lat.to_numpy(), points.label)
        tree = search_tree(positions_m(spots.index.to_numpy().real, spots.index.to_numpy().imag))
        gap_m, nearest = tree.query(positions_m(places.lon, places.lat), distance_upper_bound=NEAREST_POINT_M)
        found = pd.Series(spots.to_numpy()[nearest[np.isfinite(gap_m)]], np.flatnonzero(np.isfinite(gap_m)))
    else:
        rows, holders = scheme.locate(points)
        found = commonest(places.find(holders.ids)[rows[rows != UNKNOWN]], points.label[rows != UNKNOWN])
        found = found.drop(UNKNOWN, errors="ignore")
    place = found.index.to_numpy()
    return _found(place, found.to_numpy(), place, mesh.cells_at(places.lon[place], places.lat[place]))


def _from_mesh_cells(places: Places, table: pd.DataFrame, crs: str) -> pd.DataFrame:
    """A place takes the label of the smallest listed cell around its centre.

    On the old Tokyo datum, which `crs` names, a code stands for a cell 460 m away. Each place is then looked up by its
    position on that datum.
    """
    lon, lat = places.lon, places.lat
    if crs:
        lon, lat = transformer_from(crs).transform(lon, lat, direction="INVERSE")
    own_cells, parts = mesh.cells_at(lon, lat), []
    for size_m, listed in table.groupby("size_m"):
        around = mesh.coarsen(own_cells, size_m)
        row = pd.Index(listed.cell).get_indexer(mesh.keys_of(around))
        place = np.flatnonzero(row >= 0)
        centres = mesh.centres(around[place], size_m)
        anchors = mesh.cells_at(*(transformer_from(crs).transform(*centres) if crs else centres))
        parts.append(_found(place, listed.label.to_numpy()[row[place]], mesh.keys_of(anchors), anchors))
    return pd.concat(parts)


def _found(place: NDArray[np.intp], labels: ArrayLike, areas: ArrayLike, anchors: mesh.Cells) -> pd.DataFrame:
    return pd.DataFrame({"label": labels, "area": areas, "row": anchors[:, 0], "column": anchors[:, 1]}, index=place)
