import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.data.visits import check_input, load_visits
from hierembed.io.coordinates import LocalProjection, distance_m
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.stays.detection import detect_stays

START = pd.Timestamp("2024-03-04")
TOKYO = (139.7, 35.7)


def track(minutes, east_m, noise_m=0.0, place=TOKYO, user="a", seed=0):
    minutes = np.asarray(minutes, float)
    x, y = np.random.default_rng(seed).normal(0, noise_m, (2, len(minutes)))
    lon, lat = LocalProjection(*place).to_degrees(x + east_m, y)
    times = START + pd.to_timedelta(np.rint(minutes * 60), "s")
    return pd.DataFrame({"user_id": user, "timestamp": times, "lon": lon, "lat": lat})


def spans(stays):
    minutes = (stays[["started_at", "finished_at"]] - START) / pd.Timedelta("1min")
    return list(minutes.itertuples(index=False, name=None))


def commute(step_min, noise_m, seed=0):
    """Home until 08:00, a half-hour walk of 2.5 km, work until 17:00, the walk back, and home until midnight."""
    minutes = np.arange(0, 1440 + step_min / 2, step_min)
    return track(minutes, np.interp(minutes, [480, 510, 1020, 1050], [0, 2_500, 2_500, 0]), noise_m, seed=seed)


HALF_HOURLY = np.arange(0, 481, 30)


def test_eight_hours_with_a_fix_every_half_hour():
    stays = detect_stays(track(HALF_HOURLY, 0, noise_m=15))
    assert list(stays) == ["user_id", "started_at", "finished_at", "lon", "lat"]
    assert spans(stays) == [(0, 480)]
    assert stays.attrs["ledger"]["rows_kept"] == 17


@pytest.mark.parametrize("row", [1, 8, 15])
@pytest.mark.parametrize("away_m", [300, 5e6])
def test_one_wild_fix_neither_splits_nor_moves_a_stay(row, away_m):
    stays = detect_stays(track(HALF_HOURLY, away_m * (np.arange(17) == row)))
    assert spans(stays) == [(0, 480)]
    assert distance_m(stays["lon"], stays["lat"], *TOKYO) < 0.01


def test_a_burst_of_wild_fixes_is_passed_over_but_an_errand_is_not():
    minutes = np.arange(0, 3601) / 60
    assert spans(detect_stays(track(minutes, 900 * ((minutes > 20) & (minutes < 21))))) == [(0, 60)]
    errand = np.interp(minutes, [20, 25, 30], [0, 900, 0])
    assert len(detect_stays(track(minutes, errand))) == 2


def test_a_lone_fix_elsewhere_in_a_long_silence_is_a_real_absence():
    assert spans(detect_stays(track([0, 30, 300, 600, 630], np.array([0, 0, 5_000, 0, 0])))) == [(0, 30), (600, 630)]


@pytest.mark.parametrize(("step_min", "noise_m"), [(1 / 60, 5), (1 / 60, 40), (1, 20), (5, 40), (30, 30)])
@pytest.mark.parametrize("seed", range(3))
def test_defaults_suit_every_rate(step_min, noise_m, seed):
    stays = detect_stays(commute(step_min, noise_m, seed))
    assert np.allclose(spans(stays), [(0, 480), (510, 1020), (1050, 1440)], atol=max(3, step_min))
    assert distance_m(stays["lon"][0], stays["lat"][0], *TOKYO) < 25


def test_a_real_800_km_jump_keeps_what_follows():
    stays = detect_stays(track(HALF_HOURLY, 8e5 * (HALF_HOURLY > 240)))
    assert spans(stays) == [(0, 240), (270, 480)]
    assert distance_m(stays["lon"][1], stays["lat"][1], *TOKYO) == pytest.approx(8e5)


