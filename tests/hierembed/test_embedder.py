import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hierembed
from hierembed import InputError, PlaceEmbedder
from hierembed.cli import main
from tests.made_up import visits_at

QUIET = {"enable_progress_bar": False}


@pytest.fixture(scope="module")
def visits():
    return hierembed.simulate_city(130.4, 33.6, people=60, days=14).visits


@pytest.fixture(scope="module", params=["hierplus", "hier"])
def embedder(request, visits):
    return PlaceEmbedder(request.param, timezone="Asia/Tokyo", max_epochs=6, trainer=QUIET).fit(visits, simulated=True)


@pytest.fixture
def run(embedder, tmp_path):
    embedder.save(tmp_path / "first")
    return shutil.move(tmp_path / "first", tmp_path / "福岡 run")


def test_training_learns(embedder):
    metrics = embedder.metrics
    assert metrics["curves"][-1]["train_loss"] < metrics["curves"][0]["train_loss"]
    if embedder.method.name == "hierplus":
        assert metrics["acc_at_1"] > 3 * metrics["baselines"]["popularity"]["acc_at_1"]


def test_embeddings_have_one_row_a_place(embedder):
    places = embedder.embeddings
    assert list(places) == ["place_id", "lon", "lat", "visits", "visitors", "embedding"]
    assert places.place_id.is_unique
    assert (len(places) > embedder.metrics["data"]["places"]) == (embedder.method.name == "hierplus")
    vectors = np.stack(places.embedding)
    own = vectors[:, :24] if embedder.method.name == "hierplus" else vectors[:, -32:]
    assert vectors.dtype == np.float32 and np.linalg.matrix_rank(own) == own.shape[1]
    if embedder.method.name == "hier":
        assert len(np.unique(vectors[:, :12], axis=0)) == places.place_id.str[:6].nunique()
        assert len(np.unique(vectors[:, 12:32], axis=0)) == places.place_id.str[:8].nunique()


def test_a_saved_run_moves_and_holds_no_pickles(embedder, run, visits):
    loaded = PlaceEmbedder.load(run)
    pd.testing.assert_frame_equal(loaded.predict_next(visits), embedder.predict_next(visits))
    pd.testing.assert_frame_equal(loaded.embeddings, embedder.embeddings)
    assert loaded.evaluate() == embedder.metrics
    assert {file.suffix for file in run.iterdir()} <= {".json", ".parquet", ".npz", ".safetensors"}


def test_a_prediction_depends_on_that_person_alone(embedder, visits):
    together, user = embedder.predict_next(visits), visits.user_id.iloc[500]
    alone = embedder.predict_next(visits[visits.user_id == user].assign(user_id="somebody new"))
    among = together[together.user_id == str(user)]
    assert alone.place_id.tolist() == among.place_id.tolist()
    np.testing.assert_allclose(alone.probability, among.probability, rtol=1e-4)


@pytest.mark.parametrize("length", [1, 5_000])
def test_histories_of_any_length_anywhere(embedder, length):
    history = visits_at({"007": [(-60_000, -3 * (at % 1_200)) for at in range(length)]})
    assert embedder.predict_next(history, 4, kind="visits")[["user_id", "rank"]].to_numpy().tolist() == [
        ["007", at] for at in (1, 2, 3, 4)
    ]


def test_transform_falls_back_on_the_smallest_known_region(embedder):
    places = embedder.embeddings
    known = places.iloc[0]
    around = pd.DataFrame(
        [(known.lon + east / 640, known.lat + north / 960) for east in range(-8, 9) for north in range(-8, 9)],
        columns=["lon", "lat"],
    )
    found = embedder.transform(pd.concat([around, pd.DataFrame({"lon": [-70.0], "lat": [-30.0]})]))
    assert found.level.iloc[-1] == "all" and {"125m", "1km"} <= set(found.level)
    np.testing.assert_array_equal(found[found.place_id == known.place_id].embedding.item(), known.embedding)
    unseen = found[found.level == "1km"].iloc[0]
    siblings = places[places.place_id.str[:8] == unseen.place_id[:8]]
    np.testing.assert_allclose(unseen.embedding, np.stack(siblings.embedding).mean(0), atol=1e-5)
    points = gpd.GeoDataFrame(geometry=gpd.points_from_xy([known.lon], [known.lat]), crs=4326).to_crs(3857)
    assert embedder.transform(points).place_id.item() == known.place_id


