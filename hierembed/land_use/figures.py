"""The paper's Figures 4 and 5: the confusion matrix, and maps of true and predicted land use."""

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd

from hierembed.maps import style
from hierembed.places import mesh
from hierembed.places.land_classes import LandUse

MOST_CLASSES_SHOWN = 20
STRAY_SHARE = 0.005  # a map may leave out this share of places on each side, so that a holiday does not shrink the city
MAP_CELLS = 400  # across a panel; a wider city is drawn in coarser cells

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
}


def class_colours(labels: Iterable[str]) -> dict[str, str]:
    """Customary colours for the paper's classes, in its order; the house palette for any others, in the order given."""
    present = list(labels)
    if set(present) <= set(_PAPER_COLOURS):
        return {use.value: colour for use, colour in _PAPER_COLOURS.items() if use in present}
    return dict(zip(present, cycle(style.CATEGORIES)))


def draw_confusion(confusion: pd.DataFrame, title: str, path: Path) -> None:
    """Each row as shares of its true class, for the commonest classes."""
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
        for row, column in np.argwhere(shares >= 0.005):
            ink = "white" if shares[row, column] > 0.55 else style.INK
            axes.text(
                column,
                row,
                f"{100 * shares[row, column]:.0f}",
                ha="center",
                va="center",
                color=ink,
                size=8,
                in_layout=False,
            )
        figure.savefig(path)


def draw_maps(predictions: pd.DataFrame, title: str, path: Path) -> None:
    """The labels, the guesses for held-out blocks and the paper's probe, over the labelled area."""
    from matplotlib.colors import to_rgba_array
    from matplotlib.patches import Patch

    colours = class_colours(predictions.label.value_counts().index[: len(style.CATEGORIES)])
    palette = to_rgba_array([*colours.values(), style.MISSING])
    cells, size_m, (low, high) = _frame(predictions)
    inside = ((cells >= low) & (cells <= high)).all(1)
    corners = mesh.bounds(np.array([low, high]), size_m)
    west, south, east, north = *corners[0, :2], *corners[1, 2:]
    panels = {
        "label": "Labels",
        "held_out": "Predicted for held-out blocks",
        "predicted": "Predicted, training places too",
    }
    shape = (north - south) / (east - west) / np.cos(np.radians(north))
    with style.new_figure(14, 1.6 + 4.5 * np.clip(shape, 0.4, 1.8)) as figure:
        for axes, (column, name) in zip(figure.subplots(1, 3), panels.items(), strict=True):
            picture = np.ones((*(high - low + 1), 4))
            picture[*(cells[inside] - low).T] = palette[pd.Index(colours).get_indexer(predictions[column][inside])]
            axes.imshow(picture, origin="lower", extent=(west, east, south, north), interpolation="nearest")
            axes.set_title(name)
            style.finish_map(axes, (west, south, east, north))
        key = [Patch(color=colour) for colour in palette]
        figure.legend(key, [*map(_short, colours), "other or none"], loc="outside lower center", ncols=6)
        figure.suptitle(title)
        figure.savefig(path)


def _frame(predictions: pd.DataFrame) -> tuple[mesh.Cells, int, mesh.Cells]:
    """Each place's cell in the picture, the cells' size, and the first and last cell shown."""
    places = mesh.cells_at(predictions.lon, predictions.lat)
    limits = np.quantile(places[predictions.label.notna()], [STRAY_SHARE, 1 - STRAY_SHARE], axis=0, method="nearest")
    size_m = mesh.PLACE_M * (1 + int(np.ptp(limits, axis=0).max()) // MAP_CELLS)
    return mesh.coarsen(places, size_m), size_m, mesh.coarsen(limits, size_m) + np.array([[-3], [3]])


def _short(label: str) -> str:
    return label if len(label) <= 30 else label[:29] + "…"
