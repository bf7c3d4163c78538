"""TF32, in which recent NVIDIA GPUs multiply float32 numbers after rounding them to three digits.

TensorFlow and JAX use it by default, and PyTorch does for convolutions. It is faster, and too
coarse for an exercise's check. So `load_keras` turns it off, and training turns it on for a while.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import keras


def allow_tf32(allowed: bool) -> None:
    """Turn it on or off, from now on. It makes no difference on a CPU."""
    match keras.backend.backend():
        case "tensorflow":
            import tensorflow as tf

            tf.config.experimental.enable_tensor_float_32_execution(allowed)
        case "jax":
            import jax

            jax.config.update("jax_default_matmul_precision", None if allowed else "highest")
        case "torch":
            import torch

            torch.backends.cuda.matmul.allow_tf32 = allowed
            torch.backends.cudnn.allow_tf32 = allowed


@contextmanager
def using_tf32() -> Iterator[None]:
    """Turn it on for work that three digits do not harm, and off afterwards."""
    allow_tf32(True)
    try:
        yield
    finally:
        allow_tf32(False)
