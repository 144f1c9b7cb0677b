"""The distinct antennas that records can be on, from the tower table or else from the records themselves."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.spatial import KDTree

from commute.arrays import Array, Flags
from commute.options import RecoverOptions
from commute.people.records import DAY_S
from commute.roads.network import Roads
from hierembed.io.errors import InputError
from hierembed.io.shards import Shards

EXACT, COARSE = 100_000, 400  # steps a degree: about 1 m, and about 250 m
LAT_KEYS, AZIMUTH_KEYS = 2**25, 2**9  # a site's key packs its longitude, latitude and azimuth into one integer
NEAR_ROADS_M = 5000.0
NETWORK_COLUMNS = ("mcc", "mnc", "radio")


@dataclass(frozen=True, eq=False)
class Sites:
    """Cells that stand in one place and face the same way are one site.

    The paper's method knows no antenna directions, so for it all cells of a mast are one site. Positions that differ
    from record to record are gathered on a coarse grid.
    """

    keys: Array  # rising
    steps: int
    options: RecoverOptions
    of_tower: Array | None = None  # the site of each row of the tower table, or -1 for a row that is left out
    beam_width: Array | None = None  # of each site, in degrees

    @classmethod
    def find(cls, shards: Shards, sample: pd.DataFrame, towers: pd.DataFrame | None, options: RecoverOptions) -> Self:
        """Return the sites of a run.

        Args:
            shards: All records.
            sample: Some people's records.
            towers: The tower table, or None if the records hold positions.
            options: The settings of the run.
        """
        if towers is None or "tower" not in sample:
            scattered = len(sample.drop_duplicates(["user_id", "lon", "lat"])) > len(sample) / 2
            steps = COARSE if scattered else EXACT
            keys = shards.map(partial(_distinct, steps=steps, options=options), threads=True)["sites"]["key"]
            return cls(np.unique(keys), steps, options)
        serving, of_tower = _in_service(shards, towers, options), np.full(len(towers), -1)
        keys, of_tower[serving] = np.unique(_keys(towers[serving], EXACT, options), return_inverse=True)
        widths = towers["beam_width"][serving].groupby(of_tower[serving]).mean() if "beam_width" in towers else None
        return cls(keys, EXACT, options, of_tower, None if widths is None else widths.to_numpy(float))

    def notes(self) -> list[str]:
        """What was made of the tower table, in sentences for the user."""
        notes = []
        if sectors := np.count_nonzero(self.keys % AZIMUTH_KEYS):
            notes.append(f"Used the antenna directions of {sectors:,} sectors.")
        if self.of_tower is not None and (unused := (self.of_tower < 0).sum()):
            notes.append(f"Left out {unused:,} cells of operators, radios or dates that the records never use.")
        return notes

    def to_frame(self) -> pd.DataFrame:
        """`lon` and `lat` of each site, with `azimuth` and `beam_width` if any site is a sector."""
        position, azimuth = np.divmod(self.keys, AZIMUTH_KEYS)
        lon, lat = np.divmod(position, LAT_KEYS)
        frame = pd.DataFrame({"lon": lon - 180 * self.steps, "lat": lat - 90 * self.steps}) / self.steps
        if azimuth.any():
            frame["azimuth"] = np.where(azimuth, azimuth - 1, np.nan)
            frame["beam_width"] = np.nan if self.beam_width is None else self.beam_width
        return frame

    def compact(self, records: pd.DataFrame) -> pd.DataFrame:
        """Put the period's records in the form that routing uses.

        Args:
            records: Cleaned records, as the shards hold them.

        Returns:
            `user_id`, `time_s` (local wall-clock seconds since 1970) and `tower` (a site).
        """
        records, time_s = _in_period(records, self.options)
        if self.of_tower is None:
            site = np.searchsorted(self.keys, _keys(records, self.steps, self.options))
        else:
            site = self.of_tower[records["tower"].to_numpy()]
        return pd.DataFrame(
            {"user_id": records["user_id"], "time_s": time_s, "tower": site.astype(np.int32)}, copy=False
        )


def _in_period(records: pd.DataFrame, options: RecoverOptions) -> tuple[pd.DataFrame, Array]:
    """The records from the first day to the last, and their local seconds since 1970."""
    time_s = records["timestamp"].dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64)
    if not (options.start or options.end):
        return records, time_s
    day = (time_s // DAY_S).astype("datetime64[D]")
    kept = (day >= np.datetime64(options.start or "0001-01-01")) & (day <= np.datetime64(options.end or "9999-12-31"))
    return records[kept], time_s[kept]


def _keys(points: pd.DataFrame, steps: int, options: RecoverOptions) -> Array:
    lon, lat = (np.rint(points[name].to_numpy() * steps).astype(np.int64) for name in ("lon", "lat"))
    keys = ((lon + 180 * steps) * LAT_KEYS + lat + 90 * steps) * AZIMUTH_KEYS
    if "azimuth" in points and steps == EXACT and options.method == "likelihood":
        keys += np.nan_to_num(np.rint(points["azimuth"].to_numpy(float)) % 360 + 1).astype(np.int64)
    return np.asarray(keys)


def _distinct(records: pd.DataFrame, steps: int, options: RecoverOptions) -> dict[str, pd.DataFrame]:
    return {"sites": pd.DataFrame({"key": pd.unique(_keys(records, steps, options))})}


def _in_service(shards: Shards, towers: pd.DataFrame, options: RecoverOptions) -> Flags:
    """The rows of the tower table that could have served these records.

    A public table lists every operator and radio. A cell that these phones cannot use would seem to take records
    from its neighbours, and routes would avoid it.
    """
    networks = [name for name in NETWORK_COLUMNS if name in towers and towers[name].nunique(dropna=False) > 1]
    serving = np.ones(len(towers), bool)
    if not networks and "valid_from" not in towers and "valid_to" not in towers:
        return serving
    used = shards.map(partial(_used, options=options), threads=True)["used"]
    if used.empty:
        return serving
    if networks:
        network = towers.groupby(networks, dropna=False, observed=True).ngroup().to_numpy()
        serving &= np.isin(network, network[used["tower"]])
    if "valid_from" in towers:
        serving &= ~(towers["valid_from"] > pd.Timestamp(used["max"].max(), unit="s")).to_numpy()
    if "valid_to" in towers:
        serving &= ~(towers["valid_to"] < pd.Timestamp(used["min"].min(), unit="s")).to_numpy()
    serving[used["tower"]] = True
    return serving


def _used(records: pd.DataFrame, options: RecoverOptions) -> dict[str, pd.DataFrame]:
    records, time_s = _in_period(records, options)
    times = pd.Series(time_s).groupby(records["tower"].to_numpy()).agg(["min", "max"])
    return {"used": times.rename_axis("tower").reset_index()}


def check_near_roads(lon: ArrayLike, lat: ArrayLike, roads: Roads) -> None:
    """Refuse tower positions that have nothing to do with these roads.

    Args:
        lon: The towers' longitudes.
        lat: Their latitudes.
        roads: The road network.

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
