"""GraphML as OSMnx saves it, read a batch at a time so that a large city never becomes a graph of Python objects."""

import gzip
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import shapely

from commute.arrays import Floats, Ints
from commute.roads.columns import is_known
from commute.roads.lines import Lines
from hierembed.io.errors import InputError

SUFFIXES = (".graphml", ".graphml.gz")
BLOCK_BYTES = 1 << 14  # small, so that elements are freed before the garbage collector first looks at them
BATCH = 20_000

Row = dict[str | None, str | None]


def read_graphml(path: Path) -> Lines:
    """Read a graph that OSMnx saved.

    Args:
        path: The file, which may be gzipped.

    Returns:
        A line for each edge. One without a `geometry` runs straight between its nodes.

    Raises:
        InputError: If the file is damaged, or has no edges or no node positions.
    """
    try:
        return _lines(path)
    except (ElementTree.ParseError, EOFError, gzip.BadGzipFile, ValueError, shapely.errors.GEOSException) as error:
        raise InputError(f"not a whole GraphML file ({error}); save it again with OSMnx") from error
    except KeyError as error:
        raise InputError(f"the graph has no {error}; it needs edges, and nodes with x and y") from error


def _lines(path: Path) -> Lines:
    graph: Row = {}
    nodes, tables, curves = [], [], []
    for batch in _batches(path, graph):
        if batch["node"]:
            nodes.append(pd.DataFrame(batch["node"]).set_index("id")[["x", "y"]].astype(float))
        if batch["edge"]:
            table = pd.DataFrame(batch["edge"])
            shapes = shapely.from_wkt(table.reindex(columns=["geometry"])["geometry"].to_numpy(object, na_value=None))
            curves.append(shapely.get_coordinates(shapes))
            wanted = [name for name in table if name in ("source", "target", "from", "to") or is_known(name)]
            tables.append(table[wanted].drop(columns="id", errors="ignore"))  # only a key among parallel edges
            tables[-1]["points"] = shapely.get_num_coordinates(shapes)
    if not nodes or not tables:
        raise KeyError("edges" if nodes else "nodes")
    edges = pd.concat(tables, ignore_index=True)
    if graph.get("edgedefault") == "directed":  # an edge runs one way unless it says otherwise
        edges["oneway"] = edges["oneway"].fillna("yes") if "oneway" in edges else "yes"
    straight, ends = _straight(edges, pd.concat(nodes))
    rows = np.arange(len(edges), dtype=np.int32)
    line = np.concatenate([np.repeat(rows, edges["points"]), np.repeat(rows[straight], 2)])
    tags = edges[[name for name in edges if is_known(name)]]
    return Lines(np.concatenate([*curves, ends]), line, rows, tags, graph.get("crs"))


def _straight(edges: pd.DataFrame, nodes: pd.DataFrame) -> tuple[Ints, Floats]:
    """The edges with no geometry, and their two ends each. An undirected graph keeps the way's order in from, to."""
    rows = np.flatnonzero(edges["points"] == 0)
    ends = edges[["from", "to"] if "from" in edges else ["source", "target"]].iloc[rows]
    return rows, nodes.reindex(ends.to_numpy().ravel()).to_numpy()


def _batches(path: Path, graph: Row) -> Iterator[dict[str, list[Row]]]:
    """The attributes of some nodes and edges at a time. Those of the graph itself are put into `graph`."""
    batch: dict[str, list[Row]] = {"node": [], "edge": []}
    for names, element in _elements(path):
        kind = element.tag.rpartition("}")[2]
        if kind in batch:
            row = {names.get(item.get("key")): item.text for item in element}
            row.update(element.attrib)
            batch[kind].append(row)
            if len(batch[kind]) == BATCH:
                yield batch
                batch = {"node": [], "edge": []}
        else:
            graph.update({names.get(element.get("key")): element.text} if kind == "data" else element.items())
    yield batch


def _elements(path: Path) -> Iterator[tuple[Row, ElementTree.Element]]:
    """Each child of the graph once it is complete, and lastly the graph, with the names of the attributes' keys."""
    builder = ElementTree.TreeBuilder()
    document, parser = builder.start("document", {}), ElementTree.XMLParser(target=builder)
    names: Row = {}
    graph = None
    with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
        while block := file.read(BLOCK_BYTES):
            parser.feed(block)
            if graph is None and (graph := document.find("*/{*}graph")) is not None:
                names = {key.get("id"): key.get("attr.name") for key in document.iterfind("*/{*}key")}
            if graph is not None:
                yield from ((names, element) for element in graph[:-1])
                del graph[:-1]
    parser.close()
    if graph is not None:
        yield from ((names, element) for element in (*graph, graph))
