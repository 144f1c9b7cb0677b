"""Places with their shapes, clusters and embeddings, for a GIS."""

from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import pandas as pd

from hierembed.explore.areas import merge_rare_places
from hierembed.explore.options import ExportOptions
from hierembed.io import output_kinds
from hierembed.io.outputs import check_table_path, write_table
from hierembed.places.atlas import Atlas


def export_places(
    atlas: Atlas, path: str | Path | None = None, options: ExportOptions | None = None
) -> gpd.GeoDataFrame:
    """Give a row for each place, or for each region into which rare places were merged.

    Args:
        atlas: The run's places and embeddings.
        path: If given, a .parquet, .gpkg, .geojson or .csv file to write. All but the first spread `embedding` over
            the columns `e0, e1, ...`.
        options: Which places count as rare, and how many clusters to find.

    Returns:
        `place_id, size_m, lon, lat, places, visits, visitors, cluster, simulated, embedding, geometry`, in WGS84.
        Regions come first, so that they are drawn under the places inside them. `attrs["summary"]` says how many
        places were merged.

    Raises:
        InputError: The file's format is unknown, or writing it would displace something other than an export.
    """
    suffix = None if path is None else check_table_path(path)
    areas = merge_rare_places(atlas, options or ExportOptions())
    table = areas.table.assign(simulated=atlas.simulated)
    shapes = gpd.GeoSeries(areas.outlines, crs=4326)
    places = gpd.GeoDataFrame(table.assign(embedding=list(areas.vectors)), geometry=shapes)
    if path is not None:
        spread = table.join(pd.DataFrame(areas.vectors, copy=False).add_prefix("e"))
        kind = replace(output_kinds.EXPORT, personal=areas.min_visitors == 1)
        write_table(places if suffix == ".parquet" else gpd.GeoDataFrame(spread, geometry=shapes), path, kind)
    places.attrs["summary"] = areas.summary()
    return places
