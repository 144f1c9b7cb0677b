import numpy as np
import pandas as pd
import pytest

from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_records, read_towers

TABLE = pd.DataFrame({"lac": [1, 2, 2], "cell_id": [5, 5, 6], "lon": [120.1, 120.2, 120.3], "lat": 30.0})
TOWERS = read_towers(TABLE)[0]


def records(**columns):
    frame = pd.DataFrame(columns).assign(timestamp="2024-03-04 08:00")
    return frame.assign(user_id=[f"u{row}" for row in range(len(frame))])


def test_one_cell_id_under_two_lacs_is_two_cells():
    frame, ledger = read_records(records(area=["2", "01", " 2"], ci=[5.0, 5.0, 6.0]), towers=TOWERS)
    assert list(frame["lon"]) == list(TOWERS["lon"][frame["tower"]]) == [120.2, 120.1, 120.3]
    assert (ledger.join_rate, ledger.join_key) == (1, ["lac", "cell_id"])


def test_keys_as_spreadsheets_respell_them():
    towers, _ = read_towers(TABLE.assign(cell_id=["1001", "1E3", "22002"]))
    frame, _ = read_records(records(cell_id=["1,001", "１００１", "1e3", "2.2002E+04", "22\u00a0002"]), towers=towers)
    assert list(frame["lon"]) == [120.1, 120.1, 120.2, 120.3, 120.3]


def test_part_of_the_key_is_enough_only_where_it_names_one_site():
    assert list(read_records(records(cell_id=[6]), towers=TOWERS)[0]["lon"]) == [120.3]
    with pytest.raises(InputError, match=r"cell_id=5 matches towers far apart.*\(lac\)"):
        read_records(records(cell_id=[6, 5]), towers=TOWERS)


def test_a_key_listed_twice():
    conflicting, ledger = read_towers(TABLE.drop(columns="lac"))
    assert ledger.notes == ["1 keys are listed at places far apart; no record may use them"]
    assert list(read_records(records(cell_id=[6]), towers=conflicting)[0]["lon"]) == [120.3]
    with pytest.raises(InputError, match="cell_id=5 matches towers far apart; remove the wrong tower"):
        read_records(records(cell_id=[6, 5]), towers=conflicting)
    towers, ledger = read_towers(pd.concat([TABLE.assign(lon=TABLE["lon"] + 1e-4), TABLE]))
    pd.testing.assert_frame_equal(towers, TOWERS)
    assert (ledger.rows_in, ledger.rows_kept) == (6, 3)


def test_towers_read_back_unchanged():
    pd.testing.assert_frame_equal(read_towers(TOWERS)[0], TOWERS)


def test_unknown_cells_are_counted_with_examples():
    frame, ledger = read_records(records(lac=[1, 1, 1, 9, 9, 1], cell_id=[5, 5, 5, 5, 5, 5]), towers=TOWERS)
    assert (len(frame), ledger.people, ledger.join_rate) == (4, 6, 4 / 6)
    assert ledger.unmatched_cells == {"lac=9 cell_id=5": 2}
    assert "66.67% of records joined on lac, cell_id" in ledger.summary()


def test_mostly_unknown_cells_are_an_error():
    with pytest.raises(InputError, match="not in the tower table, such as lac='9' cell_id='5'"):
        read_records(records(lac=[9, 9, 1], cell_id=5), towers=TOWERS)


def test_records_with_their_own_positions_need_no_towers():
    for towers in (None, TOWERS):
        frame, ledger = read_records(records(lon=[120.5], lat=[30.5]), towers=towers)
        assert (list(frame), ledger.join_rate) == (["user_id", "timestamp", "lon", "lat"], None)
    with pytest.raises(InputError, match="--towers"):
        read_records(records(cell_id=[5]))


def test_one_set_of_column_options_serves_both_tables():
    options = ReadOptions(columns={"cell_id": "antenna", "lon": "easting"})
    towers, _ = read_towers(TABLE.rename(columns={"lon": "easting"}), options)
    assert list(read_records(records(antenna=[6]), options, towers)[0]["lon"]) == [120.3]


CELLS = pd.DataFrame({"radio": "LTE", "mcc": 440, "mnc": 1, "lac": [10000, 4096] * 20, "cell_id": range(1, 41)})
CELL_LON = 139 + np.arange(40) / 50


def spelled(*, without=(), **formats):
    written = {part: [form.format(**cell) for cell in CELLS.to_dict("records")] for part, form in formats.items()}
    return CELLS.assign(**written).drop(columns=list(without))


OTHER_PARTS = ("radio", "mcc", "mnc", "lac")
SPELLINGS = {
    "generation": spelled(radio="4g"),
    "0x": spelled(lac="{lac:#x}", cell_id="{cell_id:#06x}"),
    "hexadecimal": spelled(lac="{lac:04X}", cell_id="{cell_id:04x}"),
    "only the id in hexadecimal": spelled(cell_id="{cell_id:X}"),
    "thousands points": spelled(lac="{lac:,}").replace(",", ".", regex=True),
    "floats": spelled(lac="{lac:.3f}", cell_id="{cell_id:.3f}"),
    "lac-ci": spelled(cell_id="{lac}-{cell_id}", without=OTHER_PARTS),
    "whole key": spelled(cell_id="{mcc}_{mnc:02}_{lac}_{cell_id:05}", without=OTHER_PARTS),
    "mcc-mnc-eci": spelled(cell_id="{mcc}-{mnc}-{cell_id}", without=OTHER_PARTS),
    "joined hexadecimal": spelled(cell_id="{lac:X}:{cell_id:X}", without=OTHER_PARTS),
    "run together": spelled(cell_id="{mcc}{mnc:02}{lac:05}{cell_id:05}", without=OTHER_PARTS),
    "run together in hexadecimal": spelled(cell_id="{mcc}{mnc:02}{lac:04X}{cell_id:04X}", without=OTHER_PARTS),
}


