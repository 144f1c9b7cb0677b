"""The vectors that a run hands out."""

import numpy as np
from numpy.typing import NDArray
from scipy.fft import dct

from hierembed.data.crowd import tally
from hierembed.data.profiles import Table, profile_places
from hierembed.data.sequences import Sequences
from hierembed.models.network import Network
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.vocabulary import Vocabulary

Vectors = NDArray[np.float32]

_LEARNED_VARIANCE = 0.05  # of the profile's; the learned slices mostly tell where a place is, not what


def make_atlas(network: Network, training: Sequences, simulated: bool) -> Atlas:
    """Every place's vector, beside when and by whom it was visited."""
    vocabulary = Vocabulary.of(training.scheme, training.visited())
    vectors = network.head.embeddings().numpy(force=True)[network.vocabulary.find(vocabulary.places)]
    if network.method.profile:
        vectors = _blend(profile_places(training, vocabulary), vectors)
    place = vocabulary.find(training.places)[training.place]
    hours = tally(place, training.hour_of_week, len(vocabulary), HOURS_PER_WEEK)
    return Atlas(vocabulary, vectors, hours, tally(place, training.person, len(vocabulary)), simulated)


def _blend(profile: Table, learned: Vectors) -> Vectors:
    """The main directions of both together, as many as `learned` is wide.

    A final rotation spreads every direction over all dimensions. Distances stay the same, and a classifier that
    standardises its inputs no longer blows the faintest directions up to the size of the strongest.
    """
    both, width = np.hstack([profile, learned], dtype=np.float32), learned.shape[1]
    both[:, -width:] -= learned.mean(0, np.float64)
    products = both.T @ both
    squares = np.diagonal(products)
    scale = np.ones_like(squares)
    scale[-width:] = np.sqrt(_LEARNED_VARIANCE * squares[:-width].sum() / max(squares[-width:].sum(), 1e-12))
    directions = np.linalg.eigh(products * np.outer(scale, scale))[1][:, ::-1][:, :width]
    return both @ (scale[:, None] * dct(directions, type=4, norm="ortho", axis=1))  # type: ignore[no-any-return]
