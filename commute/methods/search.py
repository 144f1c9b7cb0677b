"""Cheapest paths over links and the turns between them."""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from hierembed.parallel.compiled import compiled, inner, inner_loop

UNREACHED = -2
UNITS_IN_MEAN_COST, RING = 12, 1024  # how finely `nearest_first` rounds a link's cost, and the most that one can be
UNREACHABLE = 2**62


class Turns(NamedTuple):
    """Link `e` leads to links `link[offsets[e]:offsets[e + 1]]`; `value` holds a number for each of these turns."""

    offsets: Array  # (links + 1,) int32
    link: Array  # (turns,) int32
    value: Array  # (turns,) float64


class Tree(NamedTuple):
    """The working space of a search, made once and left clean after each, so that short searches stay cheap."""

    cost: Array  # (links,)
    before: Array  # (links,) the link before, -1 at a source, or UNREACHED
    settled: Array  # (links,)
    wanted: Array  # (links,) 1 + the number of the target that a link belongs to, else 0
    reached: Array  # (links,) the links to clean
    head: Array  # (links,) the node that each enters
    arrival: Array  # (nodes,) the least cost so far of any link into each
    heap_key: Array
    heap_link: Array


def empty_tree(turns: Turns, head: Array) -> Tree:
    """Return the working space for searches of one graph.

    Args:
        turns: The graph's turns.
        head: The node that each link enters.
    """
    links, room = len(turns.offsets) - 1, len(turns.offsets) + len(turns.link)
    return Tree(
        cost=np.empty(links),
        before=np.full(links, UNREACHED, np.int32),
        settled=np.zeros(links, bool),
        wanted=np.zeros(links, np.int32),
        reached=np.empty(links, np.int32),
        head=head.astype(np.uint32),
        arrival=np.full(head.max() + 1, np.inf),
        heap_key=np.empty(room),
        heap_link=np.empty(room, np.int32),
    )


@inner
def _push(keys: Array, links: Array, size: int, key: float, link: int | np.integer) -> int:
    slot, one = np.uint64(size), np.uint64(1)  # unsigned, so that no index is checked for counting from the end
    while slot:
        parent = (slot - one) >> one
        if keys[parent] <= key:
            break
        keys[slot], links[slot], slot = keys[parent], links[parent], parent
    keys[slot], links[slot] = key, link
    return size + 1


@inner
def _pop(keys: Array, links: Array, size: int) -> int:
    """Remove the heap's first entry; `size` is the size afterwards."""
    first, key, link, slot, one = links[0], keys[size], links[size], np.uint64(0), np.uint64(1)
    while slot + slot + one < np.uint64(size):
        left = slot + slot + one
        child = left + np.uint64(keys[left + one] < keys[left])
        if keys[child] >= key:
            break
        keys[slot], links[slot] = keys[child], links[child]
        slot = child
    keys[slot], links[slot] = key, link
    return first  # type: ignore[no-any-return]


