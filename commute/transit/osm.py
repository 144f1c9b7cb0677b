"""The passenger railways in an OpenStreetMap file, and the pass over the file that also serves the roads."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import osmium
import pandas as pd
import shapely
from scipy.spatial import KDTree

from commute.transit.network import SAME_NAME_M, Transit, combined
from commute.transit.tracks import SERVICES, line_network
from hierembed.io.coordinates import EARTH_RADIUS_M, unit_vectors
from hierembed.io.errors import InputError

FORMATS = {
    ".pbf": "pbf",
    **{f".{kind}{packing}": f"osm{packing}" for kind in ("osm", "xml") for packing in ("", ".gz", ".bz2")},
}
TRACK_KINDS = {"rail": "train", "narrow_gauge": "train", **{kind: kind for kind in SERVICES if kind != "train"}}
STATIONS = ("station", "halt", "tram_stop")
NO_PASSENGERS = {
    "service": {"yard", "spur", "siding"},
    "usage": {"industrial", "military", "test", "tourism", "freight"},
    "railway:traffic_mode": {"freight"},
    "disused": {"yes"},
    "abandoned": {"yes"},
    "station": {"miniature", "disused", "freight"},
    "railway": {"construction", "proposed", "disused", "abandoned"},
}


def is_osm(path: Path) -> bool:
    """Say whether a file's name is that of an OpenStreetMap file."""
    return path.name.lower().endswith(tuple(FORMATS))


def _osm_file(path: Path) -> osmium.io.File:
    kind = next(kind for suffix, kind in FORMATS.items() if path.name.lower().endswith(suffix))
    return osmium.io.File(str(path.absolute()), kind)


@contextmanager
def explaining() -> Iterator[None]:
    """Turn osmium's errors into one line."""
    try:
        yield
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"not a whole OpenStreetMap file ({error}); download or export it again") from error


def read_objects(
    path: Path, node_keys: tuple[str, ...] = (), way_keys: tuple[str, ...] = (), relation_types: tuple[str, ...] = ()
) -> Iterator[Any]:
    """Go through an OpenStreetMap file: first its nodes, wherever it has them, and then its ways and relations.

    Args:
        path: The file.
        node_keys: Nodes with one of these tags are given, besides those that `Railways` needs.
        way_keys: The same for ways.
        relation_types: The same for relations of these types.

    Returns:
        osmium's objects, each valid only until the next. The nodes of ways have their positions.
    """
    file, osm, filters = _osm_file(path), osmium.osm, osmium.filter
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    nodes = osmium.FileProcessor(file, osm.NODE).with_filter(locations)
    yield from nodes.with_filter(filters.KeyFilter("railway", "public_transport", *node_keys))
    routes = [("route", kind) for kind in SERVICES]
    types = [("type", f"{kind}{vehicle}") for kind in relation_types for vehicle in ("", ":motorcar", ":bicycle")]
    others = osmium.FileProcessor(file, osm.WAY | osm.RELATION)
    ways, relations = filters.KeyFilter("railway", *way_keys), filters.TagFilter(*routes, *types)
    ways.enable_for(osm.WAY)
    relations.enable_for(osm.RELATION)
    yield from others.with_filter(ways).with_filter(relations).with_filter(locations)


class Railways:
    """Collects tracks, stops and routes as a file is read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.tracks: list[tuple[int, str, str, shapely.LineString]] = []  # way, name, kind and line
        self.stops: dict[int, tuple[str, float, float, str]] = {}  # name, position and kind, by node
        self.routes: list[tuple[str, str, list[int], list[int]]] = []  # name, kind, tracks and stops

    @cached_property
    def drawn_nodes(self) -> dict[int, tuple[float, float]]:
        """Nodes added in an editor and not uploaded. Their ids are negative, which osmium's index skips."""
        nodes: Any = osmium.FileProcessor(_osm_file(self.path), osmium.osm.NODE)
        return {node.id: (node.lon, node.lat) for node in nodes if node.id < 0}

    def _position(self, node: osmium.osm.NodeRef) -> tuple[float, float]:
        if node.ref < 0 and node.ref in self.drawn_nodes:
            return self.drawn_nodes[node.ref]
        return (node.lon, node.lat) if node.location.valid() else (np.nan, np.nan)

    def add(self, item: Any) -> None:
        """Keep an object from `read_objects`, if it is part of a railway."""
        tags = item.tags
        if item.is_way():
            if (railway := tags.get("railway")) in TRACK_KINDS or railway in STATIONS:
                self._add_way(item)
        elif item.is_node():
            kind = station_kind(tags)
            if (kind or tags.get("public_transport") == "stop_position") and item.location.valid():
                self.stops[item.id] = tags.get("name", ""), item.lon, item.lat, kind
        elif tags.get("route") in SERVICES:
            ways, nodes = ([member.ref for member in item.members if member.type == kind] for kind in "wn")
            self.routes.append((_line_name(tags), tags["route"], ways, nodes))

    def _add_way(self, way: osmium.osm.Way) -> None:
        lonlat = np.array([self._position(node) for node in way.nodes])
        if not (placed := np.isfinite(lonlat.reshape(-1, 2)[:, 0])).any():
            return
        if way.tags["railway"] in STATIONS:  # drawn as its outline
            lon, lat = lonlat[placed].mean(axis=0)
            self.stops[-(2**62) + way.id] = way.tags.get("name") or "", lon, lat, station_kind(way.tags)
        else:
            runs = [run[np.isfinite(run[:, 0])] for run in np.split(lonlat, np.flatnonzero(~placed))]
            about = way.id, way.tags.get("name") or "", track_kind(way.tags)
            self.tracks += [(*about, shapely.LineString(run)) for run in runs if len(run) > 1]

    def transit(self) -> Transit:
        """The lines that route relations describe, and then the bare tracks to any station that none of them serves."""
        if not self.tracks or not self.stops:
            return Transit.of()
        stops = _named(pd.DataFrame(self.stops.values(), list(self.stops), ["name", "lon", "lat", "kind"]))
        tracks, networks = pd.DataFrame(self.tracks, columns=["way", "name", "kind", "geometry"]), []
        for name, kind, ways, nodes in self.routes:
            own = stops[stops.index.isin(nodes)] if len(nodes) > 1 else _stations_for(stops, kind)
            networks.append(line_network(name, kind, tracks["geometry"][tracks["way"].isin(ways)].to_numpy(), own))
        if not networks:
            return tracks_network(tracks, stops)
        routed, bare = combined(networks), tracks_network(tracks, stops)
        return combined([routed, bare.around(_nearest(bare.stations, routed.stations) < 0)])


