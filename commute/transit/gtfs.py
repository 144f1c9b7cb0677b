"""The rail routes of a GTFS feed, as they run on a busy weekday."""

import logging

import numpy as np
import pandas as pd
import shapely
from scipy.sparse import csr_array

from commute.arrays import Array, Floats, spans
from commute.transit.feed import Feed
from commute.transit.network import ENDS, Transit
from commute.transit.shapes import cut_shapes
from commute.transit.tracks import SERVICES
from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError

logger = logging.getLogger(__name__)

# Tram, metro, rail, cable tram, funicular and monorail, and the extended types for the same.
RAIL_TYPES = {0, 1, 2, 5, 7, 12, *range(100, 200), *range(300, 700), *range(900, 1000), *range(1400, 1500)}
WEEKDAYS = ["monday", "tuesday", "wednesday", "thursday", "friday"]
PEAK_HOURS = 2  # a wait is half the mean gap between trains in the busiest hours
LONGEST_WAIT_S = 900  # riders of a rarer train come when it is due
TOP_SPEED_KMH = 300  # times rounded to the minute can make a hop take no time at all
NO_CHANGE = "3"  # the `transfer_type` of a change that cannot be made


def read_gtfs(feed: Feed) -> Transit:
    """Read a feed's rail routes.

    Args:
        feed: The feed.

    Returns:
        A station for each parent station, or for each platform that has none, and the hops between them. A feed with no
        rail gives an empty network.

    Raises:
        InputError: If a table is missing or damaged, or no rail trip runs on a weekday.
    """
    routes = feed.table("routes", ["route_id", "route_type"], ["route_short_name", "route_long_name"])
    routes = routes[feed.numbers(routes, "route_type").isin(RAIL_TYPES)].drop_duplicates("route_id")
    if routes.empty:
        logger.warning(f"{feed.path} has no rail routes, so it is not used. People on buses are routed on the roads.")
        return Transit.of()
    trips = feed.table("trips", ["trip_id", "route_id"], ["service_id", "shape_id"], only=routes["route_id"])
    trips = _on_a_weekday(trips.drop_duplicates("trip_id").sort_values("trip_id"), feed).set_index("trip_id")
    trips["line"] = trips["route_id"].map(_line_names(routes))
    stops = _stops(feed)
    calls = _calls(feed, trips, stops)
    runs = calls.assign(to_station=calls["from_station"].shift(-1, fill_value=-1), time_s=-calls["time_s"].diff(-1))
    runs = runs[(calls["trip"] == calls["trip"].shift(-1)) & (runs["from_station"] != runs["to_station"])]
    if runs.empty:
        raise InputError("no rail trip runs on a weekday between two stops with positions; check stop_times.txt")
    by_hop = runs.assign(line=trips["line"].to_numpy()[runs["trip"]]).groupby(["line", *ENDS])
    hops = by_hop["time_s"].median().reset_index()
    hop = by_hop.ngroup().to_numpy()
    hops["wait_s"] = _waits(hop, runs["trip"].to_numpy(), _departures(feed, trips, calls))
    hops["geometry"] = cut_shapes(feed, trips, calls, pd.Series(hop, runs.index))
    hops["time_s"] = _plausible_times(hops["time_s"].to_numpy(), hops["geometry"].to_numpy())
    stations = stops.iloc[: stops["station"].max() + 1]
    return Transit.of(stations.set_axis(range(len(stations))), hops, _transfers(feed, stops))


def _line_names(routes: pd.DataFrame) -> "pd.Series[str]":
    routes = routes.set_index("route_id", drop=False)
    return routes["route_short_name"].fillna(routes["route_long_name"]).fillna(routes["route_id"])


