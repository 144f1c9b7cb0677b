"""Time and memory of every `commute` command and function, for 200, 7,000 and 70,000 simulated people.

    python scripts/benchmarks/sizes_commute.py [--sizes small large tenfold] [--only PATTERN] [--keep DIR]

200 people in the simulated city are copied under new ids, into one Parquet file a day. Everything runs on one core,
with the searches already compiled. A command's time includes its start; a function's does not. The peer for writing
routes is GeoPandas. `roads.py` times `read_roads`, and `routes_speed.py` the methods beside fastmm.
"""

from timing import Call, time_sizes

PEOPLE = 200
COPIES = {"small": 1, "large": 35, "tenfold": 350}
INPUTS = "records --towers towers.csv --roads roads.gpkg --jobs 1"
LOADED = """
import commute, geopandas, pathlib, tempfile
from commute import count_flows, count_zones, load_results, recover_routes, save_results, score_routes
from hierembed.io.geojson import write_geojson
scratch = tempfile.TemporaryDirectory()
out = pathlib.Path(scratch.name)
"""
RECOVERED = LOADED + "recovery = load_results('results').recovery\n"
DRAWN = RECOVERED + "routes = recovery.to_frame()"
JOBS = (
    f"commute check {INPUTS}",
    f"commute recover {INPUTS} -o results",
    "commute evaluate results --truth truth.parquet",
    "commute plot results --user 0-7 -o person.png",
    "commute plot results -o flows.png",
    "commute publish results -o published --min-people 20",
    "commute publish results -o trips --mode motor --population population.parquet",
    "commute validate results --counts counts.csv",
    "commute link results --road 285 -o link",
    "commute diff results results -o change",
    "commute suggest results --home 134.98,31.0 --work 135.02,31.0",
    Call("recover_routes('records', 'towers.csv', 'roads.gpkg', method='shortest', jobs=1)", LOADED),
    Call("load_results('results').recovery", LOADED),
    Call("count_flows(recovery)", RECOVERED),
    Call("count_zones(recovery)", RECOVERED),
    Call("save_results(recovery, out)", RECOVERED),
    Call("recovery.to_frame()", RECOVERED),
    Call("score_routes('truth.parquet', routes)", DRAWN),
    Call("write_geojson([routes], out / 'ours.geojson', True)", DRAWN),
    Call("routes.to_file(out / 'geopandas.geojson', COORDINATE_PRECISION=7)", DRAWN),
)


def prepare(folder, size):
    import geopandas
    import numpy as np
    import pandas as pd

    import commute

    city, copies = commute.simulate_city(), COPIES[size]
    made = commute.simulate_commuters(city, commute.SimulationOptions(people=PEOPLE))
    for method in ("likelihood", "paper"):  # so that compiling is not timed
        recovery = commute.recover_routes(made.records[:30_000], made.towers, city, method=method)
        commute.score_routes(made.truth, recovery.to_frame())
    names = [f"{copy}-{person}" for copy in range(copies) for person in range(PEOPLE)]
    city.to_file(folder / "roads.gpkg")
    everywhere = city.dissolve().envelope
    geopandas.GeoDataFrame({"residents": [10**6]}, geometry=everywhere).to_parquet(folder / "population.parquet")
    city[["osm_id"]].assign(count=1000).to_csv(folder / "counts.csv", index=False)
    made.towers.to_csv(folder / "towers.csv", index=False)
    pd.concat([made.truth] * copies).assign(user_id=names).to_parquet(folder / "truth.parquet", index=False)
    (folder / "records").mkdir()
    records = made.records.assign(user_id=pd.factorize(made.records["user_id"])[0]).sort_values("timestamp")
    for day, rows in records.groupby(records["timestamp"].dt.date):
        rows = rows.iloc[np.repeat(np.arange(len(rows)), copies)]
        users = pd.Categorical.from_codes(rows["user_id"] + PEOPLE * (np.arange(len(rows)) % copies), names)
        rows.assign(user_id=users).to_parquet(folder / f"records/{day}.parquet", index=False)
    return f"{len(names):,} simulated people, {copies * len(records):,} records"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
