import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from hierembed.data.sequences import TRAIN
from hierembed.io.errors import InputError
from hierembed.models import exact_softmax
from hierembed.models.method import Method
from tests.made_up import random_model, wanderers


@pytest.fixture(autouse=True, scope="module")
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact_softmax, "_CPU_TILING", (8, 6, 3))
        yield


def both_ways(targets, places, scale):
    torch.manual_seed(targets * places)
    inputs = [(scale * torch.randn(shape)).requires_grad_() for shape in ((targets, 5), (places, 5), (places,))]
    chosen = torch.randint(places, (targets,))
    with torch.autocast("cpu", enabled=False):
        plain = functional.cross_entropy(functional.linear(*(each.double() for each in inputs)), chosen).float()
    losses = exact_softmax.mean_cross_entropy(*inputs, chosen), plain
    return [(loss, *torch.autograd.grad(3 * loss, inputs)) for loss in losses]


@given(st.integers(1, 30), st.integers(1, 70), st.sampled_from([0.1, 1, 10]))
def test_loss_and_gradients_are_those_of_plain_cross_entropy(targets, places, scale):
    torch.testing.assert_close(*both_ways(targets, places, scale), rtol=1e-4, atol=2e-5 * scale**2 + 1e-6)


def test_bf16_stays_close():
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(*both_ways(20, 50, 0.5), rtol=0.03, atol=0.01)


@pytest.mark.parametrize("rows", [8, 200])
@torch.no_grad()
def test_ranks_and_top_places_agree_with_all_logits(rows, monkeypatch):
    monkeypatch.setattr(exact_softmax, "_CPU_TILING", (rows, 6, 3))
    model, tokens = random_model(wanderers(), "hier")
    network = model.network
    ((_, batch),) = model.batches(tokens, tokens.sequences.steps_to(TRAIN))
    log_chances = functional.linear(network._states(batch), network.table, network.bias).log_softmax(1)
    chosen = log_chances.gather(1, batch["targets"][:, None])
    torch.testing.assert_close(network.score(batch), (chosen[:, 0], 1 + (log_chances > chosen).sum(1)))
    torch.testing.assert_close(network(batch), chosen[:, 0])
    torch.testing.assert_close(network.top(batch, 3)[::-1], tuple(log_chances.exp().topk(3)))


@pytest.mark.parametrize(
    ("method", "slices"),
    [("hier", {80: (0, 12), 8: (12, 32)}), ("hier1km", {8: (0, 20)}), ("hier10km", {80: (0, 12)}), ("nonhier", {})],
)
def test_averaging_is_the_papers_equation_4(method, slices):
    network = random_model(wanderers(), method)[0].network
    expected = network.table.numpy(force=True).copy()
    for side, (first, end) in slices.items():
        region = np.unique(network.vocabulary.cells // side, axis=0, return_inverse=True)[1]
        for each in range(region.max() + 1):
            expected[region == each, first:end] = expected[region == each, first:end].mean(0)
    network.average_slices()
    np.testing.assert_allclose(network.table.numpy(force=True), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"levels": [[1_000, 20], [10_000, 12]]}, "large to small"),
        ({"levels": [[300, 4]]}, "multiple"),
        ({"levels": [[1_000, 64]]}, "sum to less"),
        ({"levels": [1_000]}, "levels like"),
        ({"learning_rte": 1}, "not a setting"),
        ({"dropout": "much"}, "numbers"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        Method.named("hier", **settings)
