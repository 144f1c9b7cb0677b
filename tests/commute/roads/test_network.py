"""Topology, legal directions and geometry of the built network."""

from itertools import pairwise

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from commute.roads.read import read_roads
from hierembed.io.errors import InputError
from tests.made_up_roads import ORIGIN, drawn, headings

EAST = [(0, 0), (1000, 0)]
NORTH = [(500, -500), (500, 500)]


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({}, [-1, 1]),
        *[({"oneway": value}, [1]) for value in ("yes", "Yes ", True, 1, 1.0, "F")],
        *[({"oneway": value}, [-1]) for value in ("-1", -1, "reverse", "T")],
        *[({"oneway": value}, [-1, 1]) for value in ("no", False, 0, "B", None, "yes; no", "[False, True]")],
        ({"ONEWAY": "yes"}, [1]),
        ({"other_tags": '"lanes"=>"2","oneway"=>"-1"'}, [-1]),
        ({"highway": "motorway"}, [1]),
        ({"junction": "roundabout"}, [1]),
        ({"highway": "motorway", "oneway": "no"}, [-1, 1]),
    ],
)
def test_only_legal_directions_are_edges(tags, expected):
    assert headings(read_roads(drawn(EAST, **{key: [value] for key, value in tags.items()}))) == expected


def test_an_unknown_oneway_code_is_not_guessed():
    with pytest.raises(InputError, match="oneway='2'"):
        read_roads(drawn(EAST, oneway=[2]))


@pytest.mark.parametrize(
    ("maxspeed", "kmh"),
    [
        ("60", 60),
        ("6.05e+1", 60.5),
        ("\uff16\uff10", 60),
        (60.0, 60),
        ("30 mph", 48.28),
        ("['30', '50']", 40),
        (["30", "50"], 40),
        (0, 55),
        ("RU:urban", 55),
    ],
)
def test_speeds(maxspeed, kmh):
    roads = read_roads(drawn(EAST, type=["primary"], maxspeed=[maxspeed]))
    assert roads.speed_kmh == pytest.approx([kmh], abs=0.01)
    assert roads.edges.time_s == pytest.approx(3600 / kmh, rel=3e-3)


def test_access_tags_close_a_road_unless_a_more_specific_one_opens_it():
    lines = [[(0, 0), (1000, y)] for y in (0, 100, 200)]
    roads = read_roads(
        drawn(*lines, id=list("abc"), access=["no", "no", "private"], motorcar=[None, "yes", None])
    ).for_mode("motor")
    assert sorted(roads.source_names) == ["b", "c"]


def test_a_bridge_is_no_junction_and_pieces_are_reported(caplog):
    roads = read_roads(drawn(EAST, NORTH))
    assert (len(roads), sorted(roads.part)) == (2, [0, 1])
    assert "--split-crossings" in caplog.text


def test_split_crossings_joins_crossings_and_near_misses_but_not_bridges():
    short = [(200, 300), (200, 0.3)]
    roads = read_roads(drawn(EAST, NORTH, short), split_crossings=True)
    assert (len(roads), set(roads.part)) == (6, {0})
    assert len(read_roads(drawn(EAST, NORTH, bridge=[None, "yes"]), split_crossings=True)) == 2


def test_scraps_are_dropped_and_counted_but_a_second_town_stays():
    roads = read_roads(drawn([(0, 0), (20_000, 0)], [(0, 900), (8_000, 900)], [(0, 50), (100, 50)]))
    assert sorted(roads.length_m) == pytest.approx([8_000, 20_000], rel=3e-3)
    assert (roads.report["islands_dropped"], roads.report["islands_dropped_km"]) == (1, pytest.approx(0.1, abs=1e-3))


def test_multi_part_lines_are_not_joined_and_other_geometry_is_counted():
    parts = shapely.MultiLineString([np.array(EAST) + ORIGIN, np.array(EAST) + ORIGIN + 2000])
    roads = read_roads(drawn(parts, None, shapely.Point(ORIGIN), osm_id=[2**40 + 1, np.nan, 3]))
    assert roads.source_ids(np.arange(len(roads))) == [str(2**40 + 1)] * 2
    assert roads.report["left_out"] == {"features that are not lines": 2}


def test_chains_stop_where_the_rules_change():
    onward = [(1000, 0), (2000, 0)]
    assert len(read_roads(drawn(EAST, onward[::-1]))) == 1
    assert len(read_roads(drawn(EAST, onward[::-1], oneway=["yes", "-1"]))) == 1
    assert len(read_roads(drawn(EAST, onward[::-1], oneway=["yes", "yes"]))) == 2
    assert len(read_roads(drawn(EAST, onward, oneway=["yes", "no"]))) == 2
    assert len(read_roads(drawn(EAST, onward, highway=["primary", "service"]))) == 2


def test_a_one_way_dead_end_is_in_no_part():
    roads = read_roads(drawn([(0, 0), (0, 500), (500, 0), (0, 0)], [(0, 0), (-300, 0)], oneway=["yes", "yes"]))
    assert roads.part[np.argsort(roads.length_m)].tolist() == [-1, 0]


def test_a_route_is_trimmed_in_its_direction_of_travel():
    roads = read_roads(drawn([(0, 0), (500, 0), (1000, 0)], [(1000, 0), (2000, 0)], highway=["primary", "service"]))
    edges = roads.edges
    x = roads.junction_xy[:, 0]
    west = np.flatnonzero(x[edges.target] < x[edges.source])
    west = west[np.argsort(-x[edges.source[west]])]
    lines = roads.route_lines(np.append(west, west[1]), np.array([0, 2, 2, 3]), [100, 0, 200], [700, 0, 300])
    along = [None if line is None else (shapely.get_coordinates(line)[:, 0] - x.min()).round(-1) for line in lines]
    assert along[0].tolist() == [1900, 1000, 500, 300]
    assert along[1] is None
    assert along[2].tolist() == [800, 700]


CORNERS = st.tuples(st.integers(0, 3), st.integers(0, 3))
DRAWINGS = st.lists(
    st.tuples(st.lists(CORNERS, min_size=2, max_size=5, unique=True), st.sampled_from(["yes", "no", "-1"])),
    min_size=1,
    max_size=8,
)


@given(DRAWINGS)
def test_any_drawing_keeps_exactly_its_legal_moves_in_any_row_order(drawing):
    def network(rows):
        lines = [shapely.LineString(np.array(points) / 100 + 30) for points, _ in rows]
        return read_roads(gpd.GeoDataFrame({"oneway": [rule for _, rule in rows]}, geometry=lines, crs=4326)).for_mode(
            "motor"
        )

    expected = set()
    for points, rule in drawing:
        for path in {"yes": [points], "-1": [points[::-1]], "no": [points, points[::-1]]}[rule]:
            expected |= set(pairwise(path))
    roads, found = network(drawing), []
    for edge in range(len(roads.edges)):
        xy = roads.route_xy(np.array([edge]))
        assert np.allclose(xy[[0, -1]], roads.junction_xy[[roads.edges.source[edge], roads.edges.target[edge]]])
        path = [tuple(point) for point in np.rint((roads.to_lonlat(xy) - 30) * 100).astype(int).tolist()]
        found += pairwise(path)
    assert sorted(found) == sorted(expected)
    assert network(drawing[::-1]).point_xy == pytest.approx(roads.point_xy, abs=1e-6)
