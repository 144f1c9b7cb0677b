"""Each mode goes only where it may: access tags, barriers and turn restrictions."""

from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from commute.roads.read import read_roads
from commute.roads.store import load_roads, save_roads
from commute.roads.turns import split_junctions
from tests.made_up_roads import corners, drawn, headings, osm_text

MODES = ("motor", "cycle", "walk")
ARROWS = {(): "-", (1,): ">", (-1,): "<", (-1, 1): "="}


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ("highway=residential", "==="),
        ("highway=residential oneway=yes", ">>="),
        ("highway=residential oneway=-1 oneway:bicycle=no", "<=="),
        ("highway=residential oneway=yes cycleway:left=opposite_lane", ">=="),
        ("highway=residential oneway=yes cycleway:left:oneway=-1", ">=="),
        ("highway=residential oneway=yes bicycle:backward=yes", ">=="),
        ("highway=residential oneway=yes bicycle=yes motor_vehicle=designated", ">>="),
        ("highway=residential motor_vehicle:forward=no", "<=="),
        ("highway=residential vehicle:backward=no", ">>="),
        ("highway=residential oneway:motor_vehicle=yes", ">=="),
        ("highway=residential motor_vehicle:forward=no bicycle:backward=no", "<>="),
        ("highway=residential access=no foot=yes", "--="),
        ("highway=residential access=no psv=yes", "---"),
        ("highway=residential access=private", "==="),
        ("highway=track motor_vehicle=agricultural;forestry", "-=="),
        ("highway=primary bicycle=use_sidepath foot=no", "=--"),
        ("highway=motorway", ">--"),
        ("highway=trunk motorroad=yes", "=--"),
        ("highway=busway", "---"),
        ("highway=busway bicycle=yes", "-=-"),
        ("highway=footway access=yes", "--="),
        ("highway=footway bicycle=designated", "-=="),
        ("highway=footway oneway:foot=yes", "-->"),
        ("highway=pedestrian motor_vehicle=destination", "=-="),
        ("highway=pedestrian motor_vehicle=private", "--="),
        ("highway=cycleway oneway=yes", "->="),
        ("highway=steps", "--="),
        ("highway=construction", "---"),
        ("highway=pedestrian area=yes", "---"),
    ],
)
def test_access_by_mode_and_direction(tags, expected):
    columns = {key: [value, None] for key, value in (tag.split("=") for tag in tags.split())}
    columns["highway"][1] = "tertiary"
    roads = read_roads(drawn([(0, 0), (1000, 0)], [(0, 0), (0, 1000)], id=["tested", "other"], **columns))
    edges = roads.edges
    tested = np.array(roads.source_ids(edges.segment)) == "tested"
    east = np.sign(roads.junction_xy[edges.target, 0] - roads.junction_xy[edges.source, 0])
    assert "".join(ARROWS[tuple(sorted(east[tested & roads.allowed(mode)]))] for mode in MODES) == expected


def test_each_mode_has_its_own_speed_and_a_mode_may_have_no_network():
    roads = read_roads(drawn([(0, 0), (1000, 0)], highway=["primary"], foot=["no"]))
    assert [roads.for_mode(mode).speed_kmh.tolist() for mode in MODES] == [[55], [15], []]
    assert (headings(roads, "walk"), len(roads.for_mode("walk").entries)) == ([], 0)


def passed(network, start, end):
    """The grid corners on the shortest legal way between two corners, or None."""
    at = corners(network, network.junction_xy)
    pairs = [(a, b) for a in range(len(at)) if at[a] == start for b in range(len(at)) if at[b] == end]
    paths = [path for a, b in pairs if (path := network.edges.cheapest_path(network.edges.length_m, a, b)) is not None]
    best = min(paths, key=lambda path: network.edges.length_m[path].sum(), default=None)
    return None if best is None else corners(network, network.route_xy(best))


def from_osm(tmp_path, *parts):
    """The network after a round trip through a results folder's file."""
    (tmp_path / "a.osm").write_text(osm_text(*parts))
    save_roads(read_roads(tmp_path / "a.osm"), tmp_path / "roads.npz")
    return load_roads(tmp_path / "roads.npz")


STREET = {"highway": "residential"}


