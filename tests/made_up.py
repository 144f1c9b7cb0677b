"""Small made-up visits, and untrained models of them."""

import numpy as np
import pandas as pd
import torch

from hierembed.data.crowd import Crowd
from hierembed.data.sequences import Sequences
from hierembed.data.tokens import Tokens
from hierembed.models.method import Method
from hierembed.models.trained import Model
from hierembed.places.vocabulary import Vocabulary


def visits_at(people):
    """From {user_id: [(row, column), ...]}, in cells from a corner in Kyushu, an hour apart."""
    rows = [
        (
            user,
            pd.Timestamp("2024-03-04") + pd.Timedelta(hours=at),
            (83_200 + column + 0.5) / 640,
            (32_000 + row + 0.5) / 960,
        )
        for user, cells in sorted(people.items())
        for at, (row, column) in enumerate(cells)
    ]
    return pd.DataFrame(rows, columns=["user_id", "started_at", "lon", "lat"]).astype({"user_id": "category"})


def wanderers(seed=0, people=12, visits=30):
    """People with a few haunts in three clusters, two of them far off, and the odd stray visit."""
    rng = np.random.default_rng(seed)
    haunts = np.vstack([centre + rng.integers(0, 20, (15, 2)) for centre in ((0, 0), (70, 150), (900, 6_000))])

    def wander():
        own = haunts[rng.choice(len(haunts), 6)]
        return [rng.integers(0, 200, 2) if rng.random() < 0.1 else rng.choice(own) for _ in range(visits)]

    return visits_at({f"u{person:02}": wander() for person in range(people)})


def random_model(visits, method="hierplus", **settings):
    """A model with weights far from their careful starting values, and the tokens of its training visits."""
    method, sequences = Method.named(method, **settings), Sequences.of(visits)
    vocabulary = Vocabulary.of(sequences.scheme, sequences.places, method.regions_m)
    tokens = Tokens.of(sequences, vocabulary)
    torch.manual_seed(0)
    model = Model.untrained(method, vocabulary, Crowd.of(tokens), np.bincount(tokens.place), None)
    with torch.no_grad():
        for weight in model.network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    return model, tokens
