"""A method's settings. Their defaults live in conf/, which the command and Python both read."""

from itertools import pairwise
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from hierembed.config.checked import Amount, Checked, Count, PositiveAmount, PositiveCount, Share
from hierembed.io.errors import InputError
from hierembed.places import mesh

MEMORY_VISITS = 1_000
"""How far back in a person's history anything is counted."""


class PlaceEncoding(Checked):
    """See `place_encoder` in conf/method/hierplus.yaml. The defaults stand in for methods and runs that lack it."""

    steps: Count = 300
    hidden: Annotated[PositiveCount, Field(le=16_384)] = 256
    learning_rate: PositiveAmount = 0.003


class Method(Checked):
    """See conf/config.yaml and conf/method/ for what each setting means."""

    name: str
    output: Literal["flat", "tree"]
    levels: tuple[tuple[PositiveCount, Count], ...]
    width: Annotated[PositiveCount, Field(le=4_096)]
    hidden: Annotated[PositiveCount, Field(le=16_384)]
    window: Annotated[Count, Field(ge=2)]
    dropout: Annotated[Amount, Field(lt=1)]
    batch_size: PositiveCount | None
    learning_rate: PositiveAmount
    learning_rate_decay: PositiveAmount
    clip_norm: Amount | None
    patience: Count | None
    average_every: PositiveCount = 10
    place_learning_rate: Amount = 0.0
    distance: bool = False
    own_places: Count = 0
    others_places: Annotated[Count, Field(le=MEMORY_VISITS)] = 0
    leave_person_out: bool = True
    evidence_width: Annotated[PositiveCount, Field(le=1_024)] = 32
    time_given: Share = 0.0
    horizon_days: PositiveAmount | None = None
    trait_width: Count = 0
    profile: bool = False
    place_encoder: PlaceEncoding = PlaceEncoding()

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        nested = all(large > small and large % small == 0 for large, small in pairwise(self.regions_m))
        if not nested or any(size_m % mesh.PLACE_M for size_m in self.regions_m):
            raise InputError(
                "method.levels must list sizes from large to small, each a multiple of the next and of 125"
            )
        if self.widths[-1] <= 0:
            raise InputError(f"the widths in method.levels must sum to less than method.width={self.width}")
        if self.has_place_encoder and self.width < 2:
            raise InputError("the place encoder needs method.width=2 or more")
        if self.reads_time and self.output != "tree":
            raise InputError("method.time_given and method.horizon_days need method=hierplus")
        return self

    @property
    def has_place_encoder(self) -> bool:
        """Whether the exported vectors or the prediction need a place encoder."""
        return self.profile or self.trait_width > 0

    @property
    def reads_time(self) -> bool:
        """Whether the model can be told when the visit in question happens."""
        return self.time_given > 0 or self.horizon_days is not None

    @property
    def regions_m(self) -> tuple[int, ...]:
        """The size of each level's regions in metres, from large to small."""
        return tuple(size_m for size_m, _ in self.levels)

    @property
    def widths(self) -> tuple[int, ...]:
        """Each region level's slice, then the place's own."""
        shared = [width for _, width in self.levels]
        return (*shared, self.width - sum(shared))
