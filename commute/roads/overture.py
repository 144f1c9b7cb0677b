"""Overture's transportation segments, turned into lines with OpenStreetMap's tags.

An Overture segment runs through several junctions, its *connectors*. Its rules are lists, and each rule may hold
for only a stretch of it, given as two fractions of its length under `between`.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyproj

from commute.arrays import Floats, Ints, offsets_of
from commute.roads.access import ACCESS_KEYS, CYCLE, MOTOR
from commute.roads.chains import changes
from commute.roads.classes import CLASS_SPEED_KMH
from commute.roads.columns import tag_columns
from commute.roads.lines import Lines
from commute.roads.turns import Turn
from hierembed.io.errors import InputError

SNAP_M = 0.5  # a connector, or the end of a stretch, this near a point of the line is at that point
MODE_KEYS = {
    "vehicle": "vehicle",
    "motor_vehicle": "motor_vehicle",
    "car": "motorcar",
    "bicycle": "bicycle",
    "foot": "foot",
}
RULE_LISTS = ("access_restrictions", "speed_limits", "road_flags", "subclass_rules")
COLUMNS = {"class": "class", "direction": "access_restrictions", "speed": "speed_limits"}
BATCH = 50_000

Rule = dict[str, Any]


def is_overture(tags: pd.DataFrame) -> bool:
    """Say whether a road file's columns are those of Overture's segments."""
    return "class" in tags and ("access_restrictions" in tags or "subtype" in tags)


def from_overture(lines: Lines) -> Lines:
    """Turn Overture's segments into lines with OpenStreetMap's tags.

    Args:
        lines: The segments, in WGS84.

    Returns:
        Lines that are cut where their rules change, and have a point at each connector.

    Raises:
        InputError: If the columns do not follow Overture's schema.
    """
    table = lines.tags.reset_index(drop=True)
    try:
        rules = _rules(table)
        connectors = _connectors(table)
        cuts = pd.DataFrame(_cuts(rules), columns=["feature", "at"])
        xy, line, along_m, point = _with_points(lines, pd.concat([connectors[["feature", "at"]], cuts]))
        connectors = connectors.assign(point=point[: len(connectors)]).query("point >= 0")
        xy[connectors["point"]] = xy[connectors.groupby("id")["point"].transform("first")]
        lines = replace(lines, xy=xy, line=line, node_id=np.arange(len(xy)), turns=list(_turns(table, connectors)))
        return _in_stretches(lines, along_m, point[len(point) - len(cuts) :], table, rules)
    except (KeyError, TypeError, AttributeError, ValueError, pa.ArrowException) as error:
        if isinstance(error, InputError):
            raise
        raise InputError(f"its Overture columns are not as the schema has them ({error}); use GeoParquet") from error


def _nested(table: pd.DataFrame, name: str) -> pa.Array:
    """A column of lists or structs, which formats other than Parquet hold as JSON."""
    if name not in table:
        return pa.nulls(len(table))
    if isinstance(table[name].dtype, pd.ArrowDtype):
        return pa.chunked_array(table[name]).combine_chunks()
    values = [json.loads(value or "null") if isinstance(value, str) else value for value in table[name].tolist()]
    return pa.array(values, from_pandas=True)


def _filled(table: pd.DataFrame, name: str) -> Iterator[tuple[int, list[Rule]]]:
    """The rows of a column of lists that have any, without empty fields."""
    values = _nested(table, name)
    rows = np.flatnonzero(values.is_valid())
    for batch in np.split(rows, range(BATCH, len(rows), BATCH)):
        for row, rules in zip(batch.tolist(), values.take(batch).to_pylist(), strict=True):
            yield row, [_stated(rule) for rule in rules]


def _stated(rule: Rule) -> Rule:
    """A rule with its conditions, which Overture puts under `when`, beside its other fields."""
    return {key: value for key, value in (rule | (rule.pop("when", None) or {})).items() if value is not None}


def _rules(table: pd.DataFrame) -> dict[int, list[tuple[float, float, dict[str, str]]]]:
    """For each segment with any rule: the stretch and the tags of each, in order."""
    rules = defaultdict(list)
    for name in RULE_LISTS:
        for row, listed in _filled(table, name):
            for rule in listed:
                if tags := _tags(rule):
                    start, end = rule.get("between", (0.0, 1.0))
                    rules[row].append((start, end, tags))
    return rules


def _tags(rule: Rule) -> dict[str, str]:
    """A rule for certain hours or sizes of vehicle says nothing, like OpenStreetMap's conditional tags."""
    if "during" in rule or "vehicle" in rule:
        return {}
    keys = [MODE_KEYS[mode] for mode in rule["mode"] if mode in MODE_KEYS] if "mode" in rule else ["access"]
    for_some = "using" in rule or "recognized" in rule
    if "max_speed" in rule and set(keys) & set(ACCESS_KEYS[MOTOR]):
        return {"maxspeed": f"{rule['max_speed']['value']} {rule['max_speed'].get('unit')}"}
    if rule.get("access_type") == "denied" and not for_some:
        if "mode" not in rule and "heading" in rule:
            return {f"denied:{rule['heading']}": "yes"}
        return {f"{key}:{rule['heading']}" if "heading" in rule else key: "no" for key in keys}
    if rule.get("access_type") in ("allowed", "designated"):
        value = "private" if for_some else "yes"
        return {f"{key}:{rule['heading']}" if "heading" in rule else key: value for key in keys}
    flags = [*rule.get("values", ()), rule.get("value")]
    if "is_under_construction" in flags or "is_abandoned" in flags:
        return {"highway": "construction"}
    return {"link": "yes"} if "is_link" in flags or "link" in flags else {}


