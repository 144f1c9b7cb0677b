"""Railways with no timetable: map files and OpenStreetMap."""

from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commute.roads.read import read_roads
from commute.transit.read import read_transit
from hierembed.io.errors import InputError
from tests.made_up_roads import drawn, osm_text


def hops(transit):
    """Each pair of neighbours once, since every hop here runs both ways."""
    names = transit.stations["name"]
    found = [(hop.line, names[hop.from_station] + names[hop.to_station]) for hop in transit.hops.itertuples()]
    assert sorted(found) == sorted((line, pair[::-1]) for line, pair in found)
    return sorted(f"{line} {pair}" for line, pair in found if pair[0] < pair[1])


def stations(**spots):
    return drawn(*spots.values(), name=list(spots))


def network(tmp_path, lines, points):
    lines.to_file(tmp_path / "rail.gpkg", layer="lines")
    points.to_crs(4326).to_file(tmp_path / "rail.gpkg", layer="stops")
    return read_transit(tmp_path / "rail.gpkg")


def test_a_branch_joins_the_trunk_but_not_the_other_branch(tmp_path):
    lines = drawn([(0, 0), (2000, 0), (4000, 0)], [(2000, 4), (3000, 500)], Line=[7, 7])
    transit = network(tmp_path, lines, stations(A=(0, 60), B=(4000, 0), C=(3000, 500), Z=(1000, -900)))
    assert hops(transit) == ["7 AB", "7 AC"]
    assert transit.hops["time_s"].max() == pytest.approx(4000 / 55 * 3.6 + 40, abs=5)


def test_a_ring_closes_and_tracks_side_by_side_skip_no_station(tmp_path):
    rings = [
        [(-gap, -gap), (3000 + gap, -gap), (3000 + gap, 3000 + gap), (-gap, 3000 + gap), (-gap, -gap)]
        for gap in (0, 30)
    ]
    points = stations(A=(1500, 0), B=(3000, 1500), C=(1500, 3000), D=(0, 1500))
    assert hops(network(tmp_path, drawn(*rings), points)) == ["rail AB", "rail AD", "rail BC", "rail CD"]


def test_a_line_passes_a_station_that_lists_only_others(tmp_path):
    lines = drawn([(0, 0), (2000, 0)], [(0, 20), (2000, 20)], name=["Local", "Express"])
    points = stations(A=(0, 0), B=(1000, 0), C=(2000, 0)).assign(lines=["Local, Express", "Local", None])
    assert hops(network(tmp_path, lines, points)) == ["Express AC", "Local AB", "Local BC"]


@settings(max_examples=8)
@given(
    st.permutations(range(6)), st.lists(st.booleans(), min_size=6, max_size=6), st.sets(st.integers(0, 12), min_size=2)
)
def test_pieces_in_any_order_and_direction_join_neighbouring_stations(order, flipped, spots):
    pieces = [[(700 * n, 0), (700 * n + 700, 0)][:: -1 if flipped[n] else 1] for n in order]
    names = [chr(65 + spot) for spot in sorted(spots)]
    frame = drawn(*pieces, *((350 * spot, 20) for spot in sorted(spots)), name=["M"] * 6 + names)
    assert hops(read_transit(frame)) == [f"M {a}{b}" for a, b in pairwise(names)]


def test_lines_without_stations_are_refused():
    with pytest.raises(InputError, match="holds no stations"):
        read_transit(drawn([(0, 0), (900, 0)]))
    with pytest.raises(InputError, match="no line passes"):
        read_transit(drawn([(0, 0), (900, 0)], (0, 0), (0, 5000)))


def stop(name, **tags):
    return {"railway": "station", "name": name, **tags}


NODES = {
    1: (0, 0, stop("A", station="subway")), 2: (1, 0, {"railway": "stop", "subway": "yes", "name": "B"}),
    3: (2, 0, stop("C")), 4: (1.5, 0.02, {"railway": "tram_stop", "name": "T"}), 5: (2, 2, stop("D")),
    6: (0, 1), 7: (1, 1), 8: (0.5, 0, stop("X", disused="yes")), 9: (4, 0, stop("Y")),
}  # fmt: skip
WAYS = {
    1: ([1, 2, 3], {"railway": "subway", "name": "Blue"}), 2: ([3, 5, 99], {"railway": "rail", "name": "Long Tunnel"}),
    3: ([6, 7], {"highway": "primary"}), 4: ([3, 9], {"railway": "rail", "usage": "industrial"}),
}  # fmt: skip


def test_an_openstreetmap_file_brings_its_own_railways_unless_others_are_given(tmp_path):
    (path := tmp_path / "a.osm").write_text(osm_text(NODES, WAYS))
    roads = read_roads(path)
    assert hops(roads.transit) == hops(read_transit(path)) == ["Blue AB", "Blue BC", "train CD"]
    assert "2 lines, 4 stations" in roads.summary()
    given = roads.transit.to_frame().query("line != 'train'")
    assert hops(read_roads(path, transit=given).transit) == ["Blue AB", "Blue BC"]


def test_route_relations_name_lines_and_say_where_they_stop(tmp_path):
    routes = [
        ("n1 stop, n3 stop, w1 ", {"type": "route", "route": "subway", "name": "Fast: A - C"}),
        ("n3 stop, n1 stop, w1 ", {"type": "route", "route": "subway", "name": "Fast: C - A"}),
        ("w1 ", {"type": "route", "route": "subway", "ref": "2"}),
    ]
    (path := tmp_path / "a.osm").write_text(osm_text(NODES, WAYS, routes))
    assert hops(read_transit(path)) == ["Fast AC", "subway 2 AB", "subway 2 BC", "train CD"]


def test_geofabriks_layers_and_bus_lines_in_a_map_file(tmp_path):
    lines = [(0, 0), (2000, 0)], [(0, 0), (0, 2000)]
    points = stations(A=(0, 0), B=(1000, 0), C=(2000, 0), D=(0, 2000))
    assert hops(network(tmp_path, drawn(*lines, mode=["Tram", "Bus"]), points)) == ["rail AB", "rail BC"]
    points["fclass"] = ["railway_station", "bus_stop", "railway_halt", "railway_station"]
    assert hops(network(tmp_path, drawn(*lines, fclass=["subway", "miniature"]), points)) == ["subway AC"]


def test_a_line_drawn_in_an_editor(tmp_path):
    ways = WAYS | {-1: ([-1, -2], {"railway": "monorail"})}
    (path := tmp_path / "a.osm").write_text(osm_text(NODES | {-1: (0, 3, stop("E")), -2: (1, 3, stop("F"))}, ways))
    assert "monorail EF" in hops(read_transit(path))
