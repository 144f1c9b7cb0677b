"""People's visits as flat arrays, and their split into training, validation and test."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.places.scheme import UNKNOWN, Places, Scheme
from hierembed.places.schemes import Mesh

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
BY_VISIT = ("person", "place", "local_s", "duration_s", "split", "row")  # the arrays of `Sequences`
FEWEST_VISITS_TO_SPLIT = 5
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


@dataclass(frozen=True)
class Sequences:
    """Visits sorted by person, then time. If the scheme merges repeats, nobody is at one place twice in a row.

    A *step* `i` is the move from visit `i` to visit `i + 1`, its target.
    """

    person: NDArray[np.int32]  # never decreasing
    place: NDArray[np.int32]  # the row in `places`
    local_s: NDArray[np.int64]  # arrival on the local clock, in seconds from 1970
    duration_s: NDArray[np.float32]  # NaN where unknown
    split: NDArray[np.int8]
    row: NDArray[np.int32]  # in the table that the visits came from; of the first, where repeats were merged
    places: Places
    scheme: Scheme

    @classmethod
    def of(cls, visits: pd.DataFrame, scheme: Scheme | None = None) -> "Sequences":
        """Sort a table as `read_visits` gives it into places, on the mesh unless `scheme` is given.

        Without a `split` column every visit is a training visit. Visits that lie in no place are left out.
        """
        scheme = scheme or Mesh()
        place, places = scheme.locate(visits)
        duration_s = np.full(len(visits), np.nan, np.float32)
        if "finished_at" in visits:
            duration_s[:] = (visits.finished_at - visits.started_at).dt.total_seconds()
        split = pd.Categorical(visits.split, SPLITS).codes if "split" in visits else np.full(len(visits), TRAIN)
        everything = cls(
            visits.user_id.cat.codes.to_numpy(np.int32),
            place.astype(np.int32),
            visits.started_at.dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64),
            duration_s,
            split.astype(np.int8),
            np.arange(len(visits), dtype=np.int32),
            places,
            scheme,
        )
        return everything.where(place != UNKNOWN)

    def __len__(self) -> int:
        return len(self.person)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        """Where each person's visits begin, and the end of the last."""
        return np.append(np.flatnonzero(np.diff(self.person, prepend=-1)), len(self))

    @cached_property
    def position(self) -> NDArray[np.int32]:
        """How many visits the same person made before each visit."""
        return (np.arange(len(self)) - np.repeat(self.starts[:-1], np.diff(self.starts))).astype(np.int32)

    @property
    def hour_of_week(self) -> NDArray[np.int16]:
        """Hours from Monday 00:00."""
        return ((self.local_s // 3_600 + _EPOCH_WEEKDAY * 24) % 168).astype(np.int16)

    def steps_to(self, split: int) -> NDArray[np.int64]:
        """The steps whose target lies in `split`."""
        return np.flatnonzero((self.split == split) & (self.position > 0)) - 1

    def last_steps(self) -> NDArray[np.int64]:
        """Each person's last visit: the step whose target is yet to come."""
        return self.starts[1:] - 1

    @cached_property
    def training(self) -> "Sequences":
        """The training visits alone."""
        return self.where(self.split == TRAIN)

    def where(self, keep: NDArray[np.bool_]) -> "Sequences":
        """The visits marked in `keep`. Any repeats that this makes are merged."""
        return self._take(slice(None) if keep.all() else keep)._without_repeats()

    def visited(self) -> Places:
        """The places that have a visit."""
        return self.places[np.bincount(self.place, minlength=len(self.places)) > 0]

    def in_parts(self, visits: int) -> Iterator["Sequences"]:
        """Whole people, about so many `visits` at a time."""
        cuts = np.unique(self.starts[np.searchsorted(self.starts, [*range(0, len(self), visits), len(self)])])
        return (self._take(slice(*ends)) for ends in pairwise(cuts))

    def _take(self, keep: NDArray[np.bool_] | slice) -> "Sequences":
        return replace(self, **{name: getattr(self, name)[keep] for name in BY_VISIT})

    def _without_repeats(self) -> "Sequences":
        """Join repeats into one visit, from the first's arrival to the last's end."""
        is_new = (np.diff(self.place, prepend=-1) != 0) | (np.diff(self.person, prepend=-1) != 0)
        if not self.scheme.merge_repeats or is_new.all():
            return self
        is_last = np.append(is_new[1:], True)
        duration_s = self.local_s[is_last] - self.local_s[is_new] + self.duration_s[is_last]
        return replace(self._take(is_new), duration_s=duration_s.astype(np.float32))


def split_visits(visits: pd.DataFrame, by: str = "time") -> Sequences:
    """Honour a `split` column, or split 80/10/10: each person in `time`, or whole people by `sequence`.

    A `split` column with no validation rows gives up the last tenth of each person's training visits for them.
    """
    if by not in ("time", "sequence"):
        raise InputError(f"split={by} is unknown; use time or sequence")
    sequences = Sequences.of(visits)
    if "split" not in visits:
        share = _share_of_own_visits(sequences.person) if by == "time" else _share_of_people(sequences.person)
        sequences = replace(sequences, split=np.digitize(share, [0.8, 0.9], right=True).astype(np.int8))
    elif not (sequences.split == VAL).any():
        training = np.flatnonzero(sequences.split == TRAIN)
        sequences.split[training[_share_of_own_visits(sequences.person[training]) > 0.9]] = VAL
    return sequences


def _share_of_own_visits(person: NDArray[np.int32]) -> NDArray[np.float64]:
    total = np.bincount(person)[person]
    done = np.arange(1, len(person) + 1) - np.searchsorted(person, person)
    return np.where(total < FEWEST_VISITS_TO_SPLIT, 0, done / total)


def _share_of_people(person: NDArray[np.int32]) -> NDArray[np.float64]:
    people, number = np.unique(person, return_inverse=True)
    return (np.random.default_rng(0).permutation(len(people))[number] + 1) / len(people)
