"""Who uses a road: their homes, workplaces and routes. Planners call this select-link analysis."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.arrays import Flags, Ints
from commute.features import FeatureSource
from commute.results import kinds
from commute.results.aggregates import Aggregates, run_of
from commute.results.flows import RoadCounter, numbered_batches
from commute.results.folder import ROADS, Folder, Results, load_results
from commute.results.matrix import Pairs
from commute.results.options import TRIPS
from commute.results.privacy import blurred, least_shown, published, split, uncertainty
from commute.results.save import check_fit_to_pass_on, choices_of
from commute.results.tally import Travellers
from commute.roads.lookup import RoadIndex
from commute.roads.store import save_roads
from hierembed.io.errors import InputError
from hierembed.io.outputs import atomic_folder, check_folder, write_json


def select_link(
    results: Folder | Results,
    road: str,
    folder: Folder | None = None,
    zones: FeatureSource | None = None,
    **changes: Any,
) -> Aggregates:
    """Count the people whose usual route to work takes a road, in either direction.

    Their counts are published as parts of everybody's, so that setting the two against each other shows no small group.

    Args:
        results: A folder that `commute recover` wrote.
        road: The road's id in the road file, as in `source_ids`, or its name.
        folder: Where to write the tables and a map, if anywhere. It is fit to pass on.
        zones: Polygons for the origins and destinations; by default the run's zones.
        **changes: `min_people` and `zone_size_m`, if they are not to be the run's.

    Returns:
        Their flows to work and home, their matrix, and their homes and workplaces by zone.

    Raises:
        InputError: If there is no such road, or too few people take it.
    """
    results = load_results(results)
    if folder is not None:
        check_fit_to_pass_on(Path(folder), results)
        check_folder(Path(folder), kinds.LINK, [zones])
    options, zones = choices_of(results, zones, changes | {"mode": None})
    roads, people, least = results.roads, results.people, options.min_people
    if not len(segments := RoadIndex(roads).segments(str(road))):
        raise InputError(f"no road has the id or name {road!r}; take one from `source_ids` or `name` in flows.geojson")
    users, everybody, theirs = _count(results, np.isin(roads.edges.segment, segments))
    routed = int((people["status"] == "ok").sum())
    total = int(split([published(routed, least)], [[users.sum()]], least, routed - users.sum())[0, 0])
    if not total:
        raise InputError(f"road {road}: fewer than {least} people take it to work, or avoid it, so none can be shown")
    flows = {trip: _flows(everybody[trip], theirs[trip], least) for trip in TRIPS}
    size_m = Pairs.of(people, zones, options, only=users).size_m
    pairs, matrix, totals = _zones(Pairs.of(people, zones, replace(options, zone_size_m=size_m)), users, total)
    names = [name for name in roads.names(segments) if name]
    link = {"road": str(road), "name": names[0] if names else "", "segments": segments.tolist()}
    found = Aggregates(
        flows, matrix, totals, run_of(results, options, pairs, flows, matrix, totals) | {"link": link}, roads
    )
    if folder is not None:
        with atomic_folder(Path(folder), kinds.LINK) as staging:
            save_roads(roads, staging / ROADS)
            found.write_into(staging)
            write_json(link, staging / kinds.LINK.marker)
    return found


def _count(results: Results, on_road: Flags) -> tuple[Flags, dict[str, RoadCounter], dict[str, RoadCounter]]:
    """Return who takes the road, everybody's counts and theirs."""
    users, travellers = np.zeros(len(results.people), bool), Travellers.of(results.people)
    everybody, theirs = ({trip: RoadCounter(results.roads, travellers, trip) for trip in TRIPS} for _ in range(2))
    for first_person, batch in numbered_batches(results):
        taking = batch.routes.iloc[batch.route_edges["route"].to_numpy()[on_road[batch.route_edges["edge"]]]]
        users[taking["person"][taking["kind"] == "to_work"].to_numpy() + first_person] = True
        for trip in TRIPS:
            person, edge, hour, use, _ = everybody[trip].add(batch, first_person)
            chosen = users[person]
            theirs[trip].tally.add(person[chosen], edge[chosen], hour[chosen], use[chosen])
    return users, everybody, theirs


def _flows(everybody: RoadCounter, theirs: RoadCounter, min_people: int) -> gpd.GeoDataFrame:
    """The users' flows, as parts of everybody's published flows."""
    own, others = theirs.tally.totals(min_people), everybody.tally.people - theirs.tally.people
    own = np.where(own > 0, np.maximum(own, min_people), 0)  # a count of 15 is shown only if it stands for 16
    shown = split(everybody.tally.totals(min_people), own[:, None], min_people, others)[:, 0]
    flows = everybody.described(_columns(shown))
    flows.attrs["hidden"] = {"overall": {"shown": len(flows), "hidden_share": None}}
    return flows


def _zones(everybody: Pairs, users: Flags, total: int) -> tuple[Pairs, pd.DataFrame, gpd.GeoDataFrame]:
    """Return the users' pairs, matrix and zones, less each count that is a little short of everybody's."""
    least, chosen = everybody.min_people, users[everybody.person]
    others = np.bincount(everybody.pair[~chosen], minlength=len(everybody.ends))
    nearly_all = (everybody.shown > 0) & (blurred(others, least) == 0)
    theirs = everybody.of_some(chosen | nearly_all[everybody.pair], total)

    def safe(part: Ints, whole: Ints) -> Ints:
        return np.where((whole == 0) | (whole == part) | (whole - part >= least_shown(least)), part, 0)

    shown = safe(theirs.shown, everybody.shown)
    homes, workplaces = (safe(theirs.by_zone(end), everybody.by_zone(end)) for end in (0, 1))
    return theirs, theirs.named(_columns(shown)), theirs.zones_with(homes, workplaces, np.flatnonzero(shown))


def _columns(shown: Ints) -> pd.DataFrame:
    return pd.DataFrame({"people": shown, "uncertainty": uncertainty(shown)})[shown > 0]
