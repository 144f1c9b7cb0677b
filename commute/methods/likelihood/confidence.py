"""How far a route can be trusted.

Sampled routes agree with each other more than with the truth. The curves here correct that. They were fitted to
simulated people of every mode, on four road networks, with 5 to 150 records a day.
"""

import math
from typing import NamedTuple

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.network import Found
from commute.methods.likelihood.sightings import Sightings
from commute.methods.route import ALTERNATIVE, Passes

BASE, OVERLAP, FIT, WINDING = 0.5, 0.49, 0.46, -0.83  # these and the next are terms of a confidence's log odds
RECORDS, FEW_RECORDS, SPACING, LENGTH, WALKING, BRIEF_RUN = 0.13, -0.79, -0.56, 0.4, 0.48, -0.42
USUAL_SPACINGS = 8.0  # in the length of a route
USUAL_SPACING_M = 700.0
STRAIN_SEARCH, STRAIN_FIT = 3.2, -3.6  # a route's strain, in log odds of its person's going by no road
USUAL_STRAIN, TELLING_STRAIN = 5.2, 2.8  # the least median strain of a city, and the excess at which odds are even
USUAL_NO_ROAD, PRIOR_PEOPLE = 0.02, 10.0  # the share who go by no road, and how many people that guess is worth
DOUBT_RECORDS, BLIND_GUESS = 3.0, 0.4  # with this many records, a mode's chance is halfway to that of a blind guess
NO_ROAD_F1 = 0.15  # of a road route for somebody who takes none


def link_confidence(near: Array) -> Array:
    """Return the chance that the true route passes within 50 m of each link.

    Args:
        near: The share of the sampled routes that do.
    """
    return np.asarray(0.92 * near**1.4)


def route_confidence(found: Found, evidence: Evidence, seen: Sightings, brief: bool) -> float:
    """Return the expected F1 of a route by road.

    Args:
        found: A route and the posterior that it came from.
        evidence: The records made on the way in its direction.
        seen: What their records say before any route is tried.
        brief: Whether it came from a brief run of the sampler, whose samples agree more than they should.
    """
    estimate, overlap = found.estimate, min(max(found.estimate.overlap, 0.05), 0.98)
    records = evidence.moving @ evidence.trust[evidence.tower]
    length_m = found.posterior.length_m[estimate.links].sum()
    log_odds = (
        BASE
        + OVERLAP * math.log(overlap / (1 - overlap))
        + RECORDS * math.log1p(3 * records / evidence.passed)
        + FIT * _mean_log_fit(found, evidence)
        + WINDING * math.log(max(length_m / seen.apart_m, 1))
        + SPACING * math.log(seen.spacing_m / USUAL_SPACING_M)
        + LENGTH * math.log(length_m / seen.spacing_m / USUAL_SPACINGS)
        + FEW_RECORDS / (1 + records)
        + WALKING * (found.network.graph.roads.mode == "walk")
        + BRIEF_RUN * brief
    )
    return 1 / (1 + math.exp(-log_odds))


def mode_confidence(chance: float, seen: Sightings) -> float:
    """Return the chance that a person's mode is right.

    With few records on the way it rests on the fitted shares of the modes, which few records leave unsure too.

    Args:
        chance: The chance by the model.
        seen: What their records say before any route is tried.
    """
    records = float(seen.moving.sum())
    return (records * chance + DOUBT_RECORDS * min(chance, BLIND_GUESS)) / (records + DOUBT_RECORDS)


def rail_confidence(overlap: float, ride_m: float, passes: Passes, graph: Graph) -> float:
    """Return the expected F1 of a ride together with its walks.

    Args:
        overlap: The expected F1 of the ride alone.
        ride_m: Its length.
        passes: The walks.
        graph: The roads that they take.
    """
    walked = passes.leg != ALTERNATIVE
    length_m = graph.length_m[passes.link[walked]]
    agreed = (overlap * ride_m + length_m @ passes.confidence[walked]) / (ride_m + length_m.sum() + 1e-9)
    return float(agreed**1.1)


def _mean_log_fit(found: Found, evidence: Evidence) -> float:
    """About 0 if the towers seen are those that the route passes, and down to -3 if they are not."""
    samples = found.estimate.samples
    fits = samples.served_s[evidence.tower].clip(0) * (evidence.passed / samples.total_s)
    return float(evidence.moving @ np.log(fits + 0.03) / (evidence.moving.sum() + 2))


def strain(found: Found, evidence: Evidence) -> float:
    """Return how forced a route to work is, as log odds of its person's going by no road, up to a constant.

    To follow a railway, a road route must take turns that nobody would, and it still misses towers.

    Args:
        found: A route and the posterior that it came from.
        evidence: The records made on the way to work.
    """
    search = math.log1p(max(found.posterior.divergence(found.estimate), 0))
    return STRAIN_SEARCH * search + STRAIN_FIT * _mean_log_fit(found, evidence)


class NoRoad(NamedTuple):
    """The share of the people routed by road who really take none, and the median strain of all their routes."""

    share: float = USUAL_NO_ROAD
    median_strain: float = USUAL_STRAIN

    def chance(self, strains: Array | float) -> Array:
        """Return each person's chance of going by no road.

        Args:
            strains: The `strain` of each one's route. It counts from the city's median, as cities differ in it.
        """
        odds = self.share / (1 - self.share) * np.exp(strains - self.median_strain - TELLING_STRAIN)
        return np.asarray(odds / (1 + odds))

    @classmethod
    def fitted(cls, strains: Array) -> "NoRoad":
        """Fit the share by expectation-maximisation.

        Args:
            strains: The `strain` of some people's routes.
        """
        fit = cls(0.1, round(max(float(np.median(strains)), USUAL_STRAIN), 2) if len(strains) else USUAL_STRAIN)
        for _ in range(50):
            share = (fit.chance(strains).sum() + PRIOR_PEOPLE * USUAL_NO_ROAD) / (len(strains) + PRIOR_PEOPLE)
            fit = fit._replace(share=round(float(share), 4))
        return fit
