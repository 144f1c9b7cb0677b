"""Workbooks, archives, tracks and the other forms in which people's tools save the same table."""

import datetime
import gzip
import zipfile

import geopandas
import numpy as np
import openpyxl
import pandas as pd
import pytest
import shapely

from hierembed.data.visits import check_input
from hierembed.io import limits
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import write_table
from hierembed.io.readers import read_fixes, read_visits

HEADER = "user_id,timestamp,lat,lon\n"
ROWS = ["7,2024-03-04 00:00:00,-33.45,-70.66\n", "7,2024-03-04 08:15:00,35.6,139.7\n"]
CLEAN = HEADER + "".join(ROWS)
TIMES = [datetime.datetime(2024, 3, 4), datetime.datetime(2024, 3, 4, 8, 15)]
LON, LAT = [-70.66, 139.7], [-33.45, 35.6]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        (path := tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return name

    return save


def assert_clean(source, **options):
    frame, ledger = read_fixes(source, ReadOptions(**options))
    assert list(frame["user_id"].cat.categories) == ["7"]
    assert list(frame["timestamp"].dt.tz_localize(None)) == TIMES
    np.testing.assert_allclose(frame[["lon", "lat"]].T, [LON, LAT], atol=1e-6)
    return ledger


def zipped(name, members):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED) as archive:
        for member, content in members.items():
            archive.writestr(member, content)
    return name


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save("a.xlsx")
    return "a.xlsx"


def test_every_sheet_of_a_workbook_that_holds_the_table():
    first = [["March export"], [], ["user_id", "time", "lat", "lon"], [7, TIMES[0], LAT[0], LON[0]], ["Total", None, 1]]
    second = [["user", "date", "time", "lat", "lon"], ["7", TIMES[1].date(), TIMES[1].time(), LAT[1], LON[1]]]
    ledger = assert_clean(workbook(about=[["made in March"]], first=first, second=second))
    assert ledger.notes[0] == "sheets without the needed columns were skipped: 'about'"
    with pytest.raises(InputError, match="rounded"):
        read_fixes(workbook(long_ids=[first[2], [4.600012345678901e17, TIMES[0], 1, 1]]))


def test_an_id_that_looks_like_a_marker_survives_our_own_csv():
    write_table(with_times(time=TIMES).assign(user_id=["-", "NA"]), "a.csv")
    assert list(read_fixes("a.csv")[0]["user_id"]) == ["-", "NA"]


