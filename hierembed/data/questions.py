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
        """Ask for the visit after each of `steps`, and tell its time where `timed` is true."""
        at_s = np.where(timed, sequences.local_s[steps + 1], np.nan)
        return cls(steps, steps + 1, at_s, at_s - sequences.local_s[steps], np.full(len(steps), np.nan))

    @classmethod
    def later_visits(cls, sequences: Sequences, steps: Indices, answers: Indices) -> "Questions":
        """Ask where people are at the times of `answers`. Of what follows `steps`, only the times are told."""
        local_s, following = sequences.local_s, np.minimum(answers + 1, len(sequences) - 1)
        has_next = (following > answers) & (sequences.split[following] == sequences.split[answers])
        has_next &= sequences.position[following] > 0
        at_s = local_s[answers].astype(np.float64)
        return cls(
            steps, answers, at_s, at_s - local_s[answers - 1], np.where(has_next, local_s[following] - at_s, np.nan)
        )

    @classmethod
    def drawn_ahead(cls, sequences: Sequences, steps: Indices, days: float, rng: np.random.Generator) -> "Questions":
        """For training forecasts: after each of `steps`, ask for one of the person's visits in the next `days`."""
        reach = np.searchsorted(sequences.timeline, sequences.timeline[steps] + int(days * DAY_S), "right") - 1 - steps
        asked = cls.later_visits(sequences, steps, steps + 1 + rng.integers(np.maximum(reach, 1)))
        hidden = rng.random(len(steps)) < _GAPS_HIDDEN
        asked.before_s[hidden] = asked.after_s[hidden] = np.nan
        return asked

    @classmethod
    def forecasts_of(cls, sequences: Sequences, answers: Indices) -> "Questions":
        """Ask for `answers` from the person's last visit before the stretch of answers that each lies in."""
        opens_stretch = np.diff(answers, prepend=NO_VISIT - 1) != 1
        return cls.later_visits(sequences, np.maximum.accumulate(answers * opens_stretch) - 1, answers)

    def take(self, rows: Indices | slice) -> "Questions":
        return Questions._make(each[rows] for each in self)
