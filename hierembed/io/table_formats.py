"""A data frame in each format that results can take. GeoPandas is imported only for the map formats."""

import csv
import gzip
import io
import re
from collections.abc import Callable
from functools import partial
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from hierembed.io.values import FORMULA, time_text


def _write_parquet(frame: pd.DataFrame, path: Path) -> None:
    """Looking for repeats among measurements, vectors and shapes would take most of the time."""
    repeating = [str(name) for name, column in frame.items() if column.dtype.kind != "f" and column.dtype != object]
    frame.to_parquet(path, index=False, use_dictionary=repeating)


def _write_text(frame: pd.DataFrame, path: Path, separator: str = ",", *, gzipped: bool = False) -> None:
    """Text is in quotes only if some of it needs them, and gets an apostrophe if a spreadsheet would run it."""
    columns = [_cells(column) for _, column in frame.items()]
    texts = (column for column in columns if pa.types.is_large_string(column.type))
    quoted = any(pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py() for text in texts)
    style = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style="needed" if quoted else "none"
    )
    header = io.StringIO()
    names = [re.sub(f"^(?={FORMULA})", "'", str(name)) for name in frame.columns]
    csv.writer(header, delimiter=separator, lineterminator="\n").writerow(names)
    with gzip.GzipFile(path, "wb", compresslevel=3, mtime=0) if gzipped else path.open("wb") as file:
        file.write(header.getvalue().encode())
        pyarrow.csv.write_csv(pa.table(columns, names=names), file, style)


def _cells(column: pd.Series) -> pa.Array:
    if column.dtype.kind in "biuf":
        return pa.array(column, from_pandas=True)
    if column.dtype.kind == "M":
        return time_text(column, " ")
    text = pa.array(column.astype("string"), pa.large_string())
    return pc.replace_substring_regex(text, f"^({FORMULA})", r"'\1")


def _write_geojson(frame: pd.DataFrame, path: Path) -> None:
    from hierembed.io.geojson import write_geojson

    write_geojson([_with_geometry(frame)], path)


def _write_geopackage(frame: pd.DataFrame, path: Path) -> None:
    from pyogrio.errors import DataLayerError, DataSourceError

    in_utc = {name: times.dt.tz_convert("UTC") for name, times in frame.select_dtypes("datetimetz").items()}
    if frame.empty:  # Arrow could not tell the type of an empty column of objects
        frame = frame.astype({name: "string" for name, column in frame.items() if column.dtype == object})
    try:  # its standard allows no other zone
        _with_geometry(frame).assign(**in_utc).to_file(path, driver="GPKG", index=False, use_arrow=True)
    except (DataLayerError, DataSourceError) as error:
        raise OSError(f"{path.name}: could not be written; is the disk full? ({error})") from error


def _with_geometry(frame: pd.DataFrame) -> pd.DataFrame:
    import geopandas as gpd

    if isinstance(frame, gpd.GeoDataFrame):
        return frame
    return gpd.GeoDataFrame(frame, geometry=gpd.points_from_xy(frame["lon"], frame["lat"]), crs=4326)


WRITERS: dict[str, Callable[[pd.DataFrame, Path], None]] = {
    ".parquet": _write_parquet,
    ".csv": _write_text,
    ".csv.gz": partial(_write_text, gzipped=True),
    ".tsv": partial(_write_text, separator="\t"),
    ".geojson": _write_geojson,
    ".gpkg": _write_geopackage,
}
