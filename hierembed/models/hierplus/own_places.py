"""The places that each person visits, so that their own part can be taken out of everybody's counts."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Indices, spread
from hierembed.data.tokens import Tokens
from hierembed.parallel.compiled import compiled
from hierembed.places.tree import ROOT


class OwnPlaces(NamedTuple):
    """For a batch of steps.

    Attributes:
        places: The distinct known places of each person in the batch, in the order of their first visits.
        spans: For each step, [steps, 3]: where that person's places start, where those visited so far end, and where
            those that the crowd's counts include end. Outside training the last two are the same.
    """

    places: Indices
    spans: Indices


class FirstVisits:
    """Keeps every person's first visit to each known place.

    Args:
        tokens: The visits, in the terms of the model's vocabulary.
        in_crowd: Whether the crowd was counted from these very visits.
    """

    def __init__(self, tokens: Tokens, in_crowd: bool) -> None:
        self._tokens, self._in_crowd = tokens, in_crowd
        is_first = tokens.first_visit == np.arange(len(tokens.place), dtype=np.int32)
        self._visits = np.flatnonzero(is_first & (tokens.place < tokens.known_places))

    def own_places(self, steps: Indices) -> OwnPlaces:
        """List the places of the people in a batch.

        Args:
            steps: The visits from which the batch predicts.

        Returns:
            Their places, and which of them each step has seen.
        """
        starts = self._tokens.sequences.starts
        people, person = np.unique(np.searchsorted(starts, steps, "right") - 1, return_inverse=True)
        first, end = (np.searchsorted(self._visits, starts[people + ahead]) for ahead in (0, 1))
        offset = (np.cumsum(end - first) - end)[person]
        so_far = np.searchsorted(self._visits, steps, "right")
        spans = np.column_stack([first[person], so_far, end[person] if self._in_crowd else so_far]) + offset[:, None]
        return OwnPlaces(self._tokens.place[self._visits[spread(first, end - first)[1]]].astype(np.int64), spans)


@compiled(nogil=True)
def cut_where_only_own(paths: Indices, own_paths: Indices, spans: Indices, visitors: NDArray[np.float32]) -> None:
    """End each target's path, in place, before a node that exists only because of the person's own later visits.

    A model in use has never heard of such a place, so training must not learn to find it.

    Args:
        paths: The targets' paths in the tree, [steps, levels].
        own_paths: The paths of `OwnPlaces.places`.
        spans: `OwnPlaces.spans`.
        visitors: The number of visitors below each node.
    """
    for step in range(len(paths)):
        _, seen_end, end = spans[step]
        for level in range(paths.shape[1] if seen_end < end else 0):
            node, later = paths[step, level], 0
            for own in range(seen_end, end):
                later += own_paths[own, level] == node
            if later >= visitors[node]:  # so there is neither another visitor nor an earlier visit
                paths[step, level:] = ROOT
                break
