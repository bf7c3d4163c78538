"""How the book trains every model with Keras's `fit`. It can be killed and resumed. Chapter 3."""

from __future__ import annotations

import itertools
import json
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import keras
import numpy as np
from keras import ops
from keras.callbacks import Callback, LambdaCallback

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.fitting import BatchDataset, LossModel, as_inputs
from hybridcap_utils.captioners.optimiser import AveragingAdamW
from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.data.text import PAD
from hybridcap_utils.plumbing.backend import Tensor, Terms, seed_dropout, with_control_flow
from hybridcap_utils.plumbing.checkpoints import read_checkpoint, write_checkpoint
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.precision import using_tf32
from hybridcap_utils.plumbing.progress import progress
from hybridcap_utils.plumbing.speed import bfloat16_products, keep_freed_memory

__all__ = ["Trainer", "best_epoch"]

Loss = Callable[..., Terms]
Logs = dict[str, float]
History = list[Logs]

# Two ways to go faster take a second or so to set up, which a small job would never earn back.
MANY_WEIGHTS = 1_000_000  # from here on, matrices are multiplied in bfloat16 if possible
MANY_UPDATES = 50_000_000  # of one weight, in an epoch; from here on, the optimiser is fused


class Trainer:
    """Fits `model` so that `loss(features, targets, training=...)["loss"]` falls.

    The loss returns a dictionary of terms, each a mean per word, and defaults to calling the
    model. Validation, and the finished model, use a running average of the weights, which is
    steadier than the latest weights. With an `optimizer` of your own, there is no such average.
    """

    def __init__(
        self,
        model: keras.Model,
        batches: Batches,
        settings: TrainingSettings | None = None,
        loss: Loss | None = None,
        seed: int = 0,
        optimizer: keras.Optimizer | None = None,
    ) -> None:
        self.model = model
        self.batches = batches
        self.settings = settings or TrainingSettings()
        self.seed = seed
        self.learner = _Learner(model, loss or model, batches)
        self.weights = self.learner.trainable_variables
        fuse = model.count_params() * len(batches) >= MANY_UPDATES
        self.optimizer = optimizer or AveragingAdamW(self.settings, fuse)
        self.optimizer.build(self.weights)
        self.learner.compile(self.optimizer)
        self.averages = getattr(self.optimizer, "averages", [])
        self._latest = _values(self.weights)
        epochs = (batches.order((seed, number)) for number in itertools.count())
        self._upcoming = itertools.chain.from_iterable(epochs)

    def use_averages(self) -> None:
        """Put the running averages in the model, and set its latest weights aside."""
        self._latest = _values(self.weights)
        if self.averages:
            _assign(self.weights, _values(self.averages))

    def use_latest(self) -> None:
        """Put the latest weights back. One that has been set since starts a new average."""
        for weight, average, latest in zip(self.weights, self.averages, self._latest, strict=False):
            if np.array_equal(weight.numpy(), average.numpy()):
                weight.assign(latest)
            else:
                average.assign(weight.numpy())

    def steps(self, count: int) -> History:
        """Learn from the next `count` batches, and return the loss terms of each."""
        if not count:
            return []
        dataset = BatchDataset(self.batches, order=list(itertools.islice(self._upcoming, count)))
        bar = progress(range(count), "training")
        advance = LambdaCallback(on_epoch_begin=lambda *_: next(bar))
        self.use_latest()
        logs = self._fit(dataset, epochs=count, steps_per_epoch=1, callbacks=[advance]).history
        self.use_averages()
        names = self.learner.training_terms
        return [{name: logs[name][step] for name in names} for step in range(count)]

    def evaluate(self, batches: Batches) -> Logs:
        """The model's loss terms per word, with dropout off."""
        dataset = BatchDataset(batches, order=batches.order())
        logs = self.learner.evaluate(dataset, verbose=0, return_dict=True)
        return {name: logs[name] for name in self.learner.validation_terms}

    def fit(
        self,
        validation: Batches,
        checkpoint: Path | None = None,
        name: str = "",
        callbacks: Sequence[Callback] = (),
    ) -> History:
        """Train by epochs, keep the one with the lowest validation loss, and return the curves.

        With a `checkpoint` file, a run that was stopped goes on from its last finished epoch.
        Keras's `callbacks` are told every term, such as "loss" and "val_loss".
        """
        self.use_latest()
        epochs = _Epochs(self, checkpoint, name)
        if not has_stalled(epochs.history, self.settings):
            self._fit(
                epochs.dataset,
                validation_data=BatchDataset(validation, order=validation.order()),
                epochs=self.settings.epochs,
                initial_epoch=len(epochs.history),
                callbacks=[epochs, *callbacks],
            )
        self.use_averages()
        _assign(self.weights, epochs.best)
        return epochs.history

    def _fit(
        self, dataset: BatchDataset, callbacks: list[Callback], **options: object
    ) -> keras.callbacks.History:
        def before_a_step(batch: int, logs: Logs) -> None:
            keep_freed_memory()  # each time, since TensorFlow's data loader undoes it
            seed_dropout(self.seed, self.optimizer)

        callbacks = [LambdaCallback(on_train_batch_begin=before_a_step), *callbacks]
        with using_tf32(), bfloat16_products(self.model.count_params() >= MANY_WEIGHTS):
            return self.learner.fit(dataset, callbacks=callbacks, verbose=0, **options)


