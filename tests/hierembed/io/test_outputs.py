import errno
import os
import subprocess
import sys

import geopandas
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.io.output_kinds import COMPARISON, RUN, STAYS, FileKind, FolderKind, table_kind
from hierembed.io.outputs import (
    PICTURE_SUFFIXES,
    TABLE_SUFFIXES,
    atomic_file,
    atomic_folder,
    check_file,
    claim_file,
    without_outputs,
    write_picture,
    write_table,
)
from hierembed.io.readers import read_fixes

TEXT, TEXTS = FileKind("text", lambda path: True), FolderKind("texts", "*.txt")
FIXES = pd.DataFrame(
    {"user_id": ["a"], "timestamp": pd.Timestamp("2024-03-04 08:00", tz="Asia/Tokyo"), "lon": -1.5, "lat": 2.5}
)


def visible(folder):
    files = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    return {str(path): (folder / path).read_text() for path in files if not any(p.startswith(".") for p in path.parts)}


def test_a_replaced_file_is_kept_unless_it_is_the_same(tmp_path):
    for text in ("one", "two", "two", "three"):
        with atomic_file(tmp_path / "a.txt", TEXT) as partial:
            partial.write_text(text)
    assert visible(tmp_path) == {"a.txt": "three", "a.txt.earlier-1": "one", "a.txt.earlier-2": "two"}


def test_a_failed_write_changes_nothing_and_names_the_users_path(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="No space") as raised, atomic_file(tmp_path / "a.txt", TEXT) as partial:
        partial.write_text("half")
        raise OSError(errno.ENOSPC, "write failed")
    assert raised.value.filename == str(tmp_path / "a.txt")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_folders_earlier_results_move_aside_and_other_files_stay(tmp_path):
    with atomic_folder(tmp_path / "out", TEXTS) as staging:
        (staging / "a.txt").write_text("one")
        (staging / "stale.txt").write_text("one")
    (tmp_path / "out/mine.txt").write_text("mine")
    (tmp_path / "out/report.txt").write_text("of one")
    with atomic_folder(tmp_path / "out", TEXTS, derived=["report.txt"]) as staging:
        (staging / "a.txt").write_text("two")
    earlier = {"out.earlier-1/a.txt": "one", "out.earlier-1/stale.txt": "one", "out.earlier-1/report.txt": "of one"}
    assert visible(tmp_path) == {"out/a.txt": "two", "out/mine.txt": "mine"} | earlier


