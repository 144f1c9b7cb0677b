"""Everything that a run folder holds."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hierembed.io.outputs import write_json
from hierembed.models.hierplus.place_encoder.encoder import PlaceEncoder
from hierembed.models.storage import load_model, save_model
from hierembed.models.trained import Model
from hierembed.places.atlas import Atlas, read_json


@dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        model: What predicts.
        atlas: Every place with its vector.
        metrics: The contents of metrics.json.
        ledger: The account of the visits that it was trained on.
        place_encoder: What made the vectors. The paper's methods and version 1 have none.
    """

    model: Model
    atlas: Atlas
    metrics: dict[str, Any]
    ledger: dict[str, Any] | None = None
    place_encoder: PlaceEncoder | None = None

    def save(self, folder: Path) -> None:
        """Write the run's files.

        Args:
            folder: An existing, empty folder.
        """
        save_model(self.model, folder)
        self.atlas.save(folder)
        write_json(self.metrics, folder / "metrics.json")
        if self.place_encoder:
            self.place_encoder.save(folder)
        if self.ledger:
            write_json(self.ledger, folder / "ledger.json")

    @classmethod
    def load(cls, folder: str | Path, trust_code: bool = False) -> "Run":
        """Open a run of any format version.

        Args:
            folder: The run's folder.
            trust_code: Whether to import the classes that the run names, if they are not this package's own.

        Returns:
            The run.

        Raises:
            InputError: The run is unfinished or damaged, or needs code that is not trusted.
        """
        model, atlas = load_model(folder, trust_code), Atlas.load(folder)
        metrics, ledger = Path(folder, "metrics.json"), Path(folder, "ledger.json")
        encoder = PlaceEncoder.load(Path(folder))
        return cls(model, atlas, read_json(metrics), read_json(ledger) if ledger.exists() else None, encoder)
