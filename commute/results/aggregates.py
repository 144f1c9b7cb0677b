"""The files that may be passed on: flows, the zone matrix, the map and `run.json`."""

from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from commute.features import FeatureSource
from commute.options import PublishOptions
from commute.recovery.tables import Recovery
from commute.results.flows import count_flows
from commute.results.geojson import write_geojson
from commute.results.page import flow_page
from commute.results.privacy import ROUND_TO, published_total
from commute.results.zones import count_zones
from commute.roads.store import save_roads
from hierembed.io.outputs import write_json, write_table

FORMAT_VERSION = 1
FLOW_FILES = {"to_work": "flows.geojson", "to_home": "flows_home.geojson"}


def write_aggregates(recovery: Recovery, folder: Path, options: PublishOptions, zones: FeatureSource | None) -> None:
    """Nothing written here names a person, a tower, a date or an input file."""
    flows = {trip: count_flows(recovery, trip, options.min_people) for trip in FLOW_FILES}
    matrix, totals = count_zones(recovery, zones, options.min_people, options.zone_size_m)
    run = {
        "format_version": FORMAT_VERSION,
        "software_version": metadata.version("hierembed"),
        "method": recovery.options.method,
        **asdict(options),
        "zone_size_m": options.zone_size_m if zones is None else None,
        "rounded_to": ROUND_TO,
        "people_routed": published_total(int((recovery.people["status"] == "ok").sum()), options.min_people),
        "hidden": {
            "flows": flows["to_work"].attrs["hidden"],
            "flows_home": flows["to_home"].attrs["hidden"],
            "matrix": matrix.attrs["hidden"],
            **totals.attrs["hidden"],
        },
        "options": asdict(recovery.options),
        "roads": {"segments": len(recovery.roads), **recovery.roads.report},
    }
    for trip, name in FLOW_FILES.items():
        write_geojson([flows[trip]], folder / name, options.simulated)
    write_geojson([totals], folder / "zones.geojson", options.simulated)
    save_roads(recovery.roads, folder / "roads.npz")
    write_table(matrix, folder / "matrix.csv")
    (folder / "map.html").write_text(flow_page(recovery.roads, flows, matrix, totals, run), encoding="utf-8")
    write_json(run, folder / "run.json")
