"""The vectors that a run hands out."""

import hashlib
from collections.abc import Iterable

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.data.arrays import tally
from hierembed.data.map_features import MapFeatures
from hierembed.data.sequences import Sequences
from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder
from hierembed.models.network import Network
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.vocabulary import Vocabulary


def encoded_atlas(encoder: PlaceEncoder, visits: Sequences, map_features: MapFeatures | None, simulated: bool) -> Atlas:
    """Give every visited place the vector that the place encoder makes of its visits.

    Args:
        encoder: The place encoder.
        visits: The visits, of any city or period.
        map_features: Points of interest or buildings, if the encoder reads any.
        simulated: Whether the visits are made up.

    Returns:
        The atlas of those places.

    Raises:
        InputError: The encoder was trained with map features and is given none, or the other way round.
    """
    places = visits.visited()
    vocabulary = Vocabulary.of(visits.scheme, places)
    vectors = encoder.embed(encoder.survey(visits, map_features))[places.find(vocabulary.places.ids)]
    space = _digest(each.numpy() for _, each in sorted(encoder.state_dict().items()))
    classed = [column.name for column in encoder.layout.columns if column.values]
    return _atlas(vocabulary, vectors, visits, simulated, space, classed)


def table_atlas(network: Network, training: Sequences, simulated: bool) -> Atlas:
    """Give every place of the training visits its row of the next-place network's own table.

    Args:
        network: The trained network.
        training: The training visits.
        simulated: Whether the visits are made up.

    Returns:
        The atlas of those places.
    """
    vocabulary = Vocabulary.of(training.scheme, training.visited())
    vectors = network.head.embeddings().numpy(force=True)[network.vocabulary.find(vocabulary.places)]
    return _atlas(vocabulary, vectors, training, simulated, _digest([vectors]), [])


def _atlas(
    vocabulary: Vocabulary,
    vectors: NDArray[np.float32],
    visits: Sequences,
    simulated: bool,
    space: str,
    classed: list[str],
) -> Atlas:
    place, count = vocabulary.find(visits.places)[visits.place], len(vocabulary)
    hours, visitors = tally(place, visits.hour_of_week, count, HOURS_PER_WEEK), tally(place, visits.person, count)
    categories = pd.DataFrame({name: _commonest(visits.column(name), place, count) for name in classed})
    return Atlas(vocabulary, vectors, hours, visitors, simulated, space, categories if classed else None)


def _commonest(column: pd.Categorical, place: NDArray[np.int64], places: int) -> pd.Categorical:
    is_given = column.codes >= 0
    counts = tally(place[is_given], column.codes[is_given], places, max(len(column.categories), 1))
    return pd.Categorical.from_codes(np.where(np.diff(counts.indptr), counts.argmax(axis=1), -1), column.categories)


def _digest(arrays: Iterable[NDArray[np.float32]]) -> str:
    return hashlib.sha256(b"".join(each.tobytes() for each in arrays)).hexdigest()[:16]
