"""The maps, in real browsers that fail the test on any request or error."""

import geopandas as gpd
import pytest
import shapely
from selenium.webdriver import Keys

from commute import diff_results, save_results
from commute.results import page_parts
from commute.results.page import flow_page
from hierembed.maps import style
from tests.browser import LAPTOP, PHONE
from tests.commute.results.test_publishing import results  # noqa: F401

MARKUP = "<img src=x>"


def test_the_map_shows_flows_by_direction_and_hour_and_lists_the_busiest(town, tmp_path, open_page):
    crowd = town.recovery((65, town.along(0), 7), (35, town.along(0), 8), (3, town.along(2), 8))
    save_results(crowd, tmp_path, simulated=True)
    page, busiest = open_page(tmp_path / "map.html"), town.lonlat((3.5, 0))
    assert "Simulated" in page.text("header")
    assert "OpenStreetMap" in page.text("#credit")
    tooltip = page.hover(busiest, down_px=2)  # an eastbound flow is drawn just south of its road
    assert tooltip.startswith("People to work: 100")
    assert "Heading: east" in tooltip
    assert page.hover(town.lonlat((3.5, 2)), down_px=2) == ""
    page.hover(busiest, down_px=2)
    page.type("input[aria-label=Hour]", Keys.RIGHT, Keys.RIGHT)
    assert page.text("#tooltip").startswith("People to work, 08–09: 35")

    zoom = page.get("map.camera.zoom")
    page.find("[data-link]").click()
    page.settle()
    assert page.get("map.camera.zoom") > zoom
    assert page.get("map.marked.length && map.marked.every((path) => path[1] === path.at(-1))")  # along one street


def test_adjoining_zones_are_filled_with_one_count_at_a_time(town, tmp_path, open_page):
    boxes = [shapely.box(*town.lonlat((x - 0.5, -0.5)), *town.lonlat((x + 0.5, 0.5))) for x in range(9)]
    zones = gpd.GeoDataFrame({"name": [f"{MARKUP}{x}" for x in range(9)]}, geometry=boxes, crs=4326)
    save_results(town.recovery((100, town.along(0, 0, 2), 8), (20, town.along(0, 1, 2), 8)), tmp_path, zones=zones)
    page = open_page(tmp_path / "map.html")
    assert f"{MARKUP}0 → {MARKUP}2" in page.text("aside")
    page.press("−")
    inside = [town.lonlat((x + 0.25, 0.25)) for x in range(3)]
    assert page.colour_at(inside[0]) is None
    page.press("Homes")
    homes = [page.colour_at(point) for point in inside]
    assert len(set(homes) - {None}) == 3
    assert page.hover(inside[1]) == f"Zone: {MARKUP}1\nHomes: 20\nWorkplaces: hidden"
    page.press("Workplaces")
    assert page.colour_at(inside[0]) == homes[2]  # both are hidden counts
    assert "Homes" not in page.text("#legend")


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_a_difference_opens_on_gains_and_losses_and_says_what_is_a_bound(town, tmp_path, open_page, size):
    ways = [(y, [(x, y) for x in range(start, start + 3)]) for y, start in ((0, 0), (3, 6))]
    runs = [save_results(town.recovery((100, way, 8)), tmp_path / str(y)) for y, way in ways]
    diff_results(*runs).save(tmp_path / "diff")
    page, lost, gained = open_page(tmp_path / "diff/map.html", size), town.lonlat((0.5, 0)), town.lonlat((7.5, 3))
    assert page.is_in_sight(lost)
    assert page.is_in_sight(gained)
    assert page.hover(gained, down_px=2).startswith("Change: at least 85 more\nBefore: hidden\nAfter: 100")
    assert page.hover(lost, down_px=2).startswith("Change: at least 85 fewer")
    assert style.WARM.index(page.colour_at(gained, down_px=2)) == style.BLUE.index(page.colour_at(lost, down_px=2))
    assert {"at least 85 more", "at least 85 fewer"} <= set(page.texts("td"))
    assert page.box("table")["right"] <= page.box("aside")["right"]


def test_a_map_of_too_few_people_says_why_it_is_empty(town, tmp_path, open_page):
    save_results(town.recovery((2, town.along(0), 8)), tmp_path)
    page = open_page(tmp_path / "map.html")
    assert "fewer than 16 people" in page.text("aside").lower()
    assert "reaches 16 people" in page.text("#nothing")


def test_modes_rail_and_ambiguous_roads_are_shown(town, results, tmp_path, open_page):  # noqa: F811
    flows, rail = {"to_work": results.flows.assign(ambiguous=True)}, {"to_work": results.rail_flows}
    html = flow_page(results.roads, flows, results.matrix, results.zones, results.run, rail, results.stations)
    (tmp_path / "map.html").write_text(html, encoding="utf-8")
    page, road, railway = open_page(tmp_path / "map.html"), town.lonlat((2.5, 0)), town.lonlat((2.5, 1))
    assert "Ambiguous" in page.hover(road, down_px=2)
    assert page.colour_at(road, down_px=-5) == page_parts.unsure_paint().swatches[0].colour
    assert page.texts("[data-link]")[0].endswith("*")
    page.press("Rail")
    assert page.colour_at(road, down_px=-5) is None
    assert page.hover(road, down_px=2) == ""
    assert page.hover(railway, down_px=2).splitlines()[1:] == ["Line: M1", "From: West", "To: Middle"]
    assert page.hover(town.lonlat((1, 1))).startswith("Station: West\nBoarding on the way to work: 20")
    page.press("Car or bus")
    assert page.hover(railway, down_px=2) == ""
    assert page.hover(road, down_px=2).startswith("People to work, car or bus: 40")
