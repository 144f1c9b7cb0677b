import json
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from hierembed.cli.data import COMMANDS
from hierembed.console import CommandGroup


def run(*arguments):
    return CliRunner().invoke(CommandGroup(commands=COMMANDS), arguments, catch_exceptions=False)


@pytest.fixture(autouse=True)
def gps(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [f"=1+1,{1709510400 + 1800 * step},35.5,139.5" for step in range(17)]
    (tmp_path / "gps.csv").write_text("\n".join(["phone,timestamp,lat,lon", *rows, "b,1709510400,0,0"]))


READING = ("gps.csv", "--timezone", "Asia/Tokyo", "--column", "user_id=phone")


@pytest.mark.parametrize("sharding", [(), ("--rows-in-memory", "5", "--jobs", "2")])
def test_stays_writes_its_table_and_ledger(tmp_path, sharding):
    result = run("stays", *READING, "-o", "out/stays.parquet", *sharding)
    assert "18 in, 17 kept, 1 dropped" in result.output
    assert "epoch seconds" in result.output
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["stays.parquet", "stays.parquet.ledger.json"]
    (stay,) = pd.read_parquet("out/stays.parquet").itertuples()
    assert (stay.user_id, stay.started_at.hour, stay.finished_at.hour) == ("=1+1", 9, 17)
    assert json.loads((tmp_path / "out/stays.parquet.ledger.json").read_text())["dropped"] == {"at 0,0": 1}
    assert "Read visits" in run("check", "out/stays.parquet").output


def test_a_second_run_says_where_the_first_went(tmp_path):
    run("stays", *READING, "-o", "stays.csv")
    result = run("stays", *READING, "-o", "stays.csv", "--no-include-last")
    assert "stays.csv.earlier-1" in result.output
    assert "Found 0 stays" in result.output
    assert "'=1+1,2024-03-04 09:00:00+09:00" in (tmp_path / "stays.csv.earlier-1").read_text()


def test_a_run_stopped_before_its_ledger_can_be_repeated(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr("hierembed.io.outputs.write_json", interrupt)
        assert run("stays", *READING).exit_code == 1
    assert "Found 1 stays" in run("stays", *READING).output


def test_check_reports_and_writes_nothing(tmp_path):
    ledger = json.loads(run("check", *READING, "--json").output)
    assert (ledger["table"], ledger["rows_in"], ledger["rows_kept"], ledger["people"]) == ("fixes", 18, 17, 2)
    assert [path.name for path in tmp_path.iterdir()] == ["gps.csv"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("absent.csv",), "no such file"),
        (("gps.csv",), "--column user_id=NAME"),
        (("gps.csv", "--column", "phone"), "ROLE=NAME"),
        (("gps.csv", "--column", "user_id=phone"), "--timezone"),
        ((*READING, "-o", "stays.xlsx"), "cannot tell the format"),
        ((*READING, "-o", "gps.csv/stays.csv"), "cannot write"),
        ((*READING, "--jobs", "0"), "jobs must be"),
    ],
)
def test_bad_input_is_one_line(arguments, message):
    result = run("stays", *arguments)
    assert (result.exit_code, result.output.count("\n")) == (1, 1)
    assert message in result.output


def test_the_commands_load_nothing_heavy_for_help():
    script = "import sys, hierembed.cli.data; sys.exit(bool({'numpy', 'pandas', 'torch'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
