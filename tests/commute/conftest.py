"""Recoveries written out by hand on a small grid, so that every count is known."""

from functools import cache
from itertools import pairwise

import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from commute.options import RecoverOptions
from commute.recovery.tables import Recovery
from commute.roads.read import read_roads
from hierembed.io.ledger import Ledger


class Town:
    """Streets 0.01° apart. Corner (x, y) runs from (0, 0) to (8, 3)."""

    @staticmethod
    def lonlat(corners):
        return np.array(corners) / 100 + (139.7031, 35.6031)

    def roads(self, extra=()):
        return self._read_roads(extra) if extra else self._plain_roads()

    @staticmethod
    @cache
    def _plain_roads():
        return Town()._read_roads(())

    def _read_roads(self, extra):
        streets = [[(x, y) for x in range(-1, 10)] for y in range(4)] + [
            [(x, y) for y in range(-1, 5)] for x in range(9)
        ]
        lines = [shapely.LineString(self.lonlat(street)) for street in [*streets, *extra]]
        return read_roads(gpd.GeoDataFrame({"osm_id": range(100, 100 + len(lines))}, geometry=lines, crs=4326))

    @staticmethod
    def along(y, start=0, end=8):
        """East from (start, 0) to (end, 0) by way of street `y`."""
        up, down = [(start, at) for at in range(y)], [(end, at) for at in reversed(range(y))]
        return [*up, *((x, y) for x in range(start, end + 1)), *down]

    def recovery(self, *groups, roads=None, kind="to_work"):
        """Each group is (people, corners passed, hour)."""
        roads = roads or self.roads()
        people, routes, passes = [], [], []
        for count, corners, hour in groups:
            xy = roads.to_metres(*self.lonlat(corners).T)
            junctions = np.linalg.norm(roads.junction_xy - xy[:, None], axis=2).argmin(axis=1)
            edges = [
                np.flatnonzero((roads.edges.source == a) & (roads.edges.target == b))[0] for a, b in pairwise(junctions)
            ]
            for _ in range(count):
                number = len(people)
                people.append((f"secret{number:04d}", "ok", *self.lonlat([corners[0], corners[-1]]).ravel()))
                routes.append((number, kind, 0.0, roads.edges.length_m[edges[-1]], 0.5))
                passes += [(number, edge, 0.5, hour) for edge in edges]
        return Recovery(
            pd.DataFrame(people, columns=["user_id", "status", "home_lon", "home_lat", "work_lon", "work_lat"]),
            pd.DataFrame(routes, columns=["person", "kind", "start_m", "end_m", "confidence"]),
            pd.DataFrame(passes, columns=["route", "edge", "confidence", "hour"]),
            roads,
            towers=pd.DataFrame({"lon": [139.7], "lat": [35.6]}),
            options=RecoverOptions(),
            fit={"range_m": 400.0},
            ledgers={"records": Ledger("records", "secret.csv")},
        )


@pytest.fixture
def town():
    return Town()


@pytest.fixture
def counts_only(monkeypatch):
    """Save results without the map and the personal map files, which take most of the time, for tests of counts."""
    monkeypatch.setattr("commute.results.aggregates.flow_page", lambda *_, **__: "")
    monkeypatch.setattr("commute.results.save.write_personal", lambda *_: None)
