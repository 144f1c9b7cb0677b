"""The roads as the methods search them: short pieces, the directed links along them, and the turns between links."""

from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from commute.arrays import Array, offsets_of, owners, spans
from commute.methods.search import Tree, Turns, empty_tree
from commute.roads.network import Roads
from commute.roads.tags import CLASS_SPEED_KMH, OTHER_SPEED_KMH
from hierembed.io.errors import InputError

PIECE_M = 400.0  # longer segments are cut, so that a route can end part of the way along one
SMALLEST_PART = 0.05  # of the main network's length; nobody is put on a smaller island
BEARING_M = 25.0


@dataclass(frozen=True, eq=False)
class Route:
    """Connected links, with the chance that the true route passes each."""

    links: Array
    link_confidence: Array
    confidence: float = np.nan
    departure_h: float = np.nan
    duration_s: float = np.nan
    share: float = np.nan


class Graph:
    """Nodes are numbered from west to east and links by the node they leave. Every node is on a way in and out."""

    def __init__(self, roads: Roads) -> None:
        self.roads = roads
        part_m = np.bincount(roads.part + 1, roads.length_m, 2)
        usable = np.flatnonzero((roads.part >= 0) & (part_m[roads.part + 1] >= SMALLEST_PART * part_m[1]))
        if not len(usable):
            raise InputError("the roads hold no network that can be driven both ways; check their one-way tags")
        cuts = np.ceil(roads.length_m[usable] / PIECE_M).astype(np.int64)
        rank, offsets = spans(np.zeros_like(cuts), cuts)
        self.piece_segment = np.repeat(usable, cuts)
        self.piece_m = np.repeat(roads.length_m[usable] / cuts, cuts)
        self.piece_start_m = rank * self.piece_m
        self._join(self._number_nodes(usable, offsets))

    def _number_nodes(self, segments: Array, offsets: Array) -> Array:
        """Set `node_xy` and give each piece's two nodes."""
        roads, pieces = self.roads, np.arange(len(self.piece_m))
        ends = len(roads.junction_xy) + np.column_stack([pieces, pieces + 1])
        ends[offsets[:-1], 0], ends[offsets[1:] - 1, 1] = roads.ends[segments].T
        used, ends = np.unique(ends, return_inverse=True)
        xy = np.concatenate([roads.junction_xy, self.position(pieces, 0.0)])[used]
        order = np.argsort(xy[:, 0], kind="stable")
        self.node_xy = xy[order]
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
        self.edge = self.roads.edges.of_segment[self.segment, self.backward]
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
        """(n, 2) the points so far along these pieces."""
        roads, first_m = self.roads, np.cumsum(self.roads.length_m + 1) - self.roads.length_m
        point_m = roads.point_along_m + np.repeat(first_m, np.diff(roads.point_offsets))
        wanted_m = first_m[self.piece_segment[pieces]] + self.piece_start_m[pieces] + along_m
        return np.column_stack([np.interp(wanted_m, point_m, axis) for axis in roads.point_xy.T])

    def points(self, step_m: float) -> tuple[Array, Array]:
        """(n, 2) points spread evenly along every piece, at most `step_m` apart, and each piece's offset among them."""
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
        back = self.piece[before] == self.piece[after]
        choice = np.bincount(before, ~back)[before] > 1
        return np.where(back, np.inf, choice * (1 - np.cos(leaving[after] - arriving[before])))

    @cached_property
    def nodes(self) -> KDTree:
        return KDTree(self.node_xy)

    @cached_property
    def tree(self) -> Tree:
        return empty_tree(self.turns, self.head)

    def turn_between(self, before: Array, after: Array) -> Array:
        return np.asarray(self.turns.offsets[before] + after - self.offsets[self.tail[after]])

    def on_edges(self, links: Array) -> tuple[Array, float, float]:
        """Where in `links` each of the roads' edges begins, and how far along the first and last the route ends."""
        start_m = self.piece_start_m[self.piece[links]]
        mirrored_m = self.roads.length_m[self.segment[links]] - start_m - self.length_m[links]
        start_m = np.where(self.backward[links], mirrored_m, start_m).round(3).clip(0)
        begins = start_m == 0
        begins[0] = True
        return np.flatnonzero(begins), start_m[0], start_m[-1] + self.length_m[links[-1]]
