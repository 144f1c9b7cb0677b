"""Join pieces of road end to end wherever only two meet and nothing about them changes."""

import numpy as np

from commute.arrays import Flags, Ints
from hierembed.parallel.compiled import compiled


def changes(values: Ints) -> Flags:
    """Where a run of equal values starts."""
    first = np.ones(len(values), bool)
    first[1:] = values[1:] != values[:-1]
    return first


def chain(points: Ints, kind: Ints, directed: Flags, fixed: Ints) -> tuple[Ints, Ints]:
    """Put pieces into chains.

    Args:
        points: (pieces, 2) the point at either end of each piece.
        kind: only pieces of one kind are joined.
        directed: the pieces that may only be followed from their first point to their second.
        fixed: points at which every chain stops.

    Returns:
        The end by which each piece is entered (`2 * piece + end`), chain after chain, and the offsets of the chains.
    """
    entered, opens = _walk(_partners(points.ravel(), kind, directed, fixed), directed)
    return entered, np.append(np.flatnonzero(opens), len(entered))


def _partners(point: Ints, kind: Ints, directed: Flags, fixed: Ints) -> Ints:
    """For each end of a piece, the end that carries straight on from it, or -1 at a junction."""
    passable = np.bincount(point, minlength=fixed.max(initial=0) + 1) == 2
    passable[fixed] = False
    ends = np.flatnonzero(passable[point]).astype(np.int32)
    one, other = ends[np.argsort(point[ends], kind="stable")].reshape(-1, 2).T
    alike = (kind[one // 2] == kind[other // 2]) & (directed[one // 2] == directed[other // 2])
    alike &= ~directed[one // 2] | (one % 2 != other % 2)
    partner = np.full(len(point), -1, np.int32)
    partner[one[alike]], partner[other[alike]] = other[alike], one[alike]
    return partner


@compiled
def _walk(partner: Ints, directed: Flags) -> tuple[Ints, Flags]:
    """The end by which each piece is entered, chain after chain, and which of them open a chain."""
    entered, opens = np.empty(len(directed), np.int32), np.zeros(len(directed), np.bool_)
    seen = np.zeros(len(directed), np.bool_)
    count = 0
    for rings in (False, True):  # what the walks from junctions leave over are closed rings
        for start in range(len(partner)):
            if seen[start // 2] or (start % 2 == 1 and directed[start // 2]) or (partner[start] >= 0 and not rings):
                continue
            opens[count] = True
            end = start
            while end >= 0 and not seen[end // 2]:
                seen[end // 2] = True
                entered[count] = end
                count += 1
                end = partner[end ^ 1]
    return entered, opens
