"""Encoders read a window of visits in order, and give a state after each.

An encoder is any `torch.nn.Module` that takes the keywords `input_size` and `output_size`, maps
[windows, time, input_size] to [windows, time, output_size], and never looks ahead in time.
"""

import torch
from torch import Tensor, nn

from hierembed.io.errors import InputError

_SLOWEST_WAVE = 1_000  # visits; of the sines that tell a Transformer the order


class LSTM(nn.Module):
    """The paper's encoder: two recurrent layers, and a linear readout of both.

    Args:
        input_size: The width of a visit's description.
        output_size: The width of a state.
        hidden: The width of each layer.
    """

    layer: type[nn.LSTM | nn.GRU] = nn.LSTM

    def __init__(self, input_size: int, output_size: int, hidden: int = 128) -> None:
        super().__init__()
        self.lower = self.layer(input_size, hidden, batch_first=True)
        self.upper = self.layer(hidden, hidden, batch_first=True)
        self.readout = nn.Linear(2 * hidden, output_size)

    def forward(self, visits: Tensor) -> Tensor:
        """Read windows of visits in order.

        Args:
            visits: The embedded visits, [windows, time, input_size].

        Returns:
            The state after each visit, [windows, time, output_size].
        """
        with torch.autocast(visits.device.type, enabled=False):  # few processors have recurrent layers in bf16
            lower = self.lower(visits)[0]
            return self.readout(torch.cat([lower, self.upper(lower)[0]], -1))  # type: ignore[no-any-return]


class GRU(LSTM):
    """As `LSTM`, with gated recurrent units."""

    layer = nn.GRU


class Transformer(nn.Module):
    """Self-attention in which a visit sees only itself and those before it.

    Args:
        input_size: The width of a visit's description.
        output_size: The width of a state.
        hidden: The width of each layer, a multiple of `heads`.
        layers: How many layers there are.
        heads: Attention heads in each layer.
        dropout: The dropout inside the layers.

    Raises:
        InputError: The sizes do not fit together.
    """

    def __init__(
        self, input_size: int, output_size: int, hidden: int = 128, layers: int = 2, heads: int = 4, dropout: float = 0
    ) -> None:
        super().__init__()
        if min(hidden, layers, heads) < 1 or hidden % heads:
            raise InputError("encoder.hidden, layers and heads must be positive, and hidden a multiple of heads")
        self.project = nn.Linear(input_size, hidden)
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(hidden, heads, 2 * hidden, dropout, batch_first=True, norm_first=True)
            for _ in range(layers)
        )
        self.readout = nn.Sequential(nn.LayerNorm(hidden), nn.Linear(hidden, output_size))

    def forward(self, visits: Tensor) -> Tensor:
        """Read windows of visits in order.

        Args:
            visits: The embedded visits, [windows, time, input_size].

        Returns:
            The state after each visit, [windows, time, output_size].
        """
        states = self.project(visits)
        time, width = (torch.arange(size, device=visits.device) for size in states.shape[1:])
        states = states + torch.sin(time[:, None] / _SLOWEST_WAVE ** (width / len(width)) + width % 2 * torch.pi / 2)
        ahead = time[:, None] < time
        for layer in self.layers:
            states = layer(states, ahead, is_causal=True)
        return self.readout(states)  # type: ignore[no-any-return]
