"""The paper's land-use study, scored on held-out blocks of the city as well as on its own random split."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import NamedTuple

import geopandas as gpd
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from tqdm import tqdm

from hierembed.io.coordinates import positions_m
from hierembed.io.errors import InputError
from hierembed.io.ledger import Ledger
from hierembed.land_use.folds import Fold, blocked_folds, random_fold, search_tree
from hierembed.land_use.label_files import LabelSource, read_labels
from hierembed.land_use.labels import label_places, outlines_of
from hierembed.land_use.options import LandUseOptions
from hierembed.land_use.probe import Classes, Features, Probe, fit_probe
from hierembed.land_use.saved import fingerprint_of
from hierembed.land_use.scores import UNTESTED, confusion, least_visited, score_table
from hierembed.land_use.visit_profiles import visit_profiles
from hierembed.places import mesh
from hierembed.places.atlas import Atlas
from hierembed.places.scheme import Places, Scheme

FEWEST_PLACES = 20
MOST_CLASSES = 500

Predictor = Callable[[Fold], Classes]


@dataclass(frozen=True)
class LandUseStudy:
    """The result of `study_land_use`.

    Attributes:
        scores: `macro_f1, accuracy, rural_macro_f1, rural_accuracy` by `split` (`blocked`, `random`) and `predictor`.
        confusion: Places by true class (rows) and by the embedding's guess (columns), on the blocked split.
        predictions: For every place, its `label` if it has one, the class `predicted` by the classifier of the random
            split with its `probability`, and `held_out`: the guess made while the place's block was held out.
        classes: For each `label`, its `places` and the `areas` (polygons or mesh cells) that they lie in.
        ledger: What became of the rows of the labels.
        options: The options with which the study was made.
        outlines: The labels' polygons or mesh cells, which a report draws as its base; None for points.
        scheme: The run's kind of places.
        simulated: Whether the run was on simulated visits.
        fingerprint: Ties a saved study to the embeddings that it scored.
    """

    scores: pd.DataFrame
    confusion: pd.DataFrame
    predictions: pd.DataFrame
    classes: pd.DataFrame
    ledger: Ledger
    options: LandUseOptions
    outlines: gpd.GeoDataFrame | None
    scheme: Scheme
    simulated: bool
    fingerprint: int

    def metrics(self) -> dict[str, float]:
        """The scores under flat names such as `land_use/blocked/embedding/macro_f1`."""
        stacked = self.scores.set_index(["split", "predictor"]).stack().dropna()
        return {"/".join(["land_use", *names]): float(value) for names, value in stacked.items()}

    def summary(self) -> str:
        """The scores as text for a terminal."""
        titles = {
            "blocked": f"Held-out {self.options.block_m} m blocks with a {self.options.buffer_m:g} m buffer",
            "random": "The paper's random split, where neighbours give the labels away",
        }
        counts = f"{self.classes.places.sum():,} of {len(self.predictions):,} places in {len(self.classes)} classes"
        title = "Land use (simulated data)" if self.simulated else "Land use"
        lines = [f"{title}: {counts}; rural is the least-visited 30%"]
        for split, scores in self.scores.groupby("split", sort=False):
            table = scores.drop(columns="split").set_index("predictor").rename_axis(None)
            lines += ["", titles[split], table.to_string(float_format="{:.3f}".format, na_rep="-")]
        return "\n".join(lines)


def study_land_use(
    atlas: Atlas, labels: LabelSource, options: LandUseOptions | None = None, *, progress: bool = False
) -> LandUseStudy:
    """Test how well a linear classifier reads land use from the embeddings, beside three baselines.

    Args:
        atlas: The run's places and embeddings.
        labels: A file, a folder, a list of files or a (Geo)DataFrame, holding polygons, points, a table by mesh code or
            MLIT's mesh.
        options: How to read the labels and hold places out. The splits depend on the labelled places and
            `options.seed` alone, never on the embeddings.
        progress: Whether to show a progress bar.

    Returns:
        The scores, and a predicted class for every place.

    Raises:
        InputError: The labels cannot be read, cover fewer than 20 places, or have under 2 or over 500 classes.
    """
    options, scheme, all_places = options or LandUseOptions(), atlas.vocabulary.scheme, atlas.vocabulary.places
    found, ledger, table = labels_of(scheme, all_places, labels, options)
    rows = found.index.to_numpy()
    truth, names = pd.factorize(found.label, sort=True)
    places, visits = all_places[rows], atlas.hours.sum(axis=1)
    paper = random_fold(len(rows), options.seed)
    splits = {"blocked": blocked_folds(places, _anchors(found, places, options), options), "random": [paper]}
    guesser = _Guesser(rows, truth, len(visits))
    predicted, probability = guesser.probe(atlas.vectors, paper).predict(atlas.vectors)

    def by_embedding(fold: Fold) -> Classes:
        return predicted[rows[fold.test]] if fold is paper else guesser.by_probe(atlas.vectors, fold)

    predictors: dict[str, Predictor] = {
        "embedding": by_embedding,
        "visit_profile": partial(guesser.by_probe, visit_profiles(atlas)),
        "nearest_label": partial(guesser.by_nearest, positions_m(places.lon, places.lat)),
        "majority": guesser.by_majority,
    }
    trials = tqdm(
        list(product(splits, predictors)), "Classifying", leave=False, delay=2, disable=None if progress else True
    )
    guesses = {(split, name): _over_folds(predictors[name], splits[split], len(rows)) for split, name in trials}
    held_out = guesses["blocked", "embedding"]
    predictions = {
        **all_places.columns(),
        "visits": visits,
        "label": found.label,
        "predicted": names[predicted],
        "probability": probability,
        "held_out": pd.Series(names[held_out], rows),
    }
    return LandUseStudy(
        scores=score_table(truth, guesses, least_visited(visits[rows], options.seed)),
        confusion=pd.DataFrame(confusion(truth, held_out, len(names)), names.rename("label"), names),
        predictions=pd.DataFrame(predictions, index=pd.RangeIndex(len(visits))),
        classes=found.groupby("label").area.agg(places="size", areas="nunique").reset_index(),
        ledger=ledger,
        options=options,
        outlines=outlines_of(table),
        scheme=scheme,
        simulated=atlas.simulated,
        fingerprint=fingerprint_of(atlas.vectors),
    )


class Labelling(NamedTuple):
    """Labels that allow a study.

    Attributes:
        found: The labelled places, from `label_places`.
        ledger: What became of the rows of the labels.
        table: The labels themselves, from `read_labels`.
    """

    found: pd.DataFrame
    ledger: Ledger
    table: pd.DataFrame


def labels_of(scheme: Scheme, places: Places, labels: LabelSource, options: LandUseOptions) -> Labelling:
    """Read labels, give them to places, and check that they allow a study.

    Args:
        scheme: The kind of places.
        places: The places to label.
        labels: As for `study_land_use`.
        options: How to read the labels.

    Returns:
        The labelled places, with the ledger and the labels as they were read.

    Raises:
        InputError: The labels cannot be read, cover fewer than 20 places, or have under 2 or over 500 classes.
    """
    table, ledger = read_labels(labels, options)
    found = label_places(scheme, places, table, ledger)
    if len(found) < FEWEST_PLACES:
        lon, lat = np.median(places.lon), np.median(places.lat)
        raise InputError(
            f"{ledger.source}: labels only {len(found)} of the run's {len(places):,} places, "
            f"of {FEWEST_PLACES} needed; it must cover longitude {lon:.2f}, latitude {lat:.2f}, the two not swapped"
        )
    if not 2 <= (classes := found.label.nunique()) <= MOST_CLASSES:
        raise InputError(
            f"{ledger.source}: a study needs 2 to {MOST_CLASSES} classes, and the places have {classes:,}; "
            "name the column of classes with --label-column"
        )
    return Labelling(found, ledger, table)


def _anchors(found: pd.DataFrame, places: Places, options: LandUseOptions) -> mesh.Cells:
    """Places follow the centre of their polygon into one block, unless the polygon reaches beyond a block's width."""
    centres, cells = found[["row", "column"]].to_numpy(), mesh.cells_at(places.lon, places.lat)
    is_near = np.abs(centres - cells).max(1, keepdims=True) * mesh.PLACE_M <= options.block_m
    return np.where(is_near, centres, cells)


