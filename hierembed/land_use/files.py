"""Writing the folder of a land-use study."""

import json
from pathlib import Path

from hierembed.io import output_kinds
from hierembed.io.outputs import atomic_folder, write_json, write_table
from hierembed.land_use.figures import draw_confusion, draw_maps
from hierembed.land_use.saved import FORMAT_VERSION, OUTLINES, PREDICTIONS, SUMMARY
from hierembed.land_use.study import LandUseStudy


def save_study(study: LandUseStudy, folder: str | Path) -> None:
    """Write a study's tables and pictures. They show every place, so the folder is as personal as the run.

    Args:
        study: The result of `study_land_use`.
        folder: Where to write. An earlier study there is kept under another name.

    Raises:
        InputError: Writing there would displace something other than a study.
    """
    with atomic_folder(folder, output_kinds.STUDY) as staging:
        write_study_files(study, staging)


def write_study_files(study: LandUseStudy, staging: Path) -> None:
    """Write a study's files, for a caller that looks after the folder itself.

    Args:
        study: The result of `study_land_use`.
        staging: An empty folder, as `atomic_folder` gives.
    """
    mark = {"simulated": True} if study.simulated else {}
    write_table(study.scores.assign(**mark), staging / "scores.csv")
    write_table(study.confusion.rename_axis("true \\ predicted").reset_index(), staging / "confusion.csv")
    for name in (PREDICTIONS, "predictions.csv"):
        write_table(study.predictions.assign(**mark), staging / name)
    if study.outlines is not None:
        study.outlines.to_parquet(staging / OUTLINES, index=False)
    note = " (simulated data)" if study.simulated else ""
    draw_confusion(study.confusion, f"Land use in held-out blocks{note}", staging / "confusion.png")
    draw_maps(study.predictions, study.scheme, f"Land use from place embeddings{note}", staging / "maps.png")
    summary = {
        "format_version": FORMAT_VERSION,
        "simulated": study.simulated,
        "fingerprint": study.fingerprint,
        "splits": {name: getattr(study.options, name) for name in ("block_m", "buffer_m", "seed")},
        "scores": json.loads(study.scores.to_json(orient="records")),
        "classes": study.classes.to_dict("records"),
        "labels": {name: study.ledger.to_dict()[name] for name in ("rows_in", "dropped", "repaired", "notes")},
    }
    write_json(summary, staging / SUMMARY)
