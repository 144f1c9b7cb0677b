"""Write a results folder. It is locked meanwhile, and changes only when everything is written."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from commute.features import FeatureSource
from commute.options import PublishOptions
from commute.recovery.tables import Recovery
from commute.results import kinds
from commute.results.aggregates import write_aggregates
from commute.results.folder import PERSONAL, ROADS, ZONES, Folder, Results, load_results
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
    """Write aggregates and `personal/`. `changes` are single options, as in `min_people=25`.

    A `Recovery` holds no records, so the path score and `plot_person` need `recover_to_folder` instead.
    """
    with atomic_folder(Path(folder), kinds.RESULTS, [zones]) as staging:
        fill_folder(recovery.batches(), staging, replace(options or PublishOptions(), **changes), zones)
    return load_results(folder)


def publish(results: Folder | Results, folder: Folder, zones: FeatureSource | None = None, **changes: Any) -> Results:
    """Write the aggregates alone to another folder, with the run's zones and `PublishOptions` unless given."""
    results = load_results(results)
    check_fit_to_pass_on(Path(folder), results)
    kept = {name: value for name in vars(PublishOptions()) if (value := results.run[name]) is not None}
    if zones is None and "zone_size_m" not in changes and (results.folder / ZONES).exists():
        zones = results.folder / ZONES
    with atomic_folder(Path(folder), kinds.PUBLISHED, [zones]) as staging:
        save_roads(results.roads, staging / ROADS)
        write_aggregates(results, staging, PublishOptions(**kept | changes), zones)
    return load_results(folder)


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
    write_aggregates(results, folder, options, zones)
