"""Write the `personal/` folder: everything about individuals, and what later commands need to look at them again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from commute.arrays import Ints, entries_with, offsets_of, owners, take_runs
from commute.recovery.tables import Recovery, join
from commute.results.folder import BY_ROUTE_FILES, PERSONAL, ROADS, STATE, Results
from commute.roads.store import save_roads
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import write_json, write_table

ROUTE_FILES = {"to_work": "routes.geojson", "to_home": "routes_home.geojson", "second": "routes_second.geojson"}
PEOPLE_DECIMALS = {"home_lon": 6, "home_lat": 6, "work_lon": 6, "work_lat": 6, "confidence": 3, "length_m": 0}
ROUTE_DECIMALS = 3


def store(batches: Iterable[Recovery], folder: Path) -> None:
    """Write what `Results` reads a recovery back from. Only its owner may open `personal/`."""
    personal, state = folder / PERSONAL, folder / STATE
    state.mkdir(parents=True, exist_ok=True)
    personal.chmod(0o700)
    recovery = join(_write_by_route(batches, folder))
    for name in ("people", "routes", "towers"):
        getattr(recovery, name).to_parquet(state / f"{name}.parquet", index=False)
    write_json({"options": asdict(recovery.options), "fit": recovery.fit}, state / "model.json")
    write_json({name: ledger.to_dict() for name, ledger in recovery.ledgers.items()}, personal / "ledger.json")
    save_roads(recovery.roads, folder / ROADS)


def write_personal(results: Results, simulated: bool) -> None:
    """Write the stored people and routes in the forms that other programs open."""
    personal = results.folder / PERSONAL
    decimals = {name: PEOPLE_DECIMALS.get(name, 2) for name in results.people.select_dtypes("floating")}
    write_table(results.people.round(decimals), personal / "people.csv")
    for kind, name in ROUTE_FILES.items():
        write_geojson((_features(batch, kind) for batch in results.batches()), personal / name, simulated)


def _features(recovery: Recovery, kind: str) -> gpd.GeoDataFrame:
    roads, (edges, offsets) = recovery.roads, recovery.edges(kind)
    entries, runs = take_runs(roads.source_offsets, roads.edges.segment[edges], roads.edges.forward[edges])
    number, used = pd.factorize(roads.edges.segment[edges])
    columns = {
        "source_ids": _joined(roads.source_index[entries], roads.source_names, runs[offsets]),
        "road_names": _joined(number, roads.names(used), offsets),
    }
    if roads.transit is not None:
        rows, offsets = entries_with(recovery.rides["route"].to_numpy(), recovery.routes_of_kind(kind).index)
        hop, hops = recovery.rides["hop"].to_numpy()[rows], roads.transit.hops
        stops = hops[["from_station", "to_station"]].to_numpy()[hop].ravel()
        columns["rail_lines"] = _joined(hop, hops["line"], offsets)
        columns["stations"] = _joined(stops, roads.transit.stations["name"], 2 * offsets)
    return recovery.to_frame(kind).round(ROUTE_DECIMALS).assign(**columns)


def _joined(rows: Ints, names: Any, offsets: Ints) -> list[str]:
    """For each run of rows, their names in order, joined by `;`, with no blank and none twice in a row."""
    used, rows = np.unique(rows, return_inverse=True)
    codes, distinct = pd.factorize(np.asarray(names, object)[used])
    named = (distinct != "")[codes[rows]]
    code, run = codes[rows][named], owners(offsets)[named]
    new = (np.diff(code, prepend=-1) != 0) | (np.diff(run, prepend=-1) != 0)
    sizes = np.bincount(run[new], minlength=len(offsets) - 1)
    lists = pa.LargeListArray.from_arrays(offsets_of(sizes), pa.array(distinct, pa.string()).take(code[new]))
    return list(pc.binary_join(lists, ";").to_pylist())


def _write_by_route(batches: Iterable[Recovery], folder: Path) -> Iterator[Recovery]:
    """Move each batch's long tables to their files, and pass on the rest."""
    writers: dict[str, pq.ParquetWriter] = {}
    first_route = 0
    with ExitStack() as stack:
        for batch in batches:
            for name, path in BY_ROUTE_FILES.items():
                frame = getattr(batch, name)
                columns = _readable(batch) if name == "route_edges" else {}
                columns |= {column: frame[column].to_numpy() for column in frame}
                table = pa.table(columns | {"route": columns["route"] + first_route})
                if name not in writers:
                    writers[name] = stack.enter_context(
                        pq.ParquetWriter(folder / path, table.schema, store_schema=False)
                    )
                writers[name].write_table(table)
            first_route += len(batch.routes)
            yield replace(batch, **{name: getattr(batch, name)[:0].copy() for name in BY_ROUTE_FILES})


def _readable(recovery: Recovery) -> dict[str, Any]:
    """The columns that make a row of `route_edges` readable alone."""
    roads, table = recovery.roads, recovery.route_edges
    route, edge = table["route"].to_numpy(), table["edge"].to_numpy()
    segment = roads.edges.segment[edge]
    number, used = pd.factorize(segment)
    kind, kinds = pd.factorize(recovery.routes["kind"])
    return {
        "user_id": _named(recovery.routes["person"].to_numpy()[route], recovery.people["user_id"].tolist()),
        "kind": _named(kind[route], kinds.tolist()),
        "segment_id": segment,
        "forward": roads.edges.forward[edge],
        "source_ids": _named(number, roads.source_ids(used)),
        "name": _named(number, roads.names(used)),
    }


def _named(codes: Ints, names: list[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(names, pa.string()))
