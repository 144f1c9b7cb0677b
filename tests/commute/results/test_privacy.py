"""Attacks on the published tables: nothing hidden may be had by subtraction."""

from dataclasses import replace
from itertools import combinations

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from commute import PublishOptions, aggregate, save_results, select_link
from commute.results.options import MODES
from commute.results.privacy import cross, least_shown, published, split, uncertainty
from hierembed.io.errors import InputError
from tests.commute.conftest import Town

TOWN = Town()
ROADS = TOWN.roads()
SIZES = st.sampled_from([0, 0, 1, 2, 5, 9, 15, 16, 17, 18, 23, 40, 90])
GROUPS = st.lists(
    st.tuples(SIZES.filter(bool), st.integers(0, 1), st.integers(2, 4), st.integers(7, 9), st.sampled_from(MODES)),
    min_size=2,
    max_size=10,
)


def commuters(groups):
    """Each group is (people, the corner of their home, that of their work, hour, mode), all along one street."""
    recovery = TOWN.recovery(*((n, TOWN.along(0, home, work), hour) for n, home, work, hour, _ in groups), roads=ROADS)
    each = pd.DataFrame(groups, columns=["n", "home", "work", "departure_h", "mode"])
    each = each.loc[each.index.repeat(each["n"]), ["departure_h", "mode"]].reset_index(drop=True)
    return replace(recovery, people=recovery.people.join(each))


def subtractions(total, rows, columns, cells):
    """Every count of other people that adding and subtracting a two-way table's shown values gives."""
    yield from (total - rows.sum(), total - columns.sum())
    yield from rows - cells.sum(axis=1)
    shown = np.flatnonzero(columns)
    for group in (list(group) for size in range(len(shown)) for group in combinations(shown, size + 1)):
        known = (cells[:, group] > 0).all(axis=1)
        inside = cells[known][:, group].sum()
        yield columns[group].sum() - inside
        yield total - columns[group].sum() - (rows[known].sum() - inside)


def small(values, least=15):
    return [value for value in values if value != 0 and value < least]


def test_the_attack_finds_what_rounding_alone_gives_away():
    cells = np.array([[40, 6], [20, 0]])
    assert small(subtractions(*(published(cells.sum(axis=axis), 16) for axis in (None, 1, 0, ()))))


@settings(derandomize=True, max_examples=300, deadline=None)
@given(arrays(float, (4, 3), elements=SIZES, fill=st.nothing()), st.sampled_from([5, 10, 16, 18, 25]))
def test_a_two_way_table_leaves_no_small_remainder_and_stays_near_the_truth(cells, least):
    total = published([cells.sum()], least)
    rows, columns = (split(total, [cells.sum(axis=axis)], least) for axis in (1, 0))
    shown = cross(total, rows, columns, cells[None], least)[0]
    assert not small(subtractions(total[0], rows[0], columns[0], shown), least_shown(least))
    for values, truth in ((rows[0], cells.sum(axis=1)), (columns[0], cells.sum(axis=0)), (shown, cells)):
        assert (truth[values > 0] >= least).all()
    assert (abs(rows[0] - cells.sum(axis=1))[rows[0] > 0] <= least / 2 + 5).all()


@settings(derandomize=True, max_examples=8, deadline=None)
@given(GROUPS)
def test_releases_for_every_mode_cannot_be_set_against_each_other(groups):
    recovery = commuters(groups)
    everybody, *by_mode = (aggregate(recovery, PublishOptions(zone_size_m=1000, mode=mode)) for mode in (None, *MODES))
    hours, modes = ["people_07", "people_08", "people_09"], [f"people_{mode}" for mode in MODES]
    for table, key in (
        (lambda it: it.flows["to_work"], ["segment_id"]),
        (lambda it: it.matrix, ["home_zone", "work_zone"]),
    ):
        whole = table(everybody).set_index(key)
        assert (whole["uncertainty"] == uncertainty(whole["people"])).all()
        parts = np.stack(
            [
                table(it)
                .set_index(key)
                .reindex(index=whole.index, columns=["people", *hours])
                .to_numpy(float, na_value=0)
                for it in by_mode
            ],
            axis=2,
        )
        values = whole.reindex(columns=["people", *hours, *modes]).to_numpy(float, na_value=0)
        for row, part in zip(values, parts, strict=True):
            assert (row[4:] == part[0]).all()
            assert not small(subtractions(row[0], row[1:4], row[4:], part[1:]))

    matrix, zones, run = everybody.matrix, everybody.zones.set_index("zone"), everybody.run
    total, by_mode = run["people_routed"] or 0, np.array([run["people_by_mode"].get(mode, 0) for mode in MODES])
    cells = matrix.reindex(columns=modes).to_numpy(float, na_value=0)
    assert not small(subtractions(total, matrix["people"].to_numpy(), by_mode, cells))
    for end, column in (("home_zone", "homes"), ("work_zone", "workplaces")):
        rest = (zones[column] - matrix.groupby(end)["people"].sum().reindex(zones.index, fill_value=0)).dropna()
        assert not small([*rest, total - matrix["people"].sum() - rest.sum(), total - zones[column].sum()])


