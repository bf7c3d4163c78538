"""Attention and the block, against Keras's own layers."""

import keras
import numpy as np
import pytest
from keras import ops
from tensors import assert_close

from hybridcap_utils import HybridcapError
from hybridcap_utils.blocks import Block, MultiHeadAttention, causal_mask, sinusoids
from hybridcap_utils.captioners.stepping import as_array


def shaken(layer, random):
    layer.set_weights([random.normal(0, 0.5, w.shape) for w in layer.weights])
    return layer


def in_keras(ours, tokens, sources, **options):
    theirs = keras.layers.MultiHeadAttention(ours.heads, ours.head_size)
    theirs.build(tokens.shape, sources.shape)
    pairs = zip(ours.get_weights(), theirs.weights, strict=True)
    theirs.set_weights([values.reshape(weight.shape) for values, weight in pairs])
    return theirs(tokens, sources, return_attention_scores=True, **options)


@pytest.mark.parametrize("heads", [1, 3])
def test_attention_is_keras_s_and_rows_can_share_their_keys(heads, random):
    ours = shaken(MultiHeadAttention(12, heads), random)
    tokens, sources = random.random((6, 4, 12), np.float32), random.random((2, 5, 12), np.float32)
    wanted, wanted_weights = in_keras(ours, tokens, sources.repeat(3, axis=0))
    found, weights = ours(tokens, ours.keys_and_values(sources.repeat(3, axis=0)))
    assert_close(found, wanted, atol=1e-4)
    assert_close(weights, wanted_weights, atol=1e-5)
    assert_close(ours(tokens, ours.keys_and_values(sources))[0], wanted, atol=1e-4)


@pytest.mark.parametrize("causal", [False, True])
def test_a_block_is_masked_only_if_it_has_a_cache(causal, random):
    block, tokens = shaken(Block(12, 3, 7), random), random.random((2, 5, 12), np.float32)
    normed = block.self_norm(tokens)
    gathered, _ = in_keras(block.self_attention, normed, normed, use_causal_mask=causal)
    wanted = tokens + as_array(gathered)
    kernel, bias = block.widen.get_weights()
    hidden = np.maximum(as_array(block.mlp_norm(wanted)) @ kernel + bias, 0)
    wanted += hidden @ block.narrow.kernel.numpy() + block.narrow.bias.numpy()
    found, _, _ = block(tokens, block.empty_cache(2) if causal else None)
    assert_close(found, wanted, atol=1e-4)


def test_the_newest_tokens_read_all_of_the_cache():
    assert as_array(causal_mask(2, 4)).tolist() == [[1, 1, 1, 0], [1, 1, 1, 1]]


def test_positions_follow_the_formula_at_any_width():
    wanted = [np.sin(3), np.sin(0.03), np.cos(3), np.cos(0.03)]
    assert_close(sinusoids(ops.array([3]), 4)[0], wanted, atol=1e-6)
    assert sinusoids(ops.arange(2), 5).shape == (2, 5)


def test_heads_must_share_the_width():
    with pytest.raises(HybridcapError, match="5 heads cannot share a width of 12"):
        MultiHeadAttention(12, 5)
