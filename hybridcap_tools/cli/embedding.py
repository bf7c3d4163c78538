"""SigLIP's embeddings for `hybridcap score --metrics clipscore`."""

from collections.abc import Sequence

import numpy as np

from hybridcap_utils.course.encoding import Encoding, load_encoder
from hybridcap_utils.course.profiles import FLICKR8K
from hybridcap_utils.course.workspace import Workspace, workspace_folder
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.features.siglip import Siglip
from hybridcap_utils.metrics.scores import Embed
from hybridcap_utils.systems import Retrieval

WORKSPACE = "clipscore"  # it keeps the photos' vectors, so that each photo is encoded once


def siglip_embedder(photos: Split) -> Embed:
    """Encode these photos, and return what pairs their embeddings with those of captions."""
    system, space = Retrieval("retrieval", encoder="siglip"), Siglip()
    workspace = Workspace(workspace_folder(None, WORKSPACE))
    encoding = Encoding(system, FLICKR8K, workspace)
    vectors = encoding.features(load_encoder(workspace, system, encoding.entry()), photos, ())
    seen = space.photos(vectors[:])

    def embed(captions: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return seen, space.texts(captions)

    return embed
