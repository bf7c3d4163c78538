"""All that differs between TensorFlow, JAX and PyTorch: mainly gradients and compiling.

Everything else is written once, in `keras.ops`. Chapter 3 shows the three side by side.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeAlias

import keras
import numpy as np
from keras import ops, tree

from hybridcap_utils.plumbing.loading import load_keras

__all__ = ["call_numpy", "compiled", "terms_and_gradients"]

load_keras()  # which turns TF32 off

NAME = keras.backend.backend()
if NAME == "tensorflow":
    import tensorflow as tf
elif NAME == "jax":
    import jax
elif NAME == "torch":
    import torch

Tensor: TypeAlias = Any  # each backend has a class of its own
Nest: TypeAlias = Any  # tensors, in tuples, lists or dictionaries
Tensors: TypeAlias = tuple[Tensor, ...]
Terms: TypeAlias = dict[str, Tensor]
Variables: TypeAlias = Sequence[keras.Variable]


def terms_and_gradients(
    compute: Callable[[], Terms], variables: Variables
) -> tuple[Terms, list[Tensor]]:
    """Call `compute`, and take the gradient of its "loss" for each variable that is trainable.

    `variables` are all those that it uses, as in `model.variables`.
    """
    trainable = [variable for variable in variables if variable.trainable]

    if NAME == "tensorflow":  # a tape records the operations
        values = [each if isinstance(each, tf.Variable) else each.value for each in trainable]
        with tf.GradientTape() as tape:
            terms = compute()
        gradients = tape.gradient(terms["loss"], values, unconnected_gradients="zero")
        return terms, [tf.convert_to_tensor(gradient) for gradient in gradients]

    values = [variable.value for variable in trainable]
    if NAME == "torch":  # each tensor remembers the operations that made it
        with torch.enable_grad():
            terms = compute()
        gradients = torch.autograd.grad(terms["loss"], values, materialize_grads=True)
        return tree.map_structure(ops.stop_gradient, terms), list(gradients)

    # JAX differentiates a function with respect to its arguments.
    frozen = [variable for variable in variables if not variable.trainable]
    frozen_values = [variable.value for variable in frozen]

    def loss(values: list[Tensor]) -> tuple[Tensor, Nest]:
        terms, changes = _call_with(compute, trainable + frozen, values + frozen_values)
        return terms["loss"], (terms, changes)

    gradients, (terms, changes) = jax.grad(loss, has_aux=True)(values)
    _assign(trainable + frozen, changes)
    return terms, gradients


def use_dense_gradients(optimizer: keras.Optimizer) -> None:
    """Have `fit` give this optimiser ordinary tensors, as it does under JAX and PyTorch.

    TensorFlow gives an embedding's gradient as a row for each use of a word. Keras's optimisers
    square those rows before adding them up, so the step for a repeated word would be too large.
    """
    if NAME != "tensorflow":
        return

    def apply_gradients(pairs: Iterable[tuple[Tensor | None, keras.Variable]]) -> Tensor:
        dense = [
            (None if gradient is None else tf.convert_to_tensor(gradient), variable)
            for gradient, variable in pairs
        ]
        return type(optimizer).apply_gradients(optimizer, dense)

    optimizer.apply_gradients = apply_gradients


def compiled(function: Callable[..., Nest], variables: Variables = ()) -> Callable[..., Nest]:
    """A faster version of a function of tensors, which reads or changes these variables."""
    if NAME == "tensorflow":
        return tf.function(function, reduce_retracing=True, autograph=False)

    if NAME == "torch":  # it runs the function as it is, since `torch.compile` needs a C++ compiler

        @torch.no_grad()
        def run_in_torch(*arguments: Nest) -> Nest:
            return function(*as_tensors(arguments))

        return run_in_torch

    @jax.jit
    def pure(values: list[Tensor], arguments: Nest) -> Nest:
        return _call_with(lambda: function(*arguments), variables, values)

    def run_in_jax(*arguments: Nest) -> Nest:
        result, changes = pure([variable.value for variable in variables], arguments)
        _assign(variables, changes)
        return result

    return run_in_jax


def _call_with(
    function: Callable[[], Nest], variables: Variables, values: list[Tensor]
) -> tuple[Nest, dict[int, Tensor]]:
    """Call a function as if the variables had these values. Also returns what it assigned."""
    with keras.StatelessScope(list(zip(variables, values, strict=True))):
        before = [variable.value for variable in variables]
        result = function()
        after = [variable.value for variable in variables]
    return result, {i: value for i, value in enumerate(after) if value is not before[i]}


def _assign(variables: Variables, changes: dict[int, Tensor]) -> None:
    for index, value in changes.items():
        variables[index].assign(value)


def as_tensors(nest: Nest) -> Nest:
    """The same nest, with any numbers, arrays and variables made into tensors."""
    return tree.map_structure(ops.convert_to_tensor, nest, none_is_leaf=False)


def has_fixed_shape(values: Tensor) -> bool:
    """Whether these values may not decide any tensor's shape, since JAX is compiling them."""
    return NAME == "jax" and isinstance(values, jax.core.Tracer)


def call_numpy(function: Callable[..., np.ndarray], like: Tensor, *tensors: Tensor) -> Tensor:
    """Call a NumPy function from compiled code. Its result must be shaped `like` that tensor.

    No gradient passes through it.
    """
    tensors = as_tensors(tensors)
    if NAME == "tensorflow":
        result = tf.numpy_function(function, tensors, like.dtype)
        return tf.reshape(tf.stop_gradient(result), tf.shape(like))
    if NAME == "jax":
        shape = jax.ShapeDtypeStruct(like.shape, like.dtype)
        return jax.pure_callback(lambda *parts: function(*map(np.asarray, parts)), shape, *tensors)
    return ops.convert_to_tensor(function(*map(ops.convert_to_numpy, tensors)))


def seed_dropout(seed: int, optimizer: keras.Optimizer) -> None:
    """Make the next step repeatable. Under PyTorch, dropout draws from a global generator."""
    if NAME == "torch":
        sequence = np.random.SeedSequence([seed, int(optimizer.iterations.numpy())])
        torch.manual_seed(int(sequence.generate_state(1)[0]))


def with_control_flow(function: Callable[..., Nest]) -> Callable[..., Nest]:
    """Let a function use Python's `for` and `if` on tensors, which TensorFlow can translate.

    Translating takes seconds, so it is done only for a function that turns out to need it.
    """
    if NAME != "tensorflow":
        return partial(function)

    def call(*arguments: Nest, **options: object) -> Nest:
        try:
            return function(*arguments, **options)
        except tf.errors.OperatorNotAllowedInGraphError:
            return tf.function(function)(*arguments, **options)

    return call
