"""Multi-head attention and the transformer block. Chapter 12.

Tokens are [rows, tokens, width]. Keys and values are [rows, heads, tokens, width / heads].
"""

from __future__ import annotations

from collections.abc import Callable

import keras
import tensorflow as tf
from keras import layers

from hybridcap_utils.plumbing.errors import HybridcapError

__all__ = ["Block", "MultiHeadAttention", "causal_mask", "sinusoids"]

Pair = tuple[tf.Tensor, tf.Tensor]
HIDDEN = -1e9  # a score that gets no attention


def sinusoids(positions: tf.Tensor, width: int) -> tf.Tensor:
    """A fixed vector for each position: sines and then cosines, ever slower. [positions, width]."""
    rates = 10_000 ** -(tf.range(0, width, 2, tf.float32) / width)
    angles = tf.cast(positions, tf.float32)[:, None] * rates
    return tf.concat([tf.sin(angles), tf.cos(angles)], axis=1)[:, :width]


def causal_mask(queries: tf.Tensor, keys: tf.Tensor) -> tf.Tensor:
    """Which of so many tokens each of the last few may read: itself and those before it."""
    return tf.range(keys) <= tf.range(keys - queries, keys)[:, None]


class Dense(layers.Dense):
    """Multiplies all rows' tokens at once. Keras's takes row after row, which learns slowly."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        """Multiply by the kernel, and add the bias."""
        return self.activation(tf.tensordot(inputs, self.kernel.value, 1) + self.bias.value)


def dense(inputs: int, outputs: int, activation: Callable | str | None = None) -> Dense:
    """A dense layer that has its weights already."""
    layer = Dense(outputs, activation)
    layer.build((None, inputs))
    return layer


def layer_norm(width: int, epsilon: float = 1e-5) -> layers.Layer:
    """A layer normalisation that has its weights already."""
    layer = layers.LayerNormalization(epsilon=epsilon)
    layer.build((None, None, width))
    return layer


class MultiHeadAttention(layers.Layer):
    """Attention with several heads. Keys and values are made apart, so that they can be kept."""

    def __init__(self, width: int, heads: int, make_dense: Callable = dense) -> None:
        super().__init__()
        if width % heads:
            raise HybridcapError(f"{heads} heads cannot share a width of {width} equally.")
        self.width, self.heads, self.head_size = width, heads, width // heads
        self.to_query, self.to_key = make_dense(width, width), make_dense(width, width)
        self.to_value, self.to_output = make_dense(width, width), make_dense(width, width)
        self.built = True

    def _split(self, tokens: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
        parts = tf.reshape(tokens, (rows, -1, self.heads, self.head_size))
        return tf.transpose(parts, (0, 2, 1, 3))

    def keys_and_values(self, tokens: tf.Tensor) -> Pair:
        """What these tokens can be found by, and what they hand over."""
        rows = tf.shape(tokens)[0]
        return self._split(self.to_key(tokens), rows), self._split(self.to_value(tokens), rows)

    def call(self, tokens: tf.Tensor, offered: Pair, allowed: tf.Tensor | None = None) -> Pair:
        """What the tokens gather from the keys and values, and [rows, heads, queries, keys].

        One row of keys may serve several consecutive rows of tokens, whose queries are then joined.
        """
        keys, values = offered
        queries = self._split(self.to_query(tokens), tf.shape(keys)[0])
        scores = tf.matmul(queries * self.head_size**-0.5, keys, transpose_b=True)
        weights = tf.nn.softmax(scores if allowed is None else tf.where(allowed, scores, HIDDEN))
        gathered = tf.transpose(weights @ values, (0, 2, 1, 3))
        return self.to_output(tf.reshape(gathered, (tf.shape(tokens)[0], -1, self.width))), weights


class Block(layers.Layer):
    """Self-attention, then any cross-attention, then an MLP. Each adds to the tokens."""

    def __init__(
        self,
        width: int,
        heads: int,
        mlp_size: int,
        *,
        cross: bool = False,
        dropout: float = 0.0,
        activation: Callable | str = "relu",
        epsilon: float = 1e-5,
        make_dense: Callable = dense,
    ) -> None:
        super().__init__()
        self.self_norm = layer_norm(width, epsilon)
        self.self_attention = MultiHeadAttention(width, heads, make_dense)
        if cross:
            self.cross_norm = layer_norm(width, epsilon)
            self.cross_attention = MultiHeadAttention(width, heads)
        self.mlp_norm = layer_norm(width, epsilon)
        self.widen, self.narrow = dense(width, mlp_size, activation), dense(mlp_size, width)
        self.dropout = layers.Dropout(dropout)
        self.built = True

    def empty_cache(self, rows: tf.Tensor) -> Pair:
        """The keys and values of no tokens."""
        nothing = tf.zeros((rows, self.self_attention.heads, 0, self.self_attention.head_size))
        return nothing, nothing

    def call(
        self,
        tokens: tf.Tensor,
        cache: Pair | None = None,
        photo: Pair | None = None,
        training: bool = False,
    ) -> tuple[tf.Tensor, Pair, tf.Tensor | None]:
        """The new tokens, the keys and values of all tokens so far, and any cross-attention.

        Given the `cache` of the earlier tokens, even an empty one, no token reads a later one.
        Without one, every token reads every other. `photo` is the regions' keys and values.
        """
        normed, allowed, weights = self.self_norm(tokens), None, None
        keys, values = self.self_attention.keys_and_values(normed)
        if cache is not None:
            keys, values = tf.concat([cache[0], keys], 2), tf.concat([cache[1], values], 2)
            allowed = causal_mask(tf.shape(tokens)[1], tf.shape(keys)[2])
        gathered, _ = self.self_attention(normed, (keys, values), allowed)
        tokens += self.dropout(gathered, training=training)
        if photo is not None:
            gathered, weights = self.cross_attention(self.cross_norm(tokens), photo)
            tokens += self.dropout(gathered, training=training)
        tokens += self.dropout(self.narrow(self.widen(self.mlp_norm(tokens))), training=training)
        return tokens, (keys, values), weights


def tanh_gelu(inputs: tf.Tensor) -> tf.Tensor:
    """The form of GELU that GPT-2 and SigLIP were trained with."""
    return keras.activations.gelu(inputs, approximate=True)
