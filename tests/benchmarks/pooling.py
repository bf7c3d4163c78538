"""The re-ranker against the release's, with the model that ships as both of its writers."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from hybridcap_utils.plumbing.files import write_json

from .release import race_release

PHOTOS = 32
CODE = """
import json, numpy as np
from hybridcap_utils.captioners.neighbours import ConsensusCaptioner
from hybridcap_utils.captioners.settings import PoolSettings
from hybridcap_utils.pretrained import shipped
from hybridcap_utils.selection.pools import Reranker

saved, writer = dict(np.load({arrays!r})), shipped.load()
borrower = ConsensusCaptioner(saved["vectors"], json.load(open({words!r})), centre=True)
reranker = Reranker(writer, writer, borrower, PoolSettings())

def work():
    return [[pool.texts, pool.clues.tolist()] for pool in reranker.pools(saved["grids"])]
"""


def same_choices(ours, theirs):
    """The same candidates with the same features, so that any ranker picks the same."""
    same = [
        texts == their_texts and np.allclose(features, their_features, atol=0.01)
        for (texts, features), (their_texts, their_features) in zip(ours, theirs, strict=True)
    ]
    assert np.mean(same) >= 0.9, same  # rounding can tip one word of one sample


def pooling(inputs):
    with TemporaryDirectory() as folder:
        arrays, words = Path(folder, "arrays.npz"), Path(folder, "words.json")
        np.savez(arrays, vectors=inputs.better_vectors, grids=inputs.better_grids[:PHOTOS])
        write_json(words, inputs.words)
        code = CODE.format(arrays=str(arrays), words=str(words))
        return [race_release("pooling", "a photo", code, PHOTOS, same_choices)]
