"""How people of each mode travel: how common the mode is, how far it goes, and how fast.

These are the priors with which the modes' likelihoods are compared. They start from usual values and are fitted to the
records by expectation-maximisation, so a city of slow traffic or of no cyclists needs no option.
"""

from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.interpolate import CubicSpline

from commute.arrays import Array
from hierembed.parallel.compiled import compiled

MODES = ("motor", "rail", "cycle", "walk")
MOTOR, RAIL, CYCLE, WALK = range(4)
WINDING = 1.35  # a usual route's length over the straight line's
BRISK_M_PER_S = 12.0
SLOWNESS = 0.47 * 1.45 ** np.arange(10)  # the durations tried, as multiples of a brisk drive's
LOG_FINE = np.linspace(np.log(SLOWNESS[0]), np.log(SLOWNESS[-1]), 46)  # those to which they are interpolated
_INTERPOLATE = CubicSpline(np.log(SLOWNESS), np.eye(len(SLOWNESS)), bc_type="natural")(LOG_FINE)
_NEAREST = np.eye(len(SLOWNESS))[np.abs(LOG_FINE[:, None] - np.log(SLOWNESS)).argmin(axis=1)]  # adds them up again
NO_ROUTES = np.full(len(MODES), np.nan)  # as `Clues.nominal`
DISTANCE_SPREAD = np.array([0.8, 0.6, 0.6, 0.45])  # of the log of the distance from home to work
UNKNOWN_ROUTE = np.array([0.25, 0.25, 0.12, 0.12])  # of the log of the nominal time, before the route is known
PRIOR_PEOPLE = np.array([3.0, 10.0, 60.0, 40.0])  # how many people the usual values are worth; traffic varies most
ODD_PACE = 0.01  # the share of people whose pace says nothing about their mode
FEW_CYCLISTS, CLEAR_GAIN = 0.03, 0.007  # a share, and the nats a person that it takes to accept more
NEGLIGIBLE = 0.003  # a duration with this share of the likeliest one's prior is not tried


class Clues(NamedTuple):
    """What one person's records say about their mode. The arrays of four are by mode."""

    apart_m: Any  # from home to work; an array where many people's clues are stacked
    timing: Array  # the likelihood of each of LOG_FINE, up to a factor
    nominal: Array  # the log of the route's time at nominal speeds over a brisk drive's; NaN where no route was tried
    towers: Array  # the log likelihood of the towers seen on the way; -inf for a mode that is ruled out


