"""The positions of a user's table of points."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.errors import InputError


def degrees_of(points: pd.DataFrame) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Take the positions out of a table.

    Args:
        points: Rows of `lon, lat`, or a GeoDataFrame with a coordinate system.

    Returns:
        Longitudes and latitudes in WGS84.

    Raises:
        InputError: A position is missing or out of range.
    """
    if getattr(points, "crs", None) is not None:
        centres = points.geometry.representative_point().to_crs(4326)
        return centres.x.to_numpy(), centres.y.to_numpy()
    if not {"lon", "lat"} <= set(points.columns):
        raise InputError("transform needs columns lon and lat, or a GeoDataFrame with a CRS")
    lon, lat = (pd.to_numeric(points[name], errors="coerce").astype(float) for name in ("lon", "lat"))
    if not (lon.between(-180, 180) & lat.between(-90, 90)).all():
        raise InputError("transform needs lon within ±180 and lat within ±90 in every row; are they blank or swapped?")
    return lon.to_numpy(), lat.to_numpy()
