"""Every format, and each kind of untidy road file, gives the right network."""

import gzip
import shutil

import geopandas as gpd
import numpy as np
import osmium
import pandas as pd
import pyarrow.parquet as pq
import pytest
import shapely

from commute.roads.read import read_roads
from hierembed.io.errors import InputError
from tests.made_up_roads import lonlat, osm_text

NODES = {1: (0, 0), 2: (1, 0), 3: (2, 0), 4: (1, 1), 5: (1, -1), 6: (3, 0)}
WAYS = {
    2**33 + 1: ([1, 2, 3], {"highway": "primary", "maxspeed": "50"}),
    2**33 + 2: ([3, 6], {"highway": "primary", "maxspeed": "50"}),
    7: ([4, 2, 5], {"highway": "residential", "oneway": "-1"}),
    8: ([1, 4], {"highway": "footway"}),
}


def osm_xml(nodes=NODES, ways=WAYS, ways_first=False):
    return osm_text(nodes, ways, ways_first=ways_first)


def frame():
    rows = [{"osm_id": way, **tags} for way, (_, tags) in WAYS.items()]
    lines = [shapely.LineString([lonlat(*NODES[node]) for node in refs]) for refs, _ in WAYS.values()]
    return gpd.GeoDataFrame(rows, geometry=lines, crs=4326)


def graphml():
    names = ["crs", "x", "y", "osmid", "highway", "maxspeed", "oneway", "geometry"]
    keys = "".join(f'<key id="{name}_" attr.name="{name}"/>' for name in names)

    def data(**values):
        return "".join(f'<data key="{name}_">{value}</data>' for name, value in values.items())

    def edge(*path, **values):
        if len(path) > 2:
            values["geometry"] = shapely.LineString([lonlat(*NODES[node]) for node in path]).wkt
        return f'<edge source="{path[0]}" target="{path[-1]}" id="0">{data(**values)}</edge>'

    main = {"highway": "primary", "maxspeed": 50, "oneway": False}
    side = {"osmid": 7, "highway": "residential", "oneway": True}
    body = [f'<node id="{node}">{data(x=lonlat(*xy)[0], y=lonlat(*xy)[1])}</node>' for node, xy in NODES.items()]
    body += [edge(5, 2, **side), edge(2, 4, **side)]
    body += [edge(*path, osmid=2**33 + 1, **main) for path in ((1, 2), (2, 1))]
    body += [edge(*path, osmid=[2**33 + 1, 2**33 + 2], **main) for path in ((2, 3, 6), (6, 3, 2))]
    graph = f'<graph edgedefault="directed">{data(crs="epsg:4326")}{"".join(body)}</graph>'
    return f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{keys}{graph}</graphml>'


def write(path):
    name = path.name
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(write(path.with_suffix("")).read_bytes()))
    elif name.endswith(".pbf"):
        with osmium.SimpleWriter(str(path)) as writer:
            for item in osmium.FileProcessor(str(write(path.with_suffix("")))):
                writer.add(item)
    elif name.endswith((".osm", ".graphml")):
        path.write_text(osm_xml() if name.endswith(".osm") else graphml())
    elif name.endswith(".parquet"):
        frame().to_parquet(path)
    else:
        frame().to_crs(4326 if name.endswith(".geojson") else 6677).to_file(path)
    return path


def described(roads):
    table = roads.for_mode("motor").to_frame()
    table["wkt"] = shapely.to_wkt(table.geometry.to_numpy(), rounding_precision=6)
    return table[["source_ids", "highway", "oneway", "speed_kmh", "wkt"]].to_numpy().tolist()


def test_splits_at_junctions_merges_chains_and_keeps_attributes():
    assert sorted(described(read_roads(frame()))) == [
        ["7", "residential", True, 25, "LINESTRING (139.71 35.59, 139.71 35.6)"],
        ["7", "residential", True, 25, "LINESTRING (139.71 35.6, 139.71 35.61)"],
        ["8589934593", "primary", False, 50, "LINESTRING (139.7 35.6, 139.71 35.6)"],
        ["8589934593;8589934594", "primary", False, 50, "LINESTRING (139.71 35.6, 139.72 35.6, 139.73 35.6)"],
    ]


@pytest.mark.parametrize(
    "suffix", ["osm", "osm.gz", "osm.pbf", "shp", "gpkg", "geojson", "geojson.gz", "parquet", "graphml", "graphml.gz"]
)
def test_every_format_and_crs_gives_the_same_network(tmp_path, suffix):
    roads, expected = read_roads(write(tmp_path / f"道路 (1).{suffix}")), read_roads(frame())
    assert described(roads) == described(expected)
    assert roads.for_mode("motor").point_xy == pytest.approx(expected.for_mode("motor").point_xy, abs=1e-6)


@pytest.mark.parametrize("suffix", ["shp", "gpkg", "geojson", "parquet"])
def test_long_ids_stay_whole_beside_a_missing_one(tmp_path, suffix):
    path, roads = (
        tmp_path / f"roads.{suffix}",
        frame().assign(osm_id=pd.array([2**60 + 1, 2**53 + 1, None, 8], "Int64")),
    )
    if suffix == "parquet":  # as other programs write it, without pandas' note of the types
        roads.to_parquet(path)
        table = pq.read_table(path)
        pq.write_table(table.replace_schema_metadata({"geo": table.schema.metadata[b"geo"]}), path)
    else:
        roads.to_file(path)
    assert set(read_roads(path).source_names) >= {str(2**60 + 1), str(2**53 + 1), ""}


