"""Write the `personal/` folder: everything about individuals, and what later commands need to look at them again."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import asdict, replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from commute.arrays import Ints, offsets_of, owners, take_runs
from commute.recovery.tables import Recovery, join
from commute.results.folder import PERSONAL, ROADS, SEGMENTS, STATE, Results
from commute.roads.network import Roads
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
    recovery = join(_write_segments(batches, folder / SEGMENTS))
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
    source_ids = _source_ids(recovery.roads, *recovery.edges(kind))
    return recovery.to_frame(kind).round(ROUTE_DECIMALS).assign(source_ids=source_ids)


def _source_ids(roads: Roads, edges: Ints, offsets: Ints) -> list[str]:
    """For each run of edges, the input's ids in order of travel, joined by `;`, with no id twice in a row."""
    entries, runs = take_runs(roads.source_offsets, roads.edges.segment[edges], roads.edges.forward[edges])
    source, route = roads.source_index[entries], owners(runs[offsets])
    new = (np.diff(source, prepend=-1) != 0) | (np.diff(route, prepend=-1) != 0)
    sizes = np.bincount(route[new], minlength=len(offsets) - 1)
    names = pa.LargeListArray.from_arrays(offsets_of(sizes), pa.array(roads.source_names[source[new]], pa.string()))
    return list(pc.binary_join(names, ";").to_pylist())


def _write_segments(batches: Iterable[Recovery], path: Path) -> Iterator[Recovery]:
    """Move each batch's `route_edges` to one file, and pass on the rest."""
    writer, first_route = None, 0
    with ExitStack() as stack:
        for batch in batches:
            table = _segments(batch, first_route)
            writer = writer or stack.enter_context(pq.ParquetWriter(path, table.schema, store_schema=False))
            writer.write_table(table)
            first_route += len(batch.routes)
            yield replace(batch, route_edges=batch.route_edges[:0].copy())


def _segments(recovery: Recovery, first_route: int) -> pa.Table:
    """`route_edges`, with the names that make a row readable alone."""
    roads, table = recovery.roads, recovery.route_edges
    route, edge = table["route"].to_numpy(), table["edge"].to_numpy()
    segment = roads.edges.segment[edge]
    number, used = pd.factorize(segment)
    kind, kinds = pd.factorize(recovery.routes["kind"])
    columns = {
        "user_id": _named(recovery.routes["person"].to_numpy()[route], recovery.people["user_id"].tolist()),
        "kind": _named(kind[route], kinds.tolist()),
        "segment_id": segment,
        "forward": roads.edges.forward[edge],
        "source_ids": _named(number, roads.source_ids(used)),
        **{name: table[name].to_numpy() for name in ("confidence", "hour")},
    }
    return pa.table(columns | {"route": route + first_route, "edge": edge})


def _named(codes: Ints, names: list[str]) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(codes.astype(np.int32), pa.array(names, pa.string()))
