"""Confidences from the samples' agreement, corrected on simulated commuters."""

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.evidence import Evidence
from commute.methods.likelihood.network import Found
from commute.methods.likelihood.sightings import Sightings
from commute.methods.route import ALTERNATIVE, Passes


def link_confidence(near: Array) -> Array:
    return 0.92 * near**1.4


def route_confidence(
    found: Found, evidence: Evidence, seen: Sightings, kind: str, share: float, missed: float
) -> float:
    return float(0.92 * found.estimate.overlap**1.4 * (1 - missed))


def rail_confidence(overlap: float, ride_m: float, passes: Passes, graph: Graph) -> float:
    walked = passes.leg != ALTERNATIVE
    length_m = graph.length_m[passes.link[walked]]
    return float((overlap * ride_m + length_m @ passes.confidence[walked]) / (ride_m + length_m.sum()))
