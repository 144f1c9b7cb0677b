"""Find the columns of a road table that give each attribute, under the names that real files use."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from commute.arrays import Array
from commute.roads.access import WAY_KEYS

OSM_IDS = ("osm_id", "osmid", "osm_way_id", "way_id", "@id")
MODEL_CLASSES = ("link_type_name", "link_type_", "facility_type", "facility_t", "link_type")  # GMNS and AequilibraE
LOOSE_DIRECTIONS = ("dir", "direction")  # these may as well hold compass points
NODE_PAIRS = (
    ("from_node_id", "to_node_id"), ("from_node_", "to_node_id"), ("from_node", "to_node"), ("a_node", "b_node"),
    ("u", "v"), ("a", "b"),
)  # fmt: skip
OTHER_THINGS = ("railway", "waterway", "aerialway", "aeroway", "barrier", "man_made", "route", "power", "natural")
PACKED = ("other_tags", "tags", "all_tags")  # columns that hold many OpenStreetMap tags each
OVERTURE = (
    "subtype", "subclass", "names", "names.primary", "connectors", "access_restrictions", "speed_limits", "road_flags",
    "subclass_rules", "prohibited_transitions",
)  # fmt: skip

# The columns that can play each role, best first. Shapefiles cut names to ten letters.
COLUMNS = {
    "id": (*OSM_IDS, "id", "road_id", "link_id", "source_ids", "fid"),
    "name": ("name", "road_name", "street_name", "streetname", "st_name", "fullname", "full_name", "ref"),
    "highway": ("highway", "fclass", "road_class", *MODEL_CLASSES, "road_type", "roadtype", "type", "class"),
    "oneway": ("oneway", "one_way", "dir_travel", "trafdir", *LOOSE_DIRECTIONS),
    "maxspeed": (
        "maxspeed", "max_speed", "speed_kph", "speed_kmh", "speed_mph", "speed_limit", "speedlimit", "free_speed",
        "free_speed_mph", "speed_ab", "speed_ba", "ab_speed", "ba_speed", "maxspeed:forward", "maxspeed:backward",
    ),
    "modes": ("allowed_uses", "allowed_us", "modes"),
    **{key: (key,) for key in (*WAY_KEYS, *OTHER_THINGS, "area", "bridge", "tunnel", "layer", "directed", "dir_flag")},
    "motor_vehicle": ("motor_vehicle", "motor_vehi"),
}  # fmt: skip
OSM_KEYS = frozenset({
    "highway", "oneway", "maxspeed", "maxspeed:forward", "maxspeed:backward", "area", "bridge", "tunnel", "layer",
    "name", "ref", *WAY_KEYS, *OTHER_THINGS,
})  # fmt: skip
MISSING = {"nan", "none", "null", "<na>"}  # as programs write a gap


def plain(column: object) -> str:
    """A column's name in lower case, with `_` for the colons and spaces that many formats cannot hold."""
    return re.sub(r"[: ]", "_", str(column).strip().lower())


_KNOWN = {plain(name) for names in (*COLUMNS.values(), *NODE_PAIRS, PACKED, OVERTURE) for name in names}


def is_known(column: object) -> bool:
    """Whether a column is worth reading."""
    return plain(column) in _KNOWN


class Table:
    """A road file's attributes, with packed tags spread out into columns of their own."""

    def __init__(self, frame: pd.DataFrame) -> None:
        self.index = frame.index
        self.columns = {plain(name): frame[name] for name in frame.columns}
        self.from_osm = "highway" in self.columns and any(name in self.columns for name in (*OSM_IDS, *PACKED))
        for packed in [self.columns[name] for name in PACKED if name in self.columns]:
            tags = ((pair for pair in _pairs(text) if pair[0] in OSM_KEYS) for text in packed.tolist())
            for key, values in tag_columns(tags).set_axis(self.index).items():
                own = self.filled(str(key))
                self.columns[plain(key)] = values if own is None else own.astype(object).where(own.notna(), values)

    def __len__(self) -> int:
        return len(self.index)

    def filled(self, name: str) -> "pd.Series[Any] | None":
        """The column of this name, if it holds anything."""
        column = self.columns.get(plain(name))
        return column if column is not None and column.notna().any() else None

    def candidates(self, role: str) -> Iterator["pd.Series[Any]"]:
        """The columns that may play a role, best first."""
        return (column for name in COLUMNS[role] if (column := self.filled(name)) is not None)

    def texts(self, column: "pd.Series[Any] | None") -> pd.Categorical:
        """A column's values as lower-case text, "" where there is none."""
        if column is None:
            return pd.Categorical.from_codes(np.zeros(len(self), np.int8), pd.Index([""]))
        codes, values = pd.factorize(column.astype(str).where(column.notna()) if column.dtype == object else column)
        texts = [unicodedata.normalize("NFKC", str(value)).strip().lower().removesuffix(".0") for value in values]
        return pd.Categorical([*("" if text in MISSING else text for text in texts), ""]).take(codes)

    def role(self, role: str) -> pd.Categorical:
        """The values of the best column for a role, as `texts` gives them."""
        return self.texts(next(self.candidates(role), None))


def each(texts: pd.Categorical, meaning: Callable[[str], Any], dtype: type = object) -> Array:
    """The meaning of every value, worked out once for each distinct one."""
    return np.array([meaning(text) for text in texts.categories], dtype).take(np.asarray(texts.codes, np.intp))


def tag_columns(features: Iterable[Iterable[tuple[str, Any]]]) -> pd.DataFrame:
    """Turn each feature's pairs of key and value into a row of a table, with a categorical column for each key."""
    found: dict[str, dict[int, Any]] = defaultdict(dict)
    rows = 0
    for rows, tags in enumerate(features, 1):
        for key, value in tags:
            found[key][rows - 1] = value
    columns = {}
    for key, values in found.items():
        codes = np.full(rows, -1, np.int32)
        codes[list(values)], distinct = pd.factorize(np.fromiter(values.values(), object))
        columns[key] = pd.Categorical.from_codes(codes, pd.Index(distinct, object))
    return pd.DataFrame(columns, range(rows))


def _pairs(packed: object) -> Iterable[tuple[str, Any]]:
    """The tags in GDAL's `"key"=>"value"` text, in JSON or in a Parquet map."""
    if isinstance(packed, str):
        found = re.findall(r'"([^"]+)"\s*(?:=>|:)\s*("(?:[^"\\]|\\.)*")', packed)
        return [(key, _unquoted(value)) for key, value in found]
    if isinstance(packed, dict):
        return packed.items()
    return [pair for pair in packed if isinstance(pair, tuple)] if isinstance(packed, list) else ()


def _unquoted(value: str) -> str:
    try:
        return str(json.loads(value)) if "\\" in value else value[1:-1]
    except ValueError:
        return value[1:-1]
