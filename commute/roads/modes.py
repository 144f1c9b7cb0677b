"""The network of one mode, cut from the whole network, with its barriers and turn restrictions built in."""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from commute.arrays import Flags, Floats, Ints, offsets_of, owners, take_runs
from commute.roads.access import MODES, both_ways
from commute.roads.chains import chain, changes
from commute.roads.classes import MODE_SPEED_KMH
from commute.roads.turns import Run, split_junctions

if TYPE_CHECKING:
    from commute.roads.network import Roads


class Parts(NamedTuple):
    """The segments of the whole network that each segment of one mode's network is made of, in order."""

    offsets: Ints  # (segments + 1,)
    edges: Ints  # (parts, 2) the whole network's edge in the segment's direction, and the one against it


class _Chains(NamedTuple):
    """Runs of the whole network's segments."""

    offsets: Ints  # (chains + 1,)
    segment: Ints  # (parts,)
    forward: Flags  # (parts,) whether the chain follows the order of the segment's points
    ends: Ints  # (chains, 2) junctions
    oneway: Flags  # (chains,)

    def take(self, rows: Ints, forward: Flags) -> _Chains:
        """These chains, reversed where `forward` is false."""
        parts, offsets = take_runs(self.offsets, rows, forward)
        along = self.forward[parts] == np.repeat(forward, np.diff(offsets))
        ends = np.where(forward[:, None], self.ends[rows], self.ends[rows, ::-1])
        return _Chains(offsets, self.segment[parts], along, ends, self.oneway[rows])


def network_for(roads: Roads, mode: str) -> Roads:
    """Cut the network of one `mode` from the whole network `roads`, as `Roads.for_mode` describes."""
    allowed = roads.allowed(mode)
    bans = [ban.edges for ban in roads.bans if ban.modes & MODES[mode] and allowed[list(ban.edges)].all()]
    speed_kmh = np.full(len(roads), MODE_SPEED_KMH[mode]) if mode in MODE_SPEED_KMH else roads.speed_kmh
    chains, junction_xy = _chains(roads, mode, speed_kmh, fixed=roads.edges.source[[ban[-1] for ban in bans]])
    if bans:
        chains, copied = _obeying(chains, _on_chains(bans, chains, roads), len(junction_xy))
        junction_xy = np.concatenate([junction_xy, junction_xy[copied]])
    return _as_roads(roads, mode, chains, junction_xy, speed_kmh)


