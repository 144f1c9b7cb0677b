"""Untidy tables give the clean table's result, or one line that names the cause."""

import gzip

import geopandas
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.data.visits import load_visits
from hierembed.io import delimited, limits, sources
from hierembed.io.coordinates import distance_m, from_wgs84
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import write_table
from hierembed.io.readers import read_fixes, read_table, read_visits

HEADER = "user_id,timestamp,lat,lon\n"
ROWS = "007,2024-03-04 08:15:00,35.5,139.25\n007,2024-03-04 09:00:00,-35.625,-139.5\n7,2024-03-04 08:00:00,36,140\n"
CLEAN = HEADER + ROWS
EXPECTED = pd.DataFrame(
    {
        "user_id": pd.Categorical(["007", "007", "7"]),
        "timestamp": pd.to_datetime(["2024-03-04 08:15", "2024-03-04 09:00", "2024-03-04 08:00"]).as_unit("us"),
        "lon": [139.25, -139.5, 140],
        "lat": [35.5, -35.625, 36],
    }
)


@pytest.fixture
def saved(tmp_path):
    def save(content, name="fixes.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


def assert_clean(source, **options):
    frame, ledger = read_fixes(source, ReadOptions(**options))
    pd.testing.assert_frame_equal(frame, EXPECTED)
    assert ledger.rows_kept == 3
    return ledger


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


SAME_TABLE = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(" ", "T").replace(",", " "),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(CLEAN, lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "empty rows": "\n" + CLEAN.replace("\n", "\n\n,,,\n  \n"),
    "title": "GPS export, March\nTime zone: local; user time\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "case and spaces": " User ID ,Time Stamp,LAT (deg),Ｌｏｎ\n" + ROWS,
    "space after separator": CLEAN.replace(",", ", "),
    "space before quotes": each_line(CLEAN, lambda line: '"' + line.replace(",", '", "') + '"'),
    "column order": each_line(CLEAN, lambda line: ",".join(line.split(",")[::-1])),
    "usual names": "uid,datetime,latitude,lng\n" + ROWS,
    "trackintel names": "user_id,tracked_at,latitude,longitude\n" + ROWS,
    "Japanese names": "ユーザーID,日時,緯度,経度\n" + ROWS,
    "date and time apart": "user_id,date,time,lat,lon\n" + ROWS.replace(" ", ","),
    "separator ends rows": HEADER + ROWS.replace("\n", ",\n"),
    "separator ends header": HEADER.replace("\n", ",\n") + ROWS,
    "line break in a note": "note," + HEADER + each_line(ROWS, lambda line: '"two\nlines",' + line),
    "no final newline": CLEAN.rstrip(),
    "reversed rows": HEADER + "".join(ROWS.splitlines(keepends=True)[::-1]),
    "duplicates": CLEAN + ROWS,
    "files joined end to end": CLEAN + CLEAN,
    "hemispheres": CLEAN.replace("-35.625,-139.5", "35.625° S,139.5W").replace("35.5", "35.5N"),
    "typographic minus": CLEAN.replace(",-", ",−"),
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_untidy_file_reads_as_the_clean_one(saved, content):
    assert_clean(saved(content))


def test_gzip_parquet_and_awkward_paths(saved, tmp_path):
    assert_clean(saved(gzip.compress(CLEAN.encode()), "福岡 [1]/trips (1).CSV.GZ"))
    EXPECTED.to_parquet(tmp_path / "fixes.parquet")
    assert_clean(tmp_path / "fixes.parquet")


def test_one_person_across_files_by_folder_glob_and_list(saved, tmp_path):
    first, second, third = ROWS.splitlines(keepends=True)
    paths = [saved(HEADER + second, "day=1/a.csv"), saved((HEADER + third + first).replace(",", ";"), "day=2/b.csv")]
    saved(HEADER, "day=3/c.csv")
    for stray in ("_SUCCESS", ".hidden.csv", "README.txt", "notes.md"):
        saved("not a table", stray)
    assert assert_clean(tmp_path).notes == [
        "skipped notes.md; to read such a file, give its own path or a pattern",
        "1 of the files had no rows",
    ]
    assert_clean(str(tmp_path / "day=*" / "*.csv"))
    assert assert_clean([*paths, paths[0]]).rows_in == 3


def test_user_named_by_a_partition_folder(tmp_path):
    EXPECTED.to_parquet(tmp_path, partition_cols=["user_id"])
    assert_clean(tmp_path)


def test_frames_of_every_kind_are_read_and_left_unchanged(tmp_path):
    points = geopandas.points_from_xy(EXPECTED["lon"], EXPECTED["lat"], crs=4326)
    features = geopandas.GeoDataFrame(EXPECTED[["user_id", "timestamp"]].astype({"user_id": str}), geometry=points)
    for frame in (EXPECTED.astype(object), EXPECTED.astype(str), EXPECTED.set_index("user_id"), features.to_crs(3857)):
        before = frame.copy()
        assert_clean(frame)
        pd.testing.assert_frame_equal(frame, before)
    features.to_file(tmp_path / "fixes.gpkg")
    features.to_parquet(tmp_path / "fixes.parquet")
    assert_clean(tmp_path / "fixes.gpkg")
    assert_clean(tmp_path / "fixes.parquet")


@pytest.mark.parametrize(
    ("ids", "expected"),
    [
        ([7.0, 8.0, 123456789012345.0], ["123456789012345", "7", "8"]),
        ([2**63 - 1, 2**63 - 2, 1], ["1", str(2**63 - 2), str(2**63 - 1)]),
        (["007", 7, "NA"], ["007", "7", "NA"]),
    ],
)
def test_ids_keep_their_digits(ids, expected):
    assert list(read_fixes(EXPECTED.assign(user_id=ids))[0]["user_id"]) == expected


def test_late_values_are_not_retyped(saved, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 2**18)
    rows = "".join(f"7,{1709540100 + second},35,139\n" for second in range(100_001))
    frame, _ = read_fixes(saved(HEADER + rows + "007,1709540100,35.7,139\n"), ReadOptions(timezone="UTC"))
    assert frame["user_id"].value_counts().to_dict() == {"7": 100_001, "007": 1}
    assert frame["lat"].iloc[0] == 35.7


def test_an_option_maps_any_name_and_settles_rivals(saved):
    assert_clean(saved("who,when,north,lon\n" + ROWS), columns={"user_id": "WHO", "timestamp": "when", "lat": "north"})
    rivals = saved("uid," + HEADER + each_line(ROWS, lambda line: "x," + line))
    with pytest.raises(InputError, match=r"'uid' and 'user_id' could each be user_id.*--column"):
        read_fixes(rivals)
    assert_clean(rivals, columns={"user_id": "user_id"})
    with pytest.raises(InputError, match="no column 'typo'"):
        read_fixes(rivals, ReadOptions(columns={"user_id": "typo"}))


@pytest.mark.parametrize("encoding", ["cp932", "utf-16-le"])
def test_other_encodings_need_the_option(saved, encoding):
    path = saved(("place," + HEADER + each_line(ROWS, lambda line: "福岡," + line)).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_fixes(path)
    assert_clean(path, encoding=encoding)


@pytest.mark.parametrize("row", ["é,2024-03-04 08:00,1,1\n", "é,ragged\n"])
def test_a_late_byte_that_is_not_utf8_names_the_option(saved, capfd, row):
    with pytest.raises(InputError, match="--encoding"):
        read_fixes(saved((CLEAN + ROWS * 5_000 + row).encode("latin-1")))
    assert capfd.readouterr().err == ""


def test_bad_rows_are_counted_by_reason_and_their_people_are_known(saved):
    bad = [
        "a,2024-03-04 10:00,,139",
        "a,2024-03-04 10:00,n/a,139",
        "b,2024-03-04 10:00,400,139",
        "b,2024-03-04 10:00,35,181",
    ]
    bad += [
        "c,2024-03-04 10:00,0,0",
        "c,2024-03-04 10:01,0.0,0.0",
        "d,soon,35,139",
        ",2024-03-04 10:00,35,139",
        "e,1",
        ",,,",
    ]
    frame, ledger = read_fixes(saved(CLEAN + ROWS * 3 + "\n".join(bad)))
    assert ledger.dropped == {
        "exact duplicate": 9,
        "coordinate blank or unreadable": 2,
        "coordinate out of range": 2,
        "at 0,0": 2,
        "time blank, unreadable or outside 1971-2099": 1,
        "no user id": 1,
        "wrong number of fields": 1,
        "empty row": 1,
    }
    assert (ledger.rows_in, ledger.rows_kept, len(frame), ledger.people) == (22, 3, 3, 6)
    assert list(frame["user_id"].cat.categories) == ["007", "7", "a", "b", "c", "d"]
    assert ledger.extent == [-139.5, -35.625, 140, 36]
    assert (ledger.first_time, ledger.last_time) == ("2024-03-04 08:00:00", "2024-03-04 09:00:00")
    assert Ledger.from_dict(ledger.to_dict()) == ledger
    assert "22 in, 3 kept, 19 dropped" in ledger.summary()


REFUSED = {
    "empty": ("", "no rows"),
    "header only": (HEADER, "no rows"),
    "only empty rows": (HEADER + ",,,\n", "no rows"),
    "missing column": (CLEAN.replace("lat", "height"), "no lat column among .*'height'.*--column lat=NAME"),
    "no header": (ROWS, "no user_id column"),
    "swapped": ("user_id,timestamp,lon,lat\n" + ROWS, "swapped"),
    "swapped within range": (HEADER + "a,2024-03-04 10:00,-74.0,40.7\n", "swapped"),
    "rounded ids": (CLEAN.replace("007", "4.60001E+14"), "rounded, which merges people"),
    "mostly zeros": (CLEAN + "a,2024-03-04 10:00,0,0\n" * 4, r"most rows are unusable \(4 of 7\). 4: at 0,0"),
    "projected": (HEADER + "a,2024-03-04 10:00,3950000,388000\n", "out of range.*degrees"),
    "unquoted decimal commas": (CLEAN.replace(".", ","), "wrong number of fields"),
    "open quote": (CLEAN + '"' + ROWS, "quote is never closed"),
    "open quote in the last column": (
        HEADER.replace("\n", ",note\n")
        + ROWS.replace("\n", ',"cut\n', 1).replace("5\n", "5,\n").replace("0\n", "0,\n"),
        "quote is never closed",
    ),
    "endless row": (CLEAN + "x" * 9_000_000, "longer than 4 MB"),
    "gzip by another name": (gzip.compress(CLEAN.encode()), r"\.gz"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_unusable_file_gets_one_line_with_its_name(saved, content, message):
    with pytest.raises(InputError, match=message) as raised:
        read_fixes(saved(content))
    assert "fixes.csv" in str(raised.value)
    assert "\n" not in str(raised.value)


def test_missing_damaged_and_foreign_files(saved, tmp_path):
    cases = {
        tmp_path / "absent.csv": "no such file",
        saved(gzip.compress(CLEAN.encode())[:-20], "cut.csv.gz"): "cut short",
        saved(EXPECTED.to_parquet()[:-20], "cut.parquet"): "cut short",
        saved("PK", "book.xlsx"): "cannot be read as a workbook",
        saved("PK", "cut.zip"): "cut short",
        saved("<gpx><trk>", "cut.gpx"): "cut.gpx",
        saved("7z", "all.7z"): "as CSV or Parquet",
        saved("", "empty/notes.md").parent: "holds no CSV",
    }
    for path, message in cases.items():
        with pytest.raises(InputError, match=message):
            read_fixes(path)
    with pytest.raises(InputError, match="DataFrame"):
        read_fixes(np.zeros((3, 4)))


def test_one_swapped_file_among_many_is_named(saved, tmp_path):
    saved(CLEAN + ROWS * 50, "a.csv")
    saved("user_id,timestamp,lon,lat\n" + ROWS * 4, "b.csv")
    with pytest.raises(InputError, match=r"b\.csv: latitude and longitude look swapped"):
        read_fixes(tmp_path)


def test_naming_the_latitude_vouches_for_antarctica():
    frame, _ = read_fixes(EXPECTED.assign(lon=39.6, lat=-69.0), ReadOptions(columns={"lat": "lat"}))
    assert set(frame["lat"]) == {-69}


def test_float_ids_too_long_to_be_exact_are_refused():
    with pytest.raises(InputError, match="rounded"):
        read_fixes(EXPECTED.assign(user_id=1.234e17))


def test_limits_on_size(saved, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    monkeypatch.setattr(sources, "MAX_FILES", 1)
    with pytest.raises(InputError, match="more than 5 rows"):  # too close for the estimate to settle
        read_fixes(saved(CLEAN + ROWS.rstrip()))
    saved(CLEAN, "more.csv")
    with pytest.raises(InputError, match="2 files, above the limit"):
        read_fixes(tmp_path)


@pytest.mark.parametrize("name", ["a.csv", "a.csv.gz", "a.parquet"])
def test_input_far_past_the_limit_is_refused_unread(tmp_path, monkeypatch, name):
    rows = np.arange(10_000)
    fixes = pd.DataFrame({"user_id": rows % 97, "timestamp": 1709540100 + rows, "lat": np.sin(rows), "lon": 139})
    write_table(fixes, tmp_path / name)
    for copy in range(39):
        (tmp_path / f"{copy}{name}").hardlink_to(tmp_path / name)
    monkeypatch.setattr(delimited, "MAX_ROW_BYTES", 2**18)
    assert 250_000 < sources.Input.resolve(tmp_path).estimated_rows() < 440_000
    monkeypatch.setattr(limits, "MAX_ROWS", 200_000)
    monkeypatch.setattr(sources.Input, "batches", lambda *_: pytest.fail("read"))
    for read in (read_fixes, load_visits, lambda source: read_table(source, {"lon": ["lon"]})):
        with pytest.raises(InputError, match=r"about [\d,]+ rows, above the limit"):
            read(tmp_path)


def test_one_person_however_a_file_spells_the_id(saved):
    ids = {"a.csv": ["12", "é"], "b.csv": ["12.0", "0.0"], "c.csv": ["e\u0301", "7.0"]}
    paths = [saved(HEADER + "".join(f"{one},2024-03-04,35,139\n" for one in ids[name]), name) for name in ids]
    assert list(read_fixes(paths)[0]["user_id"]) == ["0", "12", "7.0", "é"]


def test_gcj02_is_converted():
    true = pd.DataFrame({"user_id": ["a"], "timestamp": "2024-03-04 08:00", "lon": 120.15, "lat": 30.27})
    lon, lat = from_wgs84(true["lon"], true["lat"], "gcj02")
    frame, _ = read_fixes(true.assign(lon=lon, lat=lat), ReadOptions(datum="gcj02"))
    assert distance_m(frame["lon"], frame["lat"], 120.15, 30.27) < 0.01


def test_visits_keep_end_times_and_splits(saved):
    rows = ["a,2024-03-04 08:00,2024-03-04 09:00,35,139,Ｔrain", "a,2024-03-04 10:00,,35,139,validation"]
    content = "\n".join(
        ["user_id,started_at,finished_at,lat,lon,split", *rows, "a,2024-03-04 11:00,2024-03-04 10:00,35,139,test"]
    )
    frame, ledger = read_visits(saved(content))
    assert list(frame["split"]) == ["train", "val", "test"]
    assert list(frame["finished_at"].isna()) == [False, True, True]
    assert sum(ledger.repaired.values()) == 2
    assert list(read_visits(saved(CLEAN))[0]) == ["user_id", "started_at", "lon", "lat"]
    with pytest.raises(InputError, match="split 'holdout' is not"):
        read_visits(saved(content.replace("test", "holdout")))
    with pytest.raises(InputError, match="only some of the files have finished_at, split"):
        read_visits([saved(content), saved(CLEAN, "plain.csv")])


rows_with_ties = st.lists(
    st.tuples(st.sampled_from(["7", "007", "é"]), st.integers(0, 3), st.integers(1, 3)), min_size=1
)


def as_frame(rows):
    frame = pd.DataFrame(rows, columns=["user_id", "timestamp", "lon"]).assign(lat=1)
    return frame.assign(timestamp=pd.Timestamp("2024-03-04") + pd.to_timedelta(frame["timestamp"], "h"))


def as_rows(frame):
    return list(zip(frame["user_id"], frame.iloc[:, 1].dt.hour, frame["lon"], strict=True))


@given(rows_with_ties)
def test_fixes_do_not_depend_on_row_order_and_visits_keep_it_at_equal_times(rows):
    fixes, ledger = read_fixes(as_frame(rows))
    assert as_rows(fixes) == sorted(set(rows))
    assert ledger.rows_kept == len(fixes)
    assert as_rows(read_visits(as_frame(rows))[0]) == sorted(dict.fromkeys(rows), key=lambda row: row[:2])


def test_any_other_table(saved):
    path = saved("Land use\nメッシュ;Class;Lon\n0050;shop;139,5\n;;\n0051;;\n")
    names = {"code": ["mesh", "メッシュ"], "label": ["class"], "lon": ["lon"], "area": ["area"]}
    frame, ledger = read_table(path, names, optional=("lon", "area"))
    expected = pd.DataFrame({"code": ["0050", "0051"], "label": ["shop", None], "lon": [139.5, np.nan]})
    pd.testing.assert_frame_equal(frame, expected)
    assert (ledger.rows_in, ledger.rows_kept) == (3, 2)
    with pytest.raises(InputError, match="no area column"):
        read_table(path, names)


@pytest.mark.parametrize(
    "options",
    [{"timezone": "Tokyo"}, {"timezone": "../x"}, {"encoding": "x"}, {"columns": {"who": "x"}}, {"datum": "mars"}],
)
def test_bad_options(options):
    with pytest.raises(InputError, match="unknown"):
        ReadOptions(**options)
