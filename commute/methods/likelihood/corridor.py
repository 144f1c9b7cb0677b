"""The part of the graph that one person could use, renumbered so that work on it stays small."""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.likelihood.coverage import Served
from commute.methods.likelihood.habits import WIDTH, Fan
from hierembed.parallel.compiled import compiled, inner_loop


class Corridor(NamedTuple):
    """The nodes and links around one person's commute, numbered from 0."""

    node: Array  # the graph's number of each node, rising
    link: Array  # the same for links
    tail: Array
    head: Array
    leaving: Array  # (nodes + 1,) offsets of the links that leave each node
    entering: Array  # (nodes + 1,) offsets into `by_head`
    by_head: Array  # the links, sorted by the node they enter
    onward: Fan
    backward: Fan


class Exposure(NamedTuple):
    """Link `e` spends `time_s[offsets[e]:offsets[e + 1]]` being served by those of a person's towers."""

    offsets: Array
    link: Array
    tower: Array
    time_s: Array


@compiled
def inside_ellipse(node_xy: Array, first: int, last: int, foci: Array, width_m: float) -> Array:
    """Return the nodes inside an ellipse.

    Args:
        node_xy: The positions of all nodes.
        first: The first node to try.
        last: The one after the last to try.
        foci: The (2, 2) positions of the ellipse's foci.
        width_m: Its major axis.
    """
    xy, via_m = node_xy[first:last].ravel(), np.empty(last - first, np.float32)
    (x, y), (other_x, other_y) = (foci[0, 0], foci[0, 1]), (foci[1, 0], foci[1, 1])
    for node in range(len(via_m)):
        east, north = xy[2 * node], xy[2 * node + 1]
        via_m[node] = np.sqrt(np.float32((east - x) ** 2 + (north - y) ** 2)) + np.sqrt(
            np.float32((east - other_x) ** 2 + (north - other_y) ** 2)
        )
    nodes, count = np.empty(len(via_m), np.uint32), np.uint64(0)
    for node in range(len(via_m)):
        nodes[count] = first + node
        count += np.uint64(via_m[node] <= width_m)
    return nodes[:count]


@inner_loop()
def _group(keys: Array, size: int) -> tuple[Array, Array]:
    """A counting sort: the offsets of each key's entries, and the entries in that order."""
    offsets, order = np.zeros(size + 2, np.uint32), np.empty(len(keys), np.uint32)
    for key in keys:
        offsets[key + 2] += 1
    for key in range(size):
        offsets[key + 2] += offsets[key + 1]
    for entry, key in enumerate(keys):
        order[offsets[key + 1]] = entry
        offsets[key + 1] += 1
    return offsets[:-1], order


@inner_loop()
def _cut_fan(fan: Fan, links: Array, link_slot: Array) -> Fan:
    cut = Fan(np.empty((len(links), WIDTH), np.uint32), np.empty((len(links), WIDTH), np.float32))
    for slot, link in enumerate(links):
        for turn in range(WIDTH):
            after = link_slot[fan.link[link, turn]]
            cut.link[slot, turn], cut.weight[slot, turn] = (
                max(after, 0),
                fan.weight[link, turn] * np.float32(after >= 0),
            )
    return cut


@compiled
def cut_corridor(
    nodes: Array, offsets: Array, head: Array, fans: tuple[Fan, Fan], node_slot: Array, link_slot: Array
) -> Corridor:
    """Return the part of a graph that joins some of its nodes.

    Args:
        nodes: Those nodes, in rising order.
        offsets: Where each of the graph's nodes' links start.
        head: The node that each link enters.
        fans: The turns from each link, and those to it.
        node_slot: -1 for each of the graph's nodes. It is left holding the corridor's numbers.
        link_slot: The same for links.
    """
    room = 0
    for slot, node in enumerate(nodes):
        node_slot[node] = slot
        room += offsets[node + 1] - offsets[node]
    link, tails, heads = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.uint32)
    leaving, count = np.zeros(len(nodes) + 1, np.uint32), np.uint64(0)
    for slot, node in enumerate(nodes):
        for each in range(np.uint64(offsets[node]), np.uint64(offsets[node + 1])):
            far = node_slot[np.uint32(head[each])]
            if far >= 0 and far != slot:
                link[count], tails[count], heads[count], link_slot[each] = each, slot, far, count
                count += np.uint64(1)
        leaving[slot + 1] = count
    entering, by_head = _group(heads[:count], len(nodes))
    onward, backward = _cut_fan(fans[0], link[:count], link_slot), _cut_fan(fans[1], link[:count], link_slot)
    return Corridor(nodes, link[:count], tails[:count], heads[:count], leaving, entering, by_head, onward, backward)


@compiled
def expose(towers: Array, served: Served, piece_links: Array, link_slot: Array, time_s: Array) -> Exposure:
    """Return how long each of a corridor's links is served by each of some towers.

    Args:
        towers: Rows of the tower table.
        served: Which towers serve which pieces.
        piece_links: The graph's two links along each piece, or -1.
        link_slot: The corridor's number of each of the graph's links, or -1.
        time_s: The time that each of the corridor's links takes.
    """
    room = 0
    for tower in towers:
        room += 2 * (served.offsets[tower + 1] - served.offsets[tower])
    link, of_tower, share = np.empty(room, np.uint32), np.empty(room, np.uint32), np.empty(room, np.float32)
    size = np.uint64(0)
    for slot, tower in enumerate(towers):
        for entry in range(np.uint64(served.offsets[tower]), np.uint64(served.offsets[tower + 1])):
            for way in range(2):
                each = piece_links[np.uint32(served.piece[entry]), way]
                link[size], of_tower[size], share[size] = link_slot[each], slot, served.share[entry]
                size += np.uint64((each >= 0) & (link_slot[each] >= 0))  # a branch here would often be mispredicted
    offsets, order = _group(link[:size], len(time_s))
    exposure = Exposure(offsets, np.empty(size, np.uint32), np.empty(size, np.uint32), np.empty(size, np.float32))
    for slot, entry in enumerate(order):
        exposure.link[slot], exposure.tower[slot] = link[entry], of_tower[entry]
        exposure.time_s[slot] = share[entry] * time_s[link[entry]]
    return exposure
