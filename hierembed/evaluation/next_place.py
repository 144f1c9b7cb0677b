"""Score a model and the baselines on the same targets."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hierembed.data.arrays import Indices
from hierembed.data.clock import DAY_S, local_seconds
from hierembed.data.questions import Questions
from hierembed.data.sequences import TEST, Sequences
from hierembed.data.tokens import Tokens
from hierembed.evaluation.baselines import baseline_ranks
from hierembed.evaluation.forecasts import forecast_scores
from hierembed.evaluation.fpmc import fpmc_ranks
from hierembed.evaluation.metrics import calibration_error, intervals, rank_scores
from hierembed.io.coordinates import distance_m
from hierembed.io.errors import InputError
from hierembed.models.head import Scores
from hierembed.models.prediction import chance_of_unseen
from hierembed.models.trained import Model

_VISIT_BANDS = {"0": 0, "1-2": 1, "3-9": 3, "10-29": 10, "30-99": 30, "100+": 100}


def questions_about(model: Model, tokens: Tokens, steps: Indices, timed: bool | NDArray[np.bool_] = False) -> Questions:
    """Ask for targets as a model is meant to be asked: as next visits, or as forecasts.

    Args:
        model: The trained model.
        tokens: The visits, in the terms of the model's vocabulary.
        steps: The visits that the targets follow.
        timed: Whether the time of a next visit is told, for all steps or for each.

    Returns:
        One question for each step.
    """
    if model.method.horizon_days is None:
        return Questions.next_visits(tokens.sequences, steps, timed)
    return Questions.forecasts_of(tokens.sequences, steps + 1)


@dataclass(frozen=True)
class Answers:
    """How a model fared on each of some questions. The last three attributes are those of `Scores`."""

    model: Model
    tokens: Tokens
    questions: Questions
    log_chances: NDArray[np.float32]
    ranks: NDArray[np.float32]
    confidence: NDArray[np.float32]

    @classmethod
    @torch.inference_mode()
    def of(cls, model: Model, tokens: Tokens, questions: Questions) -> "Answers":
        """Put questions to a model.

        Args:
            model: The trained model.
            tokens: The visits, in the terms of the model's vocabulary.
            questions: What is to be predicted, and from which visits.

        Returns:
            How it fared on each.
        """
        scored = ((batch["numbers"], model.network.score(batch)) for batch in model.batches(tokens, questions))
        return cls.from_batches(model, tokens, questions, scored)

    @classmethod
    def from_batches(
        cls, model: Model, tokens: Tokens, questions: Questions, scored: Iterable[tuple[Tensor, Scores]]
    ) -> "Answers":
        """Join the scores of batches. The questions of any batch that is missing are left out.

        Args:
            model: The trained model.
            tokens: The visits, in the terms of the model's vocabulary.
            questions: What is to be predicted, and from which visits.
            scored: Each batch's `numbers` and scores.

        Returns:
            How the model fared on each question.
        """
        numbers, *scores = (
            torch.cat(each).numpy(force=True) for each in zip(*((n, *s) for n, s in scored), strict=True)
        )
        order = np.argsort(numbers)
        return cls(model, tokens, questions.take(numbers[order]), *(each[order] for each in scores))

    @property
    def targets(self) -> NDArray[np.int32]:
        """The place that each question asks for."""
        return self.tokens.place[self.questions.answer]

    @property
    def is_known(self) -> NDArray[np.bool_]:
        """Whether each target was seen in training."""
        return self.targets < self.tokens.known_places

    @property
    def is_return(self) -> NDArray[np.bool_]:
        """Whether the person had been to each target in the history that the model saw."""
        return self.tokens.first_visit[self.questions.answer] <= self.questions.step

    def headline(self) -> dict[str, Any]:
        """The loss over known targets, the scores with their intervals, and the calibration error."""
        known = self.log_chances[self.is_known]
        loss = -float(known.mean(dtype=np.float64)) if len(known) else np.nan
        return {
            "loss": loss if np.isfinite(loss) else None,
            **rank_scores(self.ranks),
            "intervals": intervals(self.ranks, self.tokens.sequences.person[self.questions.step]),
            "calibration_error": calibration_error(self.confidence, self.ranks),
            "targets": len(self.ranks),
        }

    def summary(self, with_fpmc: bool = True) -> dict[str, Any]:
        """Score the answers beside the baselines.

        Args:
            with_fpmc: Whether to train FPMC, the one baseline that takes time.

        Returns:
            The `headline`, the baselines, and the scores of returns, of new places and by the target's visits.
        """
        model = self.model
        baselines = baseline_ranks(self.tokens, self.questions, model.crowd, model.visits)
        if with_fpmc and (fpmc := fpmc_ranks(self.tokens, self.questions)) is not None:
            baselines["fpmc"] = fpmc
        visits = np.where(self.is_known, model.visits.take(self.targets, mode="clip"), 0)
        band = np.digitize(visits, list(_VISIT_BANDS.values())) - 1

        def among(chosen: NDArray[np.bool_]) -> dict[str, Any]:
            counting = rank_scores(baselines["counting"][chosen])["acc_at_1"]
            return {"targets": int(chosen.sum()), **rank_scores(self.ranks[chosen]), "counting_acc_at_1": counting}

        kinds = {"returns": self.is_return, "new_places": ~self.is_return}
        return self.headline() | {
            "rank_cutoff": model.network.head.rank_cutoff,
            "unknown_target_share": float((~self.is_known).mean()),
            "baselines": {name: rank_scores(each) for name, each in baselines.items()},
            **{name: among(chosen) if chosen.any() else None for name, chosen in kinds.items()},
            "by_visits": [{"visits": name, **among(band == at)} for at, name in enumerate(_VISIT_BANDS) if at in band],
        }

    def all_scores(self) -> dict[str, Any]:
        """The `summary`, and the scores of the same targets in the other ways that the model allows.

        Those are under `time_given`, when the time of each visit is told; under `current_session_only`, when the
        history begins with the session; and under `forecast`, the `forecast_scores` of a model that forecasts.
        """
        model, tokens, steps, scores = self.model, self.tokens, self.questions.step, self.summary()
        if model.method.horizon_days is not None:
            return scores | {"forecast": forecast_scores(model, tokens, self.questions)}
        if model.method.time_given:
            timed = Answers.of(model, tokens, questions_about(model, tokens, steps, timed=True))
            scores["time_given"] = timed.summary(with_fpmc=False)
        if model.protocol.ask == "session_ends":
            sessions = replace(tokens.sequences, person=model.protocol.sessions(tokens.sequences))
            scores["current_session_only"] = Answers.of(
                model, replace(tokens, sequences=sessions), self.questions
            ).headline()
        return scores

    def per_visit(self, visits: pd.DataFrame) -> pd.DataFrame:
        """List the targets with their scores.

        Args:
            visits: The table that the tokens were made from.

        Returns:
            `user_id, timestamp, place_id, lon, lat, rank, log_probability, is_return, is_unseen`. The rank is blank
            if the model did not find the target. One that it cannot name gets the probability of `chance_of_unseen`.
        """
        tokens, sequences, answer = self.tokens, self.tokens.sequences, self.questions.answer
        there, here = (tokens.places_of(tokens.place[each]) for each in (answer, self.questions.step))
        estimate = np.log(chance_of_unseen(self.model, distance_m(here.lon, here.lat, there.lon, there.lat)))
        started_at = visits["started_at"].take(sequences.row[answer]).reset_index(drop=True)
        columns = {
            "user_id": visits["user_id"].cat.categories[sequences.person[answer]],
            "timestamp": started_at + pd.to_timedelta(sequences.local_s[answer] - local_seconds(started_at), "s"),
            **there.columns(),
            "rank": pd.array(np.where(np.isfinite(self.ranks), self.ranks, np.nan), "Int64"),
            "log_probability": np.where(np.isfinite(self.log_chances), self.log_chances, estimate),
            "is_return": self.is_return,
            "is_unseen": ~self.is_known,
        }
        return pd.DataFrame(columns)


def score_table(model: Model, visits: pd.DataFrame, as_trained: bool) -> Answers:
    """Choose the targets among some visits, and put them to a model.

    Args:
        model: The trained model.
        visits: A table as `load_visits` gives it.
        as_trained: Whether to filter and split the visits as training did. See `PlaceEmbedder.evaluate`.

    Returns:
        How the model fared on each target.

    Raises:
        InputError: There is nothing to score.
    """
    if as_trained:
        tokens = Tokens.of(model.protocol.prepare(visits, model.vocabulary.scheme), model.vocabulary)
        steps = model.protocol.asked_steps(tokens.sequences, model.protocol.scored_split(tokens.sequences))
    else:
        tokens = model.tokens_of(visits)
        steps = _steps_to_score(tokens.sequences, model.method.horizon_days)
    if not len(steps):
        raise InputError("nothing to score: no visit follows another at a different place")
    return Answers.of(model, tokens, questions_about(model, tokens, steps))


def _steps_to_score(sequences: Sequences, horizon_days: float | None) -> Indices:
    if (sequences.split == TEST).any():
        return sequences.steps_to(TEST)
    is_asked = sequences.local_s > sequences.local_s.max() - (horizon_days or np.inf) * DAY_S
    return np.flatnonzero(is_asked & (sequences.position > 0)) - 1
