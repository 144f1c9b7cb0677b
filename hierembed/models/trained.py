"""A trained model: what it needs to predict, and how that is stored."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from hierembed.data.batches import Batch
from hierembed.data.crowd import Crowd
from hierembed.data.sequences import Sequences
from hierembed.data.tokens import Tokens
from hierembed.data.windows import Windows
from hierembed.io.errors import InputError
from hierembed.models.flat import FlatNetwork
from hierembed.models.method import Method
from hierembed.models.network import Network
from hierembed.models.plus import PlusNetwork
from hierembed.places import mesh
from hierembed.places.atlas import check_run, read_json
from hierembed.places.scheme import Places
from hierembed.places.schemes import Mesh
from hierembed.places.vocabulary import Vocabulary

SCORING_BATCH = 4_096  # visits read at once


@dataclass(frozen=True)
class Model:
    """A network, with the counts that it and the baselines read."""

    network: Network
    crowd: Crowd
    visits: NDArray[np.int64]  # of each place, in training
    timezone: str | None

    @classmethod
    def untrained(
        cls, method: Method, vocabulary: Vocabulary, crowd: Crowd, visits: NDArray[np.int64], timezone: str | None
    ) -> "Model":
        network = PlusNetwork(method, vocabulary, crowd) if method.output == "tree" else FlatNetwork(method, vocabulary)
        return cls(network, crowd, visits, timezone)

    def batches(self, tokens: Tokens, steps: NDArray[np.int64]) -> Iterator[tuple[NDArray[np.int64], Batch]]:
        """Batches for scoring `steps`, on the network's device, each with its indices into `steps`."""
        network = self.network.eval()
        windows = Windows.for_scoring(tokens.sequences, steps, network.method.window, SCORING_BATCH)
        read, device = network.reader(tokens), next(network.parameters()).device
        for stretch in map(windows.__getitem__, range(len(windows))):
            yield np.searchsorted(steps, stretch.steps), {name: each.to(device) for name, each in read(stretch).items()}

    @torch.inference_mode()
    def predict_next(self, histories: pd.DataFrame, k: int) -> pd.DataFrame:
        """The `k` likeliest places after each person's last visit, from a table as `read_visits` gives it."""
        sequences = Sequences.of(histories)
        tokens, steps, tables = Tokens.of(sequences, self.network.vocabulary), sequences.last_steps(), []
        for rows, batch in self.batches(tokens, steps):
            places, chances = (each.numpy(force=True) for each in self.network.top(batch, k))
            row, column = np.nonzero(chances)
            tables.append((rows[row], column + 1, places[row, column], chances[row, column]))
        people, ranks, places, chances = map(np.concatenate, zip(*tables, strict=True))
        distinct, which = np.unique(places, return_inverse=True)
        columns = {
            "user_id": histories.user_id.cat.categories[sequences.person[steps[people]]],
            "rank": ranks,
            **{name: values[which] for name, values in tokens.places_of(distinct).columns().items()},
            "probability": chances,
        }
        return pd.DataFrame(columns).take(np.argsort(people, kind="stable")).reset_index(drop=True)

    def save(self, folder: Path) -> None:
        counts = {"cells": self.network.vocabulary.cells, "visits": self.visits, **self.crowd._asdict()}
        tensors = {f"counts.{name}": torch.from_numpy(values) for name, values in counts.items()}
        (folder / "model.safetensors").write_bytes(save(tensors | self.network.state_dict()))
        about = {"method": asdict(self.network.method), "timezone": self.timezone}
        (folder / "model.json").write_text(json.dumps(about, indent=2), "utf-8")

    @classmethod
    def load(cls, run: str | Path) -> "Model":
        folder = Path(run)
        check_run(folder)
        try:
            about, tensors = read_json(folder / "model.json"), load_file(folder / "model.safetensors")
        except SafetensorError as error:
            raise InputError(f"{folder}: the model is damaged ({error}); copy or train it again") from error
        method = Method.of(about["method"])
        cells, visits, *crowd = (tensors.pop(f"counts.{name}").numpy() for name in ("cells", "visits", *Crowd._fields))
        vocabulary = Vocabulary(
            Mesh(), Places(mesh.ids_of(cells).astype(object), *mesh.centres(cells)), method.regions_m
        )
        with torch.random.fork_rng(devices=[]):
            model = cls.untrained(method, vocabulary, Crowd(*crowd), visits, about["timezone"])
        model.network.load_state_dict(tensors)
        return model
