"""A vocabulary's regions and places as one numbered tree."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.places.scheme import UNKNOWN, Places
from hierembed.places.vocabulary import Vocabulary

ROOT = 0  # also stands in a path for a cell that the tree lacks
_BLUR_WIDTHS = 1 / 3  # about how far a point of a cell lies from its centre


class Tree(NamedTuple):
    """Nodes are numbered level by level from the root, so siblings are contiguous and places come last."""

    children: NDArray[np.int64]  # [inner nodes + 1]: node `i` has children `children[i]:children[i + 1]`
    xyz_km: NDArray[np.float32]  # [3, nodes]: the mean position of the places below
    visitors: NDArray[np.float32]  # [nodes]: summed over the places below
    popularity: NDArray[np.float32]  # [nodes]: the log of that
    blur_km2: NDArray[np.float32]  # [levels]: added to squared distances, as a cell is not a point
    most_children: NDArray[np.int64]  # [levels]: of any one parent
    paths: NDArray[np.int32]  # [places, levels]: the node that holds the place on every level
    sole: NDArray[np.int64]  # [places]: the highest node that holds this place and no other

    @classmethod
    def of(cls, vocabulary: Vocabulary, visitors: NDArray[np.int64]) -> "Tree":
        """Number a vocabulary's regions and places.

        Args:
            vocabulary: The places seen in training.
            visitors: How many people visited each place.

        Returns:
            The tree.
        """
        levels, first = vocabulary.levels, _first_nodes(vocabulary)
        starts = [np.array([0, len(vocabulary)]), *(level.starts for level in levels)]  # of the root, then each level
        paths = np.stack([first[at] + level.of_place for at, level in enumerate(levels)], 1, dtype=np.int32)
        children = [np.append(paths[starts[at][:-1], at], first[at + 1]) for at in range(len(levels))]
        alone = np.column_stack([(np.diff(level.starts) == 1)[level.of_place] for level in levels])
        place_km = vocabulary.places.xyz_km().T.astype(np.float64)
        node_km = [np.add.reduceat(place_km, at[:-1], 1) / np.diff(at) for at in starts]
        node_visitors = np.concatenate([np.add.reduceat(visitors, at[:-1]) for at in starts])
        return cls(
            np.concatenate([*(each[:-1] for each in children), first[-1:]]),
            np.ascontiguousarray(np.hstack(node_km, dtype=np.float32)),
            node_visitors.astype(np.float32),
            np.log(node_visitors).astype(np.float32),
            np.array([(_BLUR_WIDTHS * level.size_m / 1_000) ** 2 for level in levels], np.float32),
            np.array([np.diff(each).max() for each in children]),
            paths,
            paths[np.arange(len(paths)), alone.argmax(1)].astype(np.int64),
        )


def paths_to(places: Places, vocabulary: Vocabulary) -> NDArray[np.int64]:
    """Find any places in a vocabulary's tree.

    Args:
        places: Places of the same scheme, known or not.
        vocabulary: The places seen in training.

    Returns:
        The node that holds each on every level, or `ROOT` where there is none: [places, levels].
    """
    found = vocabulary.find_on_levels(places)
    return np.where(found == UNKNOWN, ROOT, found + _first_nodes(vocabulary)[:-1])


def _first_nodes(vocabulary: Vocabulary) -> NDArray[np.int64]:
    return np.cumsum([1, *(len(level.regions) for level in vocabulary.levels)])
