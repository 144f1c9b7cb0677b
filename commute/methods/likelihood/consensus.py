"""One route from many sampled ones: the route that is expected to overlap the true one most."""

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np
from numba.extending import intrinsic

from commute.arrays import Array
from commute.methods.graph import Graph
from hierembed.parallel.compiled import compiled, inner

CELL_M = 33.0  # a point is near the routes in its own and the eight neighbouring cells: within about 50 m
SIDE = 512  # the raster wraps around, every 17 km
WORTH_FROM = 0.7  # the least nearness, as a share of the typical one, at which a stretch is worth including
USE_BONUS = 0.05  # of two links that are equally near the samples, the one that they use is better


def _count_bits(_typing: Any, bits: Any) -> Any:
    return bits(bits), lambda _context, builder, _signature, arguments: builder.ctpop(arguments[0])


count_bits = cast(Callable[[int], int], intrinsic(_count_bits))
"""The processor's count of an integer's set bits, for compiled code only."""


class Raster(NamedTuple):
    """Piece `p` crosses cells `cell[offsets[p]:offsets[p + 1]]`. `passing` is working space, left at zero."""

    offsets: Array
    cell: Array
    passing: Array


def rasterise(graph: Graph) -> Raster:
    """Return the raster cells that each piece crosses.

    Args:
        graph: The roads.
    """
    xy, offsets = graph.points(CELL_M)
    column, row = (np.floor(xy / CELL_M).astype(np.int64) % SIDE).T
    return Raster(offsets, (row * SIDE + column).astype(np.uint32), np.zeros(SIDE * SIDE, np.int64))


@compiled
def nearness(links: Array, offsets: Array, piece: Array, raster: Raster) -> tuple[Array, Array]:
    """Find how many of the sampled routes pass near each link, and how many use it.

    Args:
        links: The routes end to end. Each is one bit of an integer, so there can be at most 63.
        offsets: Where each starts.
        piece: The graph's piece of each of the corridor's links.
        raster: The graph's raster.

    Returns:
        The two shares of the routes, for each of the corridor's links. Both are 0 where no route uses the link.
    """
    using, near, used = np.zeros(len(piece), np.int64), np.zeros(len(piece)), np.zeros(len(piece))
    count, distinct, size = len(offsets) - 1, np.empty(len(piece) + 1, np.uint32), 0
    for sample in range(count):
        for link in links[offsets[sample] : offsets[sample + 1]]:
            distinct[size], size = link, size + (using[link] == 0)
            using[link] |= 1 << sample
    for link in distinct[:size]:
        for cell in _cells(raster, piece[link]):
            raster.passing[cell] |= using[link]
    for link in distinct[:size]:
        cells, passing = _cells(raster, piece[link]), 0
        for cell in cells:
            bits = 0
            for row in range(-SIDE, SIDE + 1, SIDE):
                for column in range(-1, 2):
                    bits |= raster.passing[(cell + row + column) & (SIDE * SIDE - 1)]
            passing += count_bits(bits)
        near[link], used[link] = passing / (len(cells) * count), count_bits(using[link]) / count
    for link in distinct[:size]:
        for cell in _cells(raster, piece[link]):
            raster.passing[cell] = 0
    return near, used


@inner
def _cells(raster: Raster, piece: int) -> Array:
    return raster.cell[raster.offsets[piece] : raster.offsets[piece + 1]]


@compiled
def link_worth(near: Array, used: Array, length_m: Array) -> tuple[Array, float]:
    """Find what each link adds to a route's expected overlap with the true one.

    A stretch raises the expected F1 only if its chance of being near the true route is not far below the typical one.

    Args:
        near: The share of the samples that pass near each link.
        used: The share that use it.
        length_m: Its length.

    Returns:
        Each link's worth, and the samples' mean length.
    """
    worth, mean_m, near_m = np.empty(len(near)), 0.0, 0.0
    for link in range(len(near)):
        mean_m += used[link] * length_m[link]
        near_m += used[link] * length_m[link] * near[link]
    least = WORTH_FROM * near_m / mean_m
    for link in range(len(near)):
        worth[link] = length_m[link] * (near[link] + USE_BONUS * (used[link] - 1) - least)
    return worth, mean_m


@compiled
def best_route(links: Array, offsets: Array, tail: Array, head: Array, worth: Array, nodes: int) -> Array:
    """Return the sample whose links are worth most, improved by every stretch of another that adds to its worth.

    Args:
        links: The sampled routes end to end.
        offsets: Where each starts.
        tail: The node that each link leaves.
        head: The node that it enters.
        worth: What it adds to a route.
        nodes: The number of nodes.
    """
    route, spare, place = np.empty(nodes, np.uint32), np.empty(nodes, np.uint32), np.full(nodes, -1)
    running, best, size = np.zeros(nodes + 1), -np.inf, 0
    for sample in range(len(offsets) - 1):
        total = 0.0
        for link in links[offsets[sample] : offsets[sample + 1]]:
            total += worth[link]
        if total > best:
            best, size = total, offsets[sample + 1] - offsets[sample]
            for slot in range(size):
                route[slot] = links[offsets[sample] + slot]
    stale = True
    for visit in range(2 * (len(offsets) - 1)):
        sample = visit % (len(offsets) - 1)
        first, gained = offsets[sample], 0.0
        for slot in range(offsets[sample], offsets[sample + 1]):
            if stale:
                place[tail[route[0]]], stale = 0, False
                for each in range(size):
                    place[head[route[each]]], running[each + 1] = each + 1, running[each] + worth[route[each]]
            gained += worth[links[slot]]
            rejoin = place[head[links[slot]]]
            if rejoin < 0 and slot + 1 < offsets[sample + 1]:
                continue
            cut, rejoin = max(place[tail[links[first]]], 0), size if rejoin < 0 else rejoin
            if cut <= rejoin and gained > running[rejoin] - running[cut] + 1e-6:
                place[tail[route[0]]], added = -1, slot + 1 - first
                for each in range(size):
                    place[head[route[each]]], spare[each] = -1, route[each]
                for each in range(added):
                    route[cut + each] = links[first + each]
                for each in range(rejoin, size):
                    route[cut + added + each - rejoin] = spare[each]
                size, stale = size + added - (rejoin - cut), True
            first, gained = slot + 1, 0.0
    return route[:size]
