"""What counts as a stay. Standard library only, so that `--help` stays quick."""

from dataclasses import dataclass

from hierembed.io.errors import InputError, check_choice

KINDS = ("auto", "visits", "gps")
RULES = ("centre", "trackintel")
MAX_GAP_MIN = {"centre": 720.0, "trackintel": 15.0}


@dataclass(frozen=True)
class StayOptions:
    """A stay is a run of one person's fixes that keeps within `radius_m` for at least `min_duration_min`.

    Attributes:
        radius_m: How far from a stay its fixes may lie, in metres.
        min_duration_min: The shortest stay, in minutes.
        max_gap_min: A longer time without a fix ends a stay. By default 720 minutes, or 15 under trackintel's rules.
        rules: `centre` measures from the stay's running centre, passes over wild fixes, and ends a stay at its last
            fix. `trackintel` measures from the first fix, and ends a stay at the first fix outside it.
        include_last: Keep a stay that is still going on when a person's data ends. By default true, or false under
            trackintel's rules.

    Raises:
        InputError: The rules are unknown, or a number is out of range.
    """

    radius_m: float = 100.0
    min_duration_min: float = 5.0
    max_gap_min: float | None = None
    rules: str = "centre"
    include_last: bool | None = None

    def __post_init__(self) -> None:
        check_choice("stay rules", self.rules, RULES)
        if not 0 < self.radius_m <= 1e6:
            raise InputError(f"radius_m must be above 0 and at most 1,000,000, not {self.radius_m}")
        if not self.min_duration_min >= 0:
            raise InputError(f"min_duration_min must be 0 or more, not {self.min_duration_min}")
        if not self.gap_limit_min > 0:
            raise InputError(f"max_gap_min must be above 0, not {self.max_gap_min}")

    @property
    def gap_limit_min(self) -> float:
        """`max_gap_min`, or its default under these rules."""
        return MAX_GAP_MIN[self.rules] if self.max_gap_min is None else self.max_gap_min

    @property
    def keeps_last(self) -> bool:
        """`include_last`, or its default under these rules."""
        return self.rules == "centre" if self.include_last is None else self.include_last
