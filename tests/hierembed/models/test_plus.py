import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hierembed.data import candidates
from hierembed.data.sequences import TRAIN, Sequences
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Windows
from hierembed.models import plus
from hierembed.models.optimiser import AdamWithTable
from tests.made_up import random_model, visits_at, wanderers


def whole_batch(model, tokens):
    ((_, batch),) = model.batches(tokens, tokens.sequences.steps_to(TRAIN))
    return batch


@settings(max_examples=6)
@given(
    st.integers(1, 1_000),
    st.sampled_from([{}, {"own_places": 2}, {"own_places": 0, "others_places": 0}, {"levels": []}]),
)
@torch.no_grad()
def test_probabilities_sum_to_one_and_search_is_exact(seed, changes):
    model, _ = random_model(wanderers(), **changes)
    network = model.network
    strangers = Sequences.of(
        pd.concat([wanderers(people=1), wanderers(seed, 3, 20)[20:]]).astype({"user_id": "category"})
    )
    tokens = Tokens.of(strangers, network.vocabulary)
    batch = whole_batch(model, tokens)
    places, chances = network.top(batch, 10_000)
    np.testing.assert_allclose(chances.sum(1), 1, atol=1e-4)
    assert (chances.diff(dim=1) <= 1e-7).all()
    torch.testing.assert_close(network.top(batch, 5), (places[:, :5], chances[:, :5]))
    known, is_target = batch["targets"] >= 0, places == batch["targets"][:, None]
    log_chances, ranks = network.score(batch)
    torch.testing.assert_close(log_chances.exp()[known], (chances * is_target).sum(1)[known], atol=1e-6, rtol=1e-3)
    among_known = ((places < tokens.known_places).cumsum(1) * is_target).sum(1)
    assert (ranks == among_known.clamp(max=network.rank_cutoff + 1))[known].all()


def test_the_current_place_is_never_predicted():
    visits = wanderers()
    listed = random_model(visits)[0].predict_next(visits, 10_000).merge(visits.groupby("user_id").last(), on="user_id")
    assert not (np.isclose(listed.lon_x, listed.lon_y, 0, 1e-6) & np.isclose(listed.lat_x, listed.lat_y, 0, 1e-6)).any()


@pytest.mark.parametrize("method", ["hierplus", "hier"])
@torch.no_grad()
def test_nothing_of_the_target_or_later_visits_reaches_the_input(method):
    visits = wanderers(visits=90)
    model, tokens = random_model(visits, method)
    steps = tokens.sequences.steps_to(TRAIN)[::37]
    ((rows, batch),) = model.batches(tokens, steps)
    for step, chances in zip(steps[rows], model.network.top(batch, 5)[1], strict=True):
        own = visits[visits.user_id.cat.codes == tokens.sequences.person[step]]
        so_far = own[own.started_at <= pd.Timestamp(tokens.sequences.local_s[step], unit="s")]
        np.testing.assert_allclose(model.predict_next(so_far, 5).probability, chances, rtol=1e-4)


def test_a_persons_later_moves_do_not_return_through_the_crowd():
    a, b, c, d = ((0, 10 * at) for at in range(4))

    def first_evidence(later):
        model, tokens = random_model(visits_at({"me": [b, c, a, *later], "other": [a, c, d, b], "third": [a, d]}))
        stretch = Windows.for_scoring(tokens.sequences, np.array([2]), 16, 100)[0]
        batch = model.network.reader(tokens, training=True)(stretch)
        return batch["candidates"], batch["evidence"], batch["context"]

    torch.testing.assert_close(first_evidence([b, a, b]), first_evidence([c, a, c]))
    assert first_evidence([b])[1][:, candidates.OTHER_MOVERS].exp().floor().tolist() == [1, 0, 1]  # c, b, d


def test_a_person_can_return_to_a_place_unseen_in_training():
    model, _ = random_model(wanderers())
    history = visits_at({"new": [(-500, -500), (1, 1)] * 3})
    assert np.isclose(model.predict_next(history, 1_000).lat, history.lat[0]).sum() == 1


def test_compiled_and_padded_walks_agree_with_their_gradients():
    model, tokens = random_model(wanderers())
    softmax, batch = model.network.softmax, whole_batch(model, tokens)
    states, weights = (each.detach().requires_grad_() for each in model.network._think(batch)[:2])
    upstream, results = torch.rand(len(states)), []
    for walk in (softmax, softmax.padded_walk):
        log_chances = walk(states, weights, batch)
        results.append((log_chances, *torch.autograd.grad(log_chances, [states, weights, softmax.table], upstream)))
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


def test_sparse_and_dense_gradients_train_alike():
    tables = []
    for sparse in (True, False):
        model, tokens = random_model(wanderers())
        network, table = model.network, model.network.softmax.table
        network.softmax.sparse, before = sparse, table.detach().clone()
        optimiser = AdamWithTable((each for each in network.parameters() if each is not table), table, 1e-3, 0.01)
        for first in (0, 100, 200):
            ((_, batch),) = model.batches(tokens, tokens.sequences.steps_to(TRAIN)[first : first + 20])
            optimiser.zero_grad()
            network.loss(batch).backward()
            assert table.grad.is_sparse == sparse
            optimiser.step()
        tables.append(table.detach() - before)
    assert tables[0].abs().max() > 0.01
    torch.testing.assert_close(*tables, atol=1e-5, rtol=1e-3)


@torch.no_grad()
def test_sharing_a_batch_among_threads_changes_nothing(monkeypatch):
    model, tokens = random_model(wanderers(visits=60))
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        batch = whole_batch(model, tokens)
        results.append((batch, model.network.score(batch), model.network.top(batch, 5)))
    torch.testing.assert_close(*results, atol=0, rtol=0)


@torch.no_grad()
def test_a_hurried_search_misses_only_faint_places(monkeypatch):
    model, tokens = random_model(wanderers(people=40))
    model.network.explore.bias -= 1
    batch = whole_batch(model, tokens)
    (places, chances), every = model.network.top(batch, 30), model.network.top(batch, 10_000)
    monkeypatch.setattr(plus, "_SEARCH_NODES", -10_000)
    torch.testing.assert_close(model.network.top(batch, 30), (places, chances))  # a small tree is never hurried
    monkeypatch.setattr(plus, "_SMALL_TREE", 0)
    hurried_places, hurried_chances = model.network.top(batch, 30)
    clear = chances >= plus.FAINT
    assert (hurried_places == places)[clear].all() and (hurried_places != places).any()
    assert (hurried_chances > 0).all() and (hurried_chances.diff(dim=1) <= 1e-7).all()
    by_place = torch.zeros_like(every[1]).scatter_add(1, every[0].clamp(min=0), every[1])
    torch.testing.assert_close(hurried_chances, by_place.gather(1, hurried_places))
