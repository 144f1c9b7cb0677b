"""GEO-BLEU, the score of the HuMob challenge: how alike two sequences of places of one day are, in any order."""

import numpy as np
from numpy.typing import NDArray

from hierembed.parallel.compiled import compiled

_LONGEST_RUN = 3
_CELL_KM = 0.4633  # the challenge measures in cells of nominally 500 m, which span 1/240 of a degree of latitude
_BETA = 0.5  # two points count e^(-beta * their distance in cells)
_MOST_A_DAY = 500  # longer days are cut: the matching takes the cube of this


@compiled
def geo_bleu_by_day(
    said_km: NDArray[np.float32], true_km: NDArray[np.float32], starts: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Score each day of a forecast.

    Runs of one, two and three positions are matched greedily with the closest true runs, each used once. The score is
    the geometric mean, over the three lengths, of the mean closeness of the matches.

    Args:
        said_km: The forecast positions, [times, 3].
        true_km: The true ones.
        starts: Day `i` has the times `starts[i]:starts[i + 1]`.

    Returns:
        Each day's score, from 0 to 1.
    """
    scores = np.empty(len(starts) - 1)
    for day in range(len(scores)):
        first, count = starts[day], min(starts[day + 1] - starts[day], _MOST_A_DAY)
        points = np.empty((count, count))
        for said in range(count):
            for true in range(count):
                offset = said_km[first + said] - true_km[first + true]
                points[said, true] = np.exp(-_BETA * np.sqrt((offset * offset).sum()) / _CELL_KM)
        runs, product, lengths = points, 1.0, min(_LONGEST_RUN, count)
        for length in range(1, lengths + 1):
            product *= _mean_greedy_match(runs.copy())
            runs = runs[:-1, :-1] * points[length:, length:]
        scores[day] = product ** (1 / lengths)
    return scores


@compiled
def _mean_greedy_match(closeness: NDArray[np.float64]) -> float:
    total = 0.0
    for _ in range(len(closeness)):
        row, column = divmod(closeness.argmax(), len(closeness))
        total += closeness[row, column]
        closeness[row, :] = -1
        closeness[:, column] = -1
    return total / len(closeness)