def test_evaluate_scores_new_visits_as_training_did(embedder, visits):
    from hierembed.data.protocol import Protocol
    from hierembed.data.sequences import SPLITS
    from hierembed.io.readers import read_visits

    split = Protocol().prepare(read_visits(visits)[0])
    started_at, (lon, lat) = (
        pd.to_datetime(split.local_s, unit="s"),
        (split.places.lon[split.place], split.places.lat[split.place]),
    )
    again = pd.DataFrame({"user_id": split.person, "started_at": started_at, "lon": lon, "lat": lat})
    again = again.assign(
        finished_at=started_at + pd.to_timedelta(split.duration_s, "s"), split=np.take(SPLITS, split.split)
    )
    scores = embedder.evaluate(again)
    assert scores["loss"] == pytest.approx(embedder.metrics["test_loss"], rel=1e-4)
    assert scores["acc_at_5"] == embedder.metrics["acc_at_5"]


def test_the_predict_command(run, visits, tmp_path):
    visits.to_csv(tmp_path / "histories.csv", index=False)
    result = CliRunner().invoke(
        main, ["predict", str(run), str(tmp_path / "histories.csv"), "-k", "3", "-o", str(tmp_path / "next.csv")]
    )
    assert result.exit_code == 0 and "simulated" in result.output
    written = pd.read_csv(tmp_path / "next.csv")
    assert list(written) == ["user_id", "rank", "place_id", "lon", "lat", "probability"]
    assert len(written) == 3 * visits.user_id.nunique()


@pytest.mark.parametrize(
    "name", ["model.safetensors", "model.json", "embeddings.parquet", "metrics.json", "place_hours.npz", "run.json"]
)
def test_a_truncated_file_is_named_in_one_line(run, name):
    (run / name).write_bytes((run / name).read_bytes()[:20])
    with pytest.raises(InputError, match=r"damaged|not a finished run"):
        PlaceEmbedder.load(run)


def test_a_run_from_a_later_version_is_refused(run):
    (run / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="newer"):
        PlaceEmbedder.load(run)


@pytest.mark.parametrize(("cells", "cause"), [([(0, 0)] * 9, "nothing to learn"), ([(0, 0), (0, 9)], "too few visits")])
def test_too_little_data_is_said_plainly(cells, cause):
    with pytest.raises(InputError, match=cause):
        PlaceEmbedder(trainer=QUIET).fit(visits_at({"a": cells}))


def test_a_run_that_is_loaded_and_saved_again_keeps_every_file(visits, tmp_path):
    PlaceEmbedder(max_epochs=1, trainer=QUIET).fit(visits).save(tmp_path / "first")
    PlaceEmbedder.load(tmp_path / "first").save(tmp_path / "second")
    first, second = ({path.name: path for path in (tmp_path / name).iterdir()} for name in ("first", "second"))
    assert first.keys() == second.keys()
    assert first["ledger.json"].read_bytes() == second["ledger.json"].read_bytes()


def test_prediction_reads_histories_as_training_did(visits, tmp_path):
    in_utc = visits.assign(
        **{name: visits[name].dt.tz_localize(None) - pd.Timedelta(hours=9) for name in ("started_at", "finished_at")}
    )
    in_utc["lon"] -= 10  # into China, where the datum matters
    options = hierembed.ReadOptions(timezone="Asia/Tokyo", source_timezone="UTC", datum="gcj02")
    PlaceEmbedder(max_epochs=1, trainer=QUIET).fit(in_utc, options).save(tmp_path / "run")
    embedder = PlaceEmbedder.load(tmp_path / "run")
    remembered = embedder.predict_next(in_utc)
    pd.testing.assert_frame_equal(remembered, embedder.predict_next(in_utc, options=options))
    assert not remembered.equals(embedder.predict_next(in_utc, options=hierembed.ReadOptions(datum="wgs84")))
    one_busy_minute = pd.DataFrame({"user_id": "u", "timestamp": pd.date_range("2024-03-04", periods=60, freq="s")})
    embedder.predict_next(one_busy_minute.assign(lon=120.4 + np.arange(60) / 1e4, lat=33.6))
    assert embedder.ledger.table == "visits"


def test_the_evaluate_command(run, embedder, visits, tmp_path):
    visits.to_parquet(tmp_path / "visits.parquet")
    command = ["evaluate", str(run), str(tmp_path / "visits.parquet"), "--as-trained"]
    result = CliRunner().invoke(main, [*command, "--per-visit", str(tmp_path / "each.csv")], catch_exceptions=False)
    assert f"{embedder.metrics['acc_at_5']:.3f}" in result.stdout and "(habit)" in result.stdout
    each = pd.read_csv(tmp_path / "each.csv")
    assert (each["rank"] <= 5).mean() == pytest.approx(embedder.metrics["acc_at_5"])
    assert np.isfinite(each.log_probability).all() and each.is_unseen.any()
    assert -each.log_probability[~each.is_unseen].mean() == pytest.approx(embedder.metrics["test_loss"], rel=1e-4)
    assert json.loads(CliRunner().invoke(main, [*command, "--json"]).stdout)["targets"] == len(each)
