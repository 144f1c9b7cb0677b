"""People per directed segment, overall and by hour."""

from functools import reduce
from operator import add

import geopandas as gpd
import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from commute.arrays import Ints
from commute.options import MIN_PEOPLE
from commute.recovery.tables import Recovery
from commute.results.folder import FLOW_FILES, Results
from commute.results.privacy import hidden_summary, published
from commute.roads.network import Roads
from hierembed.io.errors import InputError

HOURS = 24


def count_flows(recovery: Recovery | Results, trip: str = "to_work", min_people: int = MIN_PEOPLE) -> gpd.GeoDataFrame:
    """The directed segments on the usual route of at least `min_people` people, drawn in the direction of travel.

    `people` counts each person once. `people_07` counts those who usually pass from 07:00 to 07:59; it is empty where
    hidden, and there is no column for an hour that is hidden everywhere. `attrs["hidden"]` says how much was hidden,
    with shares of person-kilometres.
    """
    if trip not in FLOW_FILES:
        raise InputError(f"unknown trip {trip!r}; use one of {', '.join(FLOW_FILES)}")
    passes = reduce(add, (_passes(batch, trip) for batch in recovery.batches()))
    used = np.flatnonzero(np.diff(passes.indptr))
    people, hourly = passes[used].sum(axis=1), passes[used].toarray()[:, :HOURS]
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


def _passes(recovery: Recovery, trip: str) -> csr_array:
    """(edges, 25) people by the hour of their first pass along each edge. The last column is for an unknown hour."""
    route, edge, hour = (recovery.route_edges[name].to_numpy() for name in ("route", "edge", "hour"))
    rows = np.flatnonzero((recovery.routes["kind"] == trip).to_numpy()[route])
    rows = rows[np.unique(route[rows].astype(np.int64) << 32 | edge[rows], return_index=True)[1]]
    hour = np.nan_to_num(np.floor(hour[rows]) % HOURS, nan=HOURS).astype(np.int32)
    return csr_array((np.ones(len(rows), np.int64), (edge[rows], hour)), (len(recovery.roads.edges), HOURS + 1))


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
