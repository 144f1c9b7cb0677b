"""What the LSTM reads about each visit besides its place."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierembed.data.sequences import Sequences
from hierembed.places.scheme import Places
from hierembed.places.vocabulary import UNKNOWN, Vocabulary

_DURATION_EDGES_S = 60 * np.array([5, 10, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 600, 720, 1_080, 1_440])
_UNKNOWN_DURATION = len(_DURATION_EDGES_S) + 1
TOKEN_COUNTS = (7, 24, _UNKNOWN_DURATION + 1)  # weekday, hour, duration


@dataclass(frozen=True)
class Tokens:
    """Sequences in a vocabulary's terms."""

    sequences: Sequences
    vocabulary: Vocabulary
    unseen: Places  # the places that the vocabulary lacks
    place: NDArray[np.int32]  # [visits]: index into the vocabulary's places, and then into `unseen`
    times: NDArray[np.int8]  # [visits, 3]: weekday, hour and duration class

    @classmethod
    def of(cls, sequences: Sequences, vocabulary: Vocabulary) -> "Tokens":
        token = vocabulary.find(sequences.places)
        is_unseen = token == UNKNOWN
        token[is_unseen] = len(vocabulary) + np.arange(is_unseen.sum())
        duration = np.digitize(sequences.duration_s, _DURATION_EDGES_S).astype(np.int8)
        duration[np.isnan(sequences.duration_s)] = _UNKNOWN_DURATION
        times = np.column_stack([*np.divmod(sequences.hour_of_week, 24), duration]).astype(np.int8)
        return cls(sequences, vocabulary, sequences.places[is_unseen], token.astype(np.int32)[sequences.place], times)

    @property
    def known_places(self) -> int:
        return len(self.vocabulary)

    def places_of(self, tokens: NDArray[np.int64]) -> Places:
        """The places that some values of `place` stand for."""
        unseen = tokens >= self.known_places
        both = self.vocabulary.places[tokens[~unseen]] + self.unseen[tokens[unseen] - self.known_places]
        return both[np.argsort(np.argsort(unseen, kind="stable"))]

    def targets(self, steps: NDArray[np.int64]) -> NDArray[np.int64]:
        """Each step's next place, or `UNKNOWN` if that is unseen or yet to come."""
        following = np.minimum(steps + 1, len(self.place) - 1)
        place = self.place[following].astype(np.int64)
        exists = (following > steps) & (self.sequences.position[following] > 0)
        return np.where(exists & (place < self.known_places), place, UNKNOWN)
