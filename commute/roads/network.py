"""The road network as flat arrays, ready for compiled search."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from numpy.typing import ArrayLike, NDArray
from scipy.sparse import csr_array
from scipy.sparse.csgraph import connected_components, dijkstra

from commute.arrays import Array, Flags, Floats, Ints, offsets_of, owners, spans, take_runs
from commute.roads import extent
from commute.roads.access import BACKWARD, MODES
from commute.roads.modes import Parts, network_for
from commute.roads.summary import describe
from commute.roads.turns import Ban
from commute.transit.network import Transit
from hierembed.io.coordinates import LocalProjection
from hierembed.io.errors import InputError


@dataclass(frozen=True, eq=False)
class Edges:
    """The directions in which some mode may use each segment, sorted by the junction they leave.

    The edges that leave junction `j` are `offsets[j]:offsets[j + 1]`. Loops and parallel edges occur.
    """

    offsets: Ints  # (junctions + 1,) int64
    source: Ints  # (edges,) int32 junction
    target: Ints  # (edges,) int32 junction
    segment: Ints  # (edges,) int32
    forward: Flags  # (edges,) whether the edge follows the order of its segment's points
    length_m: Floats  # (edges,)
    time_s: Floats  # (edges,) at the segment's speed; in the whole network, infinite where cars may not go
    of_segment: Ints  # (segments, 2) int32: the forward edge, and the backward edge or -1

    def __len__(self) -> int:
        return len(self.segment)

    def cheapest_path(self, cost: Floats, start: int, end: int) -> Ints | None:
        """Find the cheapest path between two junctions.

        Args:
            cost: The cost of each edge.
            start: The junction to leave from.
            end: The junction to reach.

        Returns:
            The edges of the path, in order, or None if there is no path.
        """
        size = len(self.offsets) - 1
        graph = csr_array((cost, self.target, self.offsets.astype(np.int32)), (size, size))
        before, path = dijkstra(graph, indices=start, return_predecessors=True)[1], []
        while end != start:
            if (previous := before[end]) < 0:
                return None
            leaving = range(self.offsets[previous], self.offsets[previous + 1])
            path.append(min((edge for edge in leaving if self.target[edge] == end), key=cost.__getitem__))
            end = previous
        return np.array(path[::-1], np.int64)


@dataclass(frozen=True, eq=False)
class Roads:
    """A road network, as `commute.read_roads` returns it.

    A *segment* is a stretch of street or path between two *junctions*, and an *edge* is one direction of a segment.
    The whole network holds the ways of every mode, and stored routes refer to its edges. `for_mode` gives the network
    on which one mode is routed. Positions are in metres, on a plane centred on the roads.

    Attributes:
        transit: the railways that go with these roads, or None.
        report: what was read, from which columns, and what was left out and why. `summary` puts it into words.
        mode: `motor`, `cycle` or `walk` for the network of one mode, and None for the whole network.
    """

    projection: LocalProjection
    junction_xy: Floats  # (junctions, 2)
    ends: Ints  # (segments, 2) int32: the junctions at the first and last point
    point_offsets: Ints  # (segments + 1,) int64 into `point_xy`
    point_xy: Floats  # (points, 2): each segment's whole geometry, ends included
    oneway: Flags  # (segments,) for this network's mode, or for cars; such a segment is stored as they go
    speed_kmh: Floats  # (segments,) of the fastest mode: the posted limit, else the usual speed of the class
    road_class: Ints  # (segments,) int32 into `class_names`
    class_names: tuple[str, ...]  # OpenStreetMap's `highway` values or the file's own; "" where there is none
    source_offsets: Ints  # (segments + 1,) int64 into `source_index`
    source_index: Ints  # into `source_names` and `road_names`, in order along each segment
    source_names: NDArray[Any]  # the input's own ids, as text
    road_names: NDArray[Any]  # the name that goes with each of `source_names`, or ""
    access: Array  # (segments,) uint8, as `commute.roads.access` describes
    closed_to: Array  # (junctions,) uint8: the modes that a barrier stops there
    local_to: Array  # (segments,) uint8: the modes that may not use it to pass through
    report: dict[str, Any]
    bans: tuple[Ban, ...] = ()  # turn restrictions
    transit: Transit | None = None
    mode: str | None = None
    parts: Parts | None = None  # in the network of one mode

    def __len__(self) -> int:
        return len(self.ends)

    def __repr__(self) -> str:
        return (
            f"Roads({len(self):,} segments, {len(self.junction_xy):,} junctions, {self.length_m.sum() / 1e3:,.0f} km)"
        )

    def summary(self) -> str:
        """Describe in a few lines the network's size, the columns it was read from, and what was left out."""
        return describe(self)

    def open_to(self, mode: str) -> Flags:
        """Say where a mode may go.

        Args:
            mode: `motor`, `cycle` or `walk`.

        Returns:
            Two flags for each segment: whether the mode may follow the order of its points, and go the other way.

        Raises:
            InputError: if the mode is unknown.
        """
        if mode not in MODES:
            raise InputError(f"unknown mode {mode!r}; roads are used by {', '.join(MODES)}")
        return np.asarray(self.access[:, None] & [MODES[mode], MODES[mode] << BACKWARD] > 0)

    def allowed(self, mode: str) -> Flags:
        """Say which edges a mode may use.

        Args:
            mode: `motor`, `cycle` or `walk`.

        Returns:
            A flag for each edge.

        Raises:
            InputError: If the mode is unknown.
        """
        return self.open_to(mode)[self.edges.segment, (~self.edges.forward).astype(np.intp)]

    def for_mode(self, mode: str) -> "Roads":
        """Give the network on which one mode is routed.

        It holds only that mode's segments, with its speeds and one-way rules, merged again wherever only other modes'
        ways join. Barriers and turn restrictions are built in by copying the junctions and segments that they touch,
        and private roads are cut halfway between their entrances, so every path through it is legal.

        Args:
            mode: `motor`, `cycle` or `walk`.

        Returns:
            A network on the same plane, which may have no segments. Its `whole_edges` lead back to this one.

        Raises:
            InputError: if the mode is unknown.
        """
        if mode != self.mode and mode not in self._networks:
            self._networks[mode] = network_for(self, mode)
        return self._networks.get(mode, self)

    @cached_property
    def _networks(self) -> dict[str, "Roads"]:
        return {}

    @cached_property
    def whole_edges(self) -> tuple[Ints, Ints]:
        """`offsets` and `edges`: this network's edge `e` is the whole network's `edges[offsets[e]:offsets[e + 1]]`."""
        if self.parts is None:
            return np.arange(len(self.edges) + 1), np.arange(len(self.edges))
        parts, offsets = take_runs(self.parts.offsets, self.edges.segment, self.edges.forward)
        return offsets, self.parts.edges[parts, np.repeat(~self.edges.forward, np.diff(offsets)).astype(np.intp)]

    @cached_property
    def outline(self) -> shapely.Geometry:
        """The area that the network covers, in metres. Gaps between roads count as covered up to 3 km across."""
        return extent.outline(self)

    @cached_property
    def routable(self) -> Flags:
        """For each segment, whether it lies in a town, joins two, or leads between one and the edge of the map."""
        return extent.routable(self)

    @cached_property
    def entries(self) -> Ints:
        """The junctions at which a traveller from beyond the `outline` may come onto the network."""
        return extent.gateways(self, inward=True)

    @cached_property
    def exits(self) -> Ints:
        """The junctions at which a traveller may leave the network over the `outline`."""
        return extent.gateways(self, inward=False)

    @cached_property
    def point_along_m(self) -> Floats:
        """For each point of the geometry, its distance from the start of its segment."""
        steps = np.hypot(*np.diff(self.point_xy, axis=0, prepend=self.point_xy[:1]).T)
        steps[self.point_offsets[:-1]] = 0
        along = np.cumsum(steps)
        return np.asarray(along - np.repeat(along[self.point_offsets[:-1]], np.diff(self.point_offsets)))

    @cached_property
    def length_m(self) -> Floats:
        """The length of each segment. It is at least 1 cm, even between two OpenStreetMap nodes in one spot."""
        return np.maximum(self.point_along_m[self.point_offsets[1:] - 1], 0.01)

    @cached_property
    def edges(self) -> Edges:
        """The edges, as a directed graph whose nodes are the junctions."""
        segment = np.concatenate([np.arange(len(self)), np.flatnonzero(self.access >> BACKWARD)]).astype(np.int32)
        backward = (np.arange(len(segment)) >= len(self)).astype(np.intp)
        order = np.argsort(self.ends[segment, backward], kind="stable")
        segment, backward = segment[order], backward[order]
        of_segment = np.full((len(self), 2), -1, np.int32)
        of_segment[segment, backward] = np.arange(len(segment))
        source, length_m = self.ends[segment, backward], self.length_m[segment]
        usable = self.open_to(self.mode or "motor")[segment, backward]
        return Edges(
            offsets=offsets_of(np.bincount(source, minlength=len(self.junction_xy))),
            source=source,
            target=self.ends[segment, 1 - backward],
            segment=segment,
            forward=backward == 0,
            length_m=length_m,
            time_s=np.where(usable, length_m / self.speed_kmh[segment] * 3.6, np.inf),
            of_segment=of_segment,
        )

    @cached_property
    def part(self) -> Ints:
        """For each segment, the number of its part: a set of segments that can each be reached from every other.

        Parts are numbered by falling length, so 0 is the main network. A one-way segment with no way back, as at
        the edge of an extract, is in none and has -1. In the whole network this is about cars, so paths have -1 too.
        """
        edges, size = self.edges, len(self.junction_xy)
        usable = np.isfinite(edges.time_s)
        graph = csr_array((np.ones(usable.sum()), (edges.source[usable], edges.target[usable])), shape=(size, size))
        count, label = connected_components(graph, connection="strong")
        first, last = label[self.ends].T
        inside = (first == last) & usable[edges.of_segment[:, 0]]
        length_m = np.bincount(first, self.length_m * inside, count)
        rank = np.argsort(np.argsort(-length_m, kind="stable"))
        return np.where(inside, rank[first], -1).astype(np.int32)

    def to_metres(self, lon: ArrayLike, lat: ArrayLike) -> Floats:
        """Put positions on the network's plane.

        Args:
            lon: WGS84 longitudes.
            lat: WGS84 latitudes.

        Returns:
            A row for each position, with metres east and north of the network's centre.
        """
        return np.column_stack(self.projection.to_metres(np.asarray(lon, float), np.asarray(lat, float)))

    def to_lonlat(self, xy: Floats) -> Floats:
        """Take positions off the network's plane.

        Args:
            xy: A row for each position, in metres, as `to_metres` gives them.

        Returns:
            A row of WGS84 longitude and latitude for each.
        """
        return np.column_stack(self.projection.to_degrees(xy[:, 0], xy[:, 1]))

    def positions_along(self, segments: Ints, along_m: Floats) -> Floats:
        """Find points on segments.

        Args:
            segments: The segment of each point.
            along_m: Its distance from the segment's first point. One beyond either end gives that end.

        Returns:
            A row for each point, in metres.
        """
        if not len(segments):
            return np.empty((0, 2))
        used, rows = np.unique(segments, return_inverse=True)
        points, offsets = take_runs(self.point_offsets, used)
        start_m = np.cumsum(self.length_m[used] + 1) - self.length_m[used]  # the segments end to end, a metre apart
        point_m = self.point_along_m[points] + np.repeat(start_m, np.diff(offsets))
        at_m = start_m[rows] + np.clip(along_m, 0, self.length_m[segments])
        return np.column_stack([np.interp(at_m, point_m, axis) for axis in self.point_xy[points].T])

    def segment_lines(self, segments: Ints | None = None, forward: Flags | None = None) -> NDArray[Any]:
        """Give the geometry of segments.

        Args:
            segments: their ids. The default is all.
            forward: a flag for each; where it is false, the line is reversed.

        Returns:
            Shapely lines in metres. `lonlat_lines` turns them into WGS84.
        """
        segments = np.arange(len(self)) if segments is None else segments
        points, offsets = take_runs(self.point_offsets, segments, forward)
        return np.asarray(shapely.linestrings(self.point_xy[points], indices=owners(offsets)))

    def route_lines(self, edges: Ints, offsets: Ints, start_m: Floats, end_m: Floats) -> NDArray[Any]:
        """Give the geometry of several routes.

        Args:
            edges: the connected edges of all routes, one route after the other.
            offsets: route `i` is `edges[offsets[i]:offsets[i + 1]]`.
            start_m: how far along its first edge each route starts, in the direction of travel.
            end_m: how far along its last edge each ends.

        Returns:
            A Shapely line in metres for each route, or None if it has no edges.
        """
        lines = np.full(len(offsets) - 1, None, object)
        if len(routes := np.flatnonzero(np.diff(offsets))):
            trims = np.asarray(start_m, float)[routes], np.asarray(end_m, float)[routes]
            xy, route = self._trimmed(edges, offsets[routes], offsets[routes + 1] - 1, *trims)
            lines[routes] = shapely.linestrings(xy, indices=route)
        return lines

    def _trimmed(self, edges: Ints, first: Ints, last: Ints, start_m: Floats, end_m: Floats) -> tuple[Floats, Ints]:
        """The points of the routes `edges[first:last + 1]`, and the route of each."""
        points, at = take_runs(self.point_offsets, self.edges.segment[edges], self.edges.forward[edges])
        x, y = self.point_xy[points, 0], self.point_xy[points, 1]
        along = np.concatenate([[0], np.cumsum(np.hypot(np.diff(x), np.diff(y)))])
        start = np.minimum(along[at[first]] + start_m, along[at[first + 1] - 1])
        end = np.clip(along[at[last]] + end_m, start, along[at[last + 1] - 1])
        bends = along[np.diff(along, prepend=-1) > 0]  # a junction ends one edge and starts the next
        low, high = np.searchsorted(bends, start + 0.01), np.searchsorted(bends, end - 0.01)
        rows, kept = spans(low - 1, np.maximum(high - low, 0) + 2)
        stops = bends[np.minimum(rows, len(bends) - 1)]
        stops[kept[:-1]], stops[kept[1:] - 1] = start, end
        return np.column_stack([np.interp(stops, along, x), np.interp(stops, along, y)]), owners(kept)

    def route_xy(self, edges: Ints, start_m: float = 0.0, end_m: float = np.inf) -> Floats:
        """Give the geometry of one route.

        Args:
            edges: Its connected edges, in order.
            start_m: How far along its first edge it starts.
            end_m: How far along its last edge it ends. The default is all the way.

        Returns:
            A row for each of its points, in metres.
        """
        first, last = np.array([[0], [len(edges) - 1]])
        return self._trimmed(edges, first, last, np.array([start_m]), np.array([end_m]))[0]

    def lonlat_lines(self, lines: NDArray[Any]) -> NDArray[Any]:
        """Take geometries off the network's plane.

        Args:
            lines: Shapely geometries in the network's metres.

        Returns:
            The same in WGS84.
        """
        return np.asarray(shapely.transform(lines, self.to_lonlat))

    def source_ids(self, segments: Ints) -> list[str]:
        """Look up the ids that segments have in the road file.

        Args:
            segments: Their `segment_id`s.

        Returns:
            For each, the ids of the lines that it was made from, joined by `;`.
        """
        entries, offsets = take_runs(self.source_offsets, segments)
        names = self.source_names[self.source_index[entries]].tolist()
        return [";".join(names[a:b]) for a, b in pairwise(offsets.tolist())]

    def names(self, segments: Ints) -> list[str]:
        """Look up the names of segments.

        Args:
            segments: Their `segment_id`s.

        Returns:
            For each, the name of its road, or "". Where the name changes on the way, all are joined by ` / `.
        """
        entries, offsets = take_runs(self.source_offsets, segments)
        names = self.road_names[self.source_index[entries]].tolist()
        return [" / ".join(dict.fromkeys(filter(None, names[a:b]))) for a, b in pairwise(offsets.tolist())]

    def to_frame(self) -> gpd.GeoDataFrame:
        """Give the network as a table.

        Returns:
            One WGS84 line per segment, indexed by `segment_id`. The columns are `source_ids`, `name`, `highway` (the
            class), `oneway`, `speed_kmh`, `length_m`, and `motor`, `cycle` and `walk`, which say who may use it.
        """
        columns = {
            "source_ids": self.source_ids(np.arange(len(self))),
            "name": self.names(np.arange(len(self))),
            "highway": np.array(self.class_names, object)[self.road_class],
            "oneway": self.oneway,
            "speed_kmh": self.speed_kmh,
            "length_m": self.length_m,
            **{mode: self.open_to(mode).any(axis=1) for mode in MODES},
        }
        frame = gpd.GeoDataFrame(columns, geometry=self.lonlat_lines(self.segment_lines()), crs=4326)
        return frame.rename_axis("segment_id")
