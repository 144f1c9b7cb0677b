"""Similar places, exports, land use and the report, on each kind of place."""

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from hierembed.explore.export import export_places
from hierembed.explore.report import write_report
from hierembed.explore.similar import similar_places
from hierembed.land_use import files, probe
from hierembed.land_use.study import study_land_use
from hierembed.places import mesh
from hierembed.places.atlas import Atlas
from hierembed.places.scheme import Located
from hierembed.places.schemes import H3, Venues, Zones
from tests.made_up_runs import atlas_of, cells_of, lattice, write_run

CELLS = lattice(side=10, step=8)
POINTS = shapely.points(*mesh.centres(CELLS))
MIDDLE = np.median(CELLS[:, 1])


class Columns(Venues):
    """A user's scheme whose regions are not the mesh's, so that its places are reordered when the run is opened."""

    def parents(self, places, size_m):
        return Located.by_id((-places.lon).round(4).astype(str), places.lon, places.lat)


def zones(folder):
    gpd.GeoDataFrame(geometry=shapely.buffer(POINTS, 0.003), crs=4326).to_parquet(folder / "zones.parquet")
    return Zones(str(folder / "zones.parquet"))


@pytest.fixture(params=[lambda _: H3(9), lambda _: Venues(), zones, lambda _: Columns()], ids="hvzu")
def run(request, tmp_path):
    """The western places have five visitors and one kind of embedding; the eastern ones one visitor and another."""

    def by_side(cells):
        return np.eye(2)[(cells[:, 1] > MIDDLE) * 1] + np.random.default_rng(0).normal(0, 0.01, (len(cells), 2))

    cells = np.repeat(CELLS, np.where(CELLS[:, 1] > MIDDLE, 1, 5), axis=0)
    return write_run(tmp_path / "run", atlas_of(cells, np.arange(len(cells)), by_side, scheme=request.param(tmp_path)))


def test_similar_places_and_exports_use_the_schemes_own_ids_and_shapes(run):
    atlas = Atlas.load(run)
    places = atlas.frame().set_index("place_id")
    found = similar_places(atlas, POINTS[0].x, POINTS[0].y, k=49)
    assert sorted([found.attrs["place_id"], *found.place_id]) == sorted(places.index[places.visitors == 5])

    exported = export_places(atlas).set_index("place_id")
    alone, regions = exported[exported.places == 1], exported[exported.places > 1]
    assert sorted(alone.index) == sorted(places.index[places.visitors == 5])
    assert alone.intersects(shapely.multipoints(POINTS)).all()
    assert (shapely.area(alone.geometry.to_numpy()) == 0).all() == isinstance(atlas.vocabulary.scheme, Venues)
    assert regions.places.sum() > 40
    assert (regions.visitors >= 5).all()


def test_land_use_takes_polygons_points_and_mesh_codes_and_reaches_the_report(run, monkeypatch):
    monkeypatch.setattr(probe, "EPOCHS", 5)
    monkeypatch.setattr(files, "draw_confusion", lambda *_: None)
    atlas, sides = Atlas.load(run), np.where(CELLS[:, 1] > MIDDLE, "east", "west")
    expected = np.where(cells_of(atlas.vocabulary)[:, 1] > MIDDLE, "east", "west").tolist()
    codes = mesh.ids_of(mesh.coarsen(cells_of(atlas.vocabulary), 500), 500)
    for labels in (
        pd.DataFrame({"label": expected, "mesh_code": codes}),
        gpd.GeoDataFrame({"label": sides}, geometry=shapely.transform(POINTS, lambda at: at + 1e-6), crs=4326),
        gpd.GeoDataFrame({"label": sides}, geometry=shapely.buffer(POINTS, 0.003), crs=4326),
    ):
        study = study_land_use(atlas, labels)
        assert study.predictions.label.tolist() == study.predictions.held_out.tolist() == expected
    assert study.predictions.place_id.tolist() == atlas.frame().place_id.tolist()
    files.save_study(study, run / "landuse")
    page = write_report(run).path.read_text(encoding="utf-8")
    assert "Nearest label" in page
    assert '"kind":"Polygons","count":100,' in page  # the labels' outlines are its base
