"""A simulated city, run from records to results and scored against its known routes."""

from pathlib import Path

from commute.analysis.evaluation import Evaluation, evaluate
from commute.analysis.plots import plot_person
from commute.options import DEMO_PEOPLE, PublishOptions
from commute.recovery.run import recover_routes
from commute.results.folder import Folder, fill_folder, load_results
from commute.results.geojson import write_geojson
from commute.results.personal import PERSONAL, RECORDS
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from hierembed.io.outputs import atomic_folder, write_json, write_table

INPUT = f"{PERSONAL}/input"
CREDIT = "Simulated roads, classed as in OpenStreetMap"
ZONE_M = 4000  # so few people fill no pair of 1 km cells


def run_demo(
    folder: Folder, people: int = DEMO_PEOPLE, days: int = 28, seed: int = 0, jobs: int | None = None
) -> Evaluation:
    """Write a results folder marked as simulated. `personal/` also gets the inputs, the scores and a plot."""
    with atomic_folder(Path(folder)) as staging:
        city = simulate_city(seed=seed)
        roads = read_roads(city)
        simulation = simulate_commuters(roads, SimulationOptions(people=people, days=days, seed=seed))
        recovery = recover_routes(
            simulation.records, simulation.towers, roads, jobs=jobs, records_dir=staging / RECORDS
        )
        fill_folder(recovery, staging, PublishOptions(simulated=True, credit=CREDIT, zone_size_m=ZONE_M), None)
        write_table(simulation.records, staging / INPUT / "records.parquet")
        write_table(simulation.towers, staging / INPUT / "towers.csv")
        write_geojson([city.to_crs(4326)], staging / INPUT / "roads.geojson", simulated=True)
        write_geojson([simulation.truth], staging / INPUT / "truth.geojson", simulated=True)
        results = load_results(staging)
        evaluation = evaluate(results, simulation.truth, curve_people=0)
        write_json(evaluation.summary, staging / PERSONAL / "scores.json")
        middling = evaluation.people.sort_values("f1", kind="stable")["user_id"].iloc[len(evaluation.people) // 2]
        plot_person(results, middling, staging / PERSONAL / "person.png")
    return evaluation
