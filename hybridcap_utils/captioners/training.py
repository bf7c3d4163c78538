"""One training loop for every model and loss. It can be killed and resumed. Chapter 3."""

import itertools
import json
import time
from collections.abc import Callable, Iterable
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.data.text import PAD
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import read_checkpoint, write_checkpoint
from hybridcap_utils.plumbing.progress import progress

__all__ = ["Trainer", "best_epoch"]

Loss = Callable[..., dict[str, tf.Tensor]]
History = list[dict[str, float]]


class Trainer:
    """Fits `model` so that `loss(features, targets, training=...)["loss"]` falls.

    The loss returns a dictionary of terms, each a mean per word, and defaults to calling the
    model. Validation, and the finished model, use a running average of the weights, which is
    steadier than the latest weights.
    """

    def __init__(
        self,
        model: keras.Model,
        batches: Batches,
        settings: TrainingSettings | None = None,
        loss: Loss | None = None,
        seed: int = 0,
    ) -> None:
        self.model, self.batches, self.loss, self.seed = model, batches, loss or model, seed
        self.settings = settings = settings or TrainingSettings()
        features, targets = next(batches.epoch())
        shapes = [
            tf.TensorSpec((None, *features.shape[1:]), features.dtype),
            tf.TensorSpec((None, None), tf.int32),
        ]
        if not model.built:  # Keras creates a layer's weights when it first sees an input
            self._measure(tf.constant(features), tf.constant(targets))
            model.built = True  # a loss need not call the model, and Keras saves only built ones
        self.weights = model.trainable_variables
        self.averages = [tf.Variable(weight.value) for weight in self.weights]
        self._latest = [weight.numpy() for weight in self.weights]
        epochs = (batches.epoch((seed, number)) for number in itertools.count())
        self._upcoming = itertools.chain.from_iterable(epochs)
        self.optimizer = keras.optimizers.AdamW(
            settings.learning_rate, settings.weight_decay, global_clipnorm=5.0
        )
        self.optimizer.build(self.weights)
        self._fast_learn = tf.function(self._learn, input_signature=shapes)
        self._fast_measure = tf.function(self._measure, input_signature=shapes)
        self._fast_update = tf.function(self._update, jit_compile=True, autograph=False)

    def _measure(self, features: tf.Tensor, targets: tf.Tensor) -> dict[str, tf.Tensor]:
        return self.loss(tf.cast(features, tf.float32), targets, training=False)

    def _learn(self, features: tf.Tensor, targets: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            terms = self.loss(tf.cast(features, tf.float32), targets, training=True)
        variables = [weight.value for weight in self.weights]
        gradients = tape.gradient(terms["loss"], variables, unconnected_gradients="zero")
        self._fast_update([tf.convert_to_tensor(gradient) for gradient in gradients])
        return terms

    def _update(self, gradients: list[tf.Tensor]) -> None:
        self.optimizer.apply(gradients, self.weights)
        steps = tf.cast(self.optimizer.iterations, tf.float32)
        # Early on the average moves faster, so that it forgets the random start.
        kept = tf.minimum(steps / (steps + 9), self.settings.averaging)
        for average, weight in zip(self.averages, self.weights, strict=True):
            average.assign(kept * average + (1 - kept) * weight.value)

    def _use_averages(self) -> None:
        self._latest = [weight.numpy() for weight in self.weights]
        for weight, average in zip(self.weights, self.averages, strict=True):
            weight.assign(average)

    def _use_latest(self) -> None:
        for weight, average, latest in zip(self.weights, self.averages, self._latest, strict=True):
            if np.array_equal(weight, average):
                weight.assign(latest)
            else:  # it has been set since, so its average starts again from there
                average.assign(weight.value)

    def steps(self, count: int) -> History:
        """Learn from the next `count` batches, and return the loss terms of each."""
        self._use_latest()
        batches = progress(itertools.islice(self._upcoming, count), "training", count)
        terms = [self._fast_learn(*batch) for batch in batches]
        self._use_averages()
        return [{name: float(value) for name, value in step.items()} for step in terms]

    def evaluate(self, batches: Batches) -> dict[str, float]:
        """The model's loss terms per word, with dropout off."""
        return _mean_per_word(self._fast_measure, batches.epoch())

    def fit(self, validation: Batches, checkpoint: Path | None = None, name: str = "") -> History:
        """Train by epochs, keep the one with the lowest validation loss, and return the curves.

        With a `checkpoint` file, a run that was stopped goes on from its last finished epoch.
        """
        self._use_latest()
        variables = [*self.model.variables, *self.optimizer.variables, *self.averages]
        history: History = []
        best = [weight.numpy() for weight in self.weights]
        shapes = [(), *(tuple(part.shape) for part in [*variables, *best])]
        if checkpoint and (saved := read_checkpoint(checkpoint, shapes)):
            history, best = json.loads(saved[0].item()), saved[1 + len(variables) :]
            for variable, value in zip(variables, saved[1:], strict=False):
                variable.assign(value)

        while len(history) < self.settings.epochs and not has_stalled(history, self.settings):
            epoch, started = len(history) + 1, time.process_time()
            label = f"{name} epoch {epoch}/{self.settings.epochs}".strip()
            batches = progress(self.batches.epoch((self.seed, epoch)), label, len(self.batches))
            terms = _mean_per_word(self._fast_learn, batches)
            if not np.isfinite(terms["loss"]):
                raise HybridcapError(f"The loss is {terms['loss']}: lower the learning rate.")
            self._use_averages()
            checked = {f"validation_{k}": v for k, v in self.evaluate(validation).items()}
            history.append({"epoch": epoch, **terms, **checked})
            history[-1]["processor_seconds"] = time.process_time() - started
            if best_epoch(history) == epoch:
                best = [weight.numpy() for weight in self.weights]
            self._use_latest()
            if checkpoint:
                values = [variable.numpy() for variable in variables]
                write_checkpoint(checkpoint, [np.array(json.dumps(history)), *values, *best])

        self._use_averages()
        for weight, value in zip(self.weights, best, strict=True):
            weight.assign(value)
        return history


def has_stalled(history: History, settings: TrainingSettings) -> bool:
    """Whether the validation loss has stopped falling."""
    losses = [epoch["validation_loss"] for epoch in history]
    earlier, recent = losses[: -settings.patience], losses[-settings.patience :]
    return bool(earlier) and min(earlier) - min(recent) <= settings.tolerance


def best_epoch(history: History) -> int:
    """The epoch, counted from 1, with the lowest validation loss."""
    return 1 + int(np.argmin([epoch["validation_loss"] for epoch in history]))


def _mean_per_word(run: Loss, batches: Iterable[tuple[np.ndarray, np.ndarray]]) -> dict[str, float]:
    terms, words = [], []
    for features, targets in batches:
        terms.append({name: float(value) for name, value in run(features, targets).items()})
        words.append(np.count_nonzero(targets != PAD))
    return {name: float(np.average([t[name] for t in terms], weights=words)) for name in terms[0]}
