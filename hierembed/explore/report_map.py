"""The report's map. Everything in it is computed from `Areas`, so no rare place reaches the page."""

from dataclasses import replace
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from hierembed.explore.areas import Areas
from hierembed.land_use.figures import class_colours
from hierembed.land_use.saved import SavedStudy
from hierembed.land_use.visit_profiles import HOURS_PER_DAY, SLOT_H, weekday_and_weekend
from hierembed.maps import style
from hierembed.maps.layers import Paint, Shapes, Swatch, are_boxes, by_amount, by_category
from hierembed.places.atlas import Atlas

CONTROL = "Colour"
SHADES = 12  # of each of red, green and blue
DARKEST, LIGHTEST = 25, 235
WIDE_M = 10_000  # regions this wide are mostly empty ground, so they start hidden
MOST_IN_TWO_BYTES = 50_000  # the embeddings of more areas travel at one byte a number


def categories_of(areas: Areas, atlas: Atlas) -> pd.DataFrame:
    """Give the usual category of each place that stands alone. A region gets none: it could be one rare place's.

    Args:
        areas: The places and regions that may be shown.
        atlas: The run's places.

    Returns:
        A row for each area, and a column for each one in `city.features`.
    """
    alone = areas.table.index[areas.table.places == 1]
    known = pd.DataFrame(index=range(len(atlas.vectors))) if atlas.categories is None else atlas.categories
    own = known.iloc[areas.members.indices[areas.members.indptr[alone]]].set_axis(alone).astype("string")
    return own.reindex(areas.table.index).rename(columns=lambda name: f"Usual {name}")


def paints_of(areas: Areas, atlas: Atlas, study: SavedStudy | None, categories: pd.DataFrame) -> dict[str, Paint]:
    """Make the ways to colour the areas.

    Args:
        areas: The places and regions that may be shown.
        atlas: The run's places.
        study: The run's land-use study, if it has one.
        categories: From `categories_of`.

    Returns:
        Each paint under the name that the reader chooses it by.
    """
    return {
        "Cluster": _cluster_paint(areas, atlas),
        "Embedding": _embedding_paint(areas.directions()),
        **{name: _category_paint(name, values) for name, values in categories.items()},
        **(_land_use_paints(areas, atlas, study) if study else {}),
        "Visitors": replace(by_amount("Visitors", areas.table.visitors, style.COOL[1:]), values=None),
    }


def area_layers(areas: Areas, paints: dict[str, Paint], names: pd.Series, categories: pd.DataFrame) -> list[Shapes]:
    """Make the map's layers of data.

    Args:
        areas: The places and regions that may be shown.
        paints: From `paints_of`.
        names: What each area is near, for its tooltip.
        categories: From `categories_of`.

    Returns:
        Wide regions, other regions and places, which together hold the areas in their order. The top one has the
        legend.
    """
    table = areas.table
    details = {"Near": names, **categories, "Visits": table.visits, "Visitors": table.visitors}
    is_region = (table.places > 1).to_numpy()
    is_wide = is_region & (table.size_m >= WIDE_M).to_numpy()
    kinds = [  # which areas, the name of their check box, their opacity, and whether they show at first
        (is_wide, "Rare places, in regions of 10 km and up", 0.3, bool(is_wide.all())),
        (is_region & ~is_wide, "Rare places, in smaller regions (pale)", 0.35, True),
        (~is_region, "", 1.0, True),
    ]
    layers = []
    for rows, name, opacity, visible in kinds:
        if not rows.any():
            continue
        merged = {"Merged places": table.places} if name else {}
        layer = Shapes(
            areas.outlines[rows],
            {(view,): replace(paint, codes=np.asarray(paint.codes)[rows]) for view, paint in paints.items()},
            edge="" if are_boxes(areas.outlines[rows]) else "#ffffff",
            controls=[CONTROL],
            name=name,
            visible=visible,
            opacity=opacity,
            details=pd.DataFrame({**details, **merged, "Id": table.place_id})[rows],
            searched=["Id", *categories],
        )
        layers.append(layer)
    return [*(replace(layer, legend=False) for layer in layers[:-1]), *layers[-1:]]


