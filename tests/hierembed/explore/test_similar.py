from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

from hierembed.explore.similar import similar_places
from tests.made_up_runs import CORNER, atlas_of, cells_of, hierembed, lattice, point_of, refusal, write_run


@pytest.fixture
def atlas():
    return atlas_of(lattice(side=8), np.arange(64), lambda _: 5 + np.random.default_rng(0).normal(size=(64, 8)))


def test_places_are_ranked_by_cosine_around_the_average_place(atlas):
    centred = atlas.vectors - atlas.vectors.mean(0)
    cosines = 1 - cdist(centred[[9]], centred, "cosine")[0]
    expected = np.argsort(-cosines)[1:6]
    found = similar_places(atlas, *point_of(cells_of(atlas.vocabulary)[9]), k=5)
    assert found.place_id.tolist() == atlas.frame().place_id[expected].tolist()
    np.testing.assert_allclose(found.similarity, cosines[expected], atol=1e-5)


def test_neighbours_can_be_left_out(atlas):
    everyone = similar_places(atlas, *point_of(CORNER), k=999)
    far = similar_places(atlas, *point_of(CORNER), k=3, min_distance_m=3_000)
    assert len(everyone) == 63
    assert far.place_id.tolist() == everyone.place_id[everyone.distance_m >= 3_000][:3].tolist()


def test_command_says_what_it_searched_for(tmp_path, atlas):
    run = write_run(tmp_path / "run", atlas)
    lon, lat = point_of(CORNER + 1)
    assert "its 1km region stands in" in hierembed("similar", run, "--lon", lon, "--lat", lat).output
    assert "swapped" in refusal("similar", run, "--lon", lat, "--lat", lon)
    assert "no known place" in refusal("similar", run, "--lon", -74, "--lat", "nan")
    (run / "embeddings.parquet").write_bytes((run / "embeddings.parquet").read_bytes()[:500])
    assert "damaged" in refusal("similar", run, "--lon", lon, "--lat", lat)


def test_another_city_is_searched_from_its_own_average_place(tmp_path, atlas):
    other = atlas_of(lattice(side=8) - 4_000, np.arange(64), lambda _: atlas.vectors[::-1] + 3)
    spaces = [(atlas, "one"), (other, "one"), (other, "another")]
    runs = [write_run(tmp_path / str(at), replace(each, space=space)) for at, (each, space) in enumerate(spaces)]
    lon, lat = point_of(cells_of(atlas.vocabulary)[9])
    hierembed("similar", runs[0], "--lon", lon, "--lat", lat, "--in", runs[1], "-o", tmp_path / "found.csv")
    assert "not embedded by one model" in refusal("similar", runs[0], "--lon", lon, "--lat", lat, "--in", runs[2])
    best = pd.read_csv(tmp_path / "found.csv", dtype={"place_id": str}).iloc[0]
    assert (best.place_id, best.similarity) == (other.frame().place_id[63 - 9], pytest.approx(1, abs=1e-4))