@pytest.mark.parametrize(
    ("tags", "passing"),
    [
        ({"barrier": "bollard"}, {"cycle", "walk"}),
        ({"barrier": "bollard", "motor_vehicle": "yes"}, set(MODES)),
        ({"barrier": "bollard", "bicycle": "no"}, {"walk"}),
        ({"barrier": "stile"}, {"walk"}),
        ({"barrier": "gate"}, set(MODES)),
        ({"barrier": "gate", "access": "no", "foot": "yes"}, {"walk"}),
        ({"barrier": "toll_booth"}, set(MODES)),
    ],
)
def test_a_barrier_stops_some_modes_and_leaves_the_street_on_both_sides(tmp_path, tags, passing):
    roads = from_osm(tmp_path, {1: (0, 0), 2: (1, 0, tags), 3: (2, 0)}, {1: ([1, 2, 3], STREET)})
    assert {mode for mode in MODES if passed(roads.for_mode(mode), (0, 0), (2, 0))} == passing
    assert roads.for_mode("motor").length_m.sum() == pytest.approx(roads.length_m.sum())


@pytest.mark.parametrize(
    ("way", "node", "passing"),
    [
        ({"access": "private"}, {}, set()),
        ({"motor_vehicle": "destination"}, {}, {"cycle", "walk"}),
        ({}, {"barrier": "gate", "access": "private", "foot": "yes"}, {"walk"}),
        ({"access": "private", "vehicle": "permissive"}, {}, {"motor", "cycle"}),
    ],
)
def test_a_private_road_can_be_reached_and_is_a_short_cut_only_if_there_is_no_other_way(tmp_path, way, node, passing):
    nodes = {1: (0, 0), 2: (1, 0, node), 3: (3, 0), 4: (1, 3), 5: (0, -1), 6: (3, -1)}
    ways = {1: ([1, 2, 3], STREET | way), 2: ([1, 5], STREET), 3: ([3, 6], STREET)}
    alone = from_osm(tmp_path, nodes, ways)
    assert all(passed(alone.for_mode(mode), (0, -1), (3, -1)) for mode in MODES)
    roads = from_osm(tmp_path, nodes, ways | {4: ([1, 4, 3], STREET)})
    assert {mode for mode in MODES if (1, 3) not in passed(roads.for_mode(mode), (0, -1), (3, -1))} == passing
    assert set(roads.for_mode("motor").part) == {0}


# From 1 eastwards, streets turn north at 2 and 3, and a long way round leads from 4 to their far ends.
NODES = {
    1: (0, 0),
    2: (1, 0),
    3: (2, 0),
    4: (3, 0),
    5: (1, 1),
    6: (2, 1),
    7: (3, 3),
    8: (1.5, 0),
    9: (1.5, -1),
    10: (0, 1),
}
ONE_WAY = STREET | {"oneway": "yes"}
WAYS = {
    1: ([2, 1], STREET), 2: ([2, 8, 3], ONE_WAY), 3: ([3, 4], ONE_WAY), 4: ([2, 5], STREET), 5: ([3, 6], ONE_WAY),
    6: ([4, 7, 6], ONE_WAY), 7: ([6, 5], STREET), 8: ([8, 9], {"highway": "footway"}), 9: ([5, 10], STREET),
}  # fmt: skip
VIA_2, VIA_3, ROUND = (1, 1), (2, 1), (3, 3)


def first_northern(path):
    return next(corner for corner in path if corner[1] > 0)


@pytest.mark.parametrize(
    ("members", "tags", "expected"),
    [
        ("w1 from, n2 via, w4 to", {"restriction": "no_left_turn"}, [VIA_3, VIA_3, VIA_2]),
        ("w1 from, n2 via, w2 to", {"restriction": "only_straight_on"}, [VIA_3, VIA_3, VIA_2]),
        ("w1 from, n2 via, w4 to", {"restriction": "no_left_turn", "except": "psv;bicycle"}, [VIA_3, VIA_2, VIA_2]),
        ("w1 from, n2 via, w4 to", {"restriction:motorcar": "no_left_turn"}, [VIA_3, VIA_2, VIA_2]),
        ("w1 from, n2 via, w4 to", {"restriction:hgv": "no_left_turn"}, [VIA_2] * 3),
        ("w1 from, n2 via, w4 to", {"restriction:conditional": "no_left_turn @ (07:00-09:00)"}, [VIA_2] * 3),
        ("w1 from, w2 via, w3 to", {"restriction": "only_straight_on"}, [ROUND, ROUND, VIA_2]),
        ("w1 from, n2 via, w99 to", {"restriction": "only_straight_on"}, [VIA_2] * 3),
        ("w4 from, n2 via, w1 to", {"restriction": "no_right_turn"}, [VIA_2] * 3),
    ],
)
def test_turn_restrictions(tmp_path, members, tags, expected):
    roads = from_osm(tmp_path, NODES, WAYS, [(members, {"type": "restriction", **tags})])
    assert [first_northern(passed(roads.for_mode(mode), (0, 0), (1, 1))) for mode in MODES] == expected


