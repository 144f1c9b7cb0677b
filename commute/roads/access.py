"""Who may use a road, in which direction, by OpenStreetMap's rules.

A road's access is one byte. The low three bits are the modes that may follow the order of its points, and the next
three are those that may go the other way. Tags are given as a mapping of lower-case keys and values.
"""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import TypeVar

from commute.arrays import Array

Tags = Mapping[str, str]
Access = TypeVar("Access", int, Array)

MOTOR, CYCLE, WALK = 1, 2, 4
MODES = {"motor": MOTOR, "cycle": CYCLE, "walk": WALK}
EVERYONE = MOTOR | CYCLE | WALK
BACKWARD = 3  # bits by which the modes are shifted for the backward direction

# The keys that speak for each mode, from the most general to the most specific, which wins.
ACCESS_KEYS = {
    MOTOR: ("access", "vehicle", "motor_vehicle", "motorcar"),
    CYCLE: ("access", "vehicle", "bicycle"),
    WALK: ("access", "foot"),
}
PERMITS = {"yes", "true", "1", "designated", "official", "permissive", "destination", "dismount"}
FORBIDS = {"no", "false", "0", "agricultural", "forestry", "emergency", "military", "psv", "bus", "use_sidepath"}
LOCAL = {"private", "destination", "customers", "delivery", "permit", "residents"}  # not for passing through

# Who may use a class of way when no tag says otherwise. Any class not named here is open to everyone.
CLASS_MODES = {
    **dict.fromkeys(["motorway", "motorway_link"], MOTOR),
    **dict.fromkeys(["path", "cycleway"], CYCLE | WALK),
    **dict.fromkeys(["footway", "pedestrian", "steps", "bridleway", "corridor", "crossing", "platform"], WALK),
    **dict.fromkeys(["elevator", "escalator"], WALK),
    **dict.fromkeys(["busway", "bus_guideway", "escape", "raceway", "emergency_bay", "via_ferrata", "ladder"], 0),
}
# Who may pass a barrier when no tag says otherwise. Everyone passes any other kind, such as a gate or a toll booth.
BARRIER_MODES = {
    **dict.fromkeys(["bollard", "block", "bus_trap", "sump_buster", "chain", "rope", "planter", "log"], CYCLE | WALK),
    "wicket_gate": CYCLE | WALK,
    **dict.fromkeys(["cycle_barrier", "motorcycle_barrier", "jersey_barrier", "debris", "tank_trap"], CYCLE | WALK),
    **dict.fromkeys(["stile", "horse_stile", "kissing_gate", "turnstile", "full-height_turnstile"], WALK),
    **dict.fromkeys(["wall", "fence", "hedge", "ditch", "guard_rail", "retaining_wall"], 0),
}
DIRECTIONS = {
    **dict.fromkeys(["yes", "true", "1", "y", "f", "ft", "ab", "forward"], 1),
    **dict.fromkeys(["-1", "reverse", "t", "tf", "ba", "backward"], -1),
    **dict.fromkeys(["no", "false", "0", "n", "b", "tw", "both", "reversible", "alternating"], 0),
}  # F, T and B are Geofabrik's: from the first point, towards it, both

_CYCLE_LANES = ("cycleway", "cycleway:left", "cycleway:right", "cycleway:both")
_GENERAL_KEYS = sorted({key for keys in ACCESS_KEYS.values() for key in keys})
WAY_KEYS = (
    *(f"{key}{side}" for key in _GENERAL_KEYS for side in ("", ":forward", ":backward")),
    *(f"oneway:{key}" for key in _GENERAL_KEYS if key != "access"),
    *(f"{lane}{part}" for lane in _CYCLE_LANES for part in ("", ":oneway")),
    "junction",
    "motorroad",
    "sidewalk",
)


def both_ways(modes: Access) -> Access:
    """The access that lets these modes go in either direction."""
    access: Access = modes | modes << BACKWARD
    return access


def reversed_access(access: Array) -> Array:
    """The same rules for a line whose points are put in the opposite order."""
    swapped: Array = access >> BACKWARD | (access & EVERYONE) << BACKWARD
    return swapped


