"""From an operator's files to a results folder: what `commute recover` does."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from commute.features import FeatureSource
from commute.recovery.inputs import Settings, open_inputs
from commute.recovery.run import recover_in_batches
from commute.results import kinds
from commute.results.folder import RECORDS, Folder, Results, load_results
from commute.results.options import PublishOptions
from commute.results.save import fill_folder
from commute.results.zones import read_zones
from commute.roads.read import RoadSource
from hierembed.io.outputs import atomic_folder, work_folder
from hierembed.io.sources import Source


def recover_to_folder(
    records: Source,
    towers: Source | None,
    roads: RoadSource,
    folder: Folder,
    *,
    publishing: PublishOptions | None = None,
    zones: FeatureSource | None = None,
    **changes: Any,
) -> Results:
    """Recover everybody's routes and save the results, with the records that `evaluate` and `plot_person` need.

    The folder is locked meanwhile, and changes only when everything is written.

    Args:
        records: The cell-tower records, as for `recover_routes`.
        towers: The tower table; None if the records have positions.
        roads: A road file, a frame of lines, or `Roads`.
        folder: Where to write. Earlier results there move to `FOLDER.earlier-N`.
        publishing: How the aggregates are made.
        zones: Polygons for the matrix, as for `read_zones`.
        **changes: As for `recover_routes`, such as `timezone="Asia/Tokyo", start="2024-03-04"`.

    Returns:
        The new folder, opened.

    Raises:
        InputError: If an input cannot be used, nobody can be routed, or the folder holds something else.
    """
    sources = [records, towers, roads, zones, changes.get("transit")]
    settings, zones = Settings.of(**changes), None if zones is None else read_zones(zones)
    sharding = replace(settings.sharding, work_dir=settings.sharding.work_dir or work_folder(Path(folder)))
    with (
        atomic_folder(Path(folder), kinds.RESULTS, sources) as staging,
        open_inputs(records, towers, roads, replace(settings, sharding=sharding)) as inputs,
    ):
        batches = recover_in_batches(inputs, settings.options, staging / RECORDS)
        fill_folder(batches, staging, publishing or PublishOptions(), zones)
    return load_results(folder)
