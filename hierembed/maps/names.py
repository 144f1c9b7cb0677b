"""Where to write the names of roads, districts and landmarks on a base map."""

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from hierembed.maps import style
from hierembed.maps.layers import Labels, plain

REPEAT_M = 600  # a long road's name is offered once in each square of this side
POINT_SIZE_M = 1_000  # a named point appears when a district this wide would
MINOR_ROAD_WEIGHT = 0.15
MOST_LETTERS = 40
COLOUR = "#57606a"


def name_labels(geometry: ArrayLike, names: ArrayLike, is_main: ArrayLike = False) -> Labels:
    """Choose where to write the names of lines, polygons and points.

    Nearby lines that share a name count as one road. The longest roads and the largest polygons are named first.

    Args:
        geometry: Shapely geometries in WGS84.
        names: One for each. Features with no name are left out.
        is_main: Marks the main roads. Any other line is named only once the reader has zoomed further in.

    Returns:
        The layer of names.
    """
    text = pd.Series(np.asarray(names, object), dtype="string").fillna("").str.strip().str.slice(stop=MOST_LETTERS)
    is_named = (text != "").to_numpy(bool) & (shapely.get_num_coordinates(geometry) > 0)
    shapes = np.asarray(geometry, object)[is_named]
    is_line = shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING
    anchors = shapely.point_on_surface(shapes)
    before, anchors[is_line], after = (
        shapely.line_interpolate_point(shapes[is_line], share, normalized=True) for share in (0.3, 0.5, 0.7)
    )
    lon, lat = shapely.get_coordinates(anchors).T
    shrink = np.cos(np.radians(lat))
    east, north = (shapely.get_coordinates(after) - shapely.get_coordinates(before)).T
    angles = np.zeros(len(shapes), np.float32)
    angles[is_line] = (np.arctan2(north, east * shrink[is_line]) + np.pi / 2) % np.pi - np.pi / 2  # never upside down
    across = np.where(is_line, shapely.length(shapes), np.sqrt(shapely.area(shapes) * shrink))
    table = pd.DataFrame({"Name": text[is_named].array, "lon": lon, "lat": lat, "angle": angles})
    table["own_m"] = np.where(shapely.get_dimensions(shapes) == 0, POINT_SIZE_M, across * style.METRES_PER_DEGREE)
    table.loc[is_line & ~np.broadcast_to(np.asarray(is_main, bool), len(text))[is_named], "own_m"] *= MINOR_ROAD_WEIGHT
    table[["column", "row"]] = table[["lon", "lat"]] * style.METRES_PER_DEGREE // REPEAT_M
    table["size_m"] = table.own_m.where(~is_line, (table.own_m * is_line).groupby(_roads(table)).transform("sum"))
    table = table.sort_values(["size_m", "own_m"], ascending=False).drop_duplicates(["Name", "column", "row"])
    return Labels(
        table[["lon", "lat"]].to_numpy(),
        plain("", COLOUR),
        table.angle.to_numpy(np.float32),
        table.size_m.to_numpy(np.float32),
        details=table[["Name"]],
        searched=["Name"],
        base=True,
        legend=False,
    )


def _roads(table: pd.DataFrame) -> NDArray[np.int32]:
    """A number for each run of adjoining squares with one name. A city may have a hundred short roads of one name."""
    keys = np.column_stack([2 * pd.factorize(table.Name)[0], table.column, table.row])  # other names never adjoin
    squares, square = np.unique(keys, axis=0, return_inverse=True)
    pairs = KDTree(squares).query_pairs(1, p=np.inf, output_type="ndarray")
    graph = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(squares), len(squares)))
    return np.asarray(connected_components(graph, directed=False)[1][square])
