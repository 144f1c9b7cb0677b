"""The paper's Figures 4 and 5: the confusion matrix, and maps of true and predicted land use."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.maps import style
from hierembed.places import mesh
from hierembed.places.land_classes import LandUse
from hierembed.places.scheme import UNKNOWN, Scheme

MOST_CLASSES_SHOWN = 20
STRAY_SHARE = 0.005  # a map may leave out this share of places on each side, so that a holiday does not shrink the city
MAP_CELLS = 400  # across a panel; a wider city is drawn in coarser cells
MARGIN_CELLS = 3
MOST_LETTERS = 30
LEAST_SHARE_WRITTEN = 0.005
WHITE_INK_FROM = 0.55  # the share from which a cell of the confusion matrix is too dark for black

_PAPER_COLOURS = {
    LandUse.FARMLAND: "#c9d24f",
    LandUse.FOREST: "#1f6b35",
    LandUse.WASTE: "#9c9478",
    LandUse.HIGH_RISE: "#d7301f",
    LandUse.FACTORIES: "#7f4f24",
    LandUse.LOW_RISE: "#f9b277",
    LandUse.ROADS: "#777777",
    LandUse.RAILROADS: "#111111",
    LandUse.PUBLIC: "#8a4fb0",
    LandUse.VACANT: "#e9a3c9",
    LandUse.PARKS: "#55c06a",
    LandUse.RIVERS: "#56b4e9",
    LandUse.SEASHORE: "#f0d500",
    LandUse.SEA: "#1f4e9e",
    LandUse.GOLF: "#00a69a",
    "Buildings": "#ef7b4d",  # these two are classes of MLIT's national mesh
    "Other land": "#b79ac9",
}


def class_colours(labels: Iterable[str]) -> dict[str, str]:
    """Choose a colour for each class of land use.

    Args:
        labels: The names of the classes.

    Returns:
        Colours by name. The paper's classes get customary ones, in its order. Any others keep the order given.
    """
    present = list(labels)
    if set(present) <= set(_PAPER_COLOURS):
        return {str(use): colour for use, colour in _PAPER_COLOURS.items() if use in present}
    return style.colours_for(present)


def draw_confusion(confusion: pd.DataFrame, title: str, path: Path) -> None:
    """Draw the confusion matrix of the commonest classes, with each row as shares of its true class.

    Args:
        confusion: As in `LandUseStudy`.
        title: The heading of the picture.
        path: The file to write.
    """
    totals = confusion.sum(axis=1)
    shown = list(class_colours(totals.nlargest(MOST_CLASSES_SHOWN).index))
    shares = confusion.div(totals, axis=0).loc[shown, shown].to_numpy()
    side_in = 3.8 + 0.25 * len(shown)
    with style.new_figure(side_in + 0.8, side_in) as figure:
        axes = figure.subplots()
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        axes.set_xticks(range(len(shown)), [_short(name) for name in shown], rotation=45, ha="right")
        axes.set_yticks(range(len(shown)), [f"{_short(name)} ({totals[name]:,})" for name in shown])
        axes.set(xlabel="Predicted, % of the true class", ylabel="True (places)")
        figure.suptitle(title)
        for row, column in np.argwhere(shares >= LEAST_SHARE_WRITTEN):
            ink = "white" if shares[row, column] > WHITE_INK_FROM else style.INK
            percent = f"{100 * shares[row, column]:.0f}"
            axes.text(column, row, percent, ha="center", va="center", color=ink, size=8, in_layout=False)
        figure.savefig(path)


def draw_maps(predictions: pd.DataFrame, scheme: Scheme, title: str, path: Path) -> None:
    """Map the labelled area three times: the labels, the guesses for held-out blocks, and those for every place.

    Args:
        predictions: As in `LandUseStudy`.
        scheme: The run's kind of places.
        title: The heading of the picture.
        path: The file to write.
    """
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    colours = class_colours(predictions.label.value_counts().index[:MOST_CLASSES_SHOWN])
    palette = to_rgba_array([*colours.values(), style.MISSING])
    place, (west, south, east, north) = _raster(predictions, scheme)
    panels = {
        "label": "Labels",
        "held_out": "Predicted for held-out blocks",
        "predicted": "Predicted, training places too",
    }
    aspect = (north - south) / (east - west) / np.cos(np.radians(north))
    with style.new_figure(14, 1.6 + 4.5 * np.clip(aspect, 0.4, 1.8)) as figure:
        for axes, (column, name) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            colour = palette[pd.Index(colours).get_indexer(predictions[column])]
            picture = np.where(place[..., None] == UNKNOWN, 1.0, colour[place])
            axes.imshow(picture, origin="lower", extent=(west, east, south, north), interpolation="nearest")
            axes.set_title(name)
            style.finish_map(axes, (west, south, east, north))
        key = [Patch(color=colour) for colour in palette]
        figure.legend(key, [*map(_short, colours), "other or none"], loc="outside lower center", ncols=6)
        figure.suptitle(title)
        figure.savefig(path)


def _raster(predictions: pd.DataFrame, scheme: Scheme) -> tuple[NDArray[np.int64], list[float]]:
    """A grid of mesh cells over the labelled area, with the row of the place that each shows, and the grid's bounds."""
    centres = mesh.cells_at(predictions.lon, predictions.lat)
    limits = np.quantile(centres[predictions.label.notna()], [STRAY_SHARE, 1 - STRAY_SHARE], axis=0, method="nearest")
    cell_m = mesh.PLACE_M * (1 + int(np.ptp(limits, axis=0).max()) // MAP_CELLS)
    margin = MARGIN_CELLS + int(scheme.size_m // cell_m)
    low, high = mesh.coarsen(limits, cell_m) + np.array([[-margin], [margin]])
    place = np.full(high - low + 1, UNKNOWN)
    if scheme.size_m > cell_m / 2 and not scheme.columns:  # a place may cover cells besides that of its centre
        lon, lat = mesh.centres(low + np.indices(place.shape).reshape(2, -1).T, cell_m)
        rows, found = scheme.locate(pd.DataFrame({"lon": lon, "lat": lat}))
        place.flat[:] = np.append(pd.Index(predictions.place_id).get_indexer(found.ids), UNKNOWN)[rows]
    cells = mesh.coarsen(centres, cell_m)
    inside = ((cells >= low) & (cells <= high)).all(1)
    place[*(cells[inside] - low).T] = np.flatnonzero(inside)
    corners = mesh.bounds(np.array([low, high]), cell_m)
    return place, [*corners[0, :2], *corners[1, 2:]]


def _short(label: str) -> str:
    return label if len(label) <= MOST_LETTERS else label[: MOST_LETTERS - 1] + "…"
