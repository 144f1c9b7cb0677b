"""A method's settings. Their defaults live in conf/, where Hydra and the Python API both read them."""

from dataclasses import dataclass, fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from hierembed.io.errors import InputError
from hierembed.places import mesh

_PACKAGE = Path(__file__).resolve().parents[1]
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parent / "conf"  # installed, or a checkout


@dataclass(frozen=True)
class Method:
    """See conf/config.yaml and conf/method/ for what each setting means."""

    name: str
    output: str
    levels: tuple[tuple[int, int], ...]
    width: int
    hidden: int
    window: int
    dropout: float
    batch_size: int | None
    learning_rate: float
    learning_rate_decay: float
    clip_norm: float
    patience: int | None
    average_every: int = 10
    place_learning_rate: float = 0.0
    distance: bool = False
    own_places: int = 0
    others_places: int = 0
    profile: bool = False

    @classmethod
    def named(cls, name: str, /, **changes: Any) -> "Method":
        """A method of conf/method/, with some settings changed."""
        files = {file.stem: file for file in sorted((CONF / "method").glob("*.yaml"))}
        if name not in files:
            raise InputError(f"method {name!r} is unknown; use one of {', '.join(files)}")
        shared = yaml.safe_load((CONF / "config.yaml").read_text("utf-8"))["method"]
        return cls.of(shared | yaml.safe_load(files[name].read_text("utf-8")) | changes)

    @classmethod
    def of(cls, settings: dict[str, Any]) -> "Method":
        if unknown := settings.keys() - {field.name for field in fields(cls)}:
            raise InputError(f"method.{min(unknown)} is not a setting; see docs/training.md")
        try:
            settings = settings | {"levels": tuple((int(size), int(width)) for size, width in settings["levels"])}
            return cls(**settings)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"method settings must be numbers, and levels like [[1000,20]]: {error}") from error

    def __post_init__(self) -> None:
        if self.output not in ("flat", "tree"):
            raise InputError(f"method.output={self.output} is unknown; use flat or tree")
        if any(small <= 0 or large <= small or large % small for large, small in pairwise(self.sizes_m)):
            raise InputError(
                "method.levels must list sizes from large to small, each a multiple of the next and of 125"
            )
        if min(self.widths) < 0 or self.widths[-1] == 0:
            raise InputError(f"the widths in method.levels must sum to less than method.width={self.width}")
        for name, least in (
            ("hidden", 1),
            ("window", 2),
            ("average_every", 1),
            ("own_places", 0),
            ("others_places", 0),
        ):
            if getattr(self, name) < least:
                raise InputError(f"method.{name} must be at least {least}")
        if self.learning_rate <= 0 or not 0 <= self.dropout < 1 or (self.batch_size or 1) < 1:
            raise InputError("method.learning_rate and method.batch_size must be positive, and method.dropout below 1")

    @property
    def regions_m(self) -> tuple[int, ...]:
        return tuple(size_m for size_m, _ in self.levels)

    @property
    def sizes_m(self) -> tuple[int, ...]:
        return (*self.regions_m, mesh.PLACE_M)

    @property
    def widths(self) -> tuple[int, ...]:
        """Each region level's slice, then the place's own."""
        shared = [width for _, width in self.levels]
        return (*shared, self.width - sum(shared))
