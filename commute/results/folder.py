"""Write a results folder, and open one."""

import json
import os
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import geopandas as gpd
import pandas as pd

from commute.features import FeatureSource
from commute.options import PublishOptions
from commute.recovery.tables import Recovery
from commute.results.aggregates import FLOW_FILES, FORMAT_VERSION, write_aggregates
from commute.results.personal import RECORDS, STATE, load_ledgers, load_recovery, write_personal
from commute.roads.network import Roads
from commute.roads.store import load_roads
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.outputs import atomic_folder
from hierembed.io.values import FORMULA

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Results:
    """A results folder. Each file is read when first asked for; flows, matrix and roads need no `personal/`."""

    folder: Path
    run: dict[str, Any]  # run.json

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @cached_property
    def flows(self) -> gpd.GeoDataFrame:
        """The published flows to work, as `count_flows` gives them."""
        return self.read_flows("to_work")

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """The published `home_zone`, `work_zone` and `people`."""
        with self._reading():
            types = {"home_zone": str, "work_zone": str, "people": int}
            matrix = pd.read_csv(self.folder / "matrix.csv", dtype=types, keep_default_na=False)
            return matrix[list(types)].replace(f"^'({FORMULA})", r"\1", regex=True)

    @cached_property
    def roads(self) -> Roads:
        """The network that `segment_id` refers to."""
        with self._reading():
            return load_roads(self.folder / "roads.npz")

    @cached_property
    def people(self) -> pd.DataFrame:
        """Every `user_id` with its status, home and workplace."""
        with self._reading(personal=True):
            return pd.read_parquet(self.folder / STATE / "people.parquet")

    @cached_property
    def ledgers(self) -> dict[str, Ledger]:
        """For each input, what was read and what was dropped."""
        with self._reading(personal=True):
            return load_ledgers(self.folder)

    @cached_property
    def recovery(self) -> Recovery:
        """Everybody's routes."""
        with self._reading(personal=True):
            return load_recovery(self.folder, self.roads)

    def read_flows(self, trip: str) -> gpd.GeoDataFrame:
        """The published flows `to_work` or `to_home`."""
        with self._reading():
            features = json.loads((self.folder / FLOW_FILES[trip]).read_bytes())["features"]
            columns = None if features else ["segment_id", "forward", "source_ids", "highway", "people", "geometry"]
            flows = gpd.GeoDataFrame.from_features(features, crs=4326, columns=columns)
            return flows.astype({name: "Int64" for name in flows if name.startswith("people")})

    @property
    def has_records(self) -> bool:
        return any((self.folder / RECORDS).glob("*.parquet"))

    def records(self, users: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """The stored `user_id`, `time_s` and `tower` of everybody or of `users`, some whole people at a time."""
        if not self.has_records:
            raise InputError(f"{self.folder} holds no records; write it with `commute recover` or `recover_to_folder`")
        for part in sorted((self.folder / RECORDS).glob("*.parquet")):
            with self._reading():
                filters = None if users is None else [("user_id", "in", list(users))]
                records = pd.read_parquet(part, filters=filters, read_dictionary=["user_id"])
            if len(records):
                people = records["user_id"].cat.remove_unused_categories()
                yield records.assign(user_id=people.cat.reorder_categories(sorted(people.cat.categories)))

    @contextmanager
    def _reading(self, personal: bool = False) -> Iterator[None]:
        if personal and not (self.folder / STATE).is_dir():
            raise InputError(f"{self.folder} holds aggregates only; use the folder that `commute recover` wrote")
        try:
            yield
        except InputError:
            raise
        except (ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile, FileNotFoundError) as error:
            cause = "missing" if isinstance(error, FileNotFoundError) else "damaged"
            raise InputError(f"{self.folder}: a file is {cause}; run `commute recover` again") from error


def load_results(folder: Folder | Results) -> Results:
    """Open the folder that `commute recover`, `commute demo` or `commute publish` wrote."""
    if isinstance(folder, Results):
        return folder
    path = Path(folder)
    if not (path / "run.json").is_file():
        raise InputError(f"{path} holds no finished results (no run.json); make them with `commute recover`")
    try:
        run = json.loads((path / "run.json").read_bytes())
        version = run["format_version"]
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path / 'run.json'} is damaged; run `commute recover` again") from error
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format {version} and this version reads {FORMAT_VERSION}; recover it again")
    return Results(path, run)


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
    with atomic_folder(Path(folder)) as staging:
        fill_folder(recovery, staging, replace(options or PublishOptions(), **changes), zones)
    return load_results(folder)


def publish(results: Folder | Results, folder: Folder, zones: FeatureSource | None = None, **changes: Any) -> Results:
    """Write the aggregates alone to another folder, with the run's `PublishOptions` apart from `changes`."""
    results = load_results(results)
    if Path(folder).resolve() == results.folder.resolve():
        raise InputError(f"{folder} is the results folder itself; publish to another one")
    kept = {name: value for name in vars(PublishOptions()) if (value := results.run[name]) is not None}
    with atomic_folder(Path(folder)) as staging:
        write_aggregates(results.recovery, staging, PublishOptions(**kept | changes), zones)
    return load_results(folder)


def fill_folder(recovery: Recovery, folder: Path, options: PublishOptions, zones: FeatureSource | None) -> None:
    """Write everything into a folder that is not yet in its place."""
    write_personal(recovery, folder, options.simulated)
    write_aggregates(recovery, folder, options, zones)
