import numpy as np
import pandas as pd
import pytest

from hierembed.evaluation.other_tools import score_predictions
from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.schemes import Mesh

CELLS = mesh.cells_at([-74.0, -73.9, -73.8], [40.7] * 3)
IN_TOKYO = mesh.ids_of(mesh.cells_at([139.7, 139.8, 139.9], [35.6] * 3))
TIMES = pd.to_datetime(["2024-03-04 08:00", "2024-03-04 09:00", "2024-03-04 10:00"]).as_unit("us")
TARGETS = pd.DataFrame({"user_id": "7", "timestamp": TIMES, "place_id": mesh.ids_of(CELLS)})
RIGHT = TARGETS[["user_id", "timestamp"]].assign(rank=1, lon=mesh.centres(CELLS)[0], lat=mesh.centres(CELLS)[1])


def first_guesses_right(guesses, targets=TARGETS):
    return score_predictions(targets, guesses, Mesh(), None)["acc_at_1"]


def test_a_guess_with_no_position_is_one_miss():
    assert first_guesses_right(RIGHT.assign(lon=RIGHT.lon * [1, np.nan, np.inf])) == pytest.approx(1 / 3)


def test_ids_that_have_been_through_a_float_still_match():
    targets = TARGETS.assign(place_id=IN_TOKYO)
    guesses = targets.assign(user_id="7.0", place_id=targets.place_id + ".0", rank="1.0")
    assert first_guesses_right(guesses, targets) == 1


def test_two_visits_at_one_time_do_not_push_each_others_guesses_down():
    assert first_guesses_right(RIGHT.assign(timestamp=TIMES[0]), TARGETS.assign(timestamp=TIMES[0])) == 1


@pytest.mark.parametrize(
    ("guesses", "cause"),
    [
        (RIGHT.assign(lon=RIGHT.lat, lat=RIGHT.lon), "swapped"),
        (TARGETS.assign(place_id=["a", "b", None], rank=1), "own place ids"),
        (RIGHT.assign(rank=[1, 0, 1]), "one is '0'"),
        (RIGHT.drop(columns="lat"), "place_id, or lon and lat"),
    ],
)
def test_guesses_that_cannot_be_scored_say_why(guesses, cause):
    with pytest.raises(InputError, match=cause):
        first_guesses_right(guesses)
