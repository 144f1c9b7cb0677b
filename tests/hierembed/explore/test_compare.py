import json
import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import ttest_ind

from hierembed import PlaceEmbedder
from hierembed.explore.compare import LAND_USE_SCORES, compare_runs, summarise_runs
from tests.made_up_runs import hierembed, refusal, write_run

STORED = Path(__file__).parents[2] / "stored/version_1"
DATA = {"people": 9, "train_sequences": 20, "train_targets": 1234, "places": 50, "regions": {}}
LOSSES = {"nonhier": [4.3, 4.5, 4.45, 4.2], "hier": [4.0, 4.1, 4.2]}


def write_study(run, macro_f1, block_m=2_000):
    predictors = {"embedding": macro_f1, "majority": 0.05}
    scores = [
        {"split": split, "predictor": name, **dict.fromkeys(LAND_USE_SCORES, score)}
        for split in ("blocked", "random")
        for name, score in predictors.items()
    ]
    classes = [{"label": "Forest", "places": 30, "areas": 12}]
    (run / "landuse").mkdir()
    summary = {
        "format_version": 1,
        "splits": {"block_m": block_m},
        "scores": scores,
        "classes": classes,
        "fingerprint": 0,
    }
    (run / "landuse/land_use.json").write_text(json.dumps(summary))


@pytest.fixture
def sweep(tmp_path):
    for method, losses in LOSSES.items():
        for seed, loss in enumerate(losses):
            folder = tmp_path / "sweep" / f"{method}{seed}"
            write_run(folder, overrides=[f"seed={seed}"], method=method, seed=seed, test_loss=loss, simulated=True)
            write_study(folder, macro_f1=5 - loss)
    return tmp_path / "sweep"


def test_means_and_t_tests_match_scipy(sweep):
    comparison = compare_runs([sweep, sweep / "hier0"])
    table = comparison.next_place.set_index("method")
    assert list(table.index) == ["hier", "nonhier", "(counting)", "(popularity)"]
    assert table.runs["hier"] == 3
    assert table.loss["nonhier"] == pytest.approx(np.mean(LOSSES["nonhier"]))
    assert table.loss_std["nonhier"] == pytest.approx(np.std(LOSSES["nonhier"], ddof=1))
    expected = pytest.approx(ttest_ind(*LOSSES.values(), equal_var=False).pvalue)
    assert table.p["hier"] == expected
    assert table.p.isna().sum() == 3
    land_use = comparison.land_use.set_index(["split", "method"])
    assert land_use.p["blocked", "hier"] == expected
    assert land_use.macro_f1["blocked", "hier"] == pytest.approx(0.9)
    assert not comparison.notes


def test_command_prints_and_saves_four_tables(sweep):
    output = hierembed("compare", sweep, "-o", sweep.parent / "表").output
    for text in (
        "Table 1",
        "1,234",
        "town (simulated)",
        "4.1000 ± 0.1000",
        "12 (30)",
        "Table 4a",
        "Table 4b",
        "(majority)",
    ):
        assert text in output
    assert pd.read_csv(sweep.parent / "表/table2_next_place.csv").loss[0] == pytest.approx(4.1)
    assert "4.1000 ± 0.1000" in summarise_runs(sorted(sweep.glob("hier*")))


def test_different_experiments_are_never_averaged(sweep):
    other_data = {"people": 5, "train_sequences": 5, "train_targets": 7, "places": 3, "regions": {}}
    write_run(sweep / "rate", overrides=["lr=0.1", "seed=7"], seed=7, simulated=True)
    write_run(sweep / "real", overrides=["city.visits='data/a.csv'"], evaluated_on="val", test_loss=None)
    write_run(sweep / "more", overrides=["city.visits=b.csv"], evaluated_on="val", test_loss=None, data=other_data)
    write_study(write_run(sweep / "again", method="nonhier", seed=3, simulated=True), 0.5, block_m=500)
    (sweep / "killed/.hydra").mkdir(parents=True)
    comparison = compare_runs(sweep)
    table = comparison.next_place.set_index(["city", "method"]).dropna(subset="runs")
    assert table.runs.to_dict() == {
        ("town (simulated)", "hier"): 3,
        ("town (simulated)", "hier lr=0.1"): 1,
        ("town (simulated)", "nonhier"): 4,
        ("town (validation) [a.csv]", "hier"): 1,
        ("town (validation) [b.csv]", "hier"): 1,
    }
    assert table.loss["town (validation) [a.csv]", "hier"] == 4.5
    for note in (
        "unfinished: 1",
        "newer run: 1",
        "lack 3 of 10 runs",
        "other labels or splits than their city's first: 1",
    ):
        assert note in comparison.text()


