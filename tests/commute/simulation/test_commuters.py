"""The simulator keeps the promises that accuracy figures rest on."""

import numpy as np
import pandas as pd
import pytest
import shapely

from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from commute.simulation.radio import RadioOptions
from hierembed.io.errors import InputError

ROADS = read_roads(simulate_city(5))


def test_a_seed_repeats_and_the_record_rate_is_as_asked():
    options = SimulationOptions(people=40, days=7, records_per_hour=3)
    made, again = (simulate_commuters(ROADS, options) for _ in range(2))
    pd.testing.assert_frame_equal(made.records, again.records)
    assert len(made.records) / (40 * 7 * 24) == pytest.approx(3, rel=0.15)


def test_true_routes_lie_on_the_roads_and_never_cross_themselves():
    truth = simulate_commuters(ROADS, SimulationOptions(people=20, days=1, detour_share=1.0)).truth
    points = shapely.points(ROADS.to_metres(*truth.get_coordinates().to_numpy().T))
    assert np.all(shapely.distance(shapely.multilinestrings(ROADS.segment_lines()), points) < 0.1)
    assert truth.is_simple.all()


@pytest.mark.parametrize("change", [{"people": 0}, {"days": 0}, {"records_per_hour": -1}, {"modes": {"walk": 0}}])
def test_an_empty_simulation_is_refused_by_name(change):
    with pytest.raises(InputError, match=next(iter(change))):
        SimulationOptions(**change)


def test_unlisted_towers_still_serve():
    made = simulate_commuters(ROADS, SimulationOptions(people=20, days=3, radio=RadioOptions(unlisted_share=0.5)))
    assert 0.2 < len(made.records.merge(made.towers)) / len(made.records) < 0.8
