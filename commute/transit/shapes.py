"""Cut a GTFS feed's shapes into the lines between neighbouring stops."""

import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Floats, Ints
from commute.transit.feed import Feed
from hierembed.io.coordinates import LocalProjection

STEP_M = 20  # shapes get a point at least this often
OFF_SHAPE_M = 300  # a hop with a stop farther than this from its shape is drawn straight


def cut_shapes(feed: Feed, trips: pd.DataFrame, calls: pd.DataFrame, hop: "pd.Series[int]") -> Array:
    """A WGS84 line for each hop: a part of the shape of some trip that makes it, or else straight.

    Args:
        feed: for its shapes.
        trips: `shape_id`.
        calls: `trip` (a row of `trips`), `lon` and `lat` of each stop made, in order.
        hop: the hop that starts at a call, indexed by the call's row.
    """
    shapes = _shapes(feed, pd.Index(trips["shape_id"].dropna(), name="shape_id"))
    trip, lonlat = calls["trip"].to_numpy(), calls[["lon", "lat"]].to_numpy()
    has_shape = trips["shape_id"].isin(shapes).to_numpy()
    example = hop.iloc[np.argsort(~has_shape[trip[hop.index]], kind="stable")].drop_duplicates().sort_values()
    start = example.index.to_numpy()
    lines = shapely.linestrings(np.stack([lonlat[start], lonlat[start + 1]], axis=1))
    for number, hops in pd.Series(trip[start]).groupby(trip[start]).indices.items():
        if has_shape[number]:
            first, end = trip.searchsorted([number, number + 1])
            points, at, near = _place_stops(shapes[trips["shape_id"].iloc[number]], lonlat[first:end])
            for each, call in zip(hops, start[hops] - first, strict=True):
                if near[call] and near[call + 1]:
                    between = points[at[call] + 1 : at[call + 1]]
                    line = shapely.linestrings([lonlat[first + call], *between, lonlat[first + call + 1]])
                    lines[each] = line.simplify(1e-5)  # about a metre
    return np.asarray(lines)


def _shapes(feed: Feed, ids: "pd.Index[str]") -> dict[str, Floats]:
    columns = ["shape_pt_lon", "shape_pt_lat", "shape_pt_sequence"]
    rows = feed.table("shapes", ["shape_id", *columns], only=ids, needed=False)
    points = pd.DataFrame({column: feed.numbers(rows, column) for column in columns}).dropna().sort_values(columns[2])
    lonlat = points[columns[:2]].to_numpy()
    shapes = {str(name): lonlat[own] for name, own in points.groupby(rows["shape_id"]).indices.items()}
    return {name: shape for name, shape in shapes.items() if np.ptp(shape, axis=0).any()}


def _place_stops(shape: Floats, stops: Floats) -> tuple[Floats, Ints, Array]:
    """The shape's points in the trip's direction, the point of each stop, and whether the stop is near it."""
    plane = LocalProjection.around(*stops.T)
    line = shapely.linestrings(*plane.to_metres(*shape.T))
    xy = shapely.get_coordinates(line.segmentize(max(STEP_M, line.length / 50_000)))
    away_m = np.abs((np.column_stack(plane.to_metres(*stops.T)) @ [1, 1j])[:, None] - xy @ [1, 1j])
    rows = np.arange(len(stops))
    forward, backward = _in_order(away_m), _in_order(away_m[:, ::-1])
    at = forward
    if away_m[:, ::-1][rows, backward].sum() < away_m[rows, forward].sum():  # some feeds use one shape for both ways
        xy, away_m, at = xy[::-1], away_m[:, ::-1], backward
    return np.column_stack(plane.to_degrees(*xy.T)), at, away_m[rows, at] <= OFF_SHAPE_M


def _in_order(away_m: Floats) -> Ints:
    """For each stop (row), a point (column), never going back, so that the distances' sum is least. Shapes may loop."""
    totals = [away_m[0]]
    for row in away_m[1:]:
        totals.append(row + np.minimum.accumulate(totals[-1]))
    at = [len(totals[0]) - 1]
    for total in reversed(totals):
        at.append(int(total[: at[-1] + 1].argmin()))
    return np.array(at[:0:-1])
