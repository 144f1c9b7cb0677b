"""A run as one offline page: its scores and learning curves beside a map of its embeddings."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from hierembed.explore.areas import merge_rare_places
from hierembed.explore.options import ExportOptions
from hierembed.explore.report_map import click_data, map_layers
from hierembed.explore.runs import read_metrics
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_file
from hierembed.land_use.files import IN_RUN, SavedStudy, load_study
from hierembed.maps import style
from hierembed.maps.page import MapPage, Section, picture_of, render_page
from hierembed.places.atlas import Atlas

_NEXT_PLACE = {"acc_at_1": "Top\N{NBSP}1", "acc_at_5": "Top\N{NBSP}5", "acc_at_10": "Top\N{NBSP}10", "mrr": "MRR"}
_BY_VISITS = {
    "visits": "Training visits",
    "targets": "Targets",
    "acc_at_1": "Top\N{NBSP}1",
    "acc_at_5": "Top\N{NBSP}5",
    "counting_acc_at_1": "Counting, top\N{NBSP}1",
}
_LAND_USE = {
    "macro_f1": "Macro-F1",
    "accuracy": "Accuracy",
    "rural_macro_f1": "Rural F1",
    "rural_accuracy": "Rural acc.",
}


@dataclass(frozen=True)
class Report:
    path: Path
    summary: str  # how many places were merged


def write_report(
    run: str | Path,
    path: str | Path | None = None,
    options: ExportOptions | None = None,
    land_use: str | Path | None = None,
) -> Report:
    """Write the page, by default to `RUN/report.html`. Rare places are merged as in exports.

    `land_use` is the folder of a land-use study of this run; `RUN/landuse` is used if it holds one.
    """
    run = Path(run)
    path = run / "report.html" if path is None else Path(path)
    if path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{path}: the report is a web page; end the name with .html")
    atlas, metrics, study = Atlas.load(run), read_metrics(run), _study(run, land_use)
    with atomic_file(path) as partial:
        areas = merge_rare_places(atlas, options or ExportOptions())
        sections = [_next_place(metrics), _by_visits(metrics), _curves(metrics), *(_land_use(study) if study else ())]
        page = MapPage(
            title=f"{metrics['method']} on {metrics['city']}, seed {metrics['seed']}",
            layers=map_layers(areas, study),
            notes=[areas.summary(), "Click a place to light up the places like it and see its visiting hours."],
            warning="Simulated data: no real place or person is shown." if atlas.simulated else "",
            sections=sections,
            script=resources.files("hierembed.explore").joinpath("report.js").read_text(encoding="utf-8"),
            data=click_data(areas, atlas),
        )
        partial.write_bytes(render_page(page).encode())
    return Report(path, areas.summary())


def _study(run: Path, folder: str | Path | None) -> SavedStudy | None:
    study = load_study(run / IN_RUN if folder is None else Path(folder))
    if study is not None and study.is_of(run):
        return study
    if folder is not None:
        raise InputError(
            f"{folder}: no land-use study of this run here; name a folder that `hierembed landuse` wrote for it"
        )
    return None


def _next_place(metrics: dict[str, Any]) -> Section:
    rivals = {metrics["method"]: metrics, **metrics["baselines"]}
    table = pd.DataFrame(rivals.values(), rivals, list(_NEXT_PLACE), float).rename(columns=_NEXT_PLACE)
    part = "test" if metrics["evaluated_on"] == "test" else "validation"
    text = (
        f"On {metrics['targets']:,} {part} visits, ranking all {metrics['data']['places']:,} places. "
        f"{metrics['unknown_target_share']:.1%} went to a place unseen in training, and count as misses."
    )
    return Section("Next place", text, table.reset_index(names=""))


def _by_visits(metrics: dict[str, Any]) -> Section:
    table = pd.DataFrame(metrics["by_visits"], columns=list(_BY_VISITS))
    table = table.astype(dict.fromkeys(list(_BY_VISITS)[2:], float)).rename(columns=_BY_VISITS)
    return Section("By how often the place was visited", table=table)


def _curves(metrics: dict[str, Any]) -> Section:
    curves = pd.DataFrame(metrics["curves"], columns=["epoch", "train_loss", "val_loss"], dtype=float)
    with style.new_figure(4.2, 2.3) as figure:
        axes = figure.subplots()
        axes.plot(curves.epoch, curves[["train_loss", "val_loss"]], marker=".", label=["training", "validation"])
        if metrics["best_epoch"] is not None:
            axes.axvline(metrics["best_epoch"], color=style.ROAD, zorder=0, label="kept")
        axes.set(xlabel="epoch", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
        return Section("Learning curves", figure=picture_of(figure))


def _land_use(study: SavedStudy) -> list[Section]:
    def table(split: str) -> pd.DataFrame:
        scores = study.scores[study.scores.split == split]
        names = scores.predictor.str.replace("_", " ")
        return scores.set_index(names)[list(_LAND_USE)].rename(columns=_LAND_USE).reset_index(names="")

    blocks = "Blocks of {block_m} m with a {buffer_m:g} m buffer. Rural is the least-visited 30% of places."
    return [
        Section("Land use in held-out blocks", blocks.format(**study.splits), table("blocked")),
        Section("Land use on the paper's random split", "Neighbours give the labels away here.", table("random")),
    ]
