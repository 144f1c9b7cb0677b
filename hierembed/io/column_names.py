"""The names that each column usually has. A role is what a column is for, such as `user_id` or `lat`."""

import functools
import re
import unicodedata

CELL_KEY = ("radio", "mcc", "mnc", "lac", "cell_id")
"""The parts of the key that names a cell of a phone network, from the widest to the narrowest."""
SERVICE_DATES, ANTENNA = ("valid_from", "valid_to"), ("azimuth", "beam_width")

_TIME = "timestamp datetime time tracked_at ts local_time event_time recorded_at unix_time epoch timestamp_ms"
_TIME += " utc_timestamp utc_time time_utc timestamp_utc checkin_time 日時 時刻 时间"
_START = "started_at start_time start_datetime start_timestamp start arrival arrival_time arrived_at 開始日時"
_END = "finished_at end_time end_datetime end_timestamp ended_at end departure departure_time left_at leaving_datetime"


def _also_in_utc(names: str) -> str:
    """The names, and each of them as in `utc_time` and `time_gmt`."""
    return " ".join(f"{name} utc_{name} {name}_utc gmt_{name} {name}_gmt" for name in names.split())


_DATE = _also_in_utc("date 日付 日期") + " local_date date_local"
# Each role's names, in groups from the likeliest to the least likely.
_NAMES = {
    "user_id": [
        "user_id uid user person_id person subscriber_id subscriber ユーザーID ユーザID 用户ID",
        "device_id imsi msisdn maid ad_id advertiser_id caid",
    ],
    "timestamp": [_TIME, f"utc {_also_in_utc(_TIME)}", _DATE, "day"],
    "started_at": [
        f"{_START} {_TIME}",
        f"utc {_also_in_utc(_START)} {_also_in_utc(_TIME)}",
        _DATE,
        "start_date",
        "day",
    ],
    "finished_at": [f"{_END} 終了日時", _also_in_utc(_END)],
    "date": [_DATE, "start_date", "day"],
    "end_date": ["end_date"],
    "year": ["year"],
    "month": ["month"],
    "hour": [_also_in_utc("hour hr hour_of_day time_of_day hhmm hhmmss 時")],
    "minute": ["minute min 分"],
    "second": ["second sec 秒"],
    "lon": ["lon lng long longitude 経度 经度", "x", "easting"],
    "lat": ["lat latitude 緯度 纬度", "y", "northing"],
    "accuracy_m": ["accuracy_m horizontal_accuracy accuracy", "h_acc h_accuracy location_accuracy gps_accuracy"],
    "valid": [
        "valid is_valid validity fix_valid gps_valid",
        "fix_quality fix_status gps_status",
        "fix_type gps_fix fix",
    ],
    "split": ["split"],
    "place_id": ["place_id venue_id poi_id location_id", "place venue poi loc_id spot_id business_id"],
    "category": ["category venue_category poi_category place_category category_name"],
    "radio": ["radio"],
    "mcc": ["mcc"],
    "mnc": ["mnc net"],
    "lac": ["lac area lac_id lac_tac", "tac"],
    "cell_id": [
        "cell_id ci cid cell eci",
        "tower_id tower antenna_id antenna site_id",
        "cgi ecgi nci lac_ci laci cell_key",
    ],
    "azimuth": ["azimuth azimuth_deg antenna_azimuth azimut 方位角"],
    "beam_width": ["beam_width horizontal_beam_width h_beam_width beam_width_deg hbw"],
    "valid_from": ["valid_from date_of_first_service first_service active_from in_service_from effective_from"],
    "valid_to": ["valid_to valid_until date_of_last_service last_service active_to active_until effective_to"],
}
_WEAKER_TOWER_NAMES = {"azimuth": "bearing direction", "valid_from": "start_date", "valid_to": "end_date"}


@functools.lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """A column name without case, width, spacing, punctuation or a unit in brackets."""
    return re.sub(r"[(\[].*[)\]]|[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@functools.lru_cache(maxsize=4096)
def zone_in_name(name: str) -> str | None:
    """The zone that a time column's name states: `UTC` for `utc_time` or `Time (GMT)`, `+09:00` for `Time (UTC+9)`."""
    words = re.sub("(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name)).casefold()
    found = re.search(r"(?:(?<![a-z])(?:utc|gmt)|utc(?![a-z]))(?: ?([+-])(\d\d?):?([0-5]\d)?)?", words)
    if not found or "local" in words:
        return None
    sign, hours, minutes = found.groups("00")
    return f"{sign}{hours:0>2}:{minutes}" if 0 < int(hours) < 24 or (int(minutes) and not int(hours)) else "UTC"


@functools.cache
def usual_names(role: str, table: str) -> list[frozenset[str]]:
    """A role's plain names, in groups. A later group counts only if the header has no name from an earlier one."""
    groups = _NAMES.get(role, [role])
    if table == "towers":  # a tower table's lac and tac are both area codes, so the user must choose between them
        groups = [" ".join(groups)] if role == "lac" else [*groups, _WEAKER_TOWER_NAMES.get(role, "")]
    return [frozenset(map(plain_name, group.split())) for group in groups]
