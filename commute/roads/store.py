"""A built network, with its railways, as one NumPy archive with no pickles."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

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
    """Read what `save_roads` wrote.

    Format version 1 knew only cars, and stored no access. Walkers and cyclists then keep to the cars' one-way rules,
    so that the edges keep the numbers by which stored routes refer to them.
    """
    with path.open("rb") as file, np.load(file) as stored:
        text = json.loads(stored["text"].tobytes())
        return Roads(
            projection=LocalProjection(**text["projection"]),
            class_names=tuple(text["class_names"]),
            source_names=np.array(text["source_names"], object),
            road_names=np.array(text.get("road_names", []), object),
            bans=tuple(Ban(tuple(edges), modes) for edges, modes in text.get("bans", [])),
            transit=Transit.from_dict(text["transit"]) if text.get("transit") else None,
            report=text["report"],
            **{name: stored[name] for name in ARRAYS if name in stored},
        )
