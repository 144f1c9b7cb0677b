"""People's visits as flat arrays."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.data.clock import hour_of_week, local_seconds
from hierembed.io.errors import InputError
from hierembed.places.scheme import UNKNOWN, Located, Places, Scheme
from hierembed.places.schemes import Mesh

SPLITS = ("train", "val", "test")
TRAIN, VAL, TEST = range(3)
BY_VISIT = ("person", "place", "local_s", "duration_s", "split", "row")  # the arrays of `Sequences`
_STANDARD_COLUMNS = ("user_id", "started_at", "finished_at", "lon", "lat", "split")
_TIMELINE_BITS = 36  # seconds of two thousand years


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
    columns: dict[str, pd.Categorical] = field(default_factory=dict)  # that table's further columns, by its rows
    outside: int = 0  # how many of its rows lie in no place

    @classmethod
    def of(cls, visits: pd.DataFrame, scheme: Scheme | None = None, known: Places | None = None) -> "Sequences":
        """Sort a table of visits into places. Visits that lie in no place are left out.

        Args:
            visits: As `load_visits` gives it. Without a `split` column every visit is a training visit.
            scheme: The mesh unless given.
            known: A trained model's places. Where ids come from the visits, any other place is then placed by each
                person's own first visit to it, so that nobody's answer depends on other people or on later visits.

        Returns:
            The sequences.

        Raises:
            InputError: No visit lies in a place.
        """
        scheme, person = scheme or Mesh(), visits["user_id"].cat.codes.to_numpy(np.int32)
        located = scheme.locate(visits)
        if not len(located.places):
            raise InputError("no visit lies in any place; do the polygons cover the visits, or is place_id empty?")
        place, places = _own_unseen(located, known, visits, person) if known and scheme.columns else located
        duration_s = np.full(len(visits), np.nan, np.float32)
        if "finished_at" in visits:
            duration_s[:] = (visits["finished_at"] - visits["started_at"]).dt.total_seconds()
        split = pd.Categorical(visits["split"], SPLITS).codes if "split" in visits else np.full(len(visits), TRAIN)
        further = [name for name in visits if name not in _STANDARD_COLUMNS]
        everything = cls(
            person,
            place.astype(np.int32),
            local_seconds(visits["started_at"]),
            duration_s,
            split.astype(np.int8),
            np.arange(len(visits), dtype=np.int32),
            places,
            scheme,
            {name: pd.Categorical(visits[name]) for name in further},
            int((place == UNKNOWN).sum()),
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

    @cached_property
    def timeline(self) -> NDArray[np.int64]:
        """Each visit's time on one line that never falls, with every person long after the one before."""
        return np.maximum.accumulate((self.person.astype(np.int64) << _TIMELINE_BITS) + self.local_s)

    @property
    def hour_of_week(self) -> NDArray[np.int16]:
        """Hours from Monday 00:00."""
        return hour_of_week(self.local_s)

    @cached_property
    def training(self) -> "Sequences":
        """The training visits alone."""
        return self.where(self.split == TRAIN)

    def column(self, name: str) -> pd.Categorical:
        """Look up one of the table's further columns.

        Args:
            name: The column.

        Returns:
            Its value for each visit.
        """
        return self.columns[name][self.row]

    def steps_to(self, split: int) -> NDArray[np.int64]:
        """Find the steps whose targets lie in one part of the visits.

        Args:
            split: `TRAIN`, `VAL` or `TEST`.

        Returns:
            The steps, ascending.
        """
        return np.flatnonzero((self.split == split) & (self.position > 0)) - 1

    def last_steps(self) -> NDArray[np.int64]:
        """Each person's last visit: the step whose target is yet to come."""
        return self.starts[1:] - 1

    def last_before(self, person: NDArray[np.int64], local_s: NDArray[np.int64]) -> NDArray[np.int64]:
        """Find people's last visits before some times.

        Args:
            person: The people.
            local_s: The matching times, on the local clock.

        Returns:
            Each visit, or -1 where there is none.
        """
        visit = np.searchsorted(self.timeline, (person.astype(np.int64) << _TIMELINE_BITS) + local_s) - 1
        return np.where(self.person[visit] == person, visit, -1)

    def visited(self) -> Places:
        """The places that have a visit."""
        return self.places[np.bincount(self.place, minlength=len(self.places)) > 0]

    def where(self, keep: NDArray[np.bool_]) -> "Sequences":
        """Keep some of the visits, and merge any repeats that this makes.

        Args:
            keep: Whether to keep each visit.

        Returns:
            The visits that are left.
        """
        return self.take(slice(None) if keep.all() else keep)._without_repeats()

    def take(self, visits: NDArray[Any] | slice) -> "Sequences":
        """Pick some of the visits, as they are.

        Args:
            visits: Their indices, a mask or a range.

        Returns:
            Those visits.
        """
        return replace(self, **{name: getattr(self, name)[visits] for name in BY_VISIT})

    def _without_repeats(self) -> "Sequences":
        """Join repeats into one visit, from the first's arrival to the last's end."""
        is_new = (np.diff(self.place, prepend=-1) != 0) | (np.diff(self.person, prepend=-1) != 0)
        if not self.scheme.merge_repeats or is_new.all():
            return self
        is_last = np.append(is_new[1:], True)
        duration_s = self.local_s[is_last] - self.local_s[is_new] + self.duration_s[is_last]
        return replace(self.take(is_new), duration_s=duration_s.astype(np.float32))


def _own_unseen(located: Located, known: Places, visits: pd.DataFrame, person: NDArray[np.int32]) -> Located:
    """Give each person a copy of their own of every place that is not `known`."""
    rows, places = located
    unseen = np.flatnonzero((known.find(places.ids) == UNKNOWN)[rows] & (rows != UNKNOWN))
    _, first, copy = np.unique(person[unseen] * np.int64(len(places)) + rows[unseen], True, True)
    lon, lat = (visits[name].to_numpy()[unseen[first]] for name in ("lon", "lat"))
    copies, rows = Places(places.ids[rows[unseen[first]]], lon, lat), rows.copy()
    rows[unseen] = len(places) + copy
    return Located(rows, places + copies)
