import shutil

import geopandas as gpd
import pytest
import shapely

from hierembed.io.errors import InputError
from hierembed.io.map_files import in_degrees, is_map_file, layers_of

PARK = gpd.GeoDataFrame({"name": ["公園"]}, geometry=[shapely.box(139, 35, 139.1, 35.1)], crs=4326)


@pytest.mark.parametrize("suffix", [".shp", ".geojson", ".gpkg", ".fgb"])
def test_a_map_is_found_under_an_odd_name_and_deep_in_an_archive(tmp_path, suffix):
    (folder := tmp_path / "download/maps").mkdir(parents=True)
    PARK.to_file(folder / f"parks{suffix}")
    archive = tmp_path / shutil.make_archive(tmp_path / "a", "zip", tmp_path / "download")
    for path in (archive, folder.rename(tmp_path / "new!") / f"parks{suffix}"):
        (layer,) = layers_of(path)
        assert is_map_file(path)
        assert (layer.name, layer.read().name.tolist()) == ("parks", ["公園"])


def test_tables_are_not_map_files(tmp_path):
    (tmp_path / "in").mkdir()
    PARK.to_parquet(tmp_path / "map.parquet")
    PARK[["name"]].to_parquet(tmp_path / "in/table.parquet")
    shutil.make_archive(tmp_path / "table", "zip", tmp_path / "in")
    names = ("map.parquet", "in/table.parquet", "table.zip", "absent.shp")
    assert [is_map_file(tmp_path / name) for name in names] == [True, False, False, False]


def test_a_shapefile_that_is_cut_short_or_lacks_a_part_is_refused(tmp_path):
    PARK.to_file(path := tmp_path / "a.shp")
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="cut short"):
        layers_of(path)
    (tmp_path / "a.dbf").unlink()
    with pytest.raises(InputError, match=r"a\.dbf is missing"):
        layers_of(path)


def test_metres_are_converted_if_declared_and_refused_if_not():
    metres = PARK.geometry.to_crs(6677)
    assert in_degrees(metres, "a").total_bounds == pytest.approx(PARK.total_bounds)
    with pytest.raises(InputError, match="a: is not in degrees"):
        in_degrees(gpd.GeoSeries(list(metres)), "a")
