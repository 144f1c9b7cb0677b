"""Simulated visits for timing. The movement is crude, so they say nothing about accuracy."""

import numpy as np
import pandas as pd

from hierembed.places import mesh

VISITS_EACH, HAUNTS = 40, 6
PAPER_PLACES, PAPER_PEOPLE = 312_112, 94_204


def random_walks(places, people):
    """Visits as `read_visits` gives them. Each person moves among a few nearby places.

    Every place is also a stray visit of somebody who trains, as all but a fiftieth of the people do.
    """
    rng, total = np.random.default_rng(0), people * VISITS_EACH
    centres = rng.normal(0, 2 * places**0.5, (places // 100, 2))
    spots = rng.normal(centres[rng.zipf(1.2, 4 * places) % len(centres)], 30)
    cells = mesh.cells_of(np.unique(mesh.keys_of(spots.astype(np.int64) + mesh.cells_at([133], [34]))))
    cells = cells[np.lexsort([mesh.keys_of(mesh.coarsen(cells, size_m)) for size_m in mesh.REGIONS_M[::-1]])]
    cells = cells[np.sort(rng.choice(len(cells), places, replace=False))]
    haunts = rng.integers(places, size=(people, 1)) + rng.integers(1, 500, (people, 1)) * np.arange(HAUNTS)
    turns = rng.integers(1, HAUNTS, (people, VISITS_EACH)).cumsum(1) % HAUNTS
    place = np.take_along_axis(haunts, turns, 1).ravel() % places
    split = np.digitize(np.arange(people) / people, [0.98, 0.99]).repeat(VISITS_EACH)
    place[rng.choice((split == 0).sum(), places, replace=False)] = np.arange(places)
    seconds = rng.integers(3_600, 40_000, (people, VISITS_EACH)).cumsum(1).ravel()
    started_at, (lon, lat) = np.datetime64("2024-04-01", "s") + seconds, mesh.centres(cells)
    columns = {
        "user_id": pd.Categorical.from_codes(np.arange(people).repeat(VISITS_EACH), np.arange(people).astype(str)),
        "started_at": started_at,
        "finished_at": started_at + rng.integers(300, 3_600, total),
        "lon": lon[place],
        "lat": lat[place],
        "split": pd.Categorical.from_codes(split, ["train", "val", "test"]),
    }
    return pd.DataFrame(columns, copy=False)