@lru_cache(1024)
def items(text: str) -> tuple[str, ...]:
    """The values in `a;b`, or in the `['a', 'b']` that OSMnx writes for a merged edge."""
    found = re.findall(r"[^\[\]'\", ]+", text) if text.startswith("[") else [item.strip() for item in text.split(";")]
    return tuple(item for item in found if item and item != "nan")


@lru_cache(1024)
def _direction(text: str) -> int | None:
    """1 along the line, -1 against it, 0 both ways, None if not stated. Values that disagree mean both ways."""
    meanings = {DIRECTIONS.get(item) for item in items(text)}
    return 0 if len(meanings) > 1 else next(iter(meanings), None)


def way_access(tags: Tags) -> int:
    """The access of a way, whose class is under `highway`."""
    usual = CLASS_MODES.get(tags.get("highway", ""), EVERYONE)
    if tags.get("motorroad") == "yes":
        usual &= MOTOR
    if tags.get("sidewalk") in ("both", "left", "right", "yes"):
        usual |= WALK
    access = 0
    for mode in MODES.values():
        oneway = _oneway(tags, mode)
        for side, shift, wrong_way in (("forward", 0, oneway < 0), ("backward", BACKWARD, oneway > 0)):
            exempt = tags.get(f"{ACCESS_KEYS[mode][-1]}:{side}") in PERMITS
            if _may_pass(tags, mode, bool(usual & mode), side) and (exempt or not wrong_way):
                access |= mode << shift
    return access


def barrier_modes(tags: Tags) -> int:
    """The modes that may pass a node with a `barrier` tag."""
    usual = EVERYONE if tags.get("bollard") == "rising" else BARRIER_MODES.get(tags["barrier"], EVERYONE)
    return sum(mode for mode in MODES.values() if _may_pass(tags, mode, bool(usual & mode)))


def local_modes(tags: Tags) -> int:
    """The modes that may use a way or a gate only to get to or from a place behind it."""
    deciding = {
        mode: next((tags[key] for key in reversed(keys) if key in tags), "") for mode, keys in ACCESS_KEYS.items()
    }
    return sum(mode for mode, text in deciding.items() if text and set(items(text)) <= LOCAL | FORBIDS)


def turn_rule(tags: Tags, mode: int) -> str:
    """What a turn restriction says to a mode, such as `no_left_turn` or `only_straight_on`; "" if nothing."""
    vehicles = ACCESS_KEYS[mode][1:]
    if set(vehicles) & set(items(tags.get("except", ""))):
        return ""
    keys = [f"restriction:{vehicle}" for vehicle in reversed(vehicles)] + ["restriction"] * (mode != WALK)
    rule = next((tags[key] for key in keys if key in tags), "")
    return rule if rule.startswith(("no_", "only_")) and not rule.endswith("_on_red") else ""


def _may_pass(tags: Tags, mode: int, usually: bool, side: str = "") -> bool:
    """`access=yes` does not open a footway to cars, and `private` leaves a way to those who usually use its class."""
    allowed = usually
    for general in ACCESS_KEYS[mode]:
        for key in (general, f"{general}:{side}"):
            if key in tags and (values := set(items(tags[key]))):
                opened = general != "access" and bool(values & PERMITS)
                allowed = not values <= FORBIDS and (usually or opened)
    return allowed


def _oneway(tags: Tags, mode: int) -> int:
    """The one-way rule that binds a mode. The plain `oneway` tag is for vehicles."""
    for vehicle in reversed(ACCESS_KEYS[mode][1:]):
        if (own := _direction(tags.get(f"oneway:{vehicle}", ""))) is not None:
            return own
    if mode == WALK:
        return 0
    if (oneway := _direction(tags.get("oneway", ""))) is None:
        oneway = int(tags.get("junction") in ("roundabout", "circular") or tags.get("highway") == "motorway")
    contraflow = any(
        tags.get(lane, "").startswith("opposite") or _direction(tags.get(f"{lane}:oneway", "")) in (0, -oneway)
        for lane in _CYCLE_LANES
    )
    return 0 if mode == CYCLE and contraflow else oneway
