"""Towns, scraps and the edge of the map."""

import numpy as np
import shapely

from commute.roads.read import read_roads
from tests.made_up_roads import drawn


def grid(blocks, block_m, west=0):
    steps = np.arange(blocks + 1) * block_m
    return [[(west + x, y) for x in steps] for y in steps] + [[(west + x, y) for y in steps] for x in steps]


CITY = grid(30, 400)  # 744 km of road


def routable(*extra, oneway="no"):
    """Which of these lines beside the city can be routed on."""
    ids = ["city"] * len(CITY) + list(range(len(extra)))
    roads = read_roads(drawn(*CITY, *extra, id=ids, oneway=["no"] * len(CITY) + [oneway] * len(extra)))
    found = ";".join(roads.source_ids(np.flatnonzero(roads.routable))).split(";")
    return sorted({int(each) for each in found if each != "city"})


def test_a_small_town_beside_a_large_one_stays_but_a_scrap_inside_it_goes():
    village, scrap = grid(2, 200, west=15_000), [(100, 100), (100, 2100)]
    assert routable(*village, scrap) == list(range(len(village)))


def test_one_way_roads_stay_where_they_join_towns_or_cross_the_edge():
    link, ring = [(12_000, 0), (15_000, 0)], [(15_000, 0), (15_500, 0), (15_500, 500), (15_000, 0)]
    leaving, trap = [(0, 6000), (-2000, 6000)], [(6000, 6000), (6200, 6200)]
    assert routable(link, ring, leaving, trap, oneway="yes") == [0, 1, 2]


def test_the_outline_covers_the_roads_and_gateways_lie_on_it():
    inward, outward = [(-1500, 2000), (0, 2000)], [(4000, 2000), (5500, 2000)]
    town = grid(10, 400)
    roads = read_roads(drawn(*town, inward, outward, oneway=["no"] * len(town) + ["yes"] * 2)).for_mode("motor")
    assert shapely.covers(roads.outline, roads.segment_lines()).all()
    assert 16e6 < roads.outline.area < 30e6
    west, east = roads.junction_xy[:, 0].argmin(), roads.junction_xy[:, 0].argmax()
    assert [west in roads.entries, west in roads.exits, east in roads.entries, east in roads.exits] == [1, 0, 0, 1]
    assert shapely.dwithin(roads.outline.boundary, shapely.points(roads.junction_xy[roads.entries]), 600).all()
