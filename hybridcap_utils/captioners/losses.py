"""What every neural captioner needs for teacher forcing. Taught in chapter 3."""

from collections.abc import Callable

import tensorflow as tf

from hybridcap_utils.data.text import START

__all__ = ["previous_words"]

SMALLEST_PROBABILITY = 1e-37  # near float32's limit, so that the logarithm stays finite


def previous_words(targets: tf.Tensor) -> tf.Tensor:
    """What a model reads while it predicts `targets`: the same words, one step later."""
    return tf.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=START)


def word_loss(logits: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """The mean of -log p(word), from logits [words, vocabulary] and the right words [words].

    TensorFlow's `sparse_softmax_cross_entropy_with_logits` gives the same, slowly on a CPU.
    """
    count = tf.size(words)
    places = tf.stack([tf.range(count), tf.cast(words, tf.int32)], axis=1)

    @tf.custom_gradient
    def loss(logits: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
        probabilities = tf.nn.softmax(logits)
        right = tf.maximum(tf.gather_nd(probabilities, places), SMALLEST_PROBABILITY)

        def gradient(upstream: tf.Tensor) -> tf.Tensor:  # p, less 1 at the right word
            share = upstream / tf.cast(count, tf.float32)
            return tf.tensor_scatter_nd_sub(probabilities * share, places, tf.fill([count], share))

        return -tf.reduce_mean(tf.math.log(right)), gradient

    return loss(logits)


def rows_per_photo(rows: tf.Tensor, photos: tf.Tensor) -> tf.Tensor:
    """How many consecutive rows (captions or beams) belong to each photo."""
    return tf.shape(rows)[0] // tf.shape(photos)[0]
