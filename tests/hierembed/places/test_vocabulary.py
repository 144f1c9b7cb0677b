import geopandas as gpd
import h3
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.atlas import Atlas
from hierembed.places.scheme import UNKNOWN, Located, Scheme
from hierembed.places.schemes import H3, Mesh, Venues, Zones
from hierembed.places.tree import ROOT, Tree, paths_to
from hierembed.places.vocabulary import Vocabulary
from tests.made_up_runs import atlas_of, lattice

cells = st.lists(st.tuples(st.integers(-100, 100), st.integers(-100, 100)), min_size=1, max_size=60).map(np.array)
schemes = st.sampled_from([Mesh(), H3(), Venues()])


def points_at(cells):
    lon, lat = mesh.centres(np.asarray(cells))
    return pd.DataFrame({"lon": lon, "lat": lat, "place_id": mesh.ids_of(np.asarray(cells))})


@given(cells, schemes)
def test_each_regions_places_are_contiguous_and_found(visited, scheme):
    rows, places = scheme.locate(points_at(visited))
    vocabulary = Vocabulary.of(scheme, places)
    found = vocabulary.find_on_levels(places)
    for at, level in enumerate(vocabulary.levels):
        assert (level.of_place[found[:, -1]] == found[:, at]).all()
    assert shapely.intersects_xy(scheme.outlines(places)[rows], *mesh.centres(visited)).all()
    assert (
        Vocabulary.of(scheme, scheme.locate(points_at(visited[::-1])).places).places.ids == vocabulary.places.ids
    ).all()
    assert vocabulary.find(scheme.locate(points_at([[500, 500]])).places)[0] == UNKNOWN


@given(cells, schemes)
def test_paths_run_from_parent_to_child(visited, scheme):
    vocabulary = Vocabulary.of(scheme, scheme.locate(points_at(visited)).places)
    tree, paths = Tree.of(vocabulary, np.ones(len(vocabulary), int)), paths_to(vocabulary.places, vocabulary)
    parents = np.column_stack([np.full(len(paths), ROOT), paths[:, :-1]])
    assert ((tree.children[parents] <= paths) & (paths < tree.children[parents + 1])).all()
    assert [(paths == node).sum() for node in tree.sole] == [1] * len(paths)


def test_h3_cells_and_parents_are_the_librarys():
    places = H3().locate(pd.DataFrame({"lon": [139.7], "lat": [35.7]})).places
    assert places.ids.tolist() == [h3.latlng_to_cell(35.7, 139.7, 10)]
    assert H3().parents(places, 1_000).places.ids.tolist() == [h3.cell_to_parent(places.ids[0], 8)]


def test_a_venue_lies_at_the_median_of_its_visits():
    rows, places = Venues().locate(
        pd.DataFrame({"place_id": ["007", "7", None, "7", "7"], "lon": [1, 2, 0, 2, 90], "lat": 5})
    )
    assert (rows.tolist(), places.ids.tolist(), places.lon.tolist()) == ([0, 1, UNKNOWN, 1, 1], ["007", "7"], [1, 2])


def test_the_smallest_zone_wins_and_parts_of_one_zone_join(tmp_path):
    shapes = [shapely.box(0, 0, 1, 1), shapely.box(0.4, 0.4, 0.6, 0.6), shapely.box(2, 0, 3, 1), None]
    gpd.GeoDataFrame({"Zone": [1, 2, 1, 3]}, geometry=shapes, crs=4326).to_crs(3857).to_file(tmp_path / "z.gpkg")
    rows, places = Zones(str(tmp_path / "z.gpkg")).locate(pd.DataFrame({"lon": [0.1, 0.5, 2.5, 1.5], "lat": 0.5}))
    assert places.ids[rows[:3]].tolist() == ["1", "2", "1"] and rows[3] == UNKNOWN
    with pytest.raises(InputError, match="no column 'tract'"):
        Zones(str(tmp_path / "z.gpkg"), "tract")


def test_zones_come_from_the_only_layer_of_polygons(tmp_path, caplog):
    path, square = tmp_path / "z.gpkg", shapely.box(0, 0, 1, 1)
    gpd.GeoDataFrame({"id": ["stop"]}, geometry=[shapely.Point(0, 0)], crs=4326).to_file(path, layer="stops")
    gpd.GeoDataFrame({"id": ["a", "b"]}, geometry=[square, None], crs=4326).to_file(path, layer="wards")
    assert Zones(str(path)).zones.ids.tolist() == ["a"]
    assert "1 features are not polygons" in caplog.text
    gpd.GeoDataFrame({"id": ["c"]}, geometry=[square], crs=4326).to_file(path, layer="tracts")
    with pytest.raises(InputError, match="layers wards, tracts"):
        Zones(str(path))


class Strips(Scheme):
    def locate(self, points):
        west = np.floor(points["lon"] * 50) / 50
        return Located.by_id(west.map("strip {:.2f}".format), west + 0.01, np.full(len(points), 33.35))

    def outlines(self, places):
        return shapely.box(places.lon - 0.01, 33, places.lon + 0.01, 34)


@pytest.mark.parametrize("scheme", [Mesh(), H3(9), Venues(), Strips()], ids=lambda scheme: type(scheme).__name__)
def test_an_atlas_opens_with_no_code_of_its_scheme(scheme, tmp_path):
    atlas = atlas_of(lattice(), np.arange(256) % 7, scheme=scheme)
    atlas.save(tmp_path)
    lon, lat = mesh.centres(lattice())
    for opened in (atlas, Atlas.load(tmp_path)):
        found = opened.transform([lon[5], lon[5] + 0.3, 10], [lat[5], lat[5], 10])
        assert found.level.tolist()[1:] == ["80km", "all"]
        vectors = atlas.frame().set_index("place_id").embedding
        np.testing.assert_array_equal(found.embedding[0], vectors[found.place_id[0]])
