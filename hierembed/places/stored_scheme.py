"""How a run keeps its scheme, so that its places can be shown anywhere with no file or code of the user's."""

from pathlib import Path
from typing import Any

from hierembed.io.errors import InputError
from hierembed.places.scheme import Places, Scheme
from hierembed.places.schemes import H3, Mesh, Venues, Zones

ZONES_FILE = "zones.parquet"


def save_scheme(scheme: Scheme, places: Places, folder: Path) -> dict[str, Any]:
    """Store a scheme. A user's own is kept as the outlines of its places, or as venues if those are points.

    Args:
        scheme: What a place is.
        places: The run's places.
        folder: Where to write any polygons.

    Returns:
        The settings that `load_scheme` needs.
    """
    about: dict[str, Any] = {"merge_repeats": scheme.merge_repeats}
    if type(scheme) is Mesh:
        return about | {"kind": "mesh"}
    if type(scheme) is H3:
        return about | {"kind": "h3", "resolution": scheme.resolution}
    import geopandas as gpd
    import shapely

    places = scheme.zones if type(scheme) is Zones else places
    shapes = scheme.outlines(places)
    if not (shapely.area(shapes) > 0).all():
        return about | {"kind": "venue"}
    gpd.GeoDataFrame({"place_id": places.ids}, geometry=shapes, crs=4326).to_parquet(folder / ZONES_FILE)
    return about | {"kind": "zones"}


def load_scheme(about: dict[str, Any], folder: Path) -> Scheme:
    """Rebuild a stored scheme.

    Args:
        about: What `save_scheme` returned.
        folder: The run's folder.

    Returns:
        The scheme.

    Raises:
        InputError: It is of a kind that only a later release knows.
    """
    merge_repeats = bool(about["merge_repeats"])
    match about["kind"]:
        case "mesh":
            return Mesh(merge_repeats)
        case "h3":
            return H3(about["resolution"], merge_repeats)
        case "venue":
            return Venues(merge_repeats)
        case "zones":
            return Zones(str(folder / ZONES_FILE), "place_id", merge_repeats)
    raise InputError(f"{folder}: its places are of an unknown kind; upgrade hierembed to open it")
