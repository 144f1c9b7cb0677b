"""Fit the model to a sample of people, none of whose true modes or routes is known."""

import math
from collections.abc import Iterable, Iterator
from contextlib import suppress
from copy import copy
from typing import Any

import numpy as np

from commute.arrays import Array
from commute.methods.graph import Graph
from commute.methods.likelihood.confidence import NoRoad, strain
from commute.methods.likelihood.fitting import Trial, fit_radio, prior_score, same_way_home
from commute.methods.likelihood.habits import turns_by_angle
from commute.methods.likelihood.model import Choice, Model
from commute.methods.likelihood.modes import ModePriors
from commute.methods.likelihood.network import Found, Network
from commute.methods.likelihood.posterior import FULL, Effort, NoWay
from commute.methods.likelihood.sightings import Sightings
from commute.methods.likelihood.tallies import Popularity, Powers
from commute.people.places import HOME, Places
from commute.people.records import Person
from commute.people.status import Unroutable

TRIAL = Effort(samples=12, steps=40)
FIT_PEOPLE = 200  # for the radio; the modes, the towers' powers and the roads' popularity take the whole sample
FEWEST_PEOPLE = 5  # with fewer, one odd route would shape the radio
NO_ROAD_PEOPLE = 100
ROUNDS = 30  # of expectation-maximisation for the modes

Commuter = tuple[Person, Places, Array]  # with their trips
Seen = list[tuple[Person, Sightings]]


def learn(model: Model, commuters: list[Commuter]) -> dict[str, Any]:
    """Fit the parameters in turn, each from routes found under those before it.

    Args:
        model: The model, which is changed in place.
        commuters: Some people, each with their places and trips.

    Returns:
        What `Model` takes as its `fit`.
    """
    sample = list(_sightings(model, commuters[:: math.ceil(len(commuters) / FIT_PEOPLE) or 1]))
    _choose_speeds(model, [(person, seen) for person, seen in sample if not any(seen.off_map)])
    model.priors = model.priors.fitted([seen.clues() for _, seen in sample], ROUNDS // 3)
    _fit_radio(model, sample)
    people = _fit_everybody(model, commuters)
    model.priors = ModePriors.from_dict(model.priors.to_dict())  # rounded as it is stored
    _fit_no_road(model, sample[:: math.ceil(len(sample) / NO_ROAD_PEOPLE) or 1])
    return model.to_fit() | {"people": people}


def _fit_radio(model: Model, sample: Seen) -> None:
    """Route from the mornings alone, so that the evenings can show whether people retrace their way."""
    choices = list(_choices(model, sample, opposite_weight=0.0))
    model.priors = model.priors.fitted([choice.clues for _, _, choice in choices], ROUNDS)
    trials = [
        Trial(person, seen, choice.found)
        for person, seen, choice in choices
        if isinstance(choice.found, Found) and not any(seen.off_map)
    ]
    if len(trials) >= FEWEST_PEOPLE:
        model.use_radio(fit_radio(trials, model.motor.locator, model.usual_radio), model.power)
        model.same_way_home = round(same_way_home(trials), 2)


def _fit_everybody(model: Model, commuters: list[Commuter]) -> int:
    """Fit what takes many people to see, and give the number who were routed."""
    powers, popularity, clues = Powers(len(model.power)), Popularity(model.motor), []
    for person, seen, choice in _choices(model, _sightings(model, commuters), model.opposite_weight):
        clues.append(choice.clues)
        if isinstance(choice.found, Found):
            powers.add(person, seen, choice.found)
            if choice.found.network is model.motor:
                popularity.add(choice.found)
    model.priors = model.priors.fitted(clues, ROUNDS // 3)
    model.use_radio(model.radio, powers.fitted(model.radio))
    model.use_popularity(popularity.fitted())
    return len(clues)


def _fit_no_road(model: Model, sample: Seen) -> None:
    """This takes the full effort, since a shorter run overstates how hard a route was to find."""
    strains = [
        strain(choice.found, seen.one_way[HOME])
        for _, seen, choice in _choices(model, sample, model.opposite_weight, FULL)
        if isinstance(choice.found, Found)
    ]
    model.no_road = NoRoad.fitted(np.array(strains))


def _sightings(model: Model, commuters: list[Commuter]) -> Iterator[tuple[Person, Sightings]]:
    for person, places, trips in commuters:
        with suppress(Unroutable):
            yield person, model.sightings(person, places, trips)


def _choices(
    model: Model, sample: Iterable[tuple[Person, Sightings]], opposite_weight: float, effort: Effort = TRIAL
) -> Iterator[tuple[Person, Sightings, Choice]]:
    for person, seen in sample:
        with suppress(Unroutable):
            yield person, seen, model.choose(person, seen, seen.both_ways(HOME, opposite_weight), effort)


def _prior_fit(network: Network, sample: Seen) -> float:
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
    if _prior_fit(posted, sample) > _prior_fit(by_class, sample):
        del posted.fans
        vars(posted).pop("traffic", None)
        model.speeds, model.networks = "posted", {"motor": posted}
