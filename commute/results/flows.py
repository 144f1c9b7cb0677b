"""People per directed segment, overall and by hour."""

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Ints
from commute.options import MIN_PEOPLE
from commute.recovery.tables import Recovery
from commute.results.privacy import hidden_summary, published
from commute.roads.network import Roads
from hierembed.io.errors import InputError

TRIPS = ("to_work", "to_home")
HOURS = 24


def count_flows(recovery: Recovery, trip: str = "to_work", min_people: int = MIN_PEOPLE) -> gpd.GeoDataFrame:
    """The directed segments on the usual route of at least `min_people` people, drawn in the direction of travel.

    `people` counts each person once. `people_07` counts those who usually pass from 07:00 to 07:59; it is empty where
    hidden, and there is no column for an hour that is hidden everywhere. `attrs["hidden"]` says how much was hidden,
    with shares of person-kilometres.
    """
    if trip not in TRIPS:
        raise InputError(f"unknown trip {trip!r}; use one of {', '.join(TRIPS)}")
    edge, hour = _passes(recovery, trip)
    used, edge, people = np.unique(edge, return_inverse=True, return_counts=True)
    timed = hour >= 0
    hourly = np.bincount(edge[timed] * HOURS + hour[timed], minlength=len(used) * HOURS).reshape(-1, HOURS)
    shown, length_m = people >= min_people, recovery.roads.edges.length_m[used]
    counts = {"people": published(people[shown], min_people)}
    for at, column in enumerate(published(hourly[shown], min_people).T):
        if column.any():
            counts[f"people_{at:02d}"] = pd.arrays.IntegerArray(column, column == 0)
    flows = _directed_segments(recovery.roads, used[shown], pd.DataFrame(counts))
    flows.attrs["hidden"] = {
        "overall": hidden_summary(people, min_people, length_m),
        "by_hour": hidden_summary(hourly, min_people, length_m[:, None]),
    }
    return flows


def _passes(recovery: Recovery, trip: str) -> tuple[Ints, Ints]:
    """The edge and whole hour (-1 if unknown) of each person's first pass along each edge."""
    route, edge, hour = (recovery.route_edges[name].to_numpy() for name in ("route", "edge", "hour"))
    rows = np.flatnonzero((recovery.routes["kind"] == trip).to_numpy()[route])
    rows = rows[np.unique(route[rows].astype(np.int64) << 32 | edge[rows], return_index=True)[1]]
    return edge[rows], np.nan_to_num(np.floor(hour[rows]) % HOURS, nan=-1).astype(np.int8)


def _directed_segments(roads: Roads, edges: Ints, counts: pd.DataFrame) -> gpd.GeoDataFrame:
    segment, forward = roads.edges.segment[edges], roads.edges.forward[edges]
    described = pd.DataFrame(
        {
            "segment_id": segment,
            "forward": forward,
            "source_ids": pd.array(roads.source_ids(segment), "string"),
            "highway": pd.array(roads.class_names, "string")[roads.road_class[segment]],
        }
    )
    lines = roads.lonlat_lines(roads.segment_lines(segment, forward))
    return gpd.GeoDataFrame(described.join(counts), geometry=lines, crs=4326)
