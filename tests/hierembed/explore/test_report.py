from dataclasses import replace

import numpy as np
import pandas as pd

from hierembed.explore.compare import compare_runs
from hierembed.explore.report import write_report
from hierembed.explore.similar import similar_places
from hierembed.land_use import probe
from hierembed.land_use.files import save_study
from hierembed.land_use.study import study_land_use
from hierembed.places import mesh
from tests.made_up_runs import CORNER, atlas_of, hierembed, lattice, point_of, refusal, write_run

HOSTILE = "</script><img src=x onerror=alert(1)>"
BUSY = lattice(side=8, step=12)
HOMES = CORNER + np.array([[16, 16], [16, 18], [18, 16], [18, 18], [19, 19]])  # one visitor each, in one 500 m cell


def test_report_in_a_browser(open_page, tmp_path, monkeypatch):
    monkeypatch.setattr(probe, "EPOCHS", 2)
    cells = np.concatenate([np.repeat(BUSY, 5, axis=0), HOMES])
    atlas = atlas_of(cells, np.arange(len(cells)) % 5, hours=24 * 5 + 14, simulated=True)
    run = write_run(tmp_path / "福岡 run", atlas, city=HOSTILE)
    places = atlas.frame()
    labels = pd.DataFrame({"mesh_code": places.place_id, "label": np.where(places.index % 2, HOSTILE, "park")})
    labels.to_csv(tmp_path / "labels.csv", index=False)
    hierembed("landuse", run, tmp_path / "labels.csv")
    assert "5 with fewer were merged into 1 regions" in hierembed("report", run).output
    page = open_page(run / "report.html")

    text = page.inner_text("aside")
    for expected in (HOSTILE, "Simulated", "counting", "0.312", "0.111", "nearest label", "12.5%"):
        assert expected in text
    assert page.get_by_alt_text("Learning curves").evaluate("picture => picture.naturalWidth") > 0
    html = (run / "report.html").read_text(encoding="utf-8")
    assert str(tmp_path) not in html
    assert not any(home in html for home in mesh.ids_of(HOMES))
    assert page.evaluate("[map.layers.map(layer => layer.count), map.data.vectors.length]") == [[1, 64], 65 * 8]

    page.get_by_role("button", name="Land use", exact=True).click()
    assert HOSTILE in page.inner_text("#legend")
    assert page.locator("img").count() == 1

    page.mouse.click(*page.evaluate("point => map.pixel(...point)", point_of(BUSY[10])))
    page.wait_for_selector("#selection")
    expected = similar_places(atlas, *point_of(BUSY[10]), k=20).query("visitors >= 5")
    assert page.inner_text("#selection h2").startswith(mesh.ids_of(BUSY[[10]])[0])
    assert page.locator("#selection td button").all_inner_texts()[:3] == expected.place_id[:3].tolist()
    heights = page.eval_on_selector_all(".bars i", "bars => bars.map(bar => bar.offsetHeight)")
    assert np.flatnonzero(heights).tolist() == [24 + 14]
    assert page.evaluate("map.deck.props.layers.at(-1).props.data.length") == 9

    page.get_by_role("button", name="Clear").click()
    assert page.is_hidden("#selection")
    page.mouse.click(*page.evaluate("point => map.pixel(...point)", point_of(HOMES[0])))
    assert "visitors: 5, merged places: 5" in page.wait_for_selector("#selection").inner_text()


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
    assert "nearest label" not in write_report(run).path.read_text(encoding="utf-8")
    assert "no land-use study of this run" in refusal("report", run, "--landuse", run / "landuse")


def test_a_run_of_one_person_shows_scores_and_no_place(open_page, tmp_path):
    run = write_run(tmp_path / "run", atlas_of(HOMES, np.zeros(5, int)))
    assert "no land-use study" in refusal("report", run, "--landuse", tmp_path)
    hierembed("report", run)
    page = open_page(run / "report.html")
    assert "5 that no region could hide" in page.inner_text("aside")
    assert page.evaluate("map.layers.length") == 0
