"""The paper's head: one embedding table, tied to a softmax over all places."""

from typing import Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierembed.data.batches import Batch
from hierembed.data.crowd import Crowd
from hierembed.models.head import FIRST_SPREAD, Head, Scores
from hierembed.models.method import Method
from hierembed.models.paper import exact_scores
from hierembed.models.paper.compiled_softmax import CompiledSoftmax
from hierembed.models.paper.exact_softmax import mean_cross_entropy
from hierembed.places.vocabulary import Vocabulary


class PaperHead(Head):
    """A table of all places, which is both the input and the output layer.

    The slices of a region are tied together only by `average_slices`.

    Where repeats are merged, the current place cannot be the target. It keeps its share of the softmax, so the loss is
    the paper's, but it is never ranked or listed.

    Args:
        method: The method's settings.
        vocabulary: The places seen in training.
        crowd: Everybody's counts of visitors and moves in training.
    """

    def __init__(self, method: Method, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__(method, vocabulary, crowd)
        # Drawn once a region: averaging draws of its places would leave all regions alike, near zero.
        slices = [
            torch.randn(len(level.regions), width)[level.of_place]
            for level, width in zip(vocabulary.levels, method.widths, strict=True)
        ]
        self.table = nn.Parameter(FIRST_SPREAD * torch.cat(slices, 1))
        self.bias = nn.Parameter(torch.zeros(len(vocabulary)))
        self._softmax = CompiledSoftmax()
        for at, level in enumerate(vocabulary.levels[:-1]):
            self.register_buffer(f"starts_{at}", torch.from_numpy(level.starts), persistent=False)
            self.register_buffer(f"region_{at}", torch.from_numpy(level.of_place), persistent=False)

    def train(self, mode: bool = True) -> Self:
        """Switch between training and scoring, and let go of the working memory of training.

        Args:
            mode: True for training, and false for scoring.

        Returns:
            This module.
        """
        self._softmax = CompiledSoftmax()
        return super().train(mode)

    @torch.no_grad()
    def average_slices(self) -> None:
        """The paper's equation 4: give all places of a region the mean of their slices for that level."""
        for at, slices in enumerate(self.table.split(list(self.method.widths), 1)[:-1]):
            means = torch.segment_reduce(slices, "mean", offsets=self.get_buffer(f"starts_{at}"), unsafe=True)
            slices.copy_(means[self.get_buffer(f"region_{at}")])

    def inputs(self, batch: Batch) -> Tensor:
        known = batch["places"] < len(self.table)
        return functional.embedding(batch["places"] * known, self.table, sparse=self.table.is_cpu) * known[..., None]

    def loss(self, states: Tensor, batch: Batch) -> Tensor:
        return mean_cross_entropy(states, self.table, self.bias, batch["targets"], self._softmax)

    def score(self, states: Tensor, batch: Batch, deepest: int | None = None) -> Scores:
        targets = batch["targets"] * batch["known"]
        log_chances, *rest = exact_scores.score(states, self.table, self.bias, batch["excluded"], targets)
        return Scores(log_chances.where(batch["known"], -torch.inf), *rest)

    def top(self, states: Tensor, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        return exact_scores.likeliest(states, self.table, self.bias, batch["excluded"], min(k, len(self.table)))

    def embeddings(self) -> Tensor:
        return self.table