class _Learner(LossModel):
    """Any model and loss as one Keras model, which reports each term's mean per word."""

    def __init__(self, model: keras.Model, loss: Loss, batches: Batches) -> None:
        super().__init__()
        self.model = model
        self.loss_function = with_control_flow(loss)  # which also hides any weights of its own
        # Keras makes a layer's weights when it first sees an input. One photo will do.
        example = as_inputs(*batches.batch(np.arange(1)))
        self.validation_terms = list(loss(*example, training=False))
        with keras.StatelessScope():  # so that this call changes nothing
            self.training_terms = list(loss(*example, training=True))
        names = dict.fromkeys([*self.training_terms, *self.validation_terms])
        self.means = [keras.metrics.Mean(name) for name in names]
        model.built = True  # a loss need not call the model, and Keras saves only built ones
        self.built = True

    def terms(self, features: Tensor, targets: Tensor, training: bool) -> Terms:
        terms = self.loss_function(features, targets, training=training)
        words = ops.sum(ops.cast(targets != PAD, "int32"))
        for mean in self.means:
            if mean.name in terms:
                mean.update_state(ops.stop_gradient(terms[mean.name]), words)
        return terms


class _Epochs(Callback):
    """What happens between epochs. Keras's own backups would forget the best epoch so far."""

    def __init__(self, trainer: Trainer, checkpoint: Path | None, name: str) -> None:
        super().__init__()
        self.trainer = trainer
        self.checkpoint = checkpoint
        self.name = name
        self.dataset = BatchDataset(trainer.batches, order=trainer.batches.order((trainer.seed, 1)))
        changing = getattr(trainer.model, "changing_variables", trainer.model.variables)
        self.variables = [*changing, *trainer.optimizer.variables]
        self.history: History = []
        self.best = _values(trainer.weights)
        self.bar: Iterator[int] = iter(())
        self.started = 0.0

        shapes = [(), *(tuple(part.shape) for part in [*self.variables, *self.best])]
        saved = read_checkpoint(checkpoint, shapes) if checkpoint else []
        if saved:
            history, *arrays = saved
            self.history = json.loads(history.item())
            self.best = arrays[len(self.variables) :]
            _assign(self.variables, arrays[: len(self.variables)])

    def on_epoch_begin(self, epoch: int, logs: Logs) -> None:
        trainer = self.trainer
        self.dataset.order = trainer.batches.order((trainer.seed, epoch + 1))
        label = f"{self.name} epoch {epoch + 1}/{trainer.settings.epochs}".strip()
        self.bar = progress(range(len(self.dataset)), label)
        self.started = time.process_time()

    def on_train_batch_end(self, batch: int, logs: Logs) -> None:
        next(self.bar)
        if not np.isfinite(logs["loss"]):
            raise HybridcapError(f"The loss is {logs['loss']}: lower the learning rate.")

    def on_test_begin(self, logs: Logs) -> None:
        next(self.bar, None)  # which closes it
        self.trainer.use_averages()

    def on_epoch_end(self, epoch: int, logs: Logs) -> None:
        trainer = self.trainer
        entry: Logs = {"epoch": epoch + 1}
        entry |= {name: logs[name] for name in trainer.learner.training_terms}
        for name in trainer.learner.validation_terms:
            entry[f"validation_{name}"] = logs[f"val_{name}"]
        self.history.append(entry | {"processor_seconds": time.process_time() - self.started})
        if best_epoch(self.history) == epoch + 1:
            self.best = _values(trainer.weights)
        trainer.use_latest()
        if self.checkpoint:
            history = np.array(json.dumps(self.history))
            write_checkpoint(self.checkpoint, [history, *_values(self.variables), *self.best])
        if has_stalled(self.history, trainer.settings):
            self.model.stop_training = True


def has_stalled(history: History, settings: TrainingSettings) -> bool:
    """Whether the validation loss has stopped falling."""
    losses = [epoch["validation_loss"] for epoch in history]
    earlier, recent = losses[: -settings.patience], losses[-settings.patience :]
    return bool(earlier) and min(earlier) - min(recent) <= settings.tolerance


def best_epoch(history: History) -> int:
    """The epoch, counted from 1, with the lowest validation loss."""
    return 1 + int(np.argmin([epoch["validation_loss"] for epoch in history]))


def _values(variables: Sequence[keras.Variable]) -> list[np.ndarray]:
    return [variable.numpy() for variable in variables]


def _assign(variables: Sequence[keras.Variable], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
