"""The place encoder as a whole: what it reads, how its vectors are put together, and how it is stored."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from scipy.fft import dct
from torch import Tensor, nn

from hierembed.data.map_features import MapFeatures
from hierembed.data.sequences import Sequences
from hierembed.io.errors import InputError
from hierembed.models.hierplus.place_encoder.description import Description
from hierembed.models.hierplus.place_encoder.network import Evidence, PlaceNetwork
from hierembed.models.hierplus.place_encoder.side_columns import MOST_VALUES, SideColumn
from hierembed.models.hierplus.place_encoder.surroundings import Block, describe_surroundings

_WEIGHTS, _LAYOUT = "place_encoder.safetensors", "place_encoder.json"
_OWN_SHARE = 3 / 8  # of a vector's dimensions say what the place is like; the rest describe its surroundings
_SURROUNDINGS_LENGTH = 0.22  # of that second part, where the first is 1 long for a busy place
_LINKED_WEIGHT = 0.5  # of the places that share a place's visitors and outings
_HALF_SURE_WEIGHT = 3.0  # of visitors, at which the first part has half its full squared length
_RARE_SHARE = 0.003  # bins are scaled to equal noise, but none as if it were rarer than this
_LEAST_VARIANCE = 1e-4
_PLACES_AT_ONCE = 16_384


@dataclass(frozen=True)
class Layout:
    """What an encoder reads and how large it is, as settled before training.

    Attributes:
        width: Of a place's vector.
        hidden: The width of the network's hidden layer.
        bins: The number of bins of each quantity that the network reads.
        columns: The further columns of the visits.
        map_classes: The classes of map features that are counted; none if it reads no map.
        surroundings_columns: How many numbers describe the surroundings.
    """

    width: int
    hidden: int
    bins: dict[str, int]
    columns: list[SideColumn]
    map_classes: list[str]
    surroundings_columns: int

    @property
    def own_width(self) -> int:
        """How many of a vector's first dimensions say what the place itself is like."""
        return max(round(self.width * _OWN_SHARE), 1)


class Survey(NamedTuple):
    """One set of visits as an encoder reads it: each place's histograms, and its part for the surroundings."""

    description: Description
    surroundings: Tensor


