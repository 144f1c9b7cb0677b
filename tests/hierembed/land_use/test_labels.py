import shutil

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from hierembed.io.errors import InputError
from hierembed.land_use.label_files import read_labels
from hierembed.land_use.labels import label_places, outlines_of
from hierembed.land_use.options import LandUseOptions
from hierembed.places import mesh
from hierembed.places.schemes import Mesh
from tests.made_up_runs import places_in

# One place in each quarter (south-west, south-east, north-west, north-east) of the 1 km cell 53393599.
PLACES = 8 * np.array(mesh.parse_id("53393599")[:2]) + np.array([[1, 1], [1, 5], [5, 1], [5, 5]])
LON, LAT = mesh.centres(PLACES)
BOXES = shapely.box(*mesh.bounds(mesh.coarsen(PLACES, 500), 500).T)


def labelled(source, **options):
    table, ledger = read_labels(source, LandUseOptions(**options))
    return label_places(Mesh(), places_in(PLACES), table, ledger).label.to_dict(), ledger


def mlit_rows():
    """South-west: the two kinds of farmland outvote forest only together. North-east: outside the survey."""
    classes = np.full((10, 10), "0704")
    classes[:5, :5] = np.reshape(["0100"] * 7 + ["0200"] * 7 + ["0500"] * 11, (5, 5))
    classes[5:, :5], classes[5:, 5:] = "1500", "0000"
    return [(f"53393599{row}{column}", code) for (row, column), code in np.ndenumerate(classes)]


MLIT_LABELS = {0: "Farmland", 1: "Low-rise bldgs", 2: "Sea areas"}


@pytest.mark.parametrize("names", [("L03b_u_001", "L03b_u_002"), ("メッシュ", "土地利用種")])
@pytest.mark.parametrize("form", ["shapefile", "folder", "zip", "folder in a zip"])
def test_mlit_shapefiles_as_published(tmp_path, names, form):
    folder = tmp_path / "土地 利用"
    folder.mkdir()
    frame = gpd.GeoDataFrame(mlit_rows(), columns=names, geometry=[BOXES[0]] * 100, crs=6668)
    frame.to_file(folder / "L03-b-u.shp", encoding="cp932")
    (folder / "L03-b-u.cpg").unlink()
    archive = shutil.make_archive(
        tmp_path / "download", "zip", *([folder] if form == "zip" else [tmp_path, folder.name])
    )
    labels, ledger = labelled({"shapefile": folder / "L03-b-u.shp", "folder": folder}.get(form, archive))
    assert labels == MLIT_LABELS
    assert ledger.dropped == {"outside MLIT's survey": 25}


def test_the_national_mesh_keeps_its_buildings_and_no_minority_wins():
    classes = np.full((10, 10), "0700")
    classes[:5, 5:], classes[5:, :5], classes[5:, 5:], classes[::5, ::5] = "1000", "0300", "0500", "0901"
    rows = [(f"53393599{row}{column}", code) for (row, column), code in np.ndenumerate(classes)]
    national = pd.DataFrame(rows, columns=["L03b_001", "L03b_002"])
    assert labelled(national)[0] == {0: "Buildings", 1: "Other land", 2: "0300", 3: "Forest"}
    with pytest.raises(InputError, match="mixes MLIT's national"):
        labelled(national.replace("0500", "0701"))


@pytest.mark.parametrize(
    ("name", "declared", "given"),
    [("a.shp", 4301, None), ("L03-b-u_5339-tky.csv", None, None), ("a.csv", None, "EPSG:4301")],
)
def test_codes_on_the_tokyo_datum_lie_360_m_north_and_290_m_west(tmp_path, name, declared, given):
    frame = pd.DataFrame(mlit_rows(), columns=["メッシュ", "土地利用種"])
    if declared:
        gpd.GeoDataFrame(frame, geometry=[BOXES[0]] * 100, crs=declared).to_file(tmp_path / name, encoding="cp932")
    else:
        frame.to_csv(tmp_path / name, index=False)
    table, ledger = read_labels(tmp_path / name, LandUseOptions(crs=given))
    assert label_places(Mesh(), places_in(PLACES + np.array([3, -2])), table, ledger).label.to_dict() == MLIT_LABELS
    outlines = outlines_of(table).set_index("label").geometry
    shifted = shapely.points(*mesh.centres(PLACES + np.array([3, -2])))
    assert all(outlines[label].contains(shifted[place]) for place, label in MLIT_LABELS.items())
    assert 0 not in label_places(Mesh(), places_in(PLACES), table, ledger).index


def test_null_markers_and_a_total_are_no_classes(tmp_path):
    (tmp_path / "a.csv").write_text("mesh,label\n533935991,park\n533935992,#N/A\n533935993,NULL\nTotal,3\n")
    assert labelled(tmp_path / "a.csv")[0] == {0: "park"}


def test_mlit_table_whose_leading_zeros_a_spreadsheet_dropped(tmp_path):
    rows = "".join(f"{code};{int(use)}\r\n" for code, use in mlit_rows())
    (tmp_path / "use.csv").write_bytes(f"メッシュ;土地利用種\r\n{rows}".encode("cp932"))
    assert labelled(tmp_path / "use.csv", encoding="cp932")[0] == MLIT_LABELS


