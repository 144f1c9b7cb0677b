import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

import hierembed
from hierembed import InputError, PlaceEmbedder
from hierembed.cli import main
from hierembed.evaluation.geo_bleu import geo_bleu_by_day
from hierembed.io.coordinates import distance_m

QUIET = {"enable_progress_bar": False}
SMALL = {"experiment": "forecast", "trainer": QUIET, "max_epochs": 4, "profile": False, "trait_width": 0}


def challenge(days=28, hidden_from=24):
    """Made-up people on the HuMob grid, at work from 9 to 17 on weekdays and otherwise at home."""
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([range(12), range(days), range(48)], names=["uid", "d", "t"]).to_frame(False)
    rows = rows[rng.random(len(rows)) < 0.25]
    at_work = rows.t.between(18, 33) & (rows.d % 7).between(1, 5)
    truth = rows.assign(x=20 + rows.uid * 3 + 40 * at_work, y=50).reset_index(drop=True)
    return truth.assign(**{axis: truth[axis].where(truth.d < hidden_from, 999) for axis in "xy"}), truth


@pytest.fixture(scope="module")
def stays():
    return hierembed.simulate_city(130.4, 33.6, people=20, days=21).visits


@pytest.fixture(scope="module")
def embedder(stays):
    return PlaceEmbedder(timezone="Asia/Tokyo", **SMALL).fit(stays)


def test_the_challenges_files_in_and_its_submission_out(tmp_path):
    given_rows, truth = challenge()
    given_rows.to_csv(tmp_path / "city.csv", index=False)
    PlaceEmbedder(**SMALL).fit(tmp_path / "city.csv", hierembed.ReadOptions(layout="humob")).save(tmp_path / "run")
    paths = [str(tmp_path / name) for name in ("run", "city.csv", "answer.csv")]
    result = CliRunner().invoke(
        main, ["forecast", *paths[:2], "--layout", "humob", "-o", paths[2]], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    said, truth = pd.read_csv(paths[2]), truth[given_rows.x == 999].reset_index(drop=True)
    pd.testing.assert_frame_equal(said.drop(columns="x"), truth.drop(columns="x"))
    assert (said.x == truth.x).mean() > 0.9


def test_stays_at_a_regular_step(embedder, stays):
    table = embedder.forecast(stays, every="2h", days=3)
    assert list(table) == ["user_id", "timestamp", "place_id", "lon", "lat", "probability"]
    assert len(table) == 20 * 36 and table.timestamp.min().tz_localize(None) > stays.started_at.max()
    assert table.probability.between(0, 1, inclusive="right").all()
    by_hour = {hour: rows.groupby("user_id").place_id.first() for hour, rows in table.groupby(table.timestamp.dt.hour)}
    assert (by_hour[2] == by_hour[4]).mean() > 0.9 and (by_hour[2] != by_hour[14]).mean() > 0.5
    scores = embedder.metrics["forecast"]
    assert scores["each_time_alone"]["accuracy"] > scores["usual_place"]["accuracy"] - 0.05


def test_only_the_persons_own_earlier_visits_reach_a_forecast(embedder, stays):
    user, cut = stays.user_id.iloc[0], stays.started_at.min().normalize() + pd.Timedelta(days=15, hours=3)
    times = pd.DataFrame({"user_id": [user], "timestamp": [cut]})
    own = stays[(stays.user_id == user) & (stays.started_at < cut)]
    own = own.assign(finished_at=own.finished_at.clip(upper=cut - pd.Timedelta(seconds=1)))
    pd.testing.assert_frame_equal(embedder.forecast(stays, times), embedder.forecast(own, times), rtol=1e-4)


def test_probabilities_are_those_of_prediction(embedder, stays):
    times = stays.groupby("user_id", as_index=False, observed=True).finished_at.max()
    times = times.assign(timestamp=times.pop("finished_at") + pd.Timedelta(hours=30))
    alone, listed = embedder.forecast(stays, times, whole_days=False), embedder.predict_next(stays, 5, at=times)
    both = alone.merge(listed, on=["user_id", "place_id"])
    assert len(both) == 20 and (both["rank"] == 1).mean() > 0.8
    np.testing.assert_allclose(both.probability_x, both.probability_y, rtol=1e-3)


def test_somebody_with_no_history_still_gets_a_row(embedder, stays):
    times = pd.DataFrame({"user_id": [stays.user_id.iloc[0], "stranger"], "timestamp": "2024-05-01 12:00"})
    assert embedder.forecast(stays, times).place_id.notna().tolist() == [True, True]
    with pytest.raises(InputError, match="name nobody"):
        embedder.forecast(stays, times[1:])


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ({}, "either"),
        ({"every": "5"}, "30min"),
        ({"every": "1h", "days": 0}, "no times"),
        ({"every": "1min", "days": 1e9}, "rows"),
    ],
)
def test_bad_requests_are_named(embedder, stays, asked, cause):
    with pytest.raises(InputError, match=cause):
        embedder.forecast(stays, **asked)


@given(st.lists(st.integers(0, 6), min_size=1, max_size=12))
def test_geo_bleu_is_one_for_the_truth_and_falls_with_distance(cells):
    true_km, day = np.outer(cells, [1, 0, 0]).astype(np.float32), np.array([0, len(cells)])
    assert geo_bleu_by_day(true_km, true_km, day)[0] == pytest.approx(1)
    lengths = min(len(cells), 3)  # a run of n points, each two of the challenge's cells off, counts e^-n
    two_cells_km = distance_m(0, 0, 0, 2 / 240) / 1_000
    assert geo_bleu_by_day(true_km + np.float32([0, two_cells_km, 0]), true_km, day)[0] == pytest.approx(
        np.exp(-(lengths + 1) / 2), rel=1e-3
    )
