"""The book's optimiser: AdamW that also keeps a running average of the weights."""

from collections.abc import Sequence

import keras
from keras import ops

from hybridcap_utils.captioners.settings import TrainingSettings
from hybridcap_utils.plumbing.backend import Tensor, Variables
from hybridcap_utils.plumbing.speed import dense_gradients, fused

LARGEST_GRADIENT = 5.0  # a longer gradient is shortened to this


class AveragingAdamW(keras.optimizers.AdamW):
    """Keras's `use_ema` keeps such an average too, but is slow to forget the random start."""

    def __init__(self, settings: TrainingSettings, fuse: bool = False) -> None:
        rate, decay = settings.learning_rate, settings.weight_decay
        super().__init__(rate, decay, global_clipnorm=LARGEST_GRADIENT)
        self.averaging = settings.averaging
        self.update = fused(self._update) if fuse else self._update

    def build(self, variables: Variables) -> None:
        """Make Adam's own variables, and the `averages`."""
        super().build(variables)
        self.averages = self.add_optimizer_variables(variables, "average")
        for average, weight in zip(self.averages, variables, strict=True):
            average.assign(weight.numpy())

    def apply(self, grads: Sequence[Tensor | None], trainable_variables: object = None) -> None:
        """Take one step, given a gradient for each of the variables that it was built with."""
        self.update(dense_gradients(grads, self._trainable_variables))

    def _update(self, gradients: list[Tensor]) -> None:
        super().apply(gradients)
        steps = ops.cast(self.iterations, "float32")
        kept = ops.minimum(steps / (steps + 9), self.averaging)  # less in the first steps
        for average, weight in zip(self.averages, self._trainable_variables, strict=True):
            average.assign(kept * average.value + (1 - kept) * weight.value)
