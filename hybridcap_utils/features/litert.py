"""Converting a network for LiteRT, which runs it on a CPU without TensorFlow. Chapter 2."""

import hashlib
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from hybridcap_utils.plumbing.devices import cores
from hybridcap_utils.plumbing.errors import HybridcapError
from hybridcap_utils.plumbing.files import file_digest, replacing
from hybridcap_utils.plumbing.home import home
from hybridcap_utils.plumbing.progress import announce, silenced


class LiteModel:
    """A converted network. Its file is made if no whole one has this name and key yet."""

    def __init__(self, name: str, key: object, make: Callable[[], bytes], threads: int = 0) -> None:
        from ai_edge_litert.interpreter import Interpreter

        version = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        self.path = home() / "litert" / f"{name}-{version}.tflite"
        checksum = self.path.with_suffix(".sha256")
        with FileLock(self.path.with_suffix(".lock")):
            written = self.path.exists() and checksum.exists()
            if not written or checksum.read_bytes() != file_digest(self.path).encode():
                with replacing(self.path) as temporary:
                    temporary.write_bytes(make())
                checksum.write_bytes(file_digest(self.path).encode())
            self.content = self.path.read_bytes()
            with silenced():
                threads = threads or cores()
                interpreter = Interpreter(model_content=self.content, num_threads=threads)
                interpreter.allocate_tensors()
        #: takes each input by name, and returns a dictionary of arrays
        self.run = interpreter.get_signature_runner()


def convert(traced: Any, quantised: bool = False) -> bytes:
    """The LiteRT file of a traced TensorFlow function, with its weights in 8 bits or in 32."""
    import tensorflow as tf

    weights = tf.Module()
    weights.kept = list(traced.variables)
    with TemporaryDirectory() as folder, silenced():
        try:
            tf.saved_model.save(weights, folder, signatures=traced)
        except tf.errors.OpError as error:
            fault = f"Could not write in {folder}, to convert a network. Is that disk full?"
            raise HybridcapError(f"{fault} ({error.message})") from None
        converter = tf.lite.TFLiteConverter.from_saved_model(folder)
        if quantised:
            converter.optimizations = [tf.lite.Optimize.DEFAULT]
        return converter.convert()


def quantise(network: Any, image_size: int) -> LiteModel:
    """A Keras encoder with 8-bit weights, from one photo's "pixels" to its "features"."""
    import tensorflow as tf

    def encode(pixels: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"features": network(pixels, training=False)}

    def make() -> bytes:
        announce("Converting the encoder to 8 bits. This is done once, and takes under a minute.")
        return convert(traced, quantised=True)

    photo = tf.TensorSpec((1, image_size, image_size, 3))
    traced = tf.function(encode, autograph=False).get_concrete_function(photo)
    constants = [tensor for tensor in traced.captured_inputs if tensor.dtype != tf.resource]
    arrays = (tensor.numpy() for tensor in (*network.weights, *constants))
    weights = [hashlib.sha256(array.tobytes()).hexdigest() for array in arrays]
    return LiteModel("encoder", [tf.__version__, _outline(traced.graph), weights], make)


def _outline(graph: Any) -> list[object]:
    """What a graph computes, without its names, which depend on what was built before it."""
    numbers = {operation: number for number, operation in enumerate(graph.get_operations())}
    return [
        (
            operation.type,
            sorted((n, str(value)) for n, value in operation.node_def.attr.items() if n[0] != "_"),
            [(numbers[tensor.op], tensor.value_index) for tensor in operation.inputs],
        )
        for operation in numbers
    ]
