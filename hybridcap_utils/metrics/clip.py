"""CLIPScore (Hessel et al., 2021): the cosine of a photo and its caption. Chapter 13."""

import numpy as np

from hybridcap_utils.metrics.significance import Tally, share

STRETCH = 2.5  # the paper's; it changes no ranking


def clipscore(photos: np.ndarray, texts: np.ndarray) -> Tally:
    """CLIPScore, times 100, from embeddings of length 1 with a row for each pair.

    The paper raises negative cosines to 0, though it never saw one from CLIP. SigLIP gives them to
    most wrong captions, which would then all tie, so here they stay as they are.
    """
    return share(STRETCH * np.sum(photos * texts, axis=1))
