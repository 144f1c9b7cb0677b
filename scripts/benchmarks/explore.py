"""Time the probe, the exports and the report's page on a simulated run, each beside the usual way to do the same.

    python scripts/benchmarks/explore.py [--places 312112]

Every place is exported. Each Python call is timed in a process of its own, without start-up or reading.
"""

import shutil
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
x, y = atlas.vectors, pd.factorize(labels_of(atlas.vocabulary.cells, 'labels.csv', h.LandUseOptions())[0].label)[0]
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
IN_PAGE = """async () => {
  const timed = async (repeats, step) => {
    await new Promise((settled) => setTimeout(settled, 1000));
    const started = performance.now();
    for (let i = 0; i < repeats; i++) await step(i);
    return Math.round((performance.now() - started) / repeats);
  };
  const pan = () => (map.centre(map.camera.longitude + 0.001, map.camera.latitude), new Promise(requestAnimationFrame));
  map.dragging = true;
  const [frame, repaint] = [await timed(40, pan), await timed(5, () => map.rest())];
  return { frame, repaint, click: await timed(5, (i) => select(areaAt(i))) };
}"""


def time_page(path: Path) -> None:
    """In headless Chromium, which draws in software where there is no graphics card."""
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        flags = ["--disable-background-networking", "--enable-unsafe-swiftshader"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 1300, "height": 800}, offline=True)
        started = time.perf_counter()
        page.goto(path.resolve().as_uri(), timeout=0)
        page.wait_for_selector("#status", state="detached", timeout=0)
        opened_s, milliseconds = time.perf_counter() - started, page.evaluate(IN_PAGE)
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
        if shutil.which("chromium"):
            time_page(Path(scratch, "run/report.html"))


if __name__ == "__main__":
    main()
