"""OpenStreetMap PBF and XML: roads with their barriers and turn restrictions, and railways."""

from array import array
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, product
from pathlib import Path

import numpy as np
import osmium
import pandas as pd

from commute.arrays import Ints, offsets_of
from commute.roads.access import EVERYONE, MODES, Tags, barrier_modes, local_modes, turn_rule
from commute.roads.columns import OSM_KEYS, tag_columns
from commute.roads.lines import UNITS_PER_DEGREE, Lines
from commute.roads.turns import Run, Turn
from commute.transit.osm import Railways, explaining, read_objects

UNDEFINED = 2**31 - 1  # libosmium's coordinate for a node that the file lacks

Members = dict[str, list[tuple[str, int]]]  # the type and id of a relation's members, by role


def read_osm(path: Path) -> tuple[Lines, Railways]:
    """Read an OpenStreetMap file.

    Args:
        path: A PBF or XML file.

    Returns:
        A line for each way with a `highway` tag, and the railways. Nodes that a clipped extract lacks have no position.

    Raises:
        InputError: If the file is damaged.
    """
    ways, railways, barriers, restrictions = _Ways(), Railways(path), {}, []
    with explaining():
        for item in read_objects(path, node_keys=("barrier",), way_keys=("highway",), relation_types=("restriction",)):
            if item.is_way() and "highway" in item.tags:
                ways.add(item)
            elif item.is_node() and "barrier" in item.tags:
                tags = dict(_tags(item))
                barriers[item.id] = EVERYONE & ~barrier_modes(tags), local_modes(tags)
            elif item.is_relation() and item.tags.get("type", "").startswith("restriction"):
                members: Members = defaultdict(list)
                for member in islice(item.members, len(item.members)):
                    members[member.role].append((member.type, member.ref))
                restrictions.append((dict(_tags(item)), members))
            railways.add(item)
        points = np.asarray(ways.points, np.int64).reshape(-1, 3)
        xy = np.where(points[:, 1:] == UNDEFINED, np.nan, points[:, 1:] / UNITS_PER_DEGREE)
        if (drawn := points[:, 0] < 0).any():
            xy[drawn] = [railways.drawn_nodes.get(node, (np.nan, np.nan)) for node in points[drawn, 0].tolist()]
    rows, node_id = np.arange(len(ways.ids), dtype=np.int32), points[:, 0].copy()
    turns = list(_turns(restrictions, ways, node_id))
    barriers = {node: modes for node, modes in barriers.items() if any(modes)}
    return Lines(xy, np.repeat(rows, ways.sizes), rows, ways.tags(), 4326, node_id, True, barriers, turns), railways


def _tags(item: osmium.osm.Node | osmium.osm.Way | osmium.osm.Relation) -> Iterator[osmium.osm.Tag]:
    """osmium ends an iteration with a C++ exception, which takes longer than all the tags. This stops before it."""
    return islice(item.tags, len(item.tags))


class _Ways:
    """Roads as they are read. Few combinations of tags occur, so each is kept once."""

    def __init__(self) -> None:
        self.points = array("q")  # node id, x and y of each
        self.sizes: list[int] = []
        self.ids: list[int] = []
        self.rows: list[int] = []  # each way's combination of tags
        self.combinations: dict[tuple[osmium.osm.Tag, ...], int] = {}

    def add(self, way: osmium.osm.Way) -> None:
        nodes = way.nodes
        for at in range(size := len(nodes)):
            location = (node := nodes[at]).location
            self.points.extend((node.ref, location.x, location.y))
        self.sizes.append(size)
        self.ids.append(way.id)
        tags = tuple([tag for tag in _tags(way) if tag.k in OSM_KEYS])
        self.rows.append(self.combinations.setdefault(tags, len(self.combinations)))

    def tags(self) -> pd.DataFrame:
        return tag_columns(self.combinations).iloc[self.rows].set_axis(self.ids)


def _turns(restrictions: Sequence[tuple[Tags, Members]], ways: _Ways, node_id: Ints) -> Iterator[Turn]:
    """A restriction whose ways are missing, or do not meet as it says, is skipped."""
    wanted = [ref for _, members in restrictions for role in members.values() for kind, ref in role if kind == "w"]
    offsets, rows = offsets_of(ways.sizes), np.flatnonzero(np.isin(ways.ids, wanted))
    nodes = {ways.ids[row]: tuple(node_id[offsets[row] : offsets[row + 1]].tolist()) for row in rows}
    for tags, members in restrictions:
        via = [(ref,) if kind == "n" else nodes.get(ref, ()) for kind, ref in members["via"]]
        starts, ends = ([nodes.get(ref, ()) for kind, ref in members[role] if kind == "w"] for role in ("from", "to"))
        for start, end in product(starts, ends):
            if path := _manoeuvre(start, via, end):
                rules = {mode: turn_rule(tags, mode) for mode in MODES.values()}
                yield from (Turn(path, rule.startswith("only_"), mode) for mode, rule in rules.items() if rule)


def _manoeuvre(start: Run, via: list[Run], end: Run) -> Run:
    """The nodes from the last but one of `start`, through `via`, to the second of `end`; none unless they join so."""
    if not via or not all(via) or min(len(start), len(end)) < 2:
        return ()
    for path, middle in product((start[-2:], start[1::-1]), (via, via[::-1])):
        for nodes in (*middle, end):
            if path[-1] not in (nodes[0], nodes[-1]):
                break
            onward = nodes[1:] if path[-1] == nodes[0] else nodes[-2::-1]
            path += onward
        else:
            return path[: len(path) - len(onward) + 1]
    return ()
