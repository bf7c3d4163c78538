"""SigLIP's embeddings for `hybridcap score --metrics clipscore`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hybridcap_utils.course.encoding import Encoding, load_encoder
from hybridcap_utils.course.profiles import FLICKR8K
from hybridcap_utils.course.workspace import Workspace, workspace_folder
from hybridcap_utils.data.corpus import Corpus, Split
from hybridcap_utils.data.splits import SPLITS
from hybridcap_utils.errors import HybridcapError, some
from hybridcap_utils.metrics.scores import Embed
from hybridcap_utils.systems import Retrieval

WORKSPACE = "clipscore"  # it keeps the photos' vectors, so that each photo is encoded once


def siglip_embedder(corpus: Corpus, names: list[str]) -> Embed:
    """Encode these photos, and return what pairs their embeddings with those of captions."""
    path_of: dict[str, Path] = {}
    for split in SPLITS:
        path_of |= zip(corpus[split].names, corpus[split].paths, strict=True)
    if absent := [name for name in names if not path_of[name].is_file()]:
        raise HybridcapError(f"CLIPScore looks at the photos, and the data lacks {some(absent)}.")
    from hybridcap_utils.features.siglip import Siglip  # it loads TensorFlow

    system, space = Retrieval("retrieval", encoder="siglip"), Siglip()
    workspace = Workspace(workspace_folder(None, WORKSPACE))
    encoding = Encoding(system, FLICKR8K, workspace)
    scored = Split(names, [path_of[name] for name in names], [[] for _ in names])
    vectors = encoding.features(load_encoder(workspace, system, encoding.entry()), scored, ())
    photos = space.photos(vectors[:])

    def embed(captions: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return photos, space.texts(captions)

    return embed
