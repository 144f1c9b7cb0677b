"""Route accuracy: on cases with known routes, on other networks, against the amount of data, and by confidence.

    python scripts/benchmarks/routes.py [--data DIR] [--only cases|networks|amount|calibration]

DIR holds `commute/CASE/{records.csv.gz,towers.csv,truth.geojson}` and `roads/`. Without it, only `amount` and
`calibration` run, in the simulated city.
"""

import time
from dataclasses import replace
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from sklearn.metrics import f1_score
from timing import parser_of

from commute.analysis.scoring import score_routes
from commute.recovery.run import recover_routes
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from commute.simulation.metro import simulate_metro
from commute.simulation.radio import RadioOptions

CASES = {
    "hangzhou_simulated": "hangzhou/roads.shp",
    "hangzhou_drive": "hangzhou/roads.shp",
    "porto_alegre_simulated": "porto_alegre.osm.pbf",
    "porto_alegre_sectors": "porto_alegre.osm.pbf",
    "hangzhou_modes": "hangzhou/roads.shp",
}
USUAL = SimulationOptions(people=100, seed=100)
NETWORKS = {
    "beijing.geojson": ("a fifth of towers unlisted", replace(USUAL, radio=RadioOptions(500, unlisted_share=0.2))),
    "campo_grande.osm.gz": ("few towers and records", replace(USUAL, records_per_hour=1.5, radio=RadioOptions(900))),
    "stockholm.gpkg": ("6 records an hour", replace(USUAL, records_per_hour=6, radio=RadioOptions(400))),
    "shenzhen.graphml": ("uneven towers, half detour", replace(USUAL, detour_share=0.5, radio=RadioOptions(250, 0.2))),
    "hangzhou_centre_gcj02.geojson": ("no road classes", USUAL),
}
METHODS = ("shortest", "paper", "likelihood")


def scored(records, towers, roads, truth, method):
    recovery = recover_routes(records, towers, roads, method=method, jobs=1)
    people = score_routes(truth, recovery.to_frame()).merge(recovery.people, on="user_id")
    return recovery, people


def compare(name, records, towers, roads, truth, checks):
    line = f"{name:58}"
    for method in METHODS:
        started = time.process_time()
        recovery, people = scored(records, towers, roads, truth, method)
        each_ms = (time.process_time() - started) / len(people) * 1e3
        line += f"  {method} {people['f1'].mean():.3f} ({each_ms:.0f} ms)"
    print(f"{line}  ± {people['f1'].sem():.3f}, {(people['status'] == 'ok').mean():.0%} routed", flush=True)
    if "mode" in truth and truth["mode"].nunique() > 1:
        true = people["user_id"].map(truth.set_index("user_id")["mode"])
        macro = f1_score(true, people["mode"].fillna(""), labels=true.unique(), average="macro")
        print(f"  macro-F1 of the mode {macro:.3f}; route F1", people["f1"].groupby(true).mean().round(3).to_dict())
    checks.append((people[["confidence", "f1"]].dropna(), segment_hits(recovery, truth)))


def segment_hits(recovery, truth):
    """For each edge of the routes to work: its confidence, and whether its middle is within 50 m of the true route."""
    roads = recovery.roads
    edges = recovery.route_edges.join(recovery.routes[["person", "kind"]], on="route").query("kind == 'to_work'")
    lines = truth.set_index("user_id").geometry.reindex(recovery.people["user_id"]).to_numpy()
    lines = shapely.transform(lines, lambda lonlat: roads.to_metres(*lonlat.T))
    segments = roads.segment_lines(roads.edges.segment[edges["edge"]])
    middles = shapely.line_interpolate_point(segments, 0.5, normalized=True)
    return edges[["confidence"]].assign(near=shapely.dwithin(lines[edges["person"]], middles, 50))


