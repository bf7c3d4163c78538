"""SigLIP's embeddings for `hybridcap score --metrics clipscore`."""

from collections.abc import Sequence

import numpy as np

from hybridcap_utils.course.encoding import Encoding
from hybridcap_utils.course.migration import open_workspace
from hybridcap_utils.course.profiles import FLICKR8K
from hybridcap_utils.course.workspace import workspace_folder
from hybridcap_utils.data.corpus import Split
from hybridcap_utils.features.siglip import Siglip
from hybridcap_utils.metrics.scores import Embed
from hybridcap_utils.systems import Retrieval

WORKSPACE = "clipscore"  # it keeps the photos' vectors, so that each photo is encoded once


def siglip_embedder(photos: Split) -> Embed:
    """Encode these photos, and return what pairs their embeddings with those of captions."""
    system = Retrieval("retrieval", encoder="siglip")
    space = Siglip()
    workspace = open_workspace(workspace_folder(None, WORKSPACE))
    vectors = Encoding(system, FLICKR8K, workspace, {}).features(photos, ())
    seen = space.photos(vectors[:])

    def embed(captions: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
        return seen, space.texts(captions)

    return embed
