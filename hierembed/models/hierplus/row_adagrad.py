"""The table of places, which trains apart from the rest of the network: a step touches few of its rows."""

import torch
from torch import Tensor, distributed, nn

_FIRST_SQUARES = 1e-7  # keeps the faint gradients of places that nobody chose from taking full steps


class RowTable(nn.Module):
    """A table whose rows learn by Adagrad, with one step size a row.

    Its `weight` asks for no gradient, so that neither the optimiser nor DDP ever walks through the whole of it.
    Gradients gather on `learning` instead, and processes exchange only the rows that have one.

    Args:
        weight: The table's first values, [rows, columns].
    """

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight, requires_grad=False)
        self.squares: Tensor
        self.register_buffer("squares", torch.full((len(weight),), _FIRST_SQUARES))
        self._learning: Tensor | None = None

    @property
    def learning(self) -> Tensor:
        """The same memory as `weight`, as a tensor that gathers gradients until the next `update`."""
        if not (self.training and torch.is_grad_enabled()):
            return self.weight
        if self._learning is None:
            self._learning = self.weight.detach().requires_grad_()
        return self._learning

    @torch.no_grad()
    def update(self, rate: float, processes: int = 1) -> None:
        """Take a step. Adagrad leaves a row with no gradient alone, so sparse and dense gradients do the same.

        Args:
            rate: The learning rate.
            processes: How many processes train together. Their gradients are averaged.
        """
        gradient, self._learning = None if self._learning is None else self._learning.grad, None
        if gradient is None:
            return
        if processes > 1:
            gradient = _mean_over_processes(gradient, processes)
        if gradient.is_sparse:
            gradient = gradient.coalesce()
            rows, values = gradient.indices()[0], gradient.values()
            self.squares.index_add_(0, rows, values.square().mean(1))
            self.weight.index_add_(0, rows, values * (-rate * self.squares[rows].rsqrt())[:, None])
        else:
            self.squares += gradient.square().mean(1)
            self.weight.addcmul_(gradient, self.squares.rsqrt()[:, None], value=-rate)


def _mean_over_processes(gradient: Tensor, processes: int) -> Tensor:
    """Gather every process's touched rows. NCCL cannot reduce sparse tensors, so they travel as padded dense ones."""
    gradient = gradient.coalesce() if gradient.is_sparse else gradient.to_sparse(1)
    rows, values = gradient.indices()[0], gradient.values() / processes
    most = torch.tensor(len(rows), device=rows.device)
    distributed.all_reduce(most, distributed.ReduceOp.MAX)
    gathered = []
    for part in (rows, values):
        padded = torch.cat([part, part.new_zeros(int(most) - len(part), *part.shape[1:])])
        parts = [torch.empty_like(padded) for _ in range(processes)]
        distributed.all_gather(parts, padded)
        gathered.append(torch.cat(parts))
    return torch.sparse_coo_tensor(gathered[0][None], gathered[1], gradient.shape, check_invariants=False)
