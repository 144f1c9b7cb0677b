"""A built network, with its railways, as one NumPy archive with no pickles."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from commute.roads.access import CLASS_MODES, EVERYONE, MOTOR, both_ways
from commute.roads.network import Roads
from commute.roads.turns import Ban
from commute.transit.network import Transit
from hierembed.io.coordinates import LocalProjection

ARRAYS = (
    "junction_xy", "ends", "point_offsets", "point_xy", "oneway", "speed_kmh", "road_class",
    "source_offsets", "source_index", "access", "closed_to", "local_to",
)  # fmt: skip


def save_roads(roads: Roads, path: Path) -> None:
    """Write a whole network. Everything but its large arrays goes into one JSON text."""
    text = {
        "projection": asdict(roads.projection),
        "class_names": roads.class_names,
        "source_names": roads.source_names.tolist(),
        "road_names": roads.road_names.tolist(),
        "bans": roads.bans,
        "transit": None if roads.transit is None else roads.transit.to_dict(),
        "report": roads.report,
    }
    arrays: dict[str, Any] = {name: getattr(roads, name) for name in ARRAYS}
    np.savez(path, text=np.frombuffer(json.dumps(text).encode(), np.uint8), **arrays)


def load_roads(path: Path) -> Roads:
    """Read what `save_roads` wrote, in this release or an earlier one."""
    with path.open("rb") as file, np.load(file) as archive:
        stored = {name: archive[name] for name in ARRAYS if name in archive} | json.loads(archive["text"].tobytes())
    if "access" not in stored:
        stored |= _added_in_version_2(stored)
    return Roads(
        projection=LocalProjection(**stored["projection"]),
        class_names=tuple(stored["class_names"]),
        source_names=np.array(stored["source_names"], object),
        road_names=np.array(stored["road_names"], object),
        bans=tuple(Ban(tuple(edges), modes) for edges, modes in stored["bans"]),
        transit=stored["transit"] and Transit.from_dict(stored["transit"]),
        report=stored["report"],
        **{name: stored[name] for name in ARRAYS},
    )


def _added_in_version_2(stored: dict[str, Any]) -> dict[str, Any]:
    """Format version 1 knew only cars, and had no names, barriers or railways.

    Walkers and cyclists keep to the cars' one-way rules, so that the edges keep the numbers that stored routes use.
    """
    by_class = np.array([CLASS_MODES.get(name, EVERYONE) | MOTOR for name in stored["class_names"]], np.uint8)
    modes = by_class[stored["road_class"]]
    return {
        "access": np.where(stored["oneway"], modes, both_ways(modes)),
        "closed_to": np.zeros(len(stored["junction_xy"]), np.uint8),
        "local_to": np.zeros(len(modes), np.uint8),
        "road_names": [""] * len(stored["source_names"]),
        "bans": [],
        "transit": None,
    }
