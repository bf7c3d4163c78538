"""Converting a network for LiteRT, which runs it on a CPU without Keras. Chapter 2."""

import hashlib
import os
from collections.abc import Callable, Mapping
from concurrent.futures.process import BrokenProcessPool
from importlib.util import find_spec
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, TypeAlias, TypeVar

import numpy as np
from filelock import FileLock

from hybridcap_utils.plumbing.devices import cores
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.kept import kept
from hybridcap_utils.plumbing.loading import VARIABLE, check_backend, load_keras
from hybridcap_utils.plumbing.progress import silenced
from hybridcap_utils.plumbing.versions import versions_of

if TYPE_CHECKING:
    import keras
    from tensorflow.types.experimental import ConcreteFunction

Functions: TypeAlias = Mapping[str, "ConcreteFunction"]
Made = TypeVar("Made")

NEEDS = "8-bit weights and other LiteRT files need the packages tensorflow and ai-edge-litert."


def has_litert() -> bool:
    """Whether this Python can both convert a network and run the result."""
    return bool(find_spec("tensorflow") and find_spec("ai_edge_litert"))


class LiteModel:
    """A converted network. `make` gives its file, if no whole one has this name and key yet."""

    def __init__(self, name: str, key: object, make: Callable[[], bytes], threads: int = 0) -> None:
        if not has_litert():
            raise HybridcapError(NEEDS)
        from ai_edge_litert.interpreter import Interpreter

        digest = hashlib.sha256(repr([key, versions_of(["litert"])]).encode()).hexdigest()
        self.path = home() / "litert" / f"{name}-{digest[:16]}.tflite"
        with FileLock(self.path.with_suffix(".lock")):
            content = kept(self.path, make)
            with silenced():
                interpreter = Interpreter(model_content=content, num_threads=threads or cores())
                interpreter.allocate_tensors()
        #: each takes its inputs by name, and returns a dictionary of arrays
        self.functions = {
            function: interpreter.get_signature_runner(function)
            for function in interpreter.get_signature_list()
        }

    def features(self, inputs: np.ndarray) -> np.ndarray:
        """What a network from `convert_network` makes of each photo."""
        [run] = self.functions.values()
        return np.concatenate([run(pixels=one[None])["features"] for one in inputs])


def under_tensorflow(make: Callable[[], bytes]) -> bytes:
    """Call a function with Keras on TensorFlow, which the converter needs.

    A process cannot change its backend, so under another one this starts a second process.
    """
    if check_backend() == "tensorflow":
        load_keras()
        return make()
    return in_another_process(make)


def in_another_process(make: Callable[[], Made]) -> Made:
    """The same, always in a second process, which gives its memory back when it ends."""
    from joblib.externals.loky import ProcessPoolExecutor  # it can be sent a notebook's functions

    variables = os.environ | {VARIABLE: "tensorflow", "CUDA_VISIBLE_DEVICES": "-1"}
    with ProcessPoolExecutor(1, initializer=load_keras, env=variables) as process:
        try:
            return process.submit(make).result()
        except BrokenProcessPool:
            raise HybridcapError(
                "The conversion was killed. Is there enough free memory?"
            ) from None


def convert(functions: Functions, quantised: bool = False) -> bytes:
    """The LiteRT file of some traced TensorFlow functions, with weights in 8 bits or in 32."""
    with TemporaryDirectory() as folder:
        save_functions(functions, folder)
        return convert_saved(folder, quantised)


def save_functions(functions: Functions, folder: str) -> None:
    """The first half of `convert`."""
    import tensorflow as tf

    weights = tf.Module()
    weights.kept = [variable for traced in functions.values() for variable in traced.variables]
    try:
        with silenced():
            tf.saved_model.save(weights, folder, signatures=dict(functions))
    except tf.errors.OpError as error:
        fault = f"Could not write in {folder}, to convert a network. Is that disk full?"
        raise HybridcapError(f"{fault} ({error.message})") from None


def convert_saved(folder: str, quantised: bool) -> bytes:
    """The second half, which needs nothing that the first had in memory."""
    import tensorflow as tf

    with silenced():
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if quantised:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()


def convert_network(network: "keras.Model", shape: tuple[int, ...], quantised: bool) -> bytes:
    """The file of a network from one photo's "pixels", of this shape, to its "features"."""
    import tensorflow as tf

    @tf.function(autograph=False)
    def encode(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"features": network(pixels, training=False)}

    traced = encode.get_concrete_function(tf.TensorSpec((1, *shape)))
    return convert({"serving_default": traced}, quantised)