def tracks_network(tracks: pd.DataFrame, stops: pd.DataFrame) -> Transit:
    """The hops along tracks that no route describes. Both tables have a `name` and a `kind`.

    A hop belongs to the line that its track is named after. A name that covers only one hop is taken for that of a
    bridge or tunnel, and a tram's for that of its street; such hops are named after their kind of railway.
    """
    networks = []
    for kind, own in tracks[tracks["kind"] != ""].groupby("kind"):
        lines = own["geometry"].to_numpy()
        network = line_network(str(kind), str(kind), lines, _stations_for(stops, str(kind)))
        if kind != "tram" and len(network.hops):
            hops = network.hops.geometry.to_numpy()
            middle = shapely.line_interpolate_point(shapely.normalize(hops), 0.5, normalized=True)
            names = pd.Series(own["name"].to_numpy()[shapely.STRtree(lines).nearest(middle)])
            network.hops["line"] = names.where((names != "") & (names.map(names.value_counts()) > 2), kind)
        networks.append(network)
    return combined(networks)


def track_kind(tags: Mapping[str, str] | osmium.osm.TagList) -> str:
    """The kind of service that runs on a track, or "" if it carries no passengers."""
    return "" if _no_passengers(tags) else TRACK_KINDS.get(tags.get("railway") or "", "")


def station_kind(tags: Mapping[str, str] | osmium.osm.TagList) -> str:
    """The kinds of service that call at a station or stop position, joined by `;`; `any` if a station does not say."""
    railway = tags.get("railway")
    is_stop = railway == "stop" or tags.get("public_transport") in ("station", "stop_position")
    if not (railway in STATIONS or is_stop) or _no_passengers(tags):
        return ""
    kinds = [kind for kind in SERVICES if tags.get(kind) == "yes" or tags.get("station") == kind]
    kinds += ["tram", "light_rail"] * (railway == "tram_stop")
    return ";".join(kinds) or ("any" if railway in (*STATIONS, "stop") else "")


def _stations_for(stops: pd.DataFrame, kind: str) -> pd.DataFrame:
    return stops[stops["kind"].str.contains(kind if kind == "tram" else f"{kind}|any")]


def _no_passengers(tags: Mapping[str, str] | osmium.osm.TagList) -> bool:
    return any(tags.get(key) in values for key, values in NO_PASSENGERS.items())


def _line_name(tags: osmium.osm.TagList) -> str:
    """One name for both directions of a line, which are usually called `Line 1: A => B` and `Line 1: B => A`."""
    if ref := tags.get("ref"):
        return f"{tags['route'].replace('_', ' ')} {ref}"
    return re.split(r"[:(\uff1a\uff08]", tags.get("name") or tags["route"])[0].strip()


def _named(stops: pd.DataFrame) -> pd.DataFrame:
    """A stop position with no name takes that of its station."""
    stations = stops[(stops["kind"] != "") & (stops["name"] != "")]
    names = np.append(stations["name"].to_numpy(), "")[_nearest(stops, stations)]
    return stops.assign(name=stops["name"].mask(stops["name"] == "", names))


def _nearest(stops: pd.DataFrame, stations: pd.DataFrame) -> Any:
    """For each stop, the row of the station that is near enough to be its own, or -1."""
    here, there = (unit_vectors(each["lon"], each["lat"]) * EARTH_RADIUS_M for each in (stops, stations))
    away_m, row = KDTree(there).query(here, distance_upper_bound=SAME_NAME_M)
    return np.where(np.isfinite(away_m), row, -1)
