"""The paper's land-use classifier, or probe: one linear layer, kept at its best epoch on the validation places.

It is trained in NumPy so that `hierembed landuse` need not import torch, which would take longer than a small study.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np
from numpy.typing import NDArray

EPOCHS = 200
BATCH = 1_024
MOST_BATCHES_PER_EPOCH = 4  # a thousand weights need no more; a larger set is worked through over several epochs
MOST_VALIDATION_PLACES = 4_096
MOST_TRAINING_PLACES = EPOCHS * MOST_BATCHES_PER_EPOCH * BATCH  # all that training can reach
PLACES_AT_ONCE = 8_192
LOGITS_AT_ONCE = 96  # for each validation place
LEARNING_RATE = 0.03  # at first; it falls in a straight line to 0
MEAN_DECAY, SQUARE_DECAY, EPSILON = 0.9, 0.999, 1e-8  # Adam's usual settings
LEAST_LOGIT = -40  # the exponential of less can be a subnormal number, which is slow
LEAST_SPREAD = np.float32(1e-6)

Features = NDArray[np.float32]  # [places, width]
Classes = NDArray[np.intp]  # [places]: 0 .. classes - 1
Rows = NDArray[np.intp]


@dataclass(frozen=True)
class Probe:
    """One linear layer."""

    weights: Features  # [classes, width]
    bias: Features  # [classes, 1]

    def predict(self, features: Features) -> tuple[Classes, NDArray[np.float32]]:
        """Classify places.

        Args:
            features: One row for each place.

        Returns:
            Each place's likeliest class, and its probability.
        """
        parts = map(self.probabilities, np.array_split(features, 1 + len(features) // PLACES_AT_ONCE))
        classes, chances = zip(*((part.argmax(0), part.max(0)) for part in parts), strict=True)
        return np.concatenate(classes), np.concatenate(chances)

    def probabilities(self, features: Features) -> Features:
        """Give the probability of each class for the places with these `features`, as [classes, places]."""
        odds = self.weights @ features.T  # with the classes first, sums over them run along contiguous rows
        odds += self.bias
        odds -= odds.max(0)
        np.exp(np.maximum(odds, LEAST_LOGIT, out=odds), out=odds)
        odds /= odds.sum(0)
        return odds


def fit_probe(features: Features, classes: Classes, train: Rows, val: Rows) -> Probe:
    """Train the classifier with Adam on cross-entropy.

    The features are standardised for training. The layer that is returned takes them as they are.

    Args:
        features: One row for each place.
        classes: The class of each place. Only those of `train` and `val` are used.
        train: The rows to learn from.
        val: The rows on which each epoch is judged.

    Returns:
        The layer as it stood after the epoch with the best accuracy on `val`.
    """
    rng = np.random.default_rng(0)
    train, val = rng.permutation(train)[:MOST_TRAINING_PLACES], rng.permutation(val)[:MOST_VALIDATION_PLACES]
    inputs = features[train]
    mean = inputs.mean(0)
    inputs -= mean
    spread = np.sqrt(np.einsum("ij,ij->j", inputs, inputs) / len(inputs)) + LEAST_SPREAD  # `std` would copy the inputs
    inputs /= spread
    layers = np.stack(list(_epochs(inputs, classes[train], count=int(classes.max()) + 1)))
    best = layers[_hits(layers, (features[val] - mean) / spread, classes[val]).argmax()]
    weights = best[:, :-1] / spread
    return Probe(weights, best[:, -1:] - weights @ mean[:, None])


def _hits(layers: NDArray[np.float32], inputs: Features, truth: Classes) -> NDArray[np.intp]:
    """How many places each epoch's layer classifies rightly. Several layers share a matrix product, which is faster."""
    with_ones = np.vstack([inputs.T, np.ones(len(inputs), np.float32)])
    _, count, width = layers.shape
    right_class, hits = truth * len(truth) + np.arange(len(truth)), []
    for some in np.array_split(layers, min(len(layers), math.ceil(len(layers) * count / LOGITS_AT_ONCE))):
        logits = (some.reshape(-1, width) @ with_ones).reshape(len(some), count, -1)
        hits.append((logits.reshape(len(some), -1).take(right_class, axis=1) == logits.max(1)).sum(1))
    return np.concatenate(hits)


def _epochs(inputs: Features, truth: Classes, count: int) -> Iterator[Features]:
    """Train with Adam, and yield the layer after each epoch: [classes, width + 1], the bias last."""
    parts = math.ceil(len(truth) / BATCH)
    batches = cycle(zip(np.array_split(inputs, parts), np.array_split(truth, parts), strict=True))
    layer, mean, square = np.zeros((3, count, inputs.shape[1] + 1), np.float32)
    steps_per_epoch = min(parts, MOST_BATCHES_PER_EPOCH)
    for step, batch in enumerate(islice(batches, EPOCHS * steps_per_epoch), start=1):
        gradient = _gradient(Probe(layer[:, :-1], layer[:, -1:]), *batch)
        mean += (1 - MEAN_DECAY) * (gradient - mean)
        square += (1 - SQUARE_DECAY) * (gradient**2 - square)
        rate = LEARNING_RATE * (1 - (step - 1) / (EPOCHS * steps_per_epoch))
        layer = layer - rate * mean / (1 - MEAN_DECAY**step) / (np.sqrt(square / (1 - SQUARE_DECAY**step)) + EPSILON)
        if step % steps_per_epoch == 0:
            yield layer


def _gradient(probe: Probe, inputs: Features, truth: Classes) -> Features:
    """The gradient of the mean cross-entropy: [classes, width + 1], the bias last."""
    error = probe.probabilities(inputs)
    error[truth, np.arange(len(truth))] -= 1
    return np.asarray(np.column_stack([error @ inputs, error.sum(1)]) / len(truth), np.float32)
