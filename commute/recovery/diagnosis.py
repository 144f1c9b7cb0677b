"""Tell the user when a whole run looks wrong, and what the likely cause is."""

from collections import Counter

import numpy as np

from commute.arrays import Array
from commute.options import RecoverOptions

QUIET_HOURS = 5  # phones are used least in about this many hours of the night
FEWEST_RECORDS, CLEARLY_QUIET = 1000, 0.6  # what it takes to tell when those hours are
USUAL_MIDDLE_H, LEEWAY_H = 3.5, 3
CAUSES = {
    "no_usable_records": "their records were dropped or lie on unlisted cells; see `commute check`",
    "no_records_in_period": "they have no record between --from and --to",
    "too_few_records": "they have under six records each; check that the user_id column names people",
    "below_daily_minimum": "they have fewer records on some day than --min-daily-records asks for",
    "no_home": "they have no record in the home hours; change --home-hours",
    "no_work": "they have no record in the work hours; change --work-hours",
    "home_equals_work": "their records show one place only, or two that are nearer than --min-commute-m",
    "unclear_home_and_work": "they seem to live where they are in the work hours; try --night-shifts",
    "no_trips": "they are never seen at home and then at work within 18 hours",
    "no_path": "no legal way joins their homes and workplaces; if the roads share no points, try --split-crossings",
    **dict.fromkeys(["home_off_map", "work_off_map", "off_map"], "they live or work beyond the roads; give wider ones"),
}


def clock_warning(by_hour: Array) -> str:
    """Return a sentence if the quietest hours are not at night, or else an empty string.

    Args:
        by_hour: The number of records in each local hour of the day.
    """
    quiet = sum(np.roll(by_hour, -hour) for hour in range(QUIET_HOURS)) / QUIET_HOURS
    start = int(np.argmin(quiet))
    off_h = (start + QUIET_HOURS / 2 - USUAL_MIDDLE_H + 12) % 24 - 12
    if by_hour.sum() < FEWEST_RECORDS or np.min(quiet) > CLEARLY_QUIET * by_hour.mean() or abs(off_h) <= LEEWAY_H:
        return ""
    return (
        f"The records are fewest from {start:02d}:00 to {(start + QUIET_HOURS) % 24:02d}:00, not at night, so their "
        "times may be UTC; if so, give --source-timezone UTC with the local --timezone."
    )


def why_nobody(statuses: Counter[str], by_hour: Array, options: RecoverOptions) -> str:
    """Return one line that explains a run in which nobody got a route.

    Args:
        statuses: The number of people with each status.
        by_hour: The number of records in each local hour of the day.
        options: The settings of the run.
    """
    status, count = statuses.most_common(1)[0]
    line = f"nobody could be routed: {count:,} of {statuses.total():,} people are {status}, as {CAUSES[status]}."
    return f"{line} {clock_warning(by_hour)}".strip() if options.fixed_hours else line
