import geopandas as gpd
import numpy as np
import pytest
import shapely

from hierembed.data.map_features import read_map_features, split_features
from hierembed.io.errors import InputError


def test_files_are_told_from_columns_by_their_suffix():
    names = ["category", "price.usd", "shops.CSV", "maps/buildings.gpkg", "category"]
    assert split_features(names) == (("category", "price.usd"), ("shops.CSV", "maps/buildings.gpkg"))


@pytest.mark.parametrize("suffix", [".gpkg", ".parquet"])
def test_points_and_polygons_are_classed(tmp_path, suffix, caplog):
    shapes = [shapely.box(500_000, 0, 500_010, 10), shapely.box(500_000, 0, 500_050, 50), None]
    buildings = gpd.GeoDataFrame({"Building": ["house", None, "ghost"]}, geometry=shapes, crs=32631)
    (buildings.to_parquet if suffix == ".parquet" else buildings.to_file)(tmp_path / f"buildings{suffix}")
    (tmp_path / "shops.csv").write_text("Latitude;Longitude;category\n0,0001;3,0;bar\n;;gym\n")
    features = read_map_features([tmp_path / f"buildings{suffix}", tmp_path / "shops.csv"])
    expected = {"polygon": 2, "point": 1, "polygon over 60 m2": 1, "polygon over 1000 m2": 1, "house": 1, "bar": 1}
    assert features.classes.value_counts().to_dict() == expected
    assert np.linalg.norm(features.xyz_km - features.xyz_km[0], axis=1).max() < 0.05
    assert caplog.text.count("1 rows have no usable position") == 2


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("absent.csv", None, "no file"),
        ("swapped.csv", "lon,lat\n35,139\n", "swapped"),
        ("nowhere.csv", "category\nbar\n", "lon"),
        ("broken.geojson", "{", "cannot be read"),
        ("empty.geojson", '{"type": "FeatureCollection", "features": []}', "nothing"),
    ],
)
def test_a_bad_file_is_named(tmp_path, name, text, message):
    if text:
        (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message) as error:
        read_map_features([tmp_path / name])
    assert name in str(error.value)


def test_every_layer_of_a_file_is_read(tmp_path):
    layers = {"shops": ("amenity", "bar", shapely.Point(3, 0)), "houses": ("building", "hut", shapely.box(3, 0, 4, 1))}
    for layer, (column, value, shape) in layers.items():
        gpd.GeoDataFrame({column: [value]}, geometry=[shape], crs=4326).to_file(tmp_path / "town.gpkg", layer=layer)
    assert {"bar", "hut"} <= set(read_map_features([tmp_path / "town.gpkg"]).classes)
