"""The encoder of the `quick` profile, pretrained in seconds on scenes of its own."""

import keras
import numpy as np
from keras import layers

from hybridcap_utils.data.scenes import (
    COLOURS,
    GROUNDS,
    RADII,
    SHAPES,
    Scene,
    draw_scene,
    invent_scene,
)
from hybridcap_utils.features.encoders import DESIGNS
from hybridcap_utils.plumbing.progress import progress
from hybridcap_utils.plumbing.seeding import seeded

DESIGN = DESIGNS["small-cnn"]
BANDS = 4  # a thing's position is told as one of four columns and one of four rows
# What each region must learn to tell, and how many answers there are. Answer 0 is "nothing here".
QUESTIONS = {
    "kind": 1 + len(COLOURS) * len(SHAPES),
    "size": 1 + len(COLOURS) * len(RADII),
    "column": 1 + len(COLOURS) * BANDS,
    "row": 1 + len(COLOURS) * BANDS,
    "ground": 1 + len(GROUNDS),
}


class AddPosition(layers.Layer):
    """Tells each region where it is. Convolutions alone would have to guess from the borders."""

    def call(self, grid: keras.KerasTensor) -> keras.KerasTensor:
        steps = np.linspace(-2, 2, DESIGN.side, dtype=np.float32)
        position = np.stack(np.meshgrid(steps, steps), axis=-1)
        return keras.ops.concatenate([grid, keras.ops.zeros_like(grid[..., :2]) + position], -1)


def small_cnn() -> keras.Model:
    """From 64 x 64 pixels to an 8 x 8 grid."""

    def block(channels: int, size: int, stride: int) -> list[layers.Layer]:
        convolution = layers.Conv2D(channels, size, stride, "same", use_bias=False)
        return [convolution, layers.BatchNormalization(momentum=0.8), layers.ReLU()]

    pixels = keras.Input((DESIGN.image_size, DESIGN.image_size, 3))
    seeing = [*block(16, 3, 2), *block(32, 3, 2), *block(48, 3, 2), *block(64, 3, 1)]
    return keras.Sequential([pixels, *seeing, AddPosition(), *block(DESIGN.channels, 1, 1)])


def answers(scene: Scene) -> np.ndarray:
    """The right answer to each question in each region: [questions, side, side]."""
    centres = (np.arange(DESIGN.side) + 0.5) / DESIGN.side
    result = np.zeros((len(QUESTIONS), DESIGN.side, DESIGN.side), np.int32)
    result[-1] = 1 + list(GROUNDS).index(scene.ground)
    for thing in scene.things:
        covered = np.hypot(centres - thing.x, centres[:, None] - thing.y) < RADII[thing.size]
        colour = list(COLOURS).index(thing.colour)
        bands = [int((along - 0.2) / 0.6 * BANDS) for along in (thing.x, thing.y)]
        details = [list(SHAPES).index(thing.shape), list(RADII).index(thing.size), *bands]
        result[:-1, covered] = 1 + colour + len(COLOURS) * np.array(details)[:, None]
    return result


def pretrain_small_cnn(scenes: int = 1600, epochs: int = 7) -> keras.Model:
    """Teach the CNN to label regions, as ImageNet teaches ResNet, on scenes that no split has."""
    invented = [invent_scene(f"pretraining-{number}") for number in range(scenes)]
    pixels = np.array([draw_scene(scene, DESIGN.image_size) for scene in invented])
    inputs = DESIGN.preprocess(pixels.astype(np.float32))
    labels = np.stack([answers(scene) for scene in invented], axis=1)

    with seeded(0):
        network, batch = small_cnn(), 16
        heads = [layers.Dense(count)(network.outputs[0]) for count in QUESTIONS.values()]
    model = keras.Model(network.inputs[0], heads)
    rate = keras.optimizers.schedules.CosineDecay(0.015, epochs * scenes // batch)
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(keras.optimizers.Adam(rate), [loss] * len(heads), loss_weights=[4, 1, 1, 1, 0.1])
    for step in progress(range(epochs * scenes // batch), "pretraining the small CNN"):
        first = step * batch % scenes
        model.train_on_batch(inputs[first : first + batch], list(labels[:, first : first + batch]))
    return network
