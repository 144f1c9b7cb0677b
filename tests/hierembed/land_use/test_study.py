import errno

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score, f1_score

from hierembed.io.coordinates import distance_m
from hierembed.io.outputs import locked_folder
from hierembed.land_use import files, probe, scores
from hierembed.land_use.folds import blocked_folds, random_fold
from hierembed.land_use.options import LandUseOptions
from hierembed.land_use.study import study_land_use
from hierembed.places import mesh
from tests.made_up_runs import atlas_of, hierembed, lattice, places_in, refusal, write_run

CELLS = lattice(side=24)


def patch_class(cells):
    """Three classes in 2 km patches, with no pattern from one patch to the next."""
    return np.random.default_rng(1).integers(0, 3, (6, 6))[*((cells - CELLS[0]) // 16).T]


def labels_of(cells, names=("=1+1", "park", "住宅")):
    codes = mesh.ids_of(mesh.coarsen(cells, 500), 500)
    return pd.DataFrame({"mesh_code": codes, "label": np.array(names)[patch_class(cells)]})


@pytest.fixture(autouse=True)
def few_epochs(monkeypatch):
    monkeypatch.setattr(probe, "EPOCHS", 30)


def scores_of(atlas):
    return study_land_use(atlas, labels_of(CELLS)).scores.set_index(["split", "predictor"])


def test_blocks_expose_an_embedding_that_only_knows_where_it_is():
    def patch_number(cells):
        return np.eye(36)[(cells - CELLS[0]) // 16 @ [6, 1]]

    people = np.arange(len(CELLS))
    position = scores_of(atlas_of(CELLS, people, patch_number))
    meaning = scores_of(atlas_of(CELLS, people, lambda cells: np.eye(3)[patch_class(cells)], 9 * patch_class(CELLS)))
    assert position.macro_f1["random", "embedding"] > 0.9 > 0.5 > position.macro_f1["blocked", "embedding"]
    assert position.macro_f1["random", "nearest_label"] > 0.75 > 0.5 > position.macro_f1["blocked", "nearest_label"]
    assert meaning.macro_f1["blocked", "embedding"] > 0.95
    assert meaning.macro_f1["blocked", "visit_profile"] > 0.9 > 0.5 > position.macro_f1["blocked", "visit_profile"]
    same_splits = (slice(None), ["nearest_label", "majority"])
    pd.testing.assert_frame_equal(position.loc[same_splits, :], meaning.loc[same_splits, :])


def test_rural_scores_cover_the_least_visited_places():
    def telling_unless_rare(cells):
        return np.eye(3)[patch_class(cells)] * (cells[:, 1:] // 4 % 3 > 0)

    visits = np.concatenate([CELLS, CELLS[CELLS[:, 1] // 4 % 3 > 0]])
    scores = scores_of(atlas_of(visits, np.arange(len(visits)), telling_unless_rare)).loc["blocked", "embedding"]
    assert scores.rural_accuracy < 0.5 < 0.7 < scores.accuracy


@given(st.integers(-60_000, 60_000), st.integers(-100_000, 100_000), st.integers(0, 1_200), st.integers(0, 99))
def test_folds_test_every_place_once_and_keep_their_distance(row, column, buffer_m, seed):
    cells = np.array([row, column]) + np.random.default_rng(seed).integers(0, 160, (150, 2))
    folds = blocked_folds(places_in(cells), cells, LandUseOptions(buffer_m=buffer_m, seed=seed))
    lon, lat = mesh.centres(cells)
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(150))
    for fold in folds:
        known = np.concatenate([fold.train, fold.val])
        assert len(set(known)) == len(known)
        assert distance_m(lon[known, None], lat[known, None], lon[fold.test], lat[fold.test]).min() >= buffer_m
        assert not set(mesh.keys_of(cells[known] // 16)) & set(mesh.keys_of(cells[fold.test] // 16))


def test_the_papers_split_is_80_10_10():
    fold = random_fold(1_000, seed=0)
    assert [len(part) for part in (fold.train, fold.val, fold.test)] == [800, 100, 100]
    assert len({*fold.train, *fold.val, *fold.test}) == 1_000


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1))
def test_scores_match_scikit_learn(pairs):
    truth, guess = np.array(pairs).T
    matrix = scores.confusion(truth, guess, 6)
    assert scores.macro_f1(matrix) == pytest.approx(f1_score(truth, guess, average="macro"))
    assert scores.accuracy(matrix) == pytest.approx(accuracy_score(truth, guess))


def test_probe_is_as_good_as_logistic_regression():
    rng = np.random.default_rng(0)
    classes = rng.choice(4, 9_000, p=[0.7, 0.2, 0.05, 0.05])
    features = (50 + 0.01 * (rng.normal(size=(4, 6))[classes] + rng.normal(size=(9_000, 6)))).astype(np.float32)
    train, val, test = np.split(np.arange(9_000), [5_000, 6_000])
    guess = probe.fit_probe(features, classes, train, val).predict(features[test])[0]
    scaled = (features - 50) * 100
    peer = LogisticRegression().fit(scaled[train], classes[train])
    assert np.mean(guess == classes[test]) > peer.score(scaled[test], classes[test]) - 0.015


@pytest.fixture
def run(tmp_path):
    labels_of(CELLS[:-24]).to_csv(tmp_path / "用途 (1).csv", index=False)
    atlas = atlas_of(CELLS, np.arange(len(CELLS)), lambda cells: np.eye(3)[patch_class(cells)], simulated=True)
    return write_run(tmp_path / "福岡 run", atlas)


def test_command_labels_every_place_and_loses_nothing_when_it_fails(run, monkeypatch):
    labels, out = run.parent / "用途 (1).csv", run / "landuse"
    result = hierembed("landuse", run, labels)
    assert "(simulated data): 552 of 576 places in 3 classes" in result.output
    assert result.output.index("Held-out") < result.output.index("random split")
    predictions = pd.read_parquet(out / "predictions.parquet")
    truth = labels_of(mesh.cells_at(predictions.lon, predictions.lat)).label
    assert predictions.predicted.tolist() == truth.tolist()
    assert predictions.label.isna().sum() == predictions.held_out.isna().sum() == 24
    confusion = pd.read_csv(out / "confusion.csv", index_col=0)
    assert confusion.to_numpy().sum() == 552
    assert confusion.index[0] == confusion.columns[0] == "'=1+1"

    def full_disk(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = {path.name: path.read_bytes() for path in out.iterdir()}
    assert before["maps.png"][:4] == before["confusion.png"][:4] == b"\x89PNG"
    monkeypatch.setattr(files, "draw_confusion", full_disk)
    assert "No space left" in refusal("landuse", run, labels)
    with locked_folder(out):
        assert str(out) in refusal("landuse", run, labels)
    assert {path.name: path.read_bytes() for path in out.iterdir()} == before


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (labels_of(CELLS).assign(mesh_code="53393599"), "labels only 0 of the run's 576 places"),
        (labels_of(CELLS, names=("one",) * 3), "2 to 500 classes"),
        (labels_of(lattice(side=5)).assign(label=list("abcde") * 5), "--buffer-m"),
    ],
)
def test_labels_that_allow_no_study_say_why(run, labels, cause):
    labels.to_csv(run / "labels.csv", index=False)
    assert cause in refusal("landuse", run, run / "labels.csv")
    assert not (run / "landuse").exists()
