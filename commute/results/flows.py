"""People on each directed road segment, overall and by mode and hour."""

from collections.abc import Iterator
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Array, Floats, Ints
from commute.options import MIN_PEOPLE
from commute.recovery.tables import Recovery
from commute.results.folder import Results
from commute.results.junctions import Links
from commute.results.options import TRIPS, PublishOptions
from commute.results.parallel_roads import has_parallel
from commute.results.privacy import how_much_hidden
from commute.results.tally import Tally, Travellers
from commute.roads.network import Roads
from hierembed.io.errors import InputError

AMBIGUOUS = 0.3  # the mean chance, among a road's people, that they take another one within 50 m instead


def count_flows(
    recovery: Recovery | Results, trip: str = "to_work", min_people: int = MIN_PEOPLE, mode: str | None = None
) -> gpd.GeoDataFrame:
    """Count the people whose usual route takes each road segment in each direction, under the privacy rule.

    Where the records leave a person's route in doubt, they count on each road with the chance that they take it.

    Args:
        recovery: The routes, in memory or in a folder.
        trip: `to_work` or `to_home`.
        min_people: Smaller counts are hidden.
        mode: Counts only the people who commute this way.

    Returns:
        The rows and columns of `flows.geojson`. `attrs["hidden"]` says what share of the distance travelled is hidden.

    Raises:
        InputError: If an option is impossible.
    """
    if trip not in TRIPS:
        raise InputError(f"unknown trip {trip!r}; use one of {', '.join(TRIPS)}")
    counter = RoadCounter(recovery.roads, Travellers.of(recovery.people), trip)
    for first_person, batch in numbered_batches(recovery):
        counter.add(batch, first_person)
    return counter.flows(PublishOptions(min_people, mode=mode))


def edges_of(flows: pd.DataFrame, roads: Roads) -> Ints:
    """Return the edge of `roads` that each row of published `flows` lies on."""
    return np.asarray(roads.edges.of_segment[flows["segment_id"].to_numpy(int), 1 - flows["forward"].to_numpy(int)])


def numbered_batches(recovery: Recovery | Results) -> Iterator[tuple[int, Recovery]]:
    """Yield each batch with its first person's row among everybody."""
    first_person = 0
    for batch in recovery.batches():
        yield first_person, batch
        first_person += len(batch.people)


class Passes(NamedTuple):
    """One entry for each person and each edge that they may use."""

    person: Ints
    edge: Ints
    hour: Array  # of their first pass
    use: Floats  # the chance that they use it
    beside: Floats  # the chance that they use a road beside it; NaN if the edge is not on their reported route

    @classmethod
    def of(cls, batch: Recovery, trip: str) -> "Passes":
        tables = [table for table in (batch.route_edges, batch.alternatives) if len(table)] or [batch.route_edges]
        of_trip = (batch.routes["kind"] == trip).to_numpy()
        passes = pd.concat([table[of_trip[table["route"].to_numpy(int)]] for table in tables])
        route, edge = (passes[name].to_numpy(np.int64) for name in ("route", "edge"))
        first = np.unique(route << 32 | edge, return_index=True)[1]
        hour, use, near = passes.reindex(columns=["hour", "use", "confidence"]).to_numpy(float)[first].T
        use = np.nan_to_num(use, nan=1.0).clip(0, 1)
        return cls(batch.routes["person"].to_numpy()[route[first]], edge[first], hour, use, (near - use).clip(0))


class RoadCounter:
    """Adds up one trip's routes, batch by batch.

    Args:
        roads: The whole network.
        travellers: Everybody who may be counted.
        trip: `to_work` or `to_home`.
    """

    def __init__(self, roads: Roads, travellers: Travellers, trip: str) -> None:
        self.roads, self.trip = roads, trip
        links = Links(roads.edges.source, roads.edges.target, roads.edges.length_m, roads.allowed("motor"))
        self.tally = Tally(len(roads.edges), travellers, links)
        self._routed, self._beside = np.zeros((2, len(roads.edges)))
        self._travelled_m = np.zeros(len(travellers.mode))

    def add(self, batch: Recovery, first_person: int) -> Passes:
        """Count a batch, and return its passes with people numbered among everybody."""
        passes = Passes.of(batch, self.trip)
        passes = passes._replace(person=passes.person + first_person)
        person, edge, hour, use, beside = passes
        self.tally.add(person, edge, hour, use)
        self._routed += np.bincount(edge, ~np.isnan(beside), len(self._routed))
        self._beside += np.bincount(edge, np.nan_to_num(beside), len(self._routed))
        self._travelled_m += np.bincount(person, use * self.roads.edges.length_m[edge], len(self._travelled_m))
        return passes

    def flows(self, options: PublishOptions) -> gpd.GeoDataFrame:
        """Return the published flows."""
        counts = self.tally.publish(options)
        flows, length_m = self.described(counts), self.roads.edges.length_m[counts.index]
        hours = counts.filter(regex=r"people_\d").to_numpy(float, na_value=0)
        flows.attrs["hidden"] = {
            "overall": {"shown": len(flows), "hidden_share": self._hidden_share(counts.index, options)},
            "by_hour": how_much_hidden(hours * length_m[:, None], counts["people"] @ length_m),
        }
        return flows

    def _hidden_share(self, shown: "pd.Index[int]", options: PublishOptions) -> float | None:
        """The share of the distance travelled that is hidden; None unless it is surely that of enough people."""
        if not len(shown):
            return 1.0
        person_m = self.tally.people * self.roads.edges.length_m
        hidden_m = np.delete(person_m, shown).sum()
        if options.mode or hidden_m <= np.sort(self._travelled_m)[::-1][: options.min_people - 1].sum():
            return None
        return round(float(hidden_m / person_m.sum()), 2)

    def described(self, counts: pd.DataFrame) -> gpd.GeoDataFrame:
        """Turn columns that are indexed by edge into named lines, drawn in the direction of travel."""
        roads, edges = self.roads, counts.index.to_numpy(np.int64)
        segment, forward = roads.edges.segment[edges], roads.edges.forward[edges]
        described = pd.DataFrame(
            {
                "segment_id": segment,
                "forward": forward,
                "source_ids": pd.array(roads.source_ids(segment), "string"),
                "name": pd.array(roads.names(segment), "string"),
                "highway": pd.array(roads.class_names, "string")[roads.road_class[segment]],
            }
        ).join(counts.reset_index(drop=True))
        # The model leans to the faster of two parallel roads, so its own doubt is not enough to find them.
        ambiguous = has_parallel(roads, edges) | (self._beside[edges] > AMBIGUOUS * self._routed[edges])
        described.insert(described.columns.get_loc("uncertainty") + 1, "ambiguous", ambiguous)
        return gpd.GeoDataFrame(described, geometry=roads.lonlat_lines(roads.segment_lines(segment, forward)), crs=4326)
