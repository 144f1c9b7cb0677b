"""Time the commands and functions that look at finished runs, on simulated runs of three sizes.

python scripts/benchmarks/sizes_explore.py [--sizes small large tenfold] [--only REGEX] [--keep DIR]
"""

import json

import numpy as np
import pandas as pd
from scipy import sparse
from timing import Call, time_sizes

from hierembed.places import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.land_classes import LandUse
from hierembed.places.schemes import Mesh
from hierembed.places.vocabulary import Vocabulary

LON, LAT, WIDTH = 133.0, 35.0, 64
PLACES = {"small": 3_000, "large": 312_112, "tenfold": 3_121_120}
RUNS = {"small": 10, "large": 150, "tenfold": 1_500}
PEOPLE = {"small": 400, "large": 20_000, "tenfold": 200_000}

IMPORTED = "import hierembed as h; [getattr(h, name) for name in h.__all__ if name != 'PlaceEmbedder']"
LOADED = f"{IMPORTED}; atlas = h.Atlas.load('run')"
JOBS = (
    f"hierembed similar run --lon {LON} --lat {LAT}",
    "hierembed landuse run labels.csv",
    "hierembed report run",
    *(f"hierembed export run -o places.{suffix}" for suffix in ("parquet", "csv", "gpkg", "geojson")),
    "hierembed export run -o every.parquet --min-visitors 1",
    "hierembed compare sweep",
    Call("h.Atlas.load('run')", IMPORTED),
    Call(f"h.similar_places(atlas, {LON}, {LAT})", LOADED),
    Call("h.export_places(atlas)", LOADED),
    Call("h.write_report('run')", IMPORTED),
    Call("h.save_study(h.study_land_use(atlas, 'labels.csv'), 'study')", LOADED),
    Call("h.compare_runs('sweep')", IMPORTED),
    Call(f"h.simulate_city({LON}, {LAT}, people)", f"{IMPORTED}; people = int(open('people.txt').read())"),
)


def make_run(folder, places):
    """A third of a square's cells, with long-tailed visits and embeddings that hint at a class of each 500 m cell."""
    rng = np.random.default_rng(0)
    side = int((3 * places) ** 0.5)
    cells = np.column_stack(np.divmod(rng.choice(side**2, places, replace=False), side)) - side // 2
    lon, lat = mesh.centres(cells + mesh.cells_at([LON], [LAT]))
    vocabulary = Vocabulary.of(Mesh(), Mesh().locate(pd.DataFrame({"lon": lon, "lat": lat})).places)
    area, keys = pd.factorize(mesh.keys_of(mesh.cells_at(vocabulary.places.lon, vocabulary.places.lat, 500)))
    use = rng.integers(0, len(LandUse), len(keys))
    vectors = rng.standard_normal((places, WIDTH), np.float32)
    vectors += 0.3 * rng.standard_normal((len(LandUse), WIDTH), np.float32)[use[area]]
    place = np.repeat(np.arange(places), np.minimum(rng.zipf(1.8, places), 300))
    hours, visitors = (
        sparse.csr_array((np.ones(len(place), np.int32), (place, rng.integers(0, width, len(place)))), (places, width))
        for width in (HOURS_PER_WEEK, places // 4)
    )
    write_metrics(folder / "run", "noise", 0, places)
    Atlas(vocabulary, vectors, hours, visitors, simulated=True).save(folder / "run")
    labels = {"mesh_code": mesh.ids_of(mesh.cells_of(keys), 500), "label": np.array(list(LandUse))[use]}
    pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)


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
    (folder / "people.txt").write_text(str(PEOPLE[size]))
    return f"{PLACES[size]:,} simulated places, {RUNS[size]:,} runs to compare, {PEOPLE[size]:,} people to simulate"


if __name__ == "__main__":
    time_sizes(__doc__, prepare, JOBS)
