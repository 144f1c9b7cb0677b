"""How good a route is: its overlap with a known route, and the paper's path score."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Flags, Floats, Ints, offsets_of
from commute.features import LINES, FeatureSource, id_texts, name_of, read_features
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError
from hierembed.io.schemas import plain_name
from hierembed.parallel.compiled import compiled

TOLERANCE_M = 50.0
PROBE_M = 20.0
PATH_SCORE_RADIUS_M = 300.0
BATCH = 500  # routes probed at a time


def score_routes(truth: FeatureSource, routes: gpd.GeoDataFrame) -> pd.DataFrame:
    """Compare recovered routes with known ones.

    Recall is the share of the true route within 50 m of the recovered one. Precision is the reverse, but at most the
    true length over the recovered length, so that doubling back does not pay. F1 is their harmonic mean. No route, or
    one drawn from work to home, scores 0.

    Args:
        truth: A map file or frame with one line for each `user_id`.
        routes: The same for the recovered routes, as `Recovery.to_frame` gives it.

    Returns:
        `user_id`, `precision`, `recall` and `f1` for everyone in `truth`.

    Raises:
        InputError: if `truth` does not hold exactly one line for each `user_id`.
    """
    truth = read_truth(truth)
    plane = LocalProjection.around(*shapely.get_coordinates(shapely.get_point(truth.geometry.to_numpy(), 0)).T)
    found = routes.to_crs(4326).set_index(id_texts(routes["user_id"])).geometry.reindex(truth["user_id"])
    pairs = (shapely.transform(each.to_numpy(), plane.to_metres, interleaved=False) for each in (truth.geometry, found))
    return truth[["user_id"]].join(overlaps(*pairs))


def read_truth(source: FeatureSource, datum: str | None = None) -> gpd.GeoDataFrame:
    """Read known routes, and raise `InputError` unless there is exactly one line for each person.

    Args:
        source: A map file or frame with a `user_id` column.
        datum: The datum of its coordinates, if that is not WGS84.

    Returns:
        `user_id` as text, and a WGS84 line.
    """
    truth, name = read_features(source, "truth", LINES, datum), name_of(source, "truth")
    column = next((column for column in truth if plain_name(str(column)) == plain_name("user_id")), None)
    if column is None or truth[column].isna().any() or (users := id_texts(truth[column])).duplicated().any():
        raise InputError(f"{name}: needs a user_id column, with one route for each")
    lines = truth.geometry.to_numpy().copy()
    in_parts = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
    lines[in_parts] = shapely.line_merge(lines[in_parts], directed=True)
    if (broken := (shapely.get_type_id(lines) != shapely.GeometryType.LINESTRING) | shapely.is_empty(lines)).any():
        raise InputError(f"{name}: the route of {users[broken].iloc[0]!r} is not one line from home to work")
    return gpd.GeoDataFrame({"user_id": users}, geometry=lines, crs=4326)


def path_scores(lines: Array, line: Ints, tower_xy: Floats) -> Ints:
    """Return the paper's path score of each route: how many of its person's towers lie within 300 m of it.

    A longer route passes more towers, so the score favours it.

    Args:
        lines: The routes, in metres.
        line: The route that each tower belongs to.
        tower_xy: The towers' positions.
    """
    return np.bincount(line[near_own_line(tower_xy, line, lines, PATH_SCORE_RADIUS_M)], minlength=len(lines))


def overlaps(true: Array, found: Array) -> pd.DataFrame:
    """Return the `precision`, `recall` and `f1` of some routes, as `score_routes` defines them.

    Args:
        true: The true routes, as lines in metres.
        found: The recovered route for each, or None.
    """
    start = shapely.get_point(found, 0)
    to_home, to_work = (shapely.distance(start, shapely.get_point(true, end)) for end in (0, -1))
    valid = np.flatnonzero((shapely.length(found) > 0) & (to_home <= to_work))
    precision, recall = np.zeros((2, len(true)))
    for rows in np.split(valid, range(BATCH, len(valid), BATCH)):
        most = shapely.length(true[rows]) / shapely.length(found[rows])
        precision[rows] = np.minimum(_share_near(found[rows], true[rows]), most)
        recall[rows] = _share_near(true[rows], found[rows])
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return pd.DataFrame({"precision": precision, "recall": recall, "f1": f1})


def _share_near(lines: Array, others: Array) -> Floats:
    """The share of each line's length that is within the tolerance of its partner."""
    xy, line = shapely.get_coordinates(shapely.segmentize(lines, PROBE_M), return_index=True)
    length_m = np.hypot(*(xy[1:] - xy[:-1]).T) * (line[1:] == line[:-1])
    near = near_own_line((xy[1:] + xy[:-1]) / 2, line[1:], others, TOLERANCE_M)
    near_m, total_m = (np.bincount(line[1:], each, len(lines)) for each in (length_m * near, length_m))
    return np.asarray(near_m / np.maximum(total_m, 1e-9), float)


def near_own_line(xy: Floats, line: Ints, lines: Array, radius_m: float) -> Flags:
    """Do what `shapely.dwithin` does for points and lines, without making a geometry of every point.

    Args:
        xy: The points.
        line: The line that each is compared with.
        lines: The lines.
        radius_m: The greatest distance that counts as near.

    Returns:
        Whether each point is near its line.
    """
    offsets = offsets_of(shapely.get_num_coordinates(lines))
    return _near(np.ascontiguousarray(xy), line.astype(np.int64), shapely.get_coordinates(lines), offsets, radius_m)


@compiled
def _near(xy: Floats, line: Ints, corners: Floats, offsets: Ints, radius_m: float) -> Flags:
    """The search round a line starts at the step that the point before was near."""
    near, step = np.zeros(len(xy), np.bool_), 0
    for point in range(len(xy)):
        first, last = offsets[line[point]], offsets[line[point] + 1] - 1
        for _ in range(first, last):
            step = step if first <= step < last else first
            along_x, along_y = corners[step + 1, 0] - corners[step, 0], corners[step + 1, 1] - corners[step, 1]
            x, y = xy[point, 0] - corners[step, 0], xy[point, 1] - corners[step, 1]
            share = min(max((x * along_x + y * along_y) / (along_x**2 + along_y**2 + 1e-300), 0.0), 1.0)
            if (x - share * along_x) ** 2 + (y - share * along_y) ** 2 <= radius_m**2:
                near[point] = True
                break
            step += 1
    return near
