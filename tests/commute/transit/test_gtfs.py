"""GTFS feeds as agencies write them."""

import shutil

import numpy as np
import pandas as pd
import pytest
import shapely

from commute.roads.read import read_roads
from commute.roads.store import load_roads, save_roads
from commute.simulation.city import simulate_city
from commute.simulation.metro import simulate_metro
from commute.transit.read import read_transit
from hierembed.io.errors import InputError
from tests.made_up_roads import lonlat


def at(x, y=0):
    return "{},{}".format(*lonlat(x, y))


FEED = {
    "routes": "route_id,route_short_name,route_type\nr,Red,1\nb,Bus,3\n",
    "stops": f"stop_id,stop_name,stop_lon,stop_lat\n01,A,{at(0)}\n1,B,{at(1)}\nNA,C,{at(4)}\nx,Bus stop,{at(2, 2)}\n",
    "trips": "route_id,service_id,trip_id,shape_id\nr,week,t,s\nb,week,u,\n",
    "stop_times": "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
    "t,24:03:00,24:30:00,NA,10\nt,23:59:00,23:59:00,01,1\nt,24:00:30,24:01:00,1,2\nu,8:00:00,8:00:00,1,1\nu,8:09:00,8:09:00,x,2\n",
}


def feed(tmp_path, **changes):
    (folder := tmp_path / "feed").mkdir(exist_ok=True)
    for name, text in (FEED | changes).items():
        if text is not None:
            (folder / f"{name}.txt").write_text(text)
    return folder


def hops(transit, column="time_s"):
    names = transit.stations["name"]
    return {names[hop.from_station] + names[hop.to_station]: getattr(hop, column) for hop in transit.hops.itertuples()}


def test_only_rail_is_read_from_a_folder_or_a_zip_with_times_past_midnight(tmp_path):
    folder = feed(tmp_path, routes="\ufeffRoute_ID , route_short_name,route_type\r\nr, Red ,1\r\n\r\nb,Bus,3\r\n")
    for source in (folder, shutil.make_archive(folder, "zip", tmp_path, "feed")):
        transit = read_transit(source)
        assert (hops(transit), set(transit.hops["line"])) == ({"AB": 120, "BC": 120}, {"Red"})
        assert transit.stations["name"].tolist() == ["A", "B", "C"]


def test_a_calendar_that_pandas_saved_with_decimal_points(tmp_path):
    days = "service_id,monday,tuesday,wednesday,thursday,friday,start_date,end_date\n"
    folder = feed(
        tmp_path, trips="route_id,service_id,trip_id\nr,7,t\n", calendar=days + "7.0" + ",1.0" * 5 + ",20240304.0" * 2
    )
    assert len(read_transit(folder).hops) == 2
    (folder / "calendar.txt").write_text(days + "7.0" + ",0.0" * 5 + ",20240304.0" * 2)
    with pytest.raises(InputError, match="no rail trip runs"):
        read_transit(folder)


@pytest.mark.parametrize(
    ("kind", "is_rail"),
    [(0, True), (12, True), (109, True), (401, True), (900, True), (4, False), (11, False), (714, False)],
)
def test_route_types(tmp_path, caplog, kind, is_rail):
    transit = read_transit(feed(tmp_path, routes=f"route_id,route_type\nr,{kind}\n"))
    assert (len(transit.hops), "no rail routes" in caplog.text) == (2 * is_rail, not is_rail)


def test_a_missing_time_is_interpolated_by_distance(tmp_path):
    times = FEED["stop_times"].replace("24:00:30,24:01:00", ",")
    assert hops(read_transit(feed(tmp_path, stop_times=times))) == {"AB": 60, "BC": 180}


def test_waits_come_from_frequencies_or_from_a_weekdays_trips(tmp_path):
    trips = "route_id,service_id,trip_id\n" + "".join(
        f"r,{day},{day}{n}\n" for day in ("old", "new", "sun") for n in range(12)
    )
    times = "trip_id,departure_time,stop_id,stop_sequence\n" + "".join(
        f"{day}{n},{7 + n // 6}:{n % 6}0:00,01,1\n{day}{n},{7 + n // 6}:{n % 6}2:00,{'NA' if day == 'sun' else 1},2\n"
        for day in ("old", "new", "sun") for n in range(12)
    )  # fmt: skip
    calendar = "service_id,monday,tuesday,wednesday,thursday,friday,start_date,end_date\n"
    calendar += "old,1,1,1,1,1,20240101,20240630\nsun,0,0,0,0,0,20240101,20241231\n"
    dates = "service_id,date,exception_type\nnew,20240701,1\n"
    timetable = feed(tmp_path, trips=trips, stop_times=times, calendar=calendar, calendar_dates=dates)
    assert hops(read_transit(timetable), "wait_s") == {"AB": 300}
    frequencies = "trip_id,start_time,end_time,headway_secs\nt,06:30:00,09:30:00,240\nt,09:30:00,25:00:00,600\n"
    assert (
        hops(read_transit(feed(tmp_path, frequencies=frequencies, calendar="", calendar_dates="")), "wait_s")["AB"]
        == 120
    )


