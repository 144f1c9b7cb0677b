import pandas as pd
import pytest

from hierembed.data.visits import load_visits
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.readers import read_times, read_visits
from hierembed.io.shards import split_by_person

CHECK_INS = """user,time,lat,lon,venueId,Rating,mood
b,2024-03-04 09:00,35.6,139.7, v2 ,4,glad
a,2024-03-04 10:00,35.6,139.7,v3,NULL,glad
a,2024-03-04 08:00,35.6,139.7,v1,5,glad
a,2024-03-04 08:00,35.6,139.7,v1,5,sad
a,2024-03-04 08:00,35.6,139.7,007,5,glad
a,never,35.6,139.7,v9,1,glad
"""
KEEP = ReadOptions(keep=("place_id", "rating"))


@pytest.fixture
def check_ins(tmp_path):
    (tmp_path / "v.csv").write_text(CHECK_INS)
    return tmp_path / "v.csv"


def test_kept_columns_follow_their_rows(check_ins):
    visits, ledger = load_visits(check_ins, KEEP)
    assert visits["place_id"].tolist() == ["v1", "007", "v3", "v2"]
    assert visits["place_id"].cat.categories.tolist() == ["007", "v1", "v2", "v3"]
    assert visits["rating"].astype(float).fillna(0).tolist() == [5, 5, 0, 4]
    assert ledger.ignored_columns == ["mood"]
    assert "'mood'" in ledger.summary()


def test_kept_columns_survive_a_split_on_disk(check_ins):
    with split_by_person(check_ins, "visits", KEEP, ShardOptions(rows_in_memory=1)) as shards:
        pd.testing.assert_frame_equal(shards.whole(), read_visits(check_ins, KEEP)[0])


def test_nothing_is_kept_unless_named_and_a_name_must_exist(check_ins):
    assert list(read_visits(check_ins)[0]) == ["user_id", "started_at", "lon", "lat"]
    renamed = ReadOptions(keep=["feeling"], columns={"feeling": "mood"})
    assert set(read_visits(check_ins, renamed)[0]["feeling"]) == {"glad", "sad"}
    with pytest.raises(InputError, match="no session column"):
        read_visits(check_ins, ReadOptions(keep=["session"]))


def test_a_table_with_place_ids_is_never_gps():
    times = pd.date_range("2024-03-04", periods=100, freq="10s")
    frame = pd.DataFrame({"user_id": "a", "timestamp": times, "lon": 139.7, "lat": 35.6, "poi_id": range(100)})
    assert len(load_visits(frame, ReadOptions(keep=["place_id"]))[0]) == 100


def test_place_ids_that_went_through_a_float():
    frame = pd.DataFrame({"user": "a", "time": "2024-03-04 08:00", "lon": 1, "lat": 1, "place_id": ["12.0", None]})
    assert read_visits(frame, ReadOptions(keep=["place_id"]))[0]["place_id"].cat.categories.tolist() == ["12"]
    with pytest.raises(InputError, match="merges places"):
        read_visits(frame.assign(place_id="4.60001E+14"), ReadOptions(keep=["place_id"]))


def test_times_are_read_like_any_others(tmp_path):
    (tmp_path / "t.csv").write_text("uid,time\nb,2024-03-04T00:00Z\nuid,time\na,2024-03-04T01:00Z\n")
    times, _ = read_times(tmp_path / "t.csv", ReadOptions(timezone="Asia/Tokyo"))
    assert list(times) == ["user_id", "timestamp"]
    assert times["timestamp"].dt.hour.tolist() == [10, 9]
