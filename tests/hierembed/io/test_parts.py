"""Reading and writing a table one part at a time."""

import numpy as np
import pandas as pd
import pytest

from hierembed.data import visits
from hierembed.io.readers import read_visits
from hierembed.io.table_formats import write_parts

ROWS = np.arange(200) % 190
TABLE = pd.DataFrame({"user_id": ROWS % 37, "started_at": pd.Timestamp("2024-03-04") + pd.to_timedelta(ROWS, "h")})
TABLE = TABLE.assign(lon=139 + ROWS / 64, lat=35.5)


@pytest.mark.parametrize("rows_in_a_part", [20, 120])  # split on disk, and in memory
@pytest.mark.parametrize("suffix", [".csv", ".csv.gz", ".parquet", ".geojson"])
def test_parts_hold_whole_people_and_are_written_as_one_table(tmp_path, monkeypatch, rows_in_a_part, suffix):
    monkeypatch.setattr(visits, "_ROWS_IN_A_PART", rows_in_a_part)
    whole, whole_ledger = visits.load_visits(TABLE)
    with visits.visits_in_parts(TABLE) as (parts, ledger):
        frames = list(parts)
    assert len(frames) > 1
    assert sorted(user for frame in frames for user in frame["user_id"].cat.categories) == sorted(set(whole["user_id"]))
    assert ledger == whole_ledger
    write_parts(iter([frames[0][:0], *frames]), tmp_path / f"all{suffix}", suffix)
    pd.testing.assert_frame_equal(read_visits(tmp_path / f"all{suffix}")[0], whole)
