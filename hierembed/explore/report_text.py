"""The words, tables and chart beside the report's map, for a reader who has never heard of the method."""

from typing import Any

import pandas as pd
from matplotlib.ticker import MaxNLocator

from hierembed.explore.areas import Areas
from hierembed.land_use.saved import SavedStudy
from hierembed.maps import style
from hierembed.maps.page import Section, picture_of
from hierembed.places.atlas import Atlas
from hierembed.places.schemes import H3, Mesh, Venues

Metrics = dict[str, Any]

MODEL = "This model"
CLEAR_F1 = 0.03  # macro-F1 in held-out blocks varies about this much from one draw of the blocks to the next

_SCORES = {  # key: heading, meaning
    "acc_at_1": ("Top\N{NBSP}1", "The share of visits for which the first guess was right."),
    "acc_at_5": ("Top\N{NBSP}5", "The share for which the right place was among the first five guesses."),
    "acc_at_10": ("Top\N{NBSP}10", "The same for the first ten."),
    "mrr": ("MRR", "Mean reciprocal rank: 1 if the right place comes first, ½ if second, and so on, on average."),
}
_BASELINES = {
    "popularity": "Guesses the places that everybody visits most.",
    "counting": "Guesses the places that this person has visited most, favouring recent visits.",
    "markov": "Guesses where this person, or else other people, went next from the current place.",
}
_LAND_USE_SCORES = {
    "macro_f1": (
        "Macro-F1",
        "From 0 to 1: how well each class is found, with rare classes counting as much as common.",
    ),
    "accuracy": ("Accuracy", "The share of places given the right class."),
    "rural_macro_f1": ("Rural F1", "Macro-F1 for the 30% of places with the fewest visits."),
}
_LAND_USE_BASELINES = {
    "visit_profile": "The same classifier, given the hours at which a place and its surroundings are visited.",
    "nearest_label": "Copies the class of the nearest place whose label is known.",
    "majority": "Always guesses the commonest class.",
}


def title(metrics: Metrics, atlas: Atlas) -> str:
    """The heading of the page."""
    city = "" if metrics["city"] == "custom" else f" in {metrics['city'].replace('_', ' ').title()}"
    return f"How people use {len(atlas.vectors):,} places{city}"


def introduction(metrics: Metrics, atlas: Atlas) -> list[str]:
    """What was trained on, and how to use the page."""
    scheme = atlas.vocabulary.scheme
    kinds = {Mesh: "a square about 125 m wide", H3: f"a hexagon about {scheme.size_m:,.0f} m wide", Venues: "a venue"}
    return [
        f"A model (method {metrics['method']}, seed {metrics['seed']}) was trained on {atlas.hours.sum():,} visits by "
        f"{metrics['data']['people']:,} people. It gives each place (here {kinds.get(type(scheme), 'a zone')}) "
        f"an embedding: {atlas.vectors.shape[1]} numbers that are alike for places that people use alike.",
        "Click or tap a place to see when it is visited and which places are most like it.",
    ]


def sections(metrics: Metrics, areas: Areas, study: SavedStudy | None) -> list[Section]:
    """The blocks under the introduction."""
    return [
        _next_place(metrics),
        *(_land_use(study) if study else ()),
        _by_visits(metrics),
        _curves(metrics),
        Section("Which places are on the map", _privacy(areas)),
    ]


def _next_place(metrics: Metrics) -> Section:
    baselines = dict(sorted(metrics["baselines"].items(), key=lambda item: -item[1]["acc_at_1"]))
    rows = {MODEL: metrics, **{_spelled(name): scores for name, scores in baselines.items()}}
    table = pd.DataFrame(rows.values(), rows, list(_SCORES), float).rename(columns=_headings(_SCORES))
    part = "test visits" if metrics["evaluated_on"] == "test" else "validation visits, which also chose when to stop"
    text = (
        f"The model guessed where people would go next, for {metrics['targets']:,} {part}. It was not trained on them. "
        f"{metrics['unknown_target_share']:.1%} went to a place that it did not know, and count as misses.\n"
        f"{_verdict(metrics)} The other rows are simpler rules, scored on the same visits. Higher is better."
    )
    terms = dict(_SCORES.values()) | {_spelled(name): _BASELINES[name] for name in baselines if name in _BASELINES}
    return Section("Is the model good?", text, table.reset_index(names=""), terms=terms, bold_rows=[0])


