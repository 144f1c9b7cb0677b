"""A method's intermediate results for one person, which `plot_person` draws."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from commute.arrays import Array, owners, spans
from commute.methods.graph import Graph
from commute.methods.likelihood.method import Likelihood
from commute.methods.paper import Paper
from commute.people.places import HOME, WORK, group_towers
from commute.people.records import DAY_S, each_person
from commute.people.rhythm import places_of
from commute.people.status import Unroutable
from commute.people.trips import group_trips, trajectories
from commute.recovery.router import Router
from commute.recovery.tables import Recovery


def view_evidence(recovery: Recovery, records: pd.DataFrame) -> pd.DataFrame:
    """Work out what the `likelihood` method saw of one person.

    Args:
        recovery: The run.
        records: The person's stored records.

    Returns:
        `lon` and `lat` of the middle of each cell, and its expected records `resting`, `to_work` and `to_home`. If no
        trips were found, every record counts as resting.
    """
    router = Router(recovery.roads, recovery.towers, recovery.options, recovery.fit)
    assert isinstance(router.method, Likelihood)
    _, person = next(each_person(records.assign(user_id=""), router.tower_xy))
    counts = np.zeros((3, len(person.tower)))
    for commuter in router.commuters(records):
        with suppress(Unroutable):
            seen = router.method.model.sightings(*commuter)
            for origin, anchor in zip((HOME, WORK), seen.anchors, strict=True):
                counts[0, anchor.towers] += anchor.counts
                np.add.at(counts[1 + origin], seen.towers[seen.tower], seen.moving * (seen.origin[seen.trip] == origin))
    counts[0] = counts[0] if counts.any() else np.bincount(person.seen)
    columns = ["lon", "lat", "resting", "to_work", "to_home"]
    return pd.DataFrame(np.column_stack([recovery.roads.to_lonlat(person.xy), counts.T]), columns=columns)


@dataclass(frozen=True, eq=False)
class PaperView:
    """Parts that the person's records do not reach are empty."""

    towers: pd.DataFrame  # tower, lon, lat, records, group (its leader's tower), leader, role ("home", "work" or "")
    trips: pd.DataFrame  # day, time_s, tower, group: the records of each trip to work, ends included
    segments: pd.DataFrame  # segment, frequency, hour
    shortest: Array  # edges of `Roads.edges`


def view_paper(recovery: Recovery, records: pd.DataFrame) -> PaperView:
    """Return what the paper's method saw of one person. For the shortest path, no segment has a frequency.

    Args:
        recovery: The run.
        records: The person's stored records.
    """
    tower_xy = recovery.roads.to_metres(recovery.towers["lon"], recovery.towers["lat"])
    paper = Paper(recovery.roads, tower_xy, recovery.options.method == "paper", recovery.options.max_snap_m)
    _, person = next(each_person(records.assign(user_id=""), tower_xy))
    counts, leader = group_towers(person, recovery.options.cluster_radius_m)
    role, trips = np.full(len(counts), "", object), np.empty((0, 3), np.int64)
    segments = pd.DataFrame({"segment": [], "frequency": [], "hour": []})
    shortest: Array = np.empty(0, np.int32)
    with suppress(Unroutable):
        places = places_of(person, recovery.options)
        role[list(places.ends)] = "home", "work"
        trips = group_trips(person, places)
        trips = trips[trips[:, 2] == HOME]
        if paper.fuse:
            segments = _by_segment(paper.graph, *paper.fused(person, places, trips))
        shortest = pd.unique(_edges(paper.graph, paper.between(person, places, paper.graph.turns))[0])
    group, (rows, trip) = person.tower[leader], trajectories(trips)
    towers = recovery.towers.iloc[person.tower].rename_axis("tower").reset_index()
    towers = towers.assign(records=counts, group=group, leader=group == person.tower, role=role)
    passed = {"day": person.time_s[trips[trip, 1]] // DAY_S, "time_s": person.time_s[rows]}
    passed |= {"tower": person.tower[person.seen[rows]], "group": group[person.seen[rows]]}
    return PaperView(towers, pd.DataFrame(passed), segments.astype({"segment": np.int64}), shortest)


def _edges(graph: Graph, links: Array) -> tuple[Array, Array]:
    """The whole network's edges under these links, and the position in `links` of each."""
    whole = graph.on_whole
    parts, offsets = spans(whole.first[links], whole.last[links] - whole.first[links] + 1)
    return whole.edges[parts], owners(offsets)


def _by_segment(graph: Graph, frequency: Array, summed_hours: Array) -> pd.DataFrame:
    """Each segment's busiest link."""
    used = np.flatnonzero(frequency)
    turns = pd.DataFrame({"frequency": frequency[used], "hour": summed_hours[used]})
    links = turns.groupby(owners(graph.turns.offsets)[used]).sum()
    edges, row = _edges(graph, links.index.to_numpy())
    links = (
        links.assign(hour=links["hour"] / links["frequency"] % 24)
        .iloc[row]
        .assign(segment=graph.whole.edges.segment[edges])
    )
    busiest = links.sort_values("frequency", kind="stable").drop_duplicates("segment", keep="last")
    return busiest.sort_values("segment")[["segment", "frequency", "hour"]].reset_index(drop=True)
