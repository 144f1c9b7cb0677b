"""Score forecasts as the HuMob challenge does: by day, then by person."""

import numpy as np
import pandas as pd

from hierembed.data.arrays import Indices, group_starts
from hierembed.data.clock import DAY_S, WEEKEND_FROM_HOUR, hour_of_week
from hierembed.data.questions import Questions
from hierembed.data.tokens import Tokens
from hierembed.evaluation.geo_bleu import geo_bleu_by_day
from hierembed.models.forecast import choose_places
from hierembed.models.trained import Model

_MOST_PEOPLE = 2_000  # evenly chosen; more would change the scores by less than a thousandth or two


def forecast_scores(model: Model, tokens: Tokens, questions: Questions) -> dict[str, dict[str, float]]:
    """Score three forecasts by their `geo_bleu`, `accuracy` and mean `error_km`.

    They are the model's with `whole_days` chosen together, its `each_time_alone`, and the person's `usual_place` at
    that hour of that kind of day.

    Args:
        model: The trained model.
        tokens: The visits, in the terms of the model's vocabulary.
        questions: What is to be predicted, and from which visits.

    Returns:
        The three scores of each forecast, by its name.
    """
    person = tokens.sequences.person[questions.step]
    people = np.unique(person)
    questions = questions.take(np.flatnonzero(np.isin(person, people[:: -(-len(people) // _MOST_PEOPLE)])))
    forecasts = {
        "whole_days": choose_places(model, tokens, questions, whole_days=True)[0],
        "each_time_alone": choose_places(model, tokens, questions, whole_days=False)[0],
        "usual_place": _usual_places(tokens, questions),
    }
    person, truth = tokens.sequences.person[questions.step], tokens.place[questions.answer]
    days, true_km = group_starts(person, questions.at_s // DAY_S), tokens.places_of(truth).xyz_km()
    scores = {}
    for name, places in forecasts.items():
        said_km = tokens.places_of(places).xyz_km()
        by_time = {"accuracy": (places == truth).astype(float), "error_km": np.linalg.norm(said_km - true_km, axis=1)}
        by_day = {score: np.add.reduceat(values, days[:-1]) / np.diff(days) for score, values in by_time.items()}
        by_day = {"geo_bleu": geo_bleu_by_day(said_km, true_km, days), **by_day}
        scores[name] = pd.DataFrame(by_day).groupby(person[days[:-1]]).mean().mean().to_dict()
    return scores


def _usual_places(tokens: Tokens, questions: Questions) -> Indices:
    """The commonest place at that hour of a working day or a weekend day; or else at that hour; or else at all."""
    sequences = tokens.sequences
    last_seen = pd.Series(questions.step).groupby(sequences.person[questions.step]).min()
    seen = np.flatnonzero(np.arange(len(sequences)) <= last_seen.reindex(sequences.person, fill_value=-1).to_numpy())

    def described(visits: Indices) -> pd.DataFrame:
        hour = hour_of_week(sequences.local_s[visits])
        return pd.DataFrame(
            {"person": sequences.person[visits], "hour": hour % 24, "weekend": hour >= WEEKEND_FROM_HOUR}
        )

    history, asked = described(seen).assign(place=tokens.place[seen]), described(questions.answer)
    usual = pd.Series(np.nan, asked.index)
    for keys in (["person", "hour", "weekend"], ["person", "hour"], ["person"]):
        commonest = history.value_counts([*keys, "place"]).reset_index().drop_duplicates(keys)
        usual = usual.fillna(asked[keys].merge(commonest, how="left")["place"])
    return np.asarray(usual, np.int64)
