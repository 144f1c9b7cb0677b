"""Score a results folder: the paper's path score, how it grows with days of data, and overlap with known routes."""

import heapq
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import shapely
from tqdm import tqdm

from commute.analysis.scoring import overlaps, path_scores, read_truth
from commute.arrays import Floats
from commute.features import FeatureSource
from commute.options import CURVE_PEOPLE
from commute.people.records import DAY_S
from commute.recovery.router import Router
from commute.recovery.tables import Recovery
from commute.results.folder import Folder, Results, load_results
from hierembed.io.errors import InputError

WEEKS = (1, 2, 3, 4)


@dataclass(frozen=True)
class Evaluation:
    """The scores of one run. All of it is personal data.

    Attributes:
        people: per `user_id`: `path_score` and `shortest_path_score` if routed, and `precision`, `recall`, `f1` and
            `shortest_f1` if in the truth.
        curve: per `period`, the means over a sample of people routed again from that period's records alone. No route
            scores 0.
        summary: the means of `people`, and counts.
    """

    people: pd.DataFrame
    curve: pd.DataFrame
    summary: dict[str, Any]


def evaluate(
    results: Folder | Results,
    truth: FeatureSource | None = None,
    curve_people: int = CURVE_PEOPLE,
    progress: bool = False,
) -> Evaluation:
    """Score a run's routes to work, beside the shortest paths between the same homes and workplaces.

    Without known routes, the only score is the paper's path score: how many of a person's own towers lie within 300 m
    of their route. It favours longer routes.

    Args:
        results: A folder written by `commute recover`.
        truth: Known routes, as one line from home to work for each `user_id`.
        curve_people: How many people are routed again from fewer days, to show what more days are worth.
        progress: Whether to show progress on standard error.

    Returns:
        Each person's scores, their means, and the scores by days of data.

    Raises:
        InputError: if the folder cannot be read, or the known routes are of other people or another place.
    """
    results = load_results(results)
    scorer = _Scorer(results.recovery, None if truth is None else _true_lines(truth, results), progress)
    if results.has_records or truth is None:
        people = pd.concat(scorer.beside_shortest(results.records()))
        curve = _curve(results, scorer, curve_people)
    else:
        people, curve = pd.concat(map(scorer.scores, results.recovery.batches())), pd.DataFrame()
    if scorer.truth is not None:  # whoever is in the truth and was never seen scores 0
        people = people.reindex(people.index.union(scorer.truth.index))
        known = scorer.truth.index, people.columns[~people.columns.str.endswith("path_score")]
        people.loc[known] = people.loc[known].fillna(0)
    people = people.dropna(how="all").rename_axis("user_id").sort_index()
    return Evaluation(people.reset_index(), curve, _summary(results, people))


def _true_lines(truth: FeatureSource, results: Results) -> "pd.Series[Any]":
    """By `user_id`, in the roads' metres."""
    known, users = read_truth(truth), results.people["user_id"]
    if not known["user_id"].isin(users).any():
        raise InputError(f"no user_id of the truth is in {results.folder}; ids are text, such as {users.iloc[0]!r}")
    roads = results.roads
    lines = shapely.transform(known.geometry.to_numpy(), roads.projection.to_metres, interleaved=False)
    if not shapely.intersects(shapely.box(*roads.point_xy.min(axis=0), *roads.point_xy.max(axis=0)), lines).any():
        raise InputError("no route of the truth is near the roads; are its latitude and longitude swapped?")
    return pd.Series(lines, pd.Index(known["user_id"]), object)


@dataclass(frozen=True)
class _Scorer:
    recovery: Recovery
    truth: "pd.Series[Any] | None"
    progress: bool

    def router(self, method: str) -> Router:
        run = self.recovery
        return Router(run.roads, run.towers, replace(run.options, method=method), run.fit, way_home=False)

    def bar(self, what: str, total: int, unit: str) -> "tqdm[Any]":
        return tqdm(desc=what, total=total, unit=f" {unit}", disable=not self.progress, delay=2, mininterval=1)

    def beside_shortest(self, parts: Iterable[pd.DataFrame]) -> Iterator[pd.DataFrame]:
        router, everybody = self.router("shortest"), pd.Index(self.recovery.people["user_id"])
        with self.bar("Scoring", (self.recovery.people["records"] > 0).sum(), "people") as bar:
            for records in parts:
                shortest, seen = router.route(records), _towers_seen(records)
                found = self.recovery.of_people(everybody.get_indexer(shortest.people["user_id"]))
                baseline = self.scores(shortest, seen).filter(["path_score", "f1"]).add_prefix("shortest_")
                yield self.scores(found, seen).join(baseline)
                bar.update(len(found.people))

    def scores(self, some: Recovery, seen: pd.DataFrame | None = None) -> pd.DataFrame:
        """A row for each of these people. The path score needs `seen`, from `_towers_seen`."""
        table = pd.DataFrame(index=pd.Index(some.people["user_id"]))
        person = some.routes_of_kind("to_work")["person"].to_numpy()
        lines = np.full(len(table), None)
        lines[person] = some.lines()
        if seen is not None:
            masts = pd.DataFrame(self._tower_xy[seen["tower"]]).assign(person=seen["person"]).drop_duplicates()
            counts = path_scores(lines, masts.pop("person").to_numpy(), masts.to_numpy())
            table["path_score"] = pd.Series(counts[person], table.index[person], float)
        if self.truth is not None:
            true = self.truth.index.get_indexer(table.index)
            known = true >= 0
            table = table.join(overlaps(self.truth.to_numpy()[true[known]], lines[known]).set_axis(table.index[known]))
        return table

    @cached_property
    def _tower_xy(self) -> Floats:
        return self.recovery.roads.to_metres(self.recovery.towers["lon"], self.recovery.towers["lat"])