def test_a_killed_run_shows_nothing_and_does_not_block_the_next(tmp_path):
    script = """
import os, sys
from hierembed.io.outputs import atomic_folder, kinds
with atomic_folder(sys.argv[1], kinds.RUN) as staging:
    (staging / "half.txt").write_text("half")
    os._exit(9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path]).returncode == 9
    assert visible(tmp_path) == {}
    with atomic_folder(tmp_path, TEXTS) as staging:
        (staging / "a.txt").write_text("whole")
    assert visible(tmp_path) == {"a.txt": "whole"}


def test_a_full_disk_names_the_folder(tmp_path):
    with pytest.raises(OSError, match="No space") as raised, atomic_folder(tmp_path, TEXTS):
        raise OSError(errno.ENOSPC, "write failed")
    assert raised.value.filename == str(tmp_path)


def test_two_jobs_in_one_folder(tmp_path):
    with atomic_folder(tmp_path, TEXTS) as staging:
        (staging / "a.txt").write_text("first")
        with pytest.raises(InputError, match="in use by another run"), atomic_folder(tmp_path, TEXTS):
            pass
    assert visible(tmp_path) == {"a.txt": "first"}


def test_a_failed_run_leaves_no_new_folder(tmp_path):
    with pytest.raises(KeyboardInterrupt), atomic_folder(tmp_path / "out", TEXTS):
        raise KeyboardInterrupt
    assert not (tmp_path / "out").exists()


def test_formulas_stay_text_and_numbers_stay_numbers(tmp_path):
    labels = ["=1+1", "+A1", "-2+3", "@SUM(1)", "-5", "</script>", None]
    write_table(pd.DataFrame({"=name": pd.Categorical(labels), "lon": -1.5}), tmp_path / "a.csv")
    cells = ["'=1+1", "'+A1", "'-2+3", "'@SUM(1)", "-5", "</script>", ""]
    assert (tmp_path / "a.csv").read_text().splitlines() == ["'=name,lon", *(f"{cell},-1.5" for cell in cells)]


@given(st.lists(st.text("='+-@1.a\",é", min_size=1, max_size=4), min_size=1, unique=True))
def test_any_id_survives_a_csv(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("ids") / "a.csv"
    write_table(FIXES.loc[[0] * len(ids)].assign(user_id=ids), path)
    assert list(read_fixes(path, ReadOptions(timezone="UTC"))[0]["user_id"]) == sorted(ids)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".CSV.gz", ".tsv", ".geojson", ".gpkg"])
def test_every_format_reads_back(tmp_path, suffix):
    path = tmp_path / f"福岡 1{suffix}"
    write_table(FIXES, path)
    assert read_fixes(path, ReadOptions(timezone="Asia/Tokyo"))[0].to_numpy().tolist() == FIXES.to_numpy().tolist()
    if suffix.startswith(".g"):
        assert geopandas.read_file(path).geometry.x[0] == -1.5


def test_unknown_format(tmp_path):
    with pytest.raises(InputError, match=r"\.parquet"):
        write_table(FIXES, tmp_path / "a.xlsx")


@pytest.fixture
def mode():
    before = os.umask(0o022)
    yield lambda path: path.stat().st_mode & 0o777
    os.umask(before)


def fill(folder, kind, *names, inputs=()):
    with atomic_folder(folder, kind, inputs) as staging:
        for name in names:
            (staging / name).parent.mkdir(exist_ok=True)
            write_table(FIXES, staging / name) if name.endswith(".csv") else (staging / name).touch()


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_table_replaces_only_its_own_kind_and_never_an_input(tmp_path, suffix):
    path, kind = tmp_path / f"a{suffix}", table_kind("fixes", "user_id", "timestamp")
    for frame in (FIXES[:0], FIXES, FIXES.assign(more=1)):
        write_table(frame, path, kind)
    with pytest.raises(InputError, match="is an input"):
        check_file(path, kind, [FIXES, None, [tmp_path / ".." / tmp_path.name / path.name]])
    with pytest.raises(InputError, match="is not stays"):
        check_file(path, STAYS)
    with pytest.raises(InputError, match="is not a table"):
        write_table(FIXES.assign(other=1), path)


@pytest.mark.parametrize("suffix", PICTURE_SUFFIXES)
def test_a_picture_replaces_ours_but_not_the_users_own(tmp_path, suffix):
    ours, theirs = tmp_path / f"ours{suffix}", tmp_path / f"theirs{suffix}"
    for colour in ("red", "blue"):
        (figure := Figure((1, 1))).text(0, 0, "a", color=colour)
        write_picture(figure, ours)
    figure.savefig(theirs)
    with pytest.raises(InputError, match="is not a plot from this command"):
        write_picture(figure, theirs)
    assert {path.name for path in tmp_path.iterdir()} == {ours.name, f"{ours.name}.earlier-1", theirs.name}


def test_a_folder_displaces_no_input_no_other_results_and_nothing_of_the_users(tmp_path):
    fill(tmp_path / "run", RUN, "model.json", "metrics.csv")
    (tmp_path / "metrics.json").write_text("mine")
    before = visible(tmp_path)
    with pytest.raises(InputError, match="another kind"):
        fill(tmp_path / "run", COMPARISON)
    with pytest.raises(InputError, match="is an input"):
        fill(tmp_path / "run", RUN, inputs=[tmp_path / "run/metrics.csv"])
    with pytest.raises(InputError, match="part of the results"):
        write_table(FIXES, tmp_path / "run/metrics.csv")
    for kind, names in ((RUN, []), (TEXTS, ["metrics.json"])):
        with pytest.raises(InputError, match="not written by this command"):
            fill(tmp_path, kind, *names)
    assert visible(tmp_path) == before


def test_personal_files_and_their_earlier_copies_are_the_owners_alone(tmp_path, mode):
    write_table(FIXES, tmp_path / "a.csv")
    (tmp_path / "a.csv").chmod(0o644)  # as the first release left it
    write_table(FIXES.assign(lon=0.0), tmp_path / "a.csv")
    for _ in range(2):
        fill(tmp_path / "run", RUN, "model.json")
    assert {mode(path) for path in tmp_path.rglob("*")} == {0o600, 0o700}


def test_files_to_pass_on_are_ordinary_until_the_user_says_otherwise(tmp_path, mode):
    folder, table = FolderKind("results", "a.csv", personal=False), table_kind("fixes", "lon", personal=False)
    paths = [tmp_path / name for name in ("out", "out/a.csv", "b.csv", "out/personal", "out/personal/c.csv")]
    for expected in ([0o755, 0o644, 0o644, 0o700, 0o600], [0o750, 0o640, 0o640, 0o700, 0o600]):
        fill(tmp_path / "out", folder, "a.csv", "personal/c.csv")
        write_table(FIXES, tmp_path / "b.csv", table)
        assert list(map(mode, paths)) == expected
        for path in paths:
            path.chmod(mode(path) & 0o770)


def test_outputs_inside_an_input_folder_are_not_input(tmp_path):
    for name in ("gps.csv", "stays.csv", "stays.csv.ledger.json", "stays.csv.earlier-1", "next.csv"):
        (tmp_path / name).touch()
    for _ in range(2):
        fill(tmp_path / "run", RUN, "model.json", "inner/a.csv")
    files = [path for path in tmp_path.rglob("*") if path.is_file() and not path.name.startswith(".")]
    with claim_file(tmp_path / "next.csv", TEXT):
        assert without_outputs(files, tmp_path) == without_outputs(files, tmp_path / "**") == [tmp_path / "gps.csv"]
    assert without_outputs([tmp_path / "stays.csv"], tmp_path) == [tmp_path / "stays.csv"]
