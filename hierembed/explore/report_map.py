"""The report's map. Everything in it is computed from `Areas`, so no rare place reaches the page."""

from dataclasses import replace
from itertools import cycle, product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from hierembed.explore.areas import Areas
from hierembed.land_use.figures import class_colours
from hierembed.land_use.files import SavedStudy
from hierembed.land_use.visit_profiles import weekday_and_weekend
from hierembed.maps import style
from hierembed.maps.layers import Boxes, Paint, Swatch, by_amount, by_category
from hierembed.places.atlas import Atlas

SHADES = 12  # of each of red, green and blue
_LAYERS = (  # name, sizes in metres, opacity
    ("Merged regions, 10 km and up", (10_000, 80_000), 0.08),
    ("Merged regions, up to 1 km", (250, 1_000), 0.6),
    ("", (125, 125), 1.0),
)


def map_layers(areas: Areas, study: SavedStudy | None) -> list[Boxes]:
    """Layers that hold the areas in their order, larger ones fainter. Only the top one has a legend."""
    clusters = {
        str(number): colour for number, colour in zip(sorted(set(areas.table.cluster)), cycle(style.CATEGORIES))
    }
    views = {
        "Embedding": _embedding_paint(areas.directions()),
        "Cluster": by_category("Cluster", areas.table.cluster, clusters)[""],
        **(_land_use_paints(areas, study) if study else {}),
        "Visitors": replace(by_amount("Visitors", areas.table.visitors, style.COOL[1:])[""], values=None),
    }
    details = areas.table[["place_id", "places", "visits", "visitors", "cluster"]]
    details = details.set_axis(["Cell", "Places", "Visits", "Visitors", "Cluster"], axis="columns")
    layers = []
    for name, sizes_m, opacity in _LAYERS:
        if (rows := areas.table.size_m.between(*sizes_m).to_numpy()).any():
            paints = {view: replace(paint, codes=np.asarray(paint.codes)[rows]) for view, paint in views.items()}
            layers.append(Boxes(areas.bounds[rows], paints, name=name, opacity=opacity, details=details[rows]))
    return [*(replace(layer, legend=False) for layer in layers[:-1]), *layers[-1:]]


def click_data(areas: Areas, atlas: Atlas) -> dict[str, Any]:
    """For report.js: each area's direction and visiting hours, a byte a number, scaled to the area's largest."""
    hours = weekday_and_weekend(areas.members @ atlas.hours, bin_h=1)
    hours /= np.repeat([5, 2], 24)  # days of each kind in a week
    return {
        "width": areas.vectors.shape[1],
        "vectors": _bytes(areas.directions()),
        "hours": _bytes(hours),
    }


def _bytes(rows: NDArray[np.floating]) -> NDArray[np.int8]:
    """Uses up `rows`."""
    rows *= 127 / np.maximum(np.maximum(rows.max(1), -rows.min(1)), 1e-12)[:, None]
    return np.asarray(np.rint(rows, out=rows), np.int8)


def _embedding_paint(points: NDArray[np.float32]) -> Paint:
    """The three main axes of the embeddings as red, green and blue, each spread evenly by rank."""
    _, axes = np.linalg.eigh(points.T @ points)
    along = pd.DataFrame(points @ axes[:, ::-1].take(range(3), axis=1, mode="clip"))
    shade = (along.rank(method="min") - 1).to_numpy(np.int64) * SHADES // max(len(points), 1)
    levels = np.linspace(25, 235, SHADES).astype(int)
    swatches = [Swatch("", "#{:02x}{:02x}{:02x}".format(*colour)) for colour in product(levels, repeat=3)]
    return Paint("Like colours, like embeddings", swatches, (shade @ [SHADES**2, SHADES, 1]).astype(np.uint16))


def _land_use_paints(areas: Areas, study: SavedStudy) -> dict[str, Paint]:
    colours = class_colours(study.classes.sort_values("places", ascending=False, kind="stable").label)
    columns = {"Land use": "label", "Predicted land use": "predicted"}
    predictions = study.predictions(*columns.values())
    return {
        view: by_category(view, _commonest(predictions[column], areas.members), colours)[""]
        for view, column in columns.items()
    }


def _commonest(labels: pd.Series, members: sparse.csr_array) -> pd.Series:
    """Each area's commonest label among its places; missing where none has one."""
    votes = pd.DataFrame({"area": members.tocoo().row, "label": labels.array[members.indices]}).value_counts()
    return votes.reset_index().drop_duplicates("area").set_index("area").label.reindex(range(members.shape[0]))
