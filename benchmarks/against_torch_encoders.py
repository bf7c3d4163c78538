"""Each encoder from the hub against the same weights in PyTorch, from JPEG files to features."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from huggingface_hub import hf_hub_download
from PIL import Image
from safetensors.torch import load_file
from torch.nn import functional as F

from hybridcap_utils.data import Split
from hybridcap_utils.features import Encoder
from hybridcap_utils.features.store import extract

from .timing import race, seconds

MEAN, DEVIATION = torch.tensor([0.485, 0.456, 0.406]), torch.tensor([0.229, 0.224, 0.225])
FLOATS = {False: "float32", True: "bfloat16"}


def precision(bfloat16):
    return torch.autocast("cpu", torch.bfloat16, enabled=bfloat16)


def resnet50(weights, x, bfloat16):
    def convolve(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    def block(x, name, stride):
        y = convolve(x, f"{name}.conv1", f"{name}.bn1").relu_()
        y = convolve(y, f"{name}.conv2", f"{name}.bn2", stride).relu_()
        if name.endswith(".0"):
            x = convolve(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return convolve(y, f"{name}.conv3", f"{name}.bn3").add_(x).relu_()

    x = block(F.max_pool2d(convolve(x, "conv1", "bn1", 2).relu_(), 3, 2, 1), "layer1.0", 1)
    with precision(bfloat16):  # from the same layer as ours
        for stage, blocks in enumerate([(1, 3), (0, 4), (0, 6), (0, 3)], 1):
            for number in range(*blocks):
                x = block(x, f"layer{stage}.{number}", 1 if number else 2)
    return x.flatten(2).mT


def dinov2(weights, x, bfloat16, pooled=False):
    def pair(name):
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def normalise(x, name):
        return F.layer_norm(x, [384], *pair(name), 1e-6)

    first, places = weights["embeddings.position_embeddings"].split([1, 37 * 37], 1)
    places = F.interpolate(places.mT.unflatten(2, (37, 37)), 16, mode="bicubic")
    x = F.conv2d(x, *pair("embeddings.patch_embeddings.projection"), 14) + places
    first = (first + weights["embeddings.cls_token"]).expand(len(x), -1, -1)
    x = torch.cat([first, x.flatten(2).mT], 1)
    with precision(bfloat16):
        for name in (f"encoder.layer.{number}" for number in range(12)):
            y = normalise(x, f"{name}.norm1")
            parts = [pair(f"{name}.attention.attention.{p}") for p in ("query", "key", "value")]
            heads = [F.linear(y, *part).unflatten(2, (6, 64)).transpose(1, 2) for part in parts]
            y = F.scaled_dot_product_attention(*heads).transpose(1, 2).flatten(2)
            y = F.linear(y, *pair(f"{name}.attention.output.dense"))
            x = x + y * weights[f"{name}.layer_scale1.lambda1"]
            y = F.gelu(F.linear(normalise(x, f"{name}.norm2"), *pair(f"{name}.mlp.fc1")))
            y = F.linear(y, *pair(f"{name}.mlp.fc2"))
            x = x + y * weights[f"{name}.layer_scale2.lambda1"]
    summary, patches = normalise(x, "layernorm").split([1, 16 * 16], 1)
    if not pooled:
        return patches
    regions = F.avg_pool2d(patches.mT.unflatten(2, (16, 16)), 2).flatten(2).mT
    return torch.cat([regions, summary.expand_as(regions)], -1)


PEERS = {
    "resnet50": ("timm/resnet50.a1_in1k", resnet50),
    "dinov2-small": ("facebook/dinov2-small", dinov2),
    "dinov2-pooled": ("facebook/dinov2-small", partial(dinov2, pooled=True)),
}


@torch.inference_mode()
def in_torch(network, jpegs, bfloat16, at_once=8):
    grids = []
    for first in range(0, len(jpegs), at_once):
        photos = [Image.open(path).convert("RGB") for path in jpegs[first : first + at_once]]
        pixels = torch.from_numpy(np.stack([photo.resize((224, 224)) for photo in photos]))
        x = ((pixels / 255 - MEAN) / DEVIATION).permute(0, 3, 1, 2)  # channels last in memory
        grids.append(network(x, bfloat16).float().numpy())
    return np.concatenate(grids)


def in_hybridcap(encoder, jpegs):
    split = Split([path.name for path in jpegs], jpegs, [[] for _ in jpegs])
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        return extract(encoder, split, Path(folder), "grids", also=["vectors"])[:]


def one_encoder(name, jpegs):
    repository, network = PEERS[name]
    weights = load_file(hf_hub_download(repository, "model.safetensors"))
    for key, weight in weights.items():
        if weight.dim() == 4:
            weights[key] = weight.contiguous(memory_format=torch.channels_last)
    encoder = Encoder(name, quantised=name.startswith("dinov2"))
    peer = partial(in_torch, partial(network, weights))

    ours, exact = in_hybridcap(encoder, jpegs), peer(jpegs, bfloat16=False)
    cosine = F.cosine_similarity(torch.from_numpy(ours).float(), torch.from_numpy(exact), -1).mean()
    assert cosine > 0.985, cosine

    def trial(bfloat16):  # on few photos, since a processor that lacks bfloat16 imitates it slowly
        return min(seconds(partial(peer, jpegs[:2], bfloat16)) for _ in range(2))

    bfloat16 = trial(True) < trial(False)
    jobs = partial(in_hybridcap, encoder, jpegs), partial(peer, jpegs, bfloat16)
    row = race(f"encoder-{name}", "a photo", *((job, len(jpegs)) for job in jobs))
    kinds = "8 bits" if encoder.quantised else FLOATS[encoder.uses_bfloat16], FLOATS[bfloat16]
    return row | {"note": f"{' against '.join(kinds)}; mean cosine of a region {cosine:.4f}"}


def encoder(inputs):
    return [one_encoder(name, inputs.jpegs) for name in PEERS]
