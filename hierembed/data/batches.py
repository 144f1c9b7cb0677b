"""Turn windows of visits, and the questions asked in them, into the tensors that a network reads."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from hierembed.data.arrays import Indices, spread
from hierembed.data.questions import NO_VISIT, Questions
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Stretch, Windows
from hierembed.places.scheme import UNKNOWN

Batch = dict[str, Tensor]
SCORING_BATCH = 4_096  # visits read at once
_MOST_QUESTIONS = 1_024  # in a batch whose steps have many each; more would not stay in the cache


class VisitReader:
    """Makes the part of a batch that every head needs.

    | Key | Shape | Holds |
    |---|---|---|
    | `places` | [windows, time] | Each visit's row in the vocabulary, or a larger number for an unseen place |
    | `times` | [windows, time, 3] | Its weekday, hour and duration class |
    | `scored` | [targets] | The flat positions in the windows from which the targets are predicted |
    | `targets` | [targets] | The places to predict, numbered like `places`; -1 for a visit yet to come |
    | `known` | [targets] | Whether the vocabulary has the target |
    | `excluded` | [targets] | The current place if it cannot be the target, or else -1 |

    Args:
        tokens: The visits, in the terms of the model's vocabulary.
    """

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens

    def __call__(self, stretch: Stretch, questions: Questions, rows: Indices) -> Batch:
        """Make the batch in which each of `questions` is asked at the matching one of `stretch.steps[rows]`."""
        return {name: torch.from_numpy(array) for name, array in self.arrays(stretch, questions, rows).items()}

    def arrays(self, stretch: Stretch, questions: Questions, rows: Indices) -> dict[str, NDArray[Any]]:
        """Make the batch as NumPy arrays. A head that needs more extends this.

        Args:
            stretch: The batch's windows.
            questions: What is to be predicted, and from which visits.
            rows: For each question, which of `stretch.steps` it is asked at.

        Returns:
            The arrays by their keys.
        """
        tokens = self.tokens
        targets = np.where(questions.answer == NO_VISIT, UNKNOWN, tokens.place[questions.answer]).astype(np.int64)
        return {
            "places": tokens.place[stretch.visits].astype(np.int64),
            "times": tokens.times[stretch.visits].astype(np.int64),
            "scored": stretch.scored[rows],
            "targets": targets,
            "known": (targets != UNKNOWN) & (targets < tokens.known_places),
            "excluded": np.where(
                tokens.sequences.scheme.merge_repeats, tokens.place[questions.step], np.int64(UNKNOWN)
            ),
        }


class ScoringBatches:
    """Some given questions, in batches. A batch's `numbers` are its questions' rows among them all.

    Args:
        reader: Makes a batch for the model's head.
        questions: What is to be predicted. Their steps ascend.
        window: The most visits that the encoder reads at once.
    """

    def __init__(self, reader: VisitReader, questions: Questions, window: int) -> None:
        self.reader, self.questions = reader, questions
        self._bounds = np.append(np.flatnonzero(np.diff(questions.step, prepend=-1)), len(questions.step))
        self._steps = questions.step[self._bounds[:-1]]
        most_asked = -(-len(questions.step) // max(len(self._steps), 1))  # at one step, on average
        visits = min(SCORING_BATCH, _MOST_QUESTIONS * window / max(most_asked, 1)) if most_asked > 1 else SCORING_BATCH
        self._windows = Windows.for_scoring(reader.tokens.sequences, self._steps, window, max(int(visits), window))

    def __len__(self) -> int:
        return len(self._windows)

    def get(self, index: int, epoch: int = 0) -> Batch:
        """Make one batch.

        Args:
            index: Which batch.
            epoch: Has no bearing on these batches.

        Returns:
            The batch.
        """
        stretch = self._windows[index]
        at = np.searchsorted(self._steps, stretch.steps)
        rows, numbers = spread(self._bounds[at], self._bounds[at + 1] - self._bounds[at])
        return self.reader(stretch, self.questions.take(numbers), rows) | {"numbers": torch.from_numpy(numbers)}


class TrainingBatches:
    """Every training step once an epoch. What a batch holds depends only on the seed, the epoch and its index.

    Args:
        reader: Makes a batch for the model's head.
        windows: The windows of the training visits.
        time_given: The share of the questions that tell the time of the next visit.
        horizon_days: If given, ask for a visit up to so many days ahead, and not for the next one.
        seed: Decides the order, and what is asked.
    """

    def __init__(
        self, reader: VisitReader, windows: Windows, time_given: float, horizon_days: float | None, seed: int
    ) -> None:
        self._reader, self._windows, self._seed, self._epoch = reader, windows, seed, -1
        self._time_given, self._horizon_days = time_given, horizon_days

    def __len__(self) -> int:
        return len(self._windows)

    def get(self, index: int, epoch: int = 0) -> Batch:
        """Make one batch.

        Args:
            index: Which batch of the epoch.
            epoch: The epoch, from 0.

        Returns:
            The batch.
        """
        if epoch != self._epoch:
            self._windows.shuffle((self._seed, epoch))
            self._epoch = epoch
        stretch = self._windows[index]
        sequences, rng = self._reader.tokens.sequences, np.random.default_rng([self._seed, epoch, index])
        if self._horizon_days is None:
            questions = Questions.next_visits(
                sequences, stretch.steps, rng.random(len(stretch.steps)) < self._time_given
            )
        else:
            questions = Questions.drawn_ahead(sequences, stretch.steps, self._horizon_days, rng)
        return self._reader(stretch, questions, np.arange(len(stretch.steps)))
