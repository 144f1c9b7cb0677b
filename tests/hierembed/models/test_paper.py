import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional

from hierembed import PlaceEmbedder
from hierembed.io.errors import InputError
from hierembed.models.paper import compiled_softmax, exact_softmax
from hierembed.places import mesh
from tests.made_up import batch_of, random_model, wanderers


@pytest.fixture(autouse=True, scope="module")
def small_tiles():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(exact_softmax, "_CPU_TILING", (8, 6, 3))
        patch.setattr(compiled_softmax, "_TILE", (8, 6))
        yield


def both_ways(targets, places, scale):
    torch.manual_seed(targets * places)
    inputs = [(scale * torch.randn(shape)).requires_grad_() for shape in ((targets, 5), (places, 5), (places,))]
    chosen = torch.randint(places, (targets,))
    with torch.autocast("cpu", enabled=False):
        plain = functional.cross_entropy(functional.linear(*(each.double() for each in inputs)), chosen).float()
    losses = exact_softmax.mean_cross_entropy(*inputs, chosen, compiled_softmax.CompiledSoftmax()), plain
    return [(loss, *torch.autograd.grad(3 * loss, inputs)) for loss in losses]


@pytest.mark.parametrize("form", ["compiled", "compiled on three threads", "tensors"])
@given(st.integers(1, 30), st.integers(1, 70), st.sampled_from([0.1, 1, 2.5, 10]))
def test_loss_and_gradients_are_those_of_plain_cross_entropy(form, targets, places, scale):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "get_num_threads", lambda: 3 if "three" in form else 1)
        if form == "tensors":
            patch.setattr(compiled_softmax.CompiledSoftmax, "log_sums", lambda *_: None)
        elif scale <= 1:  # only logits that would overflow may leave the compiled code
            patch.delattr(exact_softmax, "_log_sums")
        torch.testing.assert_close(*both_ways(targets, places, scale), rtol=1e-4, atol=2e-5 * scale**2 + 1e-6)


@pytest.mark.filterwarnings("error")
def test_diverged_states_give_no_loss_and_no_warning():
    states, weight = torch.full((3, 5), torch.nan), torch.randn(20, 5)
    softmax = compiled_softmax.CompiledSoftmax()
    assert exact_softmax.mean_cross_entropy(states, weight, torch.zeros(20), torch.arange(3), softmax).isnan()


def test_bf16_stays_close():
    with torch.autocast("cpu", torch.bfloat16):
        torch.testing.assert_close(*both_ways(20, 50, 0.5), rtol=0.03, atol=0.01)


@pytest.mark.parametrize("rows", [8, 200])
@torch.no_grad()
def test_ranks_and_top_places_agree_with_all_logits(rows, monkeypatch):
    monkeypatch.setattr(exact_softmax, "_CPU_TILING", (rows, 6, 3))
    model, tokens = random_model(wanderers(), "hier")
    network = model.network
    batch, head = batch_of(model, tokens), network.head
    log_chances = functional.linear(network(batch), head.table, head.bias).log_softmax(1)
    chosen = log_chances.gather(1, batch["targets"][:, None])
    torch.testing.assert_close(network.loss(batch), -chosen.mean())  # the current place keeps its share of the loss,
    log_chances.scatter_(1, batch["excluded"][:, None], -torch.inf)  # but is never ranked or listed
    assert (batch["excluded"] == batch["places"].flatten()[batch["scored"]]).all()
    expected = chosen[:, 0], (log_chances >= chosen).sum(1).float(), log_chances.amax(1).exp()
    torch.testing.assert_close(tuple(network.score(batch)), expected)
    torch.testing.assert_close(network.top(batch, 3)[::-1], tuple(log_chances.exp().topk(3)))


@pytest.mark.parametrize(
    ("method", "slices"),
    [("hier", {80: (0, 12), 8: (12, 32)}), ("hier1km", {8: (0, 20)}), ("hier10km", {80: (0, 12)}), ("nonhier", {})],
)
def test_averaging_is_the_papers_equation_4(method, slices):
    network = random_model(wanderers(), method)[0].network.head
    cells = mesh.cells_at(network.vocabulary.places.lon, network.vocabulary.places.lat)
    expected = network.table.numpy(force=True).copy()
    for side, (first, end) in slices.items():
        region = np.unique(cells // side, axis=0, return_inverse=True)[1]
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
        ({"levels": [1_000]}, "method.levels"),
        ({"learning_rte": 1}, "not a setting"),
        ({"dropout": "much"}, "method.dropout must be a valid number"),
        ({"batch_size": 1.5}, "method.batch_size must be a valid integer"),
        ({"learning_rate": float("nan")}, "finite"),
        ({"hidden": True}, "method.hidden"),
    ],
)
def test_bad_settings_are_named(settings, cause):
    with pytest.raises(InputError, match=cause):
        PlaceEmbedder("hier", **settings)
