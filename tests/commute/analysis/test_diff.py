"""Comparing two periods."""

import pytest
import shapely

from commute import diff_results, publish, read_roads, save_results
from hierembed.io.errors import InputError


def counts(table):
    return table[["before", "after", "change", "change_at_least"]].fillna(-999).drop_duplicates().to_numpy().tolist()


def test_diff_subtracts_published_values_and_bounds_hidden_ones(town, tmp_path):
    east, west, north = [(0, 0), (1, 0)], [(1, 0), (0, 0)], [(5, 0), (5, 1)]
    before = save_results(town.recovery((22, east, 8), (60, west, 8), (1, north, 8)), tmp_path / "a")
    after = save_results(town.recovery((23, east, 8), (14, west, 8), (41, north, 8)), tmp_path / "b")
    difference = diff_results(publish(before, tmp_path / "a2").folder, publish(after, tmp_path / "b2").folder)
    expected = [[60, -999, -999, -45], [-999, 40, -999, 25], [20, 25, 5, 5]]
    assert counts(difference.flows) == counts(difference.matrix) == expected
    assert counts(diff_results(before, before).flows) == [[20, 20, 0, 0], [60, 60, 0, 0]]


def test_diff_follows_a_road_that_a_new_junction_has_split(town, tmp_path):
    old = town.recovery((50, [(0, 0), (1, 0), (2, 0)], 8))
    streets = old.roads.to_frame()
    cut = shapely.LineString(town.lonlat([(0.5, 0), (1, 1)]))
    streets.loc[len(streets)] = {"geometry": cut, "source_ids": "new", "highway": "", "oneway": False, "speed_kmh": 30}
    roads = read_roads(streets.set_crs(4326), split_crossings=True)
    new = town.recovery((20, [(0, 0), (0.5, 0), (1, 0), (2, 0)], 8), (30, [(0, 0), (0.5, 0), (1, 1)], 8), roads=roads)
    flows = diff_results(save_results(old, tmp_path / "a"), save_results(new, tmp_path / "b")).flows
    km = flows.fillna({"before": 0}).groupby(["source_ids", "before", "after"])["length_m"].sum() / 1e3
    expected = {("100", 50, 20): 1.356, ("100", 50, 50): 0.452, ("new", 0, 30): 1.2}
    assert km.to_dict() == pytest.approx(expected, abs=0.03)


def test_diff_of_empty_runs_and_of_different_zones(town, tmp_path):
    few = save_results(town.recovery((1, town.along(0), 8)), tmp_path / "a")
    many = save_results(town.recovery((30, town.along(0), 8)), tmp_path / "b")
    diff_results(few, few).save(tmp_path / "none")
    assert counts(diff_results(many, few).flows) == [[30, -999, -999, -15]]
    with pytest.raises(InputError, match="different zones"):
        diff_results(few, publish(few, tmp_path / "c", zone_size_m=2000))
    with pytest.raises(InputError, match="another folder"):
        diff_results(few, many).save(many.folder)
