"""The Python interface to training and prediction."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from hierembed.data.sequences import TEST, Sequences, split_visits
from hierembed.data.tokens import Tokens
from hierembed.data.visits import load_visits
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import atomic_folder
from hierembed.io.sources import Source
from hierembed.models.method import Method
from hierembed.models.run import Run
from hierembed.places.atlas import Atlas

_MOST_EPOCHS = 40
_MOST_PREDICTIONS = 200_000_000


class PlaceEmbedder:
    """Learns embeddings of 125 m places from visits, and predicts where people go next.

    Args:
        method: `hierplus`, or one of the paper's: `hier`, `hier1km`, `hier10km`, `nonhier`.
        seed: With a fixed number of CPU threads, one seed gives one result. It has no bearing on the split.
        timezone: The local zone. Needed for UTC, offset and epoch times, and kept with the model.
        split: `time` or `sequence`, for visits with no `split` column.
        max_epochs: Training stops sooner once the validation loss has stalled.
        trainer: Arguments for Lightning's Trainer.
        settings: Changes to the method, such as `levels=[(1000, 32)]` or `learning_rate=0.001`.

    Visits and histories are a data frame, a file, a folder or a glob, of visits or of raw GPS. `ledger` accounts for
    the rows that were read last.
    """

    def __init__(
        self,
        method: str = "hierplus",
        *,
        seed: int = 0,
        timezone: str | None = None,
        split: str = "time",
        max_epochs: int = _MOST_EPOCHS,
        trainer: Mapping[str, Any] | None = None,
        **settings: Any,
    ) -> None:
        self.method, self.seed, self.timezone, self.split = Method.named(method, **settings), seed, timezone, split
        self.trainer = {"max_epochs": max_epochs, "devices": 1, **(trainer or {})}
        self.ledger: Ledger | None = None
        self._run: Run | None = None

    def fit(
        self, visits: Source, options: ReadOptions | None = None, *, kind: str = "auto", simulated: bool = False
    ) -> Self:
        """Train and score. `kind` is `visits`, `gps`, or `auto` to tell from the rows."""
        from hierembed.training.fit import FitOptions, fit  # prediction is spared the seconds that Lightning takes

        self.timezone = (options and options.timezone) or self.timezone
        sequences = split_visits(self._read(visits, options, kind), self.split)
        ledger = self.ledger.to_dict() if self.ledger else None
        about = FitOptions(
            self.method, self.seed, self.trainer, timezone=self.timezone, simulated=simulated, ledger=ledger
        )
        self._run = fit(sequences, about)
        return self

    @property
    def atlas(self) -> Atlas:
        """Every place with its vector, visiting hours and visitors: what the land-use study and exports take."""
        return self._fitted.atlas

    @property
    def embeddings(self) -> pd.DataFrame:
        """One row a place: `place_id, lon, lat, visits, visitors, embedding`."""
        return self.atlas.frame()

    @property
    def metrics(self) -> dict[str, Any]:
        """The scores of training, as in a run's metrics.json."""
        return self._fitted.metrics

    def transform(self, points: pd.DataFrame) -> pd.DataFrame:
        """`place_id, lon, lat, level, embedding` for each row of `lon, lat`, or of a GeoDataFrame of points.

        An unseen place gets the mean vector of the smallest region around it that holds a known one; `level` says
        which: `125m`, `1km`, `10km`, `80km` or `all`.
        """
        return self.atlas.transform(*_degrees_of(points)).set_index(points.index)

    def similar(self, lon: float, lat: float, k: int = 10) -> pd.DataFrame:
        """The `k` places most like the one at a point."""
        from hierembed.explore.similar import similar_places

        return similar_places(self.atlas, lon, lat, k)

    def predict_next(
        self, histories: Source, k: int = 10, options: ReadOptions | None = None, *, kind: str = "auto"
    ) -> pd.DataFrame:
        """`user_id, rank, place_id, lon, lat, probability` of each person's `k` likeliest next places.

        A person's rows depend on the model and on that person's history, and on nothing else.
        """
        model = self._fitted.model
        if k < 1:
            raise InputError(f"k must be 1 or more, not {k}")
        visits = self._read(histories, options, kind)
        if min(k, len(model.visits)) * len(visits.user_id.cat.categories) > _MOST_PREDICTIONS:
            raise InputError(f"people times k is over {_MOST_PREDICTIONS:,} rows; lower k or split the histories")
        return model.predict_next(visits, k)

    def evaluate(
        self, visits: Source | None = None, options: ReadOptions | None = None, *, kind: str = "auto"
    ) -> dict[str, Any]:
        """Loss and accuracies beside the baselines'; with no `visits`, those of training.

        Scores the test rows if there is a `split` column with any, or else every visit that follows another.
        """
        from hierembed.evaluation.next_place import evaluate

        if visits is None:
            return self.metrics
        model, sequences = self._fitted.model, Sequences.of(self._read(visits, options, kind))
        steps = sequences.steps_to(TEST) if (sequences.split == TEST).any() else np.flatnonzero(sequences.position) - 1
        if not len(steps):
            raise InputError("nothing to score: no visit follows another at a different place")
        return evaluate(model, Tokens.of(sequences, model.network.vocabulary), steps)

    def save(self, folder: str | Path) -> None:
        """Write a run folder, which every command reads. It holds personal data."""
        with atomic_folder(folder) as staging:
            self._fitted.save(staging)

    @classmethod
    def load(cls, folder: str | Path) -> Self:
        """Open a folder written by `save` or by the train command."""
        run = Run.load(folder)
        embedder = cls(seed=run.metrics["seed"], timezone=run.model.timezone)
        embedder.method, embedder._run = run.model.network.method, run
        return embedder

    @property
    def _fitted(self) -> Run:
        if self._run is None:
            raise InputError("this PlaceEmbedder is not trained; call fit, or PlaceEmbedder.load")
        return self._run

    def _read(self, source: Source, options: ReadOptions | None, kind: str) -> pd.DataFrame:
        options = options or ReadOptions()
        visits, self.ledger = load_visits(
            source, replace(options, timezone=options.timezone or self.timezone), kind=kind
        )
        return visits


def _degrees_of(points: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    if getattr(points, "crs", None) is not None:
        centres = points.geometry.representative_point().to_crs(4326)
        return centres.x, centres.y
    if not {"lon", "lat"} <= set(points.columns):
        raise InputError("transform needs columns lon and lat, or a GeoDataFrame with a CRS")
    lon, lat = (pd.to_numeric(points[name], errors="coerce").astype(float) for name in ("lon", "lat"))
    if not (lon.between(-180, 180) & lat.between(-90, 90)).all():
        raise InputError("transform needs lon within ±180 and lat within ±90 in every row; are they blank or swapped?")
    return lon, lat
