"""A trained model: a network with all that it needs to read new visits."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.data.batches import Batch, ScoringBatches
from hierembed.data.crowd import Crowd
from hierembed.data.protocol import Protocol
from hierembed.data.questions import Questions
from hierembed.data.sequences import Sequences
from hierembed.data.tokens import Tokens
from hierembed.models.method import Method
from hierembed.models.network import ModelConfig, Network
from hierembed.places.vocabulary import Vocabulary


@dataclass(frozen=True)
class Model:
    """A network, and what was known when it was trained.

    Attributes:
        config: What the network was built from.
        visits: The number of training visits to each place.
        reading: How the training visits were read: `timezone`, `source_timezone`, `datum`, `crs` and `kind`.
        protocol: How they were split and filtered.
        trained_with: The optimiser's and the scheduler's config, for the record only.
    """

    config: ModelConfig
    network: Network
    visits: NDArray[np.int64]
    reading: dict[str, Any] = field(default_factory=dict)
    protocol: Protocol = field(default_factory=Protocol)
    trained_with: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def untrained(cls, config: ModelConfig, training: Tokens, **about: Any) -> "Model":
        """Build a model with random weights.

        Args:
            config: Names the parts, and gives their settings.
            training: The training visits.
            about: The `reading`, `protocol` and `trained_with` to keep.

        Returns:
            The model.
        """
        network = Network(config, training.vocabulary, Crowd.of(training))
        return cls(config, network, np.bincount(training.place), **about)

    @property
    def method(self) -> Method:
        """The method's settings."""
        return self.config.method

    @property
    def vocabulary(self) -> Vocabulary:
        """The places seen in training."""
        return self.network.vocabulary

    @property
    def crowd(self) -> Crowd:
        """Everybody's counts of visitors and moves in training."""
        return self.network.head.crowd

    def tokens_of(self, visits: pd.DataFrame) -> Tokens:
        """Put visits into this model's terms. No person's tokens depend on another's.

        Args:
            visits: A table as `load_visits` gives it.

        Returns:
            The tokens.

        Raises:
            InputError: No visit lies in a place.
        """
        sequences = Sequences.of(visits, self.vocabulary.scheme, known=self.vocabulary.places)
        return Tokens.of(self.protocol.sampled(sequences), self.vocabulary)

    def batches(self, tokens: Tokens, questions: Questions) -> Iterator[Batch]:
        """Switch the network to scoring, and make the batches that answer some questions.

        Args:
            tokens: The visits, in the terms of the model's vocabulary.
            questions: What is to be predicted, and from which visits.

        Yields:
            Each batch, on the network's device.
        """
        network = self.network.eval()
        batches = ScoringBatches(network.head.reader(tokens), questions, self.method.window)
        device = next(network.parameters()).device
        for index in range(len(batches)):
            yield {name: each.to(device) for name, each in batches.get(index).items()}