def test_a_restriction_by_way_of_a_street_binds_only_those_who_come_from_its_start(tmp_path):
    rule = ("w1 from, w2 via, w5 to", {"type": "restriction", "restriction": "no_left_turn"})
    ways = WAYS | {4: ([5, 2], ONE_WAY), 7: ([6, 5], ONE_WAY)}
    network = from_osm(tmp_path, NODES, ways, [rule]).for_mode("motor")
    assert ROUND in passed(network, (0, 0), (2, 1))
    assert ROUND not in passed(network, (1, 1), (2, 1))


@settings(max_examples=60)
@given(st.data())
def test_split_junctions_allow_exactly_the_walks_that_hold_no_banned_run(data):
    pairs = data.draw(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=2, max_size=5))
    tail, head = np.ravel(pairs), np.fliplr(pairs).ravel()

    def walks(moves, size):
        """Without turning back. A move is an edge, its tail and its head."""
        found = [(move,) for move in moves if move[1] < 4]
        for _ in range(size - 1):
            found = [(*way, to) for way in found for to in moves if to[1] == way[-1][2] and to[0] != way[-1][0] ^ 1]
        return {tuple(move[0] for move in way) for way in found}

    moves = list(zip(range(len(tail)), tail.tolist(), head.tolist(), strict=True))
    runs = sorted(walks(moves, 2) | walks(moves, 3))
    banned = set(data.draw(st.lists(st.sampled_from(runs), min_size=1, max_size=4))) if runs else set()
    new_head, copies, _ = split_junctions(tail, head, banned, 4)
    split = [*zip(range(len(tail)), tail.tolist(), new_head.tolist(), strict=True), *copies.tolist()]
    legal = {way for way in walks(moves, 4) if not banned & {way[a:b] for a in range(4) for b in range(a, 5)}}
    assert walks(split, 4) == legal


CORNER = st.tuples(st.integers(0, 3), st.integers(0, 3))
LINES = st.lists(st.lists(CORNER, min_size=2, max_size=4, unique=True), min_size=1, max_size=5)


@settings(max_examples=20)
@given(LINES, LINES, st.lists(st.sampled_from(["yes", "no", "-1"]), min_size=10, max_size=10))
def test_paths_leave_the_drivers_network_as_it_is_and_every_edge_leads_back_to_the_whole(streets, paths, oneway):
    def network(lines):
        classes = ["residential"] * len(streets) + ["cycleway"] * (len(lines) - len(streets))
        metres = [(np.array(line) * 500).tolist() for line in lines]
        return read_roads(drawn(*metres, highway=classes, oneway=oneway[: len(lines)]))

    def moves(roads):
        paths = [roads.route_xy(np.array([edge])).round(2).tolist() for edge in range(len(roads.edges))]
        return len(roads), sorted(pair for path in paths for pair in pairwise(path))

    whole = network(streets + paths)
    assert moves(whole.for_mode("motor")) == moves(network(streets).for_mode("motor"))
    for mode in MODES:
        own = whole.for_mode(mode)
        offsets, edges = own.whole_edges
        assert sorted(edges) == np.flatnonzero(whole.allowed(mode)).tolist()
        for edge, (first, end) in enumerate(pairwise(offsets)):
            assert np.allclose(own.route_xy(np.array([edge])), whole.route_xy(edges[first:end]))


def test_roads_stored_by_version_1_keep_their_edge_numbers_and_serve_every_mode():
    path = Path(__file__).parents[2] / "stored/version_1/commute/roads.npz"
    roads, oneway = load_roads(path), np.load(path)["oneway"]
    assert oneway.any()
    assert np.array_equal(roads.edges.of_segment[:, 1] < 0, oneway)
    assert all(roads.allowed(mode).all() and len(roads.for_mode(mode)) for mode in MODES)
    assert (roads.names(np.arange(1)), roads.transit) == ([""], None)
    assert "segments" in roads.summary()


def test_names_follow_their_roads():
    lines = [(0, 0), (500, 0)], [(500, 0), (900, 0)], [(900, 0), (900, 300)], [(900, 0), (900, -300)]
    names = ["High St", "Low St", None, "['A Road', \"King's Way\"]"]
    roads = read_roads(drawn(*lines, name=names, ref=[None, "9", "B12", None]))
    assert sorted(roads.to_frame()["name"]) == ["A Road / King's Way", "B12", "High St / Low St"]
