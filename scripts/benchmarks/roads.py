"""Time and memory of `read_roads` and `read_transit` on made-up files of three sizes, and on real ones, beside OSMnx.

    python scripts/benchmarks/roads.py [--segments 300000] [--only PATTERN] [--data DIR]

Each reading runs in a process of its own. For roads, it includes making the network for drivers. Times are CPU seconds
without imports, and memory is the process's peak. The roads are a square grid. For each 300 of its segments, the
railways have one line of 20 stations. Their GTFS feed has nine bus lines for each of those, and 20 trips on each line.
OSMnx is timed on the formats that it reads, up to --peer-limit segments, if it can be imported.
"""

import importlib.util
import re
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import shapely
from timing import Call, Usage, apart, parser_of, time_job

FILES = {
    "GeoPackage": "grid.gpkg",
    "AequilibraE": "project_database.sqlite",
    "GMNS": "link.csv",
    "Overture": "segments.parquet",
    "GeoJSON": "grid.geojson",
    "OpenStreetMap PBF": "grid.osm.pbf",
    "OpenStreetMap XML": "grid.osm",
    "GraphML": "grid.graphml",
    "Railways: GTFS": "transit/feed",
    "Railways: bare tracks": "transit/tracks.gpkg",
}
SEGMENTS_PER_LINE, STOPS, TRIPS, SHAPE_POINTS_PER_HOP = 300, 20, 20, 5
POINTS_PER_BLOCK, BLOCKS_PER_WAY, STEP_DEGREES = 4, 2, 0.00025
CLASSES = ["primary", "residential", "residential", "tertiary", "residential"]
WARM = "from commute import read_roads, read_transit, simulate_city; read_roads(simulate_city(1))"


def grid(segments: int) -> tuple[np.ndarray, np.ndarray]:
    """The node numbers of each way in a square grid, and every node's position."""
    side = round((segments / 2) ** 0.5 / BLOCKS_PER_WAY) * BLOCKS_PER_WAY * POINTS_PER_BLOCK + 1
    way = BLOCKS_PER_WAY * POINTS_PER_BLOCK
    along = np.arange(0, side - 1, way)[:, None] + np.arange(way + 1)
    across = np.arange(0, side, POINTS_PER_BLOCK)[:, None, None]
    spots = np.concatenate([across * side + along, along * side + across]).reshape(-1, way + 1)
    used, nodes = np.unique(spots, return_inverse=True)
    noise = np.random.default_rng(0).uniform(0, 0.3, (len(used), 2))
    return nodes, ((np.column_stack(np.divmod(used, side)) + noise) * STEP_DEGREES + (139, 35)).round(7)


def write(path: Path, ways: np.ndarray, lonlat: np.ndarray) -> None:
    classes = np.resize(CLASSES, len(ways)).tolist()
    if ".osm" in path.name:
        text = path.with_name("grid.opl")
        with text.open("w") as file:
            for node, (x, y) in enumerate(lonlat.tolist(), 1):
                file.write(f"n{node} {'' if node % 1000 else 'Tbarrier=bollard '}x{x} y{y}\n")
            for way, nodes in enumerate((ways + 1).tolist()):
                file.write(f"w{way + 1} Thighway={classes[way]},name=R{way // 5} Nn{',n'.join(map(str, nodes))}\n")
            for way in range(1, len(ways), 20):
                members = f"w{way}@from,n{ways[way, 0] + 1}@via,w{way + 1}@to"
                file.write(f"r{way} Ttype=restriction,restriction=only_straight_on M{members}\n")
        with osmium.SimpleWriter(str(path)) as writer:
            osmium.apply(str(text), writer)
        text.unlink()
    elif path.suffix == ".graphml":
        write_graphml(path, ways, lonlat, classes)
    elif path.suffix in (".csv", ".parquet"):
        write_model(path, ways, lonlat, classes)
    elif path.suffix == ".sqlite":
        links = {"link_id": np.arange(len(ways)), "link_type": classes, "name": "", "direction": 0, "modes": "cbw"}
        gpd.GeoDataFrame(links, geometry=shapely.linestrings(lonlat[ways]), crs=4326).to_file(
            path, "SQLite", layer="links"
        )
    else:
        columns = {"osm_id": np.arange(len(ways)), "highway": classes}
        gpd.GeoDataFrame(columns, geometry=shapely.linestrings(lonlat[ways]), crs=4326).to_file(path)


