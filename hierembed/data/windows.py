"""Cut sequences into the stretches that the encoder reads, and group those into batches."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hierembed.data.arrays import Indices, spread
from hierembed.data.sequences import Sequences


@dataclass(frozen=True)
class Stretch:
    """One batch, as indices into its sequences."""

    visits: Indices  # [windows, time]; a short window repeats its last visit
    scored: Indices  # [steps]: the flat positions in `visits` to predict from
    steps: Indices  # [steps]: the visits at those positions


class Windows:
    """The windows in which some steps are read, grouped into batches.

    Args:
        steps: The visits from which to predict, ascending.
        read_from: For each step, the visit at which its window starts, ascending.
        batch_size: About how many visits a batch holds.
    """

    def __init__(self, steps: Indices, read_from: Indices, batch_size: int) -> None:
        self.steps = steps
        self._bounds = np.append(np.flatnonzero(np.diff(read_from, prepend=-1)), len(steps))
        self._first = read_from[self._bounds[:-1]]
        self._length = steps[self._bounds[1:] - 1] - self._first + 1
        self._order = np.argsort(self._length, kind="stable")  # like lengths together: little padding
        filled = np.cumsum(self._length[self._order])
        count = max(1, round(self._length.sum() / batch_size))
        cuts = np.searchsorted(filled, np.linspace(0, self._length.sum(), count + 1), side="right")
        self._batches = list(pairwise(np.unique(cuts)))

    @classmethod
    def for_training(cls, sequences: Sequences, window: int, batch_size: int) -> "Windows":
        """Read every step once, by cutting each person's steps into equal windows.

        Args:
            sequences: The visits.
            window: The most visits that the encoder reads at once.
            batch_size: About how many visits a batch holds.

        Returns:
            The windows.
        """
        steps = np.flatnonzero(sequences.position > 0) - 1
        total = np.diff(sequences.starts) - 1
        part = np.ceil(total / np.maximum(np.ceil(total / window), 1)).astype(np.int64)
        return cls(steps, steps - sequences.position[steps] % np.repeat(part, total), batch_size)

    @classmethod
    def for_scoring(cls, sequences: Sequences, steps: Indices, window: int, batch_size: int) -> "Windows":
        """Read some steps, each with half a window to a whole window of visits, or all that there are.

        What a step reads depends on its position alone, so evaluation and prediction agree.

        Args:
            sequences: The visits.
            steps: The visits from which to predict, ascending.
            window: The most visits that the encoder reads at once.
            batch_size: About how many visits a batch holds.

        Returns:
            The windows.
        """
        half, position = window // 2, sequences.position[steps]
        return cls(steps, steps - position + np.maximum(position // half - 1, 0) * half, batch_size)

    def __len__(self) -> int:
        return len(self._batches)

    def shuffle(self, seed: tuple[int, ...]) -> None:
        """Regroup and reorder the batches.

        Args:
            seed: Alone decides the result.
        """
        rng = np.random.default_rng(seed)
        self._order = np.lexsort([rng.random(len(self._length)), self._length])
        in_order = sorted(self._batches)
        self._batches = [in_order[index] for index in rng.permutation(len(in_order))]

    def __getitem__(self, index: int) -> Stretch:
        windows = self._order[slice(*self._batches[index])]
        first, length = self._first[windows], self._length[windows]
        visits = first[:, None] + np.minimum(np.arange(length.max()), length[:, None] - 1)
        counts = self._bounds[windows + 1] - self._bounds[windows]
        row, asked = spread(self._bounds[windows], counts)
        steps = self.steps[asked]
        return Stretch(visits, row * visits.shape[1] + steps - first[row], steps)
