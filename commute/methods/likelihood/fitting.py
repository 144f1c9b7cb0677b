"""Fit the radio, and score the prior, from the routes sampled for some people."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize
from scipy.special import gammaln, logsumexp

from commute.arrays import Array
from commute.methods.likelihood.anchors import STRAY, Anchor, Locator
from commute.methods.likelihood.coverage import Radio
from commute.methods.likelihood.evidence import share_of_first
from commute.methods.likelihood.network import Found
from commute.methods.likelihood.posterior import Posterior
from commute.methods.likelihood.sightings import Sightings
from commute.people.places import HOME, WORK
from commute.people.records import Person

NODES, POINTS = 32, 40  # tried for each home or workplace, and along each route
FITTED = {  # for the log of each: its prior's spread around the starting value, and how far below and above it may go
    "exponent": (0.5, 0.8, 0.1),  # a sharper radio bends the routes to the towers, which then seem to confirm it
    "core_m": (0.7, 2.0, 0.7),
    "concentration": (1.0, 4.0, 3.0),
    "directivity": (1.0, 4.0, 1.5),
    "behind": (0.5, 1.0, 1.0),
}


@dataclass(frozen=True, eq=False)
class Trial:
    """One sampled person who goes by road, under the parameters so far."""

    person: Person
    seen: Sightings
    found: Found


def fit_radio(trials: list[Trial], locator: Locator, usual: Radio) -> Radio:
    """Return the radio under which the towers seen at rest, and along a sampled route of each person, are likeliest.

    Args:
        trials: The sampled people who go by road.
        locator: What places homes and workplaces on the roads.
        usual: The starting values, towards which the result is drawn.
    """
    resting = _Resting([(trial.person, anchor) for trial in trials for anchor in trial.seen.anchors], locator)
    moving = _Moving(trials)
    names = list(FITTED)[: 3 + 2 * locator.near.cells.has_sectors]
    centre = np.log([getattr(usual, name) for name in names])
    spread, below, above = np.array([FITTED[name] for name in names]).T

    def radio(logs: Array) -> Radio:
        return replace(usual, **{name: float(f"{each:.3g}") for name, each in zip(names, np.exp(logs), strict=True)})

    def loss(logs: Array) -> float:
        tried = replace(radio(logs), reach_m=1e7)  # the records cannot show what unlisted towers took
        return float((((logs - centre) / spread) ** 2).sum() / 2 - resting.log_chance(tried) - moving.log_chance(tried))

    steps = -0.5 * np.eye(len(names))
    steps[0, 1] = -0.6  # a lower exponent goes with a smaller core
    simplex = centre + np.vstack([np.zeros(len(names)), steps])
    bounds = np.column_stack([centre - below, centre + above])
    settings = {"initial_simplex": simplex, "maxfev": 20 * len(names), "xatol": 0.05, "fatol": 1.0}
    return radio(minimize(loss, centre, method="Nelder-Mead", bounds=bounds, options=settings).x)


class _Sights:
    """Some towers of each row (a place or a person) seen from that row's points, and the points' nearest cells."""

    def __init__(self, own: list[Array], rivals: Array) -> None:
        self.row = np.repeat(np.arange(len(own)), [each.shape[2] for each in own])
        self.own, self.rivals = np.concatenate(own, axis=2).swapaxes(1, 2).copy(), rivals
        self.among_rivals = self.own[0] <= 1.001 * rivals[0, self.row, :, -1]

    def chances(self, radio: Radio) -> Array:
        """(towers, points). Towers beyond the rivals get none, or flat radios would cheat."""
        return np.asarray(radio.strength(self.own) / (radio.total(self.rivals) + 1e-37)[self.row] * self.among_rivals)


class _Resting:
    """The chance of each place's counts given its most used tower, summed over the nodes where it could be."""

    def __init__(self, places: list[tuple[Person, Anchor]], locator: Locator) -> None:
        near, nodes, own = locator.near, [], []
        for person, anchor in places:
            around = locator.around(person, anchor.towers, anchor.counts)
            nodes.append(around[np.arange(NODES) * len(around) // NODES])
            own.append(near.cells.sight(locator.graph.node_xy[nodes[-1]], person.tower[anchor.towers][None]))
        self.sights, self.log_prior = _Sights(own, near.node_sight[:, nodes]), locator.node_log_prior[np.array(nodes)]
        self.first = self.sights.row.searchsorted(np.arange(len(places)))
        self.counts = np.concatenate([anchor.counts for _, anchor in places])[:, None]

    def log_chance(self, radio: Radio) -> float:
        chances = self.sights.chances(radio) + STRAY
        expected, total = radio.concentration * chances, np.add.reduceat(self.counts, self.first)
        log = np.add.reduceat(gammaln(self.counts + expected) - gammaln(expected), self.first) + self.log_prior
        log += gammaln(radio.concentration) - gammaln(radio.concentration + total)
        given = np.log(chances[self.first]) + self.log_prior
        return float((logsumexp(log, axis=1) - logsumexp(given, axis=1)).sum())


class _Moving:
    """The chance of the towers seen on the way, at points spread evenly over the time of a sampled route."""

    def __init__(self, trials: list[Trial]) -> None:
        rivals, own, weights, floors = [], [], [], []
        count = min(trial.found.network.near.count for trial in trials)
        for trial in trials:
            near, posterior, seen = trial.found.network.near, trial.found.posterior, trial.seen
            links = trial.found.estimate.samples.links[trial.found.estimate.samples.offsets[-2] :]
            elapsed = np.cumsum([0, *posterior.time_s[links]])
            along = np.interp((np.arange(POINTS) + 0.5) / POINTS * elapsed[-1], elapsed, np.arange(len(elapsed)))
            piece = posterior.piece[links[along.astype(int)]]
            first, last = near.point_offsets[piece], near.point_offsets[piece + 1]
            points = first + (along % 1 * (last - first)).astype(int)
            rivals.append(near.point_sight[:, points, :count])
            own.append(near.cells.sight(near.point_xy[points], trial.person.tower[seen.towers][None]))
            weight = seen.moving * np.where(seen.origin[seen.trip] == HOME, 1, 0.3)
            weights.append(np.bincount(seen.tower, weight, len(seen.trust)) * seen.trust)
            floors.append(np.full(len(seen.trust), 0.04 / seen.passed))
        self.sights = _Sights(own, np.stack(rivals, axis=1))
        self.weight, self.floor = np.concatenate(weights), np.concatenate(floors)

    def log_chance(self, radio: Radio) -> float:
        return float((self.weight * np.log(self.sights.chances(radio).mean(axis=1) + self.floor)).sum())


def prior_score(posterior: Posterior, seen: Sightings, ends: tuple[int, int]) -> float:
    """Return how well the prior over routes alone foretells the towers on the way to work, as a log chance.

    Args:
        posterior: The person's corridor.
        seen: What their records say before any route is tried.
        ends: The nodes of home and work in it.
    """
    fits = posterior.prior_exposure(ends, len(seen.towers)) * seen.passed
    return float((np.log1p(seen.records_to_work()) * np.log(fits + 0.03)).sum())


def same_way_home(trials: list[Trial]) -> float:
    """Return the share of the records made on the way home that lie on the route to work.

    Args:
        trials: People whose routes to work were found without those records.
    """
    fits = []
    for trial in trials:
        seen, samples = trial.seen, trial.found.estimate.samples
        towers = seen.tower[(seen.origin[seen.trip] == WORK) & (seen.moving > 0.8)]
        fits.append(samples.served_s[towers] / samples.total_s * seen.passed)
    fit = np.concatenate(fits)
    return share_of_first(np.column_stack([fit.clip(0), np.full(len(fit), 0.05)]))
