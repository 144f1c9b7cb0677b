"""Read the inputs of a recovery and say what is in them, before any routing."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from commute.arrays import Array, Flags
from commute.people.sites import check_near_roads
from commute.recovery.diagnosis import clock_warning
from commute.recovery.inputs import Settings, open_inputs
from commute.roads.network import Roads
from commute.roads.read import RoadSource
from hierembed.io.ledger import Ledger
from hierembed.io.sources import Source

NEAR_M = 1000.0
PAPER_DAILY_RECORDS = 24
BAR = 40  # characters, for the busiest hour


@dataclass(frozen=True)
class InputCheck:
    """What a recovery would work from. All of it is personal data.

    Attributes:
        ledgers: what was read and dropped, for the records and the towers (if given).
        people: per `user_id` with usable records: `records`, `days` with any, and `fewest_daily`, gaps included.
        near_roads_share: of records, whose tower is within 1 km of a road.
        by_hour: the number of records in each local hour of the day, from 0 to 23.
    """

    ledgers: dict[str, Ledger]
    people: pd.DataFrame
    near_roads_share: float
    by_hour: Array

    def summary(self) -> str:
        """The text that `commute check` prints."""
        people = self.people
        per_day = (people["records"] / people["days"]).median()
        bars = ["#" * round(BAR * count / self.by_hour.max()) for count in self.by_hour]
        hours = zip(self.by_hour / self.by_hour.sum(), bars, strict=True)
        return "\n".join(
            [
                *(ledger.summary() for ledger in self.ledgers.values()),
                f"The median person has {people['days'].median():.0f} days of records, with {per_day:.0f} a day; "
                f"{(people['fewest_daily'] >= PAPER_DAILY_RECORDS).mean():.0%} of people have the paper's "
                f"{PAPER_DAILY_RECORDS} on every day.",
                f"{self.near_roads_share:.0%} of records are on a tower within {NEAR_M / 1e3:g} km of the roads.",
                "Records by local hour:",
                *(f"  {hour:02d} {share:6.1%} {bar}".rstrip() for hour, (share, bar) in enumerate(hours)),
                clock_warning(self.by_hour),
            ]
        ).rstrip()


def check_inputs(records: Source, towers: Source | None, roads: RoadSource, **changes: Any) -> InputCheck:
    """Read the inputs as `recover_routes` would, and describe them without routing anybody.

    Args:
        records: As for `recover_routes`.
        towers: The tower table, or None if the records hold positions.
        roads: Anything that `read_roads` takes.
        changes: Reading options, as for `recover_routes`.

    Returns:
        Counts by input, person and hour. Its `summary()` puts them in words.

    Raises:
        InputError: for input that `recover_routes` would refuse.
    """
    with open_inputs(records, towers, roads, Settings.of(**changes)) as inputs:
        counts = inputs.shards.map(_count, threads=True)
    positions = counts["positions"].groupby(["lon", "lat"], as_index=False).sum()
    check_near_roads(positions["lon"], positions["lat"], inputs.roads)
    near = np.average(_near_roads(positions, inputs.roads), weights=positions["records"])
    by_hour = counts["hours"].groupby("hour")["records"].sum().to_numpy()
    return InputCheck(inputs.ledgers, counts["people"], float(near), by_hour)


def _count(records: pd.DataFrame) -> dict[str, pd.DataFrame]:
    day = records["timestamp"].dt.tz_localize(None).dt.floor("D")
    daily = records.groupby(["user_id", day], observed=True).size().rename("records").reset_index()
    people = daily.groupby("user_id", observed=True).agg(
        records=("records", "sum"),
        days=("records", "size"),
        fewest_daily=("records", "min"),
        first=("timestamp", "min"),
        last=("timestamp", "max"),
    )
    people["fewest_daily"] *= (people.pop("last") - people.pop("first")).dt.days + 1 == people["days"]
    positions = records.groupby(["lon", "lat"]).size().rename("records")
    hours = pd.DataFrame({"hour": range(24), "records": np.bincount(records["timestamp"].dt.hour, minlength=24)})
    return {"people": people.reset_index(), "positions": positions.reset_index(), "hours": hours}


def _near_roads(positions: pd.DataFrame, roads: Roads) -> Flags:
    points = shapely.points(roads.to_metres(positions["lon"], positions["lat"]))
    found = shapely.STRtree(roads.segment_lines()).query_nearest(points, max_distance=NEAR_M, all_matches=False)[0]
    return np.isin(np.arange(len(points)), found)
