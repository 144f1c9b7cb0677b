"""One mode's roads as simulated people see them."""

from itertools import pairwise
from typing import Any

import numpy as np

from commute.arrays import Floats, Ints
from commute.roads.network import Roads
from hierembed.io.errors import InputError


class Town:
    """Where people of one mode can live and work, and their fastest ways under their own view of the roads.

    Args:
        roads: The network of one mode.
        congestion: The spread of the log of the delay that everybody meets on a road.
        rng: The source of random numbers.
    """

    def __init__(self, roads: Roads, congestion: float, rng: np.random.Generator) -> None:
        self.roads, self.edges = roads, roads.edges
        self.junctions = np.unique(roads.ends[roads.part == 0])
        if len(self.junctions) < 2:
            raise InputError("these roads have no two junctions that can be driven between")
        self.xy = roads.junction_xy[self.junctions]
        self.road = roads.source_index[roads.source_offsets[:-1]]
        self.time_s = self.edges.time_s * self.noise(congestion, rng)
        self.homes, self.jobs = self._density(6, 0.3, rng), self._density(3, 0.5, rng)

    def _density(self, centres: int, share: float, rng: np.random.Generator) -> Floats:
        """Each junction's chance, when this share of people are around a few centres and the rest anywhere."""
        near = np.array([np.exp(-self.distance_m(centre) / 300) for centre in rng.choice(self.junctions, centres)])
        return np.asarray((1 - share) / len(self.xy) + share * (near / near.sum(axis=1, keepdims=True)).mean(axis=0))

    def noise(self, spread: float, rng: np.random.Generator) -> Floats:
        """Return a random factor for each edge, made of one for its road, one for its segment and one for its class.

        Args:
            spread: The standard deviation of the factors' log.
            rng: The source of random numbers.
        """
        log = 0.65 * rng.normal(size=self.road.max() + 1)[self.road] + 0.65 * rng.normal(size=len(self.roads))
        log += 0.4 * rng.normal(size=len(self.roads.class_names))[self.roads.road_class]
        return np.asarray(np.exp(spread * log)[self.edges.segment])

    def distance_m(self, junction: int) -> Floats:
        """Return the straight distance to each of `junctions`.

        Args:
            junction: The junction to measure from.
        """
        return np.asarray(np.hypot(*(self.xy - self.roads.junction_xy[junction]).T))

    def workplace(self, home: int, commute_m: tuple[float, float], rng: np.random.Generator) -> int:
        """Draw the junction at which somebody works.

        Args:
            home: The junction at which they live.
            commute_m: The least and the greatest distance, as far as the town allows.
            rng: The source of random numbers.
        """
        distance_m = self.distance_m(home)
        near_m = min(commute_m[0], distance_m.max() / 2)
        allowed = (distance_m >= near_m) & (distance_m <= max(commute_m[1], distance_m[distance_m >= near_m].min()))
        weight = self.jobs * allowed / (distance_m + 1000)
        return int(rng.choice(self.junctions, p=weight / weight.sum()))

    def near(self, xy: Floats, spread_m: float, rng: np.random.Generator) -> int:
        """Draw a junction near a point.

        Args:
            xy: The point.
            spread_m: The standard deviation of the distance along each axis.
            rng: The source of random numbers.
        """
        return int(self.junctions[np.hypot(*(self.xy - rng.normal(xy, spread_m)).T).argmin()])

    def track(self, path: Ints, slowness: float) -> Floats:
        """Return a journey as rows of x, y and the seconds since leaving.

        Args:
            path: Its edges.
            slowness: A factor on their times.
        """
        xy = self.roads.route_xy(path)
        along_m = np.cumsum(np.hypot(*np.diff(xy, axis=0, prepend=xy[:1]).T))
        edge_m, edge_s = (np.cumsum([0, *each[path]]) for each in (self.edges.length_m, self.time_s))
        return np.column_stack([xy, np.interp(along_m, edge_m, edge_s) * slowness])

    def on_the_way(self, start: int, end: int, rng: np.random.Generator) -> int:
        """Draw a junction that lengthens a straight line by up to 40%.

        Args:
            start: The junction at one end.
            end: That at the other.
            rng: The source of random numbers.
        """
        via_m = self.distance_m(start) + self.distance_m(end)
        return int(rng.choice(self.junctions[via_m <= 1.4 * via_m.min()]))

    def path(self, cost: Floats, *stops: int) -> Ints:
        """Return the edges of the cheapest way through some junctions, with any loop cut out.

        Args:
            cost: The cost of each edge.
            stops: The junctions, in order.
        """
        legs: list[Any] = [self.edges.cheapest_path(cost, *leg) for leg in pairwise(stops)]  # none is None in one part
        junctions = [stops[-1]]  # from the end backwards, like `path`
        path: list[int] = []
        for edge in np.concatenate(legs)[::-1].tolist():
            if (source := self.edges.source[edge]) in junctions:
                del path[junctions.index(source) :], junctions[junctions.index(source) + 1 :]
            else:
                junctions.append(source)
                path.append(edge)
        return np.array(path[::-1], np.int64)
