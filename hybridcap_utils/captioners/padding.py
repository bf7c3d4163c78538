"""Spending no time on padding. None of this changes a result.

Under `jax.jit` a size cannot depend on the data, so there the padding is computed like the rest.
"""

from keras import ops

from hybridcap_utils.data.text import PAD
from hybridcap_utils.plumbing.backend import Tensor, has_fixed_shape

__all__ = ["without_padding"]


def without_padding(values: Tensor, targets: Tensor) -> Tensor:
    """From [rows, steps, ...] to [words, ...], with an entry for each word of the targets.

    Under `jax.jit` the padding's entries stay. `word_loss` and `mean_per_word` ignore them.
    """
    flat = ops.reshape(values, (-1, *values.shape[2:]))
    if has_fixed_shape(targets):
        return flat
    return flat[ops.ravel(targets) != PAD]


def trimmed(targets: Tensor) -> Tensor:
    """Padded captions without the last columns that hold no word."""
    if has_fixed_shape(targets):
        return targets
    return targets[:, : ops.sum(ops.any(targets != PAD, axis=0))]
