"""A loop over a caption's positions that each backend can compile and differentiate.

`keras.ops.scan` would do, but under TensorFlow it refuses a state that grows, and outputs that are
not shaped like the state.
"""

from collections.abc import Callable
from typing import TypeAlias

import keras
import optree
from keras import ops, tree

from hybridcap_utils.plumbing.backend import (
    NAME,
    Nest,
    Tensor,
    Variables,
    as_tensors,
    has_fixed_shape,
)

__all__ = ["scan"]

Step: TypeAlias = Callable[[Nest, Nest], tuple[Nest, Nest]]


def scan(step: Step, state: Nest, inputs: Nest, reads: Variables | None = None) -> Nest:
    """Call `state, outputs = step(state, inputs[:, t])` for each t, and stack the outputs alike.

    Say which weights the step `reads` if it changes no variable, as dropout would. That is faster.
    """
    state = as_tensors(state)
    by_position = _swap_axes(inputs)

    def tidy_step(old: Nest, column: Nest) -> tuple[Nest, Nest]:
        """A step whose new state is nested like the old one, as compiled loops demand."""
        new, outputs = step(old, column)
        leaves = optree.tree_leaves(as_tensors(new))
        return optree.tree_structure(old).unflatten(leaves), outputs

    if NAME == "tensorflow":
        return _swap_axes(_in_tensorflow(tidy_step, state, by_position, reads))
    if has_fixed_shape(tree.flatten(by_position)[0]) and reads is not None:
        return _swap_axes(_in_jax(tidy_step, state, by_position))
    return _swap_axes(_in_python(tidy_step, state, by_position))


def _swap_axes(nest: Nest) -> Nest:
    return tree.map_structure(lambda part: ops.swapaxes(part, 0, 1), nest)


def _at(columns: Nest, position: int) -> Nest:
    return tree.map_structure(lambda part: part[position], columns)


def _in_python(step: Step, state: Nest, columns: Nest) -> Nest:
    collected = []
    for position in range(len(tree.flatten(columns)[0])):
        state, outputs = step(state, _at(columns, position))
        collected.append(outputs)
    return tree.map_structure(lambda *parts: ops.stack(parts), *collected)


def _in_jax(step: Step, state: Nest, columns: Nest) -> Nest:
    import jax

    later, _ = jax.eval_shape(step, state, _at(columns, 0))
    pairs = zip(jax.tree.leaves(state), jax.tree.leaves(later), strict=True)
    if any(old.shape != new.shape for old, new in pairs):
        return _in_python(step, state, columns)  # so each position is compiled apart
    return jax.lax.scan(step, state, columns)[1]


def _in_tensorflow(step: Step, state: Nest, columns: Nest, reads: Variables | None) -> Nest:
    import tensorflow as tf

    if tf.executing_eagerly():
        return _in_python(step, state, columns)
    if reads:  # fetched before the loop, the weights are not converted to bfloat16 at every step
        with keras.StatelessScope([(weight, tf.identity(weight)) for weight in reads]):
            return _in_tensorflow(step, state, columns, None)

    # A trial shows what the step returns, and which of the state's sizes it changes.
    trial = tf.function(lambda: step(state, _at(columns, 0)), autograph=False)
    later, examples = trial.get_concrete_function().structured_outputs

    def allowing(old: Tensor, new: Tensor) -> tf.TensorShape | None:
        return None if old is None else old.shape.most_specific_compatible_shape(new.shape)

    length = tf.shape(tf.nest.flatten(columns)[0])[0]
    waiting = tf.nest.map_structure(lambda x: tf.TensorArray(x.dtype, length).unstack(x), columns)
    stores = [tf.TensorArray(example.dtype, length) for example in tf.nest.flatten(examples)]

    def one_more(position: Tensor, state: Nest, stores: list[tf.TensorArray]) -> Nest:
        state, outputs = step(state, tf.nest.map_structure(lambda x: x.read(position), waiting))
        pairs = zip(stores, tf.nest.flatten(outputs), strict=True)
        return position + 1, state, [store.write(position, part) for store, part in pairs]

    shapes = tf.nest.map_structure(allowing, state, later)
    _, _, stores = tf.while_loop(
        lambda position, *_: position < length,
        one_more,
        (0, state, stores),
        (tf.TensorShape([]), shapes, [tf.TensorShape(None)] * len(stores)),
    )
    pairs = zip(stores, tf.nest.flatten(examples), strict=True)
    stacked = [tf.ensure_shape(store.stack(), [None, *like.shape]) for store, like in pairs]
    return tf.nest.pack_sequence_as(examples, stacked)
