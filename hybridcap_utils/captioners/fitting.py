"""What lets Keras's `fit` train a model that works out its own loss. Chapter 3."""

from typing import Any, NoReturn

import keras
import numpy as np
from keras import ops
from keras.callbacks import History, LambdaCallback

from hybridcap_utils.captioners.batches import Batches
from hybridcap_utils.captioners.padding import trimmed
from hybridcap_utils.data.text import END, PAD
from hybridcap_utils.plumbing.backend import NAME, Nest, Tensor, Tensors, Terms, use_dense_gradients
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.speed import without_autotuning

__all__ = ["BatchDataset", "LossModel"]


class LossModel(keras.Model):
    """A model whose `call(features, targets, training)` returns a dictionary with its "loss".

    `compile` takes only an optimiser, and `fit` takes features and padded captions.
    """

    def __init__(self, **options: object) -> None:
        super().__init__(**options)
        self.features_shape: tuple[int, ...] = ()  # of one photo, once it has seen one
        self.supports_jit = NAME == "jax"  # TensorFlow's XLA would compile for each count of words

    def compute_loss(
        self,
        x: Tensor = None,
        y: Tensor = None,
        y_pred: Tensor = None,
        sample_weight: Tensor = None,
        training: bool = True,
    ) -> Tensor:
        """What `fit` and `evaluate` ask for: the loss of the features `x` and the captions `y`."""
        if y is None or sample_weight is not None:
            raise HybridcapError("Give this model features and their captions, and no weights.")
        features, targets = as_inputs(x, y)
        return self.terms(features, targets, training)["loss"]

    def terms(self, features: Tensor, targets: Tensor, training: bool) -> Terms:
        """The loss, and any other terms to watch."""
        return self(features, targets, training=training)

    # Before `compute_loss`, Keras calls a model on the features alone. Teacher forcing needs the
    # captions too, so that call only makes the weights. JAX's trainer makes it by the second name.
    def __call__(self, *inputs: Tensor, **options: Any) -> Nest:
        if inputs and not self.built:
            self.features_shape = tuple(inputs[0].shape[1:])
        if len(inputs) != 1 or "targets" in options:
            return super().__call__(*inputs, **options)
        self.build_from_config(self.get_build_config())
        return None

    def stateless_call(
        self, trainable: Nest, frozen: Nest, *inputs: Tensor, **options: object
    ) -> Nest:
        if len(inputs) != 1 or "targets" in options:
            return super().stateless_call(trainable, frozen, *inputs, **options)
        return None, frozen, []

    def get_build_config(self) -> dict[str, list[int]]:
        """What `save` records, so that `load_model` can make the weights again."""
        return {"features_shape": list(self.features_shape)}

    def build_from_config(self, config: dict[str, list[int]]) -> None:
        """Show it one photo, since layers wait for their first input to make their weights."""
        if not self.built:
            self(ops.zeros((1, *config["features_shape"])), ops.full((1, 1), END, "int32"))

    def make_train_function(self, force: bool = False) -> object:
        """What Keras calls before it trains. Any optimiser then steps alike on every backend."""
        use_dense_gradients(self.optimizer)
        return super().make_train_function(force)

    def fit(self, x: object = None, *arguments: object, **options: Any) -> History:
        """Keras's `fit`. A `BatchDataset` keeps its own order, and is not autotuned."""
        options["validation_data"] = _loader(options.get("validation_data"))
        if not isinstance(x, BatchDataset):
            return super().fit(x, *arguments, **options)
        options["shuffle"] = False
        if NAME == "tensorflow":  # Keras sees only the loader, so it would never ask for a shuffle
            shuffle = LambdaCallback(on_epoch_begin=lambda *_: x.on_epoch_end())
            options["callbacks"] = [*(options.get("callbacks") or []), shuffle]
        return super().fit(_loader(x), *arguments, **options)

    def evaluate(self, x: object = None, *arguments: object, **options: object) -> Nest:
        """Keras's `evaluate`, which loads a `BatchDataset` as `fit` does."""
        return super().evaluate(_loader(x), *arguments, **options)

    def predict(self, *arguments: object, **options: object) -> NoReturn:
        """It has no single output to predict."""
        raise HybridcapError("A caption takes a search. Use NeuralCaptioner, and not `predict`.")


def as_inputs(features: Tensor, targets: Tensor) -> Tensors:
    """A batch as it is stored, made into what a model takes."""
    return ops.cast(features, "float32"), trimmed(ops.cast(targets, "int32"))


class BatchDataset(keras.utils.PyDataset):
    """`Batches` as `fit` takes them, in a new order for each epoch unless an `order` is given.

    All are padded to the longest caption, so that a backend compiles for one length.
    """

    def __init__(
        self, batches: Batches, seed: int = 0, order: list[np.ndarray] | None = None
    ) -> None:
        super().__init__()
        self.batches = batches
        self.seed = seed
        self.epoch = 1
        self.shuffles = order is None
        self.order = order or batches.order((seed, self.epoch))

    def on_epoch_end(self) -> None:
        """Shuffle."""
        if self.shuffles:
            self.epoch += 1
            self.order = self.batches.order((self.seed, self.epoch))

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> tuple[np.ndarray, np.ndarray]:
        features, targets = self.batches.batch(_for_each_device(self.order[index]))
        missing = self.batches.longest.max() - targets.shape[1]
        return features, np.pad(targets, [(0, 0), (0, missing)], constant_values=PAD)


def _loader(data: object) -> object:
    return without_autotuning(data) if isinstance(data, BatchDataset) else data


def _for_each_device(groups: np.ndarray) -> np.ndarray:
    """Under `keras.distribution`, repeat a batch's first photos until its devices get as many."""
    distribution = keras.distribution.distribution()
    devices = distribution.num_model_replicas if distribution else 1
    return np.resize(groups, len(groups) + -len(groups) % devices)
