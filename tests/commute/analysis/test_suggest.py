"""Suggesting routes."""

import numpy as np
import pytest
import shapely

from commute import publish, save_results, suggest_routes
from hierembed.io.errors import InputError

pytestmark = pytest.mark.usefixtures("counts_only")


def test_suggest_ranks_the_common_routes_and_hides_a_rare_one(town):
    recovery = town.recovery((22, town.along(1), 8), (41, town.along(3), 8), (15, town.along(0), 8))
    routes = suggest_routes(recovery, *town.lonlat([(0, 0), (8, 0)]))
    assert routes[["rank", "people", "common_share"]].to_numpy().tolist() == [[1, 40, 1], [2, 20, 1]]
    for line, street in zip(routes.geometry, (3, 1), strict=True):
        assert np.array(line.coords) == pytest.approx(town.lonlat(town.along(street)))
    assert routes.attrs["people_hidden"] is None
    assert suggest_routes(recovery, *town.lonlat([(0, 0), (8, 0)]), count=1).attrs["people_hidden"] == 35
    backwards = suggest_routes(recovery, *town.lonlat([(8, 0), (0, 0)]))
    assert backwards.empty and "No route is common to 16" in backwards.attrs["why_not"]


def test_suggest_goes_the_whole_way_even_where_only_a_short_stretch_is_common(town, tmp_path):
    ends = town.lonlat([(0, 1), (8, 1)])
    results = save_results(town.recovery((40, [(3, 1), (4, 1), (5, 1)], 8)), tmp_path / "run")
    for source in (results, publish(results, tmp_path / "public")):
        ((basis, share, line),) = suggest_routes(source, *ends)[["basis", "common_share", "geometry"]].to_numpy()
        assert (basis, share) == ("flows", 0.25)
        assert np.array(line.coords)[[0, -1]] == pytest.approx(ends)


def test_suggest_counts_people_passing_through_and_never_follows_one_persons_detour(town):
    detour = [(0, 0), (1, 0), (2, 0), (3, 0), (3, 1), (4, 1), (4, 0), *((x, 0) for x in range(5, 9))]
    recovery = town.recovery((1, detour, 8), (15, town.along(0), 8))
    routes = suggest_routes(recovery, *town.lonlat([(1, 0), (7, 0)]))
    assert routes["people"].tolist() == [15]
    assert np.ptp(shapely.get_coordinates(routes.geometry)[:, 1]) < 1e-6
    assert routes["common_share"][0] < 1


def test_suggest_keeps_the_runs_threshold_and_names_bad_points(town, tmp_path):
    results = save_results(town.recovery((20, town.along(0), 8)), tmp_path, min_people=30)
    home, work = town.lonlat([(0, 0), (8, 0)])
    assert suggest_routes(results, home, work).empty
    assert len(suggest_routes(results, home, work, min_people=20)) == 1
    with pytest.raises(InputError, match="longitude first"):
        suggest_routes(results, home[::-1], work[::-1])
    with pytest.raises(InputError, match="apart"):
        suggest_routes(results, home, home)