@pytest.mark.parametrize(
    "other",
    [
        {"data": DATA | {"digest": "b"}},
        {"data": DATA, "targets": 81},
        {"data": DATA, "baselines": {"counting": {"acc_at_1": 0.3}}},
    ],
    ids=["digest", "count", "baselines"],
)
def test_runs_whose_data_differ_only_in_test_rows_are_neither_dropped_nor_pooled(tmp_path, other):
    first = {"data": DATA | {"digest": "a"} if "digest" in other["data"] else DATA}
    for name, seed, metrics in (("a0", 0, first), ("a1", 1, first), ("b0", 0, other), ("b2", 2, other)):
        write_run(tmp_path / name, overrides=[f"city.visits={name}/visits.csv"], seed=seed, **metrics)
    table = compare_runs(tmp_path).next_place.dropna(subset="runs")
    assert table.runs.tolist() == [2, 2]
    assert all(city in summarise_runs([tmp_path]) for city in table.city)


def test_the_summary_of_a_sweep_names_the_runs_that_it_leaves_out(tmp_path):
    runs = [write_run(tmp_path / name) for name in ("old", "new")]
    os.utime(runs[0] / "metrics.json", (0, 0))
    assert f"as a newer run: 1 ({runs[0]})" in summarise_runs(runs)


def test_a_part_is_named_by_its_kind_and_by_what_differs_within_that_kind(tmp_path):
    encoders = [{"_target_": "a.GRU", "layers": 1}, *({"_target_": "a.Big", "layers": 2, "heads": n} for n in (4, 8))]
    for number, encoder in enumerate(encoders):
        run = write_run(tmp_path / str(number), overrides=["encoder=any", "force=true"][: number + 1])
        (run / "model.json").write_text(json.dumps({"method": {"name": "hier"}, "encoder": encoder}))
    names = set(compare_runs(tmp_path).next_place.dropna(subset="runs").method)
    assert names == {"hier encoder=a.GRU", "hier encoder=a.Big encoder.heads=4", "hier encoder=a.Big encoder.heads=8"}


def test_runs_saved_from_python_are_told_apart_by_their_models(tmp_path):
    for name, seed, width, overrides in (("a", 0, 64, []), ("b", 0, 32, []), ("c", 1, 32, ["method.width=32"])):
        run = write_run(tmp_path / name, overrides=overrides, seed=seed)
        (run / "model.json").write_text(json.dumps({"method": {"name": "hier", "width": width}}))
    runs = compare_runs(tmp_path).next_place.set_index("method").runs.dropna()
    assert runs.to_dict() == {"hier method.width=64": 1, "hier method.width=32": 2}


def test_another_tool_is_scored_on_the_runs_own_targets(tmp_path):
    run, visits = STORED / "hier", STORED / "simulated_visits.csv"
    answers, table = PlaceEmbedder.load(run).answers(visits, as_trained=True)
    truth = answers.per_visit(table)[["user_id", "timestamp", "lon", "lat"]]
    truth[::2].assign(rank=2).to_csv(tmp_path / "tool.csv", index=False)
    output = hierembed("compare", run, "--visits", visits, "--predictions", tmp_path / "tool.csv").output
    row = next(line for line in output.splitlines() if "tool.csv)" in line).split()
    assert [float(figure) for figure in row[-5:-3]] == pytest.approx([0, len(truth[::2]) / len(truth)], abs=1e-3)
    assert f"answers {len(truth[::2])} of {len(truth)} targets" in output
    assert "give one run" in hierembed("compare", run, "--visits", visits).output


def test_folders_without_usable_runs_say_so(tmp_path):
    assert "no such folder" in refusal("compare", tmp_path / "absent")
    assert "no finished run" in refusal("compare", tmp_path)
    (write_run(tmp_path / "cut") / "metrics.json").write_text('{"method": "hi')
    assert "damaged" in refusal("compare", tmp_path)
