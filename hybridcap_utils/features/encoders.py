"""The networks that turn photos into numbers. Each does its own preprocessing. Chapter 2."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from hybridcap_utils.features.hub import DINOV2_SMALL, RESNET50, downloading, from_hub
from hybridcap_utils.features.litert import LiteModel, quantise
from hybridcap_utils.plumbing.errors import HybridcapError, unknown
from hybridcap_utils.plumbing.seeding import seeded

IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def _standardise(pixels: np.ndarray) -> np.ndarray:
    return (pixels / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION


def _centre(pixels: np.ndarray) -> np.ndarray:
    return pixels / 127.5 - 1


def _as_caffe_did(pixels: np.ndarray) -> np.ndarray:
    return pixels[..., ::-1] - np.array([103.939, 116.779, 123.68], np.float32)


def _resnet50(pretrained: bool) -> Any:
    return from_hub(RESNET50, pretrained)


def _dinov2_small(pretrained: bool, pooled: bool = False) -> Any:
    import keras

    pixels = keras.Input((224, 224, 3))
    backbone = from_hub(DINOV2_SMALL, pretrained, image_shape=pixels.shape[1:])
    tokens = backbone({"images": pixels})  # token 0 sums up the photo, and the rest are patches
    if not pooled:
        return keras.Model(pixels, tokens[:, 1:])
    regions = keras.ops.average_pool(keras.ops.reshape(tokens[:, 1:], (-1, 16, 16, 384)), 2)
    summary = keras.ops.tile(tokens[:, None, :1], (1, 8, 8, 1))
    return keras.Model(pixels, keras.ops.concatenate([regions, summary], axis=-1))


_dinov2_pooled = partial(_dinov2_small, pooled=True)


def _application(name: str, layer: str) -> Callable[[bool], Any]:
    def load(pretrained: bool) -> Any:
        import keras

        weights = "imagenet" if pretrained else None
        model = getattr(keras.applications, name)(weights=weights, include_top=layer == "fc2")
        return keras.Model(model.input, model.get_layer(layer).output)

    return load


def _small_cnn(pretrained: bool) -> Any:
    from hybridcap_utils.features.small_cnn import small_cnn

    return small_cnn()


def _inception_v3(pretrained: bool) -> Any:
    from hybridcap_utils.features.papers import inception_v3

    return inception_v3(pretrained)


def _vgg16(pretrained: bool) -> Any:
    from hybridcap_utils.features.papers import vgg16

    return vgg16(pretrained)


def _vgg16_fc7(pretrained: bool) -> Any:
    from hybridcap_utils.features.papers import vgg16_fc7

    return vgg16_fc7(pretrained)


def _siglip(pretrained: bool) -> Any:
    from hybridcap_utils.features.siglip import PhotoEncoder

    return PhotoEncoder(pretrained)


class Design(NamedTuple):
    """What is fixed about an encoder. Give one of your own to `Encoder`."""

    title: str  #: what tables and messages call it
    image_size: int  #: photos are squashed to a square of this many pixels a side
    side: int  #: the grid has side x side regions; 1 for a single vector
    channels: int  #: how many numbers describe a region
    #: shifts and scales float32 pixels [photos, size, size, 3], which run from 0 to 255
    preprocess: Callable[[np.ndarray], np.ndarray]
    #: given `pretrained`, returns a Keras model or any function from those pixels to features
    load: Callable[[bool], Any]
    bfloat16_after: str = ""  #: the layer after which 16-bit arithmetic is accurate enough
    quantises: bool = False  #: whether a run on a CPU should give it 8-bit weights
    #: like `load`, for a network that makes a photo's vector from its grid; by default, the mean
    head: Callable[[bool], Any] | None = None
    head_size: int = 0  #: how many numbers that network gives

    @property
    def vector_size(self) -> int:
        """How many numbers describe a whole photo."""
        return self.head_size if self.head else self.channels


DESIGNS = {
    "small-cnn": Design("a small CNN", 64, 8, 128, _centre, _small_cnn),
    "resnet50": Design("ResNet-50", 224, 7, 2048, _standardise, _resnet50, "stack0_block0_out"),
    # It would bear 8 bits too, but chapter 2 may hold its stored features to the float network.
    "dinov2-small": Design("DINOv2-small", 224, 16, 384, _standardise, _dinov2_small),
    # Each region is the mean of 2 x 2 patches, followed by the summary of the whole photo.
    "dinov2-pooled": Design(
        "DINOv2-small, pooled", 224, 8, 768, _standardise, _dinov2_pooled, quantises=True
    ),
    # Likewise, but what follows each region is the photo's embedding in the space of chapter 13.
    "siglip": Design("SigLIP-base", 224, 7, 1536, _centre, _siglip, quantises=True),
    "torchvision-inception-v3": Design(
        "InceptionV3 (torchvision)", 299, 8, 2048, _centre, _inception_v3, "mixed0"
    ),
    # One pass gives attention the last convolution's grid, and kNN the vector of fc7.
    "torchvision-vgg16": Design(
        "VGG16 (torchvision)",
        224,
        14,
        512,
        _standardise,
        _vgg16,
        "block1_conv1",
        head=_vgg16_fc7,
        head_size=4096,
    ),
    # These three take Keras's own weights, which come from Google's servers and not the hub.
    "inception-v3": Design(
        "InceptionV3", 299, 8, 2048, _centre, _application("InceptionV3", "mixed10")
    ),
    # Keras calls the layer fc7 "fc2". It sees the whole photo, so its grid has one region.
    "vgg16-fc7": Design("VGG16 fc7", 224, 1, 4096, _as_caffe_did, _application("VGG16", "fc2")),
    "vgg19": Design("VGG19", 224, 14, 512, _as_caffe_did, _application("VGG19", "block5_conv4")),
}


@dataclass(frozen=True)
class Encoder:
    """A frozen network. It is loaded, and its weights downloaded, only when it is first used."""

    name: str
    pretrained: bool = True  #: False leaves the weights random, to try the code without a download
    weights: Path | None = None  #: the small CNN's, which are trained on the reader's machine
    quantised: bool = False  #: True makes `encode` use 8-bit weights, which are faster on a CPU
    #: a `Design` of your own; left out, it is the book's design of this name
    design: Design = field(default=None, repr=False)  # type: ignore[assignment]

    def __post_init__(self) -> None:
        if self.design is None:
            if self.name not in DESIGNS:
                raise unknown("encoder", self.name, DESIGNS)
            object.__setattr__(self, "design", DESIGNS[self.name])  # the class is frozen

    @cached_property
    def network(self) -> Any:
        """The Keras model, from preprocessed pixels to the last layer that we use."""
        network = self._load(self.design.load)
        if self.weights:
            network.load_weights(self.weights)
        return network

    @cached_property
    def _head(self) -> Any:
        return self._load(self.design.head) if self.design.head else partial(np.mean, axis=(1, 2))

    def _load(self, load: Callable[[bool], Any]) -> Any:
        ours = self.design in DESIGNS.values()
        # The seed makes random weights the same in every chapter.
        with downloading(self.design.title) if ours else nullcontext(), seeded(0):
            return load(self.pretrained)

    @property
    def uses_bfloat16(self) -> bool:
        """Whether `encode` works in 16-bit floats on this machine. `network` never does."""
        from hybridcap_utils.features.bfloat16 import bfloat16_is_faster

        return bool(self.design.bfloat16_after) and not self.quantised and bfloat16_is_faster()

    @cached_property
    def litert(self) -> LiteModel:
        """The network with 8-bit weights, which is converted once on each machine."""
        if not hasattr(self.network, "weights"):
            raise HybridcapError(f"{self.design.title} is no Keras model, so it has no 8-bit form.")
        return quantise(self.network, self.design.image_size)

    def _run_quantised(self, pixels: np.ndarray) -> np.ndarray:
        return np.concatenate([self.litert.run(pixels=one[None])["features"] for one in pixels])

    @cached_property
    def _run_in_floats(self) -> Any:
        import keras
        import tensorflow as tf

        from hybridcap_utils.features.bfloat16 import in_bfloat16

        network, size = self.network, self.design.image_size
        if not isinstance(network, keras.Model):
            return network
        if self.uses_bfloat16:
            network = in_bfloat16(network, self.design.bfloat16_after)

        def run(pixels: tf.Tensor) -> tf.Tensor:
            return tf.cast(network(pixels, training=False), tf.float32)

        graph = tf.function(run, [tf.TensorSpec((None, size, size, 3))], autograph=False)
        # On some processors, oneDNN is hundreds of times slower on one photo than on two.
        return lambda pixels: graph(pixels.repeat(2, 0))[:1] if len(pixels) == 1 else graph(pixels)

    def encode(self, pixels: np.ndarray) -> dict[str, np.ndarray]:
        """The "grids" [photos, regions, channels] and the "vectors" made from them, as float16.

        `pixels` is [photos, size, size, 3], straight from `load_pixels`.
        """
        if pixels.dtype != np.uint8:
            raise TypeError("Give the encoder raw pixels (uint8, 0 to 255): it scales them itself.")
        design, photos = self.design, len(pixels)
        inputs = np.asarray(design.preprocess(pixels.astype(np.float32)), np.float32)
        run = self._run_quantised if self.quantised else self._run_in_floats
        output = np.asarray(run(inputs), np.float32)
        square = (photos, design.side, design.side, design.channels)
        listed = (photos, design.side**2, design.channels)
        if design.side == 1 and output.ndim == 2:  # a vector is a grid of one region
            output = output[:, None]
        if output.shape not in (square, listed):
            raise HybridcapError(
                f"{design.title} gave features of shape {output.shape}, but its design's side and "
                f"channels promise {square} or {listed}."
            )
        if not (np.abs(output) <= np.finfo(np.float16).max).all():
            raise HybridcapError(f"{design.title} gave features that are NaN or over 65,504.")
        vectors = np.asarray(self._head(output.reshape(square)), np.float16)
        return {"grids": output.reshape(listed).astype(np.float16), "vectors": vectors}
