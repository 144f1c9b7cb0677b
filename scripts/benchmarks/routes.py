"""Route accuracy: on cases with known routes, on other networks, against the amount of data, and by confidence.

    python scripts/benchmarks/routes.py [--data DIR] [--only cases|networks|amount|calibration]

DIR holds `commute/CASE/{records.csv.gz,towers.csv,truth.geojson}` and `roads/`. Without it, only `amount` and
`calibration` run, in the simulated city.
"""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import geopandas as gpd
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


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def share(value):
    return f"{value:.2f}".removeprefix("0")


def compare(name, records, towers, roads, truth, checks):
    means = []
    for method in METHODS:
        recovery, people = scored(records, towers, roads, truth, method)
        means.append(people["f1"].mean())
    if (routed := (people["status"] == "ok").mean()) < 0.95:
        name += f" ({routed:.0%} get a route)"
    row(name, len(people), *map(share, means), share(people["f1"].sem()))
    if "mode" in truth and truth["mode"].nunique() > 1:
        true = people["user_id"].map(truth.set_index("user_id")["mode"])
        macro = f1_score(true, people["mode"].fillna(""), labels=true.unique(), average="macro")
        print(f"\nmacro-F1 of the mode {macro:.3f}; route F1", people["f1"].groupby(true).mean().round(3).to_dict())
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
    routes, segments = (pd.concat(frames) for frames in zip(*checks, strict=True))
    heading("Confidence", "Routes", "Their mean F1", "Segments", "Share near the true route")
    for low, high in pairwise([0, 0.4, 0.55, 0.7, 0.85, 1]):
        f1 = routes["f1"][routes["confidence"].between(low, high, "right")]
        near = segments["near"][segments["confidence"].between(low, high, "right")]
        row(f"{share(low)} to {share(high)}", len(f1), share(f1.mean()), f"{len(near):,}", share(near.mean()))
    print(f"\nConfidence and F1 correlate at {share(routes['confidence'].corr(routes['f1']))} over routes.")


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
    """F1 by the amount of data in the simulated city, with the paper's method in brackets."""
    roads = read_roads(simulate_city())
    heading("Records an hour", "1 day", "1 week", "4 weeks")
    for rate in (0.5, 2, 8):
        made, cells = simulate_commuters(roads, replace(USUAL, records_per_hour=rate)), []
        day = (made.records["timestamp"] - made.records["timestamp"].min().floor("D")).dt.days
        for days in (1, 7, 28):
            ours, paper = (
                scored(made.records[day < days], made.towers, roads, made.truth, method)[1]["f1"].mean()
                for method in ("likelihood", "paper")
            )
            cells.append(f"{share(ours)} ({share(paper)})")
        row(rate, *cells)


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
    pairs = [("confidence", "f1"), ("confidence_home", "f1_home"), ("mode_probability", "mode_right")]
    titles = "Confidence, F1 to work", "The same, home", "Mode's probability, share right"
    heading("", *titles, "Duration over the true one", "Durations, departures within two standard errors")
    for key, label in (("records_a_day", "{} records a day"), ("mode", "Inferred `{}`")):
        for value, group in table.groupby(key):
            means = group.drop(columns="mode").mean()
            cells = [f"{share(means[claimed])}, {share(means[found])}" for claimed, found in pairs]
            within = f"{means['duration_in_2sd']:.0%}, {means['departure_in_2sd']:.0%}"
            row(label.format(value), *cells, f"{group['duration_ratio'].median():.2f}", within)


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
            heading("Case", "People", *(f"`{method}`" for method in METHODS), "Its standard error")
            part(arguments.data, checks := [])
            by_confidence(checks)
    for part in (amount, calibration):
        if arguments.only in (None, part.__name__):
            part()


if __name__ == "__main__":
    main()
