"""The next-place network: embedded visits go through an encoder, and a head turns its states into places."""

import torch
from torch import Tensor, nn

from hierembed.config.checked import Checked
from hierembed.config.parts import TARGET, Part, maker_of
from hierembed.data.batches import Batch
from hierembed.data.crowd import Crowd
from hierembed.data.tokens import TOKEN_COUNTS
from hierembed.io.errors import InputError
from hierembed.models.head import Head, Scores
from hierembed.models.method import Method
from hierembed.places.vocabulary import Vocabulary

HEADS = {"flat": "hierembed.models.paper.head.PaperHead", "tree": "hierembed.models.hierplus.head.ShortlistTreeHead"}
_TIME_WIDTHS = (4, 8, 4)  # of the embeddings of a visit's weekday, hour and duration
_BYTE = 256


class ModelConfig(Checked):
    """The groups of conf/ that say what a model is. A run stores them, resolved, in model.json."""

    method: Method
    encoder: Part
    head: Part | None
    places: Part


class Network(nn.Module):
    """The encoder and the head together.

    Args:
        config: Names the parts, and gives their settings.
        vocabulary: The places seen in training.
        crowd: Everybody's counts of visitors and moves in training.

    Raises:
        InputError: A part cannot be built from its settings.
    """

    def __init__(self, config: ModelConfig, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__()
        self.method, self.vocabulary = config.method, vocabulary
        width, head = config.method.width, config.head or {TARGET: HEADS[config.method.output]}
        self.times = nn.ModuleList(map(nn.Embedding, TOKEN_COUNTS, _TIME_WIDTHS))
        self.encoder = maker_of(config.encoder, "encoder")(input_size=width + sum(_TIME_WIDTHS), output_size=width)
        self.head: Head = maker_of(head, "head")(method=config.method, vocabulary=vocabulary, crowd=crowd)
        if not isinstance(self.head, Head):
            raise InputError(f"head: {head[TARGET]} must be a subclass of hierembed.Head")

    def forward(self, batch: Batch) -> Tensor:
        """Embed the visits of a batch, and run the encoder over them.

        Args:
            batch: A batch, as the head's `reader` made it.

        Returns:
            The state from which each target is predicted, [targets, width].
        """
        times = [embed(batch["times"][..., at]) for at, embed in enumerate(self.times)]
        states = self.encoder(torch.cat([self._dropout(self.head.inputs(batch)), *times], -1))
        return self._dropout(states.flatten(0, 1).index_select(0, batch["scored"]).float())

    def loss(self, batch: Batch) -> Tensor:
        """Compute the loss of a training batch.

        Args:
            batch: A batch, as the head's `reader` made it.

        Returns:
            The mean cross-entropy of its targets.
        """
        return self.head.loss(self(batch), batch)

    def score(self, batch: Batch, deepest: int | None = None) -> Scores:
        """Score a batch's targets.

        Args:
            batch: A batch, as the head's `reader` made it.
            deepest: The deepest rank of interest. By default it is the head's `rank_cutoff`.

        Returns:
            The scores. A target that has no probability, or ranks deeper, gets an infinite rank.
        """
        deepest = deepest or self.head.rank_cutoff
        scores = self.head.score(self(batch), batch, deepest)
        is_found = scores.log_chances.isfinite() & (scores.ranks <= (deepest or torch.inf))
        return scores._replace(ranks=scores.ranks.float().where(is_found, torch.inf))

    def top(self, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        """List the likeliest places for each target.

        Args:
            batch: A batch, as the head's `reader` made it.
            k: How many places to list.

        Returns:
            The places and their probabilities, both [targets, k].
        """
        return self.head.top(self(batch), batch, k)

    def check_encoder(self) -> None:
        """Try the encoder on random visits.

        Raises:
            InputError: It gives the wrong shape, or it looks ahead and so would see its own targets.
        """
        width, was_training = self.method.width, self.training
        visits = torch.randn(2, min(4, self.method.window), width + sum(_TIME_WIDTHS), generator=torch.Generator())
        changed = torch.cat([visits[:, :-1], -visits[:, -1:]], 1)
        with torch.no_grad():
            before, after = (self.eval().encoder(each) for each in (visits, changed))
        self.train(was_training)
        if not isinstance(before, Tensor) or before.shape != (*visits.shape[:2], width):
            raise InputError("the encoder must return one tensor of shape [windows, time, output_size]")
        if not torch.allclose(before[:, :-1], after[:, :-1], atol=1e-5):
            raise InputError("the encoder looks ahead: a state changed with a later visit, which is its own target")

    def _dropout(self, values: Tensor) -> Tensor:
        """Spends one random byte on a value. PyTorch's own draws eight, on one core."""
        dropped = int(self.method.dropout * _BYTE)
        if not self.training or not dropped:
            return values
        draws = values.new_empty(values.numel() // 8 + 1, dtype=torch.int64).random_(-(2**63), None)
        kept = draws.view(torch.uint8)[: values.numel()].view(values.shape) >= dropped
        return values * (kept * (_BYTE / (_BYTE - dropped)))
