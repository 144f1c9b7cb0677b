"""Find out whether towers and roads are on different datums, as they often are in China.

GCJ-02 and BD-09 lie some hundreds of metres from WGS84 and from each other. On the right datums, the towers that many
people pass stand beside the roads that carry the traffic. That quick test usually settles it; where it does not, some
people are routed under each pair of datums that is left, and the likelihoods are compared.
"""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from commute.arrays import Array, spans
from commute.methods.likelihood.coverage import Cells
from commute.methods.likelihood.learning import TRIAL, Commuter
from commute.methods.likelihood.model import Model
from commute.methods.likelihood.network import Network
from commute.methods.likelihood.posterior import NoWay
from commute.methods.likelihood.sightings import gather
from commute.people.places import HOME
from commute.roads.network import Roads
from hierembed.io.coordinates import from_wgs84, to_wgs84

Datums = tuple[str, str]  # of the towers, and of the roads

NAMES = {"wgs84": "WGS84", "gcj02": "GCJ-02", "bd09": "BD-09"}
SAME = ("wgs84", "wgs84")
CLEAR_BY_TRAFFIC, CLEAR_BY_ROUTES = 3.0, 2.0  # standard errors by which one pair of datums must beat another
RIVALS, NEIGHBOURS = 4, 12  # masts that share a point's traffic, and with which a mast's is compared
LONGEST_TRIP = 30  # records; a longer one has stops on the way
FEWEST_PEOPLE, MOST_PEOPLE = 8, 50  # who are routed to settle a doubt
EAST_LON, NORTH_LAT = 124.5, 39.5  # Korea and Japan lie in the corner of China's bounding box beyond these


def best_datums(model: Model, towers: pd.DataFrame, commuters: list[Commuter], towers_known: bool) -> Datums:
    """Return the datums of the towers and of the roads under which the records fit best.

    Args:
        model: The model before it is fitted.
        towers: The sites.
        commuters: Some people, each with their places and trips.
        towers_known: Whether the user declared the towers' datum. A declared one has been converted, and stays WGS84.
    """
    roads, lonlat = model.roads, towers[["lon", "lat"]].to_numpy().T
    lon, lat = roads.projection.lon, roads.projection.lat
    in_china = from_wgs84(lon, lat, "gcj02")[0] != lon and not (lon > EAST_LON and lat < NORTH_LAT)
    if not in_china or len(commuters) < FEWEST_PEOPLE:
        return SAME
    positions = {
        (of_towers, of_roads): roads.to_metres(*from_wgs84(*to_wgs84(lonlat[0], lonlat[1], of_towers), of_roads))
        for of_towers in (["wgs84"] if towers_known else NAMES)
        for of_roads in (["wgs84"] if roads.report.get("datum") else NAMES)
        if of_towers != of_roads or (of_towers, of_roads) == SAME
    }
    left = _not_clearly_worse(_beside_traffic(model.motor, positions, commuters), CLEAR_BY_TRAFFIC)
    if len(left) > 1:
        some = commuters[:: len(commuters) // MOST_PEOPLE + 1]
        left = _not_clearly_worse(
            {pair: _routed(model, Cells(positions[pair], towers), some) for pair in left}, CLEAR_BY_ROUTES
        )
    return SAME if SAME in left else left[0]


def _not_clearly_worse(scores: dict[Datums, Array], clear: float) -> list[Datums]:
    """The best first, from scores that are paired by mast or by person."""
    ranked = sorted(scores, key=lambda pair: -scores[pair].sum())
    losses = {pair: scores[ranked[0]] - scores[pair] for pair in ranked}
    return [pair for pair, loss in losses.items() if loss.sum() <= clear * loss.std() * np.sqrt(len(loss))]


def _beside_traffic(network: Network, positions: dict[Datums, Array], commuters: list[Commuter]) -> dict[Datums, Array]:
    """For each mast: how many more people pass it than its neighbours, times the log of how many more should."""
    _, cell, mast = np.unique(positions[SAME] @ [1, 1j], return_index=True, return_inverse=True)
    if len(cell) < NEIGHBOURS:
        return dict.fromkeys(positions, np.zeros(1))
    graph, near, scores = network.graph, network.near, {}
    neighbours = KDTree(positions[SAME][cell]).query(positions[SAME][cell], NEIGHBOURS)[1]
    passing, points = np.log1p(_people_passing(commuters, mast, len(cell))), np.diff(near.point_offsets)
    traffic = np.bincount(graph.piece[graph.turns.link], network.traffic, len(graph.piece_m))
    traffic = np.repeat(traffic**2 * graph.piece_m / points, points)
    busy = traffic >= np.quantile(traffic, 0.6)
    for pair, xy in positions.items():
        apart_m, rivals = KDTree(xy[cell]).query(near.point_xy[busy], RIVALS)
        strength = (apart_m**2 + (0.3 * near.usual_spacing_m) ** 2) ** -1.5
        shares = strength * (traffic[busy] / strength.sum(axis=1))[:, None]
        expected = np.bincount(rivals.ravel(), shares.ravel(), len(cell)) + 1e-9
        more = np.log(0.2 + expected / expected[neighbours].mean(axis=1))
        scores[pair] = (passing - passing[neighbours].mean(axis=1)) * more
    return scores


def _routed(model: Model, cells: Cells, commuters: list[Commuter]) -> Array:
    """Each person's log likelihood over all driving routes, with the cells in these places."""
    network, log = Network(model.motor.graph, cells, model.seed), np.zeros(len(commuters))
    network.fans = model.motor.fans
    network.use_radio(model.radio, model.power)
    for row, (person, places, trips) in enumerate(commuters):
        person = replace(person, xy=cells.middle_xy[person.tower])
        seen = gather(person, places, trips, network.locator, model.priors)
        with suppress(NoWay):
            log[row] = network.find(person, seen, seen.both_ways(HOME, 1.0), TRIAL).log_chance
    return log


def _people_passing(commuters: list[Commuter], mast: Array, masts: int) -> Array:
    """How many people each mast serves between home and work."""
    people = np.zeros(masts)
    for person, _, trips in commuters:
        between = trips[:, 1] - trips[:, 0] - 1
        records = spans(trips[:, 0] + 1, between * (between < LONGEST_TRIP))[0]
        people[mast[person.tower[person.seen[records]]]] += 1
    return people


def in_wgs84(roads: Roads, towers: pd.DataFrame, datums: Datums) -> tuple[Roads, pd.DataFrame, str]:
    """Convert the roads and the towers to WGS84.

    Args:
        roads: The road network.
        towers: The sites.
        datums: From `best_datums`.

    Returns:
        The roads, the towers, and a sentence that tells the user.
    """

    def moved(xy: Array) -> Array:
        lon, lat = roads.to_lonlat(xy).T
        return roads.to_metres(*to_wgs84(lon, lat, datums[1]))

    if datums[1] != "wgs84":
        report = roads.report | {"datum": datums[1]}
        roads = replace(roads, junction_xy=moved(roads.junction_xy), point_xy=moved(roads.point_xy), report=report)
    lon, lat = to_wgs84(towers["lon"], towers["lat"], datums[0])
    note = (
        f"The records fit the roads best with the towers on {NAMES[datums[0]]} and the roads on {NAMES[datums[1]]}, so "
        "they were read that way and the results are in WGS84. --datum and --roads-datum overrule this."
    )
    return roads, towers.assign(lon=lon, lat=lat), note
