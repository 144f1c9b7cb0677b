import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.data.protocol import Protocol
from hierembed.data.sequences import TEST, TRAIN, VAL, Sequences
from hierembed.data.tokens import TOKEN_COUNTS, Tokens
from hierembed.data.windows import Windows
from hierembed.places.vocabulary import Vocabulary
from tests.made_up import visits_at


def split_visits(visits, split="time"):
    return Protocol(split=split).prepare(visits)


def walks(*lengths):
    return visits_at({f"u{at:03}": [(0, step) for step in range(length)] for at, length in enumerate(lengths)})


def test_repeats_are_one_visit_from_first_arrival_to_last_end():
    visits = visits_at({"a": [(0, 0), (0, 0), (0, 1)], "b": [(0, 1)]})
    sequences = Sequences.of(visits.assign(finished_at=visits.started_at + pd.Timedelta(minutes=10)))
    assert sequences.person.tolist() == [0, 0, 1]
    assert sequences.duration_s.tolist() == [4_200, 600, 600]


def test_with_no_end_time_the_duration_is_unknown():
    sequences = Sequences.of(walks(3))
    times = Tokens.of(sequences, Vocabulary.of(sequences.scheme, sequences.places)).times
    assert times.tolist() == [[0, hour, TOKEN_COUNTS[2] - 1] for hour in range(3)]


def test_hours_are_read_on_the_local_clock():
    visits = walks(1)
    zoned = visits.assign(started_at=visits.started_at.dt.tz_localize("Asia/Tokyo"))
    assert Sequences.of(zoned).hour_of_week.tolist() == [0]


def test_time_split_keeps_order_and_short_histories():
    assert split_visits(walks(10, 4)).split.tolist() == [TRAIN] * 8 + [VAL, TEST] + [TRAIN] * 4


def test_sequence_split_holds_out_whole_people():
    split = split_visits(walks(*[3] * 20), "sequence").split.reshape(20, 3)
    assert (split == split[:, :1]).all()
    assert np.bincount(split[:, 0]).tolist() == [16, 2, 2]


@pytest.mark.parametrize(
    ("given_split", "expected"),
    [
        (["test", "train", "val"], [TEST, TRAIN, VAL]),
        (["train"] * 10 + ["test"], [TRAIN] * 9 + [VAL, TEST]),
    ],
)
def test_a_split_column_is_honoured(given_split, expected):
    sequences = split_visits(walks(len(expected)).assign(split=given_split))
    assert sequences.split.tolist() == expected
    assert len(sequences.training) == expected.count(TRAIN)


@given(
    st.lists(st.integers(1, 60), min_size=1, max_size=8).filter(lambda each: max(each) > 1),
    st.integers(2, 20),
    st.integers(1, 90),
)
def test_windows_score_each_step_once_from_its_own_past(lengths, window, batch_size):
    sequences = Sequences.of(walks(*lengths))
    steps = sequences.steps_to(TRAIN)
    training = Windows.for_training(sequences, window, batch_size)
    training.shuffle((0, 1))
    for windows, wanted in (
        (training, steps),
        (Windows.for_scoring(sequences, steps[::3], window, batch_size), steps[::3]),
    ):
        stretches = [windows[index] for index in range(len(windows))]
        assert sorted(np.concatenate([each.steps for each in stretches])) == wanted.tolist()
        for each in stretches:
            assert (each.visits.ravel()[each.scored] == each.steps).all() and each.visits.shape[1] <= window
            assert (sequences.person[each.visits] == sequences.person[each.visits[:, :1]]).all()
            if windows is not training:
                seen = each.scored % each.visits.shape[1]
                assert (seen >= np.minimum(sequences.position[each.steps], window // 2)).all()
