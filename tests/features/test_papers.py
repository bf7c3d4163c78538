"""The papers' CNNs against timm's, whose outputs scripts/record_timm.py recorded."""

from pathlib import Path

import numpy as np
import pytest

import hybridcap_utils
from hybridcap_utils.data.photos import load_pixels
from hybridcap_utils.features import Encoder, bfloat16

PHOTO = Path(hybridcap_utils.__file__).with_name("examples") / "two-dogs.jpg"
TIMM = np.load(Path(__file__).with_name("timm.npz"))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("torchvision-inception-v3", "inception_v3.tv_in1k"), ("torchvision-vgg16", "vgg16.tv_in1k")],
)
def test_the_features_are_those_of_pytorch(ours, theirs, monkeypatch):
    encoder = Encoder(ours)
    pixels = load_pixels(PHOTO, encoder.design.image_size)[None]
    # As in a real run, bfloat16 is used only where the processor has it.
    for in_16_bits in {False, bfloat16.bfloat16_is_faster()}:
        tolerance = 0.05 if in_16_bits else 0.002
        monkeypatch.setattr(bfloat16, "bfloat16_is_faster", lambda answer=in_16_bits: answer)
        vars(encoder).pop("_run", None)
        features = encoder.encode(pixels)
        found = {"grid": features["grids"][0, :, ::32], "vector": features["vectors"][0]}
        for kind, values in found.items():
            wanted = TIMM[f"{theirs} {kind}"].astype(np.float32)
            assert np.linalg.norm(values - wanted) < tolerance * np.linalg.norm(wanted), kind
