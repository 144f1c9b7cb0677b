"""A made-up metro under any road network, for simulations and tests."""

import numpy as np
import shapely

from commute.roads.network import Roads
from commute.transit.network import Transit, combined
from commute.transit.tracks import SERVICES

STATION_SPACING_M = 1200.0
EXTENT = (2, 98)  # percentiles of the junctions' positions between which a line runs
BOW = 0.25  # how far a line's ends bend aside, as a share of their distance from the centre


def simulate_metro(roads: Roads, lines: int = 3, seed: int = 0) -> Transit:
    """Draw a simulated metro whose lines cross the network and meet at one station near its centre.

    Args:
        roads: the network that the metro serves. Its stations are at the junctions of streets.
        lines: how many lines there are. They are named M1, M2 and so on.
        seed: of the lines' directions and bends.

    Returns:
        The metro, to be attached with `read_roads(roads, transit=metro)`.
    """
    rng, service = np.random.default_rng(seed), SERVICES["subway"]
    streets = roads.for_mode("motor")
    junctions = streets.junction_xy[np.unique(streets.ends[streets.part == 0])] @ [1, 1j]
    centre = np.median(junctions.real) + 1j * np.median(junctions.imag)
    networks = []
    for number, angle in enumerate((np.arange(lines) + rng.random()) * np.pi / lines, 1):
        heading = np.exp(1j * angle)
        low, high = np.percentile(((junctions - centre) / heading).real, EXTENT)
        along = np.arange(np.ceil(low / STATION_SPACING_M), high // STATION_SPACING_M + 1) * STATION_SPACING_M
        wanted = centre + heading * (along + 1j * rng.uniform(-BOW, BOW) * along**2 / max(high, -low))
        nearest = list(dict.fromkeys(np.abs(junctions - spot).argmin() for spot in wanted))
        spots = junctions[nearest]
        lonlat = roads.to_lonlat(np.column_stack([spots.real, spots.imag]))
        time_s = np.abs(np.diff(spots)) / service.speed_kmh * 3.6 + service.stop_s
        pairs = [(at, pair) for at in range(len(spots) - 1) for pair in ([at, at + 1], [at + 1, at])]
        hops = [
            (f"M{number}", *pair, round(time_s[at]), service.wait_s, shapely.linestrings(lonlat[pair]))
            for at, pair in pairs
        ]
        networks.append(
            Transit.of([(f"Simulated {row}", *spot) for row, spot in zip(nearest, lonlat, strict=True)], hops)
        )
    return combined(networks)
