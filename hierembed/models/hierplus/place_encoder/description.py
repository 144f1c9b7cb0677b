"""One set of visits, summed up place by place: all that the encoder reads."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import sparse
from torch import Tensor
from torch.nn.functional import embedding_bag

from hierembed.data.sequences import Sequences
from hierembed.models.hierplus.place_encoder.measures import OUTING_H, Visitors, hours_since_last, measure
from hierembed.models.hierplus.place_encoder.side_columns import SideColumn

PRIOR_WEIGHT = 3.0  # an average starts from the usual value, as if from this many visitors
_LOYALTY_POWER = 0.65  # a visitor weighs their number of visits to this power
GROUPS = 8  # in training, a place's visitors are dealt into this many groups


class Description:
    """Histograms of the visits to each place. Rows follow `visits.visited()`.

    A visitor's weight grows more slowly than their visits: a regular counts for more than one passer-by, but not for
    a hundred.

    Args:
        visits: The visits, of any city or period.
        columns: Their further columns to read.

    Attributes:
        xyz_km: [places, 3]: where the places are.
        visits: How many visits there are in all.
        visitors: [places]: how many people came.
        weight: [places]: the visitors' total weight.
        measures: Each quantity's values, with the visits sorted by place.
        side: The names of the quantities that come from further columns of the visits.
    """

    def __init__(self, visits: Sequences, columns: Sequence[SideColumn] = ()) -> None:
        is_visited = np.bincount(visits.place, minlength=len(visits.places)) > 0
        place = (is_visited.cumsum(dtype=np.int32) - 1)[visits.place]
        self.xyz_km, self.visits = visits.places.xyz_km()[is_visited], len(visits)
        self._by = by = Visitors.of(place, visits.person)
        self.measures = {name: each.at(by.order) for name, each in measure(visits, place, self.xyz_km, by)}
        side = {name: each.at(by.order) for one in columns for name, each in one.measure(visits.column(one.name))}
        self.measures, self.side = self.measures | side, list(side)
        self._visitor_weight = by.visits.astype(np.float32) ** _LOYALTY_POWER
        self.visitors = np.bincount(by.place)
        self.weight = np.bincount(by.place, self._visitor_weight).astype(np.float32)
        per_visit = (self._visitor_weight / by.visits).astype(np.float32)
        self._visit_weight = np.repeat(per_visit, by.visits)
        self._starts = np.append(0, np.bincount(place).cumsum())
        later = np.flatnonzero(hours_since_last(visits) < OUTING_H)
        ends = np.concatenate([later, later - 1]), np.concatenate([later - 1, later])
        weights = per_visit[by.of_visit[ends[0]]]
        self._outings = sparse.coo_array((weights, (place[ends[0]], place[ends[1]])), shape=(len(self),) * 2)

    def __len__(self) -> int:
        return len(self.xyz_km)

    def sums(self, name: str, places: slice) -> Tensor:
        """Add up one quantity at each place, with the visitors' weights.

        Args:
            name: The quantity.
            places: A range of the places.

        Returns:
            The histograms, [places, bins].
        """
        first, last, _ = places.indices(len(self))
        starts = self._starts[first : last + 1]
        return self._add_up(name, slice(starts[0], starts[-1]), starts[:-1] - starts[0])

    def usual(self, name: str) -> Tensor:
        """Add up one quantity over all places.

        Args:
            name: The quantity.

        Returns:
            The weighted share of the visits in each bin, [bins].
        """
        codes, shares = self.measures[name]
        totals = np.bincount(codes, self._visit_weight, len(shares))
        return torch.tensor(totals @ shares / totals.sum(), dtype=torch.float32)

    def excess(self, name: str) -> NDArray[np.float32]:
        """Tell how each place departs from the usual. Where it has few visitors, the departure is shrunk.

        Args:
            name: The quantity.

        Returns:
            Each place's shares less the usual ones, [places, bins].
        """
        weight = torch.from_numpy(self.weight)[:, None]
        return self.sums(name, slice(None)).addmm_(weight, -self.usual(name)[None]).div_(weight + PRIOR_WEIGHT).numpy()

    def grouped_sums(self, places: NDArray[np.int64]) -> tuple[dict[str, Tensor], Tensor, Tensor]:
        """Deal the visitors of some places into `GROUPS` groups each, so that training can hide some groups.

        Args:
            places: The places' rows, ascending.

        Returns:
            For each quantity the groups' histograms, [places, GROUPS, bins]. Then the groups' weights and
            their numbers of visitors, both [places, GROUPS].
        """
        by, shape = self._by, (len(places), GROUPS)
        is_chosen = np.isin(by.place, places)
        place = np.searchsorted(places, by.place[is_chosen])
        group = place * GROUPS + (np.arange(len(place)) - np.searchsorted(place, place)) % GROUPS
        of_visit = np.repeat(group, by.visits[is_chosen])
        order = np.argsort(of_visit, kind="stable")
        rows = np.flatnonzero(np.repeat(is_chosen, by.visits))[order]
        starts = np.searchsorted(of_visit[order], np.arange(len(places) * GROUPS))
        weight, visitors = (
            torch.tensor(np.bincount(group, each, len(starts)), dtype=torch.float32).view(shape)
            for each in (self._visitor_weight[is_chosen], None)
        )
        return {name: self._add_up(name, rows, starts).unflatten(0, shape) for name in self.measures}, weight, visitors

    def linked_means(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Average the vectors of the places that are linked to each place.

        Args:
            vectors: A vector for each place, [places, width].

        Returns:
            For each place, the mean over its visitors' other places, plus the mean over the same outings.
        """
        by, weight = self._by, self._visitor_weight
        starts = np.append(0, self.visitors.cumsum())
        by_person = sparse.csr_array((weight, by.person, starts)).T @ vectors
        share = (weight / (np.bincount(by.person, weight)[by.person] - weight + PRIOR_WEIGHT)).astype(np.float32)
        elsewhere = sparse.csr_array((share, by.person, starts)) @ by_person
        elsewhere -= np.add.reduceat(share * weight, starts[:-1])[:, None] * vectors
        return np.asarray((elsewhere + self._outings @ vectors) / (self.weight + PRIOR_WEIGHT)[:, None])

    def _add_up(self, name: str, visits: slice | NDArray[np.int64], starts: NDArray[np.int64]) -> Tensor:
        codes, shares = self.measures[name]
        return embedding_bag(
            torch.from_numpy(codes[visits]).long(),
            torch.from_numpy(shares),
            torch.from_numpy(starts),
            mode="sum",
            per_sample_weights=torch.from_numpy(self._visit_weight[visits]),
        )