class PlaceEncoder(nn.Module):
    """Turns any visits into a vector for each of their places. All vectors from one encoder share one space.

    Args:
        layout: What it reads, and how large it is.
    """

    usual: Tensor
    scale: Tensor
    surroundings_mean: Tensor
    surroundings_axes: Tensor
    own_mean: Tensor
    own_axes: Tensor

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.layout, bins, own = layout, sum(layout.bins.values()), layout.own_width
        self.network = PlaceNetwork(bins, layout.width - own, layout.hidden, own)
        shapes = {
            "usual": [bins],
            "scale": [bins],
            "surroundings_mean": [layout.surroundings_columns],
            "surroundings_axes": [layout.surroundings_columns, layout.width - own],
            "own_mean": [own],
            "own_axes": [own, own],
        }
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    @classmethod
    def for_visits(
        cls, visits: Sequences, width: int, hidden: int, columns: Sequence[str], map_features: MapFeatures | None
    ) -> tuple["PlaceEncoder", Survey]:
        """Make an encoder with random weights, scaled to `visits`, and read those visits with it.

        Args:
            visits: The training visits.
            width: Of a place's vector.
            hidden: The width of the network's hidden layer.
            columns: The further columns of the visits to read.
            map_features: Points of interest or buildings to read.

        Returns:
            The encoder, and the visits as it has read them.
        """
        side = [SideColumn.of(name, visits.column(name), visits.place) for name in columns]
        classes = [] if map_features is None else map_features.classes.value_counts().index[:MOST_VALUES].tolist()
        description = Description(visits, side)
        blocks = describe_surroundings(description, map_features, classes)
        bins = {name: each.shares.shape[1] for name, each in description.measures.items()}
        encoder = cls(Layout(width, hidden, bins, side, classes, sum(each.values.shape[1] for each in blocks)))
        encoder.usual = torch.cat([description.usual(name) for name in bins])
        encoder.scale = (encoder.usual + _RARE_SHARE).rsqrt()
        encoder._choose_surroundings_axes(blocks)
        return encoder, Survey(description, encoder._surroundings(blocks))

    def survey(self, visits: Sequences, map_features: MapFeatures | None = None) -> Survey:
        """Read any visits, with the columns that this encoder was trained on.

        Args:
            visits: The visits, of any city or period.
            map_features: Points of interest or buildings, if the encoder reads any.

        Returns:
            What `embed` and training take.

        Raises:
            InputError: If `map_features` are given to an encoder trained without, or the other way round.
        """
        if bool(self.layout.map_classes) != (map_features is not None):
            raise InputError(
                "this run was trained with a file of map features; name such a file for these visits too"
                if map_features is None
                else "this run was trained with no file of map features, so it cannot read one"
            )
        description = Description(visits, self.layout.columns)
        blocks = describe_surroundings(description, map_features, self.layout.map_classes)
        return Survey(description, self._surroundings(blocks))

    @torch.no_grad()
    def embed(self, survey: Survey) -> NDArray[np.float32]:
        """Give every place of a survey its vector.

        Args:
            survey: The visits, as the encoder has read them.

        Returns:
            The vectors, [places, width], in the order of the visits' `visited()`.
        """
        description = survey.description
        own = nn.functional.normalize((self._narrow_layer(survey) - self.own_mean) @ self.own_axes)
        own = nn.functional.normalize(own + _LINKED_WEIGHT * torch.from_numpy(description.linked_means(own.numpy())))
        # A sparse place's own part is shorter, so its surroundings count for more in any comparison.
        own *= torch.from_numpy(description.weight / (description.weight + _HALF_SURE_WEIGHT)).sqrt()[:, None]
        length = _SURROUNDINGS_LENGTH / max(survey.surroundings.shape[1], 1) ** 0.5
        return torch.cat([own, length * survey.surroundings], 1).numpy()

    @torch.no_grad()
    def choose_own_axes(self, places: Evidence) -> None:
        """Set the axes of the first part of the vectors to the main directions of the network's predictions.

        Each axis gets the square root of its spread, so that neither the strongest nor the faintest rule a comparison.

        Args:
            places: What all the visitors showed of the training places.
        """
        values, decoder = self.network.eval()(places).double(), self.network.decode.weight.double()
        self.own_mean = values.mean(0).float()
        variances, axes = _main_directions(decoder @ _covariance(values) @ decoder.T, self.layout.own_width)
        self.own_axes = (decoder.T @ axes * (variances + 1e-6 * variances[0] + 1e-12) ** -0.25).float()

    def centred(self, sums: dict[str, Tensor], weight: Tensor) -> Tensor:
        """Join the histograms of all quantities, subtract the usual ones, and scale the bins.

        Args:
            sums: The histograms by quantity, each [..., bins]. An absent quantity counts as usual.
            weight: The total weight of the visitors behind them, [..., 1].

        Returns:
            What the network reads, [..., all bins].
        """
        usual = self.usual.split(list(self.layout.bins.values()))
        excess = [
            sums[name] - weight * each if name in sums else weight * 0 * each
            for name, each in zip(self.layout.bins, usual, strict=True)
        ]
        return torch.cat(excess, -1).mul_(self.scale)

    def save(self, folder: Path) -> None:
        """Write the encoder's two files.

        Args:
            folder: A run's folder.
        """
        (folder / _WEIGHTS).write_bytes(save({name: each.contiguous() for name, each in self.state_dict().items()}))
        (folder / _LAYOUT).write_text(json.dumps(asdict(self.layout), indent=2), "utf-8")

    @classmethod
    def load(cls, folder: Path) -> "PlaceEncoder | None":
        """Open a run's encoder.

        Args:
            folder: The run's folder.

        Returns:
            The encoder, or `None` if the run has none.

        Raises:
            InputError: If its files are damaged.
        """
        if not (folder / _LAYOUT).exists():
            return None
        try:
            about = json.loads((folder / _LAYOUT).read_bytes())
            layout = Layout(**about | {"columns": [SideColumn(**each) for each in about["columns"]]})
            with torch.random.fork_rng(devices=[]):
                encoder = cls(layout)
            encoder.load_state_dict(load_file(folder / _WEIGHTS))
        except (SafetensorError, FileNotFoundError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise InputError(f"{folder}: the place encoder is damaged; copy or train this run again") from error
        return encoder

    def _narrow_layer(self, survey: Survey) -> Tensor:
        description, network, parts = survey.description, self.network.eval(), []
        weight, visitors = (
            torch.from_numpy(each).float()[:, None] for each in (description.weight, description.visitors)
        )
        for first in range(0, len(description), _PLACES_AT_ONCE):
            rows = slice(first, first + _PLACES_AT_ONCE)
            sums = self.centred({name: description.sums(name, rows) for name in description.measures}, weight[rows])
            parts.append(network(Evidence(sums, weight[rows], visitors[rows])))
        return torch.cat(parts)

    def _choose_surroundings_axes(self, blocks: list[Block]) -> None:
        """Keep the blocks' main directions, then rotate so that each dimension holds a little of all of them.

        The rotation changes no distance. It keeps a classifier that standardises its inputs from blowing the faintest
        directions up to the size of the strongest.
        """
        values = torch.from_numpy(np.hstack([each.values for each in blocks]))
        covariance, width = _covariance(values).double(), self.surroundings_axes.shape[1]
        spreads = covariance.diagonal().split([each.values.shape[1] for each in blocks])
        scale = torch.cat(
            [
                (block.variance / spread.sum().clamp(min=_LEAST_VARIANCE)).sqrt().expand(len(spread))
                for block, spread in zip(blocks, spreads, strict=True)
            ]
        )
        variances, axes = _main_directions(covariance * scale.outer(scale), width)
        axes = scale[:, None] * axes / variances.mean().clamp(min=_LEAST_VARIANCE).sqrt()
        self.surroundings_mean = values.mean(0)
        self.surroundings_axes = torch.from_numpy(dct(axes.numpy(), type=4, norm="ortho", axis=1)).float()

    def _surroundings(self, blocks: list[Block]) -> Tensor:
        values = torch.from_numpy(np.hstack([each.values for each in blocks]))
        return values.sub_(self.surroundings_mean) @ self.surroundings_axes


def _covariance(values: Tensor) -> Tensor:
    centred = values - values.mean(0)
    return centred.T @ centred / len(values)


def _main_directions(covariance: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The `count` largest variances and their directions, padded with zeros if there are fewer."""
    variances, axes = torch.linalg.eigh(covariance)
    padding = (0, count - len(variances))  # if negative, it cuts
    axes = axes * axes.gather(0, axes.abs().argmax(0, keepdim=True)).sign()  # the same signs on every machine
    return nn.functional.pad(variances.flip(0).clamp(min=0), padding), nn.functional.pad(axes.flip(1), padding)
