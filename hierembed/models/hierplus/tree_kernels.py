"""The tree softmax compiled for the CPU: path probabilities and their gradients."""

from typing import NamedTuple

import numpy as np

from hierembed.data.arrays import Floats, Indices, spread
from hierembed.models.hierplus.shortlist import ANCHORS
from hierembed.models.vector_math import exp32, log32
from hierembed.parallel.compiled import compiled, inner_loop
from hierembed.places.tree import ROOT, Tree

# A node's cues: its log distance from each anchor, then these.
OWN_VISITS, VISITED, POPULARITY = range(ANCHORS, ANCHORS + 3)
CUES = POPULARITY + 1
_OTHERS, _SEEN_BEFORE = range(CUES, CUES + 2)  # two more rows of working space
WORK_ROWS = _SEEN_BEFORE + 1
BARRED_LOGIT = -1e4
FEWEST_VISITORS = np.float32(0.5)  # stands for none, whose logarithm is not finite


class TreeInputs(NamedTuple):
    """All that a batch of steps asks of the tree. A node's logit is its bias + slice · state + cues · cue weights.

    A place's logit also has its traits · the wanted traits.
    """

    table: Floats  # [nodes, widest slice + 1]: slice, padding, bias
    states: Floats  # [steps, levels, widest slice]: padded with zeros, as short loops are not vectorised
    cue_weights: Floats  # [steps, levels, CUES]
    anchors_km: Floats  # [steps, ANCHORS, 3]
    barred: Indices  # [steps]: the node that leads only to the current place
    starts: Indices  # [steps + 1]: each step's candidates
    paths: Indices  # [candidates, levels]
    own_visits: Floats  # [candidates]
    own_paths: Indices  # [own places, levels]; see `OwnPlaces`
    own_spans: Indices  # [steps, 3]
    traits: Floats  # [places or more, trait width]: what each place is like
    wanted_traits: Floats  # [steps, trait width or 0]

    def rows(self, steps: slice) -> "TreeInputs":
        """Take a thread's share of the batch.

        Args:
            steps: A range of the steps.

        Returns:
            The inputs of those steps.
        """
        names = ("states", "cue_weights", "anchors_km", "barred", "own_spans", "wanted_traits")
        by_step = {name: getattr(self, name)[steps] for name in names}
        return self._replace(starts=self.starts[steps.start : steps.stop + 1], **by_step)


# Numba's private `_nrt` stops it counting references to the arrays, for which threads would contend at every call.
@inner_loop(fastmath=True, _nrt=False)
def score_siblings(
    tree: Tree, inputs: TreeInputs, step: int, level: int, parent: int, cues: Floats, chances: Floats
) -> int:
    """Take the softmax over the children of one node.

    Args:
        tree: The tree of regions and places.
        inputs: The batch, as the compiled code reads it.
        step: The row of the batch.
        level: The children's level.
        parent: The node.
        cues: Is filled with the children's cues, [WORK_ROWS, children or more].
        chances: Is filled with their probabilities.

    Returns:
        The number of children.
    """
    first, end = tree.children[parent], tree.children[parent + 1]
    count = end - first
    xs, ys, zs = tree.xyz_km[0, first:end], tree.xyz_km[1, first:end], tree.xyz_km[2, first:end]
    blur = tree.blur_km2[level]
    for anchor in range(ANCHORS):
        x, y, z = inputs.anchors_km[step, anchor]
        for child in range(count):
            dx, dy, dz = xs[child] - x, ys[child] - y, zs[child] - z
            cues[anchor, child] = np.float32(0.5) * log32(dx * dx + dy * dy + dz * dz + blur)
    popularity = tree.popularity[first:end]
    for child in range(count):
        cues[OWN_VISITS, child], cues[VISITED, child], cues[POPULARITY, child] = 0, 0, popularity[child]
    has_later_only = _leave_person_out(tree, inputs, step, level, first, count, cues)
    for candidate in range(inputs.starts[step], inputs.starts[step + 1]):
        child = inputs.paths[candidate, level] - first
        if 0 <= child < count:
            cues[OWN_VISITS, child] += inputs.own_visits[candidate]
    for child in range(count):
        if cues[OWN_VISITS, child] > 0:
            cues[OWN_VISITS, child], cues[VISITED, child] = np.log1p(cues[OWN_VISITS, child]), 1
    state, table = inputs.states[step, level], inputs.table[first:end]
    for child in range(count):
        logit = table[child, -1]
        for column in range(len(state)):
            logit += table[child, column] * state[column]
        chances[child] = logit
    if level == inputs.states.shape[1] - 1 and inputs.wanted_traits.shape[1]:
        wanted, traits = inputs.wanted_traits[step], inputs.traits[first - (len(tree.children) - 1) :]
        for child in range(count):
            logit = np.float32(0)
            for column in range(len(wanted)):
                logit += traits[child, column] * wanted[column]
            chances[child] += logit
    for cue in range(CUES):
        weight = inputs.cue_weights[step, level, cue]
        for child in range(count):
            chances[child] += cues[cue, child] * weight
    for own in range(inputs.own_spans[step, 1], inputs.own_spans[step, 2] if has_later_only else 0):
        child = inputs.own_paths[own, level] - first
        if 0 <= child < count and cues[_OTHERS, child] <= 0 and cues[_SEEN_BEFORE, child] == 0:
            chances[child] = BARRED_LOGIT
    if first <= inputs.barred[step] < end:
        chances[inputs.barred[step] - first] = BARRED_LOGIT
    _softmax(chances[:count])
    return int(count)


