"""Further columns of the visits, such as a venue's category or the amount spent, as histograms."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from hierembed.io.errors import InputError
from hierembed.io.values import to_numbers
from hierembed.models.hierplus.place_encoder.bins import Binned, along, classes

MOST_VALUES = 256  # rarer values of a column are read as missing
_QUANTILES = np.linspace(0.02, 0.98, 8)


@dataclass(frozen=True)
class SideColumn:
    """How one column is read, as settled in training.

    Text is read as classes, and numbers with fractions as amounts. Whole numbers may be either codes or amounts, so
    they are read both ways.

    Attributes:
        name: The column's name.
        values: The classes, with the one found at most places first.
        amounts: The centres of the bins, which are quantiles of the training visits.
    """

    name: str
    values: list[str]
    amounts: list[float]

    @classmethod
    def of(cls, name: str, column: pd.Categorical, place: NDArray[np.integer]) -> "SideColumn":
        """Settle a column's classes and bins from the training visits.

        Args:
            name: The column's name.
            column: Its value for each visit.
            place: Each visit's place.

        Returns:
            How to read that column from then on.

        Raises:
            InputError: If the column is blank in every row.
        """
        used = pd.DataFrame({"code": column.codes, "place": place}).query("code >= 0")
        if used.empty:
            raise InputError(f"city.features: the column {name!r} is blank in every training visit; leave it out")
        numbers = _numbers(column)[used.code]
        is_numeric = np.isfinite(numbers).all()
        amounts = np.unique(np.quantile(numbers, _QUANTILES)).tolist() if is_numeric else []
        if is_numeric and (numbers % 1).any():
            return cls(name, [], amounts)
        commonest = used.drop_duplicates().groupby("code").size().nlargest(MOST_VALUES).index
        return cls(name, column.categories[commonest].astype(str).tolist(), amounts)

    def measure(self, column: pd.Categorical) -> Iterator[tuple[str, Binned]]:
        """Read the column for any visits.

        Args:
            column: Its value for each visit.

        Yields:
            The name and binned values of each quantity: the classes, the amounts, or both.
        """
        if self.values:
            known = pd.Index(self.values).get_indexer(column.categories.astype(str))
            binned = classes(np.append(known, -1), len(self.values)).at(column.codes)
            if not self.amounts and np.count_nonzero(binned.codes) < (column.codes >= 0).sum() / 2:
                message = "Most values of %r are not among the %d that the place encoder knows, and count as blank"
                logging.getLogger(__name__).warning(message, self.name, len(self.values))
            yield f"class:{self.name}", binned
        if self.amounts:
            numbers = np.append(_numbers(column), np.nan)
            positions = np.interp(numbers, self.amounts, np.arange(len(self.amounts))) + 0 * numbers  # keeps NaN
            yield f"amount:{self.name}", along(positions, len(self.amounts)).at(column.codes)


def _numbers(column: pd.Categorical) -> NDArray[np.float64]:
    """Each category as a number, or NaN."""
    numbers = to_numbers(pa.array(column.categories.astype(str).tolist(), pa.string()))
    return np.where(np.isfinite(numbers), numbers, np.nan)
