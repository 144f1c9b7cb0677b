"""What a road's attributes mean: its id, name, class and speed, and who may use it in which direction."""

import re
from typing import Any

import numpy as np
import pandas as pd

from commute.arrays import Array, Flags, Floats
from commute.features import id_texts
from commute.roads.access import CYCLE, DIRECTIONS, MOTOR, WALK, WAY_KEYS, both_ways, items, local_modes, way_access
from commute.roads.classes import CLASS_SPEED_KMH, MODE_SPEED_KMH, NOT_ROADS, OTHER_SPEED_KMH, is_standard, road_class
from commute.roads.columns import LOOSE_DIRECTIONS, MISSING, MODEL_CLASSES, NODE_PAIRS, OTHER_THINGS, Table, each, plain
from hierembed.io.errors import InputError

KM_PER_MILE = 1.609344
PLAUSIBLE_KMH = (3, 200)
UNKNOWN_SHARE = 0.05  # of features; a direction column with more values of unknown meaning is not used
PAIRED_SHARE = 0.2  # of links; if more also appear with their nodes exchanged, the table has one link per direction
USES = {
    MOTOR: {"all", "auto", "car", "sov", "hov2", "hov3+", "drive", "c"},
    CYCLE: {"all", "bike", "bicycle", "b"},
    WALK: {"all", "walk", "ped", "pedestrian", "foot", "w"},
}  # GMNS's words and AequilibraE's letters


def interpret(tags: pd.DataFrame) -> tuple[pd.DataFrame, dict[str, str]]:
    """Read the attributes of every feature.

    Args:
        tags: The road file's columns, with a row for each feature.

    Returns:
        A row per feature with `id`, `name`, `highway`, `speed_kmh`, `access`, `local_to`, `level` and `is_road`; and
        the columns that gave class, direction and speed, with "" for none.

    Raises:
        InputError: If the directions are codes of unknown meaning.
    """
    table = Table(tags)
    classes, class_column = _classes(table)
    oneway, direction_column = _directions(table)
    posted_kmh, speed_column = _speeds(table)
    highway = each(classes, road_class)
    is_road = _is_road(table, highway, class_column)
    access, local_to = _access(table, classes, oneway).T * is_road
    speed_kmh = pd.Series(highway).map(CLASS_SPEED_KMH).fillna(OTHER_SPEED_KMH).to_numpy(float)
    speed_kmh = np.select(
        [access & both_ways(MOTOR) > 0, access & both_ways(CYCLE) > 0],
        [np.where(np.isnan(posted_kmh), speed_kmh, posted_kmh), MODE_SPEED_KMH["cycle"]],
        MODE_SPEED_KMH["walk"],
    )
    features = {"id": _ids(table), "name": _names(table), "highway": pd.Categorical(highway), "speed_kmh": speed_kmh}
    features |= {"access": access, "local_to": local_to, "level": _levels(table), "is_road": is_road}
    return pd.DataFrame(features), {"class": class_column, "direction": direction_column, "speed": speed_column}


def _classes(table: Table) -> tuple[pd.Categorical, str]:
    """The column with the most known classes, since `type` or `link_type` may hold something else."""
    options = [(table.texts(column), str(column.name)) for column in table.candidates("highway")]
    if table.from_osm:
        options = [(table.texts(table.filled("highway")), "highway")]
    return max(
        options,
        key=lambda option: each(option[0], lambda text: is_standard(road_class(text)), bool).sum(),
        default=(table.texts(None), ""),
    )


def _is_road(table: Table, highway: Array, class_column: str) -> Flags:
    """In a table made from OpenStreetMap, a line with no `highway` is a ferry, a fence, a coast or the like."""
    other = np.full(len(table), table.from_osm)
    for key in OTHER_THINGS if plain(class_column) in ("highway", "") else ():
        if key != "route" or class_column:  # elsewhere, `route` holds road numbers
            other |= table.role(key) != ""
    excluded = NOT_ROADS | ({"connector"} if plain(class_column) in MODEL_CLASSES else set())
    other = (other & (highway == "")) | (table.role("route") == "ferry") | pd.Series(highway).isin(excluded).to_numpy()
    return np.asarray(~other & (table.role("area") != "yes"))


def _directions(table: Table) -> tuple[pd.Categorical, str]:
    """Each feature's value as the `oneway` tag would have it, and where it comes from."""
    for column in table.candidates("oneway"):
        texts = table.texts(column)
        unknown = each(texts, lambda text: any(item not in DIRECTIONS for item in items(text)), bool)
        if unknown.mean() <= UNKNOWN_SHARE:
            return texts, str(column.name)
        example = texts[unknown][0]
        if plain(column.name) not in LOOSE_DIRECTIONS or example.lstrip("-").isdigit():
            raise InputError(
                f"cannot tell what {column.name}={example!r} means; use 1 or yes (along the line), -1 (against it), "
                "and 0 or no (both ways)"
            )
    return _link_directions(table)


def _link_directions(table: Table) -> tuple[pd.Categorical, str]:
    """Directions in a table of links between numbered nodes. GMNS's `dir_flag` is -1 for a line drawn backwards."""
    directed, flag = table.role("directed"), table.role("dir_flag")
    source = ", ".join(name for name in ("directed", "dir_flag") if table.filled(name) is not None)
    if not source and not (source := _paired_nodes(table)):
        return table.texts(None), ""
    two_way = np.where(directed == "", flag == "0", directed.isin(["0", "false", "no", "f", "n"]))
    return pd.Categorical(np.select([two_way, flag == "-1"], ["no", "-1"], "yes")), source


