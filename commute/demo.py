"""A simulated city, run from records to results and scored against its known routes."""

from pathlib import Path

from commute.analysis.evaluation import Evaluation, evaluate
from commute.analysis.person_plot import plot_person
from commute.options import DEMO_PEOPLE
from commute.recovery.inputs import Settings, open_inputs
from commute.recovery.run import recover_in_batches
from commute.results import kinds
from commute.results.folder import PERSONAL, RECORDS, Folder, load_results
from commute.results.options import PublishOptions
from commute.results.save import fill_folder
from commute.roads.read import read_roads
from commute.simulation.city import simulate_city
from commute.simulation.commuters import SimulationOptions, simulate_commuters
from hierembed.io.errors import InputError
from hierembed.io.geojson import write_geojson
from hierembed.io.outputs import atomic_folder, write_json, write_table

INPUT = f"{PERSONAL}/input"
PUBLISHING = PublishOptions(
    simulated=True,
    credit="Simulated roads, classed as in OpenStreetMap",
)
MOST_PERSON_DAYS = 500_000  # the simulated records are held in memory


def run_demo(
    folder: Folder,
    people: int = DEMO_PEOPLE,
    days: int = 28,
    seed: int = 0,
    jobs: int | None = None,
    progress: bool = False,
) -> Evaluation:
    """Write a results folder marked as simulated. `personal/` also gets the inputs, the scores and a plot.

    Args:
        folder: Where to write.
        people: How many commuters to simulate.
        days: How many days of records.
        seed: The seed of the city and its people.
        jobs: The cores to use; by default all.
        progress: Whether to show progress bars.

    Returns:
        The scores against the known routes.

    Raises:
        InputError: If the simulation would not fit in memory, or the folder holds something else.
    """
    if people * days > MOST_PERSON_DAYS:
        raise InputError(f"the demo simulates at most {MOST_PERSON_DAYS:,} days of all people together; ask for fewer")
    with atomic_folder(Path(folder), kinds.DEMO) as staging:
        city = simulate_city(seed=seed)
        roads = read_roads(city)
        simulation = simulate_commuters(roads, SimulationOptions(people=people, days=days, seed=seed))
        settings = Settings.of(jobs=jobs, progress=progress)
        with open_inputs(simulation.records, simulation.towers, roads, settings) as inputs:
            fill_folder(recover_in_batches(inputs, settings.options, staging / RECORDS), staging, PUBLISHING, None)
        write_table(simulation.records, staging / INPUT / "records.parquet")
        write_table(simulation.towers, staging / INPUT / "towers.csv")
        write_geojson([city.to_crs(4326)], staging / INPUT / "roads.geojson", simulated=True)
        write_geojson([simulation.truth.round(3)], staging / INPUT / "truth.geojson", simulated=True)
        results = load_results(staging)
        evaluation = evaluate(results, simulation.truth, curve_people=0)
        write_json(evaluation.summary, staging / PERSONAL / "scores.json")
        middling = evaluation.people.sort_values("f1", kind="stable")["user_id"].iloc[len(evaluation.people) // 2]
        plot_person(results, middling, staging / PERSONAL / "person.png")
    return evaluation
