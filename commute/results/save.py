"""Write a results folder. It is locked meanwhile, and changes only when everything is written."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from commute.features import FeatureSource
from commute.recovery.tables import Recovery
from commute.results import kinds
from commute.results.aggregates import aggregate
from commute.results.folder import PERSONAL, ROADS, ZONES, Folder, Results, load_results
from commute.results.options import PublishOptions
from commute.results.personal import store, write_personal
from commute.results.zones import read_zones
from commute.roads.store import save_roads
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_folder


def save_results(
    recovery: Recovery,
    folder: Folder,
    options: PublishOptions | None = None,
    zones: FeatureSource | None = None,
    **changes: Any,
) -> Results:
    """Write a results folder: the aggregates, and everybody's routes under `personal/`.

    A `Recovery` holds no records, so the path score and `plot_person` need `recover_to_folder` instead.

    Args:
        recovery: From `recover_routes`.
        folder: Where to write. Earlier results there move to `FOLDER.earlier-N`.
        options: How the aggregates are made.
        zones: Polygons for the matrix, as for `read_zones`.
        **changes: Single options, as in `min_people=25`.

    Returns:
        The new folder, opened.

    Raises:
        InputError: If the folder holds something else that would be displaced.
    """
    with atomic_folder(Path(folder), kinds.RESULTS, [zones]) as staging:
        fill_folder(recovery.batches(), staging, replace(options or PublishOptions(), **changes), zones)
    return load_results(folder)


def publish(
    results: Folder | Results,
    folder: Folder,
    zones: FeatureSource | None = None,
    *,
    population: FeatureSource | None = None,
    **changes: Any,
) -> Results:
    """Write the aggregates alone to another folder, which is fit to pass on. Nobody is routed again.

    Args:
        results: A folder that `commute recover` wrote.
        folder: Where to write.
        zones: Polygons for the matrix; by default the run's zones.
        population: Residents by zone, as for `read_population`. The tables then gain `trips`.
        **changes: Fields of `PublishOptions` that are not to be the run's, such as `mode="rail"` or `min_people=25`.

    Returns:
        The new folder, opened.

    Raises:
        InputError: If the folder holds personal results or files that would be displaced, or an input is unusable.
    """
    results = load_results(results)
    check_fit_to_pass_on(Path(folder), results)
    with atomic_folder(Path(folder), kinds.PUBLISHED, [zones, population]) as staging:
        aggregate(results, *choices_of(results, zones, changes), population).write_into(staging)
        save_roads(results.roads, staging / ROADS)
    return load_results(folder)


def choices_of(
    results: Results, zones: FeatureSource | None, changes: dict[str, Any]
) -> tuple[PublishOptions, FeatureSource | None]:
    """Work out how to publish a run again.

    Args:
        results: The run.
        zones: Polygons to use instead of its zones, or None.
        changes: Fields of `PublishOptions` to use instead of its own.

    Returns:
        The options and the zones. A cell size that the run chose by itself is left to be chosen again.
    """
    kept = {name: results.run[name] for name in vars(PublishOptions())}
    if results.run["zone_size_chosen"]:
        kept["zone_size_m"] = None
    if zones is None and "zone_size_m" not in changes and (results.folder / ZONES).exists():
        zones = results.folder / ZONES
    return PublishOptions(**kept | changes), zones


def check_fit_to_pass_on(folder: Path, results: Results) -> None:
    """Refuse a folder that is meant for other people if it holds personal results, at any depth."""
    if folder.resolve() == results.folder.resolve():
        raise InputError(f"{folder} is the results folder itself; publish to another one")
    if personal := next(folder.rglob(PERSONAL), None):
        raise InputError(f"{folder} is meant to be passed on, but holds {personal}; choose another folder")


def fill_folder(
    batches: Iterable[Recovery], folder: Path, options: PublishOptions, zones: FeatureSource | None
) -> None:
    """Write everything into a folder that is not yet in its place, holding the routes of one batch at a time."""
    store(batches, folder)
    if zones is not None:
        read_zones(zones).to_parquet(folder / ZONES)
        zones = folder / ZONES
    results = Results(folder)
    write_personal(results, options.simulated)
    aggregate(results, options, zones).write_into(folder)
