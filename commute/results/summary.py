"""What the aggregates rest on and how much they hide, in sentences."""

from typing import Any

from commute.results.privacy import rule


def describe(run: dict[str, Any]) -> list[str]:
    """Return sentences for maps and for the terminal, from the contents of `run.json` alone."""
    who = f"about {run['people_routed']:,} people" if run["people_routed"] else f"fewer than {run['min_people']} people"
    if link := run["link"]:
        who += f" who take {link['name'] or 'road ' + link['road']} to work"
    period = f" of {run['period']}" if run["period"] else ""
    lines = [f"The usual routes of {who}, recovered from cell-tower records{period} by the {run['method']} method."]
    if run["people_by_mode"]:
        lines.append(f"By mode: {_listed(run['people_by_mode'])}.")
    if run["mode"]:
        lines.append(f"The flows and the matrix count only those whose mode is {run['mode']}.")
    if not_routed := run.get("people_not_routed"):
        reasons = f" ({_listed(run['not_routed'])})" if run["not_routed"] else ""
        lines.append(f"About {not_routed:,} more people were not routed{reasons}.")
    elif "people_not_routed" in run and run["min_people"] > 1:
        lines.append(f"Fewer than {run['min_people']} people were not routed.")
    lines += [rule(run["min_people"]), _shown(run)]
    if run["ambiguous_share"]:
        lines.append(
            "Where a road is marked ambiguous, the records cannot tell it from one beside it: read the two together."
        )
    if population := run["population"]:
        lines.append(f"Trips are those of an average weekday, scaled to about {population['residents']:,} residents.")
        if not population["commute_rate_known"]:
            lines.append("These results do not say how often people commute, so all are taken to go daily.")
    return lines


def _listed(counts: dict[str, int]) -> str:
    return ", ".join(f"{people:,} {name.replace('_', ' ')}" for name, people in counts.items())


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
