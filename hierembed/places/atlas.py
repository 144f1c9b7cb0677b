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
from hierembed.places.scheme import UNKNOWN, Places
from hierembed.places.schemes import Mesh, Venues, Zones
from hierembed.places.stored_scheme import load_scheme, save_scheme
from hierembed.places.vocabulary import Level, Vocabulary

FORMAT_VERSION = 2
HOURS_PER_WEEK = 168
_ROWS_AT_ONCE = 16_384
_CATEGORIES = "place_categories.parquet"


@dataclass(frozen=True)
class Atlas:
    """Every place of a run, with its vector, visiting hours and visitors.

    Rows follow the standard regions' order, whatever the method. The counts are of the visits that the vectors were
    made from: all of them for `hierplus`, and the training visits for the paper's methods.
    """

    vocabulary: Vocabulary
    vectors: NDArray[np.float32]  # [places, width]
    hours: sparse.csr_array  # [places, 168]: visits by local hour of the week, from Monday 00:00
    visitors: sparse.csr_array  # [places, people]: visits by each person; people are numbers, not ids
    simulated: bool = False
    space: str = ""  # vectors of two atlases can be compared if this is the same; empty in version 1
    categories: pd.DataFrame | None = None  # each place's commonest value of the columns named in `city.features`

    @cached_property
    def average(self) -> NDArray[np.float32]:
        """The mean vector of all places, [width]."""
        return np.asarray(self.vectors.mean(0))

    def frame(self) -> pd.DataFrame:
        """One row a place: `place_id, lon, lat, visits, visitors, embedding`."""
        return self._table().to_pandas()

    def transform(self, lon: ArrayLike, lat: ArrayLike, **columns: ArrayLike) -> pd.DataFrame:
        """Give a vector for each point.

        Args:
            lon: Longitudes in WGS84 degrees.
            lat: The matching latitudes.
            columns: What else the scheme reads, such as `place_id` for venues. Without it, a point stands for the
                nearest known place within 125 m.

        Returns:
            `place_id, lon, lat, level, embedding`, one row a point. An unseen place gets the mean vector of the
            smallest region around it that holds a known one, and `level` names that: `1km`, `10km`, `80km`, or `all`
            for the mean of all places. A known place has the level `125m` on the mesh, and `place` otherwise.
        """
        places, levels = self._places_at(pd.DataFrame({"lon": lon, "lat": lat, **columns})), self.vocabulary.levels
        found = self.vocabulary.find_on_levels(places)
        vectors, used = np.tile(self.average, (len(places), 1)), np.full(len(places), "all", dtype=object)
        own_name = "125m" if isinstance(self.vocabulary.scheme, Mesh) else "place"
        names, left = [*map(mesh.size_name, self.vocabulary.regions_m), own_name], np.ones(len(places), bool)
        for at in reversed(range(len(levels))):
            settled = left & (found[:, at] != UNKNOWN)
            vectors[settled], used[settled] = self._means(levels[at], found[settled, at]), names[at]
            left &= ~settled
        return pd.DataFrame({**places.columns(), "level": used, "embedding": list(vectors)})

    def save(self, folder: Path) -> None:
        """Write the atlas's files.

        Args:
            folder: An existing, empty folder.
        """
        table = self._table().replace_schema_metadata({"simulated": json.dumps(self.simulated)})
        plain = {"use_dictionary": False, "compression": "none"}  # vectors do not compress
        pq.write_table(table, folder / "embeddings.parquet", row_group_size=8 * _ROWS_AT_ONCE, **plain)
        sparse.save_npz(folder / "place_hours.npz", self.hours, compressed=False)
        sparse.save_npz(folder / "place_visitors.npz", self.visitors, compressed=False)
        if self.categories is not None:
            self.categories.to_parquet(folder / _CATEGORIES, index=False)
        scheme = save_scheme(self.vocabulary.scheme, self.vocabulary.places, folder)
        about = {"format_version": FORMAT_VERSION, "simulated": self.simulated, "places": scheme, "space": self.space}
        (folder / "run.json").write_text(json.dumps(about))

    @classmethod
    def load(cls, run: str | Path) -> "Atlas":
        """Open a run's atlas. No code of the run's author is imported.

        Args:
            run: A folder that training or `embed` wrote.

        Returns:
            The atlas.

        Raises:
            InputError: The folder holds no finished run, or a damaged or newer one.
        """
        folder = Path(run)
        about = check_run(folder)
        try:
            places, vectors = _read_embeddings(folder / "embeddings.parquet")
            hours, visitors = (sparse.load_npz(folder / f"place_{name}.npz") for name in ("hours", "visitors"))
            categories = pd.read_parquet(folder / _CATEGORIES) if (folder / _CATEGORIES).exists() else None
        except (BadZipFile, EOFError, pa.ArrowInvalid) as error:
            raise InputError(f"{folder}: a file of this run is damaged ({error}); copy or train it again") from error
        scheme = load_scheme(about["places"], folder)
        if isinstance(scheme, Venues | Zones):  # it may stand in for a user's scheme, whose regions were others
            order = places.find(Vocabulary.of(scheme, places).places.ids)
            places, vectors, hours, visitors = places[order], vectors[order], hours[order], visitors[order]
            categories = None if categories is None else categories.iloc[order].reset_index(drop=True)
        simulated, space = about["simulated"], about.get("space", "")
        return cls(Vocabulary(scheme, places), vectors, hours, visitors, simulated, space, categories)

    def _places_at(self, points: pd.DataFrame) -> Places:
        """The place of each point. One that lies in none keeps its own position, and has no id."""
        scheme, known = self.vocabulary.scheme, self.vocabulary.places
        bare = Places(np.full(len(points), None), points["lon"].to_numpy(float), points["lat"].to_numpy(float))
        if set(scheme.columns) <= set(points):
            rows, places = scheme.locate(points)
        else:
            from scipy.spatial import KDTree

            away_km, nearest = KDTree(known.xyz_km(), balanced_tree=False).query(bare.xyz_km())
            rows, places = np.where(away_km * 1_000 <= mesh.PLACE_M, nearest, UNKNOWN), known
        return (places + bare)[np.where(rows == UNKNOWN, len(places) + np.arange(len(rows)), rows)]

    def _means(self, level: Level, regions: NDArray[np.int64]) -> NDArray[np.float32]:
        """The mean vector of each of a level's `regions`, reading only their own places."""
        if level is self.vocabulary.levels[-1]:
            return self.vectors[regions]
        distinct, which = np.unique(regions, return_inverse=True)
        means = [self.vectors[level.starts[region] : level.starts[region + 1]].mean(0) for region in distinct]
        return np.array(means, np.float32).reshape(-1, self.vectors.shape[1])[which]

    def _table(self) -> pa.Table:
        offsets = np.arange(len(self.vectors) + 1) * self.vectors.shape[1]
        return pa.table(
            {
                **self.vocabulary.places.columns(),
                "visits": self.hours.sum(axis=1).astype(np.int64),
                "visitors": np.diff(self.visitors.indptr).astype(np.int64),
                "embedding": pa.ListArray.from_arrays(offsets, self.vectors.ravel()),
            }
        )