def test_long_ids_that_are_already_floats_are_refused():
    with pytest.raises(InputError, match="as text"):
        read_roads(frame().assign(osm_id=[2**60 + 1, 2, np.nan, 8]))


def test_overpass_order_and_nodes_drawn_in_an_editor(tmp_path):
    nodes = {-node if node > 3 else node: xy for node, xy in NODES.items()}
    ways = {way: ([-node if node > 3 else node for node in refs], tags) for way, (refs, tags) in WAYS.items()}
    (tmp_path / "a.osm").write_text(osm_xml(nodes, ways, ways_first=True))
    assert described(read_roads(tmp_path / "a.osm")) == described(read_roads(frame()))


def test_a_clipped_way_keeps_its_parts_and_is_not_joined_across_the_gap(tmp_path):
    (tmp_path / "a.osm").write_text(osm_xml(ways={1: ([1, 2, 99, 3, 6], {"highway": "primary"})}))
    roads = read_roads(tmp_path / "a.osm")
    assert roads.length_m == pytest.approx([906, 906], abs=2)
    assert roads.report["left_out"] == {"points missing or impossible": 1}


def test_two_osm_nodes_in_one_spot_make_no_junction(tmp_path):
    ways = {1: ([1, 2, 3], {"highway": "primary"}), 2: ([4, 9, 5], {"highway": "primary"})}
    (tmp_path / "a.osm").write_text(osm_xml(NODES | {9: NODES[2]}, ways))
    assert len(read_roads(tmp_path / "a.osm")) == 2


def test_no_crs_names_the_option_and_the_option_works():
    bare = frame().to_crs(6677).set_crs(None, allow_override=True)
    with pytest.raises(InputError, match="--roads-crs"):
        read_roads(bare)
    with pytest.raises(InputError, match="--roads-crs"):
        read_roads(bare.set_crs(4326))
    assert described(read_roads(bare, crs="EPSG:6677")) == described(read_roads(frame()))


def test_swapped_coordinates_are_named():
    swapped = frame().set_geometry(shapely.transform(frame().geometry.to_numpy(), np.fliplr), crs=4326)
    with pytest.raises(InputError, match="swapped"):
        read_roads(swapped)


def test_gcj02_roads_move_to_wgs84():
    beijing = gpd.GeoDataFrame(geometry=[shapely.LineString([(116.40, 39.91), (116.41, 39.91)])], crs=4326)
    start = read_roads(beijing, datum="gcj02").to_frame().geometry[0].coords[0]
    assert start == pytest.approx((116.39376, 39.90860), abs=5e-5)


def test_layers(tmp_path):
    path = tmp_path / "a.gpkg"
    frame().set_geometry(frame().representative_point()).to_file(path, layer="nodes")
    frame().to_file(path, layer="2023")
    assert len(read_roads(path).for_mode("motor")) == 4
    frame().iloc[:1].to_file(path, layer="2024")
    with pytest.raises(InputError, match=r"2023, 2024.*--roads-layer"):
        read_roads(path)
    assert len(read_roads(path, layer="2024")) == 1


@pytest.mark.parametrize("suffix", ["osm", "osm.gz", "osm.pbf", "shp", "gpkg", "geojson", "parquet", "graphml.gz"])
@pytest.mark.parametrize("share", [0, 0.5])
def test_an_empty_or_cut_file_is_one_line_that_names_it(tmp_path, suffix, share):
    path = write(tmp_path / f"cut.{suffix}")
    path.write_bytes(path.read_bytes()[: int(path.stat().st_size * share * 0.5)])
    with pytest.raises(InputError, match=r"^[^\n]*cut\.[^\n]*$"):
        read_roads(path)


def test_a_shapefile_must_be_whole_and_may_be_zipped_with_its_folder(tmp_path):
    (tmp_path / "city").mkdir()
    path = write(tmp_path / "city/roads.shp")
    zipped = shutil.make_archive(tmp_path / "city", "zip", tmp_path, "city")
    assert described(read_roads(zipped)) == described(read_roads(path.parent)) == described(read_roads(frame()))
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read_roads(path)
    path.with_suffix(".dbf").unlink()
    with pytest.raises(InputError, match="dbf is missing"):
        read_roads(path)


def test_an_exclamation_mark_in_the_path(tmp_path):
    assert len(read_roads(write(tmp_path / "roads.geojson").rename(tmp_path / "new!.geojson")).for_mode("motor")) == 4


def test_a_missing_file_and_a_file_of_footpaths(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_roads(tmp_path / "gone.shp")
    with pytest.raises(InputError, match="car may use"):
        read_roads(frame().assign(highway="footway"))


@pytest.mark.real_data
@pytest.mark.parametrize(
    "name",
    ["beijing.geojson", "campo_grande.osm.gz", "hangzhou/roads.shp", "porto_alegre.osm.pbf", "shenzhen.graphml",
     "stockholm.gpkg"],
)  # fmt: skip
def test_real_networks_are_mostly_one_drivable_whole(data_dir, name):
    roads = read_roads(data_dir / "roads" / name)
    assert roads.length_m[roads.part == 0].sum() > 0.75 * roads.length_m.sum()


def test_bare_lines_serve_as_roads():
    assert described(read_roads(frame().geometry)) == described(read_roads(frame()[["geometry"]]))


def test_utf8_names_in_a_shapefile_that_does_not_declare_them(tmp_path):
    frame().assign(name="文三路").to_file(path := tmp_path / "roads.shp", encoding="utf-8")
    path.with_suffix(".cpg").unlink()
    assert set(read_roads(path).road_names) == {"文三路"}
