"""The words, tables and chart beside the report's map, for a reader who has never heard of the method."""

from operator import itemgetter
from typing import Any

import numpy as np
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
    "ndcg_at_10": ("NDCG", "Like MRR, with credit that fades more slowly, and none after the tenth guess."),
}
_BASELINES = {
    "popularity": "Guesses the places that everybody visits most.",
    "counting": "Guesses the places that this person has visited most, favouring recent visits.",
    "habit": "Like counting, but visits that followed the current place count five times.",
    "usual_place": "Guesses where this person most often was at that hour, on that kind of day.",
    "fpmc": "A well-known learned model, which combines the person's taste with moves between places.",
    "markov": "Guesses where this person, or else other people, went next from the current place.",
}
_CASES = {  # key: heading, meaning
    "returns": ("Returns", "Visits to a place where the person had been before."),
    "new_places": ("New places", "Visits to any other place. These are far harder to guess."),
    "time_given": ("Time given", "All visits, with the model told when each one begins."),
    "current_session_only": ("Session only", "All visits, with the model shown only the person's latest outing."),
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
    """Give the heading of the page, from the run's `metrics` and `atlas`."""
    is_named = _is_trained(metrics) and metrics["city"] != "custom"
    city = f" in {metrics['city'].replace('_', ' ').title()}" if is_named else ""
    return f"How people use {len(atlas.vectors):,} places{city}"


def introduction(metrics: Metrics, atlas: Atlas) -> list[str]:
    """Give the opening paragraphs, which say from the run's `metrics` and `atlas` what the page rests on."""
    scheme = atlas.vocabulary.scheme
    kinds = {Mesh: "a square about 125 m wide", H3: f"a hexagon about {scheme.size_m:,.0f} m wide", Venues: "a venue"}
    learned = "was made from them" if _is_trained(metrics) else "was trained on other data"
    people = np.count_nonzero(atlas.visitors.sum(axis=0))
    return [
        f"The data are {atlas.hours.sum():,} visits by {people:,} people. A place here is "
        f"{kinds.get(type(scheme), 'a zone')}. A model (method {metrics['method']}, seed {metrics['seed']}) {learned}, "
        f"and gave each place an embedding: {atlas.vectors.shape[1]} numbers that are alike for places used alike.",
        "Click or tap a place to see when it is visited and which places are most like it.",
    ]


def sections(metrics: Metrics, areas: Areas, study: SavedStudy | None) -> list[Section]:
    """Write the blocks under the introduction.

    Args:
        metrics: The run's metrics.json, or the embedded.json that `hierembed embed` wrote.
        areas: The places and regions that may be shown.
        study: The run's land-use study, if it has one.

    Returns:
        The scores, if the run has any, and last which places are on the map.
    """
    land_use, privacy = _land_use(study) if study else [], Section("Which places are on the map", _privacy(areas))
    if not _is_trained(metrics):
        return [*land_use, privacy]
    return [_next_place(metrics), *land_use, *_by_case(metrics), _by_visits(metrics), _curves(metrics), privacy]


def _is_trained(metrics: Metrics) -> bool:
    """False for visits that were only embedded with another run's model, and so have no scores."""
    return "baselines" in metrics


def _next_place(metrics: Metrics) -> Section:
    baselines = dict(sorted(metrics["baselines"].items(), key=lambda item: -item[1]["acc_at_1"]))
    rows = {MODEL: metrics, **{_spelled(name): scores for name, scores in baselines.items()}}
    table = pd.DataFrame(rows.values(), rows, list(_SCORES), float).dropna(axis="columns", how="all")
    meanings = dict(_SCORES[score] for score in table)
    part = "test visits" if metrics["evaluated_on"] == "test" else "validation visits"
    task = "where a person will be at a given time" if "usual_place" in baselines else "where a person goes next"
    learned = f"The model learned from {metrics['data']['train_targets']:,} visits to guess {task}. "
    text = (
        f"{learned if metrics.get('epochs') != 0 else 'This model is a control: it was not trained at all. '}"
        f"It was scored on {metrics['targets']:,} {part}, which it had not learned from. "
        f"{metrics['unknown_target_share']:.1%} went to a place that training had not seen.\n"
        f"{_verdict(metrics)} Baselines are simpler methods, scored on the same visits. Higher is better."
    )
    terms = meanings | {_spelled(name): _BASELINES[name] for name in baselines if name in _BASELINES}
    table = table.rename(columns=_headings(_SCORES))
    return Section("Is the model good?", text, table.reset_index(names=""), terms=terms, bold_rows=[0])


def _verdict(metrics: Metrics) -> str:
    """The model is told from the best rule only if that rule's score lies outside the model's 95% interval."""
    if (own := metrics.get("acc_at_1")) is None:
        return "The model has no score."
    name, rival = max(((name, scores["acc_at_1"]) for name, scores in metrics["baselines"].items()), key=itemgetter(1))
    if over_people := metrics.get("intervals", {}).get("acc_at_1"):
        low, high = over_people
        spread = f" (with other people it would be {low:.1%} to {high:.1%})"
    else:  # a run of release 0.1.0, or of one person
        margin = 2 * (own * (1 - own) / metrics["targets"]) ** 0.5
        low, high, spread = own - margin, own + margin, ""
    verdict = "better than" if rival < low else "worse than" if rival > high else "about as good as"
    return (
        f"Its first guess was right {own:.1%} of the time{spread}. That is {verdict} the best baseline "
        f"({_spelled(name)}, {rival:.1%})."
    )


def _by_case(metrics: Metrics) -> list[Section]:
    if not (cases := [case for case in _CASES if metrics.get(case)]):
        return []
    scores = ["acc_at_1", "acc_at_5", "acc_at_10"]
    table = pd.DataFrame([metrics[case] for case in cases], [_CASES[case][0] for case in cases], ["targets", *scores])
    table = table.rename(columns={"targets": "Guesses", **_headings(_SCORES)}).reset_index(names="")
    text = (
        "The table splits the same guesses by the kind of visit.\n"
        "The model also says how sure it is. The probability that it gives its first guess is, on average, "
        f"{100 * metrics['calibration_error']:.1f} percentage points from how often such a guess is right."
    )
    return [Section("Returns and new places", text, table, terms=dict(_CASES[case] for case in cases))]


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
        f"By macro-F1 it did {verdict} the best baseline ({_spelled(rival)})."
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
    return "FPMC" if name == "fpmc" else name.replace("_", " ").capitalize()
