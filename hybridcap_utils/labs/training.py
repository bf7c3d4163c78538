"""Making weights for a lab's model and, once lab 1 has taught how, training them."""

from collections.abc import Callable, Mapping

import keras
import numpy as np
import tensorflow as tf

from hybridcap_utils.labs.data import Examples
from hybridcap_utils.plumbing.progress import progress

__all__ = ["fit", "random_weights"]

Terms = dict[str, tf.Tensor]
HELD_OUT_CAPTIONS = 256


def random_weights(seed: int, **shapes: tuple[int, ...]) -> dict[str, tf.Variable]:
    """A variable for each name.

    A bias, whose name begins with "b", starts at 0, and a "gain" at 1. The embeddings "E" have a
    variance of 1. Any other has 1 / its rows, so that multiplying by it keeps a vector's size.
    """
    rng, weights = np.random.default_rng(seed), {}
    for name, shape in shapes.items():
        values = rng.normal(0, 1 if name == "E" else shape[0] ** -0.5, shape)
        if name.startswith(("b", "gain")):
            values = np.full(shape, float(name.startswith("gain")))
        weights[name] = tf.Variable(values, dtype=tf.float32, name=name)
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
    variables = tf.nest.flatten(weights)
    steps = epochs * sum(1 for _ in train.batches(0))
    optimizer = keras.optimizers.Adam(
        keras.optimizers.schedules.CosineDecay(learning_rate, steps, alpha=0.1)
    )
    optimizer.build(variables)

    @tf.function(autograph=False)
    def learn(features: tf.Tensor, targets: tf.Tensor) -> Terms:
        with tf.GradientTape() as tape:
            terms = loss_of(features, targets)
        gradients = tape.gradient(terms["loss"], variables)
        optimizer.apply(tf.clip_by_global_norm(gradients, 1.0)[0], variables)
        return terms

    history = []
    for epoch in progress(range(1, epochs + 1), "training"):
        batches = [learn(*batch) for batch in train.batches(epoch)]
        means = {name: float(np.mean([terms[name] for terms in batches])) for name in batches[0]}
        if validation:
            held_out = map(tf.constant, next(validation.batches(0, HELD_OUT_CAPTIONS)))
            means |= {f"validation_{name}": float(v) for name, v in loss_of(*held_out).items()}
        history.append({"epoch": epoch, **means})
    return history
