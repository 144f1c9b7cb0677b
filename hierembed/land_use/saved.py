"""Reading a saved land-use study back, for comparisons and reports."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.places.atlas import Atlas

FORMAT_VERSION = 1
IN_RUN = "landuse"  # the folder of a run in which `compare` and `report` look for its study
SUMMARY, PREDICTIONS, OUTLINES = "land_use.json", "predictions.parquet", "outlines.parquet"
FINGERPRINTED_PLACES = 64


@dataclass(frozen=True)
class SavedStudy:
    """What a study's folder says about it.

    Attributes:
        folder: Where it is.
        scores: As in `LandUseStudy`.
        classes: As in `LandUseStudy`.
        splits: The `block_m`, `buffer_m` and `seed` of its splits.
        fingerprint: The checksum of the embeddings that it scored.
    """

    folder: Path
    scores: pd.DataFrame
    classes: pd.DataFrame
    splits: dict[str, float]
    fingerprint: int

    def is_of(self, run: Path) -> bool:
        """Tell whether this study scored the embeddings that a run holds now.

        Args:
            run: The run's folder.

        Returns:
            False if the run has other embeddings, as after training into its folder again.

        Raises:
            InputError: The run's embeddings are damaged.
        """
        if not (path := run / "embeddings.parquet").is_file():
            return True  # only the scores were copied, and nothing contradicts them
        try:
            batches = pq.ParquetFile(path, buffer_size=1 << 16).iter_batches(
                FINGERPRINTED_PLACES, columns=["embedding"]
            )
            first_vectors = np.stack(next(batches)["embedding"].to_pandas())
        except ValueError as error:
            raise InputError(f"{path}: damaged ({error}); copy or train this run again") from None
        # The places of a user's own scheme may be put in another order when the run is opened.
        return self.fingerprint == fingerprint_of(first_vectors) or (
            (run / "place_hours.npz").is_file() and self.fingerprint == fingerprint_of(Atlas.load(run).vectors)
        )

    def predictions(self, *columns: str) -> pd.DataFrame:
        """These columns of the study's predictions, or all of them."""
        try:
            return pd.read_parquet(self.folder / PREDICTIONS, columns=list(columns) or None)
        except ValueError as error:
            raise InputError(f"{self.folder / PREDICTIONS}: damaged ({error}); run `hierembed landuse` again") from None


def fingerprint_of(vectors: NDArray[np.float32]) -> int:
    """Give a checksum of the first of the `vectors`, which ties a study to its run."""
    return zlib.crc32(vectors[:FINGERPRINTED_PLACES].tobytes())


def load_study(folder: Path) -> SavedStudy | None:
    """Open a saved study.

    Args:
        folder: Where `save_study` wrote it.

    Returns:
        The study, or None if the folder holds no finished one.

    Raises:
        InputError: It is damaged, or was written by a newer release.
    """
    if not (folder / SUMMARY).is_file():
        return None
    try:
        summary = json.loads((folder / SUMMARY).read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{folder / SUMMARY}: damaged ({error}); run `hierembed landuse` again") from None
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer hierembed; upgrade to open it")
    scores = pd.DataFrame(summary["scores"]).set_index(["split", "predictor"]).astype(float).reset_index()
    return SavedStudy(folder, scores, pd.DataFrame(summary["classes"]), summary["splits"], summary["fingerprint"])
