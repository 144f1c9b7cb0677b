"""How often `commute diff` marks a change as clear, with and without one, on simulated people.

    python scripts/benchmarks/flow_changes.py [--roads FILE] [--people N]

The first fortnight is compared with the second: of the same people, of other people, and of the same people after two
roads have been closed without the road file saying so. One is the busiest road with none beside it, and the other the
busiest that is marked ambiguous, if any is. The control is the length on which the published count changed at all.
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

import commute

CLOSED_KMH = 0.01
CLOSED_WITHIN_M = 1000  # of the busiest segment, the rest of its road is closed too
LEAST_LENGTH_M = 200  # of that segment
FORTNIGHTS = {"first": {"end": "2024-03-17"}, "second": {"start": "2024-03-18"}}


def recover(roads, simulation, fortnight):
    return commute.recover_routes(simulation.records, simulation.towers, roads, jobs=1, **FORTNIGHTS[fortnight])


def busiest(results, ambiguous):
    """The segments of the road around the busiest long flow, and that flow."""
    flows, roads = results.flows, results.roads
    flows = flows[(flows["ambiguous"] == ambiguous) & (roads.length_m[flows["segment_id"]] >= LEAST_LENGTH_M)]
    if flows.empty:
        return np.empty(0, int), None
    flow, lines = flows.nlargest(1, "people").iloc[0], roads.segment_lines()
    same_road = np.array(roads.source_ids(np.arange(len(roads)))) == flow["source_ids"]
    return np.flatnonzero(same_road & shapely.dwithin(lines, lines[flow["segment_id"]], CLOSED_WITHIN_M)), flow


def report(title, before, after):
    flows = commute.diff_results(before, after).flows
    km = flows["length_m"] / 1e3
    clear, moved = km[flows["clear"]].sum(), km[flows["change_at_least"] != 0].sum()
    print(f"{title}: of {km.sum():.0f} km, {moved / km.sum():.1%} changed and {clear / km.sum():.1%} clearly")
    return flows


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--roads", help="a road file; by default the simulated city")
    parser.add_argument("--people", type=int, default=1000)
    arguments = parser.parse_args()
    roads = commute.read_roads(arguments.roads or commute.simulate_city())
    options = commute.SimulationOptions(people=arguments.people)
    simulation = commute.simulate_commuters(roads, options)
    first, second = (recover(roads, simulation, fortnight) for fortnight in FORTNIGHTS)
    with tempfile.TemporaryDirectory() as folder:

        def saved(recovery, name):
            return commute.save_results(recovery, Path(folder, name), zone_size_m=10_000)

        before = saved(first, "before")
        report("Same people, nothing changed", before, saved(second, "after"))
        odd, even = (np.arange(start, arguments.people, 2) for start in (1, 0))
        report(
            "Other people, nothing changed", saved(first.of_people(odd), "odd"), saved(second.of_people(even), "even")
        )
        closures = {"Closed road": busiest(before, False), "Closed road beside another": busiest(before, True)}
        speed_kmh = roads.speed_kmh.copy()
        for segments, _ in closures.values():
            speed_kmh[segments] = CLOSED_KMH
        diverted = commute.simulate_commuters(replace(roads, speed_kmh=speed_kmh), options)
        changes = report("Same people, roads closed", before, saved(recover(roads, diverted, "second"), "closed"))
        for title, (_, flow) in closures.items():
            if flow is not None:
                on_it = changes[(changes["source_ids"] == flow["source_ids"]) & (changes["before"] == flow["people"])]
                print(f"  {title}:", on_it[["highway", "before", "after", "clear", "ambiguous"]].iloc[0].to_dict())


if __name__ == "__main__":
    main()