def test_excels_unicode_text(saved):
    assert_clean(saved(CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"), "a.txt"))


def test_a_licence_is_passed_over_but_not_data_with_a_like_name(saved, tmp_path):
    saved(CLEAN, "data/license_plates.csv")
    saved("Terms of use", "data/LICENSE-ODbL.txt")
    assert_clean(tmp_path / "data")


def test_a_folder_reads_its_archives_and_names_what_it_skips(saved, tmp_path):
    saved(HEADER, "data/march.csv")
    saved(CLEAN, "data/may.dat")
    second = pd.DataFrame({"user_id": [7], "timestamp": TIMES[1], "lon": LON[1], "lat": LAT[1]}).to_parquet()
    members = {"x/a.csv.gz": gzip.compress((HEADER + ROWS[0]).encode()), "x/b.parquet": second, "x/c.pdf": "?"}
    zipped("april.zip", members | {"__MACOSX/x/._a.csv": "?"})
    (tmp_path / "april.zip").rename(tmp_path / "data/april.zip")
    assert assert_clean("data").notes[0].startswith("skipped may.dat, april.zip/x/c.pdf;")


def test_linked_folders_are_read_once(saved, tmp_path):
    saved(CLEAN, "elsewhere/a.csv")
    (tmp_path / "data").mkdir()
    (tmp_path / "data/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "data/loop").symlink_to(tmp_path / "data")
    assert assert_clean("data").rows_in == 2


def test_a_shapefile_in_a_zips_subfolder(tmp_path):
    layer = geopandas.GeoDataFrame({"user_id": 7, "time": map(str, TIMES)}, geometry=shapely.points(LON, LAT), crs=4326)
    layer.to_crs(3857).to_file("a.shp")
    assert not assert_clean(zipped("a.zip", {f"x/{p.name}": p.read_bytes() for p in tmp_path.iterdir()})).notes


def test_every_layer_of_a_geopackage_that_holds_the_table_is_read():
    fixes = geopandas.GeoDataFrame({"user_id": 7, "time": map(str, TIMES)}, geometry=shapely.points(LON, LAT), crs=4326)
    for name, layer in {"shops": fixes[["geometry"]], "march": fixes[:1], "april": fixes[1:]}.items():
        layer.to_file("a.gpkg", layer=name)
    assert "layers without the needed columns were skipped: 'shops'" in assert_clean("a.gpkg").notes


def test_a_shapefile_that_is_cut_short_is_refused(tmp_path):
    fixes = geopandas.GeoDataFrame({"user_id": 7, "time": map(str, TIMES)}, geometry=shapely.points(LON, LAT), crs=4326)
    fixes.to_file("a.shp")
    (tmp_path / "a.shp").write_bytes((tmp_path / "a.shp").read_bytes()[:-20])
    with pytest.raises(InputError, match=r"a\.shp is cut short"):
        read_fixes("a.shp")


def test_gpx_tracks_are_named_by_their_file(saved):
    points = [
        f'<trkpt lat="{y}" lon="{x}"><time>{t.isoformat()}Z</time></trkpt>'
        for x, y, t in zip(LON, LAT, TIMES, strict=True)
    ]
    points.append('<trkpt lat="1" lon="1"><time>2024-03-04T09:00:00Z</time><fix>none</fix></trkpt>')
    track = f'<?xml version="1.0"?><gpx version="1.1"><trk><trkseg>{"".join(points)}</trkseg></trk></gpx>'
    assert_clean(saved(track, "all/ann/7.gpx"), timezone="UTC")
    saved(gzip.compress(track.encode()), "all/bob/7.gpx.gz")
    with pytest.raises(InputError, match=r"same name.*--user-from folder"):
        read_fixes("all", ReadOptions(timezone="UTC"))
    assert set(read_fixes("all", ReadOptions(timezone="UTC", user_from="folder"))[0]["user_id"]) == {"ann", "bob"}


def test_a_file_for_each_person(saved):
    content = gzip.compress(CLEAN.replace("\n7,", "\n").removeprefix("user_id,").encode())
    with pytest.raises(InputError, match="--user-from file"):
        read_fixes(saved(content, "7.csv.gz"))
    assert_clean("7.csv.gz", user_from="file")
    assert_clean(saved(content, "7/monday.csv.gz"), user_from="folder")


@pytest.mark.parametrize(
    "write",
    [shapely.to_wkt, lambda points: shapely.to_wkb(shapely.set_srid(points, 4326), hex=True, include_srid=True)],
)
def test_points_in_one_column(write):
    pd.DataFrame({"user_id": 7, "time": TIMES, "geom": write(shapely.points(LON, LAT))}).to_csv("a.csv")
    assert assert_clean("a.csv").columns["lon"] == "geom"


def test_projected_coordinates_need_their_system():
    metres = geopandas.GeoSeries(shapely.points(LON, LAT), crs=4326).to_crs(3857)
    frame = pd.DataFrame({"user_id": 7, "time": TIMES, "x": metres.x, "y": metres.y})
    for unknown in (frame, frame.round({"x": 0, "y": 0})):
        with pytest.raises(InputError, match="--crs"):
            read_fixes(unknown)
    assert_clean(frame, crs="EPSG:3857")
    for signs in (",.", ".,", " ,"):
        spelled = frame[["x", "y"]].map(
            lambda value, signs=signs: f"{value:,.3f}".translate(str.maketrans(",.", signs))
        )
        assert_clean(frame.assign(**spelled), crs="EPSG:3857")
    assert_clean(frame.assign(lon=LON, lat=LAT), crs="EPSG:3857")
    with pytest.raises(InputError, match="no coordinate system"):
        read_fixes(frame, ReadOptions(crs="metres"))


SAME_TABLE = {
    "hemisphere columns": "user,time,lat,N/S,lon,E/W\n7,{0},33.45,S,70.66,W\n7,{1},35.6,N,139.7,E",
    "other hemisphere names": "user,time,ok,lat,lon,a,b\n7,{0},N,33.45,70.66,south,west\n7,{1},N,35.6,139.7,north,east",
    "one hemisphere column": "user,time,lat,lat_hem,lon\n7,{0},33.45,S,-70.66\n7,{1},35.6,N,139.7",
    "hemisphere first": "user,time,lat,lon\n7,{0},S33.45,w 70.66\n7,{1},N35.6,E139.7",
    "null ids": CLEAN * 4
    + "NULL,{0},1,1\n#N/A,{0},1,1\nunknown,{0},1,1\nNA,{0},1,1\n00000000-0000-0000-0000-000000000000,{0},1,1",
    "total under the time": "time,user,lat,lon\n{0},7,-33.45,-70.66\n{1},7,35.6,139.7\nTotal,14,,",
    "units": CLEAN.replace("\n", "\n(text),(local),deg,deg\n", 1),
    "padded ids": CLEAN.replace("\n7,", "\n7\0\0,", 1),
    "total": CLEAN + "Total,,2.15,69.04",
    "negative accuracy": "user,time,lat,lon,accuracy\n7,{0},-33.45,-70.66,0\n7,{1},35.6,139.7,\n7,{1},1,1,-1",
    "valid flag": "user,time,lat,lon,valid\n7,{0},-33.45,-70.66,SPS\n7,{1},35.6,139.7,\n7,{1},1,1,No fix",
    "NMEA status": "user,time,lat,lon,status\n7,{0},-33.45,-70.66,A\n7,{1},35.6,139.7,A\n7,{1},1,1,V",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_columns_and_rows_that_change_the_meaning(saved, content):
    assert_clean(saved(content.format(*TIMES)))


def with_times(**columns):
    return pd.DataFrame({"user_id": 7, "lon": LON, "lat": LAT, **columns})


SPLIT_TIMES = [
    {"date": "2024-03-04", "hour": ["0:00", "8:15"]},
    {"date": "2024-03-04 00:00:00", "Hour": [0, 8], "minute": [0, 15]},
    {"timestamp": "4 Mar 2024", "hour": ["12:00 AM", "8:15 AM"]},
    {"date": TIMES[0], "time": pd.to_timedelta([0, 495], "min")},
    {"date": 20240304, "time": [0, 81500]},
    {"date": 45355, "hour": ["0:00", "8:15"]},
    {"date": "20240304", "time": ["0000", "0815"]},
    {"date": "2024/3/4", "time": [0, 0.34375]},
    {"year": 2024, "month": 3, "day": 4, "hour": [0, 8], "min": [0, 15]},
    {"time": ["2024-03-04 0000", "20240304 8:15"]},
    {"timestamp": TIMES, "hour": [0, 8], "date": "2024-03-04"},
]


@pytest.mark.parametrize("columns", SPLIT_TIMES, ids=str)
def test_times_in_several_columns_or_without_separators(columns):
    assert_clean(frame := with_times(**columns))
    frame.assign(blob=b"\xff", nested=[[1], [2]]).to_parquet("a.parquet")
    assert_clean("a.parquet")
    if not isinstance(columns.get("time"), pd.TimedeltaIndex):
        frame.to_csv("a.csv", index=False)
        assert_clean("a.csv")


def test_compact_dates_and_hours():
    frame, _ = read_fixes(with_times(time=[2024030400, 2024030408]), ReadOptions(timezone="UTC"))
    assert list(frame["timestamp"].dt.strftime("%F %H")) == ["2024-03-04 00", "2024-03-04 08"]
    assert_clean(with_times(date=40324, time=["000000.00", "081500.00"]), date_order="dmy")
    assert_clean(with_times(date=3042024, time=[0, 815]), date_order="mdy")
    assert_clean(with_times(time=["04032024 0000", "040324 081500"]), date_order="dmy")


def test_hours_with_a_fraction():
    assert list(read_fixes(with_times(date=20240304, hour=[8.25, 8.75]))[0]["timestamp"].dt.minute) == [15, 45]
    with pytest.raises(InputError, match="could be 08:25"):
        read_fixes(with_times(date=20240304, hour=[8.25, 17.56]))


def test_the_whole_column_settles_what_a_small_number_means(saved):
    saved("user,date,time,lat,lon\n7,20240304,15,1,1\n", "all/a.csv")
    saved("user,date,time,lat,lon\n7,20240304,81500,1,1\n", "all/b.csv")
    assert list(read_fixes("all")[0]["timestamp"].dt.strftime("%T")) == ["00:00:15", "08:15:00"]
    for step, end in ((1, 48), (10, 1440), (600, 86_400)):  # slots, minutes and seconds of the day
        with pytest.raises(InputError, match="not hours, hhmm or hhmmss"):
            read_fixes(pd.DataFrame({"user": 7, "date": 20240304, "time": range(0, end, step), "lon": 1, "lat": 1}))


def test_dates_are_not_taken_as_midnight_beside_an_unknown_clock():
    frame = with_times(date="2024-03-04", Uhrzeit=["00:00", "08:15"])
    with pytest.raises(InputError, match="--column hour=Uhrzeit"):
        read_fixes(frame)
    with pytest.raises(InputError, match="--column hour=start_hour"):
        read_fixes(with_times(date="2024-03-04", start_hour=[0, 8]))
    assert_clean(frame, columns={"hour": "Uhrzeit"})
    assert set(read_fixes(frame, ReadOptions(columns={"hour": ""}))[0]["timestamp"]) == {TIMES[0]}


def test_a_visit_may_have_its_own_end_date():
    days = {"start_date": "2024-03-04", "start_time": "22:00", "end_date": "2024-03-05", "end_time": "07:00"}
    visits, _ = read_visits(with_times(**days))
    assert set(visits["finished_at"] - visits["started_at"]) == {pd.Timedelta(hours=9)}


@pytest.mark.parametrize(
    ("name", "hours"), [("utc_timestamp", 0), ("Time (GMT)", 0), ("dateTimeUTC", 0), ("time [UTC-03:30]", -3.5)]
)
def test_a_column_whose_name_gives_its_zone(name, hours):
    frame = with_times(**{name: pd.to_datetime(TIMES) + pd.Timedelta(hours=hours - 9)})
    assert_clean(frame, timezone="Asia/Tokyo")
    assert_clean(with_times(**{name: TIMES}), timezone="Asia/Tokyo", source_timezone="Asia/Tokyo")
    if not hours:
        with pytest.raises(InputError, match="--timezone"):
            read_fixes(frame)


def test_a_column_that_says_utc_and_a_logger_with_two_clocks():
    in_utc = pd.to_datetime(TIMES) - pd.Timedelta(hours=9)
    assert_clean(with_times(time=in_utc, timezone="UTC"), timezone="Asia/Tokyo")
    both = {
        "UTC DATE": in_utc.date,
        "UTC TIME": in_utc.time,
        "LOCAL DATE": "2024-03-04",
        "LOCAL TIME": ["0:00", "8:15"],
    }
    with pytest.raises(InputError, match="'UTC DATE' and 'LOCAL DATE' could each be date"):
        read_fixes(with_times(**both), ReadOptions(columns={"timestamp": "LOCAL TIME"}))
    for clock in ("UTC", "LOCAL"):
        columns = {"timestamp": f"{clock} TIME", "date": f"{clock} DATE"}
        assert_clean(with_times(**both), columns=columns, timezone="Asia/Tokyo")


def test_a_small_archive_of_endless_repeats_is_refused_unread(saved, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1_000_000)
    saved(gzip.compress(HEADER.encode()) + gzip.compress(ROWS[0].encode() * 100_000) * 20, "a.csv.gz")
    with pytest.raises(InputError, match="about 2,000,001 rows, so nearly all must be repeats"):
        check_input("a.csv.gz")
