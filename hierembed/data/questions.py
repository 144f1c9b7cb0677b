"""What a model is asked: given a person's history up to some visit, where are they at a later one?"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Indices
from hierembed.data.clock import DAY_S
from hierembed.data.sequences import Sequences

NO_VISIT = -1
_GAPS_HIDDEN = 0.25  # the share of training forecasts that must do without the gaps, as those at a regular step do


class Questions(NamedTuple):
    """Each attribute has one value a question. Times are in seconds, and NaN where the model is not told.

    Attributes:
        step: The last visit that the model may see, as an index into the sequences.
        answer: The visit that is asked about, or `NO_VISIT` if it is yet to come.
        at_s: When that visit happens, on the local clock.
        before_s: The time since the visit, or the asked time, before it.
        after_s: For forecasts, the time until the next asked time.
    """

    step: Indices
    answer: Indices
    at_s: NDArray[np.float64]
    before_s: NDArray[np.float64]
    after_s: NDArray[np.float64]

    @classmethod
    def next_visits(cls, sequences: Sequences, steps: Indices, timed: bool | NDArray[np.bool_] = False) -> "Questions":
        """Ask for the next visit.

        Args:
            sequences: The visits.
            steps: The visits from which to predict.
            timed: Whether the time of the next visit is told, for all steps or for each.

        Returns:
            One question for each step.
        """
        at_s = np.where(timed, sequences.local_s[steps + 1], np.nan)
        return cls(steps, steps + 1, at_s, at_s - sequences.local_s[steps], np.full(len(steps), np.nan))

    @classmethod
    def later_visits(cls, sequences: Sequences, steps: Indices, answers: Indices) -> "Questions":
        """Ask where people are at the times of some later visits. Of those visits, only the times are told.

        Args:
            sequences: The visits.
            steps: The last visit that each question may see.
            answers: The visit that each asks about.

        Returns:
            One question for each answer.
        """
        local_s, following = sequences.local_s, np.minimum(answers + 1, len(sequences) - 1)
        has_next = (following > answers) & (sequences.split[following] == sequences.split[answers])
        has_next &= sequences.position[following] > 0
        at_s = local_s[answers].astype(np.float64)
        return cls(
            steps, answers, at_s, at_s - local_s[answers - 1], np.where(has_next, local_s[following] - at_s, np.nan)
        )

    @classmethod
    def drawn_ahead(cls, sequences: Sequences, steps: Indices, days: float, rng: np.random.Generator) -> "Questions":
        """Ask for a random later visit of the same person, to train forecasts.

        Args:
            sequences: The visits.
            steps: The visits from which to predict.
            days: How far ahead the visit may lie.
            rng: Makes the draws.

        Returns:
            One question for each step.
        """
        reach = np.searchsorted(sequences.timeline, sequences.timeline[steps] + int(days * DAY_S), "right") - 1 - steps
        asked = cls.later_visits(sequences, steps, steps + 1 + rng.integers(np.maximum(reach, 1)))
        hidden = rng.random(len(steps)) < _GAPS_HIDDEN
        asked.before_s[hidden] = asked.after_s[hidden] = np.nan
        return asked

    @classmethod
    def forecasts_of(cls, sequences: Sequences, answers: Indices) -> "Questions":
        """Ask for stretches of visits, each from the person's last visit before its stretch.

        Args:
            sequences: The visits.
            answers: The visits to ask about, ascending.

        Returns:
            One question for each answer.
        """
        opens_stretch = np.diff(answers, prepend=NO_VISIT - 1) != 1
        return cls.later_visits(sequences, np.maximum.accumulate(answers * opens_stretch) - 1, answers)

    def take(self, rows: Indices | slice) -> "Questions":
        """Pick some of the questions.

        Args:
            rows: Which ones.

        Returns:
            Those questions.
        """
        return Questions._make(each[rows] for each in self)
