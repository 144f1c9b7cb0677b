"""A run as one offline page: its scores, explained, beside a map of its embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import resources
from pathlib import Path

import geopandas as gpd
import numpy as np

from hierembed.explore import report_text
from hierembed.explore.areas import Areas, merge_rare_places
from hierembed.explore.base_map import Bounds, base_layers, joined, names_near, read_base
from hierembed.explore.options import ExportOptions
from hierembed.explore.report_map import CONTROL, area_layers, categories_of, paints_of, script_data
from hierembed.explore.runs import read_metrics
from hierembed.io import output_kinds
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_file
from hierembed.land_use.saved import IN_RUN, OUTLINES, SavedStudy, load_study
from hierembed.maps.page import Control, MapPage, render_page
from hierembed.places.atlas import Atlas, read_json

STRAY_SHARE = 0.01  # the base need not reach this share of the areas on each side
BASE_MARGIN_DEGREES = 0.15
OSM_CREDIT = "Base map © OpenStreetMap contributors, ODbL"


@dataclass(frozen=True)
class Report:
    """The `path` of a written report, and a `summary` of how many places were merged."""

    path: Path
    summary: str


def write_report(
    run: str | Path,
    path: str | Path | None = None,
    options: ExportOptions | None = None,
    land_use: str | Path | None = None,
    *,
    base: str | Path | Sequence[str | Path] = (),
    credit: str | None = None,
) -> Report:
    """Write a run's scores and a map of its places as one web page that needs no network.

    Args:
        run: The folder of a finished run, or one that `hierembed embed` wrote.
        path: The .html file to write, by default `report.html` in the run's folder.
        options: Which places count as rare and are merged, as in exports, and how many clusters to find.
        land_use: The folder of a land-use study of this run. By default the run's own is used, if it has one.
        base: Map files to draw under the places, such as roads, districts or an OpenStreetMap extract. The polygons
            of a land-use study are drawn too.
        credit: The source of the base, for the corner of the map. By default OpenStreetMap is credited if a file looks
            as if it came from there.

    Returns:
        The `path` of the page, and a `summary` that says how many places were merged.

    Raises:
        InputError: The run, the study or a base cannot be read, or the page would displace another kind of file.
    """
    run, options = Path(run), options or ExportOptions()
    path = run / "report.html" if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page; end the name with .html")
    atlas, study = Atlas.load(run), _study(run, land_use)
    embedded = run / output_kinds.EMBEDDED.marker  # what `hierembed embed` writes in place of scores
    metrics = read_json(embedded) if embedded.is_file() else read_metrics(run)
    with atomic_file(path, replace(output_kinds.PAGE, personal=options.min_visitors == 1)) as partial:
        areas = merge_rare_places(atlas, options)
        features = _base([base] if isinstance(base, str | Path) else base, study, areas)
        *ground, labels = base_layers(features)
        names = names_near(features, areas.table.lon.to_numpy(), areas.table.lat.to_numpy())
        if credit is None and features.from_osm.any():
            credit = OSM_CREDIT
        categories = categories_of(areas, atlas)
        paints, assets = paints_of(areas, atlas, study, categories), resources.files("hierembed.explore")
        page = MapPage(
            title=report_text.title(metrics, atlas),
            layers=[*ground, *area_layers(areas, paints, names, categories), labels],
            notes=report_text.introduction(metrics, atlas),
            warning="Simulated data: no real place or person" if atlas.simulated else "",
            credit=credit or "",
            sections=report_text.sections(metrics, areas, study),
            controls=[Control(CONTROL, list(paints))],
            when_empty="No place or region has enough visitors to be shown." if areas.table.empty else "",
            script=assets.joinpath("report.js").read_text(encoding="utf-8"),
            css=assets.joinpath("report.css").read_text(encoding="utf-8"),
            data=script_data(areas, atlas) | {"categories": list(categories)},
        )
        partial.write_bytes(render_page(page).encode())
    return Report(path, areas.summary())


def _study(run: Path, folder: str | Path | None) -> SavedStudy | None:
    """The study in `folder`, which must be of this run. With no folder, the run's own if it has one."""
    study = load_study(run / IN_RUN if folder is None else Path(folder))
    if study is not None and study.is_of(run):
        return study
    if folder is not None:
        raise InputError(
            f"{folder}: no land-use study of this run here; name a folder that `hierembed landuse` wrote for it"
        )
    return None


def _base(files: Sequence[str | Path], study: SavedStudy | None, areas: Areas) -> gpd.GeoDataFrame:
    """The base is cut to the areas that are shown, so that its extent gives no rare place away."""
    if areas.table.empty:
        return joined([])
    low, high = np.quantile(areas.table[["lon", "lat"]], [STRAY_SHARE, 1 - STRAY_SHARE], axis=0)
    bounds: Bounds = (*(low - BASE_MARGIN_DEGREES).tolist(), *(high + BASE_MARGIN_DEGREES).tolist())
    named = [read_base(file, bounds) for file in files]
    for file, features in zip(files, named, strict=True):
        if features.empty:
            lon, lat = (low + high) / 2
            raise InputError(f"{file}: holds nothing near the run's places, at longitude {lon:.2f}, latitude {lat:.2f}")
    outlines = [read_base(study.folder / OUTLINES, bounds)] if study and (study.folder / OUTLINES).is_file() else []
    return joined([*outlines, *named])
