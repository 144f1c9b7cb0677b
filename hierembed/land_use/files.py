"""The folder of a land-use study: writing it, and reading back what comparisons and reports need."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_folder, write_json, write_table
from hierembed.land_use.figures import draw_confusion, draw_maps

if TYPE_CHECKING:
    from hierembed.land_use.study import LandUseStudy

FORMAT_VERSION = 1
FINGERPRINTED_PLACES = 64
IN_RUN = "landuse"  # where `compare` and `report` look for a run's study
_SUMMARY, _PREDICTIONS = "land_use.json", "predictions.parquet"


@dataclass(frozen=True)
class SavedStudy:
    """The `scores` and `classes` of a `LandUseStudy`, and the options of its splits."""

    folder: Path
    scores: pd.DataFrame
    classes: pd.DataFrame
    splits: dict[str, float]
    fingerprint: int

    def is_of(self, run: Path) -> bool:
        """False if the study scored other embeddings than the run now holds, as after training into it again."""
        if not (path := run / "embeddings.parquet").is_file():
            return True  # only the scores were copied, and nothing contradicts them
        try:
            first = next(
                pq.ParquetFile(path, buffer_size=1 << 16).iter_batches(FINGERPRINTED_PLACES, columns=["embedding"])
            )
        except ValueError as error:
            raise InputError(f"{path}: damaged ({error}); copy or train this run again") from None
        return self.fingerprint == fingerprint_of(np.stack(first["embedding"].to_pandas()))

    def predictions(self, *columns: str) -> pd.DataFrame:
        try:
            return pd.read_parquet(self.folder / _PREDICTIONS, columns=list(columns) or None)
        except ValueError as error:
            raise InputError(
                f"{self.folder / _PREDICTIONS}: damaged ({error}); run `hierembed landuse` again"
            ) from None


def fingerprint_of(vectors: NDArray[np.float32]) -> int:
    return zlib.crc32(vectors[:FINGERPRINTED_PLACES].tobytes())


def save_study(study: "LandUseStudy", folder: str | Path) -> None:
    """Write a study's tables and pictures. They show every place, so the folder is as personal as the run."""
    with atomic_folder(folder) as staging:
        write_study_files(study, staging)


def write_study_files(study: "LandUseStudy", staging: Path) -> None:
    """Fill a folder that the caller already holds."""
    mark = {"simulated": True} if study.simulated else {}
    write_table(study.scores.assign(**mark), staging / "scores.csv")
    write_table(study.confusion.rename_axis("true \\ predicted").reset_index(), staging / "confusion.csv")
    for name in (_PREDICTIONS, "predictions.csv"):
        write_table(study.predictions.assign(**mark), staging / name)
    note = " (simulated data)" * study.simulated
    draw_confusion(study.confusion, f"Land use in held-out blocks{note}", staging / "confusion.png")
    draw_maps(study.predictions, f"Land use from place embeddings{note}", staging / "maps.png")
    summary = {
        "format_version": FORMAT_VERSION,
        "simulated": study.simulated,
        "fingerprint": study.fingerprint,
        "splits": {name: getattr(study.options, name) for name in ("block_m", "buffer_m", "seed")},
        "scores": json.loads(study.scores.to_json(orient="records")),
        "classes": study.classes.to_dict("records"),
        "labels": {name: study.ledger.to_dict()[name] for name in ("rows_in", "dropped", "repaired", "notes")},
    }
    write_json(summary, staging / _SUMMARY)


def load_study(folder: Path) -> SavedStudy | None:
    """The finished study in a folder, or None if it holds none."""
    if not (folder / _SUMMARY).is_file():
        return None
    try:
        summary = json.loads((folder / _SUMMARY).read_text(encoding="utf-8"))
    except ValueError as error:
        raise InputError(f"{folder / _SUMMARY}: damaged ({error}); run `hierembed landuse` again") from None
    if summary["format_version"] > FORMAT_VERSION:
        raise InputError(f"{folder}: written by a newer hierembed; upgrade to open it")
    scores = pd.DataFrame(summary["scores"]).set_index(["split", "predictor"]).astype(float).reset_index()
    return SavedStudy(folder, scores, pd.DataFrame(summary["classes"]), summary["splits"], summary["fingerprint"])
