import numpy as np
import pyproj
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierembed.io.coordinates import (
    LocalProjection,
    distance_m,
    from_wgs84,
    median_centre,
    to_wgs84,
)

SPHERE = pyproj.Geod(a=6_371_000, f=0)
lons, lats = st.floats(-180, 180), st.floats(-89, 89)


@given(lons, lats, lons, lats)
def test_distance_agrees_with_proj(lon1, lat1, lon2, lat2):
    assert distance_m(lon1, lat1, lon2, lat2) == pytest.approx(SPHERE.inv(lon1, lat1, lon2, lat2)[2], abs=0.5)


@given(lons, lats, st.floats(0, 360), st.floats(0, 1.9e7))
def test_projection_keeps_range_and_bearing_and_inverts(lon, lat, bearing, range_m):
    projection = LocalProjection(lon, lat)
    far_lon, far_lat, _ = SPHERE.fwd(lon, lat, bearing, range_m)
    x, y = projection.to_metres(far_lon, far_lat)
    assert (x, y) == pytest.approx(
        (range_m * np.sin(np.radians(bearing)), range_m * np.cos(np.radians(bearing))), abs=0.01
    )
    assert distance_m(*projection.to_degrees(x, y), far_lon, far_lat) < 0.01


def test_neither_a_stray_nor_the_180th_meridian_moves_the_centre():
    centre = median_centre([179.99, -179.99, 179.98, -179.98, 2.0], [-17, -17, -17, -17, 48])
    assert distance_m(*centre, 180, -17) < 2_000


def test_gcj02_moves_china_by_hundreds_of_metres_and_nowhere_else():
    lon, lat = np.array([116.404, 139.7]), np.array([39.915, 35.7])
    moved = from_wgs84(lon, lat, "gcj02")
    assert np.allclose(moved, [[116.41024450, 139.7], [39.91640428, 35.7]], atol=1e-7, rtol=0)
    assert distance_m(*to_wgs84(*moved, "gcj02"), lon, lat).max() < 0.001


def test_bd09_lies_a_further_900_m_from_gcj02_and_converts_back():
    lon, lat = np.array([116.404, 120.15, 2.35]), np.array([39.915, 30.27, 48.85])
    baidu = from_wgs84(lon, lat, "bd09")
    np.testing.assert_allclose(distance_m(*baidu, *from_wgs84(lon, lat, "gcj02")), [900, 900, 0], atol=80)
    assert distance_m(*to_wgs84(*baidu, "bd09"), lon, lat).max() < 0.05
