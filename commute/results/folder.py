"""Open a results folder."""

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
import pyarrow.parquet as pq

from commute.arrays import Ints
from commute.options import RecoverOptions
from commute.recovery.tables import BY_ROUTE, Recovery, batch_rows
from commute.results.privacy import uncertainty
from commute.roads.network import Roads
from commute.roads.store import load_roads
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.values import FORMULA

FORMAT_VERSION = 2
FLOW_FILES = {"to_work": "flows.geojson", "to_home": "flows_home.geojson"}
RAIL_FILES = {"to_work": "rail_flows.geojson", "to_home": "rail_flows_home.geojson"}
STATIONS = "stations.geojson"
ROADS = "roads.npz"
PERSONAL = "personal"
SEGMENTS = "personal/route_segments.parquet"
STATE = "personal/state"
RECORDS = "personal/state/records"
ZONES = "personal/state/zones.parquet"
BY_ROUTE_FILES = {
    "route_edges": SEGMENTS,
    "rides": "personal/state/rides.parquet",
    "alternatives": "personal/state/alternatives.parquet",
}
_ADDED_IN_VERSION_2: dict[str, Any] = {
    **dict.fromkeys(["period", "mode", "population", "link", "zone_names_digest"]),
    **{"zone_size_chosen": False, "people_by_mode": {}, "ambiguous_share": 0.0},
}
_FLOW_COLUMNS = ["segment_id", "forward", "source_ids", "name", "highway", "people", "uncertainty", "ambiguous"]
_RAIL_COLUMNS = ["line", "from_station", "to_station", "people", "uncertainty"]

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Results:
    """A results folder, as `load_results` opens it.

    Each file is read when it is first asked for. The flows, matrix, zones, stations and roads are in every folder. The
    rest is about individuals, and raises `InputError` if the folder has no `personal/`.

    Attributes:
        folder: The folder's path.
    """

    folder: Path

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @cached_property
    def run(self) -> dict[str, Any]:
        """The contents of `run.json`."""
        if not (path := self.folder / "run.json").is_file():
            raise InputError(f"{self.folder} holds no finished results (no run.json); make them with `commute recover`")
        with self._reading():
            return _ADDED_IN_VERSION_2 | dict(json.loads(path.read_bytes()))

    @cached_property
    def flows(self) -> gpd.GeoDataFrame:
        """The published flows to work, as `count_flows` gives them."""
        return self.read_flows("to_work")

    @cached_property
    def matrix(self) -> pd.DataFrame:
        """The published matrix, as `count_zones` gives it."""
        with self._reading():
            names = {"home_zone": str, "work_zone": str}
            gaps = {name: [""] for name in pd.read_csv(self.folder / "matrix.csv", nrows=0) if name not in names}
            matrix = pd.read_csv(self.folder / "matrix.csv", dtype=names, keep_default_na=False, na_values=gaps)
            matrix[list(names)] = matrix[list(names)].replace(f"^'({FORMULA})", r"\1", regex=True)
            return _typed(matrix).astype({"people": int})

    @cached_property
    def zones(self) -> gpd.GeoDataFrame:
        """The published homes and workplaces of each zone."""
        return self._features("zones.geojson", ["zone", "homes", "workplaces"])

    @cached_property
    def rail_flows(self) -> gpd.GeoDataFrame:
        """The published rides to work between neighbouring stations; empty if there is no rail network."""
        return self._features(RAIL_FILES["to_work"], _RAIL_COLUMNS, needed=False)

    @cached_property
    def stations(self) -> gpd.GeoDataFrame:
        """The published boardings and alightings on the way to work; empty if there is no rail network."""
        return self._features(STATIONS, ["station", "boardings", "alightings"], needed=False)

    @cached_property
    def roads(self) -> Roads:
        """The network that `segment_id` refers to."""
        with self._reading():
            return load_roads(self.folder / ROADS)

    @cached_property
    def people(self) -> pd.DataFrame:
        """Every `user_id` with its status, home and workplace."""
        with self._reading(personal=True):
            return pd.read_parquet(self.folder / STATE / "people.parquet")

    @cached_property
    def ledgers(self) -> dict[str, Ledger]:
        """For each input, what was read and what was dropped."""
        with self._reading(personal=True):
            stored = json.loads((self.folder / PERSONAL / "ledger.json").read_bytes())
            return {name: Ledger.from_dict(values) for name, values in stored.items()}

    @property
    def options(self) -> RecoverOptions:
        """The options that the routes were recovered with."""
        return self._without_edges.options

    @property
    def fit(self) -> dict[str, Any]:
        """The parameters that were learned from the records."""
        return self._without_edges.fit

    @cached_property
    def recovery(self) -> Recovery:
        """Everybody's routes, in memory together."""
        return self._with_edges(None)

    def of_people(self, rows: Ints) -> Recovery:
        """Read some people's routes, without reading those before the first of them or after the last.

        Args:
            rows: Their rows in `people`.

        Returns:
            A `Recovery` of those people alone.
        """
        person = self._without_edges.routes["person"].to_numpy()
        first, end = person.searchsorted([rows.min(), rows.max() + 1]) if len(rows) else (0, 0)
        return self._with_edges([("route", ">=", int(first)), ("route", "<", int(end))]).of_people(rows)

    def batches(self) -> Iterator[Recovery]:
        """Everybody's routes, some people at a time."""
        return map(self.of_people, batch_rows(len(self.people)))

    def _with_edges(self, filters: list[tuple[str, str, int]] | None) -> Recovery:
        tables = {}
        with self._reading(personal=True):
            for table, name in BY_ROUTE_FILES.items():
                if table == "route_edges" or self._keeps_all_tables:
                    stored = pq.read_schema(self.folder / name).names
                    columns = [column for column in ("route", *BY_ROUTE[table]) if column in stored]
                    tables[table] = pd.read_parquet(self.folder / name, columns=columns, filters=filters)
        return replace(self._without_edges, **tables)

    @property
    def _keeps_all_tables(self) -> bool:
        """Version 1 has no rides or alternatives. A folder that is still being filled has no `run.json`."""
        return not (self.folder / "run.json").exists() or self.run["format_version"] > 1

    @cached_property
    def _without_edges(self) -> Recovery:
        with self._reading(personal=True):
            state = self.folder / STATE
            model = json.loads((state / "model.json").read_bytes())
            routes, towers = (pd.read_parquet(state / f"{name}.parquet") for name in ("routes", "towers"))
            options = RecoverOptions(**model["options"])
            return Recovery(
                self.people, routes, pd.DataFrame(), self.roads, towers, options, model["fit"], self.ledgers
            )

    def read_flows(self, trip: str) -> gpd.GeoDataFrame:
        """Read the published road flows of one trip.

        Args:
            trip: `to_work` or `to_home`.

        Returns:
            The rows of `flows.geojson` or `flows_home.geojson`.
        """
        flows = self._features(FLOW_FILES[trip], _FLOW_COLUMNS)
        return flows if "name" in flows else flows.assign(name="", ambiguous=False)

    def _features(self, name: str, columns_if_empty: list[str], needed: bool = True) -> gpd.GeoDataFrame:
        with self._reading():
            exists = needed or (self.folder / name).exists()
            features = json.loads((self.folder / name).read_bytes())["features"] if exists else []
            columns = None if features else [*columns_if_empty, "geometry"]
            return _typed(gpd.GeoDataFrame.from_features(features, crs=4326, columns=columns))

    @property
    def has_records(self) -> bool:
        """Whether the folder holds the copy of the cleaned records that `records` reads."""
        return any((self.folder / RECORDS).glob("*.parquet"))

    def records(self, users: Sequence[str] | None = None) -> Iterator[pd.DataFrame]:
        """Read the stored copy of the cleaned records, some whole people at a time.

        Args:
            users: The `user_id`s to read. The default is everybody.

        Returns:
            Tables of `user_id`, `time_s` and `tower`.

        Raises:
            InputError: If the folder holds no records.
        """
        if not self.has_records:
            raise InputError(f"{self.folder} holds no records; write it with `commute recover` or `recover_to_folder`")
        # Arrow skips row groups only when it reads the ids as text; for everybody, a dictionary is far smaller.
        how = {"read_dictionary": ["user_id"]} if users is None else {"filters": [("user_id", "in", list(users))]}
        for part in sorted((self.folder / RECORDS).glob("*.parquet")):
            with self._reading():
                records = pd.read_parquet(part, **how)
            if len(records):
                people = records["user_id"].astype("category").cat.remove_unused_categories()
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


def _typed(table: pd.DataFrame) -> pd.DataFrame:
    """Make the counts whole numbers with gaps, and add the uncertainty that version 1 lacks."""
    counts = [name for name in table if name.startswith(("people", "homes", "workplaces", "boardings", "alightings"))]
    table = table.astype(dict.fromkeys(counts, "Int64"))
    return table.assign(uncertainty=uncertainty(table["people"])) if "people" in table else table


def load_results(folder: Folder | Results) -> Results:
    """Open a folder that `commute recover`, `demo`, `publish` or `link` wrote, in this release or an earlier one.

    Args:
        folder: The folder. A `Results` is only checked.

    Returns:
        The results. Their tables are read when they are first asked for.

    Raises:
        InputError: If the folder holds no finished results, or is from a later release.
    """
    results = folder if isinstance(folder, Results) else Results(Path(folder))
    if "rounded_to" not in results.run:
        raise InputError(f"{results.folder} holds no commute results; make them with `commute recover`")
    if (version := results.run.get("format_version")) not in range(1, FORMAT_VERSION + 1):
        raise InputError(f"{results.folder} has format {version}, which is newer than this release; upgrade hierembed")
    return results
