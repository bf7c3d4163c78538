"""Multi-head attention and the transformer block. Chapter 12.

Tokens are [rows, tokens, width]. Keys and values are [rows, heads, tokens, width / heads].
"""

from __future__ import annotations

from collections.abc import Callable

import keras
from keras import layers, ops

from hybridcap_utils.plumbing.backend import Tensor
from hybridcap_utils.plumbing.errors import HybridcapError

__all__ = ["Block", "MultiHeadAttention", "causal_mask", "sinusoids"]

Pair = tuple[Tensor, Tensor]
HIDDEN = -1e9  # a score that gets no attention


def sinusoids(positions: Tensor, width: int) -> Tensor:
    """A fixed vector for each position: sines and then cosines, ever slower. [positions, width]."""
    rates = 10_000 ** -(ops.arange(0, width, 2, "float32") / width)
    angles = ops.cast(positions, "float32")[:, None] * rates
    return ops.concatenate([ops.sin(angles), ops.cos(angles)], axis=1)[:, :width]


def causal_mask(queries: Tensor, keys: Tensor) -> Tensor:
    """Which of so many tokens each of the last few may read: itself and those before it."""
    return ops.arange(keys) <= ops.arange(keys - queries, keys)[:, None]


def dense(
    inputs: int, outputs: int, activation: Callable | str | None = None, use_bias: bool = True
) -> layers.Dense:
    """A dense layer that has its weights already."""
    layer = layers.Dense(outputs, activation, use_bias)
    layer.build((None, inputs))
    return layer


def embedding(
    words: int, width: int, start: keras.Initializer | str = "uniform"
) -> layers.Embedding:
    """A table of embeddings that has its weights already."""
    layer = layers.Embedding(words, width, start)
    layer.build()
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
        self.width = width
        self.heads = heads
        self.head_size = width // heads
        self.to_query = make_dense(width, width)
        self.to_key = make_dense(width, width)
        self.to_value = make_dense(width, width)
        self.to_output = make_dense(width, width)
        self.built = True

    def _split(self, tokens: Tensor, rows: Tensor) -> Tensor:
        parts = ops.reshape(tokens, (rows, -1, self.heads, self.head_size))
        return ops.transpose(parts, (0, 2, 1, 3))

    def keys_and_values(self, tokens: Tensor) -> Pair:
        """What these tokens can be found by, and what they hand over."""
        rows = ops.shape(tokens)[0]
        return self._split(self.to_key(tokens), rows), self._split(self.to_value(tokens), rows)

    def call(self, tokens: Tensor, offered: Pair, allowed: Tensor | None = None) -> Pair:
        """What the tokens gather from the keys and values, and [rows, heads, queries, keys].

        One row of keys may serve several consecutive rows of tokens, whose queries are then joined.
        """
        keys, values = offered
        queries = self._split(self.to_query(tokens), ops.shape(keys)[0])
        scores = (queries * self.head_size**-0.5) @ ops.swapaxes(keys, 2, 3)
        if allowed is not None:
            scores = ops.where(allowed, scores, HIDDEN)
        weights = ops.softmax(scores)
        gathered = ops.transpose(weights @ values, (0, 2, 1, 3))
        joined = ops.reshape(gathered, (ops.shape(tokens)[0], -1, self.width))
        return self.to_output(joined), weights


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
        self.widen = dense(width, mlp_size, activation)
        self.narrow = dense(mlp_size, width)
        self.dropout = layers.Dropout(dropout)
        self.built = True

    def empty_cache(self, rows: Tensor) -> Pair:
        """The keys and values of no tokens."""
        nothing = ops.zeros((rows, self.self_attention.heads, 0, self.self_attention.head_size))
        return nothing, nothing

    def call(
        self,
        tokens: Tensor,
        cache: Pair | None = None,
        photo: Pair | None = None,
        training: bool = False,
    ) -> tuple[Tensor, Pair, Tensor | None]:
        """The new tokens, the keys and values of all tokens so far, and any cross-attention.

        Given the `cache` of the earlier tokens, even an empty one, no token reads a later one.
        Without one, every token reads every other. `photo` is the regions' keys and values.
        """
        normed = self.self_norm(tokens)
        keys, values = self.self_attention.keys_and_values(normed)
        allowed = None
        if cache is not None:
            keys = ops.concatenate([cache[0], keys], axis=2)
            values = ops.concatenate([cache[1], values], axis=2)
            allowed = causal_mask(ops.shape(tokens)[1], ops.shape(keys)[2])
        gathered, _ = self.self_attention(normed, (keys, values), allowed)
        tokens = tokens + self.dropout(gathered, training=training)
        weights = None
        if photo is not None:
            gathered, weights = self.cross_attention(self.cross_norm(tokens), photo)
            tokens = tokens + self.dropout(gathered, training=training)
        change = self.narrow(self.widen(self.mlp_norm(tokens)))
        return tokens + self.dropout(change, training=training), (keys, values), weights


def tanh_gelu(inputs: Tensor) -> Tensor:
    """The form of GELU that GPT-2 and SigLIP were trained with."""
    return keras.activations.gelu(inputs, approximate=True)