@pytest.mark.parametrize(
    ("codes", "labels", "expected"),
    [
        (["5339359941"], ["0500"], {0: "Forest"}),  # 100 m: row 4, column 1
        (["5339359941"], ["wood"], {3: "wood"}),  # 250 m: the north-east quarter's south-west quarter
        (["5339359941", "5339359909"], ["wood", "sea"], {0: "wood", 1: "sea"}),  # 09 is no 250 m code
        (["53393599", "533935992"], ["wide", "fine"], {0: "wide", 1: "fine", 2: "wide", 3: "wide"}),
        ([533935991, 533935991, 533935991], ["007", "7", "007"], {0: "007"}),
        (["533935991.0", "533935992.0", "533935993.0"], ["a b", "Ａ\xa0B", "a b"], {0: "a b", 1: "a b", 2: "a b"}),
        (["533,935,991", "533\xa0935\xa0992", "５３３９３５９９３"], ["a", "a.", "a"], {0: "a", 1: "a", 2: "a"}),
        (["5.339.359.900", "5339359909"], ["wood", "sea"], {0: "wood", 1: "sea"}),
    ],
)
def test_mesh_codes(codes, labels, expected):
    assert labelled(pd.DataFrame({"Mesh Code": codes, "label": labels}))[0] == expected


def test_polygons_are_repaired_or_counted_and_the_smallest_wins():
    west, south, east, north = BOXES[1].bounds
    bow_tie = shapely.Polygon([(west, south), (east, north), (east, south), (west, north + 0.002)])
    endless = shapely.box(west, south, np.inf, north)
    shapes = [shapely.union_all(BOXES[:3]), BOXES[0], bow_tie, BOXES[3], None, shapely.Polygon(), endless]
    frame = gpd.GeoDataFrame({"label": ["wide", "small", "tie", None, *["lost"] * 3]}, geometry=shapes, crs=4326)
    for rows in (frame, frame[::-1]):
        labels, ledger = labelled(rows)
        assert labels == {0: "small", 1: "tie", 2: "wide"}
        assert ledger.repaired == {"invalid polygon": 1}
        assert ledger.dropped == {"no label": 1, "no polygon": 1, "an empty polygon": 1, "no valid coordinates": 1}


@pytest.mark.parametrize("name", ["use.gpkg", "use.geojson", "use.shp", "use.parquet"])
def test_projected_polygons_in_any_format(tmp_path, name):
    frame = gpd.GeoDataFrame({"用途": ["住宅", "=1+1", "c", "d"]}, geometry=BOXES, crs=4326).to_crs(6677)
    (frame.to_parquet if name.endswith("parquet") else frame.to_file)(tmp_path / name)
    assert labelled(tmp_path / name, label_column="用途")[0] == {0: "住宅", 1: "=1+1", 2: "c", 3: "d"}
    with pytest.raises(InputError, match=f"{name}: .*--label-column"):
        labelled(tmp_path / name)


def test_undeclared_projection_names_the_option():
    metres = gpd.GeoSeries(BOXES, crs=4326).to_crs(6677).to_numpy()
    frame = gpd.GeoDataFrame({"label": list("abcd")}, geometry=metres)
    with pytest.raises(InputError, match="--crs"):
        labelled(frame)
    assert labelled(frame, crs="EPSG:6677")[0] == dict(enumerate("abcd"))


def test_points_vote_in_their_cell(tmp_path):
    at = [0, 0, 0, 2]
    points = pd.DataFrame({"Latitude": LAT[at], "lng": LON[at], "category": ["pub", "bar", "pub", "gym"]})
    points.to_csv(tmp_path / "points.csv", sep=";", decimal=",", index=False)
    as_geometry = gpd.GeoDataFrame(points[["category"]], geometry=shapely.points(LON[at], LAT[at]), crs=4326)
    for source in (points, tmp_path / "points.csv", as_geometry):
        assert labelled(source)[0] == {0: "pub", 2: "gym"}
    with pytest.raises(InputError, match="swapped"):
        labelled(points.set_axis(["lon", "lat", "label"], axis="columns"))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "mesh_code,label\n5.33936E+10,x\n", "not a mesh code"),
        ("a.csv", "mesh_code,label\n53393599,\n", "no usable labels"),
        ("a.csv", "name,label\npark,green\n", "nothing locates"),
        ("a.geojson", '{"type": "FeatureCollection", "featu', "cannot be read"),
        ("a.geojson", '{"type": "FeatureCollection", "features": []}', "a.geojson"),
    ],
)
def test_bad_files_name_their_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=cause):
        labelled(tmp_path / name)


def test_a_file_of_several_layers_needs_a_choice(tmp_path):
    for layer in ("old", "new"):
        gpd.GeoDataFrame({"label": [layer]}, geometry=BOXES[:1], crs=4326).to_file(tmp_path / "a.gpkg", layer=layer)
    with pytest.raises(InputError, match="--layer"):
        labelled(tmp_path / "a.gpkg")
    assert labelled(tmp_path / "a.gpkg", layer="new")[0] == {0: "new"}


@pytest.mark.real_data
def test_singapore_has_invalid_polygons_and_null_labels(data_dir):
    table, ledger = read_labels(data_dir / "land_use/singapore.geojson", LandUseOptions())
    places = mesh.cells_at([103.7], [1.3]) + np.indices((100, 100)).reshape(2, -1).T
    assert len(label_places(Mesh(), places_in(places), table, ledger)) > 9_000
    assert ledger.dropped["no label"] > 0
    assert ledger.repaired["invalid polygon"] > 0
