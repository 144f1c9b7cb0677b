"""Options of exports and reports. Standard library only, so that `--help` stays quick."""

from dataclasses import dataclass

from hierembed.io.errors import InputError

MOST_CLUSTERS = 100


@dataclass(frozen=True)
class ExportOptions:
    """What exports and reports show.

    Attributes:
        min_visitors: Places with fewer distinct visitors are merged into regions; 1 keeps every place.
        clusters: How many k-means clusters to group the embeddings into, from 1 to 100.

    Raises:
        InputError: A value is out of its range.
    """

    min_visitors: int = 5
    clusters: int = 12

    def __post_init__(self) -> None:
        if self.min_visitors < 1:
            raise InputError(f"min_visitors must be 1 or more, not {self.min_visitors}")
        if not 1 <= self.clusters <= MOST_CLUSTERS:
            raise InputError(f"clusters must be from 1 to {MOST_CLUSTERS:,}, not {self.clusters}")
