"""What the encoder reads about each visit besides its place."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierembed.data.sequences import Sequences
from hierembed.parallel.compiled import compiled
from hierembed.places.scheme import UNKNOWN, Places
from hierembed.places.vocabulary import Vocabulary

_DURATION_EDGES_S = 60 * np.array([5, 10, 20, 30, 45, 60, 90, 120, 180, 240, 360, 480, 600, 720, 1_080, 1_440])
_UNKNOWN_DURATION = len(_DURATION_EDGES_S) + 1
TOKEN_COUNTS = (7, 24, _UNKNOWN_DURATION + 1)  # weekday, hour, duration
_ABROAD_KM = 300


@dataclass(frozen=True)
class Tokens:
    """Sequences in a vocabulary's terms. A *token* is a number for a place, a weekday, an hour or a duration."""

    sequences: Sequences
    vocabulary: Vocabulary
    unseen: Places  # the places that the vocabulary lacks
    place: NDArray[np.int32]  # [visits]: index into the vocabulary's places, and then into `unseen`
    times: NDArray[np.int8]  # [visits, 3]: weekday, hour and duration class

    @classmethod
    def of(cls, sequences: Sequences, vocabulary: Vocabulary) -> "Tokens":
        """Number the places and times of some visits.

        Args:
            sequences: The visits.
            vocabulary: The places seen in training.

        Returns:
            The tokens.
        """
        token = vocabulary.find(sequences.places)
        is_unseen = token == UNKNOWN
        token[is_unseen] = len(vocabulary) + np.arange(is_unseen.sum())
        duration = np.digitize(sequences.duration_s, _DURATION_EDGES_S).astype(np.int8)
        duration[np.isnan(sequences.duration_s)] = _UNKNOWN_DURATION
        times = np.column_stack([*np.divmod(sequences.hour_of_week, 24), duration]).astype(np.int8)
        return cls(sequences, vocabulary, sequences.places[is_unseen], token.astype(np.int32)[sequences.place], times)

    @property
    def known_places(self) -> int:
        """The size of the vocabulary. A place with this number or a larger one is unseen."""
        return len(self.vocabulary)

    def places_of(self, tokens: NDArray[np.integer[Any]]) -> Places:
        """Look places up by their numbers.

        Args:
            tokens: Values as in `place`.

        Returns:
            Their ids and centres.
        """
        unseen = tokens >= self.known_places
        both = self.vocabulary.places[tokens[~unseen]] + self.unseen[tokens[unseen] - self.known_places]
        return both[np.argsort(np.argsort(unseen, kind="stable"))]

    @cached_property
    def first_visit(self) -> NDArray[np.int32]:
        """For each visit, the same person's first visit to its place."""
        return _first_visits(self.place, self.sequences.position, self.known_places + len(self.unseen))

    @cached_property
    def is_abroad(self) -> NDArray[np.bool_]:
        """For each value of `place`, whether it lies in another part of the world than every known place."""
        away_km = self.vocabulary.distances_km(self.unseen)
        return np.concatenate([np.zeros(self.known_places, bool), away_km > _ABROAD_KM])


@compiled
def _first_visits(place: NDArray[np.int32], position: NDArray[np.int32], places: int) -> NDArray[np.int32]:
    first_at, first = np.full(places, -1, np.int32), np.empty(len(place), np.int32)
    for visit in range(len(place)):
        if first_at[place[visit]] < visit - position[visit]:  # it was somebody else's
            first_at[place[visit]] = visit
        first[visit] = first_at[place[visit]]
    return first
