"""Turn stretches of visits into the tensors that a network reads."""

from collections.abc import Callable

import torch
from torch import Tensor

from hierembed.data.tokens import Tokens
from hierembed.data.windows import Stretch

Batch = dict[str, Tensor]
Reader = Callable[[Stretch], Batch]


class VisitReader:
    """The part of a batch that every network needs."""

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __call__(self, stretch: Stretch) -> Batch:
        return {
            "places": torch.from_numpy(self.tokens.place[stretch.visits]).long(),
            "times": torch.from_numpy(self.tokens.times[stretch.visits]).long(),
            "scored": torch.from_numpy(stretch.scored),
            "targets": torch.from_numpy(self.tokens.targets(stretch.steps)),
        }