def write_model(path: Path, ways: np.ndarray, lonlat: np.ndarray, classes: list[str]) -> None:
    """GMNS links as CSV, or Overture segments as Parquet. Every seventh road is one-way."""
    ids, lines, oneway = np.arange(len(ways)), shapely.linestrings(lonlat[ways]), np.arange(len(ways)) % 7 == 0
    if path.suffix == ".csv":
        links = {"link_id": ids, "from_node_id": ways[:, 0], "to_node_id": ways[:, -1], "directed": oneway}
        pd.DataFrame(links | {"facility_type": classes, "geometry": shapely.to_wkt(lines, 7)}).to_csv(path, index=False)
        return
    along = np.cumsum(np.hypot(*(np.diff(lonlat[ways], axis=1, prepend=lonlat[ways[:, :1]]) * (0.82, 1)).T), axis=0).T
    nodes, fractions = (each[:, ::POINTS_PER_BLOCK].tolist() for each in (ways, along / along[:, -1:]))
    connectors = [
        [{"connector_id": f"{node:036}", "at": at} for node, at in zip(*way, strict=True)]
        for way in zip(nodes, fractions, strict=True)
    ]
    rules = [[{"access_type": "denied", "when": {"heading": "backward"}}] if each else None for each in oneway]
    columns = {"id": [f"{each:036}" for each in ids], "subtype": "road", "class": classes, "connectors": connectors}
    gpd.GeoDataFrame(columns | {"access_restrictions": rules}, geometry=lines, crs=4326).to_parquet(path)


def write_graphml(path: Path, ways: np.ndarray, lonlat: np.ndarray, classes: list[str]) -> None:
    """As OSMnx saves it: an edge for each block and direction."""
    owners = {"crs": "graph", "x": "node", "y": "node"} | dict.fromkeys(
        ["osmid", "highway", "oneway", "geometry"], "edge"
    )
    blocks = np.lib.stride_tricks.sliding_window_view(ways, POINTS_PER_BLOCK + 1, axis=1)[:, ::POINTS_PER_BLOCK]

    def data(**values: object) -> str:
        return "".join(f'<data key="{name}">{value}</data>' for name, value in values.items())

    with path.open("w") as file:
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">')
        file.writelines(f'<key id="{k}" for="{v}" attr.name="{k}" attr.type="string"/>' for k, v in owners.items())
        file.write(f'<graph edgedefault="directed">{data(crs="epsg:4326")}')
        for node in np.unique(blocks[..., [0, -1]]):
            file.write(f'<node id="{node}">{data(x=lonlat[node, 0], y=lonlat[node, 1])}</node>\n')
        for edges in (blocks, blocks[..., ::-1]):
            edges = edges.reshape(-1, POINTS_PER_BLOCK + 1)
            shapes = shapely.to_wkt(shapely.linestrings(lonlat[edges]), rounding_precision=7)
            for row, (source, target) in enumerate(edges[:, [0, -1]].tolist()):
                way = row // BLOCKS_PER_WAY
                values = data(osmid=way, highway=classes[way], oneway=False, geometry=shapes[row])
                file.write(f'<edge source="{source}" target="{target}" id="0">{values}</edge>\n')
        file.write("</graph></graphml>")


