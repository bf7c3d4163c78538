"""SigLIP's two encoders: stacks of chapter 12's block, with the hub's weights. Chapter 13.

keras-hub has no converter for this file, so its arrays are put in place here.
"""

import keras
import numpy as np
from keras import ops
from safetensors import safe_open

from hybridcap_utils.blocks import Block, MultiHeadAttention, dense, layer_norm, tanh_gelu
from hybridcap_utils.features.hub import SIGLIP, WEIGHTS, hub_file
from hybridcap_utils.plumbing.backend import Tensor

WIDTH = 768
HEADS = 12
LAYERS = 12
EPSILON = 1e-6
PATCH = 16  # pixels along a patch
SIDE = 14  # patches along a photo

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
        self.blocks = _blocks(weights)
        self.last_norm = layer_norm(WIDTH, EPSILON)
        # The embedding is what one learned query gathers from the patches, after an MLP.
        self.query = self.add_weight((1, 1, WIDTH))
        self.pool = MultiHeadAttention(WIDTH, HEADS)
        self.mlp_norm = layer_norm(WIDTH, EPSILON)
        self.widen = dense(WIDTH, 4 * WIDTH, tanh_gelu)
        self.narrow = dense(4 * WIDTH, WIDTH)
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

    def call(self, pixels: Tensor) -> Tensor:
        """[photos, 224, 224, 3] becomes [photos, 7, 7, 768 + 768]."""
        strips = ops.reshape(pixels, (-1, PATCH, SIDE, 3 * PATCH))  # each is a row of patches
        patches = ops.reshape(ops.transpose(strips, (0, 2, 1, 3)), (-1, SIDE**2, 3 * PATCH**2))
        tokens = self.embed(patches) + self.positions
        for block in self.blocks:
            tokens, _, _ = block(tokens)
        tokens = self.last_norm(tokens)
        query = ops.broadcast_to(self.query, (ops.shape(tokens)[0], 1, WIDTH))
        embedding, _ = self.pool(query, self.pool.keys_and_values(tokens))
        embedding = embedding + self.narrow(self.widen(self.mlp_norm(embedding)))
        regions = ops.average_pool(ops.reshape(tokens, (-1, SIDE, SIDE, WIDTH)), 2, 2)
        everywhere = ops.tile(embedding[:, None], (1, SIDE // 2, SIDE // 2, 1))
        return ops.concatenate([regions, everywhere], axis=-1)


class TextEncoder(keras.Model):
    """From padded token ids [texts, 64] to embeddings [texts, 768]."""

    def __init__(self) -> None:
        super().__init__()
        weights = _weights("text_model.")
        self.embeddings = keras.Variable(weights.pop("embeddings.token_embedding.weight"))
        self.positions = keras.Variable(weights.pop("embeddings.position_embedding.weight"))
        self.blocks = _blocks(weights)
        self.last_norm = layer_norm(WIDTH, EPSILON)
        self.project = dense(WIDTH, WIDTH)
        _fill({"final_layer_norm": self.last_norm, "head": self.project}, weights)
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        """A text's embedding is made from its last token."""
        tokens = ops.take(self.embeddings, ids, axis=0) + self.positions
        for block in self.blocks:
            tokens, _, _ = block(tokens)
        return self.project(self.last_norm(tokens)[:, -1])
