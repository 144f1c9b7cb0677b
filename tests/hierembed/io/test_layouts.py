"""Public data sets' layouts, filled with made-up rows."""

import gzip
from dataclasses import replace

import pandas as pd
import pytest

from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.readers import read_fixes, read_records, read_towers, read_visits

NEW_YORK = ReadOptions(timezone="America/New_York")


def test_geolife(tmp_path):
    top = "Geolife trajectory\r\nWGS 84\r\nAltitude is in Feet\r\nReserved 3\r\n0,2,255,My Track,0,0,2,8421376\r\n0\r\n"
    for user in ("000", "010"):
        (tmp_path / user / "Trajectory").mkdir(parents=True)
        (tmp_path / user / "Trajectory/1.plt").write_bytes(
            f"{top}39.9,116.3,0,100,39814.125,2009-01-01,03:00:00\r\n".encode()
        )
        (tmp_path / user / "labels.txt").write_text("Start Time\tEnd Time\tTransportation Mode\n")
    fixes, _ = read_fixes(tmp_path, ReadOptions(timezone="Asia/Shanghai"))
    time = pd.Timestamp("2009-01-01 11:00", tz="Asia/Shanghai")
    assert fixes.to_numpy().tolist() == [["000", time, 116.3, 39.9], ["010", time, 116.3, 39.9]]
    with pytest.raises(InputError, match="--timezone"):
        read_fixes(tmp_path)


@pytest.mark.parametrize("options", [ReadOptions(), NEW_YORK, ReadOptions(layout="foursquare")])
def test_foursquare(tmp_path, options):
    rows = [
        "1\tv1\tc1\tCafé\t40.7\t-74.0\t-240\tTue Apr 03 18:00:00 +0000 2012",
        '1\tv2\tc2\t"Bar\t40.8\t-73.9\t-300\tMon Dec 03 18:00:00 +0000 2012',
    ]
    (tmp_path / "checkins.txt").write_bytes("\r\n".join(rows).encode("latin-1"))
    header = "userId,venueId,venueCategoryId,venueCategory,latitude,longitude,timezoneOffset,utcTimestamp"
    pd.DataFrame([row.split("\t") for row in rows], columns=header.split(",")).to_csv(
        tmp_path / "copy.csv", index=False
    )
    for name in ["checkins.txt"] if options.layout else ["checkins.txt", "copy.csv"]:
        visits, _ = read_visits(tmp_path / name, replace(options, keep=["place_id", "category"]))
        assert list(visits["started_at"].dt.hour) == [14, 13]
        assert visits[["lon", "place_id", "category"]].to_numpy().tolist() == [
            [-74, "v1", "Café"],
            [-73.9, "v2", '"Bar'],
        ]


def test_gowalla_and_brightkite(tmp_path):
    rows = "5\t2010-10-19T23:00:00Z\t40.7\t-74.0\tab12\n5\t2010-10-18T22:00:00Z\t40.8\t-73.9\t7\n"
    rows += "5\t2010-10-17T22:00:00Z\t0.0\t0.0\t0\n"
    path = tmp_path / "checkins.txt.gz"
    path.write_bytes(gzip.compress(rows.encode()))
    visits, _ = read_visits(path, NEW_YORK)
    assert (list(visits["started_at"].dt.hour), list(visits["lat"])) == ([18, 19], [40.8, 40.7])
    path.write_bytes(gzip.compress(("6\t\t\t\t\n" + rows).encode()))
    assert len(read_visits(path, ReadOptions(timezone="UTC", layout="brightkite"))[0]) == 2


def test_vendor_gps(tmp_path):
    day = pd.DataFrame(
        {"device_id": "d", "latitude": 40.7, "longitude": -74.0, "horizontal_accuracy": [5, 2_000, None]}
    )
    for folder in ("date=2024-03-04", "date=2024-03-05"):
        (tmp_path / folder).mkdir()
    day.assign(timestamp=1709553600000 + day.index).to_parquet(tmp_path / "date=2024-03-04/part-0.snappy.parquet")
    day.assign(timestamp=1709640000 + day.index).to_csv(tmp_path / "date=2024-03-05/part-0.gz", index=False)
    fixes, ledger = read_fixes(tmp_path, NEW_YORK)
    assert list(fixes["timestamp"].dt.strftime("%d %H")) == ["04 07", "04 07", "05 07", "05 07"]
    assert ledger.dropped == {"reported accuracy too poor": 2}
    assert len(read_fixes(tmp_path, ReadOptions(timezone="UTC", max_accuracy_m=5_000))[0]) == 6


@pytest.mark.parametrize(
    "header", ["radio,mcc,net,area,cell,unit,lon,lat,range,samples,changeable,created,updated,averageSignal\n", ""]
)
def test_opencellid(tmp_path, header):
    cells = ["LTE,460,0,1,5,,120.1,30.1", "LTE,460,1,1,5,,120.2,30.2", "GSM,460,0,1,5,,120.3,30.3"]
    (tmp_path / "460.csv").write_text(header + "".join(f"{cell},1000,3,1,1500000000,1600000000,0\n" for cell in cells))
    towers, _ = read_towers(tmp_path / "460.csv")
    key = {"radio": ["lte", "lte", "gsm"], "mcc": 460, "mnc": ["00", "01", "00"], "lac": 1, "ci": 5}
    records = pd.DataFrame({"user_id": list("abc"), "timestamp": "2024-03-04 08:00"} | key)
    assert list(read_records(records, towers=towers)[0]["lon"]) == [120.1, 120.2, 120.3]