def _on_a_weekday(trips: pd.DataFrame, feed: Feed) -> pd.DataFrame:
    """Each route's trips on the date from Monday to Friday on which it has most. With no calendar, all trips."""
    services = pd.Index(trips["service_id"].dropna().unique(), name="service_id")
    weekly = feed.table("calendar", ["service_id", "start_date", "end_date", *WEEKDAYS], only=services, needed=False)
    single = feed.table("calendar_dates", ["service_id", "date", "exception_type"], only=services, needed=False)
    if weekly.empty and single.empty:
        return trips
    start, end, date = feed.dates(weekly, "start_date"), feed.dates(weekly, "end_date"), feed.dates(single, "date")
    dates = np.union1d(np.add.outer(np.unique(start), np.arange(28)), date)  # nothing starts to run on other dates
    dates = dates[np.is_busday(dates)]
    active = np.zeros((len(services) + 1, len(dates)), bool)  # the spare row is for trips with no service
    on_day = (weekly[WEEKDAYS] == "1").to_numpy(bool)[:, pd.DatetimeIndex(dates).day_of_week]
    active[services.get_indexer(weekly["service_id"])] = on_day & (start[:, None] <= dates) & (dates <= end[:, None])
    single, date = single[np.is_busday(date)], date[np.is_busday(date)]
    active[services.get_indexer(single["service_id"]), dates.searchsorted(date)] = single["exception_type"] == "1"
    if not active.any():
        return trips.iloc[:0]
    route, service = pd.factorize(trips["route_id"])[0], services.get_indexer(trips["service_id"]) % len(active)
    trips_by_service = csr_array((np.ones(len(trips)), (route, service)), (route.max() + 1, len(active)))
    busiest = (trips_by_service @ active).argmax(axis=1)
    return trips[active[service, busiest[route]]]


def _stops(feed: Feed) -> pd.DataFrame:
    """`name`, `lon` and `lat` by stop id, with the row of each stop's `station`. Stations come first."""
    stops = feed.table("stops", ["stop_id", "stop_lon", "stop_lat"], ["stop_name", "parent_station"])
    stops = stops.dropna(subset="stop_id").drop_duplicates("stop_id").set_index("stop_id", drop=False).sort_index()
    stops = stops.assign(lon=feed.numbers(stops, "stop_lon"), lat=feed.numbers(stops, "stop_lat"))
    stops["name"] = stops["stop_name"].fillna(stops["stop_id"])
    for axis in ("lon", "lat"):
        stops[axis] = stops[axis].fillna(stops["parent_station"].map(stops[axis]).astype(float))
    placed = (stops["lon"].abs() <= 180) & (stops["lat"].abs() <= 90) & (stops[["lon", "lat"]] != 0).any(axis=1)
    if (stops["lat"].abs() > 90).mean() > 0.5:
        raise InputError("stops.txt has latitudes above 90; stop_lat and stop_lon may be swapped")
    stops = stops[placed]
    has_parent = stops.index.get_indexer(stops["parent_station"]) >= 0
    station = stops["parent_station"].where(has_parent, stops["stop_id"])
    is_station = np.bincount(stops.index.get_indexer(station), minlength=len(stops)) > 0
    stops = stops.iloc[np.argsort(~is_station, kind="stable")]
    return stops.assign(station=stops.index.get_indexer(station[stops.index]))[["name", "lon", "lat", "station"]]


def _calls(feed: Feed, trips: pd.DataFrame, stops: pd.DataFrame) -> pd.DataFrame:
    """Where and when each trip stops, in order. A missing time is interpolated by distance."""
    optional = ["arrival_time", "departure_time", "pickup_type", "drop_off_type"]
    rows = feed.table("stop_times", ["trip_id", "stop_id", "stop_sequence"], optional, only=trips.index)
    passes = (rows["pickup_type"] == "1") & (rows["drop_off_type"] == "1")
    if not (placed := rows["stop_sequence"].notna() & (stops.index.get_indexer(rows["stop_id"]) >= 0)).all():
        cause = f"no stop_sequence, or no position in stops.txt, such as at stop {rows['stop_id'][~placed].iloc[0]!r}"
        if placed.mean() < 0.5:
            raise InputError(f"most rail rows of stop_times.txt have {cause}")
        logger.warning(f"{feed.path}: left out {(~placed).sum():,} rows of stop_times.txt with {cause}")
    rows = rows[placed & ~passes]
    calls = stops.loc[rows["stop_id"], ["lon", "lat", "station"]].set_axis(rows.index)
    calls = calls.rename(columns={"station": "from_station"}).assign(
        trip=trips.index.get_indexer(rows["trip_id"]),
        order=feed.numbers(rows, "stop_sequence"),
        arrival_s=feed.seconds(rows, "arrival_time"),
        time_s=feed.seconds(rows, "departure_time"),
    )
    calls = calls.sort_values(["trip", "order"]).drop_duplicates(["trip", "order"]).reset_index(drop=True)
    last = calls["trip"] != calls["trip"].shift(-1)  # where a train may stand for long before it leaves again
    time_s = calls["time_s"].mask(last & calls["arrival_s"].notna()).fillna(calls["arrival_s"])
    lon, lat = calls["lon"].to_numpy(), calls["lat"].to_numpy()
    along_m = pd.Series(np.cumsum(distance_m(lon, lat, np.roll(lon, 1), np.roll(lat, 1)) + 1))
    known = pd.DataFrame({"s": time_s, "m": along_m.where(time_s.notna())}).groupby(calls["trip"])
    before, after = known.ffill(), known.bfill()
    between = before["s"] + (after["s"] - before["s"]) * (along_m - before["m"]) / (after["m"] - before["m"])
    return calls.assign(time_s=time_s.fillna(between))