@pytest.mark.parametrize("other", SPELLINGS.values(), ids=SPELLINGS)
def test_either_table_may_spell_the_key_its_own_way(other):
    for of_records, of_towers in ((other, CELLS), (CELLS, other), (other, other)):
        towers, _ = read_towers(of_towers.assign(lon=CELL_LON, lat=35))
        frame, _ = read_records(of_records.assign(user_id=range(100, 140), timestamp="2024-03-04 08:00"), towers=towers)
        assert list(frame["lon"]) == list(CELL_LON)


def test_a_wrong_radio_is_blamed_even_beside_a_joined_key():
    towers, _ = read_towers(CELLS.assign(lon=CELL_LON, lat=35))
    with pytest.raises(InputError, match="cell_id matches but radio differs"):
        read_records(records(radio="GSM", cell_id=SPELLINGS["lac-ci"]["cell_id"]), towers=towers)


def test_a_small_first_file_does_not_settle_the_spelling(tmp_path):
    rows = SPELLINGS["only the id in hexadecimal"].assign(user_id=range(100, 140), timestamp="2024-03-04 08:00")
    rows[15:16].to_csv(tmp_path / "a.csv")  # 0x10, which is also a cell's decimal id
    rows[16:].to_csv(tmp_path / "b.csv")
    towers, _ = read_towers(CELLS.assign(lon=CELL_LON, lat=35))
    assert list(read_records(tmp_path, towers=towers)[0]["lon"]) == list(CELL_LON[15:])


def test_a_handsets_tac_is_no_area_code():
    frame, ledger = read_records(records(cell_id=[6, 6], tac=[35000001, 86000002]), towers=TOWERS)
    assert (len(frame), ledger.join_key) == (2, ["cell_id"])
    assert list(read_records(records(cell_id=[5], lac=[2], tac=[35000001]), towers=TOWERS)[0]["lon"]) == [120.2]
    assert list(read_records(records(cell_id=[5], tac=[2]), towers=TOWERS)[0]["lon"]) == [120.2]


def test_a_failed_join_names_the_part_that_differs():
    with pytest.raises(InputError, match=r"cell_id matches but lac differs .*'77'.* --column lac=$"):
        read_records(records(lac=[77], cell_id=[6]), towers=TOWERS)
    with pytest.raises(InputError, match=r"cell_id differs \(the records have 'X6', the towers '5' and '6'\)"):
        read_records(records(lac=[2], cell_id=["x6"]), towers=TOWERS)


def test_the_two_tables_may_name_the_cell_differently():
    table = pd.DataFrame({"antenna_id": [1, 2], "tower_id": [2, 1], "lon": [120.1, 120.2], "lat": 30})
    for columns, lon in [
        ({"cell_id": "caller_antenna"}, 120.1),
        ({"records.cell_id": "caller_antenna", "towers.cell_id": "tower_id"}, 120.2),
    ]:
        towers, _ = read_towers(table, options := ReadOptions(columns=columns))
        assert list(read_records(records(caller_antenna=[1]), options, towers)[0]["lon"]) == [lon]
    with pytest.raises(InputError, match=r"--column towers\.cell_id=tower_id"):
        read_records(records(tower_id=[1]), towers=read_towers(table.rename(columns={"antenna_id": "ci"}))[0])


@pytest.mark.parametrize("timezone", [None, "Asia/Tokyo"])
def test_a_cell_is_where_it_stood_on_the_day(timezone):
    dates = {"valid_from": ["2020-01-01", "2023-01-01", "2023-06-01"], "valid_to": ["2022-12-31", "2023-06-01", None]}
    towers, _ = read_towers(pd.DataFrame({"cell_id": 1, "lon": [120.1, 120.2, 120.3], "lat": 30, **dates}))
    times = ["2022-12-31 23:00", "2023-01-01 01:00", "2023-06-01 08:00", "2019-01-01 08:00"]
    frame, ledger = read_records(records(cell_id=[1] * 4).assign(timestamp=times), ReadOptions(timezone), towers)
    assert list(frame["lon"]) == [120.1, 120.2, 120.3]
    assert ledger.dropped == {"cell not in service at that time": 1}


def test_antennas_keep_their_direction_unless_a_key_has_several():
    angles = {"Azimuth (deg)": [360, -1, 120, 240, -30], "beamwidth": [65, 0, 65, 65, "omni"]}
    towers, _ = read_towers(pd.DataFrame({"cell_id": [1, 2, 3, 3, 4], "lon": 120, "lat": 30, **angles}))
    np.testing.assert_equal(towers["azimuth"].to_numpy(), [0, np.nan, np.nan, 330])
    np.testing.assert_equal(towers["beam_width"].to_numpy(), [65, np.nan, 65, np.nan])
