import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.land_classes import LandUse
from hierembed.simulation.city import simulate_city


@pytest.fixture(scope="module")
def visits():
    city = simulate_city(130.4, 33.59)
    visits = city.visits
    use = city.land_use.set_index("mesh_code").label[mesh.ids_of(mesh.cells_at(visits.lon, visits.lat, 500), 500)]
    return visits.assign(place=mesh.keys_of(mesh.cells_at(visits.lon, visits.lat)), use=use.to_numpy())


def test_one_seed_gives_one_city():
    first, again, other = (simulate_city(135.76, 35.0, 20, 3, seed) for seed in (1, 1, 2))
    pd.testing.assert_frame_equal(first.visits, again.visits)
    pd.testing.assert_frame_equal(first.land_use, again.land_use)
    assert not first.land_use.equals(other.land_use)


def test_default_city_has_every_class_and_a_sparse_tail(visits):
    assert set(visits.use) == set(LandUse)
    assert 20_000 < len(visits) < 30_000
    counts = visits.place.value_counts()
    assert 2_000 < len(counts) < 3_500
    assert (counts == 1).mean() > 0.25
    assert counts[visits.place[visits.use == "Forest"].unique()].median() <= 2


def test_people_return_and_keep_exploring(visits):
    returns = visits.duplicated(["user_id", "place"])
    last_week = visits.started_at >= "2024-04-15"
    assert 0.7 < returns[last_week].mean() < 0.95


def test_land_use_shows_in_when_places_are_visited(visits):
    weekend = (visits.started_at.dt.day_of_week >= 5).groupby(visits.use).mean()
    assert weekend["Factories"] < 0.15 < 0.45 < weekend["Golf courses"]


@settings(max_examples=15, deadline=None)
@given(st.floats(-179, 179), st.floats(-80, 80), st.integers(1, 12), st.integers(1, 15), st.integers(0, 1000))
def test_stays_never_overlap_and_lie_on_labelled_land(lon, lat, people, days, seed):
    city = simulate_city(lon, lat, people, days, seed)
    visits = city.visits
    assert visits.user_id.nunique() == people
    assert (visits.finished_at > visits.started_at).all()
    assert not (visits.groupby("user_id").finished_at.shift() > visits.started_at).any()
    assert np.isin(mesh.ids_of(mesh.cells_at(visits.lon, visits.lat, 500), 500), city.land_use.mesh_code).all()


@pytest.mark.parametrize("arguments", [(130, 33, 0, 5), (130, 33, 10**9, 5), (33, 130, 5, 5)])
def test_impossible_cities_are_refused(arguments):
    with pytest.raises(InputError, match="cannot simulate"):
        simulate_city(*arguments)
