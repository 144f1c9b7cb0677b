"""The paper's intermediate results for one person, which `plot_person` draws."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from commute.arrays import Array, owners
from commute.methods.graph import Graph
from commute.methods.paper import Paper
from commute.methods.route import Passes, on_edges
from commute.people.places import HOME, group_towers
from commute.people.records import DAY_S, each_person
from commute.people.rhythm import places_of
from commute.people.status import Unroutable
from commute.people.trips import group_trips, trajectories
from commute.recovery.tables import Recovery


@dataclass(frozen=True, eq=False)
class PersonView:
    """Parts that the person's records do not reach are empty."""

    towers: pd.DataFrame  # tower, lon, lat, records, group (its leader's tower), leader, role ("home", "work" or "")
    trips: pd.DataFrame  # day, time_s, tower, group: the records of each trip to work, ends included
    segments: pd.DataFrame  # segment, frequency, hour
    shortest: Array  # edges of `Roads.edges`


def view_person(recovery: Recovery, records: pd.DataFrame) -> PersonView:
    """From one person's stored records, whichever method found the routes."""
    tower_xy = recovery.roads.to_metres(recovery.towers["lon"], recovery.towers["lat"])
    paper = Paper(recovery.roads, tower_xy, True, recovery.options.max_snap_m)
    graph = paper.graph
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
        segments = _by_segment(graph, *paper.fused(person, places, trips))
        if len(links := paper.between(person, places, graph.turns)):
            shortest = on_edges(
                Passes(links.astype(np.int64), 0 * links.astype(np.int64), *np.ones((3, len(links)))), graph.on_whole
            )[0].link
    group, (rows, trip) = person.tower[leader], trajectories(trips)
    towers = recovery.towers.iloc[person.tower].rename_axis("tower").reset_index()
    towers = towers.assign(records=counts, group=group, leader=group == person.tower, role=role)
    passed = {"day": person.time_s[trips[trip, 1]] // DAY_S, "time_s": person.time_s[rows]}
    passed |= {"tower": person.tower[person.seen[rows]], "group": group[person.seen[rows]]}
    return PersonView(towers, pd.DataFrame(passed), segments.astype({"segment": np.int64}), shortest)


def _by_segment(graph: Graph, frequency: Array, summed_hours: Array) -> pd.DataFrame:
    """Each segment's busiest link."""
    used = np.flatnonzero(frequency)
    turns = pd.DataFrame({"frequency": frequency[used], "hour": summed_hours[used]})
    links = turns.groupby(owners(graph.turns.offsets)[used]).sum()
    links = links.assign(
        segment=graph.whole.edges.segment[graph.on_whole.edges[graph.on_whole.first[links.index]]],
        hour=links["hour"] / links["frequency"] % 24,
    )
    busiest = links.sort_values("frequency", kind="stable").drop_duplicates("segment", keep="last")
    return busiest.sort_values("segment")[["segment", "frequency", "hour"]].reset_index(drop=True)
