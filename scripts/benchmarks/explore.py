"""Time the land-use classifier, the exports and the report's page on a simulated run, each beside its peers.

    python scripts/benchmarks/explore.py [--places 312112]

Every place is exported. Each Python call is timed in a process of its own, without start-up or reading; the
`report` command includes both. The peers need scikit-learn and pydeck.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from sizes_explore import make_run
from timing import Call, apart, parser_of, time_job

PLACES = 312_112  # as many as in the paper's data for Fukuoka
ATLAS = "import hierembed as h, numpy as np, pandas as pd; atlas = h.Atlas.load('run')"
LABELLED = f"""{ATLAS}
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from hierembed.land_use.probe import fit_probe
from hierembed.land_use.study import labels_of
found = labels_of(atlas.vocabulary.scheme, atlas.vocabulary.places, 'labels.csv', h.LandUseOptions()).found
x, y = atlas.vectors, pd.factorize(found.label)[0]
test, val, train = np.split(np.random.default_rng(0).permutation(len(y)), np.array([1, 2]) * len(y) // 10)
def score(guess): print(f'accuracy={{np.mean(guess == y[test]):.3f}}')
def fit(model): score(model.fit(x[train], y[train]).predict(x[test]))
"""
EXPORTED = f"""{ATLAS}
import pyogrio
from hierembed.io.outputs import write_table
cells = h.export_places(atlas, options=h.ExportOptions(min_visitors=1)).drop(columns='embedding')
places = cells.join(pd.DataFrame(atlas.vectors).add_prefix('e'))
"""
CONTESTS = {  # for each step, ours and then its peers
    "Fitting one land-use classifier": {
        "": Call("score(fit_probe(x, y, train, val).predict(x[test])[0])", LABELLED),
        "scikit-learn's `LogisticRegression`": Call("fit(LogisticRegression())", LABELLED),
        "its `MLPClassifier` with no hidden layer": Call(
            "fit(MLPClassifier((), max_iter=200, early_stopping=True, random_state=0))", LABELLED
        ),
    },
    "Writing CSV": {
        "": Call("write_table(places, 'a.csv')", EXPORTED),
        "GeoPandas": Call("places.to_csv('b.csv')", EXPORTED),
    },
    **{
        f"Writing {name}": {
            "": Call(f"write_table(places, 'a.{suffix}')", EXPORTED),
            "GeoPandas": Call(f"places.to_file('b.{suffix}')", EXPORTED),
            "with `use_arrow`": Call(f"places.to_file('c.{suffix}', use_arrow=True)", EXPORTED),
        }
        for name, suffix in (("GeoJSON", "geojson"), ("GeoPackage", "gpkg"))
    },
    "The whole `report` command": {
        "": "hierembed report run --min-visitors 1",
        "pydeck's page of the cells alone": Call(
            "pydeck.Deck(pydeck.Layer('GeoJsonLayer', cells)).to_html(as_string=True, offline=True)",
            f"{EXPORTED}import pydeck",
        ),
    },
}
IN_PAGE = """(async () => {
  const timed = async (repeats, step) => {
    await new Promise((settled) => setTimeout(settled, 1000));
    const started = performance.now();
    for (let i = 0; i < repeats; i++) await step(i);
    return Math.round((performance.now() - started) / repeats);
  };
  const pan = () => (map.camera.place([map.camera.x + 0.001, map.camera.y]), new Promise(requestAnimationFrame));
  const [frame, repaint] = [await timed(40, pan), await timed(5, () => map.rest())];
  return { frame, repaint, click: await timed(5, select) };
})()"""


def time_page(path: Path) -> None:
    """In headless Chromium with no graphics card, started as the tests start it."""
    sys.path.append(str(Path(__file__).parents[2]))
    from tests.browser import Tab, start_chromium

    with start_chromium() as driver:
        tab, started = Tab(driver), time.perf_counter()
        tab.open(path)
        opened_s, milliseconds = time.perf_counter() - started, tab.get(IN_PAGE)
    print(f"\n{path.name}: {path.stat().st_size / 1e6:.0f} MB, opens in {opened_s:.1f} s; ms for a {milliseconds}")


def timed(name: str, job: str | Call, folder: str) -> str:
    """The job's name and seconds, and its accuracy if it prints one."""
    usage = time_job(job, folder)
    accuracy = [f"({word.replace('=', ' ')})" for word in usage.output.split() if word.startswith("accuracy=")]
    return " ".join([name, f"{usage.wall_s:.1f}", *accuracy]).strip()


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--places", type=int, default=PLACES)
    places = parser.parse_args().places
    with tempfile.TemporaryDirectory() as scratch:
        apart(make_run, Path(scratch), places)
        print(f"Seconds for {places:,} simulated places\n\n| Step | Here | Peers |\n|---|---|---|")
        for step, jobs in CONTESTS.items():
            ours, *peers = (timed(name, job, scratch) for name, job in jobs.items())
            print(f"| {step} | {ours} | {'; '.join(peers)} |", flush=True)
        if shutil.which("chromedriver"):
            time_page(Path(scratch, "run/report.html"))


if __name__ == "__main__":
    main()
