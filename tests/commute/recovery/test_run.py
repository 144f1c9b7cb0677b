"""Whole recoveries on a small simulated city."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commute import PublishOptions, recover_to_folder, save_results
from commute.analysis.person_view import view_evidence, view_paper
from commute.analysis.scoring import score_routes
from commute.options import RecoverOptions
from commute.recovery import run, tables
from commute.recovery.router import Router
from commute.recovery.run import recover_routes
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from hierembed.io.errors import InputError

OPTIONS = SimulationOptions(people=40, records_per_hour=5, second_route_share=0.5, taste=0.5, seed=3)


@pytest.fixture(scope="module")
def roads():
    return read_roads(simulate_city(9))


@pytest.fixture(scope="module")
def made(roads):
    return simulate_commuters(roads, OPTIONS)


@pytest.fixture(scope="module")
def recovery(made, roads):
    return recover_routes(made.records, made.towers, roads, jobs=1)


def assert_same(one, other):
    for table in ("people", "routes", "route_edges"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table), rtol=1e-5)


def assert_legal(recovery):
    edges, rows = recovery.roads.edges, recovery.route_edges
    edge, same = rows["edge"].to_numpy(), np.diff(rows["route"]) == 0
    assert (edges.target[edge[:-1]] == edges.source[edge[1:]])[same].all()
    lengths_m = recovery.to_frame().to_crs(32653).length
    assert np.allclose(lengths_m, recovery.to_frame()["length_m"], rtol=0.01)


def test_each_method_gives_legal_routes_and_beats_the_one_before(made, roads, recovery):
    others = [recover_routes(made.records, made.towers, roads, method=name) for name in ("shortest", "paper")]
    shortest, paper, likelihood = (score_routes(made.truth, one.to_frame())["f1"].mean() for one in (*others, recovery))
    assert shortest < paper < likelihood - 0.15
    assert likelihood > 0.7
    for one in (*others, recovery):
        assert_legal(one)


def test_confidence_tracks_accuracy(made, roads):
    thinned = made.records[np.arange(len(made.records)) % (1 + 9 * (made.records["user_id"] > "sim00019")) == 0]
    recovery = recover_routes(thinned, made.towers, roads)
    people = recovery.people.merge(score_routes(made.truth, recovery.to_frame())).dropna(subset="confidence")
    assert people["confidence"].corr(people["f1"]) > 0.3
    assert people["confidence"].mean() == pytest.approx(people["f1"].mean(), abs=0.1)


def test_places_and_times_are_near_the_truth(made, roads, recovery):
    people, homes = recovery.people, np.array([line.coords[0] for line in made.truth.geometry])
    error_m = np.hypot(*(roads.to_metres(people["home_lon"], people["home_lat"]) - roads.to_metres(*homes.T)).T)
    assert np.nanmedian(error_m) < 200
    assert (people["departure_h"] - made.truth["departure_h"]).abs().median() < 0.1
    assert (people["duration_min"] / made.truth["duration_min"]).median() == pytest.approx(1, abs=0.2)
    assert people["days_used"].median() == pytest.approx(19, abs=1)


def test_the_route_home_ends_at_home_and_second_routes_are_real(made, recovery):
    out, back = (recovery.to_frame(kind).set_index("user_id") for kind in ("to_work", "to_home"))
    assert np.allclose(
        [line.coords[0] for line in out.geometry], [line.coords[-1] for line in back.geometry], atol=1e-6
    )
    assert back["departure_h"].between(15, 21).all()
    second = recovery.to_frame("second").merge(made.truth[["user_id", "second_share"]])
    assert len(second) >= 2
    assert (second["second_share"] > 0).mean() > 0.8
    assert (second["share"] <= 0.5).all()


@pytest.mark.parametrize("how", [{"jobs": 2}, {"jobs": 1, "rows_in_memory": 20_000}])
def test_sharding_and_row_order_change_nothing(made, roads, recovery, how):
    assert_same(recovery, recover_routes(made.records.sample(frac=1, random_state=0), made.towers, roads, **how))


def test_writing_a_few_people_at_a_time_changes_nothing(made, roads, recovery, tmp_path, monkeypatch):
    whole = save_results(recovery, tmp_path / "whole", min_people=2)
    for module in (run, tables):
        monkeypatch.setattr(module, "BATCH_PEOPLE", 15)
    settings = {"rows_in_memory": 20_000, "publishing": PublishOptions(min_people=2)}
    results = recover_to_folder(made.records, made.towers, roads, tmp_path / "batched", **settings)
    assert [len(batch.people) for batch in results.batches()] == [15, 15, 10]
    assert_same(recovery, results.recovery)
    assert_same(recovery.of_people(np.array([3, 21])), results.of_people(np.array([3, 21])))
    for name in ("flows.geojson", "flows_home.geojson", "personal/people.csv", "personal/routes.geojson"):
        assert (results.folder / name).read_bytes() == (whole.folder / name).read_bytes()


def test_any_option_can_be_given_by_name(made, roads):
    records = made.records.head(3000).rename(columns={"user_id": "who"})
    recovery = recover_routes(records, made.towers, roads, columns={"user_id": "who"}, jobs=1, method="shortest")
    assert (recovery.people["user_id"][0], recovery.options.method) == ("sim00000", "shortest")
    with pytest.raises(InputError, match="to_work, to_home, second"):
        recovery.to_frame("home")
    with pytest.raises(TypeError, match="time_zone"):
        recover_routes(records, made.towers, roads, time_zone="UTC")


def test_a_dask_cluster_changes_nothing(made, roads, recovery, tmp_path):
    distributed = pytest.importorskip("distributed")
    settings = {"processes": False, "protocol": "tcp", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        how = {"scheduler": cluster.scheduler_address, "work_dir": tmp_path}
        assert_same(recovery, recover_routes(made.records, made.towers, roads, **how))


def test_kept_records_and_the_fit_give_a_person_the_same_route_alone(made, roads, tmp_path):
    results = recover_to_folder(made.records.query("user_id < 'sim00010'"), made.towers, roads, tmp_path / "out")
    recovery, (records,) = results.recovery, results.records(["sim00007"])
    router = Router(roads, recovery.towers, recovery.options, json.loads(json.dumps(recovery.fit)))
    pd.testing.assert_series_equal(router.route(records).people.iloc[0], recovery.people.iloc[7], check_names=False)
    assert view_evidence(recovery, records)["to_work"].sum() > 5
    view = view_paper(replace(recovery, options=RecoverOptions("paper")), records)
    assert sorted(view.towers["role"])[-2:] == ["home", "work"]
    assert view.segments["frequency"].max() <= 2 * view.trips["day"].nunique()
    assert len(view.shortest) > 0


def test_positions_in_the_records_do_as_well_as_a_tower_table(made, roads, recovery):
    located = made.records.merge(made.towers).drop(columns=["lac", "cell_id"])
    jittered = located.assign(**{name: np.random.default_rng(0).normal(located[name], 5e-4) for name in ("lon", "lat")})
    usual = score_routes(made.truth, recovery.to_frame())["f1"].mean()
    for records, loss in ((located, 0.05), (jittered, 0.15)):
        assert score_routes(made.truth, recover_routes(records, roads=roads).to_frame())["f1"].mean() > usual - loss


@pytest.mark.parametrize("method", ["likelihood", "paper"])
def test_everybody_gets_a_status_and_nobody_stops_the_run(made, roads, method):
    towers = pd.concat([made.towers, pd.DataFrame({"lac": [9], "cell_id": [9], "lon": [137.5], "lat": [31.0]})])
    one = made.records[made.records["user_id"] == "sim00000"]
    night = ~one["timestamp"].dt.hour.between(7, 18)
    odd = {
        "unlisted": one.head(50).assign(lac=1),
        "few": one.head(3),
        "still": one.assign(lac=100, cell_id=1),
        "far": one.assign(lac=one["lac"].mask(night, 9), cell_id=one["cell_id"].mask(night, 9)),
    }
    records = pd.concat([one, *(rows.assign(user_id=name) for name, rows in odd.items())])
    people = recover_routes(records, towers, roads, method=method).people.set_index("user_id")
    assert people["status"].to_dict() == {
        "far": "home_off_map",
        "few": "too_few_records",
        "sim00000": "ok",
        "still": "home_equals_work",
        "unlisted": "no_usable_records",
    }
    nobody = recover_routes(odd["still"], towers, roads, method=method)
    assert nobody.to_frame().empty


@pytest.fixture(scope="module")
def nights(roads):
    return simulate_commuters(roads, replace(OPTIONS, people=12, days=14, night_shift_share=1.0))


def test_night_workers_are_not_turned_round(nights, roads):
    by_paper = recover_routes(nights.records, nights.towers, roads, method="paper")
    assert set(by_paper.people["status"]) == {"unclear_home_and_work"}
    for hours in ({}, {"home_hours": (10, 18), "work_hours": (0, 5)}):
        recovery = recover_routes(nights.records, nights.towers, roads, **hours)
        assert score_routes(nights.truth, recovery.to_frame())["f1"].mean() > 0.6


def test_night_shifts_are_routed_on_request_and_nobody_else_changes(made, nights, roads):
    recovery = recover_routes(nights.records, nights.towers, roads, night_shifts=True, work_hours=(13, 17))
    assert score_routes(nights.truth, recovery.to_frame())["f1"].mean() > 0.6
    assert recovery.people["departure_h"].between(19, 24).all()
    days = made.records[:30_000], made.towers, roads
    assert_same(*(recover_routes(*days, method="shortest", night_shifts=on) for on in (False, True)))


def test_towers_of_another_place_are_refused(made, roads):
    with pytest.raises(InputError, match="same area"):
        recover_routes(made.records, made.towers.assign(lon=made.towers["lon"] - 3), roads)
    city = simulate_city(3)
    west = read_roads(city.set_geometry(city.translate(-120)))
    with pytest.raises(InputError, match="swapped"):
        recover_routes(made.records, made.towers.assign(lon=made.towers["lat"], lat=made.towers["lon"] - 120), west)


@pytest.mark.parametrize("change", [{"method": "best"}, {"home_hours": (5, 5)}, {"max_snap_m": float("nan")}])
def test_impossible_options_are_named(change):
    with pytest.raises(InputError, match=next(iter(change))):
        RecoverOptions(**change)


@pytest.mark.real_data
def test_the_default_method_on_real_roads(data_dir):
    case = data_dir / "commute/hangzhou_simulated"
    recovery = recover_routes(case / "records.csv.gz", case / "towers.csv", data_dir / "roads/hangzhou/roads.shp")
    assert score_routes(case / "truth.geojson", recovery.to_frame())["f1"].mean() > 0.78


@given(st.integers(0, 10**6), st.sampled_from([1, 2, 3, 30]), st.sampled_from(["likelihood", "paper", "shortest"]))
@settings(max_examples=10)
def test_any_records_on_scant_roads_and_towers_give_statuses_and_legal_routes(seed, towers, method):
    rng, city = np.random.default_rng(seed), simulate_city(3, seed)
    main = city[city["highway"] == "primary"]
    roads = read_roads([city, main, main.head(1), city.sample(frac=0.5, random_state=seed)][seed % 4])
    lonlat = roads.to_lonlat(rng.uniform(-2000, 2000, (towers, 2)))
    people = []
    for number in range(10):
        hours = rng.uniform(0, 24 * rng.choice([1, 3, 10]), rng.choice([1, 8, 40, 300, 3000]))
        seen = rng.integers(towers, size=2)[(np.abs(hours % 24 - 13) < 5).astype(int)]
        seen = np.where(rng.random(len(seen)) < rng.choice([0, 0.1, 0.6]), rng.integers(towers, size=len(seen)), seen)
        times = pd.Timestamp("2024-03-04") + pd.to_timedelta((hours * 3600).round(), "s")
        people.append(
            pd.DataFrame({"user_id": number, "timestamp": times, "lon": lonlat[seen, 0], "lat": lonlat[seen, 1]})
        )
    recovery = recover_routes(pd.concat(people), roads=roads, method=method, min_commute_m=rng.choice([0, 1000]))
    assert len(recovery.people) == 10
    assert (recovery.people["status"] == "ok").sum() == len(recovery.to_frame())
    assert np.isfinite(recovery.routes[["length_m", "departure_h", "duration_min"]]).all(axis=None)
    assert_legal(recovery)
