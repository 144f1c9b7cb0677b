"""The Python interface to training, prediction and evaluation."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from hierembed.data.map_features import read_map_features
from hierembed.data.sequences import Sequences
from hierembed.data.visits import load_visits, visits_in_parts
from hierembed.forecasting import forecast_in_parts, regular_times
from hierembed.io import output_kinds
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.outputs import atomic_folder
from hierembed.io.readers import read_times
from hierembed.io.sources import Source
from hierembed.models.embeddings import encoded_atlas
from hierembed.models.forecast import check_forecasts
from hierembed.models.method import Method
from hierembed.models.prediction import predict_next
from hierembed.models.reading import kind_of_rows, options_for_times, options_for_visits
from hierembed.models.run import Run
from hierembed.places.atlas import Atlas
from hierembed.places.points import degrees_of
from hierembed.places.schemes import Zones
from hierembed.training.settings import Settings

if TYPE_CHECKING:
    from hierembed.evaluation.next_place import Answers

PartChoice = str | type | Mapping[str, Any] | None
_MOST_PREDICTIONS = 200_000_000


class PlaceEmbedder:
    """Learns embeddings of places from visits, and predicts where people go.

    It composes the same YAML files as `hierembed train`, and an argument that is left out keeps its default there. A
    *part* is given as the name of such a file (`"gru"`), as a class, as a dict with a `_target_` and that class's
    arguments, or as a dict with a file's `name` and the settings to change (`{"name": "h3", "resolution": 9}`).

    Visits and histories are a data frame, a file, a folder or a glob, of visits or of raw GPS.

    Args:
        method: `hierplus`, or one of the paper's: `hier`, `hier1km`, `hier10km`, `nonhier`.
        seed: With a fixed number of CPU threads, one seed gives one result. It has no bearing on the split.
        timezone: The local zone. Needed for UTC, offset and epoch times, and kept with the model.
        split: `time`, `sequence` or `date`, for visits with no `split` column.
        max_epochs: Training stops sooner once the validation loss has stalled.
        trainer: Arguments for Lightning's Trainer, such as `callbacks` and `logger`, as objects or as parts.
        encoder: A part: `lstm`, `gru`, `transformer` or your own.
        head: A part. By default it is the method's.
        optimizer: A part: `adam`, `adamw` or any of PyTorch's.
        scheduler: A part: `exponential`, `cosine`, `none` or any of PyTorch's.
        places: A part: `mesh`, `h3`, `venue`, `zones` or your own.
        experiment: `paper`, `untrained`, `next_venue` or `forecast`.
        protocol: Changes to the settings under `protocol` in conf/config.yaml.
        features: Columns of the visits, or files of points or polygons, that describe places.
        init_from: A run whose weights to start from.
        trust_code: Whether that run may import parts from outside this package.
        config_dir: A folder with your own YAML files.
        settings: Changes to the method, such as `levels=[(1000, 32)]` or `learning_rate=0.001`.

    Attributes:
        ledger: The account of the rows that were read last.

    Raises:
        InputError: A setting is unknown, or has a wrong type or range.
    """

    def __init__(
        self,
        method: str | None = None,
        *,
        seed: int | None = None,
        timezone: str | None = None,
        split: str | None = None,
        max_epochs: int | None = None,
        trainer: Mapping[str, Any] | None = None,
        encoder: PartChoice = None,
        head: PartChoice = None,
        optimizer: PartChoice = None,
        scheduler: PartChoice = None,
        places: PartChoice = None,
        experiment: str | None = None,
        protocol: Mapping[str, Any] | None = None,
        features: Sequence[str | Path] | None = None,
        init_from: str | Path | None = None,
        trust_code: bool | None = None,
        config_dir: str | Path | None = None,
        **settings: Any,
    ) -> None:
        from hierembed.config.compose import compose

        groups = {"method": method, "city": "custom", "experiment": experiment, "places": places}
        groups |= {"encoder": encoder, "head": head, "optimizer": optimizer, "scheduler": scheduler}
        values: dict[str, Any] = {
            "seed": seed,
            "split": split,
            "protocol": protocol,
            "init_from": init_from,
            "trust_code": trust_code,
        }
        values |= {"city.timezone": timezone, "city.features": features, "trainer.max_epochs": max_epochs}
        values = {name: value for name, value in values.items() if value is not None}
        values |= {f"method.{name}": value for name, value in settings.items()}
        values |= {
            f"trainer.{name}": each for name, each in (trainer or {}).items() if isinstance(each, int | float | str)
        }
        config = compose(groups, values, Path(config_dir) if config_dir else None)
        config["trainer"] |= {name: each for name, each in (trainer or {}).items() if f"trainer.{name}" not in values}
        self._settings: Settings | None = Settings.of(config)
        self._run: Run | None = None
        self.timezone: str | None = self._settings.city.reading["timezone"]
        self.ledger: Ledger | None = None

    def fit(
        self, visits: Source, options: ReadOptions | None = None, *, kind: str = "auto", simulated: bool = False
    ) -> Self:
        """Train a new model, and score it.

        Args:
            visits: What to train on.
            options: Column names, encoding and the like, for input that needs them.
            kind: `visits`, `gps`, or `auto` to tell from the rows.
            simulated: Marks every output of the run as coming from made-up data.

        Returns:
            This embedder, now trained.

        Raises:
            InputError: The visits cannot be used, or training diverged.
        """
        from hierembed.training.dataset import Dataset
        from hierembed.training.main import train  # prediction is spared the seconds that Lightning takes

        options = options or ReadOptions()
        self.timezone = options.timezone or self.timezone
        dataset = Dataset.read(visits, self.settings, replace(options, timezone=self.timezone), kind, simulated)
        self.ledger, self._run = dataset.ledger, train(self.settings, dataset)
        return self

    @property
    def settings(self) -> Settings:
        """What `fit` trains with. For a loaded run, its stored model and protocol among today's defaults."""
        if self._settings is None:
            model = self._fitted.model
            stored = {
                **dict(model.config),
                **model.trained_with,
                "protocol": model.protocol,
                "seed": self.metrics["seed"],
            }
            stored["method"] = model.method.model_copy(update={"leave_person_out": True})  # version 1 did not
            self._settings = PlaceEmbedder().settings.model_copy(update=stored | {"scheme": model.vocabulary.scheme})
        return self._settings

    @property
    def method(self) -> Method:
        """The method's settings."""
        return self._run.model.method if self._run else self.settings.method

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
        """Give a vector for each point, as `Atlas.transform` does.

        Args:
            points: Rows of `lon, lat`, or a GeoDataFrame. For venues, a `place_id` column is used if there is one.

        Returns:
            `place_id, lon, lat, level, embedding`, with the index of `points`.

        Raises:
            InputError: A position is missing or out of range.
        """
        lon, lat = degrees_of(points)
        columns = {
            name: points[name].astype(str).to_numpy() for name in self.atlas.vocabulary.scheme.columns if name in points
        }
        return self.atlas.transform(lon, lat, **columns).set_index(points.index)

    def similar(self, lon: float, lat: float, k: int = 10) -> pd.DataFrame:
        """List the places most like the one at a point.

        Args:
            lon: The point's longitude, in WGS84 degrees.
            lat: Its latitude.
            k: How many places to list.

        Returns:
            The table that `similar_places` gives, most alike first.

        Raises:
            InputError: No visited place lies near the point.
        """
        from hierembed.explore.similar import similar_places

        return similar_places(self.atlas, lon, lat, k)

    def embed(
        self,
        visits: Source,
        options: ReadOptions | None = None,
        *,
        kind: str | None = None,
        features: Sequence[str | Path] = (),
        zones: str | Path | None = None,
    ) -> pd.DataFrame:
        """Give the places of other visits vectors in this model's space, with no training.

        Args:
            visits: Of any city or period. They need the columns that `features` named in training.
            options: How to read them. The zones, datum and coordinate system are those of training unless given.
            kind: `visits`, `gps` or `auto`. By default the rows are of the kind that training read.
            features: Files of points or polygons around these visits, if training read such a file.
            zones: A file of polygons to take as the places. By default places are made as in training.

        Returns:
            One row a place: `place_id, lon, lat, visits, visitors, embedding`.

        Raises:
            InputError: The input cannot be used, or the model has no place encoder.
        """
        return self.embed_atlas(visits, options, kind=kind, features=features, zones=zones).frame()

    def embed_atlas(
        self,
        visits: Source,
        options: ReadOptions | None = None,
        *,
        kind: str | None = None,
        features: Sequence[str | Path] = (),
        zones: str | Path | None = None,
    ) -> Atlas:
        """Do as `embed` does, but give what the search, the exports and the land-use study take.

        Args:
            visits: As for `embed`.
            options: As for `embed`.
            kind: As for `embed`.
            features: As for `embed`.
            zones: As for `embed`.

        Returns:
            The atlas of those visits' places.

        Raises:
            InputError: The input cannot be used, or the model has no place encoder.
        """
        model, encoder, options = self._fitted.model, self._fitted.place_encoder, options or ReadOptions()
        if encoder is None or not model.method.profile:
            raise InputError("this run's vectors come from no place encoder; train again with method=hierplus")
        scheme = Zones(str(zones), None, model.vocabulary.scheme.merge_repeats) if zones else model.vocabulary.scheme
        map_features, columns = read_map_features(features), [column.name for column in encoder.layout.columns]
        table = self._read(visits, replace(options, keep=(*options.keep, *columns)), kind)
        sequences = model.protocol.sampled(Sequences.of(table, scheme))
        if self.ledger and sequences.outside:
            self.ledger.note(f"{sequences.outside:,} visits lie in no place, and were left out")
        return encoded_atlas(encoder, sequences, map_features, self.atlas.simulated)

    def predict_next(
        self,
        histories: Source,
        k: int = 10,
        options: ReadOptions | None = None,
        *,
        kind: str | None = None,
        at: Source | None = None,
    ) -> pd.DataFrame:
        """List each person's likeliest next places. They depend on the model and on that person's history alone.

        Args:
            histories: The visits so far.
            k: How many places to list for each person.
            options: How to read them. The zones, datum and coordinate system are those of training unless given.
            kind: `visits`, `gps` or `auto`. By default the rows are of the kind that training read.
            at: `user_id, timestamp` of each person's next visit, for a model trained with `time_given`.

        Returns:
            `user_id, rank, place_id, lon, lat, probability`.

        Raises:
            InputError: The input cannot be used, or the result would have over 200 million rows.
        """
        model = self._fitted.model
        if k < 1:
            raise InputError(f"k must be 1 or more, not {k}")
        if model.method.horizon_days is not None and at is None:
            raise InputError("this run forecasts where people are at given times; use `forecast`, or add --at")
        visits = self._read(histories, options, kind)
        if min(k, len(model.visits)) * len(visits.user_id.cat.categories) > _MOST_PREDICTIONS:
            raise InputError(f"people times k is over {_MOST_PREDICTIONS:,} rows; lower k or split the histories")
        return predict_next(
            model, visits, k, None if at is None else read_times(at, options_for_times(model, options))[0]
        )

    def forecast(
        self,
        histories: Source,
        times: Source | None = None,
        options: ReadOptions | None = None,
        *,
        every: str | None = None,
        days: float | None = None,
        whole_days: bool = True,
        kind: str | None = None,
    ) -> pd.DataFrame:
        """Forecast where people are at given times, with a model of `experiment="forecast"`.

        Args:
            histories: The visits or stays so far. Only those before a time bear on its forecast.
            times: `user_id, timestamp`. Under the `humob` layout, by default the rows of `histories` marked 999.
            options: As for `predict_next`.
            every: In place of `times`, a step such as `30min` or `1h`, from the end of the histories on.
            days: How far those steps go. By default it is the model's `horizon_days`.
            whole_days: Choose each day's places together, so that a place appears about as often as it is expected
                to. Otherwise each time gets its likeliest place.
            kind: As for `predict_next`.

        Returns:
            `user_id, timestamp, place_id, lon, lat, probability`, sorted by person and time.

        Raises:
            InputError: The input cannot be used, or the model was not trained to forecast.
        """
        parts = self.forecast_in_parts(
            histories, times, options, every=every, days=days, whole_days=whole_days, kind=kind
        )
        table = pd.concat(part.astype({"user_id": str, "place_id": str}) for part in parts)
        return table.sort_values(["user_id", "timestamp"], ignore_index=True)

    def forecast_in_parts(
        self,
        histories: Source,
        times: Source | None = None,
        options: ReadOptions | None = None,
        *,
        every: str | None = None,
        days: float | None = None,
        whole_days: bool = True,
        kind: str | None = None,
    ) -> Iterator[pd.DataFrame]:
        """Do as `forecast` does, some people at a time, so that the whole need not fit in memory.

        Args:
            histories: As for `forecast`.
            times: As for `forecast`.
            options: As for `forecast`.
            every: As for `forecast`.
            days: As for `forecast`.
            whole_days: As for `forecast`.
            kind: As for `forecast`.

        Yields:
            The rows of some people. The parts are not in order of id.

        Raises:
            InputError: The input cannot be used, or the model was not trained to forecast.
        """
        model = self._fitted.model
        reading = options_for_visits(model, options)
        horizon_days = check_forecasts(model)
        times = histories if times is None and every is None and reading.layout == "humob" else times
        if (times is None) == (every is None) or (days is not None and every is None):
            raise InputError("give either the times to forecast, or a step such as --every 1h, with --days if you like")
        asked = None if times is None else read_times(times, options_for_times(model, options))[0]
        with visits_in_parts(histories, reading, kind_of_rows(model, histories, reading, kind)) as (parts, self.ledger):
            asked = regular_times(self.ledger, every, horizon_days if days is None else days) if every else asked
            yield from forecast_in_parts(model, parts, asked, whole_days)

    def evaluate(
        self,
        visits: Source | None = None,
        options: ReadOptions | None = None,
        *,
        kind: str | None = None,
        as_trained: bool = False,
        beside: Mapping[str, Source] | None = None,
    ) -> dict[str, Any]:
        """Score the model beside the baselines.

        Args:
            visits: Their `test` rows are scored if they have any, and otherwise every visit that follows another; for
                a model that forecasts, those of the last `horizon_days`. With none, training's are returned.
            options: As for `predict_next`.
            kind: As for `predict_next`.
            as_trained: Filter and split the visits as training did, and score the test targets that this gives.
            beside: Other tools' predictions by name, to be scored on the same targets among the `baselines`. Each has
                `user_id`, the target's `timestamp`, `rank`, and either `lon, lat` or `place_id`.

        Returns:
            The `loss`, and the scores that metrics.json holds.

        Raises:
            InputError: The input cannot be used, or holds nothing to score.
        """
        from hierembed.evaluation.other_tools import score_predictions

        if visits is None:
            return self.metrics
        answers, table = self.answers(visits, options, kind=kind, as_trained=as_trained)
        scores, scheme = answers.all_scores(), answers.model.vocabulary.scheme
        targets = answers.per_visit(table) if beside else None
        for name, source in (beside or {}).items():
            other = score_predictions(targets, source, scheme, self.timezone)
            scores["baselines"] = {name: other} | scores["baselines"]
        return scores

    def score_visits(
        self, visits: Source, options: ReadOptions | None = None, *, kind: str | None = None, as_trained: bool = False
    ) -> pd.DataFrame:
        """Score each target apart.

        Args:
            visits: As for `evaluate`.
            options: As for `evaluate`.
            kind: As for `evaluate`.
            as_trained: As for `evaluate`.

        Returns:
            `user_id, timestamp, place_id, lon, lat, rank, log_probability, is_return, is_unseen`. The log probability
            is always finite; the rank is blank where the model did not find the target.

        Raises:
            InputError: The input cannot be used, or holds nothing to score.
        """
        answers, table = self.answers(visits, options, kind=kind, as_trained=as_trained)
        return answers.per_visit(table)

    def answers(
        self, visits: Source, options: ReadOptions | None = None, *, kind: str | None = None, as_trained: bool = False
    ) -> tuple["Answers", pd.DataFrame]:
        """Score the targets once, for a caller who needs the results of both `evaluate` and `score_visits`.

        Args:
            visits: As for `evaluate`.
            options: As for `evaluate`.
            kind: As for `evaluate`.
            as_trained: As for `evaluate`.

        Returns:
            The answers, whose `all_scores()` and `per_visit(visits)` give those results, and the visits as they were
            read.

        Raises:
            InputError: The input cannot be used, or holds nothing to score.
        """
        from hierembed.evaluation.next_place import score_table

        table = self._read(visits, options, kind)
        return score_table(self._fitted.model, table, as_trained), table

    def save(self, folder: str | Path) -> None:
        """Write a run folder, which every command reads. It holds personal data, so only its owner can open it.

        Args:
            folder: Where to write. An earlier run there is kept under another name.

        Raises:
            InputError: The folder holds something else that would be displaced.
        """
        with atomic_folder(folder, output_kinds.RUN) as staging:
            self._fitted.save(staging)

    @classmethod
    def load(cls, folder: str | Path, *, trust_code: bool = False) -> Self:
        """Open a folder written by `save` or by the train command, of this or any earlier release.

        Args:
            folder: The run.
            trust_code: Whether to import the run's own encoder, head or scheme, if it has any. That runs their code.

        Returns:
            The trained embedder.

        Raises:
            InputError: The run is unfinished or damaged, or needs code that is not trusted.
        """
        embedder = cls.__new__(cls)
        embedder._run, embedder._settings, embedder.ledger = Run.load(folder, trust_code), None, None
        embedder.timezone = embedder._run.model.reading["timezone"]
        return embedder

    @property
    def _fitted(self) -> Run:
        if self._run is None:
            raise InputError("this PlaceEmbedder is not trained; call fit, or PlaceEmbedder.load")
        return self._run

    def _read(self, source: Source, options: ReadOptions | None, kind: str | None) -> pd.DataFrame:
        model = self._fitted.model
        options = options_for_visits(model, options)
        visits, self.ledger = load_visits(source, options, kind=kind_of_rows(model, source, options, kind))
        return visits
