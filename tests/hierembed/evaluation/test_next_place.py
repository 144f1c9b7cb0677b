import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import ndcg_score

from hierembed.data.protocol import Protocol
from hierembed.data.questions import Questions
from hierembed.data.sequences import TEST, TRAIN
from hierembed.data.tokens import Tokens
from hierembed.evaluation.baselines import RULES, TIMED_RULES, baseline_ranks
from hierembed.evaluation.fpmc import fpmc_ranks
from hierembed.evaluation.metrics import calibration_error, intervals, rank_scores
from hierembed.evaluation.next_place import Answers
from hierembed.evaluation.other_tools import score_predictions
from hierembed.io.errors import InputError
from hierembed.places.schemes import Mesh
from tests.made_up import random_model, visits_at, wanderers


def answers_about(model, visits):
    tokens = model.tokens_of(visits)
    return Answers.of(model, tokens, Questions.next_visits(tokens.sequences, tokens.sequences.steps_to(TRAIN)))


@pytest.mark.parametrize(("method", "found"), [("hier", [True, False, False]), ("hierplus", [True, True, False])])
def test_an_unseen_target_is_left_out_of_the_loss_and_found_only_as_a_return(method, found):
    model, _ = random_model(visits_at({"a": [(0, 0), (0, 1), (0, 2)]}), method)
    visits = visits_at({"b": [(5, 5), (0, 0), (5, 5), (900, 900)]})
    answers = answers_about(model, visits)
    scores, table = answers.summary(), answers.per_visit(visits)
    assert table["rank"].notna().tolist() == found and scores["acc_at_5"] == pytest.approx(np.mean(found))
    assert scores["loss"] == pytest.approx(-table.log_probability[0])
    assert (table.is_return.tolist(), table.is_unseen.tolist()) == ([False, True, False], [False, True, True])
    assert table.timestamp.tolist() == visits.started_at[1:].tolist()
    assert -40 < table.log_probability[2] < table.log_probability[1] < 0  # finite, and lower the further away
    assert scores["baselines"]["counting"]["acc_at_5"] == pytest.approx(2 / 3)
    assert (scores["returns"]["targets"], scores["new_places"]["targets"]) == (1, 2)


@settings(max_examples=5)
@given(st.integers(0, 1_000), st.booleans())
def test_baselines_rank_as_sorting_all_places_would(seed, merged):
    model, tokens = random_model(wanderers(seed, 5, 30), places={"merge_repeats": merged})
    steps, crowd, place, hour = (
        tokens.sequences.steps_to(TRAIN),
        model.crowd,
        tokens.place,
        tokens.sequences.hour_of_week,
    )
    questions = Questions.next_visits(tokens.sequences, steps, timed=True)
    for name, ranks in baseline_ranks(tokens, questions, crowd, model.visits).items():
        rule = (RULES | TIMED_RULES)[name]
        for step, rank in zip(steps, ranks, strict=True):
            score, here, first = np.zeros(len(model.visits)), place[step], step - tokens.sequences.position[step]
            for visit in range(step, first - 1, -1):
                gain = rule.per_visit + rule.per_move * (visit > first and place[visit - 1] == here)
                score[place[visit]] += rule.fade ** (step - visit) * (
                    gain + rule.per_hour * (hour[visit] % 24 == hour[step + 1] % 24)
                )
            moves = slice(*crowd.starts[here : here + 2])
            score[crowd.next_place[moves]] += rule.per_mover * crowd.movers[moves]
            score[here] -= 1e9 * merged
            assert np.lexsort([-model.visits, -score.round(13)]).tolist().index(place[step + 1]) + 1 == rank


def test_fpmc_learns_each_persons_round():
    rounds = {f"u{at}": [(0, (at + step % 3) * 2) for step in range(60)] for at in range(10)}
    model, _ = random_model(visits_at(rounds))
    tokens = Tokens.of(Protocol().prepare(visits_at(rounds)), model.vocabulary)
    held_out, seen = (
        Questions.next_visits(tokens.sequences, tokens.sequences.steps_to(each)) for each in (TEST, TRAIN)
    )
    assert (fpmc_ranks(tokens, held_out) == 1).mean() > 0.6
    assert fpmc_ranks(tokens, seen) is None


def test_ndcg_and_calibration():
    ranks = np.array([1, 3, 12, 7])
    relevant = np.arange(1, 21) == ranks[:, None]
    assert rank_scores(ranks)["ndcg_at_10"] == pytest.approx(
        ndcg_score(relevant, np.tile(-np.arange(20), (4, 1)), k=10)
    )
    assert calibration_error(np.array([0.25, 0.25, 0.25, 0.25]), ranks) == 0
    assert calibration_error(np.array([0.95, 0.95, 0.05, 0.05]), ranks) == pytest.approx((0.9 + 0.1) / 4)


def test_intervals_cover_the_truth_when_people_differ():
    rng, person, covered = np.random.default_rng(0), np.repeat(np.arange(60), 30), 0
    for _ in range(200):
        low, high = intervals(np.where(rng.random(len(person)) < rng.random(60)[person], 1, np.inf), person)["acc_at_1"]
        covered += low < 0.5 < high
    assert 180 <= covered <= 198
    assert intervals(np.ones(3), np.zeros(3, int))["mrr"] is None


def test_another_tools_file_is_scored_on_the_same_targets():
    visits = visits_at({"007": [(0, 0), (0, 1), (0, 2), (0, 1)], "7": [(0, 0), (0, 2)]})
    targets = answers_about(random_model(visits)[0], visits).per_visit(visits)
    right = targets[["user_id", "timestamp", "lon", "lat"]].assign(rank=1)
    tied = right[1:2].assign(lon=100.0)  # the second target shares its first rank, and the third is not answered
    guesses = pd.concat([right.drop(index=2), tied]).astype({"timestamp": str})
    scores = score_predictions(targets, guesses, Mesh(), None)
    assert (scores["acc_at_1"], scores["acc_at_5"], scores["answered"]) == (0.5, 0.75, 3)
    with pytest.raises(InputError, match="match a target"):
        score_predictions(targets, guesses.assign(user_id="x"), Mesh(), None)
