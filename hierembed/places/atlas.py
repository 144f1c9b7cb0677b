"""What a run knows about each place, readable without torch."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from hierembed.io.errors import InputError
from hierembed.places import mesh
from hierembed.places.vocabulary import UNKNOWN, Level, Vocabulary

FORMAT_VERSION = 1
HOURS_PER_WEEK = 168
_ROWS_AT_ONCE = 16_384


@dataclass(frozen=True)
class Atlas:
    """Every place seen in training. Rows follow the standard regions' order, whatever the method."""

    vocabulary: Vocabulary
    vectors: NDArray[np.float32]  # [places, width]
    hours: sparse.csr_array  # [places, 168]: training visits by local hour of the week, from Monday 00:00
    visitors: sparse.csr_array  # [places, people]: training visits by each person; people are numbers, not ids
    simulated: bool = False

    @cached_property
    def average(self) -> NDArray[np.float32]:
        """The mean vector of all places, [width]."""
        return np.asarray(self.vectors.mean(0))

    def frame(self) -> pd.DataFrame:
        """One row a place: `place_id, lon, lat, visits, visitors, embedding`."""
        return self._table().to_pandas()

    def transform(self, lon: ArrayLike, lat: ArrayLike) -> pd.DataFrame:
        """`place_id, lon, lat, level, embedding` for the cell of each point.

        An unseen cell gets the mean vector of the smallest region around it that holds a known place. `level` names
        that: `125m`, `1km`, `10km`, `80km`, or `all` for the mean of all places.
        """
        cells = mesh.cells_at(lon, lat)
        vectors = np.empty((len(cells), self.vectors.shape[1]), np.float32)
        used, left = np.full(len(cells), "all", dtype=object), np.arange(len(cells))
        for level in reversed(self.vocabulary.levels):
            found = level.find(cells[left])
            settled, left = left[found != UNKNOWN], left[found == UNKNOWN]
            vectors[settled], used[settled] = self._means(level, found[found != UNKNOWN]), mesh.size_name(level.size_m)
        if len(left):
            vectors[left] = self.average
        return pd.DataFrame({**describe_places(cells), "level": used, "embedding": list(vectors)})

    def save(self, folder: Path) -> None:
        table = self._table().replace_schema_metadata({"simulated": json.dumps(self.simulated)})
        plain = {"use_dictionary": False, "compression": "none"}  # vectors do not compress
        pq.write_table(table, folder / "embeddings.parquet", row_group_size=8 * _ROWS_AT_ONCE, **plain)
        sparse.save_npz(folder / "place_hours.npz", self.hours, compressed=False)
        sparse.save_npz(folder / "place_visitors.npz", self.visitors, compressed=False)
        (folder / "run.json").write_text(json.dumps({"format_version": FORMAT_VERSION, "simulated": self.simulated}))

    @classmethod
    def load(cls, run: str | Path) -> "Atlas":
        folder = Path(run)
        about = check_run(folder)
        try:
            cells, vectors = _read_embeddings(folder / "embeddings.parquet")
            hours, visitors = (sparse.load_npz(folder / f"place_{name}.npz") for name in ("hours", "visitors"))
        except (BadZipFile, EOFError, pa.ArrowInvalid) as error:
            raise InputError(f"{folder}: a file of this run is damaged ({error}); copy or train it again") from error
        return cls(Vocabulary(cells, mesh.REGIONS_M), vectors, hours, visitors, about["simulated"])

    def _means(self, level: Level, regions: NDArray[np.int64]) -> NDArray[np.float32]:
        """The mean vector of each of a level's `regions`, reading only their own places."""
        if level.size_m == mesh.PLACE_M:
            return self.vectors[regions]
        distinct, which = np.unique(regions, return_inverse=True)
        means = [self.vectors[level.starts[region] : level.starts[region + 1]].mean(0) for region in distinct]
        return np.array(means, np.float32).reshape(-1, self.vectors.shape[1])[which]

    def _table(self) -> pa.Table:
        offsets = np.arange(len(self.vectors) + 1) * self.vectors.shape[1]
        return pa.table(
            {
                **describe_places(self.vocabulary.cells),
                "visits": self.hours.sum(axis=1).astype(np.int64),
                "visitors": np.diff(self.visitors.indptr).astype(np.int64),
                "embedding": pa.ListArray.from_arrays(offsets, self.vectors.ravel()),
            }
        )


def _read_embeddings(path: Path) -> tuple[mesh.Cells, NDArray[np.float32]]:
    """In batches: reading the list column whole takes five times its size."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        cells, vectors, done = mesh.cells_at(*file.read(["lon", "lat"]).columns), np.empty((0, 0), np.float32), 0
        for (column,) in file.iter_batches(_ROWS_AT_ONCE, columns=["embedding"]):
            rows = column.flatten().to_numpy().reshape(len(column), -1)
            vectors = vectors if done else np.empty((len(cells), rows.shape[1]), np.float32)
            vectors[done : done + len(rows)], done = rows, done + len(rows)
    return cells, vectors


def check_run(folder: Path) -> dict[str, Any]:
    """What `run.json` says, if `folder` is a finished run that this version can open."""
    try:
        about: dict[str, Any] = json.loads((folder / "run.json").read_bytes())
    except (FileNotFoundError, NotADirectoryError, json.JSONDecodeError):
        raise InputError(
            f"{folder}: not a finished run (no readable run.json); name a folder that training wrote"
        ) from None
    if not (folder / "embeddings.parquet").exists():
        raise InputError(f"{folder}: holds no embeddings.parquet; name a folder that training wrote")
    if about["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer hierembed; upgrade to open it")
    return about


def read_json(path: Path) -> dict[str, Any]:
    """One of a run's JSON files."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: damaged ({error}); copy or train this run again") from None


def describe_places(cells: mesh.Cells) -> dict[str, NDArray[np.generic]]:
    """The columns `place_id, lon, lat` of 125 m cells."""
    lon, lat = mesh.centres(cells)
    return {"place_id": mesh.ids_of(cells), "lon": lon, "lat": lat}
