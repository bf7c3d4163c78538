"""The encoder of the `quick` profile."""

import keras
import numpy as np
from keras import layers, ops

from hybridcap_utils.plumbing.backend import Tensor


class AddPosition(layers.Layer):
    """Tells each region where it is. Convolutions alone would have to guess from the borders."""

    def call(self, grid: Tensor) -> Tensor:
        """Add two channels: the region's column and its row, each from -2 to 2."""
        steps = np.linspace(-2, 2, grid.shape[1], dtype=np.float32)
        position = np.stack(np.meshgrid(steps, steps), axis=-1)
        return ops.concatenate([grid, ops.add(ops.zeros_like(grid[..., :2]), position)], axis=-1)

    def compute_output_shape(self, shape: tuple[int, ...]) -> tuple[int, ...]:
        """Keras would otherwise trace `call` to find this."""
        return (*shape[:-1], shape[-1] + 2)


def small_cnn() -> keras.Model:
    """From 64 x 64 pixels to an 8 x 8 grid of 128 channels."""

    def block(channels: int, size: int, stride: int) -> list[layers.Layer]:
        convolution = layers.Conv2D(channels, size, stride, "same", use_bias=False)
        return [convolution, layers.BatchNormalization(momentum=0.8), layers.ReLU()]

    seeing = [*block(16, 3, 2), *block(32, 3, 2), *block(48, 3, 2), *block(64, 3, 1)]
    return keras.Sequential([keras.Input((64, 64, 3)), *seeing, AddPosition(), *block(128, 1, 1)])
