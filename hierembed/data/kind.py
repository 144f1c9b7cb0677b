"""Telling raw GPS from visits, for a table whose columns could be either.

Each person is judged by their own rows, so that a part of a file gets the same answer as the whole. A step, from one
row to the next, looks like GPS in three cases:

- it keeps a beat: it takes as long as the step before, as when a logger records every minute;
- it drifts: it ends within 100 m, at a position that the person has never had before. A venue's recurs exactly;
- it is part of a track: a long run of quick steps. A burst of check-ins soon ends.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError

_BEAT_S, _BEAT_SLACK = (30, 16 * 60), 0.05
_PLACE_M, _PLACE_S = 100, 65 * 60
_TRACK_STEPS, _TRACK_STEP_S = 15, 5 * 60
_MIN_STEPS, _ROWS_JUDGED = 10, 2_000
_GPS_SHARE, _VISITS_SHARE, _RESTING_SHARE, _MIXED_SHARE = 0.3, 0.1, 0.8, 0.25
_MARGIN = 1.5  # times the root of the count: three standard errors, so that few steps need a higher share


def is_raw_gps(rows: pd.DataFrame, source: str) -> bool:
    """Whether rows that were read as visits are really GPS fixes.

    Args:
        rows: `user_id, started_at, lon, lat`, as `read_visits` gives them.
        source: What to call the table in an error.

    Raises:
        InputError: A large part of the rows is clearly of one kind, and a large part of the other.
    """
    counts = _count_steps(rows)
    is_gps = _is_gps(counts)
    is_visits = ~is_gps & (counts["steps"] >= _MIN_STEPS) & (counts["like_gps"] < _VISITS_SHARE * counts["telling"])
    gps_rows, visit_rows = counts["rows"][is_gps].sum(), counts["rows"][is_visits].sum()
    if min(gps_rows, visit_rows) >= _MIXED_SHARE * len(rows):
        cause = f"{is_gps.sum():,} people's rows look like raw GPS and {is_visits.sum():,} people's like visits"
        raise InputError(f"{source}: {cause}; set kind to gps or visits, or put them in separate files")
    unclear = counts[~is_gps & ~is_visits].sum().to_frame().T  # too little shows in each, so they are judged together
    return bool(gps_rows + (unclear["rows"] * _is_gps(unclear)).sum() > len(rows) / 2)


def _is_gps(counts: pd.DataFrame) -> "pd.Series[bool]":
    """A resting phone may repeat one position, but so does a visit logged twice. Only the phone keeps a beat."""
    resting = counts["resting"] > _RESTING_SHARE * counts["steps"]
    moving = counts["like_gps"] > _GPS_SHARE * counts["telling"] + _MARGIN * np.sqrt(counts["telling"])
    return (counts["steps"] >= _MIN_STEPS) & (resting | moving)


def _count_steps(rows: pd.DataFrame) -> pd.DataFrame:
    """For each person, their rows, and among their first steps those of each kind. A mere repeat is not `telling`."""
    everyone = rows["user_id"].array.codes
    rows = rows[np.arange(len(rows)) - np.searchsorted(everyone, everyone) < _ROWS_JUDGED]
    person, micros = rows["user_id"].array.codes, rows["started_at"].array.asi8
    lon, lat = rows["lon"].to_numpy(), rows["lat"].to_numpy()
    steps = np.flatnonzero((np.diff(person) == 0) & (np.diff(micros) > 0))
    person, step_s = person[steps], (micros[steps + 1] - micros[steps]) / 1e6
    step_m = distance_m(lon[steps], lat[steps], lon[steps + 1], lat[steps + 1])
    same_person = np.diff(person, prepend=-1) == 0

    as_before = same_person & (np.abs(np.diff(step_s, prepend=0)) <= _BEAT_SLACK * step_s)
    in_place = (step_m <= _PLACE_M) & (step_s <= _PLACE_S)
    like_gps = as_before & (step_s >= _BEAT_S[0]) & (step_s <= _BEAT_S[1])
    like_gps |= in_place & ~rows.duplicated(["user_id", "lon", "lat"]).to_numpy()[steps + 1]
    like_gps |= _in_long_runs(like_gps | (step_s <= _TRACK_STEP_S), same_person)

    kinds = {"steps": None, "like_gps": like_gps, "telling": like_gps | (step_m > 0), "resting": as_before & in_place}
    sizes = np.bincount(everyone)
    return pd.DataFrame({"rows": sizes} | {name: np.bincount(person, kind, len(sizes)) for name, kind in kinds.items()})


def _in_long_runs(continues: NDArray[np.bool_], same_person: NDArray[np.bool_]) -> NDArray[np.bool_]:
    run = np.cumsum(~continues | ~same_person)
    return np.asarray(continues & (np.bincount(run, continues)[run] >= _TRACK_STEPS))