@dataclass(frozen=True, eq=False)
class ModePriors:
    """Arrays by mode. A nominal time is that at the roads' speeds, or by the timetable."""

    share: Array
    log_distance: Array  # the mean log of the metres from home to work
    nominal: Array  # the mean of `Clues.nominal`
    pace: Array  # the mean log of a person's real time over the nominal time
    pace_spread: Array

    @classmethod
    def usual(cls, available: Array) -> Self:
        """Return the values from which the fit starts.

        Args:
            available: Whether each mode has a network.
        """
        share = np.array([0.55, 0.2, 0.15, 0.1]) * available
        distance_m, nominal = [7000, 8000, 3500, 1600], [1.0, 2.0, 2.75, 8.5]
        pace, pace_spread = [1.5, 1.0, 1.0, 1.0], [0.3, 0.17, 0.17, 0.14]
        return cls(share / share.sum(), np.log(distance_m), np.log(nominal), np.log(pace), np.array(pace_spread))

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> Self:
        """Return the priors that were stored.

        Args:
            stored: What `to_dict` gave.
        """
        return cls(**{name: np.array([values[mode] for mode in MODES]) for name, values in stored.items()})

    def to_dict(self) -> dict[str, Any]:
        """Return the priors as JSON values, by field and then by mode."""
        return {name: dict(zip(MODES, values.round(4).tolist(), strict=True)) for name, values in asdict(self).items()}

    @cached_property
    def _table(self) -> Array:
        return np.array([self.share, self.log_distance, self.nominal, self.pace, self.pace_spread])

    def _excess(self, nominal: Array) -> tuple[Array, Array]:
        """(..., modes, durations) the log of each duration over the expected one, and (..., modes, 1) its variance."""
        known = np.isfinite(nominal)
        expected = np.where(known, nominal, self.nominal) + self.pace
        return LOG_FINE - expected[..., None], (self.pace_spread**2 + ~known * UNKNOWN_ROUTE**2)[..., None]

    def joint(self, apart_m: Array | float, nominal: Array) -> Array:
        """Return the (..., modes, durations) prior of each mode with each of LOG_FINE, up to a factor.

        Args:
            apart_m: The distance from home to work, for one person or several.
            nominal: As in `Clues`.
        """
        rows = nominal.reshape(-1, len(MODES))
        return _joint(self._table, np.array(apart_m, ndmin=1), rows).reshape(*nominal.shape, -1)

    def durations(self, apart_m: float) -> tuple[slice, Array]:
        """Choose the durations that are worth trying for a trip.

        Args:
            apart_m: The distance from home to work.

        Returns:
            A slice of SLOWNESS, and the log prior of each duration in it.
        """
        prior = self.joint(apart_m, NO_ROUTES).sum(axis=0) @ _NEAREST
        likely = (prior > NEGLIGIBLE * prior.max()).nonzero()[0]
        tried = slice(likely[0], likely[-1] + 1)
        return tried, np.log(prior[tried])

    def _likelihood(self, clues: Clues) -> Array:
        """(people, modes, durations) the chance of each mode and duration together with these stacked clues."""
        towers = np.exp(clues.towers - clues.towers.max(axis=-1, keepdims=True))
        return np.asarray(self.joint(clues.apart_m, clues.nominal) * clues.timing[..., None, :] * towers[..., None])

    def fitted(self, people: list[Clues], rounds: int) -> "ModePriors":
        """Return the priors under which some people's clues are likeliest, drawn towards the usual ones.

        Slow traffic moves at a cyclist's pace, so any drivers can be split into faster ones and cyclists. More than a
        few cyclists are therefore accepted only if they explain the records clearly better.

        Args:
            people: Each person's clues.
            rounds: The rounds of expectation-maximisation.
        """
        if not people:
            return self
        clues, usual = Clues(*map(np.array, zip(*people, strict=True))), self.usual(self.share > 0)
        start = replace(self, share=(self.share + usual.share) / 2)
        few, many = (start._improved(clues, usual, rounds, most) for most in (FEW_CYCLISTS, 1.0))
        gain = np.log(many._likelihood(clues).sum(axis=(1, 2)) / few._likelihood(clues).sum(axis=(1, 2))).sum()
        return many if gain > CLEAR_GAIN * len(people) else few

    def _improved(self, clues: Clues, usual: "ModePriors", rounds: int, most_cyclists: float) -> "ModePriors":
        priors = self
        known = np.isfinite(clues.nominal)

        def mean(weight: Array, summed: Array, start: Array) -> Array:
            return np.asarray((summed.sum(axis=0) + PRIOR_PEOPLE * start) / (weight.sum(axis=0) + PRIOR_PEOPLE))

        for _ in range(rounds):
            joint = priors._likelihood(clues)
            joint /= joint.sum(axis=(1, 2), keepdims=True)
            mode, (excess, variance) = joint.sum(axis=-1), priors._excess(clues.nominal)
            own = priors.pace_spread[:, None] ** 2 / variance  # the part of the excess that is the person's pace
            shift, square = (joint * own * excess).sum(axis=-1), (own * excess) ** 2 + own * (1 - own) * variance
            share = mode.sum(axis=0) + 2 * usual.share
            share[CYCLE] = min(share[CYCLE], most_cyclists * share.sum())
            priors = ModePriors(
                share / share.sum(),
                mean(mode, mode * np.log(clues.apart_m)[:, None], usual.log_distance),
                mean(mode * known, mode * np.nan_to_num(clues.nominal), usual.nominal),
                mean(mode, shift + mode * priors.pace, usual.pace),
                np.sqrt(mean(mode, (joint * square.clip(max=0.6)).sum(axis=-1), usual.pace_spread**2)),
            )
        return priors


def mode_chances(prior: Array, clues: Clues) -> Array:
    """Return the chance of each mode for one person.

    Args:
        prior: From `ModePriors.joint`.
        clues: What the person's records say.
    """
    chance = prior @ clues.timing * np.exp(clues.towers - clues.towers.max())
    return np.asarray(chance / chance.sum())


@compiled
def _joint(priors: Array, apart_m: Array, nominal: Array) -> Array:
    """Distance and pace have heavy tails, so that no one odd value rules a mode out."""
    joint = np.zeros((len(apart_m), priors.shape[1], len(LOG_FINE)))
    for row in range(len(apart_m)):
        for mode in range(priors.shape[1]):
            share, log_distance, usual_nominal, pace, spread = priors[:, mode]
            if not share:
                continue
            far, known = (np.log(apart_m[row]) - log_distance) / DISTANCE_SPREAD[mode], np.isfinite(nominal[row, mode])
            weight = share * (1 + far**2 / 12) ** -6.5 / DISTANCE_SPREAD[mode]
            variance = spread**2 + (0.0 if known else UNKNOWN_ROUTE[mode] ** 2)
            for step in range(len(LOG_FINE)):
                square = (LOG_FINE[step] - (nominal[row, mode] if known else usual_nominal) - pace) ** 2
                usual = np.exp(-0.5 * square / variance) / np.sqrt(variance)
                joint[row, mode, step] = weight * (usual + ODD_PACE / (1 + square**2 / variance))
    return joint


def finely(log_chance: Array, tried: slice) -> Array:
    """Interpolate the likelihood of a trip's durations to each of LOG_FINE.

    Args:
        log_chance: The log likelihood of the durations that were tried.
        tried: Which of SLOWNESS those are.

    Returns:
        Likelihoods that add up to 1.
    """
    every = np.full(len(SLOWNESS), -25.0)
    every[tried] = np.maximum(log_chance - log_chance.max(), -25.0)
    every[: tried.start], every[tried.stop :] = every[tried.start], every[tried.stop - 1]
    chance = np.exp(_INTERPOLATE @ every)
    return np.asarray(chance / chance.sum())
