import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from hierembed.data.batches import ScoringBatches
from hierembed.data.questions import Questions
from hierembed.data.sequences import TRAIN
from hierembed.models.hierplus import head as plus
from hierembed.models.hierplus import shortlist
from hierembed.models.hierplus.row_adagrad import RowTable
from hierembed.models.hierplus.tree_softmax import TreeQuery
from hierembed.models.prediction import predict_next
from tests.made_up import batch_of, random_model, visits_at, wanderers

REPEATS = {"places": {"merge_repeats": False}}
VARIANTS = [{}, {"own_places": 2}, {"own_places": 0, "others_places": 0}, {"levels": []}, REPEATS | {"time_given": 0.5}]


def training_batch(model, tokens, steps):
    reader = model.network.eval().head.reader(tokens, training=True)
    return ScoringBatches(reader, Questions.next_visits(tokens.sequences, np.asarray(steps)), 16).get(0)


@settings(max_examples=8)
@given(st.integers(1, 1_000), st.sampled_from(VARIANTS))
@torch.no_grad()
def test_probabilities_sum_to_one_and_search_is_exact(seed, changes):
    model, _ = random_model(wanderers(), trait_width=4, **changes)
    network = model.network
    strangers = pd.concat([wanderers(people=1), wanderers(seed, 3, 20)[20:]]).astype({"user_id": "category"})
    tokens = model.tokens_of(strangers)
    batch = batch_of(model, tokens, timed=model.method.reads_time)
    places, chances = network.top(batch, 10_000)
    at_home = ~batch["abroad"]
    np.testing.assert_allclose(chances.sum(1)[at_home], 1, atol=1e-4)
    assert (chances.diff(dim=1) <= 1e-7).all()
    torch.testing.assert_close(network.top(batch, 5), (places[:, :5], chances[:, :5]))
    is_target, scores = (places == batch["targets"][:, None]) & (chances > 0), network.score(batch)
    torch.testing.assert_close(
        scores.log_chances.exp()[at_home], (chances * is_target).sum(1)[at_home], atol=1e-6, rtol=1e-3
    )
    listed_at = (is_target * torch.arange(1, places.shape[1] + 1)).sum(1).float()
    expected = listed_at.where((listed_at > 0) & (listed_at <= network.head.rank_cutoff), torch.inf)
    assert (scores.ranks >= expected).all() and (scores.ranks == expected).float().mean() > 0.95  # near ties go behind
    torch.testing.assert_close(scores.confidence[at_home], chances[at_home, 0])


@pytest.mark.parametrize("method", ["hierplus", "hier"])
def test_the_current_place_is_listed_only_where_repeats_count(method):
    visits = wanderers()
    for changes, expected in (({}, 0), (REPEATS, visits.user_id.nunique())):
        listed = predict_next(random_model(visits, method, **changes)[0], visits, 10_000)
        listed = listed.merge(visits.groupby("user_id").last(), on="user_id")
        is_here = np.isclose(listed.lon_x, listed.lon_y, 0, 1e-6) & np.isclose(listed.lat_x, listed.lat_y, 0, 1e-6)
        assert is_here.sum() == expected


@pytest.mark.parametrize(
    ("method", "changes", "timed"),
    [
        ("hierplus", {}, False),
        ("hier", {"encoder": "transformer"}, False),
        ("hierplus", REPEATS | {"time_given": 0.5}, False),
        ("hierplus", REPEATS | {"time_given": 0.5}, True),
    ],
)
@torch.no_grad()
def test_nothing_of_the_target_or_later_visits_reaches_the_input(method, changes, timed):
    """The answer from the whole sequences equals that from the history alone, with the time only if it is given."""
    visits = wanderers(visits=90)
    visits["started_at"] += pd.to_timedelta(np.random.default_rng(0).integers(3_000, size=len(visits)), "s")
    model, tokens = random_model(visits, method, **changes)
    steps = tokens.sequences.steps_to(TRAIN)[::67]
    batch = batch_of(model, tokens, steps, timed)
    for step, chances in zip(steps[batch["numbers"]], model.network.top(batch, 5)[1], strict=True):
        row, following = tokens.sequences.row[[step, step + 1]]
        so_far = visits[(visits.user_id == visits.user_id[row]) & (visits.index <= row)]
        at = visits.loc[[following]].rename(columns={"started_at": "timestamp"})
        np.testing.assert_allclose(
            predict_next(model, so_far, 5, at if timed else None).probability, chances, rtol=1e-4
        )
        if timed:
            assert not np.allclose(predict_next(model, so_far, 5).probability, chances, rtol=1e-4)


A, B, C, D, ONLY_MINE = ((0, at) for at in range(5))
OTHERS = {"other": [A, C, D, B], "third": [A, D]}