def _cuts(rules: dict[int, list[tuple[float, float, dict[str, str]]]]) -> list[tuple[int, float]]:
    return sorted({(row, at) for row, listed in rules.items() for rule in listed for at in rule[:2] if 0 < at < 1})


def _connectors(table: pd.DataFrame) -> pd.DataFrame:
    """`feature`, `at` and the `id` of each connector on each segment."""
    lists = _nested(table, "connectors")
    if pa.types.is_null(lists.type) or not len(flat := pc.list_flatten(lists)):
        return pd.DataFrame({"feature": np.empty(0, int), "at": np.empty(0), "id": np.empty(0, object)})
    ids = flat.field("connector_id").to_pandas()
    return pd.DataFrame({"feature": pc.list_parent_indices(lists), "at": flat.field("at"), "id": ids})


def _ends_m(along_m: Floats, line: Ints) -> tuple[Floats, Floats]:
    """Where each line starts and ends, given each point's distance along all the lines."""
    first = changes(line)
    return along_m[first], along_m[np.roll(first, -1)]


def _with_points(lines: Lines, marks: pd.DataFrame) -> tuple[Floats, Ints, Floats, Ints]:
    """Give the lines a point for each mark, which is a `feature` and the fraction of its length that it is `at`.

    Returns:
        The new `xy` and `line`; each point's distance along all the lines end to end, with a gap between two; and each
        mark's point, or -1 if its feature is not one line.
    """
    step_m = np.nan_to_num(pyproj.Geod(ellps="WGS84").inv(*np.roll(lines.xy, 1, axis=0).T, *lines.xy.T)[2])
    along_m = np.cumsum(np.where(changes(lines.line), 10 * SNAP_M, step_m))
    start_m, end_m = _ends_m(along_m, lines.line)
    line_of = np.full(len(lines.tags), -1)
    line_of[lines.feature] = np.where(np.bincount(lines.feature)[lines.feature] == 1, np.arange(len(start_m)), -1)
    own = line_of[marks["feature"].to_numpy(np.int64)]
    mark_m = start_m[own] + marks["at"].to_numpy(float).clip(0, 1) * (end_m - start_m)[own]
    added_m = np.unique(mark_m[(own >= 0) & (np.abs(along_m[_nearest(along_m, mark_m)] - mark_m) > SNAP_M)])
    at = along_m.searchsorted(added_m)
    added = np.column_stack([np.interp(added_m, along_m, axis) for axis in lines.xy.T])
    along_m = np.insert(along_m, at, added_m)
    point = np.where(own >= 0, _nearest(along_m, mark_m), -1)
    return np.insert(lines.xy, at, added, axis=0), np.insert(lines.line, at, lines.line[at]), along_m, point


def _nearest(rising: Floats, values: Floats) -> Ints:
    return ((rising[1:] + rising[:-1]) / 2).searchsorted(values)


def _turns(table: pd.DataFrame, connectors: pd.DataFrame) -> Iterator[Turn]:
    """The prohibited transitions, as the points passed. One that leads off the extract is skipped."""
    listed = [(row, rule) for row, rules in _filled(table, "prohibited_transitions") for rule in rules]
    named = connectors[connectors["id"].isin({step["connector_id"] for _, rule in listed for step in rule["sequence"]})]
    segments = table["id"].to_numpy()[named["feature"]] if listed else ()
    points = defaultdict(list)
    for segment, connector, point in zip(segments, named["id"], named["point"], strict=True):
        points[segment, connector].append(point)  # a loop passes its connector twice
    for row, rule in listed:
        keys = {MODE_KEYS.get(mode) for mode in rule.get("mode", ["vehicle"])}
        modes = sum(mode for mode in (MOTOR, CYCLE) if keys & set(ACCESS_KEYS[mode]))
        if not modes or rule.keys() & {"during", "vehicle", "using", "recognized"}:
            continue
        for heading in [rule["heading"]] if "heading" in rule else ["forward", "backward"]:
            if nodes := _transition(table["id"].iloc[row], heading, rule, points):
                yield Turn(nodes, False, modes)


