"""Overlap with a known route, and the paper's path score."""

import geopandas as gpd
import numpy as np
import pytest
import shapely

from commute.analysis.scoring import path_scores, score_routes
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
