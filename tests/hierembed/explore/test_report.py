import json
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from hierembed.explore.compare import compare_runs
from hierembed.explore.report import write_report
from hierembed.explore.similar import similar_places
from hierembed.land_use import probe
from hierembed.land_use.files import save_study
from hierembed.land_use.study import study_land_use
from hierembed.places import mesh
from hierembed.places.schemes import H3, Venues
from tests.browser import PHONE
from tests.made_up_runs import CORNER, atlas_of, hierembed, lattice, point_of, refusal, write_run

MARKUP = "</script><img src=x onerror=alert(1)>"
BUSY = lattice(side=8, step=12)
HOMES = CORNER + np.array([[16, 16], [16, 18], [18, 16], [18, 18], [19, 19]])  # one visitor each, in one 500 m cell


def test_report_in_a_browser(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "EPOCHS", 2)
    cells = np.concatenate([np.repeat(BUSY, 5, axis=0), HOMES])
    atlas = atlas_of(cells, np.arange(len(cells)) % 5, hours=24 * 5 + 14, simulated=True)
    run = write_run(tmp_path / "福岡 run", atlas, city=MARKUP)
    places = atlas.frame()
    labels = pd.DataFrame({"mesh_code": places.place_id, "label": np.where(places.index % 2, MARKUP, "park")})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    hierembed("landuse", run, tmp_path / "labels.csv")
    assert "5 with fewer were merged into 1 regions" in hierembed("report", run).output
    page = open_page(run / "report.html")

    text = page.text("body")
    for expected in (MARKUP.title(), "Simulated", "0.312", "0.111", "Nearest label", "12.5%", "Mean reciprocal rank"):
        assert expected in text
    assert "about as good as the best baseline (Counting, 31.2%)" in text
    assert page.get("[...document.images].map((picture) => picture.naturalWidth > 0)") == [True]
    html = (run / "report.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in html
    assert not any(home in html for home in mesh.ids_of(HOMES))
    assert page.get("map.data.vectors.length") == 65 * 8

    page.choose("Colour", "Land use")
    assert MARKUP in page.text("#legend")

    page.click(point_of(BUSY[10]))
    expected = similar_places(atlas, *point_of(BUSY[10]), k=8, min_visitors=5)
    assert f"Id {mesh.ids_of(BUSY[[10]])[0]}" in page.text("#selection")
    assert page.get("[...document.querySelectorAll('#selection .link')].map((link) => link.title)") == [
        *expected.place_id
    ]
    assert page.texts("#selection td")[1:3] == [
        f"{expected.similarity[0]:.2f}",
        f"{expected.distance_m[0] / 1000:.1f} km",
    ]
    assert "--min-visitors 5" in page.text("#selection")
    heights = page.get("[...document.querySelectorAll('.bars i')].map((bar) => bar.offsetHeight)")
    assert np.flatnonzero(heights).tolist() == [24 + 14]
    assert page.texts(".axis span") == ["5", "0"]

    page.press("Clear")
    assert page.text("#selection") == ""
    page.click(point_of(HOMES[0]))
    assert "A region of 5 rare places" in page.text("#selection")


@pytest.mark.parametrize("scheme", [H3(9), Venues()], ids=["h3", "venues"])
def test_on_a_phone_a_tapped_place_is_named_from_the_base_and_stays_in_sight(open_page, tmp_path, scheme):
    far_apart = CORNER + np.array([[3, 3], [30, 40], [50, 9], [70, 70], [9, 66]])  # one visitor each
    cells = np.concatenate([np.repeat(BUSY[::3], 5, axis=0), far_apart])
    atlas = atlas_of(cells, np.arange(len(cells)) % 5, scheme=scheme)
    run, place = write_run(tmp_path / "run", atlas), atlas.frame().query("visitors >= 5").iloc[9]
    street = shapely.LineString([(place.lon - 0.01, place.lat), (place.lon + 0.01, place.lat)])
    base = {"NAME": [MARKUP, "Old Town"], "highway": ["primary", None], "geometry": [street, street.buffer(0.01)]}
    gpd.GeoDataFrame(base, crs=4326).to_crs(3857).to_file(tmp_path / "base.gpkg")
    hierembed("report", run, "--base", tmp_path / "base.gpkg")
    page, point = open_page(run / "report.html", PHONE), (place.lon, place.lat)
    assert "OpenStreetMap" in page.text("#credit")
    page.click(point, "touch")
    assert page.text("#selection h2").startswith(f"Near {MARKUP}, Old Town")
    assert page.is_in_sight(point)
    assert page.box("#selection table")["right"] <= PHONE[0]
    page.click(point_of(CORNER + np.array([42, 30])), "touch")  # open ground, inside the hidden region of rare places
    assert page.text("#selection") == ""


def test_embedded_visits_get_a_map_with_their_categories_and_no_scores(open_page, tmp_path):
    cells = np.concatenate([np.repeat(BUSY, 5, axis=0), HOMES])
    atlas = atlas_of(cells, np.arange(len(cells)) % 5)
    kinds = np.where(atlas.frame().visitors == 1, "a rare kind", MARKUP)
    replace(atlas, categories=pd.DataFrame({"category": kinds})).save(tmp_path)
    (tmp_path / "embedded.json").write_text(json.dumps({"method": "hierplus", "seed": 0, "city": "elsewhere"}))
    assert "a rare kind" not in write_report(tmp_path).path.read_text(encoding="utf-8")
    page = open_page(tmp_path / "report.html")
    assert "trained on other data" in page.text("aside")
    assert page.texts("aside h2") == ["Which places are on the map"]
    page.choose("Colour", "Usual category")
    assert MARKUP in page.text("#legend")
    page.click(point_of(BUSY[10]))
    assert page.texts("#selection td small") == [MARKUP] * 8


def test_a_base_that_cannot_be_drawn_says_why(tmp_path):
    run = write_run(tmp_path / "run", atlas_of(np.repeat(BUSY, 5, axis=0), np.arange(320) % 5))
    gpd.GeoDataFrame(geometry=[shapely.Point(0, 0)], crs=4326).to_file(tmp_path / "far.geojson")
    (tmp_path / "broken.gpkg").write_text("no map")
    causes = {"far.geojson": "holds nothing near", "broken.gpkg": "cannot be read", "none.shp": "no such file"}
    for name, cause in causes.items():
        assert cause in refusal("report", run, "--base", tmp_path / name)
    assert not (run / "report.html").exists()


@pytest.mark.parametrize(("interval", "verdict"), [([0.2, 0.3], "worse"), ([0.2, 0.32], "about as good")])
def test_the_verdict_follows_the_interval_over_people(tmp_path, interval, verdict):
    returns = {"targets": 60, "acc_at_1": 0.333, "acc_at_5": 0.6, "acc_at_10": 0.7}
    newer = {"intervals": {"acc_at_1": interval}, "calibration_error": 0.021, "returns": returns, "new_places": None}
    run = write_run(tmp_path / "run", atlas_of(BUSY, np.arange(64)), ndcg_at_10=0.456, **newer)
    html = write_report(run).path.read_text(encoding="utf-8")
    for words in (f"That is {verdict}", "2.1 percentage points", "0.333", "0.456"):
        assert words in html
    row = compare_runs(run).next_place.iloc[0]
    assert (row.returns_acc_at_1, row.acc_at_1_high, row.ndcg_at_10) == (0.333, interval[1], 0.456)
    assert "Table 2b" in compare_runs(run).text()


def test_a_study_of_earlier_embeddings_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "EPOCHS", 2)
    atlas = atlas_of(BUSY, np.arange(64))
    run = write_run(tmp_path / "run", atlas)
    save_study(
        study_land_use(atlas, atlas.frame().assign(label=["a", "b"] * 32)[["lon", "lat", "label"]]), run / "landuse"
    )
    assert len(compare_runs(run).land_use)
    replace(atlas, vectors=-atlas.vectors).save(run)
    assert compare_runs(run).land_use.empty
    assert "Nearest label" not in write_report(run).path.read_text(encoding="utf-8")
    assert "no land-use study of this run" in refusal("report", run, "--landuse", run / "landuse")


def test_a_run_of_one_person_shows_scores_and_no_place(open_page, tmp_path):
    run = write_run(tmp_path / "run", atlas_of(HOMES, np.zeros(5, int)))
    assert "no land-use study" in refusal("report", run, "--landuse", tmp_path)
    hierembed("report", run)
    page = open_page(run / "report.html")
    assert "5 that no region could hide" in page.text("aside")
    assert "enough visitors" in page.text("#nothing")
