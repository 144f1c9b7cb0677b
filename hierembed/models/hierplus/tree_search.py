"""The likeliest places of each step, without scoring them all."""

import heapq
from typing import NamedTuple

import numpy as np

from hierembed.data.arrays import Floats, Indices
from hierembed.models.hierplus.tree_kernels import WORK_ROWS, TreeInputs, score_siblings
from hierembed.parallel.compiled import compiled, inner_loop
from hierembed.places.scheme import UNKNOWN
from hierembed.places.tree import ROOT, Tree


class Effort(NamedTuple):
    """Once k places are in hand and `nodes` are scored, skip nodes under `faint` that hold no shortlisted place."""

    nodes: int
    faint: float


class Mixture(NamedTuple):
    """p(place) = `shortlisted` + `explore` · p(its path in the tree)."""

    places: Indices  # [candidates]
    shortlisted: Floats  # [candidates]
    explore: Floats  # [steps]

    def rows(self, steps: slice) -> "Mixture":
        """Take a thread's share of the batch.

        Args:
            steps: A range of the steps.

        Returns:
            The mixture of those steps.
        """
        return self._replace(explore=self.explore[steps])


@compiled(nogil=True)
def likeliest(
    tree: Tree, inputs: TreeInputs, mixture: Mixture, floors: Floats, k: int, effort: Effort
) -> tuple[Indices, Floats]:
    """Find each step's likeliest places.

    No place below a node beats that node's probability plus its best shortlisted place's. The search goes depth
    first, likeliest child first, and skips the nodes whose bound is below the k-th place so far.

    Where probability is spread thinly over everything, that opens the whole tree. `effort` then cuts it short.

    Args:
        tree: The tree of regions and places.
        inputs: The batch, as the compiled code reads it.
        mixture: The probabilities of the shortlisted places and of exploring.
        floors: For each step, the least probability worth listing.
        k: How many places to list.
        effort: When faint regions may be passed over.

    Returns:
        The places in order and their probabilities, both [steps, k]. An unfilled column holds `UNKNOWN` and 0.
    """
    found, found_chances = np.empty((len(floors), k), np.int64), np.empty((len(floors), k), np.float32)
    last_level, first_place, most = inputs.states.shape[1] - 1, len(tree.children) - 1, max(tree.most_children)
    cues = np.empty((WORK_ROWS, most), np.float32)
    chances, boost = np.empty(most, np.float32), np.empty(most, np.float32)
    for step in range(len(floors)):
        best, scored = _before_search(inputs, mixture, step, floors[step], k), 0
        waiting = [(0, -2.0, ROOT, float(np.float64(mixture.explore[step])))]  # -level, -bound, node, its mass
        while waiting:
            depth, negative_bound, node, mass = heapq.heappop(waiting)
            level, bound = -depth, -negative_bound
            faint = effort.faint if scored > effort.nodes and best[0][1] != UNKNOWN else 0.0
            if bound < best[0][0] or bound == mass < faint:
                continue
            first, count = tree.children[node], score_siblings(tree, inputs, step, level, node, cues, chances)
            _best_shortlisted(inputs, mixture, step, level, first, boost[:count])
            scored += count
            for child in range(count):
                below = mass * chances[child]
                bound = below + boost[child]
                if bound < best[0][0] or bound == 0:
                    continue
                if level == last_level:
                    heapq.heappushpop(best, (bound, first + child - first_place))
                elif boost[child] or bound >= faint:
                    heapq.heappush(waiting, (depth - 1, -bound, first + child, below))
        for rank in range(k - 1, -1, -1):
            chance, place = heapq.heappop(best)
            found[step, rank], found_chances[step, rank] = place, chance * (place != UNKNOWN)
    return found, found_chances


@inner_loop()
def _before_search(inputs: TreeInputs, mixture: Mixture, step: int, floor: float, k: int) -> list[tuple[float, int]]:
    """A heap of k (probability, place), least first: the shortlist's unseen places, and blanks at the floor.

    With k places on the shortlist, the floor rises to the least of them.
    """
    candidates = range(inputs.starts[step], inputs.starts[step + 1])
    reached = [float(np.float64(floor))] * k
    for candidate in candidates:
        heapq.heappushpop(reached, np.float64(mixture.shortlisted[candidate]))
    best = [(reached[0], UNKNOWN)] * k
    for candidate in candidates:
        if inputs.paths[candidate, -1] == ROOT and mixture.shortlisted[candidate] > 0:
            heapq.heappushpop(best, (np.float64(mixture.shortlisted[candidate]), mixture.places[candidate]))
    return best


@inner_loop(_nrt=False)
def _best_shortlisted(inputs: TreeInputs, mixture: Mixture, step: int, level: int, first: int, boost: Floats) -> None:
    """Fill `boost` with the highest shortlist probability below each sibling from `first` on."""
    boost[:] = 0
    for candidate in range(inputs.starts[step], inputs.starts[step + 1]):
        child = inputs.paths[candidate, level] - first
        if 0 <= child < len(boost) and inputs.paths[candidate, -1] != ROOT:
            boost[child] = max(boost[child], mixture.shortlisted[candidate])