def rail_lines(count: int) -> np.ndarray:
    """(lines, points, 2) lines from west to east, a kilometre apart, with a stop at every fifth point."""
    x, y = np.meshgrid(np.arange((STOPS - 1) * SHAPE_POINTS_PER_HOP + 1) * 0.002, np.arange(count))
    return np.stack([139 + x + y // 100 * 0.25, 35 + y % 100 * 0.01 + np.sin(300 * x) / 2000], axis=2).round(6)


def write_tracks(path: Path, lines: np.ndarray) -> None:
    shapes = [*shapely.linestrings(lines), *shapely.points(lines[:, ::SHAPE_POINTS_PER_HOP].reshape(-1, 2))]
    kinds = np.repeat(["rail", "station"], [len(lines), len(lines) * STOPS])
    gpd.GeoDataFrame({"railway": kinds, "name": range(len(shapes))}, geometry=shapes, crs=4326).to_file(path)


def write_feed(folder: Path, lines: np.ndarray) -> None:
    """Every tenth line is a metro, and the others are buses."""
    route, (lon, lat) = np.arange(len(lines)), lines[:, ::SHAPE_POINTS_PER_HOP].reshape(-1, 2).T
    trip, order = np.divmod(np.arange(len(lines) * TRIPS * STOPS), STOPS)
    times = np.array([f"{6 + minute // 60:02d}:{minute % 60:02d}:00" for minute in range(600)])[
        trip % TRIPS * 10 + order
    ]
    shape, point = np.divmod(np.arange(lines[..., 0].size), lines.shape[1])
    own = trip[::STOPS] // TRIPS
    tables = {
        "routes": {"route_id": route, "route_type": np.where(route % 10, 3, 1)},
        "stops": {"stop_id": range(len(lon)), "stop_lon": lon, "stop_lat": lat},
        "trips": {"trip_id": trip[::STOPS], "route_id": own, "shape_id": own},
        "stop_times": {"trip_id": trip, "stop_id": trip // TRIPS * STOPS + order, "stop_sequence": order}
        | {"arrival_time": times, "departure_time": times},
        "shapes": {"shape_id": shape, "shape_pt_sequence": point}
        | {"shape_pt_lon": lines[..., 0].ravel(), "shape_pt_lat": lines[..., 1].ravel()},
    }
    folder.mkdir()
    for name, columns in tables.items():
        pd.DataFrame(columns).to_csv(folder / f"{name}.txt", index=False)


def make_up(path: Path, segments: int) -> None:
    path.parent.mkdir(exist_ok=True)
    if path.name == "feed":
        write_feed(path, rail_lines(10 * segments // SEGMENTS_PER_LINE))
    elif path.name == "tracks.gpkg":
        write_tracks(path, rail_lines(segments // SEGMENTS_PER_LINE))
    else:
        write(path, *grid(segments))


def time_ours(path: Path) -> Usage:
    """Its output starts with the number of segments for drivers, or of rail hops."""
    crs = "EPSG:4326" if path.suffix == ".csv" else None
    read = f"read_roads({str(path)!r}, crs={crs!r}).for_mode('motor').part"
    if path.parent.name == "transit":
        read = f"read_transit({str(path)!r}).hops"
    return time_job(Call(f"print(len({read}))", WARM), None)


def time_osmnx(path: Path) -> str:
    reader = {".osm": "graph_from_xml", ".graphml": "load_graphml"}.get(path.suffix)
    if not (reader and importlib.util.find_spec("osmnx")):
        return ""
    return f" (OSMnx {time_job(Call(f'osmnx.{reader}({str(path)!r})', 'import osmnx'), None).cpu_s:.2f} s)"


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--segments", type=int, nargs="+", default=[3_000, 30_000, 300_000])
    parser.add_argument("--only", default="", help="a regular expression for the formats and files to time")
    parser.add_argument("--peer-limit", type=int, default=30_000)
    parser.add_argument("--data", type=Path, help="a folder with roads/ and transit/")
    args = parser.parse_args()
    if not importlib.util.find_spec("osmnx"):
        print("OSMnx is not installed, so no peer is timed.\n")
    print_row("Simulated, saved as", *(f"{segments:,} segments" for segments in args.segments), "Memory at the largest")
    print_row(*["---"] * (len(args.segments) + 2))
    for title in filter(re.compile(args.only).search, FILES):
        cells = []
        for segments in args.segments:
            with tempfile.TemporaryDirectory() as folder:
                apart(make_up, path := Path(folder) / FILES[title], segments)
                ours = time_ours(path)
                cells.append(f"{ours.cpu_s:.2f} s" + (time_osmnx(path) if segments <= args.peer_limit else ""))
        print_row(title, *cells, f"{ours.peak_gb:.1f} GB")
    if not args.data:
        print("\nNo --data folder, so no real network is timed.")
        return
    print("\n| Real file | Segments for drivers, or rail hops | Time |\n|---|---|---|")
    for path in sorted([*(args.data / "roads").rglob("*.*"), *(args.data / "transit").glob("*.*")]):
        if path.suffix not in (".dbf", ".shx", ".prj", ".cpg") and re.search(args.only, path.name):
            ours = time_ours(path)
            print_row(path.name, f"{int(ours.output.split()[0]):,}", f"{ours.cpu_s:.2f} s")


if __name__ == "__main__":
    main()
