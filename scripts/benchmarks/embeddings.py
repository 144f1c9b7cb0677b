"""How well place vectors tell kinds of place apart, on real check-ins, beside their controls.

    python scripts/benchmarks/embeddings.py --data DIR --out FOLDER [--seeds 3] [VARIANT ...]

Reads DIR/visits/*.csv.gz, which need a `category` column, and any DIR/land_use/CITY.geojson whose name begins a
visits file's. Finished runs in FOLDER are not trained again. docs/embeddings.md explains the scores.
"""

from dataclasses import replace
from functools import cache
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from scipy.spatial.distance import cdist
from timing import parser_of

import hierembed
from hierembed.data.sequences import Sequences
from hierembed.data.visits import load_visits
from hierembed.explore.similar import directions
from hierembed.models.hierplus.place_encoder.description import Description
from hierembed.places.schemes import Mesh

QUIET = {"enable_progress_bar": False}
ONE_STEP = QUIET | {"max_steps": 1}  # the vectors are finished before next-place training begins
VARIANTS = {
    "trained": {"trainer": ONE_STEP},
    "untrained": {"experiment": "untrained"},
    "histograms": {"experiment": "untrained"},  # whose vectors are then replaced
    "trained+category": {"trainer": ONE_STEP, "features": ["category"]},
    "untrained+category": {"experiment": "untrained", "features": ["category"]},
    "hier": {"method": "hier"},
    "nonhier": {"method": "nonhier"},
}
VISITS = {"busy": (10, np.inf), "quiet": (3, 9)}
NEIGHBOURS, LEAST_KM, FEWEST_PLACES = 10, 1.0, 100


def main():
    parser = parser_of(__doc__)
    parser.add_argument("variants", nargs="*", default=list(VARIANTS), help=", ".join(VARIANTS))
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seeds", type=int, default=3)
    args = parser.parse_args()
    if not (cities := {file.name.removesuffix(".csv.gz"): file for file in sorted(args.data.glob("visits/*.csv.gz"))}):
        raise SystemExit(f"needs check-ins in {args.data / 'visits'}")
    rows = []
    for variant in args.variants:
        for seed in range(args.seeds):
            runs = {
                city: run(file, variant, seed, args.out / f"{city}-{variant}-{seed}") for city, file in cities.items()
            }
            scores = [
                each for city in cities for each in within(city, cities[city], runs[city], variant, args.data, seed)
            ]
            if variant in ("trained", "untrained"):
                scores += [each for pair in permutations(cities, 2) for each in across(*pair, cities, runs)]
            rows += [(variant, *each) for each in scores]
    table = pd.DataFrame(rows, columns=["variant", "score", "data", "value"])
    for score, part in table.groupby("score", sort=False):
        groups = part.groupby(["data", "variant"], sort=False).value
        cells = groups.mean().map("{:.3f}".format) + groups.std().map(" ± {:.3f}".format).replace(" ± nan", "")
        print(f"\n{score}\n{cells.unstack().to_string()}")


def run(file, variant, seed, folder):
    if not (folder / "metrics.json").exists():
        hierembed.PlaceEmbedder(seed=seed, **{"trainer": QUIET} | VARIANTS[variant]).fit(file).save(folder)
    return hierembed.PlaceEmbedder.load(folder)


def within(city, file, embedder, variant, data, seed):
    atlas = with_histograms(embedder.atlas, file) if variant == "histograms" else embedder.atlas
    for group in VISITS:
        if "category" not in variant and len(places := kinds(file, group)) >= FEWEST_PLACES:
            yield f"similar {group} places", city, precision(atlas, places, atlas, places)
            yield f"similar {group} places, by chance", city, chance(places, places)
    for labels in data.glob("land_use/*.geojson"):
        if city.startswith(labels.stem):
            scores = hierembed.study_land_use(atlas, labels, hierembed.LandUseOptions(seed=seed)).scores
            blocked = scores[scores.split == "blocked"].set_index("predictor").macro_f1
            yield "land use in held-out blocks", city, blocked["embedding"]
            yield "land use in held-out blocks, from visit profiles", city, blocked["visit_profile"]
            yield "land use in held-out blocks, from the nearest label", city, blocked["nearest_label"]


def across(source, target, cities, runs):
    """Embed the target's visits with the source's encoder."""
    atlas, pair = runs[source].embed_atlas(cities[target]), f"{source} -> {target}"
    asked, searched = kinds(cities[source], "busy"), kinds(cities[target], "busy")
    yield "similar busy places, by another city's encoder", pair, precision(atlas, searched, atlas, searched)
    asked = asked[asked.kind.isin(searched.kind)]
    yield "like this one, in the other city", pair, precision(runs[source].atlas, asked, atlas, searched)
    yield "like this one, in the other city, by chance", pair, chance(asked, searched)


@cache
def kinds(file, group):
    """Each place's commonest category, indexed by the place's id."""
    visits = pd.read_csv(file).dropna(subset="category")
    rows, places = Mesh().locate(visits)
    by_place = visits.category.groupby(places.ids[rows])
    table = by_place.agg(kind=lambda each: each.value_counts().index[0], visits="size")
    return table[table.visits.between(*VISITS[group])]


def precision(atlas, asked, other, searched):
    """The share of each asked place's nearest vectors among the searched, over 1 km away, that are of its kind."""
    (asked_kind, queries, from_km), (kind, vectors, to_km) = found_in(atlas, asked), found_in(other, searched)
    similarity = np.where(cdist(from_km, to_km) > LEAST_KM, queries @ vectors.T, -np.inf)
    nearest = np.argpartition(-similarity, NEIGHBOURS, axis=1)[:, :NEIGHBOURS]
    return (kind[nearest] == asked_kind[:, None]).mean(1).sum() / len(asked)  # a place with no vector scores 0


def found_in(atlas, places):
    rows = atlas.vocabulary.places.find(places.index)
    vectors = atlas.vectors[rows[rows >= 0]]
    xyz_km = atlas.vocabulary.places.xyz_km()[rows[rows >= 0]]
    return places.kind.to_numpy(object)[rows >= 0], directions(vectors, vectors.mean(0)), xyz_km


def chance(asked, searched):
    return asked.kind.map(searched.kind.value_counts(normalize=True)).mean()


def with_histograms(atlas, file):
    """The strongest rule with no network: all that the network reads of a place, scaled as it is for the network."""
    visits = Sequences.of(load_visits(file)[0])
    description = Description(visits)
    scales = torch.cat([description.usual(name) for name in description.measures]).add(0.003).rsqrt().numpy()
    vectors = np.hstack([description.excess(name) for name in description.measures]) * scales
    return replace(atlas, vectors=vectors[visits.visited().find(atlas.vocabulary.places.ids)])


if __name__ == "__main__":
    main()
