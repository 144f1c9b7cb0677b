"""The commands, driven as a user would on a small simulated town."""

import errno
import json
import subprocess
import sys

import click
import geopandas as gpd
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

import commute
from commute.cli import main
from commute.results import aggregates
from hierembed.io.outputs import locked_folder

PEOPLE = 12


def run(*arguments, status=0):
    result = CliRunner().invoke(main, [str(argument) for argument in arguments], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def refused(*arguments):
    (line,) = run(*arguments, status=1).stderr.strip().splitlines()
    return line


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("通勤 (1)") / "demo"
    assert "simulated" in run("demo", "-o", folder, "--people", PEOPLE, "--days", 14).stdout
    return folder


@pytest.fixture(scope="module")
def inputs(demo):
    folder = demo / "personal/input"
    return [folder / "records.parquet", "--towers", folder / "towers.csv", "--roads", folder / "roads.geojson"]


def test_help_loads_nothing_heavy_and_gives_every_default():
    code = "import sys, commute.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "pandas", "torch"} & set(loaded)
    for command in main.commands.values():
        context = click.Context(command, show_default=True)
        for option in (option for option in command.params if isinstance(option, click.Option)):
            assert option.help
            assert option.required or "default" in option.get_help_record(context)[1]


def test_every_public_name_loads():
    assert all(callable(getattr(commute, name)) for name in commute.__all__)


def test_the_demo_is_labelled_and_beats_the_shortest_path(demo):
    scores = json.loads((demo / "personal/scores.json").read_text())
    assert scores["simulated"] is json.loads((demo / "run.json").read_text())["simulated"] is True
    assert scores["f1"] > scores["shortest_f1"]
    assert len(pd.read_csv(demo / "personal/people.csv")) == PEOPLE
    assert not any(b"sim000" in data for path, data in contents(demo).items() if path.parts[0] != "personal")


def test_recover_by_command_equals_python_and_keeps_earlier_results(inputs, tmp_path):
    out = tmp_path / "out"
    run("recover", *inputs, "-o", out, "--method", "shortest")
    earlier = contents(out)
    printed = run("recover", *inputs, "-o", out, "--method", "paper", "--work-hours", "10:30-16", "--min-people", 2)
    assert f"of {PEOPLE} people by the paper method" in printed.stdout
    assert contents(tmp_path / "out.earlier-1") == earlier
    expected = commute.recover_routes(*inputs[::2], method="paper", work_hours=(10.5, 16)).to_frame()
    routes = gpd.read_file(out / "personal/routes.geojson")
    assert routes["user_id"].tolist() == expected["user_id"].tolist()
    assert shapely.equals_exact(routes.geometry.array, expected.geometry.array, 1e-6).all()
    assert (
        "methods differ (shortest and paper)"
        in run("diff", tmp_path / "out.earlier-1", out, "-o", tmp_path / "diff").stdout
    )
    assert len(gpd.read_file(tmp_path / "diff/flow_changes.geojson")) == len(commute.load_results(out).flows)


def test_evaluate_scores_everyone_in_the_truth_and_improves_with_days(demo, tmp_path):
    truth = gpd.read_file(demo / "personal/input/truth.geojson")
    pd.concat([truth, truth.iloc[:1].assign(user_id="never seen")]).to_file(tmp_path / "truth.gpkg")
    options = ["--truth", tmp_path / "truth.gpkg", "--curve-people", 6, "--json", "-o", tmp_path / "scores.csv"]
    summary = json.loads(run("evaluate", demo, *options).stdout)
    direct = commute.score_routes(truth, gpd.read_file(demo / "personal/routes.geojson"))
    assert summary["f1"] == pytest.approx(direct["f1"].sum() / (PEOPLE + 1), abs=2e-3)
    assert summary["truth_not_in_records"] == 1
    assert pd.read_csv(tmp_path / "scores.csv").set_index("user_id")["f1"]["never seen"] == 0
    curve = pd.DataFrame(summary["curve"]).set_index("period")["path_score"]
    assert curve.index.tolist() == ["1 day, average", "1 day, best", "1 week", "2 weeks"]
    assert curve["1 day, average"] < min(curve["1 day, best"], curve["2 weeks"])
    assert "path score" in run("evaluate", demo, "--curve-people", 0).stdout


def test_truth_from_another_place_is_refused(demo, tmp_path):
    truth = gpd.read_file(demo / "personal/input/truth.geojson")
    truth.set_geometry(truth.translate(-3)).to_file(tmp_path / "truth.gpkg")
    assert "near the roads" in refused("evaluate", demo, "--truth", tmp_path / "truth.gpkg")


def test_a_demo_too_large_for_memory_is_refused_at_once(tmp_path):
    assert "at most" in run("demo", "-o", tmp_path / "out", "--people", 100_000, status=1).stderr


def test_results_saved_without_records_can_be_scored_against_truth_only(demo, tmp_path):
    commute.save_results(commute.load_results(demo).recovery, tmp_path)
    assert "F1" in run("evaluate", tmp_path, "--truth", demo / "personal/input/truth.geojson").stdout
    assert "holds no records" in refused("evaluate", tmp_path)


def test_plot_shows_the_person_asked_for(demo, tmp_path):
    run("plot", demo, "--user", "sim00003", "-o", tmp_path / "人.png")
    assert (tmp_path / "人.png").read_bytes().startswith(b"\x89PNG")
    figure = commute.plot_person(demo, "sim00003")
    assert figure.get_suptitle().startswith("Person sim00003: ") and figure.get_suptitle().endswith("(simulated data)")
    assert "with confidence 0." in figure.axes[1].get_title(loc="left") + figure.axes[1].get_title()
    (drawn,) = (line for line in figure.axes[0].lines if line.get_label() == "Route")
    route = gpd.read_file(demo / "personal/routes.geojson").set_index("user_id").geometry["sim00003"]
    assert drawn.get_xydata() == pytest.approx(shapely.get_coordinates(route), abs=1e-6)
    assert "no user '3'" in refused("plot", demo, "--user", "3", "-o", tmp_path / "b.png")
    assert ".svg" in refused("plot", demo, "--user", "sim00003", "-o", tmp_path / "b.docx")


def test_a_published_folder_plots_its_flows_and_nobody(demo, tmp_path):
    assert "No road has enough people" in commute.plot_flows(demo).axes[0].get_xlabel()
    run("publish", demo, "-o", tmp_path / "report", "--min-people", 2)
    run("plot", tmp_path / "report", "-o", tmp_path / "flows.pdf")
    drawn = commute.plot_flows(tmp_path / "report").axes[0].collections[1:]
    assert sum(len(lines.get_paths()) for lines in drawn) == len(commute.load_results(tmp_path / "report").flows) > 0
    assert "aggregates only" in refused("plot", tmp_path / "report", "--user", "sim00003", "-o", tmp_path / "a.png")


def test_suggest_refuses_to_show_one_persons_route_unless_told_to(demo, tmp_path):
    person = commute.load_results(demo).people.query("status == 'ok'").iloc[0]
    ends = [f"--{end}={person[f'{end}_lon']},{person[f'{end}_lat']}" for end in ("home", "work")]
    assert "No route is common to 16" in run("suggest", demo, *ends, "-o", tmp_path / "none.geojson").stdout
    assert gpd.read_file(tmp_path / "none.geojson").empty
    run("suggest", demo, *ends, "--min-people", 1, "-o", tmp_path / "some.geojson")
    assert len(gpd.read_file(tmp_path / "some.geojson"))


def test_check_counts_people_and_finds_swapped_towers(inputs, tmp_path):
    printed = run("check", *inputs).stdout
    assert "has 14 days of records" in printed
    assert "100% of records are on a tower within 1 km" in printed
    towers = pd.read_csv(inputs[2]).rename(columns={"lon": "lat", "lat": "lon"})
    towers.to_csv(tmp_path / "towers.csv", index=False)
    assert "swap" in refused("check", inputs[0], "--towers", tmp_path / "towers.csv", *inputs[3:])


def test_a_run_that_routes_nobody_fails_and_names_the_cause(inputs, tmp_path):
    assert "--min-daily-records" in refused("recover", *inputs, "-o", tmp_path / "out", "--min-daily-records", 9999)
    assert "between --from and --to" in refused("recover", *inputs, "-o", tmp_path / "out", "--from", "2030-01-01")
    assert not (tmp_path / "out").exists()


def test_a_full_disk_or_a_second_job_is_one_line_and_loses_nothing(inputs, tmp_path, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    command = ["recover", *inputs, "-o", tmp_path / "out", "--method", "shortest"]
    run(*command)
    before = contents(tmp_path)
    with locked_folder(tmp_path / "out"):
        assert "in use" in refused(*command)
    monkeypatch.setattr(aggregates, "write_json", full)
    assert "No space left" in refused(*command)
    assert contents(tmp_path) == before