@compiled
def cheapest_paths(
    turns: Turns, cost: Array, head_xy: Array, least_per_m: float, sources: Array, targets: Array, tree: Tree
) -> tuple[Array, Array]:
    """Find the cheapest path to each of some targets, by A*.

    Args:
        turns: The turns between links. One costs its value times the cost of the link it enters.
        cost: The cost of each link.
        head_xy: Where each link ends.
        least_per_m: The least that a metre can cost. At 0 this is Dijkstra's algorithm. Above 0, every turn must have
            value 1, so that only the best way into a node matters.
        sources: The links that a path may start with, or -1.
        targets: A row for each target, of the links that reach it, or -1.
        tree: Working space from `empty_tree`.

    Returns:
        The paths' links end to end, and their offsets. A target that cannot be reached has an empty path.
    """
    goal_x, goal_y, radius_m = head_xy[targets[0, 0], 0], head_xy[targets[0, 0], 1], 0.0
    found = np.full(len(targets), -1)
    for row in range(len(targets)):
        for link in targets[row]:
            if link >= 0:
                tree.wanted[link] = row + 1
                radius_m = max(radius_m, np.hypot(head_xy[link, 0] - goal_x, head_xy[link, 1] - goal_y))
    size, count, missing = 0, 0, len(targets)
    for link in sources:
        if link >= 0:
            tree.cost[link], tree.before[link], tree.reached[count] = cost[link], -1, link
            size, count = _push(tree.heap_key, tree.heap_link, size, 0.0, link), count + 1
    while size and missing:
        size -= 1
        link = _pop(tree.heap_key, tree.heap_link, size)
        if tree.settled[link]:
            continue
        tree.settled[link] = True
        if tree.wanted[link] and found[tree.wanted[link] - 1] < 0:
            found[tree.wanted[link] - 1], missing = link, missing - 1
        for turn in range(turns.offsets[link], turns.offsets[link + 1]):
            after = np.uint32(turns.link[turn])
            total = tree.cost[link] + turns.value[turn] * cost[after]
            if least_per_m and total >= tree.arrival[tree.head[after]] and not tree.wanted[after]:
                continue
            if tree.before[after] == UNREACHED:
                tree.reached[count], count = after, count + 1
            elif tree.settled[after] or total >= tree.cost[after]:
                continue
            tree.cost[after], tree.before[after] = total, link
            tree.arrival[tree.head[after]] = min(total, tree.arrival[tree.head[after]])
            left_m = np.sqrt((head_xy[after, 0] - goal_x) ** 2 + (head_xy[after, 1] - goal_y) ** 2) - radius_m
            size = _push(tree.heap_key, tree.heap_link, size, total + least_per_m * max(left_m, 0.0), after)
    paths = _trace(tree.before, found)
    for link in tree.reached[:count]:
        tree.before[link], tree.settled[link], tree.arrival[tree.head[link]] = UNREACHED, False, np.inf
    for link in targets.flat:
        tree.wanted[link] = 0
    return paths


@inner_loop()
def _trace(before: Array, ends: Array) -> tuple[Array, Array]:
    offsets = np.zeros(len(ends) + 1, np.int64)
    for row, link in enumerate(ends):
        offsets[row + 1] = offsets[row]
        while link >= 0:
            offsets[row + 1] += 1
            link = before[link]
    links = np.empty(offsets[-1], np.int32)
    for row, link in enumerate(ends):
        for slot in range(offsets[row + 1] - 1, offsets[row] - 1, -1):
            links[slot], link = link, before[link]
    return links, offsets


@compiled
def nearest_first(
    offsets: Array, far_end: Array, link_at: Array, cost: Array, source: int, most: int
) -> tuple[Array, Array]:
    """Search outwards from a node.

    This is Dial's form of Dijkstra's algorithm: costs are rounded to small whole numbers, so that a ring of lists, one
    for each total cost, can take the place of a heap.

    Args:
        offsets: Where each node's links start in `link_at`.
        far_end: The node that each link leads to.
        link_at: The links, sorted by the node that they are followed from.
        cost: The cost of each link.
        source: The node to start from.
        most: The search stops after about this many links.

    Returns:
        The links of the nodes reached, the nearest node's first, and for each node the link that reached it, or -1.
    """
    summed = 1e-300
    for link in range(len(cost)):
        summed += cost[link]
    scale, units = UNITS_IN_MEAN_COST * len(cost) / summed, np.empty(len(cost), np.uint32)
    for link in range(len(cost)):
        units[link] = np.int32(min(cost[link] * scale + 0.5, RING - 1))
    total, via = np.full(len(offsets) - 1, UNREACHABLE), np.full(len(offsets) - 1, -1)
    first, following = np.full(RING, -1), np.empty(len(cost), np.int32)  # the lists, of links that lead to a node
    order, count, waiting, node, now = np.empty(len(cost), np.uint32), 0, 0, np.uint32(source), 0
    total[source] = 0
    while count < most:
        slot = np.uint64(offsets[node])
        while slot < offsets[node + np.uint32(1)]:
            link = link_at[slot]
            order[np.uint64(count)], count, slot = link, count + 1, slot + np.uint64(1)
            far, reached = far_end[link], now + units[link]
            if reached < total[far]:
                total[far], via[far], waiting = reached, link, waiting + 1
                following[link], first[reached % RING] = first[reached % RING], link
        while True:
            if not waiting:
                return order[:count], via
            while first[now % RING] < 0:
                now += 1
            arrived = np.uint32(first[now % RING])
            first[now % RING], node, waiting = following[arrived], far_end[arrived], waiting - 1
            if total[node] == now:
                break
    return order[:count], via
