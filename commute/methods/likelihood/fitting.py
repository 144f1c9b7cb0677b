"""What the `likelihood` method learns from a sample of people, none of whose true routes is known."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.sparse import csr_array
from scipy.special import gammaln

from commute.arrays import Array
from commute.methods.likelihood.anchors import STRAY, Anchor, Locator
from commute.methods.likelihood.coverage import Radio
from commute.methods.likelihood.evidence import share_of_first
from commute.methods.likelihood.posterior import Estimate, Posterior
from commute.methods.likelihood.sightings import Sightings
from commute.people.places import HOME, WORK
from commute.people.records import Person

NODES, POINTS = 32, 48  # tried for each home or workplace, and along each route
POWER_RECORDS = 5.0  # a tower's power stays near 1 until about this many records say otherwise
PRIOR_SPREAD = np.array([0.5, 0.7, 1.0])  # of the logs of exponent, core and concentration around the starting values


@dataclass(frozen=True, eq=False)
class Trial:
    """One sampled person under the parameters so far."""

    person: Person
    seen: Sightings
    posterior: Posterior
    estimate: Estimate


def fit_radio(trials: list[Trial], locator: Locator, usual: Radio) -> Radio:
    """The radio under which the towers seen at rest, and along one sampled route of each person, are likeliest."""
    resting = _Resting([(trial.person, anchor) for trial in trials for anchor in trial.seen.anchors], locator)
    moving = _Moving(trials, locator)
    centre = np.log([usual.exponent, usual.core_m, usual.concentration])

    def radio(logs: Array) -> Radio:
        exponent, core_m, concentration = (float(f"{each:.3g}") for each in np.exp(logs))
        return replace(usual, exponent=exponent, core_m=core_m, concentration=concentration)

    def loss(logs: Array) -> float:
        tried = replace(radio(logs), reach_m=1e7)  # the records cannot show what unlisted towers took
        return float(
            (((logs - centre) / PRIOR_SPREAD) ** 2).sum() / 2 - resting.log_chance(tried) - moving.log_chance(tried)
        )

    simplex = centre + np.vstack([np.zeros(3), 0.5 * np.eye(3)])
    bounds = np.column_stack([centre - np.array([0.8, 2, 4]), centre + np.array([0.9, 2, 3])])
    settings = {"initial_simplex": simplex, "maxfev": 60, "xatol": 0.05, "fatol": 1.0}
    return radio(minimize(loss, centre, method="Nelder-Mead", bounds=bounds, options=settings).x)


def _chances(radio: Radio, own_m2: Array, rivals_m2: Array, row: Array) -> Array:
    """(towers, points) from (rows, points, rivals). Towers beyond the rivals get none, or flat radios would cheat."""
    return np.asarray(radio.strength(own_m2) / radio.total(rivals_m2)[row] * (own_m2 <= 1.001 * rivals_m2[row, :, -1]))


class _Resting:
    """The chance of each place's counts given its most used tower, summed over the nodes where it could be."""

    def __init__(self, places: list[tuple[Person, Anchor]], locator: Locator) -> None:
        nodes = np.array(
            [self._spread(locator.around(person, anchor.towers, anchor.counts)) for person, anchor in places]
        )
        self.rivals_m2, self.log_prior = locator.near.node_m2[nodes], locator.node_log_prior[nodes]
        sizes = [len(anchor.towers) for _, anchor in places]
        self.place, self.first = np.repeat(np.arange(len(places)), sizes), np.cumsum([0, *sizes[:-1]])
        xy = np.concatenate([person.xy[anchor.towers] for person, anchor in places])
        self.counts = np.concatenate([anchor.counts for _, anchor in places])[:, None]
        self.own_m2 = ((locator.graph.node_xy[nodes][self.place] - xy[:, None]) ** 2).sum(axis=-1)

    @staticmethod
    def _spread(nodes: Array) -> Array:
        return nodes[np.arange(NODES) * len(nodes) // NODES]

    def log_chance(self, radio: Radio) -> float:
        chances = _chances(radio, self.own_m2, self.rivals_m2, self.place) + STRAY
        expected, total = radio.concentration * chances, np.add.reduceat(self.counts, self.first)
        log = np.add.reduceat(gammaln(self.counts + expected) - gammaln(expected), self.first) + self.log_prior
        log += gammaln(radio.concentration) - gammaln(radio.concentration + total)
        given = np.log(chances[self.first]) + self.log_prior
        return float((np.logaddexp.reduce(log, axis=1) - np.logaddexp.reduce(given, axis=1)).sum())


class _Moving:
    """The chance of the towers seen on the way, at points spread evenly over the time of a sampled route."""

    def __init__(self, trials: list[Trial], locator: Locator) -> None:
        near, points, own_m2, weights, floors = locator.near, [], [], [], []
        for trial in trials:
            samples, seen = trial.estimate.samples, trial.seen
            links = samples.links[samples.offsets[-2] :]
            elapsed = np.cumsum([0, *trial.posterior.time_s[links]])
            along = np.interp((np.arange(POINTS) + 0.5) / POINTS * elapsed[-1], elapsed, np.arange(len(elapsed)))
            piece = trial.posterior.piece[links[along.astype(int)]]
            points.append(near.point_offsets[piece] + (along % 1 * np.diff(near.point_offsets)[piece]).astype(int))
            own_m2.append(((trial.person.xy[seen.towers, None] - near.point_xy[points[-1]]) ** 2).sum(axis=-1))
            weights.append(
                np.bincount(seen.tower, seen.moving * np.where(seen.origin[seen.trip] == HOME, 1, 0.3), len(seen.trust))
                * seen.trust
            )
            floors.append(np.full(len(seen.trust), 0.04 / seen.passed))
        self.rivals_m2, self.own_m2 = near.point_m2[np.array(points)], np.concatenate(own_m2).astype(np.float32)
        self.trial = np.repeat(np.arange(len(trials)), [len(each) for each in weights])
        self.weight, self.floor = np.concatenate(weights), np.concatenate(floors)

    def log_chance(self, radio: Radio) -> float:
        chance = _chances(radio, self.own_m2, self.rivals_m2, self.trial).mean(axis=1)
        return float((self.weight * np.log(chance + self.floor)).sum())


def fit_powers(trials: list[Trial], shares: csr_array) -> Array:
    """Each tower's records on the way to work, over the number that the sampled routes lead one to expect."""
    found, traffic = np.zeros(shares.shape[1]), np.zeros(shares.shape[0])
    for trial in trials:
        seen, estimate, posterior = trial.seen, trial.estimate, trial.posterior
        on_route = estimate.samples.served_s / estimate.samples.total_s * seen.passed > 0.05
        records = seen.mornings() * on_route
        found[trial.person.tower[seen.towers]] += records
        np.add.at(traffic, posterior.piece, estimate.used * posterior.time_s * records.sum() / estimate.samples.total_s)
    return np.asarray((found + POWER_RECORDS) / (traffic @ shares + POWER_RECORDS))


def prior_score(posterior: Posterior, seen: Sightings, ends: tuple[int, int]) -> float:
    """How well the prior alone foretells the towers on the way to work, as a log chance."""
    fits = posterior.prior_exposure(ends, len(seen.towers)) * seen.passed
    return float((np.log1p(seen.mornings()) * np.log(fits + 0.03)).sum())


def same_way_home(trials: list[Trial]) -> float:
    """The share of records on the way home that lie on the route to work, where that was estimated without them."""
    fits = []
    for trial in trials:
        seen, samples = trial.seen, trial.estimate.samples
        towers = seen.tower[(seen.origin[seen.trip] == WORK) & (seen.moving > 0.8)]
        fits.append(samples.served_s[towers] / samples.total_s * seen.passed)
    fit = np.concatenate(fits)
    return share_of_first(np.column_stack([fit.clip(0), np.full(len(fit), 0.05)]))
