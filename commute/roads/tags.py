"""What a road's attributes mean: its class, speed, legal directions and id, by OpenStreetMap's conventions."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from commute.features import as_text
from hierembed.io.errors import InputError

CLASS_SPEED_KMH = {
    "motorway": 90, "trunk": 70, "primary": 55, "secondary": 45, "tertiary": 38,
    "motorway_link": 50, "trunk_link": 45, "primary_link": 40, "secondary_link": 35, "tertiary_link": 30,
    "unclassified": 30, "residential": 25, "living_street": 12, "service": 15, "track": 12,
}  # fmt: skip
OTHER_SPEED_KMH = 30
NOT_FOR_CARS = {
    "abandoned", "bridleway", "bus_guideway", "bus_stop", "construction", "corridor", "crossing", "cycleway",
    "disused", "elevator", "escalator", "escape", "footway", "no", "path", "pedestrian", "planned", "platform",
    "proposed", "raceway", "razed", "rest_area", "services", "steps", "via_ferrata",
}  # fmt: skip
DIRECTIONS = {
    **dict.fromkeys(["yes", "true", "1", "y", "f", "ft", "forward"], 1),
    **dict.fromkeys(["-1", "reverse", "t", "tf", "backward"], -1),
    **dict.fromkeys(["no", "false", "0", "n", "b", "both", "reversible", "alternating"], 0),
}  # F, T and B are Geofabrik's: from the first point, towards it, both

# The columns that can play each role, best first. Shapefiles cut names to ten letters.
COLUMNS = {
    "id": ("osm_id", "osmid", "osm_way_id", "way_id", "@id", "id", "road_id", "link_id", "source_ids", "fid"),
    "highway": ("highway", "fclass", "road_class", "type", "class"),
    "oneway": ("oneway", "one_way"),
    "maxspeed": ("maxspeed", "max_speed", "speed_kph", "speed_kmh"),
    "motor_vehicle": ("motor_vehicle", "motor_vehi"),
    **{name: (name,) for name in ("junction", "access", "vehicle", "motorcar", "area", "bridge", "tunnel", "layer")},
    **{name: (name,) for name in ("railway", "waterway", "barrier", "other_tags")},
}


def is_known(column: object) -> bool:
    """Whether a column is worth reading."""
    return any(_plain(column) in names for names in COLUMNS.values())


def interpret(tags: pd.DataFrame) -> pd.DataFrame:
    """Per feature: `id`, `highway`, `speed_kmh`, `direction` (1, -1, or 0 for both), `level` and `for_cars`."""
    highway = _read(tags, "highway", _road_class)
    usual_kmh = pd.Series(highway).map(CLASS_SPEED_KMH).fillna(OTHER_SPEED_KMH).to_numpy(float)
    posted_kmh = _read(tags, "maxspeed", _speed_kmh, float)
    return pd.DataFrame(
        {
            "id": _ids(tags),
            "highway": pd.Categorical(highway),
            "speed_kmh": np.where(np.isnan(posted_kmh), usual_kmh, posted_kmh),
            "direction": _directions(tags, highway),
            "level": _levels(tags),
            "for_cars": _for_cars(tags, highway),
        }
    )


def _plain(column: object) -> str:
    return str(column).strip().lower()


def _column(tags: pd.DataFrame, role: str) -> "pd.Series[Any] | None":
    """The column for a role, or its values from the `other_tags` that GDAL makes of OpenStreetMap data."""
    present = {_plain(name): name for name in tags.columns}
    for name in COLUMNS[role]:
        if name in present and tags[present[name]].notna().any():
            return tags[present[name]]
    if "other_tags" in present and role != "id":
        return tags[present["other_tags"]].astype("string").str.extract(f'"{role}"=>"([^"]*)"', expand=False)
    return None


def _read(tags: pd.DataFrame, role: str, meaning: Callable[[str], Any], dtype: type = object) -> NDArray[Any]:
    """`meaning` of each feature's value, as lower-case text ("" if absent), worked out once per distinct value."""
    column = _column(tags, role)
    if column is None:
        return np.full(len(tags), meaning(""), dtype)
    codes, values = pd.factorize(column.astype(str).where(column.notna()))
    texts = [value.strip().lower().removesuffix(".0") for value in values]
    return np.array([meaning(text) for text in [*texts, ""]], dtype).take(np.asarray(codes, np.intp))


