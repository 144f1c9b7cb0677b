"""The tree softmax compiled for the CPU: path probabilities, their gradients, and best-first search."""

import heapq
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hierembed.data.candidates import ANCHORS
from hierembed.io.compiled import inner_loop
from hierembed.models.vector_math import exp32, log32
from hierembed.places.tree import ROOT, Tree

Floats = NDArray[np.float32]
Indices = NDArray[np.int64]

# A node's cues: its log distance from each anchor, then these.
OWN_VISITS, VISITED, POPULARITY = range(ANCHORS, ANCHORS + 3)
CUES = POPULARITY + 1
BARRED_LOGIT = -1e4
FAINT = 1e-3
_AT_ONCE = -3.0  # a heap key ahead of every bound


class Questions(NamedTuple):
    """All that a batch of steps asks of the tree. A node's logit is its bias + slice · state + cues · cue weights."""

    table: Floats  # [nodes, widest slice + 1]: slice, padding, bias
    states: Floats  # [steps, levels, widest slice]: padded with zeros, as short loops are not vectorised
    cue_weights: Floats  # [steps, levels, CUES]
    anchors_km: Floats  # [steps, ANCHORS, 3]
    barred: Indices  # [steps]: the node that leads only to the current place
    starts: Indices  # [steps + 1]: each step's candidates
    paths: Indices  # [candidates, levels]
    own_visits: Floats  # [candidates]

    def about(self, steps: slice) -> "Questions":
        by_step = {name: getattr(self, name)[steps] for name in ("states", "cue_weights", "anchors_km", "barred")}
        return self._replace(starts=self.starts[steps.start : steps.stop + 1], **by_step)


@njit(cache=True, inline="always")
def _widest(tree: Tree) -> int:
    return int(np.diff(tree.children).max())


@inner_loop(fastmath=True)
def _siblings(tree: Tree, asked: Questions, step: int, level: int, parent: int, cues: Floats, chances: Floats) -> int:
    """Fill `cues` [CUES, children] and the probabilities `chances` of a parent's children. Returns their number."""
    first, end = tree.children[parent], tree.children[parent + 1]
    count = end - first
    xs, ys, zs, blur = (
        tree.xyz_km[0, first:end],
        tree.xyz_km[1, first:end],
        tree.xyz_km[2, first:end],
        tree.blur_km2[level],
    )
    for anchor in range(ANCHORS):
        x, y, z = (
            asked.anchors_km[step, anchor, 0],
            asked.anchors_km[step, anchor, 1],
            asked.anchors_km[step, anchor, 2],
        )
        for child in range(count):
            dx, dy, dz = xs[child] - x, ys[child] - y, zs[child] - z
            cues[anchor, child] = np.float32(0.5) * log32(dx * dx + dy * dy + dz * dz + blur)
    popularity = tree.popularity[first:end]
    for child in range(count):
        cues[OWN_VISITS, child], cues[VISITED, child], cues[POPULARITY, child] = 0, 0, popularity[child]
    for candidate in range(asked.starts[step], asked.starts[step + 1]):
        child = asked.paths[candidate, level] - first
        if 0 <= child < count:
            cues[OWN_VISITS, child] += asked.own_visits[candidate]
    for child in range(count):
        if cues[OWN_VISITS, child] > 0:
            cues[OWN_VISITS, child], cues[VISITED, child] = np.log1p(cues[OWN_VISITS, child]), 1
    state, table = asked.states[step, level], asked.table[first:end]
    for child in range(count):
        logit = table[child, -1]
        for column in range(len(state)):
            logit += table[child, column] * state[column]
        chances[child] = logit
    for cue in range(CUES):
        weight = asked.cue_weights[step, level, cue]
        for child in range(count):
            chances[child] += cues[cue, child] * weight
    if first <= asked.barred[step] < end:
        chances[asked.barred[step] - first] = BARRED_LOGIT
    _softmax(chances[:count])
    return int(count)


@njit(cache=True, fastmath=True, error_model="numpy", inline="always")
def _softmax(values: Floats) -> None:
    peak, total = values[0], np.float32(0)
    for at in range(len(values)):
        peak = max(peak, values[at])
    for at in range(len(values)):
        values[at] = exp32(values[at] - peak)
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@njit(cache=True, fastmath=True, nogil=True)
def walk(tree: Tree, asked: Questions, paths: Indices) -> tuple[Floats, Floats, Floats, Floats]:
    """Each path's log probability; its gradients for states and cue weights; and for every logit met, in order."""
    log_chances = np.zeros(len(paths), np.float32)
    for_states, for_weights = np.zeros_like(asked.states), np.zeros_like(asked.cue_weights)
    parents = _parents(paths).ravel()
    for_logits = np.empty((tree.children[parents + 1] - tree.children[parents]).sum(), np.float32)
    cues, at = np.empty((CUES, _widest(tree)), np.float32), 0
    for step in range(len(paths)):
        for level in range(paths.shape[1]):
            parent = paths[step, level - 1] if level else ROOT
            pull, first = for_logits[at:], tree.children[parent]
            count = _siblings(tree, asked, step, level, parent, cues, pull)
            log_chances[step] += np.log(max(pull[paths[step, level] - first], np.float32(1e-37)))
            pull[paths[step, level] - first] -= 1
            state, table = for_states[step, level], asked.table[first:]
            for child in range(count):
                pull[child] = -pull[child]
                for column in range(len(state)):
                    state[column] += pull[child] * table[child, column]
            for cue in range(CUES):
                total = np.float32(0)
                for child in range(count):
                    total += pull[child] * cues[cue, child]
                for_weights[step, level, cue] = total
            at += count
    return log_chances, for_states, for_weights, for_logits


