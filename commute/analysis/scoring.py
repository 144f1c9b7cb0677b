"""How good a route is: its overlap with a known route, and the paper's path score."""

from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from commute.arrays import Floats, Ints
from commute.features import FeatureSource, read_features
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError

TOLERANCE_M = 50.0
PROBE_M = 20.0
PATH_SCORE_RADIUS_M = 300.0
BATCH = 500  # routes probed at a time


def score_routes(truth: FeatureSource, routes: gpd.GeoDataFrame) -> pd.DataFrame:
    """`user_id`, `precision`, `recall` and `f1` for everyone in `truth`. Both hold one line per `user_id`.

    Recall is the share of the true route within 50 m of the recovered one, and precision the reverse, but at most the
    true length over the recovered length, so that doubling back does not pay. No route, or one drawn from work to
    home, scores 0.
    """
    truth = read_truth(truth)
    plane = LocalProjection.around(*shapely.get_coordinates(shapely.get_point(truth.geometry.to_numpy(), 0)).T)
    found = routes.to_crs(4326).set_index(routes["user_id"].astype(str)).geometry.reindex(truth["user_id"])
    pairs = np.column_stack([truth.geometry.to_numpy(), found.to_numpy()])
    batches = (
        shapely.transform(pairs[start : start + BATCH], plane.to_metres, interleaved=False)
        for start in range(0, len(pairs), BATCH)
    )
    precision, recall = np.hstack([_overlap(*batch.T) for batch in batches])
    f1 = 2 * precision * recall / np.maximum(precision + recall, 1e-12)
    return pd.DataFrame({"user_id": truth["user_id"], "precision": precision, "recall": recall, "f1": f1})


def read_truth(source: FeatureSource, datum: str | None = None) -> gpd.GeoDataFrame:
    """Known routes, as one WGS84 line per `user_id` (text)."""
    truth = read_features(source, "truth", datum)
    name = "truth" if isinstance(source, gpd.GeoDataFrame) else source
    truth = truth.rename(columns=lambda column: "user_id" if str(column).strip().lower() == "user_id" else column)
    if "user_id" not in truth or truth["user_id"].duplicated().any():
        raise InputError(f"{name}: needs a user_id column, with one route for each")
    lines = truth.geometry.to_numpy().copy()
    in_parts = shapely.get_type_id(lines) == shapely.GeometryType.MULTILINESTRING
    lines[in_parts] = shapely.line_merge(lines[in_parts], directed=True)
    if (broken := (shapely.get_type_id(lines) != shapely.GeometryType.LINESTRING) | shapely.is_empty(lines)).any():
        raise InputError(f"{name}: the route of {truth['user_id'][broken].iloc[0]!r} is not one line from home to work")
    return gpd.GeoDataFrame({"user_id": truth["user_id"].astype(str)}, geometry=lines, crs=4326)


def path_scores(lines: NDArray[Any], line: Ints, tower_xy: Floats) -> Ints:
    """For each line, how many of its person's towers lie within 300 m. Tower `i` belongs to `lines[line[i]]`.

    Everything is in metres. A longer route passes more towers, so the score favours it.
    """
    shapely.prepare(lines)
    near = shapely.dwithin(lines[line], shapely.points(tower_xy), PATH_SCORE_RADIUS_M)
    shapely.destroy_prepared(lines)
    return np.bincount(line[near], minlength=len(lines))


def _overlap(true: NDArray[Any], found: NDArray[Any]) -> Floats:
    """(2, routes) precision and recall."""
    start = shapely.get_point(found, 0)
    to_home, to_work = (shapely.distance(start, shapely.get_point(true, end)) for end in (0, -1))
    valid = (shapely.length(found) > 0) & (to_home <= to_work)
    true, found = true[valid], found[valid]
    scores = np.zeros((2, len(valid)))
    scores[0, valid] = np.minimum(_share_near(found, true), shapely.length(true) / shapely.length(found))
    scores[1, valid] = _share_near(true, found)
    return scores


def _share_near(lines: NDArray[Any], others: NDArray[Any]) -> Floats:
    """The share of each line's length that is within the tolerance of its partner."""
    xy, line = shapely.get_coordinates(shapely.segmentize(lines, PROBE_M), return_index=True)
    step = np.flatnonzero(line[1:] == line[:-1])
    length_m, line = np.hypot(*(xy[step + 1] - xy[step]).T), line[step]
    shapely.prepare(others)
    near = shapely.dwithin(others[line], shapely.points((xy[step] + xy[step + 1]) / 2), TOLERANCE_M)
    total_m = np.bincount(line, length_m, len(lines))
    return np.asarray(np.bincount(line, length_m * near, len(lines)) / np.maximum(total_m, 1e-9), float)
