import numpy as np
import pandas as pd
from hypothesis import given
from hypothesis import strategies as st

from hierembed.data.protocol import Protocol
from hierembed.data.questions import Questions
from hierembed.data.sequences import TEST, TRAIN, VAL, Sequences
from hierembed.places.schemes import Mesh, Venues
from tests.made_up import visits_at, wanderers

REPEATS = Mesh(merge_repeats=False)


def at_hours(visits, hours):
    return visits.assign(started_at=pd.Timestamp("2024-03-04") + pd.to_timedelta(hours, "h"))


@given(st.integers(0, 100))
def test_a_split_by_date_puts_everybodys_test_after_everybodys_training(seed):
    visits = wanderers(people=4, visits=20)
    hours = np.sort(np.random.default_rng(seed).integers(50, size=(4, 20))).ravel()
    sequences = Protocol(split="date").prepare(at_hours(visits, hours), REPEATS)
    train, val, test = (sequences.local_s[sequences.split == split] for split in (TRAIN, VAL, TEST))
    assert train.max() < val.min(initial=2**62) and train.max() < test.min(initial=2**62) and len(train) >= 64


def test_rare_places_go_before_rare_people_unless_the_file_is_prepared():
    visits = visits_at({"a": [(0, 0), (0, 1), (0, 0), (0, 1)], "b": [(0, 0), (9, 9), (8, 8)]})
    protocol = Protocol(least_place_visits=2, least_person_visits=2)
    assert protocol.prepare(visits).row.tolist() == [0, 1, 2, 3]
    assert len(protocol.prepare(visits.assign(split="train"))) == 7


def test_only_the_last_visit_of_a_session_is_asked_and_only_if_known():
    cells = [(0, 0), (0, 1), (0, 1), (0, 0), (0, 1), (9, 9), (0, 0), (0, 1), (0, 0)]
    visits = at_hours(visits_at({"a": cells}), [0, 1, 2, 50, 51, 52, 100, 200, 201])
    visits["split"] = ["train"] * 2 + ["val"] + ["test"] * 6
    protocol = Protocol(session_gap_hours=24, ask="session_ends", ask_only_known=True)
    assert (protocol.asked_steps(protocol.prepare(visits, REPEATS), TEST) + 1).tolist() == [8]


def test_stays_become_sightings_on_the_clock():
    visits = at_hours(visits_at({"a": [(0, 0), (0, 1)]}), [0.5, 3.25])
    visits["finished_at"] = visits.started_at + pd.to_timedelta([2.5, 0.5], "h")
    sequences = Protocol(sample_stays_min=60).sampled(Sequences.of(visits, REPEATS))
    assert (sequences.local_s % 86_400 / 3_600).tolist() == [0.5, 1, 2, 3, 3.25]
    assert sequences.place.tolist() == [0, 0, 0, 0, 1]


def test_an_unseen_venue_lies_where_this_person_first_found_it():
    visits = visits_at({"a": [(0, 0), (0, 5), (0, 9)], "b": [(0, 7)]}).assign(place_id=["known", "new", "new", "new"])
    known = Venues().locate(visits[:1]).places
    sequences = Sequences.of(visits, Venues(), known)
    assert sequences.places.lon[sequences.place].tolist() == visits.lon[[0, 1, 1, 3]].tolist()


@given(st.integers(0, 100), st.sampled_from([0.01, 0.2, 15]))
def test_a_training_forecast_asks_the_same_person_within_the_horizon(seed, days):
    sequences = Sequences.of(wanderers(people=3), REPEATS)
    steps = sequences.steps_to(TRAIN)
    asked = Questions.drawn_ahead(sequences, steps, days, np.random.default_rng(seed))
    assert (asked.answer > steps).all() and (sequences.person[asked.answer] == sequences.person[steps]).all()
    assert ((asked.at_s - sequences.local_s[steps] <= days * 86_400) | (asked.answer == steps + 1)).all()
