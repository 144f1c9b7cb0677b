"""Time and memory of every `commute` command and function, for 300, 1,000 and 10,000 simulated people.

    python scripts/benchmarks/sizes_commute.py [--sizes small large tenfold] [--only PATTERN] [--keep DIR]

100 drivers and rail riders in the simulated city are copied under new ids, into one Parquet file a day. The tenfold
input has ten copies of the whole city side by side, so that roads, railways, towers, zones and counting sites grow too.
`check` and `recover` use two cores, and the searches are already compiled. A command's time includes its start; a
function's does not. `example` is the same at every size. The peer for writing routes is GeoPandas.
`roads.py` times the readers of roads and railways, and `routes_speed.py` the methods beside fastmm.
"""

from timing import Call, time_sizes

PEOPLE = 100
CITIES_AND_COPIES = {"small": (1, 3), "large": (1, 10), "tenfold": (10, 10)}
CITY_SPACING_DEGREES = 0.2
POPULATION_CELL_M = 500
INPUTS = "records --towers towers.csv --roads roads.gpkg --transit metro.gpkg --jobs 2"
LOADED = """
import geopandas, pathlib, tempfile
from commute import count_flows, count_zones, diff_results, load_results, publish, recover_routes, save_results
from commute import score_routes, select_link, suggest_routes, validate, write_example
from hierembed.io.geojson import write_geojson
scratch = tempfile.TemporaryDirectory()
out = pathlib.Path(scratch.name)
"""
RECOVERED = LOADED + "recovery = load_results('results').recovery\n"
DRAWN = RECOVERED + "routes = recovery.to_frame()"
JOBS = (
    f"commute check {INPUTS}",
    f"commute recover {INPUTS} -o results",
    "commute evaluate results --truth truth.parquet --curve-people 5",
    "commute plot results --user 0-7 -o person.png",
    "commute plot results -o flows.png",
    "commute publish results -o published --min-people 20",
    "commute publish results -o trips --mode motor --population population.parquet",
    "commute validate results --counts counts.csv -o validation",
    "commute link results --road 'Ring Road' -o link",
    "commute diff results published -o change",
    "commute suggest results --home 134.98,31.0 --work 135.02,31.0",
    "commute example -o example",
    Call("recover_routes('records', 'towers.csv', 'roads.gpkg', method='shortest', jobs=1)", LOADED),
    Call("publish('results', out, mode='motor', population='population.parquet')", LOADED),
    Call("validate('results', 'counts.csv')", LOADED),
    Call("select_link('results', 'Ring Road')", LOADED),
    Call("diff_results('results', 'published')", LOADED),
    Call("suggest_routes('results', (134.98, 31.0), (135.02, 31.0))", LOADED),
    Call("load_results('results').recovery", LOADED),
    Call("count_flows(recovery)", RECOVERED),
    Call("count_zones(recovery)", RECOVERED),
    Call("save_results(recovery, out)", RECOVERED),
    Call("score_routes('truth.parquet', routes)", DRAWN),
    Call("write_geojson([routes], out / 'ours.geojson', True)", DRAWN),
    Call("routes.to_file(out / 'geopandas.geojson', COORDINATE_PRECISION=7)", DRAWN),
)


def prepare(folder, size):
    import numpy as np
    import pandas as pd

    import commute
    from commute.results.zones import in_cells

    city, (cities, copies) = commute.simulate_city(), CITIES_AND_COPIES[size]
    roads = commute.read_roads(city)
    roads = commute.read_roads(roads, transit=commute.simulate_metro(roads, lines=2))
    made = commute.simulate_commuters(roads, commute.SimulationOptions(people=PEOPLE, modes={"motor": 4, "rail": 1}))
    for method in ("likelihood", "paper"):  # so that compiling is not timed
        recovery = commute.recover_routes(made.records[:30_000], made.towers, roads, method=method, jobs=1)
        commute.score_routes(made.truth, recovery.to_frame())

    def in_every_city(frame, times=1):
        shifts = np.arange(cities).repeat(times) * CITY_SPACING_DEGREES
        return pd.concat([frame.set_geometry(frame.translate(shift)) for shift in shifts], ignore_index=True)

    streets = in_every_city(city)
    streets.assign(osm_id=streets.index).to_file(folder / "roads.gpkg")
    in_every_city(roads.transit.to_frame()).to_file(folder / "metro.gpkg")
    cells = in_cells(streets.get_coordinates().to_numpy(), POPULATION_CELL_M)[1]
    cells.assign(residents=2000).to_parquet(folder / "population.parquet")
    write_counts(folder / "counts.csv", streets)
    names = [f"{copy}-{person}" for copy in range(cities * copies) for person in range(PEOPLE)]
    in_every_city(made.truth, copies).assign(user_id=names).to_parquet(folder / "truth.parquet", index=False)
    towers = [
        made.towers.assign(lac=made.towers["lac"] + 1000 * at, lon=made.towers["lon"] + at * CITY_SPACING_DEGREES)
        for at in range(cities)
    ]
    pd.concat(towers).to_csv(folder / "towers.csv", index=False)
    (folder / "records").mkdir()
    records = made.records.assign(user_id=pd.factorize(made.records["user_id"])[0]).sort_values("timestamp")
    for day, rows in records.groupby(records["timestamp"].dt.date):
        row, copy = np.divmod(np.arange(len(rows) * cities * copies), cities * copies)
        rows = rows.iloc[row]
        users = pd.Categorical.from_codes(rows["user_id"] + PEOPLE * copy, names)
        rows = rows.assign(user_id=users, lac=rows["lac"] + 1000 * (copy // copies))
        rows.to_parquet(folder / f"records/{day}.parquet", index=False)
    segments = cities * len(roads)
    return f"{len(names):,} simulated people, {cities * copies * len(records):,} records, {segments:,} segments"


def write_counts(path, streets):
    """A site on every street, known by its position or only by its road, counted for a day and for eight hours."""
    import pandas as pd

    middles = streets.to_crs(3857).interpolate(0.5, normalized=True).to_crs(4326)
    by_position = streets.index % 2 == 0
    sites = pd.DataFrame({"road": streets.index, "lon": middles.x.where(by_position), "lat": middles.y, "count": 100})
    sites.merge(pd.DataFrame({"hour": [None, *range(6, 10), *range(16, 20)]}), how="cross").to_csv(path, index=False)


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
