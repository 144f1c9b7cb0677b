"""Counts of people by hour and mode on roads, rail lines or zone pairs, and the columns that are published of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from commute.arrays import Array, Floats, Ints
from commute.results.junctions import Links
from commute.results.options import MODES, PublishOptions
from commute.results.population import Weights
from commute.results.privacy import cross, published, split, uncertainty

HOURS = 24  # and one more slot for an unknown hour


@dataclass(frozen=True)
class Travellers:
    """What counting needs to know of each row of `people`."""

    mode: Ints  # into MODES
    modes_known: bool  # otherwise everybody was routed as a driver, and counts as `motor`
    weights: Weights | None = None

    @classmethod
    def of(cls, people: pd.DataFrame, weights: Weights | None = None) -> "Travellers":
        mode = (
            pd.Index(MODES).get_indexer(people["mode"].astype(object)) if "mode" in people else np.full(len(people), -1)
        )
        return cls(np.maximum(mode, 0), bool((mode >= 0).any()), weights)


class Tally:
    """The true counts of some items, such as road segments, added up batch by batch.

    Args:
        items: Their number.
        travellers: The people who may be counted.
        links: How the items join, if they are roads or rail hops. Their counts are then levelled when published.
    """

    def __init__(self, items: int, travellers: Travellers, links: Links | None = None) -> None:
        self.travellers, self.links = travellers, links
        self.people = np.zeros(items)
        self._by_hour_and_mode = csr_array((items, (HOURS + 1) * len(MODES)))
        self._by_weight = csr_array((items, len(travellers.weights.of_class) if travellers.weights else 1))
        self._commuting = np.zeros(items)

    def add(self, person: Ints, item: Ints, hour: Array, chance: Floats) -> None:
        """Count some people. No pair of a person and an item may be added twice.

        Args:
            person: Each entry's row in `people`.
            item: Its item.
            hour: The hour at which the person is there, or NaN.
            chance: The probability that they use the item.
        """
        slot = np.nan_to_num(np.floor(hour) % HOURS, nan=HOURS).astype(np.int32)
        column = slot * len(MODES) + self.travellers.mode[person]
        self.people += np.bincount(item, chance, len(self.people))
        self._by_hour_and_mode += csr_array((chance, (item, column)), self._by_hour_and_mode.shape)
        if weights := self.travellers.weights:
            self._by_weight += csr_array((chance, (item, weights.person_class[person])), self._by_weight.shape)
            self._commuting += np.bincount(item, chance * weights.commute_rate[person], len(self.people))

    def by_hour_and_mode(self, items: Ints) -> Floats:
        """Return the (items, hours, modes) true counts."""
        return np.asarray(self._by_hour_and_mode[items].toarray().reshape(-1, HOURS + 1, len(MODES)))

    def totals(self, min_people: int) -> Ints:
        """Return every item's published count, if the items are parts of no published total. A hidden one is 0."""
        return published(self._levelled(np.arange(len(self.people)), self.people, min_people), min_people)

    def publish(self, options: PublishOptions) -> pd.DataFrame:
        """Return the published columns of items that are parts of no published total, as `columns` does."""
        totals, least = self.totals(options.min_people), options.min_people
        items = np.flatnonzero(totals)
        modes = split(totals[items], self._levelled(items, self.by_hour_and_mode(items).sum(axis=1), least), least)
        return self.columns(items, totals[items], modes, options)

    def _levelled(self, items: Ints, people: Floats, min_people: int) -> Floats:
        """Level each column of these items' counts. What is then worked out from them tells no more at junctions."""
        if self.links is None or not len(items):
            return people
        level = self.links.levelled
        return np.apply_along_axis(lambda column: level(items, column, min_people), 0, people)

    def columns(self, items: Ints, totals: Ints, modes: Ints, options: PublishOptions) -> pd.DataFrame:
        """Return `people`, `uncertainty`, any `trips`, and the counts by mode and hour, indexed by shown item.

        Args:
            items: The items whose totals may be shown.
            totals: Their published totals.
            modes: (items, modes) Their published counts by mode.
            options: With a `mode`, that mode's share of the same published values is returned, so that nothing is
                learned by setting the releases for several modes against each other.
        """
        cells, least = self.by_hour_and_mode(items), options.min_people
        by_hour = self._levelled(items, cells[:, :HOURS].sum(axis=2), least)
        people, hours = totals, split(totals, by_hour, least, cells[:, HOURS].sum(axis=1))
        if options.mode:
            chosen = MODES.index(options.mode)
            by_both = self._levelled(items, cells[:, :HOURS], least)
            people, hours = modes[:, chosen], cross(totals, hours, modes, by_both, least)[..., chosen]
        table: dict[str, Any] = {"people": people, "uncertainty": uncertainty(people)}
        if weights := self.travellers.weights:
            rate = self._commuting[items] / self.people[items]
            table["trips"] = weights.trips(people, self._by_weight[items].toarray(), rate, least)
        parts = dict(zip(MODES, modes.T, strict=True)) if self.travellers.modes_known and not options.mode else {}
        parts |= {f"{hour:02d}": column for hour, column in enumerate(hours.T)}
        table |= {f"people_{name}": with_gaps(column) for name, column in parts.items() if column.any()}
        return pd.DataFrame(table, index=items)[people > 0]


def with_gaps(shown: Ints) -> "pd.arrays.IntegerArray":
    """Return published counts with the hidden ones missing."""
    return pd.arrays.IntegerArray(shown.astype(np.int64), shown == 0)
