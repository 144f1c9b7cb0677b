"""Run every `sh` and `python` block of the docs, page by page, among small simulated files.

Commands in `text` blocks need a cluster, real data or many minutes, so they are only held to the options that exist.
"""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely
from click.testing import CliRunner

import commute
import hierembed
from commute.cli import main as commute_main
from hierembed.cli import main as hierembed_main
from hierembed.places import mesh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(sh|python)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
SHOWN = sorted(
    {
        line.split("  #")[0].strip()
        for page in PAGES
        for block in re.findall(r"^```text\n(.*?)^```$", page.read_text(), re.DOTALL | re.MULTILINE)
        for line in block.replace("\\\n", "").splitlines()
        if re.match(r"(hierembed|commute|python) [\w/.]+( |$)", line)
    }
)


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    city = hierembed.simulate_city(130.40, 33.59, people=50, days=10)
    city.visits.to_csv(folder / "visits.csv", index=False)
    cells = np.array([mesh.parse_id(code)[:2] for code in city.land_use.mesh_code])
    boxes = shapely.box(*mesh.bounds(cells, 500).T)
    gpd.GeoDataFrame(city.land_use[["label"]], geometry=boxes, crs=4326).to_file(folder / "land_use.geojson")
    stays = city.visits.head(200)
    times = [pd.date_range(stay.started_at, stay.finished_at, freq="5min") for stay in stays.itertuples()]
    fixes = stays[["user_id", "lon", "lat"]].assign(timestamp=times).explode("timestamp")
    fixes.to_csv(folder / "gps.csv", index=False)
    roads = commute.simulate_city(size_km=6)
    roads.to_file(folder / "roads.geojson")
    commuters = commute.simulate_commuters(roads, commute.SimulationOptions(people=60, days=12))
    commuters.records.replace({"user_id": {"sim00001": "u1"}}).to_csv(folder / "records.csv", index=False)
    commuters.towers.to_csv(folder / "towers.csv", index=False)
    embedder = hierembed.PlaceEmbedder(timezone="Asia/Tokyo", max_epochs=1, trainer={"enable_progress_bar": False})
    embedder.fit(city.visits, simulated=True).save(folder / "run")
    return folder


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_examples_run_without_warnings(page, files, tmp_path, monkeypatch, recwarn):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "files"))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for language, code in BLOCK.findall(page.read_text()):
        if language == "python":
            exec(compile(code, page.name, "exec"), names)
        else:
            done = subprocess.run(["bash", "-euc", code], capture_output=True, text=True)
            assert done.returncode == 0 and "Warning" not in done.stderr, f"{code}\n{done.stderr}"
    hidden_by_python = (DeprecationWarning, PendingDeprecationWarning, ResourceWarning, ImportWarning)
    assert [str(each.message) for each in recwarn if not issubclass(each.category, hidden_by_python)] == []


@pytest.mark.parametrize("line", SHOWN)
def test_commands_that_are_only_shown_name_real_options(line, monkeypatch, capsys):
    program, first, *rest = shlex.split(line.replace("…", "").replace("python train.py", "hierembed train"))
    if program == "python":
        monkeypatch.syspath_prepend((ROOT / first).parent)
        monkeypatch.setattr(sys, "argv", [first, "--help"])
        with pytest.raises(SystemExit, match="0"):
            runpy.run_path(str(ROOT / first), run_name="__main__")
        described = capsys.readouterr().out
    else:
        main = {"hierembed": hierembed_main, "commute": commute_main}[program]
        described = CliRunner().invoke(main, [first, "--help"]).stdout
        assert described.startswith("Usage")
        if first == "train":
            settings = [word for word in rest if "=" in word and ".." not in word and "," not in word]
            composed = CliRunner().invoke(main, ["train", *settings, "--cfg", "all"])
            assert composed.exit_code == 0, composed.output
    assert set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", " ".join(rest))) <= set(re.findall(r"--?[\w-]+", described))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)$", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w\- ]", "", text.lower()).replace(" ", "-") for text in headings]