@pytest.mark.parametrize("rules", ["centre", "trackintel"])
def test_people_anywhere_on_the_globe(rules):
    places = {"a": (180, -17), "b": (-58.4, -34.6), "c": (15.6, 78.2), "d": (0, 51.5), "e": (40, -90), "f": (32.6, 0)}
    east_m = np.array([-40, 40, -40, 40, 200, 200])
    fixes = pd.concat(track(np.arange(6) * 10, east_m, place=place, user=user) for user, place in places.items())
    stays = detect_stays(fixes, rules=rules, include_last=True)
    assert list(stays["user_id"]) == [user for user in places for _ in range(2)]
    assert distance_m(stays["lon"][::2], stays["lat"][::2], *np.transpose(list(places.values()))).max() < 0.01


def test_silences():
    assert detect_stays(track([0, 4 * 365 * 1440], 0)).empty
    assert spans(detect_stays(track([0, 30, 10**6, 10**6 + 30], 0))) == [(0, 30), (10**6, 10**6 + 30)]
    asleep = track([0, 2, 478, 480], 0)
    assert spans(detect_stays(asleep)) == [(0, 480)]
    assert detect_stays(asleep, max_gap_min=60).empty


@pytest.mark.parametrize("step_min", [1 / 60, 30])
def test_back_to_back_stays_and_the_last_are_whole(step_min):
    minutes = np.arange(0, 241, step_min)
    fixes = track(minutes, 160 * (minutes > 119.999), noise_m=5)
    assert np.allclose(spans(detect_stays(fixes)), [(0, 120 - step_min), (120, minutes[-1])])
    assert len(detect_stays(fixes, include_last=False)) == 1


def test_trackintels_rules():
    fixes = track([0, 3, 6, 9, 12, 15, 40, 43, 46], np.array([0, 0, 60, 500, 500, 500, 500, 500, 500]))
    stays = detect_stays(fixes, rules="trackintel")
    assert spans(stays) == [(0, 9)]
    assert distance_m(stays["lon"], stays["lat"], *TOKYO) == pytest.approx(30)
    assert spans(detect_stays(fixes, rules="trackintel", include_last=True)) == [(0, 9), (40, 46)]


@given(st.lists(st.tuples(st.sampled_from([0, 1, 4, 30, 800]), st.sampled_from([0, 60, 120, 190, 900])), min_size=1))
def test_stays_are_long_enough_in_order_and_independent_of_other_people(steps):
    gaps, east_m = np.transpose(steps)
    fixes = track(gaps.cumsum(), east_m)
    stays = detect_stays(fixes)
    bounds = np.reshape(spans(stays), (-1, 2))
    assert (np.diff(bounds.ravel()) >= 0).all()
    assert (np.diff(bounds) >= 5).all()
    crowd = detect_stays(pd.concat([fixes.assign(user_id="0"), fixes, fixes.assign(user_id="b")])[::-1])
    pd.testing.assert_frame_equal(crowd[crowd["user_id"] == "a"].reset_index(drop=True), stays, check_exact=True)


def test_shards_on_disk_give_the_same_stays_in_the_given_zone():
    fixes = pd.concat(commute(5, 20, seed).assign(user_id=seed) for seed in range(20))
    stays = detect_stays(fixes, timezone="Asia/Tokyo")
    sharded = detect_stays(fixes, timezone="Asia/Tokyo", shard_options=ShardOptions(jobs=2, rows_in_memory=500))
    pd.testing.assert_frame_equal(sharded, stays, check_exact=True)
    assert stays["started_at"][0].isoformat() == "2024-03-04T00:00:00+09:00"


@pytest.mark.parametrize(
    "options", [{"radius_m": 0}, {"min_duration_min": -1}, {"max_gap_min": np.nan}, {"rules": "x"}]
)
def test_bad_settings(options):
    with pytest.raises(InputError):
        detect_stays(track([0], 0), **options)


@pytest.mark.parametrize(("step_min", "noise_m"), [(1 / 6, 5), (30, 20), (30, 0)])
def test_raw_gps_given_as_visits_becomes_stays(step_min, noise_m):
    fixes = commute(step_min, noise_m)
    visits, ledger = load_visits(fixes.sample(frac=1, random_state=0))
    assert len(visits) == 3
    assert list(visits) == ["user_id", "started_at", "finished_at", "lon", "lat"]
    assert "3 stays detected" in ledger.notes[-1]
    assert len(load_visits(fixes, kind="visits")[0]) == len(fixes)
    assert len(load_visits(fixes.rename(columns={"timestamp": "started_at"}))[0]) == len(fixes)


