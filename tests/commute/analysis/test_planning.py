"""`commute link` and `commute validate`."""

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

from commute import load_results, read_roads, save_results, select_link, validate
from commute.cli import main
from commute.roads.lookup import RoadIndex
from hierembed.io.errors import InputError


@pytest.fixture
def results(town, tmp_path):
    streets = town.roads().to_frame().rename(columns={"source_ids": "osm_id"})[["osm_id", "geometry"]]
    roads = read_roads(streets.assign(name=streets["osm_id"].map({"101": "High Street"})))
    groups = (40, town.along(1), 8), (20, town.along(1, 2, 6)[::-1], 9), (100, town.along(3), 8), (3, town.along(2), 8)
    return save_results(town.recovery(*groups, roads=roads), tmp_path / "run")


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_link_shows_the_homes_workplaces_and_routes_of_a_roads_users(results, tmp_path):
    assert "about 60 people who take High Street" in run("link", results.folder, "--road", 101, "-o", tmp_path / "link")
    users = load_results(tmp_path / "link")
    assert users.matrix["people"].tolist() == [40, 20]
    assert sorted(users.zones["homes"].dropna()) == sorted(users.zones["workplaces"].dropna()) == [20, 40]
    assert len(users.flows) == 10 + 6 and "103" not in set(users.flows["source_ids"])
    assert select_link(results, "high street").matrix.equals(select_link(results, 101).matrix)
    assert pd.read_parquet(results.folder / "personal/route_segments.parquet")["name"].iloc[1] == "High Street"
    for road, cause in (("102", "fewer than 16"), ("Low Street", "no road has")):
        with pytest.raises(InputError, match=cause):
            select_link(results, road)


def test_counts_are_matched_by_road_or_position_direction_and_hour(results, town, tmp_path):
    (lon, lat), nothing = town.lonlat((3.5, 1.01)), ",,"
    rows = [
        f"103.0{nothing},,,1000",
        f",{lon},{lat},,,600",
        f",{lon},{lat},Westbound,,200",
        f"High Street{nothing},90,08:00,400",
        f"102{nothing},,,30",
        f"999{nothing},,,50",
    ]
    (tmp_path / "counts.csv").write_text("\n".join(["road,lon,lat,direction,hour,count", *rows]))
    validation = validate(results, tmp_path / "counts.csv")
    assert validation.sites["modelled"].tolist()[:4] == [100, 60, 20, 40]
    assert validation.sites["status"].tolist()[4:] == ["hidden", "no road"]
    assert validation.sites["geh"][0] == pytest.approx((2 * 900**2 / 1100) ** 0.5)
    assert [validation.summary[name] for name in ("r2", "scale", "geh_under_5", "geh_under_5_scaled")] == [1, 10, 0, 1]
    assert "4 of 6 counts" in run(
        "validate", results.folder, "--counts", tmp_path / "counts.csv", "-o", tmp_path / "fit"
    )
    assert (tmp_path / "fit/scatter.png").read_bytes().startswith(b"\x89PNG")


def test_counts_in_a_map_file_and_unusable_ones(results, town):
    points = shapely.points(town.lonlat([(3.5, 3), (0.5, 1), (3.5, 1)]))
    sites = gpd.GeoDataFrame({"AADT": [100, 100, 40]}, geometry=points, crs=4326).to_crs(6677)
    assert validate(results, sites).summary["r2"] == pytest.approx(1 / 28, abs=1e-3)
    for table, cause in (
        ({"count": [1]}, "where the counts are"),
        ({"count": [1], "lon": [1.0], "lat": [2.0]}, "no site is on a road"),
        ({"count": [1], "road": [102]}, "enough people"),
        ({"count": [1], "road": [101], "direction": ["inbound"]}, "compass"),
        ({"count": [1, 1], "road": [101, 101], "direction": [0, 1]}, "codes"),
        ({"count": [1], "road": [101], "hour": [24]}, "not an hour"),
    ):
        with pytest.raises(InputError, match=cause):
            validate(results, pd.DataFrame(table))


def test_a_road_is_found_by_its_name_where_a_segment_goes_on_under_another(town):
    lines = [shapely.LineString(town.lonlat([(x, 0), (x + 1, 0)])) for x in range(2)]
    roads = read_roads(gpd.GeoDataFrame({"name": ["High Street", "Low Street"]}, geometry=lines, crs=4326))
    for name in ("high\N{NBSP}street", "Low Street", *roads.to_frame()["name"]):
        assert RoadIndex(roads).segments(name).tolist() == [0]
