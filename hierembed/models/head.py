"""A head holds the places' vectors, and turns the encoder's states into probabilities of places."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import torch
from torch import Tensor, nn

from hierembed.data.batches import Batch, VisitReader
from hierembed.data.crowd import Crowd
from hierembed.data.tokens import Tokens
from hierembed.models.method import Method
from hierembed.places.vocabulary import Vocabulary

FIRST_SPREAD = 0.3  # the standard deviation of an untrained embedding


class Scores(NamedTuple):
    """How well the targets of a batch were predicted. Each is [targets].

    Attributes:
        log_chances: The log probability of the target; minus infinity if the model cannot name it.
        ranks: One more than the number of other places that are at least as likely, so a tie is never a hit.
        confidence: The probability of the likeliest place.
    """

    log_chances: Tensor
    ranks: Tensor
    confidence: Tensor


class Head(nn.Module, ABC):
    """What the network asks of a head. For a head of your own, subclassing `SoftmaxHead` is the short way.

    Args:
        method: The method's settings.
        vocabulary: The places seen in training.
        crowd: Counts of their visitors, and of the moves between them.
    """

    rank_cutoff: int | None = None  # ranks beyond this are only known to be beyond it

    def __init__(self, method: Method, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__()
        self.method, self.vocabulary, self.crowd = method, vocabulary, crowd

    def reader(self, tokens: Tokens, training: bool = False) -> VisitReader:
        """Give the function that turns visits into this head's batches.

        Args:
            tokens: The visits, in the terms of the model's vocabulary.
            training: Whether these are the training visits, from which `crowd` was counted.

        Returns:
            A `VisitReader`, or a subclass that adds what the head needs.
        """
        return VisitReader(tokens)

    def inputs(self, batch: Batch) -> Tensor:
        """Look up the vector of each visit's place. An unseen place is read as zeros.

        Args:
            batch: A batch, as the head's `reader` made it.

        Returns:
            The vectors, [windows, time, width].
        """
        table = self.embeddings()
        known = batch["places"] < len(table)
        return nn.functional.embedding(batch["places"] * known, table) * known[..., None]

    @abstractmethod
    def loss(self, states: Tensor, batch: Batch) -> Tensor:
        """Compute the loss of a training batch.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.

        Returns:
            The mean cross-entropy of its targets.
        """

    @abstractmethod
    def score(self, states: Tensor, batch: Batch, deepest: int | None = None) -> Scores:
        """Score a batch's targets.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.
            deepest: Past this rank, a target's rank and confidence need not be exact.

        Returns:
            Each target's log probability, rank and confidence.
        """

    @abstractmethod
    def top(self, states: Tensor, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        """List the likeliest places for each target.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.
            k: How many places to list.

        Returns:
            The places and their probabilities, both [targets, k]. Unfilled columns have probability 0.
        """

    @abstractmethod
    def embeddings(self) -> Tensor:
        """Return every place's vector in the vocabulary's order, [places, width]."""


class SoftmaxHead(Head):
    """A softmax over all places in plain PyTorch. Override `forward` to give the logits in another way.

    Args:
        method: The method's settings.
        vocabulary: The places seen in training.
        crowd: Everybody's counts of visitors and moves in training.
    """

    def __init__(self, method: Method, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__(method, vocabulary, crowd)
        self.table = nn.Parameter(FIRST_SPREAD * torch.randn(len(vocabulary), method.width))

    def forward(self, states: Tensor) -> Tensor:
        """Score every place.

        Args:
            states: The encoder's state for each target, [targets, width].

        Returns:
            The logits, [targets, places].
        """
        return states @ self.table.T

    def loss(self, states: Tensor, batch: Batch) -> Tensor:
        return nn.functional.cross_entropy(self(states), batch["targets"])

    def score(self, states: Tensor, batch: Batch, deepest: int | None = None) -> Scores:
        log_chances = self._log_chances(states, batch)
        chosen = log_chances.gather(1, (batch["targets"] * batch["known"])[:, None])
        ranks = (log_chances >= chosen).sum(1)
        return Scores(chosen[:, 0].where(batch["known"], -torch.inf), ranks, log_chances.amax(1).exp())

    def top(self, states: Tensor, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        log_chances, places = self._log_chances(states, batch).topk(min(k, len(self.table)))
        return places, log_chances.exp()

    def embeddings(self) -> Tensor:
        return self.table

    def _log_chances(self, states: Tensor, batch: Batch) -> Tensor:
        is_excluded = torch.arange(len(self.table), device=states.device) == batch["excluded"][:, None]
        return self(states).float().log_softmax(1).masked_fill(is_excluded, -torch.inf)  # type: ignore[no-any-return]
