"""Places like a given one, by the angle between their embeddings."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError
from hierembed.places.atlas import Atlas

PLACES_AT_ONCE = 8_192
LEAST_LENGTH = 1e-12
SWAPPED_WITHIN_DEGREES = 1


def directions(vectors: NDArray[np.float32], average: NDArray[np.float32]) -> NDArray[np.float32]:
    """Give unit vectors that point away from the average place. What all places share says nothing about any two.

    Args:
        vectors: Embeddings, [places, width].
        average: The mean embedding of all places, [width].

    Returns:
        [places, width]. The dot product of two rows is the similarity of their places.
    """
    centred = vectors - average
    centred /= np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), LEAST_LENGTH)[:, None]
    return np.asarray(centred)


def similar_places(
    atlas: Atlas,
    lon: float,
    lat: float,
    k: int = 10,
    min_distance_m: float = 0,
    *,
    min_visitors: int = 1,
    among: Atlas | None = None,
) -> pd.DataFrame:
    """List the places most like the one at a point.

    Args:
        atlas: The run's places and embeddings.
        lon: Longitude of the point, in WGS84 degrees.
        lat: Its latitude. For a point that nobody visited, the smallest region around it with a known place stands in.
        k: How many places to list.
        min_distance_m: Leave out places nearer than this. Neighbours often have like embeddings.
        min_visitors: Leave out places with fewer distinct visitors.
        among: Another city or period to search instead of `atlas`. Both must have been embedded by one model.

    Returns:
        `place_id, lon, lat, similarity, distance_m, visits, visitors`, most similar first. Similarity is a cosine, from
        -1 to 1. `attrs["place_id"]` is the place at the point, and `attrs["level"]` is as in `Atlas.transform`.

    Raises:
        InputError: No known place is near the point, `k` is under 1, or `among` was embedded by another model.
    """
    if k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    searched = among or atlas
    if among and not (atlas.space and atlas.space == among.space):
        raise InputError(
            "the two runs were not embedded by one model; run `hierembed embed` with one run and the other's visits"
        )
    query, places = _place_at(atlas, lon, lat), searched.vocabulary.places
    (towards,) = directions(query.embedding[None], atlas.average)
    parts = np.array_split(searched.vectors, 1 + len(places) // PLACES_AT_ONCE)
    similarity = np.concatenate([directions(part, searched.average) @ towards for part in parts])
    away_m, visitors = distance_m(query.lon, query.lat, places.lon, places.lat), np.diff(searched.visitors.indptr)
    is_another = (places.ids != query.place_id) | (searched is not atlas)
    others = np.flatnonzero(is_another & (away_m >= min_distance_m) & (visitors >= min_visitors))
    best = pd.Series(similarity[others], others).nlargest(k).index.to_numpy()
    found = pd.DataFrame(
        {
            **places[best].columns(),
            "similarity": similarity[best],
            "distance_m": away_m[best].round().astype(np.int64),
            "visits": searched.hours[best].sum(axis=1),
            "visitors": visitors[best],
        }
    )
    found.attrs = {"place_id": query.place_id, "level": query.level}
    return found


def _place_at(atlas: Atlas, lon: float, lat: float) -> pd.Series:
    if abs(lon) <= 180 and abs(lat) <= 90 and (query := atlas.transform([lon], [lat]).iloc[0]).level != "all":
        return query
    known_lon, known_lat = np.median(atlas.vocabulary.places.lon), np.median(atlas.vocabulary.places.lat)
    is_swapped = max(abs(lat - known_lon), abs(lon - known_lat)) < SWAPPED_WITHIN_DEGREES
    raise InputError(
        f"no known place near longitude {lon}, latitude {lat}{', which look swapped' if is_swapped else ''}; "
        f"this run's places lie around longitude {known_lon:.3f}, latitude {known_lat:.3f}"
    )
