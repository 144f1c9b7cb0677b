"""One HTML file that holds a map, its data and its code. Its content security policy forbids every request."""

import base64
import hashlib
import io
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from importlib import resources
from numbers import Integral
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import ArrayLike, NDArray

from hierembed.maps.layers import AnyLayer, Choice, Labels, Layer, Lines, Paint, are_boxes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS_PER_DEGREE = 10_000_000


@dataclass(frozen=True)
class Section:
    """A block of text beside the map.

    Attributes:
        title: Its heading.
        text: Paragraphs, one to a line.
        table: Shown with fractions to three decimals and missing values as dashes.
        figure: A picture from `picture_of`.
        terms: Words that the table uses, each with its meaning.
        text_columns: How many of the table's first columns hold text, which wraps. The rest hold figures.
        bold_rows: The numbers of the rows to stress, counted from 0.
        places: A Shapely geometry or None for each row. The row's first cell then moves the map there.
    """

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: str | None = None
    terms: Mapping[str, str] = field(default_factory=dict)
    text_columns: int = 1
    bold_rows: Sequence[int] = ()
    places: Sequence[Any] = ()


@dataclass(frozen=True)
class Control:
    """A choice among the layers' views. It starts at its first option, and is not shown if that is the only one."""

    name: str
    options: Sequence[str]
    slider: bool = False


@dataclass(frozen=True)
class MapPage:
    """A map with text beside it. All text is shown as it is, never read as HTML.

    Attributes:
        title: The heading of the page.
        layers: Drawn from first to last.
        notes: The opening paragraphs.
        warning: A label that stays in sight, such as "Simulated data".
        credit: The source of the base map.
        sections: The blocks under the notes.
        controls: The choices that the layers' `controls` name.
        when_empty: What to say while no layer of data is drawn.
        focus: West, south, east and north of the opening view. By default it shows the top layer of data.
        script: Trusted JavaScript that may use `map`; see map.js.
        css: Trusted styles for what that script adds.
        data: Reaches the script as `map.data`, with NumPy arrays as flat typed arrays.
    """

    title: str
    layers: Sequence[AnyLayer]
    notes: Sequence[str] = ()
    warning: str = ""
    credit: str = ""
    sections: Sequence[Section] = ()
    controls: Sequence[Control] = ()
    when_empty: str = "There is nothing to show for this choice."
    focus: Sequence[float] | None = None
    script: str = ""
    css: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)


def render_page(page: MapPage) -> str:
    """Give the `page` as HTML, to be saved as UTF-8."""
    script = "".join(map(_asset, ["camera.js", "layers.js", "panel.js", "map.js"])) + page.script
    links = [[_paths(place) for place in section.places] for section in page.sections]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True)
    environment.policies["json.dumps_kwargs"] = {"default": _pack, "separators": (",", ":")}
    environment.filters["cell"] = _cell
    return environment.from_string(_asset("page.html")).render(
        page=page,
        links=links,
        css=_asset("page.css") + page.css,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        payload={
            "layers": [_layer(layer) for layer in page.layers],
            "controls": [vars(control) for control in page.controls],
            "focus": None if page.focus is None else [float(degrees) for degrees in page.focus],
            "links": links,
            "data": dict(page.data),
        },
    )


def picture_of(figure: "Figure") -> str:
    """Give a matplotlib `figure` as an address that holds its own SVG, for `Section.figure`."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _asset(name: str) -> str:
    return resources.files("hierembed.maps").joinpath(name).read_text(encoding="utf-8")


def _cell(value: object) -> str:
    if pd.isna(value):
        return "–"
    return f"{value:.3f}" if isinstance(value, float) else f"{value:,}" if isinstance(value, Integral) else str(value)


def _paths(geometry: Any) -> list[list[float]]:
    """The lines or outlines of a geometry, each as longitude and latitude in turn."""
    parts = shapely.get_parts(geometry)
    paths = [*parts[shapely.get_dimensions(parts) < 2], *shapely.get_rings(parts)]
    return [shapely.get_coordinates(path).round(6).ravel().tolist() for path in paths]


def _layer(layer: AnyLayer) -> dict[str, Any]:
    views = {(): layer.views} if isinstance(layer.views, Paint) else layer.views
    return {
        **{option.name: getattr(layer, option.name) for option in fields(Layer)},
        **_geometry(layer),
        "views": [_view(choice, paint) for choice, paint in views.items()],
        "details": _columns(layer.details),
    }


def _geometry(layer: AnyLayer) -> dict[str, Any]:
    """The layer's class in layers.js, and what that class needs."""
    if isinstance(layer, Labels):
        return {"kind": "Labels", **_boxes(np.tile(layer.points, 2)), "angles": layer.angles, "sizes_m": layer.sizes_m}
    geometry = np.asarray(layer.geometry, object)
    if isinstance(layer, Lines):
        return {"kind": "Lines", "count": len(geometry), **_points(geometry), "directed": layer.directed}
    if (shapely.get_dimensions(geometry) == 0).all():
        return {"kind": "Dots", **_boxes(shapely.bounds(geometry)), "edge": layer.edge}
    if not layer.edge and are_boxes(geometry):  # these are much smaller and quicker to draw than polygons
        return {"kind": "Boxes", **_boxes(shapely.bounds(geometry))}
    parts, feature = shapely.get_parts(geometry, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    first_rings = np.searchsorted(feature[part], np.arange(len(geometry) + 1)).astype(np.uint32)
    return {"kind": "Polygons", "count": len(geometry), **_points(rings), "firstRings": first_rings, "edge": layer.edge}


def _points(paths: NDArray[np.object_]) -> dict[str, Any]:
    starts = np.concatenate([[0], np.cumsum(shapely.get_num_coordinates(paths))]).astype(np.uint32)
    return {"steps": _steps(shapely.get_coordinates(paths)), "starts": starts}


def _boxes(bounds: ArrayLike) -> dict[str, Any]:
    corners = np.asarray(bounds, np.float64).reshape(-1, 2)
    return {"count": len(corners) // 2, "steps": _steps(corners)}


def _steps(lon_lat: NDArray[np.float64]) -> NDArray[np.int32]:
    """Each point less the one before, in whole units of about a centimetre, which compresses well. Sums wrap round."""
    return np.diff(np.round(lon_lat * UNITS_PER_DEGREE).astype(np.int64), axis=0, prepend=0).astype(np.int32)


def _view(choice: Choice, paint: Paint) -> dict[str, Any]:
    swatches = [vars(swatch) for swatch in paint.swatches]
    return vars(paint) | {"options": choice, "swatches": swatches, "details": _columns(paint.details)}


def _columns(table: pd.DataFrame | None) -> list[tuple[str, NDArray[np.float64] | list[str]]]:
    return [] if table is None else [(str(name), _column(column)) for name, column in table.items()]


def _column(column: pd.Series) -> NDArray[np.float64] | list[str]:
    """Whole numbers travel as text when a double would round them, as it would long ids."""
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and (column.abs() < 2**53).all()):
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return list(column.astype("string").fillna("").tolist())


def _pack(array: NDArray[Any]) -> dict[str, str]:
    """An array as JSON can hold it. `inflate` in map.js reverses this."""
    deflated = zlib.compress(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(), level=1)
    return {"dtype": array.dtype.name, "deflated": base64.b64encode(deflated).decode()}
