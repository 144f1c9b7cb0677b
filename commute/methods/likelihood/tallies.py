"""What many people's routes together say about the towers and the roads.

Both are a ratio of what was found to what was expected, drawn towards 1 where few people pass.
"""

import numpy as np

from commute.arrays import Array
from commute.methods.likelihood.coverage import Radio
from commute.methods.likelihood.network import Found, Network
from commute.methods.likelihood.sightings import Sightings
from commute.people.records import Person

POWER_RECORDS = 5.0  # a tower's power stays near 1 until about this many records say otherwise
ON_ROUTE = 0.05  # the least fit of a tower whose records count as made on the route
PRIOR_PEOPLE = 3.0  # the same for a road's popularity
LINK, SEGMENT, ROAD = 0.12, 0.1, 0.12  # how far a link's cost follows its own ratio, both directions', and its road's
MOST_LOG_RATIO = 1.5


class Powers:
    """Each tower's records on the way to work, over the number that the sampled routes lead one to expect.

    Args:
        towers: The number of towers.
    """

    def __init__(self, towers: int) -> None:
        self.records = np.zeros(towers)
        self.on_pieces: dict[Network, Array] = {}

    def add(self, person: Person, seen: Sightings, found: Found) -> None:
        """Count one person's records, and where their sampled routes spend their time.

        Args:
            person: One person's records.
            seen: What their records say before any route is tried.
            found: A route and the posterior that it came from.
        """
        network, samples, posterior = found.network, found.estimate.samples, found.posterior
        records = seen.records_to_work() * (samples.served_s / samples.total_s * seen.passed > ON_ROUTE)
        self.records[person.tower[seen.towers]] += records
        if network not in self.on_pieces:
            self.on_pieces[network] = np.zeros(len(network.graph.piece_m))
        each = records.sum() / samples.total_s / (len(samples.offsets) - 1)
        np.add.at(self.on_pieces[network], posterior.piece[samples.links], posterior.time_s[samples.links] * each)

    def fitted(self, radio: Radio) -> Array:
        """Return each tower's relative strength.

        Args:
            radio: The radio under which the routes were found.
        """
        expected = sum(records @ network.near.shares(radio) for network, records in self.on_pieces.items())
        return np.asarray((self.records + POWER_RECORDS) / (expected + POWER_RECORDS)).round(2)


class Popularity:
    """The drivers on each road, over the number that the prior alone would send there.

    Class and speed limit do not say which roads are jammed, tolled or simply liked. Everybody's records do.

    Args:
        network: The drivers' network.
    """

    def __init__(self, network: Network) -> None:
        self.graph = network.graph
        self.found, self.expected = np.zeros((2, len(self.graph.head)))

    def add(self, found: Found) -> None:
        """Count one driver's sampled routes, and where the prior alone would have sent them.

        Args:
            found: A route and the posterior that it came from.
        """
        posterior, used = found.posterior, found.estimate.used
        prior = posterior.prior_use(posterior.ends_of(found.estimate), found.estimate.orders)
        if prior_m := prior @ posterior.length_m:
            self.found[posterior.corridor.link] += used
            self.expected[posterior.corridor.link] += prior * (used @ posterior.length_m / prior_m)

    def fitted(self) -> Array:
        """(segments, 2) as `Network.use_popularity` takes it."""
        graph, roads = self.graph, self.graph.roads
        directed, road = 2 * graph.segment + graph.backward, roads.source_index[roads.source_offsets[graph.segment]]
        log = LINK * self._log_ratio(directed) + SEGMENT * self._log_ratio(graph.segment) + ROAD * self._log_ratio(road)
        popularity = np.zeros(2 * len(roads))
        popularity[directed] = log.round(2)
        return popularity.reshape(-1, 2)

    def _log_ratio(self, group: Array) -> Array:
        """For each link, that of the mean counts along its group of links."""
        length_m = self.graph.length_m
        weight = length_m / np.bincount(group, length_m)[group]
        found, expected = (np.bincount(group, each * weight) + PRIOR_PEOPLE for each in (self.found, self.expected))
        return np.asarray(np.log(found / expected).clip(-MOST_LOG_RATIO, MOST_LOG_RATIO)[group])