def _chains(roads: Roads, mode: str, speed_kmh: Floats, fixed: Ints) -> tuple[_Chains, Floats]:
    """The mode's segments, merged and put in an order that does not depend on the other modes' ways.

    At a barrier, every segment ends at a junction of its own. The positions of all junctions are returned too.
    """
    open_ways = roads.open_to(mode)
    segment = np.flatnonzero(open_ways.any(axis=1))
    forward, oneway = open_ways[segment, 0], open_ways[segment, 0] != open_ways[segment, 1]
    ends = np.where(forward[:, None], roads.ends[segment], roads.ends[segment, ::-1])
    blocked = roads.closed_to[ends] & MODES[mode] > 0
    ends, junction_xy = _detached(ends, blocked, roads.junction_xy)
    if (local := roads.local_to[segment] & MODES[mode] > 0).any():
        ends, junction_xy = _detached(ends, _through_ends(ends, oneway, local, roads.length_m[segment]), junction_xy)
    kind = pd.factorize(speed_kmh[segment])[0] * len(roads.class_names) + roads.road_class[segment]
    entered, offsets = chain(ends, kind, oneway, fixed)
    first, last, piece = entered[offsets[:-1]], entered[offsets[1:] - 1], entered // 2
    ends = ends.ravel()[np.column_stack([first, last ^ 1])]
    chains = _Chains(offsets, segment[piece], forward[piece] == (entered % 2 == 0), ends, oneway[first // 2])
    length_m = np.bincount(owners(offsets), roads.length_m[chains.segment], len(ends))
    order = np.lexsort((length_m.round(3), ends.max(axis=1), ends.min(axis=1)))
    return chains.take(order, (chains.oneway | (ends[:, 0] <= ends[:, 1]))[order]), junction_xy


def _detached(ends: Ints, loose: Flags, junction_xy: Floats) -> tuple[Ints, Floats]:
    """Give each of the flagged segment ends a junction of its own, at the same spot."""
    own = len(junction_xy) + np.cumsum(loose).reshape(-1, 2) - 1
    return np.where(loose, own, ends), np.concatenate([junction_xy, junction_xy[ends[loose]]])


def _through_ends(ends: Ints, oneway: Flags, local: Flags, length_m: Floats) -> Flags:
    """(segments, 2) where to cut the `local` roads, so that they can be reached but make no short cut.

    Each junction on them belongs to its nearest entrance from the public roads. A segment between two entrances'
    junctions is cut at one end, unless the public roads offer no way between those entrances.
    """
    size = ends.max() + 1
    a, b = np.concatenate([ends[~local], ends[~local & ~oneway, ::-1]]).T
    part = connected_components(csr_array((np.ones(len(a), bool), (a, b)), (size, size)), connection="strong")[1]
    entrances = np.intersect1d(ends[local], ends[~local])
    cut = np.zeros(ends.shape, bool)
    if len(entrances):
        graph = csr_array((length_m[local], tuple(ends[local].T)), (size, size))
        away_m, _, nearest = dijkstra(graph, directed=False, indices=entrances, return_predecessors=True, min_only=True)
        one, other = nearest.clip(0)[ends].T
        rows = np.flatnonzero(local & (one != other) & (part[one] == part[other]))
        cut[rows, away_m[ends[rows]].argmax(axis=1)] = True
    return cut


def _whole_edges(chains: _Chains, roads: Roads) -> Ints:
    """(parts, 2) as `Parts.edges`."""
    edges = roads.edges.of_segment[chains.segment]
    return np.where(chains.forward[:, None], edges, edges[:, ::-1])


def _on_chains(bans: list[Run], chains: _Chains, roads: Roads) -> set[Run]:
    """The bans as runs of directed chains, where chain `i` is `2i` forwards and `2i + 1` backwards."""
    directed = np.empty(len(roads.edges) + 1, np.int64)  # the spare entry takes the -1 of a missing edge
    directed[_whole_edges(chains, roads)] = 2 * owners(chains.offsets)[:, None] + [0, 1]
    runs = (directed[list(ban)].tolist() for ban in bans)
    return {(*(edge for edge, _ in groupby(run[:-1])), run[-1]) for run in runs}


def _obeying(chains: _Chains, banned: set[Run], junctions: int) -> tuple[_Chains, Ints]:
    """The chains with copies that make the banned runs impossible, and the junction that each new one copies."""
    tail, head = chains.ends.ravel().copy(), chains.ends[:, ::-1].ravel()
    tail[1::2][chains.oneway] = -1
    new_head, copies, copied = split_junctions(tail, head, banned, junctions)
    two_way = ~chains.oneway & (new_head == head).reshape(-1, 2).all(axis=1)
    entered_before = np.bincount(head[tail >= 0], minlength=junctions) > 0
    entered_now = np.bincount(np.append(new_head[tail >= 0], copies[:, 2]), minlength=junctions) > 0
    kept = (tail >= 0) & (entered_now[tail] | ~entered_before[tail])
    kept[1::2] &= ~two_way
    edge, *ends = np.concatenate([np.column_stack([np.arange(len(tail)), tail, new_head])[kept], copies]).T
    oneway = ~two_way[edge // 2]
    oneway[kept.sum() :] = True
    return chains.take(edge // 2, edge % 2 == 0)._replace(ends=np.column_stack(ends), oneway=oneway), copied


def _as_roads(roads: Roads, mode: str, chains: _Chains, junction_xy: Floats, speed_kmh: Floats) -> Roads:
    first = chains.segment[chains.offsets[:-1]]
    points, offsets = take_runs(roads.point_offsets, chains.segment, chains.forward)
    kept = np.ones(len(points), bool)
    kept[offsets[:-1]] = changes(owners(chains.offsets))  # a part starts where the one before it ends
    entries, runs = take_runs(roads.source_offsets, chains.segment, chains.forward)
    sources, source = np.unique(roads.source_index[entries], return_inverse=True)
    new_source = changes(source) | changes(owners(runs[chains.offsets]))
    junctions, ends = np.unique(chains.ends, return_inverse=True)
    classes, road_class = np.unique(roads.road_class[first], return_inverse=True)
    return replace(
        roads,
        junction_xy=junction_xy[junctions],
        ends=ends.reshape(-1, 2).astype(np.int32),
        point_offsets=offsets_of(kept)[offsets[chains.offsets]],
        point_xy=roads.point_xy[points[kept]],
        oneway=chains.oneway,
        access=np.where(chains.oneway, MODES[mode], both_ways(MODES[mode])).astype(np.uint8),
        speed_kmh=speed_kmh[first],
        road_class=road_class.astype(np.int32),
        class_names=tuple(roads.class_names[each] for each in classes),
        source_offsets=offsets_of(new_source)[runs[chains.offsets]],
        source_index=source[new_source].astype(np.int32),
        source_names=roads.source_names[sources],
        road_names=roads.road_names[sources],
        closed_to=np.zeros(len(junctions), np.uint8),
        local_to=np.zeros(len(first), np.uint8),
        bans=(),
        mode=mode,
        parts=Parts(chains.offsets, _whole_edges(chains, roads)),
    )
