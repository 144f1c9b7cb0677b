import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hierembed.explore.areas import merge_rare_places
from hierembed.explore.export import export_places
from hierembed.explore.options import ExportOptions
from hierembed.places import mesh
from tests.made_up_runs import CORNER, atlas_of, cells_of, hierembed, lattice, places_in, refusal, write_run

VISITORS = {
    (0, 0): [0, 1, 2, 3, 4],  # stands alone
    (0, 1): [5, 5, 5, 5, 5, 5],  # one person's home, beside it
    (7, 7): [5, 6, 7],
    (6, 2): [8, 9],  # with the two before, five people in the 1 km cell
    (900, 900): [1],  # alone in its 80 km cell
}


@pytest.fixture
def atlas():
    cells = CORNER + np.array([cell for cell, people in VISITORS.items() for _ in people])
    return atlas_of(cells, np.concatenate(list(VISITORS.values())))


def test_a_busy_neighbour_does_not_hide_a_home(atlas):
    places = export_places(atlas)
    assert places[["place_id", "size_m", "places", "visits", "visitors"]].to_numpy().tolist() == [
        ["50300000", 1_000, 3, 11, 5],
        ["50300000111", 125, 1, 5, 5],
    ]
    np.testing.assert_allclose(places.embedding[0], atlas.vectors[1:4].mean(0), atol=1e-6)
    assert places.geometry[0].bounds == pytest.approx((130, 33 + 1 / 3, 130.0125, 33 + 1 / 3 + 1 / 120))
    assert "3 with fewer were merged into 1 regions, and 1 that no region could hide" in places.attrs["summary"]


@given(st.integers(0, 999), st.integers(1, 7), st.sampled_from([3, 20, 300, 2_000]))
def test_every_area_has_enough_visitors_of_its_own(seed, min_visitors, spread):
    rng = np.random.default_rng(seed)
    cells, people = rng.integers(-spread, spread, (200, 2)), rng.integers(0, 12, 200)
    atlas = atlas_of(cells, people)
    areas = merge_rare_places(atlas, ExportOptions(min_visitors))
    members = areas.members.toarray() > 0
    place = atlas.vocabulary.find(places_in(cells))
    assert members.sum(0).max() <= 1
    for area, holds in zip(areas.table.itertuples(), members, strict=True):
        assert area.visitors == len(set(people[holds[place]])) >= min_visitors
        assert area.visits == holds[place].sum()
        assert set(mesh.ids_of(mesh.coarsen(cells[holds[place]], area.size_m), area.size_m)) == {area.place_id}
    alone = pd.Series(people).groupby(place).nunique() >= min_visitors
    assert (areas.table.size_m == 125).sum() == alone.sum()


def test_clusters_follow_the_embeddings_and_are_numbered_by_size():
    cells = lattice(side=10)
    atlas = atlas_of(cells, np.arange(100), lambda cells: np.eye(3)[np.digitize(cells[:, 0] - CORNER[0], [4, 16])])
    places = export_places(atlas, options=ExportOptions(min_visitors=1, clusters=5))
    assert places.sort_values("lat").cluster.tolist() == [3] * 10 + [2] * 30 + [1] * 60


@pytest.mark.parametrize("suffix", [".parquet", ".gpkg", ".geojson", ".csv"])
def test_every_format_holds_the_same_places(tmp_path, atlas, suffix):
    run, path = write_run(tmp_path / "run", atlas), tmp_path / f"場所 1{suffix}"
    assert "personal data" in hierembed("export", run, "-o", path, "--min-visitors", 1).output
    if suffix == ".csv":
        places = pd.read_csv(path, dtype={"place_id": str})
        places["geometry"] = shapely.from_wkt(places.geometry)
    else:
        places = gpd.read_parquet(path) if suffix == ".parquet" else gpd.read_file(path)
        assert places.crs == "EPSG:4326"
    row = atlas.vocabulary.find(places_in(mesh.cells_at(places.lon, places.lat)))
    vectors = np.stack(places.embedding) if suffix == ".parquet" else places.filter(regex=r"^e\d")
    np.testing.assert_allclose(vectors, atlas.vectors[row], atol=1e-6)
    assert places.place_id.tolist() == atlas.frame().place_id[row].tolist()
    np.testing.assert_allclose(
        shapely.bounds(places.geometry), mesh.bounds(cells_of(atlas.vocabulary)[row]), rtol=0, atol=1e-6
    )
    assert len(places) == 5


def test_too_few_people_give_an_empty_file_and_bad_requests_one_line(tmp_path, atlas):
    run = write_run(tmp_path / "run", atlas)
    assert "5 that no region" in hierembed("export", run, "-o", tmp_path / "a.gpkg", "--min-visitors", 50).output
    assert gpd.read_file(tmp_path / "a.gpkg").empty
    assert ".gpkg" in refusal("export", run, "-o", tmp_path / "a.xlsx")
    assert "not a finished run" in refusal("export", tmp_path, "-o", tmp_path / "a.csv")
    assert "displace" in refusal("export", run, "-o", run / "embeddings.parquet")
    assert "displace" in refusal("landuse", run, "labels.csv", "-o", run)
    assert ".html" in refusal("report", run, "-o", run / "metrics.json")
    assert "1 or more" in refusal("export", run, "-o", tmp_path / "a.csv", "--min-visitors", 0)
