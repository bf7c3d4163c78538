"""Making weights for a lab's model and, once lab 1 has taught how, training them."""

from collections.abc import Callable, Mapping

import keras
import numpy as np
from keras import ops, tree

from hybridcap_utils.labs.data import Examples
from hybridcap_utils.plumbing.backend import (
    Tensor,
    Terms,
    as_tensors,
    compiled,
    terms_and_gradients,
)
from hybridcap_utils.plumbing.progress import progress

__all__ = ["fit", "random_weights"]

HELD_OUT_CAPTIONS = 256


def random_weights(seed: int, **shapes: tuple[int, ...]) -> dict[str, keras.Variable]:
    """A variable for each name.

    A bias, whose name begins with "b", starts at 0, and a "gain" at 1. The embeddings "E" have a
    variance of 1. Any other has 1 / its rows, so that multiplying by it keeps a vector's size.
    """
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in shapes.items():
        values = rng.normal(0, 1 if name == "E" else shape[0] ** -0.5, shape)
        if name.startswith(("b", "gain")):
            values = np.full(shape, float(name.startswith("gain")))
        weights[name] = keras.Variable(values.astype(np.float32), name=name)
    return weights


def fit(
    loss_of: Callable[..., Terms],
    weights: Mapping,
    train: Examples,
    validation: Examples | None,
    epochs: int,
    learning_rate: float = 0.01,
) -> list[dict[str, float]]:
    """Train `weights`, nested in any way, with Adam, and return each epoch's mean terms.

    `loss_of(features, targets)` returns a "loss" to lower, and any other terms to watch.
    Gradients are clipped, and the learning rate falls to a tenth by the last batch.
    """
    variables = tree.flatten(weights)
    steps = epochs * sum(1 for _ in train.batches(0))
    schedule = keras.optimizers.schedules.CosineDecay(learning_rate, steps, alpha=0.1)
    optimizer = keras.optimizers.Adam(schedule, global_clipnorm=1.0)
    optimizer.build(variables)

    def train_step(features: Tensor, targets: Tensor) -> Terms:
        terms, gradients = terms_and_gradients(lambda: loss_of(features, targets), variables)
        optimizer.apply(gradients, variables)
        return terms

    learn = compiled(train_step, [*variables, *optimizer.variables])
    history = []
    for epoch in progress(range(1, epochs + 1), "training"):
        batches = [_numbers(learn(*batch)) for batch in train.batches(epoch)]
        means = {name: float(np.mean([terms[name] for terms in batches])) for name in batches[0]}
        if validation:
            held_out = as_tensors(next(validation.batches(0, HELD_OUT_CAPTIONS)))
            for name, value in _numbers(loss_of(*held_out)).items():
                means[f"validation_{name}"] = value
        history.append({"epoch": epoch, **means})
    return history


def _numbers(terms: Terms) -> dict[str, float]:
    return {name: float(ops.convert_to_numpy(value)) for name, value in terms.items()}
