"""A hidden count on one road cannot be had by subtracting the shown counts at its junction."""

import geopandas as gpd
import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from commute import count_flows, read_roads
from commute.results.junctions import Links
from commute.results.privacy import least_shown, published


def shown(ends, people, min_people=16):
    source, target = np.array(ends).T
    links = Links(source, target, np.full(len(ends), 500.0), np.ones(len(ends), bool))
    return published(links.levelled(np.arange(len(ends)), np.array(people, float), min_people), min_people).tolist()


@pytest.mark.parametrize(("leaving", "difference"), [(1, 0), (3, 0), (5, 0), (11, 15), (15, 15)])
def test_a_slip_road_shows_as_nobody_or_as_enough_people(leaving, difference):
    before, after, slip_road = shown([(0, 1), (1, 2), (1, 3)], [52 + leaving, 52, leaving])
    assert (before - after, slip_road) == (difference, 0)


def test_the_two_directions_of_a_street_are_levelled_separately():
    east_in, east_out, west_in, west_out = shown([(0, 1), (1, 2), (2, 1), (1, 0)], [60, 55, 55, 60])
    assert (east_in, west_in) == (east_out, west_out)


def test_a_hidden_way_back_is_no_cover_but_a_two_way_side_road_is():
    street = [(0, 1), (1, 2), (2, 1), (1, 0)]
    assert len(set(shown([*street, (1, 3)], [60, 55, 0, 0, 5])[:2])) == 1
    assert shown([*street, (1, 3), (3, 1)], [60, 55, 0, 0, 9, 4])[:2] == [60, 55]


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(st.integers(0, 45), min_size=15, max_size=15), st.sampled_from([10, 16, 22]))
def test_no_fork_of_a_tree_of_one_way_roads_leaves_a_small_remainder(stopping, min_people):
    """Link `n` ends at junction `n`, where some people stop and links `2n` and `2n + 1` start."""
    people = [0, *stopping]
    for link in range(15, 1, -1):
        people[link // 2] += people[link]
    counts = [0, *shown([(link // 2, link) for link in range(1, 16)], people[1:], min_people)]
    assert [count > 0 for count in counts] == [count >= min_people for count in [0, *people[1:]]]
    for link in range(1, 8):
        assert not 0 < abs(counts[link] - counts[2 * link] - counts[2 * link + 1]) < least_shown(min_people)


def test_published_flows_do_not_show_a_few_people_taking_an_exit(town):
    street, exit_road = [(x, 0) for x in range(4)], [(2, 0), (3, 1)]
    lines = [shapely.LineString(town.lonlat(corners)) for corners in (street[:3], street[2:], exit_road)]
    roads = read_roads(gpd.GeoDataFrame({"oneway": ["no", "no", "yes"]}, geometry=lines, crs=4326))
    through, leaving = [(0, 0), (2, 0), (3, 0)], [(0, 0), *exit_road]
    flows = count_flows(town.recovery((31, through, 7), (30, through, 8), (5, leaving, 8), roads=roads))
    assert len(flows) == 2 and (flows[["people", "people_07", "people_08"]].nunique() == 1).all()
