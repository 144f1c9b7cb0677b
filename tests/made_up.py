"""Small made-up visits, and untrained models of them."""

import numpy as np
import pandas as pd
import torch

from hierembed import PlaceEmbedder
from hierembed.data.questions import Questions
from hierembed.data.sequences import TRAIN, Sequences
from hierembed.data.tokens import Tokens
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
    settings = PlaceEmbedder(method, **settings).settings
    sequences = Sequences.of(visits, settings.scheme)
    tokens = Tokens.of(sequences, Vocabulary.of(sequences.scheme, sequences.places, settings.method.regions_m))
    torch.manual_seed(0)
    model = Model.untrained(settings.of_model, tokens)
    with torch.no_grad():
        for weight in model.network.parameters():
            weight += 0.05 * torch.randn_like(weight)
    if model.method.trait_width:
        model.network.head.set_traits(torch.randn(tokens.known_places, model.method.width).numpy())
    return model, tokens


def batch_of(model, tokens, steps=None, timed=False):
    """One batch that asks for the visit after each of `steps`, by default all."""
    steps = tokens.sequences.steps_to(TRAIN) if steps is None else steps
    (batch,) = model.batches(tokens, Questions.next_visits(tokens.sequences, steps, timed))
    return batch
