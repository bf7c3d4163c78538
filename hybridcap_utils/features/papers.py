"""The papers' CNNs: the architectures of Keras and keras-hub, with torchvision's weights."""

import keras
import numpy as np
from keras import layers
from safetensors import safe_open

from hybridcap_utils.features.hub import INCEPTION, VGG16, WEIGHTS, hub_file
from hybridcap_utils.plumbing.progress import silenced

# The order in which Keras makes the branches of an Inception block.
BRANCHES = ("1x1", "5x5", "3x3", "7x7", "7x7x3", "3x3dbl", "7x7dbl", "pool")


def _weights(repository: str, prefix: str | tuple[str, ...]) -> dict[str, np.ndarray]:
    """The weights whose names start so, with each kernel's axes in Keras's order."""
    with safe_open(hub_file(repository, WEIGHTS), "numpy") as file:
        names = [name for name in list(file.keys()) if name.startswith(prefix)]
        weights = {name: file.get_tensor(name) for name in names}
    return {name: w.transpose(2, 3, 1, 0) if w.ndim == 4 else w for name, w in weights.items()}


def vgg16(pretrained: bool) -> keras.Model:
    """VGG16 as far as its last convolution: [photos, 14, 14, 512]."""
    # keras-hub's `from_preset` would want a config.json too, which assignments' materials lack.
    with silenced():
        from keras_hub.src.utils.timm import convert_vgg
        from keras_hub.src.utils.transformers.safetensor_utils import SafetensorLoader

    config = {"architecture": "vgg16"}
    sizes = convert_vgg.convert_backbone_config(config)
    whole = convert_vgg.backbone_cls(**sizes, image_shape=(224, 224, 3))
    if pretrained:
        with SafetensorLoader(str(hub_file(VGG16, WEIGHTS).parent), prefix="") as loader:
            convert_vgg.convert_weights(whole, loader, config)
    return keras.Model(whole.input, whole.get_layer("block5_conv3").output)


def vgg16_fc7(pretrained: bool) -> keras.Model:
    """The rest of VGG16, from that grid to the layer fc7: [photos, 4096]."""
    dense = {"fc1": layers.Dense(4096, "relu"), "fc2": layers.Dense(4096, "relu")}
    grid = keras.Input((14, 14, 512))
    model = keras.Sequential([grid, layers.MaxPooling2D(), layers.Flatten(), *dense.values()])
    if pretrained:
        weights = _weights(VGG16, "pre_logits")
        for name, layer in dense.items():
            kernel = weights[f"pre_logits.{name}.weight"].reshape(-1, 4096)
            layer.set_weights([kernel, weights[f"pre_logits.{name}.bias"]])
    return model


def _place_in_keras(name: str) -> tuple[str, int, str]:
    """Sorts PyTorch's names, such as "Mixed_5b.branch5x5_2", as Keras makes the layers."""
    block, _, inner = name.partition(".branch")
    branch, _, number = inner.lstrip("_").partition("_")
    return block, BRANCHES.index(branch) if branch else 0, number


def _number(layer: keras.Layer) -> int:
    """Keras names its convolutions conv2d, conv2d_1 and so on, in the order that it makes them."""
    return int(layer.name.partition("_")[2] or 0)


def _pool_as_pytorch_does(layer: keras.Layer, inputs: object, **_: object) -> object:
    """At a border, PyTorch averages over the padding too, and the weights were tested that way."""
    if isinstance(layer, layers.AveragePooling2D):
        return layers.AveragePooling2D(3, strides=1)(layers.ZeroPadding2D()(inputs))
    return layer(inputs)


def inception_v3(pretrained: bool) -> keras.Model:
    """InceptionV3 as far as its last block: [photos, 8, 8, 2048]."""
    model = keras.applications.InceptionV3(False, weights=None, input_shape=(299, 299, 3))
    if pretrained:
        weights = _weights(INCEPTION, ("Conv2d", "Mixed"))
        names = [n.removesuffix(".conv.weight") for n in weights if n.endswith(".conv.weight")]
        convolutions = [layer for layer in model.layers if isinstance(layer, layers.Conv2D)]
        norm_of = {id(n.input): n for n in model.layers if isinstance(n, layers.BatchNormalization)}
        ordered = sorted(convolutions, key=_number), sorted(names, key=_place_in_keras)
        for convolution, name in zip(*ordered, strict=True):
            convolution.set_weights([weights[f"{name}.conv.weight"]])
            parts = ("bias", "running_mean", "running_var")  # every scale is 1, and Keras has none
            norm_of[id(convolution.output)].set_weights([weights[f"{name}.bn.{p}"] for p in parts])
    return keras.models.clone_model(
        model, clone_function=lambda layer: layer, call_function=_pool_as_pytorch_does
    )
