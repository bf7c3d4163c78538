"""Computing once what several captions of a photo share. None of this changes a result.

Drawn captions often begin alike, and a model's state after "a dog" is the same in all of them.
JAX compiles again for each number of rows, so there every row is computed.
"""

from collections.abc import Callable

from keras import ops, tree

from hybridcap_utils.captioners.losses import previous_words
from hybridcap_utils.data.text import PAD
from hybridcap_utils.plumbing.backend import NAME, Nest, Tensor, Tensors
from hybridcap_utils.plumbing.speed import gather

ENDED = -1  # the number of every place that holds padding


def prefix_numbers(targets: Tensor, photos: Tensor, training: bool = False) -> Tensor:
    """A number for each place [rows, steps]: the same where photo and earlier words are the same.

    In training, dropout makes every caption's differ.
    """
    rows, steps = ops.shape(targets)
    first_alike = ops.arange(rows)[:, None]
    if not training:
        count = ops.shape(photos)[0]
        previous = ops.reshape(previous_words(targets), (count, -1, steps))
        differences = ops.cumsum(previous[:, :, None] != previous[:, None], 3, "int32")
        among_own = ops.reshape(ops.argmin(differences, axis=2), (rows, steps))
        first_alike = first_alike - first_alike % (rows // count) + ops.cast(among_own, "int32")
    return ops.where(targets != PAD, first_alike * steps + ops.arange(steps), ENDED)


def distinct(numbers: Tensor) -> Tensors:
    """Where each number first comes, and which of those each entry is."""
    if NAME == "jax":
        places = ops.arange(len(numbers))
        return places, places
    _, firsts, which = ops.unique(numbers, sorted=False, return_index=True, return_inverse=True)
    return ops.cast(firsts, "int32"), ops.cast(which, "int32")


def once_for_each(numbers: Tensor, layer: Callable[..., Nest], *inputs: Nest) -> Nest:
    """`layer(*inputs)`, where rows with the same number are taken to be the same."""
    needed, which = distinct(numbers)
    outputs = layer(*tree.map_structure(lambda part: gather(part, needed), inputs))
    return tree.map_structure(lambda part: gather(part, which), outputs)
