"""The decoder of this release's page "Your own captioner", as a reader copied it."""

import keras
import tensorflow as tf
from keras.layers import Dense, Embedding, LayerNormalization

from hybridcap_utils.captioners.decoder import Decoder


def attend(queries, keys, values):
    scores = tf.matmul(queries, keys, transpose_b=True) / keys.shape[-1] ** 0.5
    return tf.nn.softmax(scores) @ values


class Transformer(Decoder):
    def __init__(self, words, channels, width=64):
        super().__init__()
        self.project = keras.Sequential([Dense(width), LayerNormalization()])
        self.embed = Embedding(words, width)
        self.positions = Embedding(40, width)
        self.query, self.key = Dense(width), Dense(width)
        self.value, self.look = Dense(width), Dense(width)
        self.mlp = keras.Sequential([Dense(2 * width, "relu"), Dense(width)])
        self.norms = [LayerNormalization() for _ in range(3)]
        self.to_logits = Dense(words)

    def start(self, grids):
        regions = self.project(grids)  # [rows, regions, width]
        no_words = regions[:, :0]
        return regions, {"keys": no_words, "values": no_words}

    def step(self, regions, cache, words):
        position = tf.minimum(tf.shape(cache["keys"])[1], 39)
        x = self.embed(words) + self.positions(position)
        x = self.norms[0](x)[:, None]  # [rows, 1, width]
        keys = tf.concat([cache["keys"], self.key(x)], axis=1)
        values = tf.concat([cache["values"], self.value(x)], axis=1)
        x = self.norms[1](x + attend(self.query(x), keys, values))
        x = self.norms[2](x + attend(self.look(x), regions, regions))
        logits = self.to_logits(x + self.mlp(x))[:, 0]
        return logits, {"keys": keys, "values": values}
