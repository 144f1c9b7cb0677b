"""Score a results folder: the paper's path score, how it grows with days of data, and overlap with known routes."""

import zlib
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.analysis.scoring import path_scores, read_truth, score_routes
from commute.features import FeatureSource
from commute.options import CURVE_PEOPLE
from commute.people.records import DAY_S
from commute.recovery.router import Router
from commute.recovery.tables import Recovery, Routed
from commute.results.folder import Folder, Results, load_results
from commute.results.personal import route_lines
from hierembed.io.errors import InputError

WEEKS = (1, 2, 3, 4)
OVERLAP = ["precision", "recall", "f1"]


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
    results: Folder | Results, truth: FeatureSource | None = None, curve_people: int = CURVE_PEOPLE
) -> Evaluation:
    """Score the routes to work beside the shortest paths. `truth` holds one line from home to work per `user_id`."""
    results = load_results(results)
    recovery = results.recovery
    known = None if truth is None else read_truth(truth)
    if known is not None and not known["user_id"].isin(recovery.people["user_id"]).any():
        example = recovery.people["user_id"].iloc[0]
        raise InputError(f"no user_id of the truth is in {results.folder}; ids are text, such as {example!r}")
    scorer = _Scorer(recovery, known)
    if results.has_records or known is None:
        people = pd.concat([scorer.beside_shortest(records) for records in results.records()])
        curve = _curve(results, scorer, curve_people)
    else:
        people, curve = scorer.scores(recovery, recovery.people["user_id"]), pd.DataFrame()
    if known is not None:  # whoever is in the truth and was never seen scores 0
        people = people.reindex(people.index.union(known["user_id"]))
        overlaps = known["user_id"], [name for name in (*OVERLAP, "shortest_f1") if name in people]
        people.loc[overlaps] = people.loc[overlaps].fillna(0)
    people = people.dropna(how="all").rename_axis("user_id").sort_index()
    return Evaluation(people.reset_index(), curve, _summary(results, people))


@dataclass(frozen=True)
class _Scorer:
    recovery: Recovery
    truth: pd.DataFrame | None

    def router(self, method: str) -> Router:
        run = self.recovery
        return Router(run.roads, run.towers, replace(run.options, method=method), run.fit)

    @cached_property
    def _shortest(self) -> Router:
        return self.router("shortest")

    def beside_shortest(self, records: pd.DataFrame) -> pd.DataFrame:
        users = records["user_id"].cat.categories
        shortest = self.scores(self._shortest.route(records), users, records)
        shortest = shortest.filter(["path_score", "f1"]).add_prefix("shortest_")
        return self.scores(self.recovery, users, records).join(shortest)

    def scores(self, routed: Routed, users: Any, records: pd.DataFrame | None = None) -> pd.DataFrame:
        """One row for each of `users`. The path score counts the towers in `records`."""
        roads = self.recovery.roads
        lines = route_lines(routed, roads, users)
        table = pd.DataFrame(index=pd.Index(users, dtype=str))
        if records is not None:
            seen = records[["user_id", "tower"]].drop_duplicates()
            line = lines.index.get_indexer(seen["user_id"])
            towers = self.recovery.towers.iloc[seen["tower"][line >= 0]]
            xy = roads.to_metres(towers["lon"], towers["lat"])
            table["path_score"] = pd.Series(path_scores(lines.to_numpy(), line[line >= 0], xy), lines.index, float)
        if self.truth is not None:
            routes = gpd.GeoDataFrame({"user_id": lines.index}, geometry=roads.lonlat_lines(lines.to_numpy()), crs=4326)
            known = self.truth[self.truth["user_id"].isin(users)]
            overlap = score_routes(known, routes).set_index("user_id") if len(known) else pd.DataFrame(columns=OVERLAP)
            table = table.join(overlap.astype(float))
        return table


def _curve(results: Results, scorer: _Scorer, size: int) -> pd.DataFrame:
    """Weeks count from each person's first record. As in the paper, one day is also scored at each person's best."""
    routed = scorer.recovery.people.query("status == 'ok'")["user_id"]
    if scorer.truth is not None:
        routed = routed[routed.isin(scorer.truth["user_id"])]
    users = sorted(sorted(routed, key=lambda user: zlib.crc32(user.encode()))[: max(size, 0)])
    if not users:
        return pd.DataFrame()
    records = pd.concat(results.records(users), ignore_index=True).astype({"user_id": pd.CategoricalDtype(users)})
    records = records.sort_values("user_id", kind="stable", ignore_index=True)
    day = records["time_s"] // DAY_S
    day -= day.groupby(records["user_id"], observed=True).transform("min")
    router = scorer.router(scorer.recovery.options.method)

    def scored(rows: "pd.Series[bool]") -> pd.DataFrame:
        table = scorer.scores(router.route(records[rows].reset_index(drop=True)), users, records)
        return table.filter(["path_score", "f1"]).assign(routed_share=table["path_score"].notna()).fillna(0)

    days = pd.concat([scored(day == one) for one in sorted(day[day < 7 * WEEKS[-1]].unique())])
    periods = {
        "1 day, average": days,
        "1 day, best": days.sort_values("path_score", kind="stable").groupby(level=0).tail(1),
        **{f"{n} week{'s' * (n > 1)}": scored(day < 7 * n) for n in WEEKS if day.max() >= 7 * n - 3},
    }
    curve = pd.DataFrame({period: table.astype(float).mean() for period, table in periods.items()}).T
    return curve.assign(people=len(users)).rename_axis("period").reset_index()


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
        summary["f1_stderr"] = round(float(people["f1"].std(ddof=0) / np.sqrt(known)), 4)
    return summary
