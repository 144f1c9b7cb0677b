"""The networks of transport models: GMNS folders, other text tables of links, and AequilibraE projects."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyogrio
import pyproj
import shapely

from commute.arrays import Array, Floats
from commute.features import files_in, with_ends
from commute.roads.columns import is_known, plain
from hierembed.io.delimited import find_dialect, read_text
from hierembed.io.errors import InputError
from hierembed.io.files import File, reporting
from hierembed.io.map_files import explaining
from hierembed.io.options import ReadOptions
from hierembed.io.schemas import Schema
from hierembed.io.values import to_numbers, to_text

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".csv.gz")
AEQUILIBRAE = "project_database.sqlite"
GEOMETRY = ("geometry", "wkt", "geom", "the_geom", "wkt_geom", "shape")
NODE_COLUMNS = ["from_node_id", "to_node_id"]
METRES_PER_UNIT = {"mile": 1609.344, "foot": 0.3048}  # a model whose lengths are in these has its speeds in mph


def read_links(path: Path, crs: str | None) -> gpd.GeoDataFrame | None:
    """Read a transport model's links.

    Args:
        path: A text table of links, or a GMNS or AequilibraE folder, zip file or database.
        crs: The coordinate system of a text table, if the user gave one.

    Returns:
        The links, or None if the path is none of these.

    Raises:
        InputError: If a table lacks a column or cannot be parsed.
    """
    file, files = File(path, path.stat().st_size), files_in(path)
    if file.is_a(*TEXT_SUFFIXES):
        return _text_links(file, files_in(path.parent), crs)
    if AEQUILIBRAE in (path.name.lower(), *files):
        return _aequilibrae_links(files.get(AEQUILIBRAE, file))
    return _text_links(files["link.csv"], files, crs) if "link.csv" in files else None


def _aequilibrae_links(file: File) -> gpd.GeoDataFrame:
    """AequilibraE declares its names as numbers, so GDAL must be told that they are text."""
    with explaining():
        links = pyogrio.read_dataframe(file.gdal_path, sql="SELECT *, CAST(name AS TEXT) AS road_name FROM links")
    return links.drop(columns="name")


def _text_links(file: File, beside: dict[str, File], crs: str | None) -> gpd.GeoDataFrame:
    """Lines are well-known text. In a GMNS folder they may be in `geometry.csv` instead, or run from node to node."""
    links = _table(file, ("link_id", "geometry_id", "length", *NODE_COLUMNS, *GEOMETRY))
    beside = beside if set(NODE_COLUMNS) <= set(links) else {}
    text = next((links[name] for name in GEOMETRY if name in links), pd.Series(None, links.index, str))
    if "geometry.csv" in beside and "geometry_id" in links:
        shapes = _table(beside["geometry.csv"], ("geometry_id", "geometry"), needed=True)
        text = text.fillna(links["geometry_id"].map(shapes.groupby("geometry_id")["geometry"].first()))
    lines = shapely.from_wkt(text.to_numpy(object, na_value=None), on_invalid="ignore")
    if "node.csv" in beside:
        lines = _between_nodes(lines, _node_positions(beside["node.csv"], links))
        links = links.replace({"dir_flag": {"-1": "1"}})  # no line is drawn backwards any more
    if shapely.is_missing(lines).all():
        raise InputError("has no lines; it needs a column named geometry with LINESTRING text, or node.csv beside it")
    config = _table(beside["config.csv"], ("crs", "speed")) if "config.csv" in beside else pd.DataFrame()
    settings = config.iloc[0].dropna() if len(config) else pd.Series()
    frame = gpd.GeoDataFrame(links.drop(columns=list(GEOMETRY), errors="ignore"), geometry=lines)
    try:
        frame = frame.set_crs(crs) if (crs := crs or settings.get("crs")) else frame
    except pyproj.exceptions.CRSError:
        return frame  # which is then refused for having none
    in_miles = settings["speed"].lower().startswith(("mph", "mi")) if "speed" in settings else _is_imperial(frame)
    return frame.rename(columns={"free_speed": "free_speed_mph"}) if in_miles else frame


def _table(file: File, columns: tuple[str, ...], needed: bool = False) -> pd.DataFrame:
    """These columns, and any that says something about a road, as text. Rows are numbered from 1."""
    schema, name = Schema("roads", ((),), columns, {column: (column,) for column in columns}), file.path.name
    with reporting(file.path), _without_options(name):
        if (dialect := find_dialect(file, schema, ReadOptions())) is None or not dialect.has_rows:
            raise InputError(f"{name} has no rows")
        wanted = {plain(each): at for at, each in enumerate(dialect.header) if is_known(each) or plain(each) in columns}
        if missing := [column for column in columns if column not in wanted and (needed or not wanted)]:
            raise InputError(f"{name} has no column {missing[0]}; give a table of links as GMNS describes it")
        batches = []
        for values, skipped in read_text(file, dialect, list(wanted.values())):
            if skipped:
                raise InputError(f"{name} has rows with too many or too few fields; put each geometry in quotes")
            batches.append(pa.table({column: to_text(values[at]) for column, at in wanted.items()}))
    table = pa.concat_tables(batches).to_pandas().dropna(how="all")
    for column in table.filter(like="_id"):  # pandas writes whole numbers with a gap among them as 1.0
        table[column] = table[column].str.replace(r"^(\d+)\.0$", r"\1", regex=True)
    return pd.DataFrame(table.set_axis(range(1, len(table) + 1)))


@contextmanager
def _without_options(name: str) -> Iterator[None]:
    """The shared reader points to `--encoding`, which is for records and towers only."""
    try:
        yield
    except InputError as error:
        if "--encoding" not in str(error):
            raise
        raise InputError(f"{name} is not UTF-8 text; save it as UTF-8") from error


def _numbers(texts: "pd.Series[str]") -> Floats:
    return to_numbers(pa.array(texts.to_numpy(object, na_value=None), pa.string()))


def _node_positions(file: File, links: pd.DataFrame) -> Floats:
    """(links, 2, 2) where each link starts and ends; NaN at an unknown node."""
    nodes = _table(file, ("node_id", "x_coord", "y_coord"), needed=True).drop_duplicates("node_id")
    xy = pd.DataFrame({axis: _numbers(nodes[axis]) for axis in ("x_coord", "y_coord")}, nodes["node_id"])
    return np.reshape(xy.reindex(links[NODE_COLUMNS].to_numpy().ravel()).to_numpy(float), (-1, 2, 2))


def _between_nodes(lines: Array, nodes: Floats) -> Array:
    """Each line drawn from its first node to its second and ending exactly on them, since links join at nodes."""
    lines = shapely.line_merge(lines, directed=True)
    placed = np.isfinite(nodes).all(axis=(1, 2))
    straight = placed & (shapely.get_num_coordinates(lines) == 0)
    lines[straight] = shapely.linestrings(nodes[straight])
    rows = np.flatnonzero(placed & (shapely.get_type_id(lines) == shapely.GeometryType.LINESTRING))
    ends = np.stack([shapely.get_coordinates(shapely.get_point(lines[rows], at)) for at in (0, -1)], axis=1)
    as_drawn, turned = (np.linalg.norm(each - nodes[rows], axis=2).sum(axis=1) for each in (ends, ends[:, ::-1]))
    lines[rows[turned < as_drawn]] = shapely.reverse(lines[rows[turned < as_drawn]])
    lines[rows] = with_ends(lines[rows], nodes[rows])
    return np.asarray(lines)


def _is_imperial(links: gpd.GeoDataFrame) -> bool:
    """Whether the `length` column, set against the lines, is in miles or feet."""
    if links.crs is None or "length" not in links:
        return False
    sample = links[links.geometry.notna()].iloc[:200]
    drawn_m = [pyproj.Geod(ellps="WGS84").geometry_length(line) for line in sample.geometry.to_crs(4326)]
    unit_m = (pd.Series(drawn_m) / _numbers(sample["length"])).median()
    return any(abs(unit_m / metres - 1) < 0.2 for metres in METRES_PER_UNIT.values())
