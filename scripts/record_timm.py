"""Records what timm, in PyTorch, makes of an example photo. A test holds our two CNNs to it.

It needs `pip install timm`, which the book does not.
"""

from pathlib import Path

import numpy as np
import timm
import torch

import hybridcap_utils
from hybridcap_utils.data.photos import load_pixels

PHOTO = Path(hybridcap_utils.__file__).with_name("examples") / "two-dogs.jpg"
RECORD = Path(__file__).parents[1] / "tests" / "features" / "timm.npz"


@torch.inference_mode()
def seen_by(name: str) -> dict[str, np.ndarray]:
    """Every 32nd channel of the last convolution's grid, and the vector before the classifier."""
    model = timm.create_model(name, pretrained=True, num_classes=0).eval()
    config = model.pretrained_cfg
    pixels = torch.tensor(load_pixels(PHOTO, config["input_size"][-1])) / 255
    inputs = (pixels - torch.tensor(config["mean"])) / torch.tensor(config["std"])
    inputs = inputs.permute(2, 0, 1)[None]
    before_pooling = model.features[:-1] if name.startswith("vgg") else model.forward_features
    grid = before_pooling(inputs)[0].flatten(1).T[:, ::32]
    return {f"{name} grid": grid.half().numpy(), f"{name} vector": model(inputs)[0].half().numpy()}


if __name__ == "__main__":
    arrays: dict = seen_by("inception_v3.tv_in1k") | seen_by("vgg16.tv_in1k")
    np.savez_compressed(RECORD, **arrays)
