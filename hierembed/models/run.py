"""Everything that a run folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hierembed.io.outputs import write_json
from hierembed.models.trained import Model
from hierembed.places.atlas import Atlas, read_json


@dataclass(frozen=True)
class Run:
    model: Model
    atlas: Atlas
    metrics: dict[str, Any]
    ledger: dict[str, Any] | None = None  # of the visits that it was trained on

    def save(self, folder: Path) -> None:
        self.model.save(folder)
        self.atlas.save(folder)
        write_json(self.metrics, folder / "metrics.json")
        if self.ledger:
            write_json(self.ledger, folder / "ledger.json")

    @classmethod
    def load(cls, folder: str | Path) -> "Run":
        model, atlas = Model.load(folder), Atlas.load(folder)
        metrics, ledger = Path(folder, "metrics.json"), Path(folder, "ledger.json")
        return cls(model, atlas, read_json(metrics), read_json(ledger) if ledger.exists() else None)
