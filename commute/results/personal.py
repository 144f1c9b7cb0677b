"""The `personal/` folder: everything about individuals, and what later commands need to look at them again."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from commute.arrays import Ints, offsets_of, owners, take_runs
from commute.options import RecoverOptions
from commute.recovery.tables import Recovery, Routed
from commute.results.geojson import write_geojson
from commute.roads.network import Roads
from hierembed.io.ledger import Ledger
from hierembed.io.outputs import write_json, write_table

PERSONAL = "personal"
STATE = "personal/state"
RECORDS = "personal/state/records"
ROUTE_FILES = {"to_work": "routes.geojson", "to_home": "routes_home.geojson", "second": "routes_second.geojson"}
TABLES = ("people", "routes", "towers")
BATCH = 1000  # routes drawn at a time
PEOPLE_DECIMALS = {"home_lon": 6, "home_lat": 6, "work_lon": 6, "work_lat": 6, "confidence": 3, "length_m": 0}


def write_personal(recovery: Recovery, folder: Path, simulated: bool) -> None:
    """Fill `folder/personal`, which only its owner may open."""
    personal, state = folder / PERSONAL, folder / STATE
    state.mkdir(parents=True, exist_ok=True)
    personal.chmod(0o700)
    decimals = {name: PEOPLE_DECIMALS.get(name, 2) for name in recovery.people.select_dtypes("floating")}
    write_table(recovery.people.round(decimals), personal / "people.csv")
    for kind, name in ROUTE_FILES.items():
        write_geojson(route_batches(recovery, kind), personal / name, simulated)
    _write_segments(recovery, personal / "route_segments.parquet")
    write_json({name: ledger.to_dict() for name, ledger in recovery.ledgers.items()}, personal / "ledger.json")
    write_json({"options": asdict(recovery.options), "fit": recovery.fit}, state / "model.json")
    for name in TABLES:
        getattr(recovery, name).to_parquet(state / f"{name}.parquet", index=False)


def load_recovery(folder: Path, roads: Roads) -> Recovery:
    """The inverse of `write_personal`."""
    personal, state = folder / PERSONAL, folder / STATE
    model = json.loads((state / "model.json").read_bytes())
    return Recovery(
        **{name: pd.read_parquet(state / f"{name}.parquet") for name in TABLES},
        route_edges=pd.read_parquet(
            personal / "route_segments.parquet", columns=["route", "edge", "confidence", "hour"]
        ),
        roads=roads,
        options=RecoverOptions(**model["options"]),
        fit=model["fit"],
        ledgers=load_ledgers(folder),
    )


def load_ledgers(folder: Path) -> dict[str, Ledger]:
    stored = json.loads((folder / PERSONAL / "ledger.json").read_bytes())
    return {name: Ledger.from_dict(values) for name, values in stored.items()}


def route_batches(recovery: Recovery, kind: str) -> Iterator[gpd.GeoDataFrame]:
    """`Recovery.to_frame` a batch at a time, with the ids of the roads that each route follows."""
    offsets = edge_offsets(recovery)
    routes = recovery.routes[recovery.routes["kind"] == kind]
    for start in range(0, len(routes), BATCH):
        batch = routes.iloc[start : start + BATCH]
        rows, runs = take_runs(offsets, batch.index.to_numpy())
        edges = recovery.route_edges["edge"].to_numpy()[rows]
        part = replace(
            recovery,
            routes=batch.reset_index(drop=True),
            route_edges=pd.DataFrame({"route": owners(runs), "edge": edges}),
        )
        yield part.to_frame(kind).assign(source_ids=_source_ids(recovery.roads, edges, runs))


def route_lines(routed: Routed, roads: Roads, users: Iterable[str], kind: str = "to_work") -> "pd.Series[Any]":
    """The routes of those of `users` who have one, as lines in metres indexed by `user_id`."""
    ids = routed.people["user_id"].astype(str)
    routes = routed.routes[(routed.routes["kind"] == kind) & ids.isin(users).to_numpy()[routed.routes["person"]]]
    rows, runs = take_runs(edge_offsets(routed), routes.index.to_numpy())
    edges = routed.route_edges["edge"].to_numpy()[rows]
    lines = roads.route_lines(edges, runs, routes["start_m"].to_numpy(), routes["end_m"].to_numpy())
    return pd.Series(lines, pd.Index(ids.iloc[routes["person"]]), object)


def edge_offsets(recovery: Routed) -> Ints:
    """Where each route's rows start in `route_edges`."""
    route = recovery.route_edges["route"].to_numpy()
    return np.searchsorted(route, np.arange(len(recovery.routes) + 1, dtype=route.dtype))


def _source_ids(roads: Roads, edges: Ints, offsets: Ints) -> list[str]:
    """For each run of edges, the input's ids in order of travel, joined by `;`, with no id twice in a row."""
    entries, runs = take_runs(roads.source_offsets, roads.edges.segment[edges], roads.edges.forward[edges])
    source, route = roads.source_index[entries], owners(runs[offsets])
    new = (np.diff(source, prepend=-1) != 0) | (np.diff(route, prepend=-1) != 0)
    sizes = np.bincount(route[new], minlength=len(offsets) - 1)
    names = pa.LargeListArray.from_arrays(offsets_of(sizes), pa.array(roads.source_names[source[new]], pa.string()))
    return list(pc.binary_join(names, ";").to_pylist())


def _write_segments(recovery: Recovery, path: Path) -> None:
    """`route_edges`, with the names that make a row readable alone."""
    roads, table = recovery.roads, recovery.route_edges
    route, edge = table["route"].to_numpy(), table["edge"].to_numpy()
    segment = roads.edges.segment[edge]
    used = np.bincount(segment, minlength=len(roads)) > 0
    kind, kinds = pd.factorize(recovery.routes["kind"])
    columns = {
        "user_id": _named(recovery.routes["person"].to_numpy(np.int32)[route], recovery.people["user_id"].tolist()),
        "kind": _named(kind.astype(np.int8)[route], kinds.tolist()),
        "segment_id": segment,
        "forward": roads.edges.forward[edge],
        "source_ids": _named((np.cumsum(used, dtype=np.int32) - 1)[segment], roads.source_ids(np.flatnonzero(used))),
        **{name: table[name].to_numpy() for name in ("confidence", "hour", "route", "edge")},
    }
    pq.write_table(pa.table(columns), path, store_schema=False)


def _named(codes: Ints, names: list[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()))
