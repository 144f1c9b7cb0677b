import io

import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from selenium.webdriver import Keys

from hierembed.maps import style
from hierembed.maps.layers import HIDDEN, Lines, Shapes, by_amount, by_category, plain
from hierembed.maps.names import name_labels
from hierembed.maps.page import Control, MapPage, Section, render_page
from tests.browser import PHONE

MARKUP = '</script><img src=x onerror="document.title=1"><!-- 福岡'
LONG_NAME = "Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch" * 2
HOURS = ["All day", "08–09", "A much longer label"]
ROAD, BOX, RING, HOLE = (-74.005, -33.0), (-74.006, -33.006), (-73.9975, -33.006), (-73.995, -33.006)
DOT = (-73.995, -33.002)


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    """A page with one layer of each kind. The first road runs east through `ROAD`."""
    roads = shapely.linestrings([[[-74.01, -33.0], [-73.99, -33.0]], [[-74.0, -33.01], [-74.0, -33.005]]])
    counts = {HOURS[0]: [900, 1], HOURS[1]: [35, 0]}
    views = {(hour,): by_amount("People", people, scale=[1, 35, 900]) for hour, people in counts.items()}
    details = pd.DataFrame({MARKUP: [MARKUP, ""], "way": [2**60 + 1, 2]})
    ring = shapely.Point(HOLE).buffer(0.003) - shapely.Point(HOLE).buffer(0.0015)
    layers = [
        Lines([], plain("No roads", style.ROAD), base=True),
        Shapes([shapely.box(-74.008, -33.008, -74.004, -33.004)], by_category("Use", [MARKUP]), name="Zones"),
        Shapes([ring], by_category("Kind", ["ring"], {"ring": style.ACCENT})),
        Shapes([shapely.Point(DOT)], plain("", "#ffffff"), style.INK, base=True, legend=False),
        Lines(roads, views, directed=True, details=details, controls=["Hour"]),
        name_labels(roads, [None, "Short Street"]),
    ]
    table = pd.DataFrame({"Road": [MARKUP, LONG_NAME], "People": [900, 1], "Share": [0.5, np.nan]})
    sections = [Section(MARKUP, MARKUP, table, terms={MARKUP: MARKUP}, places=roads)]
    controls = [Control("Hour", HOURS, slider=True)]
    path = tmp_path_factory.mktemp("page") / "地図 1.html"
    page = MapPage(MARKUP, layers, [MARKUP], "Simulated", style.OSM_CREDIT, sections, controls)
    path.write_text(render_page(page), encoding="utf-8")
    return path


def test_page_draws_switches_and_keeps_text_as_text(open_page, sample):
    page = open_page(sample)
    assert page.get("[document.title, document.images.length]") == [MARKUP, 0]
    assert MARKUP in page.text("#legend")
    assert "OpenStreetMap" in page.text("#credit")
    assert page.texts("td")[1:] == ["900", "0.500", LONG_NAME, "1", "–"]
    assert [page.colour_at(point) for point in (BOX, RING, HOLE)] == [style.CATEGORIES[0], style.ACCENT, None]
    assert page.colour_at(DOT) == "#ffffff"
    assert min(page.colour_at(DOT, down_px) or "none" for down_px in range(8)) < "#80"  # its dark edge
    assert page.colour_at(ROAD, down_px=3) == style.WARM[-1]  # to the right of travel
    assert page.colour_at(ROAD, down_px=-3) is None
    assert [page.hover(RING), page.hover(HOLE)] == ["Kind: ring", ""]
    assert page.hover(ROAD, down_px=3) == f"People: 900\n{MARKUP}: {MARKUP}\nway: {2**60 + 1}"

    metres_a_px = 0.01 * 111_195 * np.cos(np.radians(33)) / (page.pixel((-73.99, -33))[0] - page.pixel((-74, -33))[0])
    bar_m = page.box("#scale")["width"] * metres_a_px
    assert float(page.text("#scale").removesuffix(" m")) == pytest.approx(bar_m, rel=0.02)

    page.press("Zones")
    assert page.colour_at(BOX) is None


def test_the_tooltip_follows_the_view_and_the_slider_stays_put(open_page, sample):
    page = open_page(sample)
    slider = page.box("#views input")
    assert page.hover(ROAD, down_px=2).startswith("People: 900")
    page.type("#views input", Keys.RIGHT)
    assert page.text("#tooltip").startswith("People: 35")
    page.type("#views input", Keys.RIGHT)
    assert (page.text("#tooltip"), page.text("#views output")) == ("", HOURS[2])
    assert page.box("#views input") == slider