@inner_loop(fastmath=True, forceinline=True, _nrt=False)
def _leave_person_out(
    tree: Tree, inputs: TreeInputs, step: int, level: int, first: int, count: int, cues: Floats
) -> bool:
    """Count only other people towards popularity. Returns whether a sibling may exist only for a later own visit."""
    start, seen_end, end = inputs.own_spans[step, 0], inputs.own_spans[step, 1], inputs.own_spans[step, 2]
    has_later_only = False
    for own in range(start, end):
        child = inputs.own_paths[own, level] - first
        if 0 <= child < count:
            cues[_OTHERS, child], cues[_SEEN_BEFORE, child] = tree.visitors[first + child], 0
    for own in range(start, end):
        child = inputs.own_paths[own, level] - first
        if 0 <= child < count:
            cues[_OTHERS, child] -= 1
            cues[_SEEN_BEFORE, child] += own < seen_end
            cues[POPULARITY, child] = log32(max(cues[_OTHERS, child], FEWEST_VISITORS))
            has_later_only |= cues[_OTHERS, child] <= 0 and own >= seen_end
    return has_later_only


@compiled(fastmath=True, inline="always")
def _softmax(values: Floats) -> None:
    peak, total = values[0], np.float32(0)
    for at in range(len(values)):
        peak = max(peak, values[at])
    for at in range(len(values)):
        values[at] = exp32(values[at] - peak)
        total += values[at]
    for at in range(len(values)):
        values[at] /= total


@compiled(fastmath=True, nogil=True)
def walk(tree: Tree, inputs: TreeInputs, paths: Indices) -> tuple[Floats, Floats, Floats, Floats]:
    """Follow each target's path down the tree.

    Args:
        tree: The tree of regions and places.
        inputs: The batch, as the compiled code reads it.
        paths: The targets' nodes, [steps, levels]. A path ends at its first `ROOT`.

    Returns:
        Each path's log probability, and its gradients for the states, for the cue weights and for every logit met.
    """
    log_chances = np.zeros(len(paths), np.float32)
    for_states, for_weights = np.zeros_like(inputs.states), np.zeros_like(inputs.cue_weights)
    logits = 0
    for step, level in np.ndindex(paths.shape):
        parent = paths[step, level - 1] if level else ROOT
        logits += (tree.children[parent + 1] - tree.children[parent]) * (paths[step, level] != ROOT)
    for_logits, cues, at = np.empty(logits, np.float32), np.empty((WORK_ROWS, max(tree.most_children)), np.float32), 0
    for step in range(len(paths)):
        for level in range(paths.shape[1]):
            if paths[step, level] == ROOT:
                break
            parent = paths[step, level - 1] if level else ROOT
            pull, first = for_logits[at:], tree.children[parent]
            count = score_siblings(tree, inputs, step, level, parent, cues, pull)
            log_chances[step] += np.log(max(pull[paths[step, level] - first], np.float32(1e-37)))
            pull[paths[step, level] - first] -= 1
            state, table = for_states[step, level], inputs.table[first:]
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


def table_gradient(
    tree: Tree, inputs: TreeInputs, paths: Indices, for_logits: Floats, upstream: Floats
) -> tuple[Indices, Floats]:
    """Work out the gradient for the rows of the table that `walk` touched.

    Args:
        tree: The tree of regions and places.
        inputs: The batch, as the compiled code reads it.
        paths: As given to `walk`.
        for_logits: The last result of `walk`.
        upstream: The loss's gradient for each path's log probability.

    Returns:
        The rows, ascending, and their gradients.
    """
    is_walked = np.logical_and.accumulate(paths != ROOT, axis=1)
    parents = np.column_stack([np.full(len(paths), ROOT), paths[:, :-1]])
    touched, group = np.unique(parents[is_walked], return_inverse=True)
    sizes = tree.children[touched + 1] - tree.children[touched]
    gradient, starts = np.zeros((sizes.sum(), inputs.table.shape[1]), np.float32), np.append(0, sizes.cumsum())
    _add_gradients(gradient, starts, group, np.argwhere(is_walked), inputs.states, for_logits, upstream)
    return spread(tree.children[touched], sizes)[1], gradient


@compiled(fastmath=True, nogil=True)
def _add_gradients(
    gradient: Floats,
    starts: Indices,
    group: Indices,
    walked: Indices,
    states: Floats,
    for_logits: Floats,
    upstream: Floats,
) -> None:
    """Choice `i`, at the step and level `walked[i]`, was among the rows from `starts[group[i]]` to the next start."""
    at = 0
    for choice in range(len(group)):
        step, level = walked[choice, 0], walked[choice, 1]
        state, block = states[step, level], gradient[starts[group[choice]] : starts[group[choice] + 1]]
        for child in range(len(block)):
            pull = for_logits[at + child] * upstream[step]
            block[child, -1] += pull
            for column in range(len(state)):
                block[child, column] += pull * state[column]
        at += len(block)
