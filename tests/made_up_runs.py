"""Runs made by hand, for testing what reads a run without training one."""

import json

import numpy as np
import pandas as pd
from click.testing import CliRunner
from scipy import sparse

from hierembed.cli import main
from hierembed.places import mesh
from hierembed.places.atlas import HOURS_PER_WEEK, Atlas
from hierembed.places.scheme import Places
from hierembed.places.schemes import Mesh
from hierembed.places.vocabulary import Vocabulary

CORNER = np.array([32_000, 83_200])  # 33°20'N 130°E, a corner of an 80 km cell


def atlas_of(cells, people, vectors_of=None, hours=0, simulated=False, scheme=None):
    """An atlas of visits, each by `people[i]` to `cells[i]`. `vectors_of(cells)` embeds them; by default as noise."""
    scheme, (lon, lat) = scheme or Mesh(), mesh.centres(cells)
    rows, places = scheme.locate(pd.DataFrame({"lon": lon, "lat": lat, "place_id": mesh.ids_of(cells)}))
    vocabulary = Vocabulary.of(scheme, places)
    place, ones = vocabulary.find(places)[rows], np.ones(len(cells), np.int32)
    by_hour = sparse.csr_array((ones, (place, ones * hours)), (len(vocabulary), HOURS_PER_WEEK))
    noise = np.random.default_rng(0).normal(size=(len(vocabulary), 8))
    vectors = vectors_of(cells_of(vocabulary)) if vectors_of else noise
    return Atlas(vocabulary, vectors.astype(np.float32), by_hour, sparse.csr_array((ones, (place, people))), simulated)


def cells_of(vocabulary):
    return mesh.cells_at(vocabulary.places.lon, vocabulary.places.lat)


def places_in(cells):
    """The mesh's places for these cells, in their order."""
    return Places(mesh.ids_of(cells).astype(object), *mesh.centres(cells))


def lattice(side=16, step=4):
    """One place in each 500 m cell of a square."""
    return CORNER + step * np.indices((side, side)).reshape(2, -1).T


def point_of(cell):
    return tuple(float(degrees[0]) for degrees in mesh.centres(np.array([cell])))


def write_run(folder, atlas=None, overrides=(), **metrics):
    scores = {"acc_at_1": 0.25, "acc_at_5": 0.5, "acc_at_10": 0.625, "mrr": 0.375}
    defaults = {
        **{"method": "hier", "city": "town", "seed": 0, "simulated": False, "evaluated_on": "test", **scores},
        **{"test_loss": 4.0, "val_loss": 4.5, "unknown_target_share": 0.125, "targets": 80, "best_epoch": 2},
        "baselines": {"counting": scores | {"acc_at_1": 0.312}, "popularity": scores | {"acc_at_1": 0.012}},
        "by_visits": [{"visits": "1-2", "targets": 9, "acc_at_1": 0.111, "acc_at_5": None, "counting_acc_at_1": 0.0}],
        "data": {"people": 9, "train_sequences": 20, "train_targets": 1234, "places": 50, "regions": {"1km": 7}},
        "curves": [{"epoch": epoch, "train_loss": 6 - epoch, "val_loss": 6 - epoch / 2} for epoch in (1, 2, 3)],
    }
    (folder / ".hydra").mkdir(parents=True)
    (folder / ".hydra/overrides.yaml").write_text(json.dumps(list(overrides)))
    (folder / "metrics.json").write_text(json.dumps(defaults | metrics))
    if atlas is not None:
        atlas.save(folder)
    return folder


def hierembed(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def refusal(*arguments):
    """The one line with which a command fails."""
    result = hierembed(*arguments)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    return line
