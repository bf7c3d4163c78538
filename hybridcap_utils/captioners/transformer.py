"""A transformer decoder (Vaswani et al., 2017) that reads a photo's regions. Chapter 12."""

import keras
import numpy as np
from keras import layers, ops

from hybridcap_utils.blocks import Block, Pair, dense, layer_norm, sinusoids
from hybridcap_utils.captioners.losses import mean_per_word, previous_words, word_loss
from hybridcap_utils.captioners.padding import without_padding
from hybridcap_utils.captioners.saving import SizedDecoder
from hybridcap_utils.captioners.settings import TransformerSettings
from hybridcap_utils.plumbing.backend import Tensor, Terms
from hybridcap_utils.plumbing.speed import entries

__all__ = ["Transformer"]

Pairs = tuple[Pair, ...]  # keys and values, for each block
PHOTOS_FOR_STATISTICS = 500


@keras.saving.register_keras_serializable("hybridcap")
class Transformer(SizedDecoder):
    """Each word reads the earlier words and the photo, which is [photos, regions, channels]."""

    settings_class = TransformerSettings

    def __init__(self, vocabulary_size: int, channels: int, settings: TransformerSettings) -> None:
        super().__init__(vocabulary_size, channels, settings)
        width = settings.width
        self.mean = self.add_weight((channels,), "zeros", trainable=False)
        self.deviation = self.add_weight((channels,), "ones", trainable=False)
        self.drop_channels = layers.Dropout(settings.feature_dropout, (None, 1, channels))
        self.project = dense(channels, width)
        self.region_norm = layer_norm(width)
        self.blocks = [
            Block(width, settings.heads, settings.mlp_size, cross=True, dropout=settings.dropout)
            for _ in range(settings.layers)
        ]
        self.last_norm = layer_norm(width)
        self.dropout = layers.Dropout(settings.dropout)
        # One table both embeds the words that are read, and scores those that may be written.
        start = keras.initializers.RandomNormal(0, width**-0.5)
        self.embeddings = self.add_weight((vocabulary_size, width), start)
        self.word_bias = self.add_weight((vocabulary_size,), "zeros")
        self.built = True

    def adapt(self, features: np.ndarray) -> None:
        """Note each channel's mean and standard deviation, by which it will be standardised."""
        step = max(1, len(features) // PHOTOS_FOR_STATISTICS)
        regions = features[::step].astype(np.float32)
        self.mean.assign(regions.mean(axis=(0, 1)))
        self.deviation.assign(regions.std(axis=(0, 1)) + 1e-3)

    def feature_dropout(self, grids: Tensor, training: bool = False) -> Tensor:
        """Hide some channels of each photo, by putting their means in their place."""
        centred = ops.subtract(grids, self.mean)
        return ops.add(self.mean, self.drop_channels(centred, training=training))

    def start(self, grids: Tensor, training: bool = False) -> tuple[Pairs, Pairs]:
        """The memory is each block's keys and values of the regions. The state is its cache."""
        standard = ops.divide(ops.subtract(grids, self.mean), self.deviation)
        regions = self.region_norm(self.project(self.drop_channels(standard, training=training)))
        memory = tuple(block.cross_attention.keys_and_values(regions) for block in self.blocks)
        return memory, tuple(block.empty_cache(ops.shape(grids)[0]) for block in self.blocks)

    def read(
        self, memory: Pairs, caches: Pairs, words: Tensor, training: bool = False
    ) -> tuple[Tensor, Pairs, list[Tensor]]:
        """Read [rows, words] after those in the caches: their tokens, new caches, and attention."""
        width = self.settings.width
        positions = ops.shape(caches[0][0])[2] + ops.arange(ops.shape(words)[1])
        tokens = ops.take(self.embeddings, words, axis=0) * width**0.5
        tokens = self.dropout(tokens + sinusoids(positions, width), training=training)
        new_caches, attention = [], []
        for block, cache, photo in zip(self.blocks, caches, memory, strict=True):
            tokens, cache, weights = block(tokens, cache, photo, training=training)
            new_caches.append(cache)
            attention.append(weights)
        return self.last_norm(tokens), tuple(new_caches), attention

    def to_logits(self, tokens: Tensor) -> Tensor:
        """Score every word of the vocabulary, for each of [tokens, width]."""
        return ops.add(ops.matmul(tokens, ops.transpose(self.embeddings)), self.word_bias)

    def step(self, memory: Pairs, state: Pairs, words: Tensor) -> tuple[Tensor, Pairs]:
        """Read one word per row, and return the next word's logits and the longer caches."""
        tokens, caches, _ = self.read(memory, state, words[:, None])
        return self.to_logits(tokens[:, 0]), caches

    def _follow(
        self, grids: Tensor, targets: Tensor, training: bool = False
    ) -> tuple[Tensor, Pairs, list[Tensor]]:
        memory, _ = self.start(grids, training)
        empty = tuple(block.empty_cache(ops.shape(targets)[0]) for block in self.blocks)
        return self.read(memory, empty, previous_words(targets), training)

    def forced_logits(self, grids: Tensor, targets: Tensor, training: bool = False) -> Tensor:
        """The logits of each word that is not padding, all in one pass: [words, vocabulary]."""
        tokens, _, _ = self._follow(grids, targets, training)
        return self.to_logits(without_padding(tokens, targets))

    def unroll(self, grids: Tensor, targets: Tensor) -> Terms:
        """Cross-attention along given captions: "heads" [rows, steps, blocks, heads, regions].

        "alpha" [rows, steps, regions] is its mean over the blocks and the heads.
        """
        _, _, attention = self._follow(grids, targets)
        by_query = ops.transpose(ops.stack(attention), (1, 3, 0, 2, 4))
        heads = ops.reshape(by_query, (*ops.shape(targets), *ops.shape(by_query)[2:]))
        return {"heads": heads, "alpha": ops.mean(heads, axis=(2, 3))}

    def call(self, grids: Tensor, targets: Tensor, training: bool = False) -> Terms:
        """The "cross_entropy" per word, and the "loss", which in training has label smoothing."""
        logits = self.forced_logits(grids, targets, training)
        words = without_padding(targets, targets)
        loss = cross_entropy = word_loss(logits, words)
        if training:  # the same as giving that share of each label to all the words equally
            lead = entries(logits, words) - ops.mean(logits, axis=1)
            loss = loss + self.settings.label_smoothing * mean_per_word(lead, words)
        return {"loss": loss, "cross_entropy": cross_entropy}
