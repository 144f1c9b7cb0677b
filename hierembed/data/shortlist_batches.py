"""The batches of `hierplus`: places as paths in the tree, and each step's shortlist."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from hierembed.data import candidates
from hierembed.data.batches import Batch, VisitReader
from hierembed.data.crowd import Crowd
from hierembed.data.threads import in_parts
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Stretch
from hierembed.places.tree import ROOT, Tree, paths_to

_NO_EVIDENCE = 0.25  # added before taking logs


@dataclass(frozen=True)
class ShortlistOptions:
    """The first three are the method's settings. `in_crowd`: the crowd was counted from these very visits."""

    own_places: int
    others_places: int
    distance: bool
    in_crowd: bool


class ShortlistReader(VisitReader):
    def __init__(self, tokens: Tokens, tree: Tree, crowd: Crowd, options: ShortlistOptions) -> None:
        super().__init__(tokens)
        self.tree, self.crowd, self.options = tree, crowd, options
        self.paths = _joined(tree.paths, paths_to(tokens.unseen, tokens.vocabulary))
        xyz_km = _joined(tree.xyz_km[:, -len(tree.paths) :].T, tokens.unseen.xyz_km())
        visits = tokens.sequences
        self.histories = candidates.Histories(
            tokens.place, visits.position, visits.local_s, visits.hour_of_week, np.ascontiguousarray(xyz_km)
        )

    def __call__(self, stretch: Stretch) -> Batch:
        batch, steps = super().__call__(stretch), stretch.steps
        *lists, own_visits, paths = in_parts(lambda part: self._shortlist(steps[part]), len(steps))
        counts, places, evidence, context, anchors = lists
        here = anchors[:, 0]
        arrays = {
            "places": self._paths(batch["places"].numpy()),
            "target_paths": self._paths(np.maximum(batch["targets"].numpy(), 0)),
            "barred": np.where(here < self.tokens.known_places, self.tree.sole.take(here, mode="clip"), ROOT),
            "anchors_km": self.histories.xyz_km[anchors],
            "context": context,
            "starts": np.append(0, counts.cumsum()),
            "step": np.repeat(np.arange(len(steps)), counts),
            "candidates": places,
            "paths": paths,
            "own_visits": own_visits,
            "evidence": evidence,
        }
        return batch | {name: torch.from_numpy(array) for name, array in arrays.items()}

    def _shortlist(self, steps: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
        """The shortlists with their evidence as logs, then each candidate's own visits and path."""
        options = self.options
        lists = candidates.shortlist(
            self.histories, self.crowd, steps, options.own_places, options.others_places, options.in_crowd
        )
        own_visits = lists.evidence[:, candidates.VISITS].copy()
        if not options.distance:
            lists.evidence[:, candidates.FROM_HERE : candidates.FROM_BASE + 1] = 0
        np.log(np.add(lists.evidence, _NO_EVIDENCE, out=lists.evidence), out=lists.evidence)
        return *lists, own_visits, self._paths(lists.place)

    def _paths(self, places: NDArray[np.int64]) -> NDArray[np.int64]:
        return self.paths.take(places, axis=0).astype(np.int64)


def _joined(known: NDArray[Any], unseen: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([known, unseen], dtype=known.dtype) if len(unseen) else known
