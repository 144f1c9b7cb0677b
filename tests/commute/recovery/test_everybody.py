"""People who are not office-hours drivers on a complete map, and towers that are not plain points."""

from dataclasses import replace

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from commute import RadioOptions, SimulationOptions, check_inputs, read_roads, recover_routes, score_routes
from commute.simulation.city import simulate_city
from commute.simulation.commuters import simulate_commuters
from commute.simulation.metro import simulate_metro
from hierembed.io.coordinates import from_wgs84
from hierembed.io.errors import InputError

CITY = simulate_city(9)
DRIVERS = SimulationOptions(people=24, days=14, records_per_hour=5, seed=1)
MIXED = {"motor": 1, "rail": 1, "cycle": 1, "walk": 1}


@pytest.fixture(scope="module")
def roads():
    return read_roads(CITY)


@pytest.fixture(scope="module")
def drivers(roads):
    return simulate_commuters(roads, DRIVERS)


@pytest.fixture(scope="module")
def mixed(roads):
    served = read_roads(roads, transit=simulate_metro(roads))
    options = replace(DRIVERS, people=40, days=21, modes=MIXED, odd_hours_share=0.5, radio=RadioOptions(sectors=3))
    made = simulate_commuters(served, options)
    return made, recover_routes(made.records, made.towers, served, jobs=1)


def scored(truth, recovery):
    people = recovery.people.merge(score_routes(truth, recovery.to_frame()))
    return people.merge(truth.drop(columns="geometry"), on="user_id", suffixes=("", "_true"))


def test_every_mode_is_told_apart_and_routed_at_any_hours(mixed):
    people = scored(mixed[0].truth, mixed[1])
    assert (people["status"] == "ok").mean() >= 0.95
    assert (people["mode"] == people["mode_true"]).mean() > 0.7
    assert people.groupby("mode_true")["f1"].mean().min() > 0.6
    assert (
        (people["duration_min"] / people["duration_min_true"])
        .groupby(people["mode_true"])
        .median()
        .between(0.75, 1.25)
        .all()
    )
    error_min = (people["departure_h"] - people["departure_h_true"]).abs() * 60
    assert (error_min < 2 * people["departure_sd_min"]).mean() > 0.75
    assert people["commute_rate"].median() > 0.85


def test_a_ride_is_kept_off_the_roads_and_its_line_passes_its_stations(mixed):
    made, recovery = mixed
    routes, hops = recovery.routes_of_kind("to_work"), recovery.roads.transit.hops
    riders, lines = routes.index[routes["mode"] == "rail"], recovery.to_frame().set_axis(routes.index).geometry
    rides = recovery.rides[recovery.rides["route"].isin(routes.index)]
    assert set(rides["route"]) == set(riders)
    assert shapely.dwithin(
        lines[rides["route"]].to_numpy(), shapely.centroid(hops.geometry.to_numpy())[rides["hop"]], 1e-3
    ).all()
    on_roads_m = (
        pd.Series(recovery.roads.edges.length_m[recovery.route_edges["edge"]])
        .groupby(recovery.route_edges["route"])
        .sum()
    )
    assert on_roads_m.reindex(riders, fill_value=0).sum() < 0.4 * routes["length_m"][riders].sum()
    assert score_routes(made.truth_home, recovery.to_frame("to_home"))["f1"].mean() > 0.65


def test_expected_use_adds_up_to_about_one_route_each(mixed):
    recovery = mixed[1]
    both = pd.concat([recovery.route_edges, recovery.alternatives])
    assert both["use"].between(0, 1).all() and not both.duplicated(["route", "edge"]).any()
    length_m = recovery.roads.edges.length_m
    assert (both["use"] @ length_m[both["edge"]]) / length_m[recovery.route_edges["edge"]].sum() == pytest.approx(
        1, abs=0.1
    )


def test_azimuths_place_homes_better(mixed):
    made, aimed = mixed
    blind, roads = recover_routes(made.records, made.towers.drop(columns="azimuth"), aimed.roads), aimed.roads
    homes = roads.to_metres(*shapely.get_coordinates(shapely.get_point(made.truth.geometry.to_numpy(), 0)).T)
    aimed_m, blind_m = (
        np.nanmean(np.hypot(*(roads.to_metres(each.people["home_lon"], each.people["home_lat"]) - homes).T))
        for each in (aimed, blind)
    )
    assert aimed_m < 0.85 * blind_m
    assert "antenna directions" in aimed.fit["notes"][0]


def test_another_operators_cells_change_nothing(drivers, roads):
    own = drivers.towers.assign(mnc=1)
    other = own.assign(mnc=2, lon=own["lon"] + 0.002)
    records = drivers.records.assign(mnc=1).head(12_000)
    alone, shared = (recover_routes(records, towers, roads) for towers in (own, pd.concat([other, own])))
    pd.testing.assert_frame_equal(alone.route_edges, shared.route_edges)
    assert f"Left out {len(other)} cells" in shared.fit["notes"][0]


