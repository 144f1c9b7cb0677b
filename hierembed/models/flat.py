"""The paper's model: one embedding table, tied to a softmax over all places."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierembed.data.batches import Batch
from hierembed.models import exact_scores
from hierembed.models.exact_softmax import mean_cross_entropy
from hierembed.models.method import Method
from hierembed.models.network import Network
from hierembed.places.vocabulary import Vocabulary

_FIRST_SPREAD = 0.3


class FlatNetwork(Network):
    """Regions exist only through `average_slices`. An unseen place is read as a vector of zeros."""

    def __init__(self, method: Method, vocabulary: Vocabulary) -> None:
        super().__init__(method, vocabulary)
        # Drawn once a region: averaging draws of its places would leave all regions alike, near zero.
        slices = [
            torch.randn(len(level.regions), width)[level.of_place]
            for level, width in zip(vocabulary.levels, method.widths, strict=True)
        ]
        self.table = nn.Parameter(_FIRST_SPREAD * torch.cat(slices, 1))
        self.bias = nn.Parameter(torch.zeros(len(vocabulary)))
        for at, level in enumerate(vocabulary.levels[:-1]):
            self.register_buffer(f"starts_{at}", torch.from_numpy(level.starts), persistent=False)
            self.register_buffer(f"region_{at}", torch.from_numpy(level.of_place), persistent=False)

    @torch.no_grad()
    def average_slices(self) -> None:
        """The paper's equation 4: give all places of a region the mean of their slices for that level."""
        for at, slices in enumerate(self.table.split(list(self.method.widths), 1)[:-1]):
            means = torch.segment_reduce(slices, "mean", offsets=self.get_buffer(f"starts_{at}"), unsafe=True)
            slices.copy_(means[self.get_buffer(f"region_{at}")])

    def loss(self, batch: Batch) -> Tensor:
        return mean_cross_entropy(self._states(batch), self.table, self.bias, batch["targets"])

    def forward(self, batch: Batch) -> Tensor:
        states = self._states(batch)
        return self._chosen(states, batch["targets"]) - exact_scores.log_sums(states, self.table, self.bias)

    def score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states, targets = self._states(batch), batch["targets"]
        return exact_scores.log_chances_and_ranks(states, self.table, self.bias, targets, self._chosen(states, targets))

    def top(self, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        return exact_scores.likeliest(self._states(batch), self.table, self.bias, min(k, len(self.table)))

    def embeddings(self) -> Tensor:
        return self.table

    def _chosen(self, states: Tensor, targets: Tensor) -> Tensor:
        return (states * self.table[targets]).sum(1) + self.bias[targets]

    def _states(self, batch: Batch) -> Tensor:
        known = batch["places"] < len(self.table)
        vectors = functional.embedding(batch["places"] * known, self.table, sparse=self.table.is_cpu) * known[..., None]
        return self.encoder(vectors, batch)  # type: ignore[no-any-return]
