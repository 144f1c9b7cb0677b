"""From raw GPS fixes to stays."""

import functools
from dataclasses import replace

import numpy as np
import pandas as pd

from hierembed.io.coordinates import EARTH_RADIUS_M
from hierembed.io.options import ReadOptions, ShardOptions
from hierembed.io.shards import Shards, split_by_person
from hierembed.io.sources import Source
from hierembed.io.time_formats import MINUTE_US
from hierembed.stays.options import StayOptions

_DECIMALS = 12  # so that a phone that rests at 35.6 gives 35.6, not 35.60000000000001


def detect_stays(
    fixes: Source,
    *,
    timezone: str | None = None,
    radius_m: float = StayOptions.radius_m,
    min_duration_min: float = StayOptions.min_duration_min,
    max_gap_min: float | None = None,
    rules: str = StayOptions.rules,
    include_last: bool | None = None,
    read_options: ReadOptions | None = None,
    shard_options: ShardOptions | None = None,
) -> pd.DataFrame:
    """Find the stays in raw GPS: the periods for which a person remained in one place.

    Args:
        fixes: A data frame, file, folder or pattern with `user_id, timestamp, lat, lon`, in any order and of any size.
        timezone: The local zone, which the stays' times then carry. Needed for UTC, offset and epoch times.
        radius_m: How far from a stay its fixes may lie, in metres.
        min_duration_min: The shortest stay, in minutes.
        max_gap_min: A longer time without a fix ends a stay. By default 720, or 15 under trackintel's rules.
        rules: `centre` for this package's rules, or `trackintel` for that library's. `StayOptions` compares them.
        include_last: Whether to keep a stay that is still going on when a person's data ends. By default true, or
            false under trackintel's rules.
        read_options: Column names, encoding and the like, for input that needs them.
        shard_options: Cores, a Dask scheduler, or a folder from which an interrupted call resumes.

    Returns:
        `user_id, started_at, finished_at, lon, lat`, sorted by person and time. The frame's `attrs["ledger"]` says
        what was read and dropped.

    Raises:
        InputError: The input cannot be used; the message says why.
    """
    options = StayOptions(radius_m, min_duration_min, max_gap_min, rules, include_last)
    reading = read_options or ReadOptions()
    reading = replace(reading, timezone=timezone or reading.timezone)
    with split_by_person(fixes, "fixes", reading, shard_options) as shards:
        stays = stays_of(shards, options)
    stays.attrs["ledger"] = shards.ledger.to_dict()
    return stays


def stays_of(shards: Shards, options: StayOptions) -> pd.DataFrame:
    """Return the stays, as `detect_stays` does, in fixes that have already been split by person."""
    return shards.map(functools.partial(_shard_stays, options=options), threads=True)["stays"]


def _shard_stays(fixes: pd.DataFrame, options: StayOptions) -> dict[str, pd.DataFrame]:
    from hierembed.stays import kernels  # Numba is slow to import, and visits do not need it

    users, times = fixes["user_id"].array, fixes["timestamp"].array
    bounds = np.searchsorted(users.codes, np.arange(len(users.categories) + 1, dtype=users.codes.dtype))
    points = np.empty((len(fixes), 3))
    kernels.fill_points(np.array(fixes["lon"]), np.array(fixes["lat"]), points)
    radius_squared = float(2 * np.sin(options.radius_m / EARTH_RADIUS_M / 2)) ** 2
    durations_us = (float(options.min_duration_min * MINUTE_US), float(options.gap_limit_min * MINUTE_US))
    limits = kernels.Limits(radius_squared, *durations_us, bool(options.keeps_last))
    rows, members = np.empty((len(fixes), 2), np.int64), np.zeros(len(fixes), bool)
    rule = kernels.around_centre if options.rules == "centre" else kernels.from_first_fix
    rows = rows[: rule(bounds, np.array(times.asi8), points, limits, rows, members)]
    first, last = rows.T
    if options.rules == "trackintel":
        members &= ~_repeats_a_position(fixes, first)
    kernels.fill_centres(rows, points, members, centres := np.empty((len(rows), 2)))
    lon, lat = centres.round(_DECIMALS).T
    stays = {"user_id": users[first], "started_at": times[first], "finished_at": times[last], "lon": lon, "lat": lat}
    return {"stays": pd.DataFrame(stays)}


def _repeats_a_position(fixes: pd.DataFrame, first_rows: np.ndarray) -> np.ndarray:
    """Which fixes repeat an earlier position in their stay. trackintel's centre counts each position once."""
    stay = np.cumsum(np.bincount(first_rows, minlength=len(fixes)))
    return np.asarray(fixes[["lon", "lat"]].assign(stay=stay).duplicated())
