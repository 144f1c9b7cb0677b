"""Flows and the matrix count distinct people, and publish only what the rule allows."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from commute import count_flows, count_zones, read_zones
from commute.results.privacy import published
from hierembed.io.errors import InputError


@given(st.integers(0, 10_000), st.integers(1, 100))
def test_a_count_is_hidden_or_a_nearby_multiple_of_five(people, min_people):
    shown = int(published(people, min_people))
    assert (shown == 0) == (people < min_people)
    assert shown % 5 == 0
    assert shown == 0 or abs(shown - people) <= 2 or (shown, people < 3) == (5, True)


def test_fifteen_are_hidden_and_sixteen_shown_in_their_direction(town):
    flows = count_flows(town.recovery((16, [(0, 0), (1, 0)], 8), (15, [(1, 0), (0, 0)], 8), (23, [(3, 1), (2, 1)], 8)))
    starts = shapely.get_coordinates(shapely.get_point(flows.geometry, 0))
    assert starts == pytest.approx(town.lonlat([(0, 0), (3, 1)]))
    assert flows[["source_ids", "people"]].to_numpy().tolist() == [["100", 15], ["101", 25]]
    assert flows.attrs["hidden"]["overall"] == {"shown": 2, "hidden_share": None}  # else it would give the 15 away


def test_passing_twice_counts_once(town):
    assert count_flows(town.recovery((10, [(0, 0), (1, 0), (0, 0), (1, 0)], 8))).empty


def test_a_few_people_at_other_hours_are_counted_with_the_hours_shown(town):
    way = [(0, 0), (1, 0)]
    flows = count_flows(town.recovery((20, way, 7.99), (3, way, 8.0), (17, way, 24.5), (2, way, np.nan)))
    assert flows.filter(like="people").iloc[0].to_dict() == {"people": 40, "people_00": 20, "people_07": 20}


def test_other_kinds_of_route_are_not_counted_as_going_to_work(town):
    recovery = town.recovery((20, [(0, 0), (1, 0)], 18), kind="to_home")
    assert (len(count_flows(recovery)), len(count_flows(recovery, "to_home"))) == (0, 1)


def test_matrix_on_mesh_cells(town):
    matrix, zones = count_zones(
        town.recovery((18, town.along(0), 8), (16, town.along(0, end=4), 8), (15, town.along(0, end=3), 8)),
        zone_size_m=1000,
    )
    assert matrix.iloc[:1, :3].to_numpy().tolist() == [["53393526", "53393622", 20]]
    assert matrix.attrs["hidden"] == {"shown": 2, "hidden_share": 0.3}
    assert zones[["homes", "workplaces"]].fillna(-1).to_numpy().tolist() == [[50, -1], [-1, 15], [-1, 20]]
    assert zones.geometry[0].contains(shapely.Point(town.lonlat((0, 0))))


def test_the_default_zones_are_the_smallest_that_show_most_people(town):
    recovery = town.recovery(*((9, town.along(0, start), 8) for start in (0, 2, 4, 6)))
    matrix, _ = count_zones(recovery)
    size_m = matrix.attrs["zone_size_m"]
    assert matrix["people"].sum() > 35 / 2 and size_m > 1000
    assert count_zones(recovery, zone_size_m=size_m - 1000)[0]["people"].sum() <= 35 / 2


def test_people_count_on_each_road_by_their_chance_of_taking_it(town):
    recovery, beside = (town.recovery((100, [(0, y), (1, y)], 8), (30, [(5, 0), (6, 0)], 8)) for y in (0, 1))
    edges = recovery.route_edges.assign(confidence=0.95, use=[0.55] * 100 + [0.9] * 30)
    alternatives = beside.route_edges[:100].drop(columns="confidence").assign(use=0.4)
    flows = count_flows(replace(recovery, route_edges=edges, alternatives=alternatives)).sort_values("people")
    assert flows[["people", "uncertainty"]].to_numpy().tolist() == [[25, 11], [40, 13], [55, 16]]
    assert flows["ambiguous"].tolist()[::2] == [False, True]


def test_matrix_on_polygons_in_any_crs(town):
    west, middle = (shapely.box(*town.lonlat([(x - 1, -1), (x + 1, 1)]).ravel()) for x in (0, 4))
    zones = gpd.GeoDataFrame({"TAZ": [7.0, 7.0, None]}, geometry=[west, middle, middle], crs=4326).to_crs(6677)
    matrix, _ = count_zones(town.recovery((30, town.along(0), 8), (20, town.along(0, end=4), 8)), zones)
    assert matrix.iloc[:, :3].to_numpy().tolist() == [["7", "(outside)", 30], ["7", "7", 20]]


def test_zones_are_repaired_and_need_a_name_column(caplog):
    bow = shapely.Polygon([(0, 0), (1, 1), (1, 0), (0, 1)])
    zones = gpd.GeoDataFrame({"ward": ["a"], "size": [1]}, geometry=[bow], crs=4326)
    with pytest.raises(InputError, match=r"--zone-column.*ward, size"):
        read_zones(zones)
    assert shapely.area(read_zones(zones, "Ward").geometry[0]) == 0.5
    assert "repaired 1" in caplog.text


def test_the_layer_of_zones_is_not_guessed(tmp_path):
    path, wards = tmp_path / "city.gpkg", gpd.GeoDataFrame({"id": ["a "]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    wards.set_geometry(wards.boundary).to_file(path, layer="roads")
    wards.to_file(path, layer="wards")
    assert read_zones(path)["zone"].tolist() == ["a"]
    wards.to_file(path, layer="parks")
    with pytest.raises(InputError, match="wards, parks"):
        read_zones(path)


def test_a_shapefile_of_zones_that_is_cut_short_is_refused(tmp_path):
    path = tmp_path / "zones.shp"
    gpd.GeoDataFrame({"id": [1, 2]}, geometry=shapely.box([0, 1], 0, [1, 2], 1), crs=4326).to_file(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read_zones(path)


def test_a_road_with_another_just_beside_it_is_ambiguous_however_sure_the_model_is(town):
    roads = town.roads(extra=[[(2, 1), (2.1, 1.02), (2.9, 1.02), (3, 1)]])
    flows = count_flows(town.recovery((20, [(x, 1) for x in range(6)], 8), roads=roads))
    middles = shapely.get_coordinates(shapely.centroid(flows.geometry.to_numpy()))
    assert middles[flows["ambiguous"], 0] == pytest.approx(town.lonlat([(2.5, 1)])[:, 0])
