"""Make the pictures in docs/images, from the project's own simulators.

    python scripts/make_pictures.py WORK_FOLDER

It needs Chromium and its driver. Results that are already in the folder are used again.
"""

import base64
import io
import shutil
import sys
from pathlib import Path

import geopandas as gpd
import numpy as np
from PIL import Image

import commute
import hierembed

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT))
from tests.browser import Tab, start_chromium  # noqa: E402

WINDOW = (1440, 810)
COMMUTERS = commute.SimulationOptions(people=1_500, days=10, modes={"motor": 0.7, "rail": 0.2, "cycle": 0.1})
ROADWORKS = "Avenue 21"
CREDIT = "Simulated city"
CENTRE = (135.0, 31.0)  # open sea, where the simulated roads lie too


def make_commutes(folder: Path) -> None:
    """One city's commutes, before and after roadworks slow one main road to 5 km/h. The people are the same."""
    city = commute.simulate_city(size_km=12)
    metro = commute.simulate_metro(commute.read_roads(city))
    for name, streets in {
        "before": city,
        "after": city.assign(maxspeed=np.where(city.name == ROADWORKS, "5", None)),
    }.items():
        if not (folder / name).exists():
            roads = commute.read_roads(streets, transit=metro)
            simulation = commute.simulate_commuters(roads, COMMUTERS)
            if name == "after":
                simulation.records["timestamp"] += np.timedelta64(28, "D")
            recovery = commute.recover_routes(simulation.records, simulation.towers, roads, jobs=1)
            commute.save_results(recovery, folder / name, simulated=True, credit=CREDIT)
    commute.publish(folder / "before", folder / "flows")
    commute.diff_results(folder / "before", folder / "after").save(folder / "changes")


def make_report(folder: Path) -> None:
    """A run on a simulated city, with its land-use study and some roads to draw under it."""
    city, run = hierembed.simulate_city(*CENTRE, people=3_000, days=21), folder / "run"
    if not run.exists():
        hierembed.PlaceEmbedder(max_epochs=3).fit(city.visits, simulated=True).save(run)
        hierembed.save_study(hierembed.study_land_use(hierembed.Atlas.load(run), city.land_use), run / "landuse")
    ground, roads = gpd.read_parquet(run / "landuse/outlines.parquet"), commute.simulate_city(size_km=24)
    roads = roads[roads.highway != "residential"].clip(ground[~ground.label.str.startswith("Sea")])
    roads.to_parquet(folder / "roads.parquet")
    hierembed.write_report(run, base=folder / "roads.parquet", credit=CREDIT)


def save(tab: Tab, name: str) -> None:
    tab.settle()
    picture = base64.b64decode(tab.driver.browsing_context.capture_screenshot(tab.driver.current_window_handle))
    Image.open(io.BytesIO(picture)).convert("RGB").quantize(method=Image.Quantize.FASTOCTREE).save(
        ROOT / "docs/images" / name, optimize=True
    )


def main(folder: Path) -> None:
    make_commutes(folder)
    make_report(folder)
    if not (folder / "demo").exists():
        commute.run_demo(folder / "demo", people=100, jobs=1)
    shutil.copyfile(folder / "demo/personal/person.png", ROOT / "docs/images/commute.png")
    with start_chromium() as driver:
        tab = Tab(driver)
        tab.open(folder / "flows/map.html", WINDOW)
        save(tab, "flows.png")
        tab.open(folder / "changes/map.html", WINDOW)
        save(tab, "changes.png")
        tab.open(folder / "run/report.html", WINDOW)
        busiest = hierembed.Atlas.load(folder / "run").frame().nlargest(1, "visitors").iloc[0]
        tab.click((busiest.lon, busiest.lat))
        tab.choose("Colour", "Predicted land use")
        tab.get("map.camera.place([arguments[0], northing(arguments[1])], [400, 420], 11.7)", *CENTRE)
        tab.find("h1").click()  # takes the mouse off the map
        save(tab, "report.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
