"""OpenStreetMap PBF and XML."""

from array import array
from pathlib import Path

import numpy as np
import osmium
import pandas as pd

from commute.arrays import Floats, Ints
from commute.roads.lines import UNITS_PER_DEGREE, Lines
from hierembed.io.errors import InputError

FORMATS = {
    ".pbf": "pbf",
    **{f".{kind}{packing}": f"osm{packing}" for kind in ("osm", "xml") for packing in ("", ".gz", ".bz2")},
}
KEYS = (
    "highway", "oneway", "maxspeed", "junction", "access", "vehicle", "motor_vehicle", "motorcar", "area",
    "bridge", "tunnel", "layer",
)  # fmt: skip
UNDEFINED = 2**31 - 1  # libosmium's coordinate for a node that the file lacks


def read_osm(path: Path, suffix: str) -> Lines:
    """Every way with a `highway` tag. Nodes missing from a clipped extract get no position."""
    file = osmium.io.File(str(path.absolute()), FORMATS[suffix])
    try:
        points, sizes, tags = _ways(file)
        xy = np.where(points[:, 1:] == UNDEFINED, np.nan, points[:, 1:] / UNITS_PER_DEGREE)
        if (drawn := points[:, 0] < 0).any():
            xy[drawn] = _drawn_nodes(file, points[drawn, 0])
    except (RuntimeError, ValueError, osmium.InvalidLocationError) as error:
        raise InputError(f"not a whole OpenStreetMap file ({error}); download or export it again") from error
    ways = np.arange(len(sizes), dtype=np.int32)
    return Lines(xy, np.repeat(ways, sizes), ways, tags, "EPSG:4326", node_id=points[:, 0].copy())


def _ways(file: osmium.io.File) -> tuple[Ints, list[int], pd.DataFrame]:
    """(points, 3) node id, x and y; points per way; tags. Nodes are read first, as Overpass writes them last."""
    locations = osmium.NodeLocationsForWays(osmium.index.create_map("flex_mem"))
    locations.ignore_errors()
    with osmium.io.Reader(file, osmium.osm.NODE) as nodes:
        osmium.apply(nodes, locations)
    ways = osmium.FileProcessor(file, osmium.osm.WAY).with_filter(osmium.filter.KeyFilter("highway"))
    points, sizes, ids, rows = array("q"), [], [], []
    distinct: dict[tuple[str | None, ...], int] = {}
    for way in ways.with_filter(locations):
        assert isinstance(way, osmium.osm.Way)
        for node in way.nodes:
            location = node.location
            points.extend((node.ref, location.x, location.y))
        sizes.append(len(way.nodes))
        ids.append(way.id)
        rows.append(distinct.setdefault(tuple(map(way.tags.get, KEYS)), len(distinct)))
    tags = pd.DataFrame(list(distinct), columns=list(KEYS), dtype="category").iloc[rows].set_axis(ids)
    return np.array(points, np.int64, copy=None).reshape(-1, 3), sizes, tags


def _drawn_nodes(file: osmium.io.File, ids: Ints) -> Floats:
    """Positions of nodes added in an editor and not uploaded. Their ids are negative, which osmium's index skips."""
    found = {
        node.id: (node.lon, node.lat)
        for node in osmium.FileProcessor(file, osmium.osm.NODE)
        if node.id < 0 and isinstance(node, osmium.osm.Node)
    }
    return np.array([found.get(node, (np.nan, np.nan)) for node in ids.tolist()])
