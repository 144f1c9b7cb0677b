"""What the time of a visit says about each shortlisted place, for questions that give that time."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Floats, Indices
from hierembed.data.clock import DAY_S, DAY_STARTS_S, HOUR_S, SATURDAY, hour_of_week
from hierembed.data.questions import Questions
from hierembed.models.hierplus import shortlist as lists
from hierembed.models.hierplus.shortlist import Histories, Shortlists
from hierembed.models.method import MEMORY_VISITS
from hierembed.models.vector_math import log32
from hierembed.parallel.compiled import compiled, inner_loop

# Evidence for a candidate. The first four groups count the person's visits to it, each in `_WIDTHS` ways: within about
# 20 minutes, an hour and three hours of the asked time of day, and at any hour.
_WIDTHS = 4
_SAME_WEEKDAY, _SAME_KIND_OF_DAY, _OTHER_KIND_OF_DAY, _LATELY = range(0, 4 * _WIDTHS, _WIDTHS)
(
    _LIKE_GAP,  # visits to it that came after a gap like the asked one's,
    _LIKE_GAP_AND_HOUR,  # and at about this hour,
    _LIKE_GAPS_AROUND,  # and before a like gap too,
    _LIKE_GAP_FROM_HERE,  # or that followed the current place
    _VISITS_THAT_DAY,
    _HOURS_SINCE,  # from the last visit to it until the asked time
    _SPEED,  # needed to get there in time
    _LIKE_GAP_FROM_NEARBY,  # as _LIKE_GAP, for visits that followed a place near the current one
) = range(4 * _WIDTHS, 6 * _WIDTHS)
TIME_EVIDENCE = 6 * _WIDTHS

# What is recalled of each earlier visit: whole numbers, then weights.
_CANDIDATE, _ITS_SLOT, _ITS_WEEKDAY, _ITS_DAY, _GAP_BEFORE, _GAP_AFTER = range(6)
_RECENCY, _FROM_HERE, _FROM_NEARBY = range(3)
_OTHER_DAY_WEIGHT = 0.3  # of a recent visit on the other kind of day

_SLOT_S = 600
_SLOTS = DAY_S // _SLOT_S
_APART_H = np.minimum(np.arange(2 * _SLOTS) % _SLOTS, -np.arange(2 * _SLOTS) % _SLOTS) * _SLOT_S / HOUR_S
_NEAR_HOUR = (np.exp(-0.5 * (_APART_H[:, None] / [0.35, 1, 3]) ** 2) + 1e-9).astype(np.float32)
_GAP_EDGES_S = 60 * np.array([1, 3, 8, 20, 45, 75, 105, 165, 270, 450, 720, 1_080, 1_800, 4_320, 10_080])
_NO_GAP = len(_GAP_EDGES_S) + 1
_LIKE_GAPS = np.pad(0.3 ** np.abs(np.subtract.outer(*[np.arange(_NO_GAP)] * 2)), (0, 1)).astype(np.float32)
_LATELY_DAYS = 10
_NO_EVIDENCE = np.float32(0.1)  # added before taking logs

_TOKEN_COUNTS = np.array([24, 7, _NO_GAP + 1, _NO_GAP + 1, _NO_GAP + 1])  # hour, weekday, lead, gaps before and after
TIME_TOKENS = 1 + int(_TOKEN_COUNTS.sum())  # token 0 stands for a time that is not given


class AskedTimes(NamedTuple):
    """Questions as the compiled code reads them."""

    row: Indices  # which of the shortlists each is asked at; equal rows lie together
    at_s: NDArray[np.float64]
    weekday: Indices
    gap_before: Indices  # classes of gaps
    gap_after: Indices


class TimeReader:
    """Describes the times of questions.

    Args:
        histories: People's visits, as the compiled code reads them.
    """

    def __init__(self, histories: Histories) -> None:
        self._histories = histories
        self._gaps = _gap_class(np.diff(histories.local_s, prepend=0)).astype(np.int8)
        self._gaps[histories.position == 0] = _NO_GAP

    def read(
        self, steps: Indices, shortlists: Shortlists, questions: Questions, rows: Indices
    ) -> tuple[Indices, Floats]:
        """Gather what each question's time says about its shortlisted places.

        Args:
            steps: The visits from which the shortlists were drawn up.
            shortlists: One for each step.
            questions: What is to be predicted, and from which visits.
            rows: For each question, which of the steps it is asked at.

        Returns:
            Each question's tokens, [questions, 5], and the logs of the evidence, [candidates, TIME_EVIDENCE].
        """
        given = ~np.isnan(questions.at_s)
        weekday, hour = np.divmod(hour_of_week(np.nan_to_num(questions.at_s).astype(np.int64)).astype(np.int64), 24)
        lead_s = questions.at_s - self._histories.local_s[questions.step]
        lead, before, after = map(_gap_class, (lead_s, questions.before_s, questions.after_s))
        tokens = np.column_stack([hour, weekday, lead, before, after]) + 1 + np.cumsum(_TOKEN_COUNTS) - _TOKEN_COUNTS
        asked = AskedTimes(rows, questions.at_s, weekday, before, after)
        return tokens * given[:, None], _evidence(self._histories, self._gaps, steps, shortlists, asked)


def _gap_class(gaps_s: NDArray[np.number]) -> Indices:
    return np.where(np.isnan(gaps_s), _NO_GAP, np.searchsorted(_GAP_EDGES_S, gaps_s))


@compiled(nogil=True, fastmath={"reassoc", "contract", "arcp"})
def _evidence(
    histories: Histories, gaps: NDArray[np.int8], steps: Indices, shortlists: Shortlists, asked: AskedTimes
) -> Floats:
    starts = np.cumsum(shortlists.counts) - shortlists.counts
    evidence, at = np.zeros((shortlists.counts[asked.row].sum(), TIME_EVIDENCE), np.float32), 0
    slot_of = np.zeros(len(histories.xyz_km), np.int16)
    past, weights = (
        np.empty((MEMORY_VISITS, _GAP_AFTER + 1), np.int32),
        np.empty((MEMORY_VISITS, _FROM_NEARBY + 1), np.float32),
    )
    recalled_row, visits = -1, 0
    for question, row in enumerate(asked.row):
        first, count, at_s = starts[row], shortlists.counts[row], asked.at_s[question]
        sums, at = evidence[at : at + count], at + count
        if np.isnan(at_s):
            continue
        if row != recalled_row:
            listed = shortlists.place[first : first + count]
            recalled_row, visits = row, _recall(histories, gaps, steps[row], listed, slot_of, past, weights)
        slot, weekday = int(at_s) % DAY_S // _SLOT_S, asked.weekday[question]
        like_before, like_after = _LIKE_GAPS[asked.gap_before[question]], _LIKE_GAPS[asked.gap_after[question]]
        day, is_weekend = (int(at_s) - DAY_STARTS_S) // DAY_S, weekday >= SATURDAY
        for visit in range(visits):
            # Unsigned indices spare Numba a test for negative ones at every access.
            candidate, its_weekday = np.uint64(past[visit, _CANDIDATE]), past[visit, _ITS_WEEKDAY]
            apart, same_kind = (
                np.uint64(_SLOTS + past[visit, _ITS_SLOT] - slot),
                (its_weekday >= SATURDAY) == is_weekend,
            )
            group = np.uint64(_WIDTHS * ((its_weekday != weekday) + (not same_kind)))
            lately = weights[visit, _RECENCY] * np.float32(1 if same_kind else _OTHER_DAY_WEIGHT)
            like = like_before[np.uint64(past[visit, _GAP_BEFORE])]
            narrow, middle, wide = _NEAR_HOUR[apart, 0], _NEAR_HOUR[apart, 1], _NEAR_HOUR[apart, 2]
            for width, near in enumerate((narrow, middle, wide, np.float32(1))):
                sums[candidate, group + np.uint64(width)] += near
                sums[candidate, _LATELY + width] += near * lately
            sums[candidate, _LIKE_GAP] += like
            sums[candidate, _LIKE_GAP_AND_HOUR] += like * middle
            sums[candidate, _LIKE_GAPS_AROUND] += like * like_after[np.uint64(past[visit, _GAP_AFTER])] * wide
            sums[candidate, _LIKE_GAP_FROM_HERE] += like * weights[visit, _FROM_HERE]
            sums[candidate, _LIKE_GAP_FROM_NEARBY] += like * weights[visit, _FROM_NEARBY]
            sums[candidate, _VISITS_THAT_DAY] += np.float32(past[visit, _ITS_DAY] == day)
        lead_h = max(at_s - histories.local_s[steps[row]], 0) / HOUR_S
        for listed_at in range(count):
            known = shortlists.evidence[first + listed_at]
            for width in range(_WIDTHS):
                sums[listed_at, _SAME_KIND_OF_DAY + width] += sums[listed_at, _SAME_WEEKDAY + width]
            sums[listed_at, _HOURS_SINCE] = known[lists.HOURS_SINCE] + lead_h
            sums[listed_at, _SPEED] = known[lists.FROM_HERE] / lists.UNITS_PER_KM / (lead_h + 1 / 60)
        flat = sums.reshape(-1)
        for index in range(len(flat)):
            flat[index] = log32(flat[index] + _NO_EVIDENCE)
    return evidence


@inner_loop()
def _recall(
    histories: Histories,
    gaps: NDArray[np.int8],
    step: int,
    listed: Indices,
    slot_of: NDArray[np.int16],
    past: NDArray[np.int32],
    weights: Floats,
) -> int:
    """Describe the person's visits to the `listed` places, up to `step`, in `past` and `weights`. Returns how many."""
    place, local_s, count = histories.place, histories.local_s, 0
    for slot in range(len(listed)):
        slot_of[listed[slot]] = slot + 1
    for visit in range(step, step - min(histories.position[step] + 1, MEMORY_VISITS), -1):
        if slot_of[place[visit]]:
            past[count, _CANDIDATE] = slot_of[place[visit]] - 1
            past[count, _ITS_SLOT] = local_s[visit] % DAY_S // _SLOT_S
            past[count, _ITS_WEEKDAY] = histories.hour_of_week[visit] // 24
            past[count, _ITS_DAY] = (local_s[visit] - DAY_STARTS_S) // DAY_S
            past[count, _GAP_BEFORE] = gaps[visit]
            past[count, _GAP_AFTER] = gaps[visit + 1] if visit < step else _NO_GAP
            weights[count] = 0
            weights[count, _RECENCY] = 1 / (1 + ((local_s[step] - local_s[visit]) / (_LATELY_DAYS * DAY_S)) ** 2)
            if histories.position[visit] > 0:
                weights[count, _FROM_HERE] = place[visit - 1] == place[step]
                weights[count, _FROM_NEARBY] = 1 / (
                    1 + lists.squared_km(histories.xyz_km, place[visit - 1], place[step])
                )
            count += 1
    for slot in range(len(listed)):
        slot_of[listed[slot]] = 0
    return count
