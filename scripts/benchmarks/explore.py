"""Time landuse, similar, export and report on a made-up run, each beside the usual way to do the same.

    python scripts/benchmarks/explore.py [--places 312112] [--peers] [--keep DIR]

Peers are timed in this process, without start-up or reading; commands are timed whole.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import sparse

from hierembed.data.land_classes import LandUse
from hierembed.io import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.vocabulary import Vocabulary

LON, LAT = 133.0, 35.0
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


def make_run(folder: Path, places: int) -> None:
    """A third of a square's cells, with long-tailed visits and embeddings that hint at a class of each 500 m cell."""
    rng = np.random.default_rng(0)
    side = int((3 * places) ** 0.5)
    cells = np.column_stack(np.divmod(rng.choice(side**2, places, replace=False), side)) - side // 2
    vocabulary = Vocabulary.of(cells + mesh.cells_at([LON], [LAT]))
    area, keys = pd.factorize(mesh.keys_of(mesh.coarsen(vocabulary.cells, 500)))
    use = rng.integers(0, len(LandUse), len(keys))
    vectors = rng.normal(size=(places, 64)) + 0.3 * rng.normal(size=(len(LandUse), 64))[use[area]]
    place = np.repeat(np.arange(places), np.minimum(rng.zipf(1.8, places), 300))
    hours, visitors = (
        sparse.csr_array(
            (np.ones(len(place), np.int32), (place, rng.integers(0, columns, len(place)))), (places, columns)
        )
        for columns in (HOURS_PER_WEEK, places // 4)
    )
    Atlas(vocabulary, vectors.astype(np.float32), hours, visitors, simulated=True).save(folder)
    labels = {"mesh_code": mesh.ids_of(mesh.cells_of(keys), 500), "label": np.array(list(LandUse))[use]}
    pd.DataFrame(labels).to_csv(folder / "labels.csv", index=False)
    metrics = {"method": "noise", "city": "square", "seed": 0, "simulated": True, "evaluated_on": "test", "targets": 0}
    metrics |= {"unknown_target_share": 0, "best_epoch": None, "data": {"places": places}}
    (folder / "metrics.json").write_text(json.dumps(metrics | {"baselines": {}, "by_visits": [], "curves": []}))


def time_command(*arguments: str, folder: Path) -> None:
    started = time.perf_counter()
    command = [str(Path(sys.executable).with_name("hierembed")), *arguments]
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(arguments)} failed")
    cpu_s, wall_s = usage.ru_utime + usage.ru_stime, time.perf_counter() - started
    print(f"{' '.join(arguments):52}{wall_s:7.1f} s {cpu_s:7.1f} s CPU {usage.ru_maxrss / 1e6:5.2f} GB", flush=True)


def time_call(name: str, function: Callable[[], object]) -> None:
    started, cpu_started = time.perf_counter(), time.process_time()
    function()
    print(f"{name:52}{time.perf_counter() - started:7.2f} s {time.process_time() - cpu_started:7.2f} s CPU", flush=True)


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


def time_peers(folder: Path) -> None:
    import pydeck
    from sklearn.linear_model import LogisticRegression
    from sklearn.neural_network import MLPClassifier

    from hierembed.explore.export import export_places
    from hierembed.explore.options import ExportOptions
    from hierembed.land_use.probe import fit_probe

    atlas = Atlas.load(folder)
    classes = pd.factorize(pd.read_parquet(folder / "landuse/predictions.parquet").label)[0]
    test, val, train = np.split(
        np.random.default_rng(0).permutation(len(classes)), np.array([1, 2]) * len(classes) // 10
    )

    def accuracy(model: LogisticRegression) -> None:
        print(f"{'':4}test accuracy {np.mean(model.predict(atlas.vectors[test]) == classes[test]):.3f}")

    time_call("one probe", lambda: accuracy(fit_probe(atlas.vectors, classes, train, val)))
    for peer in (MLPClassifier((), max_iter=200, early_stopping=True, random_state=0), LogisticRegression()):
        name = f"  scikit-learn's {type(peer).__name__}"
        time_call(name, lambda peer=peer: accuracy(peer.fit(atlas.vectors[train], classes[train])))
    places = export_places(atlas, options=ExportOptions(min_visitors=1)).drop(columns="embedding")
    spread = places.join(pd.DataFrame(atlas.vectors).add_prefix("e"))
    time_call("  GeoPandas' to_csv, every place", lambda: spread.to_csv(folder / "peer.csv"))
    time_call("  GeoPandas' to_file as .gpkg, every place", lambda: spread.to_file(folder / "peer.gpkg"))
    time_call(
        "  pydeck's page of every cell, without embeddings",
        lambda: pydeck.Deck(pydeck.Layer("GeoJsonLayer", places)).to_html(as_string=True, offline=True),
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--places", type=int, default=312_112)
    parser.add_argument("--peers", action="store_true")
    parser.add_argument("--keep", type=Path, help="an existing folder to leave the run and its pages in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.keep or Path(scratch)
        make_run(folder, given.places)
        print(f"{given.places:,} simulated places")
        time_command("similar", ".", "--lon", str(LON), "--lat", str(LAT), folder=folder)
        time_command("landuse", ".", "labels.csv", folder=folder)
        time_command("report", ".", folder=folder)
        time_command("report", ".", "-o", "every.html", "--min-visitors", "1", folder=folder)
        time_command("export", ".", "-o", "merged.parquet", folder=folder)
        for suffix in ("parquet", "gpkg", "csv", "geojson"):
            time_command("export", ".", "-o", f"every.{suffix}", "--min-visitors", "1", folder=folder)
        if shutil.which("chromium"):
            time_page(folder / "every.html")
        if given.peers:
            time_peers(folder)


if __name__ == "__main__":
    main()
