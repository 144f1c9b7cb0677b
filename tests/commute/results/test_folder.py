"""The results folder: what is where, what stays private, and what happens to a damaged one."""

import json
import shutil
from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from commute import count_flows, load_results, publish, save_results
from commute.recovery import tables
from hierembed.io.errors import InputError


@pytest.fixture
def recovery(town):
    return town.recovery((21, town.along(0), 8), (3, town.along(2, start=1), 9))


def aggregates(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_saved_recovery_loads_as_it_was(recovery, tmp_path):
    results = save_results(recovery, tmp_path / "結果 1")
    for name in ("people", "routes", "route_edges", "towers"):
        pd.testing.assert_frame_equal(getattr(results.recovery, name), getattr(recovery, name))
    assert results.recovery.roads.to_frame().equals(recovery.roads.to_frame())
    assert (results.recovery.options, results.recovery.fit) == (recovery.options, recovery.fit)
    assert results.flows["people"].tolist() == count_flows(recovery)["people"].tolist() == [20] * 8


def test_routes_are_lines_from_home_with_their_source_ids_in_any_batch_size(recovery, town, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BATCH_PEOPLE", 5)
    save_results(recovery, tmp_path)
    routes = gpd.read_file(tmp_path / "personal/routes.geojson")
    assert routes["user_id"].tolist() == recovery.people["user_id"].tolist()
    assert routes["source_ids"].iloc[[0, -1]].tolist() == ["100", "105;102;112"]
    assert np.array(routes.geometry.iloc[-1].coords) == pytest.approx(town.lonlat(town.along(2, start=1)), abs=1e-7)
    segments = pd.read_parquet(tmp_path / "personal/route_segments.parquet").query("user_id == 'secret0023'")
    assert segments["source_ids"].tolist() == ["105"] * 2 + ["102"] * 7 + ["112"] * 2
    assert segments["forward"].tolist() == [True] * 9 + [False] * 2


def test_where_a_few_people_go_changes_nothing_outside_personal(town, tmp_path):
    save_results(town.recovery((21, town.along(0), 8), (3, town.along(2, 1, 6), 9)), tmp_path / "a")
    save_results(town.recovery((21, town.along(0), 8), (3, town.along(2, 2, 7)[::-1], 14)), tmp_path / "b")
    assert aggregates(tmp_path / "a") == aggregates(tmp_path / "b")
    assert not any(b"secret0" in data or b"secret.csv" in data for data in aggregates(tmp_path / "a").values())
    assert (tmp_path / "a/personal").stat().st_mode & 0o077 == 0


def test_a_handful_of_people_gives_empty_aggregates_that_still_open(town, tmp_path):
    results = save_results(town.recovery((2, town.along(1), 8)), tmp_path)
    assert (len(results.flows), len(results.matrix), results.run["people_routed"]) == (0, 0, None)
    assert gpd.read_file(tmp_path / "zones.geojson").empty
    assert results.run["hidden"]["flows"]["overall"]["hidden_share"] == 1


def test_text_stays_text(recovery, town, tmp_path):
    people = recovery.people.assign(user_id=["=1+1", '</script>"\u2028', *recovery.people["user_id"][2:]])
    zones = gpd.GeoDataFrame({"name": ["=</script>"]}, geometry=[shapely.box(139, 35, 140, 36)], crs=4326)
    results = save_results(replace(recovery, people=people), tmp_path, zones=zones)
    assert gpd.read_file(tmp_path / "personal/routes.geojson")["user_id"].tolist() == people["user_id"].tolist()
    assert pd.read_csv(tmp_path / "personal/people.csv")["user_id"][0] == "'=1+1"
    assert pd.read_csv(tmp_path / "matrix.csv")["home_zone"][0] == "'=</script>"
    assert results.matrix["home_zone"].tolist() == ["=</script>"]
    assert "=</script>" not in (tmp_path / "map.html").read_text()


def test_publish_keeps_the_label_and_leaves_out_everything_personal(recovery, tmp_path):
    results = save_results(recovery, tmp_path / "run", simulated=True, min_people=25)
    assert publish(results, tmp_path / "same").flows.empty
    looser = publish(results, tmp_path / "looser", min_people=20)
    assert (len(looser.flows), looser.run["simulated"]) == (8, True)
    assert not (looser.folder / "personal").exists()
    with pytest.raises(InputError, match="aggregates only"):
        _ = looser.recovery
    with pytest.raises(InputError, match="itself"):
        publish(results, tmp_path / "run")


def test_publish_keeps_the_runs_polygons_unless_given_cells(recovery, tmp_path):
    zones = gpd.GeoDataFrame({"name": ["all"]}, geometry=[shapely.box(139, 35, 140, 36)], crs=4326)
    results = save_results(recovery, tmp_path / "run", zones=zones)
    assert publish(results, tmp_path / "same").matrix["home_zone"].tolist() == ["all"]
    assert publish(results, tmp_path / "cells", zone_size_m=1000).matrix["home_zone"].tolist() == ["53393526"]


@pytest.mark.parametrize("name", ["../roads.npz", "state/model.json", "route_segments.parquet", "state/people.parquet"])
def test_a_cut_or_missing_file_is_one_line(recovery, tmp_path, name):
    save_results(recovery, tmp_path)
    path = tmp_path / "personal" / name
    path.write_bytes(path.read_bytes()[:-40])
    with pytest.raises(InputError, match="damaged"):
        _ = load_results(tmp_path).recovery
    path.unlink()
    with pytest.raises(InputError, match="missing"):
        _ = load_results(tmp_path).recovery


def test_unfinished_and_newer_folders_are_refused(recovery, tmp_path):
    results = save_results(recovery, tmp_path / "run")
    (results.folder / "run.json").write_text(json.dumps(results.run | {"format_version": 99}))
    with pytest.raises(InputError, match="format 99"):
        load_results(results.folder)
    shutil.rmtree(results.folder)
    with pytest.raises(InputError, match="no finished results"):
        load_results(results.folder)


def test_publish_refuses_a_folder_with_anything_personal_in_it(recovery, tmp_path):
    results = save_results(recovery, tmp_path / "a/run")
    save_results(recovery, tmp_path / "other")
    for folder in ("a", "other"):
        with pytest.raises(InputError, match="passed on, but holds"):
            publish(results, tmp_path / folder)
    for _ in range(2):
        publish(results, tmp_path / "public")
    with pytest.raises(InputError, match="another kind"):
        save_results(recovery, tmp_path / "public")
