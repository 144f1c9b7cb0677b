"""The paper's model: one embedding table, tied to a softmax over all places."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierembed.data.batches import Batch
from hierembed.models.exact_softmax import logit_tiles, mean_cross_entropy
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
            torch.randn(len(level.cells), width)[level.of_place]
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
        return self.score(batch)[0]

    def score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        states, targets = self._states(batch), batch["targets"]
        chosen = (states * self.table[targets]).sum(1) + self.bias[targets]
        log_sum, ranks = torch.full_like(chosen, -torch.inf), torch.ones_like(chosen)
        for first, logits in logit_tiles(states, self.table, self.bias):
            log_sum = log_sum.logaddexp(logits.logsumexp(1))
            ahead = logits.gt_(chosen[:, None])
            column = (targets - first).clamp(0, ahead.shape[1] - 1)  # rounding must not put a target ahead of itself
            ranks += ahead.sum(1) - ahead.gather(1, column[:, None])[:, 0] * (column == targets - first)
        return chosen - log_sum, ranks.long()

    def top(self, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        blocks = self._states(batch).split(max(1, (1 << 24) // len(self.table)))
        best = [
            functional.linear(block, self.table, self.bias).softmax(1).topk(min(k, len(self.table))) for block in blocks
        ]
        return torch.cat([each.indices for each in best]), torch.cat([each.values for each in best])

    def embeddings(self) -> Tensor:
        return self.table

    def _states(self, batch: Batch) -> Tensor:
        known = batch["places"] < len(self.table)
        vectors = functional.embedding(batch["places"] * known, self.table, sparse=self.table.is_cpu) * known[..., None]
        return self.encoder(vectors, batch)  # type: ignore[no-any-return]
