"""The layouts that cities' road files have: Overture, GMNS, AequilibraE, GDAL's and Geofabrik's, and OSMnx's."""

import json
import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from commute.roads.read import read_roads
from hierembed.io.errors import InputError
from tests.made_up_roads import corners, drawn, headings, lonlat, osm_text

EAST, NORTH = [(0, 0), (1000, 0)], [(0, 0), (0, 1000)]


def line(*points):
    return shapely.LineString([lonlat(*point) for point in points])


def moves(roads, mode="motor"):
    """The first and last corner of each of the mode's edges."""
    network = roads.for_mode(mode)
    ends = [corners(network, network.junction_xy[end]) for end in (network.edges.source, network.edges.target)]
    return set(zip(*ends, strict=True))


@pytest.mark.parametrize(
    ("columns", "expected", "source"),
    [
        ({"Dir": 1}, [1], "Dir"),
        ({"dir": -1.0}, [-1], "dir"),
        ({"direction": 0}, [-1, 1], "direction"),
        ({"TRAFDIR": "TF"}, [-1], "TRAFDIR"),
        ({"dir": "NB"}, [-1, 1], ""),
        ({"dir": "W", "directed": True}, [1], "directed"),
        ({"directed": 1, "dir_flag": -1}, [-1], "directed, dir_flag"),
        ({"directed": "false", "dir_flag": 1}, [-1, 1], "directed, dir_flag"),
        ({"tags": '{"oneway": "-1"}'}, [-1], "oneway"),
        ({"tags": [("oneway", "yes")]}, [1], "oneway"),
    ],
)
def test_direction_columns_are_read_and_named(columns, expected, source):
    roads = read_roads(drawn(EAST, **{name: [value] for name, value in columns.items()}))
    assert (headings(roads), roads.report["columns"]["direction"]) == (expected, source)
    assert f"direction {f'from {source}' if source else 'no column'}" in roads.summary()


def test_direction_codes_of_unknown_meaning_are_refused():
    with pytest.raises(InputError, match="Direction='2'"):
        read_roads(drawn(EAST, NORTH, Direction=[1, 2]))


@pytest.mark.parametrize(
    ("columns", "highway", "kmh"),
    [
        ({"type": "segment", "class": "primary"}, "primary", 55),
        ({"fclass": "track_grade5", "maxspeed": 0}, "track_grade5", 12),
        ({"link_type": 6, "facility_type": "Minor Arterial"}, "secondary", 45),
        ({"link_type": "local", "speed_ab": np.nan, "speed_ba": 40}, "residential", 40),
        ({"road_class": "A1", "speed_mph": 50}, "a1", 80.47),
    ],
)
def test_class_and_speed_columns(columns, highway, kmh):
    roads = read_roads(drawn(EAST, **{name: [value] for name, value in columns.items()}))
    assert (roads.class_names, roads.speed_kmh[0]) == ((highway,), pytest.approx(kmh, abs=0.01))


@pytest.mark.parametrize(
    "columns",
    [
        {"highway": ["primary", None], "other_tags": [None, '"route"=>"ferry"']},
        {"highway": ["primary", None], "other_tags": [None, '"boundary"=>"administrative"']},
        {"highway": ["primary", None], "osm_id": [1, 2]},
        {"highway": ["primary", None], "power": [None, "line"]},
        {"fclass": ["primary", "subway"]},
        {"link_type_name": ["primary", "connector"]},
        {"class": ["primary", "unknown"], "subtype": ["road", "water"]},
    ],
)
def test_other_lines_are_not_roads(columns):
    roads = read_roads(drawn(EAST, NORTH, **columns))
    assert (roads.class_names, roads.report["left_out"]) == (("primary",), {"lines that are not roads": 1})


def test_the_nan_that_osmnx_writes_is_no_value(tmp_path):
    tags = dict.fromkeys(["oneway", "maxspeed", "access", "name", "junction"], "nan") | {"highway": "primary"}
    (tmp_path / "a.osm").write_text(osm_text({1: (0, 0), 2: (1, 0)}, {1: ([1, 2], tags)}))
    roads = read_roads(tmp_path / "a.osm")
    assert (headings(roads), roads.speed_kmh[0], roads.names(np.arange(1))) == ([-1, 1], 55, [""])


