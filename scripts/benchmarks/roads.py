"""Time and memory of `read_roads` on made-up grids in each format, and on real networks, beside OSMnx.

    python scripts/benchmarks/roads.py [--segments 1000000] [--formats osm.pbf gpkg] [--data DIR]

Each reading runs in a process of its own, and includes making the network for drivers.
The CSV is GMNS and the Parquet file is Overture. Times are CPU seconds without imports; memory is the process's peak.
OSMnx is timed on the formats it reads, up to --peer-limit segments, if it can be imported.
"""

import importlib.util
import tempfile
from pathlib import Path

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import shapely
from timing import Call, apart, parser_of, time_job

FORMATS = ["osm.pbf", "osm", "gpkg", "shp", "geojson", "graphml", "csv", "parquet"]
POINTS_PER_BLOCK, BLOCKS_PER_WAY, STEP_DEGREES = 4, 2, 0.00025
CLASSES = ["primary", "residential", "residential", "tertiary", "residential"]
WARM = "from commute import read_roads, simulate_city; read_roads(simulate_city(1))"  # loads Numba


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


def write_grid(path: Path, segments: int) -> None:
    write(path, *grid(segments))


def report(path: Path, with_peer: bool) -> None:
    crs = "EPSG:4326" if path.suffix == ".csv" else None
    ours = time_job(Call(f"print(len(read_roads({str(path)!r}, crs={crs!r}).for_mode('motor').part))", WARM), None)
    line = f"{path.name:<32}{int(ours.output.split()[0]):>10,} segments {ours.cpu_s:7.2f} s {ours.peak_gb:5.2f} GB"
    if with_peer and path.name.endswith((".osm", ".osm.gz", ".graphml")) and importlib.util.find_spec("osmnx"):
        reader = "load_graphml" if path.suffix == ".graphml" else "graph_from_xml"
        peer = time_job(Call(f"osmnx.{reader}({str(path)!r})", "import osmnx"), None)
        line += f"   OSMnx {peer.cpu_s:7.2f} s {peer.peak_gb:5.2f} GB ({peer.cpu_s / ours.cpu_s:.1f}x the time)"
    print(line, flush=True)


def real_networks(folder: Path) -> list[Path]:
    """The files at any depth, with one for all the parts of a shapefile."""
    parts = (".dbf", ".shx", ".prj", ".cpg")
    return sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix not in parts)


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--segments", type=int, nargs="*", default=[10_000, 100_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=FORMATS, default=FORMATS)
    parser.add_argument("--peer-limit", type=int, default=100_000)
    parser.add_argument("--data", type=Path, help="a folder with roads/")
    args = parser.parse_args()
    if not importlib.util.find_spec("osmnx"):
        print("OSMnx is not installed, so no peer is timed.")
    if not args.data:
        print("No --data folder, so no real network is timed.")
    for path in real_networks(args.data / "roads") if args.data else ():
        report(path, with_peer=path.suffix == ".graphml")  # OSMnx refuses clipped extracts
    for segments in args.segments:
        for suffix in args.formats:
            with tempfile.TemporaryDirectory() as folder:
                apart(write_grid, path := Path(folder) / f"simulated_grid.{suffix}", segments)
                report(path, with_peer=segments <= args.peer_limit)


if __name__ == "__main__":
    main()
