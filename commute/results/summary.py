"""What the aggregates rest on and how much they hide, in sentences."""

from typing import Any

from commute.results.privacy import rule


def describe(run: dict[str, Any]) -> list[str]:
    """Return sentences for maps and for the terminal, from `run.json` alone."""
    who = f"about {run['people_routed']:,}" if run["people_routed"] else f"fewer than {run['min_people']}"
    if link := run["link"]:
        who += f" people who take {link['name'] or 'road ' + link['road']} to work"
    period = f" of {run['period']}" if run["period"] else ""
    lines = [
        f"The usual routes of {who}{' people' * (not link)}, recovered from cell-tower records{period} by the "
        f"{run['method']} method.",
        _modes(run),
        _not_routed(run),
        rule(run["min_people"]),
        _shown(run),
        "Where a road is marked ambiguous, the records cannot tell it from one beside it: read the two together."
        * bool(run["ambiguous_share"]),
        _scaling(run["population"]),
    ]
    return [line for line in lines if line]


def _modes(run: dict[str, Any]) -> str:
    by_mode = ", ".join(f"{people:,} {mode}" for mode, people in run["people_by_mode"].items())
    only = f"The flows and the matrix count only those whose mode is {run['mode']}." * bool(run["mode"])
    return f"By mode: {by_mode}. {only}".strip() if by_mode else only


def _not_routed(run: dict[str, Any]) -> str:
    if "people_not_routed" not in run:
        return ""
    if not run["people_not_routed"]:
        return f"Fewer than {run['min_people']} people were not routed." if run["min_people"] > 1 else ""
    reasons = ", ".join(f"{people:,} {status.replace('_', ' ')}" for status, people in run["not_routed"].items())
    return f"About {run['people_not_routed']:,} more people were not routed{f' ({reasons})' * bool(reasons)}."


def _shown(run: dict[str, Any]) -> str:
    roads, pairs = run["hidden"]["flows"]["overall"], run["hidden"]["matrix"]
    on_roads = f"{roads['shown']:,} directed road segments are shown on the way to work"
    if not roads["shown"]:
        on_roads = "No road has enough people to be shown"
    elif roads["hidden_share"] is not None:
        on_roads += f"; the hidden ones carry {roads['hidden_share']:.0%} of the distance travelled"
    zones = f"{run['zone_size_m'] / 1e3:g} km cells" if run["zone_size_m"] else "the zones given"
    if run["zone_size_chosen"] and pairs["hidden_share"] < 0.5:
        zones += ", the smallest that show most people"
    return f"{on_roads}. The matrix is on {zones}, and shows {1 - pairs['hidden_share']:.0%} of the people."


def _scaling(population: dict[str, Any] | None) -> str:
    if not population:
        return ""
    daily = (
        ""
        if population["commute_rate_known"]
        else " These results do not say how often people commute, so all are taken to go daily."
    )
    return f"Trips are those of an average weekday, scaled to about {population['residents']:,} residents.{daily}"
