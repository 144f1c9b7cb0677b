"""A rail network: stations, and the hops that trains make between them."""

from dataclasses import dataclass, replace
from typing import Any, Self

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from commute.arrays import Flags, Ints
from commute.features import from_datum, with_ends
from hierembed.io.coordinates import EARTH_RADIUS_M, to_wgs84, unit_vectors

SAME_NAME_M = 250  # stops of one name this near each other are one station
ANY_NAME_M = 30  # and this near, whatever their names

ENDS = ["from_station", "to_station"]
STATIONS = {"name": "str", "lon": "float64", "lat": "float64"}
TRANSFERS = {"from_station": "int64", "to_station": "int64", "time_s": "float64"}
HOPS = {"line": "str", **TRANSFERS, "wait_s": "float64"}


@dataclass(frozen=True, eq=False)
class Transit:
    """A rail network, as `commute.read_transit` returns it.

    A *hop* is a train's run from one station to the next at which it stops. Each line has its own hops, one for each
    direction. Stations are referred to by their row in `stations`, and positions are in WGS84.

    Attributes:
        stations: `name`, `lon` and `lat`. The platforms of a station are one row.
        hops: `line` (its name), `from_station`, `to_station`, `time_s` (the run and one stop), `wait_s` (the usual wait
            for this train at the busiest time of day) and `geometry`, a line from the one station to the other.
        transfers: `from_station`, `to_station` and `time_s` of the changes that a feed states.
    """

    stations: pd.DataFrame
    hops: gpd.GeoDataFrame
    transfers: pd.DataFrame

    def __repr__(self) -> str:
        return f"Transit({self.summary()})"

    def summary(self) -> str:
        """Say how many lines and stations there are."""
        lines = self.hops["line"].nunique()
        return f"{lines:,} line{'s' * (lines != 1)}, {len(self.stations):,} stations"

    def to_frame(self) -> gpd.GeoDataFrame:
        """Give the network as one table, to draw or to save as a map file.

        Returns:
            A WGS84 line for each hop, with the name of its `line`, and then a point for each station, with its `name`
            and under `line` those that call there, joined by `;`.
        """
        calls = self.hops[["line", *ENDS]].melt("line").sort_values("line").drop_duplicates(["line", "value"])
        calling = calls.groupby("value")["line"].agg(";".join)
        points = gpd.points_from_xy(self.stations["lon"], self.stations["lat"], crs=4326)
        stations = gpd.GeoDataFrame(self.stations[["name"]].assign(line=calling), geometry=points)
        return pd.concat([self.hops[["line", "geometry"]], stations], ignore_index=True)

    def around(self, stations: Flags | None = None) -> Self:
        """Cut the network down to the hops that start or end at some stations, and the stations that those serve.

        Args:
            stations: A flag for each station. By default all are flagged, so that only those without a hop go.

        Returns:
            The smaller network, with its stations numbered afresh.
        """
        ends = np.column_stack([self.hops[end] for end in ENDS])
        kept = np.ones(len(ends), bool) if stations is None else stations[ends].any(axis=1)
        if len(used := np.unique(ends[kept])) == len(self.stations) and kept.all():
            return self
        number = np.full(len(self.stations), -1)
        number[used] = np.arange(len(used))
        served = self.stations.iloc[used].reset_index(drop=True)
        return type(self)(served, _renumbered(self.hops[kept], number), _renumbered(self.transfers, number))

    def from_datum(self, datum: str | None) -> Self:
        """Move the network to WGS84.

        Args:
            datum: The datum that its coordinates are really on, such as `gcj02`. With None nothing moves.

        Returns:
            The moved network.
        """
        if datum is None:
            return self
        lon, lat = to_wgs84(self.stations["lon"], self.stations["lat"], datum)
        return replace(self, stations=self.stations.assign(lon=lon, lat=lat), hops=from_datum(self.hops, datum))

    def to_dict(self) -> dict[str, Any]:
        """The network as plain lists, which JSON can hold."""
        lines = shapely.to_wkb(self.hops.geometry.to_numpy(), hex=True).tolist()
        hops = self.hops[list(HOPS)].to_dict("list") | {"geometry": lines}
        return {"stations": self.stations.to_dict("list"), "hops": hops, "transfers": self.transfers.to_dict("list")}

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Build a network again from plain lists.

        Args:
            stored: What `to_dict` returned.

        Returns:
            The network.
        """
        hops = stored["hops"] | {"geometry": shapely.from_wkb(stored["hops"]["geometry"])}
        return cls.of(stored["stations"], hops, stored["transfers"])

    @classmethod
    def of(cls, stations: Any = (), hops: Any = (), transfers: Any = ()) -> Self:
        """Build a network from tables, each given as anything that makes a DataFrame. With none, it is empty.

        Args:
            stations: The rows of `stations`.
            hops: The rows of `hops`.
            transfers: The rows of `transfers`.

        Returns:
            The network.
        """
        hops = pd.DataFrame(hops, columns=[*HOPS, "geometry"]).astype(HOPS).reset_index(drop=True)
        return cls(
            pd.DataFrame(stations, columns=list(STATIONS)).astype(STATIONS).reset_index(drop=True),
            gpd.GeoDataFrame(hops[list(HOPS)], geometry=hops["geometry"].to_numpy(object), crs=4326),
            pd.DataFrame(transfers, columns=list(TRANSFERS)).astype(TRANSFERS).reset_index(drop=True),
        )


def combined(networks: list[Transit]) -> Transit:
    """Join networks into one, in which stops at the same place become one station.

    Args:
        networks: The networks. Their order does not matter.

    Returns:
        The network. Of hops that several have, the one with the shortest wait is kept.
    """
    if not (networks := [each.around() for each in networks if len(each.hops)]):
        return Transit.of()
    stops = pd.concat([each.stations for each in networks], ignore_index=True)
    number = same_station(stops)
    stations = stops.groupby(number).agg({"name": "max", "lon": "mean", "lat": "mean"}).round(7)
    numbers = np.split(number, np.cumsum([len(each.stations) for each in networks]))
    hops = pd.concat([_renumbered(each.hops, own) for each, own in zip(networks, numbers, strict=False)])
    hops = hops[hops["from_station"] != hops["to_station"]]
    hops = hops.sort_values(["line", *ENDS, "wait_s", "time_s"]).drop_duplicates(["line", *ENDS])
    ends = stations[["lon", "lat"]].to_numpy()[hops[ENDS].to_numpy()]
    lines = with_ends(shapely.transform(hops.geometry.to_numpy(), lambda lonlat: lonlat.round(7)), ends)
    transfers = pd.concat([_renumbered(each.transfers, own) for each, own in zip(networks, numbers, strict=False)])
    transfers = transfers.groupby(ENDS, as_index=False).median()
    return Transit.of(stations, hops.assign(geometry=lines), transfers).around()


def same_station(stops: pd.DataFrame) -> Ints:
    """A station number for each stop with `name`, `lon` and `lat`. Stations are numbered from west to east."""
    xyz = unit_vectors(stops["lon"], stops["lat"]) * EARTH_RADIUS_M
    one, other = KDTree(xyz).query_pairs(SAME_NAME_M, output_type="ndarray").T
    name = stops["name"].str.casefold().to_numpy()
    same = ((name[one] == name[other]) & (name[one] != "")) | (
        np.linalg.norm(xyz[one] - xyz[other], axis=1) < ANY_NAME_M
    )
    graph = coo_array((np.ones(same.sum()), (one[same], other[same])), (len(stops), len(stops)))
    label = connected_components(graph, directed=False)[1]
    centres = stops[["lon", "lat"]].groupby(label).mean().round(7)
    return np.asarray(np.argsort(np.lexsort((centres["lat"], centres["lon"])))[label])


def _renumbered(table: Any, number: Ints) -> Any:
    """The rows with new station numbers, less those with a station whose number is -1."""
    start, end = (number[table[column].to_numpy()] for column in ENDS)
    return table.assign(from_station=start, to_station=end)[(start >= 0) & (end >= 0)].reset_index(drop=True)