def _items(text: str) -> list[str]:
    """The values in `a;b`, or in the `['a', 'b']` that OSMnx writes for a merged edge."""
    return re.findall(r"[^\[\]'\", ]+", text) if text.startswith("[") else [item.strip() for item in text.split(";")]


def _road_class(text: str) -> str:
    """Of several classes, the one that limits a car most."""
    speeds = {name: 0 if name in NOT_FOR_CARS else CLASS_SPEED_KMH.get(name, OTHER_SPEED_KMH) for name in _items(text)}
    return min(sorted(speeds), key=speeds.__getitem__, default="")


def _speed_kmh(text: str) -> float:
    """The mean of the limits in the text; NaN for `none`, `walk`, `RU:urban` and the 0 that stands for unknown."""
    found = re.findall(r"(?<![\w:.-])(\d+(?:\.\d+)?)\s*(mph)?", text)
    speeds = [float(number) * (1.609344 if miles else 1) for number, miles in found]
    plausible = [speed for speed in speeds if 3 <= speed <= 200]
    return float(np.mean(plausible)) if plausible else np.nan


def _direction(text: str) -> float:
    """NaN if nothing is said, and infinity for a value of unknown meaning. Values that disagree mean both ways."""
    meanings = {DIRECTIONS.get(item, np.inf) for item in _items(text) if item}
    return 0 if len(meanings) > 1 else next(iter(meanings), np.nan)


def _directions(tags: pd.DataFrame, highway: NDArray[Any]) -> NDArray[np.int8]:
    stated = _read(tags, "oneway", _direction, float)
    unknown = np.isinf(stated)
    if unknown.sum() > 0.05 * len(tags):
        example = _read(tags, "oneway", str)[unknown][0]
        raise InputError(f"cannot tell what oneway={example!r} means; use yes, no or -1 (against the drawn direction)")
    implied = _read(tags, "junction", {"roundabout", "circular"}.__contains__, bool) | (highway == "motorway")
    return np.where(np.isfinite(stated), stated, implied).astype(np.int8)


def _levels(tags: pd.DataFrame) -> NDArray[Any]:
    """0 on the ground; a bridge or tunnel with no `layer` is one above or below."""
    bridge, tunnel = (
        _read(tags, role, lambda text: text not in ("", "no", "0", "f", "false"), int) for role in ("bridge", "tunnel")
    )
    layer = _read(tags, "layer", lambda text: int(text) if re.fullmatch(r"-?\d", text) else 0, int)
    return np.where(layer != 0, layer, bridge - tunnel).astype(np.int8)


def _for_cars(tags: pd.DataFrame, highway: NDArray[Any]) -> NDArray[np.bool_]:
    allowed = np.ones(len(tags), bool)
    for role in ("access", "vehicle", "motor_vehicle", "motorcar"):  # the more specific tag wins
        value = _read(tags, role, lambda text: -1 if text == "no" else int(text != ""), int)
        allowed = np.where(value == 0, allowed, value > 0)
    for role in ("railway", "waterway", "barrier"):
        allowed &= (highway != "") | ~_read(tags, role, bool, bool)
    is_area = _read(tags, "area", "yes".__eq__, bool)
    return np.asarray(allowed & ~is_area & ~pd.Series(highway).isin(NOT_FOR_CARS).to_numpy())


def _ids(tags: pd.DataFrame) -> "pd.Series[str]":
    column = _column(tags, "id")
    if column is None:
        column = pd.Series(tags.index.to_flat_index())
    ids = as_text(column).fillna("").reset_index(drop=True)
    merged = ids.str.startswith("[")
    return ids.mask(merged, ids[merged].map(lambda text: ";".join(_items(text))))
