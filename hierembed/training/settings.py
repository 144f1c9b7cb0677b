"""conf/config.yaml as checked values."""

from dataclasses import fields
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from hierembed.config.checked import Checked, checked_arguments
from hierembed.config.parts import TARGET, Part, maker_of
from hierembed.data.map_features import split_features
from hierembed.data.protocol import Protocol
from hierembed.io.errors import InputError
from hierembed.io.options import ReadOptions
from hierembed.models.network import ModelConfig
from hierembed.places.scheme import Scheme

_READING = {item.name for item in fields(ReadOptions)} - {"keep"}


class City(Checked):
    """Where the visits come from. `reading` gathers the settings that `ReadOptions` takes."""

    name: str
    visits: str | list[str] | None = None
    labels: str | None = None
    label_column: str | None = None
    kind: Literal["auto", "visits", "gps"] = "auto"
    features: list[str] = Field(default_factory=list)
    simulate: dict[str, Any] | None = None
    reading: dict[str, Any]

    @model_validator(mode="before")
    @classmethod
    def _gather_reading(cls, values: dict[str, Any]) -> dict[str, Any]:
        reading = {name: value for name, value in values.items() if name in _READING}
        reading = checked_arguments(ReadOptions, reading, "city")
        ReadOptions(**reading)
        return {"reading": reading} | {name: value for name, value in values.items() if name not in _READING}


class Logging(Checked):
    """See `logger` in conf/config.yaml. `others` gathers the entries that have a `_target_`."""

    wandb: bool = False
    project: str
    entity: str | None
    upload_maps: bool
    upload_embeddings: bool
    others: dict[str, Part]

    @model_validator(mode="before")
    @classmethod
    def _gather_others(cls, values: dict[str, Any]) -> dict[str, Any]:
        others = {name: value for name, value in values.items() if isinstance(value, dict) and TARGET in value}
        return {"others": others} | {name: value for name, value in values.items() if name not in others}


class Settings(ModelConfig):
    """Everything that conf/ says about a run. `trainer` and `callbacks` may also hold objects from Python."""

    seed: Annotated[int, Field(strict=True, ge=0, lt=2**63)]
    split: Literal["time", "sequence", "date"]
    protocol: Protocol
    land_use: bool | None
    force: bool
    init_from: str | None
    trust_code: bool
    optimizer: Part
    scheduler: Part | None
    callbacks: dict[str, Any] | None
    trainer: dict[str, Any]
    city: City
    logger: Logging

    @model_validator(mode="before")
    @classmethod
    def _pass_on_split(cls, values: dict[str, Any]) -> dict[str, Any]:
        is_sound = values.get("split") in ("time", "sequence", "date") and isinstance(values.get("protocol"), dict)
        return values | {"protocol": values["protocol"] | {"split": values["split"]}} if is_sound else values

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if self.method.horizon_days is not None and self.places.get("merge_repeats", False) is True:
            raise InputError("a forecast must be able to name the current place; add places.merge_repeats=false")
        return self

    @cached_property
    def scheme(self) -> Scheme:
        """The place scheme, built once."""
        if not isinstance(scheme := maker_of(self.places, "places")(), Scheme):
            raise InputError(f"places: {self.places[TARGET]} must be a subclass of hierembed.Scheme")
        return scheme

    @property
    def of_model(self) -> ModelConfig:
        """The part that a run stores to build its model again. The path of any zones stays behind."""
        values = {name: getattr(self, name) for name in ModelConfig.model_fields}
        if self.places[TARGET].startswith("hierembed."):
            values["places"] = {name: value for name, value in self.places.items() if name != "file"}
        return ModelConfig(**values)

    @property
    def kept_columns(self) -> tuple[str, ...]:
        """The further columns of the visits that training reads."""
        return tuple(dict.fromkeys((*self.scheme.columns, *split_features(self.city.features)[0])))

    def title(self, simulated: bool) -> str:
        """Name the run for the terminal.

        Args:
            simulated: Whether the visits are made up.

        Returns:
            For example `hier on fukuoka (simulated), seed 0`.
        """
        return f"{self.method.name} on {self.city.name}{' (simulated)' * simulated}, seed {self.seed}"
