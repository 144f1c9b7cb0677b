"""From a batch's coordinates, however they are written, to degrees of longitude and latitude."""

import functools
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hierembed.io.batches import RawBatch
from hierembed.io.column_names import plain_name
from hierembed.io.coordinates import Floats
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.io.options import ReadOptions
from hierembed.io.values import Flags, flags, to_numbers, to_text

if TYPE_CHECKING:
    from pyproj import Transformer

NAME_THE_CRS = "name their coordinate system with --crs, such as EPSG:3857 (option `crs`)"
_PLANE_NAMES = ("x", "easting", "y", "northing")
_NO_FIX = ("0", "false", "f", "no", "n", "v", "void", "invalid", "none", "no fix", "no_fix", "nofix")


def read_degrees(batch: RawBatch, options: ReadOptions, ledger: Ledger) -> tuple[Floats, Floats]:
    """Return a batch's longitudes and latitudes, with their hemispheres and `options.crs` applied.

    Unreadable values become NaN, and any conversion is noted in `ledger`.

    Raises:
        InputError: The coordinate system is unknown, or is needed and not given.
    """
    lon, lat = _signed(batch, "lon", "east_west", "W"), _signed(batch, "lat", "north_south", "S")
    if options.layout == "humob":
        return lon, lat
    named_as_plane = plain_name(batch.names["lon"]) in _PLANE_NAMES
    if options.crs is None:
        if named_as_plane:
            _check_not_a_grid(lon, lat, batch)
        return lon, lat
    transformer = transformer_from(options.crs)
    in_range = ((np.abs(lon) <= 180) & (np.abs(lat) <= 180)).sum() > np.isfinite(lon + lat).sum() / 2
    if in_range and not named_as_plane and transformer.source_crs and transformer.source_crs.is_projected:
        ledger.note(f"{batch.names['lon']!r} and {batch.names['lat']!r} are in degrees, so {options.crs} was not used")
        return lon, lat
    ledger.note(f"coordinates converted from {options.crs}, with {batch.names['lon']!r} running east")
    unset = (lon == 0) & (lat == 0)
    lon, lat = transformer.transform(lon, lat)
    return np.where(unset, 0, lon), np.where(unset, 0, lat)


def count_swapped(lon: Floats, lat: Floats, trust_antarctica: bool) -> int:
    """Count the positions that make sense only with latitude and longitude exchanged.

    Most have a latitude beyond 90 degrees. But cities such as New York or Lima, when swapped, land in Antarctica, and
    so positions there count too, unless `trust_antarctica` is set.
    """
    if not ((lat > 90) | (lat < -62)).any():
        return 0
    beyond_a_pole = (np.abs(lat) > 90) & (np.abs(lat) <= 180) & (np.abs(lon) <= 90)
    in_antarctica = (lat > -88) & (lat < -62) & (np.abs(lon) > 5) & (np.abs(lon) < 55)
    return int(beyond_a_pole.sum() + (0 if trust_antarctica else in_antarctica.sum()))


def marked_invalid(values: pa.Array) -> Flags:
    """Where a receiver's flag says that it had no position: `false`, `0`, `no fix`, NMEA's `V` and the like."""
    return flags(pc.is_in(pc.utf8_lower(to_text(values)), pa.array(_NO_FIX)))


@functools.cache
def transformer_from(crs: str) -> "Transformer":
    """Converts (east, north) in this system to WGS84 (lon, lat). Raises InputError if the system is unknown."""
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    try:
        return Transformer.from_crs(crs, 4326, always_xy=True)
    except ProjError:
        raise InputError(f"{crs!r} is no coordinate system; write it like EPSG:3857") from None


def _signed(batch: RawBatch, axis: str, hemisphere: str, negative: str) -> Floats:
    numbers = to_numbers(batch.columns[axis])
    if hemisphere not in batch.columns:
        return numbers
    is_negative = flags(pc.starts_with(to_text(batch.columns[hemisphere]), negative, ignore_case=True))
    return np.where(is_negative, -np.abs(numbers), numbers)


def _check_not_a_grid(x: Floats, y: Floats, batch: RawBatch) -> None:
    """Whole degrees lie 100 km apart, so whole numbers under `x` and `y` are cell numbers or metres."""
    given = np.isfinite(x + y) & ((x != 0) | (y != 0))
    if given.any() and (x == np.floor(x))[given].all() and (y == np.floor(y))[given].all():
        cause = f"{batch.names['lon']!r} and {batch.names['lat']!r} are whole numbers, so metres or cells, not degrees"
        raise InputError(f"{cause}; {NAME_THE_CRS}, or give --layout humob for the HuMob challenge's grid")
