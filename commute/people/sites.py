"""The distinct positions of towers, from the tower table or else from the records themselves."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from commute.arrays import Array
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.io.shards import Shards

EXACT, COARSE = 100_000, 400  # steps a degree: about 1 m, and about 250 m
NEAR_ROADS_M = 5000.0


@dataclass(frozen=True, eq=False)
class Sites:
    """Cells on one mast are one site. Positions that differ from record to record are gathered on a coarse grid."""

    keys: Array  # rising
    steps: int
    of_tower: Array | None = None  # the site of each row of the tower table

    @classmethod
    def find(cls, shards: Shards, sample: pd.DataFrame, towers: pd.DataFrame | None) -> Self:
        if towers is not None and "tower" in sample:
            keys, of_tower = np.unique(_keys(towers, EXACT), return_inverse=True)
            return cls(keys, EXACT, of_tower)
        scattered = len(sample.drop_duplicates(["user_id", "lon", "lat"])) > len(sample) / 2
        steps = COARSE if scattered else EXACT
        return cls(np.unique(shards.map(partial(_distinct, steps=steps), threads=True)["sites"]["key"]), steps)

    def to_frame(self) -> pd.DataFrame:
        lon, lat = np.divmod(self.keys, 2**32)
        return pd.DataFrame({"lon": (lon - 180 * self.steps) / self.steps, "lat": (lat - 90 * self.steps) / self.steps})

    def compact(self, records: pd.DataFrame) -> pd.DataFrame:
        """`user_id`, `time_s` (local wall-clock seconds since 1970) and `tower` (a site), from read records."""
        if self.of_tower is None:
            site = np.searchsorted(self.keys, _keys(records, self.steps))
        else:
            site = self.of_tower[records["tower"].to_numpy()]
        time_s = records["timestamp"].dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
        return pd.DataFrame(
            {"user_id": records["user_id"], "time_s": time_s, "tower": site.astype(np.int32)}, copy=False
        )


def _keys(points: pd.DataFrame, steps: int) -> Array:
    lon, lat = (np.rint(points[name].to_numpy() * steps).astype(np.int64) for name in ("lon", "lat"))
    return np.asarray((lon + 180 * steps) * 2**32 + lat + 90 * steps)


def _distinct(records: pd.DataFrame, steps: int) -> dict[str, pd.DataFrame]:
    return {"sites": pd.DataFrame({"key": pd.unique(_keys(records, steps))})}


def check_near_roads(lon: ArrayLike, lat: ArrayLike, roads: Roads) -> None:
    """Refuse tower positions that have nothing to do with these roads.

    Raises:
        InputError: if none is within 5 km of a junction, or far more are with latitude and longitude exchanged.
    """
    junctions = KDTree(roads.junction_xy)
    near, swapped = (
        np.isfinite(junctions.query(roads.to_metres(*pair), distance_upper_bound=NEAR_ROADS_M)[0]).sum()
        for pair in ((lon, lat), (lat, lon))
    )
    if swapped > 10 * near:
        raise InputError("the towers lie on the roads only with latitude and longitude swapped; exchange those columns")
    if not near:
        raise InputError("no tower is within 5 km of the roads; give roads of the same area, and check their CRS")