@settings(derandomize=True, max_examples=3, deadline=None)
@given(st.lists(SIZES, min_size=4, max_size=4))
def test_a_roads_users_cannot_be_set_against_everybody(tmp_path_factory, sizes):
    ways = [TOWN.along(1, 0, 4), TOWN.along(0, 0, 4), TOWN.along(1, 0, 5), TOWN.along(2, 0, 5)]
    groups = [(size + 20 * (at == 0), way, 8) for at, (size, way) in enumerate(zip(sizes, ways, strict=True))]
    results = save_results(TOWN.recovery(*groups, roads=ROADS), tmp_path_factory.mktemp("run"), zone_size_m=1000)
    try:
        users = select_link(results, "101")
    except InputError:
        assert 8 <= sizes[1] + sizes[3] < 16
        return
    assert not small([results.run["people_routed"] - users.run["people_routed"]])
    for whole, part, key, column in (
        (results.flows, users.flows["to_work"], ["segment_id", "forward"], "people"),
        (results.matrix, users.matrix, ["home_zone", "work_zone"], "people"),
        (results.zones, users.zones, ["zone"], "homes"),
        (results.zones, users.zones, ["zone"], "workplaces"),
    ):
        assert not small((whole.set_index(key)[column] - part.set_index(key)[column]).dropna())


@pytest.mark.parametrize("people", [17, 20, 42])
def test_one_more_person_elsewhere_cannot_be_told_from_one_more_alike(people):
    """Not by a hidden share, a total, a mode, an hour or, though their zone weighs a hundred times more, a weight."""
    areas = [shapely.Point(TOWN.lonlat((x, 0))).buffer(0.004) for x in (0, 1)]
    population = gpd.GeoDataFrame({"residents": [1000, 100_000]}, geometry=areas, crs=4326)
    others = [(people, 0, 2, 8, "motor"), (20, 1, 8, 8, "motor")]
    alike, apart = (
        aggregate(commuters([*others, one]), PublishOptions(zone_size_m=1000), population=population)
        for one in ((1, 0, 2, 8, "motor"), (1, 0, 1, 9, "cycle"))
    )
    assert alike.matrix.equals(apart.matrix) and alike.zones.equals(apart.zones)
    assert alike.flows["to_work"][:1].equals(apart.flows["to_work"][:1])
    assert {**alike.run, "hidden": alike.run["hidden"]["matrix"]} == {
        **apart.run,
        "hidden": apart.run["hidden"]["matrix"],
    }
    assert apart.run["hidden"]["flows"]["overall"]["hidden_share"] is None


def test_a_few_heavy_people_do_not_show_in_a_roads_trips():
    areas = [shapely.Point(TOWN.lonlat((x, 0))).buffer(0.004) for x in (0, 1)]
    population = gpd.GeoDataFrame({"residents": [1000, 100_000]}, geometry=areas, crs=4326)
    last_roads = [
        aggregate(
            commuters([(50, 0, 4, 8, "motor"), (40 - n, 1, 2, 8, "motor"), (n, 1, 4, 8, "motor")]),
            population=population,
        )
        .flows["to_work"]
        .iloc[-1]
        for n in (0, 1, 7)
    ]
    assert [road["trips"] / road["people"] for road in last_roads] == [20, 20, 20]