@njit(cache=True)
def _parents(paths: Indices) -> Indices:
    parents = np.full_like(paths, ROOT)
    parents[:, 1:] = paths[:, :-1]
    return parents


@njit(cache=True, fastmath=True, nogil=True)
def table_gradient(
    tree: Tree, asked: Questions, paths: Indices, for_logits: Floats, upstream: Floats
) -> tuple[Indices, Floats]:
    """The rows of the table that `walk` touched, ascending, and their gradient."""
    parents = _parents(paths)
    touched = np.unique(parents)
    starts = np.zeros(len(touched) + 1, np.int64)
    starts[1:] = np.cumsum(tree.children[touched + 1] - tree.children[touched])
    rows, gradient = np.empty(starts[-1], np.int64), np.zeros((starts[-1], asked.table.shape[1]), np.float32)
    for group, parent in enumerate(touched):
        rows[starts[group] : starts[group + 1]] = np.arange(tree.children[parent], tree.children[parent + 1])
    at = 0
    for step in range(len(paths)):
        for level in range(paths.shape[1]):
            group = np.searchsorted(touched, parents[step, level])
            state = asked.states[step, level]
            block = gradient[starts[group] : starts[group + 1]]
            for child in range(len(block)):
                pull = for_logits[at + child] * upstream[step]
                block[child, -1] += pull
                for column in range(len(state)):
                    block[child, column] += pull * state[column]
            at += len(block)
    return rows, gradient


@njit(cache=True, nogil=True)
def best_first(
    tree: Tree,
    asked: Questions,
    places: Indices,
    shortlisted: Floats,
    explore: Floats,
    k: int,
    until: Indices,
    effort: float,
) -> tuple[Indices, Floats]:
    """Each step's `k` likeliest places in order, where p(place) = shortlisted + explore · p(path).

    No place below a node beats that node's probability plus its best shortlisted place's, so always opening the node
    with the highest such bound is exact. A step ends early once it has found its place in `until`.

    Where probability is spread thinly over everything, that opens the whole tree. So once `effort` nodes are scored
    a node under `FAINT` that holds no shortlisted place is passed over or, until k places are in hand, followed
    straight down.
    """
    found, found_chances = np.full((len(explore), k), -1), np.zeros((len(explore), k), np.float32)
    levels, first_place, widest = asked.states.shape[1], len(tree.children) - 1, _widest(tree)
    cues, chances, boost = np.empty((CUES, widest), np.float32), np.empty(widest, np.float32), np.empty(widest)
    for step in range(len(explore)):
        candidates = range(asked.starts[step], asked.starts[step + 1])
        heap = [(-2.0, ROOT, 0, float(np.float64(explore[step])))]  # -bound, node, its children's level, mass
        floors = [0.0] * k  # k places are known to reach these: nothing below the least is worth keeping
        for candidate in candidates:
            heapq.heappushpop(floors, np.float64(shortlisted[candidate]))
            if asked.paths[candidate, -1] == ROOT:
                heapq.heappush(
                    heap, (-np.float64(shortlisted[candidate]), first_place + places[candidate], levels, 0.0)
                )
        rank, scored = 0, 0
        while heap and rank < k:
            bound, node, level, mass = heapq.heappop(heap)
            if level == levels:
                found[step, rank], found_chances[step, rank] = node - first_place, -bound
                rank = k if node - first_place == until[step] else rank + 1
                continue
            hurried = scored > effort and (-bound == mass < FAINT or bound == _AT_ONCE)
            if hurried and floors[0] > 0:
                heap = [each for each in heap if each[2] == levels or -each[0] != each[3]]
                heapq.heapify(heap)
                continue
            first, count = tree.children[node], _siblings(tree, asked, step, level, node, cues, chances)
            boost[:count], scored = 0, scored + count
            for candidate in candidates:
                child = asked.paths[candidate, level] - first
                if 0 <= child < count and asked.paths[candidate, -1] != ROOT:
                    boost[child] = max(boost[child], shortlisted[candidate])
            straight_on = chances[:count].argmax() if hurried and level < levels - 1 else -1
            least = max(floors[0], FAINT * (scored > effort and floors[0] > 0 and level < levels - 1))
            for child in range(count):
                below = mass * chances[child]
                if child == straight_on:
                    heapq.heappush(heap, (_AT_ONCE, first + child, level + 1, below))
                elif below + boost[child] > 0 and below + boost[child] >= (floors[0] if boost[child] else least):
                    heapq.heappush(heap, (-below - boost[child], first + child, level + 1, below))
                    if level == levels - 1 and boost[child] == 0:
                        heapq.heappushpop(floors, below)
    return found, found_chances
