"""Comparing two periods."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from commute import diff_results, load_results, publish, read_roads, save_results
from commute.results.privacy import published
from hierembed.io.errors import InputError


def counts(table):
    return table[["before", "after", "change", "change_at_least"]].fillna(-999).drop_duplicates().to_numpy().tolist()


@pytest.mark.usefixtures("counts_only")
def test_diff_subtracts_published_values_and_bounds_hidden_ones(town, tmp_path):
    east, west, north = [(0, 0), (1, 0)], [(1, 0), (0, 0)], [(5, 0), (5, 1)]
    before = save_results(town.recovery((22, east, 8), (60, west, 8), (1, north, 8)), tmp_path / "a", zone_size_m=1000)
    after = save_results(town.recovery((23, east, 8), (14, west, 8), (41, north, 8)), tmp_path / "b", zone_size_m=1000)
    difference = diff_results(publish(before, tmp_path / "a2").folder, publish(after, tmp_path / "b2").folder)
    expected = [[60, -999, -999, -45], [-999, 40, -999, 25], [20, 25, 5, 5]]
    assert counts(difference.flows) == expected
    assert counts(difference.matrix)[:2] == expected[:2]
    assert counts(diff_results(before, before).flows) == [[20, 20, 0, 0], [60, 60, 0, 0]]


@pytest.mark.usefixtures("counts_only")
def test_diff_follows_a_road_that_a_new_junction_has_split(town, tmp_path):
    old = town.recovery((50, [(0, 0), (1, 0), (2, 0)], 8))
    streets = old.roads.to_frame()
    cut = shapely.LineString(town.lonlat([(0.5, 0), (1, 1)]))
    streets = pd.concat([streets, streets[:1].assign(geometry=[cut], source_ids="new")], ignore_index=True)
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


@pytest.mark.usefixtures("counts_only")
def test_only_a_change_beyond_noise_is_clear(town, tmp_path):
    def period(name, bridge, detour, other):
        groups = zip((bridge, detour, other), ([(0, y), (1, y)] for y in range(3)), strict=True)
        return save_results(town.recovery(*((n, way, 8) for n, way in groups)), tmp_path / name, zone_size_m=1000)

    before = period("a", 60, 20, 100)
    closed = diff_results(before, period("b", 0, 70, 110))
    assert closed.flows[["source_ids", "clear"]].to_numpy().tolist() == [["101", True], ["100", True], ["102", False]]
    assert closed.summary().startswith("Clear changes: 0.9 km of road gained people and 0.9 km lost")
    more_phones = diff_results(before, period("c", 120, 40, 200))
    assert not more_phones.flows["clear"].any() and more_phones.summary().startswith("No clear change")


@pytest.mark.usefixtures("counts_only")
def test_zones_must_be_the_same_unless_both_sizes_were_chosen(town, tmp_path):
    def wards(name, east):
        return gpd.GeoDataFrame({"zone": [name]}, geometry=[shapely.box(139, 35, east, 36)], crs=4326)

    dense = save_results(town.recovery((36, town.along(0), 8)), tmp_path / "dense")
    spread = save_results(town.recovery(*((9, town.along(0, x), 8) for x in (0, 2, 4, 6))), tmp_path / "spread")
    assert dense.run["zone_size_m"] < spread.run["zone_size_m"]
    assert diff_results(dense, spread).matrix["change"].notna().any()
    first = publish(dense, tmp_path / "first", wards("a", 140))
    assert len(diff_results(first, publish(spread, tmp_path / "same", wards("a", 140).to_crs(6677))).matrix) == 1
    for zones in (wards("a", 141), wards("b", 140), None):
        with pytest.raises(InputError, match="different zones"):
            diff_results(first, publish(spread, tmp_path / "other", zones))


@pytest.mark.parametrize("same_people", [True, False])
@pytest.mark.usefixtures("counts_only")
def test_few_unchanged_roads_are_clear_and_the_same_people_show_a_smaller_change(town, tmp_path, same_people):
    rng = np.random.default_rng(0)
    before, after = save_results(town.recovery((20, town.along(0), 8)), tmp_path), load_results(tmp_path)
    usual = np.append(100, rng.uniform(30, 300, 999))
    steady = rng.poisson(0.9 * usual) * same_people
    lines = shapely.linestrings([town.lonlat([(0, y / 50), (1, y / 50)]) for y in range(len(usual))])
    for results, on_first in ((before, 100), (after, 80)):
        people = np.append(on_first, (steady + rng.poisson(usual * (1 - 0.9 * same_people)))[1:])
        table = {"source_ids": range(len(usual)), "name": "", "highway": "", "ambiguous": False}
        vars(results)["flows"] = gpd.GeoDataFrame(table | {"people": published(people, 1)}, geometry=lines, crs=4326)
    clear = diff_results(before, after).flows.set_index("source_ids")["clear"]
    assert clear.mean() <= 0.05
    assert clear[0] == same_people
