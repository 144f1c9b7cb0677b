"""Places like a given one, by the angle between their embeddings."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.atlas import Atlas, describe_places

PLACES_AT_ONCE = 8_192


def directions(vectors: NDArray[np.float32], average: NDArray[np.float32]) -> NDArray[np.float32]:
    """Unit vectors away from the average place. What all places share says nothing about any two of them."""
    centred = vectors - average
    centred /= np.maximum(np.sqrt(np.einsum("ij,ij->i", centred, centred)), 1e-12)[:, None]
    return np.asarray(centred)


def similar_places(atlas: Atlas, lon: float, lat: float, k: int = 10, min_distance_m: float = 0) -> pd.DataFrame:
    """The `k` places most like the one at a point: `place_id, lon, lat, similarity, distance_m, visits, visitors`.

    Similarity is a cosine, from -1 to 1. Neighbours share slices of their embeddings, and `min_distance_m` looks past
    them. A point that nobody visited stands for the smallest region around it with a known place, which the result's
    `attrs["level"]` names.
    """
    if k < 1:
        raise InputError(f"k must be 1 or more, not {k}")
    query = _embed(atlas, lon, lat)
    similarity = _cosines(atlas, query.embedding)
    away_m = distance_m(query.lon, query.lat, *mesh.centres(atlas.vocabulary.cells))
    others = np.flatnonzero(away_m >= max(min_distance_m, 0.01))
    best = pd.Series(similarity[others], others).nlargest(k).index.to_numpy()
    found = pd.DataFrame(
        {
            **describe_places(atlas.vocabulary.cells[best]),
            "similarity": similarity[best],
            "distance_m": away_m[best].round().astype(np.int64),
            "visits": atlas.hours[best].sum(axis=1),
            "visitors": np.diff(atlas.visitors.indptr)[best],
        }
    )
    found.attrs = {"place_id": query.place_id, "level": query.level}
    return found


def _cosines(atlas: Atlas, query: NDArray[np.float32]) -> NDArray[np.float32]:
    (towards,) = directions(query[None], atlas.average)
    parts = np.array_split(atlas.vectors, 1 + len(atlas.vectors) // PLACES_AT_ONCE)
    return np.concatenate([directions(part, atlas.average) @ towards for part in parts])


def _embed(atlas: Atlas, lon: float, lat: float) -> pd.Series:
    if abs(lon) <= 180 and abs(lat) <= 90 and (query := atlas.transform([lon], [lat]).iloc[0]).level != "all":
        return query
    known_lon, known_lat = np.median(mesh.centres(atlas.vocabulary.cells), axis=1)
    is_swapped = abs(lat - known_lon) < 1 and abs(lon - known_lat) < 1
    raise InputError(
        f"no known place near longitude {lon}, latitude {lat}{', which look swapped' * bool(is_swapped)}; "
        f"this run's places lie around longitude {known_lon:.3f}, latitude {known_lat:.3f}"
    )
