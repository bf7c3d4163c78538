"""Record what a release's models compute, for tests/release/test_models.py.

Run it with the release's own package on the path:

    python path/to/record_models.py path/to/tests/release/format-N
"""

import shutil
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import keras
import numpy as np

from hybridcap_utils.captioners import language_model, settings
from hybridcap_utils.captioners.attention import AttentionModel
from hybridcap_utils.captioners.dual_encoder import DualEncoder
from hybridcap_utils.captioners.nic import NIC
from hybridcap_utils.captioners.transformer import Transformer
from hybridcap_utils.data import Vocabulary

WORDS, CHANNELS = 9, 5
GRIDS = np.sin(np.arange(2 * 3 * CHANNELS, dtype=np.float32) ** 2).reshape(2, 3, CHANNELS)
TARGETS = np.array([[4, 5, 6, 2, 0], [4, 7, 2, 0, 0], [6, 6, 5, 8, 2], [5, 2, 0, 0, 0]], np.int32)
NO_DROPOUT = {"dropout": 0.0, "feature_dropout": 0.0}


def attention(**options: float | str) -> keras.Model:
    """A small attention model that has every term in its loss."""
    chosen: dict = NO_DROPOUT | {"relevance_weight": 0.8, "coverage_weight": 0.3} | options
    return AttentionModel(WORDS, CHANNELS, settings.AttentionSettings(6, 5, **chosen))


def vision_language() -> keras.Model:
    """A small language model with LoRA and a projector."""
    language = language_model.LanguageModel(WORDS, language_model.Shape(4, 1, 2))
    adapted = language.frozen_copy(partial(language_model.LoRA, rank=2))
    return language_model.VisionLanguageModel(adapted, CHANNELS, 3)


#: How to make each model, and the features that it is shown.
MODELS: dict[str, tuple[Callable[[], keras.Model], np.ndarray]] = {
    "nic": (partial(NIC, WORDS, CHANNELS, settings.NICSettings(6, 5, 0.0, 0.0)), GRIDS[:, 0]),
    "attention": (partial(attention, region_size=4, attention_size=3), GRIDS),
    "mended": (partial(attention, region_size=0, attention_size=3, relevance_form="mended"), GRIDS),
    "transformer": (
        partial(Transformer, WORDS, CHANNELS, settings.TransformerSettings(4, 2, 2, 6, 0.0, 0.0)),
        GRIDS,
    ),
    "vlm": (vision_language, GRIDS[:, 0]),
    "dual-encoder": (partial(DualEncoder, Vocabulary("abcde"), CHANNELS, 4), GRIDS[:, :2]),
}


def features_of(name: str) -> np.ndarray:
    """The models that share no photo between captions get a row for each caption."""
    features = MODELS[name][1]
    if name == "vlm":
        return features.repeat(2, axis=0)
    return features.reshape(-1, CHANNELS) if name == "dual-encoder" else features


def record(name: str, folder: Path) -> None:
    """Save a model's random weights, and its terms, gradients and logits in training."""
    import tensorflow as tf

    model, random = MODELS[name][0](), np.random.default_rng(0)
    for weight in model.trainable_variables:
        weight.assign(random.normal(0, 0.5, weight.shape))
    model.save_weights(folder / f"{name}.weights.h5")

    features, targets = tf.constant(features_of(name)), tf.constant(TARGETS)
    with tf.GradientTape() as tape:
        found = model(features, targets, training=True)
    weights = [weight.value for weight in model.trainable_variables]
    for number, gradient in enumerate(tape.gradient(found["loss"], weights, None, "zero")):
        found[f"gradient {number}"] = tf.convert_to_tensor(gradient)
    if hasattr(model, "forced_logits"):
        found["logits"] = model.forced_logits(features, targets)
    np.savez(folder / f"{name}.npz", **found)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for each in MODELS:
            record(each, Path(scratch))
        shutil.make_archive(str(Path(sys.argv[1], "models")), "zip", scratch)
