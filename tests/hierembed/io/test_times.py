from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.io import formats
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_fixes


def read(values, **options):
    """The times in the order given, and the ledger."""
    users = [f"{row:04}" for row in range(len(values))]
    frame = pd.DataFrame({"user_id": users, "timestamp": values, "lon": 139.0, "lat": 35.0})
    fixes, ledger = read_fixes(frame, ReadOptions(**options))
    return list(fixes["timestamp"]), ledger


MOMENT = pd.Timestamp("2024-03-14 20:15", tz="Asia/Tokyo")
EPOCH = int(MOMENT.timestamp())
WALL_CLOCK = {
    "2024-03-14 20:15:00": "year-month-day",
    "2024-03-14T20:15": "year-month-day",
    "2024/3/14 20:15": "year-month-day",
    "2024.03.14 8:15:00 pm": "year-month-day",
    "2024年3月14日 20時15分": "year-month-day",
    "２０２４-03-14 20:15:00.000000000": "year-month-day",
    "14/03/2024 20:15": "day/month/year",
    "14.03.2024, 20:15": "day/month/year",
    "3/14/2024 8:15 PM": "month/day/year",
    "14 Mar 2024 20:15": "month names",
    "March 14, 2024 8:15 PM": "month names",
    "20240314201500": "YYYYMMDDhhmmss",
    20240314201500: "YYYYMMDDhhmmss",
    202403142015: "YYYYMMDDhhmm",
    "20240314T201500": "YYYYMMDD hhmmss",
    45365.84375: "spreadsheet day numbers",
}
INSTANTS = {
    "2024-03-14T11:15:00Z": "year-month-day",
    "2024-03-14 16:45:00+05:30": "year-month-day",
    "2024/3/14 7:15 -0400": "year-month-day",
    "2024-03-14 11:15:00 UTC": "year-month-day",
    "Thu Mar 14 11:15:00 +0000 2024": "month names",
    "Thu, 14 Mar 2024 11:15:00 GMT": "month names",
    EPOCH: "epoch seconds",
    f"{EPOCH}.0": "epoch seconds",
    EPOCH * 10**3: "epoch milliseconds",
    str(EPOCH * 10**6): "epoch microseconds",
    str(EPOCH * 10**9): "epoch nanoseconds",
    MOMENT.tz_convert("UTC"): "typed times",
}


@pytest.mark.parametrize(("value", "reading"), (WALL_CLOCK | INSTANTS).items(), ids=str)
def test_every_spelling_is_the_same_instant_and_is_reported(value, reading):
    (time,), ledger = read([value], timezone="Asia/Tokyo")
    assert (time, time.hour) == (MOMENT, 20)
    assert ledger.time_readings[0].startswith(f"{reading} ")


def test_spellings_may_be_mixed_in_one_column():
    values = [str(value) for value in WALL_CLOCK | INSTANTS if value not in ("3/14/2024 8:15 PM", 45365.84375)]
    assert read(values, timezone="Asia/Tokyo")[0] == [MOMENT] * len(values)


def test_no_zone_gives_naive_wall_clock_times():
    assert read(["2024-03-14 20:15"])[0] == [MOMENT.tz_localize(None)]


@pytest.mark.parametrize("value", INSTANTS, ids=str)
def test_instants_need_a_zone(value):
    with pytest.raises(InputError, match="--timezone"):
        read([value])


def test_typed_times_in_a_named_zone_bring_it():
    (time,), ledger = read([MOMENT])
    assert (time.hour, ledger.timezone) == (20, "Asia/Tokyo")


def test_source_timezone():
    assert read(["2024-03-14 11:15"], timezone="Asia/Tokyo", source_timezone="UTC")[0] == [MOMENT]
    with pytest.raises(InputError, match="--timezone"):
        read(["2024-03-14 11:15"], source_timezone="UTC")


def test_repeated_and_skipped_hours_do_not_abort():
    times, ledger = read(["2024-11-03 01:30", "2024-03-10 02:30", "2024-11-03 02:30"], timezone="America/New_York")
    assert [time.strftime("%H:%M%z") for time in times] == ["01:30-0400", "03:30-0400", "02:30-0500"]
    assert sum(ledger.repaired.values()) == 2


def test_offsets_that_change_with_the_clocks():
    times, _ = read(["2024-11-03T01:30:00-04:00", "2024-11-03T01:30:00-05:00"], timezone="America/New_York")
    assert [time.hour for time in times] == [1, 1]
    assert times[1] - times[0] == pd.Timedelta("1h")


@pytest.mark.parametrize("zone", ["America/Sao_Paulo", "Australia/Lord_Howe", "Asia/Kathmandu"])
def test_a_year_of_wall_clock_times_agrees_with_zoneinfo(zone):
    naive = pd.date_range("2017-01-01", "2018-01-01", freq="53min")
    expected = [time.replace(tzinfo=ZoneInfo(zone)).astimezone(UTC) for time in naive.to_pydatetime()]
    assert [time.tz_convert(UTC) for time in read(naive, timezone=zone)[0]] == expected


@given(
    st.lists(st.datetimes(datetime(1981, 1, 1), datetime(2098, 1, 1)), min_size=1, max_size=5),
    st.sampled_from(["%Y/%m/%d %H:%M:%S.%f", "%d/%m/%Y %I:%M:%S.%f %p", "%d %b %Y %H:%M:%S,%f"]),
)
def test_written_times_read_back(times, pattern):
    assert read([time.strftime(pattern) for time in times], date_order="dmy")[0] == times


def test_unsettled_day_and_month_need_the_option():
    values = ["03/04/2024 08:00", "05/04/2024 08:00"]
    with pytest.raises(InputError, match=r"03/04/2024.*--date-order"):
        read(values)
    assert read(values, date_order="dmy")[0][0].month == 4
    assert read(values, date_order="mdy")[0][0].month == 3


def test_a_much_later_date_settles_the_order(monkeypatch):
    monkeypatch.setattr(formats, "BATCH_ROWS", 2)
    assert read(["03/04/2024 08:00"] * 6 + ["13/04/2024 08:00"])[0][0].month == 4
    with pytest.raises(InputError, match="can only be mdy, not dmy"):
        read(["13/04/2024 08:00"] * 6 + ["04/13/2024 08:00"])


def test_two_digit_years_need_the_option():
    with pytest.raises(InputError, match=r"two-digit year.*--date-order"):
        read(["24/03/14 20:15"])
    assert read(["24/03/14 20:15"], date_order="ymd")[0] == [MOMENT.tz_localize(None)]


def test_dates_alone_are_reported():
    times, ledger = read(["2024-03-14"])
    assert times == [pd.Timestamp("2024-03-14")]
    assert "no time of day" in ledger.summary()


def test_impossible_and_placeholder_times_are_dropped():
    bad = ["2024-02-30 08:00", "2024-03-04 25:00", "1970-01-01 00:00:00", "9999-12-31 00:00", "0", "", None]
    times, ledger = read(bad + ["2024-02-29 08:00"] * 8)
    assert (len(times), ledger.rows_dropped) == (8, 7)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.71041E+12"] * 2, "rounded by a spreadsheet"),
        ([1, 2, 3], "unreadable.*timestamp='1'"),
        (["08:15:00"], "unreadable"),
        (["2024-03-14 20:15 CST"], "unreadable"),
        (pd.to_datetime([EPOCH]), "outside 1971"),
    ],
)
def test_times_that_cannot_be_trusted_are_refused(values, message):
    with pytest.raises(InputError, match=message):
        read(values, timezone="UTC")
