"""What all methods share: the tied-weight LSTM, and the questions a network answers."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn

from hierembed.data.batches import Batch, Reader, VisitReader
from hierembed.data.tokens import TOKEN_COUNTS, Tokens
from hierembed.models.method import Method
from hierembed.places.vocabulary import Vocabulary

_TIME_WIDTHS = (4, 8, 4)


class Encoder(nn.Module):
    """Two LSTM layers over place, weekday, hour and duration, and a readout of both layers."""

    def __init__(self, method: Method) -> None:
        super().__init__()
        self.times = nn.ModuleList(map(nn.Embedding, TOKEN_COUNTS, _TIME_WIDTHS))
        self.lower = nn.LSTM(method.width + sum(_TIME_WIDTHS), method.hidden, batch_first=True)
        self.upper = nn.LSTM(method.hidden, method.hidden, batch_first=True)
        self.readout = nn.Linear(2 * method.hidden, method.width)
        self.dropped = int(method.dropout * 256)

    def forward(self, places: Tensor, batch: Batch) -> Tensor:
        """Place vectors [windows, time, width] to the state at each scored step, [steps, width]."""
        times = [embed(batch["times"][..., at]) for at, embed in enumerate(self.times)]
        with torch.autocast(places.device.type, enabled=False):  # few processors have a bf16 LSTM
            lower = self.lower(torch.cat([self._dropout(places), *times], -1))[0]
            state = self.readout(torch.cat([lower, self.upper(lower)[0]], -1))
        return self._dropout(state.flatten(0, 1).index_select(0, batch["scored"]))

    def _dropout(self, values: Tensor) -> Tensor:
        """Spends one random byte on a value. PyTorch's own draws eight, on one core."""
        if not self.training or not self.dropped:
            return values
        draws = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: values.numel()].view(values.shape) >= self.dropped
        return values * (kept * (256 / (256 - self.dropped)))


class Network(nn.Module, ABC):
    """A next-place model. Calling it gives each step's log probability of its target, [steps].

    Where the target is unseen, that number and the rank mean nothing.
    """

    rank_cutoff: int | None = None  # ranks beyond this are only known to be beyond it

    def __init__(self, method: Method, vocabulary: Vocabulary) -> None:
        super().__init__()
        self.method, self.vocabulary = method, vocabulary
        self.encoder = Encoder(method)

    def reader(self, tokens: Tokens, training: bool = False) -> Reader:
        """The function that turns stretches of `tokens` into this network's batches."""
        return VisitReader(tokens)

    def optimiser(self, alone_on_cpu: bool) -> torch.optim.Optimizer:
        """Its first group holds the weights whose gradients are clipped and whose learning rate decays."""
        return torch.optim.Adam(self.parameters(), self.method.learning_rate, fused=True)

    def loss(self, batch: Batch) -> Tensor:
        """Mean cross-entropy of a training batch."""
        return -self(batch).mean()  # type: ignore[no-any-return]

    @abstractmethod
    def score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each target's log probability, and its rank among known places, from 1."""

    @abstractmethod
    def top(self, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        """The likeliest places and their probabilities, both [steps, k]. Unfilled columns have probability 0."""

    @abstractmethod
    def embeddings(self) -> Tensor:
        """[places, width], in the vocabulary's order."""