def test_platforms_become_their_parent_station_and_stated_transfers_stay(tmp_path):
    stops = (
        f"stop_id,stop_name,stop_lon,stop_lat,parent_station\n01,A,{at(0)},\n1,Platform 1,{at(1)},P\nNA,C,{at(4)},\n"
    )
    stops += f"P,Central,{at(1, 0.1)},\nx,Platform 2,,,P\n"
    times = FEED["stop_times"].replace("8:00:00,1,", "8:00:00,NA,")
    transfers = "from_stop_id,to_stop_id,transfer_type,min_transfer_time\n1,x,2,150\n1,NA,3,10\n"
    routes = FEED["routes"].replace("Bus,3", "Blue,2")
    transit = read_transit(feed(tmp_path, stops=stops, stop_times=times, transfers=transfers, routes=routes))
    assert hops(transit, "line") == {"ACentral": "Red", "CentralC": "Red", "CCentral": "Blue"}
    assert transit.transfers.to_numpy().tolist() == [[1, 1, 150]]


@pytest.mark.parametrize("order", [1, -1])
def test_hops_follow_their_shape_even_where_it_loops_past_a_later_stop(tmp_path, order):
    points = [(0, 0), (0, 1), (4, 1), (4, 0.01), (1, 0), (1, -1), (4, -1), (4, -0.05)][::order]
    shapes = "shape_id,shape_pt_lon,shape_pt_lat,shape_pt_sequence\n"
    shapes += "".join(f"s,{at(*point)},{number * 5}\n" for number, point in enumerate(points))
    lines = hops(read_transit(feed(tmp_path, shapes=shapes)), "geometry")
    assert [round(lines[hop].length * 100) for hop in ("AB", "BC")] == [9, 5]
    assert shapely.get_coordinates(lines["BC"])[[0, -1]].tolist() == [list(lonlat(1, 0)), list(lonlat(4, 0))]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"stop_times": None}, "stop_times.txt is missing"),
        ({"stops": FEED["stops"].splitlines()[0]}, "no position in stops.txt, such as at stop 'NA'"),
        ({"trips": ""}, "trips.txt is empty"),
        ({"stops": FEED["stops"].replace(",", ";")}, "stops.txt has no column stop_id"),
        ({"stops": FEED["stops"].replace("stop_lon,stop_lat", "stop_lat,stop_lon")}, "swapped"),
        ({"stop_times": FEED["stop_times"].replace("23:59:00,01", "noon,01")}, "departure_time 'noon'"),
        ({"stop_times": FEED["stop_times"].splitlines()[0]}, "no rail trip"),
        ({"trips": FEED["trips"].splitlines()[0]}, "no rail trip"),
    ],
)
def test_a_broken_feed_gets_one_line(tmp_path, changes, message):
    with pytest.raises(InputError, match=rf"^[^\n]*feed: [^\n]*{message}[^\n]*$"):
        read_transit(feed(tmp_path, **changes))


def test_rail_is_stored_with_the_roads_and_must_lie_near_them(tmp_path):
    roads = read_roads(simulate_city(6))
    with pytest.raises(InputError, match="no station within"):
        read_roads(roads, transit=feed(tmp_path))
    metro = simulate_metro(roads, lines=2)
    assert len(metro.hops) == 2 * (len(metro.stations) - 1) > 10  # two lines with one station in common
    save_roads(read_roads(roads, transit=[metro, tmp_path / "feed"]), tmp_path / "roads.npz")
    stored = load_roads(tmp_path / "roads.npz").transit
    for table in ("stations", "hops", "transfers"):
        pd.testing.assert_frame_equal(getattr(stored, table), getattr(metro, table))
    assert np.allclose(read_transit(metro.to_frame()).hops["time_s"], metro.hops["time_s"], atol=2)


@pytest.mark.real_data
@pytest.mark.parametrize(
    ("name", "lines"), [("porto_alegre_rail.zip", 2), ("sao_paulo.zip", 13), ("sao_paulo.osm.pbf", 5)]
)
def test_real_networks_have_their_lines_and_likely_speeds(data_dir, name, lines):
    found = read_transit(data_dir / "transit" / name).hops
    assert found["line"].nunique() == lines
    assert 20 < (found.to_crs(found.estimate_utm_crs()).length / found["time_s"] * 3.6).median() < 60