def by_confidence(checks):
    for frames, outcome in zip(zip(*checks, strict=True), ("f1", "near"), strict=True):
        frame = pd.concat(frames)
        bands = frame.groupby(pd.cut(frame["confidence"], [0, 0.4, 0.55, 0.7, 0.85, 1]), observed=True)
        print(bands.mean().assign(count=bands.size()).round(2))
        print(f"correlation {np.corrcoef(frame['confidence'], frame[outcome])[0, 1]:.2f}\n")


def cases(data, checks):
    for case, network in CASES.items():
        folder = data / "commute" / case
        roads = read_roads(data / "roads" / network, transit=next(folder.glob("transit.zip"), None))
        truth = gpd.read_file(folder / "truth.geojson")
        compare(case, folder / "records.csv.gz", folder / "towers.csv", roads, truth, checks)


def networks(data, checks):
    for network, (what, options) in NETWORKS.items():
        roads = read_roads(data / "roads" / network)
        made = simulate_commuters(roads, options)
        compare(f"simulated on {network.split('.')[0]}: {what}", made.records, made.towers, roads, made.truth, checks)


def amount():
    roads = read_roads(simulate_city())
    print("simulated city: F1 of likelihood (paper) over 1, 7 and 28 days")
    for rate in (0.5, 2, 8):
        made, line = simulate_commuters(roads, replace(USUAL, records_per_hour=rate)), f"{rate:4} records an hour"
        day = (made.records["timestamp"] - made.records["timestamp"].min().floor("D")).dt.days
        for days in (1, 7, 28):
            ours, paper = (
                scored(made.records[day < days], made.towers, roads, made.truth, method)[1]["f1"].mean()
                for method in ("likelihood", "paper")
            )
            line += f"  {ours:.2f} ({paper:.2f})"
        print(line, flush=True)


def calibration():
    """Confidence beside F1, and the times' errors, by record rate and inferred mode."""
    roads, rows = read_roads(simulate_city()), []
    roads = read_roads(roads, transit=simulate_metro(roads))
    modes = {"motor": 0.4, "rail": 0.2, "cycle": 0.2, "walk": 0.2}
    for daily in (5, 24, 100):
        made = simulate_commuters(roads, replace(USUAL, people=200, records_per_hour=daily / 24, modes=modes))
        recovery, people = scored(made.records, made.towers, roads, made.truth, "likelihood")
        home = recovery.to_frame("to_home")
        home = home.merge(score_routes(made.truth_home, home)).set_index("user_id")
        people, true = people.set_index("user_id").query("status == 'ok'"), made.truth.set_index("user_id")
        true = true.loc[people.index]
        late_min = ((people["departure_h"] - true["departure_h"] + 12) % 24 - 12) * 60
        columns = {
            "f1_home": home["f1"],
            "confidence_home": home["confidence"],
            "mode_right": people["mode"] == true["mode"],
            "duration_ratio": people["duration_min"] / true["duration_min"],
            "duration_in_2sd": (people["duration_min"] - true["duration_min"]).abs() < 2 * people["duration_sd_min"],
            "departure_in_2sd": late_min.abs() < 2 * people["departure_sd_min"],
        }
        rows.append(people[["mode", "mode_probability", "confidence", "f1"]].assign(records_a_day=daily, **columns))
    table = pd.concat(rows)
    for key, other in (("records_a_day", "mode"), ("mode", "records_a_day")):
        groups = table.drop(columns=other).groupby(key)
        print(groups.mean().assign(duration_ratio=groups["duration_ratio"].median()).round(2).to_string())


def main():
    parser = parser_of(__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--only", choices=["cases", "networks", "amount", "calibration"])
    arguments = parser.parse_args()
    for part in (cases, networks):
        if arguments.only in (None, part.__name__):
            if arguments.data is None:
                print(f"{part.__name__}: skipped, as no --data was given")
                continue
            part(arguments.data, checks := [])
            by_confidence(checks)
    for part in (amount, calibration):
        if arguments.only in (None, part.__name__):
            part()


if __name__ == "__main__":
    main()
