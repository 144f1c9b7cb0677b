"""From an operator's files to a results folder: what `commute recover` does."""

from pathlib import Path
from typing import Any

from commute.features import FeatureSource
from commute.options import PublishOptions
from commute.recovery.run import recover_routes
from commute.results.folder import Folder, Results, fill_folder, load_results
from commute.results.personal import RECORDS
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
    **settings: Any,
) -> Results:
    """Run `recover_routes` and save the results, with the records that `evaluate` and `plot_person` need.

    `settings` go to `recover_routes`, as in `timezone="Asia/Tokyo", method="paper"`. The folder is locked meanwhile and
    changes only when everything is written; results already in it move to `FOLDER.earlier-N`.
    """
    zones = None if zones is None else read_zones(zones)
    settings["work_dir"] = settings.get("work_dir") or work_folder(Path(folder))
    with atomic_folder(Path(folder)) as staging:
        recovery = recover_routes(records, towers, roads, records_dir=staging / RECORDS, **settings)
        fill_folder(recovery, staging, publishing or PublishOptions(), zones)
    return load_results(folder)
