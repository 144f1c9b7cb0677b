import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hierembed.data.sequences import TRAIN, Sequences
from hierembed.data.tokens import Tokens
from hierembed.evaluation.baselines import _FADE, _WEIGHTS, baseline_ranks
from hierembed.evaluation.next_place import evaluate
from tests.made_up import random_model, visits_at, wanderers


@pytest.mark.parametrize("method", ["hier", "hierplus"])
def test_an_unseen_target_is_a_miss_and_is_left_out_of_the_loss(method):
    model, _ = random_model(visits_at({"a": [(0, 0), (0, 1), (0, 2)]}), method)
    tokens = Tokens.of(Sequences.of(visits_at({"b": [(5, 5), (0, 0), (5, 5)]})), model.network.vocabulary)
    seen, both = (evaluate(model, tokens, np.arange(count)) for count in (1, 2))
    assert (seen["acc_at_5"], both["acc_at_5"], both["unknown_target_share"]) == (1, 0.5, 0.5)
    assert both["loss"] == pytest.approx(seen["loss"])
    assert both["mrr"] == pytest.approx(seen["mrr"] / 2)
    assert {scores["acc_at_10"] for scores in both["baselines"].values()} == {0.5}


@settings(max_examples=5)
@given(st.integers(0, 1_000))
def test_baselines_rank_as_sorting_all_places_would(seed):
    model, tokens = random_model(wanderers(seed, 5, 15))
    steps, crowd, place = tokens.sequences.steps_to(TRAIN), model.crowd, tokens.place
    for name, ranks in baseline_ranks(tokens, steps, crowd, model.visits).items():
        per_visit, per_move, per_mover = _WEIGHTS[name]
        for step, rank in zip(steps, ranks, strict=True):
            score, here, first = np.zeros(len(model.visits)), place[step], step - tokens.sequences.position[step]
            for visit in range(first, step):
                moved = visit > first and place[visit - 1] == here
                score[place[visit]] += _FADE ** (step - visit) * (per_visit + per_move * moved)
            moves = slice(*crowd.starts[here : here + 2])
            score[crowd.next_place[moves]] += per_mover * crowd.movers[moves]
            score[here] = -1
            assert np.lexsort([-model.visits, -score]).tolist().index(place[step + 1]) + 1 == rank
