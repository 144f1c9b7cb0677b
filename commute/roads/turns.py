"""Turn restrictions: from a file's nodes to banned runs of edges, and from those to a network that obeys them."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from commute.arrays import Ints, offsets_of

Run = tuple[int, ...]


class Turn(NamedTuple):
    """A rule about one manoeuvre, whose nodes run from just before its first junction to just after its last."""

    nodes: Run
    only: bool  # whether the manoeuvre is the only one allowed; otherwise it is banned
    modes: int


class Ban(NamedTuple):
    """Edges that these modes may not follow one after the other."""

    edges: Run
    modes: int


def bans_of(turns: list[Turn], points: Ints, point_offsets: Ints, of_segment: Ints) -> tuple[Ban, ...]:
    """The bans that these rules come to. A rule on roads that the network lacks is left out.

    Args:
        turns: rules whose nodes are numbered like `points`.
        points: the points of all segments, end to end.
        point_offsets: where each segment's points start.
        of_segment: (segments, 2) the forward and the backward edge of each segment, or -1.
    """
    wanted = np.array([node for turn in turns for node in turn.nodes], np.int64)
    leaving: dict[int, dict[int, int]] = defaultdict(dict)  # by a junction and the next point
    arriving = {}  # by the point before a junction, and the junction
    first, last = point_offsets[:-1], point_offsets[1:] - 1
    for side, (end, inner) in enumerate(((first, first + 1), (last, last - 1))):
        near = np.isin(points[end], wanted)
        rows = zip(points[end[near]].tolist(), points[inner[near]].tolist(), of_segment[near].tolist(), strict=True)
        for junction, point, edges in rows:
            leaving[junction][point], arriving[point, junction] = edges[side], edges[1 - side]
    modes: dict[Run, int] = defaultdict(int)
    for turn in turns:
        for run in _banned_runs(turn, leaving, arriving):
            modes[run] |= turn.modes
    return tuple(Ban(run, modes[run]) for run in sorted(modes))


def _banned_runs(turn: Turn, leaving: dict[int, dict[int, int]], arriving: dict[tuple[int, int], int]) -> Iterator[Run]:
    """Turning back on the spot is not listed, as routes do that only at dead ends."""
    nodes = turn.nodes
    run: Run = (arriving.get((nodes[0], nodes[1]), -1),)
    run += tuple(leaving[node].get(after, -1) for node, after in pairwise(nodes[1:]) if node in leaving)
    if min(run) < 0 or nodes[-2] not in leaving:
        return
    if not turn.only:
        yield from [run] * (nodes[-1] != nodes[-3])
        return
    junctions = [at for at in range(1, len(nodes) - 1) if nodes[at] in leaving]
    for passed, at in enumerate(junctions, 1):
        for after, edge in leaving[nodes[at]].items():
            if edge >= 0 and after not in (nodes[at + 1], nodes[at - 1]):
                yield (*run[:passed], edge)


def split_junctions(tail: Ints, head: Ints, banned: set[Run], junctions: int) -> tuple[Ints, Ints, Ints]:
    """Build bans into a directed graph, so that any search obeys them.

    Whoever has come along the start of a banned run arrives at a copy of the junction, which has copies of only
    those edges that they may take next.

    Args:
        tail: the junction that each edge leaves, or -1 for no edge. Edges `2i` and `2i + 1` are opposites.
        head: the junction that each edge enters.
        banned: runs of two or more edges.
        junctions: their number. The copies are numbered from here on.

    Returns:
        The new head of each edge; (copies, 3) the edge, tail and head of each copied edge; and the junction that
        each new one is a copy of.
    """
    starts = sorted({run[:size] for run in banned for size in range(1, len(run))})
    copy_of = {start: junctions + number for number, start in enumerate(starts)}
    order = np.argsort(tail, kind="stable")
    offsets = offsets_of(np.bincount(tail + 1, minlength=junctions + 1))[1:]
    new_head, copies = head.copy(), []
    for start, junction in copy_of.items():
        last = start[-1]
        if len(start) == 1:
            new_head[last] = junction
        onward = {}
        for edge in order[offsets[head[last]] : offsets[head[last] + 1]].tolist():
            endings = [(*start[at:], edge) for at in range(len(start) + 1)]
            if banned.isdisjoint(endings):
                onward[edge] = next((copy_of[ending] for ending in endings if ending in copy_of), head[edge])
        copies += [(edge, junction, end) for edge, end in onward.items() if edge != last ^ 1 or len(onward) == 1]
    return new_head, np.array(copies, np.int64).reshape(-1, 3), head[[start[-1] for start in starts]]
