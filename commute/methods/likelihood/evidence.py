"""How likely the records made on the way are, given the time that a route spends under each tower."""

from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.inlining import inlined
from hierembed.parallel.compiled import compiled

STRAY = 0.008  # a tower's least fit, where 1 is usual for a tower on the route
SHARED = 0.4  # of the route, by a trip that goes another way
OWN_SHARES, OPPOSITE_SHARES = (0.92, 0.7), (0.8, 0.1)  # of trips that follow the route, for two kinds of people
OWN_WEIGHT = 1.7  # above 1, since the prior over routes is surer of itself than it should be


class Evidence(NamedTuple):
    """Records sorted by trip. The trips in the route's own direction come first."""

    offsets: Array  # (trips + 1,)
    own: int  # how many trips are in the route's direction
    tower: Array  # (records,) among the towers below
    moving: Array  # (records,) the chance that it was made on the way
    elsewhere: Array  # (records,) the tower's chance on some other route, times `passed`
    trust: Array  # (towers,) below 1 for a tower seen often, since its sightings share the same shadows
    passed: float  # about how many towers a trip passes
    opposite_weight: float  # of the log chance of the trips in the other direction


@inlined
def _tower_fits(evidence: Evidence, served_s: Array, total_s: float, fits: Array) -> None:
    for tower in range(len(fits)):
        ratio = max(served_s[tower], 0.0) * (evidence.passed / total_s)
        fits[tower] = ratio / (evidence.trust[tower] + (1 - evidence.trust[tower]) * ratio)


@inlined
def _trip_chances(evidence: Evidence, trip: int, fits: Array) -> tuple[float, float]:
    """The chance of a trip's records if it followed the route, and if it went another way that shares some of it."""
    followed, other = 1.0, 1.0
    record, last = np.uint64(evidence.offsets[trip]), evidence.offsets[trip + 1]
    while record < last:  # the compiler would unroll a `for`, which costs more than these few records do
        moving, fit, elsewhere = evidence.moving[record], fits[evidence.tower[record]], evidence.elsewhere[record]
        followed *= 1 - moving + moving * (fit + STRAY)
        other *= 1 - moving + moving * (SHARED * fit + (1 - SHARED) * elsewhere)
        record += np.uint64(1)
    return followed, other


@inlined
def _log_mixture(evidence: Evidence, first: int, last: int, fits: Array, often: float, seldom: float) -> float:
    """The log chance of some trips, of which the share that follows the route is either `often` or `seldom`."""
    high, low, log = 1.0, 1.0, 0.0
    for trip in range(first, last):
        followed, other = _trip_chances(evidence, trip, fits)
        high *= often * followed + (1 - often) * other
        low *= seldom * followed + (1 - seldom) * other
        if not 1e-150 < high + low < 1e150:
            log, high, low = log + np.log(high + low), high / (high + low), low / (high + low)
    return log + np.log(high + low)  # type: ignore[no-any-return]


@inlined
def log_likelihood(evidence: Evidence, served_s: Array, total_s: float, fits: Array) -> float:
    """Return the log likelihood of the records under one route.

    Args:
        evidence: The records made on the way.
        served_s: The route's time under each tower.
        total_s: Its whole time.
        fits: Working space, one number a tower.
    """
    _tower_fits(evidence, served_s, total_s, fits)
    own = _log_mixture(evidence, 0, evidence.own, fits, *OWN_SHARES)
    opposite = _log_mixture(evidence, evidence.own, len(evidence.offsets) - 1, fits, *OPPOSITE_SHARES)
    return OWN_WEIGHT * own + evidence.opposite_weight * opposite


@compiled
def trip_chances(evidence: Evidence, served_s: Array, total_s: float) -> Array:
    """Return the (trips, 2) chance of each trip's records if it followed a route, and if it did not.

    Args:
        evidence: The records made on the way.
        served_s: The route's time under each tower.
        total_s: Its whole time.
    """
    fits, chances = np.empty(len(served_s)), np.empty((len(evidence.offsets) - 1, 2))
    _tower_fits(evidence, served_s, total_s, fits)
    for trip in range(len(chances)):
        chances[trip, 0], chances[trip, 1] = _trip_chances(evidence, trip, fits)
    return chances


@compiled
def tower_pulls(evidence: Evidence) -> Array:
    """Return about how many records draw a route to each tower.

    Args:
        evidence: The records made on the way.
    """
    pulls = np.zeros(len(evidence.trust))
    for trip in range(len(evidence.offsets) - 1):
        weight = 1.0 if trip < evidence.own else 0.5 * evidence.opposite_weight
        for record in range(evidence.offsets[trip], evidence.offsets[trip + 1]):
            pulls[evidence.tower[record]] += weight * evidence.moving[record] * evidence.trust[evidence.tower[record]]
    return pulls


@compiled
def share_of_first(chances: Array) -> float:
    """Return the posterior mean, from a flat prior, of the share of cases that the first of two causes explains.

    Args:
        chances: The (cases, 2) chance of each case under each cause.
    """
    weight = np.ones(50)
    for row in range(len(chances)):
        total = 1e-300
        for step in range(len(weight)):
            share = (step + 0.5) / len(weight)
            weight[step] *= share * chances[row, 0] + (1 - share) * chances[row, 1] + 1e-300
            total += weight[step]
        for step in range(len(weight)):
            weight[step] /= total
    mean, total = 0.0, 0.0
    for step in range(len(weight)):
        mean, total = mean + weight[step] * (step + 0.5) / len(weight), total + weight[step]
    return mean / total


@compiled
def log_likelihoods(evidence: Evidence, served_s: Array, total_s: Array) -> Array:
    """Return the log likelihood of the records under each of several routes.

    Args:
        evidence: The records made on the way.
        served_s: Their (routes, towers) time under each tower.
        total_s: The whole time of each.
    """
    fits, log = np.empty(served_s.shape[1]), np.empty(len(total_s))
    for route in range(len(log)):
        log[route] = log_likelihood(evidence, served_s[route], total_s[route], fits)
    return log
