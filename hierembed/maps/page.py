"""One HTML file that holds a map, its data and deck.gl. Its content security policy forbids every request."""

import base64
import hashlib
import io
import re
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import metadata, resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from hierembed.maps.layers import Boxes, Lines, Paint

if TYPE_CHECKING:
    from matplotlib.figure import Figure

UNITS_PER_DEGREE = 10_000_000


@dataclass(frozen=True)
class Section:
    """A block beside the map: a heading, then any of a paragraph, a table and a picture from `picture_of`."""

    title: str
    text: str = ""
    table: pd.DataFrame | None = None
    figure: str | None = None


@dataclass(frozen=True)
class MapPage:
    """Layers are drawn first to last, and the page opens on the last that has features. All text stays text.

    `script` is trusted JavaScript that may use `map` (see map.js); `data` reaches it as `map.data`, with NumPy arrays
    as flat typed arrays.
    """

    title: str
    layers: Sequence[Lines | Boxes]
    notes: Sequence[str] = ()
    warning: str = ""
    credit: str = ""
    sections: Sequence[Section] = ()
    script: str = ""
    data: Mapping[str, Any] = field(default_factory=dict)


def render_page(page: MapPage) -> str:
    """The page as HTML, to be saved as UTF-8."""
    scripts = [_deck_gl(), _asset("layers.js") + _asset("map.js") + page.script]
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    environment.policies["json.dumps_kwargs"] = {"default": _pack, "separators": (",", ":")}
    return environment.from_string(_asset("page.html")).render(
        page=page,
        css=_asset("page.css"),
        scripts=scripts,
        hashes=[base64.b64encode(hashlib.sha256(script.encode()).digest()).decode() for script in scripts],
        payload={"layers": [_layer(layer) for layer in page.layers], "data": dict(page.data)},
    )


def picture_of(figure: "Figure") -> str:
    """A figure as an address that holds its own SVG, for `Section.figure`."""
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()


def _asset(name: str) -> str:
    return resources.files("hierembed.maps").joinpath(name).read_text(encoding="utf-8")


def _deck_gl() -> str:
    """The bundle that deck.gl's makers ship in pydeck, made safe to stand inside a script element."""
    path = Path(str(metadata.distribution("pydeck").locate_file("pydeck/nbextension/static/index.js")))
    bundle = path.read_text(encoding="utf-8").partition("\n//# sourceMappingURL=")[0]
    return re.sub(r"<(?=/script|!--)", r"\\x3c", bundle)


def _layer(layer: Lines | Boxes) -> dict[str, Any]:
    details = {} if layer.details is None else layer.details
    return {
        **(_lines(layer) if isinstance(layer, Lines) else _boxes(layer)),
        "name": layer.name,
        "visible": layer.visible,
        "legend": layer.legend,
        "opacity": layer.opacity,
        "views": [_view(name, paint) for name, paint in layer.views.items()],
        "details": [[str(name), _column(column)] for name, column in details.items()],
    }


def _lines(layer: Lines) -> dict[str, Any]:
    geometry = np.asarray(layer.geometry, object)
    starts = np.concatenate([[0], np.cumsum(shapely.get_num_coordinates(geometry))]).astype(np.uint32)
    steps = _steps(shapely.get_coordinates(geometry))
    return {"kind": "lines", "count": len(geometry), "steps": steps, "starts": starts, "directed": layer.directed}


def _boxes(layer: Boxes) -> dict[str, Any]:
    corners = np.asarray(layer.bounds, np.float64).reshape(-1, 2)
    return {"kind": "boxes", "count": len(corners) // 2, "steps": _steps(corners)}


def _steps(lon_lat: NDArray[np.float64]) -> NDArray[np.int32]:
    """Each point less the one before, in whole units of about a centimetre, which compresses well. Sums wrap round."""
    return np.diff(np.round(lon_lat * UNITS_PER_DEGREE).astype(np.int64), axis=0, prepend=0).astype(np.int32)


def _view(name: str, paint: Paint) -> dict[str, Any]:
    swatches = [vars(swatch) for swatch in paint.swatches]
    return {"name": name, "title": paint.title, "swatches": swatches, "codes": paint.codes, "values": paint.values}


def _column(column: pd.Series) -> NDArray[np.float64] | list[str]:
    """Whole numbers travel as text when a double would round them, as it would long ids."""
    if column.dtype.kind == "f" or (column.dtype.kind in "iu" and (column.abs() < 2**53).all()):
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))
    return list(column.astype("string").fillna("").tolist())


def _pack(array: NDArray[Any]) -> dict[str, str]:
    deflated = zlib.compress(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes(), level=1)
    return {"dtype": array.dtype.name, "deflated": base64.b64encode(deflated).decode()}
