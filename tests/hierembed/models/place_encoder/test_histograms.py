import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierembed.data.sequences import Sequences
from hierembed.io.errors import InputError
from hierembed.models.hierplus.place_encoder import bins
from hierembed.models.hierplus.place_encoder.description import Description
from hierembed.models.hierplus.place_encoder.regions import Clusters, Regions
from hierembed.models.hierplus.place_encoder.side_columns import SideColumn
from tests.made_up import visits_at, wanderers


def spread(binned):
    return binned.shares[binned.codes]


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.floats(-1e9, 1e9), st.floats(0, 24))
def test_every_value_is_counted_once(value, hour):
    amount, time = bins.geometric([value, np.nan], 0.1, 300, 9), bins.clock(np.array([hour, hour]), 16)
    assert spread(time).sum(1) == pytest.approx([1, 1])
    assert spread(amount).sum(1) == pytest.approx([1, 0])
    joint = spread(time.by(amount))[0].reshape(16, 9)
    assert joint == pytest.approx(np.outer(spread(time)[0], spread(amount)[0]))


def test_a_value_between_two_bins_counts_in_both():
    assert spread(bins.geometric([2], 1, 16, 3))[0] == pytest.approx([0.5, 0.5, 0])
    assert spread(bins.clock(np.array([21.0]), 4))[0] == pytest.approx([0.5, 0, 0, 0.5])


def test_nothing_is_measured_across_two_people():
    description = Description(Sequences.of(visits_at({"a": [(0, 0), (0, 1)], "b": [(0, 2), (0, 3)]})))
    for name, expected in (("gap_before", [0, 1, 0, 1]), ("trip_after", [1, 0, 1, 0]), ("time_away", [0, 0, 0, 0])):
        assert description.sums(name, slice(None)).sum(1).tolist() == pytest.approx(expected)


def test_the_groups_of_visitors_add_up_to_the_place():
    description = Description(Sequences.of(wanderers(people=40)))
    places = np.arange(0, len(description), 2)
    sums, weight, visitors = description.grouped_sums(places)
    assert visitors.sum(1).tolist() == description.visitors[places].tolist()
    assert (visitors.amax(1) - visitors.amin(1)).max() == 1
    assert weight.sum(1).numpy() == pytest.approx(description.weight[places], rel=1e-5)
    for name, each in sums.items():
        assert each.sum(1).numpy() == pytest.approx(description.sums(name, slice(None)).numpy()[places], abs=1e-4)


@pytest.mark.parametrize("seed", range(3))
def test_sums_over_regions_are_close_to_exact_ones(seed):
    rng = np.random.default_rng(seed)
    xyz_km = (rng.normal(0, 4_000, 3) + rng.uniform(0, 3, (500, 3)) * [1, 1, 0]).astype(np.float32)
    values = rng.random((500, 2), np.float32)
    exact = np.exp(-0.5 * (np.linalg.norm(xyz_km[:, None] - xyz_km, axis=2) / 0.5) ** 2) @ values
    sums = Regions(Clusters.of(xyz_km, 125), Clusters.of(xyz_km, 250), 500).sums(values)
    assert sums == pytest.approx(exact, rel=0.15)


@pytest.mark.parametrize(
    ("values", "read_as"),
    [(["bar", "gym", "7"], ["class"]), (["1,5", "2.25", "7"], ["amount"]), (["1", "2", "7"], ["class", "amount"])],
)
def test_how_a_column_is_read(values, read_as):
    column = SideColumn.of("x", pd.Categorical([*values, None]), np.arange(4))
    measures = dict(column.measure(pd.Categorical([values[1], None, "unheard of"])))
    assert list(measures) == [f"{kind}:x" for kind in read_as]
    for each in measures.values():
        assert spread(each).sum(1) == pytest.approx([1, 0, 0])


def test_classes_spelled_otherwise_bring_a_warning(caplog):
    column = SideColumn.of("x", pd.Categorical(["bar", "gym"]), np.arange(2))
    list(column.measure(pd.Categorical(["bar", "gym", "zoo", None, None])))
    assert not caplog.text
    list(column.measure(pd.Categorical(["bar", "Gym", "Zoo"])))
    assert "Most values of 'x'" in caplog.text


def test_a_blank_column_is_refused():
    with pytest.raises(InputError, match="'x' is blank"):
        SideColumn.of("x", pd.Categorical([None, None]), np.arange(2))
