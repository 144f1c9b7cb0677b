"""p(place) = p(region) p(smaller region | region) … p(place | smallest region), each a softmax over siblings."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierembed.data.batches import Batch
from hierembed.data.threads import in_parts
from hierembed.models import tree_kernels as kernels
from hierembed.places.tree import ROOT, Tree


class TreeSoftmax(nn.Module):
    """One table holds every node's slice and bias. The input vectors are made of the same slices.

    On a CPU, compiled code touches only the siblings along each path; elsewhere, padded tensors do the same sums.
    With `sparse` set, the table's gradient holds only the touched rows.
    """

    def __init__(self, tree: Tree, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.tree, self.widths, self.sparse = tree, widths, False
        self.table = nn.Parameter(0.02 * torch.randn(len(tree.popularity), max(widths) + 1))
        for name in ("children", "xyz_km", "popularity"):
            self.register_buffer(f"node_{name}", torch.from_numpy(getattr(tree, name)), persistent=False)

    def vectors(self, paths: Tensor) -> Tensor:
        """Paths [..., levels] to vectors [..., width]; a cell that the tree lacks has a slice of zeros."""
        rows = functional.embedding(paths, self.table, sparse=self.sparse) * (paths != ROOT)[..., None]
        return torch.cat([row[..., :width] for row, width in zip(rows.unbind(-2), self.widths, strict=True)], -1)

    def forward(self, states: Tensor, cue_weights: Tensor, batch: Batch) -> Tensor:
        """The log probability of each step's target path, [steps]."""
        if states.is_cpu:
            return _CompiledWalk.apply(self.table, self.by_level(states), cue_weights, self, batch)  # type: ignore[no-any-return, no-untyped-call]
        return self.padded_walk(states, cue_weights, batch)

    def padded_walk(self, states: Tensor, cue_weights: Tensor, batch: Batch) -> Tensor:
        """`forward` in plain tensor operations whose shapes are known without asking the device."""
        children, paths = self.get_buffer("node_children"), batch["target_paths"]
        parents, total = torch.full_like(paths[:, 0], ROOT), torch.zeros_like(states[:, 0])
        for level, state in enumerate(states.split(list(self.widths), 1)):
            first, end = children[parents, None], children[parents + 1, None]
            nodes = first + torch.arange(int(self.tree.most_children[level]), device=states.device)
            closed = (nodes >= end) | (nodes == batch["barred"][:, None])
            nodes = nodes.minimum(end - 1)
            rows = functional.embedding(nodes, self.table, sparse=self.sparse)
            logits = rows[..., -1] + (rows[..., : state.shape[1]] * state[:, None]).sum(2)
            logits = logits + (self._cues(nodes, level, batch) * cue_weights[:, None, level]).sum(2)
            parents = paths[:, level]
            chances = logits.masked_fill(closed, kernels.BARRED_LOGIT).log_softmax(1)
            total = total + chances.gather(1, parents[:, None] - first)[:, 0]
        return total

    def by_level(self, states: Tensor) -> Tensor:
        """[steps, width] to [steps, levels, widest slice]."""
        slices = states.split(list(self.widths), 1)
        return torch.stack([functional.pad(each, (0, max(self.widths) - each.shape[1])) for each in slices], 1)

    def questions(self, states: Tensor, cue_weights: Tensor, batch: Batch) -> kernels.Questions:
        asked = (
            states,
            cue_weights,
            *(batch[name] for name in ("anchors_km", "barred", "starts", "paths", "own_visits")),
        )
        return kernels.Questions(self.table.numpy(force=True), *(each.numpy(force=True) for each in asked))

    def _cues(self, nodes: Tensor, level: int, batch: Batch) -> Tensor:
        """[steps, siblings] to [steps, siblings, CUES]."""
        offsets = self.get_buffer("node_xyz_km").T[nodes][:, :, None] - batch["anchors_km"][:, None]
        distances = 0.5 * (offsets.square().sum(3) + float(self.tree.blur_km2[level])).log()
        step, siblings = batch["step"], nodes.shape[1]
        sibling = batch["paths"][:, level] - nodes[step, 0]
        visits = batch["own_visits"] * ((sibling >= 0) & (sibling < siblings))
        own = visits.new_zeros(nodes.numel()).index_add(0, step * siblings + sibling.clamp(0, siblings - 1), visits)
        own = own.view_as(nodes)
        return torch.cat(
            [distances, torch.stack([own.log1p(), own.sign(), self.get_buffer("node_popularity")[nodes]], 2)], 2
        )


class _CompiledWalk(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, states: Tensor, weights: Tensor, softmax: TreeSoftmax, batch: Batch) -> Tensor:
        tree, asked, paths = softmax.tree, softmax.questions(states, weights, batch), batch["target_paths"].numpy()
        ctx.softmax, ctx.walked = softmax, (tree, asked, paths)
        log_chances, *ctx.gradients = in_parts(
            lambda part: kernels.walk(tree, asked.about(part), paths[part]), len(paths)
        )
        return torch.from_numpy(log_chances)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        upstream, (for_states, for_weights, for_logits) = gradients[0].contiguous(), ctx.gradients
        tree, asked, paths = ctx.walked
        rows, values = map(torch.from_numpy, kernels.table_gradient(tree, asked, paths, for_logits, upstream.numpy()))
        for_table = torch.sparse_coo_tensor(rows[None], values, ctx.softmax.table.shape, check_invariants=False)
        return (
            for_table if ctx.softmax.sparse else for_table.to_dense(),
            torch.from_numpy(for_states) * upstream[:, None, None],
            torch.from_numpy(for_weights) * upstream[:, None, None],
            None,
            None,
        )
