"""Overlap with a known route, and the paper's path score."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from commute.analysis.scoring import near_own_line, path_scores, score_routes
from hierembed.io.errors import InputError

TRUE = [(0, 0), (2000, 0)]


def routes(**lines):
    geometry = [shapely.LineString(np.array(line) + np.array([500_000, 3_900_000])) for line in lines.values()]
    return gpd.GeoDataFrame({"user_id": list(lines)}, geometry=geometry, crs=32654)


@pytest.mark.parametrize(
    ("found", "precision", "recall"),
    [
        ([(0, 40), (2000, 40)], 1, 1),
        ([(0, 60), (2000, 60)], 0, 0),
        ([(0, 0), (1000, 0)], 1, 0.525),
        ([(0, 0), (2000, 0), (2000, 2000)], 0.5, 1),
        ([(0, 0), (2000, 0), (0, 0), (2000, 0)], 1 / 3, 1),
        (TRUE[::-1], 0, 0),
    ],
)
def test_overlap(found, precision, recall):
    score = score_routes(routes(a=TRUE), routes(a=found)).iloc[0]
    f1 = 2 * precision * recall / (precision + recall or 1)
    assert score[["precision", "recall", "f1"]].tolist() == pytest.approx([precision, recall, f1], abs=0.01)


def test_no_route_scores_zero_and_strangers_are_ignored():
    assert score_routes(routes(a=TRUE, b=TRUE), routes(b=TRUE, c=TRUE))["f1"].tolist() == pytest.approx([0, 1])
    assert score_routes(routes(a=TRUE), routes())["f1"].tolist() == [0]


def test_truth_must_be_one_line_per_person():
    with pytest.raises(InputError, match="one route for each"):
        score_routes(routes(a=TRUE, b=TRUE).assign(user_id="a"), routes(a=TRUE))
    with pytest.raises(InputError, match="not one line"):
        score_routes(routes(a=TRUE).set_geometry(routes(a=TRUE).centroid), routes(a=TRUE))


def test_path_score_counts_each_persons_own_towers_within_300_m():
    lines = shapely.linestrings([TRUE, TRUE, TRUE])
    towers = np.array([(500, 299), (500, 301), (2200, 0), (900, 0)], float)
    assert path_scores(lines, np.array([0, 0, 0, 1]), towers).tolist() == [2, 1, 0]


def test_ids_that_became_floats_still_match():
    assert score_routes(routes(a=TRUE).assign(user_id=7.0), routes(a=TRUE).assign(user_id="7"))["f1"][0] > 0.999


POINTS = st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), min_size=2, max_size=6)


@given(st.lists(st.tuples(POINTS, POINTS), min_size=1, max_size=4))
def test_nearness_agrees_with_shapely(pairs):
    lines = np.array([shapely.LineString(corners) for corners, _ in pairs])
    xy = np.concatenate([points for _, points in pairs]).astype(float)
    line = np.repeat(np.arange(len(pairs)), [len(points) for _, points in pairs])
    expected = shapely.distance(lines[line], shapely.points(xy)) <= 1.2345
    assert near_own_line(xy, line, lines, 1.2345).tolist() == expected.tolist()
