"""How often `commute diff` marks a change as clear, with and without one, on simulated people.

    python scripts/benchmarks/flow_changes.py [--roads FILE] [--people N]

The first fortnight is compared with the second: of the same people, of other people, and of the same people after two
roads have been closed without the road file saying so. One is the busiest road with none beside it, and the other the
busiest that is marked ambiguous, if any is. The control is the length on which the published count changed at all.
The last lines say how far the privacy rule moves the first fortnight's counts, with and without levelling at junctions.
"""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely
from timing import parser_of

import commute
from commute.results.flows import RoadCounter
from commute.results.options import PublishOptions
from commute.results.privacy import published
from commute.results.tally import Travellers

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
    print(f"| {title} | {km.sum():.0f} km | {moved / km.sum():.0%} | {clear / km.sum():.1%} |")
    return flows


def report_levelling(recovery):
    counter, least = RoadCounter(recovery.roads, Travellers.of(recovery.people), "to_work"), PublishOptions.min_people
    counter.add(recovery, 0)
    people = counter.tally.people
    for title, shown in (("Rounded", published(people, least)), ("Levelled too", counter.tally.totals(least))):
        moved = np.abs(shown - people)[shown > 0]
        print(f"{title}: counts move by {moved.mean():.1f} people on average, and by {moved.max():.1f} at most")


def main():
    parser = parser_of(__doc__)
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

        print("| Between the fortnights | Road shown | Its count changed | The change was `clear` |\n|---|---|---|---|")
        before = saved(first, "before")
        report("Nothing changed; the same people", before, saved(second, "after"))
        odd, even = (np.arange(start, arguments.people, 2) for start in (1, 0))
        report(
            "Nothing changed; two halves of the people",
            saved(first.of_people(odd), "odd"),
            saved(second.of_people(even), "even"),
        )
        closures = {"Closed road": busiest(before, False), "Closed road beside another": busiest(before, True)}
        speed_kmh = roads.speed_kmh.copy()
        for segments, _ in closures.values():
            speed_kmh[segments] = CLOSED_KMH
        diverted = commute.simulate_commuters(replace(roads, speed_kmh=speed_kmh), options)
        changes = report(
            "Two busy roads were closed; the same people", before, saved(recover(roads, diverted, "second"), "closed")
        )
        for title, (_, flow) in closures.items():
            if flow is not None:
                on_it = changes[(changes["source_ids"] == flow["source_ids"]) & (changes["before"] == flow["people"])]
                print(f"  {title}:", on_it[["highway", "before", "after", "clear", "ambiguous"]].iloc[0].to_dict())
    report_levelling(first)


if __name__ == "__main__":
    main()
