import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.data.visits import load_visits
from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError
from hierembed.io.humob import to_submission
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_times, read_visits
from hierembed.places import mesh

HUMOB = ReadOptions(layout="humob")
ROWS = "9,0,17,1,1\n9,0,18,2,1\n9,1,0,2,2\n" + "".join(f"9,60,{slot},999,999\n" for slot in range(4))


@pytest.mark.parametrize("header", ["uid,d,t,x,y\n", ""])
def test_known_cells_are_visits_and_hidden_ones_are_times(tmp_path, header):
    (path := tmp_path / "city.csv").write_text(header + ROWS)
    visits, ledger = load_visits(path, HUMOB)
    assert list(visits["started_at"].dt.strftime("%a %H:%M")) == ["Sun 08:30", "Sun 09:00", "Mon 00:00"]
    lon, lat = visits["lon"].to_numpy(), visits["lat"].to_numpy()
    assert np.diff(mesh.cells_at(lon, lat, 500), axis=0).tolist() == [[0, 1], [1, 0]]
    np.testing.assert_allclose(distance_m(lon[:-1], lat[:-1], lon[1:], lat[1:]), 462, atol=5)
    assert ledger.dropped == {"cell to be predicted (999)": 4}
    assert "made up" in ledger.summary()
    times, _ = read_times(path, HUMOB)
    assert list(times["timestamp"]) == list(pd.date_range("2023-03-02", periods=4, freq="30min"))


def test_a_grid_is_never_taken_for_degrees():
    grid = pd.DataFrame({"uid": 1, "d": 0, "t": [1, 2], "x": [80, 81], "y": 40})
    for table in (grid, grid.drop(columns=["d", "t"]).assign(timestamp="2024-03-04 08:00")):
        with pytest.raises(InputError, match="--layout humob"):
            read_visits(table)
    with pytest.raises(InputError, match="none of its rows is marked 999"):
        read_times(grid, HUMOB)
    with pytest.raises(InputError, match="not on the HuMob grid"):
        to_submission(pd.DataFrame({"user_id": ["a"], "timestamp": pd.Timestamp("2024-03-04"), "lon": 139, "lat": 35}))


cell = st.integers(1, 200)
slots = st.tuples(st.integers(0, 120), st.integers(0, 74), st.integers(0, 47))


@given(st.dictionaries(slots, st.tuples(cell, cell), min_size=1))
def test_a_submission_gives_back_the_rows_that_were_read(rows):
    table = pd.DataFrame(sorted((*when, *where) for when, where in rows.items()), columns=["uid", "d", "t", "x", "y"])
    visits = read_visits(table, HUMOB)[0].rename(columns={"started_at": "timestamp"})
    pd.testing.assert_frame_equal(to_submission(visits), table.astype({"uid": str}))