def test_a_shapefile_that_does_not_declare_its_utf8_keeps_its_names(tmp_path):
    drawn(EAST, NORTH, name=["文三路", "Vägen"], type=["primary", "service"]).to_file(tmp_path / "a.shp")
    (tmp_path / "a.cpg").unlink()
    assert sorted(read_roads(tmp_path / "a.shp").to_frame()["name"]) == ["Vägen", "文三路"]


def overture(tmp_path, suffix, *segments):
    rows = [{"id": str(number), "subtype": "road", "class": "primary", **row} for number, row in enumerate(segments)]
    path = tmp_path / f"segment.{suffix}"
    if suffix == "parquet":
        gpd.GeoDataFrame(rows, crs=4326).to_parquet(path)
    else:
        features = [
            {"type": "Feature", "geometry": row.pop("geometry").__geo_interface__, "properties": row} for row in rows
        ]
        path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return read_roads(path)


def rule(access_type, between=None, **when):
    return {"access_type": access_type, "when": when or None, "between": between}


@pytest.mark.parametrize(
    ("rules", "motor", "cycle"),
    [
        ([rule("denied", heading="forward")], [-1], [-1]),
        ([rule("denied", heading="backward"), rule("allowed", mode=["motor_vehicle", "bicycle"])], [1], [1]),
        ([rule("denied", heading="backward"), rule("allowed", heading="backward", mode=["bicycle"])], [1], [-1, 1]),
        ([rule("denied", heading="backward", mode=["car"])], [1], [-1, 1]),
        ([rule("denied", mode=["hgv"]), rule("denied", during="Su")], [-1, 1], [-1, 1]),
        ([rule("denied"), rule("allowed", recognized=["as_private"], mode=["motor_vehicle"])], [-1, 1], []),
    ],
)
def test_overture_access(tmp_path, rules, motor, cycle):
    roads = overture(tmp_path, "parquet", {"geometry": line((0, 0), (1, 0)), "access_restrictions": rules})
    assert (headings(roads), headings(roads, "cycle")) == (motor, cycle)
    assert "direction from access_restrictions" in roads.summary()


@pytest.mark.parametrize("suffix", ["parquet", "geojson"])
def test_overture_stretches_connectors_and_prohibited_transitions(tmp_path, suffix):
    main = {
        "geometry": line((0, 0), (4, 0)),
        "names": {"primary": "Main"},
        "connectors": [{"connector_id": "a", "at": 0.25}],
        "access_restrictions": [rule("denied", [0.75, 1.0], heading="backward")],
        "speed_limits": [{"max_speed": {"value": 25, "unit": "mph"}, "between": [0.0, 0.25]}],
        "prohibited_transitions": [
            {
                "sequence": [{"connector_id": "a", "segment_id": "1"}],
                "final_heading": "forward",
                "when": {"heading": "forward"},
            }
        ],
    }
    side = {"geometry": line((1, 0), (1, 1)), "connectors": [{"connector_id": "a", "at": 0.0}], "subclass": "link"}
    roads = overture(tmp_path, suffix, main, side)
    table = roads.to_frame().round().sort_values(["source_ids", "speed_kmh", "oneway"])
    assert table[["name", "highway", "speed_kmh", "oneway"]].to_numpy().tolist() == [
        ["Main", "primary", 40, False], ["Main", "primary", 55, False], ["Main", "primary", 55, True],
        ["", "primary_link", 40, False],
    ]  # fmt: skip
    assert (set(roads.part), table["length_m"].iloc[2]) == ({0, -1}, pytest.approx(904, abs=2))
    [ban] = roads.bans
    assert corners(roads, roads.route_xy(np.array(ban.edges))) == [(0, 0), (1, 0), (1, 1)]


