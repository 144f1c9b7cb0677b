"""What `publish` adds for planners: modes, rail, trips, the matrix's details and OMX."""

from dataclasses import replace

import geopandas as gpd
import h5py
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from commute import Transit, diff_results, publish, read_population, save_results
from commute.recovery import tables
from commute.results.population import weigh
from commute.results.summary import describe
from hierembed.io.errors import InputError


@pytest.fixture
def results(town, tmp_path, monkeypatch):
    """40 drivers, 20 rail riders who walk one block to the station, and 20 people who stay at home."""
    monkeypatch.setattr(tables, "BATCH_PEOPLE", 50)
    stops = town.lonlat([(1, 1), (4, 1), (8, 1)])
    stations = pd.DataFrame(stops, columns=["lon", "lat"]).assign(name=["West", "Middle", "East"])
    hops = {"line": "M1", "from_station": [0, 1], "to_station": [1, 2], "time_s": 120.0, "wait_s": 100.0}
    hops = gpd.GeoDataFrame(hops, geometry=shapely.linestrings([stops[:2], stops[1:]]), crs=4326)
    transfers = pd.DataFrame(hops[["from_station", "to_station", "time_s"]][:0])
    roads = replace(town.roads(), transit=Transit(stations, hops, transfers))
    recovery = town.recovery((40, town.along(0), 8), (20, [(0, 1), (1, 1)], 7), roads=roads)
    people = recovery.people.assign(
        mode=["motor"] * 40 + ["rail"] * 20,
        commute_rate=[0.8] * 40 + [1.0] * 20,
        departure_h=[7.5] * 20 + [8.5] * 40,
        length_m=7240.0,
        duration_min=21.4,
    )
    idle = recovery.people[40:].assign(status="home_equals_work", user_id=[f"z{n:02d}" for n in range(20)])
    rides = pd.DataFrame({"route": np.arange(40, 60).repeat(2), "hop": [0, 1] * 20, "hour": 7.2})
    recovery = replace(recovery, people=pd.concat([people, idle], ignore_index=True), rides=rides)
    recovery = replace(recovery, route_edges=recovery.route_edges.assign(leg=0))
    return save_results(recovery, tmp_path / "run")


def test_rides_are_counted_by_line_and_station_and_not_on_roads(results, tmp_path):
    assert results.flows.groupby("source_ids")["people"].agg(list).to_dict() == {"100": [40] * 8, "101": [20]}
    hops = results.rail_flows[["line", "from_station", "to_station", "people", "people_07"]].to_numpy().tolist()
    assert hops == [["M1", "West", "Middle", 20, 20], ["M1", "Middle", "East", 20, 20]]
    stations = results.stations[["station", "boardings", "alightings"]].fillna(0).to_numpy().tolist()
    assert stations == [["West", 20, 0], ["East", 0, 20]]
    rider = gpd.read_file(results.folder / "personal/routes.geojson").iloc[-1]
    assert (rider["rail_lines"], rider["stations"]) == ("M1", "West;Middle;East")
    assert "20 more people were not routed (20 home equals work)" in " ".join(describe(results.run))
    motor = publish(results, tmp_path / "motor", mode="motor")
    assert (set(motor.flows["people"]), len(motor.rail_flows), len(motor.stations)) == ({40}, 0, 0)
    assert motor.matrix[["people", "people_07", "people_08"]].to_numpy().tolist() == [[40, 20, 20]]
    assert diff_results(results, results).rail["change"].tolist() == [0, 0]
    with pytest.raises(InputError, match="different modes"):
        diff_results(results, motor)


def test_the_matrix_has_modes_hours_distances_and_durations_in_csv_and_omx(results):
    first = results.matrix.iloc[0].dropna().drop(["home_zone", "work_zone"]).to_dict()
    details = {"distance_km": 7.0, "duration_min": 21, "people_motor": 40, "people_07": 20, "people_08": 20}
    assert first == {"people": 40, "uncertainty": 13, **details}
    with h5py.File(results.folder / "matrix.omx") as file:
        zones = [str(zone) for zone in file["lookup/zone"]]
        assert (file.attrs["OMX_VERSION"], file.attrs["SHAPE"].tolist()) == (b"0.2", [4, 4])
        for pair in results.matrix.itertuples():
            assert file["data/people"][zones.index(pair.home_zone), zones.index(pair.work_zone)] == pair.people
        assert file["data/people_rail"][:].sum() == 20


def test_trips_are_residents_times_the_share_who_commute_on_a_weekday(results, tmp_path):
    homes = results.matrix["home_zone"]
    (tmp_path / "census.csv").write_text(
        f'Name,Zone,Population\nA,{homes[0]},"2,000"\nB,{homes[1]},12000\n,Total,14000\n'
    )
    scaled = publish(results, tmp_path / "trips", population=tmp_path / "census.csv")
    assert scaled.matrix[["people", "trips"]].to_numpy().tolist() == [[40, 2000 * 0.8], [20, 12_000 / 2]]
    assert (set(scaled.flows["trips"]), set(scaled.rail_flows["trips"])) == ({1600, 6000}, {6000})
    assert scaled.run["population"] == {"residents": 14_000, "commute_rate_known": True}
    assert publish(results, tmp_path / "few", population=tmp_path / "census.csv", min_people=45).flows.empty
    far_away = gpd.GeoDataFrame({"pop": [9]}, geometry=[shapely.box(0, 0, 1, 1)], crs=4326)
    with pytest.raises(InputError, match="cover the city"):
        publish(results, tmp_path / "nowhere", population=far_away)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"zone": ["53393526"], "residents": ["many"]}, "not a number"),
        ({"zone": ["53393526"], "residents": ["1.200"]}, "thousands"),
        ({"zone": ["53393526"] * 2, "residents": [1, 2]}, "several rows"),
        ({"zone": ["North"], "residents": [1]}, "--zones"),
        ({"zone": ["53393526"], "size": [1]}, "residents"),
    ],
)
def test_an_unusable_population_is_refused_with_its_cause(table, cause):
    with pytest.raises(InputError, match=cause):
        read_population(pd.DataFrame(table))


@pytest.mark.parametrize("residents", [("1,200", "12.5"), ("1.200", "12,5"), ("1\N{NBSP}200,0", "12,500")])
def test_thousands_and_decimals_are_told_apart_by_the_whole_column(residents):
    population = read_population(pd.DataFrame({"zone": ["53393526", "533935271"], "residents": residents}))
    assert population["residents"].tolist() == [1200, 12.5]
    assert shapely.area(population.geometry[0]) == pytest.approx(4 * shapely.area(population.geometry[1]))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 40)), min_size=2, max_size=6))
def test_weights_are_finite_and_stand_for_about_all_residents(zones):
    """Each zone has some people whom the matrix shows and some whom it does not."""
    sizes = np.ravel([(20, 20), *zones])
    people = pd.DataFrame(
        {"home_lon": (np.arange(len(sizes)) // 2).repeat(sizes) + 0.5, "home_lat": 0.5, "status": "ok"}
    )
    west, phones = np.arange(len(sizes) // 2), sizes.reshape(-1, 2).sum(axis=1)
    population = gpd.GeoDataFrame({"residents": phones * (50 + 10 * west)}, geometry=shapely.box(west, 0, west + 1, 1))
    weights = weigh(people, population, (np.arange(len(sizes)) % 2 == 0).repeat(sizes), 16)
    assert weights.of_class[weights.person_class].sum() == pytest.approx(population["residents"].sum(), rel=0.3)
