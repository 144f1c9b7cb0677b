"""Time the commands and functions that look at finished runs, on simulated runs of three sizes.

python scripts/benchmarks/sizes_explore.py [--sizes small large tenfold] [--only REGEX] [--keep DIR]
"""

import json

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from timing import Call, time_sizes

import hierembed
from hierembed.places import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.land_classes import LandUse
from hierembed.places.schemes import Mesh
from hierembed.places.vocabulary import Vocabulary

LON, LAT, WIDTH = 133.0, 35.0, 64
PLACES = {"small": 3_000, "large": 50_000, "tenfold": 500_000}
RUNS = {"small": 10, "large": 150, "tenfold": 1_500}
PEOPLE = {"small": 100, "large": 500, "tenfold": 5_000}  # whose test visits another tool has guessed
GUESSES = 10  # for each of those visits
AREA_M = 500  # the side of a labelled cell, and the length of a road

IMPORTED = "import hierembed as h; h.similar_places, h.write_report, h.save_study, h.export_places, h.compare_runs"
LOADED = f"{IMPORTED}; atlas = h.Atlas.load('run')"
TRAINED = "import hierembed as h; embedder = h.PlaceEmbedder.load('trained')"
JOBS = (
    f"hierembed similar run --lon {LON} --lat {LAT}",
    f"hierembed similar run --lon {LON} --lat {LAT} --in run",
    "hierembed report run",
    "hierembed report run --base roads.gpkg",
    "hierembed landuse run labels.csv -o by_mesh",
    "hierembed landuse run labels.gpkg -o by_polygon",
    *(f"hierembed export run -o places.{suffix}" for suffix in ("parquet", "csv", "gpkg", "geojson")),
    "hierembed export run -o every.parquet --min-visitors 1",
    "hierembed compare sweep",
    "hierembed compare trained --visits visits.parquet --predictions guesses.csv",
    Call("h.Atlas.load('run')", IMPORTED),
    Call(f"h.similar_places(atlas, {LON}, {LAT})", LOADED),
    Call(f"h.similar_places(atlas, {LON}, {LAT}, among=other)", f"{LOADED}; other = h.Atlas.load('run')"),
    Call("h.write_report('run', base='roads.gpkg')", IMPORTED),
    Call("h.save_study(h.study_land_use(atlas, 'labels.csv'), 'study')", LOADED),
    Call("h.export_places(atlas)", LOADED),
    Call("h.compare_runs('sweep')", IMPORTED),
    Call("embedder.evaluate('visits.parquet', as_trained=True, beside={'tool': 'guesses.csv'})", TRAINED),
)


def make_run(folder, places):
    """A third of a square's cells, with long-tailed visits and embeddings that hint at a class of each 500 m cell."""
    rng = np.random.default_rng(0)
    side = int((3 * places) ** 0.5)
    cells = np.column_stack(np.divmod(rng.choice(side**2, places, replace=False), side)) - side // 2
    lon, lat = mesh.centres(cells + mesh.cells_at([LON], [LAT]))
    vocabulary = Vocabulary.of(Mesh(), Mesh().locate(pd.DataFrame({"lon": lon, "lat": lat})).places)
    area, keys = pd.factorize(mesh.keys_of(mesh.cells_at(vocabulary.places.lon, vocabulary.places.lat, AREA_M)))
    use = rng.integers(0, len(LandUse), len(keys))
    vectors = rng.standard_normal((places, WIDTH), np.float32)
    vectors += 0.3 * rng.standard_normal((len(LandUse), WIDTH), np.float32)[use[area]]
    place = np.repeat(np.arange(places), np.minimum(rng.zipf(1.8, places), 300))
    hours, visitors = (
        sparse.csr_array((np.ones(len(place), np.int32), (place, rng.integers(0, width, len(place)))), (places, width))
        for width in (HOURS_PER_WEEK, places // 4)
    )
    write_metrics(folder / "run", "noise", 0, places)
    Atlas(vocabulary, vectors, hours, visitors, simulated=True, space="noise").save(folder / "run")
    write_maps(folder, mesh.cells_of(keys), np.array(list(LandUse))[use])


def write_maps(folder, cells, labels):
    """The cells' labels by mesh code and as polygons, and a named road along the south side of each cell."""
    pd.DataFrame({"mesh_code": mesh.ids_of(cells, AREA_M), "label": labels}).to_csv(folder / "labels.csv", index=False)
    west, south, east, north = mesh.bounds(cells, AREA_M).T
    polygons = shapely.box(west, south, east, north)
    gpd.GeoDataFrame({"label": labels}, geometry=polygons, crs=4326).to_file(folder / "labels.gpkg")
    lines = shapely.linestrings(np.column_stack([west, east]), np.column_stack([south, south]))
    roads = {"name": [f"Street {row}" for row in cells[:, 0]], "class": np.where(cells[:, 0] % 5, "minor", "primary")}
    gpd.GeoDataFrame(roads, geometry=lines, crs=4326).to_file(folder / "roads.gpkg")


def make_guesses(folder, people):
    """A barely trained model, and another tool's guesses at its test visits: other people's places, by chance."""
    visits = hierembed.simulate_city(LON, LAT, people).visits
    visits.to_parquet(folder / "visits.parquet")
    embedder = hierembed.PlaceEmbedder(profile=False, trainer={"max_steps": 1}).fit(visits, simulated=True)
    embedder.save(folder / "trained")
    targets = embedder.score_visits(visits, as_trained=True)
    places = [targets[["lon", "lat"]].sample(frac=1, random_state=rank).to_numpy() for rank in range(GUESSES)]
    asked = targets[["user_id", "timestamp"]]
    guesses = [asked.assign(rank=rank, lon=at[:, 0], lat=at[:, 1]) for rank, at in enumerate(places, start=1)]
    pd.concat(guesses).to_csv(folder / "guesses.csv", index=False)
    return GUESSES * len(targets)


def write_metrics(run, method, seed, places):
    data = {"people": 1, "train_sequences": 1, "train_targets": 1, "places": places, "regions": {}}
    metrics = {"method": method, "city": "square", "seed": seed, "simulated": True, "evaluated_on": "test"}
    metrics |= {"test_loss": 1 + seed / 100, "targets": 1, "unknown_target_share": 0, "best_epoch": None}
    metrics |= {"data": data, "baselines": {"counting": {"acc_at_1": 0}}, "by_visits": [], "curves": []}
    (run / ".hydra").mkdir(parents=True)
    (run / ".hydra/overrides.yaml").write_text(f"- method={method}\n- seed={seed}\n")
    (run / "metrics.json").write_text(json.dumps(metrics))


def prepare(folder, size):
    make_run(folder, PLACES[size])
    for number in range(RUNS[size]):
        write_metrics(folder / "sweep" / str(number), f"method{number // 10}", number % 10, PLACES[size])
    guesses = make_guesses(folder, PEOPLE[size])
    return f"{PLACES[size]:,} simulated places, {RUNS[size]:,} runs to compare, {guesses:,} guesses by another tool"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