NODES = "node_id,x_coord,y_coord\n" + "".join(
    f"{n},{x},{y}\n" for n, (x, y) in enumerate([lonlat(0, 0), lonlat(1, 0), lonlat(1, 1)])
)
LINKS = f"""link_id,from_node_id,to_node_id,directed,facility_type,free_speed,allowed_uses,geometry
01,0,1,true,freeway,60,auto,"{line((1.001, 0), (0, 0))}"
02,1.0,2,false,local,25,"auto, bike",
03,2,0,false,,3,walk,
"""


@pytest.mark.parametrize("form", ["file", "folder", "zip"])
def test_a_gmns_network(tmp_path, form):
    (folder := tmp_path / "model").mkdir()
    for name, text in {"link": LINKS, "node": NODES, "config": "speed,crs\nmph,EPSG:4326\n"}.items():
        (folder / f"{name}.csv").write_text(text)
    zipped = shutil.make_archive(tmp_path / "model", "zip", tmp_path, "model")
    roads = read_roads({"file": folder / "link.csv", "folder": folder, "zip": zipped}[form])
    assert moves(roads) == {((0, 0), (1, 0)), ((1, 0), (1, 1)), ((1, 1), (1, 0))}
    table = roads.to_frame().set_index("source_ids").sort_index()
    assert table["speed_kmh"].round().to_dict() == {"01": 97, "02": 40, "03": 5}
    assert table[["motor", "cycle", "walk"]].to_numpy().tolist() == [[1, 0, 0], [1, 1, 1], [0, 0, 1]]


def test_a_link_table_with_one_row_per_direction_and_lengths_in_miles(tmp_path):
    rows = [(0, 1, line((0, 0), (1, 0))), (1, 0, line((1, 0), (0, 0))), (1, 2, line((1, 0), (2, 0)))]
    table = pd.DataFrame(rows, columns=["from_node_id", "to_node_id", "WKT"]).assign(length=0.562, free_speed=30.5)
    table.to_csv(path := tmp_path / "links.csv", sep=";", decimal=",", index=False)
    roads = read_roads(path, crs="EPSG:4326")
    assert (headings(roads), roads.speed_kmh.round().tolist()) == ([-1, 1, 1], [49, 49])
    with pytest.raises(InputError, match="--roads-crs"):
        read_roads(path)
    table.drop(columns="WKT").to_csv(path)
    with pytest.raises(InputError, match="has no lines"):
        read_roads(path, crs="EPSG:4326")


def test_an_aequilibrae_project(tmp_path):
    links = {"link_id": [1, 2, 3], "direction": [-1, 0, 0], "modes": ["tc", "bw", "c"], "name": ["Rue", None, None]}
    links |= {"link_type": ["primary", "track", "centroid_connector"], "speed_ba": [70, None, None]}
    lines = [line((0, 0), (1, 0)), line((1, 0), (1, 1)), line((1, 0), (2, 0))]
    (folder := tmp_path / "project").mkdir()
    gpd.GeoDataFrame(links, geometry=lines, crs=4326).to_file(
        folder / "project_database.sqlite", "SQLite", layer="links"
    )
    roads = read_roads(shutil.make_archive(folder, "zip", tmp_path, "project"))
    assert (moves(roads), roads.for_mode("motor").speed_kmh.tolist()) == ({((1, 0), (0, 0))}, [70])
    assert sorted(roads.to_frame()["name"]) == ["", "Rue"]


@pytest.mark.real_data
@pytest.mark.parametrize("name", ["overture_boulder.parquet", "gmns_tempe_link.csv", "aequilibrae_st_varent.zip"])
def test_real_files_have_classes_and_one_way_streets_and_hang_together(data_dir, name):
    roads = read_roads(data_dir / "roads/other_formats" / name, crs="EPSG:4326").for_mode("motor")
    assert all(roads.report["columns"].values())
    assert 0.1 < roads.oneway.mean() < 0.6
    assert roads.length_m[roads.part == 0].sum() > 0.85 * roads.length_m.sum()
