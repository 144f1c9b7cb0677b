import json

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import shapely
from hypothesis import given
from hypothesis import strategies as st

from hierembed.io import geojson


def written(path, *batches, **options):
    geojson.write_geojson(batches, path, **options)
    return json.loads(path.read_bytes(), parse_constant=lambda name: f"{name} is not JSON")


@given(st.text().filter(lambda name: name != "geometry"), st.lists(st.tuples(st.text(), st.floats()), min_size=1))
def test_any_text_and_number_come_back(tmp_path_factory, name, rows):
    texts, numbers = zip(*rows, strict=True)
    frame = gpd.GeoDataFrame({name: texts, f"{name}2": numbers}, geometry=[None] * len(rows))
    features = written(tmp_path_factory.mktemp("json") / "a.geojson", frame)["features"]
    assert [feature["properties"][name] for feature in features] == list(texts)
    found = [feature["properties"][f"{name}2"] for feature in features]
    np.testing.assert_equal(np.array(found, float), np.where(np.isfinite(numbers), numbers, np.nan))


def test_every_kind_of_column_in_any_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(geojson, "FEATURES_AT_ONCE", 2)
    columns = {
        "id": pd.array([2**63 - 1, None, 3], "Int64"),
        "chunked": pd.arrays.ArrowExtensionArray(pa.chunked_array([[1], [2, 3]])),
        "short": np.float32([0.1, 1e-9, np.nan]),
        "flag": [True, False, True],
        "kind": pd.Categorical(["家", None, "家"]),
        "at": pd.to_datetime(["2024-03-04 08:00", None, None]).tz_localize("Asia/Tokyo"),
    }
    frame = gpd.GeoDataFrame(columns, geometry=[shapely.Point(1 / 3, 2), None, shapely.box(0, 0, 1, 1)])
    collection = written(tmp_path / "a.geojson", frame[:0], frame, frame[["geometry"]][:1], simulated=True)
    assert [list(feature["properties"].values()) for feature in collection["features"]] == [
        [2**63 - 1, 1, 0.1, True, "家", "2024-03-04T08:00:00+09:00"],
        [None, 2, 1e-9, False, None, None],
        [3, 3, None, True, "家", None],
        [],
    ]
    assert collection["features"][0]["geometry"] == {"type": "Point", "coordinates": [0.3333333, 2]}
    assert collection["features"][1]["geometry"] is None
    assert collection["simulated"] is True
    assert written(tmp_path / "a.geojson") == {"type": "FeatureCollection", "features": []}
