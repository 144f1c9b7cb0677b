"""Times as the models count them: in seconds from 1970 on the local clock, and in hours from Monday 00:00."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

HOUR_S, DAY_S = 3_600, 86_400
DAY_STARTS_S = 4 * HOUR_S  # where visits are grouped by day, a night out belongs to the day before
SATURDAY = 5
WEEKEND_FROM_HOUR = 24 * SATURDAY
_EPOCH_WEEKDAY = 3  # 1 January 1970 was a Thursday


def local_seconds(times: pd.Series) -> NDArray[np.int64]:
    """Read times off the local clock.

    Args:
        times: Times in the local zone, or with no zone.

    Returns:
        Seconds from 1970.
    """
    return np.asarray(times.dt.tz_localize(None).to_numpy("datetime64[s]").astype(np.int64))


def hour_of_week(local_s: NDArray[np.int64]) -> NDArray[np.int16]:
    """Find the hour of the week.

    Args:
        local_s: Seconds from 1970 on the local clock.

    Returns:
        Whole hours from Monday 00:00.
    """
    return ((local_s // HOUR_S + _EPOCH_WEEKDAY * 24) % 168).astype(np.int16)