def _towers_seen(records: pd.DataFrame) -> pd.DataFrame:
    """Each distinct `person` (a code of `user_id`) and `tower`."""
    pairs = pd.unique(records["user_id"].cat.codes.to_numpy(np.int64) << 32 | records["tower"].to_numpy())
    return pd.DataFrame({"person": pairs >> 32, "tower": pairs & 0xFFFFFFFF})


def _curve(results: Results, scorer: _Scorer, size: int) -> pd.DataFrame:
    """Weeks count from each person's `_first_day`. As in the paper, one day is also scored at each person's best."""
    routed = results.people.query("status == 'ok'")["user_id"]
    if scorer.truth is not None:
        routed = routed[routed.isin(scorer.truth.index)]
    users = sorted(heapq.nsmallest(size, routed, key=lambda user: zlib.crc32(user.encode())))
    if not users:
        return pd.DataFrame()
    records = pd.concat(results.records(users), ignore_index=True).astype({"user_id": str})
    records["user_id"] = pd.Categorical(records["user_id"], users)
    day = records["time_s"] // DAY_S
    day -= day.groupby(records["user_id"], observed=True).transform(_first_day)
    records, day = records[day >= 0], day[day >= 0]
    days = [day == one for one in np.unique(day[day < 7 * WEEKS[-1]])]
    weeks = {f"{n} week{'s' * (n > 1)}": day < 7 * n for n in WEEKS if day.max() >= 7 * n - 3}
    tables = list(_scores_from(scorer, records, [*days, *weeks.values()]))
    each_day = pd.concat(tables[: len(days)])
    periods = {
        "1 day, average": each_day,
        "1 day, best": each_day.sort_values("path_score", kind="stable").groupby(level=0).tail(1),
        **dict(zip(weeks, tables[len(days) :], strict=True)),
    }
    curve = pd.DataFrame({period: table.astype(float).mean() for period, table in periods.items()}).T
    return curve.assign(people=len(users)).rename_axis("period").reset_index()


def _first_day(days: "pd.Series[int]") -> int:
    """The start of the four weeks with most days of records, so that one stray date does not set the start."""
    distinct = np.unique(days)
    return int(distinct[np.argmax(distinct.searchsorted(distinct + 7 * WEEKS[-1]) - np.arange(len(distinct)))])


def _scores_from(scorer: _Scorer, records: pd.DataFrame, periods: "list[pd.Series[bool]]") -> Iterator[pd.DataFrame]:
    """Everybody's scores when routed from each period's records alone."""
    router, seen = scorer.router(scorer.recovery.options.method), _towers_seen(records)
    with scorer.bar("Curve", len(periods), "periods") as bar:
        for rows in periods:
            table = scorer.scores(router.route(records[rows]), seen)
            yield table.filter(["path_score", "f1"]).assign(routed_share=table["path_score"].notna()).fillna(0)
            bar.update()


def _summary(results: Results, people: pd.DataFrame) -> dict[str, Any]:
    status = results.recovery.people["status"]
    summary = {
        "method": results.run["method"],
        "simulated": results.run["simulated"],
        "people": len(status),
        "routed": int((status == "ok").sum()),
        **{name: round(float(mean), 4) for name, mean in people.mean().dropna().items()},
    }
    if "f1" in people:
        summary["people_in_truth"] = known = int(people["f1"].count())
        summary["truth_not_in_records"] = int((~people.index.isin(results.people["user_id"])).sum())
        summary["f1_stderr"] = round(float(people["f1"].std(ddof=0) / np.sqrt(known)), 4)
    return summary
