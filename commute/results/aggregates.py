"""What may be passed on: flows, the zone matrix, the map and `run.json`. None of it names a person or an input file."""

import hashlib
from dataclasses import asdict, dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd

from commute.features import FeatureSource
from commute.recovery.tables import Recovery
from commute.results.flows import RoadCounter, numbered_batches
from commute.results.folder import FLOW_FILES, FORMAT_VERSION, RAIL_FILES, STATIONS, Results
from commute.results.matrix import Pairs
from commute.results.omx import write_omx
from commute.results.options import MODES, TRIPS, PublishOptions
from commute.results.page import flow_page
from commute.results.population import read_population, weigh
from commute.results.privacy import ROUND_TO, published, published_total, split
from commute.results.rail import RailCounter
from commute.results.tally import Travellers
from commute.roads.network import Roads
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import write_json, write_table


@dataclass(frozen=True, repr=False)
class Aggregates:
    """Published tables in memory, with the columns of the files that they become.

    Attributes:
        flows: The road flows of each trip, `to_work` and `to_home`.
        matrix: People by home and work zone.
        zones: Each zone's homes and workplaces.
        run: The contents of `run.json`.
        roads: The whole network.
        rail: The rail flows of each trip; None if there is no rail network.
        stations: Where the rides to work start and end; None likewise.
    """

    flows: dict[str, gpd.GeoDataFrame]
    matrix: pd.DataFrame
    zones: gpd.GeoDataFrame
    run: dict[str, Any]
    roads: Roads
    rail: dict[str, gpd.GeoDataFrame] | None = None
    stations: gpd.GeoDataFrame | None = None

    def __repr__(self) -> str:
        return f"Aggregates({len(self.flows['to_work']):,} flows to work, {len(self.matrix):,} zone pairs)"

    def write_into(self, folder: Path) -> None:
        """Write the tables, the map and `run.json`. Unlike `publish`, this overwrites files and takes no lock.

        Args:
            folder: A folder that exists.
        """
        maps = {FLOW_FILES[trip]: flows for trip, flows in self.flows.items()} | {"zones.geojson": self.zones}
        if self.rail is not None:
            maps |= {RAIL_FILES[trip]: flows for trip, flows in self.rail.items()} | {STATIONS: self.stations}
        for name, features in maps.items():
            write_geojson([features], folder / name, self.run["simulated"])
        write_table(self.matrix, folder / "matrix.csv")
        write_omx(self.matrix, folder / "matrix.omx", self.run["simulated"])
        page = flow_page(
            self.roads, self.flows, self.matrix, self.zones, self.run, rail=self.rail, stations=self.stations
        )
        (folder / "map.html").write_text(page, encoding="utf-8")
        write_json(self.run, folder / "run.json")


def aggregate(
    recovery: Recovery | Results,
    options: PublishOptions | None = None,
    zones: FeatureSource | None = None,
    population: FeatureSource | None = None,
) -> Aggregates:
    """Count everything that `publish` writes, under the privacy rule, without writing it.

    Args:
        recovery: The routes, in memory or in a folder.
        options: The threshold, zone size, mode and labels.
        zones: Polygons for the matrix, as for `read_zones`.
        population: Residents by zone, as for `read_population`. The tables then gain `trips`.

    Returns:
        The published tables, in memory.

    Raises:
        InputError: If the zones or the population cannot be used.
    """
    options, people, roads = options or PublishOptions(), recovery.people, recovery.roads
    pairs, weights = Pairs.of(people, zones, options), None
    if population is not None:
        in_matrix = np.isin(np.arange(len(people)), pairs.person[pairs.shown[pairs.pair] > 0])
        weights = weigh(people, read_population(population, zones), in_matrix, options.min_people)
    travellers = Travellers.of(people, weights)
    on_roads = {trip: RoadCounter(roads, travellers, trip) for trip in TRIPS}
    on_rails = {trip: RailCounter(roads.transit, travellers, trip) for trip in TRIPS if roads.transit is not None}
    for first_person, batch in numbered_batches(recovery):
        for on_road in on_roads.values():
            on_road.add(batch, first_person)
        for on_rail in on_rails.values():
            on_rail.add(batch, first_person)
    flows = {trip: counter.flows(options) for trip, counter in on_roads.items()}
    matrix, totals, by_mode = pairs.matrix(people, travellers, options), pairs.zones(options), pairs.by_mode(travellers)
    run = run_of(recovery, options, pairs, flows, matrix, totals) | {
        "people_by_mode": _shown(MODES, by_mode * travellers.modes_known),
        **_not_routed(people["status"], options.min_people),
        "population": weights.about if weights else None,
    }
    rail = {trip: counter.flows(options) for trip, counter in on_rails.items()} or None
    stations = on_rails["to_work"].stations(by_mode, options) if on_rails else None
    return Aggregates(flows, matrix, totals, run, roads, rail, stations)


def run_of(
    recovery: Recovery | Results,
    options: PublishOptions,
    pairs: Pairs,
    flows: dict[str, gpd.GeoDataFrame],
    matrix: pd.DataFrame,
    zones: gpd.GeoDataFrame,
) -> dict[str, Any]:
    """Return the part of `run.json` that every set of aggregates has."""
    to_work, names = flows["to_work"], "\n".join(pairs.areas["zone"])
    length_m = recovery.roads.length_m[to_work["segment_id"].to_numpy()]
    return {
        "format_version": FORMAT_VERSION,
        "software_version": metadata.version("hierembed"),
        "method": recovery.options.method,
        "period": _period(recovery) if pairs.total else None,
        **asdict(options),
        "zone_size_m": pairs.size_m,
        "zone_size_chosen": bool(pairs.size_m and not options.zone_size_m),
        "zone_names_digest": None if pairs.size_m else hashlib.sha256(names.encode()).hexdigest()[:16],
        "rounded_to": ROUND_TO,
        "people_routed": pairs.total or None,
        "people_by_mode": {},
        "population": None,
        "link": None,
        "ambiguous_share": round(float(length_m @ to_work["ambiguous"].to_numpy(float) / (length_m.sum() or 1)), 3),
        "hidden": {
            **{FLOW_FILES[trip].removesuffix(".geojson"): table.attrs["hidden"] for trip, table in flows.items()},
            "matrix": matrix.attrs["hidden"],
            **zones.attrs["hidden"],
        },
        "options": asdict(recovery.options),
        "roads": {"segments": len(recovery.roads), **recovery.roads.report},
    }


def _period(recovery: Recovery | Results) -> str | None:
    ledger, options = recovery.ledgers.get("records"), recovery.options
    if not (ledger and ledger.first_time and ledger.last_time):
        return None
    first, last = (time[: len("2024-03-04")] for time in (ledger.first_time, ledger.last_time))
    return f"{max(first, options.start or first)} to {min(last, options.end or last)}"


def _not_routed(status: "pd.Series[Any]", min_people: int) -> dict[str, Any]:
    counts = status[status != "ok"].astype(str).value_counts().sort_index()
    (shown,) = split(published([counts.sum()], min_people), [counts.to_numpy()], min_people)
    return {"people_not_routed": published_total(counts.sum(), min_people), "not_routed": _shown(counts.index, shown)}


def _shown(names: Any, counts: Any) -> dict[str, int]:
    """Largest first, without the hidden ones."""
    return {name: int(count) for name, count in sorted(zip(names, counts, strict=True), key=lambda it: -it[1]) if count}
