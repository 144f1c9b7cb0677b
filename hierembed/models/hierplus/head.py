"""The head of `hierplus`: a shortlist of likely places, mixed with a softmax that walks the spatial tree."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from hierembed.data.batches import Batch
from hierembed.data.crowd import Crowd
from hierembed.data.threads import in_parts
from hierembed.data.tokens import Tokens
from hierembed.models.head import Head, Scores
from hierembed.models.hierplus import shortlist
from hierembed.models.hierplus import tree_kernels as kernels
from hierembed.models.hierplus.batches import ShortlistReader
from hierembed.models.hierplus.time_evidence import TIME_EVIDENCE, TIME_TOKENS
from hierembed.models.hierplus.tree_search import Effort, Mixture, likeliest
from hierembed.models.hierplus.tree_softmax import TreeQuery, TreeSoftmax
from hierembed.models.method import Method
from hierembed.places.scheme import UNKNOWN
from hierembed.places.tree import Tree
from hierembed.places.vocabulary import Vocabulary

FAINT = 1e-3  # places at least this likely always get their exact rank
_SITUATION_WIDTH = 64
_LIKE_HERE, _LIKE_OWN = 0.5, 0.9  # what a cosine with those traits adds to a logit; chosen on validation visits
_SMALL_TREE = 10_000  # nodes; all ranks in such a tree are exact
_SEARCH_NODES = 3_000  # scored in a larger one before fainter regions may be passed over
_ANY_WILL_DO = Effort(0, 1.0)
_TIE = 1e-5  # probabilities this close, relative to their size, may differ only by rounding
_FIRST_CUE_WEIGHTS = (-1.0, -0.3, -0.3, 0.3, 0.0, 0.7)  # near, familiar and popular


class Choice(NamedTuple):
    """The first choice that the head makes for each target, and what it will look for if it explores."""

    listed: Tensor  # [candidates]: log probability of being chosen from the shortlist
    explore: Tensor  # [targets]: log probability of exploring instead
    query: TreeQuery


class ShortlistTreeHead(Head):
    """One softmax chooses a place from the shortlist or chooses to explore; the tree says where exploring leads.

    Args:
        method: The method's settings.
        vocabulary: The places seen in training.
        crowd: Everybody's counts of visitors and moves in training.
    """

    rank_cutoff = 50

    def __init__(self, method: Method, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__(method, vocabulary, crowd)
        self.softmax = TreeSoftmax(Tree.of(vocabulary, crowd.visitors), method.widths, method.trait_width)
        self.situation = nn.Linear(method.width + shortlist.CONTEXT, _SITUATION_WIDTH)
        self.cue_weights = nn.Linear(_SITUATION_WIDTH, len(method.widths) * kernels.CUES)
        self.explore = nn.Linear(_SITUATION_WIDTH, 1)
        self.shift, self.worth = (nn.Linear(_SITUATION_WIDTH, method.evidence_width) for _ in range(2))
        self.weigh = nn.Linear(shortlist.EVIDENCE, method.evidence_width, bias=False)
        nn.init.zeros_(self.cue_weights.weight)
        self.cue_weights.bias.data = torch.tensor(_FIRST_CUE_WEIGHTS).repeat(len(method.widths))
        if method.reads_time:
            self.asked_time = nn.Embedding(TIME_TOKENS, _SITUATION_WIDTH)
            self.weigh_time = nn.Linear(TIME_EVIDENCE, method.evidence_width, bias=False)
            nn.init.normal_(self.asked_time.weight, std=0.1)
        in_use = torch.ones(kernels.CUES)
        in_use[: shortlist.ANCHORS] = method.distance
        self.register_buffer("cues_in_use", in_use, persistent=False)

    def set_traits(self, vectors: NDArray[np.float32]) -> None:
        """Keep a short summary of what each place is like, called its traits.

        The traits are the main directions of the vectors, at unit length.

        Args:
            vectors: The place encoder's vectors, [places, width], in the vocabulary's order.
        """
        centred = vectors - vectors.mean(0)
        traits = centred @ np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, : self.method.trait_width]
        self.softmax.traits[:-1, : traits.shape[1]] = nn.functional.normalize(torch.from_numpy(traits))

    def reader(self, tokens: Tokens, training: bool = False) -> ShortlistReader:
        return ShortlistReader(tokens, self.softmax.tree, self.crowd, self.method, in_crowd=training)

    def inputs(self, batch: Batch) -> Tensor:
        return self.softmax.vectors(batch["places"])

    def loss(self, states: Tensor, batch: Batch) -> Tensor:
        """Compute the loss of a training batch.

        A target that no other person visits counts only as far down the tree as other people's visits lead.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.

        Returns:
            The mean cross-entropy of its targets.
        """
        choice = self.choose(states, batch)
        return -self._from_list(choice, batch).logaddexp(choice.explore + self.softmax(choice.query, batch)).mean()

    def score(self, states: Tensor, batch: Batch, deepest: int | None = None) -> Scores:
        """Score a batch's targets. A rank counts the places that reach the target's probability.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.
            deepest: The rank at which counting stops. By default it is `rank_cutoff`.

        Returns:
            Each target's log probability, rank and confidence.
        """
        choice, cutoff = self.choose(states, batch), deepest or self.rank_cutoff
        log_chances = self.log_chances(choice, batch)
        floors = log_chances.exp().nan_to_num() * (1 - _TIE)
        found, chances = self._search(choice, batch, floors.where(floors > 0, torch.inf), cutoff + 1, _ANY_WILL_DO)
        is_target = found == batch["targets"][:, None]
        ranks = (1 + ((found != UNKNOWN) & ~is_target).sum(1)).where(is_target.any(1), cutoff + 1)
        confidence, is_beyond = chances[:, 0], ranks > cutoff
        if cutoff >= self.rank_cutoff:  # a search that stopped early may have missed the likeliest place
            likeliest_chances = self._search(choice, batch, floors.where(is_beyond, torch.inf), 1, self._effort(1))[1]
            confidence = likeliest_chances[:, 0].where(is_beyond, confidence)
        return Scores(log_chances, ranks, confidence)

    def top(self, states: Tensor, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        k, choice = min(k, len(self.vocabulary) + self.method.own_places), self.choose(states, batch)
        return self._search(choice, batch, torch.zeros_like(choice.explore), k, self._effort(k))

    def embeddings(self) -> Tensor:
        paths, table = self.softmax.tree.paths, self.softmax.table.weight
        return torch.cat([table[paths[:, at], :width] for at, width in enumerate(self.method.widths)], 1)

    def choose(self, states: Tensor, batch: Batch) -> Choice:
        """Weigh each target's shortlist against exploring.

        Args:
            states: The encoder's state for each target, [targets, width].
            batch: A batch, as the head's `reader` made it.

        Returns:
            The probabilities of the shortlisted places and of exploring, and what to look for in the tree.
        """
        question = batch["question"]
        situation = self.situation(torch.cat([states, batch["context"].log1p() - 1], 1))
        evidence = self.weigh(batch["evidence"])
        if "evidence_rows" in batch:
            evidence = evidence.index_select(0, batch["evidence_rows"])
        if self.method.reads_time:
            situation = situation + self.asked_time(batch["time_tokens"]).sum(1)
            evidence += self.weigh_time(batch["time_evidence"])
        situation = situation.relu()
        evidence += self.shift(situation).index_select(0, question)  # in place: these are the largest tensors of a step
        logits = (evidence.relu_() * self.worth(situation).index_select(0, question)).sum(1).float()
        explore = self.explore(situation)[:, 0].float()
        peak = explore.detach().scatter_reduce(0, question, logits.detach(), "amax")
        log_sum = peak + (explore - peak).exp().index_add(0, question, (logits - peak[question]).exp()).log()
        cue_weights = self.cue_weights(situation).float().unflatten(1, (-1, kernels.CUES))
        query = TreeQuery(states, cue_weights * self.get_buffer("cues_in_use"), self._wanted_traits(batch))
        return Choice(logits - log_sum[question], explore - log_sum, query)

    def log_chances(self, choice: Choice, batch: Batch) -> Tensor:
        """Add up the two ways to each target: by the shortlist, and by the tree.

        Args:
            choice: What `choose` gave for this batch.
            batch: A batch, as the head's `reader` made it.

        Returns:
            Each target's log probability, [targets]. An unseen place has one only if it is on the shortlist.
        """
        by_tree = (choice.explore + self.softmax(choice.query, batch)).where(batch["known"], -torch.inf)
        by_list = self._from_list(choice, batch)
        return by_list.where(by_list > kernels.BARRED_LOGIT, -torch.inf).logaddexp(by_tree)

    def _wanted_traits(self, batch: Batch) -> Tensor:
        """A new place is likelier if it is like the current one, and like the person's own on average.

        Training goes without this. A place's vector sums up all its training visits, the target among them, so weights
        that were learned for it would trust it too much.
        """
        traits, here = self.softmax.traits, batch["here"]
        if self.training or not self.method.trait_width:
            return traits.new_zeros(len(here), 0)
        is_own, question, unseen = batch["own_visits"].sign(), batch["question"], len(traits) - 1
        own = traits.index_select(0, batch["candidates"].clamp(max=unseen)) * is_own[:, None]
        here = traits.index_select(0, here.clamp(max=unseen))
        count = torch.ones_like(here[:, 0]).index_add(0, question, is_own)
        return _LIKE_HERE * here + _LIKE_OWN * here.index_add(0, question, own) / count[:, None]

    def _from_list(self, choice: Choice, batch: Batch) -> Tensor:
        """The log probability of choosing each target from its shortlist, or `BARRED_LOGIT` if it is not on it."""
        question = batch["question"]
        is_target = batch["candidates"] == batch["targets"][question]
        unlisted = torch.full_like(choice.explore, kernels.BARRED_LOGIT)
        return unlisted.index_add(0, question, -kernels.BARRED_LOGIT * is_target).index_add(
            0, question, choice.listed * is_target
        )

    def _effort(self, k: int) -> Effort:
        return Effort(_SEARCH_NODES + 10 * k, FAINT if len(self.softmax.table.weight) > _SMALL_TREE else 0.0)

    def _search(self, choice: Choice, batch: Batch, floors: Tensor, k: int, effort: Effort) -> tuple[Tensor, Tensor]:
        """Somebody who is far from every known place explores none of them."""
        shares = (
            batch["candidates"],
            choice.listed.exp().nan_to_num(),
            choice.explore.exp().nan_to_num() * ~batch["abroad"],
        )
        mixture, least = Mixture(*(each.numpy(force=True) for each in shares)), floors.numpy(force=True)
        tree, inputs = self.softmax.tree, self.softmax.kernel_inputs(choice.query, batch)
        found, chances = in_parts(
            lambda part: likeliest(tree, inputs.rows(part), mixture.rows(part), least[part], k, effort), len(least), 8
        )
        return torch.from_numpy(found).to(floors.device), torch.from_numpy(chances).to(floors.device)
