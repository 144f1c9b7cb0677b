"""Start a model from the weights of an earlier run, which may be of another city or period."""

import numpy as np
import torch

from hierembed.io.errors import InputError
from hierembed.models.hierplus.head import ShortlistTreeHead
from hierembed.models.trained import Model
from hierembed.places.scheme import UNKNOWN

_OF_THE_NEW_VISITS = ("head.softmax.traits", "head.softmax.table.squares")
_BY_PLACE = ("head.table", "head.bias", "head.softmax.table.weight")


@torch.no_grad()
def start_from(earlier: Model, model: Model) -> None:
    """Copy every weight that two models share. Rows of places and regions are matched by their ids.

    Args:
        earlier: The trained model to copy from.
        model: The new model.

    Raises:
        InputError: The two are not built alike.
    """
    old, new = earlier.network.state_dict(), model.network.state_dict()
    is_alike = type(earlier.network.head) is type(model.network.head) and earlier.method.levels == model.method.levels
    if not is_alike or type(earlier.network.encoder) is not type(model.network.encoder):
        raise InputError("init_from: that run has another encoder, head or method.levels; train with the same ones")
    for name in old.keys() & new.keys() - {*_OF_THE_NEW_VISITS}:
        by_place = name in _BY_PLACE
        if old[name].shape[by_place:] != new[name].shape[by_place:]:
            raise InputError(f"init_from: that run's {name} has another size; train with the same widths")
        if by_place:
            rows = torch.from_numpy(_old_rows(earlier, model))
            new[name][rows != UNKNOWN] = old[name][rows[rows != UNKNOWN]]
        else:
            new[name].copy_(old[name])


def _old_rows(earlier: Model, model: Model) -> np.ndarray:
    """For each row of the new table of places, or of the tree's nodes, the matching row of the old one."""
    if not isinstance(model.network.head, ShortlistTreeHead):
        return earlier.vocabulary.find(model.vocabulary.places)
    rows, first = [np.array([0])], 1
    for old, new in zip(earlier.vocabulary.levels, model.vocabulary.levels, strict=True):
        found = old.regions.find(new.regions.ids)
        rows.append(np.where(found == UNKNOWN, UNKNOWN, first + found))
        first += len(old.regions)
    return np.concatenate(rows)
