"""What a map shows: layers of features in WGS84, and the paint that turns their values into colours and a legend."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from hierembed.maps import style

HIDDEN = 65_535  # the code of a feature that a view does not draw
MAX_WIDTH_PX = 7.0


@dataclass(frozen=True)
class Swatch:
    """The colour and line width of some features. A swatch without a label stays out of the legend."""

    label: str
    colour: str  # "#rrggbb"
    width_px: float = 1.0


@dataclass(frozen=True)
class Paint:
    """How one view colours a layer, and what its legend says.

    Attributes:
        title: The heading of the legend.
        swatches: The looks to choose from.
        codes: Each feature's index into `swatches`, or `HIDDEN`. With None, every feature takes the first.
        values: A number for each feature, which the tooltip shows after the title in place of the swatch's label.
        details: A row for each feature, which the tooltip shows in place of the title and the value.
        note: A sentence under the heading of the legend.
    """

    title: str
    swatches: Sequence[Swatch]
    codes: NDArray[np.uint16] | None = None
    values: NDArray[np.float64] | None = None
    details: pd.DataFrame | None = None
    note: str = ""


Choice = tuple[str, ...]  # one option for each of a layer's `controls`


@dataclass(frozen=True, kw_only=True)
class Layer:
    """What all layers have in common.

    Attributes:
        controls: The names of the page's controls that choose among the layer's views. A layer with no view for the
            chosen options is not drawn.
        name: If given, the label of a check box that hides the layer.
        visible: Whether that box is ticked at first.
        legend: Whether the layer's colours are explained in the legend.
        base: Whether the layer is there only to show where one is. It then has no tooltip and cannot be selected.
        opacity: From 0 to 1.
        details: A row for each feature, shown as text in its tooltip.
        searched: The text columns of `details` in which the search box looks.
    """

    controls: Sequence[str] = ()
    name: str = ""
    visible: bool = True
    legend: bool = True
    base: bool = False
    opacity: float = 1.0
    details: pd.DataFrame | None = None
    searched: Sequence[str] = ()


@dataclass(frozen=True)
class Lines(Layer):
    """Shapely LineStrings. Directed ones are drawn to the right of their direction, with arrows when zoomed in."""

    geometry: ArrayLike
    views: Paint | Mapping[Choice, Paint]
    directed: bool = False


@dataclass(frozen=True)
class Shapes(Layer):
    """Shapely polygons, or else only points, which are drawn as dots. They are outlined if `edge` gives a colour."""

    geometry: ArrayLike
    views: Paint | Mapping[Choice, Paint]
    edge: str = ""


@dataclass(frozen=True)
class Labels(Layer):
    """The `Name` column of `details`, written at [n, 2] `points` and turned anticlockwise by `angles` in radians.

    A name appears once the thing that it names, `sizes_m` across, is large enough on the screen. Earlier names win.
    """

    points: ArrayLike
    views: Paint | Mapping[Choice, Paint]
    angles: NDArray[np.float32]
    sizes_m: NDArray[np.float32]


AnyLayer = Lines | Shapes | Labels


def are_boxes(shapes: ArrayLike) -> bool:
    """Tell whether each of the `shapes` fills its bounds, as the cells of a grid do."""
    west, south, east, north = shapely.bounds(shapes).T
    return bool(np.allclose(shapely.area(shapes), (east - west) * (north - south), atol=0))


def plain(label: str, colour: str, width_px: float = 1.0) -> Paint:
    """Give every feature one look.

    Args:
        label: Its entry in the legend, or empty text for none.
        colour: As `#rrggbb`.
        width_px: The width of a line.

    Returns:
        The paint.
    """
    return Paint("", [Swatch(label, colour, width_px)])


def by_category(title: str, labels: ArrayLike, colours: Mapping[str, str] | None = None) -> Paint:
    """Give each label a colour of its own. Missing labels are grey.

    Args:
        title: The heading of the legend.
        labels: One for each feature.
        colours: Colours by label, in the legend's order. By default they are chosen by `style.colours_for`.

    Returns:
        The paint.
    """
    text = pd.Series(labels).astype("string")
    palette = colours or style.colours_for(sorted(text.dropna().unique()))
    codes = pd.Index(list(palette)).get_indexer(text)
    swatches = [Swatch(label, colour) for label, colour in palette.items()]
    swatches.append(Swatch("no label" if (codes < 0).any() else "", style.MISSING))
    return Paint(title, swatches, (codes % len(swatches)).astype(np.uint16))


def by_amount(title: str, values: ArrayLike, ramp: Sequence[str] = style.WARM, scale: ArrayLike | None = None) -> Paint:
    """Darker and wider for more, in classes on a logarithmic scale. Features at 0 or NaN are not drawn.

    Args:
        title: The heading of the legend.
        values: One amount for each feature.
        ramp: Colours from light to dark.
        scale: The amounts from which the classes are made, by default `values`. Views that are given the same can be
            compared by eye.

    Returns:
        The paint.
    """
    amounts = np.asarray(values, np.float64)
    breaks = _round_breaks(amounts if scale is None else np.asarray(scale, np.float64), len(ramp))
    labels = [f"{low:,.10g} to under {high:,.10g}" for low, high in pairwise(breaks)] + [f"{breaks[-1]:,.10g} or more"]
    strengths = (np.arange(len(breaks)) + 0.5) / len(breaks)  # few classes take the middle of the ramp, not its ends
    colours = [ramp[int(strength * len(ramp))] for strength in strengths]
    widths_px = (1 + (MAX_WIDTH_PX - 1) * strengths).tolist()
    swatches = [Swatch(*look) for look in zip(labels, colours, widths_px, strict=True)]
    return Paint(title, swatches, _classes(amounts, breaks), amounts)


def _classes(amount: NDArray[np.float64], breaks: Sequence[float]) -> NDArray[np.uint16]:
    return np.where(amount > 0, np.digitize(amount, breaks[1:]), HIDDEN).astype(np.uint16)


def _round_breaks(amounts: NDArray[np.float64], most: int) -> list[float]:
    """Lower ends of up to `most` classes, none empty, spread evenly in the logarithm and rounded down to one digit.

    Whole numbers start at their true least, so that a legend never suggests counts under a privacy threshold.
    """
    positive = amounts[amounts > 0]
    if not len(positive):
        return [1.0]
    steps = np.geomspace(positive.min(), positive.max(), most, endpoint=False)
    powers = [10.0 ** math.floor(math.log10(step) + 1e-9) for step in steps]
    rounded = [math.floor(step / power + 1e-9) * power for step, power in zip(steps, powers, strict=True)]
    least = float(positive.min()) if positive.min().is_integer() else rounded[0]
    breaks = np.unique(np.maximum(least, rounded))
    return list(breaks[np.unique(np.digitize(positive, breaks[1:]))].tolist())
