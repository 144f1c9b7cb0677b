"""Time the probe, the exports and the report's page on a simulated run, each beside the usual way to do the same.

    python scripts/benchmarks/explore.py [--places 312112]

Every place is exported. Each Python call is timed in a process of its own, without start-up or reading.
"""

import shutil
import sys
import tempfile
import time
from pathlib import Path

from sizes_explore import PLACES, make_run
from timing import Call, apart, parser_of, time_job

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
import pydeck, pyogrio
from hierembed.io.outputs import write_table
cells = h.export_places(atlas, options=h.ExportOptions(min_visitors=1)).drop(columns='embedding')
places = cells.join(pd.DataFrame(atlas.vectors).add_prefix('e'))
"""
CONTESTS = (  # ours, then its peers
    (
        Call("score(fit_probe(x, y, train, val).predict(x[test])[0])", LABELLED),
        Call("fit(MLPClassifier((), max_iter=200, early_stopping=True, random_state=0))", LABELLED),
        Call("fit(LogisticRegression())", LABELLED),
    ),
    (Call("write_table(places, 'a.csv')", EXPORTED), Call("places.to_csv('b.csv')", EXPORTED)),
    *(
        (
            Call(f"write_table(places, 'a.{suffix}')", EXPORTED),
            Call(f"places.to_file('b.{suffix}')", EXPORTED),
            Call(f"places.to_file('c.{suffix}', use_arrow=True)", EXPORTED),
        )
        for suffix in ("gpkg", "geojson")
    ),
    (
        "hierembed report run --min-visitors 1",
        Call("pydeck.Deck(pydeck.Layer('GeoJsonLayer', cells)).to_html(as_string=True, offline=True)", EXPORTED),
    ),
)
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
    print(f"{path.name}: {path.stat().st_size / 1e6:.0f} MB, opens in {opened_s:.1f} s; ms for a {milliseconds}")


def main() -> None:
    parser = parser_of(__doc__)
    parser.add_argument("--places", type=int, default=PLACES["large"])
    places = parser.parse_args().places
    with tempfile.TemporaryDirectory() as scratch:
        apart(make_run, Path(scratch), places)
        print(f"{places:,} simulated places")
        for contest in CONTESTS:
            print()
            for job in contest:
                usage = time_job(job, scratch)
                accuracy = (word for word in usage.output.split() if word.startswith("accuracy="))
                print(f"{usage}  {getattr(job, 'statement', job)}", *accuracy, flush=True)
        if shutil.which("chromedriver"):
            time_page(Path(scratch, "run/report.html"))


if __name__ == "__main__":
    main()
