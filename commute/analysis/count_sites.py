"""Find the edges of a road network whose traffic each counting site counts."""

import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Floats, Ints
from commute.results.parallel_roads import headings
from commute.roads.lookup import RoadIndex
from commute.roads.network import Roads

NEAR_M = 50.0  # a site lies this near its road, and its road's other carriageway
SAME_HEADING = np.cos(np.radians(60))
OPPOSITE_HEADING = -np.cos(np.radians(30))


def cross_sections(roads: Roads, sites: pd.DataFrame, direction: Floats) -> pd.DataFrame:
    """Match counting sites to *cross-sections*, which are the edges at one spot whose flows add up.

    A site with a position has one cross-section. A site with only a road has one on each segment of that road.

    Args:
        roads: The whole network.
        sites: `road`, `lon`, `lat` and `geometry`, any of which may be missing.
        direction: For each site, the direction counted as a unit vector east and north, or NaN for both directions.

    Returns:
        A row for each `edge` of each `section`, with its `site` (a row number). A site's nearest edge comes first.
    """
    lines, points, named = roads.segment_lines(), _points(roads, sites), _named_segments(roads, sites["road"])
    driven = np.asarray(roads.open_to("motor").any(axis=1))
    site, nearby = shapely.STRtree(lines).query(points, "dwithin", NEAR_M)
    site, nearby = site[driven[nearby]], nearby[driven[nearby]]
    is_named = pd.Series(pd.MultiIndex.from_arrays([site, nearby]).isin(pd.MultiIndex.from_frame(named)))
    kept = (is_named | ~is_named.groupby(site).transform("any")).to_numpy()
    site, nearby = site[kept], nearby[kept]
    at_points = pd.DataFrame({"site": site, "section": site, "segment": nearby}).assign(
        away_m=shapely.distance(lines[nearby], points[site]),
        along_m=shapely.line_locate_point(lines[nearby], points[site]),
    )
    named = named[shapely.is_missing(points)[named["site"]]]
    on_roads = named.assign(
        section=len(sites) + np.arange(len(named)), away_m=0.0, along_m=roads.length_m[named["segment"]] / 2
    )
    candidates = pd.concat([at_points, on_roads]).sort_values(["section", "away_m", "segment"])

    segment = candidates["segment"].to_numpy()
    edge = roads.edges.of_segment[segment]
    # A road for cars counts only in the directions that they may take, and a path, if it is named, in both.
    row, backward = np.nonzero((edge >= 0) & (roads.open_to("motor") | ~driven[:, None])[segment])
    heading = headings(roads, segment, candidates["along_m"].to_numpy())[row] * (1 - 2 * backward[:, None])
    found = candidates[["site", "section"]].iloc[row].assign(edge=edge[row, backward])
    chosen = _chosen(found["section"].to_numpy(), heading, direction[found["site"]], roads.road_class[segment[row]])
    return found.iloc[chosen].reset_index(drop=True)


def _chosen(section: Ints, heading: Floats, wanted: Floats, road_class: Ints) -> Ints:
    """Of each section's edges, nearest first: the first with the wanted heading, or else the first and its opposite."""
    _, first, own = np.unique(section, return_index=True, return_inverse=True)
    both_ways = np.isnan(wanted[:, 0])
    along = both_ways | ((heading * wanted).sum(axis=1) > SAME_HEADING)
    against = both_ways & ((heading * heading[first[own]]).sum(axis=1) < OPPOSITE_HEADING)
    against &= road_class == road_class[first[own]]
    nearest = (np.flatnonzero(fits)[np.unique(section[fits], return_index=True)[1]] for fits in (along, against))
    return np.union1d(*nearest)


def _points(roads: Roads, sites: pd.DataFrame) -> Array:
    """Each site's point in the network's metres, or None. A line counts as its middle, and an area as its centre."""
    shapes = sites["geometry"].to_numpy(object, na_value=None)
    is_line, centres = shapely.get_dimensions(shapes) == 1, shapely.centroid(shapes)
    centres[is_line] = shapely.line_interpolate_point(shapes[is_line], 0.5, normalized=True)
    lonlat = sites[["lon", "lat"]].to_numpy(float, copy=True)
    drawn, row = shapely.get_coordinates(centres, return_index=True)
    lonlat[row] = drawn
    points, placed = np.full(len(sites), None, object), (np.abs(lonlat) <= [180, 90]).all(axis=1)
    points[placed] = shapely.points(roads.to_metres(*lonlat[placed].T))
    return points


def _named_segments(roads: Roads, names: "pd.Series[str]") -> pd.DataFrame:
    """A row for each `site` and each `segment` of the road that it names."""
    index, names = RoadIndex(roads), names.reset_index(drop=True).dropna().astype(object)
    segments = names.map({name: index.segments(name) for name in names.unique()}).explode().dropna()
    return pd.DataFrame({"site": segments.index, "segment": segments.to_numpy()}, dtype=np.int64)
