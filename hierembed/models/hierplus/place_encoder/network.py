"""The network, and the task that it learns: from some of a place's visitors, tell how the others use it."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hierembed.models.hierplus.place_encoder.description import PRIOR_WEIGHT

_INPUT_DROPOUT, _HIDDEN_DROPOUT = 0.25, 0.15
_GAIN = 2.0  # brings a typical place's histograms to about unit size
_EVIDENCE = 2  # inputs that say how much a place's histograms rest on: its visitors' weight and their number
_USUAL_EVIDENCE = 1.75  # about the logarithm of either, which centres them


class Evidence(NamedTuple):
    """What some visitors showed of each place of a batch.

    Attributes:
        sums: [places, bins]: their weighted histograms, less what is usual and scaled.
        weight: [places, 1]: their total weight.
        visitors: [places, 1]: their number.
    """

    sums: Tensor
    weight: Tensor
    visitors: Tensor


class Examples(NamedTuple):
    """A training batch: what the network sees of each place, and the visitors whose histograms it must predict."""

    seen: Evidence
    surroundings: Tensor
    hidden: Evidence


class PlaceNetwork(nn.Module):
    """Predicts the histograms of a place's visits, from the two parts of its vector.

    `encode` makes the first part from the place's own histograms, and `decode` predicts from it. To that is added what
    `expect` makes of the second part, the surroundings. The fewer visitors a place has, the more of that it borrows.

    Args:
        bins: The number of bins in all the histograms together.
        surroundings_width: The width of a vector's second part.
        hidden: The width of the hidden layer.
        own_width: The width of a vector's first part.
    """

    def __init__(self, bins: int, surroundings_width: int, hidden: int, own_width: int) -> None:
        super().__init__()
        self.dropout = nn.Dropout(_INPUT_DROPOUT)
        self.encode = nn.Sequential(
            nn.Linear(bins + _EVIDENCE, hidden),
            nn.GELU(),
            nn.Dropout(_HIDDEN_DROPOUT),
            nn.Linear(hidden, own_width),
        )
        self.decode = nn.Linear(own_width, bins)
        self.expect = nn.Linear(surroundings_width, bins)
        for weight in self.expect.parameters():
            nn.init.zeros_(weight)

    def forward(self, seen: Evidence) -> Tensor:
        """Make the first part of the places' vectors.

        Args:
            seen: What some visitors showed of each place.

        Returns:
            The narrow layer's values, [places, own_width].
        """
        means = self.dropout(_GAIN * seen.sums / (seen.weight + PRIOR_WEIGHT))
        evidence = torch.cat([seen.weight, seen.visitors], 1).log1p() - _USUAL_EVIDENCE
        return self.encode(torch.cat([means, evidence], 1))  # type: ignore[no-any-return]

    def loss(self, examples: Examples) -> Tensor:
        """Predict the hidden visitors' histograms from those that are seen.

        Args:
            examples: A batch of places.

        Returns:
            The squared error, as a share of that of always predicting the usual histograms.
        """
        seen, surroundings, hidden = examples
        borrowed = self.expect(surroundings) * (PRIOR_WEIGHT / (seen.weight + PRIOR_WEIGHT))
        truth, trust = hidden.sums / hidden.weight, hidden.weight / (hidden.weight + PRIOR_WEIGHT)
        error = self.decode(self(seen)) + borrowed - truth
        return (trust * error.square()).sum() / (trust * truth.square()).sum().clamp(min=1e-6)  # type: ignore[no-any-return]
