"""Why a person has, or has no, route."""

from enum import IntEnum


class Status(IntEnum):
    """Tables hold the name in lower case."""

    OK = 0
    NO_USABLE_RECORDS = 1  # every row was dropped, or was on an unlisted cell
    TOO_FEW_RECORDS = 2
    BELOW_DAILY_MINIMUM = 3
    NO_HOME = 4  # no record in the home hours
    NO_WORK = 5  # no record in the work hours
    HOME_EQUALS_WORK = 6  # also a phone at rest that flips between towers
    UNCLEAR_HOME_AND_WORK = 7  # days off are spent at the daytime place, as by someone on night shifts
    NO_TRIPS = 8
    HOME_OFF_MAP = 9
    WORK_OFF_MAP = 10
    NO_PATH = 11
    OFF_MAP = 12  # both places and the way between them lie beyond the roads
    NO_RECORDS_IN_PERIOD = 13


class Unroutable(Exception):
    """A person has no route.

    Args:
        status: The reason.
    """

    def __init__(self, status: Status) -> None:
        self.status = status