@pytest.mark.parametrize("wrong", ["towers", "roads", "neither"])
def test_the_datum_is_found_and_named(drivers, wrong):
    def in_china(lon, lat, datum):
        return from_wgs84(np.asarray(lon) - 15, np.asarray(lat), datum)

    def lines(frame, datum):
        return frame.set_geometry(
            shapely.transform(frame.geometry.to_numpy(), lambda *xy: in_china(*xy, datum), interleaved=False), crs=4326
        )

    lon, lat = in_china(drivers.towers["lon"], drivers.towers["lat"], "gcj02" if wrong == "towers" else None)
    city = lines(CITY, "gcj02" if wrong == "roads" else None)
    recovery = recover_routes(drivers.records, drivers.towers.assign(lon=lon, lat=lat), city)
    assert score_routes(lines(drivers.truth, None), recovery.to_frame())["f1"].mean() > 0.7
    assert [f"{wrong} on GCJ-02" in note for note in recovery.fit["notes"]] == [True] * (wrong != "neither")


def test_people_are_followed_from_where_they_enter_the_map(drivers):
    west, south, east, north = CITY.total_bounds
    area = shapely.box(west, south, (west + east) / 2, north)
    recovery = recover_routes(drivers.records, drivers.towers, CITY.clip(area, keep_geom_type=True))
    assert {"home", "work"} <= set(recovery.people["off_map"])
    assert set(recovery.people["status"]) <= {"ok", "off_map"}
    found, true = recovery.to_frame().geometry.to_numpy(), shapely.intersection(drivers.truth.geometry.to_numpy(), area)
    assert shapely.contains(area.buffer(1e-5), found).all()
    assert shapely.length(found).sum() / shapely.length(true).sum() == pytest.approx(1, abs=0.15)


def test_the_period_leaves_out_other_days(drivers, roads):
    recovery = recover_routes(
        drivers.records, drivers.towers, roads, method="shortest", start="2024-03-05", end="2024-03-06"
    )
    day = drivers.records["timestamp"].dt.day
    assert recovery.people["records"].sum() == day.isin([5, 6]).sum()
    with pytest.raises(InputError, match="2024-03-04"):
        recover_routes(drivers.records, drivers.towers, roads, start="04/03/2024")


def test_times_in_utc_are_pointed_out(drivers, roads):
    early = drivers.records.assign(timestamp=drivers.records["timestamp"] - pd.Timedelta(hours=9))
    local, utc = (check_inputs(records, drivers.towers, roads) for records in (drivers.records, early))
    assert np.array_equal(np.roll(utc.by_hour, 9), local.by_hour)
    assert "UTC" in utc.summary() and "UTC" not in local.summary()


def streets(*lines):
    """From points in units of about 500 m."""
    return gpd.GeoDataFrame(
        {"highway": "primary"},
        range(len(lines)),
        geometry=[shapely.LineString(place(line)) for line in lines],
        crs=4326,
    )


def place(points):
    return np.array(points) * [0.0055, 0.0045] + [139.7, 35.6]


def diary(ways):
    """One person's days: hourly records at rest, and one a minute along each day's way to work and back."""
    rows = []
    for day, way in enumerate(ways):
        hours = [
            *range(8),
            *(8 + np.arange(len(way)) / 60),
            *range(9, 18),
            *(18 + np.arange(len(way)) / 60),
            *range(19, 24),
        ]
        points = [*[way[0]] * 8, *way, *[way[-1]] * 9, *way[::-1], *[way[0]] * 5]
        times = pd.Timestamp("2024-03-04") + pd.to_timedelta(24 * day + np.array(hours), "h").round("s")
        rows.append(pd.DataFrame(place(points), columns=["lon", "lat"]).assign(user_id="a", timestamp=times))
    return pd.concat(rows)


MAIN = [(x, 0) for x in range(13)]


def test_a_daily_stop_up_a_dead_end_is_part_of_the_route():
    spur = [(6, y) for y in range(6)]
    way = [*MAIN[:6], *spur, *spur[-2::-1], *MAIN[7:]]
    recovery = recover_routes(diary([way] * 10), roads=streets(MAIN, spur))
    assert recovery.routes["length_m"].tolist() == pytest.approx([11_000, 11_000], abs=1000)
    assert recovery.to_frame().to_crs(32654).length[0] == pytest.approx(recovery.people["length_m"][0], rel=0.01)


def test_two_equal_homes_give_a_low_confidence():
    side = [(0, y) for y in range(7)]
    ways, roads = [MAIN, [*side[:0:-1], *MAIN]], streets(MAIN, side)
    one, two = (recover_routes(diary(days), roads=roads).people["confidence"][0] for days in (ways[:1] * 14, ways * 7))
    assert two < 0.45 < 0.75 < one


def test_a_small_town_beside_a_large_one_gets_routes():
    town = streets(MAIN)
    both = pd.concat([town, CITY.set_geometry(CITY.translate(4.6, 4.7))])
    assert recover_routes(diary([MAIN] * 5), roads=both).people["length_m"][0] == pytest.approx(6000, abs=700)


def test_riders_on_an_unmapped_railway_get_lower_confidences(mixed, roads):
    made = mixed[0]
    people = scored(made.truth, recover_routes(made.records, made.towers, roads))
    riders, others = people.groupby(people["mode_true"] != "rail")["confidence"].mean()
    assert riders < others - 0.1
