"""GeoJSON, written a few thousand features at a time. Arrow turns numbers into text many times faster than GDAL."""

import json
from collections.abc import Iterable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from hierembed.io.values import time_text

DECIMALS = 7  # of a degree: about 1 cm
FEATURES_AT_ONCE = 10_000

_to_json = json.JSONEncoder(ensure_ascii=False, default=str).encode


def write_geojson(batches: Iterable[gpd.GeoDataFrame], path: Path, simulated: bool | None = None) -> None:
    """Write WGS84 frames with the same columns as one feature collection, a feature a line.

    Args:
        batches: The frames. Only one is held in memory at a time.
        path: The file to write.
        simulated: Whether the data is simulated. If given, it is stored as a member of the collection itself.
    """
    label = "" if simulated is None else f'"simulated":{_to_json(simulated)},'
    with path.open("wb") as file:
        file.write(f'{{"type":"FeatureCollection",{label}"features":['.encode())
        separator = b"\n"
        for batch in batches:
            for first in range(0, len(batch), FEATURES_AT_ONCE):
                file.writelines([separator, _features(batch.iloc[first : first + FEATURES_AT_ONCE])])
                separator = b",\n"
        file.write(b"\n]}\n")


def _features(frame: gpd.GeoDataFrame) -> pa.Buffer:
    pieces = ['{"type":"Feature","properties":{']
    for number, (name, column) in enumerate(frame.drop(columns=frame.active_geometry_name).items()):
        pieces += [f"{',' * (number > 0)}{_to_json(str(name))}:", _values(column)]
    shapes = shapely.transform(frame.geometry.to_numpy(), lambda lon_lat: np.round(lon_lat, DECIMALS))
    pieces += ['},"geometry":', pa.array(shapely.to_geojson(shapes), pa.string()), "}"]
    lines = pc.binary_join_element_wise(*pieces, "", null_handling="replace", null_replacement="null")
    together = pa.ListArray.from_arrays([0, len(lines)], pa.chunked_array(lines).combine_chunks())
    return pc.binary_join(together, ",\n")[0].as_buffer()


def _values(column: pd.Series) -> pa.Array:
    """Each value as JSON, or null. JSON has no NaN or infinity."""
    values = time_text(column, "T") if column.dtype.kind == "M" else pa.array(column, from_pandas=True)
    if pa.types.is_floating(values.type):
        values = pc.if_else(pc.is_finite(values), values, None)
    if column.dtype.kind in "biuf":
        return values.cast(pa.string())
    return pa.array(map(_to_json, values.to_pylist()), pa.string())
