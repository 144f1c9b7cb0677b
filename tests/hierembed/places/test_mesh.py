import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.io.errors import InputError
from hierembed.places import mesh

SIZES_M = (125, 250, 500, 1_000, 10_000, 80_000)


def test_codes_follow_the_standard():
    # 35°40'N, 139°45'E is the corner of 533946; the point lies 1 km cell (3, 2) and then NW, SE, NE from there.
    lat, lon = 35 + 2 / 3 + (3 * 8 + 4 + 0 + 1.5) / 960, 139.75 + (2 * 8 + 0 + 2 + 1.5) / 640
    ids = [mesh.ids_of(mesh.cells_at([lon], [lat], size), size)[0] for size in SIZES_M]
    assert ids == ["53394632324", "5339463232", "533946323", "53394632", "533946", "5339"]


def test_a_point_on_an_edge_belongs_to_the_north_east():
    assert mesh.cells_at([-74.0], [41 + 1 / 3]).tolist() == [[39_680, -47_360]]


@given(st.floats(-180, 180) | st.floats(122, 154), st.floats(-89, 89) | st.floats(20, 46), st.sampled_from(SIZES_M))
def test_cells_hold_their_points_and_ids_name_them(lon, lat, size_m):
    cells = mesh.cells_at([lon], [lat], size_m)
    west, south, east, north = mesh.bounds(cells, size_m)[0]
    assert west - 1e-9 <= lon < east and south - 1e-9 <= lat < north
    assert (mesh.cells_at(*mesh.centres(cells, size_m), size_m) == cells).all()
    assert (mesh.cells_of(mesh.keys_of(cells)) == cells).all()
    assert mesh.parse_id(mesh.ids_of(cells, size_m)[0]) == (*cells[0], size_m)


@pytest.mark.parametrize("code", ["", "53394", "533985", "533945475", "533945470", "north", "1km:4"])
def test_bad_ids_are_refused(code):
    with pytest.raises(InputError, match="not a mesh code"):
        mesh.parse_id(code)


@pytest.mark.real_data
def test_published_values(data_dir):
    for row in pd.read_csv(data_dir / "mesh/jis_x0410_point_to_code.csv", dtype={"code": str}).itertuples():
        assert mesh.ids_of(mesh.cells_at([row.lon], [row.lat], row.size_m), row.size_m)[0] == row.code
    for row in pd.read_csv(data_dir / "mesh/jis_x0410_code_to_bounds.csv", dtype={"code": str}).itertuples():
        *cell, size_m = mesh.parse_id(row.code)
        assert mesh.bounds(np.array([cell]), size_m)[0] == pytest.approx([row.west, row.south, row.east, row.north])
