"""SigLIP (Zhai et al., 2023): two stacks of chapter 12's block, with the hub's weights. Chapter 13.

keras-hub has no converter for this file, so its arrays are put in place here.
"""

from collections.abc import Sequence
from functools import cached_property

import keras
import numpy as np
import tensorflow as tf
from safetensors import safe_open
from tokenizers import Tokenizer

from hybridcap_utils.blocks import Block, MultiHeadAttention, dense, layer_norm, tanh_gelu
from hybridcap_utils.captioners.neighbours import unit_vectors
from hybridcap_utils.features.hub import SIGLIP, TOKENIZER, WEIGHTS, downloading, hub_file
from hybridcap_utils.plumbing.progress import progress

WIDTH, HEADS, LAYERS, EPSILON = 768, 12, 12, 1e-6
PATCH, SIDE = 16, 14  # pixels along a patch, and patches along a photo
TEXT_LENGTH = 64  # it was trained on texts padded to this many tokens, and reads the padding too
TEXTS_AT_ONCE = 8

Weights = dict[str, np.ndarray]


def _weights(prefix: str) -> Weights:
    with safe_open(hub_file(SIGLIP, WEIGHTS), "numpy") as file:
        names = [name for name in list(file.keys()) if name.startswith(prefix)]
        return {name.removeprefix(prefix): file.get_tensor(name) for name in names}


def _fill(layers: dict[str, keras.Layer], weights: Weights, prefix: str = "") -> None:
    """PyTorch keeps a dense layer's matrix the other way round."""
    for name, layer in layers.items():
        layer.set_weights([weights.pop(f"{prefix}{name}.{part}").T for part in ("weight", "bias")])


def _blocks(weights: Weights) -> list[Block]:
    blocks = []
    for number in range(LAYERS):
        block = Block(WIDTH, HEADS, 4 * WIDTH, activation=tanh_gelu, epsilon=EPSILON)
        layers = {
            "layer_norm1": block.self_norm,
            "self_attn.q_proj": block.self_attention.to_query,
            "self_attn.k_proj": block.self_attention.to_key,
            "self_attn.v_proj": block.self_attention.to_value,
            "self_attn.out_proj": block.self_attention.to_output,
            "layer_norm2": block.mlp_norm,
            "mlp.fc1": block.widen,
            "mlp.fc2": block.narrow,
        }
        if weights:
            _fill(layers, weights, f"encoder.layers.{number}.")
        blocks.append(block)
    return blocks


