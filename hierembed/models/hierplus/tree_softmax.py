"""p(place) = p(region) p(smaller region | region) … p(place | smallest region), each a softmax over siblings."""

from typing import Any, NamedTuple, Self

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierembed.data.arrays import Floats
from hierembed.data.batches import Batch
from hierembed.data.threads import in_parts
from hierembed.models.hierplus import tree_kernels as kernels
from hierembed.models.hierplus.row_adagrad import RowTable
from hierembed.places.tree import ROOT, Tree

_FIRST_SPREAD = 0.02
_FROM_BATCH = ("anchors_km", "barred", "starts", "paths", "own_visits", "own_paths", "own_spans")


class TreeQuery(NamedTuple):
    """What the network looks for in the tree, for each target."""

    states: Tensor  # [targets, width]
    cue_weights: Tensor  # [targets, levels, CUES]
    wanted_traits: Tensor  # [targets, trait width], or no columns; it takes no gradient


class TreeSoftmax(nn.Module):
    """One table holds every node's slice and bias. The input vectors are made of the same slices.

    On a CPU, compiled code touches only the siblings along each path, and the table's gradient is sparse. Elsewhere,
    padded tensors do the same sums. `traits` are fixed vectors that say what each place is like; the last row, of
    zeros, stands for any unseen place.

    Args:
        tree: The tree of regions and places.
        widths: The width of each level's slice.
        trait_width: The width of the traits; 0 for none.
    """

    def __init__(self, tree: Tree, widths: tuple[int, ...], trait_width: int) -> None:
        super().__init__()
        self.tree, self.widths = tree, widths
        self.table = RowTable(_FIRST_SPREAD * torch.randn(len(tree.popularity), max(widths) + 1))
        self.traits: Tensor
        self.register_buffer("traits", torch.zeros(len(tree.paths) + 1, trait_width), persistent=trait_width > 0)
        for name in ("children", "xyz_km", "visitors"):
            self.register_buffer(f"node_{name}", torch.from_numpy(getattr(tree, name)), persistent=False)
        self._on_host: tuple[Floats, Floats] | None = None

    def train(self, mode: bool = True) -> Self:
        """Switch between training and scoring. The tables are copied from a GPU once after each switch.

        Args:
            mode: True for training, and false for scoring.

        Returns:
            This module.
        """
        self._on_host = None
        return super().train(mode)

    def vectors(self, paths: Tensor) -> Tensor:
        """Join the slices along each path. A region or place that the tree lacks has a slice of zeros.

        Args:
            paths: The nodes of some places, [..., levels].

        Returns:
            Their vectors, [..., width].
        """
        rows = functional.embedding(paths, self.table.learning, sparse=paths.is_cpu) * (paths != ROOT)[..., None]
        return torch.cat([row[..., :width] for row, width in zip(rows.unbind(-2), self.widths, strict=True)], -1)

    def forward(self, query: TreeQuery, batch: Batch) -> Tensor:
        """Follow each target's path down the tree, as far as it goes.

        Args:
            query: What the network looks for, for each target.
            batch: A batch, as the head's `reader` made it.

        Returns:
            The paths' log probabilities, [targets].
        """
        if not query.states.is_cpu:
            return self.padded_walk(query, batch)
        by_level = query._replace(states=self._by_level(query.states))
        return _CompiledWalk.apply(self.table.learning, *by_level, self, batch)  # type: ignore[no-any-return, no-untyped-call]

    def padded_walk(self, query: TreeQuery, batch: Batch) -> Tensor:
        """Do as `forward` does, in tensor operations whose shapes are known without asking the device.

        Args:
            query: What the network looks for, for each target.
            batch: A batch, as the head's `reader` made it.

        Returns:
            The paths' log probabilities, [targets].
        """
        children, paths = self.get_buffer("node_children"), batch["target_paths"]
        parents, total = torch.full_like(paths[:, 0], ROOT), torch.zeros_like(query.states[:, 0])
        for level, state in enumerate(query.states.split(list(self.widths), 1)):
            first, end = children[parents, None], children[parents + 1, None]
            siblings = first + torch.arange(int(self.tree.most_children[level]), device=state.device)
            nodes = siblings.minimum(end - 1)
            rows, (cues, only_own) = functional.embedding(nodes, self.table.learning), self._cues(nodes, level, batch)
            logits = rows[..., -1] + (rows[..., : state.shape[1]] * state[:, None]).sum(2)
            logits = logits + (cues * query.cue_weights[:, None, level]).sum(2)
            if level == len(self.widths) - 1 and query.wanted_traits.shape[1]:
                traits = self.traits[(nodes - len(children) + 1).clamp(min=0)]
                logits = logits + (traits * query.wanted_traits[:, None]).sum(2)
            closed = (siblings >= end) | (nodes == batch["barred"][:, None]) | only_own
            parents = paths[:, level]
            chances = logits.masked_fill(closed, kernels.BARRED_LOGIT).log_softmax(1)
            total = total + chances.gather(1, (parents[:, None] - first).clamp(min=0))[:, 0] * (parents != ROOT)
        return total

    def kernel_inputs(self, query: TreeQuery, batch: Batch) -> kernels.TreeInputs:
        """Turn a batch into NumPy arrays.

        Args:
            query: What the network looks for, for each target.
            batch: A batch, as the head's `reader` made it.

        Returns:
            The batch, as the compiled code reads it.
        """
        if self._on_host is None or self.traits.is_cpu:  # on a CPU these are views, not copies
            self._on_host = self.table.weight.numpy(force=True), self.traits.numpy(force=True)
        states = query.states if query.states.dim() == 3 else self._by_level(query.states)
        tensors = {**query._asdict(), "states": states} | {name: batch[name] for name in _FROM_BATCH}
        arrays = {name: each.contiguous().numpy(force=True) for name, each in tensors.items()}
        return kernels.TreeInputs(table=self._on_host[0], traits=self._on_host[1], **arrays)

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_on_host": None}

    def _by_level(self, states: Tensor) -> Tensor:
        """[targets, width] to [targets, levels, widest slice]."""
        slices = states.split(list(self.widths), 1)
        return torch.stack([functional.pad(each, (0, max(self.widths) - each.shape[1])) for each in slices], 1)

    def _cues(self, nodes: Tensor, level: int, batch: Batch) -> tuple[Tensor, Tensor]:
        """For `nodes` [targets, siblings]: their cues, and whether they exist only for the person's later visits."""
        offsets = self.get_buffer("node_xyz_km").T[nodes][:, :, None] - batch["anchors_km"][:, None]
        distances = 0.5 * (offsets.square().sum(3) + float(self.tree.blur_km2[level])).log()

        def sum_below(target: Tensor, node: Tensor, values: Tensor) -> Tensor:
            sibling, count = node - nodes[target, 0], nodes.shape[1]
            at, inside = target * count + sibling.clamp(0, count - 1), (sibling >= 0) & (sibling < count)
            sums = distances.new_zeros(nodes.numel()).index_add(0, at.flatten(), (values * inside).float().flatten())
            return sums.view_as(nodes)

        visits = sum_below(batch["question"], batch["paths"][:, level], batch["own_visits"])
        start, seen_end, end = batch["own_spans"][:, :, None].unbind(1)
        own, target = start + batch["own_offsets"], torch.arange(len(nodes), device=nodes.device)[:, None]
        own_nodes = batch["own_paths"][own.clamp(max=len(batch["own_paths"]) - 1), level]
        others = self.get_buffer("node_visitors")[nodes] - sum_below(target, own_nodes, own < end)
        popularity = others.clamp(min=float(kernels.FEWEST_VISITORS)).log()
        only_own = (others <= 0) & (sum_below(target, own_nodes, own < seen_end) == 0)
        return torch.cat([distances, torch.stack([visits.log1p(), visits.sign(), popularity], 2)], 2), only_own


class _CompiledWalk(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, *arguments: Any) -> Tensor:
        *query, softmax, batch = arguments
        tree, inputs, paths = (
            softmax.tree,
            softmax.kernel_inputs(TreeQuery(*query), batch),
            batch["target_paths"].numpy(),
        )
        ctx.walked = tree, inputs, paths
        log_chances, *ctx.gradients = in_parts(
            lambda part: kernels.walk(tree, inputs.rows(part), paths[part]), len(paths)
        )
        return torch.from_numpy(log_chances)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        upstream, (for_states, for_weights, for_logits) = gradients[0].contiguous(), ctx.gradients
        tree, inputs, paths = ctx.walked
        rows, values = map(torch.from_numpy, kernels.table_gradient(tree, inputs, paths, for_logits, upstream.numpy()))
        return (
            torch.sparse_coo_tensor(rows[None], values, inputs.table.shape, check_invariants=False),
            torch.from_numpy(for_states) * upstream[:, None, None],
            torch.from_numpy(for_weights) * upstream[:, None, None],
            None,
            None,
            None,
        )
