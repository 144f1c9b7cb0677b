"""The batches of `hierplus`: places as paths in the tree, and each question's shortlist."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierembed.data.arrays import Indices, spread
from hierembed.data.batches import VisitReader
from hierembed.data.crowd import Crowd
from hierembed.data.questions import Questions
from hierembed.data.threads import in_parts
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Stretch
from hierembed.models.hierplus import shortlist
from hierembed.models.hierplus.own_places import FirstVisits, cut_where_only_own
from hierembed.models.hierplus.time_evidence import TimeReader
from hierembed.models.method import Method
from hierembed.places.tree import ROOT, Tree, paths_to

_NO_EVIDENCE = 0.25  # added before taking logs


class ShortlistReader(VisitReader):
    """Adds to the batch what `ShortlistTreeHead` reads.

    Args:
        tokens: The visits, in the terms of the model's vocabulary.
        tree: The tree of regions and places.
        crowd: Everybody's counts of visitors and moves in training.
        method: The method's settings.
        in_crowd: Whether `crowd` was counted from these very visits.
    """

    def __init__(self, tokens: Tokens, tree: Tree, crowd: Crowd, method: Method, in_crowd: bool) -> None:
        super().__init__(tokens)
        self.tree, self.crowd, self.method = tree, crowd, method
        self.paths = _joined(tree.paths, paths_to(tokens.unseen, tokens.vocabulary))
        xyz_km, visits = _joined(tree.xyz_km[:, -len(tree.paths) :].T, tokens.unseen.xyz_km()), tokens.sequences
        self.histories = shortlist.Histories(
            tokens.place, visits.position, visits.local_s, visits.hour_of_week, np.ascontiguousarray(xyz_km)
        )
        keep_by = shortlist.LAST_50 if method.horizon_days is None else shortlist.LAST_MONTH
        first_slot = int(visits.scheme.merge_repeats)
        self.rules = shortlist.Rules(
            method.own_places, method.others_places, first_slot, keep_by, in_crowd, method.leave_person_out
        )
        self.first_visits = FirstVisits(tokens, in_crowd)
        self.times = TimeReader(self.histories) if method.reads_time else None

    def arrays(self, stretch: Stretch, questions: Questions, rows: Indices) -> dict[str, NDArray[Any]]:
        arrays, steps = super().arrays(stretch, questions, rows), stretch.steps
        own_places, own_spans = self.first_visits.own_places(steps)
        own_spans *= self.method.leave_person_out

        def draw_up(part: slice) -> tuple[NDArray[Any], ...]:
            lists = shortlist.shortlist(
                self.histories, self.crowd, steps[part], self.rules, own_places, own_spans[part]
            )
            if not self.method.distance:
                lists.evidence[:, shortlist.FROM_HERE : shortlist.FROM_BASE + 1] = 0
            logs = lists.evidence + np.float32(_NO_EVIDENCE)
            needed = lists.evidence if self.times else lists.evidence[:, : shortlist.VISITS + 1].copy()
            return *lists._replace(evidence=needed), np.log(logs, out=logs)

        *joined, log_evidence = in_parts(draw_up, len(steps))
        lists = shortlist.Shortlists(*joined)
        if times := self.times:
            arrays["time_tokens"], arrays["time_evidence"] = in_parts(
                lambda part: times.read(steps, lists, questions.take(part), rows[part]), len(rows)
            )
        counts, anchors = lists.counts[rows], lists.anchors[rows]
        question, listed = spread((np.cumsum(lists.counts) - lists.counts)[rows], counts)
        if len(rows) > len(steps):  # questions asked at one step share its evidence
            arrays["evidence_rows"] = listed
        candidates, excluded = lists.place[listed], arrays["excluded"]
        is_barred = (excluded >= 0) & (excluded < self.tokens.known_places)
        arrays |= {
            "places": self._paths(arrays["places"]),
            "target_paths": self._paths(arrays["targets"]) * (arrays["targets"] >= 0)[:, None],
            "barred": np.where(is_barred, self.tree.sole.take(excluded, mode="clip"), ROOT),
            "here": anchors[:, 0],
            "abroad": self.tokens.is_abroad[anchors[:, 0]],
            "anchors_km": self.histories.xyz_km[anchors],
            "context": lists.context[rows],
            "starts": np.append(0, counts.cumsum()),
            "question": question,
            "candidates": candidates,
            "paths": self._paths(candidates),
            "own_visits": lists.evidence[:, shortlist.VISITS][listed],
            "own_paths": self._paths(np.append(own_places, 0)),  # never empty
            "own_spans": own_spans[rows],
            "own_offsets": np.arange((own_spans[:, -1] - own_spans[:, 0]).max()),
            "evidence": log_evidence,
        }
        cut_where_only_own(arrays["target_paths"], arrays["own_paths"], arrays["own_spans"], self.tree.visitors)
        return arrays

    def _paths(self, places: Indices) -> Indices:
        return self.paths.take(places, axis=0).astype(np.int64)


def _joined(known: NDArray[Any], unseen: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([known, unseen], dtype=known.dtype) if len(unseen) else known