def script_data(areas: Areas, atlas: Atlas) -> dict[str, Any]:
    """Give what report.js needs to list similar places and to chart visiting hours.

    Args:
        areas: The places and regions that may be shown.
        atlas: The run's places.

    Returns:
        Arrays with a row for each area, and the numbers that describe them, under the names that the script uses.
    """
    hours = weekday_and_weekend(areas.members @ atlas.hours, slot_h=1)
    # A cosine ignores length, so each vector is stretched to fill the range of a small whole number.
    directions, whole = areas.directions(), np.int16 if len(hours) <= MOST_IN_TWO_BYTES else np.int8
    largest = np.maximum(directions.max(1), -directions.min(1))
    directions *= np.iinfo(whole).max / np.where(largest > 0, largest, 1)[:, None]
    return {
        "width": areas.vectors.shape[1],
        "vectors": np.rint(directions, out=directions).astype(whole),
        "hours": hours.astype(np.min_scalar_type(int(hours.max(initial=0)))),
        "centres": areas.table[["lon", "lat"]].to_numpy(np.float32).ravel(),
        "regions": int((areas.table.places > 1).sum()),
        "minVisitors": areas.min_visitors,
    }


def _cluster_paint(areas: Areas, atlas: Atlas) -> Paint:
    """Each cluster is named by the time of the week at which its share of visits most exceeds that of all areas."""
    visits = pd.DataFrame(weekday_and_weekend(areas.members @ atlas.hours, SLOT_H)).groupby(areas.table.cluster).sum()
    excess = visits.div(visits.sum(axis=1).clip(lower=1), axis=0) - visits.sum() / max(visits.sum().sum(), 1)
    names = []
    for cluster, slots in excess.iterrows():
        is_weekend, hour = divmod(SLOT_H * int(slots.argmax()), HOURS_PER_DAY)
        names.append(f"{cluster} · {'Sat–Sun' if is_weekend else 'Mon–Fri'} {hour}–{hour + SLOT_H}h")
    swatches = [Swatch(*look) for look in style.colours_for(names).items()]
    note = "Groups of like embeddings, each with the time at which it is unusually busy."
    return Paint("Cluster", swatches, (areas.table.cluster - 1).to_numpy(np.uint16), note=note)


def _category_paint(title: str, values: pd.Series) -> Paint:
    colours = style.colours_for(values.value_counts().index[: len(style.CATEGORIES)])
    paint = by_category(title, values, colours)
    return replace(paint, swatches=[*paint.swatches[:-1], Swatch("other or none", style.MISSING)])


def _embedding_paint(points: NDArray[np.float32]) -> Paint:
    """The three main axes of the embeddings as red, green and blue, each spread evenly by rank."""
    _, axes = np.linalg.eigh(points.T @ points)
    along = pd.DataFrame(points @ axes[:, ::-1].take(range(3), axis=1, mode="clip"))
    shade = (along.rank(method="min") - 1).to_numpy(np.int64) * SHADES // max(len(points), 1)
    levels = np.linspace(DARKEST, LIGHTEST, SHADES).astype(int)
    swatches = [Swatch("", "#{:02x}{:02x}{:02x}".format(*colour)) for colour in product(levels, repeat=3)]
    note = "Places with like embeddings have like colours. A colour has no meaning of its own."
    return Paint("Embedding", swatches, (shade @ [SHADES**2, SHADES, 1]).astype(np.uint16), note=note)


def _land_use_paints(areas: Areas, atlas: Atlas, study: SavedStudy) -> dict[str, Paint]:
    colours = class_colours(study.classes.sort_values("places", ascending=False, kind="stable").label)
    predictions = study.predictions("place_id", "label", "predicted").set_index("place_id")
    predictions = predictions.reindex(atlas.vocabulary.places.ids)
    views = {
        "Land use": ("label", "As your labels give it."),
        "Predicted land use": ("predicted", "Guessed from the embeddings by a classifier that saw most of the labels."),
    }
    return {
        view: replace(by_category(view, _commonest(predictions[column], areas.members), colours), note=note)
        for view, (column, note) in views.items()
    }


def _commonest(labels: pd.Series, members: sparse.csr_array) -> pd.Series:
    """Each area's commonest label among its places; missing where none has one."""
    votes = pd.DataFrame({"area": members.tocoo().row, "label": labels.array[members.indices]}).value_counts()
    return votes.reset_index().drop_duplicates("area").set_index("area").label.reindex(range(members.shape[0]))
