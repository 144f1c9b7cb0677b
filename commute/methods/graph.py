"""The roads as the methods search them: short pieces, the directed links along them, and the turns between links."""

from copy import copy
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from commute.arrays import Array, Flags, offsets_of, owners, spans
from commute.methods.search import Tree, Turns, empty_tree
from commute.roads.classes import CLASS_SPEED_KMH, OTHER_SPEED_KMH
from commute.roads.network import Roads
from hierembed.io.errors import InputError

PIECE_M = 400.0  # longer segments are cut, so that a route can end part of the way along one
BEARING_M = 25.0


class OnWhole(NamedTuple):
    """Link `e` lies on the whole network's `edges[first[e]:last[e] + 1]`."""

    edges: Array
    first: Array
    last: Array
    start_m: Array  # along the first of those edges
    end_m: Array  # along the last
    row: Array  # one for each of the whole network's edges: working space, left at -1


class Graph:
    """The segments of one mode, cut into pieces, with a directed link for each way that a piece may be travelled.

    Nodes are numbered from west to east, and links by the node they leave.

    Args:
        whole: The network of all modes, on whose edges routes are reported.
        roads: One mode's part of it.
        usable: Which segments of `roads` to include.
    """

    def __init__(self, whole: Roads, roads: Roads, usable: Flags) -> None:
        self.whole, self.roads, segments = whole, roads, np.flatnonzero(usable)
        if not len(segments):
            raise InputError("the roads hold no network that can be driven both ways; check their one-way tags")
        cuts = np.ceil(roads.length_m[segments] / PIECE_M).astype(np.int64)
        rank, offsets = spans(np.zeros_like(cuts), cuts)
        self.piece_segment = np.repeat(segments, cuts)
        self.piece_m = np.repeat(roads.length_m[segments] / cuts, cuts)
        self.piece_start_m = rank * self.piece_m
        self._join(self._number_nodes(segments, offsets))

    @classmethod
    def of_mode(cls, whole: Roads, mode: str) -> "Graph":
        """Return the graph on which people of one mode are routed.

        Args:
            whole: The network of all modes.
            mode: `motor`, `cycle` or `walk`.
        """
        roads = whole.for_mode(mode)
        return cls(whole, roads, roads.routable)

    def _number_nodes(self, segments: Array, offsets: Array) -> Array:
        """Set `node_xy` and give each piece's two nodes."""
        roads, pieces = self.roads, np.arange(len(self.piece_m))
        ends = len(roads.junction_xy) + np.column_stack([pieces, pieces + 1])
        ends[offsets[:-1], 0], ends[offsets[1:] - 1, 1] = roads.ends[segments].T
        used, ends = np.unique(ends, return_inverse=True)
        xy = np.concatenate([roads.junction_xy, self.position(pieces, 0.0)])[used]
        order = np.argsort(xy[:, 0], kind="stable")
        self.node_xy, self.is_junction = xy[order], used[order] < len(roads.junction_xy)
        return np.asarray(np.argsort(order)[ends.reshape(-1, 2)], np.int32)

    def _join(self, ends: Array) -> None:
        piece = np.concatenate([np.arange(len(ends)), np.flatnonzero(~self.roads.oneway[self.piece_segment])])
        backward = (np.arange(len(piece)) >= len(ends)).astype(np.intp)
        order = np.argsort(ends[piece, backward], kind="stable")
        self.piece, self.backward = piece[order].astype(np.int32), backward[order]
        self.tail, self.head = ends[self.piece, self.backward], ends[self.piece, 1 - self.backward]
        self.offsets = offsets_of(np.bincount(self.tail, minlength=len(self.node_xy)))
        self.piece_links = np.full((len(ends), 2), -1, np.int32)
        self.piece_links[self.piece, self.backward] = np.arange(len(piece))
        self.segment = self.piece_segment[self.piece]
        self.length_m = self.piece_m[self.piece]
        self.time_s = self.length_m / self.roads.speed_kmh[self.segment] * 3.6
        self.head_xy = self.node_xy[self.head]
        link, offsets = spans(self.offsets[self.head], np.diff(self.offsets)[self.head])
        self.turns = Turns(offsets.astype(np.int32), link.astype(np.int32), np.ones(len(link)))

    def at_class_speeds(self) -> "Graph":
        """The same graph with each road's usual speed for its class, whatever its posted limit."""
        usual_kmh = np.array([CLASS_SPEED_KMH.get(name, OTHER_SPEED_KMH) for name in self.roads.class_names])
        graph = copy(self)
        graph.time_s = self.length_m / usual_kmh[self.roads.road_class[self.segment]] * 3.6
        return graph

    def position(self, pieces: Array, along_m: Array | float) -> Array:
        """Return the (n, 2) positions of points on some pieces.

        Args:
            pieces: The piece of each point.
            along_m: Its distance from the start of that piece.
        """
        roads, first_m = self.roads, np.cumsum(self.roads.length_m + 1) - self.roads.length_m
        point_m = roads.point_along_m + np.repeat(first_m, np.diff(roads.point_offsets))
        wanted_m = first_m[self.piece_segment[pieces]] + self.piece_start_m[pieces] + along_m
        return np.column_stack([np.interp(wanted_m, point_m, axis) for axis in roads.point_xy.T])

    def points(self, step_m: float) -> tuple[Array, Array]:
        """Spread points evenly along every piece.

        Args:
            step_m: The greatest distance between neighbouring points.

        Returns:
            The (n, 2) positions, and each piece's offset among them.
        """
        counts = np.ceil(self.piece_m / step_m).astype(np.int64)
        rank, offsets = spans(np.zeros_like(counts), counts)
        piece = owners(offsets)
        return self.position(piece, (rank + 0.5) * (self.piece_m / counts)[piece]), offsets

    def bends(self) -> Array:
        """(turns,) 0 straight on or where there is no choice, 1 at a right angle, up to 2; infinite for a U-turn."""
        pieces, near_m = np.arange(len(self.piece_m)), np.minimum(self.piece_m, BEARING_M)
        first = (self.position(pieces, near_m) - self.position(pieces, 0.0)) @ [1, 1j]
        last = (self.position(pieces, self.piece_m) - self.position(pieces, self.piece_m - near_m)) @ [1, 1j]
        leaving = np.angle(np.where(self.backward, -last[self.piece], first[self.piece]))
        arriving = np.angle(np.where(self.backward, -first[self.piece], last[self.piece]))
        before, after = owners(self.turns.offsets), self.turns.link
        turned = 1 - np.cos(leaving[after] - arriving[before])
        back = (self.piece[before] == self.piece[after]) | (turned > 2 - 1e-9)  # a turn ban copies segments
        choice = np.bincount(before, ~back)[before] > 1
        return np.where(back, np.inf, choice * turned)

    @cached_property
    def nodes(self) -> KDTree:
        """A search tree of the nodes' positions."""
        return KDTree(self.node_xy)

    @cached_property
    def tree(self) -> Tree:
        """The working space of `cheapest_paths`."""
        return empty_tree(self.turns, self.head)

    def turn_between(self, before: Array, after: Array) -> Array:
        """Return the numbers of some turns.

        Args:
            before: The link that each leaves.
            after: The link that each enters.
        """
        return np.asarray(self.turns.offsets[before] + after - self.offsets[self.tail[after]])

    @cached_property
    def node_part(self) -> Array:
        """(nodes,) the part, as in `Roads.part`, within which each can be reached and left; -1 if there is none."""
        part = np.full(len(self.node_xy), -1)
        np.maximum.at(part, self.tail, self.roads.part[self.segment])
        return part

    @cached_property
    def on_whole(self) -> OnWhole:
        """Where each link lies on the whole network."""
        (offsets, edges), edge = self.roads.whole_edges, self.roads.edges.of_segment[self.segment, self.backward]
        bounds_m = np.concatenate([[0], np.cumsum(self.whole.edges.length_m[edges])])
        along_m = self.piece_start_m[self.piece]
        along_m = np.where(self.backward, self.roads.length_m[self.segment] - along_m - self.length_m, along_m)
        from_m = bounds_m[offsets[edge]] + along_m
        first = np.clip(bounds_m.searchsorted(from_m + 1e-4) - 1, offsets[edge], offsets[edge + 1] - 1)
        last = np.clip(bounds_m.searchsorted(from_m + self.length_m - 1e-4) - 1, first, offsets[edge + 1] - 1)
        start_m, end_m = (from_m - bounds_m[first]).round(3).clip(0), (from_m + self.length_m - bounds_m[last]).round(3)
        return OnWhole(edges.astype(np.int64), first, last, start_m, end_m, np.full(len(self.whole.edges), -1))
