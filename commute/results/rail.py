"""Rail riders by line and station. Their rides are no part of the road flows."""

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Ints
from commute.recovery.tables import Recovery
from commute.results.junctions import Links
from commute.results.options import MODES, PublishOptions
from commute.results.privacy import split
from commute.results.tally import Tally, Travellers, with_gaps
from commute.transit.network import ENDS, Transit


class RailCounter:
    """Adds up one trip's rides, batch by batch. A hop is one line's stretch between neighbouring stations.

    Args:
        transit: The rail network.
        travellers: Everybody who may be counted.
        trip: `to_work` or `to_home`.
    """

    def __init__(self, transit: Transit, travellers: Travellers, trip: str) -> None:
        self.trip, self.hops, self.places = trip, transit.hops, transit.stations
        self._ends = self.hops[ENDS].to_numpy(np.int64)
        line = pd.factorize(self.hops["line"])[0]
        source, target = pd.factorize((self._ends + line[:, None] * len(self.places)).ravel())[0].reshape(-1, 2).T
        links = Links(source, target, length_m=np.zeros(len(line)), open_to_all=np.zeros(len(line), bool))
        self._tally = Tally(len(self.hops), travellers, links)
        self._on_and_off = np.zeros((2, len(self.places)))

    def add(self, batch: Recovery, first_person: int) -> None:
        """Count a batch."""
        rides = batch.rides[(batch.routes["kind"] == self.trip).to_numpy()[batch.rides["route"].to_numpy()]]
        for end, keep in enumerate(("first", "last")):
            hop = rides.drop_duplicates("route", keep=keep)["hop"].to_numpy()
            self._on_and_off[end] += np.bincount(self._ends[hop, end], minlength=len(self.places))
        rides = rides.drop_duplicates(["route", "hop"])
        person = batch.routes["person"].to_numpy()[rides["route"].to_numpy()] + first_person
        self._tally.add(person, rides["hop"].to_numpy(), rides["hour"].to_numpy(), np.ones(len(rides)))

    def flows(self, options: PublishOptions) -> gpd.GeoDataFrame:
        """Return the published hops."""
        counts = self._tally.publish(options).drop(columns="people_rail", errors="ignore")
        hops, names = self.hops.iloc[counts.index], self.places["name"].to_numpy(object)[self._ends[counts.index]]
        described = {"line": hops["line"].to_numpy(object), "from_station": names[:, 0], "to_station": names[:, 1]}
        table = pd.DataFrame(described, dtype="string").join(counts.reset_index(drop=True))
        return gpd.GeoDataFrame(table, geometry=hops["geometry"].to_numpy(), crs=4326)

    def stations(self, by_mode: Ints, options: PublishOptions) -> gpd.GeoDataFrame:
        """Return where rides start and end, as parts of the published number of riders."""
        riders = by_mode[MODES.index("rail")] * (options.mode in (None, "rail"))
        on, off = split([riders] * 2, self._on_and_off, options.min_people)
        names = self.places["name"].astype("string").array
        table = pd.DataFrame({"station": names, "boardings": with_gaps(on), "alightings": with_gaps(off)})
        points = gpd.points_from_xy(self.places["lon"], self.places["lat"])
        return gpd.GeoDataFrame(table, geometry=points, crs=4326)[on + off > 0].reset_index(drop=True)
