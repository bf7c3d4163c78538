"""Running a frozen Keras network on NumPy arrays, on any backend."""

from collections.abc import Callable

import keras
import numpy as np
from keras import ops

from hybridcap_utils.plumbing.backend import Tensor, compiled


def on_arrays(network: keras.Model) -> Callable[[np.ndarray], np.ndarray]:
    """The network, compiled, as a function from an array to an array of float32."""

    def call(inputs: Tensor) -> Tensor:
        return ops.cast(network(inputs, training=False), "float32")

    fast = compiled(call, network.variables)

    def run(inputs: np.ndarray) -> np.ndarray:
        if len(inputs) == 1:  # on some processors, oneDNN is hundreds of times slower than on two
            return run(inputs.repeat(2, axis=0))[:1]
        return ops.convert_to_numpy(fast(inputs))

    return run