def test_buttons_keys_links_and_search_move_the_map(open_page, sample):
    page = open_page(sample)
    home, zoom = page.pixel(BOX), page.get("map.camera.zoom")
    assert all(map(page.is_in_sight, [(-74.01, -33), (-73.99, -33), (-74, -33.01)]))
    page.drag([home, (home[0] + 30, home[1]), (home[0] + 60, home[1])])
    assert page.pixel(BOX) == pytest.approx([home[0] + 60, home[1]], abs=1)
    assert page.colour_at(BOX) == style.CATEGORIES[0]
    page.press("+")
    assert page.get("map.camera.zoom") == pytest.approx(zoom + 1)
    page.press("Reset")
    assert page.pixel(BOX) == pytest.approx(home)
    page.type("#canvas", Keys.LEFT, Keys.UP)
    assert page.pixel(BOX) == pytest.approx(np.add(home, 60))
    page.type("#canvas", "-")
    assert page.get("map.camera.zoom") == pytest.approx(zoom - 1)

    page.press(LONG_NAME)
    linked = page.pixel((-74, -33.0075))
    assert page.get("map.camera.zoom") > zoom
    for query in ("short st", "-33.0075, -74", "-74 -33.0075", "74°W 33.0075°S"):
        page.type("#canvas", "0")
        page.find("#search input").clear()
        page.type("#search input", query, Keys.ENTER)
        assert page.pixel((-74, -33.0075)) == pytest.approx(linked, abs=1), query
    page.type("#search input", "no such place", Keys.ENTER)
    assert "Nothing on this map" in page.text("#search output")
    page.type("#search input", Keys.BACKSPACE * 30, "-33.006, -74.006", Keys.ENTER)
    page.press("Legend and controls")
    page.type("#search input", Keys.ENTER)
    page.type("#canvas", Keys.ENTER)
    assert page.text("#tooltip") == f"Use: {MARKUP}"


def test_on_a_phone_nothing_covers_the_map_or_sticks_out(open_page, sample):
    page = open_page(sample, PHONE)
    assert page.box("#controls")["top"] >= page.box("#canvas")["bottom"]
    assert page.box("table")["right"] <= PHONE[0]
    assert page.get("[document.body.scrollWidth, document.body.scrollHeight]") == list(PHONE)
    x, y = page.pixel(ROAD)
    page.drag([(x, y + 2)], kind="touch")
    assert page.text("#tooltip").startswith("People: 900")
    slider = page.box("#views input")
    page.drag([(slider["x"] + slider["width"] / 2, slider["y"] + slider["height"] / 2)], kind="touch")
    page.wait("document.querySelector('#views output').value == '08–09'")
    assert page.text("#tooltip").startswith("People: 35")

    zoom = page.get("map.camera.zoom")
    page.drag([(170, 300), (160, 300), (150, 300)], [(210, 300), (220, 300), (230, 300)], kind="touch")
    assert page.get("map.camera.zoom") == pytest.approx(zoom + 1, abs=0.05)
    page.press(LONG_NAME)  # which scrolls the text
    assert page.pixel((-74, -33.0075))[0] == pytest.approx(PHONE[0] / 2, abs=1)
    page.press("Legend and controls")
    assert page.text("#legend") == ""


def test_no_two_categories_share_a_colour():
    paint = by_category("Cluster", np.arange(500))
    assert len({paint.swatches[code].colour for code in paint.codes}) == 500


def test_policy_allows_no_source_on_the_network():
    policy = render_page(MapPage("Empty", [])).partition('Content-Security-Policy" content="')[2].partition('"')[0]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:] if "sha256-" not in source}
    assert policy.startswith("default-src 'none'")
    assert sources == {"'none'", "data:", "'unsafe-inline'"}


@given(st.lists(st.integers(0, 10**7), max_size=30))
def test_every_amount_falls_in_the_class_its_legend_names(amounts):
    paint = by_amount("People", amounts)
    assert paint.swatches[0].label.startswith(f"{min(filter(None, amounts), default=1):,} ")
    assert len(set(paint.codes) - {HIDDEN}) == len(paint.swatches) or not any(amounts)
    for amount, code in zip(amounts, paint.codes, strict=True):
        assert (code == HIDDEN) == (amount == 0)
        if amount:
            words = paint.swatches[code].label.replace(",", "").split()
            assert float(words[0]) <= amount < (np.inf if words[-1] == "more" else float(words[-1]))


def test_figures_take_any_text_and_get_a_true_scale_bar():
    with style.new_figure(3, 3) as figure:
        axes = figure.subplots()
        axes.set_title(r"$\broken{$ 福岡")
        style.finish_map(axes, (10, 59.95, 10.2, 60.05), style.OSM_CREDIT)
        figure.savefig(io.BytesIO())
    assert [text.get_text() for text in axes.texts] == ["2 km", style.OSM_CREDIT]
    assert np.ptp(axes.lines[0].get_xdata()) == pytest.approx(2 / 11.12, rel=0.01)
