"""Fit the model to a sample of people, none of whose true modes or routes is known."""

import math
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.fitting import Trial, fit_powers, fit_radio, prior_score, same_way_home
from commute.methods.likelihood.habits import turns_by_angle
from commute.methods.likelihood.model import Choice, Model
from commute.methods.likelihood.modes import ModePriors
from commute.methods.likelihood.network import Found, Network
from commute.methods.likelihood.popularity import fit_popularity
from commute.methods.likelihood.posterior import Effort, NoWay
from commute.methods.likelihood.sightings import Sightings
from commute.people.places import HOME, Places
from commute.people.records import Person
from commute.people.status import Unroutable

TRIAL = Effort(warm_steps=200, samples=16, steps=30)
FIT_PEOPLE = 200  # for the radio and the modes; the roads' popularity is learned from the whole sample
SPEEDS_PEOPLE = 200
ROUNDS = 30  # of expectation-maximisation for the modes

Commuter = tuple[Person, Places, Array]  # with their trips
Seen = list[tuple[Person, Sightings]]


def learn(model: Model, commuters: list[Commuter]) -> dict[str, Any]:
    """Fit the parameters in turn, each from routes found under those before it.

    Returns:
        What `Model` takes as its `fit`.
    """
    some = commuters[:: math.ceil(len(commuters) / FIT_PEOPLE) or 1]
    sample = sightings(model, some)
    _choose_speeds(model, _spread(sample, SPEEDS_PEOPLE))
    model.priors = model.priors.fitted([seen.clues() for _, seen in sample], ROUNDS // 3)
    choices = _choices(model, sample)
    model.priors = model.priors.fitted([choice.clues for _, _, choice in choices], ROUNDS)
    trials = [
        Trial(person, seen, choice.found)
        for person, seen, choice in choices
        if isinstance(choice.found, Found) and not any(seen.off_map)
    ]
    if trials:
        radio = fit_radio(trials, model.motor.locator, model.usual_radio)
        model.use_radio(radio, fit_powers(trials, radio).round(2))
        model.same_way_home = round(same_way_home(trials), 2)
        fit_popularity(model, commuters)
    model.priors = ModePriors.from_dict(model.priors.to_dict())  # rounded as it is stored
    return model.to_fit() | {"people": len(choices)}


def _spread(sample: Seen, most: int) -> Seen:
    on_map = [(person, seen) for person, seen in sample if not any(seen.off_map)]
    return on_map[:: math.ceil(len(on_map) / most) or 1]


def sightings(model: Model, commuters: list[Commuter]) -> Seen:
    sample = []
    for person, places, trips in commuters:
        with suppress(Unroutable):
            sample.append((person, model.sightings(person, places, trips)))
    return sample


def _choices(model: Model, sample: Seen) -> list[tuple[Person, Sightings, Choice]]:
    """Modes and routes from the mornings alone, so that the evenings can show whether people retrace their way."""
    choices = []
    for person, seen in sample:
        with suppress(Unroutable):
            choices.append((person, seen, model.choose(person, seen, seen.evidence(seen.origin == HOME), TRIAL)))
    return choices


def foresight(network: Network, sample: Seen) -> float:
    """How well a network's prior alone foretells the towers that these people pass, as a log chance."""
    total = 0.0
    for person, seen in sample:
        with suppress(NoWay):
            posterior, ends = network.posterior(person, seen, seen.anchors)
            total += prior_score(posterior, seen, ends)
    return total


def _choose_speeds(model: Model, sample: Seen) -> None:
    """Take the posted limits in place of the classes' usual speeds if drivers seem to choose their way by them."""
    by_class, posted = copy(model.motor), copy(model.motor)
    posted.graph = Graph.of_mode(model.roads, "motor")
    if np.allclose(posted.graph.time_s, by_class.time_s):
        return
    posted.time_s = posted.cost_s = posted.graph.time_s
    posted.fans = by_class.fans = turns_by_angle(posted.graph)
    if foresight(posted, sample) > foresight(by_class, sample):
        del posted.fans
        model.speeds, model.networks = "posted", {"motor": posted}
