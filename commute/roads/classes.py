"""Road classes, by OpenStreetMap's names, and the speeds that go with them."""

import re
from functools import lru_cache

from commute.roads.access import CLASS_MODES, EVERYONE, MOTOR, items

CLASS_SPEED_KMH = {
    "motorway": 90, "trunk": 70, "primary": 55, "secondary": 45, "tertiary": 38,
    "motorway_link": 50, "trunk_link": 45, "primary_link": 40, "secondary_link": 35, "tertiary_link": 30,
    "unclassified": 30, "residential": 25, "living_street": 12, "service": 15, "track": 12,
    **{f"track_grade{grade}": 12 for grade in range(1, 6)},
    **{name: 10 for name, modes in CLASS_MODES.items() if not modes & MOTOR},  # where a tag lets cars in
}  # fmt: skip
OTHER_SPEED_KMH = 30
MODE_SPEED_KMH = {"cycle": 15.0, "walk": 4.8}

NOT_ROADS = {
    "abandoned", "bus_stop", "construction", "disused", "no", "planned", "proposed", "razed", "rest_area", "services",
    "rail", "railway", "railroad", "light_rail", "subway", "metro", "tram", "monorail", "funicular", "narrow_gauge",
    "standard_gauge", "miniature", "rack", "ferry", "water", "river", "stream", "canal", "drain", "aeroway", "runway",
    "taxiway", "cable_car", "gondola", "chair_lift", "drag_lift", "centroid_connector", "centroid",
}  # fmt: skip

# The names that transport models and city files use for the same classes.
SYNONYMS = {
    **dict.fromkeys(["freeway", "interstate"], "motorway"),
    **dict.fromkeys(["ramp", "on_ramp", "off_ramp"], "motorway_link"),
    **dict.fromkeys(["expressway", "highway"], "trunk"),
    **dict.fromkeys(["arterial", "major_arterial", "principal_arterial"], "primary"),
    "minor_arterial": "secondary",
    **dict.fromkeys(["collector", "major_collector", "minor_collector"], "tertiary"),
    **dict.fromkeys(["local", "local_street", "local_road"], "residential"),
    **dict.fromkeys(["alley", "driveway", "parking_aisle"], "service"),
    **dict.fromkeys(["sidewalk", "crosswalk", "walkway", "footpath"], "footway"),
    **dict.fromkeys(["bikeway", "bike_path", "cycletrack"], "cycleway"),
    **dict.fromkeys(["trail", "shared_use_path"], "path"),
    "stairs": "steps",
}


@lru_cache(1024)
def road_class(text: str) -> str:
    """The class that a lower-case value stands for. Of several, the one that limits a car most."""
    names = {_standard(name) for name in items(text)}
    return min(sorted(names), key=_openness, default="")


def is_standard(name: str) -> bool:
    """Whether a class is one whose meaning is known."""
    return name in CLASS_SPEED_KMH or name in NOT_ROADS


def _standard(name: str) -> str:
    joined = re.sub(r"[ -]+", "_", name)
    return SYNONYMS.get(joined, joined if is_standard(joined) else name)


def _openness(name: str) -> tuple[int, int]:
    modes = -1 if name in NOT_ROADS else CLASS_MODES.get(name, EVERYONE)
    return (EVERYONE, CLASS_SPEED_KMH.get(name, OTHER_SPEED_KMH)) if modes > 0 and modes & MOTOR else (modes, 0)