class _Guesser:
    """The ways to guess the classes of a fold's test places. The labelled places are `rows` of all `places`."""

    def __init__(self, rows: NDArray[np.intp], truth: Classes, places: int) -> None:
        self._rows, self._truth = rows, truth
        self._by_place = np.full(places, UNTESTED)
        self._by_place[rows] = truth

    def probe(self, features: Features, fold: Fold) -> Probe:
        return fit_probe(features, self._by_place, self._rows[fold.train], self._rows[fold.val])

    def by_probe(self, features: Features, fold: Fold) -> Classes:
        return self.probe(features, fold).predict(features[self._rows[fold.test]])[0]

    def by_nearest(self, positions: NDArray[np.float64], fold: Fold) -> Classes:
        _, nearest = search_tree(positions[fold.known]).query(positions[fold.test], workers=-1)
        return np.asarray(self._truth[fold.known[nearest]])

    def by_majority(self, fold: Fold) -> Classes:
        return np.full(len(fold.test), np.bincount(self._truth[fold.known]).argmax())


def _over_folds(predictor: Predictor, folds: Sequence[Fold], places: int) -> Classes:
    """Each labelled place's class as guessed in the fold that tests it, or `UNTESTED`."""
    guess = np.full(places, UNTESTED)
    for fold in folds:
        guess[fold.test] = predictor(fold)
    return guess
