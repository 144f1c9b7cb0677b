"""Training and validation batches for the place encoder."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hierembed.models.hierplus.place_encoder.description import GROUPS
from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder, Survey
from hierembed.models.hierplus.place_encoder.network import Evidence, Examples

_MOST_PLACES = 10_000  # a larger city is sampled
_VALIDATION_EVERY = 10  # one place in so many is kept out of training
_VALIDATION_DRAWS = 4
_BATCH = 256
_SEEN_SHARE = 0.65  # of a place's visitors
_SEES_ALL = 0.25  # the share of training examples with nobody hidden, which teach it to keep what a lone visitor shows


class ExampleSource:
    """Draws places, and splits the visitors of each at random into those seen and those hidden.

    Every seed gets the same places for validation.

    Args:
        encoder: The place encoder.
        survey: The visits, as the encoder has read them.
    """

    def __init__(self, encoder: PlaceEncoder, survey: Survey) -> None:
        rng, description = np.random.default_rng(0), survey.description
        places = np.sort(rng.permutation(len(description))[:_MOST_PLACES])
        sums, weight, visitors = description.grouped_sums(places)
        self._groups = Evidence(encoder.centred(sums, weight[..., None]), weight[..., None], visitors[..., None])
        self._surroundings = survey.surroundings[places]
        # Validation needs a visitor to see and another to hide. In a tiny city any place will do.
        order = rng.permutation(len(places))
        order = order[np.argsort(description.visitors[places][order] < 2, kind="stable")]
        shared = int((description.visitors[places] > 1).sum())
        self._validation = torch.from_numpy(order[: max(shared // _VALIDATION_EVERY, 1)])
        self._chances = visitors.sum(1).sqrt().index_fill(0, self._validation, 0 if len(places) > 1 else 1)

    def training(self, steps: int, seed: int) -> Iterator[Examples]:
        """Draw the training batches. Busier places are drawn more often.

        Args:
            steps: How many batches to draw.
            seed: Decides the draws.

        Yields:
            One batch for each step.
        """
        generator, batch = torch.Generator().manual_seed(seed), min(_BATCH, len(self._chances))
        for _ in range(steps):
            places = torch.multinomial(self._chances, batch, replacement=True, generator=generator)
            yield self._split(places, _SEES_ALL, generator)

    def validation(self) -> Examples:
        """One batch of places that training never draws. No hidden visitor is seen."""
        return self._split(self._validation.repeat(_VALIDATION_DRAWS), 0.0, torch.Generator().manual_seed(0))

    def everyone(self) -> Evidence:
        """All the visitors of all the places."""
        return Evidence(*(each.sum(1) for each in self._groups))

    def _split(self, places: Tensor, sees_all: float, generator: torch.Generator) -> Examples:
        groups = [each.index_select(0, places) for each in self._groups]
        draws = (1 - torch.rand(len(places), GROUPS, generator=generator)) * (groups[1][..., 0] > 0)
        is_hidden = (draws > _SEEN_SHARE) | (draws == draws.amax(1, keepdim=True))
        is_seen = ~is_hidden | (torch.rand(len(places), 1, generator=generator) < sees_all)
        seen, hidden = zip(
            *((torch.stack([is_seen, is_hidden], 1).float() @ each).unbind(1) for each in groups), strict=True
        )
        return Examples(Evidence(*seen), self._surroundings[places], Evidence(*hidden))
