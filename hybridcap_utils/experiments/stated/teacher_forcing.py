"""The results of a loop over `StatedModel.step`, fast enough to train it on a CPU."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import tensorflow as tf

from hybridcap_utils.captioners.fast_layers import Tensors, lstm_update
from hybridcap_utils.features.bfloat16 import bfloat16_is_faster

if TYPE_CHECKING:
    from hybridcap_utils.experiments.stated.model import StatedModel


def _operand(values: tf.Tensor) -> tf.Tensor:
    return tf.cast(values, tf.bfloat16 if bfloat16_is_faster() else tf.float32)


def product(rows: tf.Tensor, matrix: tf.Tensor) -> tf.Tensor:
    """A large matrix product, in bfloat16 on processors where that is faster."""
    return tf.cast(tf.tensordot(_operand(rows), _operand(matrix), 1), tf.float32)


def _scores(keys: tf.Tensor, query: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.reduce_sum(tf.sigmoid(keys + query[:, None]) * weights, axis=-1)


@tf.function(jit_compile=True, autograph=False)
def _score_gradients(inputs: Tensors, upstream: tf.Tensor) -> Tensors:
    with tf.GradientTape() as tape:
        tape.watch(inputs)
        scores = _scores(*inputs)
    return tape.gradient(scores, inputs, upstream)


_compiled_scores = tf.function(_scores, jit_compile=True, autograph=False)


@tf.custom_gradient
def region_scores(*inputs: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], Tensors]]:
    """Eqs. 6 and 7 before the softmax. Computing z twice is faster than storing it."""
    return _compiled_scores(*inputs), lambda upstream: _score_gradients(inputs, upstream)


def unroll(model: "StatedModel", grids: tf.Tensor, state: Tensors, words: tf.Tensor) -> Tensors:
    """The hidden states, contexts and gates [rows, steps, .] after the embedded `words`."""
    keys = product(grids, model.to_key.kernel) + model.to_key.bias
    word_terms = product(tf.transpose(words, (1, 0, 2)), model.word_to_gates.kernel)
    word_terms += model.word_to_gates.bias
    to_query, to_score = _operand(model.to_query.kernel), model.to_score.kernel[:, 0]
    kernel = _operand(model.rest_to_gates.kernel)

    # The LSTM's kernel has 17 million numbers. Left to itself, the loop would write and add a
    # gradient of that size at every step. The gradient of the word terms is that of the gates'
    # sums, so one product with the inputs of all steps gives the same.
    @tf.custom_gradient
    def with_kernel(terms: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Tensors]]:
        def gradient(upstream: tf.Tensor) -> Tensors:
            rows = tf.reshape(inputs, (-1, kernel.shape[0]))
            errors = _operand(tf.reshape(upstream, (-1, kernel.shape[1])))
            return upstream, tf.matmul(rows, errors, transpose_a=True)

        return tf.identity(terms), gradient

    def one_step(before: Tensors, terms: tf.Tensor) -> Tensors:
        hidden, cell, *_ = before
        alpha = tf.nn.softmax(region_scores(keys, product(hidden, to_query), to_score))
        gate = model.to_gate(hidden)
        context = gate * (alpha[:, None] @ tf.stop_gradient(grids))[:, 0]
        joined = _operand(tf.concat([context, hidden], axis=1))
        hidden, cell = lstm_update(terms + product(joined, tf.stop_gradient(kernel)), cell)
        return hidden, cell, context, gate, tf.stop_gradient(joined)

    context, gate = tf.zeros_like(grids[:, 0]), tf.zeros_like(grids[:, 0, :1])
    first = (*state, context, gate, _operand(tf.concat([context, state[0]], axis=1)))
    hidden, _, context, gate, inputs = tf.scan(one_step, with_kernel(word_terms, kernel), first)
    return tuple(tf.transpose(values, (1, 0, 2)) for values in (hidden, context, gate))
