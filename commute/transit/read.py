"""Read a rail network from any supported source."""

import os
from collections.abc import Sequence
from typing import TypeAlias

import pandas as pd

from commute.features import FeatureSource, existing, in_wgs84, name_of, read_layers
from commute.options import RoadOptions
from commute.transit.feed import Feed
from commute.transit.gtfs import read_gtfs
from commute.transit.map_files import drawn_network
from commute.transit.network import Transit, combined
from commute.transit.osm import Railways, explaining, is_osm, read_objects
from hierembed.io.errors import InputError

TransitSource: TypeAlias = FeatureSource | Transit | Sequence[FeatureSource | Transit]
RAIL_LAYERS = "rail|metro|subway|tram|train|transit|transport|station|stop|line|route|track|point"


def read_transit(source: TransitSource, datum: str | None = None) -> Transit:
    """Read the lines and stations of trains, metros and trams. Buses are left out, since they use the roads.

    Args:
        source: a GTFS feed (a zip file or a folder), an OpenStreetMap file, or a map file or GeoDataFrame with the
            lines as lines and the stations as points. A list of these is joined into one network, with shared
            stations. A `Transit` is not read again.
        datum: `gcj02` or `bd09` if the coordinates come from a Chinese map service.

    Returns:
        The network. It has no hops if the source is a feed of buses or an OpenStreetMap file without railways.

    Raises:
        InputError: if a file is missing or damaged, or a map file lacks lines, stations or a coordinate system.
    """
    datum = RoadOptions(datum=datum).datum
    if isinstance(source, Transit):
        return source.from_datum(datum)
    networks = []
    for each in source if isinstance(source, list | tuple) else [source]:
        try:
            networks.append(each if isinstance(each, Transit) else _read(each))
        except InputError as error:
            raise InputError(f"{name_of(each, 'transit')}: {error}") from error
    return combined(networks).from_datum(datum)


def _read(source: str | os.PathLike[str] | pd.DataFrame) -> Transit:
    if isinstance(source, pd.DataFrame):
        return drawn_network([in_wgs84(source)])
    if is_osm(path := existing(source)):
        railways = Railways(path)
        with explaining():
            for item in read_objects(path):
                railways.add(item)
        return railways.transit()
    if (feed := Feed(path.parent if path.suffix.lower() == ".txt" else path)).is_gtfs():
        return read_gtfs(feed)
    return drawn_network([in_wgs84(layer) for layer in read_layers(path, RAIL_LAYERS)])
