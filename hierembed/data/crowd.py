"""What everybody's training visits say about places, counted in people so that no one person dominates."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import tally
from hierembed.data.sequences import TRAIN
from hierembed.data.tokens import Tokens


class Crowd(NamedTuple):
    """How many people visited each place, and how many made each move.

    Place `i` was followed by `next_place[starts[i]:starts[i + 1]]`, for as many `movers` each.
    """

    visitors: NDArray[np.int64]
    starts: NDArray[np.int64]
    next_place: NDArray[np.int32]
    movers: NDArray[np.int32]

    @classmethod
    def of(cls, training: Tokens) -> "Crowd":
        """Count the visitors and the moves.

        Args:
            training: The training visits.

        Returns:
            The counts.
        """
        places, steps = training.known_places, training.sequences.steps_to(TRAIN)
        moves, move = np.unique(
            training.place[steps] * np.int64(places) + training.place[steps + 1], return_inverse=True
        )
        movers = np.diff(tally(move, training.sequences.person[steps], len(moves)).indptr)
        visitors = np.diff(tally(training.place, training.sequences.person, places).indptr)
        starts = np.searchsorted(moves // places, np.arange(places + 1))
        return cls(visitors.astype(np.int64), starts, (moves % places).astype(np.int32), movers.astype(np.int32))
