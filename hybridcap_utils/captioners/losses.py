"""What every neural captioner needs for teacher forcing. Taught in chapter 3."""

from keras import ops

from hybridcap_utils.data.text import PAD, START
from hybridcap_utils.plumbing.backend import Tensor
from hybridcap_utils.plumbing.speed import entries

__all__ = ["mean_per_word", "previous_words", "word_loss"]

SMALLEST_PROBABILITY = 1e-37  # near float32's limit, so that the logarithm stays finite


def previous_words(targets: Tensor) -> Tensor:
    """What a model reads while it predicts `targets`: the same words, one step later."""
    return ops.pad(targets[:, :-1], [[0, 0], [1, 0]], constant_values=START)


def mean_per_word(values: Tensor, words: Tensor) -> Tensor:
    """The mean of those values whose word is not padding."""
    is_word = ops.cast(ops.not_equal(words, PAD), "float32")
    return ops.sum(values * is_word) / ops.sum(is_word)


def log_probability(logits: Tensor, words: Tensor, rows: Tensor = None) -> Tensor:
    """Each word's log probability, by its own row of the logits or by the one that `rows` names."""
    probabilities = entries(ops.softmax(ops.cast(logits, "float32")), words, rows)
    return ops.log(ops.maximum(probabilities, SMALLEST_PROBABILITY))


def word_loss(logits: Tensor, words: Tensor) -> Tensor:
    """The cross-entropy: the mean of -log p(word), from logits [words, vocabulary] and [words]."""
    return -mean_per_word(log_probability(logits, words), words)