@pytest.mark.parametrize("extra", [{}, {"accuracy": [900, 5, 5, 5, 5, 5]}])
def test_recognised_gps_is_checked_as_declared_gps(tmp_path, extra):
    fixes = commute(10, noise_m=15)
    pd.concat([fixes, fixes[:3]]).to_csv(tmp_path / "a.csv", index=False)
    fixes[:6].assign(user_id="b", **extra).to_csv(tmp_path / "b.csv", index=False)
    ledger = check_input(tmp_path)
    assert ledger == check_input(tmp_path, kind="gps")
    assert (ledger.table, ledger.rows_dropped) == ("fixes", 3 + len(extra))


def driving():
    """A fix a minute at 36 km/h, with a stop at each end."""
    return track(np.arange(44), np.clip(np.arange(44) - 6, 0, 31) * 600, user="car")


def checking_in(user="a", seed=0):
    """Bursts of four check-ins, seconds apart, at venues a few hundred metres from each other."""
    rng = np.random.default_rng(seed)
    minutes = np.repeat(np.arange(12) * 1_500, 4) + rng.uniform(0.15, 0.5, 48).cumsum()
    return track(minutes, rng.integers(0, 12, 48) * 200, user=user)


@pytest.mark.parametrize("people", [1, 5])
def test_one_person_is_of_the_same_kind_as_a_crowd(people):
    assert check_input(pd.concat(checking_in(seed, seed) for seed in range(people))).table == "visits"
    assert len(load_visits(pd.concat(driving().assign(user_id=car) for car in range(people)))[0]) == 2 * people


def test_people_with_few_fixes_are_judged_together_and_a_mix_is_refused():
    brief = pd.concat(track([0, 4, 11, 13], 0, noise_m=15, user=seed, seed=seed) for seed in range(20))
    assert check_input(brief).table == "fixes"
    with pytest.raises(InputError, match="1 people's rows look like raw GPS and 1 people's like visits; set kind"):
        load_visits(pd.concat([driving(), checking_in()]))


def test_gps_is_recognised_however_its_columns_are_given(tmp_path):
    fixes = driving()
    points = [f"POINT ({lon} {lat})" for lon, lat in zip(fixes["lon"], fixes["lat"], strict=True)]
    table = {"date": fixes["timestamp"].dt.date, "hour": fixes["timestamp"].dt.time, "geom": points}
    pd.DataFrame(table).to_csv(tmp_path / "car.csv")
    assert len(load_visits(tmp_path, ReadOptions(user_from="file"))[0]) == 2


def test_check_ins_stay_check_ins_even_when_logged_twice():
    check_ins = track(np.arange(60) * 20, np.arange(60) // 2 * 400)
    visits, ledger = load_visits(check_ins)
    assert (len(visits), ledger.notes) == (60, [])
    with pytest.raises(InputError, match="no stays"):
        load_visits(check_ins[::2], kind="gps")


@pytest.mark.real_data
def test_reproduces_trackintels_own_22_stays(data_dir):
    folder = data_dir / "gps/trackintel"
    expected = pd.read_csv(folder / "sp_tpls.csv", parse_dates=["started_at", "finished_at"]).query(
        "type == 'staypoint'"
    )
    stays = detect_stays(
        folder / "*/Trajectory/*.plt", timezone="UTC", rules="trackintel", radius_m=25, max_gap_min=np.inf
    )
    columns = ["user_id", "started_at", "finished_at"]
    assert len(stays) == 22
    assert stays.astype({"user_id": int})[columns].to_numpy().tolist() == expected[columns].to_numpy().tolist()


@pytest.mark.real_data
def test_real_check_ins_and_real_gps_are_told_apart(data_dir):
    assert {load_visits(path)[1].table for path in (data_dir / "visits").glob("*.csv.gz")} == {"visits"}
    assert load_visits(data_dir / "gps/geolife_sample.csv.gz")[1].table == "fixes"
