"""The visits of a run: read, sorted into places and split."""

import hashlib
import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.data.sequences import BY_VISIT, Sequences
from hierembed.data.visits import load_visits
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.sources import Source
from hierembed.places import mesh
from hierembed.places.scheme import Places, Scheme
from hierembed.training.settings import Settings

REMEMBERED = ("timezone", "source_timezone", "datum", "crs")
"""The reading options that describe a source of data, and so also hold for the histories that come from it later."""


@dataclass(frozen=True)
class Dataset:
    """Visits that are ready to train on.

    Attributes:
        sequences: The visits.
        ledger: The account of reading them.
        reading: The `REMEMBERED` options, and the `kind` of rows that they turned out to be.
        simulated: Whether they are made up.
    """

    sequences: Sequences
    ledger: Ledger
    reading: dict[str, Any]
    simulated: bool

    @classmethod
    def read(cls, source: Source, settings: Settings, options: ReadOptions, kind: str, simulated: bool) -> "Dataset":
        """Read visits, and prepare them as the settings say.

        Args:
            source: A file, folder, pattern or data frame.
            settings: The composed and checked config.
            options: How to read it.
            kind: `visits`, `gps`, or `auto` to tell from the rows.
            simulated: Whether the visits are made up.

        Returns:
            The dataset.

        Raises:
            InputError: The visits cannot be used.
        """
        visits, ledger = load_visits(source, replace(options, keep=settings.kept_columns), kind=kind)
        sequences = settings.protocol.prepare(visits, settings.scheme)
        if sequences.outside:
            ledger.note(f"{sequences.outside:,} visits lie in no place, and were left out")
        reading = {name: getattr(options, name, None) for name in REMEMBERED}
        return cls(sequences, ledger, reading | {"kind": "gps" if ledger.table == "fixes" else "visits"}, simulated)

    def digest(self) -> str:
        """A short name for the visits and their split, the same in every process."""
        state = hashlib.sha256()
        for name, values in self._arrays().items():
            if name != "row" or self.sequences.columns:
                state.update(np.ascontiguousarray(values).data)
        return state.hexdigest()[:16]

    def sizes(self) -> dict[str, Any]:
        """The `data` of a run's metrics."""
        training, scheme = self.sequences.training, self.sequences.scheme
        places, people = training.visited(), len(training.starts) - 1
        return {
            "people": len(self.sequences.starts) - 1,
            "train_sequences": people,
            "train_targets": len(training) - people,
            "places": len(places),
            "regions": {
                mesh.size_name(size_m): len(scheme.parents(places, size_m).places) for size_m in (10_000, 1_000)
            },
            "digest": self.digest(),
        }

    def save(self, path: Path) -> None:
        """Write a working copy, for the other runs of a sweep.

        Args:
            path: The file to write.
        """
        about = [self.ledger.to_dict(), self.reading, self.simulated, list(self.sequences.columns)]
        np.savez(path, allow_pickle=False, about=json.dumps(about), **self._arrays())

    @classmethod
    def load(cls, path: Path, scheme: Scheme) -> "Dataset":
        """Open what `save` wrote.

        Args:
            path: The file.
            scheme: What a place is.

        Returns:
            The dataset.
        """
        with path.open("rb") as file, np.load(file) as stored:
            ledger, reading, simulated, names = json.loads(stored["about"].item())
            columns = {
                name: pd.Categorical.from_codes(stored[f"codes_{at}"], stored[f"values_{at}"].tolist())
                for at, name in enumerate(names)
            }
            places = Places(stored["ids"].astype(object), stored["lon"], stored["lat"])
            arrays = {name: stored[name] for name in BY_VISIT}
        sequences = Sequences(**arrays, places=places, scheme=scheme, columns=columns)
        return cls(sequences, Ledger.from_dict(ledger), reading, simulated)

    def _arrays(self) -> dict[str, NDArray[Any]]:
        sequences, places = self.sequences, self.sequences.places
        arrays = {name: getattr(sequences, name) for name in BY_VISIT}
        for at, column in enumerate(sequences.columns.values()):
            arrays |= {f"codes_{at}": column.codes, f"values_{at}": column.categories.to_numpy(str)}
        return arrays | {"ids": places.ids.astype(str), "lon": places.lon, "lat": places.lat}
