"""Find a network's segments by the ids and names that they have in the road file."""

import unicodedata

import numpy as np
import pandas as pd

from commute.arrays import Ints, owners
from commute.roads.network import Roads


class RoadIndex:
    """An index of the segments by road id and by road name.

    Args:
        roads: The network.
    """

    def __init__(self, roads: Roads) -> None:
        self._segment = owners(roads.source_offsets)
        ids, names = pd.Series(roads.source_names, dtype=object), pd.Series(roads.road_names).map(_folded)
        self._by_id, self._by_name = (
            pd.Series(self._segment).groupby(keys.where(keys != "").to_numpy()[roads.source_index]).indices
            for keys in (ids, names)
        )

    def segments(self, road: str) -> Ints:
        """Find the segments of a road.

        Args:
            road: Its id or, if no road has that id, its name in any letter case. As in published flows, several ids may
                be joined by `;`, and several names by ` / `.

        Returns:
            The segments, in rising order. There are none if the road is unknown.
        """
        name = _folded(road)
        choices = (self._by_id, road.split(";")), (self._by_name, [name]), (self._by_name, name.split(" / "))
        for index, keys in choices:
            if rows := [index[key] for key in map(str.strip, keys) if key in index]:
                return np.asarray(np.unique(self._segment[np.concatenate(rows)]))
        return np.empty(0, np.int64)


def _folded(name: str) -> str:
    """A name without the differences that cannot be seen or do not matter, such as case and no-break spaces."""
    return unicodedata.normalize("NFKC", name).strip().casefold()
