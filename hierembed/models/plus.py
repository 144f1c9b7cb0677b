"""`hierplus`: a shortlist of likely places, mixed with a softmax that walks the spatial tree."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from hierembed.data import candidates
from hierembed.data.batches import Batch, Reader
from hierembed.data.crowd import Crowd
from hierembed.data.shortlist_batches import ShortlistOptions, ShortlistReader
from hierembed.data.threads import in_parts
from hierembed.data.tokens import Tokens
from hierembed.models import tree_kernels as kernels
from hierembed.models.method import Method
from hierembed.models.network import Network
from hierembed.models.optimiser import AdamWithTable
from hierembed.models.tree_search import Effort, Mixture, likeliest
from hierembed.models.tree_softmax import TreeSoftmax
from hierembed.places.tree import ROOT, Tree
from hierembed.places.vocabulary import UNKNOWN, Vocabulary

_EVIDENCE_WIDTH = 32
_SITUATION_WIDTH = 64
FAINT = 1e-3  # places at least this likely always get their exact rank
_SMALL_TREE = 10_000  # nodes; all ranks in such a tree are exact
_SEARCH_NODES = 3_000  # scored in a larger one before fainter regions may be passed over
_ANY_WILL_DO = Effort(0, 1.0)
_FIRST_CUE_WEIGHTS = (-1.0, -0.3, -0.3, 0.3, 0.0, 0.7)  # near, familiar and popular


class _Thought(NamedTuple):
    """What the network makes of a batch, before the tree is walked."""

    states: Tensor  # [steps, width]
    cue_weights: Tensor  # [steps, levels, CUES]
    listed: Tensor  # [candidates]: log probability of being chosen from the shortlist
    explore: Tensor  # [steps]: log probability of exploring instead


class PlusNetwork(Network):
    """One softmax chooses a place from the shortlist or chooses to explore; the tree says where exploring leads."""

    rank_cutoff = 50

    def __init__(self, method: Method, vocabulary: Vocabulary, crowd: Crowd) -> None:
        super().__init__(method, vocabulary)
        self.crowd = crowd
        self.softmax = TreeSoftmax(Tree.of(vocabulary, crowd.visitors), method.widths)
        self.situation = nn.Sequential(nn.Linear(method.width + candidates.CONTEXT, _SITUATION_WIDTH), nn.ReLU())
        self.cue_weights = nn.Linear(_SITUATION_WIDTH, len(method.widths) * kernels.CUES)
        self.explore = nn.Linear(_SITUATION_WIDTH, 1)
        self.shift, self.worth = (nn.Linear(_SITUATION_WIDTH, _EVIDENCE_WIDTH) for _ in range(2))
        self.weigh = nn.Linear(candidates.EVIDENCE, _EVIDENCE_WIDTH, bias=False)
        with torch.no_grad():
            self.cue_weights.weight.zero_()
            self.cue_weights.bias.copy_(torch.tensor(_FIRST_CUE_WEIGHTS).repeat(len(method.widths)))
        in_use = torch.ones(kernels.CUES)
        in_use[: candidates.ANCHORS] = method.distance
        self.register_buffer("cues_in_use", in_use, persistent=False)

    def reader(self, tokens: Tokens, training: bool = False) -> Reader:
        options = ShortlistOptions(self.method.own_places, self.method.others_places, self.method.distance, training)
        return ShortlistReader(tokens, self.softmax.tree, self.crowd, options)

    def optimiser(self, alone_on_cpu: bool) -> torch.optim.Optimizer:
        self.softmax.sparse, table = alone_on_cpu, self.softmax.table
        weights = (weight for weight in self.parameters() if weight is not table)
        return AdamWithTable(weights, table, self.method.learning_rate, self.method.place_learning_rate)

    def forward(self, batch: Batch) -> Tensor:
        return self._log_chances(self._think(batch), batch)

    def score(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """A rank counts the places that reach the target's probability, and stops counting past the cut-off."""
        thought, targets = self._think(batch), batch["targets"]
        log_chances = self._log_chances(thought, batch)
        known_only = thought._replace(listed=thought.listed.masked_fill(batch["paths"][:, -1] == ROOT, -torch.inf))
        floors = log_chances.exp().where(targets != UNKNOWN, torch.inf)
        found, _ = self._search(known_only, batch, floors, self.rank_cutoff + 1, _ANY_WILL_DO)
        return log_chances, 1 + ((found != UNKNOWN) & (found != targets[:, None])).sum(1).clamp(max=self.rank_cutoff)

    def top(self, batch: Batch, k: int) -> tuple[Tensor, Tensor]:
        k, thought = min(k, len(self.vocabulary) + self.method.own_places), self._think(batch)
        effort = Effort(_SEARCH_NODES + 10 * k, FAINT if len(self.softmax.table) > _SMALL_TREE else 0.0)
        return self._search(thought, batch, torch.zeros_like(thought.explore), k, effort)

    def embeddings(self) -> Tensor:
        paths = self.softmax.tree.paths
        slices = [self.softmax.table[paths[:, at], :width] for at, width in enumerate(self.method.widths)]
        return torch.cat(slices, 1)

    def _think(self, batch: Batch) -> _Thought:
        states = self.encoder(self.softmax.vectors(batch["places"]), batch)
        situation = self.situation(torch.cat([states, batch["context"].log1p() - 1], 1))
        cue_weights = self.cue_weights(situation).float().unflatten(1, (-1, kernels.CUES))
        step = batch["step"]
        shift, worth = (layer(situation).index_select(0, step) for layer in (self.shift, self.worth))
        logits = ((self.weigh(batch["evidence"]) + shift).relu_() * worth).sum(1).float()
        explore = self.explore(situation)[:, 0].float()
        peak = explore.detach().scatter_reduce(0, step, logits.detach(), "amax")
        log_sum = peak + (explore - peak).exp().index_add(0, step, (logits - peak[step]).exp()).log()
        cue_weights = cue_weights * self.get_buffer("cues_in_use")
        return _Thought(states, cue_weights, logits - log_sum[step], explore - log_sum)

    def _log_chances(self, thought: _Thought, batch: Batch) -> Tensor:
        states, weights, listed, explore = thought
        is_target = batch["candidates"] == batch["targets"][batch["step"]]
        by_list = torch.full_like(explore, kernels.BARRED_LOGIT).index_add(
            0, batch["step"], -kernels.BARRED_LOGIT * is_target
        )
        by_list = by_list.index_add(0, batch["step"], listed * is_target)
        return by_list.logaddexp(explore + self.softmax(states, weights, batch))

    def _search(self, thought: _Thought, batch: Batch, floors: Tensor, k: int, effort: Effort) -> tuple[Tensor, Tensor]:
        states, weights, listed, explore = thought
        mixture = Mixture(*(each.numpy(force=True) for each in (batch["candidates"], listed.exp(), explore.exp())))
        asked, least = self.softmax.questions(self.softmax.by_level(states), weights, batch), floors.numpy(force=True)
        found, chances = in_parts(
            lambda part: likeliest(self.softmax.tree, asked.about(part), mixture.about(part), least[part], k, effort),
            len(states),
            fewest=8,
        )
        return torch.from_numpy(found).to(states.device), torch.from_numpy(chances).to(states.device)