@torch.no_grad()
def test_training_learns_nothing_from_where_the_person_goes_later():
    """D is a place that they have not yet visited, and nobody else ever visits ONLY_MINE."""

    def chances_of_d(later):
        model, tokens = random_model(visits_at({"me": [B, C, A, *later], **OTHERS}), trait_width=0)
        for name, weight in model.network.named_parameters():
            weight.copy_(
                torch.randn(weight.shape, generator=torch.Generator().manual_seed(1)) * 0.1 * ("table" not in name)
            )
        batch = training_batch(model, tokens, [2])
        places, chances = model.network.top(batch, 10)
        return batch["evidence"], batch["context"], places[chances > 0], chances[chances > 0]

    never = chances_of_d([B])
    assert never[0][:, shortlist.OTHER_VISITORS].exp().floor().tolist() == [1, 1, 2]  # C, B, D
    assert never[0][:, shortlist.OTHER_MOVERS].exp().floor().tolist() == [1, 0, 1]
    for later in ([D], [C, A, D, A, C], [B, ONLY_MINE]):
        torch.testing.assert_close(chances_of_d(later), never, atol=1e-4, rtol=1e-3)


def test_a_target_that_only_this_person_visits_counts_down_to_its_region():
    model, tokens = random_model(visits_at({"me": [B, ONLY_MINE, A, ONLY_MINE], **OTHERS}))
    first, again = training_batch(model, tokens, [0, 2])["target_paths"]
    assert first[-1] == 0 and first[:-1].all() and again.all()


def test_a_person_can_return_to_a_place_unseen_in_training():
    model, _ = random_model(wanderers())
    history = visits_at({"new": [(-500, -500), (1, 1)] * 3})
    assert np.isclose(predict_next(model, history, 1_000).lat, history.lat[0]).sum() == 1


def test_somebody_in_another_country_gets_only_places_there():
    model, _ = random_model(wanderers())
    history = visits_at({"far": [(7_000, -130_000), (7_010, -130_020), (7_030, -130_000)]})
    listed = predict_next(model, history, 10)
    assert len(listed) == listed.place_id.nunique() == 10 and listed.probability.is_monotonic_decreasing
    assert set(listed.lat[:2]) == set(history.lat[:2]) and (abs(listed.lon - history.lon[0]) < 0.1).all()


@pytest.mark.parametrize("method", ["hierplus", "hier", "softmax"])
@pytest.mark.parametrize("weight", [0.0, 1e4, np.nan])
@torch.no_grad()
def test_ties_and_broken_weights_are_never_hits(method, weight):
    changes = {"method": "nonhier", "head": "softmax"} if method == "softmax" else {"method": method, "levels": []}
    model, tokens = random_model(wanderers(), own_places=0, others_places=0, trait_width=0, **changes)
    for each in model.network.parameters():
        each.fill_(weight)
    assert (model.network.score(batch_of(model, tokens)).ranks > 1).float().mean() > (0.99 if weight != 1e4 else 0.8)


def test_compiled_and_padded_walks_agree_with_their_gradients():
    model, tokens = random_model(wanderers(), trait_width=4)
    head, batch = model.network.head, training_batch(model, tokens, tokens.sequences.steps_to(TRAIN))
    assert (batch["target_paths"] == 0).any()
    query = TreeQuery(*(each.detach().requires_grad_() for each in head.choose(model.network(batch), batch).query))
    softmax, upstream, results = head.softmax.train(), torch.rand(len(query.states)), []
    for walk in (softmax, softmax.padded_walk):
        log_chances = walk(query, batch)
        gradients = torch.autograd.grad(log_chances, [*query[:2], softmax.table.learning], upstream)
        results.append((log_chances, *(each.to_dense() for each in gradients)))
    torch.testing.assert_close(*results, atol=2e-4, rtol=1e-3)


def test_sparse_and_dense_gradients_train_alike():
    tables = [RowTable(torch.zeros(9, 3)) for _ in range(2)]
    for rows in ([1, 4, 4], [4, 7]):
        for table, sparse in zip(tables, (True, False), strict=True):
            found = torch.nn.functional.embedding(torch.tensor(rows), table.learning, sparse=sparse)
            (found - torch.arange(3)).square().sum().backward()
            table.update(0.1)
    assert tables[0].weight.any(1).nonzero().flatten().tolist() == [1, 4, 7]
    torch.testing.assert_close(tables[0].weight, tables[1].weight)


@torch.no_grad()
def test_scoring_on_a_gpu_copies_the_table_once(monkeypatch):
    model, tokens = random_model(wanderers())
    batch, softmax = batch_of(model, tokens), model.network.head.softmax
    query = model.network.head.choose(model.network(batch), batch).query
    monkeypatch.setattr(torch.Tensor, "is_cpu", False)
    first = softmax.kernel_inputs(query, batch).table
    assert softmax.kernel_inputs(query, batch).table is first
    assert softmax.eval().kernel_inputs(query, batch).table is not first


@torch.no_grad()
def test_sharing_a_batch_among_threads_changes_nothing(monkeypatch):
    model, tokens = random_model(wanderers(visits=60), time_given=0.5)
    results = []
    for threads in (1, 3):
        monkeypatch.setattr(torch, "get_num_threads", lambda threads=threads: threads)
        batch = batch_of(model, tokens, timed=True)
        results.append((batch, model.network.score(batch), model.network.top(batch, 5)))
    torch.testing.assert_close(*results)


@torch.no_grad()
def test_a_hurried_search_misses_only_faint_places(monkeypatch):
    model, tokens = random_model(wanderers(people=40))
    model.network.head.explore.bias -= 1
    batch = batch_of(model, tokens)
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