class PhotoEncoder(keras.Model):
    """From pixels to 7 x 7 regions: the mean of 2 x 2 patches, and then the photo's embedding."""

    def __init__(self, pretrained: bool) -> None:
        super().__init__()
        weights = _weights("vision_model.") if pretrained else {}
        self.embed = dense(3 * PATCH**2, WIDTH)
        self.positions = self.add_weight((SIDE**2, WIDTH))
        self.blocks, self.last_norm = _blocks(weights), layer_norm(WIDTH, EPSILON)
        # The embedding is what one learned query gathers from the patches, after an MLP.
        self.query = self.add_weight((1, 1, WIDTH))
        self.pool, self.mlp_norm = MultiHeadAttention(WIDTH, HEADS), layer_norm(WIDTH, EPSILON)
        self.widen, self.narrow = dense(WIDTH, 4 * WIDTH, tanh_gelu), dense(4 * WIDTH, WIDTH)
        self.built = True
        if pretrained:
            self._fill_the_rest(weights)

    def _fill_the_rest(self, weights: Weights) -> None:
        kernel = weights["embeddings.patch_embedding.weight"].transpose(2, 3, 1, 0)
        bias = weights["embeddings.patch_embedding.bias"]
        self.embed.set_weights([kernel.reshape(-1, WIDTH), bias])
        self.positions.assign(weights["embeddings.position_embedding.weight"])
        self.query.assign(weights["head.probe"])
        kernels = np.split(weights["head.attention.in_proj_weight"], 3)
        biases = np.split(weights["head.attention.in_proj_bias"], 3)
        projections = self.pool.to_query, self.pool.to_key, self.pool.to_value
        for layer, kernel, bias in zip(projections, kernels, biases, strict=True):
            layer.set_weights([kernel.T, bias])
        layers = {
            "post_layernorm": self.last_norm,
            "head.attention.out_proj": self.pool.to_output,
            "head.layernorm": self.mlp_norm,
            "head.mlp.fc1": self.widen,
            "head.mlp.fc2": self.narrow,
        }
        _fill(layers, weights)

    def call(self, pixels: tf.Tensor) -> tf.Tensor:
        """[photos, 224, 224, 3] becomes [photos, 7, 7, 768 + 768]."""
        photos = tf.shape(pixels)[0]
        patches = tf.reshape(tf.nn.space_to_depth(pixels, PATCH), (photos, SIDE**2, 3 * PATCH**2))
        tokens = self.embed(patches) + self.positions.value
        for block in self.blocks:
            tokens, _, _ = block(tokens)
        tokens = self.last_norm(tokens)
        query = tf.tile(self.query.value, (photos, 1, 1))
        embedding, _ = self.pool(query, self.pool.keys_and_values(tokens))
        embedding += self.narrow(self.widen(self.mlp_norm(embedding)))
        regions = keras.ops.average_pool(tf.reshape(tokens, (photos, SIDE, SIDE, WIDTH)), 2)
        return tf.concat([regions, tf.tile(embedding[:, None], (1, SIDE // 2, SIDE // 2, 1))], -1)


class TextEncoder(keras.Model):
    """From padded token ids [texts, 64] to embeddings [texts, 768]."""

    def __init__(self) -> None:
        super().__init__()
        weights = _weights("text_model.")
        self.embeddings = tf.constant(weights.pop("embeddings.token_embedding.weight"))
        self.positions = tf.constant(weights.pop("embeddings.position_embedding.weight"))
        self.blocks = _blocks(weights)
        self.last_norm, self.project = layer_norm(WIDTH, EPSILON), dense(WIDTH, WIDTH)
        _fill({"final_layer_norm": self.last_norm, "head": self.project}, weights)
        self.built = True

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """A text's embedding is made from its last token."""
        tokens = tf.gather(self.embeddings, ids) + self.positions
        for block in self.blocks:
            tokens, _, _ = block(tokens)
        return self.project(self.last_norm(tokens)[:, -1])


class Siglip:
    """SigLIP's shared space. Its text encoder is loaded when it is first needed."""

    def __init__(self) -> None:
        self._known: dict[str, np.ndarray] = {}

    @cached_property
    def _tokenizer(self) -> Tokenizer:
        with downloading("SigLIP"):
            tokenizer = Tokenizer.from_file(str(hub_file(SIGLIP, TOKENIZER)))
        tokenizer.enable_truncation(TEXT_LENGTH)
        tokenizer.enable_padding(length=TEXT_LENGTH, pad_id=tokenizer.token_to_id("</s>"))
        return tokenizer

    @cached_property
    def _encode(self) -> tf.types.experimental.PolymorphicFunction:
        with downloading("SigLIP"):
            encoder = TextEncoder()
        return tf.function(encoder, [tf.TensorSpec((None, TEXT_LENGTH), tf.int32)], autograph=False)

    def photos(self, vectors: np.ndarray) -> np.ndarray:
        """Embeddings of length 1, from the vectors of the encoder "siglip"."""
        return unit_vectors(vectors[:, WIDTH:])

    def texts(self, texts: Sequence[str]) -> np.ndarray:
        """Embeddings of length 1. Each text costs a third as much as a photo, and is remembered."""
        new = [text for text in dict.fromkeys(texts) if text not in self._known]
        label = f"embedding {len(new):,} texts, {TEXTS_AT_ONCE} at a time"
        for first in progress(range(0, len(new), TEXTS_AT_ONCE), label):
            batch = new[first : first + TEXTS_AT_ONCE]
            ids = np.array([one.ids for one in self._tokenizer.encode_batch(batch)], np.int32)
            self._known.update(zip(batch, unit_vectors(self._encode(ids).numpy()), strict=True))
        return np.array([self._known[text] for text in texts])