def _transition(segment: str, heading: str, rule: Rule, points: dict[tuple[str, str], list[int]]) -> tuple[int, ...]:
    steps = [(step["segment_id"], step["connector_id"]) for step in rule["sequence"]]
    leaving = [
        (segment, connector) for (segment, _), (_, connector) in zip([(segment, ""), *steps], steps, strict=False)
    ]
    if not all(key in points for key in steps + leaving):
        return ()
    ends = points[leaving[0]]
    nodes = [max(ends) - 1, max(ends)] if heading == "forward" else [min(ends) + 1, min(ends)]
    for enter, leave in zip(steps, leaving[1:], strict=False):
        first, last = points[enter][0], points[leave][0]
        nodes += range(first + 1, last + 1) if first < last else range(first - 1, last - 1, -1)
    ends = points[steps[-1]]
    return (*nodes, min(ends) + 1 if rule["final_heading"] == "forward" else max(ends) - 1)


def _in_stretches(lines: Lines, along_m: Floats, cuts: Ints, table: pd.DataFrame, rules: dict[int, list[Any]]) -> Lines:
    """Cut the lines at these points, and give each stretch the tags of the rules that cover its middle."""
    start_m, end_m = _ends_m(along_m, lines.line)
    first = changes(lines.line)
    cuts = np.setdiff1d(cuts[cuts >= 0], np.flatnonzero(first | np.roll(first, -1)))
    point = np.insert(np.arange(len(first)), cuts, cuts)  # a cut ends one stretch and starts the next
    opens = first[point] | ~changes(point)
    offsets = offsets_of(np.diff(np.flatnonzero(opens), append=len(point)))
    line = lines.line[point[offsets[:-1]]]
    middle_m = (along_m[point[offsets[:-1]]] + along_m[point[offsets[1:] - 1]]) / 2
    middle = (middle_m - start_m[line]) / np.maximum((end_m - start_m)[line], SNAP_M)
    feature, rows = lines.feature[line], []
    distinct: dict[tuple[tuple[str, str], ...], int] = {}
    for row, at in zip(feature.tolist(), middle.tolist(), strict=True):
        tags = {
            key: value for start, end, tags in rules.get(row, ()) if start <= at <= end for key, value in tags.items()
        }
        rows.append(distinct.setdefault(tuple(tags.items()), len(distinct)))
    tags_table = tag_columns(_with_oneway(dict(tags)).items() for tags in distinct).iloc[rows]
    return replace(
        lines,
        xy=lines.xy[point],
        line=np.cumsum(opens, dtype=np.int32) - 1,
        feature=np.arange(len(line)),
        tags=_described(tags_table.set_axis(feature), table).set_axis(lines.tags.index[feature]),
        node_id=point,
        report={"features": len(table), "columns": {role: name * (name in table) for role, name in COLUMNS.items()}},
    )


def _with_oneway(tags: dict[str, str]) -> dict[str, str]:
    """A heading denied to all is a one-way rule, which a rule that only lets a mode onto the road does not lift."""
    forward, backward = (tags.pop(f"denied:{heading}", None) for heading in ("forward", "backward"))
    if forward and backward:
        return tags | {"oneway": "no", "access": "no"}
    return tags | {"oneway": "-1" if forward else "yes" if backward else "no"}


def _described(tags: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """Add each stretch's id, name and class. `tags` is indexed by the row of its segment."""
    names = _nested(table, "names")
    table = (
        table.assign(name=pc.struct_field(names, "primary").to_pandas()) if pa.types.is_struct(names.type) else table
    )
    table = table.rename(columns={"names.primary": "name"}).reindex(
        columns=["id", "name", "class", "subtype", "subclass"]
    )
    own, stated = table.iloc[tags.index], tags.reindex(columns=["link", "highway"]).astype(object)
    highway = own["class"].astype(str).fillna("")
    is_link = (stated["link"].notna() | (own["subclass"] == "link")) & (highway + "_link").isin(CLASS_SPEED_KMH)
    highway = highway.mask(is_link, highway + "_link").mask(stated["highway"].notna(), "construction")
    highway = highway.mask(own["subtype"].notna() & (own["subtype"] != "road"), "rail")
    return tags.drop(columns="link", errors="ignore").assign(id=own["id"], name=own["name"], highway=highway)
