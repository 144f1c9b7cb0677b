"""The files that may be passed on: flows, the zone matrix, the map and `run.json`."""

from dataclasses import asdict
from importlib import metadata
from pathlib import Path

from commute.features import FeatureSource
from commute.options import PublishOptions
from commute.results.flows import count_flows
from commute.results.folder import FLOW_FILES, FORMAT_VERSION, Results
from commute.results.page import flow_page
from commute.results.privacy import ROUND_TO, published_total
from commute.results.zones import count_zones
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import write_json, write_table


def write_aggregates(results: Results, folder: Path, options: PublishOptions, zones: FeatureSource | None) -> None:
    """Nothing written here names a person, a tower, a date or an input file."""
    flows = {trip: count_flows(results, trip, options.min_people) for trip in FLOW_FILES}
    matrix, totals = count_zones(results, zones, options.min_people, options.zone_size_m)
    run = {
        "format_version": FORMAT_VERSION,
        "software_version": metadata.version("hierembed"),
        "method": results.options.method,
        **asdict(options),
        "zone_size_m": options.zone_size_m if zones is None else None,
        "rounded_to": ROUND_TO,
        "people_routed": published_total(int((results.people["status"] == "ok").sum()), options.min_people),
        "hidden": {
            "flows": flows["to_work"].attrs["hidden"],
            "flows_home": flows["to_home"].attrs["hidden"],
            "matrix": matrix.attrs["hidden"],
            **totals.attrs["hidden"],
        },
        "options": asdict(results.options),
        "roads": {"segments": len(results.roads), **results.roads.report},
    }
    for trip, name in FLOW_FILES.items():
        write_geojson([flows[trip]], folder / name, options.simulated)
    write_geojson([totals], folder / "zones.geojson", options.simulated)
    write_table(matrix, folder / "matrix.csv")
    (folder / "map.html").write_text(flow_page(results.roads, flows, matrix, totals, run), encoding="utf-8")
    write_json(run, folder / "run.json")