def _departures(feed: Feed, trips: pd.DataFrame, calls: pd.DataFrame) -> Floats:
    """(trips, 24) how many trains each trip stands for, by the hour in which they set out."""
    counts = np.zeros((len(trips), 24))
    first_s = calls.groupby("trip")["time_s"].first().dropna()
    counts[first_s.index, (first_s // 3600 % 24).astype(int)] = 1
    rows = feed.table(
        "frequencies", ["trip_id", "start_time", "end_time", "headway_secs"], only=trips.index, needed=False
    )
    times = [feed.seconds(rows, "start_time"), feed.seconds(rows, "end_time"), feed.numbers(rows, "headway_secs")]
    usable = ((times[1] > times[0]) & (times[2] > 0)).to_numpy()
    start_s, end_s, headway_s = np.array(times)[:, usable]
    trip = trips.index.get_indexer(rows["trip_id"][usable])
    counts[trip] = 0
    first = (start_s // 3600).astype(np.int64)
    hour, offsets = spans(first, np.ceil(end_s / 3600).astype(np.int64) - first)
    row = np.repeat(np.arange(len(trip)), np.diff(offsets))
    within_s = np.minimum(end_s[row], (hour + 1) * 3600) - np.maximum(start_s[row], hour * 3600)
    np.add.at(counts, (trip[row], hour % 24), within_s / headway_s[row])
    return counts


def _waits(hop: Array, trip: Array, departures: Floats) -> Floats:
    hourly = csr_array((np.ones(len(hop)), (hop, trip)), (hop.max() + 1, len(departures))) @ departures
    trains = np.sum([np.roll(hourly, shift, axis=1) for shift in range(PEAK_HOURS)], axis=0).max(axis=1)
    return np.asarray(np.minimum(PEAK_HOURS * 3600 / np.maximum(trains, 1) / 2, LONGEST_WAIT_S).round())


def _plausible_times(time_s: Floats, lines: Array) -> Floats:
    """Where the timetable gives no possible time, a metro's is assumed."""
    (lon, lat), (end_lon, end_lat) = (shapely.get_coordinates(shapely.get_point(lines, at)).T for at in (0, -1))
    length_m, metro = distance_m(lon, lat, end_lon, end_lat), SERVICES["subway"]
    assumed_s = length_m / metro.speed_kmh * 3.6 + metro.stop_s
    return np.where(time_s > length_m / TOP_SPEED_KMH * 3.6, time_s, assumed_s).round()


def _transfers(feed: Feed, stops: pd.DataFrame) -> pd.DataFrame:
    rows = feed.table(
        "transfers", [], ["from_stop_id", "to_stop_id", "transfer_type", "min_transfer_time"], needed=False
    )
    ends = {f"{side}_station": rows[f"{side}_stop_id"].map(stops["station"]) for side in ("from", "to")}
    transfers = pd.DataFrame({**ends, "time_s": feed.numbers(rows, "min_transfer_time")})
    return transfers[rows["transfer_type"] != NO_CHANGE].dropna()