def _paired_nodes(table: Table) -> str:
    """The two node columns, if they show that each link is one direction of a road."""
    for names in NODE_PAIRS:
        start, end = map(table.filled, names)
        if start is not None and end is not None:
            paired = pd.MultiIndex.from_arrays([start, end]).isin(pd.MultiIndex.from_arrays([end, start]))
            if paired.mean() > PAIRED_SHARE:
                return f"{start.name} to {end.name}"
    return ""


def _speeds(table: Table) -> tuple[Floats, str]:
    """Each feature's speed from the best column that gives it one, and the columns used."""
    speed_kmh, used = np.full(len(table), np.nan), []
    for column in table.candidates("maxspeed"):
        unit = " mph" * plain(column.name).endswith("mph")
        found = each(table.texts(column), lambda text: _speed_kmh(text + unit), float)  # noqa: B023
        if (new := np.isnan(speed_kmh) & ~np.isnan(found)).any():
            speed_kmh[new] = found[new]
            used.append(str(column.name).replace("free_speed_mph", "free_speed, in mph"))
    return speed_kmh, ", ".join(used)


def _speed_kmh(text: str) -> float:
    """The mean of the limits in the text; NaN for `none`, `walk`, `RU:urban` and the 0 that stands for unknown."""
    found = re.findall(r"(?<![\w:.-])(\d+(?:\.\d+)?(?:e[+-]?\d+)?)\s*(mph)?", re.sub(r"^(\d+),(\d+)\b", r"\1.\2", text))
    speeds = [float(number) * (KM_PER_MILE if miles else 1) for number, miles in found]
    plausible = [speed for speed in speeds if PLAUSIBLE_KMH[0] <= speed <= PLAUSIBLE_KMH[1]]
    return sum(plausible) / len(plausible) if plausible else np.nan


def _access(table: Table, classes: pd.Categorical, oneway: pd.Categorical) -> Array:
    """(features, 2) the access and the local modes. The rules are applied once to each distinct combination of tags."""
    tags = pd.DataFrame({"class": classes, "oneway": oneway})
    for key in WAY_KEYS:
        if (column := next(table.candidates(key), None)) is not None:
            tags[key] = table.texts(column)
    if each(modes := table.role("modes"), lambda text: _listed_modes(text) & MOTOR, bool).any():
        tags["modes"] = modes
    group = tags.groupby(list(tags), observed=True).ngroup().to_numpy()
    distinct = tags.iloc[np.unique(group, return_index=True)[1]].to_dict("records")
    return np.asarray(np.array([_feature_access(row) for row in distinct], np.uint8)[group])


def _feature_access(row: dict[Any, str]) -> tuple[int, int]:
    tags = {key: value for key, value in row.items() if value} | {"highway": road_class(row["class"])}
    if tags["highway"] == "motorway" and "motorway" not in row["class"]:
        tags.setdefault("oneway", "no")  # only OpenStreetMap's motorways are one-way without saying so
    if "modes" in tags:  # a model lists what it studies, so a street for its cars is not thereby closed to walkers
        listed = _listed_modes(tags["modes"])
        tags["motorcar"] = "yes" if listed & MOTOR else "no"
        for mode, key in ((CYCLE, "bicycle"), (WALK, "foot")):
            if not listed & MOTOR:
                tags[key] = "yes" if listed & mode else "no"
    return way_access(tags), local_modes(tags)


def _listed_modes(text: str) -> int:
    """The modes in a list of words such as `auto;bike`, or in a string of letters such as `cbw`."""
    words = set(re.findall(r"[\w+]+", text))
    if len(words) == 1 and not words & {"bus", "truck", "rail", "tram", "subway", "transit"}.union(*USES.values()):
        words = set(text)
    return sum(mode for mode, names in USES.items() if words & names)


def _levels(table: Table) -> Array:
    """0 on the ground; a bridge or tunnel with no `layer` is one above or below."""
    bridge, tunnel = (~table.role(role).isin(["", "no", "0", "f", "false"]) for role in ("bridge", "tunnel"))
    layer = each(table.role("layer"), lambda text: int(text) if re.fullmatch(r"-?\d", text) else 0, int)
    return np.where(layer != 0, layer, bridge.astype(int) - tunnel).astype(np.int8)


def _ids(table: Table) -> "pd.Series[str]":
    column = next(table.candidates("id"), pd.Series(table.index.to_flat_index()))
    ids = id_texts(column).fillna("").reset_index(drop=True)
    merged = ids.str.startswith("[")
    return ids.mask(merged, ids[merged].map(lambda text: ";".join(items(text))))


def _names(table: Table) -> "pd.Series[str]":
    """A road with no name takes its number. OSMnx writes the names of a merged edge as a list.

    Shapefiles made from OpenStreetMap often hold UTF-8 without saying so, and GDAL then reads them as Latin-1.
    """
    names = pd.Series("", range(len(table)), dtype=str)
    for column in table.candidates("name"):
        texts = column.astype(str).str.strip().fillna("").reset_index(drop=True)
        names = names.mask((names == "") & ~texts.str.lower().isin(MISSING), texts)
    garbled = names.str.fullmatch(r"([\x00-\x7f]|[\xc2-\xf4][\x80-\xbf]+)*") & ~names.str.isascii()
    names[garbled] = names[garbled].str.encode("latin-1").str.decode("utf-8", "ignore")
    merged = names.str.match(r"\[['\"]")
    listed = names[merged].str.replace(r"['\"],? ['\"]", " / ", regex=True).str[2:-2]
    return names.mask(merged, listed)
