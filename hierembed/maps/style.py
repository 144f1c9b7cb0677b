"""Colours, and the look of every matplotlib figure."""

import colorsys
import math
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # pages need the colours only, and matplotlib takes half a second to import
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

OSM_CREDIT = "Roads © OpenStreetMap contributors, ODbL"

INK = "#22272e"
ACCENT = "#c8321e"
ROAD = "#c3c7cc"
MAIN_ROAD = "#a9afb8"
RAILWAY = "#8fa89b"
LAND, PARK, WATER = "#e7e4dd", "#dbe8d3", "#cfe3f0"
MISSING = "#c9ccd1"
WARM = ("#fdc35f", "#fb963c", "#f2602c", "#d42a25", "#9e0a32", "#560a33")
COOL = ("#d3e5f3", "#a3c9e4", "#6aa8d2", "#3b83bd", "#1a5c9e", "#0b3568")
BLUE = ("#8ec6ec", "#5aa7de", "#2f86c8", "#1a63a8", "#124682", "#0a2a55")  # dark enough for thin lines
GREEN = ("#97dc8e", "#66c47f", "#41ab76", "#1d8a68", "#0b6857", "#06463f")
PURPLE = ("#c9b8e6", "#ab93d6", "#8d6ec3", "#6f4aab", "#532d8c", "#381766")
CATEGORIES = (
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377", "#ee7733", "#009988"),
    *("#332288", "#999933", "#882255", "#88ccaa", "#8c613c", "#bb99dd", "#ffaabb", "#555555"),
)

METRES_PER_DEGREE = 111_195
_JAPANESE_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Yu Gothic", "IPAexGothic")
_GOLDEN_TURN = 0.381966  # steps of this share of the colour wheel never come back to the same hue


def colours_for(labels: Iterable[str]) -> dict[str, str]:
    """Give each of the `labels` a different colour: first those of `CATEGORIES`, then further hues in three shades."""

    def further(number: int) -> str:
        parts = colorsys.hls_to_rgb(number * _GOLDEN_TURN % 1, (0.3, 0.5, 0.72)[number % 3], 0.8)
        return "#" + bytes(round(255 * part) for part in parts).hex()

    return {label: CATEGORIES[at] if at < len(CATEGORIES) else further(at) for at, label in enumerate(labels)}


@contextmanager
def new_figure(width_in: float, height_in: float) -> Iterator["Figure"]:
    """Make a figure in the project's style, apart from pyplot and its global state. Save it inside the block.

    Args:
        width_in: Its width in inches.
        height_in: Its height in inches.
    """
    from matplotlib import cycler, font_manager, rc_context, rcParams  # type: ignore[attr-defined]
    from matplotlib.figure import Figure

    installed = set(font_manager.get_font_names())
    with rc_context(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        rcParams.update(
            {
                "font.family": ["DejaVu Sans", *(font for font in _JAPANESE_FONTS if font in installed)],
                "font.size": 9,
                "text.color": INK,
                "text.parse_math": False,  # a label with $ signs stays text
                "axes.prop_cycle": cycler(color=CATEGORIES),
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.titlelocation": "left",
                "legend.frameon": False,
                "savefig.dpi": 150,
                "svg.hashsalt": "hierembed",  # the same figure gives the same bytes
            }
        )
        yield Figure(figsize=(width_in, height_in), layout="constrained")


def finish_map(axes: "Axes", bounds: tuple[float, float, float, float], credit: str = "") -> None:
    """Make a map of axes that were drawn on in degrees: in true shape, with a frame, a scale bar and a credit.

    Args:
        axes: The axes.
        bounds: West, south, east and north of what to show.
        credit: The source of the data, for a corner.
    """
    west, south, east, north = bounds
    shrink = math.cos(math.radians((south + north) / 2))
    axes.set(xlim=(west, east), ylim=(south, north), aspect=1 / shrink, xticks=[], yticks=[])
    axes.spines[:].set(visible=True, color=ROAD)
    _scale_bar(axes, width_m=(east - west) * shrink * METRES_PER_DEGREE)
    if credit:
        paper = {"facecolor": "white", "alpha": 0.8, "linewidth": 0, "pad": 1.5}
        axes.text(0.99, 0.01, credit, transform=axes.transAxes, ha="right", va="bottom", size=6.5, bbox=paper, zorder=9)


def _scale_bar(axes: "Axes", width_m: float) -> None:
    power = 10 ** math.floor(math.log10(width_m / 4))
    bar_m = max(step * power for step in (1, 2, 5) if step * power <= width_m / 4)
    label = f"{bar_m / 1000:g} km" if bar_m >= 1000 else f"{bar_m:g} m"
    axes.plot([0.03, 0.03 + bar_m / width_m], [0.035, 0.035], transform=axes.transAxes, color=INK, lw=2, zorder=9)
    axes.text(0.03, 0.045, label, transform=axes.transAxes, va="bottom", size=8, zorder=9)