def _read_embeddings(path: Path) -> tuple[Places, NDArray[np.float32]]:
    """In batches: reading the list column whole takes five times its size."""
    with pq.ParquetFile(path, pre_buffer=False, buffer_size=1 << 20) as file:
        places = Places(*(column.to_numpy() for column in file.read(["place_id", "lon", "lat"]).columns))
        vectors, done = np.empty((0, 0), np.float32), 0
        for (column,) in file.iter_batches(_ROWS_AT_ONCE, columns=["embedding"]):
            rows = column.flatten().to_numpy().reshape(len(column), -1)
            vectors = vectors if done else np.empty((len(places), rows.shape[1]), np.float32)
            vectors[done : done + len(rows)], done = rows, done + len(rows)
    return places, vectors


def check_run(folder: Path) -> dict[str, Any]:
    """Check that a folder is a finished run that this version can open.

    Args:
        folder: The folder.

    Returns:
        What its run.json says.

    Raises:
        InputError: It is not.
    """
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
    return {"places": {"kind": "mesh", "merge_repeats": True}} | about  # version 1 knew only the mesh


def read_json(path: Path) -> dict[str, Any]:
    """Read one of a run's JSON files.

    Args:
        path: The file.

    Returns:
        Its contents.

    Raises:
        InputError: It is damaged.
    """
    try:
        return dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError) as error:
        raise InputError(f"{path}: damaged ({error}); copy or train this run again") from None
