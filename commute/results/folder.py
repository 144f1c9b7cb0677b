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

from commute.arrays import Ints
from commute.options import RecoverOptions
from commute.recovery.tables import Recovery, batch_rows
from commute.roads.network import Roads
from commute.roads.store import load_roads
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.values import FORMULA

FORMAT_VERSION = 1
FLOW_FILES = {"to_work": "flows.geojson", "to_home": "flows_home.geojson"}
ROADS = "roads.npz"
PERSONAL = "personal"
SEGMENTS = "personal/route_segments.parquet"
STATE = "personal/state"
RECORDS = "personal/state/records"
ZONES = "personal/state/zones.parquet"
EDGE_COLUMNS = ["route", "edge", "confidence", "hour"]

Folder = str | os.PathLike[str]


@dataclass(frozen=True)
class Results:
    """A results folder. Each file is read when first asked for; flows, matrix and roads need no `personal/`."""

    folder: Path

    def __repr__(self) -> str:
        return f"Results({str(self.folder)!r})"

    @cached_property
    def run(self) -> dict[str, Any]:
        """`run.json`."""
        if not (path := self.folder / "run.json").is_file():
            raise InputError(f"{self.folder} holds no finished results (no run.json); make them with `commute recover`")
        with self._reading():
            return dict(json.loads(path.read_bytes()))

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
        return self._without_edges.options

    @cached_property
    def recovery(self) -> Recovery:
        """Everybody's routes, in memory together."""
        return self._with_edges(None)

    def of_people(self, rows: Ints) -> Recovery:
        """As `recovery.of_people`, but reading only from the first of these rows to the last."""
        person = self._without_edges.routes["person"].to_numpy()
        first, end = person.searchsorted([rows.min(), rows.max() + 1]) if len(rows) else (0, 0)
        return self._with_edges([("route", ">=", int(first)), ("route", "<", int(end))]).of_people(rows)

    def batches(self) -> Iterator[Recovery]:
        """Everybody's routes, some people at a time."""
        return map(self.of_people, batch_rows(len(self.people)))

    def _with_edges(self, filters: list[tuple[str, str, int]] | None) -> Recovery:
        with self._reading(personal=True):
            edges = pd.read_parquet(self.folder / SEGMENTS, columns=EDGE_COLUMNS, filters=filters)
        return replace(self._without_edges, route_edges=edges)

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


def load_results(folder: Folder | Results) -> Results:
    """Open the folder that `commute recover`, `commute demo` or `commute publish` wrote."""
    results = folder if isinstance(folder, Results) else Results(Path(folder))
    if (version := results.run.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{results.folder} has format {version} and this version reads {FORMAT_VERSION}; recover it again"
        )
    return results