def _verdict(metrics: Metrics) -> str:
    """A lead counts as clear if it is over two standard errors of the model's share."""
    if metrics.get("acc_at_1") is None:
        return "The model has no score."
    name, rival = max(metrics["baselines"].items(), key=lambda item: item[1]["acc_at_1"])
    own, lead = metrics["acc_at_1"], metrics["acc_at_1"] - rival["acc_at_1"]
    noise = 2 * (own * (1 - own) / metrics["targets"]) ** 0.5
    verdict = "about as good as" if abs(lead) <= noise else "better than" if lead > 0 else "worse than"
    return (
        f"Its first guess was right {own:.1%} of the time. That is {verdict} the best simpler rule "
        f"({_spelled(name)}, {rival['acc_at_1']:.1%})."
    )


def _by_visits(metrics: Metrics) -> Section:
    scores = {"acc_at_1": "Top\N{NBSP}1", "acc_at_5": "Top\N{NBSP}5", "counting_acc_at_1": "Counting, top\N{NBSP}1"}
    table = pd.DataFrame(metrics["by_visits"], columns=["visits", "targets", *scores])
    table = table.astype(dict.fromkeys(scores, float))
    text = "The same guesses, split by how many visits the right place had in training. Quiet places are harder."
    headings = {"visits": "Visits in training", "targets": "Guesses", **scores}
    return Section("Busy and quiet places", text, table.rename(columns=headings))


def _curves(metrics: Metrics) -> Section:
    curves = pd.DataFrame(metrics["curves"], columns=["epoch", "train_loss", "val_loss"], dtype=float)
    if curves.empty:
        return Section("How training went", "The run recorded no pass through the training visits.")
    text = (
        "The loss measures how surprised the model is by the next place, so lower is better. An epoch is one pass "
        "through the training visits. The model was kept as it stood when its loss on the validation visits was lowest."
    )
    with style.new_figure(4.2, 2.3) as figure:
        axes = figure.subplots()
        axes.plot(curves.epoch, curves[["train_loss", "val_loss"]], marker=".", label=["training", "validation"])
        if metrics["best_epoch"] is not None:
            axes.axvline(metrics["best_epoch"], color=style.ROAD, zorder=0, label="kept")
        axes.set(xlabel="epoch", ylabel="loss")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        axes.legend()
        return Section("How training went", text, figure=picture_of(figure))


def _land_use(study: SavedStudy) -> list[Section]:
    def table(split: str) -> pd.DataFrame:
        scores = study.scores[study.scores.split == split].set_index("predictor")[list(_LAND_USE_SCORES)]
        named = scores.rename(index=lambda name: MODEL if name == "embedding" else _spelled(name))
        return named.rename(columns=_headings(_LAND_USE_SCORES)).reset_index(names="")

    f1 = study.scores[study.scores.split == "blocked"].set_index("predictor").macro_f1
    rival = f1.drop("embedding").idxmax()
    lead = f1["embedding"] - f1[rival]
    verdict = "about as well as" if abs(lead) < CLEAR_F1 else "better than" if lead > 0 else "worse than"
    blocked = (
        f"A linear classifier learned {len(study.classes)} classes of land use from the embeddings. It was tested on "
        f"blocks {study.splits['block_m']:,} m wide, having seen no label within {study.splits['buffer_m']:,g} m. "
        f"By macro-F1 it did {verdict} the best simpler rule ({_spelled(rival)})."
    )
    random = (
        "The paper that introduced the method tests on places drawn at random. Their neighbours give the labels away, "
        "so these scores flatter any rule that knows where a place is."
    )
    terms = dict(_LAND_USE_SCORES.values()) | {_spelled(name): text for name, text in _LAND_USE_BASELINES.items()}
    return [
        Section("Do the embeddings reveal land use?", blocked, table("blocked"), terms=terms, bold_rows=[0]),
        Section("Land use on a random split", random, table("random"), bold_rows=[0]),
    ]


def _privacy(areas: Areas) -> str:
    if areas.min_visitors == 1:
        return areas.summary()
    return (
        "A place that few people visit could be somebody's home, so it is shown only as part of a region, in a paler "
        f"colour. {areas.summary()}"
    )


def _headings(scores: dict[str, tuple[str, str]]) -> dict[str, str]:
    return {key: heading for key, (heading, _) in scores.items()}


def _spelled(name: str) -> str:
    return name.replace("_", " ").capitalize()
