"""Which visits train, which validate and which test, and which of those are asked about."""

from dataclasses import replace
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import model_validator

from hierembed.config.checked import Checked, PositiveAmount, PositiveCount, Share
from hierembed.data.arrays import Indices, spread
from hierembed.data.clock import HOUR_S
from hierembed.data.sequences import TEST, TRAIN, VAL, Sequences
from hierembed.io.errors import InputError
from hierembed.places.scheme import Scheme

FEWEST_VISITS_TO_SPLIT = 5
_OWN_VALIDATION = 0.9  # a split column with no validation rows gives up each person's training visits past this share


class Protocol(Checked):
    """See `split` and `protocol` in conf/config.yaml."""

    split: Literal["time", "sequence", "date"] = "time"
    val_share: Share = 0.1
    test_share: Share = 0.1
    least_person_visits: PositiveCount = 1
    least_place_visits: PositiveCount = 1
    session_gap_hours: PositiveAmount | None = None
    least_session_visits: PositiveCount = 1
    ask: Literal["all", "session_ends"] = "all"
    ask_only_known: bool = False
    sample_stays_min: PositiveAmount | None = None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if not 0 < self.val_share < 1 - self.test_share:
            raise InputError("protocol.val_share must be above 0, and with protocol.test_share must sum to under 1")
        if self.session_gap_hours is None and (self.ask == "session_ends" or self.least_session_visits > 1):
            raise InputError("protocol.ask=session_ends and least_session_visits need protocol.session_gap_hours")
        return self

    def prepare(self, visits: pd.DataFrame, scheme: Scheme | None = None) -> Sequences:
        """Sort visits into places, drop what is too rare, and split the rest.

        A table with a `split` column counts as prepared: its split is honoured and no visit is dropped.

        Args:
            visits: A table as `load_visits` gives it.
            scheme: What a place is. By default it is a cell of the mesh.

        Returns:
            The visits, each marked as training, validation or test.

        Raises:
            InputError: No visit is left.
        """
        sequences = self.sampled(Sequences.of(visits, scheme))
        if "split" in visits:
            if not (sequences.split == VAL).any():
                training = np.flatnonzero(sequences.split == TRAIN)
                sequences.split[training[_share_of_own_visits(sequences.person[training]) > _OWN_VALIDATION]] = VAL
            return sequences
        sequences = sequences.where(_is_common(sequences.place, self.least_place_visits))
        sequences = sequences.where(_is_common(sequences.person, self.least_person_visits))
        edges = np.round([1 - self.val_share - self.test_share, 1 - self.test_share], 12)
        sequences = replace(sequences, split=np.digitize(self._shares(sequences), edges, right=True).astype(np.int8))
        if self.least_session_visits > 1:
            sequences = sequences.where(_is_common(self.sessions(sequences), self.least_session_visits))
        if not len(sequences):
            raise InputError("no visit is left; lower the protocol's least numbers of visits")
        return sequences

    def sampled(self, sequences: Sequences) -> Sequences:
        """Turn each stay into sightings, at its start and at every `sample_stays_min` of the clock.

        Args:
            sequences: The visits.

        Returns:
            The sightings; or the visits as they were, if that setting is off or no duration is known.
        """
        if self.sample_stays_min is None or np.isnan(sequences.duration_s).all():
            return sequences
        step_s, start_s = max(round(60 * self.sample_stays_min), 1), sequences.local_s
        is_last = np.append(sequences.position[1:] == 0, True)
        end_s = start_s + np.nan_to_num(sequences.duration_s).astype(np.int64)
        end_s = np.where(is_last, end_s, np.minimum(end_s, np.roll(start_s, -1) - 1))
        stay, tick = spread(start_s // step_s, np.maximum(end_s // step_s - start_s // step_s, 0) + 1)
        local_s, unknown = np.maximum(tick * step_s, start_s[stay]), np.full(len(stay), np.nan, np.float32)
        return replace(sequences.take(stay), local_s=local_s, duration_s=unknown)

    def sessions(self, sequences: Sequences) -> NDArray[np.int32]:
        """Cut visits into sessions. One ends with its person or its split, or at a gap over `session_gap_hours`.

        Args:
            sequences: The visits.

        Returns:
            The number of each visit's session.
        """
        long_gap = np.diff(sequences.local_s, prepend=0) > HOUR_S * (self.session_gap_hours or np.inf)
        is_first = (sequences.position == 0) | long_gap | (np.diff(sequences.split, prepend=TRAIN) != 0)
        return np.cumsum(is_first, dtype=np.int32) - 1

    def asked_steps(self, sequences: Sequences, split: int) -> Indices:
        """Choose the targets that are scored.

        Args:
            sequences: The visits.
            split: `VAL` or `TEST`, where the targets lie.

        Returns:
            The steps to those targets.
        """
        steps, training = sequences.steps_to(split), sequences.split == TRAIN
        if self.ask == "session_ends":
            session = self.sessions(sequences)
            steps = steps[session[steps] == session[steps + 1]]
            steps = steps[np.diff(session[steps], append=-1) != 0]
        if self.ask_only_known:
            for labels in (sequences.person, sequences.place):
                steps = steps[np.isin(labels[steps + 1], labels[training], kind="table")]
        return steps

    def scored_split(self, sequences: Sequences) -> int:
        """Choose the part of the visits that gives a run its scores.

        Args:
            sequences: The visits.

        Returns:
            `TEST` if it has a target to ask, or else `VAL`.
        """
        return TEST if len(self.asked_steps(sequences, TEST)) else VAL

    def _shares(self, sequences: Sequences) -> NDArray[np.float64]:
        """Where each visit lies between 0 and 1, in the order that the split cuts."""
        if self.split == "time":
            return _share_of_own_visits(sequences.person)
        if self.split == "date":
            return (np.searchsorted(np.sort(sequences.local_s), sequences.local_s) + 1) / max(len(sequences), 1)
        people, number = np.unique(sequences.person, return_inverse=True)
        return (np.random.default_rng(0).permutation(len(people))[number] + 1) / max(len(people), 1)


def _is_common(labels: NDArray[np.int32], least: int) -> NDArray[np.bool_]:
    return np.bincount(labels)[labels] >= least


def _share_of_own_visits(person: NDArray[np.int32]) -> NDArray[np.float64]:
    total = np.bincount(person)[person]
    done = np.arange(1, len(person) + 1) - np.searchsorted(person, person)
    return np.where(total < FEWEST_VISITS_TO_SPLIT, 0, done / total)
