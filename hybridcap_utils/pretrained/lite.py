"""Finished models in LiteRT, which starts in a tenth of the time that Keras takes to load.

Each is converted when it is first used, and gives the same results as in Keras.
"""

import warnings
from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import optree

from hybridcap_utils.captioners.beam import NeuralCaptioner
from hybridcap_utils.captioners.settings import SearchSettings
from hybridcap_utils.captioners.stepping import Nest, Stepper
from hybridcap_utils.data.text import START, Vocabulary, Words
from hybridcap_utils.features.encoders import Encoder, Function
from hybridcap_utils.features.litert import LiteModel, convert, has_litert, under_tensorflow

if TYPE_CHECKING:
    import keras
    import tensorflow as tf

Arrays = dict[str, np.ndarray]
Tensors = dict[str, "tf.Tensor"]
EMPTY = "shape_of_"  # LiteRT cannot return an empty tensor, as a cache is at first, but only this


class LiteEncoder(Encoder):
    """An encoder that runs in LiteRT even if its weights are floats."""

    @cached_property
    def _run(self) -> Function:
        return self.litert.features

    @cached_property
    def _run_head(self) -> Function:
        if self.design.head is None:
            return self._head
        grid = (self.design.side, self.design.side, self.design.channels)
        return self._converted("_head", grid, quantised=False).features


def ready(encoder: Encoder) -> Encoder:
    """The encoder, loaded now, for a few photos. It is in floats if there is no LiteRT."""
    if not has_litert():
        encoder = encoder.fastest
    _ = encoder.litert if encoder.quantised or isinstance(encoder, LiteEncoder) else encoder.network
    return encoder


class LiteCaptioner(NeuralCaptioner):
    """A decoder's `start` and `step` as one LiteRT file.

    `load` gives the captioner in Keras, `key` tells it from others, and one photo's features have
    this `shape`. The file takes any number of `rows`, unless that is given.
    """

    def __init__(
        self,
        load: Callable[[], NeuralCaptioner],
        key: object,
        shape: tuple[int, ...],
        vocabulary: Vocabulary,
        search: SearchSettings,
        rows: int | None = None,
    ) -> None:
        def make() -> bytes:
            return under_tensorflow(lambda: convert_decoder(load().model, shape, rows))

        self.load = load
        self.litert = LiteModel(
            "decoder", [key, rows], make, threads=1
        )  # a step is too small to share
        super().__init__(Stepper(self._start, self._step), vocabulary, search)

    def _start(self, features: np.ndarray) -> tuple[Arrays, Arrays]:
        first = self.litert.functions["start"](features=np.asarray(features, np.float32))
        memory = {name: part for name, part in first.items() if name.startswith("memory")}
        state = {name: part for name, part in first.items() if name.startswith("state")}
        for name, shape in first.items():
            if name.startswith(EMPTY):
                state[name.removeprefix(EMPTY)] = np.zeros(shape, np.float32)
        return memory, state

    def _step(self, memory: Arrays, state: Arrays, words: np.ndarray) -> tuple[np.ndarray, Arrays]:
        after = self._outputs(memory, state, words)
        return after["logits"], {name: after[name] for name in state}

    def _outputs(self, memory: Arrays, state: Arrays, words: np.ndarray) -> Arrays:
        return self.litert.functions["step"](**memory, **state, words=np.asarray(words, np.int32))

    @property
    def has_attention(self) -> bool:
        """Whether its file says where it looks, as an attention LSTM's does."""
        return "attention" in self.litert.functions["step"].get_output_details()

    def attention(self, grids: np.ndarray, words: Words) -> np.ndarray:
        """Where it looks before each word, in one photo's [1, regions, .]: [words, regions]."""
        memory, state = self._start(grids)
        maps = []
        for previous in [START, *self.vocabulary.encode(words)][: len(words)]:
            after = self._outputs(memory, state, np.array([previous]))
            state = {name: after[name] for name in state}
            maps.append(after["attention"][0])
        return np.array(maps)


def convert_decoder(model: "keras.Model", shape: tuple[int, ...], rows: int | None) -> bytes:
    """The file of a decoder's two functions, which take so many rows or, with None, any number.

    LiteRT knows no nests, so their tensors are named "memory_0", "state_0" and so on.
    """
    import tensorflow as tf

    from hybridcap_utils.captioners.decoder import memory_for

    # A step shows which sizes of the state grow.
    memory, state = model.start(tf.zeros((1, *shape)))
    with warnings.catch_warnings(action="ignore"):  # of a softmax over the one token so far
        _, later = model.step(memory, state, tf.constant([START]))
    specs = {"words": tf.TensorSpec([rows], tf.int32, "words")}
    before = _named("memory", memory) | _named("state", state)
    after = before | _named("state", later)
    for name, tensor in before.items():
        sizes = tensor.shape.most_specific_compatible_shape(after[name].shape)
        specs[name] = tf.TensorSpec([rows, *sizes[1:]], tensor.dtype, name)

    @tf.function(autograph=False)
    def start(features: tf.Tensor) -> Tensors:
        first_memory, first_state = model.start(features)
        outputs = _named("memory", first_memory)
        for name, tensor in _named("state", first_state).items():
            if 0 in before[name].shape:
                outputs[EMPTY + name] = tf.shape(tensor)
            else:
                outputs[name] = tensor
        return outputs

    @tf.function(autograph=False)
    def step(words: tf.Tensor, **tensors: tf.Tensor) -> Tensors:
        seen = memory_for(model, _nested("memory", tensors, like=memory), words)
        old_state = _nested("state", tensors, like=state)
        logits, new_state = model.step(seen, old_state, words)
        outputs = {"logits": logits} | _named("state", new_state)
        if hasattr(model, "attend"):
            _, outputs["attention"], _ = model.attend(seen, old_state[0])
        return outputs

    features = tf.TensorSpec((rows, *shape), name="features")
    traced_start = start.get_concrete_function(features)
    return convert({"start": traced_start, "step": step.get_concrete_function(**specs)})


def _named(kind: str, nest: Nest) -> Tensors:
    return {f"{kind}_{number}": part for number, part in enumerate(optree.tree_leaves(nest))}


def _nested(kind: str, tensors: Tensors, like: Nest) -> Nest:
    parts = [tensors[name] for name in _named(kind, like)]
    return optree.tree_unflatten(optree.tree_structure(like), parts)
